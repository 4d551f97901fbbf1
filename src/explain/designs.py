"""Determinantal designs: coalitions picked greedily by determinant gain, aimed at the Shapley values."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from cachetools import LRUCache, cached
from scipy.linalg import cholesky, solve_triangular

from ..runtime.arrays import Array
from .coalitions import distinct_pairs, signs
from .prior import Prior

MAX_PAIRS = 1024  # set-up is cubic in the pairs
_CACHE_BYTES = 256 << 20
_MIN_POOL = 2000
_FEEDBACK = 0.5  # share of the other designs' error that each one sets out to cancel
_REFITS = 2
_SPANNING_SHARE = 0.7  # with fewer pairs per player, leave-one-out residuals miss part of the error
_ROUNDS = 48  # picks come in this many blocks, so that updates are matrix products
_SHORTLIST = 12  # candidates for each pick of a block


@dataclass(frozen=True)
class Design:
    """Pairs of complementary coalitions, the full one first, and the linear maps from their odd parts y."""

    coalitions: Array  # (pairs, players)
    weights: Array  # y @ weights estimates the Shapley values
    inverse: Array  # of the prior covariance

    @classmethod
    def fitted(cls, coalitions: Array, prior: Prior) -> Self:
        """The posterior mean under `prior`."""
        points = signs(coalitions)
        inverse = prior.inverse_covariance(points)
        return cls(coalitions, inverse @ prior.shapley(points), inverse)

    def variances(self, odd: Array) -> Array:
        """Squared errors (games, players), from each pair's leave-one-out residual."""
        variances: Array = (odd @ self.inverse) ** 2 @ self._error_weights
        return variances

    @cached_property
    def _error_weights(self) -> Array:
        pairs, players = self.weights.shape
        squares: Array = (self.weights / self.inverse.diagonal()[:, None]) ** 2
        return squares * max(1, _SPANNING_SHARE * players / pairs)


def rounded_pairs(affordable: int) -> int:
    """Round down to five significant bits, so that near budgets share their designs."""
    spare_bits = max(0, affordable.bit_length() - 5)
    return min(MAX_PAIRS, affordable >> spare_bits << spare_bits)


def _bytes_of(designs: list[Design]) -> int:
    return sum(one.coalitions.nbytes + 2 * one.weights.nbytes + one.inverse.nbytes for one in designs)


@cached(LRUCache(_CACHE_BYTES, _bytes_of), lock=threading.Lock())
def cached_designs(prior: Prior, pairs: int, count: int, seed: int) -> list[Design]:
    return build_designs(prior, pairs, count, np.random.default_rng([seed, pairs]))


def build_designs(prior: Prior, pairs: int, count: int, rng: np.random.Generator) -> list[Design]:
    """Return `count` designs whose errors tend to cancel when they are averaged over similar games."""
    coalitions = distinct_pairs(1 + max(_MIN_POOL, 3 * pairs), len(prior.theta), rng)
    pool = signs(coalitions)
    target = prior.shapley(pool)
    picks: list[Array] = []
    errors: dict[int, Array] = {}
    inverses, weights = [], {}
    total_error = np.zeros_like(target)  # how the designs' summed error covaries with each pair of the pool
    for index in list(range(count)) * (1 + _REFITS if count > 1 else 1):
        total_error -= errors.get(index, 0)
        aim = target + _FEEDBACK * total_error
        if index == len(picks):
            picks.append(select_pairs(prior, pool, aim, pairs, rng))
            inverses.append(prior.inverse_covariance(pool[picks[index]]))
        weights[index] = inverses[index] @ aim[picks[index]]
        errors[index] = target - prior.covariance(pool, pool[picks[index]]) @ weights[index]
        total_error += errors[index]
    return [Design(coalitions[picks[index]], weights[index], inverses[index]) for index in range(count)]


def select_pairs(prior: Prior, pool: Array, aim: Array, pairs: int, rng: np.random.Generator) -> Array:
    """Pick rows of `pool` by pivoted Cholesky: the full coalition, a random pair, then those that gain most.

    A pair's gain is ‖its conditional covariance with the aim‖² / its conditional variance, and that variance is the
    factor by which it would multiply the design's determinant.
    """
    aim, variances = aim.copy(), np.full(len(pool), prior.variance + prior.nugget)
    factor = np.empty((pairs, len(pool)))
    picks = np.empty(0, int)

    def conditional(rows: Array, columns: Array | slice) -> Array:
        known = factor[: len(picks)]
        covariance: Array = prior.covariance(pool[rows], pool[columns]) - known[:, rows].T @ known[:, columns]
        return covariance

    block = np.array([0, rng.integers(1, len(pool))])
    while len(picks) + len(block) < pairs:
        covariance = conditional(block, slice(None))
        root = cholesky(covariance[:, block] + np.diag(prior.nugget * (block > 0)), lower=True)
        whitening = solve_triangular(root, np.eye(len(block)), lower=True)
        factor[len(picks) : len(picks) + len(block)] = rows = whitening @ covariance
        aim -= rows.T @ (whitening @ aim[block])
        variances = np.maximum(variances - (rows**2).sum(axis=0), prior.nugget / 2)
        picks = np.append(picks, block)

        gains = np.einsum("ij,ij->i", aim, aim) / variances
        gains[picks] = -1
        size = min(-(-pairs // _ROUNDS), pairs - len(picks))
        shortlist = np.argsort(-gains)[: min(_SHORTLIST * size, len(pool) - len(picks))]
        among = conditional(shortlist, shortlist) + prior.nugget * np.eye(len(shortlist))
        block = shortlist[_greedy(among, aim[shortlist], size, prior.nugget / 2)]
    return np.append(picks, block)


def _greedy(covariance: Array, aim: Array, count: int, least_variance: float) -> list[int]:
    """The same rule, one pick at a time, among a few candidates."""
    picks: list[int] = []
    for _ in range(count):
        variances = covariance.diagonal().clip(min=least_variance)
        gains = np.einsum("ij,ij->i", aim, aim) / variances
        gains[picks] = -1
        picks.append(best := int(gains.argmax()))
        shares = covariance[:, best, None] / variances[best]
        aim = aim - shares * aim[best]
        covariance = covariance - shares * covariance[best]
    return picks
