"""Arena's rosters: the bundled one, or a user's table."""

from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import as_file, files
from pathlib import Path

import numpy as np

from ....runtime.arrays import Array
from ....runtime.errors import HardmodeError, name_key, suggest
from ....runtime.files import stamped
from ....samplers.rosters import MAX_HEROES, Roster

TEAM_SIZE = 5
ABILITIES = ("heal", "shield", "stun", "blast", "poison", "mark", "leap")
HEAL, SHIELD, STUN, BLAST, POISON, MARK, LEAP = range(len(ABILITIES))
LIMITS = {
    "health": (20, 400),
    "damage": (1, 80),
    "range": (1, 6),
    "speed": (1, 4),
    "armour": (0, 20),
    "power": (1, 100),
}
STATS = np.dtype([(name, np.int32) for name in (*LIMITS, "ability")])


@dataclass(frozen=True, eq=False)
class Heroes:
    roster: Roster
    stats: Array


def load_heroes(path: str | None) -> Heroes:
    if path is not None:
        return _read(*stamped(path))
    with as_file(files("hardmode.configs") / "arena_heroes.csv") as bundled:
        return _read(bundled, 0)


@lru_cache(maxsize=4)
def _read(path: Path, _changed_at: int) -> Heroes:
    import pandas as pd

    from ....runtime.tables import find_column, read_table

    table = read_table(path)
    columns = {name: table[find_column(table, name, str(path))] for name in ("name", *LIMITS, "ability")}
    if not 2 * TEAM_SIZE <= len(table) <= MAX_HEROES:
        raise HardmodeError(
            f"{path} has {len(table)} heroes. A roster for two teams needs {2 * TEAM_SIZE} to {MAX_HEROES:,}."
        )
    names = columns["name"].astype(str)
    if (is_unclear := columns["name"].isna() | names.map(name_key).duplicated()).any():
        raise HardmodeError(
            f"{path}: the name in row {is_unclear.argmax() + 1} is empty or repeated. Give each hero its own."
        )
    stats = np.zeros(len(table), STATS)
    for stat, (low, high) in LIMITS.items():
        if not (fits := (numbers := pd.to_numeric(columns[stat], errors="coerce")).isin(range(low, high + 1))).all():
            row = fits.argmin()
            raise HardmodeError(
                f"{path}: {names[row]}'s {stat} must be a whole number from {low} to {high}, not {columns[stat][row]}."
            )
        stats[stat] = numbers
    for row, ability in enumerate(columns["ability"].map(name_key)):
        if ability not in ABILITIES:
            hint = suggest(ability, ABILITIES) or f" Choose from: {', '.join(ABILITIES)}."
            raise HardmodeError(f"{path}: {names[row]} has the unknown ability '{ability}'.{hint}")
        stats["ability"][row] = ABILITIES.index(ability)
    return Heroes(Roster(tuple(names)), stats)
