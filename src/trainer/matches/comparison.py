"""Held-out scores of a win model, beside logistic regression and XGBoost on the signed picks."""

from typing import Any

import numpy as np
import xgboost
from matplotlib.figure import Figure
from scipy.sparse import csr_matrix
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from ...runtime.arrays import Array
from ...samplers.win_models import WinModel
from .logs import Matches

_BINS = 10


def _signed(matches: Matches) -> Any:
    count, _, size = matches.teams.shape
    signs = np.tile(np.repeat(np.array([1, -1], np.float32), size), count)
    starts = np.arange(count + 1, dtype=np.int32) * 2 * size
    table = csr_matrix((signs, matches.teams.ravel().astype(np.int32), starts), (count, len(matches.roster)))
    table.sort_indices()
    return table


def predictions(model: WinModel, known: Matches, is_validation: Array, test: Matches) -> dict[str, Array]:
    """Each model's chances for team A in the test matches, the side's advantage included."""
    parts = np.array_split(test.teams, 1 + len(test) // 50_000)
    table, tested = _signed(known), _signed(test)
    chances = {"win_model": expit(logit(np.concatenate(list(map(model.unchecked_chances, parts)))) + model.side)}
    chances["logistic"] = LogisticRegression(max_iter=300).fit(table, known.a_won).predict_proba(tested)[:, 1]
    training = xgboost.QuantileDMatrix(table[~is_validation], known.a_won[~is_validation])
    # A sparse QuantileDMatrix would take ten times as long to score as the trees take to grow.
    watched = [(xgboost.DMatrix(table[is_validation], known.a_won[is_validation]), "validation")]
    settings = {"objective": "binary:logistic", "max_depth": 3, "eta": 0.25}
    booster = xgboost.train(settings, training, 500, evals=watched, early_stopping_rounds=30, verbose_eval=False)
    refitted = xgboost.train(settings, xgboost.QuantileDMatrix(table, known.a_won), booster.best_iteration + 1)
    return chances | {"xgboost": refitted.inplace_predict(tested)}


def scores(chances: Array, a_won: Array) -> dict[str, float | None]:
    bins = _bins(chances, a_won)
    return {
        "accuracy": float(((chances > 0.5) == a_won).mean()),
        "log_loss": float(metrics.log_loss(a_won, chances, labels=[False, True])),
        "auc": float(metrics.roc_auc_score(a_won, chances)) if 0 < a_won.mean() < 1 else None,
        "calibration_error": float(np.abs(bins[:, 0] - bins[:, 1]).mean()),
    }


def _bins(chances: Array, a_won: Array) -> Array:
    """The mean chance and the share won, in bins of equal count."""
    parts = np.array_split(np.argsort(chances), min(_BINS, len(chances)))
    return np.array([(chances[part].mean(), a_won[part].mean()) for part in parts])


def calibration_figure(chances: dict[str, Array], a_won: Array) -> Figure:
    figure = Figure(figsize=(5, 5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for name, each in chances.items():
        axes.plot(*_bins(each, a_won).T, marker="o", label=name.replace("_", " "))
    axes.axline((0.5, 0.5), slope=1, color="grey", linestyle=":")
    axes.set(xlabel="predicted chance", ylabel="share won", title=f"{len(a_won):,} held-out matches")
    axes.legend()
    return figure
