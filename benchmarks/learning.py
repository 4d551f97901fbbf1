"""What the bundled jobs learn, over seeds: dungeon, lander, and lander under poor bots."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress

import numpy as np
import psutil
from measuring import note, parser, show, summary, tree_memory

SOLVED = 200
POOR_BOT_STEPS = 400_000


def summarise(runs, keys):
    return {key: summary([run[key] for run in runs]) for key in keys}


def watched_command(*arguments):
    """Run `hardmode train`, adding its wall time and the peak memory of all its processes."""
    started, peak = time.perf_counter(), np.zeros(2)
    command = [sys.executable, "-m", "hardmode", "train", *arguments, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
                peak = np.maximum(peak, tree_memory(process.pid))
                process.wait(2)
        result = json.loads(process.communicate()[0])
    result |= {"wall_seconds": time.perf_counter() - started, "rss_gb": peak[0] / 1e9, "pss_gb": peak[1] / 1e9}
    note(*arguments, result)
    return result


def dungeon(seeds):
    keys = ["score", "hard_score", "handover_dip", "wall_seconds", "rss_gb", "pss_gb"]
    return summarise([watched_command("dungeon", f"seed={seed}") for seed in seeds], keys)


def lander(seeds):
    runs = [watched_command("lander", "steps=50000", f"seed={seed}") for seed in seeds]
    return summarise(runs, ["score", "teacher_score", "handover_dip", "wall_seconds"])


class Solved(Exception):
    pass


def steps_to_solve(overrides):
    """The first scoring, of one every 20,000 steps, at which 50 fixed episodes average 200; None if there is none."""
    from hardmode.trainer import train

    def check(progress):
        if progress.score is not None and progress.score >= SOLVED:
            raise Solved(progress.steps)

    try:
        train("lander", [f"steps={POOR_BOT_STEPS}", "evaluation.points=20", *overrides], on_progress=check)
    except Solved as solved:
        return solved.args[0]
    return None


def poor_bots(seeds):
    from hardmode.runtime.session import ray_session
    from hardmode.trainer import load_config
    from hardmode.trainer.evaluation import Evaluator
    from hardmode.trainer.teacher import Bot

    evaluator, results = Evaluator(load_config("lander")), {}
    with ray_session():
        for bot in (None, "poor_bots:timid", "poor_bots:off_target"):
            steps = [steps_to_solve([f"warm_start.teacher={bot or 'null'}", f"seed={seed}"]) for seed in seeds]
            score = bot and round(evaluator.play(Bot(bot), evaluator.test_cases).score())
            results[bot or "scratch"] = {"bot_score": score, "steps": summary(steps), "by_seed": steps}
            note(bot, results[bot or "scratch"])
    return results


def main():
    studies = {study.__name__: study for study in (dungeon, lander, poor_bots)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=studies, action="append")
    arguments.add_argument("--seeds", type=int, default=5)
    arguments = arguments.parse_args()
    with tempfile.TemporaryDirectory() as store, chdir(store):
        results = {name: studies[name](range(arguments.seeds)) for name in arguments.only or studies}
    show(results, arguments.json)


if __name__ == "__main__":
    main()
