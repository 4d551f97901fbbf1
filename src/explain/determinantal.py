"""The `dpp` estimator for masking. Designs are over places: each game puts its strongest players first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .coalitions import distinct_pairs, flat_positions, places_by, shapley_weights, signs, size_uniform
from .designs import MAX_PAIRS, Design, cached_designs, rounded_pairs
from .games import Estimate, batches
from .masking import MaskedGames
from .prior import Prior

LEAST_PAIRS = 4
_DESIGNS = 10
_PILOT_ROWS, _PILOT_REFERENCES, _PILOT_PAIRS_PER_PLAYER, _MAX_PILOT_PAIRS = 6, 50, 6, 640
_SPREAD_SHARE = 0.03
_ROUNDING = 1e-6  # relative; float32 models differ by this much from batch to batch
_NOISE_ERRORS = 4
_LEAST_FRESH_PAIRS = 128


def context_count(references: int) -> int:
    """Probes cost the same for any number of references, so many references can afford more of them."""
    return min(references, max(4, min(16, references // 4 - 8)))


class _Ranking(NamedTuple):
    """What probes tell of each game (rows, references, players)."""

    active: Array
    places: Array
    flat_places: Array
    effects: Array  # a guess at the Shapley values, by place; the designs estimate what it leaves
    is_silent: Array  # (rows, players): no probe moved the model


class Determinantal:
    """Set-up learns the prior on `pilot`, the games of the background's own rows."""

    def __init__(self, pilot: MaskedGames, seed: int) -> None:
        rng = np.random.default_rng(seed)
        _, self._references, self._players = pilot.shape
        self._seed = seed
        self._contexts = rng.permutation(self._references)[: context_count(self._references)]
        self._probe_cost = len(self._contexts) * self._players
        self.least_budget = self._probe_cost + 2 * LEAST_PAIRS * self._references
        parts = batches(self._references, self._probe_cost * self._players // 8 + 1)
        probed = np.concatenate([self._probe(pilot, np.arange(part.start, part.stop)) for part in parts])
        self._probed = np.ascontiguousarray(probed.transpose(1, 0, 2))  # (contexts, references, players)
        self._spread = _SPREAD_SHARE * probed.var(axis=0).mean(axis=0)
        self._prior = self._learn_prior(pilot, rng)

    def _probe(self, games: MaskedGames, rows: Array) -> Array:
        """(rows, contexts, players): the model on each context, with one player taken from the row."""
        alone = np.eye(self._players, dtype=bool)[:, None, None]
        return np.ascontiguousarray(games.values(alone, rows, self._contexts).transpose(1, 2, 0))

    def _rank(self, games: MaskedGames, rows: Array) -> _Ranking:
        active, probed = games.active(rows), self._probe(games, rows)
        changes = probed.transpose(1, 0, 2)[:, :, None] - self._probed[:, None]
        strengths = np.einsum("crbp,crbp->rbp", changes, changes) / len(self._contexts)
        places = places_by(np.where(active, strengths + self._spread, -1))
        effects, flat_places = np.empty(active.shape), flat_positions(places)
        effects.reshape(-1)[flat_places] = (probed.mean(axis=1)[:, None] - self._probed.mean(axis=0)) * active
        is_silent = strengths.max(axis=1) <= _ROUNDING**2 * (probed**2).mean(axis=1)
        return _Ranking(active, places, flat_places, effects, is_silent)

    def _learn_prior(self, pilot: MaskedGames, rng: np.random.Generator) -> Prior:
        rows = rng.permutation(self._references)[:_PILOT_ROWS]
        references = rng.permutation(self._references)[:_PILOT_REFERENCES]
        ranking = self._rank(pilot, rows)
        pairs = distinct_pairs(min(_PILOT_PAIRS_PER_PLAYER * self._players, _MAX_PILOT_PAIRS), self._players, rng)
        odd = _odd_parts(lambda taken: pilot.values(taken, rows, references), pairs, ranking.places[:, references])
        residuals = odd - ranking.effects[:, references] @ signs(pairs).T / 2
        differing = ranking.active[:, references].any(axis=2)
        return Prior.ranked(self._players).fitted(signs(pairs), residuals[differing])

    def row_cells(self, budget: int) -> int:
        return max(budget, len(self._contexts) * self._references) * self._players

    def estimate(self, games: MaskedGames, rows: Array, budget: int, rng: np.random.Generator) -> Estimate:
        affordable = (budget - self._probe_cost) // (2 * self._references)
        pairs = rounded_pairs(affordable)
        designs = cached_designs(self._prior, pairs, min(_DESIGNS, self._references), self._seed)
        dealt = rng.permutation(self._references) % len(designs)
        hands = [np.flatnonzero(dealt == index) for index in range(len(designs))]
        ranking = self._rank(games, rows)
        columns = ranking.places + self._players * dealt[:, None]  # in the designs laid side by side

        def observe(coalitions: list[Array]) -> Array:
            """What the effects leave unexplained of each game, on its own design's coalitions."""
            odd = _odd_parts(lambda taken: games.values(taken, rows), np.hstack(coalitions), columns)
            for hand, own in zip(hands, coalitions, strict=True):
                odd[:, hand] -= ranking.effects[:, hand] @ (own.T - 0.5)
            return odd

        residuals = observe([design.coalitions for design in designs])
        values, variances = ranking.effects.copy(), np.empty(ranking.effects.shape)
        for hand, design in zip(hands, designs, strict=True):
            values[:, hand] += residuals[:, hand] @ design.weights
            variances[:, hand] = design.variances(residuals[:, hand])
        values, variances = self._averaged(ranking, values, variances)

        if pairs == MAX_PAIRS and affordable - pairs >= _LEAST_FRESH_PAIRS:
            corrected, noise = self._corrected(designs, hands, residuals, observe, affordable - pairs, rng)
            unbiased, noise = self._averaged(ranking, ranking.effects + corrected, noise)
            trust = np.divide(variances, variances + noise, out=np.zeros_like(noise), where=variances > 0)
            values, variances, pairs = values + trust * (unbiased - values), (1 - trust) * variances, affordable

        # A player that no probe saw and no design tells from noise is most likely unused.
        is_unused = ranking.is_silent & (values**2 <= _NOISE_ERRORS**2 * variances)
        variances = np.where(is_unused, np.maximum(variances, values**2), variances)
        cost = self._probe_cost + 2 * pairs * self._references
        return Estimate(np.where(is_unused, 0, values), variances, cost)

    def _averaged(self, ranking: _Ranking, values: Array, variances: Array) -> tuple[Array, Array]:
        """From places back to players, and over the references."""
        shares = ranking.active / self._references
        values, variances = (
            np.einsum("rbp,rbp->rp", one.take(ranking.flat_places), shares) for one in (values, variances)
        )
        return values, variances / self._references

    def _corrected(
        self,
        designs: list[Design],
        hands: list[Array],
        residuals: Array,
        observe: Callable[[list[Array]], Array],
        count: int,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """Unbiased values by place: those of each fitted game, plus a Monte Carlo estimate for what the fit misses."""
        shape = (*residuals.shape[:2], self._players)
        values, squares = np.zeros(shape), np.zeros(shape)
        points = [signs(design.coalitions) for design in designs]
        duals = [residuals[:, hand] @ design.inverse for hand, design in zip(hands, designs, strict=True)]
        for part in batches(count, MAX_PAIRS):
            fresh = [size_uniform(part.stop - part.start, self._players, rng) for _ in designs]
            observed = observe(fresh)
            for hand, known, dual, drawn in zip(hands, points, duals, fresh, strict=True):
                misses = observed[:, hand] - dual @ self._prior.covariance(known, signs(drawn))
                weights = shapley_weights(drawn) / count
                values[:, hand] += misses @ weights
                squares[:, hand] += misses**2 @ weights**2
        for hand, known, dual in zip(hands, points, duals, strict=True):
            values[:, hand] += dual @ self._prior.shapley(known)
        return values, squares


def _odd_parts(values: Callable[[Array], Array], table: Array, columns: Array) -> Array:
    """(rows, references, pairs): half the gap between each coalition and its complement.

    A game's players are in the pair's coalition according to their `columns` of `table`.
    """
    odd = np.empty((*columns.shape[:2], len(table)))
    for part in batches(len(table), 2 * columns.size):
        count = part.stop - part.start
        both = np.empty((2, count, *columns.shape), bool)
        table[part].take(columns, axis=1, out=both[0], mode="clip")  # "clip" skips a buffered copy
        np.logical_not(both[0], out=both[1])
        worth = values(both.reshape(-1, *columns.shape))
        odd[..., part] = (worth[:count] - worth[count:]).transpose(1, 2, 0) / 2
    return odd
