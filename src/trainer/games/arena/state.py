"""The arrays of a batch of fights, and the numbers of the rules."""

from typing import NamedTuple

import numpy as np

from ....runtime.arrays import Array
from .heroes import STATS, TEAM_SIZE

MIN_CELLS, MAX_CELLS = 24, 40
MAX_ROUNDS = 25
START_GAP = 10  # steps between the teams, where the map is long enough
COOLDOWN = 3  # an ability can be used on every third turn
SUPPORT_RANGE, LEAP_RANGE, BLAST_RADIUS = 3, 3, 1
POISON_TURNS, MARK_TURNS = 3, 2
FIGHTERS = 2 * TEAM_SIZE  # they act in this order; the even ones are team A

# Actions. The first two are followed by one more for each further target.
ATTACK, CAST, HOLD, RETREAT, APPROACH, REGROUP = 0, TEAM_SIZE, *range(2 * TEAM_SIZE, 2 * TEAM_SIZE + 4)
ACTIONS = REGROUP + 1
NOWHERE = -1
GOING_ON, DRAWN = -1, 2  # a fight's result, unless it is the winning team

# A case is one int16 row: the agent's heroes, the opponent's, the agent's team, two seeds for the dice, and the map.
PICKS, SIDE, DICE, CELLS = slice(0, FIGHTERS), FIGHTERS, slice(FIGHTERS + 1, FIGHTERS + 3), FIGHTERS + 3
CASE_LENGTH = CELLS + 2 * MAX_CELLS

_CONDITION = ("hero", "cell", "life", "shield", "cooldown", "stunned", "poisoned", "venom", "marked")
FIGHTER = np.dtype([*STATS.descr, *((name, np.int32) for name in _CONDITION)])
FIGHT = np.dtype(
    [
        ("dice", np.uint64, (1,)),
        *((name, np.int32) for name in ("size", "side", "round", "turn", "result")),
        ("cells", np.int16, (MAX_CELLS, 2)),
        ("steps", np.int8, (MAX_CELLS, MAX_CELLS)),  # walking distances
        ("gaps", np.int8, (MAX_CELLS, MAX_CELLS)),  # Manhattan distances, which ranges use
        # What the fighter whose turn it is can do:
        ("foes", np.int8, (TEAM_SIZE,)),  # those in reach first, then the weakest
        ("mates", np.int8, (TEAM_SIZE,)),  # the most wounded first
        ("goes_to", np.int8, (ACTIONS,)),  # the cell where each action ends, or NOWHERE if it is not allowed
        ("danger", np.int32, (MAX_CELLS,)),  # of the cells that it can walk to
        ("scratch", np.int32, (MAX_CELLS,)),
        ("keys", np.int32, (TEAM_SIZE,)),
    ],
    align=True,
)


class Arenas(NamedTuple):
    fights: Array
    fighters: Array  # (fights, FIGHTERS)


def new_arenas(count: int) -> Arenas:
    return Arenas(np.zeros(count, FIGHT), np.zeros((count, FIGHTERS), FIGHTER))
