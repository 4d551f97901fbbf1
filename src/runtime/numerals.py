"""Columns of text as numbers, however a spreadsheet has spelt them."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import Array
from .errors import HardmodeError

type Columns = dict[str, pa.ChunkedArray]

MISSING_MARKS = ["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_MISSING_SPELLINGS = pa.array(["NaN", *(spell(one) for one in MISSING_MARKS for spell in (str, str.upper, str.title))])
_WORD = re.compile(r"[^\W\d]{2}")
_RESPELLINGS = {
    "^−": "-",
    r"^\(([\d.,]+)\)$": r"-\1",
    r"^([\d.,]+)-$": r"-\1",
    r"^(-?\d{1,3})[ '](\d{3})[ ']?(\d{3})?[ ']?(\d{3})?([.,]\d+)?$": r"\1\2\3\4\5",
}
_WITH_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?$"
_WITH_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?$"
_EXACT_WHOLES = 2**53


class Notation(NamedTuple):
    """How a file writes its numbers."""

    delimiter: str  # none for a workbook or a single column
    marks: str  # the decimal marks that its cells prove


def typed_frame(columns: Columns, delimiter: str, like: Notation | None) -> tuple[pd.DataFrame, Notation]:
    """Read numbers with the file's one decimal mark. In text, a mark such as NA is a value like any other.

    A file that is delimited as `like` was is taken to come from the same program.
    """
    fitting = {}
    for name, column in columns.items():
        if pa.types.is_string(column.type):
            numerals = _as_numerals(column)
            fitting[name] = _decimal_marks(numerals)
            columns[name] = numerals if fitting[name] else column
    proven = {marks for marks in fitting.values() if len(marks) == 1}
    known = proven | set(like.marks if like and delimiter in ("", like.delimiter) else "")
    typed = {}
    for name in list(columns):
        column, marks = columns.pop(name), fitting.get(name)
        if marks and len(marks) > 1:
            marks = min(known) if len(known) == 1 else _unproven_mark(name, column, delimiter)
        typed[name] = _flags_or_text(column) if marks == "" else _as_series(_plain(column, marks) if marks else column)
    return pd.DataFrame(typed, copy=False), Notation(delimiter, "".join(sorted(proven)))


def readings(column: pa.ChunkedArray) -> list[Array]:
    """The column's numbers under each decimal mark that fits it."""
    numerals = _as_numerals(column.cast(pa.string()))
    return [np.asarray(_plain(numerals, mark).cast(pa.float64())) for mark in _decimal_marks(numerals)]


def _unproven_mark(name: str, column: pa.ChunkedArray, delimiter: str) -> str:
    """Spreadsheets that write 4.000 for four thousand put semicolons or tabs between the cells."""
    for separator in "," if delimiter in (",", "|") else ",.":
        if (row := pc.index(pc.match_substring(column, separator), True).as_py()) >= 0:
            raise HardmodeError(
                f"in row {row + 1} of column '{name}', the separator of {column[row]} may mark decimals or thousands. "
                f"Write thousands without one, or decimals with a digit more, as in {column[row]}0."
            )
    return "."


def _flags_or_text(column: pa.ChunkedArray) -> pd.Series:
    lowered = pc.utf8_lower(column)
    is_boolean = pc.all(pc.is_in(lowered.drop_null(), pa.array(["true", "false"]))).as_py()
    return (pc.equal(lowered, "true") if is_boolean else column).to_pandas()


def _plain(column: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Numerals in the form that pyarrow reads."""
    if mark == ",":
        return pc.replace_substring(pc.replace_substring(column, ".", ""), ",", ".")
    return column if _casts(column, pa.float64()) else pc.replace_substring(column, ",", "")


def _as_series(column: pa.ChunkedArray) -> pd.Series:
    numbers = column.cast(pa.float64(), safe=False)
    is_long = (pc.max(pc.abs(numbers)).as_py() or 0) > _EXACT_WHOLES
    if is_long and _casts(column, pa.int64()):  # as floats, players' long ids would merge
        return column.cast(pa.int64()).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    if numbers.null_count or not _casts(numbers, pa.int64()):
        return numbers.to_pandas()
    return pd.to_numeric(numbers.cast(pa.int64()).to_pandas(), downcast="integer")


def respelt(cells: pa.Array) -> pa.Array:
    """Numbers in brackets, with a trailing or typographic minus, or with spaces, in their plain form."""
    cells = pc.utf8_normalize(cells, "NFKC")
    for pattern, replacement in _RESPELLINGS.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _as_numerals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells as they would read if they were numbers."""
    column = pc.if_else(pc.is_in(column, _MISSING_SPELLINGS), None, column)
    if _casts(column, pa.float64()) or _WORD.search(" ".join(column[:99].drop_null().to_pylist())):
        return column
    return respelt(column) if pc.any(pc.match_substring_regex(column, r"[^\d.,-]|-$")).as_py() else column


def _casts(column: pa.ChunkedArray, kind: pa.DataType) -> bool:
    try:
        column[:99].cast(kind)  # a failing cast of a whole column is slow
        column.cast(kind)
    except pa.ArrowInvalid:
        return False
    return True


def _decimal_marks(column: pa.ChunkedArray) -> str:
    """The decimal marks under which every cell is a number: "", ".", "," or both."""

    def fits(pattern: str) -> bool:
        return all(
            pc.all(pc.match_substring_regex(cells, pattern)).as_py() is not False for cells in (column[:99], column)
        )

    if _casts(column, pa.float64()):
        return ".," if not pc.any(pc.match_substring(column, ".")).as_py() or fits(_WITH_COMMA) else "."
    return "." * fits(_WITH_POINT) + "," * fits(_WITH_COMMA) if fits(r"^[+-]?[.,]?\d") else ""
