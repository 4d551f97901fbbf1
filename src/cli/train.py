"""`hardmode train`."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from .common import Address, AsJson, print_json, progress_bar


def train(
    config: Annotated[str, typer.Argument(help="A YAML file, or a bundled job: dungeon, lander.")],
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as steps=1e6.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same as seed=N.")] = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Train an agent, and log the run to MLflow."""
    from ..trainer import run
    from ..trainer.config_loading import load_config
    from ..trainer.results import Progress

    settings = load_config(config, [*(overrides or []), *([] if seed is None else [f"seed={seed}"])])
    with progress_bar("steps") as bar:
        task = bar.add_task("starting", total=settings.steps, note="")

        def show(progress: Progress) -> None:
            note = _scores(score=progress.score, hard=progress.hard_score)
            if bar.disable and note != bar.tasks[0].fields["note"]:  # a log file gets a line for each new score
                print(f"{progress.phase:8}{progress.steps:>12,} steps  {note}", file=sys.stderr)
            bar.update(task, description=progress.phase, completed=progress.steps, note=note)

        try:
            result = run.train(settings, address=address, on_progress=show)
        except KeyboardInterrupt as interrupt:
            print("Interrupted.", *getattr(interrupt, "__notes__", ()), file=sys.stderr)
            raise

    if as_json:
        print_json(asdict(result))
        return
    print(f"Trained for {result.steps:,} steps in {result.seconds:.0f} s.")
    print(_scores(score=result.score, hard=result.hard_score, bot=result.teacher_score, dip=result.handover_dip))
    print(f"To see it, run `{sys.argv[0] if sys.argv[0].endswith('hardmode') else 'hardmode'} ui` and open")
    print(f"http://127.0.0.1:5000/#/experiments/{result.experiment_id}/runs/{result.run_id}")


def _scores(**scores: float | None) -> str:
    return "  ".join(f"{name} {value:.3f}" for name, value in scores.items() if value is not None)
