"""`hardmode sample`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from ..runtime.errors import HardmodeError
from .common import Address, AsJson, print_json, progress_bar

app = typer.Typer(no_args_is_help=True, help="Draw cases at random.", rich_markup_mode=None)

_PICTURED_SHAPES = 24


@app.command()
def polyominoes(
    size: Annotated[int, typer.Option(help="Cells in each shape.")],
    count: Annotated[int, typer.Option(help="Shapes to draw.")] = 1000,
    out: Annotated[Path | None, typer.Option(help='JSON Lines file: {"cells": [[x, y], ...]} on each line.')] = None,
    picture: Annotated[Path | None, typer.Option(help="PNG file of the first shapes.")] = None,
    seed: Annotated[int, typer.Option(help="Fixes the draws, however many actors make them.")] = 0,
    actors: Annotated[int, typer.Option(min=0, help="Ray actors to draw on; 0 starts no Ray.")] = 0,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Draw uniform fixed polyominoes, and report how well the chains mixed."""
    import orjson

    from ..runtime.arrays import Array
    from ..runtime.files import staged
    from ..samplers.pictures import contact_sheet
    from ..samplers.polyominoes import diagnose, plan_chains

    chains = plan_chains(size, count, seed)
    if out is not None and picture is not None and out.resolve() == picture.resolve():
        raise HardmodeError(f"--out and --picture both name {out}. Give them different files.")
    statistics: list[Array] = []
    pictured: list[Array] = []
    with ExitStack() as stack:
        picture_draft = picture and stack.enter_context(staged(picture))
        lines = out and stack.enter_context(stack.enter_context(staged(out)).open("wb"))
        bar = stack.enter_context(progress_bar("shapes"))
        task = bar.add_task("drawing", total=count, note="")
        if actors or address:
            from ..runtime.session import ray_session, require_capacity
            from ..samplers.actors import run_on_actors

            require_capacity("CPU", actors, f"--actors {actors}", address)
            stack.enter_context(ray_session(address))
            require_capacity("CPU", actors, f"--actors {actors}", address)
            results = run_on_actors([chain.run for chain in chains], max(1, actors))
        else:
            results = (chain.run() for chain in chains)
        for shapes, measured in results:
            if lines:
                options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
                lines.writelines(orjson.dumps({"cells": shape}, option=options) for shape in shapes)
            statistics.append(measured)
            pictured += list(shapes[: _PICTURED_SHAPES - len(pictured)])
            bar.advance(task, len(shapes))
        if picture_draft:
            import numpy as np
            from PIL import Image

            Image.fromarray(contact_sheet(np.array(pictured))).save(picture_draft, "PNG")

    diagnostics = diagnose(statistics)
    if as_json:
        summary = {"size": size, "count": count, "seed": seed, "chains": len(chains)}
        headline = {key: diagnostics["squared_radius"][key] for key in ("ess", "r_hat")}
        print_json(summary | headline | {"statistics": diagnostics})
        return
    print(f"Drew {count:,} polyominoes of {size:,} cells on {len(chains)} chains" + (f", into {out}." if out else "."))
    print(f"{'':16}{'mean':>10}{'effective samples':>20}{'R-hat':>8}")
    for name, row in diagnostics.items():
        line = f"{name.replace('_', ' '):16}{row['mean']:10.2f}{row['ess']:20,.0f}{row['r_hat']:8.3f}"
        print(line.replace("nan", "  -"))
