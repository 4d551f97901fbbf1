"""Shapley values of any batch prediction function, masking features against a background."""

import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .determinantal import LEAST_PAIRS, Determinantal, context_count
from .estimation import Effort, Estimator, Solved, solve
from .explanation import CHECKED_ROWS, Check, Explanation
from .features import CodedRows, Features, Groups, Table
from .marginals import MarginalSampling, correlations
from .masking import MaskedGames
from .outputs import OneOutput

MAX_BACKGROUND = 100  # unless the budget affords more
_LEAST_DEFAULT_PAIRS, _LEAST_DEFAULT_BUDGET = 32, 4096


class BaseExplainer(ABC):
    """What the two value functions share."""

    features: Features
    references: int
    default_budget: int
    output: str
    scale: str

    def __init__(self, effort: Effort) -> None:
        self._effort = effort
        self._estimators: dict[str, Estimator] = {}
        self._setting_up = threading.Lock()

    @abstractmethod
    def _determinantal(self) -> Estimator: ...

    @abstractmethod
    def _solve(self, rows: Table, effort: Effort) -> tuple[Solved, float, Array]:
        """Return the values, the base value and the predictions."""

    def estimator(self, method: str) -> Estimator:
        with self._setting_up:
            if method not in self._estimators:
                self._estimators[method] = self._determinantal() if method == "dpp" else self._marginal(method)
            return self._estimators[method]

    def _marginal(self, method: str) -> Estimator:
        cells, player_of = CodedRows(self.features.background).numbers(), self.features.player_of
        similarity = correlations(cells, player_of) if method == "l-ensemble" else None
        return MarginalSampling(self.references, len(self.features.players), similarity)

    def explain(
        self,
        rows: Any,
        *,
        method: str | None = None,
        budget: int | None = None,
        precision: float | None = None,
        seed: int | None = None,
    ) -> Explanation:
        """Explain one row or many. Arguments that are given replace the explainer's own, for this call."""
        given = {"method": method, "budget": budget, "precision": precision, "seed": seed}
        changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        effort, table = replace(self._effort, **changes), self.features.conform(rows)
        solved, base_value, predictions = self._solve(table, effort)
        if effort.precision is not None and solved.stderr.max() > effort.precision:
            message = (
                f"The budget ran out at a standard error of {solved.stderr.max():.3g}, short of {effort.precision:g}."
            )
            warnings.warn(message, stacklevel=2)
        return Explanation(
            features=self.features.players,
            values=solved.values,
            stderr=solved.stderr,
            base_value=base_value,
            predictions=predictions,
            method="exact" if solved.is_exact else effort.method,
            evaluations=solved.costs,
            output=self.output,
            scale=self.scale,
            background_rows=len(self.features.background),
            rows=table,
            layout=self.features,
        )


class Explainer(BaseExplainer):
    """Explains `predict`, which maps a table like `background` to one number, or several, for each row.

    budget: model rows for each explained row. precision: stop once every standard error is at most this.
    groups: {name: columns} that count as one feature. output: which of several outputs, by position or by name.
    trees: the tree ensemble behind `predict`, for method `tree` and for `check`.
    """

    def __init__(
        self,
        predict: Callable[[Any], Any],
        background: Any,
        budget: int | None = None,
        seed: int = 0,
        *,
        method: str = "dpp",
        precision: float | None = None,
        groups: Groups | None = None,
        feature_names: Sequence[str] | None = None,
        output: int | str | None = None,
        output_names: Sequence[str] | None = None,
        scale: str = "model output",
        trees: Any = None,
    ) -> None:
        super().__init__(Effort(method, budget, precision, seed))
        self.features = Features(background, groups, feature_names)
        self.features.background = self._affordable(self.features.background)
        self._predict = OneOutput(predict, self.features.background, output, output_names)
        self._trees = trees
        self.output, self.scale = self._predict.name, scale
        self.base_value = float(self._predict(self.features.background).mean())
        self.references, players = len(self.features.background), len(self.features.players)
        pairs_cost = max(_LEAST_DEFAULT_BUDGET, 2 * self.references * max(players, _LEAST_DEFAULT_PAIRS))
        self.default_budget = pairs_cost + context_count(self.references) * players

    def _affordable(self, background: Table) -> Table:
        kept, players = min(MAX_BACKGROUND, len(background)), len(self.features.players)
        if (budget := self._effort.budget) is not None:
            while kept > 1 and context_count(kept) * players + 2 * LEAST_PAIRS * kept > budget:
                kept -= 1
            spare = budget - context_count(len(background)) * players
            kept = max(kept, spare // (4 * players), budget >> players)
        if len(background) <= kept:
            return background
        warnings.warn(
            f"Using a random {kept:,} of the {len(background):,} background rows; values and errors refer to those. "
            "A larger budget keeps more.",
            stacklevel=3,
        )
        chosen = np.sort(np.random.default_rng(self._effort.seed).permutation(len(background))[:kept])
        return background.take(chosen, axis=0)

    def _determinantal(self) -> Estimator:
        return Determinantal(MaskedGames(self._predict, self.features, self.features.background), self._effort.seed)

    def _solve(self, rows: Table, effort: Effort) -> tuple[Solved, float, Array]:
        predictions = self._predict(rows)
        if effort.method != "tree":
            games = MaskedGames(self._predict, self.features, rows)
            solved = solve(games, predictions - self.base_value, effort, self.default_budget, self.estimator)
            return solved, self.base_value, predictions
        values = self._tree_values(rows)
        return Solved(values, np.zeros_like(values), np.zeros(len(rows), int), False), self.base_value, predictions

    def _tree_values(self, rows: Table) -> Array:
        from .baselines import tree_values

        if self._trees is None or self.features.is_grouped:
            raise HardmodeError("method tree needs a tree ensemble without categorical splits, and no groups. Use dpp.")
        return tree_values(self._trees, self.features.background, rows, self._predict, self.base_value)

    def check(self, explanation: Explanation) -> Check:
        """Compare the first rows of an explanation with the best that shap has for this model."""
        from . import baselines

        rows = explanation.rows[:CHECKED_ROWS]
        if self._trees is not None and not self.features.is_grouped:
            values = self._tree_values(rows)
            baseline = baselines.Baseline("tree", values, np.zeros_like(values))
        else:
            baseline = baselines.model_agnostic(MaskedGames(self._predict, self.features, rows), self._effort.seed)
        return baselines.compare(explanation, baseline)
