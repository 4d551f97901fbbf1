"""One training run, from its config or its checkpoint to its policy."""

import gc
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from ..runtime.interrupts import held_interrupts
from ..runtime.runs import Run
from ..runtime.session import ray_session, require_capacity
from ..runtime.tracking import SQLITE_PREFIX, import_mlflow, require_reachable_store, tracking_uri
from .config import TrainConfig
from .config_loading import ConfigSource, Overrides, load_config
from .evaluation import Evaluator
from .preflight import try_parts
from .results import Progress, TrainResult
from .resuming import PARENT_TAG, StoredRun, find_stored_run, fitted_to_cluster
from .trust import Trusted

OnProgress = Callable[[Progress], None] | None
OnStart = Callable[[Run], None] | None


def train(
    config: ConfigSource,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    on_progress: OnProgress = None,
    on_start: OnStart = None,
    tags: Mapping[str, str] | None = None,
) -> TrainResult:
    """Train an agent and log the run to MLflow.

    `config` is a YAML file, a bundled job, a Gymnasium id or a mapping; `overrides` are KEY=VALUE texts, or a mapping.
    Ray is embedded, unless a session is open or `address` or RAY_ADDRESS names a cluster.
    `on_progress` is called after every update. A run that is interrupted or fails keeps a checkpoint.
    """
    started, settings = time.perf_counter(), load_config(config, overrides)
    check_capacity(settings, address)
    return _run(StoredRun(None, settings, None, {}), False, address, on_progress, on_start, tags, started)


def resume(
    run: str | Path,
    overrides: Overrides = (),
    *,
    trust_code: Trusted = False,
    address: str | None = None,
    on_progress: OnProgress = None,
    on_start: OnStart = None,
) -> TrainResult:
    """Go on from a run's last whole checkpoint, under the same id. The rest is as for `train`."""
    started = time.perf_counter()
    return _run(find_stored_run(run, overrides, trust_code), True, address, on_progress, on_start, None, started)


def _run(
    stored: StoredRun,
    is_resumed: bool,
    address: str | None,
    on_progress: OnProgress,
    on_start: OnStart,
    tags: Mapping[str, str] | None,
    started: float,
) -> TrainResult:
    try_parts(
        stored.config, needs_demonstrations=not stored.steps, resumed_policy=(stored.checkpoint or {}).get("policy")
    )
    require_reachable_store()
    with ExitStack() as stack:
        evaluator = stack.enter_context(closing(Evaluator(stored.config, needs_hard_cases=True)))
        with _loading_libraries():
            stack.enter_context(ray_session(address))
        settings = fitted_to_cluster(stored) if is_resumed else stored.config
        check_capacity(settings, address)

        # The slow imports come after the checks, so that bad input is refused at once.
        from .precision import resolve_precision
        from .report import Report

        settings = resolve_precision(settings)
        stop_if_asked = stack.enter_context(held_interrupts())
        run = stack.enter_context(_open_run(stored, settings, tags))
        report = Report(settings, run, evaluator, stored if is_resumed else None)
        if on_start is not None:
            on_start(run)
        algorithm = stack.enter_context(running_algorithm(settings))
        if stored.checkpoint is not None:
            algorithm.restore_checkpoint(stored.checkpoint)
        try:
            while algorithm.steps < settings.steps:
                was_cloning = algorithm.is_cloning
                algorithm.train()
                progress = report.follow(algorithm, was_cloning)
                if on_progress is not None:
                    on_progress(progress)
                stop_if_asked()
        except BaseException as error:
            error.add_note(f"Run {run.id} stopped after {algorithm.steps:,} steps; --resume goes on from there.")
            with suppress(Exception):  # a second error must not hide the first
                report.save_checkpoint(algorithm)
            raise
        report.save_checkpoint(algorithm)
        dip = report.finish(algorithm.current_policy())
    return TrainResult(
        run_id=run.id,
        experiment_id=run.experiment_id,
        steps=algorithm.steps,
        seconds=time.perf_counter() - started,
        score_kind=evaluator.meaning.kind,
        cut_episodes=report.cut_episodes,
        handover_dip=dip,
        judged=report.judged,
        resumed_from=stored.steps if is_resumed else None,
        parent_run_id=stored.parent,
        **report.scores,
    )


def _open_run(stored: StoredRun, settings: TrainConfig, tags: Mapping[str, str] | None) -> Run:
    start = "stock" if settings.algorithm == "stock" else "warm" if settings.warm_start.enabled else "scratch"
    name = settings.name or f"{settings.curriculum.kind}-{start}-seed{settings.seed}"
    tags = {PARENT_TAG: stored.parent} if stored.parent else tags
    run = (
        Run.reopen(stored.run_id)
        if stored.run_id
        else Run.create(settings.experiment_name, name, settings.as_stored(), tags)
    )
    run.patience = settings.checkpoints.patience
    return run


@contextmanager
def running_algorithm(settings: TrainConfig) -> Iterator[Any]:
    """Build the RLlib algorithm that `settings` asks for, in an open Ray session, and stop it afterwards."""
    import torch

    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(settings.threads)
        logging.getLogger("ray.rllib").setLevel(logging.CRITICAL)  # we report a runner's death ourselves
        if settings.algorithm == "stock":
            from .ppo.stock import stock_config

            algorithm = stock_config(settings).build_algo()
        else:
            from .ppo.algorithm import HardmodePPOConfig

            algorithm = HardmodePPOConfig().from_settings(settings).build_algo()
        stack.callback(algorithm.stop)
        gc.freeze()  # else each full collection walks the millions of objects that the imports made
        stack.callback(gc.unfreeze)
        yield algorithm


@contextmanager
def _loading_libraries() -> Iterator[None]:
    """Ray's start is mostly waiting, and these imports are all work."""
    import ray  # noqa: F401 (two threads must not both begin to import it)

    background = ThreadPoolExecutor(1)
    try:
        gc.disable()  # imports make millions of objects and next to no garbage
        background.submit(import_mlflow)
        background.submit(import_module, f"{__package__}.ppo.algorithm")
        if tracking_uri().startswith(SQLITE_PREFIX):
            background.submit(import_module, "mlflow.store.tracking.sqlalchemy_store")
        yield
        background.shutdown()
    finally:
        background.shutdown(cancel_futures=True)
        gc.enable()


def check_capacity(settings: TrainConfig, address: str | None, known: Mapping[str, float] | None = None) -> None:
    rllib, actors = settings.rllib, settings.curriculum.actors
    for resource, needed, purpose in (
        ("CPU", settings.actor_cpus, f"runners={settings.runners} and rllib.num_learners={rllib.num_learners}"),
        ("CPU", actors, f"curriculum.actors={actors}"),
        ("GPU", settings.gpus, f"rllib.num_gpus_per_learner={rllib.num_gpus_per_learner:g}"),
    ):
        require_capacity(resource, needed, purpose, address, known)
