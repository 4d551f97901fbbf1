"""A batch of games as the network sees them. Runners and scoring both play through it."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ..config import TrainConfig
from ..spaces import DiscreteActions, actions_for, flatten_observations, observation_size
from .catalog import Game, find_game


class Step(NamedTuple):
    rewards: Array
    terminated: Array
    ended: Array  # terminated or truncated
    successes: Array  # 1 or 0, or NaN where the game does not say


class GameBatch:
    """Ended games wait for `restart`, so their last observation can be read and their next case chosen."""

    def __init__(self, config: TrainConfig, count: int, game: Game | None = None) -> None:
        self.name, self.count = config.game.id, count
        game = game or find_game(config.game)
        self.env, self.has_cases = game.make(count, AutoresetMode.DISABLED), game.cases is not None
        self.actions = actions_for(self.env.single_action_space)
        self.observations = np.zeros((count, observation_size(self.env.single_observation_space)), np.float32)
        self.raw_observations: Any = None
        self.masks: Array | None = None  # None until the game gives one
        self.returns = np.zeros(count)
        self.lengths = np.zeros(count, np.int64)
        self._obeys_masks = config.ppo.action_masks and isinstance(self.actions, DiscreteActions)

    @property
    def solved_return(self) -> float | None:
        """The `reward_threshold` that the game was registered with."""
        spec = self.env.envs[0].spec if isinstance(self.env, SyncVectorEnv) else self.env.spec
        return None if spec is None else spec.reward_threshold

    @property
    def opponents(self) -> Array:
        """Who each game is played against, where that can vary; 0 is the game's own bot."""
        return getattr(self.env, "opponents", np.zeros(self.count, int))

    def restart(self, which: Array, cases: Array | None = None, seeds: Array | None = None) -> None:
        """Restart the games where `which` is true, on one case or seed each, or else as the game pleases."""
        options = {"reset_mask": which} if cases is None else {"reset_mask": which, "cases": cases}
        seed: Any = None
        if seeds is not None:
            seed = np.full(self.count, None)
            seed[which] = seeds.tolist()
        self._see(*self.env.reset(seed=seed, options=options), which)
        self.returns[which], self.lengths[which] = 0, 0

    def step(self, actions: Array) -> Step:
        observations, rewards, terminated, truncated, info = self.env.step(self.actions.to_game(actions))
        if not np.isfinite(rewards).all():
            raise HardmodeError(f"The game '{self.name}' gave the reward {rewards[~np.isfinite(rewards)][0]}.")
        ended = terminated | truncated
        self._see(observations, info, ~ended)
        self.returns += rewards
        self.lengths += 1
        successes = np.full(self.count, np.nan)
        if "is_success" in info:
            np.copyto(successes, info["is_success"], where=info["_is_success"], casting="unsafe")
        return Step(rewards, terminated, ended, successes)

    def _see(self, observations: Any, info: dict[str, Any], about_to_act: Array) -> None:
        self.raw_observations, self.observations = observations, flatten_observations(self.env, observations)
        if not self._obeys_masks:
            return
        if "action_mask" in info:
            given = info["action_mask"]
            if given.dtype == object:  # Gymnasium stacks arrays only, and leaves lists as they are
                given = np.array(np.broadcast_arrays(*(1 if mask is None else mask for mask in given)))
            self.masks = np.ones(given.shape, bool) if self.masks is None else self.masks
            allowed = (given != 0) | ~info["_action_mask"][:, None]
            np.copyto(self.masks, allowed, where=about_to_act[:, None])
        elif self.masks is not None:
            self.masks[about_to_act] = True
