"""`hardmode evaluate`, `replay` and `export`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from ..runtime.errors import HardmodeError
from .common import SCORE_KINDS, AsJson, Overrides, Seed, TrustCode, print_cut, print_json, with_interval

Run = Annotated[str, typer.Argument(help="A run's id, models:/NAME/VERSION, or a checkpoint folder.")]

_ROWS = {"score": "all cases", "hard_score": "hard set", "worst_score": "agent's worst 10%"}


def evaluate(
    run: Run,
    overrides: Overrides = None,
    gallery: Annotated[Path | None, typer.Option(help="PNG file: how the worst failures end.")] = None,
    search: Annotated[int, typer.Option(help="Episodes to spend on finding new cases that it loses.")] = 0,
    failures: Annotated[Path | None, typer.Option(help="JSON Lines file of the lost cases.")] = None,
    seed: Seed = 0,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Score a run's policy on unseen cases, beside its bot, and find where it fails."""
    from ..trainer import assessment

    with redirect_stdout(sys.stderr):
        result = assessment.evaluate(
            run, overrides or [], search=search, gallery=gallery, failures=failures, seed=seed, trust_code=trust_code
        )
    if as_json:
        print_json(result)
        return
    kind = SCORE_KINDS[result["score_kind"]].capitalize()
    print(f"{kind} after {result['steps']:,} steps, on {result['episodes']:,} unseen cases, with 95% intervals:")
    print(f"{'':20}{'agent':28}bot")
    for name, label in _ROWS.items():
        print(f"{label:20}{with_interval(result, name):28}{with_interval(result, f'teacher_{name}')}")
    print_cut(result["cut_episodes"])
    if found := result.get("search"):
        print(
            f"The search found {found['found']:,} new cases that it loses twice. It lost {found['loss_rate']:.0%} of "
            f"the search's episodes, against {found['uniform_loss_rate']:.0%} of uniform ones."
        )


def replay(
    run: Run,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="GIF file.")] = None,
    steps: Annotated[Path | None, typer.Option(help="CSV file of each step, which `explain` reads.")] = None,
    case: Annotated[int, typer.Option(help="Position in the test set.")] = 0,
    hard: Annotated[bool, typer.Option("--hard", help="Take the case from the hard set.")] = False,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Record one episode of a run's policy."""
    from ..trainer import replays

    if out is None and steps is None:
        raise HardmodeError("Name what to write: --out FILE.gif, --steps FILE.csv, or both.")
    with redirect_stdout(sys.stderr):
        result = replays.replay(run, overrides or [], out=out, steps=steps, case=case, hard=hard, trust_code=trust_code)
    if as_json:
        print_json(result)
    else:
        ending = ", after which it was cut" * result["cut"]
        print(f"Case {case}: return {result['return']:.4g} in {result['steps']:,} steps{ending}.")


def export(run: Run, out: Annotated[Path, typer.Option(help="ONNX file.")], as_json: AsJson = False) -> None:
    """Write a run's policy as one ONNX file, which runs without Ray or torch."""
    from ..trainer import exporting

    result = exporting.export(run, out)
    if as_json:
        print_json(result)
        return
    print(f"Wrote the policy after {result['steps']:,} steps to {out}.")
    for side in ("inputs", "outputs"):
        print(
            f"{side:9}" + ", ".join(f"{name} ({' × '.join(map(str, shape))})" for name, shape in result[side].items())
        )
