"""The curriculum: learns from finished episodes where the agent is weak, and says which cases to draw next."""

from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..samplers.cases import CaseRequest, CaseWeight
from .config import TrainConfig
from .outcomes import OutcomeModel, as_wins
from .ppo.rollout import BOT, Episodes
from .seeds import Purpose

_SPARE_CASES = 1.1


class Curriculum:
    def __init__(self, config: TrainConfig, model: OutcomeModel) -> None:
        self._config, self._model = config, model
        self._weight: CaseWeight | None = None
        self._episodes: dict[str, Array] = {}  # the latest against the game's own bot
        self._fitted_to: dict[str, Array] = {}
        self._episodes_per_step = 0.125  # a guess, until some have ended

    def observe(self, episodes: Episodes, steps: int) -> None:
        self._episodes_per_step = (self._episodes_per_step + len(episodes.returns) / steps) / 2
        for name in ("features", "successes", "returns"):
            new = getattr(episodes, name)[episodes.opponents == BOT]
            self._episodes[name] = np.concatenate([self._episodes.get(name, new[:0]), new])[-self._model.episodes :]

    def _refit(self, episodes: dict[str, Array]) -> None:
        self._fitted_to, self._weight, settings = dict(episodes), None, self._config.curriculum
        if episodes and settings.kind != "uniform":
            wins = as_wins(episodes["returns"], episodes["successes"])
            self._weight = self._model.weight(settings.kind, settings.strength, episodes["features"], wins)

    def request(self, iteration: int) -> CaseRequest:
        """The cases to play in `iteration`."""
        ppo = self._config.ppo
        count = round(_SPARE_CASES * self._episodes_per_step * ppo.batch) + max(1, self._config.runners)
        count += ppo.envs if iteration == 0 else 0
        seed = (Purpose.CASES, self._config.seed, iteration)
        if self._weight is None or iteration % self._model.lifetime == 0:
            self._refit(self._episodes)
        settings, done = self._config.curriculum, min(1, iteration * ppo.batch / self._config.steps)
        share = float(np.clip(settings.uniform_share + settings.drift * (2 * done - 1), 0, 1))
        return CaseRequest(count, seed, self._weight, share)

    def get_state(self) -> dict[str, Any]:
        state = {"episodes": dict(self._episodes), "episodes_per_step": self._episodes_per_step}
        return state | {"fitted_to": self._fitted_to if self._model.lifetime > 1 else {}}

    def set_state(self, state: dict[str, Any]) -> None:
        self._episodes, self._episodes_per_step = dict(state["episodes"]), state["episodes_per_step"]
        self._refit(state["fitted_to"])
