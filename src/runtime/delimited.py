"""The cells of a delimited text file. CleverCSV finds the delimiter, and pyarrow reads the file."""

import csv
import io
from functools import reduce
from itertools import islice

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .errors import HardmodeError
from .grids import HEADER_ROWS, find_header, named
from .numerals import Columns
from .text_files import HEAD_BYTES, TextFile

_BLOCK_BYTES = 8 << 20
_DIALECT_LINES, _DIALECT_CHARACTERS = 50, 30_000  # CleverCSV's time grows faster than its sample


def read_delimited(file: TextFile, as_categories: bool) -> tuple[Columns, str]:
    """Return stripped text by column, and the delimiter."""
    is_cut = file.size > HEAD_BYTES
    lines = io.StringIO(file.head, newline=None).readlines()[: -1 if is_cut else None]
    if is_cut and not lines:
        raise HardmodeError(f"its first row is over the limit of {HEAD_BYTES >> 20} MB. Name a table.")
    sample = "".join(lines[:_DIALECT_LINES])[:_DIALECT_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|") if lines else None
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines, delimiter=delimiter)
    rows = [([cell.strip() for cell in row], reader.line_num) for row in islice(reader, HEADER_ROWS)]
    skipped, names = find_header([cells for cells, _ in rows])
    positions = [str(position) for position in range(len(names))]
    blocks = pyarrow.csv.open_csv(
        file.path,
        pyarrow.csv.ReadOptions(
            skip_rows=rows[skipped - 1][1] if skipped else 0,
            column_names=positions,
            block_size=_BLOCK_BYTES,
            encoding=file.encoding.removesuffix("-sig"),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {delimiter}") else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    )
    tidy = [_tidied(block, as_categories) for block in blocks]
    columns = named(names, [pa.chunked_array(parts) for parts in zip(*tidy, strict=True)]) if tidy else {}
    return columns, delimiter if len(names) > 1 else ""


def _tidied(block: pa.RecordBatch, as_categories: bool) -> list[pa.Array]:
    """Strip the cells, and drop the empty rows."""
    stripped = map(pc.utf8_trim_whitespace, block.columns)
    cells = [pc.if_else(pc.equal(column, ""), None, column) for column in stripped]
    has_content = reduce(pc.or_, (column.is_valid() for column in cells))
    cells = [column.filter(has_content) for column in cells]
    return [column.dictionary_encode() for column in cells] if as_categories else cells
