"""The commands and snippets of the README and the reference pages, in one folder, on made-up files with their names."""

import shlex
import shutil
from functools import cache
from pathlib import Path

import made_up
import numpy as np
import pandas as pd
import pytest
import typer.main
import yaml
from manual import ROOT, add_users_modules, blocks

from hardmode.cli.app import app
from hardmode.trainer import load_config, train

PAGES = [page.relative_to(ROOT).as_posix() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]]
PAGES = [page for page in PAGES if "tutorial" not in page and "```" in (ROOT / page).read_text()]
FEWER = ["steps=2048", "runners=0", *(f"evaluation.{size}episodes=100" for size in ("", "hard_", "curve_"))]
ENDINGS = {"train": [*FEWER, "evaluation.points=1"], "compare": [*FEWER, "--seeds=1"], "mixing": ["--steps=500"]}
ONLY_PARSED = ("serve", "ui", "cluster", "submit", "jobs")  # the tutorials run these
HEROES = ["Axe", "Lina", "Zeus", "Pudge", "Io", "Omniknight", *(f"Hero {number}" for number in range(14))]
ROOT_COMMAND = typer.main.get_command(app)


@pytest.fixture(scope="module")
def run_id(ray_cluster, store):
    rng = np.random.default_rng(0)
    add_users_modules()
    made_up.write_games("games.csv", 300, rng)
    pd.read_csv("games.csv").iloc[:, -7:].to_csv("games.csv", index=False)
    for name in ("dota2Train.csv", "dota2Test.csv"):
        made_up.write_matches(name, 2000, rng, len(HEROES))
    pd.DataFrame({"id": range(1, len(HEROES) + 1), "name": HEROES}).to_csv("heroes.csv", index=False)
    made_up.write_zones(Path("lille.geojson"), 110, rng)
    made_up.write_sensors("weights.csv", "speeds.csv", 100, 30, rng)
    pd.DataFrame(rng.random((100, 2)), columns=["x", "y"]).to_csv("sensors.csv", index=False)
    shutil.copy(ROOT / "configs" / "arena_heroes.csv", "mine.csv")
    Path("job.yaml").write_text("game: {id: CartPole-v1}")
    return train("dungeon", FEWER).run_id


@cache  # pages repeat some commands
def run_command(*words):
    command, rest = ROOT_COMMAND, words
    while hasattr(command, "commands"):
        command, rest = command.commands[rest[0]], rest[1:]
    command.make_context("hardmode", list(rest))
    if words[0] not in ONLY_PARSED:
        assert not ROOT_COMMAND.main([*words, *ENDINGS.get(words[0], [])], standalone_mode=False)


@pytest.mark.parametrize("page", PAGES)
def test_page(page, run_id):
    for language, text in blocks(page):
        assert language in ("python", "yaml", "sh", "text")
        if language == "python":
            exec(text, {"__name__": "snippet"})
        if language == "yaml":
            load_config(yaml.safe_load(text))
        for line in text.replace("\\\n", "").replace("&&", "\n").splitlines() if language == "sh" else ():
            words = [Path(word).name if "bin/" in word else word for word in shlex.split(line, comments=True)]
            if "hardmode" in words and words[0] != "kubectl":
                run_command(*(run_id if word == "RUN" else word for word in words[words.index("hardmode") + 1 :]))
