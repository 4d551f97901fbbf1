"""One training run, from its config to its checkpoint."""

import gc
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from typing import Any

from ..runtime.session import ray_session, require_capacity
from ..runtime.tracking import Run, import_mlflow
from .config import TrainConfig
from .config_loading import ConfigSource, Overrides, load_config
from .evaluation import Evaluator
from .results import Progress, TrainResult
from .trial import try_parts


def train(
    config: ConfigSource,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    tags: Mapping[str, str] | None = None,
) -> TrainResult:
    """Train an agent and log the run to MLflow.

    `config` is a YAML file, a bundled job, a Gymnasium id or a mapping; `overrides` are KEY=VALUE texts, or a mapping.
    Ray is embedded, unless a session is open or `address` or RAY_ADDRESS names a cluster.
    `on_progress` is called after every update. A run that is interrupted or fails keeps a checkpoint.
    """
    started = time.perf_counter()
    settings = load_config(config, overrides)
    check_capacity(settings, address)
    try_parts(settings)

    with ExitStack() as stack:
        with _loading_libraries():
            stack.enter_context(ray_session(address))
        check_capacity(settings, address)
        evaluator = stack.enter_context(closing(Evaluator(settings)))

        # The slow imports come after the checks, so that bad input is refused at once.
        from .precision import resolve_precision
        from .report import Report

        settings = resolve_precision(settings)
        run = stack.enter_context(
            Run.create(
                settings.experiment_name, settings.name or _run_name(settings), settings.model_dump(mode="json"), tags
            )
        )
        algorithm = stack.enter_context(running_algorithm(settings))
        report = Report(settings, run, evaluator)
        try:
            while algorithm.steps < settings.steps:
                was_cloning = algorithm.is_cloning
                algorithm.train()
                progress = report.follow(algorithm, was_cloning)
                if on_progress is not None:
                    on_progress(progress)
        except BaseException as error:
            error.add_note(f"Run {run.id} stopped after {algorithm.steps:,} steps.")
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
        score=report.score,
        hard_score=report.hard_score,
        teacher_score=report.teacher_score,
        teacher_hard_score=report.teacher_hard_score,
        handover_dip=dip,
        judged=report.judged,
    )


@contextmanager
def running_algorithm(settings: TrainConfig) -> Iterator[Any]:
    """Build the RLlib algorithm that `settings` asks for, in an open Ray session, and stop it afterwards."""
    import torch

    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(settings.threads)
        logging.getLogger("ray.rllib").setLevel(logging.ERROR)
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
    background = ThreadPoolExecutor(1)
    try:
        gc.disable()  # imports make millions of objects and next to no garbage
        background.submit(import_mlflow)
        for module in ("torch", "torch._dynamo", f"{__package__}.ppo.algorithm"):
            background.submit(import_module, module)
        yield
        background.shutdown()
    finally:
        background.shutdown(cancel_futures=True)
        gc.enable()


def check_capacity(settings: TrainConfig, address: str | None) -> None:
    rllib, cpus = settings.rllib, settings.actor_cpus
    require_capacity("CPU", cpus, f"runners={settings.runners} and rllib.num_learners={rllib.num_learners}", address)
    require_capacity("CPU", settings.curriculum.actors, f"curriculum.actors={settings.curriculum.actors}", address)
    gpus = max(1, rllib.num_learners) * rllib.num_gpus_per_learner
    require_capacity("GPU", gpus, f"rllib.num_gpus_per_learner={rllib.num_gpus_per_learner:g}", address)


def _run_name(settings: TrainConfig) -> str:
    start = "stock" if settings.algorithm == "stock" else "warm" if settings.warm_start.enabled else "scratch"
    return f"{settings.curriculum.kind}-{start}-seed{settings.seed}"
