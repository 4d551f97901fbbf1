"""What users bring: spaces, memory, networks, teachers, cases, and mistakes. Each policy is exported too."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import toy_games

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import check, evaluate, export, load_config, load_policy, replay, train
from hardmode.trainer.config import ObservationConfig
from hardmode.trainer.games.own_cases import own_space
from hardmode.trainer.normaliser import Normaliser
from hardmode.trainer.observations import ObservationLayout
from hardmode.trainer.seeds import TRAINING_SEEDS

pytestmark = pytest.mark.usefixtures("ray_cluster", "store")

SMALL = {"steps": 8000, "ppo.batch": 256, "ppo.minibatch": 64, "ppo.epochs": 4, "ppo.learning_rate": 3e-3}
SMALL |= {"evaluation.points": 1}
OWN = {"ppo.module": "toy_modules:Tanh", "ppo.module_settings": {"width": 32, "outputs": 4}}
RANGES = {"cases.sampler": "ranges", "cases.settings": {"height": [0.0, 1.0]}}


def toy(name, **settings):
    return {"game.id": f"toy_games:{name}"} | SMALL | settings


def play_exported(run_id, env, episodes=100):
    """As an engine would, with onnxruntime. Each action is compared with the trained policy's."""
    export(run_id, "policy.onnx")
    session, policy = onnxruntime.InferenceSession("policy.onnx"), load_policy(run_id, trust_code=True)
    widths, returns = {one.name: one.shape[1] for one in session.get_inputs()}, np.zeros(episodes)
    for episode in range(episodes):
        (seen, info), over = env.reset(seed=TRAINING_SEEDS + episode), False
        state, memory = np.zeros((1, widths.get("state", 0))), policy.blank_memory(1)
        while not over:
            masks = [np.hstack(info["action_mask"])] if "mask" in widths else None
            given = {"observations": [gym.spaces.flatten(env.observation_space, seen)], "mask": masks, "state": state}
            actions, _, _, *states = session.run(None, {name: np.array(given[name], np.float32) for name in widths})
            np.testing.assert_allclose(actions, policy.act([seen], masks, memory=memory), rtol=1e-5)
            seen, reward, over, _, info = env.step(actions[0])
            returns[episode], state = returns[episode] + reward, states and states[0]
    return returns.mean()


def test_flattening_is_gymnasiums():
    inner = gym.spaces.Tuple([gym.spaces.MultiBinary(3), gym.spaces.Discrete(4, start=-1)])
    space = gym.spaces.Dict(b=inner, a=gym.spaces.Box(0, 9, (2, 2)), c=gym.spaces.MultiDiscrete([[2, 3], [4, 2]]))
    drawn = [space.sample() for _ in range(20)]
    flat = ObservationLayout.of(space, ObservationConfig()).flatten(drawn, check_bounds=True)
    assert (flat == [gym.spaces.flatten(space, one).astype(np.float32) for one in drawn]).all()


def test_the_normaliser_matches_numpy_pools_pixels_and_leaves_flags_alone():
    space = gym.spaces.Tuple([gym.spaces.Box(0, 255, (2, 2, 2), np.uint8), gym.spaces.MultiBinary(1)])
    rows = np.random.default_rng(0).normal(np.arange(9), 3, (500, 9)).astype(np.float32)
    rows[:, -1] = rows[:, -1] > 8
    normaliser = Normaliser.of(ObservationLayout.of(space, ObservationConfig())).updated(rows[:99]).updated(rows[99:])
    pixels = rows[:, :8].reshape(-1, 2)
    expected = ((pixels - pixels.mean(axis=0)) / pixels.std(axis=0)).reshape(-1, 8)
    np.testing.assert_allclose(normaliser(rows), np.column_stack([expected, rows[:, -1]]), atol=1e-4)


@pytest.mark.parametrize(
    ("game", "settings", "floor"),
    [
        ("Panel", {}, 0.95),
        ("Bars", {}, 0.95),
        ("Aim", {"warm_start.teacher": "toy_games:good_aim"}, -0.5),
        ("Recall", {"ppo.memory": 16, "ppo.sequence": 6, "steps": 12_000}, 0.95),
        ("Masked", OWN, 0.95),
    ],
)
def test_a_game_is_learnt_and_its_export_plays_the_same(game, settings, floor):
    result = train(toy(game, **settings))
    assert result.score > floor
    assert play_exported(result.run_id, getattr(toy_games, game)()) == pytest.approx(result.score, abs=1e-5)


@pytest.mark.parametrize(("game", "settings"), [("Panel", {"observations.normalise": False}), ("Recall", {})])
def test_those_games_need_normalising_and_memory(game, settings):
    assert train(toy(game, **settings)).score < 0.7


@pytest.mark.parametrize("game", ["Aim", "Hurdle"])
def test_an_export_that_samples_takes_its_noise(game):
    run_id = train(toy(game, steps=1, **{"evaluation.sample_actions": True})).run_id
    assert list(export(run_id, "noisy.onnx")["inputs"]) == ["observations", "noise"]
    rng, rows = np.random.default_rng(0), np.zeros((50, 1), np.float32)
    noise = rng.standard_normal((50, 1), np.float32) if game == "Aim" else -np.log(rng.standard_exponential((50, 2)))
    given = {"observations": rows, "noise": noise.astype(np.float32)}
    actions = onnxruntime.InferenceSession("noisy.onnx").run(["actions"], given)[0]
    np.testing.assert_allclose(actions, load_policy(run_id).act(rows, rng=np.random.default_rng(0)), rtol=1e-5)
    assert actions.std() > 0.3


def test_stored_code_is_imported_only_when_named_again_or_trusted():
    run_id = train(toy("Masked", steps=1, **OWN)).run_id
    with pytest.raises(HardmodeError, match=r"ppo.module=toy_modules:Tanh"):
        load_policy(run_id)
    with pytest.raises(HardmodeError, match=r"unasked: ppo.module=toy_modules:Tanh. If"):
        evaluate(run_id, ["game.id=toy_games:Masked"])
    assert evaluate(run_id, ["game.id=toy_games:Masked", "ppo.module=toy_modules:Tanh"])["episodes"] == 100


@pytest.mark.parametrize("form", ["npz", "csv"])
def test_demonstrations_teach_without_game_steps(form):
    env = toy_games.Panel()
    seen = [env.reset(seed=seed)[0] for seed in range(200)]
    actions = np.array(list(map(toy_games.panel_bot, seen)))
    if form == "npz":
        parts = {f"observations.{key}": [one[key] for one in seen] for key in ("gauge", "switches")}
        np.savez("shown.npz", actions=actions, **parts)
    else:
        names = ["Gauge[0]", *(f"switches[{at}]" for at in range(5)), "action[0]", "action[1]"]
        rows = np.hstack([[gym.spaces.flatten(env.observation_space, one) for one in seen], actions])
        pd.DataFrame(rows, columns=names).to_csv("shown.csv", sep=";", decimal=",", index=False)
    assert train(toy("Panel", steps=16, **{"warm_start.demonstrations": f"shown.{form}"})).score > 0.95


def test_a_recurrent_run_teaches_another_and_so_does_its_recording():
    memory = {"ppo.memory": 16, "ppo.sequence": 6}
    first = train(toy("Recall", steps=12_000, **memory)).run_id
    pupil = train(toy("Recall", steps=4000, seed=1, **memory, **{"warm_start.teacher": f"runs:/{first}"}))
    assert (pupil.teacher_score, pupil.score) == (1, 1)

    tables = []
    for case in range(8):
        replay(first, steps="steps.csv", case=case, trust_code=True)
        tables.append(pd.read_csv("steps.csv").assign(episode=case))
    pd.concat(tables).to_parquet("steps.parquet")
    assert train(toy("Recall", steps=16, **memory, **{"warm_start.demonstrations": "steps.parquet"})).score == 1
    with pytest.raises(HardmodeError, match="Use the game that it learnt"):
        train(toy("Aim", **{"warm_start.teacher": f"runs:/{first}"}))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"actions": [12.0]}, "lacks the array 'observations'"),
        ({"observations": [[0.0]] * 3, "actions": [12, 25, 12]}, "the action 25 does not lie"),
        ({"observations": [[np.nan]], "actions": [12]}, "holds nan"),
        ({"observations": [[0.0]], "actions": [12, 12]}, "1 observations, 2 actions"),
    ],
)
def test_bad_demonstrations_are_named(arrays, message):
    np.savez("bad.npz", **arrays)
    with pytest.raises(HardmodeError, match=message):
        train(toy("Aim", **{"warm_start.demonstrations": "bad.npz"}))


@pytest.mark.parametrize(
    ("sampler", "settings", "limit"),
    [
        ("ranges", {"height": [1, 10]}, 9),
        ("seeds", {"count": 40}, 0.8),
        ("toy_games:draw_height", {"top": 2}, 1.6),
        ("teams", {"heroes": 6, "size": 1}, 5),
        ("matchups", {"heroes": 6, "size": 1}, 5),
    ],
)
def test_each_sampler_finds_the_cases_that_are_lost(sampler, settings, limit, store):
    cases = {"cases.sampler": sampler, "cases.settings": settings, "curriculum.kind": "hardest"}
    result = train(toy("Hurdle", steps=2560, **cases, **{"game.settings.limit": limit}))
    metrics = store.get_run(result.run_id).data.metrics
    assert metrics["train/success_tilted"] < 0.2 < 0.6 < metrics["train/success_uniform"]


def test_test_seeds_are_never_trained_on():
    space = own_space(load_config("CartPole-v1", {"cases.sampler": "seeds", "cases.settings.seeds": [2**30, 4]}).cases)
    assert not {2**30, 4} & set(space.test_set(100, None).tolist())


def test_evaluate_does_not_take_bad_luck_for_weakness_and_its_search_finds_lost_cases():
    lucky = train(toy("Hurdle", steps=1, **{"game.settings": {"limit": 0, "luck": 0.8}, "evaluation.episodes": 1000}))
    found = evaluate(lucky.run_id, trust_code=True)
    assert found["score"] == lucky.score
    assert np.diff(found["score_interval"]) == pytest.approx(2 * 1.96 * np.sqrt(0.16 / 1000), rel=0.2)
    assert found["worst_score"] > 0.65  # all of them were lost when they were chosen

    run_id = train(toy("Hurdle", steps=1, **RANGES, **{"cases.hardness": "toy_games:height"})).run_id
    found = evaluate(run_id, search=200, failures="lost.jsonl", trust_code=True)
    assert (found["worst_score"], found["hard_score"]) == (0, 0)
    assert found["search"]["loss_rate"] > 3 * found["search"]["uniform_loss_rate"]
    lost = pd.read_json("lost.jsonl", lines=True)
    assert lost["set"].value_counts().to_dict() == {"search": found["search"]["found"], "test": found["failures"]}
    assert all(case["height"] >= 0.8 for case in lost["case"])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raises", r"Faulty.step\(\[.*\]\) raised KeyError at toy_games.py:\d+ in step: 'no such door'"),
        ("nan", "Faulty.step returned an observation that holds nan at position 0"),
        ("far", "holds 7 at position 0, outside its space's -1 to 1"),
        ("long", r"has the shape \(2,\), but its space has \(1,\)"),
        ("none", "{'a': 1}, which lacks the numbers"),
        ("old", r"It must return \(observation, reward, terminated, truncated, info\)"),
    ],
)
def test_a_fault_in_mid_run_is_named_and_the_checkpoint_kept(fault, message, store):
    with pytest.raises(HardmodeError, match=message):
        train(toy("Faulty", experiment=fault, **{"game.settings.fault": fault}))
    (run,) = store.search_runs([store.get_experiment_by_name(fault).experiment_id])
    assert run.info.status == "FAILED"
    assert export(run.info.run_id, "kept.onnx")["steps"] == 4608


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (toy("Wordy"), r"Text observation space in 'note'.*observations.ignore=\[note\]"),
        (toy("Pressing"), r"'toy_games:Pressing' has the action space MultiBinary\(3\)"),
        (toy("Masked", **{"warm_start.teacher": "toy_games:masked_out"}), r"action_mask \[.*\] forbids it"),
        (toy("Masked", **{"warm_start.teacher": "toy_games:crashing"}), r"crashing', given \d, raised ZeroDivision"),
        (toy("Aim", **OWN), r"action_dist_inputs of shape \(batch, 2\), not \(2, 4\)"),
        (toy("Aim", **{"ppo.module": "toy_games:Aim"}), "extends TorchRLModule"),
        (toy("Hurdle", **{"cases.sampler": "range"}), "Did you mean 'ranges'"),
        (toy("Hurdle", **RANGES | {"cases.settings": {"height": 3}}), r"height must be \[low, high\]"),
        (toy("Hurdle", **RANGES | {"cases.features": "builtins:repr"}), "'builtins:repr' returned"),
    ],
)
def test_check_refuses_what_cannot_run(config, message):
    with pytest.raises(HardmodeError, match=message):
        check(config)


@pytest.mark.parametrize(
    ("config", "warnings"),
    [
        (toy("Careless", **RANGES, **{"game.settings.seeded": True}), ["action masks", "Different cases gave"]),
        (toy("Careless", **{"game.settings.seeded": False}), ["action masks", "The same seed"]),
        (toy("Aim", **{"warm_start.teacher": "toy_games:wrong_aim"}), ["no better than random"]),
        ("dungeon", []),
    ],
)
def test_check_warns_of_likely_mistakes(config, warnings):
    found = [finding.text for finding in check(config) if finding.is_warning]
    assert len(found) == len(warnings)
    assert all(words in text for words, text in zip(warnings, found, strict=True))


def test_the_minigrid_example_learns():
    shutil.copytree(Path(__file__).parents[1] / "examples" / "minigrid_rooms", ".", dirs_exist_ok=True)
    assert not any(finding.is_warning for finding in check("rooms.yaml"))
    result = train("rooms.yaml", ["steps=30000", "evaluation.points=1", "warm_start.handover_updates=1"])
    assert result.teacher_score == 1
    assert result.score > 0.6
    assert result.hard_score < result.score
    assert replay(result.run_id, out="room.gif", hard=True, trust_code=True)["steps"] > 0
