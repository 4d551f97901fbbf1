"""Finds a model in a folder, a file or MLflow. Nothing is unpickled."""

from pathlib import Path

import pandas as pd

from ...runtime.errors import HardmodeError
from ...runtime.model_cards import BACKGROUND_FILE, CARD_FILE, CardColumn, ModelCard
from ...runtime.numerals import Notation
from ...runtime.tables import read_table
from ...runtime.tracking import local_copy
from .model import Model, Predictor
from .schema import Column, Schema

_PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")
_MLFLOW_FILES = ("model.onnx", "model.ubj", "model.json", "model.xgb")


def load_model(
    source: str | Path, background: str | Path | pd.DataFrame | None = None, output: int | str | None = None
) -> Model:
    """Load a folder from `hardmode fit`, an XGBoost or ONNX file, or a `runs:/` or `models:/` URI.

    Only such a folder has a background of its own. A file that names no features takes the background's columns.
    """
    with local_copy(str(source)) as path:
        card = ModelCard.read(path) if (path / CARD_FILE).is_file() else None
        predictor = _open(path / card.model_file if card else _model_file(path, source))
        notation = Notation(*card.notation) if card and card.notation else None
        table = read_table(Path(background), like=notation) if isinstance(background, str | Path) else background
        if table is None and card is None:
            raise HardmodeError(f"{source} has no background of its own. Give a table of usual rows with --background.")
        if table is None:
            table = read_table(path / BACKGROUND_FILE)
    columns = list(map(_column, card.columns)) if card else predictor.columns
    schema = Schema(tuple(columns or [Column(str(name)) for name in table.columns]), predictor.precision)
    if len(schema.columns) != predictor.width:
        raise HardmodeError(
            f"{source} takes {predictor.width} unnamed features, but {CARD_FILE if card else 'the background'} has "
            f"{len(schema.columns)} columns. Keep exactly the model's columns, in its order."
        )
    try:
        encoded = schema.encode(table.rename(columns=str))
    except HardmodeError as error:
        raise HardmodeError(f"In the background: {error}") from error
    scales, fitting = (card.scales, card.fitting) if card else (predictor.scales(encoded), {})
    examples, groups = (card.examples, card.groups) if card else ([], {})
    model = Model(predictor, schema, encoded, scales, output, fitting, examples, groups, notation)
    model.output_position()
    return model


def _column(stored: CardColumn) -> Column:
    if stored.levels is None:
        return Column(stored.name, "number", (), stored.may_be_missing, stored.default, tuple(stored.choices or ()))
    return Column(stored.name, "category", tuple(stored.levels), stored.may_be_missing)


def _model_file(path: Path, source: object) -> Path:
    if not path.is_dir():
        return path
    if (found := next((path / name for name in _MLFLOW_FILES if (path / name).is_file()), None)) is None:
        raise HardmodeError(
            f"{source} holds none of {CARD_FILE}, {', '.join(_MLFLOW_FILES)}. "
            "Pickled models are never loaded: export the model to ONNX."
        )
    return found


def _open(file: Path) -> Predictor:
    if file.suffix.lower() in _PICKLES:
        raise HardmodeError(f"{file} is a pickle, which can run code, so it is never loaded. Export the model to ONNX.")
    if not file.is_file():
        raise HardmodeError(f"The model file {file} is missing. Fit the model again.")
    if file.suffix.lower() == ".onnx":
        from .graphs import GraphPredictor

        return GraphPredictor(file)
    from .boosters import BoosterPredictor

    return BoosterPredictor(file)
