"""Stores a small project with the installed release, and what that release says about it, for later ones to match.

Run it in an empty folder with the release's Python, then pack the folder as `version_N.tar.xz` beside this file.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[1]))
from toy_matches import log_of

SCORING = ["evaluation={episodes: 100, curve_episodes: 50, hard_episodes: 100, points: 2}", "checkpoints.keep=2"]
SMALL = ["ppo.envs=64", "ppo.batch=1024", "ppo.minibatch=512", "warm_start.max_steps=8192", "precision=fp32"]
JOBS = {
    "dungeon": ["dungeon", "steps=61440", "ppo.hidden=[16]", *SMALL],
    "draft": ["draft", "steps=20480", "game.matches=log.csv", *SMALL],
    "arena": ["arena", "steps=40960", "ppo.hidden=[8]", "league.share=0.5", "league.size=2", *SMALL],
    "corridor": ["corridor.yaml", "steps=20480", "ppo.hidden=[16]", "ppo.memory=8", "ppo.learning_rate=0.003"],
}


def hardmode(*arguments):
    command = [sys.executable, "-m", "hardmode", *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def player_table(rows=400):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"gold": rng.normal(5, 2, rows).round(3), "deaths": rng.poisson(4, rows)})
    table["role"] = rng.choice(["tank", "mage", "healer"], rows)
    return table.assign(won=table.gold - table.deaths + (table.role == "mage") > 1 + rng.logistic(size=rows))


def main():
    shutil.copy(Path(__file__).with_name("corridor.py"), ".")
    Path("corridor.yaml").write_text("game: {id: 'corridor:Corridor', settings: {length: 3}}\n")
    log_of(2000).to_csv("log.csv", index=False)
    player_table().to_csv("players.csv", index=False)
    said = {}
    for name, job in JOBS.items():
        trained = hardmode("train", *job, *SCORING)
        said[name] = {"trained": trained, "evaluated": hardmode("evaluate", trained["run_id"], "--trust-code")}
        hardmode("replay", trained["run_id"], "--trust-code", "--steps", f"{name}-steps.csv")
        said[name]["explained"] = hardmode("explain", f"models:/{registered(name)}/1", f"{name}-steps.csv", "--limit=1")
    for name, fit, rows in [("table", ["table", "--target=won"], "players.csv"), ("wins", ["matches"], "log.csv")]:
        said[name] = {"fitted": hardmode("fit", *fit, rows, "--out", name)}
        said[name]["explained"] = hardmode("explain", name, rows, "--limit=3")
    said["teams"] = hardmode("sample", "teams", "wins", "--count=20", "--beta=5", "--out=teams.jsonl")
    said["shapes"] = hardmode("sample", "polyominoes", "--size=12", "--count=5", "--out=shapes.jsonl")
    Path("said.json").write_text(json.dumps(said, indent=1))


def registered(name):
    return "corridor-Corridor" if name == "corridor" else name


if __name__ == "__main__":
    main()
