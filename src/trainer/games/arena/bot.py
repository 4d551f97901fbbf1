"""The scripted team. It closes in out of range and together, focuses fire, heals, and times its abilities."""

from typing import Any

from ....runtime.arrays import Array
from ....samplers.compiled import helper, inlined
from .heroes import BLAST, HEAL, LEAP, POISON, STUN, TEAM_SIZE
from .options import can_hit, caught_in_blast, helps_mates, threat
from .rules import blow, leap_damage
from .state import APPROACH, ATTACK, CAST, MARK_TURNS, NOWHERE, POISON_TURNS

_KILL_BONUS = 2.0


@inlined
def _worth(target: Any, damage: float) -> float:
    """The share of a foe that a hit removes, weighed by the harm that the foe does. This is what focuses the fire."""
    share = damage / (target.life + target.shield)
    return float((target.damage + target.power / 3) * (_KILL_BONUS if share >= 1 else share))


@inlined
def _support_worth(fight: Any, fighters: Array, slot: int) -> float:
    me, mate = fighters[fight.turn], fighters[fight.mates[slot]]
    if me.ability == HEAL:
        gain = 0 if mate.poisoned else min(me.power, mate.health - mate.life)
    else:
        gain = min(me.power - mate.shield, threat(fight, fighters, fight.turn % 2, mate.cell))
    return _worth(mate, min(gain, mate.life + mate.shield - 1))


@inlined
def _cast_worth(fight: Any, fighters: Array, slot: int) -> float:
    me, target = fighters[fight.turn], fighters[fight.foes[slot]]
    if helps_mates(me):
        return _support_worth(fight, fighters, slot)
    if me.ability == BLAST:
        total = _worth(target, me.power)
        for foe in fight.foes:
            if foe != fight.foes[slot] and caught_in_blast(fight, fighters[foe], target):
                total += _worth(fighters[foe], me.power // 2)
        return total
    if me.ability == LEAP:  # it lands among the foes, so a plain hit that does as much is better
        return 0.99 * _worth(target, blow(target, leap_damage(me, target)))
    if me.ability == POISON:
        return _worth(target, blow(target, me.damage) + (0 if target.poisoned else POISON_TURNS * me.power))
    is_new = not target.stunned if me.ability == STUN else target.marked < MARK_TURNS
    damage = blow(target, me.power)
    return _worth(target, damage) + is_new * _worth(target, min(target.damage, target.life - 1))


@helper
def choose(fight: Any, fighters: Array) -> int:
    best, most = NOWHERE, 0.0
    for slot in range(TEAM_SIZE):
        foe = fighters[fight.foes[slot]]
        attack = _worth(foe, blow(foe, fighters[fight.turn].damage)) if can_hit(fight, fighters, slot) else 0.0
        cast = _cast_worth(fight, fighters, slot) if fight.goes_to[CAST + slot] != NOWHERE else 0.0
        if max(attack, cast) > most:
            best, most = (ATTACK if attack >= cast else CAST) + slot, max(attack, cast)
    if best != NOWHERE:
        return best
    # Nothing is in reach. Gather at the edge of the foes' range, and charge once there or when a mate is in danger.
    here, there, foe_cell = fighters[fight.turn].cell, fight.goes_to[APPROACH], fighters[fight.foes[0]].cell
    is_engaged = False
    for mate in fight.mates:
        is_engaged |= fighters[mate].life > 0 and threat(fight, fighters, fight.turn % 2, fighters[mate].cell) > 0
    return APPROACH if not is_engaged and fight.steps[there, foe_cell] < fight.steps[here, foe_cell] else ATTACK
