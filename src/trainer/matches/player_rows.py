"""Logs with one row for each player."""

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from .cells import labels_of, words
from .layouts import Layout
from .opendota import named_sides, without_bans
from .picks import NO_PICK, Picks, coded, gathered
from .winners import DRAW, FIRST_SIDES, SECOND_SIDES, is_verdict, read_winners, side_words

_MOSTLY_TWO_SIDES = 0.95
_BOTH_TEAMS = 0.1  # about half of the players are not in the team of their match's first


def from_players(log: pd.DataFrame, layout: Layout) -> tuple[Picks, Array, str]:
    log = without_bans(log[log[layout.match].notna()])
    if layout.side:
        log = log.assign(**{layout.side: _without_stray_sides(log[layout.side])})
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
    heroes, hero_labels = coded([log[layout.hero]])
    heroes[sides < 0] = NO_PICK
    picks = Picks(gathered(matches, is_b, heroes[:, 0], len(first_rows)), hero_labels, log.index[first_rows].to_numpy())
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
    elif not is_personal and len(labels) != 2:
        raise HardmodeError(
            f"Cannot tell which team '{layout.winner}' is about, since '{teams_column}' holds "
            f"{', '.join(labels[:6])}. Name a column with two sides with --side."
        )
    else:
        verdicts, rule = read_winners(cells, names, layout.a_wins)
        verdicts = np.where(is_personal & is_b & (verdicts != DRAW), 1 - verdicts, verdicts)
    a_won = verdicts[first_rows]
    a_won[matches[verdicts != a_won[matches]]] = DRAW  # the players of a match disagree
    return picks, a_won, rule


def _without_stray_sides(cells: pd.Series) -> pd.Series:
    """Where nearly all rows name one of two sides, any other value is a slip, and no third team."""
    usual = cells.value_counts()[:2]
    is_two_sided = usual.sum() >= _MOSTLY_TWO_SIDES * cells.count()
    return (cells.where(cells.isin(usual.index)) if is_two_sided else cells).cat.remove_unused_categories()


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
