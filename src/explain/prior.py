"""A Gaussian prior on the odd part of a game, y(z) = (v(z) − v(−z)) / 2, which alone decides its Shapley values.

Coalitions are sign vectors z. The covariance is

    k(z, z′) = ½ [∏(1 + θᵢzᵢz′ᵢ) − ∏(1 − θᵢzᵢz′ᵢ)] + λ Σ θᵢzᵢz′ᵢ,

so an interaction of an odd set of players has the product of their θ as its variance. The bracket equals
∏√(1 − θᵢ²) · sinh(Σ artanh(θᵢ) zᵢz′ᵢ), which takes one matrix product.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import inv

from ..runtime.arrays import Array

_NUGGET = 1e-6
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(16)
_THETA_RANGE = (1e-5, 0.8)
_MAX_THETA_SUM = 12.0  # keeps sinh finite and the quadrature accurate
_LINEAR_RANGE = (0.01, 1000.0)


@dataclass(frozen=True, eq=False)
class Prior:
    theta: Array
    linear: float = 3.0  # λ

    @classmethod
    def even(cls, players: int) -> Self:
        """For retrained games, whose redundant features interact at high orders."""
        return cls(np.full(players, min(0.5, 5 / players)))

    @classmethod
    def ranked(cls, players: int) -> Self:
        """For players in descending order of strength."""
        decay = 1 / (3 + np.arange(players))
        return cls((1.5 * decay / decay.sum()).clip(max=0.5))

    @property
    def _scale(self) -> float:
        return float(np.sqrt(1 - self.theta**2).prod())

    @property
    def variance(self) -> float:
        return float(self._scale * np.sinh(np.arctanh(self.theta).sum()) + self.linear * self.theta.sum())

    @property
    def nugget(self) -> float:
        return _NUGGET * self.variance

    def covariance(self, left: Array, right: Array) -> Array:
        result: Array = (left * np.arctanh(self.theta)) @ right.T
        np.sinh(result, out=result)
        result *= self._scale
        result += (left * (self.linear * self.theta)) @ right.T
        return result

    def inverse_covariance(self, points: Array) -> Array:
        """The first point is the full coalition. It gets no nugget, so that the values add up."""
        covariance = self.covariance(points, points)
        covariance.flat[len(points) + 1 :: len(points) + 1] += self.nugget
        inverse: Array = inv(covariance, overwrite_a=True, check_finite=False, assume_a="pos")
        return inverse

    def shapley(self, points: Array) -> Array:
        """The Shapley values (points, players) of the games k(·, z): θᵢzᵢ [2λ + ∫₋₁¹ ∏_{j≠i} (1 + uθⱼzⱼ) du]."""
        scaled = _NODES[:, None] * self.theta
        divisors = 1 - scaled**2  # 1 / (1 + uθz) = (1 − uθz) / (1 − u²θ²)
        products = np.exp(points @ np.arctanh(scaled).T + np.log(divisors).sum(axis=1) / 2) * _NODE_WEIGHTS
        integrals = products @ (1 / divisors) - points * (products @ (scaled / divisors))
        values: Array = self.theta * points * (2 * self.linear + integrals)
        return values

    def fitted(self, points: Array, games: Array, iterations: int = 12) -> Self:
        """Raise the likelihood of `games` (count, points), each at its own scale, by fixed-point steps."""
        games = games[games.any(axis=1)]
        prior = self
        for _ in range(iterations if len(games) else 0):
            inverse = prior.inverse_covariance(points)
            duals = games @ inverse
            duals /= np.sqrt((duals * games).mean(axis=1, keepdims=True))
            seen, expected = prior._slopes(points, duals.T @ duals / len(games), inverse)
            steps = seen.clip(min=0) / expected
            theta = (prior.theta * steps[:-1]).clip(*_THETA_RANGE)
            theta *= min(1, _MAX_THETA_SUM / theta.sum())
            prior = type(self)(theta, float(np.clip(prior.linear * steps[-1], *_LINEAR_RANGE)))
        return prior

    def _slopes(self, points: Array, *matrices: Array) -> list[Array]:
        """For each matrix M, tr(M ∂K/∂log θᵢ) for every i, then tr(M ∂K/∂log λ)."""
        theta = self.theta
        angles = (points * np.arctanh(theta)) @ points.T
        cosh, sinh = np.cosh(angles), np.sinh(angles)
        slopes = []
        for matrix in matrices:
            linear = self.linear * theta * (points * (matrix @ points)).sum(axis=0)
            joint = (points * ((matrix * cosh) @ points)).sum(axis=0) - theta * np.vdot(matrix, sinh)
            slopes.append(np.append(linear + self._scale * theta / (1 - theta**2) * joint, linear.sum()))
        return slopes
