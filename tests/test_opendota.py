"""OpenDota's logs, as its API and its explorer give them, must give the matches that were played."""

import json

import numpy as np
import pandas as pd
import pytest
from toy_matches import pick_columns, played

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import Layout
from hardmode.trainer.matches.logs import read_matches

COUNT = 200
TEAMS, A_WON = played(COUNT)
IDS = tuple(map(str, range(1, 11)))


def match(number):
    teams, won, rng = (TEAMS[number] + 1).tolist(), bool(A_WON[number]), np.random.default_rng(number)
    picks = [(side, slot, hero) for side, team in enumerate(teams) for slot, hero in enumerate(team)]
    bans = [hero for hero in range(1, 11) if hero not in teams[0] + teams[1]][:2]
    return {
        "match_id": 7_000_000_000 + number,
        "radiant_win": won,
        "radiant_team": teams[0],
        "dire_team": teams[1],
        "players": [
            {"player_slot": 128 * side + slot, "hero_id": hero, "win": int(won != side), "benchmarks": {"gold": 0.5}}
            | {f"item_{at}": item for at, item in enumerate(rng.permutation(40)[:6].tolist())}
            for side, slot, hero in picks
        ],
        "picks_bans": [{"is_pick": False, "hero_id": hero, "team": side} for side, hero in enumerate(bans)]
        + [{"is_pick": True, "hero_id": hero, "team": side} for side, _, hero in picks],
    }


MATCHES = list(map(match, range(COUNT)))


def records(*keys):
    return [{key: one[key] for key in ("match_id", "radiant_win", *keys)} for one in MATCHES]


def rows_of(key):
    return pd.json_normalize(MATCHES, key, ["match_id", "radiant_win"])


PLAYERS, DRAFTS = rows_of("players"), rows_of("picks_bans")
SLOTS = PLAYERS[["match_id", "player_slot", "hero_id", "radiant_win"]]
FILES = {
    "slots.csv": SLOTS.to_csv(index=False),
    "items.csv": PLAYERS.to_csv(index=False),
    "flags.csv": SLOTS.assign(is_radiant=(SLOTS.player_slot < 128) * 1).drop(columns="player_slot").to_csv(),
    "drafts.csv": DRAFTS.to_csv(index=False),
    "named drafts.csv": DRAFTS.assign(team=np.where(DRAFTS.team, "dire", "radiant")).to_csv(index=False),
    "postgres.csv": DRAFTS.assign(is_pick=np.where(DRAFTS.is_pick, "t", "f")).to_csv(index=False),
    "nested.csv": pd.DataFrame(records("picks_bans")).to_csv(index=False),
    "nested.parquet": pd.DataFrame(records("players")).to_parquet(),
    "lists.json": json.dumps(records("radiant_team", "dire_team")),
    "explorer.json": json.dumps({"command": "SELECT", "rows": records("picks_bans")}),
    "whole.jsonl": "\n".join(map(json.dumps, MATCHES)),
}


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_matches(tmp_path / name, **options)


@pytest.mark.parametrize("name", FILES)
def test_each_export_gives_the_matches(name, tmp_path):
    found = read(tmp_path, name, FILES[name])
    assert (found.roster.names, found.skipped) == (IDS, {})
    np.testing.assert_equal((found.teams, found.a_won), (TEAMS, A_WON))


def test_one_match_from_the_api_can_be_explained(tmp_path):
    found = read(tmp_path, "match.json", json.dumps(MATCHES[0], indent=1), has_winners=False)
    assert np.array(found.roster.names, int)[found.teams].tolist() == [(TEAMS[0] + 1).tolist()]


def test_a_match_without_a_draft_is_skipped_by_its_row(tmp_path):
    drafts = records("picks_bans")
    drafts[4]["picks_bans"] = None
    found = read(tmp_path, "log.json", json.dumps(drafts))
    assert (len(found), found.skipped["a missing or extra pick"].tolist()) == (COUNT - 1, [5])


@pytest.mark.parametrize(
    ("log", "column"),
    [
        (SLOTS, "hero_id"),
        (SLOTS.assign(player_slot=SLOTS.player_slot < 128).rename(columns={"player_slot": "isRadiant"}), "hero_id"),
        (pick_columns(TEAMS, IDS).assign(radiant_win=A_WON), "dire_2"),
    ],
)
def test_hero_zero_is_a_missing_pick(log, column):
    log = log.astype({column: int})
    log.loc[[0, 50, 100], column] = 0
    found = read_matches(log)
    assert (found.roster.names, len(found)) == (IDS, COUNT - 3)


def test_a_log_that_counts_heroes_from_zero_keeps_them_all():
    found = read_matches(pick_columns(TEAMS, range(10)).assign(radiant_win=A_WON))
    assert np.array_equal(found.teams, TEAMS)


@pytest.mark.parametrize("log", [SLOTS.drop(columns="player_slot"), SLOTS.assign(player_slot=SLOTS.index % 6)])
def test_players_without_a_side_are_asked_about(log):
    with pytest.raises(HardmodeError, match="--side"):
        read_matches(log)


def test_slots_may_be_named_as_the_side():
    assert np.array_equal(read_matches(SLOTS, Layout(side="player_slot")).a_won, A_WON)


def test_a_stray_side_costs_one_match_and_turns_no_winner():
    log = DRAFTS.astype({"team": str})
    log.loc[2, "team"] = "#REF!"
    found = read_matches(log)
    np.testing.assert_equal((found.teams, found.a_won), (TEAMS[1:], A_WON[1:]))


def test_a_sides_win_says_nothing_about_clubs():
    clubs = SLOTS.drop(columns="player_slot").assign(team=[f"club {row // 3 % 7}" for row in SLOTS.index])
    with pytest.raises(HardmodeError, match="which team 'radiant_win' is about"):
        read_matches(clubs)
