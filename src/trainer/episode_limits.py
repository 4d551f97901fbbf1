"""How long scoring waits for an episode to end."""

import warnings

from ..runtime.arrays import Array
from .config import TrainConfig

_LONGEST_WAIT, _SHORTEST_WAIT = 100_000, 10_000


class EpisodeLimit:
    """Without `evaluation.max_steps`, it waits long. Once an episode has outlasted that, the game is known to have
    endless ones, and it waits only twice as long as any has needed.
    """

    def __init__(self, config: TrainConfig, games_own: int | None) -> None:
        self._given = given = config.evaluation.max_steps
        self._longest_wait = given or max(_LONGEST_WAIT, config.steps // config.ppo.envs, games_own or 0)
        self._longest_finished = 0
        self.steps = self._longest_wait
        self.counted_steps = given or _SHORTEST_WAIT  # of a cut episode, so that its return is apart from the wait
        # The user's own limit is one like the game's, at which a return is high enough or not.
        self.judges_cut_episodes = given is not None and config.game.success_above is not None

    def observe(self, lengths: Array, ended: Array) -> None:
        """Take in episodes that are over, because they `ended` or were cut."""
        self._longest_finished = int(lengths[ended].max(initial=self._longest_finished))
        if self._given is not None or ended.all():
            return
        if self.steps == self._longest_wait:
            warnings.warn(
                f"A scored episode had not ended after {self.steps:,} steps. Such episodes are cut, and count as "
                f"lost, with the return of their first {self.counted_steps:,} steps. Give the game a time limit, or "
                "set evaluation.max_steps.",
                stacklevel=1,
            )
        self.steps = min(self._longest_wait, max(_SHORTEST_WAIT, 2 * self._longest_finished))

    def renew(self) -> None:
        """Wait long again, since a better agent may finish what an earlier one never did."""
        self.steps = self._longest_wait
