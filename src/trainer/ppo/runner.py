"""The env runner: plays shares of the games, and returns arrays that are ready to learn from."""

from typing import Any

import ray
import torch
from ray.rllib.core import COMPONENT_RL_MODULE, DEFAULT_MODULE_ID
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable

from ...runtime.arrays import Array
from .module import Agent
from .rollout import Rollout, RolloutPlan
from .shares import Share


class ArrayEnvRunner(EnvRunner, Checkpointable):
    share_class = Share

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        if self.worker_index:
            torch.set_num_threads(1)
        self.make_env()
        self.make_module()

    def make_env(self) -> None:
        self._shares: dict[int, Share] = {}  # each is opened when it is first asked for

    def make_module(self) -> None:
        self.module: Agent = self.config.rl_module_spec.build()

    def get_spaces(self) -> dict[str, Any]:
        spaces = (self.module.observation_space, self.module.action_space)
        return {INPUT_ENV_SPACES: spaces, DEFAULT_MODULE_ID: spaces}

    def assert_healthy(self) -> None:
        assert self.module is not None

    def sample(self, *, plan: RolloutPlan, **kwargs: Any) -> Rollout:
        if plan.share not in self._shares:
            self._shares[plan.share] = self.share_class(self.config.settings, self.module, plan.share)
        return self._shares[plan.share].play(plan)

    def sample_each(self, weights: Any, plans: list[RolloutPlan]) -> dict[int, Rollout] | Exception:
        """Play with these weights. An error is returned, because RLlib would take it for the runner's death."""
        try:
            loaded: dict[str, Array] = _resolved(weights)
            self.module.set_state(loaded)
            return {plan.share: self.sample(plan=plan) for plan in plans}
        except Exception as error:
            return error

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
        for share in self._shares.values():
            share.close()


def _resolved(value: Any) -> Any:
    return ray.get(value) if isinstance(value, ray.ObjectRef) else value
