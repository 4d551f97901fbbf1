"""The table within a grid of cells: below its titles, above its totals and beside its row index."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .arrays import Array
from .errors import HardmodeError, name_key, require_whole
from .numerals import MISSING_MARKS, Columns, readings

MAX_COLUMNS = 100_000
HEADER_ROWS = 20_000  # enough for a first row's names to come again, if it is data
_NUMBER_LIKE = re.compile(r"[+\-−(]?([\d.,]*\d[\d.,]*([eE][+-]?\d+)?|[Ii]nf(inity)?)[-)]?")
_ESCAPED_FORMULA = re.compile("^'(?=[=+@-])")
_SUMMARY = re.compile(r"((grand )?totals?|sum|summe|gesamt|(?P<mean>average|mean)):?")
_MAX_SUMMARIES = 3
_ROUNDING = 0.005


def find_header(rows: Sequence[list[str]]) -> tuple[int, list[str]]:
    """Return the number of rows before the data, and the columns' names."""
    filled = [sum(map(bool, cells)) for cells in rows]
    if not any(filled):
        raise HardmodeError("the file is empty. Name a file with data.")
    usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
    first = next(index for index, count in enumerate(filled) if count > usual / 2)  # titles fill few cells
    cells = rows[first]
    positions = list(map(str, range(require_whole("the number of columns", len(cells), 1, MAX_COLUMNS))))
    later = {cell for row in rows[first + 1 :] if row != cells for cell in row}
    numbers = [cell for cell in cells if _NUMBER_LIKE.fullmatch(cell)]
    words = set(cells) - set(numbers) - later
    is_data = all(name_key(word) in MISSING_MARKS for word in words) or len(set(numbers)) < len(numbers)
    if is_data and cells not in (positions, ["", *positions[:-1]]):  # pandas numbers the columns of an array
        return first, positions
    return first + 1, [_ESCAPED_FORMULA.sub("", cell) for cell in cells]


def named(names: list[str], cells: list[pa.ChunkedArray]) -> Columns:
    """A first column without a name is a row index; other unnamed ones are kept unless they are empty."""
    length = _length_without_summaries(cells)
    kept = [
        (name or str(position), column[:length])
        for position, (name, column) in enumerate(zip(names, cells, strict=True))
        if name or (position > 0 and column.null_count < len(column))
    ]
    if repeated := [name for name, count in Counter(name for name, _ in kept).items() if count > 1]:
        raise HardmodeError(f"two columns are named '{repeated[0]}'. Rename one.")
    return dict(kept)


def _length_without_summaries(cells: list[pa.ChunkedArray]) -> int:
    labels, *others = cells
    for length in range(max(1, len(labels) - _MAX_SUMMARIES), len(labels) if others else 0):
        if all(_is_summary(labels[row].as_py(), others, row, length) for row in range(len(labels) - 1, length - 1, -1)):
            return length
    return len(labels)


def _is_summary(label: object, columns: list[pa.ChunkedArray], row: int, length: int) -> bool:
    """A player may be named Sum, so half of the row's cells must also sum up the first `length` rows."""
    if not (title := _SUMMARY.fullmatch(name_key(label))):
        return False
    filled = [column for column in columns if name_key(column[row].as_py()) not in MISSING_MARKS]
    agreeing = [
        any(_sums_up(numbers[row], numbers[:length], bool(title["mean"])) for numbers in readings(column))
        for column in filled
    ]
    return 2 * sum(agreeing) >= len(filled)


def _sums_up(cell: float, above: Array, is_mean: bool) -> bool:
    """A row of totals may hold means too, as it does under a rate."""
    if not len(above := above[np.isfinite(above)]):
        return False
    expected = [above.mean().round(digits) for digits in range(3)] if is_mean else [above.sum()]
    return bool(np.isclose(cell, [above.mean(), *expected], rtol=_ROUNDING, atol=0).any())
