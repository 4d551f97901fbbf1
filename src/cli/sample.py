"""`hardmode sample`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from .common import Address, AsJson, Gap, Layer, MapFile, Planar, open_map, print_json, progress_bar

app = typer.Typer(no_args_is_help=True, help="Draw cases at random.", rich_markup_mode=None)

_PICTURED_SHAPES = 24


Count = Annotated[int, typer.Option(help="Draws.")]
DrawSeed = Annotated[int, typer.Option(help="Fixes the draws, however many actors make them.")]
Actors = Annotated[int, typer.Option(min=0, help="Ray actors to draw on; 0 starts no Ray.")]


@app.command()
def polyominoes(
    size: Annotated[int, typer.Option(help="Cells in each shape.")],
    count: Count = 1000,
    out: Annotated[Path | None, typer.Option(help='JSON Lines file: {"cells": [[x, y], ...]} on each line.')] = None,
    picture: Annotated[Path | None, typer.Option(help="PNG file of the first shapes.")] = None,
    seed: DrawSeed = 0,
    actors: Actors = 0,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Draw uniform fixed polyominoes, and report how well the chains mixed."""
    from ..runtime.outputs import PNG, staged
    from ..samplers.pictures import contact_sheet
    from ..samplers.polyominoes import plan_chains
    from ..samplers.sweeps import STATISTICS

    chains = plan_chains(size, count, seed)
    with staged(picture, PNG) as draft:
        first, statistics = _draw(chains, "cells", out, actors, address)
        if draft:
            from PIL import Image

            Image.fromarray(contact_sheet(first)).save(draft, "PNG")
    summary = {"size": size, "count": count, "seed": seed, "chains": len(chains)}
    _report(summary, f"polyominoes of {size:,} cells", statistics, STATISTICS, out, as_json)


@app.command()
def regions(
    map_file: MapFile,
    size: Annotated[int, typer.Option(help="Zones in each region.")],
    count: Count = 1000,
    out: Annotated[Path | None, typer.Option(help='JSON Lines file: {"zones": [...]} on each line.')] = None,
    layer: Layer = None,
    gap: Gap = None,
    planar: Planar = False,
    seed: DrawSeed = 0,
    actors: Actors = 0,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Draw uniform connected regions of a map, and report how well the chains mixed."""
    from ..samplers.regions import STATISTICS, plan_region_chains

    city, summary = open_map(map_file, layer, gap, planar)
    chains = plan_region_chains(city.adjacency, size, count, seed)
    _, statistics = _draw(chains, "zones", out, actors, address)
    summary |= {"size": size, "count": count, "seed": seed, "chains": len(chains)}
    _report(summary, f"regions of {size:,} of the {summary['zones']:,} zones", statistics, STATISTICS, out, as_json)


def _draw(chains: list[Any], key: str, out: Path | None, actors: int, address: str | None) -> tuple[Any, list[Any]]:
    """Run the chains, writing as they end. Return the first draws, and each chain's statistics."""
    import numpy as np
    import orjson

    from ..runtime.outputs import json_lines, staged

    first: list[Any] = []
    statistics = []
    with ExitStack() as stack:
        draft = stack.enter_context(staged(out, json_lines(f"a sample of {key}", key)))
        lines = draft and stack.enter_context(draft.open("wb"))
        bar = stack.enter_context(progress_bar("draws"))
        task = bar.add_task("drawing", total=sum(chain.count for chain in chains), note="")
        if actors or address:
            from ..runtime.session import ray_session, require_capacity
            from ..samplers.actors import run_on_actors

            require_capacity("CPU", actors, f"--actors {actors}", address)
            stack.enter_context(ray_session(address))
            require_capacity("CPU", actors, f"--actors {actors}", address)
            results = run_on_actors([chain.run for chain in chains], max(1, actors))
        else:
            results = (chain.run() for chain in chains)
        for draws, measured in results:
            if lines:
                options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
                lines.writelines(orjson.dumps({key: draw}, option=options) for draw in draws)
            statistics.append(measured)
            first += list(draws[: _PICTURED_SHAPES - len(first)])
            bar.advance(task, len(draws))
    return np.array(first), statistics


def _report(
    summary: dict[str, Any], what: str, statistics: list[Any], names: tuple[str, ...], out: Path | None, as_json: bool
) -> None:
    from ..samplers.diagnostics import diagnose

    diagnostics = diagnose(statistics, names)
    if as_json:
        print_json(
            summary | {key: diagnostics[names[0]][key] for key in ("ess", "r_hat")} | {"statistics": diagnostics}
        )
        return
    print(f"Drew {summary['count']:,} {what} on {summary['chains']} chains" + (f", into {out}." if out else "."))
    print(f"{'':16}{'mean':>10}{'effective samples':>20}{'R-hat':>8}")
    for name, row in diagnostics.items():
        line = f"{name.replace('_', ' '):16}{row['mean']:10.2f}{row['ess']:20,.0f}{row['r_hat']:8.3f}"
        print(line.replace("nan", "  -"))
