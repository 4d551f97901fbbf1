"""The one table reader: delimited UTF-8 text, compressed or not, and Parquet."""

import csv
import io
import re
from collections import Counter
from functools import reduce
from pathlib import Path

import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .errors import HardmodeError, name_key, suggest

MISSING_MARKS = ["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_SUMMARIES = ("total", "totals", "grand total", "sum", "average")  # a spreadsheet's last row
_RESPELLINGS = {  # of numbers, as spreadsheets show them
    "^−": "-",
    r"^\(([\d.,]+)\)$": r"-\1",
    r"^([\d.,]+)-$": r"-\1",
    r"^(-?\d{1,3})[ '](\d{3})[ ']?(\d{3})?[ ']?(\d{3})?([.,]\d+)?$": r"\1\2\3\4\5",
}
_SAMPLE_BYTES = 1 << 20
_DIALECT_LINES = 50
_BLOCK_BYTES = 8 << 20
_WITH_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?$"
_WITH_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?$"
_NUMBER_LIKE = re.compile(r"[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?")


def read_table(path: Path, *, typed: bool = True) -> pd.DataFrame:
    """Return a table with stripped names and cells. Without a header its columns are named "0", "1" and so on.

    With `typed`, columns of numbers or of true and false become such; otherwise a text file gives categories of text.
    """
    try:
        if Path(path).suffix.lower() in (".parquet", ".pq"):
            with Path(path).open("rb") as file:
                frame = pd.read_parquet(file).rename(columns=lambda name: str(name).strip()).reset_index(drop=True)
        else:
            columns = _read_text(Path(path), as_categories=not typed)
            frame = _typed(columns) if typed else _categories(columns)
            pa.default_memory_pool().release_unused()
    except OSError as error:
        raise HardmodeError(f"Cannot read {path}: {error.strerror or error}. Name a CSV or Parquet file.") from error
    except UnicodeDecodeError as error:
        raise HardmodeError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as Parquet.") from error
    except HardmodeError as error:
        raise HardmodeError(f"{path}: {error}") from error
    except (pa.ArrowException, csv.Error, clevercsv.Error) as error:
        raise HardmodeError(f"{path} is not a regular table in UTF-8: {str(error)[:300]}. Mend that row.") from error
    if frame.empty:
        raise HardmodeError(f"{path} has no rows. Name a file with data.")
    return frame


def is_unnamed(frame: pd.DataFrame) -> bool:
    """Whether its file had no header."""
    return list(frame.columns) == list(map(str, range(frame.shape[1])))


def find_column(frame: pd.DataFrame, name: str, purpose: str) -> str:
    """The column that a user means by `name`."""
    columns = list(map(str, frame.columns))
    found = [name] if name in columns else [column for column in columns if name_key(column) == name_key(name)]
    if len(found) != 1:
        hint = suggest(name, columns) or f" The columns start with: {', '.join(columns[:8])}."
        raise HardmodeError(f"{purpose}: there is no column '{name}'.{hint}")
    return found[0]


def _read_text(path: Path, as_categories: bool) -> dict[str, pa.ChunkedArray]:
    with path.open("rb"), pa.input_stream(path) as stream:  # `open` words a missing file better
        head = stream.read(_SAMPLE_BYTES)
    whole_lines = b"".join(head.splitlines(keepends=True)[: -1 if len(head) == _SAMPLE_BYTES else None])
    lines = io.StringIO(whole_lines.decode("utf-8-sig"), newline=None).readlines()
    dialect = clevercsv.Detector().detect("".join(lines[:_DIALECT_LINES]), delimiters=",;\t|") if lines else None
    delimiter = (dialect and dialect.delimiter) or ","
    skipped, names = _find_header(lines, delimiter)
    positions = [str(position) for position in range(len(names))]
    blocks = pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=skipped, column_names=positions, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {delimiter}") else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    )
    tidy = [_tidied(block, as_categories) for block in blocks]
    if not tidy:
        return {}
    cells = [pa.chunked_array(parts) for parts in zip(*tidy, strict=True)]

    if len(cells[0]) and name_key(last := cells[0][-1].as_py()) in _SUMMARIES and cells[0].to_pylist().count(last) == 1:
        cells = [column[:-1] for column in cells]

    # A first column without a name is a row index; other unnamed ones are kept unless they are empty.
    kept = [
        (name or str(position), column)
        for position, (name, column) in enumerate(zip(names, cells, strict=True))
        if name or (position > 0 and column.null_count < len(column))
    ]
    if repeated := [name for name, count in Counter(name for name, _ in kept).items() if count > 1]:
        raise HardmodeError(f"two columns are named '{repeated[0]}'. Rename one.")
    return dict(kept)


def _tidied(block: pa.RecordBatch, as_categories: bool) -> list[pa.Array]:
    """Strip the cells, and drop the empty rows."""
    stripped = map(pc.utf8_trim_whitespace, block.columns)
    cells = [pc.if_else(pc.equal(column, ""), None, column) for column in stripped]
    has_content = reduce(pc.or_, (column.is_valid() for column in cells))
    cells = [column.filter(has_content) for column in cells]
    return [column.dictionary_encode() for column in cells] if as_categories else cells


def _categories(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    return pd.DataFrame({name: columns.pop(name).to_pandas() for name in list(columns)}, copy=False)


def _find_header(lines: list[str], delimiter: str) -> tuple[int, list[str]]:
    """Return the number of lines before the data, and the columns' names."""
    reader = csv.reader(lines, delimiter=delimiter)
    rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    filled = [sum(map(bool, cells)) for cells, _ in rows]
    if not any(filled):
        raise HardmodeError("the file is empty. Name a file with data.")
    usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
    first = next(index for index, count in enumerate(filled) if count > usual / 2)  # titles fill few cells
    (cells, last_line), positions = rows[first], list(map(str, range(len(rows[first][0]))))
    later = {cell for row, _ in rows[first + 1 :] if row != cells for cell in row}
    is_data = all(not cell or cell in later or _NUMBER_LIKE.fullmatch(cell) for cell in cells)
    if is_data and cells not in (positions, ["", *positions[:-1]]):  # pandas numbers the columns of an array
        return (rows[first - 1][1] if first else 0), positions
    return last_line, cells


def _typed(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    """Read numbers with the file's one decimal mark. In text, a mark such as NA is a value like any other."""
    marks = {}
    for name, column in columns.items():
        numerals = _as_numerals(column)
        marks[name] = _decimal_marks(numerals)
        columns[name] = numerals if marks[name] else column
    certain = {mark for mark in marks.values() if len(mark) == 1}
    typed = {}
    for name, mark in marks.items():
        column = columns.pop(name)
        if not mark:
            lowered = pc.utf8_lower(column)
            is_boolean = pc.all(pc.is_in(lowered.drop_null(), pa.array(["true", "false"]))).as_py()
            typed[name] = (pc.equal(lowered, "true") if is_boolean else column).to_pandas()
            continue
        has_comma = pc.any(pc.match_substring(column, ",")).as_py()
        if len(mark) > 1 and len(certain) == 1:
            (mark,) = certain
        elif len(mark) > 1 and has_comma:
            example = column.filter(pc.match_substring(column, ","))[0]
            raise HardmodeError(f"in column '{name}', the comma of {example} may mark decimals or thousands. Use none.")
        if mark == ",":
            column = pc.replace_substring(pc.replace_substring(column, ".", ""), ",", ".")
        elif has_comma:
            column = pc.replace_substring(column, ",", "")
        typed[name] = pd.to_numeric(column.cast(pa.float64()).to_pandas(), downcast="integer")
    return pd.DataFrame(typed, copy=False)


def _as_numerals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells as they would read if they were numbers."""
    spellings = [spell(mark) for mark in MISSING_MARKS for spell in (str.lower, str.upper, str.title)] + ["NaN"]
    column = pc.if_else(pc.is_in(column, pa.array(spellings)), None, column)
    if _is_plain(column) or pc.any(pc.match_substring_regex(column[:99], r"\pL\pL")).as_py():
        return column
    column = pc.utf8_normalize(column, "NFKC")
    for pattern, replacement in _RESPELLINGS.items():
        column = pc.replace_substring_regex(column, pattern, replacement)
    return column


def _is_plain(column: pa.ChunkedArray) -> bool:
    try:
        column.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _decimal_marks(column: pa.ChunkedArray) -> str:
    """The decimal marks under which every cell is a number: "", ".", "," or both."""
    is_plain = _is_plain(column)
    if is_plain and not pc.any(pc.match_substring(column, ".")).as_py():
        return ".,"

    def fits(pattern: str) -> bool:
        return all(
            pc.all(pc.match_substring_regex(cells, pattern)).as_py() is not False for cells in (column[:99], column)
        )

    if is_plain:
        return ".," if fits(_WITH_COMMA) else "."
    return "." * fits(_WITH_POINT) + "," * fits(_WITH_COMMA) if fits(r"^[+-]?[.,]?\d") else ""


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """CSV in which no text can become a spreadsheet's formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    texts = {name: cells.map(inert) for name, cells in frame.select_dtypes(exclude="number").items()}
    frame.assign(**texts).rename(columns=inert).to_csv(path, index=False, float_format="%.7g")
