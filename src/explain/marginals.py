"""The estimators of Gheysens's thesis: weighted means of what a player adds to randomly drawn coalitions."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .coalitions import of_sizes
from .games import Estimate, Games

MAX_ENSEMBLE_PLAYERS = 200  # a draw costs players³
_RIDGE = 0.1  # a singular L would never draw most coalitions
_LEAST_DRAWS = 4


class Draws(NamedTuple):
    """Coalitions without one player, each with its Shapley weight over its chance of being drawn."""

    player: int
    coalitions: Array
    weights: Array

    @classmethod
    def weighed(cls, player: int, others: Array, log_chances: Array) -> Self:
        return cls(player, np.insert(others, player, False, axis=1), np.exp(_log_shapley_weights(others) - log_chances))

    def contributions(self, games: Games, rows: Array) -> Array:
        """Unbiased estimates (draws, rows) of the player's value. The draws are dealt to the references in turn."""
        _, references, players = games.shape
        without = self.coalitions.reshape(-1, 1, references, players)
        worth = games.values(np.concatenate([without | (np.arange(players) == self.player), without]), rows)
        gains = worth[: len(without)] - worth[len(without) :]
        weighted: Array = gains.transpose(0, 2, 1).reshape(-1, len(rows)) * self.weights[:, None]
        return weighted


def _log_shapley_weights(others: Array) -> Array:
    players, sizes = others.shape[1] + 1, others.sum(axis=1)
    logs: Array = gammaln(sizes + 1) + gammaln(players - sizes) - gammaln(players + 1)
    return logs


def uniform_draws(player: int, players: int, count: int, rng: np.random.Generator) -> Draws:
    """Every coalition is as likely, so the weights of very small and large ones are enormous."""
    return Draws.weighed(player, rng.random((count, players - 1)) < 0.5, np.full(count, (1 - players) * np.log(2)))


def ensemble_draws(player: int, similarity: Array, count: int, rng: np.random.Generator) -> Draws:
    """Half from the L-ensemble given the player, half of uniform size, which keeps every weight under 2."""
    from ..samplers.ensembles import LEnsemble

    ensemble = LEnsemble(similarity + _RIDGE * np.eye(len(similarity))).given([player])
    others = of_sizes(rng.integers(len(similarity), size=count), len(similarity) - 1, rng)
    determinantal = rng.random(count) < 0.5
    others[determinantal] = ensemble.sample(int(determinantal.sum()), rng)
    log_chances = np.logaddexp(ensemble.log_probability(others), _log_shapley_weights(others)) - np.log(2)
    return Draws.weighed(player, others, log_chances)


def correlations(cells: Array, player_of: Array) -> Array:
    """Between players; a group stands as the sum of its standardised columns, and a gap as the mean."""

    def standardised(columns: Array) -> Array:
        masked = np.ma.masked_invalid(columns)
        scores: Array = ((masked - masked.mean(axis=0)) / masked.std(axis=0)).filled(0)
        return scores

    scores = standardised(standardised(cells) @ (player_of[:, None] == np.arange(player_of.max() + 1)))
    matrix: Array = scores.T @ scores / len(scores)
    np.fill_diagonal(matrix, 1)
    return matrix


class MarginalSampling:
    """Draws from the L-ensemble of `similarity`, or uniformly without one."""

    def __init__(self, references: int, players: int, similarity: Array | None = None) -> None:
        if similarity is not None and players > MAX_ENSEMBLE_PLAYERS:
            raise HardmodeError(f"method l-ensemble takes up to {MAX_ENSEMBLE_PLAYERS} features. Use dpp.")
        self._references, self._players, self._similarity = references, players, similarity
        self._round_cost = 2 * references * players
        self.least_budget = self._round_cost * -(-_LEAST_DRAWS // references)

    def draws(self, player: int, count: int, rng: np.random.Generator) -> Draws:
        if self._similarity is None:
            return uniform_draws(player, self._players, count, rng)
        return ensemble_draws(player, self._similarity, count, rng)

    def row_cells(self, budget: int) -> int:
        return budget // self._players + self._references * self._players

    def estimate(self, games: Games, rows: Array, budget: int, rng: np.random.Generator) -> Estimate:
        rounds = budget // self._round_cost
        values, variances = np.empty((2, len(rows), self._players))
        for player in range(self._players):
            samples = self.draws(player, rounds * self._references, rng).contributions(games, rows)
            values[:, player], variances[:, player] = samples.mean(axis=0), samples.var(axis=0, ddof=1) / len(samples)
        return Estimate(values, variances, rounds * self._round_cost)
