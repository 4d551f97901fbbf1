"""Reads who won, however the log spells it."""

import re
from collections.abc import Sequence

import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError, name_key
from .cells import clean_label, labels_of, translated, words

FIRST_SIDES = {"a", "1", "radiant", "blue", "home", "left", "first", "100", "true"}
SECOND_SIDES = {"b", "2", "dire", "red", "away", "right", "second", "200", "false"}
DRAW = -1  # or no result at all
WINS = {"1", "true", "t", "yes", "y", "w", "win", "won", "victory"}
LOSSES = {"0", "-1", "false", "f", "no", "n", "l", "loss", "lose", "lost", "defeat", "fail"}
_DRAWS = {"draw", "tie", "0.5", "0,5"}
_WINNER_NAME = re.compile(r"wins?|winner|winning|won|victor|victory|result|outcome")


def side_words(first: Sequence[str], second: Sequence[str]) -> tuple[set[str], set[str]]:
    """The words that all of one team's names share, and none of the other's."""
    shared = [set.intersection(*(set(words(name)) for name in team)) for team in (first, second)]
    anywhere = [{word for name in team for word in words(name)} for team in (first, second)]
    return shared[0] - anywhere[1], shared[1] - anywhere[0]


def find_winner(others: pd.DataFrame, advice: str) -> str:
    """The one column that is named as a result or, in a log without names, the one that looks like it."""
    found = [name for name in others.columns if any(map(_WINNER_NAME.fullmatch, words(name)))]
    if "radiant_win" in found:  # OpenDota gives each player's `win` beside it
        return "radiant_win"
    if len(found) > 1:
        found = [name for name in found if len(labels_of(others[name])) <= 3]
    if all(name.isdecimal() for name in others.columns):
        known = WINS | LOSSES | FIRST_SIDES | SECOND_SIDES
        values = {name: set(map(name_key, labels_of(cells))) for name, cells in others.items()}
        found = [name for name, seen in values.items() if len(seen) <= 2 and seen <= known]
        found = (
            [name for name in found if values[name] == {"1", "-1"}]
            or [name for name in found if len(values[name]) == 2]
            or found
        )
    if len(found) != 1:
        reason = f"The winner could be in {' or in '.join(found)}." if found else "Cannot tell where the winner is."
        raise HardmodeError(f"{reason} {advice}")
    return str(found[0])


def is_verdict(cells: pd.Series) -> bool:
    """Whether it says won or lost, and not which side."""
    return set(map(name_key, labels_of(cells))) <= WINS | LOSSES | _DRAWS


def read_winners(cells: pd.Series, sides: tuple[set[str], set[str]], a_wins: str | None) -> tuple[Array, str]:
    """Return 1 where team A won, 0 where team B did, or `DRAW`; and the rule in words."""
    labels = labels_of(cells)
    outcomes = {label: _outcome(name_key(label), sides) for label in labels if name_key(label) not in _DRAWS}
    if set(outcomes) == {"1", "-1", "0"}:
        del outcomes["0"]
    if a_wins is not None:
        wanted = name_key(clean_label(a_wins))
        outcomes = {label: int(name_key(label) == wanted) for label in outcomes}
    if (
        len(outcomes) > 1
        and (None in outcomes.values() or len(set(outcomes.values())) == 1 or {"0", "1", "2"} <= set(outcomes))
    ) or (a_wins is not None and len(outcomes) > 2):
        raise HardmodeError(
            f"Cannot tell from the winner column '{cells.name}' when team A won: it holds {', '.join(labels[:6])}. "
            "It needs two values; give team A's with --a-wins."
        )
    rule = f"{cells.name} is {' or '.join(label for label, outcome in outcomes.items() if outcome) or '?'}"
    return translated(cells, [int(outcomes[label] or 0) if label in outcomes else DRAW for label in labels], DRAW), rule


def _outcome(label: str, sides: tuple[set[str], set[str]]) -> int | None:
    if label in WINS | LOSSES:
        return int(label in WINS)
    named = set(words(label)) | {label}
    is_known_pair = (sides[0] & SECOND_SIDES or sides[1] & FIRST_SIDES) and not label.isdecimal()
    for first, second in [sides, (SECOND_SIDES, FIRST_SIDES) if is_known_pair else (FIRST_SIDES, SECOND_SIDES)]:
        if bool(named & first) != bool(named & second):
            return int(bool(named & first))
    return None


def winners_by_team_name(cells: pd.Series, others: pd.DataFrame) -> tuple[Array, str] | None:
    """For a winner such as "Falcons", beside two columns that name each row's teams in the order of their picks."""
    winners = cells.astype(object)
    hits = {name: (column.astype(object) == winners).to_numpy() for name, column in others.items()}
    teams = [name for name, hit in hits.items() if 0.1 < hit.mean() < 0.9]
    if len(teams) != 2 or (hits[teams[0]] ^ hits[teams[1]]).mean() < 0.9:
        return None
    return hits[teams[0]] * 2 + hits[teams[1]] * (~hits[teams[0]]) - 1, f"{cells.name} equals {teams[0]}"
