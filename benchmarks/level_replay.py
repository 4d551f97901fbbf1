"""Prioritised level replay (Jiang, Grefenstette and Rocktäschel, 2021) in place of hardmode's curriculum.

The form for endless levels: a buffer of 4,000, replayed half of the time, by rank of score and by staleness.
"""

from collections import defaultdict

import numpy as np
import torch

from hardmode.samplers.cases import CaseBatch
from hardmode.trainer.evaluation import Evaluator
from hardmode.trainer.ppo.algorithm import HardmodePPO, HardmodePPOConfig
from hardmode.trainer.ppo.runner import ArrayEnvRunner
from hardmode.trainer.ppo.shares import Share

BUFFER, REPLAY_SHARE, STALENESS = 4000, 0.5, 0.1
SCORES = {"value_l1": np.abs, "positive_value_loss": lambda advantages: advantages.clip(min=0)}


class TicketShare(Share):
    """Marks each step with the ticket of its episode, which travels as the case's only feature."""

    def _choose(self, inputs, plan, rng):
        return super()._choose(inputs, plan, rng) | {"ticket": self._dealer.features[:, 0].astype(int)}


class TicketRunner(ArrayEnvRunner):
    share_class = TicketShare


class ReplayPPO(HardmodePPO):
    def setup(self, config):
        super().setup(config)
        self.rng, self.tickets, self.issued = np.random.default_rng(self.settings.seed), {}, 0
        self.buffer, self.totals = {}, defaultdict(lambda: np.zeros(2))  # buffer: level → (score, update last played)

    def chances(self):
        scores, played = np.array(list(self.buffer.values())).T
        by_rank = (1 + np.argsort(np.argsort(-scores))) ** (-1 / self.config.temperature)
        by_age = self._updates - played
        return (1 - STALENESS) * by_rank / by_rank.sum() + STALENESS * by_age / by_age.sum()

    def _play(self, lesson):
        assert self.served is not None
        cases, replayed = self.served.cases.copy(), np.zeros(len(self.served.cases), bool)
        if len(self.buffer) >= BUFFER // 2:
            replayed, levels = self.rng.random(len(cases)) < REPLAY_SHARE, list(self.buffer)
            chosen = self.rng.choice(len(levels), replayed.sum(), p=self.chances())
            cases[replayed] = [np.frombuffer(levels[at], cases.dtype).reshape(-1, 2) for at in chosen]
        tickets, self.issued = self.issued + np.arange(len(cases)), self.issued + len(cases)
        self.tickets |= {ticket: case.tobytes() for ticket, case in zip(tickets.tolist(), cases, strict=True)}
        self.served = CaseBatch(cases, tickets[:, None].astype(float), replayed)
        rollout = super()._play(lesson)
        self.score_episodes(rollout.samples.pop("ticket"), rollout.samples["advantages"], rollout.episodes)
        return rollout

    def score_episodes(self, tickets, advantages, episodes):
        names, which = np.unique(tickets, return_inverse=True)
        sums = np.column_stack([np.bincount(which, SCORES[self.config.score](advantages)), np.bincount(which)])
        for ticket, total in zip(names.tolist(), sums, strict=True):
            self.totals[ticket] += total
        for ticket in episodes.features[:, 0].astype(int).tolist():
            if ticket in self.totals:
                total, steps = self.totals.pop(ticket)
                self.buffer[self.tickets[ticket]] = total / steps, self._updates
        self.buffer = dict(sorted(self.buffer.items(), key=lambda entry: -entry[1][0])[:BUFFER])
        self.tickets = {ticket: level for ticket, level in self.tickets.items() if ticket > self.issued - 50_000}


def train_with_replay(config, score, temperature, points):
    """Return rows of (steps, score, hard score). `config` must ask for uniform levels."""
    torch.set_num_threads(1)
    settings = HardmodePPOConfig(ReplayPPO).from_settings(config)
    settings.env_runner_cls, settings.score, settings.temperature = TicketRunner, score, temperature
    algorithm, evaluator, curve = settings.build_algo(), Evaluator(config), []
    for point in range(1, points + 1):
        while algorithm.steps < config.steps * point / points:
            algorithm.train()
        sets = evaluator.play_sets(evaluator.player(algorithm.current_policy()))
        curve.append((algorithm.steps, sets["score"].score(), sets["hard_score"].score()))
    algorithm.stop()
    return np.array(curve)
