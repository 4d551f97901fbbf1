"""`hardmode train` and `check`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from .common import (
    SCORE_KINDS,
    Address,
    AsJson,
    Config,
    OptionalConfig,
    Overrides,
    Resume,
    Seed,
    TrustCode,
    print_cut,
    print_json,
    progress_bar,
    split_job,
)
from .ui import announce_run, print_link


def train(
    config: OptionalConfig = None,
    overrides: Overrides = None,
    resume: Resume = None,
    trust_code: TrustCode = False,
    seed: Annotated[int | None, typer.Option(help="The same as seed=N.")] = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Train an agent, and log the run to MLflow."""
    from ..trainer import run
    from ..trainer.results import Progress

    config, given = split_job(config, overrides, resume, seed)
    with progress_bar("steps") as bar:
        task = bar.add_task("starting", total=None, note="")

        def show(progress: Progress) -> None:
            note = _scores(score=progress.score, hard=progress.hard_score)
            if bar.disable and note != bar.tasks[0].fields["note"]:  # a log file gets a line for each new score
                print(f"{progress.phase:8}{progress.steps:>12,} steps  {note}", file=sys.stderr)
            bar.update(
                task, description=progress.phase, completed=progress.steps, total=progress.total_steps, note=note
            )

        try:
            start = partial(run.train, config) if config else partial(run.resume, str(resume), trust_code=trust_code)
            result = start(given, address=address, on_progress=show, on_start=announce_run)
        except KeyboardInterrupt as interrupt:
            print("Interrupted.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
            raise

    if as_json:
        print_json(asdict(result))
        return
    print(f"Trained for {result.steps:,} steps in {result.seconds:.0f} s. Scores are {SCORE_KINDS[result.score_kind]}.")
    print(
        _scores(
            score=result.score,
            hard=result.hard_score,
            bot=result.teacher_score,
            bot_hard=result.teacher_hard_score,
            dip=result.handover_dip,
        )
    )
    print_cut(result.cut_episodes)
    if result.judged:
        print(
            "Under a second model:",
            _scores(**dict(zip(("score", "hard", "bot", "bot_hard"), result.judged.values(), strict=False))),
        )
    print_link(result.experiment_id, result.run_id)


def check(config: Config, overrides: Overrides = None, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Try a config's game, bot and sampler, and name likely mistakes."""
    from ..trainer import checking

    with redirect_stdout(sys.stderr):
        findings = checking.check(config, overrides or [], seed=seed)
    if as_json:
        print_json({"ok": not any(one.is_warning for one in findings), "findings": list(map(asdict, findings))})
    for finding in [] if as_json else findings:
        print(f"{'WARNING' if finding.is_warning else 'ok':8}{finding.text}")


def _scores(**scores: float | None) -> str:
    return "  ".join(f"{name} {value:.3f}" for name, value in scores.items() if value is not None)
