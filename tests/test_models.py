"""Fitting tables, and loading models from folders, files and MLflow."""

import json
import pickle
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from onnx import TensorProto, helper
from PIL import Image
from processes import hardmode
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from toy_models import players_table

from hardmode.explain import fit_table, load_model
from hardmode.runtime.errors import HardmodeError

TABLE = players_table()
NUMBERS = TABLE.filter(like="stat").astype(np.float32)


@pytest.fixture(scope="module")
def fitted(store):
    TABLE.to_csv("players.csv", index=False)
    return fit_table("players.csv", "Result", "players")


def test_a_fit_is_scored_on_held_out_rows_and_logged(fitted, store):
    assert (fitted.rows, fitted.features, fitted.left_out, fitted.output) == (600, 11, ["gameId"], "result = won")
    assert 0.85 < fitted.scores["accuracy"] < 1
    assert store.get_run(fitted.run_id).data.metrics == fitted.scores


def test_copies_of_a_row_do_not_leak_into_the_score(store):
    noise = NUMBERS.assign(coin=np.random.default_rng(0).integers(2, size=600))
    assert fit_table(pd.concat([noise] * 5), "coin", "coin").scores["auc"] < 0.65


@pytest.mark.parametrize(("target", "output", "scale"), [("role", "tank", "logit"), ("$gold^$", None, "value")])
def test_classes_and_regression(target, output, scale, store, tmp_path):
    fit = fit_table(TABLE, target, tmp_path)
    assert fit.skipped == TABLE[target].isna().sum()
    result = load_model(tmp_path, output=output).explain(TABLE[:3], check=True)
    assert (result.output, result.scale, result.check.agrees) == (output or target, scale, True)


def test_a_run_and_the_registry_give_the_folders_model(fitted, store):
    store.create_registered_model("players")
    store.create_model_version("players", f"runs:/{fitted.run_id}/model", fitted.run_id)
    expected = load_model("players").explain(TABLE[:2]).values
    for source in (f"runs:/{fitted.run_id}", f"runs:/{fitted.run_id}/model", "models:/players/1"):
        assert np.array_equal(load_model(source).explain(TABLE[:2]).values, expected)
    with pytest.raises(HardmodeError, match="MLflow"):
        load_model("models:/absent/1")


def test_an_xgboost_file_keeps_its_categories_and_its_best_round(tmp_path):
    features = TABLE[["role", "stat 0", "stat 1"]].astype({"role": "category"})
    wins = TABLE.result == "won"
    model = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=5)
    model.fit(features[:400], wins[:400], eval_set=[(features[400:], wins[400:])], verbose=False)
    model.save_model(tmp_path / "model.ubj")
    result = load_model(tmp_path / "model.ubj", TABLE[:20]).explain(TABLE[20:30], check=True)
    assert result.predictions == pytest.approx(model.predict(features[20:30], output_margin=True), abs=1e-5)
    assert (result.scale, result.check.baseline, result.check.agrees) == ("log-odds", "exact", True)


def test_a_torch_export_with_a_fixed_batch(tmp_path):
    network = torch.nn.Sequential(torch.nn.Linear(9, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))
    torch.onnx.export(network.eval(), (torch.zeros(1, 9),), tmp_path / "net.onnx", output_names=["q"])
    result = load_model(tmp_path / "net.onnx", NUMBERS[:20], output=2).explain(NUMBERS[:3])
    assert result.output == "q[2]"
    assert result.predictions == pytest.approx(network(torch.tensor(NUMBERS[:3].values))[:, 2].detach(), abs=1e-5)
    with pytest.raises(HardmodeError, match="takes 9 unnamed features"):
        load_model(tmp_path / "net.onnx", TABLE)


def pipeline_graph(encoder, regression):
    """What scikit-learn's exporter writes: an input for each column, a label, and a dict of chances for each row."""
    node, floats = partial(helper.make_node, domain="ai.onnx.ml"), TensorProto.FLOAT
    signs, classes = np.array([[-1], [1]]), {"classlabels_strings": regression.classes_.tolist()}
    nodes = [
        node("OneHotEncoder", ["role"], ["hot"], cats_strings=encoder.categories_[0].tolist()),
        helper.make_node("Flatten", ["hot"], ["flags"]),
        helper.make_node("Concat", ["flags", "a", "b"], ["features"], axis=1),
        node(
            "LinearClassifier",
            ["features"],
            ["label", "chances"],
            coefficients=(signs * regression.coef_).ravel().tolist(),
            intercepts=(signs * regression.intercept_).ravel().tolist(),
            post_transform="LOGISTIC",
            **classes,
        ),
        node("ZipMap", ["chances"], ["by_label"], **classes),
    ]
    kinds = {"a": floats, "b": floats, "role": TensorProto.STRING}
    by_label = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(floats, []))
    graph = helper.make_graph(
        nodes,
        "pipeline",
        [helper.make_tensor_value_info(name, kind, [None, 1]) for name, kind in kinds.items()],
        [
            helper.make_tensor_value_info("label", TensorProto.STRING, [None]),
            helper.make_value_info("by_label", helper.make_sequence_type_proto(by_label)),
        ],
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, ir_version=9, opset_imports=versions)


def test_a_scikit_learn_pipeline_with_text(tmp_path):
    features = NUMBERS[["stat 0", "stat 1"]].set_axis(["a", "b"], axis=1).assign(role=TABLE.role)
    columns = make_column_transformer((OneHotEncoder(), ["role"]), remainder="passthrough")
    pipeline = make_pipeline(columns, LogisticRegression()).fit(features, TABLE.result)
    graph = pipeline_graph(columns.named_transformers_["onehotencoder"], pipeline[-1])
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    result = load_model(tmp_path, features[:20]).explain(features[:5])
    assert (result.output, result.scale) == ("won", "probability")
    assert result.predictions == pytest.approx(pipeline.predict_proba(features[:5])[:, 1], abs=1e-5)


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize("name", ["model.pkl", "model.json", "model.onnx", "model.bin"])
def test_a_pickle_is_refused_under_any_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    for source in (name, "."):
        with pytest.raises(HardmodeError, match="ONNX"):
            load_model(source, NUMBERS)
    assert not (tmp_path / "unpickled").exists()


def test_a_newer_folder_is_refused(fitted, tmp_path):
    card = shutil.copytree("players", tmp_path / "newer") / "hardmode.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"format_version": 2}))
    with pytest.raises(HardmodeError, match="Upgrade hardmode"):
        load_model(card.parent)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (TABLE.drop(columns="stat 3"), "'stat 3' is missing"),
        (TABLE.replace("mage", "magee"), "column 'role'.*Did you mean 'mage'"),
        (TABLE.assign(**{"stat 0": ["1", "lots", *"1" * 598]}), "Row 2, column 'stat 0'.*'lots'"),
        (TABLE.assign(**{"stat 0": np.inf}), "finite"),
    ],
)
def test_bad_rows_are_named(rows, message, fitted):
    with pytest.raises(HardmodeError, match=message):
        load_model("players").explain(rows)


@pytest.mark.parametrize(
    ("table", "target", "out", "message"),
    [
        (TABLE, "reslt", "new", "Did you mean 'result'"),
        (TABLE.assign(result="won"), "result", "new", "1 distinct value"),
        (TABLE[:10], "result", "new", "10 distinct rows"),
        (TABLE.assign(gold=[*map(str, range(599)), "12 k"]), "result", "new", "also '12 k'"),
        (TABLE.assign(aim=[f"{share}%" for share in range(600)]), "result", "new", "also '0%'"),
        (TABLE, "result", ".", "holds something else"),
    ],
)
def test_bad_tables_are_named(table, target, out, message, fitted):
    with pytest.raises(HardmodeError, match=message):
        fit_table(table, target, out)


def test_the_command_explains_checks_and_plots(fitted):
    plots = "--waterfall w.png --beeswarm b.png --dependence d.png --feature role"
    result = hardmode(*f"explain players players.csv --limit 20 --check --json {plots}".split())
    reply = json.loads(result.stdout)
    assert reply["check"]["agrees"]
    assert np.sum(reply["values"], axis=1) + reply["base_value"] == pytest.approx(reply["predictions"])
    assert reply["features"][np.abs(reply["values"]).sum(axis=0).argmax()] == "role"
    assert all(len(Image.open(f"{name}.png").getcolors(1 << 20)) > 50 for name in "wbd")
    assert TABLE.role[0] in hardmode("explain", "players", "players.csv", "--limit", "1").stdout


def test_the_command_retrains_on_ray(fitted):
    group = "stats=" + ",".join(NUMBERS.columns[1:])
    arguments = ["explain", "players", "players.csv", "--limit", "2", "--retrain", "players.csv", "--group", group]
    reply = json.loads(hardmode(*arguments, "--json").stdout)
    assert reply["features"] == ["stat 0", "stats", "role", "$gold^$"]
    assert (reply["evaluations"], reply["output"]) == ([16, 16], "result = won")


def test_rows_are_read_as_the_models_table_was(store):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"gold": rng.integers(500, 6000, 300), "xp": rng.integers(500, 6000, 300)})
    lines = [f"Bretagne;{gold:,};{xp:,};{rng.random():.2f};{int(gold > 3000)}" for gold, xp in table.values]
    german = "\n".join(["region;gold;xp;share;won", *lines]).translate(str.maketrans(",.", ".,"))
    Path("german.csv").write_text(german)
    Path("row.csv").write_text("region;gold;xp\nBretagne;4.000;5.363\n")
    fit_table("german.csv", "won", "german", ignore=["share"])
    expected = load_model("german").explain(pd.DataFrame({"region": ["Bretagne"], "gold": 4000, "xp": 5363}))
    assert json.loads(hardmode("explain", "german", "row.csv", "--json").stdout)["predictions"] == pytest.approx(
        expected.predictions
    )
    assert expected.predictions[0] > 0

    Path("english.csv").write_text("region,gold,xp\nBretagne,4.125,5.363\n")
    assert load_model("german").read_rows("english.csv")["gold"][0] == 4.125
    card = json.loads(Path("german/hardmode.json").read_text())
    for notation in ({}, {"notation": [",", "."]}):  # a card from before notations, and one from another program
        card.pop("notation", None)
        Path("german/hardmode.json").write_text(json.dumps(card | notation))
        with pytest.raises(HardmodeError, match="decimals or thousands"):
            load_model("german").read_rows("row.csv")


def test_columns_of_tiny_numbers_are_fitted_and_explained(store):
    table = (NUMBERS[["stat 0", "stat 1"]].astype(float) * 1e-9).assign(rate=lambda rows: rows["stat 0"] + 5e-9)
    table.to_csv("tiny.csv", index=False)
    assert fit_table("tiny.csv", "rate", "tiny").scores["r2"] > 0.95
    model, rows = load_model("tiny"), table[:5]
    masked = model.explain(rows, check=True)
    assert masked.check.agrees
    for result in (masked, model.explain_by_retraining(rows, table)):
        assert result.predictions == pytest.approx(rows.rate, rel=0.05, abs=0)
        assert result.values[:, 0] == pytest.approx(rows.rate - result.base_value, abs=3e-10)
