"""Keeps random streams apart: every seed is a tuple that starts with its purpose."""

from enum import IntEnum

TRAINING_SEEDS = 2**30  # a game's own `reset(seed=)` gets less than this in training, and this or more in scoring


class Purpose(IntEnum):
    CHAINS = 1
    CASES = 2
    ROLLOUT = 3
    LEARNING = 4
    MEMORY = 5
    TEST_CASES = 6
    HARD_CASES = 7
    SCORING = 8
    SEARCH = 9
    CLONE_TRIAL = 10
