"""Opponent teams as cases: int16 (count, size) positions in a win model's roster."""

import numpy as np

from ..runtime.arrays import Array
from .cases import CaseSpace
from .lineups import Lineups
from .teams import sample_teams
from .win_models import WinModel

HARD_BETA = 50
_CHAINS = 1024


class OpponentSpace(CaseSpace):
    """The `CaseSpace` of teams. Its one feature is a team's log-odds against an average team."""

    def __init__(self, model: WinModel) -> None:
        self._model, self._lineups = model, Lineups.allowed(model.roster, model.size, [()])

    def start(self, rng: np.random.Generator) -> Array:
        return self.test_set(_CHAINS, rng)

    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        return self.test_set(count, rng)

    def propose(self, cases: Array, rng: np.random.Generator) -> Array:
        return self._lineups.propose(cases, rng)

    def checked(self, cases: Array) -> Array:
        return self._lineups.checked(cases, (self._model.size,))

    def features(self, cases: Array) -> Array:
        chances = self._model(cases)
        return np.asarray(np.log(chances / (1 - chances)))[:, None]

    def test_set(self, count: int, rng: np.random.Generator) -> Array:
        return self._lineups.uniform(count, rng)[:, 0].copy()

    def hard_set(self, count: int, rng: np.random.Generator) -> Array:
        teams = sample_teams(self._model, count=count, beta=HARD_BETA, seed=int(rng.integers(2**32)))
        return rng.permuted(teams.astype(np.int16), axis=1)
