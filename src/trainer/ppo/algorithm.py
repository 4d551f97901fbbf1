"""The algorithm: each step deals cases, plays, learns, and tells the curriculum and the schedule what happened."""

from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED_LIFETIME
from ray.tune import Trainable

from ...runtime.arrays import Array
from ...runtime.session import without_native_warning
from ...samplers.actors import LEAD, CaseSupply
from ..clone_trial import loosening_gains
from ..config import TrainConfig
from ..curriculum import Curriculum
from ..games.catalog import find_game
from ..league import League
from ..normaliser import Normaliser
from ..recordings import Demonstrations
from ..seeds import Purpose
from ..teacher import as_player, earlier_policy
from ..warm_start import Schedule
from .common import Trainer, apply_shared_settings
from .fleet import Fleet
from .learner import ArrayLearner
from .module import ActorCritic
from .offline import study_plan
from .rollout import ACTION_MASK, BOT, Episodes, Lesson, Rollout, RolloutPlan, Samples, count_rows
from .runner import ArrayEnvRunner


class HardmodePPOConfig(AlgorithmConfig):
    """`HardmodePPOConfig().from_settings(load_config("dungeon")).build_algo()` gives an ordinary RLlib algorithm."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or HardmodePPO)
        self.env_runner_cls = ArrayEnvRunner
        self.settings: TrainConfig | None = None
        # There are no connectors whose state would need merging.
        self.merge_env_runner_states = self.broadcast_env_runner_states = False

    def from_settings(self, settings: TrainConfig) -> Self:
        apply_shared_settings(self, settings)
        # A runner that is back is noticed by a probe at each update, which must not wait for one that is not.
        self.fault_tolerance(restart_failed_env_runners=True, env_runner_health_probe_timeout_s=0.02)
        # DDP must know that cloning leaves the noise of continuous actions without a gradient.
        self.torch_ddp_kwargs = {"find_unused_parameters": settings.warm_start.enabled or bool(settings.ppo.module)}
        return self

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(module_class=ActorCritic)

    def get_default_learner_class(self) -> type[ArrayLearner]:
        return ArrayLearner


class HardmodePPO(Trainer, Algorithm):
    @classmethod
    def get_default_config(cls) -> HardmodePPOConfig:
        return HardmodePPOConfig()

    def setup(self, config: Any) -> None:
        self._value_scale = 1.0
        self._updates = 0
        self._events: list[str] = []
        self._config_as_dict = config.to_dict()
        self._supply: CaseSupply | None = None
        self._league = League(self.settings)
        self._teacher_policy: dict[str, Any] | None = None
        self.normaliser = Normaliser.of(config.layout) if self.settings.observations.normalise else None
        game = find_game(self.settings)
        if (space := game.cases) is not None:
            self._curriculum = Curriculum(self.settings, game.outcomes)
            self._supply = CaseSupply(
                space, self.settings.curriculum.actors, (Purpose.CHAINS, self.settings.seed), self._events.append
            )
        with without_native_warning(b"constructor arguments in the object store"):  # RLlib keeps them alive
            super().setup(config)
        self._fleet = Fleet(self.env_runner_group, self.settings.runners, self._events.append)
        self.schedule = Schedule(self.settings, config.solved_return, self.env_runner.module.is_discrete)

    @property
    def is_cloning(self) -> bool:
        return self.schedule.is_cloning(self.steps)

    def training_step(self) -> None:
        schedule, lesson = self.schedule, self.schedule.lesson(self.steps)
        if self._updates == 0 and self.settings.warm_start.enabled:
            self._find_teacher()
        if self._supply is not None:
            for ahead in range(len(self._supply), LEAD + 1):
                self._supply.request(self._curriculum.request(self._updates + ahead))
            self.served = self._supply.oldest()
        samples, episodes, _ = self._play(lesson)
        step_count = count_rows(samples)
        self.has_seen_masks |= ACTION_MASK in samples
        self.has_seen_success |= not np.isnan(episodes.successes).all()
        losses = self._learn(samples, lesson)

        self.metrics.log_value((ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED_LIFETIME), step_count, reduce="lifetime_sum")
        self.curves = {f"loss/{name}": value for name, value in losses.items()}
        self.curves |= _episode_curves(episodes, self.has_seen_success)
        if self.settings.warm_start.enabled:
            self.curves |= {"warm_start/cloning": float(self.is_cloning), "warm_start/pull": lesson.pull}
        # While the bot plays, outcomes say nothing of the agent's weak spots.
        if self._supply is not None and schedule.teacher_share(self.steps) < 0.1:
            self._curriculum.observe(episodes, step_count)
        if not self.is_cloning:
            self._league.observe(episodes, self.steps, self.steps + step_count, self._policy_state)
            self.curves |= self._league.curves()
        self.steps += step_count
        self._updates += 1
        if self._supply is not None:
            self._supply.drop_oldest()
        usual = ~episodes.tilted & (episodes.opponents == BOT)
        schedule.observe(self.steps, episodes.returns[usual], self._loosening_gains)

    def _loosening_gains(self) -> bool:
        teacher = as_player(self._teacher_policy, self.settings)
        rng = np.random.default_rng(self._seed(Purpose.CLONE_TRIAL))
        return loosening_gains(self.settings, self.current_policy(), teacher, rng)

    def _find_teacher(self) -> None:
        """A teacher that is no bot is a policy: an earlier run's, or the agent's own after the demonstrations."""
        if (file := self.settings.warm_start.demonstrations) is not None:
            demonstrations = Demonstrations(Path(file), self.config.layout, self.config.actions)
            self.normaliser = self.normaliser and self.normaliser.updated(demonstrations.observations)
            for samples, lesson in study_plan(demonstrations, self.settings, self.current_policy):
                self._update(samples, lesson)
            self._teacher_policy = deepcopy(self._policy_state())
        elif (policy := earlier_policy(self.settings)) is not None:
            self._teacher_policy = policy.state

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        # RLlib would copy the whole config into every result, which takes 2% of an update.
        return dict(Trainable.get_auto_filled_metrics(self, *args, **kwargs), config=self._config_as_dict)

    def _seed(self, purpose: Purpose) -> tuple[int, ...]:
        return purpose, self.settings.seed, self._updates

    def _play(self, lesson: Lesson) -> Rollout:
        plan = RolloutPlan(
            length=self.schedule.rollout_length(self.steps),
            seed=self._seed(Purpose.ROLLOUT),
            # Cloning keeps its examples, so their value targets must lean little on an early critic.
            gae_lambda=1 if self.is_cloning else self.settings.ppo.gae_lambda,
            cases=self.served,
            normaliser=self.normaliser,
            ask_teacher=lesson.pull > 0,
            teacher_policy=self._teacher_policy if lesson.pull else None,
            teacher_share=self.schedule.teacher_share(self.steps),
            rivals=self._league.rivals(),
        )
        return self._fleet.play(plan, self._learner_state(COMPONENT_RL_MODULE)[DEFAULT_MODULE_ID])

    def _learn(self, samples: Samples, lesson: Lesson) -> dict[str, float]:
        size_of_returns = max(float(np.sqrt(np.square(samples[Columns.VALUE_TARGETS]).mean())), 1e-3)
        self._value_scale += (size_of_returns - self._value_scale) / min(self._updates + 1, 20)
        self.normaliser = self.normaliser and self.normaliser.updated(samples[Columns.OBS])
        if lesson.reinforce:
            advantages = samples[Columns.ADVANTAGES]
            samples[Columns.ADVANTAGES] = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        else:
            samples, passes = self.schedule.examples(samples, np.random.default_rng(self._seed(Purpose.MEMORY)))
            lesson = replace(lesson, epochs=passes)
        return self._update(samples, lesson)

    def _update(self, samples: Samples, lesson: Lesson) -> dict[str, float]:
        rows = count_rows(samples)
        if self.normaliser:
            samples = samples | {Columns.OBS: self.normaliser(samples[Columns.OBS])}
        results = self.learner_group.update(
            batch=MultiAgentBatch({DEFAULT_MODULE_ID: SampleBatch(samples)}, rows),
            lesson=lesson,
            minibatches=max(1, rows // self.settings.ppo.minibatch),
            value_scale=self._value_scale,
            seed=self._seed(Purpose.LEARNING),
        )
        return {name: float(np.mean([result[name] for result in results])) for name in results[0]}

    def take_events(self) -> list[str]:
        events, self._events[:] = list(self._events), []
        return events

    def own_state(self) -> dict[str, Any]:
        state = {
            "updates": self._updates,
            "value_scale": self._value_scale,
            "schedule": self.schedule.get_state(),
            "league": self._league.get_state(),
            "teacher": self._teacher_policy,
            "normaliser": self.normaliser and asdict(self.normaliser),
            "has_seen_masks": self.has_seen_masks,
            "has_seen_success": self.has_seen_success,
            "snapshots": self._fleet.snapshots,
        }
        if self._supply is None:
            return state
        return state | {"curriculum": self._curriculum.get_state(), "supply": self._supply.get_state()}

    def set_own_state(self, state: dict[str, Any]) -> None:
        self._updates, self._value_scale = state["updates"], state["value_scale"]
        self._teacher_policy, self.has_seen_masks = state["teacher"], state["has_seen_masks"]
        self.has_seen_success = state.get("has_seen_success", False)
        self.normaliser = state["normaliser"] and Normaliser(**state["normaliser"])
        self.schedule.set_state(state["schedule"])
        self._league.set_state(state["league"])
        if self._supply is not None and "supply" in state:
            self._curriculum.set_state(state["curriculum"])
            self._supply.set_state(state["supply"])
        if len(state["snapshots"]) == len(self._fleet.snapshots):  # else the games are shared out anew, and restart
            self._fleet.snapshots = state["snapshots"]

    def cleanup(self) -> None:
        if self._supply is not None:
            self._supply.close()
        super().cleanup()


def _episode_curves(episodes: Episodes, has_seen_success: bool) -> dict[str, float]:
    successes = np.nan_to_num(episodes.successes)  # a game may report only its wins
    told = has_seen_success & (episodes.opponents == BOT)
    groups: dict[str, Array] = {
        "train/return": episodes.returns,
        "train/success_uniform": successes[told & ~episodes.tilted],
        "train/success_tilted": successes[told & episodes.tilted],
    }
    return {name: float(values.mean()) for name, values in groups.items() if len(values)}
