"""`hardmode ui`."""

import re
import shutil
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from ..runtime.errors import HardmodeError
from .common import AsJson, print_json

if TYPE_CHECKING:
    from ..runtime.runs import Run

DEFAULT_PORT = 5000
STARTED = re.compile(r"Run (?P<run_id>\w+) is at (?P<link>\S+)")


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = DEFAULT_PORT,
    as_json: AsJson = False,
) -> None:
    """Show the runs in the MLflow UI, until Ctrl-C."""
    from ..runtime.ui import page, remote_ui, running_ui

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url})
        else:
            print(f"The MLflow UI is at {page(url)}", flush=True)

    if remote := remote_ui():
        announce(remote)
        return
    with suppress(KeyboardInterrupt), running_ui(port) as (url, server):
        announce(url)
        raise HardmodeError(f"The MLflow server ended with status {server.wait()}. Start it again.")


def _link(experiment_id: str, run_id: str) -> str:
    from ..runtime.ui import page, remote_ui

    return page(remote_ui() or f"http://127.0.0.1:{DEFAULT_PORT}", f"/{experiment_id}/runs/{run_id}/model-metrics")


def announce_run(run: Run) -> None:
    """`submit` looks for this line in a job's log."""
    print(f"Run {run.id} is at {_link(run.experiment_id, run.id)}", file=sys.stderr, flush=True)


def print_link(experiment_id: str, run_id: str) -> None:
    from ..runtime.ui import remote_ui

    if remote_ui() is None:
        print(f"To see run {run_id}, start `{_this_program()} ui` and open")
    print(_link(experiment_id, run_id))


def _this_program() -> str:
    """As the user would type it: `make demo` does not put it on their PATH."""
    if sys.argv[0].endswith(".py"):
        return "python -m hardmode"
    return "hardmode" if shutil.which("hardmode") == sys.argv[0] else sys.argv[0]
