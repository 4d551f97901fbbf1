"""The thesis's own chains: its bounds on their mixing times, beside what they really do."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations, islice
from math import ceil, comb, exp, log, log10
from typing import Any

import numpy as np
from scipy.signal import correlate
from scipy.special import expit

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from . import thesis_chain
from .diagnostics import effective_sample_size
from .tilted import metropolis

ALPHA = -1 / log(max(np.roots([1, 0, 0, 1, -1]).real))  # a polyomino of n cells can be peeled at a cost of α ln n
EPSILON = 0.01
SCORE_RANGE = (0.1, 0.9)  # as the thesis bounds its network's output
MAX_SIZE, MAX_STEPS = 400, 10_000_000
_GROWTH = 4.65  # there are fewer than this to the power n fixed polyominoes of n cells (Klarner and Rivest)
_EXACT_SIZE, _EXACT_HEROES, _EXACT_TEAM = 6, 8, 2
_CHAINS, _MOST_RECORDS, _OVERLAPS = 4, 20_000, 400

Moves = Callable[[Any], dict[Any, float]]  # from a state, the chance of going to each other one


@dataclass(frozen=True)
class Mixing:
    figures: dict[str, Any]
    statistic: str
    thinning: int  # steps between the columns of `trace`
    trace: Array  # (chains, records)
    distance: str
    distances: Array  # rows of (step, mean distance from the start)


def overlap_distance(first: Array, second: Array) -> int:
    """The fewest cells of one shape that the other leaves uncovered, over all shifts."""
    grids = []
    for cells in (first - first.min(axis=0), second - second.min(axis=0)):
        grids.append(np.zeros(cells.max(axis=0) + 1))
        grids[-1][*cells.T] = 1
    return len(first) - round(float(correlate(*grids).max()))


def log10_polyomino_bound(size: int) -> float:
    """Proposition 25: 14 n^(4⌈α ln n⌉ + 12) (ln a_n + ln 1/ε)."""
    return log10(14 * (size * log(_GROWTH) - log(EPSILON))) + (4 * ceil(ALPHA * log(size)) + 12) * log10(size)


def lineup_bound(heroes: int, size: int, teams: int) -> float | None:
    """Propositions 28 and 29, as printed; None where their condition on the roster fails."""
    if size**2 > heroes - (2 * size if teams == 2 else 0):
        return None
    ratio = SCORE_RANGE[1] / SCORE_RANGE[0]
    log_states = sum(log(comb(heroes - team * size, size)) for team in range(teams))
    return float(ratio**3 * teams * size * (heroes - size) * exp(4 * teams) * (log_states + log(ratio / EPSILON)))


def exact_mixing(start: Any, moves: Moves, weight: Callable[[Any], float] = lambda _: 1) -> dict[str, float]:
    """The spectral gap and the worst mixing time of the lazy chain, which is the one that the bounds are about."""
    states, rows, entries = [start], {start: 0}, []
    for state in states:
        for other, chance in moves(state).items():
            if other not in rows:
                rows[other] = len(states)
                states.append(other)
            entries.append((rows[state], rows[other], chance / 2))
    matrix = np.zeros((len(states),) * 2)
    for row, column, chance in entries:
        matrix[row, column] += chance
    matrix += np.diag(1 - matrix.sum(axis=1))
    law = np.array(list(map(weight, states))) / sum(map(weight, states))
    gap = 1 - np.linalg.eigvalsh(np.sqrt(law[:, None] / law) * matrix)[-2]
    power, steps = matrix, 1
    while abs(power - law).sum(axis=1).max() / 2 > EPSILON:
        power, steps = power @ matrix, steps + 1
    return {"states": len(states), "spectral_gap": float(gap), "mixing_steps": steps}


def _shape_moves(shape: tuple[tuple[int, int], ...]) -> dict[Any, float]:
    chances: dict[Any, float] = {}
    others = list(thesis_chain.neighbours(thesis_chain.from_cells(shape)))
    for other in others:
        cells = np.array(thesis_chain.to_cells(other))
        key = tuple(sorted(map(tuple, (cells - cells.min(axis=0)).tolist())))
        chances[key] = chances.get(key, 0) + 1 / max(len(others), sum(thesis_chain.count_moves(other)[1]))
    return chances


def _measured(trace: Array, thinning: int) -> dict[str, Any]:
    """The first half of each chain is dropped as burn-in."""
    later = trace[:, trace.shape[1] // 2 :]
    effective = effective_sample_size(later)
    return {"autocorrelation_steps": thinning * later.size / effective, "effective_samples": effective}


def _line(size: int) -> tuple[tuple[int, int], ...]:
    return tuple((x, 0) for x in range(size))


def polyomino_mixing(size: int, steps: int, seed: int) -> Mixing:
    """Four chains, each from a line."""
    size, steps = require_whole("size", size, 3, MAX_SIZE), require_whole("steps", steps, 100, MAX_STEPS)
    thinning, traces, distances = -(-steps // _MOST_RECORDS), [], []
    measured_at = set(np.geomspace(1, steps // thinning, _OVERLAPS).astype(int).tolist())
    for chain in range(_CHAINS):
        shapes = thesis_chain.run(thesis_chain.from_cells(_line(size)), random.Random(seed * _CHAINS + chain))
        traces.append(trace := list[float]())
        distances.append(apart := list[int]())
        for shape in islice(shapes, thinning - 1, steps, thinning):
            trace.append(float((cells := np.array(thesis_chain.to_cells(shape))).var(axis=0).sum()))
            if len(trace) in measured_at:
                apart.append(overlap_distance(np.array(_line(size)), cells))
    small = min(size, _EXACT_SIZE)
    exact = {"size": small, "log10_bound": log10_polyomino_bound(small), **exact_mixing(_line(small), _shape_moves)}
    figures = {"log10_bound": log10_polyomino_bound(size), **_measured(np.array(traces), thinning), "exact": exact}
    curve = np.column_stack([thinning * np.array(sorted(measured_at)), np.mean(distances, axis=0)])
    return Mixing(figures, "squared radius", thinning, np.array(traces), "overlap distance", curve)


def _scores(strengths: Array, picks: Array, size: int) -> Array:
    """A made-up win chance within `SCORE_RANGE`, for rows of one team or two."""
    lead = strengths[picks[..., :size]].sum(axis=-1) - strengths[picks[..., size:]].sum(axis=-1)
    return np.asarray(SCORE_RANGE[0] + (SCORE_RANGE[1] - SCORE_RANGE[0]) * expit(lead))


def _exact_lineups(teams: int, strengths: Array) -> dict[str, Any]:
    size, heroes = _EXACT_TEAM, _EXACT_HEROES

    def score(picks: tuple[int, ...]) -> float:
        return float(_scores(strengths, np.array(picks), size))

    def swaps(picks: tuple[int, ...]) -> Iterable[tuple[int, ...]]:
        for slot, hero in ((slot, hero) for slot in range(len(picks)) for hero in range(heroes) if hero not in picks):
            new = (*picks[:slot], hero, *picks[slot + 1 :])
            yield (*sorted(new[:size]), *sorted(new[size:]))

    def moves(picks: tuple[int, ...]) -> dict[Any, float]:
        others = list(swaps(picks))
        return {other: min(1, score(other) / score(picks)) / len(others) for other in others}

    start = next(combinations(range(heroes), teams * size))
    return {"heroes": heroes, "size": size, **_bounds(heroes, size, teams), **exact_mixing(start, moves, score)}


def _bounds(heroes: int, size: int, teams: int) -> dict[str, float | None]:
    """Theorem 27 needs the length of the longest path too, which the printed bound leaves out."""
    bound = lineup_bound(heroes, size, teams)
    return {"log10_bound": bound and log10(bound), "log10_corrected_bound": bound and log10(bound * teams * size)}


def lineup_mixing(heroes: int, size: int, teams: int, steps: int, seed: int) -> Mixing:
    """The chain that swaps a hero for one on the bench, with π ∝ score."""
    heroes, size = require_whole("heroes", heroes, 2, 2000), require_whole("size", size, 1, 50)
    steps, playing, rng = require_whole("steps", steps, 100, MAX_STEPS), teams * size, np.random.default_rng(seed)
    if heroes <= playing:
        raise HardmodeError(f"This chain needs a hero on the bench: give more than {playing} heroes.")
    strengths, chains = rng.normal(0, 0.5, max(heroes, _EXACT_HEROES)), np.arange(16 * _CHAINS)

    def swap(orders: Array, rng: np.random.Generator) -> Array:
        slots, bench = rng.integers(playing, size=len(chains)), rng.integers(playing, heroes, len(chains))
        swapped = orders.copy()
        swapped[chains, slots], swapped[chains, bench] = orders[chains, bench], orders[chains, slots]
        return swapped

    thinning, orders, trace, distances = (
        -(-steps // _MOST_RECORDS),
        np.tile(np.arange(heroes), (len(chains), 1)),
        [],
        [],
    )
    for step in range(thinning, steps + 1, thinning):
        logs, _ = metropolis(
            orders, swap, lambda all_: np.log(_scores(strengths, all_[:, :playing], size)), thinning, rng
        )
        trace.append(np.exp(logs))
        distances.append((step, (orders[:, :playing] // size != np.arange(playing) // size).sum(axis=1).mean()))
    figures = _bounds(heroes, size, teams) | _measured(np.transpose(trace), thinning)
    figures["exact"] = _exact_lineups(teams, strengths)
    return Mixing(figures, "score", thinning, np.transpose(trace), "heroes changed", np.array(distances))
