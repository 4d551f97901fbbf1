import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from processes import hardmode
from toy_matches import NAMES, log_of, pick_columns, played, true_model

from hardmode.explain import load_model
from hardmode.explain.serving.service import Service
from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import load_win_model
from hardmode.trainer import fit_matches

TRUTH, LOG = true_model(), log_of(20_000)
A, B = played(500, seed=1)[0].transpose(1, 0, 2)


@pytest.fixture(scope="module")
def fits(store):
    return {kind: fit_matches(LOG, kind, kind=kind) for kind in ("pairs", "network")}


@pytest.mark.parametrize(("kind", "tolerance"), [("pairs", 0.03), ("network", 0.06)])
def test_a_fit_recovers_the_chances_and_the_side(kind, tolerance, fits, store):
    """Sampling error alone is about 0.022 here, and the network's bounds add to it."""
    model, fit = load_win_model(kind), fits[kind]
    assert np.abs(model(A, B) - TRUTH(A, B)).mean() < tolerance
    assert model(A, B) + model(B, A) == pytest.approx(1, abs=1e-6 if kind == "network" else 1e-14)
    assert model.side == pytest.approx(TRUTH.side, abs=0.06)
    assert fit.scores["win_model"]["log_loss"] < fit.scores["logistic"]["log_loss"]
    assert {"log_loss", "logistic/log_loss", "xgboost/log_loss"} <= set(store.get_run(fit.run_id).data.metrics)
    assert {entry.path for entry in store.list_artifacts(fit.run_id)} == {"calibration.png", "model"}
    assert np.array_equal(load_win_model(f"runs:/{fit.run_id}")(A), model(A))
    assert kind == "pairs" or 0.1 <= model(A, B).min() < model(A, B).max() <= 0.9


@pytest.mark.parametrize("kind", ["pairs", "network"])
def test_the_graph_explains_what_each_hero_adds(kind, fits):
    service = Service({"draft": load_model(kind)})
    row = {NAMES[hero]: sign for team, sign in [(A[0], 1), (B[0], -1)] for hero in team}
    (reply,) = service.answer([service.prepare("draft", json.dumps({"rows": [row], "check": True}).encode())])
    assert (reply["method"], reply["check"]["agrees"], reply["base_value"]) == ("exact", True, pytest.approx(0.5))
    assert reply["predictions"] == pytest.approx(load_win_model(kind)(A[:1], B[:1]), abs=1e-5)
    assert {name for name, value in zip(reply["features"], reply["values"][0], strict=True) if value} == set(row)
    with pytest.raises(HardmodeError, match="expected one of -1, 0, 1"):
        service.prepare("draft", b'{"rows": [{"Axe": 2}]}')


def test_an_average_hero_is_the_mean_over_the_roster():
    everyone = np.indices((10,) * 3).reshape(3, -1).T
    matchups = np.stack(np.broadcast_arrays(A[0], everyone), axis=1).astype(np.int16)
    assert TRUTH(A[0]) == pytest.approx(1 / (1 + np.exp(-TRUTH.log_odds(matchups).mean())))


def answer(command):
    return json.loads(hardmode(*command.split(), "--json").stdout)


def test_the_commands_fit_sample_and_explain(store):
    ids = pick_columns(played(2000)[0], list(map(str, range(1, 11)))).assign(win=played(2000)[1], gold=1)
    ids.loc[0, "dire_1"] = None
    ids.to_csv("log.csv", index=False)
    ids[1:4].drop(columns="win").to_csv("rows.csv", index=False)
    pd.DataFrame({"ID": range(1, 11), "Name": NAMES}).to_csv("heroes.csv", index=False)
    fit = answer("fit matches log.csv --heroes heroes.csv --test log.csv --out named")
    assert (fit["matches"], fit["heroes"], fit["skipped"], fit["test_matches"]) == (1999, 10, 1, 1999)
    assert fit["auc"] > fit["accuracy"] > 0.7

    sample = "sample matchups named --beta 20 --count 99 --lock-a axe --ban 2,Io --out drawn.jsonl"
    assert answer(sample)["mean_score"] > 0.8
    lines = [json.loads(line) for line in Path("drawn.jsonl").read_text().splitlines()]
    assert len(lines) == 99
    assert all("Axe" in line["team_a"] and not {"Bane", "Io"} & {*line["team_a"], *line["team_b"]} for line in lines)
    assert "Did you mean 'Chen'" in hardmode(*["sample", "teams", "named", "--against", "Axe,Bane,Chan"]).stderr

    reply = answer("explain named rows.csv")
    assert reply["predictions"] == pytest.approx(
        load_win_model("named")(*played(2000)[0][1:4].transpose(1, 0, 2)), abs=1e-5
    )


@pytest.mark.parametrize(
    ("log", "message"), [(LOG.assign(radiant_win=True), "one outcome only"), (LOG[:20], "at least 30")]
)
def test_a_log_that_cannot_be_fitted_leaves_nothing(log, message, tmp_path):
    with pytest.raises(HardmodeError, match=message):
        fit_matches(log, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_the_uci_split_reaches_its_log_loss(data, store):
    fit = fit_matches(data / "dota2/dota2Train.csv.gz", "uci", test=data / "dota2/dota2Test.csv.gz")
    assert fit.scores["win_model"]["log_loss"] <= 0.658
