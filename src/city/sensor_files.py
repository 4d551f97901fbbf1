"""Tables of weights, readings and places, matched node by node."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, name_key, suggest
from ..runtime.tables import as_numbers, is_unnamed, read_table
from ..samplers.adjacency import as_adjacency

if TYPE_CHECKING:
    from .maps import Map

_TIMES = ("time", "timestamp", "date", "datetime", "seconds", "index")


class SensorGraph(NamedTuple):
    adjacency: Any
    names: list[str] | None
    shapes: Array | None = None  # where it comes from a map
    crs: Any = None

    @classmethod
    def read(cls, file: Path) -> Self:
        weights, names = read_adjacency(file)
        return cls(as_adjacency(weights), names)

    @classmethod
    def of_map(cls, city: Map, readings: Path) -> Self:
        """The streets if the readings name any, and else the zones."""
        if any(re.match(r"street\D?\d", name_key(name)) for name in read_table(readings, typed=False).columns):
            kind, adjacency, shapes = "street", city.streets.adjacency(), city.streets.lines
        else:
            kind, adjacency, shapes = "zone", city.adjacency, city.zones
        return cls(as_adjacency(adjacency), [f"{kind}_{index}" for index in range(len(shapes))], shapes, city.crs)


def _numbers(table: pd.DataFrame, file: Path) -> Array:
    numbers = as_numbers(table)
    for row, column in np.argwhere(np.isnan(numbers) & table.notna().to_numpy())[:1]:
        cell, name = table.iat[row, column], table.columns[column]
        raise HardmodeError(f"{file}: row {row + 1} has {cell!r} in column '{name}'. Give a number, or leave it empty.")
    return numbers


def _name(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _with_first_row_as_names(table: pd.DataFrame) -> pd.DataFrame:
    return table[1:].set_axis(list(map(_name, table.iloc[0].tolist())), axis=1).reset_index(drop=True)


def _without_trailing_separator(table: pd.DataFrame, width: int) -> pd.DataFrame:
    """Without a header, only the graph's size tells it from a last node that has no values."""
    is_spare = is_unnamed(table) and table.shape[1] > width and table.iloc[:, -1].isna().all()
    return table.iloc[:, :-1] if is_spare else table


def _keys(cells: pd.Series) -> pd.Index:
    return pd.Index([name_key(_name(cell)) for cell in cells])


def _without_notes(table: pd.DataFrame) -> pd.DataFrame:
    """Drop each column of text but the one that names the rows."""
    names = set(map(name_key, table.columns))
    return table.drop(columns=[name for name, own in table.items() if _is_text(own) and names.isdisjoint(_keys(own))])


def read_adjacency(file: Path) -> tuple[Array, list[str] | None]:
    """A square table, with or without a row and a column of names."""
    table = read_table(file)
    table = _without_trailing_separator(table, len(table))
    if is_unnamed(table) and (len(table) == table.shape[1] + 1 or pd.isna(table.iat[0, 0])):
        table = _with_first_row_as_names(table)
    if not is_unnamed(table) and table.shape[1] > len(table) + 1:
        table = _without_notes(table)
    if table.shape[1] == len(table) + 1 and not is_unnamed(table):
        labels = next(iter(table.select_dtypes(exclude="number")), table.columns[0])
        table = table.set_index(labels).rename(index=lambda label: name_key(_name(label)))
        if sorted(table.index) != sorted(rows := list(map(name_key, table.columns))):
            raise HardmodeError(f"{file}: column '{labels}' must give the rows the names that the columns have.")
        table = table.loc[rows]
    weights = _numbers(table, file)
    return np.where(np.isnan(weights), 0, weights), None if is_unnamed(table) else list(table.columns)


def _starts_with_ids(table: pd.DataFrame) -> bool:
    """Sensors' ids are often numbers. Unlike readings they are whole, all different, and unlike what follows."""
    numbers = as_numbers(table)
    first, rest = numbers[0][np.isfinite(numbers[0])], numbers[1:][np.isfinite(numbers[1:])]
    if not len(rest) or not len(first) or (first % 1 != 0).any() or len(set(first)) < len(first):
        return False
    if np.median(first) > 10 * abs(rest).max() or ((rest % 1 != 0).mean() > 0.5 and len(first) > 3):
        return True
    raise HardmodeError("The readings' first row could be sensors' ids, or readings. Give --header or --no-header.")


def _is_text(cells: pd.Series) -> bool:
    """Most of its cells are no numbers. A few words among numbers are faults in a sensor's column."""
    filled = cells.dropna()
    if cells.dtype.kind in "iuf" or filled.empty:
        return False
    if cells.dtype.kind in "Mm" or pd.api.types.infer_dtype(filled) == "boolean":
        return True
    return bool(filled.astype(str).str.fullmatch(r"[-+−]?[\d.,' ]*\d([eE][-+]?\d+)?").mean() < 0.5)


def _label_columns(table: pd.DataFrame, nodes: int, names: list[str] | None) -> list[str]:
    """The columns that describe a row, such as its time, the weather or a note."""
    is_matched, known = names is not None and not is_unnamed(table), set(map(name_key, names or ()))
    others = [column for column in table if not (is_matched and name_key(column) in known)]
    labels = [column for column in others if name_key(column) in _TIMES]
    if table.columns[0] == "nan":
        labels.append("nan")
    if not is_matched and table.shape[1] - len(labels) == nodes:
        return labels
    labels += [column for column in others if _is_text(table[column])]
    if is_matched or table.shape[1] - len(set(labels)) > nodes:  # such as a column for notes that has none
        labels += [column for column in others if table[column].isna().all()]
    return [column for column in table if column in labels]


def _is_silent(cells: pd.Series) -> bool:
    """Whether a sensor's column has only words, such as "offline"."""
    return _is_text(cells) and cells.dtype.kind != "b" and not cells.dropna().astype(str).str.contains(r"\d").any()


def _titles_digits(labels: pd.Index) -> bool:
    """Whether a plain word stands above times or the like, as only a header's would."""
    return not re.search(r"\d", labels.name) and bool(labels.astype(str).str.contains(r"\d").any())


def _require_true_header(readings: pd.DataFrame, file: Path) -> None:
    """One word in a first row of readings makes it pass for a header, which would lose that row."""
    names, index = readings.columns, readings.index
    numbers = pd.to_numeric(names.str.replace(",", "."), errors="coerce").to_numpy(float)
    if np.isnan(numbers).mean() > 0.5 or is_unnamed(readings):
        return
    if any(_titles_digits(index.get_level_values(title)) for title in index.names if title):
        return
    with suppress(HardmodeError):
        if _starts_with_ids(pd.DataFrame(np.vstack([numbers, readings])).rename(columns=str)):
            return
    word = next(filter(None, [*names[np.isnan(numbers)], *index.names]), names[0])
    raise HardmodeError(
        f"{file}: the first row has '{word}' among numbers, so it could be names or readings. Give --header, or put "
        "a row of names above it."
    )


def read_readings(file: Path, nodes: int, names: list[str] | None, header: bool | None) -> pd.DataFrame:
    """A column for each node, in the graph's order, with times and other labels as the index.

    Where both sides name their nodes, any of them may be absent.
    """
    table = read_table(file)
    table = _without_trailing_separator(table, nodes + sum(_is_text(cells) for _, cells in table.items()))
    has_header = not is_unnamed(table)
    if not has_header and (_starts_with_ids(table) if header is None else header):
        table = _with_first_row_as_names(table)
    if table.columns.has_duplicates:
        raise HardmodeError(f"{file} has two columns for '{table.columns[table.columns.duplicated()][0]}'.")
    is_named = not is_unnamed(table)
    if labels := _label_columns(table, nodes, names):
        stand_ins = ["time" if label == table.columns[0] else f"label_{label}" for label in labels]
        titles = [own if is_named and own != "nan" else other for own, other in zip(labels, stand_ins, strict=True)]
        table = table.set_index(labels).rename_axis(titles)
    table = table.assign(**{column: np.nan for column, cells in table.items() if _is_silent(cells)})
    readings = pd.DataFrame(_numbers(table, file), table.index, table.columns)
    if names is None or not is_named:
        if has_header and not header:
            _require_true_header(readings, file)
        if readings.shape[1] != nodes:
            raise HardmodeError(f"{file} has {readings.shape[1]} columns of readings, but the graph has {nodes} nodes.")
        return readings
    known = {name_key(name): name for name in names}
    for column in (column for column in readings.columns if name_key(column) not in known):
        hint = suggest(column, names) or f" Its nodes are named like '{names[0]}'."
        raise HardmodeError(f"{file}: the graph has no node '{column}'.{hint}")
    readings = readings.rename(columns=lambda column: known[name_key(column)])
    if readings.columns.has_duplicates:
        raise HardmodeError(f"{file} has two columns for '{readings.columns[readings.columns.duplicated()][0]}'.")
    return readings.reindex(columns=names)


def read_places(file: Path, nodes: list[str]) -> Array:
    """Longitude and latitude for each node: by name if a column has the nodes' names, and else in order."""
    table, keys = read_table(file).rename(columns=name_key), list(map(name_key, nodes))
    matches = {column: len(set(_keys(cells)) & set(keys)) for column, cells in table.items()}
    column = max(matches, key=matches.__getitem__)
    labels, is_counter = _keys(table[column]), (np.diff(as_numbers(table[[column]])[:, 0]) == 1).all()
    if matches[column] == len(keys) and labels.is_unique:
        table = table.iloc[labels.get_indexer(keys)]
    elif matches[column] > len(keys) / 2 and not is_counter:
        odd = [*labels[labels.duplicated()], *(node for node in nodes if name_key(node) not in labels)]
        raise HardmodeError(f"{file}: column '{column}' must name each node once. Mend the row for '{odd[0]}'.")
    pairs = [pair for pair in (["longitude", "latitude"], ["lon", "lat"], ["x", "y"]) if set(pair) <= set(table)]
    if not pairs or len(table) != len(nodes):
        raise HardmodeError(
            f"{file} needs the columns longitude and latitude, and a row for each of {len(nodes)} nodes."
        )
    return _numbers(table[pairs[0]], file)
