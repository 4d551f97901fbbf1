"""Scores on fixed cases that training never sees. They do not depend on the run's seed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..runtime.arrays import Array
from .config import DIP_EPISODES, TrainConfig
from .episode_limits import EpisodeLimit
from .games.batch import GameBatch, Player
from .games.catalog import Game, find_game
from .games.plain import open_games
from .scores import Outcomes, ScoreMeaning
from .seeds import TRAINING_SEEDS, Purpose

if TYPE_CHECKING:
    from .policy import Policy

_COMPILED_GAMES_AT_ONCE = 256
_PLAIN_GAMES_AT_ONCE = 25


class Evaluator:
    """A test case is a case of the game's own kind or, in a game without those, a seed."""

    def __init__(self, config: TrainConfig, needs_hard_cases: bool = False) -> None:
        self._config = config = config.as_scored()
        self._settings = config.evaluation
        count = max(self._settings.episodes, self._settings.curve_episodes)
        self.game = find_game(config)
        self.space = self.game.cases
        at_once = _COMPILED_GAMES_AT_ONCE if self.game.is_compiled else min(config.ppo.envs, _PLAIN_GAMES_AT_ONCE)
        self.games = open_games(config, at_once, self.game)
        self.meaning, self.limit = ScoreMeaning(config), EpisodeLimit(config, self.games.time_limit)
        rng = np.random.default_rng(Purpose.TEST_CASES)
        self.test_cases = TRAINING_SEEDS + np.arange(count) if self.space is None else self.space.test_set(count, rng)
        self._background = ThreadPoolExecutor(1)  # the hard set takes seconds, which can pass while libraries load
        is_early = needs_hard_cases and self.game.is_compiled  # users' code is never called from another thread
        self._early = self._background.submit(self._draw_hard_cases) if is_early else None

    def _draw_hard_cases(self) -> Array | None:
        return self.game.hard_set(self._settings.hard_episodes, np.random.default_rng(Purpose.HARD_CASES))

    @cached_property
    def hard_cases(self) -> Array | None:
        return self._draw_hard_cases() if self._early is None else self._early.result()

    def player(self, policy: Policy, rollout: int = 0) -> Player:
        sampled = self._settings.sample_actions
        return policy.player(np.random.default_rng((Purpose.SCORING, rollout)) if sampled else None)

    def play_at_random(self) -> Outcomes:
        rng = np.random.default_rng(Purpose.SCORING)
        return self.play(
            lambda games: games.actions.random(games.count, games.masks, rng), self.test_cases[:DIP_EPISODES]
        )

    def play_sets(self, player: Player, episodes: int | None = None, game: Game | None = None) -> dict[str, Outcomes]:
        """Play the test set and any hard set, which are named by their scores. `game` is another version of it."""
        games = None if game is None else open_games(self._config, self.games.count, game)
        sets = {"score": self.test_cases[: episodes or self._settings.episodes], "hard_score": self.hard_cases}
        return {name: self.play(player, cases, games) for name, cases in sets.items() if cases is not None}

    def seeds(self, cases: Array, places: Array) -> Array:
        """What the games of these cases are reset with."""
        return cases if self.space is None or self._config.cases.sampler == "seeds" else TRAINING_SEEDS + places

    def play(
        self,
        player: Player,
        cases: Array,
        games: GameBatch | None = None,
        *,
        places: Array | None = None,
        rollout: int = 0,
    ) -> Outcomes:
        """Play each case once, to its end. Another `rollout` starts the same episodes and gives them other luck.

        A case's place in its set seeds its game; `places` keeps those of a part of a set.
        """
        games, limit = games or self.games, self.limit
        seeds = self.seeds(cases, np.arange(len(cases)) if places is None else places)
        if rollout and self.space is not None:
            cases = self.space.rerolled(cases, np.random.default_rng((Purpose.SCORING, rollout)))
        returns, successes = np.full((2, len(cases)), np.nan)
        cut, returns_if_cut = np.zeros(len(cases), bool), np.zeros(games.count)
        playing = np.zeros(games.count, int)  # indices past the last case are fillers, and are not scored
        over, started, finished = np.ones(games.count, bool), 0, 0
        while finished < len(cases):
            if over.any():
                playing[over] = started + np.arange(over.sum())
                started += int(over.sum())
                dealt = playing[over] % len(cases)
                games.restart(over, None if self.space is None else cases[dealt], seeds[dealt])
                if rollout:
                    games.change_luck(over, np.column_stack([seeds[dealt], np.full(len(dealt), rollout)]))
                games.idle = playing >= len(cases)
            step = games.step(player(games))
            np.copyto(returns_if_cut, games.returns, where=games.lengths == limit.counted_steps)
            over = step.ended | (games.lengths >= limit.steps)
            if (scored := over & ~games.idle).any():
                at, ended = playing[scored], step.ended[scored]
                returns[at] = np.where(ended, games.returns[scored], returns_if_cut[scored])
                successes[at] = np.where(ended | limit.judges_cut_episodes, step.successes[scored], np.nan)
                cut[at] = ~ended
                limit.observe(games.lengths[scored], ended)
                finished += len(at)
        self.meaning.observe(successes)
        return Outcomes(returns, successes, cut, self.meaning)

    def play_one(self, player: Player, case: Array, place: int) -> Outcomes:
        with closing(open_games(self._config, 1, self.game)) as games:
            return self.play(player, case[None], games, places=np.array([place]))

    def film(self, player: Player, case: Array, place: int, most_frames: int) -> tuple[list[Array | str], Outcomes]:
        """Play one case in a game that renders. Return its first frames, and its last."""
        frames: list[Array | str] = []

        def filming(games: GameBatch) -> Array:
            frames.extend([games.frame(0)] if len(frames) < most_frames else [])
            return player(games)

        with closing(open_games(self._config, 1, self.game, rendered=True)) as games:
            outcomes = self.play(filming, case[None], games, places=np.array([place]))
            return [*frames, games.frame(0)], outcomes

    def close(self) -> None:
        self._background.shutdown()
        self.games.close()
