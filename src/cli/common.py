"""Options and output that commands share."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..runtime.errors import HardmodeError

if TYPE_CHECKING:
    from rich.progress import Progress

    from ..city.maps import Map

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Address = Annotated[
    str | None, typer.Option(help="Ray cluster to join, as HOST:PORT. Default: RAY_ADDRESS, else embedded.")
]
DashboardAddress = Annotated[
    str | None, typer.Option(help="The head's dashboard, as http://HOST:8265. Default: this machine's cluster.")
]
_CONFIG_HELP = "A YAML file, a Gymnasium id, or dungeon, lander, draft or arena."
Config = Annotated[str, typer.Argument(help=_CONFIG_HELP)]
OptionalConfig = Annotated[str | None, typer.Argument(help=_CONFIG_HELP)]
Resume = Annotated[
    str | None, typer.Option(metavar="RUN", help="Go on from this run's checkpoint, in place of CONFIG.")
]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as steps=1e6.")]
TrustCode = Annotated[bool, typer.Option("--trust-code", help="Import the code that the stored run names.")]
MapFile = Annotated[Path, typer.Argument(metavar="MAP", help="GeoJSON, GeoPackage, Shapefile or OSMnx GraphML.")]
Layer = Annotated[str | None, typer.Option(help="Which layer of the map's file.")]
Gap = Annotated[float | None, typer.Option(help="Close gaps narrower than this. Default: 0.2% of a zone's width.")]
Planar = Annotated[bool, typer.Option("--planar", help="Take the map's coordinates as metres.")]
OutFolder = Annotated[Path | None, typer.Option(help="Folder for the files and pictures.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the random draws.")]


def split_job(
    config: str | None, overrides: list[str] | None, resume: str | None, seed: int | None
) -> tuple[str | None, list[str]]:
    """The config and the overrides. After --resume, what was read as the config is an override."""
    given = [*(overrides or []), *([] if seed is None else [f"seed={seed}"])]
    if resume is None and config is not None:
        return config, given
    if resume is None or (config is not None and "=" not in config):
        raise HardmodeError("Give either CONFIG, such as dungeon, or --resume RUN.")
    return None, [*filter(None, [config]), *given]


def split_names(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]


SCORE_KINDS = {"success": "success rates", "return": "mean returns"}


def print_cut(episodes: int) -> None:
    if episodes:
        print(f"{episodes:,} of the agent's episodes were cut before their end.")


def with_interval(figures: Mapping[str, Any], name: str) -> str:
    if figures.get(name) is None:
        return "-"
    interval = figures[f"{name}_interval"]
    return f"{figures[name]:.4g}" + (" ({:.4g} to {:.4g})".format(*interval) if interval else "")


def open_map(file: Path, layer: str | None, gap: float | None, planar: bool) -> tuple[Map, dict[str, Any]]:
    """Load a map, and say on standard error what was repaired or is unusual."""
    from ..city.maps import load_map

    summary = (city := load_map(file, layer=layer, gap=gap, planar=planar)).summary()
    for note in summary["notes"]:
        print(note, file=sys.stderr)
    return city, summary


def print_json(result: Mapping[str, Any]) -> None:
    import orjson

    print(orjson.dumps(result).decode(), flush=True)  # NaN becomes null


@contextmanager
def progress_bar(unit: str) -> Iterator[Progress]:
    """A live bar on standard error. Meanwhile all else that is printed, by a user's game too, goes there as well."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description:8}"),
        progress.BarColumn(bar_width=24),
        progress.TextColumn(f"{{task.completed:,}} {unit}"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[note]}"),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )
    with redirect_stdout(sys.stderr), bar:
        yield bar
