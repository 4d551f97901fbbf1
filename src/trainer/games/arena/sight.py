"""What the fighter whose turn it is sees: itself, its mates and its foes in the order of the actions, and its moves."""

from typing import Any

from ....runtime.arrays import Array
from ....samplers.compiled import helper, inlined
from .heroes import ABILITIES, BLAST, TEAM_SIZE
from .options import can_hit, caught_in_blast, helps_mates, threat, threatens
from .rules import blow
from .state import ACTIONS, ATTACK, CAST, HOLD, MAX_ROUNDS, NOWHERE

_FIGHTER, _FOE_EXTRAS, _MATE_EXTRAS, _MOVE = 12, 6, 1, 2
_ABILITY_COUNT = len(ABILITIES)
_FOES_AT = _FIGHTER + _ABILITY_COUNT + 1
_MATES_AT = _FOES_AT + TEAM_SIZE * (_FIGHTER + _FOE_EXTRAS)
_MOVES_AT = _MATES_AT + TEAM_SIZE * (_FIGHTER + _MATE_EXTRAS)
OBSERVATION_SIZE = _MOVES_AT + (ACTIONS - HOLD) * _MOVE
GROUPS = {
    "self": (0, _FOES_AT),
    "foes": (_FOES_AT, _MATES_AT),
    "mates": (_MATES_AT, _MOVES_AT),
    "moves": (_MOVES_AT, OBSERVATION_SIZE),
}
LARGEST = 10.0
_LIFE, _HIT, _STEPS = 1 / 100, 1 / 40, 1 / 5  # bring usual values near 1


@inlined
def _describe(fight: Any, fighters: Array, index: int, out: Array) -> None:
    fighter = fighters[index]
    out[0], out[1], out[2] = 1, (fighter.life + fighter.shield) * _LIFE, 1 - fighter.life / fighter.health
    out[3], out[4], out[5] = fighter.damage * _HIT, fighter.range * _STEPS, fighter.speed * _STEPS
    out[6] = fighter.power * _HIT if helps_mates(fighter) else 0
    out[7] = fighter.power * _HIT if fighter.cooldown <= 1 and not helps_mates(fighter) else 0
    out[8], out[9] = fighter.stunned, fighter.poisoned > 0
    out[10] = fight.steps[fighters[fight.turn].cell, fighter.cell] * _STEPS
    out[11] = threat(fight, fighters, index % 2, fighter.cell) * _HIT


@inlined
def _describe_foe(fight: Any, fighters: Array, slot: int, out: Array) -> None:
    me, foe = fighters[fight.turn], fighters[fight.foes[slot]]
    out[0], out[1] = can_hit(fight, fighters, slot), fight.goes_to[CAST + slot] != NOWHERE and not helps_mates(me)
    out[2] = min(1, blow(foe, me.damage) / (foe.life + foe.shield))
    out[3] = threat(fight, fighters, fight.turn % 2, fight.goes_to[ATTACK + slot]) * _HIT
    out[4] = threatens(fight, foe, me.cell)
    for other in fight.foes:
        out[5] += (me.ability == BLAST and caught_in_blast(fight, fighters[other], foe)) / TEAM_SIZE


@helper
def see(fight: Any, fighters: Array, out: Array, mask: Array) -> None:
    """Fallen fighters are all zeros."""
    out[:] = 0
    me = fighters[fight.turn]
    _describe(fight, fighters, fight.turn, out)
    out[_FIGHTER + me.ability], out[_FOES_AT - 1] = 1, fight.round / MAX_ROUNDS
    for slot in range(TEAM_SIZE):
        if fighters[fight.foes[slot]].life > 0:
            at = _FOES_AT + slot * (_FIGHTER + _FOE_EXTRAS)
            _describe(fight, fighters, fight.foes[slot], out[at:])
            _describe_foe(fight, fighters, slot, out[at + _FIGHTER :])
        if fighters[fight.mates[slot]].life > 0:
            at = _MATES_AT + slot * (_FIGHTER + _MATE_EXTRAS)
            _describe(fight, fighters, fight.mates[slot], out[at:])
            out[at + _FIGHTER] = fight.goes_to[CAST + slot] != NOWHERE and helps_mates(me)
    for move in range(ACTIONS - HOLD):
        cell, at = fight.goes_to[HOLD + move], _MOVES_AT + move * _MOVE
        out[at] = threat(fight, fighters, fight.turn % 2, cell) * _HIT
        out[at + 1] = fight.steps[cell, fighters[fight.foes[0]].cell] * _STEPS
    for action in range(ACTIONS):
        mask[action] = fight.goes_to[action] != NOWHERE
