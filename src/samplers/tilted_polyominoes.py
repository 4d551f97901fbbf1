"""Polyominoes under a user's weight. Its mixing time is unknown, so pilot runs set the step, burn-in and thinning."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .board import new_board
from .diagnostics import effective_sample_size
from .sweeps import measure, scramble, start_chains
from .tilted import LogWeight, metropolis

_CHAINS = 64
_PILOT_DRAWS = 64
_LONGEST_PILOT_TIME = 4  # in draws: a pilot measures only autocorrelation times far below its own length
_MAX_STEPS_BETWEEN_DRAWS = 1024
_TARGET_ACCEPTANCE = 0.4


class _Chains:
    def __init__(self, size: int, log_weight: LogWeight, rng: np.random.Generator) -> None:
        self.board = new_board(size)
        self.shapes = start_chains(self.board, np.full(_CHAINS, size), rng)
        self.most_moves = 8.0
        self._log_weight = log_weight
        self._rng = rng

    def advance(self, steps: int) -> tuple[Array, float]:
        return metropolis(self.shapes, self._propose, self._checked_log_weight, steps, self._rng)

    def _propose(self, shapes: Array, rng: np.random.Generator) -> Array:
        return scramble(self.board, shapes, round(self.most_moves), rng)

    def _checked_log_weight(self, shapes: Array) -> Array:
        values = np.asarray(self._log_weight(shapes), float)
        if values.shape != (len(shapes),):
            raise HardmodeError(
                f"log_weight must return one number per shape: it gave shape {values.shape} for {len(shapes)} shapes."
            )
        if not (values < np.inf).all():
            raise HardmodeError("log_weight returned NaN or +inf. Return a number, or -inf to forbid a shape.")
        return values


def _pilot(chains: _Chains, steps: int) -> float:
    """Tune the step. Return the longest autocorrelation time in draws, or inf if a forbidden shape was met."""
    traces = []
    for _ in range(_PILOT_DRAWS):
        log_weights, acceptance = chains.advance(steps)
        traces.append(np.column_stack([measure(chains.board, chains.shapes), log_weights]))
        allowed = np.flatnonzero(log_weights > -np.inf)
        if len(allowed):  # chains that still look for an allowed shape join those that found one
            chains.shapes[log_weights == -np.inf] = chains.shapes[np.resize(allowed, _CHAINS - len(allowed))]
        tuned = chains.most_moves * np.exp(acceptance - _TARGET_ACCEPTANCE)
        chains.most_moves = float(np.clip(tuned, 4, 4 * chains.shapes.shape[1]))
    by_statistic = np.transpose(traces)
    if np.isinf(by_statistic).any():
        return np.inf
    times = [trace.size / effective_sample_size(trace) for trace in by_statistic]
    return float(np.nanmax([*times, 1]))


def draw_tilted(size: int, count: int, log_weight: LogWeight, rng: np.random.Generator) -> Iterator[Array]:
    """Yield batches of shapes, `count` in all. The step is frozen after the pilots, so the law is exact."""
    chains = _Chains(size, log_weight, rng)
    steps = 1
    while (time := _pilot(chains, steps)) > _LONGEST_PILOT_TIME:
        steps *= 2
        if steps > _MAX_STEPS_BETWEEN_DRAWS:
            problem = "found no shape that log_weight allows" if time == np.inf else "do not mix under log_weight"
            raise HardmodeError(f"The chains {problem}. Use a gentler weight that rises towards the shapes you want.")
    for drawn in range(0, count, _CHAINS):
        chains.advance(ceil(2 * time * steps))
        yield chains.shapes[: count - drawn].copy()
