from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from toy_models import squared_error, toy

from hardmode.explain import Explainer, designs, determinantal, marginals
from hardmode.explain.coalitions import numbered, signs
from hardmode.explain.prior import Prior
from hardmode.runtime.errors import HardmodeError


def coverage(result, truth):
    return (np.abs(result.values - truth) <= 1.96 * result.stderr + 1e-9).mean()


def test_the_priors_shapley_values_are_those_of_its_covariance():
    prior, point = Prior(np.linspace(0.05, 0.7, 7)), signs(numbered(np.array([37]), 7))
    found = Explainer(lambda rows: prior.covariance(rows, point), -np.ones((1, 7)), method="exact").explain(np.ones(7))
    assert found.values == pytest.approx(prior.shapley(point))


def test_enumeration_starts_when_the_budget_allows():
    model, rows, background, truth = toy(8)
    exact = Explainer(model, background, 20 * 2**8).explain(rows)
    assert (exact.method, exact.stderr.max()) == ("exact", 0)
    assert exact.values == pytest.approx(truth)
    assert Explainer(model, background, 20 * 2**8 - 1).explain(rows).method == "dpp"


def test_only_features_that_differ_are_enumerated():
    model, rows, background, _ = toy(40, references=3)
    rows[:, 6:] = background[:, 6:] = 1
    result = Explainer(model, background, 3 * 2**6).explain(rows)
    assert result.method == "exact"
    assert result.values == pytest.approx(model.truth(rows, background))


@pytest.mark.parametrize(("method", "budget"), [("dpp", 700), ("dpp", 6400), ("l-ensemble", 40_000)])
def test_estimates_add_up_keep_the_budget_and_cover_the_truth(method, budget):
    model, rows, background, truth = toy(20, count=30)
    explainer = Explainer(model, background, budget, method=method)
    explainer.explain(rows[:1])
    model.calls = 0
    result = explainer.explain(rows)
    assert model.calls == (result.evaluations + 1).sum()  # and the predictions themselves
    assert 0.9 * budget < result.evaluations.min() <= result.evaluations.max() <= budget
    assert result.values.sum(axis=1) + result.base_value == pytest.approx(model(rows), rel=1e-9)
    assert coverage(result, truth) >= 0.93
    assert np.sqrt(np.mean(result.stderr**2)) < 3 * np.sqrt(np.mean((result.values - truth) ** 2))
    assert not result.values[:, -1].any()


def test_dpp_is_far_more_exact_than_shap_at_the_same_cost():
    model, rows, background, truth = toy(20, references=50, count=5)
    ours = Explainer(model, background, 16 * 20 * 50).explain(rows).values
    theirs = shap.KernelExplainer(model, background).shap_values(rows, nsamples=16 * 20, l1_reg=False, silent=True)
    assert 10 * squared_error(ours, truth) < squared_error(theirs, truth)


def test_budgets_past_the_largest_design_still_converge(monkeypatch):
    for module in (designs, determinantal):
        monkeypatch.setattr(module, "MAX_PAIRS", 64)
    model, rows, background, truth = toy(20, references=5, count=20)
    small, large = (Explainer(model, background, budget).explain(rows) for budget in (720, 100_000))
    assert squared_error(large.values, truth) < squared_error(small.values, truth) / 20
    assert coverage(large, truth) >= 0.92


def test_a_precision_is_reached_row_by_row_or_reported():
    model, rows, background, truth = toy(20)
    explainer = Explainer(model, background)
    precision = float(np.median(explainer.explain(rows).stderr.max(axis=1)))
    result = explainer.explain(rows, precision=precision)
    assert result.stderr.max() <= precision
    assert result.evaluations.min() < result.evaluations.max()
    assert np.abs(result.values - truth).max() < 4 * precision
    with pytest.warns(UserWarning, match="budget ran out"):
        assert explainer.explain(rows, precision=1e-9, budget=15_000).evaluations.max() <= 15_000


def test_a_rows_result_depends_on_the_seed_and_not_on_its_batch():
    model, rows, background, _ = toy(20)
    together = Explainer(model, background).explain(rows).values
    assert Explainer(model, background).explain(rows[3]).values == pytest.approx(together[3:4], abs=1e-9)
    assert np.abs(Explainer(model, background).explain(rows, seed=1).values - together).max() > 1e-4


def test_an_interaction_that_no_probe_sees_is_not_called_unused():
    result = Explainer(lambda rows: rows[:, :3].prod(axis=1), np.zeros((1, 30))).explain(np.ones(30))
    assert result.values[0] == pytest.approx([1 / 3] * 3 + [0] * 27, abs=0.03)


@pytest.mark.parametrize("method", ["uniform", "l-ensemble"])
def test_the_thesis_estimators_are_unbiased_under_a_singular_correlation(method):
    model, rows, background, _ = toy(7, references=8, count=1)
    background[:, 1:4] = background[:, :1]
    explainer = Explainer(model, background)
    games = determinantal.MaskedGames(model, explainer.features, rows)
    draws = explainer.estimator(method).draws(0, 80_000, np.random.default_rng(0))
    samples = draws.contributions(games, np.arange(1))
    assert samples.mean() == pytest.approx(model.truth(rows, background)[0, 0], abs=4 * samples.std() / 80_000**0.5)
    assert draws.weights.max() <= 2 or method == "uniform"
    assert np.linalg.matrix_rank(marginals.correlations(background, np.arange(7))) < 7


def mixed_frame(count):
    rng = np.random.default_rng(count)
    columns = {
        "role": pd.Categorical(rng.choice(["tank", "mage"], count), ["mage", "tank"]),
        "region": rng.choice(["EU", "NA", None], count),
        "kills": rng.integers(20, size=count),
        "gold": np.where(rng.random(count) < 0.3, np.nan, rng.random(count)),
        "ranked": rng.random(count) < 0.5,
    }
    return pd.DataFrame(columns)


def frame_terms(frame):
    terms = [3 * (frame.role == "tank"), frame.region.isna(), frame.kills, frame.gold.fillna(-1), 2 * frame.ranked]
    return np.column_stack(terms).astype(float)


def test_data_frames_keep_their_types_and_groups_count_as_one():
    background, rows = mixed_frame(30), mixed_frame(6)

    def predict(frame):
        assert frame.dtypes.equals(background.dtypes)
        return frame_terms(frame).sum(axis=1)

    truth = frame_terms(rows) - frame_terms(background).mean(axis=0)
    reordered = rows.astype({"role": str}).iloc[:, ::-1]
    assert Explainer(predict, background).explain(reordered).values == pytest.approx(truth)
    explainer = Explainer(predict, background, groups={"who": ["role", "ranked"]})
    grouped = explainer.explain(rows)
    assert grouped.features == ["who", "region", "kills", "gold"]
    assert grouped.values == pytest.approx(np.column_stack([truth[:, 0] + truth[:, 4], truth[:, 1:4]]))
    assert explainer.check(grouped).relative_error < 1e-9
    assert grouped.to_shap()[:, "kills"].data.tolist() == rows.kills.tolist()


def test_outputs_are_chosen_and_named():
    background, row = np.zeros((1, 2)), np.array([0.25, 0.5])
    binary = Explainer(lambda rows: np.column_stack([1 - rows[:, 0], rows[:, 0]]), background).explain(row)
    assert (binary.output, binary.values.tolist()) == ("1", [[0.25, 0]])
    named = Explainer(lambda rows: rows, background, output="y", output_names=["x", "y"]).explain(row)
    assert (named.output, named.values.tolist()) == ("y", [[0, 0.5]])


def test_a_large_background_is_subsampled_aloud():
    model, rows, background, _ = toy(20, references=500)
    with pytest.warns(UserWarning, match="100 of the 500"):
        assert Explainer(model, background).explain(rows[0]).background_rows == 100
    assert Explainer(model, background, 40_320).explain(rows[0]).background_rows == 500


def boosted(rows):
    booster = xgboost.train({"max_depth": 4}, xgboost.DMatrix(rows, np.nan_to_num(rows[:, :4]).prod(axis=1)), 30)
    return booster.inplace_predict, booster


@pytest.mark.parametrize(("width", "baseline"), [(20, "tree"), (11, "exact"), (20, "permutation")])
def test_the_check_passes_and_fails_a_broken_estimator(width, baseline):
    predict, rows, background, _ = toy(width, count=500)
    trees = None
    if baseline == "tree":
        rows[::3, 0] = background[::3, 0] = np.nan
        predict, trees = boosted(rows)
    explainer = Explainer(predict, background, 10_000, trees=trees)
    sound = explainer.explain(rows[:3])
    check = explainer.check(sound)
    assert (check.baseline, check.agrees) == (baseline, True)
    assert 0 < check.relative_error < 0.05
    shuffled = replace(sound, values=np.roll(sound.values, 1, axis=1))  # still adds up
    assert not explainer.check(shuffled).agrees
    assert not explainer.check(replace(sound, values=1.15 * sound.values)).agrees


def test_the_tree_method_is_exact_on_any_size_of_background():
    _, rows, background, _ = toy(6, references=150, count=500)
    predict, trees = boosted(rows)
    explainer = Explainer(predict, background, 10_000, trees=trees)
    assert explainer.explain(rows[:4], method="tree").values == pytest.approx(
        explainer.explain(rows[:4]).values, abs=1e-5
    )
    with pytest.raises(HardmodeError, match="do not add up"):
        Explainer(lambda rows: np.tanh(predict(rows)), background[:9], method="tree", trees=trees).explain(rows[:4])


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"method": "dp"}, None, "Did you mean 'dpp'"),
        ({"budget": 10**9}, None, "budget must be"),
        ({"budget": 20}, None, "budget must be at least"),
        ({"method": "exact"}, None, "needs a budget of at least"),
        ({"method": "tree"}, None, "needs a tree ensemble"),
        ({"precision": 0}, None, "precision must be"),
        ({"groups": {"a": [0], "b": [0]}}, None, "in both"),
        ({"output": 3}, None, "no output 3"),
        ({}, np.zeros((2, 19)), "19 columns"),
        ({}, np.zeros((0, 20)), "at least one row"),
        ({}, [["a"] * 20], "must be numbers"),
        ({}, np.full(20, np.nan), "returned NaN for a row with missing values"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using a random")
def test_bad_input_is_named(options, rows, message):
    model, usual, background, _ = toy(20)
    with pytest.raises(HardmodeError, match=message):
        Explainer(model, background, **options).explain(usual if rows is None else rows)
