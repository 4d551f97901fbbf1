"""What our algorithm and RLlib's stock PPO share: the network, the resources, and checkpoints without pickles."""

import tempfile
from contextlib import closing
from copy import deepcopy
from pathlib import Path
from typing import Any

from ray.rllib.core import (
    COMPONENT_LEARNER,
    COMPONENT_LEARNER_GROUP,
    COMPONENT_OPTIMIZER,
    COMPONENT_RL_MODULE,
    DEFAULT_MODULE_ID,
)

from ...runtime.files import write_files
from ...runtime.state_files import read_state, state_files
from ...samplers.cases import CaseBatch
from ..checkpoints import CHECKPOINT_VERSION, GRAPH_FILE
from ..config import TrainConfig
from ..games.plain import open_games
from ..graphs import playing_graph
from ..normaliser import Normaliser
from ..policy import Policy, policy_state
from ..precision import resolve_precision
from ..secret_settings import without_secrets
from ..trust import policies_in
from .module import module_settings, module_spec

_OWN_STATE = "hardmode"


def apply_shared_settings(config: Any, settings: TrainConfig) -> None:
    config.settings = settings = resolve_precision(settings)
    config.update_from_dict(settings.rllib.model_dump())
    config.env_runners(num_env_runners=settings.runners)
    with closing(open_games(settings, 1)) as games:
        config.layout, config.actions, config.solved_return = games.layout, games.actions, games.solved_return
    network = module_settings(settings, games.layout)
    config.rl_module(rl_module_spec=module_spec(network, games.layout.size, games.actions.space))
    config.fault_tolerance(restart_failed_env_runners=False)  # else RLlib swallows a game's exceptions
    config.debugging(log_level="ERROR", log_sys_usage=False)


def _without_module_secrets(state: dict[str, Any]) -> dict[str, Any]:
    """Each stored policy has its own copy of `ppo.module_settings`."""
    if not state["config"]["ppo"]["module_settings"]:
        return state
    state = deepcopy(state)
    for network in (policy["network"] for policy in policies_in(state)):
        network["module_settings"] = without_secrets(network["module_settings"], "ppo.module_settings")
    return state


class Trainer:
    """Mixed in ahead of an RLlib `Algorithm`: what a run needs to know of it."""

    config: Any
    env_runner: Any
    env_runner_group: Any
    learner_group: Any

    steps = 0
    normaliser: Normaliser | None = None
    has_seen_masks = False
    has_seen_success = False
    served: CaseBatch | None = None  # the cases of the last iteration
    curves: dict[str, float]  # the metrics of the last iteration

    @property
    def settings(self) -> TrainConfig:
        settings: TrainConfig = self.config.settings
        return settings

    @property
    def is_cloning(self) -> bool:
        return False

    def take_events(self) -> list[str]:
        """What has died or come back since the last call."""
        return []

    def own_state(self) -> dict[str, Any]:
        return {}

    def set_own_state(self, state: dict[str, Any]) -> None:
        pass

    def _learner_state(self, component: str) -> Any:
        state = self.learner_group.get_state(components=f"{COMPONENT_LEARNER}/{component}")
        return state[COMPONENT_LEARNER][component]

    def _policy_state(self) -> dict[str, Any]:
        layout, weights = self.config.layout, self._learner_state(COMPONENT_RL_MODULE)[DEFAULT_MODULE_ID]
        network = module_settings(self.settings, layout)
        return policy_state(layout, self.config.actions, network, weights, self.normaliser, self.has_seen_masks)

    def current_policy(self) -> Policy:
        return Policy(self._policy_state())

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        state: dict[str, Any] = super().get_state(*args, **kwargs)  # type: ignore[misc]
        return state | {_OWN_STATE: {"steps": self.steps, **self.own_state()}}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)  # type: ignore[misc]
        if _OWN_STATE in state:
            self.steps = state[_OWN_STATE]["steps"]
            self.set_own_state(state[_OWN_STATE])

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        write_files(Path(checkpoint_dir), self.checkpoint_files({}))

    def load_checkpoint(self, checkpoint_dir: str) -> None:
        self.restore_checkpoint(read_state(Path(checkpoint_dir), CHECKPOINT_VERSION))

    def checkpoint_files(self, notes: dict[str, Any]) -> dict[str, bytes]:
        state: dict[str, Any] = {
            "config": self.settings.as_stored(),
            "policy": self._policy_state(),
            "optimisers": self._learner_state(COMPONENT_OPTIMIZER),
            "training": {"steps": self.steps, **self.own_state()},
        }
        graph = playing_graph(Policy(state["policy"]), self.settings.evaluation.sample_actions)
        return state_files(
            _without_module_secrets(state) | notes, CHECKPOINT_VERSION, {GRAPH_FILE: graph.SerializeToString()}
        )

    def restore_checkpoint(self, state: dict[str, Any]) -> None:
        for optimiser in state["optimisers"].values():  # JSON turned the parameters' numbers into text
            optimiser["state"]["state"] = {int(key): value for key, value in optimiser["state"]["state"].items()}
        learner = {
            COMPONENT_RL_MODULE: {DEFAULT_MODULE_ID: state["policy"]["weights"]},
            COMPONENT_OPTIMIZER: state["optimisers"],
        }
        self.set_state({COMPONENT_LEARNER_GROUP: {COMPONENT_LEARNER: learner}, _OWN_STATE: state["training"]})

    def _setup_logdir(self) -> None:
        self._logdir = tempfile.gettempdir()  # nothing is written there; RLlib would leave a folder in ~/ray_results
