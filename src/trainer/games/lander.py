"""The bot of `lander`, which is Gymnasium's LunarLanderContinuous-v3."""

from typing import Any

from gymnasium.envs.box2d.lunar_lander import heuristic


def heuristic_bot(observation: Any, env: Any) -> Any:
    return heuristic(env, observation)
