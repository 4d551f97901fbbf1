"""The team sampler, π ∝ s(x)^β, and the double-team sampler, π ∝ s(x, y)^β with no hero twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from .lineup_draws import Aim, Draws, draw_lineups
from .lineups import Lineups
from .polyominoes import MAX_COUNT, MAX_SEED
from .rosters import MAX_HEROES, Hero, Roster
from .win_models import WinModel

Score = WinModel | Callable[..., Any]


@dataclass(frozen=True)
class _UsersScore:
    """Calls a user's function on sorted teams, and checks what it returns."""

    function: Callable[..., Any]
    teams: int
    most: float

    def __call__(self, matchups: Array) -> Array:
        teams = [np.sort(matchups[:, team]).astype(np.int64) for team in range(self.teams)]
        returned = self.function(*teams)
        try:
            scores = np.array(returned.detach() if hasattr(returned, "detach") else returned, float).reshape(
                len(matchups)
            )
        except (TypeError, ValueError) as error:
            raise HardmodeError(
                f"score must return one number for each of the {len(matchups)} rows: {error}."
            ) from error
        if not (is_valid := np.isfinite(scores) & (scores >= 0) & (scores <= self.most)).all():
            first = is_valid.argmin()
            shown = (
                "NaN" if np.isnan(scores[first]) else f"{'the negative ' * bool(scores[first] < 0)}{scores[first]:g}"
            )
            limit = f"from 0 to its upper bound, {self.most:g}" if self.most < np.inf else "finite and at least 0"
            line_up = " against ".join(str(team[first].tolist()) for team in teams)
            raise HardmodeError(f"score returned {shown} for {line_up}. It must be {limit}.")
        return scores


def draw(
    score: Score,
    heroes: int | Sequence[str] | None,
    size: int | None,
    count: int,
    seed: int,
    aim: Aim,
    locks: Sequence[Sequence[Hero]],
    bans: Sequence[Hero],
) -> Draws:
    """What both samplers do, with scores and diagnostics. `locks` has an entry for each team that `score` takes."""
    count, rng = (
        require_whole("count", count, 1, MAX_COUNT),
        np.random.default_rng(require_whole("seed", seed, 0, MAX_SEED)),
    )
    roster, size = _roster_and_size(score, heroes, size)
    lineups = Lineups.allowed(roster, size, locks, bans)
    if isinstance(score, WinModel):
        aim = replace(aim, upper_bound=score.upper_bound)
        return draw_lineups(lineups, score.unchecked_chances, aim, count, rng)
    most = min(aim.upper_bound or np.inf, 1 if aim.target == "close" else np.inf)
    return draw_lineups(lineups, _UsersScore(score, len(locks), most), aim, count, rng)


def _roster_and_size(score: Score, heroes: int | Sequence[str] | None, size: int | None) -> tuple[Roster, int]:
    if isinstance(score, WinModel):
        if heroes not in (None, len(score.roster)) or size not in (None, score.size):
            raise HardmodeError(f"This model is for {len(score.roster)} heroes in teams of {score.size}. Give neither.")
        return score.roster, score.size
    if not callable(score) or heroes is None or size is None:
        raise HardmodeError("Give a win model, or a score function with `heroes` and `size`.")
    count = require_whole("heroes", len(heroes) if isinstance(heroes, Sequence) else heroes, 1, MAX_HEROES)
    return Roster(tuple(heroes)) if isinstance(heroes, Sequence) else Roster.numbered(count), size


def team_locks(
    score: Score, size: int | None, locks: Sequence[Hero], against: Sequence[Hero] | None
) -> list[Sequence[Hero]]:
    size = score.size if isinstance(score, WinModel) else size
    if against is not None and size is not None and len(against) != size:
        raise HardmodeError(f"The team to play against needs {size} heroes, not {len(against)}.")
    return [locks] if against is None else [locks, against]


def sample_teams(
    score: Score,
    heroes: int | Sequence[str] | None = None,
    size: int | None = None,
    count: int = 1,
    beta: float = 1.0,
    seed: int = 0,
    *,
    against: Sequence[Hero] | None = None,
    locks: Sequence[Hero] = (),
    bans: Sequence[Hero] = (),
    target: Literal["win", "close"] = "win",
    mean_chance: float | None = None,
    upper_bound: float | None = None,
) -> Array:
    """Draw teams that are as good as independent, as sorted positions in the roster (count, size).

    `score` is a win model, or a function from teams (batch, size) to one number each; with `against` it takes the
    opponents too. `heroes` is the roster's length or its names. A known `upper_bound` allows exact rejection.
    `target="close"` weighs by 4s(1 − s). `mean_chance` chooses the β at which the mean score is that.
    """
    aim = Aim(beta, target, mean_chance, upper_bound)
    drawn = draw(score, heroes, size, count, seed, aim, team_locks(score, size, locks, against), bans)
    return np.sort(drawn.matchups[:, 0].astype(np.int32))


def sample_matchups(
    score: Score,
    heroes: int | Sequence[str] | None = None,
    size: int | None = None,
    count: int = 1,
    beta: float = 1.0,
    seed: int = 0,
    *,
    locks_a: Sequence[Hero] = (),
    locks_b: Sequence[Hero] = (),
    bans: Sequence[Hero] = (),
    target: Literal["win", "close"] = "win",
    mean_chance: float | None = None,
    upper_bound: float | None = None,
) -> Array:
    """Draw match-ups (count, 2, size), as `sample_teams` does teams. `score(a, b)` is the first team's."""
    aim = Aim(beta, target, mean_chance, upper_bound)
    return np.sort(draw(score, heroes, size, count, seed, aim, [locks_a, locks_b], bans).matchups.astype(np.int32))
