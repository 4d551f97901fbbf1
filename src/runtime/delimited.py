"""The cells of a delimited text file. CleverCSV finds the delimiter, and pyarrow reads the file."""

import codecs
import csv
import io
import json
import re
from collections import Counter
from functools import reduce
from pathlib import Path

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .errors import HardmodeError, name_key, require_whole
from .files import MAX_FILE_BYTES, require_size
from .numerals import MISSING_MARKS

MAX_COLUMNS = 100_000
_SUMMARIES = ("total", "totals", "grand total", "sum", "average")  # a spreadsheet's last row
_SAMPLE_BYTES, _BLOCK_BYTES = 2 << 20, 8 << 20
_DIALECT_LINES = 50
_NUMBER_LIKE = re.compile(r"[+\-−(]?([\d.,]*\d[\d.,]*([eE][+-]?\d+)?|[Ii]nf(inity)?)[-)]?")
_ESCAPED_FORMULA = re.compile("^'(?=[=+@-])")


def read_cells(path: Path, as_categories: bool) -> dict[str, pa.ChunkedArray]:
    """Stripped text by column, without titles, empty rows, a row index or a row of totals."""
    head = _first_bytes(path)
    encoding = json.detect_encoding(head)  # UTF-8, or what a byte-order mark says
    text, is_cut = codecs.getincrementaldecoder(encoding)().decode(head), len(head) == _SAMPLE_BYTES
    lines = io.StringIO(text, newline=None).readlines()[: -1 if is_cut else None]
    if is_cut and not lines:
        raise HardmodeError(f"its first row is over the limit of {_SAMPLE_BYTES >> 20} MB. Name a table.")
    dialect = clevercsv.Detector().detect("".join(lines[:_DIALECT_LINES]), delimiters=",;\t|") if lines else None
    delimiter = (dialect and dialect.delimiter) or ","
    skipped, names = _find_header(lines, delimiter)
    require_whole("the number of columns", len(names), 1, MAX_COLUMNS)
    positions = [str(position) for position in range(len(names))]
    blocks = pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(
            skip_rows=skipped, column_names=positions, block_size=_BLOCK_BYTES, encoding=encoding.removesuffix("-sig")
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {delimiter}") else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    )
    tidy = [_tidied(block, as_categories) for block in blocks]
    return _named(names, [pa.chunked_array(parts) for parts in zip(*tidy, strict=True)]) if tidy else {}


def _first_bytes(path: Path) -> bytes:
    """A compressed file tells its size only when it is unpacked, so that is done once without keeping it."""
    with path.open("rb"), pa.input_stream(path) as stream:  # `open` words a missing file better
        size = len(head := bytes(stream.read(_SAMPLE_BYTES)))
        while not stream.seekable() and size <= MAX_FILE_BYTES and (block := stream.read_buffer(_BLOCK_BYTES)):
            size += len(block)
    require_size("the file", max(size, path.stat().st_size))
    return head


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
    numbers = [cell for cell in cells if _NUMBER_LIKE.fullmatch(cell)]
    words = set(cells) - set(numbers) - later
    is_data = all(name_key(word) in MISSING_MARKS for word in words) or len(set(numbers)) < len(numbers)
    if is_data and cells not in (positions, ["", *positions[:-1]]):  # pandas numbers the columns of an array
        return (rows[first - 1][1] if first else 0), positions
    return last_line, [_ESCAPED_FORMULA.sub("", cell) for cell in cells]


def _tidied(block: pa.RecordBatch, as_categories: bool) -> list[pa.Array]:
    """Strip the cells, and drop the empty rows."""
    stripped = map(pc.utf8_trim_whitespace, block.columns)
    cells = [pc.if_else(pc.equal(column, ""), None, column) for column in stripped]
    has_content = reduce(pc.or_, (column.is_valid() for column in cells))
    cells = [column.filter(has_content) for column in cells]
    return [column.dictionary_encode() for column in cells] if as_categories else cells


def _named(names: list[str], cells: list[pa.ChunkedArray]) -> dict[str, pa.ChunkedArray]:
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
