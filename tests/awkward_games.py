"""Small games with the habits of real ones: wins that alone are reported, long episodes, entries in any order."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from toy_games import Hurdle, OneStep


class QuietLoser(Hurdle):
    """Pays 20 whatever happens, and sets `is_success` only on a win. It has none in its first `cold` episodes."""

    def __init__(self, limit=0.8, cold=0):
        super().__init__(limit)
        self.cold = cold

    def step(self, action):
        self.cold -= 1
        won = self.cold < 0 and self.is_right(action)
        return self.shown, 20.0, True, False, {"is_success": True} if won else {}


class Marathon(gym.Env):
    """Pays `pay` at each step, and is won at step `length`."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length, pay=1.0):
        self.length, self.pay = length, pay

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        won = self.steps == self.length
        return np.zeros(1, np.float32), self.pay, won, False, {"is_success": True} if won else {}


class Walk(Marathon):
    """Shows how far it has come. One episode in ten is long, so most games of a batch wait for it."""

    def __init__(self):
        super().__init__(None)

    def reset(self, *, seed=None, options=None):
        self.length = 400 if (seed or 0) % 10 == 0 else 20
        return super().reset()

    def step(self, action):
        _, *rest = super().step(action)
        return np.float32([self.steps / 400]), *rest


class Pair(OneStep):
    """Name the bit under `signal`, and ignore `noise`."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, entries=("signal", "noise"), actions=2, luck=0.0, password=None, server=None):
        self.observation_space = gym.spaces.Dict([(name, gym.spaces.Box(0, 1, (1,))) for name in entries])
        self.action_space, self.luck = gym.spaces.Discrete(actions), luck
        if password not in (None, "correct horse"):
            raise PermissionError("wrong password")

    def draw(self):
        return {name: np.float32([self.np_random.integers(2)]) for name in self.observation_space}

    def is_right(self, action):
        return action == self.shown["signal"][0] and self.np_random.random() >= self.luck


def reads_the_signal(observation):
    return int(observation["signal"][0])


class Lost(OneStep):
    """Lost on any case."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def draw(self):
        return np.zeros(1, np.float32)

    def is_right(self, action):
        return False


@dataclass
class Room:
    walls: np.ndarray
    doors: set


def three_rooms(rng):
    size = int(rng.integers(3))
    return {"room": Room((size + np.arange(6).reshape(2, 3)).T, {(0, size)}), "size": size}


def room_size(case):
    return case["size"]


def cell_count(level):
    return len(level)


class Cramped(Lost):
    """Won by naming whether the level is large, and then only if it has under 25 cells."""

    def draw(self):
        return np.float32([cell_count(self.options["case"]) / 40])

    def is_right(self, action):
        return self.shown[0] < 25 / 40 and action == (self.shown[0] > 0.4)
