"""Variants × seeds as Ray tasks, under one parent run."""

import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import yaml

from .. import __version__
from ..runtime.errors import HardmodeError, require_whole
from ..runtime.files import staged
from ..runtime.runs import Run
from ..runtime.session import capacity, ray_session
from ..runtime.tracking import flatten, open_store, tracking_uri
from .config import TrainConfig
from .config_loading import ConfigSource, Overrides, load_config, read_overrides
from .project_files import code_files, files_in, named_paths
from .run import OnStart, check_capacity, resume, train
from .trial import try_parts
from .trust import named_code
from .verdicts import Curves, curves_figure, read_curves, summarise

MAX_TRIALS = 1000
_TRIAL_TAG, _COMPARISON_TAG = "hardmode.trial", "hardmode.comparison"

Vary = Sequence[str] | Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Trial:
    variant: str
    config: TrainConfig
    key: str  # equal for trials that would train alike


def _choices(vary: Vary) -> dict[str, dict[str, Any]]:
    """For each key, its values by the text that names them."""
    if isinstance(vary, Mapping):
        return {key: {str(value): value for value in values} for key, values in vary.items()}
    choices = {}
    for text in vary:
        key, _, values = text.partition("=")
        try:  # YAML knows which commas belong to a list
            listing: Any = yaml.compose(source := f"[{values}]")
            labels = [source[one.start_mark.index : one.end_mark.index] for one in listing.value]
        except yaml.YAMLError:
            labels = []
        if len(set(labels)) != len(labels) or len(labels) < 2 or key in choices:
            raise HardmodeError(f"Cannot read --vary {text}. Give a key once, with different values: KEY=A,B.")
        choices[key] = {label: read_overrides([f"{key}={label}"])[key] for label in labels}
    return choices


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def _file_digests(config: TrainConfig) -> list[str]:
    digests = []
    for file in [*sorted(code_files(config)), *(file for path in named_paths(config) for file in files_in(Path(path)))]:
        with file.open("rb") as content:
            digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    return digests


def variant_configs(source: ConfigSource, overrides: Overrides, vary: Vary) -> dict[str, TrainConfig]:
    choices, given = _choices(vary), {"registry": False} | read_overrides(overrides)
    if not choices or "seed" in choices:
        raise HardmodeError("Name a setting to vary, other than the seed: --vary KEY=A,B. --seeds counts the seeds.")
    require_whole("The number of variants", prod(map(len, choices.values())), 1, MAX_TRIALS)
    return {
        ",".join(labels): load_config(
            source, given | {key: choices[key][one] for key, one in zip(choices, labels, strict=True)}
        )
        for labels in itertools.product(*choices.values())
    }


def plan_trials(source: ConfigSource, overrides: Overrides, vary: Vary, seeds: int) -> list[Trial]:
    variants = variant_configs(source, overrides, vary)
    require_whole("seeds", seeds, 1, MAX_TRIALS // len(variants))
    trials: list[Trial] = []
    for variant, base in variants.items():
        try_parts(base)
        files = _file_digests(base)
        experiment = trials[0].config.experiment if trials else base.experiment_name
        for seed in range(base.seed, base.seed + seeds):
            config = base.model_copy(update={"seed": seed, "name": f"{variant}-seed{seed}", "experiment": experiment})
            key = _digest(config.model_dump(mode="json", exclude={"name", "registry"}), files, __version__)
            trials.append(Trial(variant, config, key))
    return trials


def _run_trial(trial: Trial, parent: str, store: str) -> str:
    os.environ["MLFLOW_TRACKING_URI"] = store
    with open_store() as client:  # an earlier try may have been stopped, or have died with its node
        begun = _find_trial(client, trial, "!=")
    if begun is not None and trial.config.algorithm != "stock":
        return resume(begun, trust_code=list(named_code(flatten(trial.config.model_dump())).values())).run_id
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
    first, keys = trials[0].config, list(_choices(vary))
    with ExitStack() as stack:
        draft = plot and stack.enter_context(staged(Path(plot)))
        parent = stack.enter_context(_parent_run(first, keys, _digest(trials[0].key, keys)))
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

        curves: dict[str, list[Curves]] = {}
        for trial in trials:
            curves.setdefault(trial.variant, []).append(read_curves(client, str(runs[trial.key])))
        result = summarise(curves)
        figure = curves_figure(curves, ", ".join(keys))
        client.log_figure(parent.id, figure, "curves.png")
        client.log_dict(parent.id, result, "comparison.json")
        client.set_tag(parent.id, "mlflow.note.content", "\n\n".join(result["verdicts"]))
        if draft:
            figure.savefig(draft, format="png")
    return {"run_id": parent.id, "experiment_id": parent.experiment_id, "reused": len(runs) - len(waiting)} | result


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
