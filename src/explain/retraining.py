"""The value function of Gheysens's thesis: a coalition is worth what a model trained on it alone predicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from .coalition_fits import CoalitionFits, Training
from .coalitions import signs
from .designs import Design, cached_designs, rounded_pairs
from .estimation import MAX_SEED, Effort, Estimator, Solved, solve
from .explainer import BaseExplainer
from .features import Features, Groups, Table
from .games import Estimate, Games
from .models.boosters import output_names, scale_of, xgboost_reason
from .models.schema import Schema
from .outputs import choose_output
from .prior import Prior

MAX_FITS = 100_000
_DEFAULT_FITS_PER_PLAYER, _LEAST_DEFAULT_FITS = 8, 64
_PRIOR_ITERATIONS = 6


class RetrainedGames:
    """There is one reference. Every row uses the same models, so each model predicts all the rows at once."""

    def __init__(self, fits: CoalitionFits, cells: Array, output: int) -> None:
        self._fits, self._cells, self._output = fits, cells, output
        self._known: dict[bytes, Array] = {}
        self.shape = (len(cells), 1, int(fits.training.player_of.max()) + 1)

    def active(self, rows: Array) -> Array:
        return np.ones((len(rows), *self.shape[1:]), bool)

    def values(self, coalitions: Array, rows: Array) -> Array:
        keys = [coalition.tobytes() for coalition in coalitions[:, 0, 0]]
        unknown = [key for key in dict.fromkeys(keys) if key not in self._known]
        self._known |= {key: each[:, self._output] for key, each in self._fits.margins(unknown, self._cells).items()}
        return np.array([self._known[key][rows] for key in keys], float)[..., None]


class RefittedDesign:
    """`dpp` for retraining: one design for all rows, so that they share their fits, and a prior fitted to each row."""

    def __init__(self, players: int) -> None:
        self._prior = Prior.even(players)
        self.least_budget = 2 * (players + 1)

    def row_cells(self, budget: int) -> int:
        return budget

    def estimate(self, games: Games, rows: Array, budget: int, rng: np.random.Generator) -> Estimate:
        (design,) = cached_designs(self._prior, rounded_pairs(budget // 2), 1, int(rng.integers(MAX_SEED)))
        pairs = design.coalitions
        worth = games.values(np.concatenate([pairs, ~pairs])[:, None, None], rows)[..., 0]
        values, variances = np.empty((2, len(rows), games.shape[2]))
        for row, odd in enumerate((worth[: len(pairs)] - worth[len(pairs) :]).T / 2):
            own = Design.fitted(pairs, self._prior.fitted(signs(pairs), odd[None], _PRIOR_ITERATIONS))
            values[row], variances[row] = odd @ own.weights, own.variances(odd)
        return Estimate(values, variances, len(worth))


class RetrainingExplainer(BaseExplainer):
    """Explains what each feature adds to XGBoost models of `target`, on their raw margin.

    budget: models to fit; all rows share them. settings, rounds: as for `xgboost.train`. Others: as for `Explainer`.
    """

    references = 1

    def __init__(
        self,
        table: Any,
        target: Any,
        budget: int | None = None,
        seed: int = 0,
        *,
        settings: Mapping[str, Any] | None = None,
        rounds: int = 100,
        method: str = "dpp",
        precision: float | None = None,
        groups: Groups | None = None,
        feature_names: Sequence[str] | None = None,
        output: int | str = 0,
        output_names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(Effort(method, budget, precision, seed))
        self.features = Features(table, groups, feature_names)
        labels = pd.to_numeric(pd.Series(np.ravel(target)), errors="coerce").to_numpy(float)
        if len(labels) != len(self.features.background) or not np.isfinite(labels).all():
            raise HardmodeError(f"target must be {len(self.features.background):,} finite numbers, one for each row.")
        objective = "binary:logistic" if np.isin(labels, (0, 1)).all() else "reg:squarederror"
        settings = {"objective": objective, "max_depth": 4, "eta": 0.1, **(settings or {})}
        training_rows = self._frame(self.features.background)
        self._schema = Schema.infer(training_rows, labels)
        cells = self._schema.encode(training_rows)
        self.fits = CoalitionFits(
            Training(cells, labels, self.features.player_of, settings, require_whole("rounds", rounds, 1, 100_000))
        )
        names = list(output_names or _default_names(settings))
        self._position = choose_output(names, output)
        self.output, self.scale = names[self._position], scale_of(settings["objective"])
        self.default_budget = max(_LEAST_DEFAULT_FITS, _DEFAULT_FITS_PER_PLAYER * len(self.features.players))

    def _frame(self, rows: Table) -> pd.DataFrame:
        return pd.DataFrame(rows).set_axis(self.features.columns, axis=1).infer_objects()

    def games(self, rows: Table) -> RetrainedGames:
        return RetrainedGames(self.fits, self._schema.encode(self._frame(rows)), self._position)

    def _determinantal(self) -> Estimator:
        return RefittedDesign(len(self.features.players))

    def _solve(self, rows: Table, effort: Effort) -> tuple[Solved, float, Array]:
        if effort.method == "tree":
            raise HardmodeError("method tree masks features. For retraining, use dpp.")
        require_whole("budget", effort.budget or 1, 1, MAX_FITS)
        games = self.games(rows)
        ends = np.repeat([[[[False]]], [[[True]]]], games.shape[2], axis=3)
        try:
            base, predictions = games.values(ends, np.arange(len(rows)))[..., 0]
        except xgboost.core.XGBoostError as error:
            raise HardmodeError(f"XGBoost refuses these settings or this target: {xgboost_reason(error)}") from error
        return (
            solve(games, predictions - base, effort, self.default_budget, self.estimator),
            float(base[0]),
            predictions,
        )


def _default_names(settings: Mapping[str, Any]) -> list[str]:
    return output_names(settings["objective"], int(settings.get("num_class", 1)))
