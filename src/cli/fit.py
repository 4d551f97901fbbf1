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
    file: Annotated[Path, typer.Argument(help="CSV, Excel, JSON, JSON Lines or Parquet.")],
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


@app.command()
def matches(
    file: Annotated[Path, typer.Argument(help="A match log: CSV, Excel, JSON, JSON Lines or Parquet.")],
    out: Out,
    test: Annotated[Path | None, typer.Option(help="Matches to score on. Default: a tenth of the log.")] = None,
    team_a: Annotated[str | None, typer.Option(metavar="COLS", help="Team A's picks, separated by commas.")] = None,
    team_b: Annotated[str | None, typer.Option(metavar="COLS", help="Team B's picks.")] = None,
    winner: Annotated[str | None, typer.Option(metavar="COL", help="In a 0/1 column, 1 means team A.")] = None,
    a_wins: Annotated[str | None, typer.Option(metavar="VALUE", help="The winner's value for team A.")] = None,
    match: Annotated[str | None, typer.Option(metavar="COL", help="With one row per player: the match.")] = None,
    hero: Annotated[str | None, typer.Option(metavar="COL", help="With one row per player: the pick.")] = None,
    side: Annotated[str | None, typer.Option(metavar="COL", help="With one row per player: the team.")] = None,
    heroes: Annotated[Path | None, typer.Option(help="A table of the heroes' id and name.")] = None,
    model: Annotated[str, typer.Option(help="pairs, or network for the 64-8 network.")] = "pairs",
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Fit a win model, score it beside logistic regression and XGBoost, and log it to MLflow."""
    from ..trainer.matches.fitting import fit_matches
    from ..trainer.matches.layouts import Layout

    layout = Layout(split_names(team_a), split_names(team_b), (), match, hero, side, winner, a_wins)
    fit = fit_matches(file, out, test=test, layout=layout, hero_names=heroes, kind=model, seed=seed)
    if as_json:
        print_json(fit.scores["win_model"] | asdict(fit))
        return
    print(f"Read {fit.layout}.")
    for reason, rows in fit.skipped_rows.items():
        print(f"Skipped {rows['count']:,} with {reason}; the first are in rows {str(rows['first'])[1:-1]}.")
    print(f"Fitted {fit.matches:,} matches, {fit.team_size} a side from {fit.heroes} heroes, into {out}.")
    print(f"Team A's side wins {fit.side_advantage:.1%} of even match-ups.")
    print(
        f"On {fit.test_matches:,} held-out matches" + (f" ({fit.test_skipped:,} skipped):" if fit.test_skipped else ":")
    )
    for name, scores in fit.scores.items():
        print(f"  {name.replace('_', ' '):10}{_held_out(scores)}")
    print(f"In MLflow: runs:/{fit.run_id}")
