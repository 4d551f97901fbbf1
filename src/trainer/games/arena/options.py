"""What the fighter whose turn it is can do, and where each action would take it."""

from typing import Any

from ....runtime.arrays import Array
from ....samplers.compiled import helper, inlined
from .heroes import LEAP, SHIELD, TEAM_SIZE
from .state import (
    APPROACH,
    ATTACK,
    BLAST_RADIUS,
    CAST,
    FIGHTERS,
    HOLD,
    LEAP_RANGE,
    NOWHERE,
    REGROUP,
    RETREAT,
    SUPPORT_RANGE,
)

_FAR = 1 << 20
_DANGER_UNIT = 64  # leaves room to break ties by distance


@inlined
def helps_mates(fighter: Any) -> bool:
    return bool(fighter.ability <= SHIELD)


@inlined
def threatens(fight: Any, fighter: Any, cell: int) -> bool:
    """Roughly: whether it could attack that cell on its next turn."""
    in_reach = (
        fight.steps[fighter.cell, cell] <= fighter.speed + fighter.range
        or fight.gaps[fighter.cell, cell] <= fighter.range
    )
    return bool(fighter.life > 0 and not fighter.stunned and in_reach)


@inlined
def threat(fight: Any, fighters: Array, team: int, cell: int) -> int:
    """The damage that `team`'s foes could bring to a cell."""
    total = 0
    for foe in range(1 - team, FIGHTERS, 2):
        total += fighters[foe].damage if threatens(fight, fighters[foe], cell) else 0
    return total


@inlined
def caught_in_blast(fight: Any, fighter: Any, target: Any) -> bool:
    return bool(fighter.life > 0 and fight.gaps[fighter.cell, target.cell] <= BLAST_RADIUS)


@inlined
def _nearest_foe(fight: Any, fighters: Array, team: int, cell: int) -> int:
    nearest = _DANGER_UNIT - 1
    for foe in range(1 - team, FIGHTERS, 2):
        if fighters[foe].life > 0:
            nearest = min(nearest, fight.steps[cell, fighters[foe].cell])
    return nearest


@inlined
def _safest_within(fight: Any, walkable: int, target: int, reach: int) -> int:
    """Of the first `walkable` cells in the scratch list."""
    best, least = NOWHERE, _FAR
    for cell in fight.scratch[:walkable]:
        if fight.gaps[cell, target] <= reach and fight.danger[cell] < least:
            best, least = cell, fight.danger[cell]
    return best


@inlined
def _closest_to(fight: Any, walkable: int, target: int) -> int:
    best = fight.scratch[0]
    for cell in fight.scratch[:walkable]:
        best = cell if fight.steps[cell, target] < fight.steps[best, target] else best
    return int(best)


@inlined
def _rank(order: Array, keys: Array, team: int) -> None:
    """Put a team's fighters in `order` by their keys."""
    for slot in range(TEAM_SIZE):
        place = 0
        for other in range(TEAM_SIZE):
            place += keys[other] < keys[slot] or (keys[other] == keys[slot] and other < slot)
        order[place] = 2 * slot + team


@inlined
def _plan_moves(fight: Any, fighters: Array) -> int:
    """List the walkable cells in the scratch space, fill in their danger and the plain moves, and count them."""
    me, team, walkable = fighters[fight.turn], fight.turn % 2, 0
    safest = closest = tightest = _FAR
    for cell in range(fight.size):
        if fight.steps[me.cell, cell] > me.speed:
            continue
        fight.scratch[walkable], walkable = cell, walkable + 1
        exposure, distance = (
            _DANGER_UNIT * threat(fight, fighters, team, cell),
            _nearest_foe(fight, fighters, team, cell),
        )
        fight.danger[cell] = exposure + _DANGER_UNIT - 1 - distance
        spread = 0
        for mate in range(team, FIGHTERS, 2):
            spread += fight.steps[cell, fighters[mate].cell] if mate != fight.turn and fighters[mate].life > 0 else 0
        if fight.danger[cell] < safest:
            fight.goes_to[RETREAT], safest = cell, fight.danger[cell]
        if exposure + distance < closest:
            fight.goes_to[APPROACH], closest = cell, exposure + distance
        if spread < tightest:
            fight.goes_to[REGROUP], tightest = cell, spread
    fight.goes_to[HOLD] = me.cell
    return walkable


@helper
def survey(fight: Any, fighters: Array) -> None:
    """An attack or an ability is made from the safest cell that allows it. An attack out of reach just closes in."""
    me, team, walkable = fighters[fight.turn], fight.turn % 2, _plan_moves(fight, fighters)
    keys = fight.keys
    for slot in range(TEAM_SIZE):
        foe = fighters[2 * slot + 1 - team]
        in_reach = _safest_within(fight, walkable, foe.cell, me.range) != NOWHERE
        distance = 0 if in_reach else fight.steps[me.cell, foe.cell]
        keys[slot] = 1024 * distance + foe.life + foe.shield if foe.life > 0 else _FAR
    _rank(fight.foes, keys, 1 - team)
    for slot in range(TEAM_SIZE):
        mate = fighters[2 * slot + team]
        keys[slot] = 1024 * mate.life // mate.health if mate.life > 0 else _FAR
    _rank(fight.mates, keys, team)

    cast_range = SUPPORT_RANGE if helps_mates(me) else max(me.range, LEAP_RANGE) if me.ability == LEAP else me.range
    for slot in range(TEAM_SIZE):
        foe = fighters[fight.foes[slot]]
        cell = _safest_within(fight, walkable, foe.cell, me.range)
        cell = _closest_to(fight, walkable, foe.cell) if cell == NOWHERE else cell
        fight.goes_to[ATTACK + slot] = cell if foe.life > 0 else NOWHERE
        chosen = fight.mates[slot] if helps_mates(me) else fight.foes[slot]
        target = fighters[chosen]
        cell = (
            fight.goes_to[RETREAT] if chosen == fight.turn else _safest_within(fight, walkable, target.cell, cast_range)
        )
        fight.goes_to[CAST + slot] = cell if target.life > 0 and not me.cooldown else NOWHERE


@inlined
def can_hit(fight: Any, fighters: Array, slot: int) -> bool:
    cell = fight.goes_to[ATTACK + slot]
    return bool(cell != NOWHERE and fight.gaps[cell, fighters[fight.foes[slot]].cell] <= fighters[fight.turn].range)
