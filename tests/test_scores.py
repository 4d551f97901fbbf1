"""What a score means, what is behind it, and what `evaluate` writes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hardmode.trainer import compare, evaluate, load_config, load_policy, replay, train
from hardmode.trainer.evaluation import Evaluator
from hardmode.trainer.variants import plan_trials
from hardmode.trainer.verdicts import read_curves

pytestmark = pytest.mark.usefixtures("ray_cluster", "store")

TINY = {"steps": 512, "ppo.batch": 256, "ppo.minibatch": 256, "ppo.epochs": 1, "evaluation.points": 1}
HEIGHTS = {"cases.sampler": "toy_games:draw_height", "cases.hardness": "toy_games:height"}


def job(name, settings=None, **game_settings):
    return {"game.id": f"awkward_games:{name}", "game.settings": game_settings} | TINY | (settings or {})


def test_a_set_without_a_win_scores_0_where_only_wins_are_reported(store):
    result = train(job("QuietLoser", HEIGHTS))
    assert (result.score, result.hard_score) == (pytest.approx(0.8, abs=0.1), 0)
    assert store.get_run(result.run_id).data.metrics["train/success_uniform"] == pytest.approx(0.8, abs=0.1)
    hopeless = evaluate(result.run_id, {"game.settings.limit": 0}, trust_code=True)
    assert (hopeless["score"], hopeless["score_kind"], hopeless["failures"]) == (0, "success", 100)
    assert replay(result.run_id, hard=True, steps="hard.csv", trust_code=True)["success"] == 0


def test_scores_from_before_the_first_win_are_restated(store):
    result = train(job("QuietLoser", {"steps": 2048, "evaluation.points": 8}, limit=1, cold=20))
    curve = read_curves(store, result.run_id).scores["score"][:, 1]
    assert (curve[0], curve[-1], curve.max()) == (0, 1, 1)


def test_the_meaning_can_be_set():
    assert train(job("QuietLoser", {"evaluation.score": "return"})).score == 20
    assert train(job("QuietLoser", {"evaluation.score": "success"}, limit=0)).score == 0


def test_a_variant_that_never_wins_ranks_below_one_that_does(store):
    result = compare(job("QuietLoser"), vary=["game.settings.limit=0,0.9"], seeds=1)
    never, often = result["variants"].values()
    assert (never["score"], often["score"]) == (0, pytest.approx(0.9, abs=0.1))
    assert store.get_run(never["runs"][0]).data.metrics["score"] == 0
    assert "too few seeds" in result["verdicts"][0]


def test_variants_of_the_cases_are_scored_on_one_test_set():
    result = compare(job("QuietLoser", HEIGHTS), vary=["cases.settings.top=1.0,0.5"], seeds=1)
    wide, narrow = result["variants"].values()
    assert wide["score"] == narrow["score"] < 0.95  # no action matters, and the narrow cases are all won
    assert wide["hard_score"] == narrow["hard_score"] == 0
    assert evaluate(narrow["runs"][0], trust_code=True)["score"] == wide["score"]


def test_dungeons_of_other_sizes_are_scored_on_the_first_ones_levels():
    trials = plan_trials("dungeon", ["evaluation.episodes=100"], ["game.settings.max_size=60,40"], 1)
    np.testing.assert_equal(*(Evaluator(trial.config).test_cases for trial in trials))


def scored(config):
    evaluator = Evaluator(load_config(config | {"ppo.envs": 2}))
    return evaluator, lambda: evaluator.play(lambda games: np.zeros((games.count, 1), int), evaluator.test_cases[:2])


def test_a_long_episode_is_played_to_its_end():
    outcomes = scored(job("Marathon", length=10_500))[1]()
    assert outcomes.score() == 1
    assert outcomes.returns.tolist() == [10_500] * 2


def test_an_endless_episode_is_cut_counted_and_never_a_success():
    evaluator, play = scored(job("Marathon", {"game.success_above": -1e6}, length=None, pay=-1.0))
    with pytest.warns(UserWarning, match="had not ended after 100,000 steps"):
        first = play()
    second = play()
    assert evaluator.games.lengths.max() == 10_000  # it has learnt not to wait
    for outcomes in (first, second):
        assert (outcomes.score(), outcomes.returns.tolist(), outcomes.cut.all()) == (0, [-10_000] * 2, True)


def test_episodes_past_the_users_limit_are_counted(store):
    result = train(job("Marathon", {"evaluation.max_steps": 5}, length=1000))
    assert (result.score, result.cut_episodes, store.get_run(result.run_id).data.metrics["cut_episodes"]) == (
        5,
        100,
        100,
    )
    assert evaluate(result.run_id, trust_code=True)["cut_episodes"] == 100
    assert replay(result.run_id, steps="cut.csv", trust_code=True)["cut"]


def test_a_perfect_score_leaves_room_for_doubt():
    result = train(job("Walk"))
    assert evaluate(result.run_id, trust_code=True)["score_interval"] == pytest.approx((0.025 ** (1 / 100), 1))


def test_the_background_is_an_even_sample_of_the_steps_played(store):
    result = train(job("Walk"))
    walked = 400 * pd.read_parquet(store.download_artifacts(result.run_id, "model/background.parquet")).iloc[:, 0]
    assert len(walked) == 50
    assert (walked == 0).sum() <= 4  # 1 step in 58
    assert 25 <= (walked > 20).sum() <= 41  # 380 in 580


ROOMS = {"cases.sampler": "awkward_games:three_rooms", "cases.features": "awkward_games:room_size"}


def test_a_search_counts_each_case_once():
    assert evaluate(train(job("Lost", ROOMS)).run_id, search=300, trust_code=True)["search"]["found"] == 0


def test_failures_hold_their_cases_as_data():
    evaluate(train(job("Lost", ROOMS)).run_id, failures="lost.jsonl", trust_code=True)
    for case in (json.loads(line)["case"] for line in Path("lost.jsonl").read_text().splitlines()):
        size = case["size"]
        assert case["room"] == {"walls": [[size + at, size + 3 + at] for at in range(3)], "doors": [[0, size]]}


def test_the_hard_set_does_not_change_training():
    levels = {"game.id": "awkward_games:Cramped", "cases.sampler": "polyominoes", "steps": 3072}
    runs = [train(TINY | levels | extra) for extra in ({}, {"cases.hardness": "awkward_games:cell_count"})]
    np.testing.assert_equal(*(load_policy(run.run_id).state["weights"] for run in runs))
