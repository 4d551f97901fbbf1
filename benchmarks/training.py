"""Training speed on dungeon: hardmode beside RLlib's stock PPO and Stable-Baselines3.

Throughput: the same game, network, batch, minibatch and epochs for all, on uniform levels without masks or cloning.
Race: from the start of the process until greedy play solves 65% of the 2,000 hard levels.
"""

import json
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
from measuring import last_json_line, note, parser, show, summary, tree_cpu_seconds

SAME_FOR_ALL = ["warm_start.enabled=false", "curriculum.kind=uniform", "ppo.action_masks=false"]
WARM_UP_UPDATES = 3
TARGET, SCORINGS = 0.65, 25
PEER_TIME = 4.05  # the peer is stopped at this many times hardmode's median
# Each peer's best over these is reported. Batch, minibatch and epochs never change.
THROUGHPUT_SETTINGS = {
    "hardmode": [[]],
    "sb3": [["ppo.envs=256"], ["ppo.envs=512"], ["ppo.envs=1024"]],
    "rllib": [["ppo.envs=64"], ["ppo.envs=256"], ["ppo.envs=1024"]],
}
PEER_RACE_SETTINGS = [
    ["threads=2"],
    ["threads=2", "ppo.learning_rate=0.0015", "ppo.entropy=0.02"],
    ["threads=2", "ppo.envs=1024", "ppo.batch=16384", "ppo.minibatch=4096"],
]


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
    """hardmode runs as users run it, with Ray, MLflow and its scoring."""
    from hardmode.trainer import train

    def check(progress):
        if progress.hard_score is not None and progress.hard_score >= TARGET:
            raise Reached({"seconds": time.time() - psutil.Process().create_time(), "steps": progress.steps})

    if peer == "sb3":
        return peer_race(float(overrides[0]), overrides[1:])
    try:
        train("dungeon", [*overrides, f"evaluation.points={SCORINGS}"], on_progress=check)
    except Reached as reached:
        return reached.args[0]
    return {"seconds": None, "steps": None}


def peer_race(limit, overrides):
    """Its rate falls to 0 at the time limit, which suits it best. It is not charged for scoring."""
    from hardmode.trainer import load_config

    started, best = psutil.Process().create_time(), 0
    trainer, player = open_trainer("sb3", config := load_config("dungeon", overrides), None)
    paused = time.time()
    from hardmode.trainer.evaluation import Evaluator

    evaluator = Evaluator(config)
    trainer.done = lambda: min(1, (time.time() - started) / limit)
    for scoring in range(SCORINGS + 1):
        while scoring and trainer.done() < scoring / SCORINGS:
            trainer.train()
        paused = time.time() if scoring else paused
        best = max(best, evaluator.play(player(evaluator), evaluator.hard_cases).score())
        started += time.time() - paused
        if best >= TARGET:
            break
    return {"seconds": time.time() - started if best >= TARGET else None, "steps": trainer.steps, "hard_score": best}


def races(seeds, store):
    measure("race", "hardmode", ["steps=1"], store)  # makes the store
    runs = {"hardmode": [measure("race", "hardmode", [f"seed={seed}"], store) for seed in range(seeds)]}
    limit = PEER_TIME * summary([run["seconds"] for run in runs["hardmode"]])["median"]
    best = max(
        PEER_RACE_SETTINGS, key=lambda one: measure("race", "sb3", [limit / 3, *one, "seed=100"], store)["hard_score"]
    )
    runs["sb3"] = [measure("race", "sb3", [limit, *best, f"seed={seed}"], store) for seed in range(seeds)]
    figures = {peer: {key: summary([run[key] for run in own]) for key in own[0]} for peer, own in runs.items()}
    return figures | {"sb3_settings": best, "sb3_limit": limit}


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
            wall = results["race"] = races(max(5, seeds), store)
            ratios["sb3_race_at_least"] = ratio(wall["sb3"]["seconds"], wall["hardmode"]["seconds"]) or PEER_TIME
    show({"ratios": ratios} | results, arguments.json)


if __name__ == "__main__":
    main()
