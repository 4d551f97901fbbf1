"""`hardmode peel` and `hardmode mixing`."""

from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from ..runtime.errors import HardmodeError
from ..runtime.files import read_json_lines
from ..runtime.outputs import GIF, PNG, staged
from .common import AsJson, Seed, print_json


def peel(
    shapes: Annotated[Path | None, typer.Argument(help="JSON Lines file, as `sample polyominoes` writes.")] = None,
    line: Annotated[int, typer.Option(min=0, max=2**31, help="Which shape of the file, from 0.")] = 0,
    size: Annotated[int | None, typer.Option(help="Peel a uniform polyomino of this size.")] = None,
    fractal: Annotated[int | None, typer.Option(help="Peel the fractal F_k.")] = None,
    last: Annotated[int | None, typer.Option(help="End on this cell, from 0. A fractal's foot is 0.")] = None,
    out: Annotated[Path | None, typer.Option(help="GIF file of the peeling.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Remove a polyomino's cells one by one, keeping the rest connected and the removed ones in few pieces."""
    from ..samplers import peeling, plots, sample_polyominoes

    cells: Any
    if [shapes, size, fractal].count(None) != 2:
        raise HardmodeError("Name one shape: a file, --size N or --fractal K.")
    if shapes is not None:
        if (cells := next(islice(read_json_lines(shapes, "cells"), line, None), None)) is None:
            raise HardmodeError(f"{shapes} has no shape {line}. --line counts from 0.")
    else:
        cells = peeling.fractal(fractal or 0) if size is None else sample_polyominoes(size, 1, seed)[0]
    with staged(out, GIF) as draft:
        found = peeling.peel(cells, last)
        if draft:
            plots.save_peeling(found, draft)
    if as_json:
        print_json({"size": len(cells), "cost": found.cost, "exact": found.is_exact, "order": found.cells.tolist()})
    else:
        print(f"{len(cells):,} cells peel at a cost of {found.cost}{', the least there is' * found.is_exact}.")


class Chain(StrEnum):
    polyominoes = "polyominoes"
    teams = "teams"
    matchups = "matchups"


def mixing(
    chain: Annotated[Chain, typer.Argument()] = Chain.polyominoes,
    size: Annotated[int | None, typer.Option(help="Cells, or heroes in a team. Default: 30, or 5.")] = None,
    heroes: Annotated[int, typer.Option(help="For teams and match-ups.")] = 136,
    steps: Annotated[int, typer.Option(help="Of each chain.")] = 10_000,
    out: Annotated[Path | None, typer.Option(help="PNG file: distance from the start, and autocorrelation.")] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run a chain of Gheysens's thesis, and put its proved mixing time beside the measured one."""
    from ..samplers import plots
    from ..samplers.mixing import lineup_mixing, polyomino_mixing

    with staged(out, PNG) as draft:
        if chain == Chain.polyominoes:
            found = polyomino_mixing(30 if size is None else size, steps, seed)
        else:
            found = lineup_mixing(heroes, 5 if size is None else size, 1 + (chain == Chain.matchups), steps, seed)
        if draft:
            plots.save_mixing(found, draft)
    figures, exact = found.figures, found.figures["exact"]
    if as_json:
        print_json(figures)
        return
    print(f"Proved: within 0.01 of its law after {_bound(figures)}.")
    doubt = "" if figures["effective_samples"] >= 50 else " That rests on too few samples: raise --steps."
    print(f"Measured: the {found.statistic} decorrelates in {figures['autocorrelation_steps']:,.0f} steps.{doubt}")
    print(
        f"Exact, for the lazy chain at size {exact['size']} ({exact['states']} states): a spectral gap of "
        f"{exact['spectral_gap']:.3g}, and {exact['mixing_steps']} steps where the proof has {_bound(exact)}."
    )


def _bound(figures: dict[str, Any]) -> str:
    if figures["log10_bound"] is None:
        return "no bound, since the roster is too small for the proof"
    corrected = figures.get("log10_corrected_bound")
    return f"10^{figures['log10_bound']:.1f} steps" + (
        f" (10^{corrected:.1f} with the paths' length)" if corrected else ""
    )
