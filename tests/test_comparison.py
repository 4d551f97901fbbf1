"""`compare`."""

from pathlib import Path

import pytest
from PIL import Image

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import compare
from hardmode.trainer.variants import plan_trials

JOB = {"game.id": "toy_games:Masked", "steps": 2000, "ppo.batch": 256, "ppo.minibatch": 64, "evaluation.points": 2}


def test_variants_train_under_one_parent_and_are_reused(ray_cluster, store):
    vary = ["ppo.learning_rate=1e-9,0.002"]
    first = compare(JOB, vary=vary, seeds=2, plot="curves.png")
    assert first["reused"] == 0
    assert first["variants"]["0.002"]["score"] == 1 > first["variants"]["1e-9"]["score"]
    assert Image.open("curves.png").width > 400

    second = compare(JOB, vary=vary, seeds=3)
    assert (second["reused"], second["run_id"]) == (4, first["run_id"])
    assert second["variants"]["0.002"]["runs"][:2] == first["variants"]["0.002"]["runs"]
    assert second["verdicts"][0].startswith("score: 0.002 is 0.")
    assert len(store.search_runs([first["experiment_id"]], f"tags.mlflow.parentRunId = '{first['run_id']}'")) == 6


def test_a_change_to_a_module_that_the_game_imports_prevents_reuse(folder):
    Path("outer_game.py").write_text("from inner_rules import make")
    keys = []
    for comment in ("", "", "# changed"):
        Path("inner_rules.py").write_text(f"from toy_games import Masked as make {comment}")
        keys.append(plan_trials({"game.id": "outer_game:make"}, (), ["ppo.hidden=[8,8],[16]"], 1)[0].key)
    assert keys[0] == keys[1] != keys[2]


def test_references_can_be_varied_and_another_value_behind_one_prevents_reuse(monkeypatch):
    monkeypatch.setenv("FIRST", "one.example")
    keys = []
    for host in ("two.example", "three.example"):
        monkeypatch.setenv("SECOND", host)
        vary = ["game.settings.server=${env:FIRST},${env:SECOND}"]
        keys.append([trial.key for trial in plan_trials({"game.id": "awkward_games:Pair"}, (), vary, 1)])
    assert keys[0][0] == keys[1][0]
    assert keys[0][1] != keys[1][1]


@pytest.mark.parametrize("vary", ["steps", "steps=1", "steps=1,1", "seed=1,2", "stpes=1,2", "steps=[1,2"])
def test_what_cannot_be_varied_is_refused(vary):
    with pytest.raises(HardmodeError, match=r"vary|Did you mean"):
        compare(JOB, vary=[vary])
