"""Learning against opponents: draft beside its greedy teacher, and arena's defaults."""

import tempfile
import time

import gymnasium
import numpy as np
from measuring import DATA, last_json_line, note, parser, show, summary

from hardmode.trainer.games import ARENA_ID
from hardmode.trainer.games.arena.state import GOING_ON

SEEDS = range(3)
LOGS = {"uci": "dota2Train.csv.gz", "ranked_2018": "ranked_2018_matches.csv.gz"}
SCORES = ("score", "hard_score", "teacher_score", "teacher_hard_score")


def train(folder, *arguments):
    started = time.perf_counter()
    result = last_json_line("-m", "hardmode", "train", *arguments, "--json", cwd=folder)
    figures = {name: result[name] for name in SCORES} | {"wall_seconds": time.perf_counter() - started}
    figures |= {f"judged_{name}": score for name, score in (result["judged"] or {}).items()}
    note(*arguments, figures)
    return figures


def over_seeds(folder, *arguments):
    runs = [train(folder, *arguments, f"seed={seed}") for seed in SEEDS]
    return {name: summary([run[name] for run in runs]) for name in runs[0]}


def draft(folder):
    return {name: over_seeds(folder, "draft", f"game.matches={DATA / 'dota2' / file}") for name, file in LOGS.items()}


def bot_against_random(count=2000):
    """The share of uniform fights that the bot wins outright against uniform choices among the allowed actions."""
    games, rng = gymnasium.make_vec(ARENA_ID, count, autoreset_mode="Disabled"), np.random.default_rng(0)
    _, info = games.reset(seed=0)
    fights = games.unwrapped.games.fights
    while (fights["result"] == GOING_ON).any():
        *_, info = games.step((rng.random(info["action_mask"].shape) * info["action_mask"]).argmax(axis=1))
    return float((fights["result"] == 1 - fights["side"]).mean())


def arena(folder):
    return {"defaults": train(folder, "arena"), "bot_against_random": bot_against_random()}


def main():
    studies = {study.__name__: study for study in (draft, arena)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=studies)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        show({name: study(folder) for name, study in studies.items() if options.only in (None, name)}, options.json)


if __name__ == "__main__":
    main()
