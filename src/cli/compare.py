"""`hardmode compare`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .common import Address, AsJson, Config, Overrides, print_json, progress_bar, split_job, with_interval
from .ui import announce_run, print_link


def compare(
    config: Config,
    vary: Annotated[list[str], typer.Option(metavar="KEY=A,B", help="The first value is the baseline. Repeatable.")],
    overrides: Overrides = None,
    seeds: Annotated[int, typer.Option(help="Runs of each variant.")] = 5,
    seed: Annotated[int | None, typer.Option(help="The first seed; the same as seed=N.")] = None,
    plot: Annotated[Path | None, typer.Option(help="PNG file of the curves.")] = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Train variants on several seeds, and say whether they differ beyond noise."""
    from ..trainer import comparison

    _, given = split_job(config, overrides, None, seed)
    with progress_bar("runs") as bar:
        task = bar.add_task("training", note="")

        def show(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if bar.disable:
                print(f"{done} of {total} runs are done", file=sys.stderr)

        result = comparison.compare(
            config, given, vary=vary, seeds=seeds, plot=plot, address=address, on_progress=show, on_start=announce_run
        )
    if as_json:
        print_json(result)
        return
    width = max(map(len, result["variants"])) + 2
    print(f"Interquartile means of {seeds} seeds, with 95% intervals. {result['reused']} finished runs were reused.")
    print(f"{'':{width}}{'score':28}hard_score")
    for name, figures in result["variants"].items():
        print(f"{name:{width}}{with_interval(figures, 'score'):28}{with_interval(figures, 'hard_score')}")
    print(*result["verdicts"], sep="\n")
    print_link(result["experiment_id"], result["run_id"])
