"""Kriging on a graph: each node's reading, with its error bar, from the nodes that have sensors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csgraph
from threadpoolctl import threadpool_limits

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from ..samplers.adjacency import as_adjacency
from .calibration import HALF_WIDTH, TRIALS, Guesses, calibrated_variances
from .gaps import Fit, left_out_errors, patterns
from .kernels import KINDS, Kernel, Spectrum, invert
from .persistence import LEAST_READINGS, Records

MAX_CELLS = 100_000_000
_POWERS = (1, 2, 4, 8)
_WHOLE_GRAPH, _PATCH, _CORE, _ANCHORS = 1000, 600, 300, 20  # nodes
_FITTED_PATCHES, _LEAST_FITTED_SENSORS, _MOST_FITTED_PATCHES = 2, 400, 8
_TRIAL_ROWS, _FITTED_ROWS = 100, 500  # of readings with gaps, each of which costs a factorisation
_TRIAL_ITERATIONS, _ITERATIONS = 3, 40


@dataclass(frozen=True)
class Field:
    mean: Array  # (times, nodes); a reading stays as it is
    std: Array  # a new reading is within 1.96 of these from the mean 95% of the time
    kernel: Kernel
    power: float  # on the adjacency's weights
    level: float
    validation: dict[str, float]  # each candidate's error on sensors that were left out
    log_likelihoods: list[float]  # for each reading, at each iteration


def _checked(readings: ArrayLike, nodes: int) -> Array:
    try:
        values = np.atleast_2d(np.asarray(readings, float))
    except (TypeError, ValueError) as error:
        raise HardmodeError(f"readings must be numbers, with NaN where there are none: {error}.") from None
    if values.ndim != 2 or values.shape[1] != nodes:
        raise HardmodeError(f"readings have the shape {values.shape}, but the adjacency asks for (times, {nodes}).")
    if values.size > MAX_CELLS:
        raise HardmodeError(f"times × nodes is {values.size:,}, over the limit of {MAX_CELLS:,}. Split the times.")
    for time, node in np.argwhere(np.isinf(values))[:1]:
        raise HardmodeError(f"The reading of node {node} at time {time} is infinite. Use NaN where there is none.")
    if np.isfinite(values).sum() < 2:
        raise HardmodeError("There are fewer than two readings. Kriging needs some to learn from.")
    return values


def _patches(adjacency: Any, has_sensor: Array, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Yield nodes, and which of them are to be predicted from them. A large graph is taken ball by ball.

    A few sensors from anywhere join each ball, so that the level that all nodes share reaches every piece.
    """
    count = len(has_sensor)
    if count <= _WHOLE_GRAPH:
        yield np.arange(count), np.ones(count, bool)
        return
    is_left, anchors = np.ones(count, bool), rng.permutation(np.flatnonzero(has_sensor))[:_ANCHORS]
    for centre in rng.permutation(count):
        if is_left[centre]:
            ball = csgraph.breadth_first_order(adjacency, centre, return_predecessors=False)[:_PATCH]
            nodes = np.concatenate([ball, np.setdiff1d(anchors, ball)])
            is_core = is_left[nodes] & (np.arange(len(nodes)) < (_CORE if len(ball) == _PATCH else len(ball)))
            is_left[nodes[is_core]] = False
            yield nodes, is_core


def _spectrum(adjacency: Any, nodes: Array, power: float) -> Spectrum:
    return Spectrum.of(adjacency[nodes][:, nodes], power)


def _some_rows(values: Array, count: int) -> Array:
    values = values[~np.isnan(values).all(axis=1)]
    return values[:: -(-len(values) // count)] if np.isnan(values).any() else values


def _fit(
    adjacency: Any, values: Array, patches: list[Array], kinds: tuple[str, ...], rng: np.random.Generator | None
) -> tuple[Fit, float, dict[str, float]]:
    """Try each kind of kernel with each power, and go on with the one that best predicts left-out sensors."""
    sensors = [np.flatnonzero(~np.isnan(values[:, nodes]).all(axis=0)) for nodes in patches]
    order = np.argsort([-len(own) for own in sensors], kind="stable")
    enough = np.searchsorted(np.cumsum([len(sensors[at]) for at in order]), _LEAST_FITTED_SENSORS) + 1
    chosen = [(patches[at], sensors[at]) for at in order[: np.clip(enough, _FITTED_PATCHES, _MOST_FITTED_PATCHES)]]
    trials, starts = [], {kind: Kernel(kind) for kind in kinds}
    for power in _POWERS if len(np.unique(adjacency.data)) > 1 else _POWERS[:1]:
        data = [(_spectrum(adjacency, nodes, power).at(own), values[:, nodes[own]]) for nodes, own in chosen]
        few = [(spectrum, _some_rows(readings, _TRIAL_ROWS)) for spectrum, readings in data]
        for kind in kinds:
            (fit := Fit(starts[kind])).improve(few, _TRIAL_ITERATIONS)
            starts[kind] = fit.kernel  # the next power's is near
            trials.append((fit.validation_error(few), power, fit, data))
    _, power, fit, data = min(trials, key=lambda trial: trial[0])
    validation = {f"{one.kernel.kind}, power {power}": error for error, power, one, _ in trials}
    fit.improve([(spectrum, _some_rows(readings, _FITTED_ROWS)) for spectrum, readings in data], _ITERATIONS, rng)
    return fit, power, validation


def _predict(covariance: Array, centred: Array) -> tuple[Array, Array]:
    """Each cell's mean and variance, given the other sensors at its time."""
    is_silent = np.isnan(centred).all(axis=0)
    sensed, silent = np.flatnonzero(~is_silent), np.flatnonzero(is_silent)
    precision, across = invert(covariance[np.ix_(sensed, sensed)])[0], covariance[np.ix_(sensed, silent)]
    weights = precision @ across
    unexplained = covariance.diagonal()[silent] - (weights * across).sum(axis=0)
    mean, variance = np.empty((2, *centred.shape))
    for one in patterns(precision, centred[:, sensed]):
        errors, variances = left_out_errors(precision, one)
        errors[:, one.missing], variances[one.missing] = 0, one.covariance.diagonal()
        leaning, rows = weights[one.missing], one.rows[:, None]
        mean[rows, sensed], variance[rows, sensed] = one.filled - errors, variances
        mean[rows, silent] = one.filled @ weights
        variance[rows, silent] = unexplained + (leaning * (one.covariance @ leaning)).sum(axis=0)
    return mean, variance


def _discord(kernel: Kernel, covariance: Array, centred: Array, mean: Array) -> Array:
    """How far the readings of each cell's most correlated other sensors lie from its prediction, as a mean square."""
    closeness = ((covariance - kernel.common) / kernel.variance).clip(min=0) ** 2 + 1e-9
    np.fill_diagonal(closeness, 0)
    known, total = np.nan_to_num(centred), ~np.isnan(centred) @ closeness + 1e-12
    return np.asarray((known**2 @ closeness - 2 * mean * (known @ closeness)) / total + mean**2).clip(min=0)


def _in_space(weights: Any, values: Array, patches: list[tuple[Array, Array]], fit: Fit, power: float) -> Guesses:
    """Every cell from the other sensors at its time, so that each reading is also a trial with its sensor hidden."""
    found = np.empty((3, *values.shape))
    for nodes, is_core in patches:
        covariance, centred = fit.kernel.covariance(_spectrum(weights, nodes, power)), values[:, nodes] - fit.level
        mean, variance = _predict(covariance, centred)
        parts = mean + fit.level, variance, _discord(fit.kernel, covariance, centred, mean)
        found[:, :, nodes[is_core]] = [part[:, is_core] for part in parts]
    return Guesses(*found)


def _fill(values: Array, spatial: Guesses, rng: np.random.Generator) -> tuple[Array, Array]:
    """Means and calibrated variances. Gaps in a long record and the other cells each have trials of their own."""
    seen, mean, variance = ~np.isnan(values), spatial.mean.copy(), spatial.variance.copy()
    has_record = seen.sum(axis=0) >= LEAST_READINGS
    drawn = np.sort(rng.choice(np.flatnonzero(seen.T), min(seen.sum(), TRIALS), replace=False))
    sensors, times = np.divmod(drawn, len(values))
    left_out, is_unknown = spatial.at((times, sensors)), ~seen & ~has_record
    variance[is_unknown] = calibrated_variances(spatial.at(is_unknown), left_out, values[times, sensors], sensors)
    if len(gappy := np.flatnonzero(has_record & ~seen.all(axis=0))):
        records = Records(own := values[:, gappy], Guesses(*(part[:, gappy] for part in spatial)))
        trials = records.trials(gaps := records.gaps(), rng)
        filled, cells = records.fill(gaps), (gaps.times, gappy[gaps.sensors])
        mean[cells] = filled.mean
        variance[cells] = calibrated_variances(filled, records.fill(trials), own[trials.cells], trials.sensors)
    return mean, variance


def krige(adjacency: Any, readings: ArrayLike, *, kernel: str = "auto", method: str = "em", seed: int = 0) -> Field:
    """Predict `readings` (times, nodes) where they are NaN. Rows must be evenly spaced in time.

    `adjacency` holds symmetric weights, larger between nodes that are more alike; it may be sparse.
    `kernel` is matern, heat or auto. `method` is em, or saem for its stochastic form.
    """
    if kernel not in (*KINDS, "auto") or method not in ("em", "saem"):
        raise HardmodeError(f"kernel is matern, heat or auto, and method is em or saem; not {kernel!r} and {method!r}.")
    weights, kinds = as_adjacency(adjacency), KINDS if kernel == "auto" else (kernel,)
    with threadpool_limits(1):  # on matrices this small, threads mostly wait for each other
        return _krige(weights, _checked(readings, weights.shape[0]), kinds, method, np.random.default_rng(seed))


def _krige(weights: Any, given: Array, kinds: tuple[str, ...], method: str, rng: np.random.Generator) -> Field:
    weights.data /= weights.data.max(initial=0)
    centre, unit, seen = float(np.nanmean(given)), float(np.nanstd(given)) or 1.0, ~np.isnan(given)
    values, patches = (given - centre) / unit, list(_patches(weights, seen.sum(axis=0) > 0, rng))
    fit, power, validation = _fit(
        weights, values, [nodes for nodes, _ in patches], kinds, rng if method == "saem" else None
    )
    mean, variance = _fill(values, _in_space(weights, values, patches, fit, power), rng)
    scaled = {name: getattr(fit.kernel, name) * unit**2 for name in ("variance", "common", "nugget")}
    return Field(
        mean=np.where(seen, given, centre + unit * mean),
        std=unit * np.sqrt(np.where(seen, np.minimum(2 * fit.kernel.nugget, variance), variance)),
        kernel=replace(fit.kernel, **scaled),
        power=power,
        level=centre + unit * fit.level,
        validation={name: unit * error for name, error in validation.items()},
        log_likelihoods=[float(one - np.log(unit)) for one in fit.log_likelihoods],
    )


def hidden_scores(field: Field, adjacency: Any, readings: Array, truth: Array) -> dict[str, float]:
    """Score a field where `truth` is known and `readings` are not, beside the weighted mean of the neighbours."""
    weights, seen, tested = as_adjacency(adjacency), ~np.isnan(readings), np.isnan(readings) & ~np.isnan(truth)
    known = np.nan_to_num(readings)
    overall = (known.sum(axis=1) + 1e-9 * field.level) / (seen.sum(axis=1) + 1e-9)  # for a node with no such neighbour
    total = seen @ weights
    neighbours = np.divide(known @ weights, total, out=overall[:, None] + 0 * known, where=total > 0)
    errors = (field.mean - truth)[tested]
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "neighbours_rmse": float(np.sqrt(np.mean((neighbours - truth)[tested] ** 2))),
        "coverage": float(np.mean(abs(errors) <= HALF_WIDTH * field.std[tested])),
    }
