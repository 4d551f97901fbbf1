"""Models of the agent's chance on a case, fitted to its finished episodes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from ..samplers.cases import LinearOdds, Odds
from ..samplers.win_models import sigmoid

_RIDGE = 1.0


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
class OutcomeModel:
    fit: Callable[[Array, Array], Odds] = fit_logistic
    episodes: int = 4096  # the latest, which it is fitted to
    lifetime: int = 1  # iterations between fits
