"""Whole runs through `train`, with real Ray and MLflow."""

import json

import gymnasium as gym
import mlflow
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from processes import hardmode
from scipy.special import softmax

from hardmode.explain.models.loading import load_model
from hardmode.runtime.errors import HardmodeError
from hardmode.runtime.state_files import read_state, write_state
from hardmode.trainer import load_config, load_policy, train
from hardmode.trainer.games import DUNGEON_ID
from hardmode.trainer.scores import handover_dip

pytestmark = pytest.mark.usefixtures("ray_cluster", "store")


@pytest.fixture(scope="module")
def dungeon(ray_cluster, store):
    return train("dungeon", ["steps=600000", "seed=3"])


def test_dungeon_is_learnt(dungeon):
    assert dungeon.score > 0.85
    assert 0.3 < dungeon.hard_score < dungeon.score
    assert dungeon.teacher_score == 1
    assert 0 <= dungeon.handover_dip < 0.2  # each of its 50 episodes weighs 0.03
    assert 600_000 <= dungeon.steps < 600_256


def test_the_run_holds_its_config_versions_curves_and_pictures(dungeon, store):
    run = store.get_run(dungeon.run_id)
    assert run.info.status == "FINISHED"
    assert {
        "seed": "3",
        "curriculum.kind": "learnability",
        "ppo.hidden": "[128, 128]",
    }.items() <= run.data.params.items()
    assert run.data.params["precision"] in ("bf16", "fp32")
    assert run.data.tags["version.gymnasium"] == gym.__version__
    assert run.data.metrics["score"] == dungeon.score

    def curve(name):
        return {point.step: point.value for point in store.get_metric_history(dungeon.run_id, name)}

    handover = int(run.data.tags["handover_step"])
    assert all(value == (step <= handover) for step, value in curve("warm_start/cloning").items())
    assert {handover + 8192 * update for update in range(6)} | {dungeon.steps} <= curve("eval/score").keys()
    late = {kind: np.mean(list(curve(f"train/success_{kind}").values())[-20:]) for kind in ("tilted", "uniform")}
    assert late["tilted"] < late["uniform"] - 0.05

    assert any("tilted_cases" in entry.path for entry in store.list_artifacts(dungeon.run_id, "images"))
    stored = load_config(store.download_artifacts(dungeon.run_id, "config.yaml"))
    assert stored == load_config("dungeon", ["steps=600000", "seed=3", f"precision={stored.precision}"])


def test_the_stored_policy_plays_the_plain_game(dungeon):
    policy, env, wins = load_policy(dungeon.run_id), gym.make(DUNGEON_ID), 0
    for seed in range(60):
        (observation, info), over = env.reset(seed=seed), False
        while not over:
            observation, _, won, out_of_time, info = env.step(policy.act([observation], [info["action_mask"]])[0])
            over = won or out_of_time
        wins += won
    assert wins >= 42


def test_lander_is_solved_without_a_dip():
    pytest.importorskip("Box2D")
    result = train("lander")
    assert result.score >= 200
    assert result.handover_dip <= 0.1
    assert result.hard_score is None


def test_a_gymnasium_game_needs_nothing_but_its_id():
    result = train("CartPole-v1", {"steps": 30_000, "evaluation": {"points": 1}})
    assert result.score > 195
    assert (result.teacher_score, result.handover_dip) == (None, None)


def test_stock_ppo_is_logged_and_stored_like_ours_on_a_game_with_discrete_observations(store):
    result = train("FrozenLake-v1", ["algorithm=stock", "steps=4096"])
    assert 4096 <= result.steps < 4200
    assert store.get_run(result.run_id).data.metrics["score"] == result.score
    assert load_policy(result.run_id).act(np.eye(16)).shape == (16,)


def test_an_unbatched_bot_can_read_the_compiled_game():
    result = train("dungeon", {"steps": 3000, "warm_start.teacher": "toy_games:first_open_way", "evaluation.points": 1})
    assert 0 < result.teacher_score < 0.5


@pytest.mark.parametrize("steps", [1, 300])
def test_tiny_runs_end_just_past_their_steps(steps):
    assert train("dungeon", {"steps": steps}).steps - steps in range(256)


def test_a_failed_run_is_marked_and_keeps_its_checkpoint(store):
    with pytest.raises(HardmodeError, match="reward nan"):
        train({"game": {"id": "toy_games:Aim", "settings": {"fail_after": 300}}, "experiment": "failing"})
    (run,) = store.search_runs([store.get_experiment_by_name("failing").experiment_id])
    assert run.info.status == "FAILED"
    assert load_policy(run.info.run_id).act([[0.5]]).shape == (1, 1)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"game.id": "dungon"}, "Unknown game 'dungon'. Did you mean 'dungeon'"),
        ({"game.id": "cartpole-v1"}, "Did you mean 'CartPole-v1'"),
        ({"game.id": "no_such_module:make"}, "cannot load 'no_such_module:make'"),
        ({"game.id": "builtins:dict"}, "must return a gymnasium.Env"),
        ({"game.id": "CartPole-v1", "game.settings.speed": 2}, "speed"),
        ({"game.id": "CartPole-v1", "curriculum.kind": "hardest"}, "Set cases.sampler, or use curriculum.kind=uniform"),
        ({"game.settings.min_size": 1}, "game.settings.min_size cannot be 1"),
        ({"game.settings.max_size": 20}, r"min_size \(30\) must not exceed max_size \(20\)"),
        ({"game.settings.veiw": 5}, "Did you mean 'game.settings.view'"),
        ({"warm_start.teacher": "toy_games:illegal"}, r"'toy_games:illegal' returned 99"),
        ({"warm_start.teacher": "toy_games:backwards"}, r"must take \(observation\) or \(observation, env\)"),
        ({"runners": 250}, "Not enough CPUs for runners=250"),
        ({"rllib.num_gpus_per_learner": 64}, "Not enough GPUs"),
    ],
)
def test_what_cannot_run_is_refused(overrides, message):
    with pytest.raises(HardmodeError, match=message):
        train("dungeon", overrides)


def test_the_dip_is_the_worst_fall_as_a_share_of_the_clones_gain():
    assert handover_dip(-200, 200, [190, 100, 250]) == 0.25
    assert handover_dip(-200, 200, [210]) == 0
    assert handover_dip(0, 0, [1]) is None


def test_damaged_newer_or_pickled_checkpoints_are_refused(tmp_path):
    write_state(tmp_path, {"values": np.arange(3)}, version=2)
    assert read_state(tmp_path, version=2)["values"].tolist() == [0, 1, 2]
    with pytest.raises(HardmodeError, match="format version 2"):
        read_state(tmp_path, version=1)
    np.savez(tmp_path / "arrays.npz", array_0=np.array([print], object))
    with pytest.raises(HardmodeError, match="not a whole checkpoint"):
        read_state(tmp_path, version=2)
    (tmp_path / "arrays.npz").write_bytes(b"PK")
    with pytest.raises(HardmodeError, match="not a whole checkpoint"):
        read_state(tmp_path, version=2)


def test_the_registered_policy_is_evaluated_replayed_exported_and_explained(dungeon, store):
    def command(*arguments):
        result = hardmode(*arguments, "--json")
        assert result.stderr == ""
        return json.loads(result.stdout)

    (version,) = store.search_model_versions(f"run_id = '{dungeon.run_id}'")
    uri = f"models:/dungeon/{version.version}"
    scores = command("evaluate", uri, "--gallery", "lost.png", "--search", "1000")
    assert (scores["score"], scores["hard_score"], scores["teacher_score"]) == (dungeon.score, dungeon.hard_score, 1)
    assert scores["score_interval"][0] < scores["score"] < scores["score_interval"][1]
    assert scores["search"]["loss_rate"] > 3 * scores["search"]["uniform_loss_rate"]
    assert Image.open("lost.png").width > 900

    episode = command("replay", dungeon.run_id, "--out", "play.gif", "--steps", "play.csv", "--hard")
    assert Image.open("play.gif").n_frames > episode["steps"] / 2
    shapes = command("export", dungeon.run_id, "--out", "policy.onnx")
    assert shapes["inputs"] == {"observations": ["batch", 168], "mask": ["batch", 4]}
    assert shapes["outputs"] == {"actions": ["batch"], "logits": ["batch", 4], "value": ["batch"]}

    rows = pd.read_csv("play.csv")
    given = {"observations": rows.filter(like="observation"), "mask": rows.filter(like="mask")}
    model = mlflow.pyfunc.load_model(store.download_artifacts(dungeon.run_id, "model"))
    outputs = model.predict({name: table.to_numpy(np.float32) for name, table in given.items()})
    assert (outputs["actions"] == rows["action"]).all()
    why = command("explain", uri, "play.csv", "--limit", "1", "--output", "chosen")
    assert (why["features"], why["output"]) == (["floor", "marks", "compass", "mask"], f"action={rows['action'][0]}")
    assert why["predictions"][0] == pytest.approx(softmax(outputs["logits"][0]).max(), abs=1e-5)
    worth = load_model(uri).explain(rows[:2], groups={"x": ["observation[162]"]})
    assert "x" in worth.features
    assert worth.base_value + worth.values.sum(axis=1) == pytest.approx(outputs["value"][:2], abs=1e-4)
