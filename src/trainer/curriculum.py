"""The curriculum: learns from finished episodes where the agent is weak, and says which cases to draw next."""

from typing import Any

import numpy as np

from ..samplers.cases import CaseRequest, CaseWeight
from .config import TrainConfig
from .outcomes import OutcomeModel
from .ppo.rollout import BOT, Episodes
from .seeds import Purpose

_MIN_OF_EACH_OUTCOME = 10
_SPARE_CASES = 1.1


class Curriculum:
    def __init__(self, config: TrainConfig, feature_count: int, model: OutcomeModel) -> None:
        self._config, self._model = config, model
        self._weight: CaseWeight | None = None
        self._features = np.empty((0, feature_count))
        self._successes = np.empty(0)
        self._episodes_per_step = 0.125  # a guess, until some have ended

    def observe(self, episodes: Episodes, steps: int) -> None:
        self._episodes_per_step = (self._episodes_per_step + len(episodes.returns) / steps) / 2
        told, kept = ~np.isnan(episodes.successes) & (episodes.opponents == BOT), self._model.episodes
        self._features = np.concatenate([self._features, episodes.features[told]])[-kept:]
        self._successes = np.concatenate([self._successes, episodes.successes[told]])[-kept:]

    def weight(self) -> CaseWeight | None:
        """None for uniform cases, which is also all that can be said before both outcomes have been seen."""
        settings, wins = self._config.curriculum, self._successes.sum()
        if settings.kind == "uniform" or min(wins, len(self._successes) - wins) < _MIN_OF_EACH_OUTCOME:
            return None
        return CaseWeight(settings.kind, self._model.fit(self._features, self._successes), settings.strength)

    def request(self, iteration: int) -> CaseRequest:
        """The cases to play in `iteration`."""
        ppo = self._config.ppo
        count = round(_SPARE_CASES * self._episodes_per_step * ppo.batch) + max(1, self._config.runners)
        count += ppo.envs if iteration == 0 else 0
        seed = (Purpose.CASES, self._config.seed, iteration)
        if self._weight is None or iteration % self._model.lifetime == 0:
            self._weight = self.weight()
        return CaseRequest(count, seed, self._weight, self._config.curriculum.uniform_share)

    def get_state(self) -> dict[str, Any]:
        return {
            "features": self._features,
            "successes": self._successes,
            "episodes_per_step": self._episodes_per_step,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._features, self._successes = state["features"], state["successes"]
        self._episodes_per_step, self._weight = state["episodes_per_step"], None
