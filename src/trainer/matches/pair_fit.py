"""Fits a `PairModel` with L-BFGS. Its terms are summed by the samplers' kernel, which torch differentiates through."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...runtime.arrays import Array
from ...samplers.compiled import kernel
from ...samplers.rosters import Roster
from ...samplers.win_models import PairModel, add_pair_terms
from ..optimisers import LBFGS

_HERO_RIDGE, _SIDE_RIDGE = 10.0, 1.0
_RIDGES = (25_600, 6400, 1600, 800, 400, 200, 100, 50, 25, 12, 6, 3, 1)
_MAX_ITERATIONS = 200


@kernel
def _spread_pair_terms(matchups: Array, slopes: Array, strengths: Array, synergies: Array, counters: Array) -> None:
    """The transpose of `add_pair_terms`."""
    for match in range(len(matchups)):
        ours, theirs, slope = matchups[match, 0], matchups[match, 1], slopes[match]
        for slot in range(len(ours)):
            strengths[ours[slot]] += slope
            strengths[theirs[slot]] -= slope
            for mate in range(slot):
                synergies[ours[slot], ours[mate]] += slope
                synergies[theirs[slot], theirs[mate]] -= slope
            for foe in theirs:
                counters[ours[slot], foe] += slope


class _PairTerms(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matchups: Array, *terms: Tensor) -> Tensor:
        context.matchups, context.shapes = matchups, [term.shape for term in terms]
        totals = np.empty(len(matchups))
        strengths, synergies, counters = (term.contiguous().numpy(force=True) for term in terms)
        add_pair_terms(matchups, strengths, synergies, counters, totals)
        return torch.from_numpy(totals)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [np.zeros(shape) for shape in context.shapes]
        _spread_pair_terms(context.matchups, slopes[0].contiguous().numpy(), *gradients)
        return None, *map(torch.from_numpy, gradients)


def fit_pairs(teams: Array, a_won: Array, roster: Roster, ridge: float, start: PairModel | None = None) -> PairModel:
    """Minimise the log loss plus ½ `ridge` × the sum of the squared synergies and counters."""
    heroes, size = len(roster), teams.shape[2]
    matchups, outcomes = np.ascontiguousarray(teams).view(np.uint16), torch.from_numpy(a_won.astype(float))
    # One matrix holds the synergies above its diagonal and the counters below. Each unknown is in units of its
    # rough standard error, which makes the problem round.
    picks = np.bincount(teams.ravel(), minlength=heroes).astype(float)
    curvatures = [
        len(teams) / 4 + _SIDE_RIDGE,
        picks / 4 + _HERO_RIDGE,
        np.outer(picks, picks) / len(teams) / 8 + ridge,
    ]
    units = [torch.tensor(curvature, dtype=torch.float64) ** -0.5 for curvature in curvatures]
    begin = (
        [0.0] * 3
        if start is None
        else [start.side, start.strengths, np.triu(start.synergies) + np.tril(start.counters)]
    )
    unknowns = [(torch.tensor(value) / unit).requires_grad_() for value, unit in zip(begin, units, strict=True)]

    def terms() -> tuple[Tensor, Tensor, Tensor, Tensor]:
        side, strengths, pairs = (unknown * unit for unknown, unit in zip(unknowns, units, strict=True))
        above, below = pairs.triu(1), pairs.tril(-1)
        return side, strengths, above + above.T, below - below.T

    def loss() -> Tensor:
        optimiser.zero_grad()
        side, strengths, synergies, counters = terms()
        log_odds = side + _PairTerms.apply(matchups, strengths, synergies, counters)
        penalty = _SIDE_RIDGE * side**2 + _HERO_RIDGE * strengths.square().sum()
        penalty = penalty + ridge * (synergies.square().sum() + counters.square().sum()) / 2
        total = torch.nn.functional.binary_cross_entropy_with_logits(log_odds, outcomes, reduction="sum") + penalty / 2
        total.backward()
        return total

    optimiser = LBFGS(
        unknowns, max_iter=_MAX_ITERATIONS, tolerance_grad=0.02, history_size=10, line_search_fn="strong_wolfe"
    )
    optimiser.step(loss)  # type: ignore[no-untyped-call]
    side, *arrays = (term.numpy(force=True) for term in terms())
    return PairModel(roster, size, float(side), *arrays)


def fit_pairs_validated(
    teams: Array, a_won: Array, is_validation: Array, roster: Roster
) -> tuple[PairModel, dict[str, float]]:
    """Lower the ridge while the validation loss falls, refit on all matches, and calibrate as validation says."""
    training, checked, truth = (
        (teams[~is_validation], a_won[~is_validation]),
        teams[is_validation],
        a_won[is_validation],
    )
    tried: list[tuple[float, float, PairModel]] = []
    for ridge in _RIDGES:
        model = fit_pairs(*training, roster, ridge, tried[-1][2] if tried else None)
        log_odds = model.log_odds(checked) + model.side
        tried.append((float(np.logaddexp(0, np.where(truth, -log_odds, log_odds)).mean()), ridge, model))
        if len(tried) > 2 and tried[-1][0] > tried[-2][0] > tried[-3][0]:
            break
    _, ridge_chosen, best = min(tried, key=lambda one: one[0])
    factor = calibration_factor(best.log_odds(checked), best.side, truth)
    model = fit_pairs(teams, a_won, roster, ridge_chosen, best)
    scaled = {name: factor * getattr(model, name) for name in ("strengths", "synergies", "counters")}
    return replace(model, **scaled), {"ridge": ridge_chosen, "calibration": factor}


def calibration_factor(log_odds: Array, side: float, a_won: Array) -> float:
    """The multiple of the log-odds that fits held-out matches best, under a prior of 1 ± 0.1."""
    from scipy.optimize import minimize_scalar

    signs = np.where(a_won, -1, 1)

    def loss(factor: float) -> float:
        return float(np.logaddexp(0, signs * (factor * log_odds + side)).sum() + 50 * (factor - 1) ** 2)

    return float(minimize_scalar(loss, bounds=(0.1, 3), method="bounded").x)
