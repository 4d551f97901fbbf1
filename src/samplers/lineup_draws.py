"""Draws of line-ups from π ∝ base^β: from a list of all if they are few, else by rejection or by chains."""

import warnings
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any, Literal

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from . import diagnostics
from .lineup_chains import MAX_GAP, LineupChains, Scorer, last_before, shares
from .lineups import Lineups

MAX_BETA = 10_000
_FEW_CHAINS, _MANY_CHAINS = 256, 2048
MAX_LISTED = 50_000
_SURE_ACCEPTANCE = 0.04  # above this, rejection costs less than any chain's sweeps between two draws
_SEARCH_ROUNDS = 200
_MEAN_TOLERANCE = 0.005


@dataclass(frozen=True)
class Aim:
    """The base is the score s for `win`, and 4s(1 − s) for `close`. `mean_chance` chooses β in place of `beta`."""

    beta: float = 1.0
    target: Literal["win", "close"] = "win"
    mean_chance: float | None = None
    upper_bound: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.beta, Real) and abs(self.beta) <= MAX_BETA):
            raise HardmodeError(f"beta must be a number within ±{MAX_BETA:,}, not {self.beta!r}.")
        if self.target not in ("win", "close"):
            raise HardmodeError(f"target must be 'win' or 'close', not {self.target!r}.")
        for name in ("mean_chance", "upper_bound"):
            if (value := getattr(self, name)) is not None and not (
                isinstance(value, Real) and isfinite(value) and value > 0
            ):
                raise HardmodeError(f"{name} must be a positive number, not {value!r}.")
        if self.mean_chance is not None and self.target == "close":
            raise HardmodeError("Close matches have a mean chance near 0.5. Give beta, and no mean_chance.")

    def require_reached(self, beta: float, mean: float) -> None:
        if self.mean_chance and abs(beta) == MAX_BETA and abs(mean - self.mean_chance) > _MEAN_TOLERANCE:
            raise HardmodeError(f"No β gives a mean chance of {self.mean_chance:g}: the limit is about {mean:.3f}.")

    def log_base(self, scores: Array) -> Array:
        with np.errstate(divide="ignore"):
            logs: Array = np.log(scores if self.target == "win" else 4 * scores * (1 - scores))
        return logs

    def acceptance(self, scores: Array, beta: float) -> Array:
        """Each score's chance under rejection; 0 where no bound is known."""
        bound = 1 if self.target == "close" else self.upper_bound
        if beta == 0:
            return np.ones(len(scores))
        if bound is None or beta < 0:
            return np.zeros(len(scores))
        chances: Array = np.exp(beta * (self.log_base(scores) - np.log(bound)))
        return chances


@dataclass(frozen=True)
class Draws:
    """Draw i is from chain i mod `chains`."""

    matchups: Array
    scores: Array
    beta: float
    method: Literal["enumeration", "rejection", "metropolis"]
    acceptance: float
    chains: int

    def diagnose(self) -> dict[str, Any]:
        """Of the score. Exact methods' independent draws are read as four chains."""
        trace = self.scores[: len(self.scores) // self.chains * self.chains].reshape(-1, self.chains).T
        return {
            "beta": self.beta,
            "method": self.method,
            "acceptance": self.acceptance,
            "mean_score": float(self.scores.mean()),
            "ess": diagnostics.effective_sample_size(trace),
            "r_hat": diagnostics.r_hat(trace),
        }


def draw_lineups(lineups: Lineups, score: Scorer, aim: Aim, count: int, rng: np.random.Generator) -> Draws:
    if lineups.count <= MAX_LISTED:
        return _from_list(lineups.every(), score, aim, count, rng)
    chain_count = _MANY_CHAINS if count >= 16 * _MANY_CHAINS or aim.mean_chance else _FEW_CHAINS
    beta, chains = float(aim.beta), None
    if aim.mean_chance is not None:
        chains = _start(lineups, score, aim, chain_count, rng)
        for _ in range(3):  # each pass mends the sampling error of the one before
            chains.anneal(MAX_BETA if aim.mean_chance > chains.scores.mean() else -MAX_BETA, aim.mean_chance)
        aim.require_reached(beta := chains.beta, chains.scores.mean())
    acceptance = aim.acceptance(score(lineups.uniform(chain_count, rng)), beta).mean()
    if acceptance < _SURE_ACCEPTANCE:
        if chains is None:
            chains = _start(lineups, score, aim, chain_count, rng)
            chains.anneal(beta)
        gap = max(chains.sweeps_to_forget() for _ in range(2))  # this is the burn-in too
        if acceptance * gap * len(lineups.open_slots) < 1:
            return _by_chains(chains, gap, count)
    return _by_rejection(lineups, score, aim, beta, count, rng)


def _from_list(every: Array, score: Scorer, aim: Aim, count: int, rng: np.random.Generator) -> Draws:
    scores = score(every)
    if not (is_possible := np.isfinite(aim.log_base(scores))).any():
        raise HardmodeError("Every line-up has a weight of 0. Give some a positive score.")
    every, scores = every[is_possible], scores[is_possible]
    logs, beta = aim.log_base(scores), float(aim.beta)
    if (wanted := aim.mean_chance) is not None:
        beta = last_before(-MAX_BETA, MAX_BETA, lambda beta: bool(shares(beta * logs) @ scores > wanted))
        aim.require_reached(beta, float(shares(beta * logs) @ scores))
    drawn = rng.choice(len(every), count, p=shares(beta * logs))
    return Draws(every[drawn], scores[drawn], beta, "enumeration", 1, 4)


def _start(lineups: Lineups, score: Scorer, aim: Aim, count: int, rng: np.random.Generator) -> LineupChains:
    """Uniform over the line-ups whose base is not 0."""
    found = lineups.uniform(0, rng)
    for _ in range(_SEARCH_ROUNDS):
        drawn = lineups.uniform(count, rng)
        found = np.concatenate([found, drawn[np.isfinite(aim.log_base(score(drawn)))]])
        if len(found) >= count:
            break
    if not len(found):
        raise HardmodeError(
            f"All of {_SEARCH_ROUNDS * count:,} line-ups had a weight of 0. Give some a positive score."
        )
    return LineupChains(lineups, score, aim.log_base, found[np.arange(count) % len(found)], rng)


def _by_rejection(
    lineups: Lineups, score: Scorer, aim: Aim, beta: float, count: int, rng: np.random.Generator
) -> Draws:
    kept, scores, found, tried = [], [], 0, 0
    while found < count:
        drawn = lineups.uniform(_MANY_CHAINS, rng)
        scored = score(drawn)
        taken = np.flatnonzero(rng.random(len(drawn)) < aim.acceptance(scored, beta))
        kept.append(drawn.take(taken, axis=0))
        scores.append(scored[taken])
        found, tried = found + len(taken), tried + len(drawn)
    return Draws(np.concatenate(kept)[:count], np.concatenate(scores)[:count], beta, "rejection", found / tried, 4)


def _by_chains(chains: LineupChains, gap: int, count: int) -> Draws:
    if gap == MAX_GAP:
        warnings.warn(
            f"At β = {chains.beta:g} the chains still recall their start after {MAX_GAP} sweeps, so the draws are not "
            "independent. Use a smaller β.",
            stacklevel=5,
        )
    used = min(len(chains.states), max(1, count // diagnostics.MIN_DRAWS))  # long enough to be diagnosed
    chains.keep(used)
    kept, scores = [], []
    for _ in range(0, count, used):
        for _ in range(gap):
            chains.sweep()
        kept.append(chains.states.copy())
        scores.append(chains.scores.copy())
    acceptance = chains.accepted / chains.offers
    return Draws(
        np.concatenate(kept)[:count], np.concatenate(scores)[:count], chains.beta, "metropolis", acceptance, used
    )
