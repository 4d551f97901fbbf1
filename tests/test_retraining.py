from itertools import permutations

import numpy as np
import pytest
import xgboost
from toy_models import squared_error

from hardmode.explain import RetrainingExplainer
from hardmode.runtime.errors import HardmodeError

SETTINGS = {"max_depth": 3, "eta": 0.3, "nthread": 1}


def table(width):
    cells = np.random.default_rng(0).normal(size=(400, width)).astype(np.float32)
    cells[:, 1] = cells[:, 0]
    return cells, cells[:, 0] + cells[:, 2] * (cells[:, -1] > 0)


def test_values_are_the_mean_gain_over_all_orders_of_training():
    cells, target = table(3)

    def worth(columns):
        taken = cells[:, sorted(columns)] if columns else np.zeros((len(cells), 1))
        return xgboost.train(SETTINGS, xgboost.DMatrix(taken, target), 5).inplace_predict(taken[:4])

    truth = np.zeros((4, 3))
    for order in permutations(range(3)):
        for place, player in enumerate(order):
            truth[:, player] += (worth(order[: place + 1]) - worth(order[:place])) / 6
    explainer = RetrainingExplainer(cells, target, settings=SETTINGS, rounds=5)
    result = explainer.explain(cells[:4])
    assert result.values == pytest.approx(truth, abs=1e-5)
    assert result.values[:, 0] == pytest.approx(result.values[:, 1], abs=1e-5)  # masking would credit one copy only
    explainer.explain(cells[4:9])
    assert explainer.fits.count == 8


def test_dpp_shares_its_fits_and_beats_the_thesis_estimators(ray_cluster):
    cells, target = table(9)
    explainer = RetrainingExplainer(cells, target, 144, settings=SETTINGS, rounds=5)
    found = explainer.explain(cells[:20])
    assert explainer.fits.count == 144
    truth = explainer.explain(cells[:20], budget=512)
    assert (truth.method, explainer.fits.count) == ("exact", 512)
    assert (np.abs(found.values - truth.values) <= 1.96 * found.stderr).mean() > 0.9
    for method in ("uniform", "l-ensemble"):
        other = explainer.explain(cells[:20], method=method)
        assert 5 * squared_error(found.values, truth.values) < squared_error(other.values, truth.values)
    assert explainer.fits.count == 512


def test_a_target_that_does_not_fit_is_named():
    cells, target = table(3)
    with pytest.raises(HardmodeError, match="400 finite numbers"):
        RetrainingExplainer(cells, target[:-1])
    with pytest.raises(HardmodeError, match="XGBoost refuses"):
        RetrainingExplainer(cells, target, settings={"objective": "binary:logistic"}).explain(cells[:1])
