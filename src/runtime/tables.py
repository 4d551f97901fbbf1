"""The one table reader, for delimited text and Parquet, and the one writer."""

import csv
from pathlib import Path

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .arrays import Array
from .delimited import read_cells
from .errors import HardmodeError, name_key, suggest
from .numerals import typed_frame

MAX_PARQUET_CELLS = 2_000_000_000


def read_table(path: Path, *, typed: bool = True) -> pd.DataFrame:
    """Return a table with stripped names and cells. Without a header its columns are named "0", "1" and so on.

    With `typed`, columns of numbers or of true and false become such; otherwise a text file gives categories of text.
    """
    try:
        is_parquet = Path(path).suffix.lower() in (".parquet", ".pq")
        frame = _read_parquet(Path(path)) if is_parquet else _read_text(Path(path), typed)
    except OSError as error:
        raise HardmodeError(f"Cannot read {path}: {error.strerror or error}. Name a CSV or Parquet file.") from error
    except UnicodeError as error:
        raise HardmodeError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as Parquet.") from error
    except HardmodeError as error:
        raise HardmodeError(f"{path}: {error}") from error
    except (pa.ArrowException, csv.Error, clevercsv.Error) as error:
        raise HardmodeError(f"{path} is not a regular table in UTF-8: {str(error)[:300]}. Mend that row.") from error
    if frame.empty:
        raise HardmodeError(f"{path} has no rows. Name a file with data.")
    return frame


def _read_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        stored = pyarrow.parquet.ParquetFile(file)
        if (cells := stored.metadata.num_rows * stored.metadata.num_columns) > MAX_PARQUET_CELLS:
            raise HardmodeError(f"its {cells:,} cells are over the limit of {MAX_PARQUET_CELLS:,}. Split it.")
        frame = stored.read().to_pandas()
    is_data = all(frame.index.names) and frame.columns.intersection(frame.index.names).empty  # such as times or ids
    return frame.reset_index(drop=not is_data).rename(columns=lambda name: str(name).strip())


def _read_text(path: Path, typed: bool) -> pd.DataFrame:
    columns = read_cells(path, as_categories=not typed)
    if typed:
        frame = typed_frame(columns).dropna(how="all", ignore_index=True)
    else:
        frame = pd.DataFrame({name: columns.pop(name).to_pandas() for name in list(columns)}, copy=False)
    pa.default_memory_pool().release_unused()
    return frame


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
