"""The rules, the bot and the view, over batches of fights."""

from ....runtime.arrays import Array
from ....samplers.compiled import kernel
from .bot import choose
from .rules import act, begin
from .sight import see
from .state import FIGHTERS, GOING_ON, Arenas


@kernel
def start(arenas: Arenas, which: Array, cases: Array, stats: Array) -> None:
    for index, game in enumerate(which):
        begin(arenas.fights[game], arenas.fighters[game], cases[index], stats)


@kernel
def play(arenas: Arenas, which: Array, actions: Array) -> None:
    for index, game in enumerate(which):
        if arenas.fights[game].result == GOING_ON:
            act(arenas.fights[game], arenas.fighters[game], actions[index])


@kernel
def let_bot_play(arenas: Arenas, which: Array, for_both_teams: bool) -> None:
    """Until it is the agent's turn, or to the end."""
    for game in which:
        fight, fighters = arenas.fights[game], arenas.fighters[game]
        while fight.result == GOING_ON and (for_both_teams or fight.turn % 2 != fight.side):
            act(fight, fighters, choose(fight, fighters))


@kernel
def ask_bot(arenas: Arenas, actions: Array) -> None:
    for game in range(len(actions)):
        actions[game] = choose(arenas.fights[game], arenas.fighters[game])


@kernel
def observe(arenas: Arenas, which: Array, observations: Array, masks: Array) -> None:
    for game in which:
        see(arenas.fights[game], arenas.fighters[game], observations[game], masks[game])


@kernel
def measure_leads(arenas: Arenas, leads: Array) -> None:
    """The agent's team's strength less the other's, from −1 to 1. Half is for standing, and half for life."""
    for game in range(len(leads)):
        leads[game] = 0
        for index, fighter in enumerate(arenas.fighters[game]):
            strength = ((fighter.life > 0) + fighter.life / fighter.health) / FIGHTERS
            leads[game] += strength if index % 2 == arenas.fights[game].side else -strength
