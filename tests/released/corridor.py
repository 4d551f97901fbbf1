"""A user's own game, which needs memory: the way out is shown only at the first step."""

import gymnasium as gym
import numpy as np


class Corridor(gym.Env):
    observation_space = gym.spaces.Dict(sign=gym.spaces.Box(-1, 1, (1,)), walked=gym.spaces.Box(0, 100, (1,)))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length=4):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.way_out, self.walked = int(self.np_random.integers(2)), 0
        return self.seen(2 * self.way_out - 1), {}

    def step(self, action):
        self.walked += 1
        over = self.walked == self.length
        won = bool(over and action == self.way_out)
        return self.seen(0), float(won), over, False, {"is_success": won}

    def seen(self, sign):
        return {"sign": np.float32([sign]), "walked": np.float32([self.walked])}
