"""`compare`, and the statistics behind its verdicts."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import compare
from hardmode.trainer.statistics import difference, interquartile_mean
from hardmode.trainer.variants import plan_trials

JOB = {"game.id": "toy_games:Masked", "steps": 2000, "ppo.batch": 256, "ppo.minibatch": 64, "evaluation.points": 2}


def test_the_interquartile_mean_ignores_an_outlier():
    assert interquartile_mean([1, 2, 3, 4, 1000]).value == 3


@pytest.mark.parametrize("seeds", [3, 5])
def test_noise_is_seldom_called_a_difference_and_a_large_gap_nearly_always(seeds):
    def share_called(gap):
        draws = np.random.default_rng(0).normal(size=(300, 2, seeds))
        return np.mean([np.prod(difference(first + gap, second, 1).interval) > 0 for first, second in draws])

    assert share_called(0) < 0.08
    assert share_called(6) > 0.9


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


@pytest.mark.parametrize("vary", ["steps", "steps=1", "steps=1,1", "seed=1,2", "stpes=1,2", "steps=[1,2"])
def test_what_cannot_be_varied_is_refused(vary):
    with pytest.raises(HardmodeError, match=r"vary|Did you mean"):
        compare(JOB, vary=[vary])
