"""Kinds of case for users' games, beside levels: seeds, ranges of parameters, and line-ups."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from .cases import CaseSpace, top_percent
from .lineups import Lineups
from .rosters import Roster
from .win_models import WinModel

_MOST_CROSSED_PARAMETERS = 8


@dataclass(frozen=True)
class SeedSpace(CaseSpace):
    """Training draws from `seeds`. Tests take others, from `first_unseen` on."""

    seeds: Array
    first_unseen: int

    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        return rng.choice(self.seeds, count)

    def features(self, cases: Array) -> Array:
        return cases[:, None].astype(float)

    def test_set(self, count: int, rng: np.random.Generator) -> Array:
        return np.setdiff1d(self.first_unseen + np.arange(count + len(self.seeds)), self.seeds)[:count]

    def present(self, case: Array) -> int:
        return int(case)


@dataclass(frozen=True)
class RangeSpace(CaseSpace):
    """A case is a point of the unit cube. A range between whole numbers gives whole numbers, both ends included."""

    ranges: Mapping[str, tuple[float, float]]

    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        return rng.random((count, len(self.ranges)))

    def propose(self, cases: Array, rng: np.random.Generator) -> Array:
        return np.where(rng.random(cases.shape) * len(self.ranges) < 1.5, rng.random(cases.shape), cases)

    def features(self, cases: Array) -> Array:
        """Squares and products let the model find a weak spot in the middle or in a corner."""
        count, centred = len(self.ranges), 2 * cases - 1
        first, second = np.triu_indices(count) if count <= _MOST_CROSSED_PARAMETERS else np.diag_indices(count)
        return np.hstack([centred, centred[:, first] * centred[:, second]])

    def present(self, case: Array) -> dict[str, float]:
        return {
            name: low + int(at * (high - low + 1)) if isinstance(low + high, int) else low + at * (high - low)
            for (name, (low, high)), at in zip(self.ranges.items(), case.tolist(), strict=True)
        }


class LineupSpace(CaseSpace):
    """One opposing team, or with `both` a match-up whose first team is the agent's. A model gives the hard set."""

    def __init__(self, roster: Roster, size: int, both: bool, model: WinModel | None = None) -> None:
        self._heroes, self._both, self._model = len(roster), both, model
        self._lineups = Lineups.allowed(roster, size, [(), ()] if both else [()])

    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        return self._lineups.uniform(count, rng)

    def propose(self, cases: Array, rng: np.random.Generator) -> Array:
        return self._lineups.propose(cases, rng)

    def features(self, cases: Array) -> Array:
        """1 or -1 for each hero, by its team, then the model's view."""
        signs = np.zeros((len(cases), self._heroes + 1))  # the last column takes the absent team
        np.put_along_axis(signs, cases[:, 0], 1, axis=1)
        np.put_along_axis(signs, cases[:, 1], -1, axis=1)
        signs[:, -1] = 0 if self._model is None else self._hardness(cases)
        return signs

    def checked(self, cases: Array) -> Array:
        return self._lineups.checked(cases, self._lineups.template.shape)

    def _hardness(self, cases: Array) -> Array:
        assert self._model is not None
        chances = self._model.unchecked_chances(cases)
        return 1 - chances if self._both else chances

    def hard_set(self, count: int, rng: np.random.Generator) -> Array | None:
        return None if self._model is None else top_percent(self, self._hardness, count, rng)

    def present(self, case: Array) -> Any:
        return (case if self._both else case[0]).astype(int)
