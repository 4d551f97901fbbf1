import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from hardmode.runtime.errors import HardmodeError
from hardmode.samplers.levels import measure_levels
from hardmode.trainer.games import DUNGEON_ID
from hardmode.trainer.games.dungeon import DungeonVectorEnv, shortest_path_bot

EAST, SOUTH, WEST, NORTH = range(4)
U_SHAPE = [(0, 0), (2, 0), (0, 1), (1, 1), (2, 1)]


def test_gymnasiums_checker_has_nothing_to_say():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(DUNGEON_ID).unwrapped)


def test_an_episode_worked_out_on_paper():
    env = gym.make(DUNGEON_ID, view=5, render_mode="ansi")
    _, info = env.reset(options={"case": U_SHAPE})
    assert info["action_mask"].tolist() == [0, 1, 0, 0]
    assert env.step(EAST)[1:4] == (0, False, False)  # into a wall
    observation, *_ = env.step(SOUTH)
    floor, marks = observation[:50].reshape(2, 5, 5)
    assert floor[1:3].tolist() == [[0, 0, 1, 0, 1], [0, 0, 1, 1, 1]]
    assert marks[1:3].tolist() == [[0, 0, 1, 0, -1], [0, 0, 1, 0, 0]]
    assert floor.sum() == 5
    assert observation[50:] == pytest.approx([1, -1, 2 / 3, -1 / 3, 2 / 7, -1 / 6])
    assert env.render().splitlines()[:4] == ["#####", "#,#G#", "#@..#", "#####"]
    *_, (_, reward, terminated, truncated, info) = map(env.step, [EAST, EAST, NORTH])
    assert (reward, terminated, truncated, info["is_success"]) == (1, True, False, True)


def test_time_runs_out_after_a_quarter_more_than_the_path_plus_six():
    env = gym.make(DUNGEON_ID)
    env.reset(options={"case": U_SHAPE})
    assert [env.step(NORTH)[3] for _ in range(11)] == [False] * 10 + [True]


def test_the_bot_takes_exactly_the_shortest_path():
    env = gym.make_vec(DUNGEON_ID, 300)
    assert isinstance(env, DungeonVectorEnv)
    observations, _ = env.reset(seed=0)
    paths, arrivals = measure_levels(env.games.levels)[:, 1], np.zeros(300, int)
    for step in range(1, paths.max() + 1):
        observations, _, reached, out_of_time, _ = env.step(shortest_path_bot(observations, env))
        assert observations in env.observation_space
        assert not out_of_time.any()
        arrivals[reached & (arrivals == 0)] = step
    assert (arrivals == paths).all()


def test_a_game_forgets_its_last_level():
    used, fresh = gym.make(DUNGEON_ID), gym.make(DUNGEON_ID)
    for seed in range(20):
        used.reset(seed=seed)
        used.step(seed % 4)
    assert (used.reset(options={"case": U_SHAPE})[0] == fresh.reset(options={"case": U_SHAPE})[0]).all()


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_autoreset_follows_gymnasiums_modes(mode):
    env = DungeonVectorEnv(2, mode)
    env.reset(seed=0, options={"cases": [[(0, 0), (1, 0), (2, 0)], [(0, 0), (2, 0), (1, 0)]]})
    observations, rewards, _, _, info = env.step([EAST, EAST])
    assert rewards.tolist() == [1, 0]
    if mode == AutoresetMode.SAME_STEP:
        assert info["_final_obs"].tolist() == [True, False]
        assert not info["final_obs"][0, -6:].any()
    else:
        assert not observations[0, -6:].any()
        observations, rewards, terminated, _, _ = env.step([NORTH, EAST])
        assert (rewards.tolist(), terminated.tolist()) == ([0, 1], [False, True])
    assert len(env.envs[0].cells) >= 30
    assert observations[0, -6:].any()


def test_frames_show_the_agent_moving():
    env = gym.make(DUNGEON_ID, render_mode="rgb_array")
    observation, _ = env.reset(seed=1)
    before = env.render()
    env.step(shortest_path_bot(observation, env))
    assert before.shape == env.render().shape == (512, 512, 3)
    assert (before != env.render()).any()


@pytest.mark.parametrize(
    "cells",
    [[(0, 0)], [(0, 0), (2, 0)], [(0, 0), (1, 0), (1, 0)], [(0, 0), (0, -1)], [(500, 0), (501, 0)], [(0.5, 0), (1, 0)]],
)
def test_unplayable_levels_are_refused(cells):
    with pytest.raises(HardmodeError, match="distinct, connected"):
        gym.make(DUNGEON_ID).reset(options={"case": cells})


@pytest.mark.parametrize("actions", [[4], [-1], [0, 0]])
def test_illegal_actions_are_refused(actions):
    env = DungeonVectorEnv(1)
    env.reset()
    with pytest.raises(HardmodeError, match="from 0 to 3"):
        env.step(actions)
