"""Readings with gaps, under a Gaussian law: what the gaps hold, and EM."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .kernels import Kernel, Spectrum, invert

_TOLERANCE = 1e-5  # gain in log likelihood for each reading
_FREE_ITERATIONS = 10  # of stochastic EM, before it begins to average


class Pattern(NamedTuple):
    """The times at which the same sensors are silent."""

    rows: Array
    missing: Array
    filled: Array  # those rows, with conditional means in the gaps
    covariance: Array  # of the gaps
    log_determinant: float  # of the gaps' precision


def patterns(precision: Array, centred: Array) -> Iterator[Pattern]:
    is_missing, rows_of = np.isnan(centred), dict[bytes, list[int]]()
    for row, flags in enumerate(np.packbits(is_missing, axis=1)):
        rows_of.setdefault(flags.tobytes(), []).append(row)
    for rows in rows_of.values():
        missing, filled = np.flatnonzero(is_missing[rows[0]]), np.where(is_missing[rows], 0, centred[rows])
        links = precision[missing]
        covariance, log_determinant = invert(links[:, missing]) if len(missing) else (np.empty((0, 0)), 0.0)
        filled[:, missing] = -filled @ links.T @ covariance
        yield Pattern(np.array(rows), missing, filled, covariance, log_determinant)


def left_out_errors(precision: Array, pattern: Pattern) -> tuple[Array, Array]:
    """Each reading less its prediction from the others of its time, and that error's variance. NaN in the gaps."""
    links = precision[pattern.missing]
    sharpness = precision.diagonal() - (links * (pattern.covariance @ links)).sum(axis=0)
    sharpness[pattern.missing] = np.nan
    return pattern.filled @ precision / sharpness, 1 / sharpness


@dataclass
class Fit:
    """A kernel and a level, on their way to the most likely ones. A patch is a spectrum and its nodes' readings."""

    kernel: Kernel
    level: float = 0.0
    log_likelihoods: list[float] = field(default_factory=list)  # for each reading, before each iteration

    def _expect(
        self, spectrum: Spectrum, readings: Array, rng: np.random.Generator | None
    ) -> tuple[Array, Array, float]:
        """The rows' mean and mean outer product, expected or with `rng` simulated, and the log likelihood."""
        precision, log_determinant = invert(self.kernel.covariance(spectrum))
        rows, spread, loss = np.empty_like(readings), np.zeros_like(precision), 0.0
        for one in patterns(precision, readings - self.level):
            loss += (
                len(one.rows) * (log_determinant + one.log_determinant) + (one.filled @ precision * one.filled).sum()
            )
            if rng is None:  # without this term it would be mere imputation, which is biased
                spread[np.ix_(one.missing, one.missing)] += len(one.rows) * one.covariance
            else:
                noise = rng.standard_normal((len(one.rows), len(one.missing)))
                one.filled[:, one.missing] += noise @ np.linalg.cholesky(one.covariance).T
            rows[one.rows] = one.filled + self.level
        loss += np.log(2 * np.pi) * np.isfinite(readings).sum()
        return rows.mean(axis=0), (rows.T @ rows + spread) / len(rows), -loss / 2

    def improve(
        self, patches: list[tuple[Spectrum, Array]], iterations: int, rng: np.random.Generator | None = None
    ) -> None:
        """EM, which without gaps is plain maximum likelihood; with `rng`, its stochastic approximation."""
        count, moments = sum(np.isfinite(readings).sum() for _, readings in patches), [(0.0, 0.0)] * len(patches)
        self.log_likelihoods = []
        for iteration in range(iterations):
            expected = [self._expect(*patch, rng) for patch in patches]
            self.log_likelihoods.append(float(sum(likelihood for *_, likelihood in expected) / count))
            if rng is None and iteration and np.diff(self.log_likelihoods[-2:])[0] < _TOLERANCE:
                return
            step = 1 if rng is None else 1 / max(1, iteration - _FREE_ITERATIONS)
            moments = [
                (first + step * (new[0] - first), second + step * (new[1] - second))  # type: ignore[misc]
                for (first, second), new in zip(moments, expected, strict=True)
            ]
            self._maximise([spectrum for spectrum, _ in patches], moments)  # type: ignore[arg-type]

    def _maximise(self, spectra: list[Spectrum], moments: list[tuple[Array, Array]]) -> None:
        weights = [invert(self.kernel.covariance(spectrum))[0].sum(axis=0) for spectrum in spectra]
        level = sum(own @ first for own, (first, _) in zip(weights, moments, strict=True)) / sum(map(np.sum, weights))
        scatters = [second - level * (first[:, None] + first) + level**2 for first, second in moments]
        self.level, self.kernel = float(level), self.kernel.fitted(list(zip(spectra, scatters, strict=True)))

    def validation_error(self, patches: list[tuple[Spectrum, Array]]) -> float:
        """The root mean square error of leaving out one sensor at a time."""
        errors = []
        for spectrum, readings in patches:
            precision = invert(self.kernel.covariance(spectrum))[0]
            errors += [left_out_errors(precision, one)[0].ravel() for one in patterns(precision, readings - self.level)]
        return float(np.sqrt(np.nanmean(np.concatenate(errors) ** 2)))
