"""Scores on fixed cases that training never sees. They do not depend on the run's seed."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .config import DIP_EPISODES, TrainConfig
from .games.batch import GameBatch
from .games.catalog import Game, find_game
from .seeds import TRAINING_SEEDS, Purpose

if TYPE_CHECKING:
    from .policy import Policy

HARD_CASES = 2000
_NATIVE_GAMES_AT_ONCE = 256
_PLAIN_GAMES_AT_ONCE = 10

Player = Callable[[GameBatch], Array]


class Outcomes(NamedTuple):
    returns: Array
    successes: Array

    def score(self, first: int | None = None) -> float:
        """The success rate where the game reports one, else the mean return."""
        if np.isnan(self.successes).all():
            return float(self.returns[:first].mean())
        return float(np.nan_to_num(self.successes[:first]).mean())


class Evaluator:
    """A test case is a case of the game's own kind or, in a game without those, a seed."""

    def __init__(self, config: TrainConfig) -> None:
        self._config, self._settings = config, config.evaluation
        count = max(self._settings.episodes, self._settings.curve_episodes)
        self._space = find_game(config.game).cases
        self._games = GameBatch(config, _NATIVE_GAMES_AT_ONCE if self._space else _PLAIN_GAMES_AT_ONCE)
        self._background = ThreadPoolExecutor(1)  # the hard set takes a second, which can pass while RLlib loads
        self._hard_cases: Future[Array] | None = None
        if self._space is None:
            self.test_cases = TRAINING_SEEDS + np.arange(count)
        else:
            self.test_cases = self._space.test_set(count, np.random.default_rng(Purpose.TEST_CASES))
            rng = np.random.default_rng(Purpose.HARD_CASES)
            self._hard_cases = self._background.submit(self._space.hard_set, HARD_CASES, rng)

    @property
    def hard_cases(self) -> Array | None:
        return None if self._hard_cases is None else self._hard_cases.result()

    def player(self, policy: "Policy") -> Player:
        rng = np.random.default_rng(Purpose.SCORING) if self._settings.sample_actions else None
        return lambda games: games.actions.choose(policy.action_inputs(games.observations, games.masks), rng)

    def random_score(self) -> float:
        rng = np.random.default_rng(Purpose.SCORING)
        return self.play(
            lambda games: games.actions.random(games.count, games.masks, rng), self.test_cases[:DIP_EPISODES]
        ).score()

    def both_scores(self, player: Player, game: Game | None = None) -> tuple[float, float | None]:
        """On the test set and on the hard set; in another version of the game, if one is given."""
        games = None if game is None else GameBatch(self._config, self._games.count, game)
        score = self.play(player, self.test_cases[: self._settings.episodes], games).score()
        return score, None if self.hard_cases is None else self.play(player, self.hard_cases, games).score()

    def play(self, player: Player, cases: Array, games: GameBatch | None = None) -> Outcomes:
        """Play each case once, to its end."""
        games = games or self._games
        outcomes = Outcomes(*np.full((2, len(cases)), np.nan))
        playing = np.zeros(games.count, int)  # indices past the last case are fillers, and are not scored
        over, started, finished = np.ones(games.count, bool), 0, 0
        while finished < len(cases):
            if over.any():
                playing[over] = started + np.arange(over.sum())
                started += int(over.sum())
                dealt = cases[playing[over] % len(cases)]
                games.restart(over, **{"seeds" if self._space is None else "cases": dealt})
            step = games.step(player(games))
            over = step.ended | (games.lengths >= self._settings.max_steps)
            scored = over & (playing < len(cases))
            outcomes.returns[playing[scored]] = games.returns[scored]
            outcomes.successes[playing[scored]] = step.successes[scored]
            finished += int(scored.sum())
        return outcomes

    def close(self) -> None:
        self._background.shutdown()
        self._games.env.close()


def handover_dip(random_score: float, clone_score: float, later_scores: list[float]) -> float | None:
    """The largest fall below the clone's score, as a share of its gain over random play; None if it gained nothing."""
    gain = clone_score - random_score
    return max(0.0, clone_score - min(later_scores)) / gain if gain > 0 and later_scores else None
