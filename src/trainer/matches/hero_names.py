"""An optional table of heroes' names."""

from pathlib import Path

from ...runtime.errors import HardmodeError, name_key
from ...runtime.tables import read_table
from ...samplers.rosters import Roster
from .cells import clean_label, column_key

_ID_COLUMNS = ("id", "heroid", "championid", "key", "0")
_NAME_COLUMNS = ("localizedname", "displayname", "name", "heroname", "hero", "champion", "1")


def read_hero_names(path: Path) -> dict[str, str]:
    """By id, from a table with columns id and name."""
    table = read_table(path, typed=False)
    columns = {column_key(name): name for name in table.columns}
    ids, names = (
        next((columns[one] for one in wanted if one in columns), None) for wanted in (_ID_COLUMNS, _NAME_COLUMNS)
    )
    if ids is None or names is None:
        raise HardmodeError(f"{path} needs the columns id and name, and has: {', '.join(map(str, table.columns[:8]))}.")
    table = table[[ids, names]].dropna().drop_duplicates()
    named = {name_key(clean_label(one)): " ".join(str(name).split()) for one, name in table.itertuples(index=False)}
    if not named:
        raise HardmodeError(f"{path} has no row with both an id and a name. Fill in its columns {ids} and {names}.")
    if len(named) < len(table):
        raise HardmodeError(f"{path} gives one id two names. Keep one.")
    return named


def with_names(roster: Roster, names: dict[str, str]) -> Roster:
    """A hero that the table lacks keeps its id."""
    labels = [names.get(name_key(one), one) for one in roster.names]
    if len(set(map(name_key, labels))) < len(labels):
        repeated = next(label for label in labels if list(map(name_key, labels)).count(name_key(label)) > 1)
        raise HardmodeError(f"Two heroes are named '{repeated}'. Give each its own name.")
    return Roster(tuple(labels), roster.names)
