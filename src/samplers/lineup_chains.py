"""Many Metropolis–Hastings chains over line-ups, towards π ∝ base^β.

They are annealed from the uniform law, with resampling, so that they reach each mode in the right share. Meanwhile
they learn to offer each team the heroes that it tends to hold, which keeps most offers accepted at a large β.
"""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array
from .compiled import Stream, below, kernel, new_stream
from .lineups import Lineups

Scorer = Callable[[Array], Array]

_URN_COPIES = 40  # tickets in an urn for each hero, on average
_UNIFORM_TICKETS = 0.1
_KEPT_SHARE = 0.6  # of the effective number of chains, at each step of β
_SWEEPS_PER_STEP = 2
_MAX_STEPS, MAX_GAP = 200, 100
_HERO_CORRELATION, _SCORE_CORRELATION = 0.04, 0.08


class LineupChains:
    """`log_base` turns scores into the log of what β is a power of. `states` must have a finite one."""

    def __init__(
        self, lineups: Lineups, score: Scorer, log_base: Scorer, states: Array, rng: np.random.Generator
    ) -> None:
        self._lineups, self._score, self._log_base, self._rng = lineups, score, log_base, rng
        self._stream = new_stream(rng)
        self.states, self.scores = states, score(states)
        self._logs = log_base(self.scores)
        self.beta = 0.0
        self.offers = self.accepted = 0
        self._fill_urns()

    def _fill_urns(self) -> None:
        """An urn holds a team's offers as equal tickets. Every hero keeps some, so all line-ups stay in reach."""
        pool, self._urns, self._log_tickets = self._lineups.pool, [], []
        for team in self.states.transpose(1, 0, 2):
            uses = np.bincount(team.ravel(), minlength=pool.max() + 1)[pool]
            shares = _UNIFORM_TICKETS + (1 - _UNIFORM_TICKETS) * len(pool) * uses / max(1, int(uses.sum()))
            tickets = np.ones(pool.max() + 1, int)
            tickets[pool] = np.ceil(_URN_COPIES * shares)
            self._urns.append(pool.repeat(tickets[pool]))
            self._log_tickets.append(np.log(tickets))

    def sweep(self) -> None:
        """Make one offer for each open slot of each chain."""
        count, _, size = self.states.shape
        heroes, flat = np.empty(count, np.int16), self.states.reshape(count, -1)
        for slot in self._lineups.open_slots:
            _draw_tickets(self._urns[slot // size], heroes, self._stream)
            proposals = self._lineups.offer(self.states, np.full(count, slot), heroes)
            scores = self._score(proposals)
            logs, slack = self._log_base(scores), self._rng.standard_exponential((count,))
            self.offers += count
            self.accepted += _accept(
                (flat, self.scores, self._logs),
                (proposals.reshape(count, -1), scores, logs),
                slot,
                self._log_tickets[slot // size],
                self.beta,
                slack,
            )

    def weights(self, beta: float) -> Array:
        """What turns the chains into a sample at another β."""
        return shares((beta - self.beta) * self._logs)

    def anneal(self, goal: float, mean_score: float | None = None) -> None:
        """Move β to `goal`, or only until the mean score reaches `mean_score`."""

        def is_past(beta: float) -> bool:
            return mean_score is not None and bool(goal * (self.weights(beta) @ self.scores - mean_score) > 0)

        def is_too_far(beta: float) -> bool:
            weights = self.weights(beta)
            return bool(1 / (weights @ weights) < _KEPT_SHARE * len(weights))

        for _ in range(_MAX_STEPS):
            beta = last_before(self.beta, goal, lambda beta: is_too_far(beta) or is_past(beta))
            has_arrived = beta == goal or not is_too_far(beta + 1e-3 * (beta - self.beta))
            self._resample(beta)
            if has_arrived:
                return
        self._resample(goal)

    def _resample(self, beta: float) -> None:
        count = len(self.states)
        marks = (np.arange(count) + self._rng.random()) / count
        kept = self._rng.permutation(np.searchsorted(self.weights(beta).cumsum(), marks).clip(max=count - 1))
        self.states, self.scores, self._logs, self.beta = self.states[kept], self.scores[kept], self._logs[kept], beta
        for _ in range(_SWEEPS_PER_STEP):
            self._fill_urns()
            self.sweep()

    def keep(self, count: int) -> None:
        """Go on with the first chains only, and count offers afresh."""
        self.states, self.scores, self._logs = self.states[:count], self.scores[:count], self._logs[:count]
        self.offers = self.accepted = 0

    def sweeps_to_forget(self) -> int:
        """Run until the chains' heroes and scores no longer tell where they were, and return how long that took."""
        states, scores = self.states.copy(), self.scores.copy()
        picks = states[0].size
        for sweeps in range(1, MAX_GAP + 1):
            self.sweep()
            own, by_chance = (_shared_picks(self.states, np.roll(states, shift, axis=0)) for shift in (0, 1))
            spread = self.scores.std() * scores.std()
            covariance = np.mean((self.scores - self.scores.mean()) * (scores - scores.mean()))
            noise = 2 / len(states)  # a law with one line-up in almost every chain
            if (
                own - by_chance <= _HERO_CORRELATION * (picks - by_chance) + noise
                and covariance <= _SCORE_CORRELATION * spread + 1e-18
            ):
                return sweeps
        return MAX_GAP


def shares(log_weights: Array) -> Array:
    weights: Array = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return weights


def _shared_picks(states: Array, others: Array) -> float:
    return float((states[..., None] == others[..., None, :]).any(axis=-1).sum() / len(states))


def last_before(start: float, end: float, is_over: Callable[[float], bool]) -> float:
    """Bisect for the last point from `start` towards `end` that is not over."""
    if not is_over(end):
        return end
    for _ in range(40):
        middle = (start + end) / 2
        start, end = (start, middle) if is_over(middle) else (middle, end)
    return start


@kernel
def _draw_tickets(urn: Array, heroes: Array, stream: Stream) -> None:
    for index in range(len(heroes)):
        heroes[index] = urn[below(stream, len(urn))]


@kernel
def _accept(
    current: tuple[Array, Array, Array],
    proposed: tuple[Array, Array, Array],
    slot: int,
    log_tickets: Array,
    beta: float,
    slack: Array,
) -> int:
    """Each triple is states, scores and log bases. A base of 0 is never taken, whatever the sign of β."""
    states, scores, logs = current
    new_states, new_scores, new_logs = proposed
    accepted = 0
    for chain in range(len(states)):
        hastings = log_tickets[states[chain, slot]] - log_tickets[new_states[chain, slot]]
        if new_logs[chain] > -np.inf and beta * (new_logs[chain] - logs[chain]) + hastings + slack[chain] > 0:
            for place in range(states.shape[1]):
                states[chain, place] = new_states[chain, place]
            scores[chain], logs[chain] = new_scores[chain], new_logs[chain]
            accepted += 1
    return accepted
