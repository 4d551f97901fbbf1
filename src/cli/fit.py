"""`hardmode fit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from .common import AsJson, Seed, print_json, split_names

app = typer.Typer(no_args_is_help=True, help="Fit a model to a file.", rich_markup_mode=None)

Out = Annotated[Path, typer.Option(help="Folder for the model.")]


def _held_out(scores: dict[str, float | None]) -> str:
    return "  ".join(f"{name} {value:.4g}" for name, value in scores.items() if value is not None)


@app.command()
def table(
    file: Annotated[Path, typer.Argument(help="CSV, gzipped CSV or Parquet.")],
    target: Annotated[str, typer.Option(help="The column to predict.")],
    out: Out,
    ignore: Annotated[str | None, typer.Option(help="Columns to leave out, separated by commas.")] = None,
    split_by: Annotated[str | None, typer.Option(help="Hold out whole groups, such as players or accounts.")] = None,
    classes: Annotated[bool, typer.Option("--classes", help="Take a target of numbers as classes.")] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Fit XGBoost, score it on held-out rows, and log it to MLflow."""
    from ..explain.fitting import fit_table

    fit = fit_table(file, target, out, ignore=split_names(ignore), split_by=split_by, as_classes=classes, seed=seed)
    if as_json:
        summary = asdict(fit)
        print_json(summary.pop("scores") | summary)
        return
    print(f"Fitted {fit.features} features on {fit.rows:,} rows, into {out}.")
    if fit.skipped:
        print(f"Skipped {fit.skipped:,} rows without a target.")
    if fit.left_out:
        print(f"Left out as identifiers: {', '.join(fit.left_out)}.")
    print(f"Held out: {_held_out(fit.scores)}")
    print(f"In MLflow: runs:/{fit.run_id}")
