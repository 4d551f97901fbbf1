"""Which columns of a log hold the picks and the winner. What is not certain is asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...runtime.tables import find_column
from .cells import column_key, labels_of, translated, words
from .opendota import side_column
from .team_columns import HERO_WORDS, MOSTLY, team_columns
from .winners import SECOND_SIDES, find_winner, side_words

_ASK = "Name the columns with --team-a, --team-b and --winner; for one row per player, with --match, --hero and --side."


@dataclass(frozen=True)
class Layout:
    """The picks are in `team_a` and `team_b`, in `signed`, or in `hero`. What is left empty is inferred."""

    team_a: Sequence[str] = ()
    team_b: Sequence[str] = ()
    signed: Sequence[str] = ()  # a column for each hero: +1 in team A, −1 in team B
    match: str | None = None
    hero: str | None = None
    side: str | None = None
    winner: str | None = None
    a_wins: str | None = None  # the winner's value when team A wins

    def columns(self) -> list[str]:
        singles = (self.match, self.hero, self.side, self.winner)
        return [*self.team_a, *self.team_b, *self.signed, *(name for name in singles if name)]

    def describe(self) -> str:
        def span(names: Sequence[str]) -> str:
            return ", ".join(names) if len(names) <= 6 else f"{names[0]} to {names[-1]}"

        if self.hero:
            return f"one row per player: match {self.match}, hero {self.hero}, team {self.side or self.winner}"
        if self.signed:
            return f"a signed column for each hero, {span(self.signed)}; +1 is team A"
        return f"team A in {span(self.team_a)}; team B in {span(self.team_b)}"


def complete_layout(log: pd.DataFrame, given: Layout, needs_winner: bool) -> Layout:
    if bool(given.team_a) != bool(given.team_b):
        raise HardmodeError("Give both --team-a and --team-b.")
    groups = {
        name: [find_column(log, one, _flag(name)) for one in getattr(given, name)]
        for name in ("team_a", "team_b", "signed")
    }
    singles = {
        name: find_column(log, one, _flag(name))
        for name in ("match", "hero", "side", "winner")
        if (one := getattr(given, name))
    }
    layout = replace(given, **groups, **singles)  # type: ignore[arg-type]
    if not (layout.team_a or layout.signed):
        layout = _infer_picks(log.drop(columns=layout.winner or []), layout)
    if needs_winner and layout.winner is None:
        layout = replace(layout, winner=find_winner(log.drop(columns=layout.columns()), _ASK))
    if layout.team_a and not given.team_a and layout.winner and _names_second_team(layout):
        layout = replace(layout, team_a=layout.team_b, team_b=layout.team_a)
    if len(set(layout.columns())) < len(layout.columns()):
        raise HardmodeError("One column is named twice among the teams and the winner. Use each once.")
    return layout


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _names_second_team(layout: Layout) -> bool:
    """For a column such as dire_win, that side must be team A."""
    first, second = side_words(layout.team_a, layout.team_b)
    named = set(words(layout.winner or ""))
    second |= set() if first & SECOND_SIDES else SECOND_SIDES
    return bool(named & second) and not named & first


def _infer_picks(log: pd.DataFrame, layout: Layout) -> Layout:
    if layout.match or layout.hero or layout.side:
        return _per_player(log, layout) or _refuse("Cannot tell the columns of the match and the hero.")
    per_player = _per_player(log, layout)
    if per_player and per_player.side:  # its other columns, such as six items, may look like teams
        return per_player
    if signed := _signed_columns(log):
        return replace(layout, signed=signed)
    teams, unpaired = team_columns(log)
    if per_player and not any(len(pair[0]) > 1 for pair in teams):
        return per_player
    if len(teams) > 1:
        return _refuse(f"The picks could be in {' or in '.join(', '.join(a + b) for a, b in teams[:3])}.")
    if not teams:
        cause = f": {', '.join(unpaired[:20])} make no two teams of one size" if unpaired else ""
        return _refuse(f"Cannot tell where the picks are{cause}.")
    return replace(layout, team_a=teams[0][0], team_b=teams[0][1])


def _refuse(reason: str) -> Layout:
    raise HardmodeError(f"{reason} {_ASK}")


def signs_of(cells: pd.Series) -> Array:
    """+1, −1, or 0 for anything else."""
    return translated(cells, [{"1": 1, "-1": -1}.get(label, 0) for label in labels_of(cells)], 0).astype(np.int8)


def _signed_columns(log: pd.DataFrame) -> list[str]:
    signs = {name: signs_of(cells) for name, cells in log.items() if set(labels_of(cells)) <= {"-1", "0", "1"}}
    sure = [name for name, cells in signs.items() if cells.min() < 0 < cells.max() and not cells.all()]
    if len(sure) < 2:
        return []
    names = list(log.columns)
    inner = [name for name in names[names.index(sure[0]) : names.index(sure[-1]) + 1] if name in signs]
    balance = sum((signs[name] for name in inner), np.zeros(len(log), np.int16))
    # A hero seen on one side only is told from a flag by the balance that it restores.
    outer = [
        name
        for name, cells in signs.items()
        if name not in inner and (balance * cells).sum() <= -0.5 * np.abs(cells).sum()
    ]
    balance += sum(signs[name] for name in outer)
    return [name for name in names if name in inner or name in outer] if (balance == 0).mean() > MOSTLY else []


def _per_player(log: pd.DataFrame, layout: Layout) -> Layout | None:
    def only(pattern: str, names: Sequence[str]) -> str | None:
        found = [name for name in names if re.fullmatch(pattern, column_key(name))]
        return found[0] if len(found) == 1 else None

    match = layout.match or only(r"(match|game|battle)(id|no|number)?", log.columns)
    hero_pattern = f"({HERO_WORDS.pattern})(ion|acter)?"
    hero = layout.hero or only(f"{hero_pattern}(name)?", log.columns) or only(f"{hero_pattern}id", log.columns)
    if match is None or hero is None or log[match].value_counts().median() < 2:
        return None
    side = layout.side or only(r"side|faction|isradiant", log.columns) or side_column(log)
    side = side or only(r"team(id|name)?", log.columns)
    return replace(layout, match=match, hero=hero, side=side)
