"""The cells of files that tell numbers from text themselves: workbooks, JSON and JSON Lines."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
import python_calamine as calamine

from .errors import HardmodeError, require_whole
from .files import require_size
from .grids import HEADER_ROWS, MAX_COLUMNS, find_header, named
from .numerals import MISSING_MARKS, Columns
from .text_files import TextFile

MAX_BYTES, MAX_CELLS = 512 << 20, 100_000_000  # each cell is a Python object for a while
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_BETWEEN_LINES = re.compile(r"(?<=[}\]])(?=[ \t]*[\r\n]\s*[{\[])")  # never found within one JSON value
_MATCH_ID = re.compile("(match|game)_?id", re.IGNORECASE)


def read_workbook(path: Path) -> Columns:
    """The first visible sheet that is more than a note."""
    require_size("the file", path.stat().st_size, MAX_BYTES)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as parts:
            require_size("the unpacked workbook", sum(part.file_size for part in parts.infolist()), MAX_BYTES)
    with path.open("rb") as file, calamine.load_workbook(file) as book:
        visible = [one.name for one in book.sheets_metadata if one.visible == calamine.SheetVisibleEnum.Visible]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
        sheet = max(sheets, key=lambda one: min(one.height, one.width, 2), default=None)
        rows = sheet.to_python(preserve_errors=True, empty_as_none=True) if sheet else []
    return _from_grid(rows)


def read_json(file: TextFile) -> Columns:
    """A list of records or of rows, one of them on each line, or an object that holds a table."""
    require_size("the JSON", file.size, MAX_BYTES)
    try:
        values = json.loads(f"[{_BETWEEN_LINES.sub(',', file.read())}]")
    except json.JSONDecodeError as error:
        place = f"line {error.lineno} is not JSON or JSON Lines near column {error.colno}"
        raise HardmodeError(f"{place}: {error.msg}. Mend it.") from error
    items = _items(values[0]) if len(values) == 1 else values
    if items and all(isinstance(item, list) for item in items):
        return _from_grid(items)
    if not all(isinstance(item, dict) for item in items):
        raise HardmodeError('its JSON is no table. Give a list of records, such as [{"gold": 1}, {"gold": 2}].')
    records = [dict(_flattened(item)) for item in items if item]
    names = list(dict.fromkeys(name for record in records for name in record))
    _require_shape(len(records), len(names))
    return {name: _column([record.get(name) for record in records]) for name in names}


def _items(value: Any) -> list[Any]:
    """The records or rows of one JSON value, as APIs and pandas wrap them."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if any(_MATCH_ID.fullmatch(key) and isinstance(part, int | str) for key, part in value.items()):  # one match
        return [value]
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [value["columns"], *value["data"]]
    tables = {key: part for key, part in value.items() if isinstance(part, list) and part and isinstance(part[0], dict)}
    if tables:
        return tables.get("rows") or tables.get("data") or next(iter(tables.values()))
    if all(isinstance(part, list) for part in parts):
        return [list(value), *map(list, zip_longest(*parts))]
    if not all(isinstance(part, dict) for part in parts):
        return [value]
    if all(row.isdecimal() for row in parts[0]):  # a column under each name, by row number
        return [{name: part.get(row) for name, part in value.items()} for row in parts[0]]
    return parts if len(parts) > 1 else _items(parts[0])


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, cell in record.items():
        if isinstance(cell, dict):
            yield from _flattened(cell, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".strip(), cell


def _require_shape(rows: int, columns: int) -> None:
    require_whole("the number of columns", columns, 0, MAX_COLUMNS)
    require_whole("the number of cells", rows * columns, 0, MAX_CELLS)


def _from_grid(rows: Sequence[Sequence[object]]) -> Columns:
    rows = [row for row in rows if any(map(_text, row))]
    _require_shape(len(rows), max(map(len, rows), default=0))
    skipped, names = find_header([list(map(_text, row)) for row in rows[:HEADER_ROWS]])
    for number, row in enumerate(rows[skipped:], 1):
        if len(row) != len(names):
            raise HardmodeError(f"row {number} has {len(row)} cells, and the first has {len(names)}. Mend that row.")
    return named(names, list(map(_column, zip(*rows[skipped:], strict=True)))) if rows[skipped:] else {}


def _text(cell: object) -> str:
    """The cell as a CSV file would hold it."""
    match cell:
        case None:
            return ""
        case float():
            return str(cell).removesuffix(".0")
        case list() | dict():
            return json.dumps(cell, ensure_ascii=False)
        case calamine.CellError():
            return cell.value
    return str(cell).strip()


def _column(cells: Sequence[object]) -> pa.ChunkedArray:
    """Numbers stay numbers, so that no decimal mark needs to be guessed for them."""
    numbers = [cell if type(cell) in (int, float) else None for cell in cells]
    others = {_text(cell).lower() for cell, number in zip(cells, numbers, strict=True) if number is None}
    if others <= set(MISSING_MARKS) and any(number is not None for number in numbers):
        with suppress(OverflowError, pa.ArrowInvalid):  # whole numbers too long for a float go by their digits
            return pa.chunked_array([pa.array(numbers, from_pandas=True)])
    return pa.chunked_array([[None if cell != cell else _text(cell) or None for cell in cells]], pa.string())
