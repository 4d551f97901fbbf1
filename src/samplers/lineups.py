"""The teams or match-ups that a roster, bans and locked picks allow, and the move between them.

A batch is int16 (count, 2, size). Locked picks fill the first slots of their team. Order within a team means nothing.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Self

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from .compiled import Stream, below, kernel, new_stream
from .rosters import MAX_TEAM_SIZE, Hero, Roster


@dataclass(frozen=True, eq=False)
class Lineups:
    template: Array  # (2, size), with the fixed picks in place
    open_slots: Array  # into the flattened template
    pool: Array  # heroes that may fill them

    @classmethod
    def allowed(
        cls, roster: Roster, size: int, locks: Sequence[Sequence[Hero]] = ((), ()), bans: Sequence[Hero] = ()
    ) -> Self:
        """With locks for one team only, that team stands alone, against average heroes."""
        size = require_whole("size", size, 1, MAX_TEAM_SIZE)
        locked, banned = [roster.positions(team, "locked picks") for team in locks], set(roster.positions(bans, "bans"))
        uses = Counter([*banned, *(hero for team in locked for hero in team)])
        if repeated := [roster.names[hero] for hero, count in uses.items() if count > 1]:
            raise HardmodeError(f"'{repeated[0]}' is picked twice, or both picked and banned. Keep one.")
        if max(map(len, locked)) > size:
            raise HardmodeError(f"{max(map(len, locked))} picks do not fit a team of {size}.")
        template = np.full((2, size), len(roster), np.int16)
        for team, picks in enumerate(locked):
            template[team, : len(picks)] = picks
        slots = [team * size + slot for team, picks in enumerate(locked) for slot in range(len(picks), size)]
        pool = np.array([hero for hero in range(len(roster)) if hero not in uses], np.int16)
        if len(pool) < len(slots):
            raise HardmodeError(
                f"The roster is too small: {len(roster)} heroes, less {len(banned)} bans, cannot fill "
                f"{len(locked) * size} places. Ban fewer, or use smaller teams."
            )
        return cls(template, np.array(slots, np.int64), pool)

    @property
    def _open_counts(self) -> list[int]:
        return [int((self.open_slots // self.template.shape[1] == team).sum()) for team in range(2)]

    @property
    def count(self) -> int:
        first, second = self._open_counts
        return comb(len(self.pool), first) * comb(len(self.pool) - first, second)

    def every(self) -> Array:
        (first, second), pool = self._open_counts, self.pool.tolist()
        states = np.tile(self.template.ravel(), (self.count, 1))
        states[:, self.open_slots] = [
            ours + theirs
            for ours in combinations(pool, first)
            for theirs in combinations([hero for hero in pool if hero not in ours] if second else (), second)
        ]
        return states.reshape(-1, *self.template.shape)

    def uniform(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        states = np.tile(self.template.ravel(), (count, 1))
        _deal(states, self.open_slots, self.pool.copy(), new_stream(rng))
        return states.reshape(count, *self.template.shape)

    def checked(self, states: Array, shape: tuple[int, ...]) -> Array:
        """Stored line-ups, as kernels may trust them."""
        if states.shape[1:] != shape or not np.isin(states, [*self.pool, *self.template.ravel()]).all():
            raise HardmodeError("The stored line-ups are not from this roster. Use the roster that the run began with.")
        return states.astype(np.int16)

    def offer(self, states: Array, slots: Array, heroes: Array) -> Array:
        """Put a hero of the pool in an open slot of each state. If it was playing, the two heroes change places.

        Offering the displaced hero for the same slot undoes the move, and it works with no hero on the bench.
        """
        proposals = states.copy()
        _offer(proposals.reshape(len(states), -1), slots, heroes)
        return proposals

    def propose(self, states: Array, rng: np.random.Generator) -> Array:
        """A symmetric proposal."""
        return self.offer(states, rng.choice(self.open_slots, len(states)), rng.choice(self.pool, len(states)))


@kernel
def _deal(states: Array, slots: Array, deck: Array, stream: Stream) -> None:
    for state in states:
        for dealt in range(len(slots)):
            chosen = dealt + below(stream, len(deck) - dealt)
            deck[dealt], deck[chosen] = deck[chosen], deck[dealt]
            state[slots[dealt]] = deck[dealt]


@kernel
def _offer(states: Array, slots: Array, heroes: Array) -> None:
    for index, state in enumerate(states):
        displaced = state[slots[index]]
        for other in range(len(state)):
            state[other] = displaced if state[other] == heroes[index] else state[other]
        state[slots[index]] = heroes[index]
