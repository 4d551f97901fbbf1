"""`hardmode train`."""

import shutil
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from .common import Address, AsJson, print_json, progress_bar
from .ui import DEFAULT_PORT


def train(
    config: Annotated[
        str, typer.Argument(help="A YAML file, a Gymnasium id, or a bundled job: dungeon, lander, draft, arena.")
    ],
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as steps=1e6.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same as seed=N.")] = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Train an agent, and log the run to MLflow."""
    from ..runtime.ui import page, remote_ui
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
    print(
        _scores(
            score=result.score,
            hard=result.hard_score,
            bot=result.teacher_score,
            bot_hard=result.teacher_hard_score,
            dip=result.handover_dip,
        )
    )
    if result.judged:
        print(
            "Under a second model:",
            _scores(**dict(zip(("score", "hard", "bot", "bot_hard"), result.judged.values(), strict=False))),
        )
    if (server := remote_ui()) is None:
        print(f"To see the run, start `{_this_program()} ui` and open")
    print(
        page(
            server or f"http://127.0.0.1:{DEFAULT_PORT}", f"/{result.experiment_id}/runs/{result.run_id}/model-metrics"
        )
    )


def _this_program() -> str:
    """As the user would type it: `make demo` does not put it on their PATH."""
    if sys.argv[0].endswith(".py"):
        return "python -m hardmode"
    return "hardmode" if shutil.which("hardmode") == sys.argv[0] else sys.argv[0]


def _scores(**scores: float | None) -> str:
    return "  ".join(f"{name} {value:.3f}" for name, value in scores.items() if value is not None)
