"""A share of the games, and how it is played. Any runner can take a share over, given its snapshot."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from ...samplers.cases import CaseBatch
from ..config import TrainConfig
from ..games.batch import GameBatch, Player
from ..games.plain import open_games
from ..policy import Policy
from ..seeds import TRAINING_SEEDS
from ..teacher import as_player
from .advantages import estimate_advantages
from .distributions import distribution
from .module import Agent, pack_observations
from .rollout import (
    ACTION_MASK,
    FRESH,
    MEMORY,
    TEACHER_ACTIONS,
    Episodes,
    Rival,
    Rollout,
    RolloutPlan,
    Samples,
    Snapshot,
    join_samples,
)

_ROWS_IN_CACHE = 1024


class _Dealer:
    """Starts episodes on the plan's cases, and remembers which case each game is playing."""

    def __init__(self, games: GameBatch) -> None:
        self._games = games
        self._cases: CaseBatch | None = None
        self._dealt, self.has_dealt = 0, False
        self.features = np.empty((games.count, 0))
        self.tilted = np.zeros(games.count, bool)

    def refill(self, cases: CaseBatch | None) -> None:
        self._cases, self._dealt = cases, 0
        if cases is not None and not self.features.size:
            self.features = np.zeros((self._games.count, cases.features.shape[1]))

    def deal(self, which: Array, seeds: Array | None = None) -> None:
        self.has_dealt = True
        if self._cases is None:
            self._games.restart(which, seeds=seeds)
            return
        rows = self._dealt + np.arange(which.sum())
        self._dealt += len(rows)
        # If more episodes end than were foreseen, cases are played twice.
        cases, self.features[which], self.tilted[which] = self._cases.take(rows % len(self._cases.cases))
        self._games.restart(which, cases, seeds)


class Share:
    def __init__(self, settings: TrainConfig, module: Agent, index: int) -> None:
        self._settings, self._module, shares = settings, module, max(1, settings.runners)
        self._games = games = open_games(settings, (settings.ppo.envs + index) // shares)
        self._dealer = _Dealer(games)
        self._teacher: Player | None = None
        self._rivals: dict[int, Policy] = {}
        self._stamp: list[int] | None = None  # the seed of the last rollout played here
        longest = settings.ppo.batch // settings.ppo.envs
        self._observations = torch.empty((longest + 1, *games.observations.shape), dtype=module.dtype)
        self._memory = module.blank_memory(games.count)

    def play(self, plan: RolloutPlan) -> Rollout:
        """Play `plan`. The next call overwrites the observations returned: fresh memory is slow to touch."""
        games, dealer, length = self._games, self._dealer, plan.length
        rng = np.random.default_rng((*plan.seed, plan.share))
        if plan.snapshot is not None and plan.snapshot["stamp"] != self._stamp:
            self._restore(plan.snapshot)
        self._stamp = None  # until this rollout is whole
        dealer.refill(plan.cases)
        if plan.rivals:
            self._invite(plan.rivals, rng)
        if not dealer.has_dealt:
            dealer.deal(np.ones(games.count, bool), rng.integers(TRAINING_SEEDS, size=games.count))

        def seen(raw: Array) -> torch.Tensor:
            return torch.from_numpy(plan.normaliser(raw) if plan.normaliser else raw)

        observations = self._observations[: length + 1]
        rewards = np.empty((length, games.count), np.float32)
        ended, cut_short = np.empty((2, length, games.count), bool)
        nobody = np.zeros(games.count, bool)
        last_states, episodes = [self._states(nobody)], [self._episodes(nobody, rewards[0], nobody)]
        actor, rows = self._module.frozen_actor(), []
        for time in range(length):
            row = {Columns.OBS: games.observations.copy()} if plan.normaliser else {}
            if self._memory is not None:
                row |= {MEMORY: self._memory, FRESH: (games.lengths == 0) | (time == 0)}
            inputs, memory = actor(observations[time].copy_(seen(games.observations)), games.masks, self._memory)
            self._memory = None if memory is None else memory.copy()
            rows.append(row | self._choose(inputs, plan, rng))
            rewards[time], terminated, over, successes = games.step(rows[-1][Columns.ACTIONS])
            ended[time], cut_short[time] = over, over & ~terminated
            if over.any():
                last_states.append(self._states(cut_short[time]))
                episodes.append(self._episodes(over, successes, terminated))
                dealer.deal(over)
                if self._memory is not None:
                    self._memory[over] = 0
        observations[length] = seen(games.observations)

        samples, last = self._columns(rows), join_samples(last_states)
        memories = None if self._memory is None else np.concatenate([samples[MEMORY], self._memory])
        values = self._values(observations.flatten(0, 1), memories).reshape(length + 1, -1)
        final_values = np.zeros_like(rewards)
        if cut_short.any():
            final_values[cut_short] = self._values(seen(last[Columns.OBS]), last.get(MEMORY))
        advantages = estimate_advantages(
            rewards, values, ended, final_values, self._settings.ppo.gamma, plan.gae_lambda
        )
        # The driver normalises anew, after it has taken these observations into account.
        samples.setdefault(Columns.OBS, pack_observations(observations[:length].flatten(0, 1)))
        samples |= {Columns.ADVANTAGES: advantages.ravel(), Columns.VALUE_TARGETS: (advantages + values[:-1]).ravel()}
        if self._memory is not None:  # each game's steps must lie together
            order = np.arange(rewards.size).reshape(rewards.shape).T.ravel()
            samples = {key: column[order] for key, column in samples.items()}
        self._stamp = list(plan.seed)
        return Rollout(samples, Episodes.join(episodes), self._snapshot())

    def _snapshot(self) -> Snapshot | None:
        if (episodes := self._games.open_episodes()) is None:
            return None
        dealt = {"features": self._dealer.features.copy(), "tilted": self._dealer.tilted.copy()}
        return {"stamp": self._stamp, "episodes": episodes, "memory": self._memory, **dealt}

    def _restore(self, snapshot: Snapshot) -> None:
        self._games.replay(snapshot["episodes"])
        dealer, self._memory = self._dealer, snapshot["memory"]
        dealer.features, dealer.tilted, dealer.has_dealt = snapshot["features"].copy(), snapshot["tilted"].copy(), True

    def close(self) -> None:
        self._games.close()

    def _states(self, which: Array) -> Samples:
        memory = {} if self._memory is None else {MEMORY: self._memory[which]}
        return {Columns.OBS: self._games.observations[which], **memory}

    def _episodes(self, over: Array, successes: Array, terminated: Array) -> Episodes:
        games, dealer = self._games, self._dealer
        columns = games.returns, successes, dealer.features, dealer.tilted, games.opponents, ~terminated
        return Episodes(*(column[over] for column in columns))

    def _invite(self, rivals: Mapping[int, Rival], rng: np.random.Generator) -> None:
        self._rivals = {name: self._rivals.get(name) or Policy(rival.policy) for name, rival in rivals.items()}
        players = {name: partial(policy.act, rng=rng) for name, policy in self._rivals.items()}
        env: Any = self._games.env
        env.invite(players, {name: rival.chance for name, rival in rivals.items()}, rng)

    def _choose(self, inputs: Array, plan: RolloutPlan, rng: np.random.Generator) -> Samples:
        games = self._games
        if not np.isfinite(inputs).all():
            raise HardmodeError("Training diverged. Lower ppo.learning_rate.")
        choice = {Columns.ACTION_DIST_INPUTS: inputs, Columns.ACTIONS: games.actions.choose(inputs, rng)}
        if games.masks is not None:
            choice[ACTION_MASK] = games.masks.copy()
        if plan.ask_teacher:
            if self._teacher is None:
                self._teacher = as_player(plan.teacher_policy, self._settings)
            choice[TEACHER_ACTIONS] = self._teacher(games)
            if plan.teacher_share:
                led = rng.random(games.count) < plan.teacher_share
                choice[Columns.ACTIONS][led] = choice[TEACHER_ACTIONS][led]
        return choice

    def _columns(self, rows: list[Samples]) -> Samples:
        columns = join_samples(rows)
        policy = distribution(torch.from_numpy(columns.pop(Columns.ACTION_DIST_INPUTS)), self._module.actions)
        columns[Columns.ACTION_LOGP] = policy.log_probability(torch.from_numpy(columns[Columns.ACTIONS])).numpy()
        return columns

    @torch.inference_mode()
    def _values(self, observations: torch.Tensor, memories: Array | None) -> Array:
        columns = {Columns.OBS: observations} | ({} if memories is None else {MEMORY: torch.from_numpy(memories)})
        pieces = zip(*(column.split(_ROWS_IN_CACHE) for column in columns.values()), strict=True)
        values = [self._module.compute_values(dict(zip(columns, piece, strict=True))) for piece in pieces]
        return torch.cat(values).numpy()
