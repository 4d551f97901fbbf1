"""Match logs as arrays. Only the picks and the winner are read, since other columns often leak the result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError, name_key
from ...runtime.tables import is_unnamed, read_table
from ...samplers.rosters import MAX_TEAM_SIZE, Roster
from .cells import as_labels, labels_of, split_lists, words
from .hero_names import read_hero_names, with_names
from .layouts import Layout, complete_layout, signs_of
from .opendota import is_zero_no_hero, unnested
from .picks import NO_PICK, Picks, coded, gathered
from .player_rows import from_players
from .winners import DRAW, SECOND_SIDES, is_verdict, read_winners, side_words, winners_by_team_name


@dataclass(frozen=True)
class Matches:
    teams: Array  # int16 (count, 2, size): positions in the roster
    a_won: Array
    roster: Roster
    layout: Layout
    description: str
    skipped: Mapping[str, Array]  # by reason: row numbers, from 1 and without the header

    def __len__(self) -> int:
        return len(self.teams)

    def take(self, rows: Array) -> Self:
        return replace(self, teams=self.teams[rows], a_won=self.a_won[rows])

    def named(self, table: str | Path | None) -> Self:
        """With the names of a table of ids and names, if there is one."""
        return self if table is None else replace(self, roster=with_names(self.roster, read_hero_names(Path(table))))

    def among(self, roster: Roster) -> Self:
        """In the positions of another roster. A hero that it lacks is `NO_PICK`."""
        positions = [NO_PICK if (found := roster.find(name)) is None else found for name in self.roster.names]
        return replace(self, teams=np.array(positions, np.int16)[self.teams], roster=roster)

    def signed(self) -> Array:
        """(count, heroes): +1 in team A, −1 in team B."""
        table = np.zeros((len(self), len(self.roster)), np.int8)
        table[np.arange(len(self))[:, None, None], self.teams] = [[1], [-1]]
        return table


def read_matches(
    source: str | Path | pd.DataFrame,
    layout: Layout | None = None,
    *,
    like: Layout | None = None,
    has_winners: bool = True,
) -> Matches:
    """`layout` holds what the user said. `like` is another file's, and is used if this one has those columns."""
    table = (
        source.rename(columns=str).reset_index(drop=True)
        if isinstance(source, pd.DataFrame)
        else read_table(Path(source), typed=False)
    )
    if not (layout and layout.team_a):
        table = unnested(table)
    log = pd.DataFrame({name: as_labels(table.pop(name)) for name in list(table.columns)}, copy=False)
    if like is not None and set(like.columns()) <= set(log.columns):
        layout = like
    layout = complete_layout(log, layout or Layout(), has_winners)
    if layout.hero:
        picks, a_won, rule = from_players(log, layout)
    else:
        picks = _from_signs(log, layout) if layout.signed else _from_columns(log, layout)
        a_won, rule = _winners(log, layout) if layout.winner else (np.ones(len(log)), "")
    if not 1 <= picks.teams.shape[2] <= MAX_TEAM_SIZE:
        raise HardmodeError(f"The teams have {picks.teams.shape[2]} picks, and may have 1 to {MAX_TEAM_SIZE}.")
    # In a model's further files, its roster says whether 0 is a hero.
    zero = picks.labels.index("0") if "0" in picks.labels and like is None and not layout.signed else None
    if zero is not None and is_zero_no_hero(picks.teams, zero, log):
        picks.teams[picks.teams == zero] = NO_PICK

    in_order = np.sort(picks.teams.reshape(len(picks.teams), -1))
    faults = {"a missing or extra pick": in_order[:, 0] == NO_PICK}
    faults["a repeated pick"] = (np.diff(in_order) == 0).any(axis=1) & (in_order[:, 0] != NO_PICK)
    is_sound = ~np.logical_or(*faults.values())
    faults["no winner"] = is_sound & (a_won == DRAW)
    is_sound &= a_won != DRAW
    if not is_sound.any():
        raise HardmodeError(
            f"Every match has {max(faults, key=lambda fault: faults[fault].sum())}. Read as: {layout.describe()}."
        )
    teams, roster = _used_heroes(picks.teams[is_sound], picks.labels)
    skipped = {fault: picks.rows[rows] + 1 for fault, rows in faults.items() if rows.any()}
    return Matches(
        teams, a_won[is_sound] == 1, roster, layout, f"{layout.describe()}; team A won where {rule}", skipped
    )


def _used_heroes(teams: Array, labels: list[str]) -> tuple[Array, Roster]:
    """Ids in numerical order, and names in alphabetical order, so that the roster does not depend on the rows'."""
    used = np.flatnonzero(np.bincount(teams.ravel())).tolist()
    used = sorted(
        used, key=lambda at: (0, int(labels[at]), "") if labels[at].isdecimal() else (1, 0, name_key(labels[at]))
    )
    positions = np.zeros(len(labels), np.int16)
    positions[used] = np.arange(len(used))
    return positions[teams], Roster(tuple(labels[at] for at in used))


def _from_columns(log: pd.DataFrame, layout: Layout) -> Picks:
    first, second = (
        [place for name in team for place in split_lists(log[name])] for team in (layout.team_a, layout.team_b)
    )
    if len(first) != len(second):
        raise HardmodeError(f"Team A has {len(first)} picks and team B {len(second)}. Name as many for both.")
    codes, labels = coded(first + second)
    return Picks(codes.reshape(len(log), 2, -1), labels, np.arange(len(log)))


def _from_signs(log: pd.DataFrame, layout: Layout) -> Picks:
    """Columns without names are the ids 1, 2 and so on."""
    picked = []  # for each hero: its rows, and whether it is in team B there
    for name in layout.signed:
        rows = np.flatnonzero(signs := signs_of(log[name]))
        picked.append((rows.astype(np.int32), signs[rows] < 0))
    heroes = np.arange(len(picked), dtype=np.int16).repeat([len(rows) for rows, _ in picked])
    matches, is_b = map(np.concatenate, zip(*picked, strict=True))
    teams = gathered(matches, is_b, heroes, len(log))
    are_ids = is_unnamed(log)
    labels = [str(int(name) - int(layout.signed[0]) + 1) if are_ids else name for name in layout.signed]
    return Picks(teams, labels, np.arange(len(log)))


def _winners(log: pd.DataFrame, layout: Layout) -> tuple[Array, str]:
    cells = log[layout.winner]
    if not is_verdict(cells) and not any(map(str.isdecimal, labels_of(cells))) and layout.a_wins is None:
        others = log.drop(columns=layout.columns())
        sharing = [name for name, column in others.items() if column.cat.categories.isin(labels_of(cells)).any()]
        if by_name := winners_by_team_name(cells, others[sharing]):
            return by_name
    if layout.signed and layout.a_wins is None and set(words(str(layout.winner))) & SECOND_SIDES:
        raise HardmodeError(
            f"Cannot tell whether '{layout.winner}' is about the +1 team. Give its value with --a-wins."
        )
    sides = side_words(layout.team_a, layout.team_b) if layout.team_a else (set(), set())
    return read_winners(cells, sides, layout.a_wins)
