"""A model's input columns, and users' cells turned into what the model takes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError, name_key, suggest
from ...runtime.numerals import MISSING_MARKS

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_PRIOR_ROWS = 10  # pulls a rare category's mean target towards that of all
_MOSTLY = 0.8
_NUMBER = r"[+-]?[\d.,]*\d"
AMOUNT = r"\W{0,2}[\d.,]*\d(\W{1,2}| [a-zA-Z]{1,3})?"  # with a sign or a unit, it would pass for a category
_SHOWN_CHARACTERS = 60


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"


def _level_key(value: object) -> object:
    """The same for 7, 7.0 and "07", and for text in any letter case."""
    try:
        number = float(str(value))
    except ValueError:
        return name_key(value)
    return number if abs(number) < 2**53 else name_key(value)


@dataclass(frozen=True)
class Column:
    """A model takes a category as its position in `levels`, and text as it is."""

    name: str
    kind: Literal["number", "category", "text"] = "number"
    levels: tuple[str, ...] = ()
    may_be_missing: bool = True
    default: float | None = None  # for a record that leaves it out
    choices: tuple[float, ...] = ()

    @classmethod
    def infer(cls, cells: pd.Series, target: Array | None) -> Self:
        """Categories are ordered by their mean target, so that trees part them well with plain splits."""
        if cells.dtype.kind in "biuf":
            return cls(str(cells.name))
        labels = cells.dropna().astype(str)
        distinct = pd.Series([label for label in labels.unique() if name_key(label) not in MISSING_MARKS], dtype=object)
        is_number, is_amount = (distinct.str.fullmatch(pattern).astype(bool) for pattern in (_NUMBER, AMOUNT))
        if len(distinct) > _PRIOR_ROWS and is_amount.mean() > _MOSTLY and not is_number.all():
            raise HardmodeError(
                f"Column '{cells.name}' holds numbers, but also {_shown(distinct[~is_number].iloc[0])}. "
                "Write plain numbers there, or leave the column out."
            )
        scores = np.zeros(len(cells)) if target is None else target - np.nanmean(target)
        keys = labels.map({label: str(_level_key(label)) for label in labels.unique()})
        grouped = pd.DataFrame({"label": labels, "score": scores[cells.notna()]}).groupby(keys)
        means = grouped["score"].sum() / (grouped["score"].count() + _PRIOR_ROWS)
        return cls(str(cells.name), "category", tuple(grouped["label"].first()[means.sort_values(kind="stable").index]))

    @cached_property
    def _codes(self) -> dict[object, int]:
        loose = {_level_key(level): code for code, level in enumerate(self.levels)}
        return loose | {level: code for code, level in enumerate(self.levels)}

    def encode_cell(self, cell: object) -> float | str:
        if cell is None:
            if not self.may_be_missing:
                raise HardmodeError("this model needs a value here")
            return math.nan
        if not isinstance(cell, str | int | float) or (isinstance(cell, float) and not math.isfinite(cell)):
            raise HardmodeError(f"expected a finite number or text, not {_shown(cell)}")
        if self.kind == "text":
            return str(cell)
        if self.kind == "category":
            code = self._codes.get(cell) if isinstance(cell, str) else None
            if code is None and (code := self._codes.get(_level_key(cell))) is None:
                if name_key(cell) in MISSING_MARKS:
                    return self.encode_cell(None)
                hint = suggest(str(cell)[:_SHOWN_CHARACTERS], self.levels) or f" Known: {', '.join(self.levels[:8])}."
                raise HardmodeError(f"the model knows no category {_shown(cell)}.{hint}".removesuffix("."))
            return code
        if isinstance(cell, str) or abs(cell) > _FLOAT32_MAX:
            raise HardmodeError(f"expected a number within ±{_FLOAT32_MAX:.1e}, not {_shown(cell)}")
        if self.choices and cell not in self.choices:
            raise HardmodeError(f"expected one of {', '.join(map('{:g}'.format, self.choices))}, not {_shown(cell)}")
        return float(cell)

    def encode(self, cells: pd.Series) -> Array:
        if self.kind == "number" and cells.dtype.kind in "biuf" and not self.choices:
            numbers: Array = cells.to_numpy(float, na_value=np.nan)
            if not (np.abs(numbers) > _FLOAT32_MAX).any() and (self.may_be_missing or not np.isnan(numbers).any()):
                return numbers
        labels, distinct = pd.factorize(cells.astype(object), use_na_sentinel=False)
        if self.kind == "number":  # name the cell that made the column text, not the first one
            distinct = pd.Series(pd.to_numeric(distinct, errors="coerce"), dtype=object).fillna(pd.Series(distinct))
        encoded = []
        for label, cell in enumerate(distinct):
            try:
                encoded.append(self.encode_cell(None if pd.isna(cell) else getattr(cell, "item", lambda c=cell: c)()))
            except HardmodeError as error:
                raise HardmodeError(f"Row {np.argmax(labels == label) + 1}, column '{self.name}': {error}.") from None
        return np.asarray(np.array(encoded, object if self.kind == "text" else float)[labels])

    def decode(self, encoded: Array) -> Any:
        if self.kind != "category":
            return encoded
        return pd.Categorical.from_codes(np.nan_to_num(encoded.astype(float), nan=-1).astype(int), self.levels)


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    precision: type = np.float32

    @classmethod
    def infer(cls, table: pd.DataFrame, target: Array | None = None) -> Self:
        """`target` is NaN on rows that must not inform the order of categories."""
        return cls(tuple(Column.infer(cells, target) for _, cells in table.items()))

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _dtype(self) -> type:
        return object if any(column.kind == "text" for column in self.columns) else self.precision

    def encode(self, table: pd.DataFrame) -> Array:
        """Take the model's columns by name, whatever their letter case, and leave the others."""
        present = {name_key(name): name for name in table.columns} | {name: name for name in table.columns}
        encoded: Array = np.empty((len(table), len(self.columns)), self._dtype)
        for position, column in enumerate(self.columns):
            if (name := present.get(column.name, present.get(name_key(column.name)))) is None:
                unused = [str(other) for other in table.columns if other not in self.names]
                raise HardmodeError(f"The column '{column.name}' is missing.{suggest(column.name, unused)}")
            encoded[:, position] = column.encode(table[name])
        return encoded

    def encode_records(self, records: Sequence[Mapping[str, object]]) -> Array:
        """Each record must have exactly the model's features; None is a missing value."""
        encoded, names = [], set(self.names)
        defaults = {column.name: column.default for column in self.columns if column.default is not None}
        for index, given in enumerate(records):
            record = {**defaults, **given}
            if record.keys() != names:
                if extra := next((name for name in record if name not in names), None):
                    hint = suggest(extra[:_SHOWN_CHARACTERS], names - given.keys())
                    raise HardmodeError(f"rows[{index}]: the model has no feature {_shown(extra)}.{hint}")
                missing = ", ".join([name for name in self.names if name not in record][:8])
                raise HardmodeError(f"rows[{index}] lacks {missing}. Give every feature; null is a missing value.")
            for column in self.columns:
                try:
                    encoded.append(column.encode_cell(record[column.name]))
                except HardmodeError as error:
                    raise HardmodeError(f"rows[{index}].{column.name}: {error}.") from None
        return np.array(encoded, self._dtype).reshape(len(records), -1)

    def decode(self, encoded: Array) -> pd.DataFrame:
        columns = zip(self.columns, encoded.T, strict=True)
        return pd.DataFrame({column.name: column.decode(cells) for column, cells in columns}).infer_objects()
