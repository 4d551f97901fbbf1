"""The conventions of OpenDota's and Valve's logs: nested players, bans among picks, slots, and 0 for no hero."""

import ast
import json
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError, name_key
from .cells import column_key, labels_of, translated, words
from .winners import LOSSES, WINS

_FIRST_DIRE_SLOT = 128
_RECORDS = re.compile(r"\[\s*\{")
_NESTED = ("players", "picksbans")  # the players first, since only some modes have a draft


def _column(names: Iterable[str], *keys: str) -> str | None:
    by_key = {column_key(name): name for name in names}
    return next((by_key[key] for key in keys if key in by_key), None)


def _records(cell: object) -> list[dict[str, object]]:
    """From a list, from JSON, or from what pandas writes for a list in a CSV file."""
    if isinstance(cell, str) and _RECORDS.match(cell):
        try:
            cell = ast.literal_eval(cell) if "'" in cell[:4] else json.loads(cell)
        except (ValueError, SyntaxError, RecursionError) as error:
            raise HardmodeError(f"The list of picks that starts {cell[:40]} is not whole. Mend that cell.") from error
    return [one for one in cell if isinstance(one, dict)] if isinstance(cell, list | np.ndarray) else []


def unnested(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each entry of a match's `players` or `picks_bans`, under the row number of its match."""
    nested = [name for key in _NESTED if (name := _column(table.columns, key))]
    for name in nested:
        entries = table[name].astype(object).map(_records).explode()
        picks = pd.DataFrame([one if isinstance(one, dict) else {} for one in entries], entries.index, dtype=object)
        if _column(picks.columns, "heroid"):
            matches = table.drop(columns=nested)
            if _column(matches.columns, "matchid") is None:
                matches = matches.assign(match_id=matches.index)
            return pd.concat([matches.loc[picks.index], picks.drop(columns=matches.columns, errors="ignore")], axis=1)
    return table


def _flags(cells: pd.Series) -> Array:
    """1, 0, or −1 where a cell is neither true nor false."""
    keys = map(name_key, labels_of(cells))
    return translated(cells, [1 if key in WINS else 0 if key in LOSSES else -1 for key in keys], -1)


def without_bans(log: pd.DataFrame) -> pd.DataFrame:
    if name := _column(log.columns, "ispick"):
        log = log[_flags(log[name]) != 0]
    elif name := _column(log.columns, "isban", "banned"):
        log = log[_flags(log[name]) != 1]
    if log.empty:
        raise HardmodeError(f"By its column '{name}', the log holds bans only. Give one with picks.")
    return log


def side_column(log: pd.DataFrame) -> str | None:
    return _column(log.columns, "playerslot", "teamnumber")


def is_opendota(log: pd.DataFrame) -> bool:
    """Whether it has a column that OpenDota is known by."""
    return _column(log.columns, "playerslot", "ispick", "teamnumber") is not None


def named_sides(log: pd.DataFrame, side: str) -> pd.Series:
    """The column `side`, with radiant and dire in place of the numbers that stand for them."""
    cells, labels = log[side], labels_of(log[side])
    if column_key(side) == "playerslot" and (slots := [int(one) if one.isdecimal() else -1 for one in labels]):
        if max(slots) < _FIRST_DIRE_SLOT:
            raise HardmodeError(f"No {side} is {_FIRST_DIRE_SLOT} or more, as Dire's are. Name the teams with --side.")
        codes = translated(cells, [-1 if slot < 0 else int(slot >= _FIRST_DIRE_SLOT) for slot in slots], -1)
    elif column_key(side) == "isradiant":
        codes = np.array([1, 0, -1])[_flags(cells)]
    elif set(labels) == {"0", "1"} and is_opendota(log):
        codes = translated(cells, list(map(int, labels)), -1)
    else:
        return cells
    return pd.Series(pd.Categorical.from_codes(codes, ["radiant", "dire"]), log.index, name=side)


def is_zero_no_hero(teams: Array, zero: int, log: pd.DataFrame) -> bool:
    """Other logs count their heroes from 0, so `zero`, its code in `teams`, needs a sign of being a gap."""
    counts = (teams == zero).sum(axis=2)
    is_repeated = (counts > 1).sum() > 0.1 * (counts > 0).sum()
    picked = np.bincount(teams[teams >= 0])
    is_dota = any({"radiant", "dire"} & set(words(name)) or column_key(name) == "heroid" for name in log.columns)
    return bool(is_opendota(log) or is_repeated or (is_dota and counts.sum() < np.median(picked[picked > 0]) / 2))
