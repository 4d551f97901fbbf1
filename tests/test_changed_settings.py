"""Resuming under other settings, and settings that are secret."""

from pathlib import Path

import pytest

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import check, evaluate, load_policy, resume, train

pytestmark = pytest.mark.usefixtures("ray_cluster", "store")

PAIR = {"game.id": "awkward_games:Pair", "warm_start.teacher": "awkward_games:reads_the_signal"}
PAIR |= {"steps": 2048, "ppo.batch": 256, "ppo.minibatch": 64, "ppo.epochs": 1, "evaluation.points": 1}


@pytest.fixture(scope="module")
def pair(ray_cluster, store):
    return train(PAIR)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"entries": ["noise", "signal"]}, "entries are noise, signal, and the policy reads signal, noise"),
        ({"entries": ["signal", "hum"]}, "entries are signal, hum"),
        ({"actions": 3}, r"actions are Discrete\(3\), and the policy's are Discrete\(2\)"),
    ],
)
def test_other_spaces_are_refused_by_name(change, message, pair, store):
    with pytest.raises(HardmodeError, match=message):
        resume(pair.run_id, {"steps": 2304, "game.settings": change}, trust_code=True)
    assert store.get_run(pair.run_id).info.status == "FINISHED"


def test_other_game_settings_make_a_new_run_that_names_its_parent(pair, store):
    child = resume(pair.run_id, {"steps": 2304, "game.settings.luck": 0.5}, trust_code=True)
    assert child.teacher_score == child.score == pytest.approx(0.5, abs=0.15)
    assert (child.resumed_from, child.parent_run_id) == (2048, pair.run_id)
    stored = store.get_run(child.run_id).data
    assert (stored.params["game.settings.luck"], stored.tags["hardmode.parent"]) == ("0.5", pair.run_id)
    assert evaluate(pair.run_id, trust_code=True)["steps"] == 2048
    assert store.get_run(pair.run_id).data.metrics["score"] == 1


def test_a_larger_test_set_scores_the_bot_anew_in_the_same_run():
    first = train(PAIR | {"game.settings.luck": 0.5})
    second = resume(first.run_id, {"evaluation.episodes": 333}, trust_code=True)
    assert second.run_id == first.run_id
    assert first.teacher_score != second.teacher_score == second.score


def test_a_dungeon_goes_on_in_larger_levels():
    small = {"steps": 4096, "ppo.envs": 64, "ppo.batch": 1024, "ppo.minibatch": 512, "game.settings.max_size": 40}
    small |= {"evaluation": {"episodes": 100, "curve_episodes": 50, "hard_episodes": 100, "points": 1}}
    first = train("dungeon", small)
    assert resume(first.run_id, {"steps": 6144, "game.settings.max_size": 60}).parent_run_id == first.run_id


def stored_anywhere(text):
    return [file for file in Path().rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def test_secrets_are_not_stored_and_can_be_given_again(monkeypatch):
    server = {"url": "postgres://bot:s3same@db/games", "headers": {"Authorization": "Bearer t0ken"}, "port": 5432}
    module = {
        "ppo.module": "toy_modules:Tanh",
        "ppo.module_settings": {"width": 8, "outputs": 2, "hf_token": "hf_abcdef"},
    }
    secrets = {"game.settings": {"password": "correct horse", "server": server}}
    run_id = train(PAIR | secrets | module).run_id
    assert [text for text in ("correct horse", "s3same", "t0ken", "hf_abcdef") if stored_anywhere(text)] == []
    assert stored_anywhere("5432")

    monkeypatch.setenv("HARDMODE_PPO_MODULE_SETTINGS_HF_TOKEN", "hf_abcdef")
    assert load_policy(run_id, trust_code=True).layout.size == 2
    with pytest.raises(HardmodeError, match=r"game\.settings\.password comes from .* HARDMODE_GAME_SETTINGS_PASSWORD"):
        evaluate(run_id, trust_code=True)
    assert resume(run_id, secrets | {"steps": 2304}, trust_code=True).run_id == run_id
    assert not stored_anywhere("correct horse")


def test_a_setting_may_refer_to_the_environment(monkeypatch, store):
    monkeypatch.setenv("ANIMAL", "horse")
    run_id = train(PAIR | {"game.settings.password": "correct ${env:ANIMAL}"}).run_id
    assert store.get_run(run_id).data.params["game.settings.password"] == "correct ${env:ANIMAL}"
    assert evaluate(run_id, trust_code=True)["score"] == 1
    assert not stored_anywhere("correct horse")


def test_a_failing_game_does_not_print_its_password():
    with pytest.raises(HardmodeError, match="wrong password") as failure:
        check(PAIR | {"game.settings.password": "hunter2"})
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        *((key, "abcdefgh", True) for key in ("dbPassword", "API-KEY", "auth[1]", "client_secret", "login.pwd")),
        ("password", 1234, True),
        ("dsn", "host=db password=x", True),
        ("url", "redis://:${env:PASSWORD}@db", False),
        ("url", "https://example.org:8080/a@b", False),
        ("token", "X", False),
        ("secret_keys", 2, False),
        ("secret", 7_000_000, False),
        *((key, "abcdefgh", False) for key in ("secret_door", "password_file", "author", "key", "n_tokens")),
    ],
)
def test_what_counts_as_a_secret(key, value, expected):
    from hardmode.trainer.secret_settings import is_secret

    assert is_secret(f"game.settings.{key}", value) == expected
