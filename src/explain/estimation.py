"""Runs an estimator over rows: enumerates where that is affordable, and raises the budget until a precision holds."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole, suggest
from .exact import enumerate_values, enumeration_costs
from .games import Estimate, Games, batches

METHODS = ("dpp", "l-ensemble", "uniform", "exact", "tree")
MAX_BUDGET = 100_000_000
MAX_SEED = 2**32 - 1
_GROWTH = 4
PRECISION_HEADROOM = 128  # without a budget, a precision may spend this many default budgets


class Estimator(Protocol):
    least_budget: int

    def row_cells(self, budget: int) -> int:
        """The memory that one row takes, in cells."""

    def estimate(self, games: Any, rows: Array, budget: int, rng: np.random.Generator) -> Estimate: ...


@dataclass(frozen=True)
class Effort:
    method: str = "dpp"
    budget: int | None = None
    precision: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            hint = suggest(str(self.method), METHODS)
            raise HardmodeError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.{hint}")
        if self.budget is not None:
            object.__setattr__(self, "budget", require_whole("budget", self.budget, 1, MAX_BUDGET))
        if self.precision is not None and not (isinstance(self.precision, Real) and 0 < self.precision < np.inf):
            raise HardmodeError(f"precision must be a positive standard error, not {self.precision!r}.")
        require_whole("seed", self.seed, 0, MAX_SEED)

    def limit(self, default: int) -> int:
        """The most that one row may cost."""
        may_grow = self.precision is not None or self.method == "exact"
        return self.budget or min(MAX_BUDGET, default * (PRECISION_HEADROOM if may_grow else 1))

    def stages(self, default: int) -> list[int]:
        """The budgets to try in turn. Each starts afresh, and together they keep to the limit."""
        left, budget, stages = self.limit(default), default, []
        while self.precision is not None and self.method != "exact" and left >= 3 * budget:
            stages.append(budget)
            left, budget = left - budget, budget * _GROWTH
        return [*stages, left]


class Solved(NamedTuple):
    values: Array
    stderr: Array
    costs: Array
    is_exact: bool


def solve(
    games: Games, totals: Array, effort: Effort, default_budget: int, source: Callable[[str], Estimator]
) -> Solved:
    """Return values that add up to `totals`. Each row's result is the same whatever rows come with it.

    `source` sets a method up. It is called only for rows that cannot be enumerated.
    """
    count, references, players = games.shape
    values, variances, costs = np.zeros((count, players)), np.zeros((count, players)), np.zeros(count, int)
    rows, is_exact = np.arange(count), np.zeros(count, bool)
    exact_costs = enumeration_costs(games, rows)

    def record(done: Array, estimate: Estimate) -> None:
        values[done], variances[done] = _adding_up(estimate, totals[done])
        costs[done] += estimate.cost

    for stage, budget in enumerate(effort.stages(default_budget)):
        is_exact[rows] = exact_costs[rows] <= budget
        for cost in np.unique(exact_costs[rows[is_exact[rows]]]):
            alike = rows[exact_costs[rows] == cost]
            for part in batches(len(alike), max(int(cost), references * players)):
                record(alike[part], enumerate_values(games, alike[part]))
        if not len(rows := rows[~is_exact[rows]]):
            break
        if effort.method == "exact":
            raise HardmodeError(
                f"method exact needs a budget of at least {exact_costs.max():,}, not {budget:,}. "
                "Use dpp, or group features."
            )
        estimator = source(effort.method)
        if budget < estimator.least_budget:
            least = min(estimator.least_budget, exact_costs.max())
            raise HardmodeError(f"budget must be at least {least:,} for method {effort.method} here, not {budget:,}.")
        for part in batches(len(rows), estimator.row_cells(budget)):
            rng = np.random.default_rng([effort.seed, stage])
            record(rows[part], estimator.estimate(games, rows[part], budget, rng))
        if not len(rows := rows[variances[rows].max(axis=1) > (effort.precision or np.inf) ** 2]):
            break
    return Solved(values, np.sqrt(variances), costs, bool(is_exact.all()))


def _adding_up(estimate: Estimate, totals: Array) -> tuple[Array, Array]:
    """Spread what is missing from each row's total over its least certain values. An exact zero stays."""
    values, variances, _ = estimate
    is_uncertain = variances.any(axis=1, keepdims=True)
    weights = np.where(is_uncertain, variances, np.abs(values)) * (values != 0)
    is_blind = ~weights.any(axis=1, keepdims=True)  # no draw met any effect
    gaps = totals[:, None] - values.sum(axis=1, keepdims=True)
    weights = np.where(is_blind, 1, weights)
    shifts = gaps * weights / weights.sum(axis=1, keepdims=True)
    return values + shifts, variances + np.where(is_blind, gaps**2, is_uncertain * shifts**2)
