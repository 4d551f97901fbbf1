"""Stable-Baselines3's PPO on the natively batched dungeon, with the settings of a hardmode config."""

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from hardmode.trainer.games.dungeon import DungeonVectorEnv

NO_INFO = {}


class BatchedDungeon(VecEnv):
    """Does per-game work only for episodes that ran out of time, which SB3 must bootstrap."""

    def __init__(self, count, seed):
        self.games, self.first_seed = DungeonVectorEnv(count, AutoresetMode.SAME_STEP), seed
        super().__init__(count, self.games.single_observation_space, self.games.single_action_space)

    def reset(self):
        observations, self.info = self.games.reset(seed=self.first_seed)
        return observations

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, truncated, self.info = self.games.step(self.actions)
        infos = [NO_INFO] * self.num_envs
        for game in np.flatnonzero(truncated):
            infos[game] = {"terminal_observation": self.info["final_obs"][game], "TimeLimit.truncated": True}
        return observations, rewards, terminated | truncated, infos

    def env_method(self, method_name, *args, **kwargs):
        return self.info["action_mask"]  # the only method that MaskablePPO calls

    def get_attr(self, attr_name, indices=None):
        return [None] * self.num_envs

    def set_attr(self, attr_name, value, indices=None):
        raise NotImplementedError

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False] * self.num_envs

    def close(self):
        self.games.close()


class SB3Trainer:
    """Gives SB3 the interface of our algorithms: `train()` is one rollout and one update."""

    def __init__(self, config):
        torch.set_num_threads(config.threads)
        torch.distributions.Distribution.set_default_validate_args(False)
        ppo, self.steps = config.ppo, 0
        self.done = lambda: self.steps / config.steps
        self.masked = ppo.action_masks
        self.model = (MaskablePPO if self.masked else PPO)(
            "MlpPolicy",
            BatchedDungeon(ppo.envs, config.seed),
            learning_rate=lambda _: ppo.learning_rate * (1 - self.done()),
            n_steps=ppo.batch // ppo.envs,
            batch_size=ppo.minibatch,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            clip_range=ppo.clip,
            ent_coef=ppo.entropy,
            policy_kwargs={
                "net_arch": list(ppo.hidden),
                "activation_fn": torch.nn.ReLU,
                "optimizer_kwargs": {"eps": 1e-5, "fused": True},
            },
            seed=config.seed,
            device="cpu",
        )
        self.batch = ppo.batch

    def train(self):
        self.model.learn(self.batch, reset_num_timesteps=False, log_interval=None)
        self.steps = self.model.num_timesteps

    def act(self, games):
        masks = {"action_masks": games.masks} if self.masked else {}
        return self.model.predict(games.observations, deterministic=True, **masks)[0]
