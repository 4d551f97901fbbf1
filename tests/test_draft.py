import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from toy_matches import log_of, true_model

from hardmode.runtime.errors import HardmodeError
from hardmode.samplers import load_win_model
from hardmode.trainer import train
from hardmode.trainer.games import DRAFT_ID
from hardmode.trainer.games.draft import greedy_bot

HEROES = 20


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("draft") / "log.csv"
    log_of(12_000, true_model(tuple(f"hero {at:02}" for at in range(HEROES)), spread=0.4)).to_csv(path, index=False)
    return str(path)


def test_it_passes_gymnasiums_checker(log):
    check_env(gymnasium.make(DRAFT_ID, matches=log, render_mode="ansi").unwrapped)


def test_the_plan_is_revealed_in_turn_and_yields_to_our_picks(log):
    env = gymnasium.make(DRAFT_ID, matches=log)
    seen, info = env.reset(options={"case": [4, 5, 6]})
    assert np.flatnonzero(seen[: 2 * HEROES]).tolist() == [HEROES + 4]
    assert np.flatnonzero(info["action_mask"] == 0).tolist() == [4]
    steps = [env.step(hero) for hero in (6, 0, 1)]
    ours, theirs = env.unwrapped.games.matchups[0]
    assert (ours.tolist(), theirs[:2].tolist(), len({*ours, *theirs})) == ([6, 0, 1], [4, 5], 6)
    assert [step[2] for step in steps] == [False, False, True]
    assert steps[-1][4]["is_success"] == pytest.approx(env.unwrapped.games.model(ours, theirs))


def test_the_bots_last_pick_is_the_best_there_is(log):
    env = gymnasium.make(DRAFT_ID, matches=log)
    seen, _ = env.reset(seed=0)
    for _ in range(2):
        seen, *_, info = env.step(int(greedy_bot(seen, env)))
    (ours, theirs), model = env.unwrapped.games.matchups[0], env.unwrapped.games.model
    best = max(np.flatnonzero(info["action_mask"]), key=lambda hero: model([*ours[:2], hero], theirs))
    assert greedy_bot(seen, env) == best


def test_the_agent_beats_its_teacher_under_both_models(log, ray_cluster, store, tmp_path):
    result = train("draft", {"game.matches": log, "steps": 500_000})
    assert result.hard_score > result.teacher_hard_score
    assert result.judged["hard_score"] > result.judged["teacher_hard_score"]
    assert result.judged["hard_score"] != result.hard_score < result.score
    assert len(load_win_model(f"runs:/{result.run_id}/game/judge").roster) == HEROES


@pytest.mark.parametrize(
    ("job", "settings", "message"),
    [
        ("draft", {}, "add game.matches=FILE"),
        ("draft", {"game.matches": "absent.csv"}, "Cannot read"),
        ("dungeon", {"game.matches": "log.csv"}, "is for draft"),
        ("dungeon", {"league.share": 0.5}, "game for two agents"),
    ],
)
def test_bad_settings_are_named(job, settings, message):
    with pytest.raises(HardmodeError, match=message):
        train(job, settings)
