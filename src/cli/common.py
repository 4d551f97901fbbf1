"""Options and output that commands share."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.progress import Progress

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Address = Annotated[
    str | None, typer.Option(help="Ray cluster to join, as HOST:PORT. Default: RAY_ADDRESS, else embedded.")
]
Config = Annotated[str, typer.Argument(help="A YAML file, a Gymnasium id, or dungeon, lander, draft or arena.")]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as steps=1e6.")]
TrustCode = Annotated[bool, typer.Option("--trust-code", help="Import the code that the stored run names.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the random draws.")]


def split_names(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]


def with_interval(figures: Mapping[str, Any], name: str) -> str:
    if figures.get(name) is None:
        return "-"
    interval = figures[f"{name}_interval"]
    return f"{figures[name]:.4g}" + (" ({:.4g} to {:.4g})".format(*interval) if interval else "")


def print_json(result: Mapping[str, Any]) -> None:
    import orjson

    print(orjson.dumps(result).decode(), flush=True)  # NaN becomes null


@contextmanager
def progress_bar(unit: str) -> Iterator["Progress"]:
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
