"""Fits XGBoost to a table, and writes a model folder that `explain` and `serve` read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from ..runtime.model_cards import BACKGROUND_FILE, CardColumn, ModelCard, card_kinds
from ..runtime.numerals import Notation
from ..runtime.outputs import Kind, staged_folder
from ..runtime.runs import Run
from ..runtime.tables import find_column, read_table_and_notation
from ..runtime.tracking import MODEL_ARTIFACT
from .explainer import MAX_BACKGROUND
from .features import MAX_PLAYERS
from .models.boosters import rescaled, scale_of
from .models.schema import AMOUNT, Schema
from .targets import Target

_LEAST_UNITS = 20
_SMALL_SPREAD = 0.01
_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.1
_DEPTHS, _MAX_ROUNDS, _PATIENCE = (3, 6), 500, 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])id$|^index$|^unnamed)|[a-z](Id|ID)$")


@dataclass(frozen=True)
class TableFit:
    run_id: str
    rows: int
    features: int
    skipped: int  # rows without a target
    left_out: list[str]  # columns that only tell rows apart
    output: str
    scores: dict[str, float | None]


def fit_table(
    table: str | Path | pd.DataFrame,
    target: str,
    out: str | Path,
    *,
    ignore: Sequence[str] = (),
    split_by: str | None = None,
    as_classes: bool = False,
    seed: int = 0,
) -> TableFit:
    """Fit on 70% of the rows, choose depth and rounds on 10%, and score on 20%.

    Rows that are equal, or share their value of `split_by`, stay on one side.
    """
    kinds = card_kinds("a table model", "settings") | {"model.json": Kind("the model of its card", _is_the_cards_model)}
    with staged_folder(Path(out), kinds, [] if isinstance(table, pd.DataFrame) else [table]) as folder:
        if isinstance(table, pd.DataFrame):
            frame, notation = table.rename(columns=str), None
        else:
            frame, notation = read_table_and_notation(Path(table))
        return _fit(frame, notation, target, folder, Path(out).resolve().name, ignore, split_by, as_classes, seed)


def _is_the_cards_model(file: Path) -> bool:
    """A user's own XGBoost model may have been saved over ours."""
    card, booster = ModelCard.read(file.parent), xgboost.Booster(model_file=file)
    found = (booster.num_features(), booster.num_boosted_rounds(), booster.feature_names)
    return found == (len(card.columns), card.fitting["rounds"], None)


def _fit(
    frame: pd.DataFrame,
    notation: Notation | None,
    target: str,
    folder: Path,
    run_name: str,
    ignore: Sequence[str],
    split_by: str | None,
    as_classes: bool,
    seed: int,
) -> TableFit:
    goal = Target.infer(frame[find_column(frame, target, "--target")], as_classes)
    labels = goal.encode(frame[goal.name])
    skipped = int(np.isnan(labels).sum())
    frame, labels = frame[~np.isnan(labels)].reset_index(drop=True), labels[~np.isnan(labels)]
    split_by = split_by and find_column(frame, split_by, "--split-by")
    others = {goal.name, split_by, *(find_column(frame, name, "--ignore") for name in ignore)}
    left_out = [name for name, cells in frame.items() if name not in others and _is_identifier(cells)]
    features = frame[[name for name in frame.columns if name not in others and name not in left_out]]
    if not 1 <= features.shape[1] <= MAX_PLAYERS:
        raise HardmodeError(f"The table has {features.shape[1]:,} features, and needs 1 to {MAX_PLAYERS:,}.")

    rng = np.random.default_rng(seed)
    training, validation, test = _split(frame[[split_by]] if split_by else features.assign(**{goal.name: labels}), rng)
    schema = Schema.infer(features, np.where(training, labels, np.nan))
    cells = schema.encode(features)
    unit = 1.0 if goal.classes else _unit(labels[training])
    booster, settings = _best_booster(cells, labels / unit, training, validation, goal.settings | {"seed": seed})
    booster = booster if unit == 1 else rescaled(booster, unit)
    scores = goal.scores(labels[test], booster.inplace_predict(cells[test]))
    booster.save_model(folder / "model.json")
    background = rng.permutation(np.flatnonzero(training))[:MAX_BACKGROUND]
    schema.decode(cells[background]).to_parquet(folder / BACKGROUND_FILE)
    fitting = {
        "target": goal.name,
        "classes": goal.classes,
        "settings": settings,
        "unit": unit,
        "rounds": booster.num_boosted_rounds(),
    }
    columns = [CardColumn(name=one.name, levels=list(one.levels) or None) for one in schema.columns]
    scales = dict.fromkeys(goal.outputs, scale_of(settings["objective"]))
    ModelCard(model_file="model.json", columns=columns, scales=scales, fitting=fitting, notation=notation).write(folder)
    sizes = {"rows": len(frame), "features": len(columns)}
    with Run.create("tables", run_name, fitting | sizes | {"split_by": split_by}) as run:
        run.log_metrics(scores, 0)
        run.client.log_artifacts(run.id, str(folder), MODEL_ARTIFACT)
    return TableFit(run.id, len(frame), len(columns), skipped, left_out, goal.outputs[0], scores)


def _unit(labels: Array) -> float:
    """XGBoost makes no split that gains under 1e-6, so a target of small numbers is fitted in a smaller unit."""
    spread = float(labels.std())
    return spread if 0 < spread < _SMALL_SPREAD else 1.0


def _is_identifier(cells: pd.Series) -> bool:
    """Text that seldom repeats, or numbers under a name such as gameId that seldom do."""
    if cells.dtype.kind in "biuf" and not _ID_NAME.search(str(cells.name)):
        return False
    sample = cells.dropna()[:100_000]
    looks_numeric = cells.dtype.kind not in "biuf" and sample.astype(str).str.fullmatch(AMOUNT).mean() > 0.5
    return bool(sample.nunique() > max(_LEAST_UNITS, len(sample) / 2)) and not looks_numeric


def _split(keys: pd.DataFrame, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Masks of the training, validation and test rows."""
    units, distinct = pd.factorize(pd.util.hash_pandas_object(keys, index=False))
    if len(distinct) < _LEAST_UNITS:
        raise HardmodeError(
            f"There are {len(distinct)} distinct rows or groups; a held-out score needs {_LEAST_UNITS}."
        )
    places = rng.permutation(len(distinct))[units] / len(distinct)
    test, training = places < _TEST_SHARE, places >= _TEST_SHARE + _VALIDATION_SHARE
    return training, ~training & ~test, test


def _best_booster(
    cells: Array, labels: Array, training: Array, validation: Array, settings: dict[str, Any]
) -> tuple[xgboost.Booster, dict[str, Any]]:
    matrix = xgboost.QuantileDMatrix(cells[training], labels[training])
    watched = [(xgboost.DMatrix(cells[validation], labels[validation]), "validation")]
    candidates = [settings | {"max_depth": depth, "eta": 0.1} for depth in _DEPTHS]
    boosters = [
        xgboost.train(one, matrix, _MAX_ROUNDS, evals=watched, early_stopping_rounds=_PATIENCE, verbose_eval=False)
        for one in candidates
    ]
    best, chosen = min(zip(boosters, candidates, strict=True), key=lambda pair: pair[0].best_score)
    return best[: best.best_iteration + 1], chosen
