"""Models of the agent's chance on a case, fitted to its finished episodes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from ..samplers.cases import CaseWeight, LinearOdds, Odds, WeightKind
from ..samplers.win_models import sigmoid

_RIDGE = 1.0
_MIN_OF_EACH_OUTCOME = 10


def fit_logistic(features: Array, outcomes: Array) -> LinearOdds:
    """A logistic regression with a ridge on the standardised slopes."""
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    design = np.column_stack([(features - centre) / spread, np.ones(len(features))])
    ridge = np.diag([_RIDGE] * features.shape[1] + [1e-6])
    coefficients = np.zeros(design.shape[1])
    for _ in range(20):  # Newton's method
        chances = sigmoid(design @ coefficients)
        curvature = (design.T * (chances * (1 - chances))) @ design + ridge
        step = np.linalg.solve(curvature, design.T @ (outcomes - chances) - ridge @ coefficients)
        coefficients += step
        if np.abs(step).max() < 0.05:
            break
    slopes = coefficients[:-1] / spread
    return LinearOdds(slopes, float(coefficients[-1] - slopes @ centre))


@dataclass(frozen=True)
class TabledOdds:
    """Log-odds for each of some sorted cases, and even odds for any other, which makes it worth a try."""

    cases: Array
    log_odds: Array

    def __call__(self, features: Array) -> Array:
        at = np.searchsorted(self.cases, features[:, 0]).clip(max=len(self.cases) - 1)
        return np.where(self.cases[at] == features[:, 0], self.log_odds[at], 0)


def fit_by_case(features: Array, outcomes: Array) -> TabledOdds:
    """For cases whose one feature only names them, such as seeds. Each starts with a win and a loss."""
    cases, which = np.unique(features[:, 0], return_inverse=True)
    return TabledOdds(cases, np.log((1 + np.bincount(which, outcomes)) / (1 + np.bincount(which, 1 - outcomes))))


@dataclass(frozen=True)
class OutcomeModel:
    fit: Callable[[Array, Array], Odds] = fit_logistic
    episodes: int = 4096  # the latest, which it is fitted to
    lifetime: int = 1  # iterations between fits

    def weight(self, kind: WeightKind, strength: float, features: Array, wins: Array) -> CaseWeight | None:
        """None until both outcomes have been seen often enough to say anything."""
        if min(wins.sum(), len(wins) - wins.sum()) < _MIN_OF_EACH_OUTCOME:
            return None
        return CaseWeight(kind, self.fit(features, wins), strength)


def as_wins(returns: Array, successes: Array) -> Array:
    """In a game that reports no successes, the better half of the episodes count as won."""
    if len(returns) == 0 or not np.isnan(successes).all():
        return np.asarray(np.nan_to_num(successes))
    middle = np.median(returns)
    return np.asarray(returns >= middle if middle == returns.max() else returns > middle, float)
