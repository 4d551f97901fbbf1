"""Training speed on dungeon: hardmode beside RLlib's stock PPO and Stable-Baselines3.

Throughput: the same game, network, batch, minibatch and epochs for all, on uniform levels without masks or cloning.
Time to 0.9: from the start of the process until greedy play solves 90% of the 2,000 unseen levels.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
from measuring import last_json_line, note, parser, show, summary, tree_cpu_seconds

SAME_FOR_ALL = ["warm_start.enabled=false", "curriculum.kind=uniform", "ppo.action_masks=false"]
WARM_UP_UPDATES = 3
TARGET = 0.9
SCORE_EVERY = 100_000
# Each peer's best over these is reported. Batch, minibatch and epochs never change.
THROUGHPUT_SETTINGS = {
    "hardmode": [[]],
    "sb3": [["ppo.envs=256"], ["ppo.envs=512"], ["ppo.envs=1024"]],
    "rllib": [["ppo.envs=64"], ["ppo.envs=256"], ["ppo.envs=1024"]],
}
RACE_SETTINGS = {
    "hardmode": [[]],
    "hardmode_tuned": [["threads=2"], ["threads=2", "curriculum.kind=uniform"], ["curriculum.kind=uniform"]],
    "sb3": [["threads=2"], ["threads=2", "ppo.action_masks=false"], ["threads=1"]],
}


def open_trainer(peer, config, stack):
    """Return the trainer, and a function that gives its current greedy player."""
    if peer == "sb3":
        from sb3_peer import SB3Trainer

        trainer = SB3Trainer(config)
        return trainer, lambda _: trainer.act
    from hardmode.runtime.session import ray_session
    from hardmode.trainer.run import running_algorithm

    stack.enter_context(ray_session())
    trainer = stack.enter_context(running_algorithm(config))
    return trainer, lambda evaluator: evaluator.player(trainer.current_policy())


def throughput(peer, overrides):
    from hardmode.trainer import load_config
    from hardmode.trainer.evaluation import Evaluator

    config = load_config("dungeon", [*SAME_FOR_ALL, *overrides, *(["algorithm=stock"] if peer == "rllib" else [])])
    with ExitStack() as stack:
        trainer, player = open_trainer(peer, config, stack)
        for _ in range(WARM_UP_UPDATES):
            trainer.train()
        steps, seconds = trainer.steps, tree_cpu_seconds()
        while trainer.steps < config.steps:
            trainer.train()
        rate = (trainer.steps - steps) / (tree_cpu_seconds() - seconds)
        evaluator = Evaluator(config)
        return {"rate": rate, "score": evaluator.play(player(evaluator), evaluator.test_cases).score()}


class Reached(Exception):
    pass


def race(peer, overrides):
    """hardmode runs as users run it, with Ray, MLflow and its scoring. SB3 is not charged for scoring."""
    from hardmode.trainer import load_config

    config, started = load_config("dungeon", overrides), psutil.Process().create_time()
    outcome = {"seconds": None, "steps": None}

    def check(steps, score, uncharged=0):
        if score is not None and score >= TARGET:
            outcome.update(seconds=time.time() - started - uncharged, steps=steps)
            raise Reached

    try:
        if peer != "sb3":
            from hardmode.trainer import train

            points = {"evaluation.points": config.steps // SCORE_EVERY}
            train(config, points, on_progress=lambda progress: check(progress.steps, progress.score))
            return outcome
        trainer, player = open_trainer(peer, config, None)
        paused = time.time()
        from hardmode.trainer.evaluation import Evaluator

        evaluator = Evaluator(config)
        evaluator.hard_cases  # noqa: B018 (waits for its thread)
        uncharged = time.time() - paused
        for goal in range(SCORE_EVERY, config.steps + 1, SCORE_EVERY):
            while trainer.steps < goal:
                trainer.train()
            paused = time.time()
            score = evaluator.play(player(evaluator), evaluator.test_cases).score()
            uncharged += time.time() - paused
            check(trainer.steps, score, uncharged)
    except Reached:
        pass
    return outcome


def measure(job, peer, overrides, store):
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{store}/mlflow.db"}
    result = last_json_line(Path(__file__).resolve(), "--one", job, peer, *overrides, cwd=store, env=environment)
    note(job, peer, *overrides, result)
    return result


def compare(job, settings, common, trial, cost, seeds, store):
    """Choose each peer's settings on a seed of its own, then measure all peers in turn on `seeds`."""
    best = {
        peer: min(options, key=lambda option: cost(measure(job, peer, [*option, *trial, "seed=100"], store)))
        if len(options) > 1
        else options[0]
        for peer, options in settings.items()
    }
    runs = {peer: [] for peer in settings}
    for seed in range(seeds):
        for peer in settings:
            runs[peer].append(measure(job, peer, [*best[peer], *common, f"seed={seed}"], store))
    return {
        peer: {key: summary([run[key] for run in results]) for key in results[0]} | {"settings": best[peer]}
        for peer, results in runs.items()
    }


def ratio(first, second):
    return first["median"] and second["median"] and round(first["median"] / second["median"], 2)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--seeds", type=int, default=3)
    arguments.add_argument("--steps", type=int, default=800_000, help="of each throughput run")
    arguments.add_argument("--only", choices=["throughput", "race"])
    arguments.add_argument("--one", nargs="+", help="one measurement in this process: JOB PEER [KEY=VALUE...]")
    arguments = arguments.parse_args()
    if arguments.one:
        job, peer, *overrides = arguments.one
        print(json.dumps({"throughput": throughput, "race": race}[job](peer, overrides)))
        return
    from hardmode.trainer.precision import cpu_has_bf16

    ratios, results = {}, {"cpu": {"bf16": cpu_has_bf16()}}
    with tempfile.TemporaryDirectory() as store:
        steps, seeds = [f"steps={arguments.steps}"], arguments.seeds
        if arguments.only != "race":
            speed = results["throughput"] = compare(
                "throughput", THROUGHPUT_SETTINGS, steps, ["steps=120000"], lambda run: -run["rate"], seeds, store
            )
            ratios |= {peer: ratio(speed["hardmode"]["rate"], speed[peer]["rate"]) for peer in ("rllib", "sb3")}
        if arguments.only != "throughput":
            wall = results["time_to_0.9"] = compare(
                "race", RACE_SETTINGS, [], [], lambda run: run["seconds"] or sys.maxsize, seeds, store
            )
            for peer, name in (("hardmode", "sb3_time_to_0.9"), ("hardmode_tuned", "sb3_time_to_0.9_tuned")):
                ratios[name] = ratio(wall["sb3"]["seconds"], wall[peer]["seconds"])
    show({"ratios": ratios} | results, arguments.json)


if __name__ == "__main__":
    main()
