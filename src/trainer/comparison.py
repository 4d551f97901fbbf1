"""Variants × seeds as Ray tasks, under one parent run."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from textwrap import indent
from typing import Any

from ..runtime.outputs import PNG, staged
from ..runtime.runs import Run
from ..runtime.session import capacity, ray_session
from ..runtime.tracking import flatten, open_store, tracking_uri
from .config import USERS_GROUPS, TrainConfig
from .config_loading import ConfigSource, Overrides, read_overrides
from .project_files import named_paths
from .run import OnStart, check_capacity, resume, train
from .scores import KIND_TAG, restate_as_successes
from .trust import named_code
from .variants import Trial, Vary, digest, plan_trials, read_choices
from .verdicts import Curves, curves_figure, read_curves, summarise

_TRIAL_TAG, _COMPARISON_TAG = "hardmode.trial", "hardmode.comparison"


def _run_trial(trial: Trial, parent: str, store: str) -> str:
    os.environ["MLFLOW_TRACKING_URI"] = store
    with open_store() as client:  # an earlier try may have been stopped, or have died with its node
        begun = _find_trial(client, trial, "!=")
    if begun is not None and trial.config.algorithm != "stock":
        settings = trial.config.model_dump()
        own = {key: value for key, value in read_overrides(settings).items() if key.startswith(USERS_GROUPS)}
        # Its own settings are given again, since any secrets among them were not stored.
        return resume(begun, own, trust_code=list(named_code(flatten(settings)).values())).run_id
    return train(trial.config, tags={"mlflow.parentRunId": parent, _TRIAL_TAG: trial.key}).run_id


def _run_all(trials: list[Trial], parent: str) -> Iterator[tuple[Trial, str]]:
    """Yield trials with their runs as they finish."""
    import ray

    waiting, running = trials[::-1], dict[Any, Trial]()
    try:
        while waiting or running:
            # A trial that held CPUs while its runners waited for theirs could block them all, so we count instead.
            free = capacity("CPU") - sum(one.config.actor_cpus for one in running.values())
            if waiting and (not running or waiting[-1].config.actor_cpus <= free):
                config = (trial := waiting.pop()).config
                cpus = 0 if config.actor_cpus else min(config.threads, capacity("CPU"))
                task = ray.remote(num_cpus=cpus, scheduling_strategy="SPREAD")(_run_trial)
                running[task.remote(trial, parent, tracking_uri())] = trial
            else:
                (done,), _ = ray.wait(list(running))
                yield running.pop(done), ray.get(done)
    finally:
        for task in running:
            ray.cancel(task)  # an interrupt, so that each keeps a checkpoint and ends as KILLED
        ray.wait(list(running), num_returns=len(running), timeout=30)


def compare(
    config: ConfigSource,
    overrides: Overrides = (),
    *,
    vary: Vary,
    seeds: int = 5,
    plot: str | Path | None = None,
    address: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    on_start: OnStart = None,
) -> dict[str, Any]:
    """Train each variant on each seed, unless a finished run did, and judge each against the first.

    `vary` is KEY=A,B texts or a mapping; several keys give every combination. `on_progress` gets (done, all).
    """
    trials = plan_trials(config, overrides, vary, seeds)
    for trial in trials:
        check_capacity(trial.config, address)
    first, keys = trials[0].config, list(read_choices(vary))
    with ExitStack() as stack:
        draft = stack.enter_context(staged(plot, PNG, named_paths(first)))
        parent = stack.enter_context(_parent_run(first, keys, digest(trials[0].key, keys)))
        client = parent.client
        if on_start is not None:
            on_start(parent)
        runs = {trial.key: _find_trial(client, trial, "=") for trial in trials}
        waiting = list({trial.key: trial for trial in trials if runs[trial.key] is None}.values())
        waiting.sort(key=lambda trial: trial.config.seed)
        if on_progress is not None:
            on_progress(len(runs) - len(waiting), len(runs))
        if waiting:
            with ray_session(address):
                for trial in waiting:
                    check_capacity(trial.config, address)
                for trial, run_id in _run_all(waiting, parent.id):
                    runs[trial.key] = run_id
                    if on_progress is not None:
                        on_progress(sum(run is not None for run in runs.values()), len(runs))

        kinds = _settle_meaning(client, {str(runs[trial.key]): trial.config for trial in trials})
        curves: dict[str, list[Curves]] = {}
        for trial in trials:
            curves.setdefault(trial.variant, []).append(read_curves(client, str(runs[trial.key])))
        result = summarise(curves, kinds)
        if any(trial.config.as_scored().game != first.as_scored().game for trial in trials):
            result["verdicts"].append("The variants' games differ, and each variant is scored in its own.")
        figure = curves_figure(curves, ", ".join(keys))
        client.log_figure(parent.id, figure, "curves.png")
        client.log_dict(parent.id, result, "comparison.json")
        client.set_tag(parent.id, "mlflow.note.content", indent("\n".join(result["verdicts"]), " " * 4))  # not Markdown
        if draft:
            figure.savefig(draft, format="png")
    return {"run_id": parent.id, "experiment_id": parent.experiment_id, "reused": len(runs) - len(waiting)} | result


def _settle_meaning(client: Any, runs: Mapping[str, TrainConfig]) -> set[str]:
    """A run that never won cannot know that its game reports wins, but another may. Return the scores' kinds."""
    kinds = {run_id: client.get_run(run_id).data.tags[KIND_TAG] for run_id in runs}
    automatic = {run_id: config.game for run_id, config in runs.items() if config.evaluation.score == "auto"}
    telling = {
        game.id for run_id, game in automatic.items() if kinds[run_id] == "success" and game.success_above is None
    }
    for run_id, game in automatic.items():
        if kinds[run_id] == "return" and game.id in telling:
            restate_as_successes(client, run_id)
            kinds[run_id] = "success"
    return set(kinds.values())


def _parent_run(first: TrainConfig, keys: list[str], key: str) -> Run:
    """The same comparison, run again or with more seeds or values, goes on under its earlier parent."""
    with open_store() as client:
        experiment = client.get_experiment_by_name(first.experiment_name)
        found = experiment and client.search_runs([experiment.experiment_id], f"tags.`{_COMPARISON_TAG}` = '{key}'")
    if found:
        return Run.reopen(found[0].info.run_id)
    return Run.create(first.experiment_name, f"compare {', '.join(keys)}", {"vary": keys}, {_COMPARISON_TAG: key})


def _find_trial(client: Any, trial: Trial, relation: str) -> str | None:
    """The latest run of this trial whose status has that relation to FINISHED."""
    experiment = client.get_experiment_by_name(trial.config.experiment_name).experiment_id
    query = f"tags.`{_TRIAL_TAG}` = '{trial.key}' and attributes.status {relation} 'FINISHED'"
    found = client.search_runs([experiment], query, max_results=1)
    return str(found[0].info.run_id) if found else None
