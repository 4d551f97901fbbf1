"""The one table reader, for delimited text, workbooks, JSON and Parquet, and the one writer."""

import csv
import re
from pathlib import Path
from zipfile import BadZipFile

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError

from .arrays import Array
from .delimited import read_delimited
from .errors import HardmodeError, name_key, suggest
from .numerals import Columns, Notation, typed_frame
from .records import JSON_START, read_json, read_workbook
from .text_files import TextFile

MAX_PARQUET_CELLS = 2_000_000_000
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz|\.bz2|\.zst)?$", re.IGNORECASE)
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(path: Path, *, typed: bool = True, like: Notation | None = None) -> pd.DataFrame:
    """Return a table with stripped names and cells. Without a header its columns are named "0", "1" and so on.

    With `typed`, columns of numbers or of true and false become such; otherwise text stays text. `like` is the
    notation of an earlier file, and settles numbers such as 4.000.
    """
    return read_table_and_notation(path, typed=typed, like=like)[0]


def read_table_and_notation(
    path: Path, *, typed: bool = True, like: Notation | None = None
) -> tuple[pd.DataFrame, Notation | None]:
    try:
        frame, notation = _read(Path(path), typed, like)
    except OSError as error:
        raise HardmodeError(f"Cannot read {path}: {error.strerror or error}. Name a file with a table.") from error
    except HardmodeError as error:
        raise HardmodeError(f"{path}: {error}") from error
    except (CalamineError, BadZipFile) as error:
        raise HardmodeError(f"Cannot read the workbook {path}: {error}. Save its table as CSV.") from error
    except (pa.ArrowException, csv.Error, clevercsv.Error, ValueError, RecursionError) as error:
        raise HardmodeError(f"{path} is not a regular table: {str(error)[:300]}. Mend that place.") from error
    if frame.empty:
        raise HardmodeError(f"{path} has no rows. Name a file with data.")
    return frame, notation


def _read(path: Path, typed: bool, like: Notation | None) -> tuple[pd.DataFrame, Notation | None]:
    if path.suffix.lower() in _PARQUET:
        return _read_parquet(path), None
    columns, delimiter = _read_columns(path, as_categories=not typed)
    if typed:
        frame, notation = typed_frame(columns, delimiter, like)
        frame = frame.dropna(how="all", ignore_index=True).infer_objects()
    else:
        cells = {name: columns.pop(name).to_pandas(integer_object_nulls=True) for name in list(columns)}
        frame, notation = pd.DataFrame(cells, copy=False), None
    pa.default_memory_pool().release_unused()
    return frame, notation


def _read_columns(path: Path, as_categories: bool) -> tuple[Columns, str]:
    """Return the cells, and the delimiter between them."""
    if path.suffix.lower() in _WORKBOOKS:
        return read_workbook(path), ""
    file = TextFile.open(path)
    if _JSON_NAME.search(path.name) or JSON_START.match(file.head):
        return read_json(file), ","
    return read_delimited(file, as_categories)


def _read_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        stored = pyarrow.parquet.ParquetFile(file)
        if (cells := stored.metadata.num_rows * stored.metadata.num_columns) > MAX_PARQUET_CELLS:
            raise HardmodeError(f"its {cells:,} cells are over the limit of {MAX_PARQUET_CELLS:,}. Split it.")
        frame = stored.read().to_pandas()
    is_data = all(frame.index.names) and frame.columns.intersection(frame.index.names).empty  # such as times or ids
    return frame.reset_index(drop=not is_data).rename(columns=lambda name: str(name).strip())


def is_unnamed(frame: pd.DataFrame) -> bool:
    """Whether its file had no header."""
    return list(frame.columns) == list(map(str, range(frame.shape[1])))


def as_numbers(frame: pd.DataFrame) -> Array:
    """Floats, with NaN for each cell that is no number."""
    texts = {
        name: pd.to_numeric(cells, errors="coerce") for name, cells in frame.select_dtypes(exclude="number").items()
    }
    return np.asarray(frame.assign(**texts).to_numpy(float, na_value=np.nan))


def find_column(frame: pd.DataFrame, name: str, purpose: str) -> str:
    """The column that a user means by `name`."""
    columns = list(map(str, frame.columns))
    found = [name] if name in columns else [column for column in columns if name_key(column) == name_key(name)]
    if len(found) != 1:
        hint = suggest(name, columns) or f" The columns start with: {', '.join(columns[:8])}."
        raise HardmodeError(f"{purpose}: there is no column '{name}'.{hint}")
    return found[0]


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """CSV in which no text can become a spreadsheet's formula. The name's ending may ask for compression."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    columns = {
        inert(str(name)): pa.array(cells if cells.dtype.kind in "biuf" else cells.map(inert), from_pandas=True)
        for name, cells in frame.items()
    }
    with pa.output_stream(path) as file:
        pyarrow.csv.write_csv(pa.table(columns), file)
