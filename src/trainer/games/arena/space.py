"""Arena's cases: a match-up, a side, dice and a map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....runtime.arrays import Array
from ....runtime.errors import HardmodeError
from ....samplers.cases import CaseSpace
from ....samplers.levels import LevelSpace, as_levels
from ....samplers.lineups import Lineups
from ....samplers.pictures import contact_sheet
from ....samplers.win_models import PairModel
from ...outcomes import OutcomeModel
from . import kernels
from .heroes import TEAM_SIZE, Heroes
from .state import CASE_LENGTH, CELLS, DICE, FIGHTERS, MAX_CELLS, MIN_CELLS, PICKS, SIDE, new_arenas

_MAPS = LevelSpace(MIN_CELLS, MAX_CELLS)
_CHAINS = 512
_TRIALS, _HARD_WINS = 8, (1, 2, 3)
_MAX_CANDIDATES = 50  # for each hard case
_REMEMBERED_FIGHTS, _UPDATES_BETWEEN_FITS, _PAIR_RIDGE = 40_000, 16, 100


def _matchups(picks: Array) -> Array:
    return np.ascontiguousarray(picks, np.int16).reshape(-1, 2, TEAM_SIZE)


@dataclass(frozen=True)
class MatchupOdds:
    """A win model of the agent's fights. Its side term is the agent's edge over the bot."""

    model: PairModel

    def __call__(self, features: Array) -> Array:
        return self.model.log_odds(_matchups(features)) + self.model.side


class ArenaSpace(CaseSpace):
    """The `CaseSpace` of fights. Chains move between match-ups as the double-team sampler does; the rest is uniform."""

    def __init__(self, heroes: Heroes) -> None:
        self.heroes, self._lineups = heroes, Lineups.allowed(heroes.roster, TEAM_SIZE)

    @property
    def outcomes(self) -> OutcomeModel:
        return OutcomeModel(self._fit_odds, _REMEMBERED_FIGHTS, _UPDATES_BETWEEN_FITS)

    def _fit_odds(self, features: Array, wins: Array) -> MatchupOdds:
        from ...matches.pair_fit import fit_pairs

        return MatchupOdds(fit_pairs(_matchups(features), wins, self.heroes.roster, _PAIR_RIDGE))

    def _dressed(self, maps: Array, rng: np.random.Generator) -> Array:
        cases = np.empty((len(maps), CASE_LENGTH), np.int16)
        cases[:, PICKS] = self._lineups.uniform(len(maps), rng).reshape(-1, FIGHTERS)
        cases[:, CELLS:] = maps.reshape(-1, 2 * MAX_CELLS)
        return _rerolled(cases, rng, sides=True)

    def start(self, rng: np.random.Generator) -> Array:
        return self._dressed(_MAPS.test_set(_CHAINS, rng), rng)

    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        maps = _maps(chains)
        drawn = _MAPS.uniform(maps, count, rng)
        chains[:, CELLS:] = maps.reshape(len(chains), -1)
        return self._dressed(drawn, rng)

    def propose(self, cases: Array, rng: np.random.Generator) -> Array:
        proposals = _rerolled(cases, rng, sides=True)
        proposals[:, PICKS] = self._lineups.propose(cases[:, PICKS], rng)
        proposals[:, CELLS:] = _MAPS.propose(_maps(cases), rng).reshape(len(cases), -1)
        return proposals

    def features(self, cases: Array) -> Array:
        return cases[:, PICKS].astype(float)

    def test_set(self, count: int, rng: np.random.Generator) -> Array:
        """Each uniform fight twice, with the agent on either side. The bot so wins half of those that are not drawn."""
        cases = self._dressed(_MAPS.test_set(-(-count // 2), rng), rng).repeat(2, axis=0)
        cases[1::2, PICKS] = np.roll(cases[1::2, PICKS], TEAM_SIZE, axis=1)
        cases[1::2, SIDE] ^= 1
        return cases[:count]

    def hard_set(self, count: int, rng: np.random.Generator) -> Array:
        """Fights that the bot, in the agent's place, won one to three times in eight. They get new dice."""
        chains, found = self.start(rng), []
        for _ in range(_MAX_CANDIDATES):
            cases = self.uniform(chains, count, rng)
            wins = sum(self.bot_wins(_rerolled(cases, rng)) for _ in range(_TRIALS))
            found.append(cases[np.isin(wins, _HARD_WINS)])
            if sum(map(len, found)) >= count:
                break
        if not sum(map(len, found)):
            raise HardmodeError("With this roster the bot never or always wins a given fight, so none counts as hard.")
        return np.concatenate(found)[:count]

    def rerolled(self, cases: Array, rng: np.random.Generator) -> Array:
        return _rerolled(cases, rng)

    def bot_wins(self, cases: Array) -> Array:
        """With the bot in the agent's place too."""
        arenas, every = new_arenas(len(cases)), np.arange(len(cases))
        kernels.start(arenas, every, cases, self.heroes.stats)
        kernels.let_bot_play(arenas, every, True)
        return np.asarray(arenas.fights["result"] == cases[:, SIDE])

    def picture(self, cases: Array) -> Array:
        return contact_sheet(_maps(cases))

    def case(self, ours: list[Any], theirs: list[Any], seed: int = 0) -> Array:
        """A fight between heroes given by name or position; `seed` draws the map, the side and the dice."""
        (case,) = self.test_set(1, np.random.default_rng(seed))
        if (len(ours), len(theirs)) != (TEAM_SIZE, TEAM_SIZE):
            raise HardmodeError(f"Each team needs {TEAM_SIZE} heroes, not {len(ours)} and {len(theirs)}.")
        case[PICKS] = Lineups.allowed(self.heroes.roster, TEAM_SIZE, [ours, theirs]).template.ravel()
        return np.asarray(case)

    def checked(self, cases: Any) -> Array:
        given = np.asarray(cases)
        is_shaped = given.dtype == np.int16 and given.shape[1:] == (CASE_LENGTH,)
        if not (
            is_shaped
            and (given[:, PICKS].view(np.uint16) < len(self.heroes.roster)).all()
            and not (given[:, SIDE] >> 1).any()
        ):
            raise HardmodeError("An arena case must come from `env.unwrapped.space.case(ours, theirs)`.")
        as_levels(_maps(given), MAX_CELLS)
        return np.ascontiguousarray(given)


def _maps(cases: Array) -> Array:
    return cases[:, CELLS:].reshape(-1, MAX_CELLS, 2).copy()


def _rerolled(cases: Array, rng: np.random.Generator, sides: bool = False) -> Array:
    cases = cases.copy()
    cases[:, DICE] = rng.integers(2**15, size=(len(cases), 2))
    if sides:
        cases[:, SIDE] = rng.integers(2, size=len(cases))
    return cases
