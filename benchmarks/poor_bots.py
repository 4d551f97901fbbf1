"""Deliberately poor bots for lander, each wrong in its own way."""

import numpy as np
from gymnasium.envs.box2d.lunar_lander import heuristic


def timid(observation, env):
    """Fires the engines at 60% of the power that the heuristic asks for."""
    return 0.6 * heuristic(env, observation) - [0.4, 0]


def off_target(observation, env):
    """Aims well to the side of the pad, and hangs above the ground."""
    return heuristic(env, observation - np.array([0.5, 0.2, 0, 0, 0, 0, 0, 0]))
