"""Match logs as arrays. Only the picks and the winner are read, since other columns often leak the result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError, name_key
from ...runtime.tables import is_unnamed, read_table
from ...samplers.rosters import MAX_HEROES, MAX_TEAM_SIZE, Roster
from .cells import as_labels, labels_of, split_lists, translated, words
from .hero_names import read_hero_names, with_names
from .layouts import Layout, complete_layout, signs_of
from .opendota import is_zero_no_hero, named_sides, unnested, without_bans
from .winners import DRAW, FIRST_SIDES, SECOND_SIDES, is_verdict, read_winners, side_words, winners_by_team_name

_NO_PICK = -1
_MOSTLY_IDS = 0.9
_BOTH_TEAMS = 0.1  # about half of the players are not in the team of their match's first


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
        """In the positions of another roster. A hero that it lacks is `_NO_PICK`."""
        positions = [_NO_PICK if (found := roster.find(name)) is None else found for name in self.roster.names]
        return replace(self, teams=np.array(positions, np.int16)[self.teams], roster=roster)

    def signed(self) -> Array:
        """(count, heroes): +1 in team A, −1 in team B."""
        table = np.zeros((len(self), len(self.roster)), np.int8)
        table[np.arange(len(self))[:, None, None], self.teams] = [[1], [-1]]
        return table


class _Picks(NamedTuple):
    teams: Array
    labels: list[str]
    rows: Array  # where each match starts in the log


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
        picks, a_won, rule = _from_players(log, layout)
    else:
        picks = _from_signs(log, layout) if layout.signed else _from_columns(log, layout)
        a_won, rule = _winners(log, layout) if layout.winner else (np.ones(len(log)), "")
    if not 1 <= picks.teams.shape[2] <= MAX_TEAM_SIZE:
        raise HardmodeError(f"The teams have {picks.teams.shape[2]} picks, and may have 1 to {MAX_TEAM_SIZE}.")
    # In a model's further files, its roster says whether 0 is a hero.
    zero = picks.labels.index("0") if "0" in picks.labels and like is None and not layout.signed else None
    if zero is not None and is_zero_no_hero(picks.teams, zero, log):
        picks.teams[picks.teams == zero] = _NO_PICK

    in_order = np.sort(picks.teams.reshape(len(picks.teams), -1))
    faults = {"a missing or extra pick": in_order[:, 0] == _NO_PICK}
    faults["a repeated pick"] = (np.diff(in_order) == 0).any(axis=1) & (in_order[:, 0] != _NO_PICK)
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


def _coded(columns: list[pd.Series]) -> tuple[Array, list[str]]:
    """(rows, columns) codes into one list of labels. An id of −1 is no pick, and nor is stray text among ids."""
    labels = {name_key(label): label for cells in reversed(columns) for label in labels_of(cells) if label != "-1"}
    ids = {key: label for key, label in labels.items() if key.isdecimal()}
    labels = ids if len(ids) >= _MOSTLY_IDS * len(labels) else labels
    if len(labels) > MAX_HEROES:
        raise HardmodeError(
            f"The picks hold {len(labels):,} heroes, over the limit of {MAX_HEROES:,}. Check the columns."
        )
    codes = {key: code for code, key in enumerate(labels)}
    coded = [
        translated(cells, [codes.get(name_key(one), _NO_PICK) for one in labels_of(cells)], _NO_PICK)
        for cells in columns
    ]
    return np.column_stack(coded), list(labels.values())


def _from_columns(log: pd.DataFrame, layout: Layout) -> _Picks:
    first, second = (
        [place for name in team for place in split_lists(log[name])] for team in (layout.team_a, layout.team_b)
    )
    if len(first) != len(second):
        raise HardmodeError(f"Team A has {len(first)} picks and team B {len(second)}. Name as many for both.")
    codes, labels = _coded(first + second)
    return _Picks(codes.reshape(len(log), 2, -1), labels, np.arange(len(log)))


def _from_signs(log: pd.DataFrame, layout: Layout) -> _Picks:
    """Columns without names are the ids 1, 2 and so on."""
    picked = []  # for each hero: its rows, and whether it is in team B there
    for name in layout.signed:
        rows = np.flatnonzero(signs := signs_of(log[name]))
        picked.append((rows.astype(np.int32), signs[rows] < 0))
    heroes = np.arange(len(picked), dtype=np.int16).repeat([len(rows) for rows, _ in picked])
    matches, is_b = map(np.concatenate, zip(*picked, strict=True))
    teams = _gathered(matches, is_b, heroes, len(log))
    are_ids = is_unnamed(log)
    labels = [str(int(name) - int(layout.signed[0]) + 1) if are_ids else name for name in layout.signed]
    return _Picks(teams, labels, np.arange(len(log)))


def _gathered(matches: Array, is_b: Array, heroes: Array, count: int) -> Array:
    """From single picks to teams of the usual size. A team of another size is left without picks."""
    groups = 2 * matches.astype(np.int32) + is_b
    sizes = np.bincount(groups, minlength=2 * count)
    size = int(np.bincount(sizes[sizes > 0], minlength=1).argmax())
    teams = np.full((2 * count, size), _NO_PICK, np.int16)
    is_whole = (sizes == size)[groups]
    teams[sizes == size] = heroes.astype(np.int16)[is_whole][np.argsort(groups[is_whole], kind="stable")].reshape(
        -1, size or 1
    )[:, :size]
    return teams.reshape(count, 2, size)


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


def _from_players(log: pd.DataFrame, layout: Layout) -> tuple[_Picks, Array, str]:
    log = without_bans(log[log[layout.match].notna()])
    if layout.side:
        log = log.assign(**{layout.side: named_sides(log, layout.side)})
    matches = pd.factorize(log[layout.match])[0]
    first_rows = np.unique(matches, return_index=True)[1]
    teams_column = layout.side or layout.winner
    sides = log[teams_column].cat.codes.to_numpy() if teams_column else np.zeros(len(log))
    if (sides != sides[first_rows][matches]).mean() < _BOTH_TEAMS:
        raise HardmodeError("Cannot tell each player's team. Name its column with --side.")
    labels = labels_of(log[teams_column])
    if layout.side and len(labels) == 2:
        side_a = _first_side(labels, layout.winner or "")
        is_b, names = sides != side_a, side_words([labels[side_a]], [labels[1 - side_a]])
    else:  # no fixed sides, and logs often list the winners first: take turns, so that the order tells nothing
        is_b, names = (sides == sides[first_rows][matches]) == matches % 2, (set(), set())
    heroes, hero_labels = _coded([log[layout.hero]])
    heroes[sides < 0] = _NO_PICK
    picks = _Picks(
        _gathered(matches, is_b, heroes[:, 0], len(first_rows)), hero_labels, log.index[first_rows].to_numpy()
    )
    if layout.winner is None:
        return picks, np.ones(len(first_rows)), ""

    cells = log[layout.winner]
    outcomes = cells.cat.codes.to_numpy()
    is_personal = (outcomes != outcomes[first_rows][matches]).mean() > 0.25
    if (
        not is_personal
        and cells.cat.categories.isin(labels).any()
        and not (is_verdict(cells) and len(labels) == 2 and _names_a_side(str(layout.winner)))
    ):
        won, rule = (
            (cells.astype(object) == log[teams_column].astype(object)).to_numpy(),
            f"{layout.winner} is its {teams_column}",
        )
        verdicts = np.where(cells.isna(), DRAW, won != is_b)
    else:
        verdicts, rule = read_winners(cells, names, layout.a_wins)
        verdicts = np.where(is_personal & is_b & (verdicts != DRAW), 1 - verdicts, verdicts)
    a_won = verdicts[first_rows]
    a_won[matches[verdicts != a_won[matches]]] = DRAW  # the players of a match disagree
    return picks, a_won, rule


def _names_a_side(winner: str) -> bool:
    return bool(set(words(winner)) & (FIRST_SIDES | SECOND_SIDES))


def _first_side(labels: list[str], winner: str) -> int:
    """The side that the winner column is named after, or else the one that games usually put first."""
    named, label_words = set(words(winner)), [set(words(label)) for label in labels]
    for wanted in (named, SECOND_SIDES if named & SECOND_SIDES else FIRST_SIDES):
        if bool(label_words[0] & wanted) != bool(label_words[1] & wanted):
            if _names_a_side(winner) and labels[0].isdecimal() and wanted is not named and set(labels) == {"0", "1"}:
                raise HardmodeError(f"Cannot tell which of the sides 0 and 1 '{winner}' is about. Write their names.")
            return int(bool(label_words[1] & wanted))
    return labels.index(min(labels))
