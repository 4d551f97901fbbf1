"""Past snapshots of the agent as opponents: drawn by how often they win, and rated."""

from collections.abc import Callable
from copy import deepcopy
from math import log10
from typing import Any

from .config import TrainConfig
from .ppo.rollout import BOT, Episodes, Rival

_REMEMBERED_GAMES = 2000  # against each opponent


class League:
    """An opponent's record is its recent share of the points, with a draw as half. The bot's rating is 0."""

    def __init__(self, config: TrainConfig) -> None:
        self._settings, self._total_steps = config.league, config.steps
        self._policies: dict[int, dict[str, Any]] = {}
        self._records = {BOT: [0.5, 1.0]}  # points and games, both fading

    def _share_won(self, opponent: int) -> float:
        points, games = self._records[opponent]
        return min(max(points / games, 0.01), 0.99)

    def rivals(self) -> dict[int, Rival]:
        total = sum(map(self._share_won, self._policies))
        return {
            name: Rival(self._settings.share * self._share_won(name) / total, policy)
            for name, policy in self._policies.items()
        }

    def observe(self, episodes: Episodes, before: int, after: int, policy: Callable[[], dict[str, Any]]) -> None:
        """Take in the episodes that ended between two counts of steps, and take a snapshot if one is due."""
        if not self._settings.share:
            return
        for name, record in self._records.items():
            played = (episodes.opponents == name) & ~episodes.tilted
            points = (1 - episodes.successes[played] - episodes.draws[played] / 2).sum()
            kept = (1 - 1 / _REMEMBERED_GAMES) ** played.sum()
            record[:] = float(kept * record[0] + points), float(kept * record[1] + played.sum())
        parts = self._settings.snapshots + 1
        if after * parts // self._total_steps > before * parts // self._total_steps and after < self._total_steps:
            if len(self._policies) == self._settings.size:
                weakest = min(self._policies, key=self._share_won)
                del self._policies[weakest], self._records[weakest]
            self._policies[after], self._records[after] = deepcopy(policy()), [5.0, 10.0]

    def curves(self) -> dict[str, float]:
        """Elo ratings."""
        if not self._settings.share:
            return {}
        leads = {name: 400 * log10(1 / (1 / self._share_won(name) - 1)) for name in self._records}
        ratings = {f"rating/step_{name}": leads[name] - leads[BOT] for name in self._policies}
        return ratings | {"rating/agent": -leads[BOT]}

    def get_state(self) -> list[dict[str, Any]]:
        return [
            {"steps": name, "record": list(record), "policy": self._policies.get(name)}
            for name, record in self._records.items()
        ]

    def set_state(self, state: list[dict[str, Any]]) -> None:
        self._records = {one["steps"]: list(one["record"]) for one in state}
        self._policies = {one["steps"]: one["policy"] for one in state if one["steps"] != BOT}
