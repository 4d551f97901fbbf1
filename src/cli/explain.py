"""`hardmode explain`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..runtime.errors import HardmodeError, suggest
from .common import Address, AsJson, Seed, print_json, split_names

if TYPE_CHECKING:
    from ..explain.explanation import Check, Explanation

_ROWS_IN_FULL = 3
_CHOSEN = "chosen"


def explain(
    model: Annotated[
        str, typer.Argument(help="A folder from `fit`, an XGBoost or ONNX file, runs:/ID or models:/NAME/1.")
    ],
    rows: Annotated[Path, typer.Argument(help="A table with the model's columns; others are ignored.")],
    method: Annotated[str, typer.Option(help="dpp, exact, tree, l-ensemble or uniform.")] = "dpp",
    budget: Annotated[int | None, typer.Option(help="Model rows for each row; with --retrain, fits in all.")] = None,
    precision: Annotated[float | None, typer.Option(help="Stop once every standard error is at most this.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Compare the first rows with shap.")] = False,
    background: Annotated[Path | None, typer.Option(help="Rows to compare with. A bare model file needs it.")] = None,
    output: Annotated[
        str | None, typer.Option(help="An output by name or position; for a policy also `chosen`.")
    ] = None,
    group: Annotated[list[str] | None, typer.Option(metavar="NAME=COLS", help="Columns that count as one.")] = None,
    retrain: Annotated[Path | None, typer.Option(help="Retrain on this table for each coalition, on Ray.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Explain only the first rows.")] = None,
    top: Annotated[int, typer.Option(min=1, help="Features to print.")] = 10,
    waterfall: Annotated[Path | None, typer.Option(help="PNG file: the first row's values.")] = None,
    beeswarm: Annotated[Path | None, typer.Option(help="PNG file: all rows' values.")] = None,
    dependence: Annotated[Path | None, typer.Option(help="PNG file: one feature's values against it.")] = None,
    feature: Annotated[str | None, typer.Option(help="For --dependence. Default: the strongest.")] = None,
    seed: Seed = 0,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Give each feature's Shapley value, with its error bar."""
    from ..explain.estimation import Effort
    from ..explain.features import Features
    from ..explain.models.loading import load_model
    from ..runtime.outputs import PNG, staged

    Effort(method, budget, precision, seed)
    if retrain and (check or background):
        raise HardmodeError("--retrain masks nothing, so it takes neither --check nor --background. Leave those out.")
    groups = {name: split_names(columns) for name, _, columns in (text.partition("=") for text in group or [])}
    loaded = load_model(model, background, None if output == _CHOSEN else output)
    layout = loaded.fitting.get("layout")
    table = (_matchups(rows, model, layout) if layout else loaded.read_rows(rows))[:limit]
    if output == _CHOSEN:
        loaded = replace(loaded, output=output if output in loaded.outputs else loaded.chosen_action(table))
    players = Features(loaded.background, loaded.groups_with(groups), loaded.schema.names).players
    if feature is not None and feature not in players:
        raise HardmodeError(f"--feature: the model has no feature '{feature}'.{suggest(feature, players)}")
    options: dict[str, Any] = {
        "method": method,
        "budget": budget,
        "precision": precision,
        "seed": seed,
        "groups": groups,
    }
    plots = {"waterfall": waterfall, "beeswarm": beeswarm, "dependence": dependence}
    with ExitStack() as stack:
        drafts = {kind: draft for kind, file in plots.items() if (draft := stack.enter_context(staged(file, PNG)))}
        if retrain:
            from ..runtime.session import ray_session

            training = loaded.read_rows(retrain)
            with ray_session(address):
                explanation = loaded.explain_by_retraining(table, training, **options)
        else:
            explanation = loaded.explain(table, check=check, **options)
        for kind, draft in drafts.items():
            from ..explain.plots import save_plot

            save_plot(explanation, kind, None if feature is None else players.index(feature), draft)
    if as_json:
        print_json(explanation.to_json())
    else:
        _print_tables(explanation, top)


def _matchups(rows: Path, model: str, layout: dict[str, Any]) -> Any:
    from ..samplers.win_models import load_win_model
    from ..trainer.matches.layouts import Layout
    from ..trainer.matches.matchup_rows import signed_rows

    return signed_rows(rows, load_win_model(model), Layout(**layout))


def describe_check(check: Check) -> str:
    verdict = "agrees" if check.agrees else "DISAGREES"
    return f"shap ({check.baseline}) {verdict} within the error bars; relative error {check.relative_error:.2g}."


def _print_tables(explanation: Explanation, top: int) -> None:
    import numpy as np
    import pandas as pd

    def show(columns: dict[str, Any], strengths: Any) -> None:
        table = pd.DataFrame(columns, index=explanation.features).iloc[np.argsort(-strengths, kind="stable")]
        print(table[:top].to_string(float_format="{:.4g}".format, col_space=10))
        if len(table) > top:
            print(f"and {len(table) - top} more features")

    count, cells = len(explanation.values), explanation.cells()
    print(
        f"{explanation.output} ({explanation.scale}), by {explanation.method}. Base value {explanation.base_value:.4g}."
    )
    if count > _ROWS_IN_FULL:
        print(f"\nMeans over {count:,} rows; --json gives each row.")
        sizes = np.abs(explanation.values).mean(axis=0)
        show(
            {
                "|effect|": sizes,
                "effect": explanation.values.mean(axis=0),
                "± 95%": 1.96 * explanation.stderr.mean(axis=0),
            },
            sizes,
        )
    for row in range(count if count <= _ROWS_IN_FULL else 0):
        print(f"\nRow {row + 1}: prediction {explanation.predictions[row]:.4g}")
        shown = ["" if pd.isna(cell) else cell if isinstance(cell, str) else f"{cell:.6g}" for cell in cells.iloc[row]]
        values = explanation.values[row]
        show({"value": shown, "effect": values, "± 95%": 1.96 * explanation.stderr[row]}, np.abs(values))
    if explanation.check:
        print(f"\n{describe_check(explanation.check)}")
