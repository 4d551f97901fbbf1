"""A trained policy, apart from its training."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from ..runtime.state_files import read_state
from ..runtime.tracking import open_store
from .ppo.module import ActorCritic
from .spaces import actions_from

CHECKPOINT_VERSION = 1
CHECKPOINTS = "checkpoints"


# RLlib's RLModule warns about its own use of a class that it has deprecated.
logging.getLogger("ray._common.deprecation").addFilter(lambda record: "RLModuleConfig" not in record.getMessage())


class Policy:
    """Computes in float32, whatever the precision of its training."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.observation_size: int = state["observation_size"]
        self.actions = actions_from(state["actions"])
        self.module = ActorCritic(
            observation_space=gym.spaces.Box(-np.inf, np.inf, (self.observation_size,)),
            action_space=self.actions.space,
            model_config=state["network"] | {"precision": "fp32"},
        )
        self.module.set_state(state["weights"])
        self.action_inputs = self.module.frozen_actor()

    def act(
        self, observations: ArrayLike, masks: ArrayLike | None = None, rng: np.random.Generator | None = None
    ) -> Array:
        """Return the game's action for each row of flat observations: greedy, or sampled if `rng` is given."""
        batch = np.array(observations, np.float32)
        if batch.ndim != 2 or batch.shape[1] != self.observation_size:
            raise HardmodeError(f"observations must have shape (batch, {self.observation_size}), not {batch.shape}.")
        inputs = self.action_inputs(batch, None if masks is None else np.array(masks, bool))
        return self.actions.to_game(self.actions.choose(inputs, rng))


def load_policy(run: str | Path) -> Policy:
    """Load the last checkpoint of an MLflow run, given its id, or a checkpoint folder. No stored code is run."""
    if Path(run).is_dir():
        return Policy(read_state(Path(run), CHECKPOINT_VERSION)["policy"])
    with open_store() as client:
        checkpoints = sorted(entry.path for entry in client.list_artifacts(str(run), CHECKPOINTS))
    if not checkpoints:
        raise HardmodeError(f"Run {run} has no checkpoint. Choose a run that has trained.")
    with tempfile.TemporaryDirectory() as folder:
        return load_policy(client.download_artifacts(str(run), checkpoints[-1], folder))
