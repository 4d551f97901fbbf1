"""Columns of text as numbers, however a spreadsheet has spelt them."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .errors import HardmodeError

MISSING_MARKS = ["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_RESPELLINGS = {
    "^−": "-",
    r"^\(([\d.,]+)\)$": r"-\1",
    r"^([\d.,]+)-$": r"-\1",
    r"^(-?\d{1,3})[ '](\d{3})[ ']?(\d{3})?[ ']?(\d{3})?([.,]\d+)?$": r"\1\2\3\4\5",
}
_WITH_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?$"
_WITH_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?$"
_EXACT_WHOLES = 2**53


def typed_frame(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    """Read numbers with the file's one decimal mark. In text, a mark such as NA is a value like any other."""
    marks = {}
    for name, column in columns.items():
        numerals = _as_numerals(column)
        marks[name] = _decimal_marks(numerals)
        columns[name] = numerals if marks[name] else column
    certain = {mark for mark in marks.values() if len(mark) == 1}
    typed = {}
    for name, mark in marks.items():
        column, mark = columns.pop(name), min(certain) if len(mark) > 1 and len(certain) == 1 else mark
        typed[name] = _numbers(name, column, mark) if mark else _flags_or_text(column)
    return pd.DataFrame(typed, copy=False)


def _flags_or_text(column: pa.ChunkedArray) -> pd.Series:
    lowered = pc.utf8_lower(column)
    is_boolean = pc.all(pc.is_in(lowered.drop_null(), pa.array(["true", "false"]))).as_py()
    return (pc.equal(lowered, "true") if is_boolean else column).to_pandas()


def _numbers(name: str, column: pa.ChunkedArray, marks: str) -> pd.Series:
    if marks == ",":
        column = pc.replace_substring(pc.replace_substring(column, ".", ""), ",", ".")
    elif not _casts(column, pa.float64()):
        if len(marks) > 1:
            example = column.filter(pc.match_substring(column, ","))[0]
            raise HardmodeError(f"in column '{name}', the comma of {example} may mark decimals or thousands. Use none.")
        column = pc.replace_substring(column, ",", "")
    numbers = column.cast(pa.float64()).to_pandas()
    if numbers.abs().max() > _EXACT_WHOLES and _casts(column, pa.int64()):  # as floats, players' long ids would merge
        return column.cast(pa.int64()).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return pd.to_numeric(numbers, downcast="integer")


def respelt(cells: pa.Array) -> pa.Array:
    """Numbers in brackets, with a trailing or typographic minus, or with spaces, in their plain form."""
    cells = pc.utf8_normalize(cells, "NFKC")
    for pattern, replacement in _RESPELLINGS.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _as_numerals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells as they would read if they were numbers."""
    spellings = [spell(mark) for mark in MISSING_MARKS for spell in (str.lower, str.upper, str.title)] + ["NaN"]
    column = pc.if_else(pc.is_in(column, pa.array(spellings)), None, column)
    is_settled = _casts(column, pa.float64()) or pc.any(pc.match_substring_regex(column[:99], r"\pL\pL")).as_py()
    return column if is_settled else respelt(column)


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
