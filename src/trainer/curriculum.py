"""The curriculum: learns from finished episodes where the agent is weak, and says which cases to draw next."""

from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..samplers.cases import CaseRequest, CaseWeight
from .config import TrainConfig
from .ppo.rollout import Episodes
from .seeds import Purpose

_REMEMBERED_EPISODES = 4096
_MIN_OF_EACH_OUTCOME = 10
_RIDGE = 1.0
_SPARE_CASES = 1.1


def fit_logistic(features: Array, outcomes: Array) -> tuple[Array, float]:
    """Return the slopes and intercept of a logistic regression with a ridge on the standardised slopes."""
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    design = np.column_stack([(features - centre) / spread, np.ones(len(features))])
    ridge = np.diag([_RIDGE] * features.shape[1] + [1e-6])
    coefficients = np.zeros(design.shape[1])
    for _ in range(20):  # Newton's method
        chances = 0.5 + 0.5 * np.tanh(design @ coefficients / 2)
        curvature = (design.T * (chances * (1 - chances))) @ design + ridge
        step = np.linalg.solve(curvature, design.T @ (outcomes - chances) - ridge @ coefficients)
        coefficients += step
        if np.abs(step).max() < 0.05:
            break
    slopes = coefficients[:-1] / spread
    return slopes, float(coefficients[-1] - slopes @ centre)


class Curriculum:
    def __init__(self, config: TrainConfig, feature_count: int) -> None:
        self._config = config
        self._features = np.empty((0, feature_count))
        self._successes = np.empty(0)
        self._episodes_per_step = 0.125  # a guess, until some have ended

    def observe(self, episodes: Episodes, steps: int) -> None:
        self._episodes_per_step = (self._episodes_per_step + len(episodes.returns) / steps) / 2
        told = ~np.isnan(episodes.successes)
        self._features = np.concatenate([self._features, episodes.features[told]])[-_REMEMBERED_EPISODES:]
        self._successes = np.concatenate([self._successes, episodes.successes[told]])[-_REMEMBERED_EPISODES:]

    def weight(self) -> CaseWeight | None:
        """None for uniform cases, which is also all that can be said before both outcomes have been seen."""
        settings, wins = self._config.curriculum, self._successes.sum()
        if settings.kind == "uniform" or min(wins, len(self._successes) - wins) < _MIN_OF_EACH_OUTCOME:
            return None
        return CaseWeight(settings.kind, *fit_logistic(self._features, self._successes), settings.strength)

    def request(self, iteration: int) -> CaseRequest:
        """The cases to play in `iteration`."""
        ppo = self._config.ppo
        count = round(_SPARE_CASES * self._episodes_per_step * ppo.batch) + max(1, self._config.runners)
        count += ppo.envs if iteration == 0 else 0
        seed = (Purpose.CASES, self._config.seed, iteration)
        return CaseRequest(count, seed, self.weight(), self._config.curriculum.uniform_share)

    def get_state(self) -> dict[str, Any]:
        return {
            "features": self._features,
            "successes": self._successes,
            "episodes_per_step": self._episodes_per_step,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._features, self._successes = state["features"], state["successes"]
        self._episodes_per_step = state["episodes_per_step"]
