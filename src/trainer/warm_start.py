"""The phases of a run: cloning with DAgger, a gradual hand-over, then plain PPO."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from .config import TrainConfig
from .ppo.rollout import FRESH, Lesson, Samples, count_rows, join_samples, shuffled_windows

_MIN_CLONING_ROUNDS = 8
_MEMORY_ROWS = 32_768
_JUDGED_EPISODES = 16
_LEAST_WAIT = 3  # updates after a failed trial
_CHECKPOINTED = ("memory", "recent_returns", "loosened", "loosening", "distrust", "next_trial")
LOOSEST_OUTPUT_SCALE = 0.1


class Schedule:
    """Says how to play and how to learn, given the steps played so far.

    The hand-over starts gently, so that a good clone does not dip: little noise, a low rate, a pull towards the
    bot. The rate and the pull always reach the values of a run from scratch. The clone is *loosened* (more noise,
    weaker preferences) only while its return is stalled short of a good one: that frees a poor clone from the bot's
    local optimum, and would harm a good one. Where no good return is known, a trial must show that loosening gains.
    """

    def __init__(self, config: TrainConfig, solved_return: float | None, is_discrete: bool) -> None:
        self._is_discrete = is_discrete
        self._config = config
        settings = config.warm_start
        allowed = min(int(settings.share * config.steps), settings.max_steps or config.steps) if settings.enabled else 0
        self.handover_step = allowed - allowed % config.ppo.envs
        self._good_return = solved_return if settings.good_return is None else settings.good_return
        self._memory: list[Samples] = []
        self._recent_returns = np.empty(0)
        self._loosened = 0.0  # 0 is the clone as it was made, 1 as loose as it gets
        self._loosening = 0.0  # how much of that is due at the next update
        self._distrust = 0.0
        self._next_trial = 0  # steps

    def is_cloning(self, steps: int) -> bool:
        return steps < self.handover_step

    @property
    def _round_length(self) -> int:
        ppo = self._config.ppo
        return int(np.clip(self.handover_step // (_MIN_CLONING_ROUNDS * ppo.envs), 1, ppo.batch // ppo.envs))

    def rollout_length(self, steps: int) -> int:
        """Steps to play in each game. The last rollout of a phase is cut to fit."""
        ppo = self._config.ppo
        if self.is_cloning(steps):
            return min(self._round_length, (self.handover_step - steps) // ppo.envs)
        return int(np.clip(-((steps - self._config.steps) // ppo.envs), 1, ppo.batch // ppo.envs))

    def teacher_share(self, steps: int) -> float:
        """The bot plays the first round, then yields, so that it also labels the clone's blunders."""
        rounds = steps / (self._round_length * self._config.ppo.envs)
        return self._config.warm_start.fade**rounds if self.is_cloning(steps) else 0

    def lesson(self, steps: int) -> Lesson:
        ppo, settings = self._config.ppo, self._config.warm_start
        if self.is_cloning(steps):
            rate = settings.learning_rate * (1 - steps / self.handover_step)
            return Lesson(rate, epochs=1, reinforce=False, pull=1)

        remaining = max(0, (self._config.steps - steps) / (self._config.steps - self.handover_step))
        rate = ppo.learning_rate * (remaining if ppo.anneal else 1)
        updates = (steps - self.handover_step) // ppo.batch
        done = min(1, (updates + 1) / settings.handover_updates) if self.handover_step else 1
        return Lesson(
            learning_rate=rate * done,
            epochs=ppo.epochs,
            pull=0 if self._loosened else settings.pull * (1 - done),
            min_std=settings.std * (ppo.std / settings.std) ** self._loosened if self._loosening else 0,
            output_scale=LOOSEST_OUTPUT_SCALE ** (self._loosening * self._distrust),
            fresh_optimiser=updates == 0,  # Adam's scales were those of another loss
        )

    def observe(self, steps: int, returns: Array, loosening_gains: Callable[[], bool]) -> None:
        """Take in the returns of the episodes that ended by `steps`, and loosen the clone if they call for it."""
        settings, window = self._config.warm_start, max(_JUDGED_EPISODES, len(returns))
        self._recent_returns = np.concatenate([self._recent_returns, returns])[-2 * window :]
        self._loosening = 0
        if self.is_cloning(steps):
            return
        self._memory = []
        if not self.handover_step or self._loosened >= 1:
            return
        earlier, latest = self._recent_returns[:-window], self._recent_returns[-window:]
        if self._is_stalled(earlier, latest) and self._may_loosen(steps, loosening_gains):
            if not self._loosened:
                self._distrust = self._judge(float(latest.mean()))
            self._loosening = min(1 - self._loosened, 1 / settings.handover_updates)
            self._loosened += self._loosening

    def _may_loosen(self, steps: int, loosening_gains: Callable[[], bool]) -> bool:
        if self._good_return is not None or self._loosened:
            return True
        if steps < self._next_trial:
            return False
        # Trials come ever more seldom, so that a perfect clone pays for few.
        self._next_trial = steps + max((steps - self.handover_step) // 2, _LEAST_WAIT * self._config.ppo.batch)
        return loosening_gains()

    def _judge(self, clone_return: float) -> float:
        """How far to shrink the actor's outputs, from 0 to 1.

        Smaller logits keep the greedy action. Smaller means do not, so they shrink by the clone's known shortfall.
        """
        if self._is_discrete:
            return 1
        if self._good_return is None:
            return 0
        return (self._good_return - clone_return) / (abs(self._good_return) + abs(clone_return))

    def _is_stalled(self, earlier: Array, latest: Array) -> bool:
        if len(latest) < _JUDGED_EPISODES or (self._good_return is not None and latest.mean() >= self._good_return):
            return False
        noise = 2 * latest.std() / np.sqrt(len(latest))
        return len(earlier) < _JUDGED_EPISODES or bool(latest.mean() <= earlier.mean() + noise)

    def examples(self, fresh: Samples, rng: np.random.Generator) -> tuple[Samples, int]:
        """Remember a round of cloning. Return rows drawn from all the recent rounds, and the passes to make."""
        kept = max(_MEMORY_ROWS, count_rows(fresh))
        memory = {key: column[-kept:] for key, column in join_samples([*self._memory, fresh]).items()}
        self._memory = [memory]
        to_study = count_rows(fresh) * self._config.warm_start.epochs
        passes = -(-to_study // count_rows(memory))
        windows = shuffled_windows(count_rows(memory), self._config.ppo.window, rng)
        rows = windows[: -(-to_study // (passes * windows.shape[1]))].ravel()
        examples = {key: column[rows] for key, column in memory.items()}
        if FRESH in examples:
            examples[FRESH][:: windows.shape[1]] = True
        return examples, passes

    def get_state(self) -> dict[str, Any]:
        state = {name: getattr(self, f"_{name}") for name in _CHECKPOINTED}
        return state | {"handover_step": self.handover_step, "precision": self._config.precision}

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self).update({f"_{name}": state[name] for name in _CHECKPOINTED if name in state})
        self.handover_step = min(state["handover_step"], self._config.steps - 1)  # `steps` may have changed
        self.handover_step -= self.handover_step % self._config.ppo.envs
        if state["precision"] != self._config.precision:  # remembered observations are in the old one
            self._memory = []
