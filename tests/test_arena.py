import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from opponents import bot_against_random

from hardmode.runtime.errors import HardmodeError
from hardmode.samplers.cases import CaseRequest, CaseSampler, CaseWeight
from hardmode.trainer import load_config, train
from hardmode.trainer.games import ARENA_ID
from hardmode.trainer.games.arena import heroes, state
from hardmode.trainer.games.arena.env import ArenaRules, scripted_bot
from hardmode.trainer.league import League
from hardmode.trainer.ppo.rollout import BOT, Episodes

SPACE = ArenaRules().space
PLAIN = {"health": 100, "damage": 20, "range": 1, "speed": 2, "armour": 0, "ability": "stun", "power": 20}


def roster_file(path, ours=(), theirs=(), count=10):
    """Five alike for each team."""
    rows = [PLAIN | {"name": f"h{at}"} | dict(ours if at < 5 else theirs) for at in range(count)]
    pd.DataFrame(rows).to_csv(path, index=False)
    return str(path)


def test_it_passes_gymnasiums_checker_and_renders():
    check_env(gymnasium.make(ARENA_ID).unwrapped, skip_render_check=True)
    names = SPACE.heroes.roster.names
    text, picture = (gymnasium.make(ARENA_ID, render_mode=mode) for mode in ("ansi", "rgb_array"))
    for env in (text, picture):
        env.reset(options={"case": SPACE.case(names[:5], names[5:10])})
    assert f"1 {names[0]}" in text.render()
    assert f"A {names[5]}" in text.render()
    assert len(np.unique(picture.render().reshape(-1, 3), axis=0)) > 4


def test_the_bot_is_competent_and_the_test_sets_are_fair():
    rng = np.random.default_rng(0)
    assert bot_against_random(500) >= 0.95
    won = SPACE.bot_wins(SPACE.test_set(1000, rng)).reshape(-1, 2)
    assert not won.all(axis=1).any()
    assert won.mean() > 0.45  # the rest of a half is draws
    assert SPACE.bot_wins(SPACE.hard_set(600, rng)).mean() == pytest.approx(0.25, abs=0.06)


def test_the_teacher_is_the_opponents_own_script():
    cases = SPACE.test_set(100, np.random.default_rng(1))
    games = gymnasium.make_vec(ARENA_ID, 100, autoreset_mode="Disabled")
    seen, info = games.reset(options={"cases": cases})
    while (playing := games.games.fights["result"] == state.GOING_ON).any():
        actions = scripted_bot(seen, games)
        assert info["action_mask"][np.arange(100), actions][playing].all()
        assert seen in games.observation_space
        seen, *_, info = games.step(actions)
    assert np.array_equal(info["is_success"], SPACE.bot_wins(cases))


def share_won(path, ours, theirs):
    space = ArenaRules(heroes=roster_file(path, ours, theirs)).space
    cases = space.test_set(600, np.random.default_rng(0))
    cases[:, state.PICKS] = np.arange(10)
    return space.bot_wins(cases).mean()


def test_poison_counters_healing_and_blasts_counter_armour(tmp_path):
    healers, poisoners = {"ability": "heal", "power": 40}, {"ability": "poison", "power": 1}
    markless = {"ability": "shield", "power": 1}  # hits as hard as the poisoners, with no poison
    assert share_won(tmp_path / "a.csv", poisoners, healers) > share_won(tmp_path / "b.csv", markless, healers) + 0.1
    armoured, blasters = {"armour": 14, "damage": 8, **markless}, {"ability": "blast", "power": 15}
    assert share_won(tmp_path / "c.csv", blasters, armoured) > share_won(tmp_path / "d.csv", markless, armoured) + 0.3


def test_the_refitted_win_model_finds_even_matchups():
    rng = np.random.default_rng(0)
    cases = SPACE.uniform(SPACE.start(rng), 8000, rng)
    odds = SPACE.outcomes.fit(SPACE.features(cases), SPACE.bot_wins(cases))
    sampler, weight = CaseSampler(SPACE, (0,)), CaseWeight("hardest", odds, 10)
    served = [sampler.draw(CaseRequest(4000, (seed,), weight)) for seed in range(2)][-1]
    won = SPACE.bot_wins(SPACE.checked(served.cases))
    assert won[served.tilted].mean() < won[~served.tilted].mean() - 0.08
    assert np.diff(np.sort(served.cases[:, state.PICKS])).all()


def test_the_league_prefers_and_rates_the_snapshots_that_win():
    league = League(load_config("arena", {"steps": 900, "league.share": 0.5, "league.size": 2}))

    def observe(step, agent_wins):
        opponents = np.repeat(list(agent_wins), 1000)
        wins = np.concatenate([np.arange(1000) < 1000 * share for share in agent_wins.values()]) * 1.0
        never = np.zeros(len(wins), bool)
        league.observe(Episodes(wins, wins, wins[:, None], never, opponents, never), step - 1, step, dict)

    for step in (100, 200):
        observe(step, {BOT: 0.5})
    observe(250, {BOT: 0.5, 100: 0.9, 200: 0.6})
    assert [rival.chance for rival in league.rivals().values()] == pytest.approx([0.1, 0.4], abs=0.01)
    assert league.curves() == pytest.approx(
        {"rating/agent": 0, "rating/step_100": -382, "rating/step_200": -70}, abs=10
    )
    observe(300, {BOT: 0.5})
    assert list(league.rivals()) == [200, 300]


def test_training_beats_the_bot_and_rates_its_snapshots(ray_cluster, store):
    result = train("arena", {"steps": 1_000_000, "league.share": 0.25, "league.snapshots": 2, "evaluation.points": 1})
    assert result.score > result.teacher_score + 0.05
    assert result.hard_score > 0.4
    metrics = store.get_run(result.run_id).data.metrics
    first = min(name for name in metrics if name.startswith("rating/step_"))
    assert metrics["rating/agent"] > max(0, metrics[first])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 9}, "has 9 heroes"),
        ({"ours": {"name": "twin"}}, "empty or repeated"),
        ({"ours": {"ability": "stunn"}}, "Did you mean 'stun'"),
        ({"theirs": {"speed": 9}}, "h5's speed must be"),
    ],
)
def test_a_bad_roster_is_named(options, message, tmp_path):
    with pytest.raises(HardmodeError, match=message):
        heroes.load_heroes(roster_file(tmp_path / "heroes.csv", **options))


def test_a_bad_case_never_reaches_the_kernels():
    case = SPACE.test_set(1, np.random.default_rng(0))
    for column, value in [(0, 100), (3, -1), (state.SIDE, 2), (state.CELLS, 39)]:
        with pytest.raises(HardmodeError):
            SPACE.checked(np.where(np.arange(state.CASE_LENGTH) == column, np.int16(value), case))
