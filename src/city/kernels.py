"""Covariances on a graph, from the spectrum of its normalised Laplacian."""

from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg, optimize

from ..runtime.arrays import Array

KINDS = ("matern", "heat")
_LOG_BOUNDS = [(-12, 12), (-14, 6), (-9, 6), (-3, 7), (-1.5, 2.5)]  # of a kernel's numbers, for standardised readings


def laplacian(weights: Array) -> Array:
    """I − D^(−1/2) W D^(−1/2). A node without neighbours gets 1 on the diagonal."""
    degrees = weights.sum(axis=1)
    scales = np.divide(1, np.sqrt(degrees), out=np.zeros(len(degrees)), where=degrees > 0)
    return np.asarray(np.eye(len(weights)) - scales[:, None] * weights * scales)


@dataclass(frozen=True)
class Spectrum:
    values: Array
    vectors: Array  # a row for each node

    @classmethod
    def of(cls, adjacency: Any, power: float) -> Self:
        values, vectors = linalg.eigh(laplacian(adjacency.power(power).toarray()), driver="evd")
        return cls(values.clip(min=0), vectors)

    def at(self, nodes: Array) -> Self:
        return type(self)(self.values, self.vectors[nodes])


@dataclass(frozen=True)
class Kernel:
    """variance × correlation + common + nugget × I.

    The correlation is exp(−reach × L) for `heat`, and (I + reach × L / smoothness)^(−smoothness) for `matern`,
    scaled to 1 on its diagonal.
    """

    kind: str
    variance: float = 0.5
    common: float = 0.2  # of a level that all nodes share at one time
    nugget: float = 0.2
    reach: float = 3.0
    smoothness: float = 1.5

    def _log_gains(self, values: Array) -> tuple[Array, Array]:
        """The logarithm of each eigenvalue's weight, and its slopes in log reach and log smoothness."""
        spread = self.reach * values
        if self.kind == "heat":
            return -np.minimum(spread, 200), np.array([-spread, 0 * spread])
        logs, slope = -self.smoothness * np.log1p(spread / self.smoothness), -spread / (1 + spread / self.smoothness)
        return logs, np.array([slope, logs - slope])

    def _factor(self, spectrum: Spectrum) -> Array:
        rows = spectrum.vectors * np.exp(self._log_gains(spectrum.values)[0] / 2)
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def covariance(self, spectrum: Spectrum) -> Array:
        return self._covariance(self._factor(spectrum))

    def _covariance(self, factor: Array) -> Array:
        covariance: Array = self.variance * (factor @ factor.T) + self.common
        covariance.flat[:: len(factor) + 1] += self.nugget
        return covariance

    def _loss(self, spectrum: Spectrum, scatter: Array) -> tuple[float, Array]:
        """Twice the negative log likelihood of a row, whose mean outer product is `scatter`, and its gradient."""
        precision, log_determinant = invert(self._covariance(factor := self._factor(spectrum)))
        pull = precision - precision @ scatter @ precision
        pulled = pull @ factor * factor
        by_gain = self.variance * (pulled.sum(axis=0) - pulled.sum(axis=1) @ factor**2)
        direct = [self.variance * pulled.sum(), self.common * pull.sum(), self.nugget * np.trace(pull)]
        gradient = np.array([*direct, *self._log_gains(spectrum.values)[1] @ by_gain])
        return log_determinant + float((precision * scatter).sum()), gradient

    def fitted(self, patches: list[tuple[Spectrum, Array]], iterations: int = 60) -> Kernel:
        """Climb from this kernel to the most likely one, given each patch's scatter. It is never less likely."""
        unit = float(np.mean([scatter.diagonal().mean() for _, scatter in patches])) + 1e-9
        units, nodes = np.array([unit, unit, unit, 1, 1]), sum(len(scatter) for _, scatter in patches)

        def kernel(logs: Array) -> Kernel:
            return Kernel(self.kind, *(np.exp(logs) * units).tolist())

        def loss(logs: Array) -> tuple[float, Array]:
            losses, gradients = zip(*(kernel(logs)._loss(*patch) for patch in patches), strict=True)
            return sum(losses) / nodes, np.sum(gradients, axis=0) / nodes

        start = np.log(astuple(self)[1:] / units)
        options = {"maxiter": iterations, "ftol": 1e-6}
        found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=_LOG_BOUNDS, options=options)
        return kernel(found.x) if found.fun < loss(start)[0] else self


def invert(covariance: Array) -> tuple[Array, float]:
    """The inverse and the log determinant."""
    root = linalg.cholesky(covariance, lower=True, check_finite=False)
    lower = linalg.lapack.dpotri(root, lower=True)[0]
    return np.asarray(lower + np.tril(lower, -1).T), 2 * float(np.log(root.diagonal()).sum())
