"""Tiny games whose answers are known on paper, and bots for them."""

import gymnasium as gym
import numpy as np

from hardmode.trainer import batched


class Masked(gym.Env):
    """Name the number shown. The next number is always masked, and playing it is an error."""

    observation_space = gym.spaces.Discrete(4)
    action_space = gym.spaces.Discrete(4, start=10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number = int(self.np_random.integers(4))
        return self.number, {"action_mask": [int(action != (self.number + 1) % 4) for action in range(4)]}

    def step(self, action):
        assert action - 10 != (self.number + 1) % 4, "a masked action was played"
        right = action - 10 == self.number
        return self.number, float(right), True, False, {"is_success": right}


class Aim(gym.Env):
    """Answer 15 + 4 × the number shown; the reward is minus the miss."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Box(10, 20, (1,))

    def __init__(self, fail_after=None):
        self.steps, self.fail_after = 0, fail_after

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        reward = np.nan if self.steps == self.fail_after else -abs(float(action[0] - 15 - 4 * self.shown[0]))
        return self.shown, reward, True, False, {}


class Steady(gym.Env):
    """Pays 1 at each step, and stops after 4: by a time limit, or for good."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, time_limit):
        self.time_limit = time_limit

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        over = self.steps == 4
        return np.ones(1, np.float32), 1.0, over and not self.time_limit, over and self.time_limit, {}


def good_aim(observation):
    return 15 + 4 * observation


@batched
def wrong_aim(observations):
    return 15 - 4 * observations


def reads_the_game(observation, env):
    return 10 + env.unwrapped.number


def always_wrong(observation):
    return 10 + (observation + 2) % 4


def east_or_west(observation, env):
    return 0 if env.cells[1, 0] > env.position[0] else 2


def illegal(observation):
    return 99


def backwards(env, observation):
    return 0
