"""How a fight starts, and what actions do."""

from typing import Any

import numpy as np

from ....runtime.arrays import Array
from ....samplers.board import PADDING
from ....samplers.compiled import below, helper, inlined
from .heroes import BLAST, HEAL, LEAP, MARK, POISON, SHIELD, STUN, TEAM_SIZE
from .options import can_hit, caught_in_blast, helps_mates, survey
from .state import (
    CAST,
    CELLS,
    COOLDOWN,
    DRAWN,
    FIGHTERS,
    GOING_ON,
    HOLD,
    MARK_TURNS,
    MAX_CELLS,
    MAX_ROUNDS,
    NOWHERE,
    POISON_TURNS,
    SIDE,
    START_GAP,
)

UNREACHED = 127
_LUCK = 20  # a hit deals up to this many percent more or less
_CALM_ROUNDS, _FURY = 8, 15  # after those rounds, hits grow by this many percent a round, so that healing cannot stall


@inlined
def _lay_out(fight: Any, case: Array) -> None:
    size = 0
    while size < MAX_CELLS and case[CELLS + 2 * size] != PADDING:
        fight.cells[size, 0], fight.cells[size, 1] = case[CELLS + 2 * size], case[CELLS + 2 * size + 1]
        size += 1
    fight.size, cells, steps = size, fight.cells, fight.steps
    for one in range(size):
        for other in range(size):
            gap = fight.gaps[one, other] = abs(cells[one, 0] - cells[other, 0]) + abs(cells[one, 1] - cells[other, 1])
            steps[one, other] = gap if gap <= 1 else UNREACHED // 2
    for via in range(size):  # Floyd and Warshall's shortest paths
        for one in range(size):
            to_via = steps[one, via]
            for other in range(size):
                steps[one, other] = min(steps[one, other], np.int8(to_via + steps[via, other]))


@inlined
def _farthest(fight: Any, start: int, limit: int) -> int:
    best = start
    for cell in range(fight.size):
        best = cell if fight.steps[start, best] < fight.steps[start, cell] <= limit else best
    return best


@helper
def begin(fight: Any, fighters: Array, case: Array, stats: Array) -> None:
    """Team A starts at an end of the map, and acts first."""
    _lay_out(fight, case)
    fight.side, fight.round, fight.turn, fight.result = case[SIDE], 0, 0, GOING_ON
    fight.dice[0] = (np.int64(case[SIDE + 1]) << 16) + case[SIDE + 2]
    first_cell = _farthest(fight, 0, UNREACHED)
    second_cell = _farthest(fight, first_cell, START_GAP)
    for index, fighter in enumerate(fighters):
        fighter.hero = case[index // 2 + (0 if index % 2 == fight.side else TEAM_SIZE)]
        hero = stats[fighter.hero]
        fighter.health = fighter.life = hero.health
        fighter.damage, fighter.range, fighter.speed = hero.damage, hero.range, hero.speed
        fighter.armour, fighter.ability, fighter.power = hero.armour, hero.ability, hero.power
        fighter.cell = second_cell if index % 2 else first_cell
        fighter.shield = fighter.cooldown = fighter.stunned = fighter.poisoned = fighter.venom = fighter.marked = 0
    survey(fight, fighters)


@inlined
def blow(target: Any, damage: int) -> int:
    """What a hit takes after armour and a mark, luck aside."""
    return int(max(1, damage - target.armour) * (3 if target.marked else 2) // 2)


@inlined
def leap_damage(fighter: Any, target: Any) -> int:
    is_exposed = target.stunned or 2 * target.life < target.health
    return int(fighter.damage + (fighter.power if is_exposed else 0))


@inlined
def _hurt(fight: Any, target: Any, amount: int) -> None:
    percent = 100 - _LUCK + below(fight.dice, 2 * _LUCK + 1) + _FURY * max(0, fight.round - _CALM_ROUNDS)
    amount = (amount * percent + 50) // 100
    absorbed = min(amount, target.shield)
    target.shield -= absorbed
    target.life = max(0, target.life - amount + absorbed)


@inlined
def _cast(fight: Any, fighters: Array, slot: int) -> None:
    me = fighters[fight.turn]
    target = fighters[fight.mates[slot] if helps_mates(me) else fight.foes[slot]]
    me.cooldown = 1 if me.ability == HEAL else COOLDOWN
    if me.ability == HEAL:
        target.life = min(target.health, target.life + (0 if target.poisoned else me.power))
    elif me.ability == SHIELD:
        target.shield = max(target.shield, me.power)
    elif me.ability == BLAST:  # it ignores armour
        for foe in fight.foes:
            if foe != fight.foes[slot] and caught_in_blast(fight, fighters[foe], target):
                _hurt(fight, fighters[foe], me.power // 2)
        _hurt(fight, target, me.power)
    elif me.ability == LEAP:
        me.cell = target.cell
        _hurt(fight, target, blow(target, leap_damage(me, target)))
    else:
        _hurt(fight, target, blow(target, me.damage if me.ability == POISON else me.power))
        target.stunned |= me.ability == STUN
        if me.ability == POISON:
            target.poisoned, target.venom = POISON_TURNS, me.power
        if me.ability == MARK:
            target.marked = MARK_TURNS


@inlined
def _is_standing(fighters: Array, team: int) -> bool:
    life = 0
    for index in range(team, FIGHTERS, 2):
        life += fighters[index].life
    return life > 0


@inlined
def _wakes(fighter: Any) -> bool:
    """Start a fighter's turn, and tell whether it may act."""
    if fighter.poisoned and fighter.life > 0:
        fighter.life, fighter.poisoned = max(0, fighter.life - fighter.venom), fighter.poisoned - 1
    fighter.cooldown, fighter.marked = max(0, fighter.cooldown - 1), max(0, fighter.marked - 1)
    was_stunned, fighter.stunned = fighter.stunned, 0
    return bool(fighter.life > 0 and not was_stunned)


@helper
def act(fight: Any, fighters: Array, action: int) -> None:
    """Play the turn, and move on to the next fighter that may act. An action that is not allowed holds."""
    action = HOLD if fight.goes_to[action] == NOWHERE else action
    me = fighters[fight.turn]
    me.cell = fight.goes_to[action]
    if action < CAST and can_hit(fight, fighters, action):
        target = fighters[fight.foes[action]]
        _hurt(fight, target, blow(target, me.damage))
    elif CAST <= action < HOLD:
        _cast(fight, fighters, action - CAST)
    while True:
        for team in range(2):
            if not _is_standing(fighters, 1 - team):
                fight.result = team
                return
        fight.turn = (fight.turn + 1) % FIGHTERS
        fight.round += fight.turn == 0
        if fight.round == MAX_ROUNDS:
            fight.result = DRAWN
            return
        if _wakes(fighters[fight.turn]):
            survey(fight, fighters)
            return
