"""Users' arrays and DataFrames: checked against the background, grouped into players, and mixed cell by cell."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, suggest

type Table = Array | pd.DataFrame
type Groups = Mapping[str, Sequence[Any]]

MAX_PLAYERS = 2000


class Features:
    """The background's columns. Each is a player, unless a group takes it."""

    def __init__(self, background: Any, groups: Groups | None = None, names: Sequence[str] | None = None) -> None:
        self.background = _as_table(background, "background")
        width = self.background.shape[1]
        own_names = self.background.columns if isinstance(self.background, pd.DataFrame) else None
        given = names if names is not None else own_names if own_names is not None else map("x{}".format, range(width))
        self.columns = list(map(str, given))
        if len(set(self.columns)) != width or len(self.columns) != width:
            raise HardmodeError(f"The {width} columns need {width} different names, not {self.columns}.")
        owners = self._owners(groups or {})
        self.players = list(dict.fromkeys(owners))
        self.player_of: Array = pd.Index(self.players).get_indexer(pd.Index(owners))
        self.is_grouped = len(self.players) < width
        if len(self.players) > MAX_PLAYERS:
            raise HardmodeError(f"{len(self.players):,} features are over the limit of {MAX_PLAYERS:,}. Group them.")

    def _owners(self, groups: Groups) -> list[str]:
        owners: dict[str, str] = {}
        for group, members in groups.items():
            if isinstance(members, str) or not len(members):
                raise HardmodeError(f"Group '{group}' must be a list of columns.")
            for member in members:
                is_position = isinstance(member, int | np.integer) and str(member) not in self.columns
                column = self.columns[member] if is_position and 0 <= member < len(self.columns) else str(member)
                if column not in self.columns:
                    raise HardmodeError(
                        f"Group '{group}': there is no column {member!r}.{suggest(column, self.columns)}"
                    )
                if owners.setdefault(column, group) != group:
                    raise HardmodeError(f"Column '{column}' is in both '{owners[column]}' and '{group}'. Choose one.")
        if clashes := [group for group in groups if group in self.columns and group not in owners]:
            raise HardmodeError(f"Group '{clashes[0]}' has the name of a column outside it. Rename the group.")
        return [owners.get(column, column) for column in self.columns]

    def conform(self, rows: Any) -> Table:
        """Return `rows` in the background's form: its container, order of columns and types."""
        table, background = _as_table(rows, "rows"), self.background
        if isinstance(table, pd.DataFrame):
            given = list(map(str, table.columns))
            if set(given) == set(self.columns) and len(given) == len(self.columns):
                table = table.iloc[:, [given.index(column) for column in self.columns]]
            elif isinstance(background, pd.DataFrame):
                missing, extra = (sorted(set(a) - set(b)) for a, b in [(self.columns, given), (given, self.columns)])
                raise HardmodeError(f"rows must have the background's columns. Missing: {missing}. Extra: {extra}.")
        if table.shape[1] != len(self.columns):
            raise HardmodeError(f"rows have {table.shape[1]} columns, but the background has {len(self.columns)}.")
        if isinstance(background, pd.DataFrame):
            frame = pd.DataFrame(table).set_axis(background.columns, axis=1).infer_objects()
            return pd.DataFrame({name: _like(frame[name], column) for name, column in background.items()})
        table = np.asarray(table)
        try:
            is_float = background.dtype.kind == "f" or (background.dtype.kind in "biu" and table.dtype.kind in "OUS")
            return table.astype(np.result_type(background, np.float32), copy=False) if is_float else table
        except (TypeError, ValueError) as error:
            raise HardmodeError(f"rows must be numbers, as the background is: {error}.") from error


def _as_table(data: Any, name: str) -> Table:
    if isinstance(data, pd.Series | Mapping):
        data = pd.DataFrame([dict(data)])
    try:
        is_records = isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)
        table = pd.DataFrame(data) if is_records or isinstance(data, pd.DataFrame) else np.atleast_2d(data)
    except ValueError as error:
        raise HardmodeError(f"{name} must be a table whose rows have one length: {error}") from error
    if table.ndim != 2 or 0 in table.shape:
        raise HardmodeError(f"{name} must be a table with at least one row and column, not of shape {table.shape}.")
    return table


def _like(column: pd.Series, model: pd.Series) -> pd.Series:
    if isinstance(model.dtype, pd.CategoricalDtype):
        if len(unknown := column[column.notna() & ~column.isin(model.cat.categories)]):
            hint = suggest(str(unknown.iloc[0]), map(str, model.cat.categories))
            raise HardmodeError(f"Column '{model.name}' has no category {unknown.iloc[0]!r}.{hint}")
        return column.astype(object).astype(model.dtype)
    try:
        if model.dtype.kind in "biu":  # a fraction or a gap must survive
            numbers = pd.to_numeric(column)
            fits = numbers.notna().all() and (numbers.astype(model.dtype) == numbers).all()
            return numbers.astype(model.dtype) if fits else numbers.convert_dtypes() if model.hasnans else numbers
        return column.astype(model.dtype)
    except (TypeError, ValueError) as error:
        raise HardmodeError(f"Column '{model.name}' must be {model.dtype}, as in the background: {error}.") from error


class CodedRows:
    """Rows as unsigned integers that are equal where the cells are, so that bit operations can mix any type."""

    def __init__(self, *tables: Table) -> None:
        frames = [table for table in tables if isinstance(table, pd.DataFrame)]
        self._table = table = pd.concat(frames, ignore_index=True) if frames else np.concatenate(tables)
        dtypes = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
        dtype = dtypes.pop()
        self._is_plain = not dtypes and isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8
        self._dtype: Any = dtype
        if self._is_plain:
            cells = np.array(table, order="C")
            if dtype.kind == "f":
                cells[np.isnan(cells)] = np.nan  # one bit pattern for all of them
            self.codes: Array = cells.view(f"u{cells.itemsize}")
        else:
            self.codes = np.column_stack([_first_equal(column) for _, column in pd.DataFrame(table).items()])

    def decode(self, codes: Array) -> Table:
        table = self._table
        if not isinstance(table, pd.DataFrame):
            return codes.view(self._dtype) if self._is_plain else np.take_along_axis(table, codes, axis=0)
        if self._is_plain:
            return pd.DataFrame(codes.view(self._dtype), columns=table.columns, copy=False)
        sources = np.ascontiguousarray(codes.T, np.intp)
        columns = {name: column.array.take(rows) for (name, column), rows in zip(table.items(), sources, strict=True)}
        return pd.DataFrame(columns, copy=False)

    def numbers(self) -> Array:
        """The cells as floats; what is not a number stands as its code."""
        if self._is_plain:
            return np.asarray(self.codes.view(self._dtype), float)
        columns = zip(pd.DataFrame(self._table).infer_objects().items(), self.codes.T, strict=True)
        return np.column_stack(
            [column.astype(float) if column.dtype.kind in "biuf" else codes for (_, column), codes in columns]
        ).astype(float)


def _first_equal(column: pd.Series) -> Array:
    """For each cell, the first row that holds the same value."""
    labels = pd.factorize(column, use_na_sentinel=False)[0]
    first_rows: Array = np.unique(labels, return_index=True)[1].astype(np.uint32)[labels]
    return first_rows
