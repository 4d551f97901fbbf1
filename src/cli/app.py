"""The `hardmode` command. Commands import what they need when called, so that `--help` is quick."""

import gc
import signal
import sys
import warnings
from typing import Annotated

import typer

from .. import __version__
from ..runtime.errors import HardmodeError
from ..runtime.store_failures import FULL_DISK, is_full_disk
from . import (
    city,
    cluster,
    compare,
    explain,
    fit,
    jobs,
    kriging,
    policies,
    sample,
    sample_teams,
    serve,
    theory,
    train,
    ui,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(train.check)
app.command()(train.train)
app.command()(compare.compare)
app.command()(policies.evaluate)
app.command()(policies.replay)
app.command()(policies.export)
sample.app.command()(sample_teams.teams)
sample.app.command()(sample_teams.matchups)
app.add_typer(sample.app, name="sample")
app.add_typer(fit.app, name="fit")
app.command()(explain.explain)
app.command()(serve.serve)
app.command()(ui.ui)
app.add_typer(cluster.app, name="cluster")
app.command()(jobs.submit)
app.add_typer(jobs.app, name="jobs")
city.app.command()(kriging.krige)
app.add_typer(city.app, name="city")
app.command()(theory.peel)
app.command()(theory.mixing)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Train game agents on the levels they are worst at, starting from a scripted bot, and explain models."""
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    gc.set_threshold(200_000)  # imports and batches make many objects and next to no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as on Ctrl-C
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="hardmode")
    except HardmodeError as error:
        cause = getattr(error, "cause", error)  # Ray wraps what an actor raised in that actor's traceback
        print("Error:", cause, *getattr(error, "__notes__", ()), file=sys.stderr)
        sys.exit(2)
    except MemoryError as error:
        print(f"Error: this job needs more memory than is free. {error}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if not is_full_disk(error):
            raise
        print("Error:", FULL_DISK, *getattr(error, "__notes__", ()), file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # else Python spends seconds at its exit on the objects of torch, Ray and MLflow
