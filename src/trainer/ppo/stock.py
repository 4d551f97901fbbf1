"""RLlib's own PPO, runners, connectors and learner on our games and network: the baseline."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import DtypeObservation, FlattenObservation
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, EPISODE_RETURN_MEAN, NUM_ENV_STEPS_SAMPLED_LIFETIME
from ray.tune import register_env

from ..config import TrainConfig
from ..games.catalog import AnyVectorEnv, find_game
from .common import Trainer, apply_shared_settings

_ENV_NAME = "hardmode-stock-game"


class StockPPO(Trainer, PPO):
    def setup(self, config: Any) -> None:
        was_deterministic = torch.are_deterministic_algorithms_enabled()
        super().setup(config)
        torch.use_deterministic_algorithms(was_deterministic)  # RLlib's seeding turns it on, which only slows a CPU

    def log_result(self, result: dict[str, Any]) -> None:
        super().log_result(result)
        self.steps = int(result[NUM_ENV_STEPS_SAMPLED_LIFETIME])
        mean_return = result[ENV_RUNNER_RESULTS].get(EPISODE_RETURN_MEAN)
        self.curves = {} if mean_return is None else {"train/return": float(mean_return)}


def _make_games(config: TrainConfig, context: dict[str, Any]) -> AnyVectorEnv:
    env = find_game(config).make(context["num_envs"], AutoresetMode.NEXT_STEP, None)
    space = env.single_observation_space
    if isinstance(space, gym.spaces.Box) and len(space.shape) == 1 and space.dtype == "float32":
        return env
    return DtypeObservation(FlattenObservation(env), np.float32)


def stock_config(settings: TrainConfig) -> PPOConfig:
    ppo, learners = settings.ppo, max(1, settings.rllib.num_learners)
    register_env(_ENV_NAME, partial(_make_games, settings))
    config = PPOConfig(StockPPO)
    apply_shared_settings(config, settings)
    config.environment(_ENV_NAME, disable_env_checking=True)
    config.debugging(seed=settings.seed)
    config.env_runners(
        num_envs_per_env_runner=ppo.envs // max(1, settings.runners),
        gym_env_vectorize_mode=gym.VectorizeMode.VECTOR_ENTRY_POINT,
        episodes_to_numpy=True,
    )
    config.training(
        train_batch_size_per_learner=ppo.batch // learners,
        minibatch_size=ppo.minibatch // learners,
        num_epochs=ppo.epochs,
        lr=[[0, ppo.learning_rate], [settings.steps, 0.0]] if ppo.anneal else ppo.learning_rate,
        gamma=ppo.gamma,
        lambda_=ppo.gae_lambda,
        clip_param=ppo.clip,
        entropy_coeff=ppo.entropy,
        use_kl_loss=False,
        vf_loss_coeff=0.5,
        vf_clip_param=float("inf"),
        grad_clip=0.5,
    )
    return config
