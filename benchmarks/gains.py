"""What the warm start and the curriculum gain, at equal steps, on fixed test sets. Settings were tuned on seed 100."""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnxruntime
import ray
from level_replay import SCORES, train_with_replay
from measuring import note, parser, show, summary

from hardmode.runtime.session import ray_session
from hardmode.runtime.tracking import open_store, tracking_uri
from hardmode.trainer import compare, export, load_config, load_policy, train
from hardmode.trainer.evaluation import Evaluator
from hardmode.trainer.statistics import interquartile_mean
from hardmode.trainer.verdicts import Curves, curves_figure, read_curves

SEEDS, TUNING_SEED, POINTS = 5, 100, 20
DUNGEON_TARGETS, LANDER_TARGET, LANDER_STEPS = (0.8, 0.9), 200, 300_000
TWO_BY_TWO = ["warm_start.enabled=false,true", "curriculum.kind=uniform,learnability"]
NAMES = {
    "false,uniform": "neither",
    "false,learnability": "curriculum",
    "true,uniform": "warm start",
    "true,learnability": "both",
    "false": "scratch",
    "true": "warm start",
}


def compared(job, overrides, vary, seeds):
    result = compare(job, overrides, vary=vary, seeds=seeds, on_progress=lambda *done: note(job, *done))
    note(*result["verdicts"])
    with open_store() as client:
        return {
            NAMES[name]: [read_curves(client, run) for run in one["runs"]] for name, one in result["variants"].items()
        }


def finals(curves):
    return {
        name: {metric: interquartile_mean([run.scores[metric][-1, 1] for run in runs]) for metric in runs[0].scores}
        for name, runs in curves.items()
    }


def steps_to(curve, target):
    """The first scoring at or over `target`."""
    return next((steps for steps, score in curve if score >= target), None)


def replay_curves():
    task = ray.remote(train_with_replay)

    def runs(jobs, points):
        configs = [
            (load_config("dungeon", {"curriculum.kind": "uniform", "seed": seed}), *rest) for seed, *rest in jobs
        ]
        return ray.get([task.remote(*config, points) for config in configs])

    options = [(score, temperature) for score in SCORES for temperature in (0.3, 1.0)]
    tried = [curve[-1, 1:].tolist() for curve in runs([(TUNING_SEED, *option) for option in options], 1)]
    best = options[int(np.argmax([hard for _, hard in tried]))]
    note("level replay", *zip(options, tried, strict=True))
    curves = runs([(seed, *best) for seed in range(SEEDS)], POINTS)
    return best, [Curves("", {"score": curve[:, :2], "hard_score": curve[:, ::2]}) for curve in curves]


def dungeon(plots):
    curves = compared("dungeon", {"evaluation.points": POINTS}, TWO_BY_TWO, SEEDS)
    settings, curves["warm start and level replay"] = replay_curves()
    figure = curves_figure(curves, "dungeon")
    figure.axes[0].set_ylim(0.7, 0.97)
    figure.savefig(plots / "gains-dungeon.png")
    scores = finals(curves)
    uniform, ours = scores["warm start"], scores["both"]
    return {
        "scores": scores,
        "hard_failures_removed": 1 - (1 - ours["hard_score"].value) / (1 - uniform["hard_score"].value),
        "cost_in_score": uniform["score"].value - ours["score"].value,
        "steps_to_uniforms_hard_score": {
            name: summary([steps_to(run.scores["hard_score"], uniform["hard_score"].value) for run in runs])
            for name, runs in curves.items()
        },
        "level_replay_settings": settings,
    }


def arena(plots):
    curves = compared("arena", {"steps": load_config("arena").steps // 4}, TWO_BY_TWO, SEEDS)
    curves_figure(curves, "arena").savefig(plots / "gains-arena.png")
    return finals(curves)


class Reached(Exception):
    pass


@ray.remote
def early_curve(store, overrides):
    """The default run, scored after every update to 0.8 and stopped there."""
    os.environ["MLFLOW_TRACKING_URI"] = store

    def check(progress):
        if progress.score is not None and progress.score >= DUNGEON_TARGETS[0]:
            raise Reached(progress.steps)

    try:
        train("dungeon", overrides | {"evaluation.points": 1000, "evaluation.hard_episodes": 100}, on_progress=check)
    except Reached as reached:
        return reached.args[0]
    return None


def warm_start(_):
    results = {}
    for name, enabled in (("scratch", False), ("warm start", True)):
        jobs = [
            early_curve.remote(tracking_uri(), {"warm_start.enabled": enabled, "seed": seed}) for seed in range(SEEDS)
        ]
        results[f"dungeon {name} to {DUNGEON_TARGETS[0]}"] = summary(ray.get(jobs))
    curves = compared("dungeon", {"evaluation.points": POINTS}, TWO_BY_TWO, SEEDS)
    for name, runs in curves.items():
        results[f"dungeon {name} to {DUNGEON_TARGETS[1]}"] = summary(
            [steps_to(run.scores["score"], DUNGEON_TARGETS[1]) for run in runs]
        )
    curves = compared("lander", {"steps": LANDER_STEPS, "evaluation.points": 12}, TWO_BY_TWO[:1], SEEDS)
    for name, runs in curves.items():
        results[f"lander {name} to {LANDER_TARGET}"] = summary(
            [steps_to(run.scores["score"], LANDER_TARGET) for run in runs]
        )
    return results | {"lander at the end": finals(curves)}


def exported(_):
    """The default dungeon runs, played by onnxruntime from their files, beside the trained policies."""
    evaluator, rows = Evaluator(load_config("dungeon")), []
    for run in compared("dungeon", {"evaluation.points": POINTS}, TWO_BY_TWO, SEEDS)["both"]:
        export(run.run_id, "policy.onnx")
        session, trained, same = onnxruntime.InferenceSession("policy.onnx"), load_policy(run.run_id).player(), []

        def player(games, session=session, trained=trained, same=same):
            (actions,) = session.run(
                ["actions"], {"observations": games.observations, "mask": games.masks * np.float32(1)}
            )
            same.extend(actions == trained(games)[:, 0])
            return actions[:, None]

        scores = [float(curve[-1, 1]) for curve in run.scores.values()]
        played = [outcomes.score() for outcomes in evaluator.play_sets(player).values()]
        rows.append({"scores": played, "trained": scores, "actions": len(same), "same": int(sum(same))})
    return dict(enumerate(rows))


def main():
    studies = {study.__name__: study for study in (dungeon, warm_start, arena, exported)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=studies, action="append")
    arguments.add_argument("--plots", type=Path, default=Path(__file__).parents[1] / "docs")
    arguments.add_argument("--store", help="a folder that keeps the runs, so that a second call reuses them")
    options = arguments.parse_args()
    results, plots = {}, options.plots.resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(options.store or scratch), ray_session():
        for name in options.only or studies:
            results[name] = studies[name](plots)
            note(name, results[name])
    ratios = {"hard_failures_removed": results["dungeon"]["hard_failures_removed"]} if "dungeon" in results else {}
    show({"ratios": ratios} | results, options.json)


if __name__ == "__main__":
    main()
