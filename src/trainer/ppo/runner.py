"""The env runner: plays a batch of games and returns arrays that are ready to learn from."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import ray
import torch
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...samplers.cases import CaseBatch
from ..config import TrainConfig
from ..games.batch import GameBatch
from ..policy import Policy
from ..seeds import TRAINING_SEEDS
from ..teacher import Teacher
from .advantages import estimate_advantages
from .distributions import distribution
from .module import ACTION_MASK, ActorCritic, pack_observations
from .rollout import TEACHER_ACTIONS, Episodes, Rival, Rollout, RolloutPlan, Samples, join_samples

_ROWS_IN_CACHE = 1024


class _Dealer:
    """Starts episodes on the plan's cases, and remembers which case each game is playing."""

    def __init__(self, games: GameBatch) -> None:
        self._games = games
        self._cases: CaseBatch | None = None
        self._dealt = 0
        self.features = np.empty((games.count, 0))
        self.tilted = np.zeros(games.count, bool)

    def refill(self, cases: CaseBatch | None) -> None:
        self._cases, self._dealt = cases, 0
        if cases is not None and not self.features.size:
            self.features = np.zeros((self._games.count, cases.features.shape[1]))

    def deal(self, which: Array, seeds: Array | None = None) -> None:
        if self._cases is None:
            self._games.restart(which, seeds=seeds)
            return
        rows = self._dealt + np.arange(which.sum())
        self._dealt += len(rows)
        # If more episodes end than were foreseen, cases are played twice.
        cases, self.features[which], self.tilted[which] = self._cases.take(rows % len(self._cases.cases))
        self._games.restart(which, cases)


class ArrayEnvRunner(EnvRunner, Checkpointable):
    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self._settings: TrainConfig = config.settings
        self._rivals: dict[int, Policy] = {}
        if self.worker_index:
            torch.set_num_threads(1)
        self.make_env()
        self.make_module()
        longest = self._settings.ppo.batch // self._settings.ppo.envs
        self._observations = torch.empty((longest + 1, *self._games.observations.shape), dtype=self.module.dtype)

    def make_env(self) -> None:
        envs, runners = self._settings.ppo.envs, max(1, self._settings.runners)
        self._games = GameBatch(self._settings, (envs + (self.worker_index or 0) % runners) // runners)
        self._dealer = _Dealer(self._games)
        warm_start = self._settings.warm_start
        self._teacher = Teacher(warm_start.teacher) if warm_start.enabled and warm_start.teacher else None
        self.env, self.solved_return = self._games.env, self._games.solved_return

    def make_module(self) -> None:
        spec = self.config.get_multi_rl_module_spec(spaces=self.get_spaces(), inference_only=False)
        self.module: ActorCritic = spec.rl_module_specs[DEFAULT_MODULE_ID].build()

    def get_spaces(self) -> dict[str, Any]:
        env = self._games.env
        return {
            INPUT_ENV_SPACES: (env.observation_space, env.action_space),
            DEFAULT_MODULE_ID: (env.single_observation_space, env.single_action_space),
        }

    def assert_healthy(self) -> None:
        assert self.env is not None
        assert self.module is not None

    def sample(self, *, plan: RolloutPlan, **kwargs: Any) -> Rollout:
        """Play `plan`. The next call overwrites the observations returned: fresh memory is slow to touch."""
        games, dealer, length = self._games, self._dealer, plan.length
        rng = np.random.default_rng((*plan.seed, self.worker_index or 0))
        dealer.refill(plan.cases)
        if plan.rivals:
            self._invite(plan.rivals, rng)
        if games.raw_observations is None:
            dealer.deal(np.ones(games.count, bool), rng.integers(TRAINING_SEEDS, size=games.count))

        observations = self._observations[: length + 1]
        rewards = np.empty((length, games.count), np.float32)
        ended, cut_short = np.empty((2, length, games.count), bool)
        last_observations = [games.observations[:0]]
        episodes = [
            Episodes(
                np.empty(0), np.empty(0), dealer.features[:0], dealer.tilted[:0], np.empty(0, int), np.empty(0, bool)
            )
        ]
        actor, choices = self.module.frozen_actor(), []
        for time in range(length):
            seen = observations[time].copy_(torch.from_numpy(games.observations))
            choices.append(self._choose(actor(seen, games.masks), plan, rng))
            rewards[time], terminated, over, successes = games.step(choices[-1][Columns.ACTIONS])
            ended[time], cut_short[time] = over, over & ~terminated
            if over.any():
                last_observations.append(games.observations[cut_short[time]])
                episodes.append(
                    Episodes(
                        *(
                            column[over]
                            for column in (
                                games.returns,
                                successes,
                                dealer.features,
                                dealer.tilted,
                                games.opponents,
                                ~terminated,
                            )
                        )
                    )
                )
                dealer.deal(over)
        observations[length] = torch.from_numpy(games.observations)

        values = self._values(observations.flatten(0, 1)).reshape(length + 1, -1)
        final_values = np.zeros_like(rewards)
        final_values[cut_short] = self._values(torch.from_numpy(np.concatenate(last_observations)))
        advantages = estimate_advantages(
            rewards, values, ended, final_values, self._settings.ppo.gamma, plan.gae_lambda
        )
        samples = self._columns(choices) | {
            Columns.OBS: pack_observations(observations[:length].flatten(0, 1)),
            Columns.ADVANTAGES: advantages.ravel(),
            Columns.VALUE_TARGETS: (advantages + values[:length]).ravel(),
        }
        return Rollout(samples, Episodes.join(episodes))

    def _invite(self, rivals: Mapping[int, Rival], rng: np.random.Generator) -> None:
        self._rivals = {name: self._rivals.get(name) or Policy(rival.policy) for name, rival in rivals.items()}
        players = {name: partial(policy.act, rng=rng) for name, policy in self._rivals.items()}
        env: Any = self._games.env
        env.invite(players, {name: rival.chance for name, rival in rivals.items()}, rng)

    def _choose(self, inputs: Array, plan: RolloutPlan, rng: np.random.Generator) -> Samples:
        games = self._games
        if not np.isfinite(inputs).all():
            raise HardmodeError(
                "Training diverged. Lower ppo.learning_rate."
                if np.isfinite(games.observations).all()
                else f"The game '{games.name}' gave an observation that holds NaN or infinity."
            )
        choice = {Columns.ACTION_DIST_INPUTS: inputs, Columns.ACTIONS: games.actions.choose(inputs, rng)}
        if games.masks is not None:
            choice[ACTION_MASK] = games.masks.copy()
        if plan.ask_teacher and self._teacher is not None:
            choice[TEACHER_ACTIONS] = self._teacher(games)
            if plan.teacher_share:
                led = rng.random(games.count) < plan.teacher_share
                choice[Columns.ACTIONS][led] = choice[TEACHER_ACTIONS][led]
        return choice

    def _columns(self, choices: list[Samples]) -> Samples:
        columns = join_samples(choices)
        policy = distribution(torch.from_numpy(columns.pop(Columns.ACTION_DIST_INPUTS)), self.module.is_discrete)
        columns[Columns.ACTION_LOGP] = policy.log_probability(torch.from_numpy(columns[Columns.ACTIONS])).numpy()
        return columns

    @torch.inference_mode()
    def _values(self, observations: torch.Tensor) -> Array:
        pieces = observations.split(_ROWS_IN_CACHE)
        return torch.cat([self.module.compute_values({Columns.OBS: piece}) for piece in pieces]).numpy()

    def apply(self, func: Any, *args: Any, **kwargs: Any) -> Any:
        return func(self, *args, **kwargs)  # on an error RLlib's would exit, and the driver would not learn why

    def get_metrics(self) -> dict[str, Any]:
        return {}  # episodes travel with the rollout

    def get_state(self, components: Any = None, *, not_components: Any = None, **kwargs: Any) -> dict[str, Any]:
        if not self._check_component(COMPONENT_RL_MODULE, components, not_components):
            return {}
        return {COMPONENT_RL_MODULE: {DEFAULT_MODULE_ID: self.module.get_state()}}

    def set_state(self, state: Any) -> None:  # RLlib passes it by this name
        state = _resolved(state)
        if COMPONENT_RL_MODULE in state:
            self.module.set_state(_resolved(state[COMPONENT_RL_MODULE])[DEFAULT_MODULE_ID])

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {"config": self.config}

    def stop(self) -> None:
        self._games.env.close()


def _resolved(value: Any) -> Any:
    return ray.get(value) if isinstance(value, ray.ObjectRef) else value
