from pathlib import Path

import pytest

from hardmode.runtime.errors import HardmodeError
from hardmode.trainer import load_config
from hardmode.trainer.config import TrainConfig
from hardmode.trainer.config_loading import setting_names
from hardmode.trainer.warm_start import Schedule

MINE = "game:\n  id: dungeon\nsteps: 1e5\nppo:\n  epochs: 3  # é\ncurriculum:\n"


@pytest.mark.parametrize(
    "content", [MINE.encode(), MINE.replace("\n", "\r\n").encode("utf-8-sig"), MINE.encode("utf-16")]
)
def test_a_file_sits_between_its_games_defaults_and_the_overrides(content, tmp_path):
    (tmp_path / "mine.yaml").write_bytes(content)
    config = load_config(tmp_path / "mine.yaml", ["seed=7", "ppo.hidden=[32,32]", "name=1.10"])
    assert (config.steps, config.ppo.epochs, config.seed, config.ppo.hidden) == (100_000, 3, 7, (32, 32))
    assert (config.ppo.envs, config.curriculum.kind, config.name) == (256, "learnability", "1.10")


def test_naming_a_teacher_turns_the_warm_start_on_and_stock_turns_it_off():
    assert not load_config({"game.id": "CartPole-v1"}).warm_start.enabled
    assert load_config({"game.id": "CartPole-v1", "warm_start.teacher": "a:b"}).warm_start.enabled
    stock = load_config("dungeon", ["algorithm=stock"])
    assert (stock.warm_start.enabled, stock.curriculum.kind) == (False, "uniform")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stpes=5", "Unknown setting 'stpes'. Did you mean 'steps'"),
        ("curiculum.kind=hardest", "'curiculum.kind'. Did you mean 'curriculum.kind'"),
        ("gamma=0.9", "Did you mean 'ppo.gamma'"),
        ("curriculum.kind=hard", "'uniform', 'learnability' or 'hardest'"),
        ("curriculum=hardest", "curriculum is a group of settings, such as curriculum.kind"),
        ("game=lander", "Write game.id=lander"),
        ("steps=0", "steps cannot be 0"),
        ("steps=many", "steps cannot be 'many'"),
        ("steps=yes", "expected a number"),
        ("steps.max=3", "holds one value"),
        ("steps", "Write KEY=VALUE"),
        ("ppo.hidden=[64", "Write it as YAML"),
        ("ppo.gamma=.nan", "ppo.gamma cannot be nan"),
        ("ppo.envs=100", "must be a multiple of ppo.envs"),
        ("warm_start.share=0.6", "warm_start.share cannot be 0.6"),
    ],
)
def test_bad_overrides_are_named(override, message):
    with pytest.raises(HardmodeError, match=message):
        load_config("dungeon", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "must hold settings"),
        ("steps: 5", "game.id is required"),
        ("game: {id: lander}\nsteps: 5\nsteps: 6", "'steps' is given twice"),
        ("game:\n\tid: lander", "line 2"),
        ("game: !!python/object/apply:os.getcwd []", "not valid"),
    ],
)
def test_bad_files_are_named(content, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(HardmodeError, match=message):
        load_config(tmp_path / "bad.yaml")


@pytest.mark.parametrize("steps", [1, 700, 2561, 100_000, 5_000_000])
def test_at_least_half_of_a_run_is_ppo_and_it_ends_just_past_its_steps(steps):
    config = load_config("dungeon", {"steps": steps, "warm_start.share": 0.5})
    schedule, played, cloned = Schedule(config, None, True), 0, 0
    while played < steps:
        length = schedule.rollout_length(played) * config.ppo.envs
        cloned += length * schedule.is_cloning(played)
        played += length
    assert cloned == schedule.handover_step <= steps / 2
    assert played - steps < config.ppo.envs


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert [name for name in setting_names(TrainConfig) if f"`{name}`" not in manual] == []
