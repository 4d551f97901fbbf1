"""XGBoost's own JSON and UBJSON files. They are explained on the raw margin, where their trees add up."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import xgboost

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError
from .schema import Column

_LOG_ODDS = ("binary:logistic", "binary:logitraw", "reg:logistic")
_LOGS = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")


def scale_of(objective: str) -> str:
    if objective in _LOG_ODDS:
        return "log-odds"
    return "logit" if objective.startswith("multi:") else "log of the value" if objective in _LOGS else "value"


def output_names(objective: str, count: int) -> list[str]:
    if count > 1:
        return list(map(str, range(count)))
    return ["class 1" if objective.startswith("binary:") else "prediction"]


def xgboost_reason(error: Exception) -> str:
    """Without its time stamp, source line and stack."""
    return re.sub(r"^\[.*?\] \S+ ", "", str(error).splitlines()[0])[:300]


def rescaled(booster: xgboost.Booster, factor: float) -> xgboost.Booster:
    """The regression model whose predictions are `factor` times as large."""
    stored = json.loads(booster.save_raw("json"))
    sizes = stored["learner"]["learner_model_param"]
    sizes["base_score"] = json.dumps([factor * score for score in json.loads(sizes["base_score"])])
    for tree in stored["learner"]["gradient_booster"]["model"]["trees"]:
        nodes = zip(tree["split_conditions"], tree["left_children"], strict=True)
        tree["split_conditions"] = [factor * value if child < 0 else value for value, child in nodes]  # leaves' values
        tree["base_weights"] = [factor * weight for weight in tree["base_weights"]]
    return xgboost.Booster(model_file=bytearray(json.dumps(stored).encode()))


class BoosterPredictor:
    precision: type = np.float32

    def __init__(self, path: Path) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                booster = xgboost.Booster(model_file=bytearray(path.read_bytes()) or bytearray(b" "))
        except (xgboost.core.XGBoostError, UnicodeDecodeError) as error:
            raise HardmodeError(
                f"{path} is neither ONNX (.onnx) nor an XGBoost model. Write one with model.save_model('model.json')."
            ) from error
        learner = json.loads(booster.save_config())["learner"]
        if learner["gradient_booster"]["name"] == "gblinear":
            raise HardmodeError(f"{path} is a linear booster. Export it to ONNX, or explain it from Python.")
        self.columns, self.width = _columns(booster), booster.num_features()
        # The scikit-learn interface predicts with the best round of early stopping; a plain booster with all.
        if booster.attr("scikit_learn") and (best := booster.attr("best_iteration")):
            booster = booster[: int(best) + 1]
        self._booster = booster
        self.trees = None if "c" in (booster.feature_types or ()) else booster
        objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
        outputs = output_names(objective, max(int(sizes["num_class"]), int(sizes["num_target"])))
        self._scales = dict.fromkeys(outputs, scale_of(objective))

    def scales(self, sample: Array) -> dict[str, str]:
        return self._scales

    def limit_threads(self, count: int) -> None:
        self._booster.set_param({"nthread": count})

    def __call__(self, rows: Array) -> Array:
        margins: Array = self._booster.inplace_predict(rows, predict_type="margin", validate_features=False)
        return margins


def _columns(booster: xgboost.Booster) -> list[Column] | None:
    if booster.feature_names is None:
        return None
    categories = booster.get_categories(export_to_arrow=True)
    levels = {} if categories.empty() else dict(categories.to_arrow() or ())
    return [
        Column(name)
        if (known := levels.get(name)) is None
        else Column(name, "category", tuple(map(str, known.to_pylist())))
        for name in booster.feature_names
    ]
