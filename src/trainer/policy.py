"""A trained policy, apart from its training."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .actions import Actions, actions_from
from .checkpoints import read_checkpoint
from .normaliser import Normaliser
from .observations import ObservationLayout
from .ppo.module import Agent, module_spec
from .spaces import require_same_spaces
from .trust import require_trust

if TYPE_CHECKING:
    from .games.batch import GameBatch, Player

# RLlib's RLModule warns about its own use of a class that it has deprecated.
logging.getLogger("ray._common.deprecation").addFilter(lambda record: "RLModuleConfig" not in record.getMessage())


def policy_state(
    layout: ObservationLayout,
    actions: Actions,
    network: dict[str, Any],
    weights: dict[str, Array],
    normaliser: Normaliser | None = None,
    takes_masks: bool = False,
) -> dict[str, Any]:
    """A policy as it is stored and sent."""
    return {
        "observations": layout.describe(),
        "actions": actions.describe(),
        "network": network,
        "weights": weights,
        "normaliser": normaliser and asdict(normaliser),
        "takes_masks": takes_masks,
    }


class Policy:
    """Computes in float32, whatever the precision of its training."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.layout, self.actions = ObservationLayout.read(state["observations"]), actions_from(state["actions"])
        self.normaliser = state["normaliser"] and Normaliser(**state["normaliser"])
        self.takes_masks: bool = state["takes_masks"]
        network = state["network"] | {"precision": "fp32"}
        self.module: Agent = module_spec(network, self.layout.size, self.actions.space).build()
        self.module.set_state(state["weights"])
        self._actor = self.module.frozen_actor()

    def blank_memory(self, count: int) -> Array | None:
        """The memory of `count` games at the start of an episode; None for a policy without one."""
        return self.module.blank_memory(count)

    def act(
        self,
        observations: Sequence[Any] | Array,
        masks: ArrayLike | None = None,
        rng: np.random.Generator | None = None,
        memory: Array | None = None,
    ) -> Array:
        """Return the game's action for each observation, flat or as the game gives it: greedy, or sampled by `rng`.

        A recurrent policy takes `blank_memory(count)` and updates it in place. Zero a row when its episode ends.
        """
        flat = self._flattened(observations)
        if self.module.memory_size and np.shape(memory) != (len(flat), self.module.memory_size):  # type: ignore[arg-type]
            raise HardmodeError(f"This policy is recurrent: pass memory=policy.blank_memory({len(flat)}), and keep it.")
        allowed = None if masks is None else np.array(masks, bool)
        if allowed is not None and allowed.shape != (len(flat), self.actions.outputs):
            raise HardmodeError(f"masks must have shape {(len(flat), self.actions.outputs)}, not {allowed.shape}.")
        return self.actions.to_game(self.choose(flat, allowed, rng, memory))

    def _flattened(self, observations: Any) -> Array:
        try:
            flat = np.array(observations, np.float32)
        except TypeError, ValueError:
            flat = np.empty(0, np.float32)
        try:
            is_flat = flat.shape[1:] == (self.layout.size,) and np.isfinite(flat).all()
            return flat if is_flat else self.layout.flatten(observations)
        except (TypeError, ValueError) as error:
            raise HardmodeError(
                f"act takes a batch of the game's observations, or (batch, {self.layout.size}) flat ones. "
                f"It got an observation {error}."
            ) from None

    def choose(self, flat: Array, masks: Array | None, rng: np.random.Generator | None, memory: Array | None) -> Array:
        """`act` without its checks, in the network's units."""
        seen = self.normaliser(flat) if self.normaliser else flat
        inputs, remembered = self._actor(torch.from_numpy(seen), masks, memory if self.module.memory_size else None)
        if memory is not None and remembered is not None:
            memory[:] = remembered
        return self.actions.choose(inputs, rng)

    def player(self, rng: np.random.Generator | None = None) -> Player:
        return PolicyPlayer(self, rng)


class PolicyPlayer:
    """Keeps a memory for each game of the batch that it plays."""

    def __init__(self, policy: Policy, rng: np.random.Generator | None) -> None:
        self._policy, self._rng = policy, rng
        self._games: GameBatch | None = None
        self.memory: Array | None = None

    def __call__(self, games: GameBatch) -> Array:
        if games is not self._games:
            require_same_spaces(self._policy.state, games)
            self._games, self.memory = games, self._policy.blank_memory(games.count)
        if self.memory is not None:
            self.memory[games.lengths == 0] = 0
        return self._policy.choose(games.observations, games.masks, self._rng, self.memory)


def load_policy(run: str | Path, *, trust_code: bool | Collection[str] = False) -> Policy:
    """Load the last checkpoint of a run, given its id, a `runs:/` or `models:/` URI, or a checkpoint folder.

    A user's own RLModule is imported only with `trust_code`: True, or the `module:Class` names to allow.
    """
    state = read_checkpoint(run)["policy"]
    require_trust({"ppo.module": state["network"]["module"]}, trust_code)
    return Policy(state)
