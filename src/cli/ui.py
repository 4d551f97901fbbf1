"""`hardmode ui`."""

from contextlib import suppress
from typing import Annotated

import typer

from ..runtime.errors import HardmodeError
from .common import AsJson, print_json

DEFAULT_PORT = 5000


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = DEFAULT_PORT,
    as_json: AsJson = False,
) -> None:
    """Show the runs in the MLflow UI, until Ctrl-C."""
    from ..runtime.tracking import tracking_uri
    from ..runtime.ui import page, remote_ui, running_ui

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url})
        else:
            print(f"The MLflow UI is at {page(url)}", flush=True)

    if remote := remote_ui():
        announce(remote)
        return
    with suppress(KeyboardInterrupt), running_ui(tracking_uri(), port) as (url, server):
        announce(url)
        raise HardmodeError(f"The MLflow server ended with status {server.wait()}. Start it again.")
