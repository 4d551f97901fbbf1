"""Every layout must give the same matches."""

import numpy as np
import pandas as pd
import pytest
from toy_matches import NAMES, pick_columns, played

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import Layout
from hardmode.trainer.matches.logs import read_matches

COUNT = 300
TEAMS, A_WON = played(COUNT)
RNG = np.random.default_rng(0)
PICKS = pick_columns(TEAMS)
IDS = pd.DataFrame(TEAMS.reshape(COUNT, -1) + 1)
LEAKS = {"match_id": 5000 + np.arange(COUNT), "duration": RNG.integers(900, 4000, COUNT), "first_blood": A_WON * 1}
SIGNED = np.zeros((COUNT, len(NAMES)), int)
SIGNED[np.arange(COUNT)[:, None, None], TEAMS] = [[1], [-1]]


def either(a, b):
    return np.where(A_WON, a, b)


def lists(write):
    return pd.DataFrame(
        {
            name: [write([NAMES[at] for at in team]) for team in TEAMS[:, side]]
            for side, name in enumerate(["blue", "red"])
        }
    )


def players(**columns):
    """Each column is given for (match, team), and the rows are shuffled within their match."""
    spread = {
        name: np.broadcast_to(np.asarray(cells)[..., None], TEAMS.shape).ravel() for name, cells in columns.items()
    }
    table = pd.DataFrame({"matchId": np.arange(COUNT).repeat(6), "champion": np.array(NAMES)[TEAMS.ravel()], **spread})
    return table.assign(kills=RNG.integers(9, size=len(table))).sample(frac=1, random_state=0).sort_values("matchId")


LOGS = {
    "names": PICKS.assign(**LEAKS, radiant_win=A_WON),
    "dire first": PICKS.iloc[:, ::-1].assign(radiant_win=A_WON * 1),
    "side's name": PICKS.assign(winner=either("Radiant", "Dire")),
    "side's name, dire first": PICKS.iloc[:, ::-1].assign(winner=either("Radiant", "Dire")),
    "dire_win": PICKS.assign(dire_win=~A_WON),
    "red_win": pick_columns(TEAMS, sides=("team_a", "team_b")).assign(red_win=~A_WON),
    "letter case": PICKS.assign(
        radiant_1=PICKS.radiant_1.str.upper().str.replace("'", "’") + " ", result=either("Win", "Loss")
    ),
    "team names": PICKS.assign(host="Owls", guest="Foxes", winner=either("Owls", "Foxes")),
    "ids": IDS.add_prefix("hero_").assign(**LEAKS, radiant_win=A_WON),
    "ids, dire_win": IDS.add_prefix("hero_").assign(dire_win=~A_WON),
    "ids as floats": IDS.astype(float).add_prefix("pick").assign(winner=either(1, -1)),
    "two numbers, and bans": IDS.set_axis([f"t{team}_champ{slot}id" for team in "12" for slot in "123"], axis=1).assign(
        t1_ban1=IDS[0], t2_ban1=IDS[3], t1_towerKills=IDS[1], t2_towerKills=IDS[4], winner=either(1, 2)
    ),
    "roles": PICKS.set_axis(
        [f"{side}{role}" for side in ("blue", "red") for role in ("Top", "Mid", "Support")], axis=1
    ).assign(winner=either("blue", "red")),
    "no header": IDS.assign(winner=A_WON * 1).set_axis(range(7), axis=1),
    "bars": lists("|".join).assign(winner=either("Blue", "Red")),
    "python lists": lists(str).assign(**LEAKS, blue_win=A_WON),
    "ids with spaces": lists(lambda team: " ".join(str(NAMES.index(name) + 1) for name in team)).assign(
        winner=either("A", "B")
    ),
    "signed": pd.DataFrame(SIGNED, columns=NAMES).assign(**LEAKS, won=A_WON * 1),
    "uci": pd.DataFrame(
        np.column_stack([either(1, -1), RNG.integers(100, 200, COUNT), RNG.integers(1, 3, COUNT), SIGNED])
    ),
    "players": players(side=[["Blue", "Red"]], win=np.column_stack([A_WON, ~A_WON])),
    "players, numbered": players(teamId=[[100, 200]], winner=either(100, 200)[:, None]),
    "players, flagged": players(isRadiant=[[True, False]], radiant_win=A_WON[:, None]),
    "players, dire_win": players(team=[["radiant", "dire"]], dire_win=~A_WON[:, None]),
    "players, no side": players(win=np.column_stack([A_WON, ~A_WON]) * 1),
    "players, clubs": players(
        team=[["Owls", "Foxes"], ["Bats", "Owls"]] * 150,
        winner=np.where(A_WON, ["Owls", "Bats"] * 150, ["Foxes", "Owls"] * 150)[:, None],
    ),
}


def winners_then_losers(teams, a_won):
    return np.sort(np.where(a_won[:, None, None], teams, teams[:, ::-1]))


@pytest.mark.parametrize("name", LOGS)
def test_each_layout_is_inferred(name, tmp_path):
    LOGS[name].to_csv(tmp_path / "log.csv", index=False, header=name not in ("uci", "no header"))
    matches = read_matches(tmp_path / "log.csv")
    assert not matches.skipped
    assert [one.casefold().replace("’", "'") for one in matches.roster.names] in (
        [one.casefold() for one in NAMES],
        list(map(str, range(1, 11))),
    )
    assert np.array_equal(winners_then_losers(matches.teams, matches.a_won), winners_then_losers(TEAMS, A_WON))
    if "no side" in name or "clubs" in name:
        assert 0.4 < matches.a_won.mean() < 0.6
    else:
        assert np.array_equal(matches.a_won, A_WON) or np.array_equal(matches.a_won, ~A_WON)


def test_parquet_lists(tmp_path):
    lists(list).assign(blue_win=A_WON).to_parquet(tmp_path / "log.parquet")
    assert np.array_equal(read_matches(tmp_path / "log.parquet").teams, TEAMS)


def test_faulty_rows_are_skipped_and_shown():
    log = LOGS["side's name"].copy()
    log.loc[2, "dire_1"], log.loc[5, "dire_2"], log.loc[7, "winner"] = log.loc[2, "radiant_1"], None, "draw"
    matches = read_matches(log)
    assert len(matches) == COUNT - 3
    assert {reason: rows.tolist() for reason, rows in matches.skipped.items()} == {
        "a repeated pick": [3],
        "a missing or extra pick": [6],
        "no winner": [8],
    }
    assert len(read_matches(LOGS["players"][1:])) == COUNT - 1


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (PICKS.assign(flag=A_WON), "Cannot tell where the winner is.*--winner"),
        (PICKS.assign(win=A_WON, result=~A_WON), "could be in win or in result"),
        (PICKS.assign(winner=either("Owls", "Foxes")), "--a-wins"),
        (IDS.add_prefix("hero").join(IDS.add_prefix("pick")).assign(win=A_WON), "could be in.*--team-a"),
        (LOGS["names"].drop(columns="radiant_3"), "where the picks are"),
        (pd.DataFrame(LEAKS).assign(win=A_WON), "where the picks are.*--team-a"),
    ],
)
def test_what_is_unclear_is_asked_for(log, message):
    with pytest.raises(HardmodeError, match=message):
        read_matches(log)


def test_named_columns_settle_it():
    log = PICKS.set_axis(list("uvwxyz"), axis=1).assign(flag=either("Owls", "Foxes"))
    matches = read_matches(log, Layout(list("uvw"), list("XYZ"), winner="flag", a_wins="owls"))
    assert np.array_equal(matches.teams, TEAMS)
    assert np.array_equal(matches.a_won, A_WON)


def test_the_real_logs(data):
    uci = read_matches(data / "dota2/dota2Test.csv.gz").named(data / "dota2/heroes.json")
    assert (len(uci), len(uci.roster), uci.roster.names[:2], round(uci.a_won.mean(), 4)) == (
        10_294,
        111,
        ("Anti-Mage", "Axe"),
        0.5345,
    )
    ranked = read_matches(data / "dota2/ranked_2018_matches.csv.gz").named(data / "dota2/hero_names_roles.csv")
    assert (len(ranked), len(ranked.roster), ranked.roster.names[1]) == (35_835, 116, "Axe")


def test_ids_keep_their_meaning_in_a_spreadsheets_spelling_and_stray_text_is_no_hero():
    clean = IDS.add_prefix("hero_").assign(winner=either(1, -1))
    spelt = clean.astype(str).assign(hero_0=clean.hero_0.map("{:.2E}".format), winner=either("1", "(1)"))
    spelt.loc[0, "hero_1"] = "#REF!"
    found, expected = read_matches(spelt), read_matches(clean[1:])
    assert found.skipped["a missing or extra pick"].tolist() == [1]
    np.testing.assert_equal((found.teams, found.a_won), (expected.teams, expected.a_won))


@pytest.mark.parametrize("count", [40, COUNT])
@pytest.mark.parametrize(
    "names",
    [
        [f"{side}{slot}" for side in sides for slot in range(1, 6)]
        for sides in [
            ("radiant_", "dire_"),
            ("radiant_hero_", "dire_hero_"),
            ("ourPick", "theirPick"),
            ("t1_champ", "t2_champ"),
        ]
    ]
    + [[f"hero_{slot}" for slot in range(10)], list(map(str, range(1, 11)))],
    ids=lambda names: names[0],
)
def test_a_log_that_lacks_a_pick_column_is_refused(names, count):
    rng = np.random.default_rng(0)
    picks = pd.DataFrame(rng.random((count, 120)).argsort()[:, :9] + 1, columns=names[:9])
    ids, won = rng.permutation(count) + 5000, rng.random(count) < 0.5
    if names[0].isdecimal():
        log = picks.assign(**{"0": ids, "10": won})
    else:
        log = picks.assign(match_id=ids, duration=rng.integers(900, 4000, count), win=won)
    with pytest.raises(HardmodeError, match="where the picks are"):
        read_matches(log)
