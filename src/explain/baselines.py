"""shap's own answers on the same background and scale, and whether ours agree with them."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import shap
from scipy.stats import binom

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from .explanation import Check, Explanation
from .features import Table
from .masking import MaskedGames
from .outputs import OneOutput

_MODEL_ROWS = 2_000_000  # for each checked row
_RUNS, _MAX_PERMUTATIONS = 16, 32
_FLOAT32_ERROR = 2e-5  # relative to the predictions
_MAX_MEAN_ERRORS = 3
_OUTSIDE_RATE, _FALSE_ALARMS = 0.1, 0.001


class Baseline(NamedTuple):
    name: str
    values: Array
    variances: Array


def _masker(background: Any) -> Any:
    return shap.maskers.Independent(background, max_samples=len(background))  # by default it would keep 100


def tree_values(trees: Any, background: Table, rows: Table, predict: OneOutput, base_value: float) -> Array:
    """Exact interventional TreeSHAP."""
    try:
        with warnings.catch_warnings(action="ignore"):
            explainer = shap.TreeExplainer(trees, _masker(background), feature_perturbation="interventional")
            values = np.asarray(explainer.shap_values(rows, check_additivity=False), float)
    except (ValueError, NotImplementedError) as error:
        raise HardmodeError(f"shap cannot read these trees: {error}. Use method dpp.") from error
    values = values[..., predict.position] if values.ndim == 3 else values
    predictions, sizes = predict(rows), np.abs(values).sum(axis=1, keepdims=True)
    gaps = (predictions - base_value - values.sum(axis=1))[:, None]
    if (np.abs(gaps) > 10 * _FLOAT32_ERROR * (sizes + np.abs(predictions).max() + abs(base_value))).any():
        raise HardmodeError(
            "TreeSHAP's values do not add up to the predictions. Predict the trees' raw margin, or use dpp."
        )
    adding_up: Array = values + gaps * np.abs(values) / np.where(sizes > 0, sizes, 1)
    return adding_up


def model_agnostic(games: MaskedGames, seed: int) -> Baseline:
    """Enumeration if it is affordable, else the mean of runs of permutations.

    shap masks the positions of rows in place of their cells, so that it takes any type of column, and groups.
    """
    count, references, players = games.shape
    positions = np.repeat(np.arange(references + count, dtype=float)[:, None], players, axis=1)
    masker, rows = _masker(positions[:references]), positions[references:]
    options = {"batch_size": max(10, 8192 // references), "silent": True}
    if players <= 16 and references << players <= 2 * _MODEL_ROWS:
        values = shap.ExactExplainer(games.predict_sources, masker)(rows, max_evals=2**players, **options).values
        return Baseline("exact", values, np.zeros_like(values))
    walk = 2 * players + 1
    evaluations = walk * int(np.clip(_MODEL_ROWS // (_RUNS * walk * references), 1, _MAX_PERMUTATIONS))
    callers_state = np.random.get_state()  # noqa: NPY002 (shap seeds numpy's global generator)
    try:
        explainer = shap.PermutationExplainer(games.predict_sources, masker, seed=seed)
        runs = np.array([explainer(rows, max_evals=evaluations, **options).values for _ in range(_RUNS)])
    finally:
        np.random.set_state(callers_state)  # noqa: NPY002
    return Baseline("permutation", runs.mean(axis=0), runs.var(axis=0, ddof=1) / _RUNS)


def compare(explanation: Explanation, baseline: Baseline) -> Check:
    """They agree if each row's gaps are about as large as its error bars, and few pass their 95% interval."""
    count = len(baseline.values)
    scale = np.abs(explanation.predictions[:count]).max() + abs(explanation.base_value) + np.abs(baseline.values).max()
    squares = (explanation.values[:count] - baseline.values) ** 2
    variances = explanation.stderr[:count] ** 2 + baseline.variances + (_FLOAT32_ERROR * scale) ** 2
    is_close = (squares.sum(axis=1) <= _MAX_MEAN_ERRORS**2 * variances.sum(axis=1)).all()
    outside = (squares > 1.96**2 * variances).sum()
    agrees = is_close and outside <= binom.isf(_FALSE_ALARMS, squares.size, _OUTSIDE_RATE)
    relative_error = np.sqrt(squares.sum() / ((baseline.values**2).sum() or 1))
    return Check(baseline.name, float(relative_error), bool(agrees), count)
