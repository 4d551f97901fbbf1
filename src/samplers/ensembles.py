"""L-ensembles: determinantal point processes with P(A) = det L_A / det(L + I). Subsets are boolean rows."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .compiled import kernel

_ROUNDING = 1e-9


class LEnsemble:
    def __init__(self, likelihood: ArrayLike) -> None:
        self.likelihood = matrix = np.array(likelihood, float)
        is_square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]
        if not (is_square and np.isfinite(matrix).all() and np.allclose(matrix, matrix.T)):
            raise HardmodeError("L must be a symmetric matrix of finite numbers.")
        eigenvalues, vectors = np.linalg.eigh(matrix)
        if eigenvalues.min(initial=0) < -_ROUNDING * eigenvalues.max(initial=1):
            raise HardmodeError(f"L must be positive semidefinite, but has the eigenvalue {eigenvalues.min():.3g}.")
        self.marginal_kernel: Array = (vectors * (eigenvalues / (1 + eigenvalues))) @ vectors.T

    def given(self, included: Sequence[int]) -> Self:
        """The law of the other items, in their order, among the subsets that hold `included`."""
        matrix, inside = self.likelihood, np.zeros(len(self.likelihood), bool)
        inside[list(included)] = True
        held, across = matrix[np.ix_(inside, inside)], matrix[np.ix_(inside, ~inside)]
        if np.linalg.matrix_rank(held) < len(held):
            raise HardmodeError(f"The items {list(included)} never come together. Add a ridge to L.")
        return type(self)(matrix[np.ix_(~inside, ~inside)] - across.T @ np.linalg.solve(held, across))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Exact, independent draws."""
        return self._walk(rng.random((count, len(self.likelihood))))[0]

    def log_probability(self, subsets: Array) -> Array:
        return self._walk(np.where(subsets, -np.inf, np.inf))[1]

    def _walk(self, thresholds: Array) -> tuple[Array, Array]:
        subsets, log_probabilities = np.empty(thresholds.shape, bool), np.zeros(len(thresholds))
        _decide_in_turn(self.marginal_kernel, thresholds, self.marginal_kernel.copy(), subsets, log_probabilities)
        return subsets, log_probabilities


@kernel
def _decide_in_turn(marginal: Array, thresholds: Array, work: Array, subsets: Array, log_probabilities: Array) -> None:
    """Take each item if its chance, given the decisions so far, is over its threshold. `work` is lower triangular."""
    items = len(marginal)
    for draw in range(len(thresholds)):
        for row in range(items):
            for column in range(row + 1):
                work[row, column] = marginal[row, column]
        for item in range(items - 1, -1, -1):
            chance = work[item, item]
            taken = subsets[draw, item] = thresholds[draw, item] < chance
            chance_of_decision = chance if taken else 1 - chance
            if chance_of_decision <= 0:
                log_probabilities[draw] = -np.inf
                break
            log_probabilities[draw] += np.log(chance_of_decision)
            for row in range(item):
                share = work[item, row] / (chance if taken else chance - 1)
                for column in range(row + 1):
                    work[row, column] -= share * work[item, column]
