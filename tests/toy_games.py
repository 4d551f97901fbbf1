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


class OneStep(gym.Env):
    """Shows `draw()`, and is won by an action that `is_right`."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.options = options
        self.shown = self.draw()
        return self.shown, self.info()

    def info(self):
        return {}

    def step(self, action):
        won = bool(self.is_right(action))
        return self.shown, float(won), True, False, {"is_success": won}


class Panel(OneStep):
    """Name the switch, and say whether a gauge is over 1,000. The gauge is unreadable until it is normalised."""

    observation_space = gym.spaces.Dict(
        gauge=gym.spaces.Box(0, np.inf, (1,)), switches=gym.spaces.MultiDiscrete([3, 2], start=[5, 0])
    )
    action_space = gym.spaces.MultiDiscrete([3, 2], start=[5, 0])

    def draw(self):
        gauge = 1000 + self.np_random.choice([-1, 1], 1) * self.np_random.uniform(1, 2)
        return {"gauge": gauge.astype(np.float32), "switches": self.np_random.integers([5, 0], [8, 2])}

    def info(self):
        return {"action_mask": (np.arange(3) != (self.shown["switches"][0] - 4) % 3, [1, 1])}

    def is_right(self, action):
        assert action[0] - 5 != (self.shown["switches"][0] - 4) % 3, "a masked action was played"
        return action.tolist() == panel_bot(self.shown)


def panel_bot(observation):
    return [int(observation["switches"][0]), int(observation["gauge"][0] > 1000)]


class Bars(OneStep):
    """Say whether a bar, somewhere in an image, lies or stands."""

    observation_space = gym.spaces.Box(0, 255, (14, 12, 3), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def draw(self):
        image, (y, x) = np.zeros((14, 12, 3), np.uint8), self.np_random.integers(8, size=2)
        self.stands = self.np_random.integers(2)
        image[y : y + 1 + 3 * self.stands, x : x + 4 - 3 * self.stands] = 255
        return image

    def is_right(self, action):
        return action == self.stands


class Recall(gym.Env):
    """Repeat, at the fourth step, the bit that was shown at the first."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.steps = int(self.np_random.integers(2)), 0
        return np.array([2 * self.bit - 1, 0], np.float32), {}

    def step(self, action):
        self.steps += 1
        won = self.steps == 4 and action == self.bit
        return np.array([0, self.steps == 3], np.float32), float(won), self.steps == 4, False, {"is_success": won}


class Hurdle(OneStep):
    """Whatever the action, it is won if the case's first number is under `limit`, or by luck."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, limit=0.8, luck=0.0):
        self.limit, self.luck = limit, luck

    def draw(self):
        case = (self.options or {}).get("case", self.np_random.random())
        return np.ravel(list(case.values()) if isinstance(case, dict) else case)[:1].astype(np.float32)

    def is_right(self, action):
        return self.shown[0] < self.limit or self.np_random.random() < self.luck


def draw_height(rng, top=1.0):
    return {"height": rng.uniform(0, top)}


def height(case):
    return case["height"]


class Faulty(Aim):
    """Commits one fault, from its 300th step on."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def step(self, action):
        result = super().step(action)
        if self.steps < 300:
            return result
        if self.fault == "raises":
            raise KeyError("no such door")
        seen = {"nan": [np.nan], "far": [7.0], "long": [0.0, 0.0], "none": {"a": 1}}.get(self.fault)
        return result[:4] if self.fault == "old" else (seen, *result[1:])


class Careless(Hurdle):
    """Ignores its case and its seed, and hides its masks."""

    def __init__(self, seeded):
        super().__init__()
        self.seeded = seeded

    def draw(self):
        return (self.np_random if self.seeded else np.random.default_rng()).random(1, np.float32)

    def action_masks(self):
        return [True, True]


class Wordy(Aim):
    observation_space = gym.spaces.Dict(note=gym.spaces.Text(5))


class Pressing(Aim):
    action_space = gym.spaces.MultiBinary(3)


def good_aim(observation):
    return 15 + 4 * observation


@batched
def wrong_aim(observations):
    return 15 - 4 * observations


def reads_the_game(observation, env):
    return 10 + env.unwrapped.number


def always_wrong(observation):
    return 10 + (observation + 2) % 4


def first_open_way(observation, env):
    floor = {tuple(cell) for cell in (env.cells - env.position).tolist()}
    return next(action for action, step in enumerate([(1, 0), (0, 1), (-1, 0), (0, -1)]) if step in floor)


def masked_out(observation):
    return 10 + (observation + 1) % 4


def crashing(observation):
    return 1 // 0


def illegal(observation):
    return 99


def backwards(env, observation):
    return 0
