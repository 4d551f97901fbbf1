"""`hardmode ui`."""

from contextlib import suppress
from typing import Annotated

import typer

from ..runtime.errors import HardmodeError
from .common import AsJson, print_json


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 5000,
    as_json: AsJson = False,
) -> None:
    """Show the runs in the MLflow UI, until Ctrl-C."""
    from ..runtime.tracking import tracking_uri
    from ..runtime.ui import running_ui

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url})
        else:
            print(f"The MLflow UI is at {url}", flush=True)

    store = tracking_uri()
    if store.startswith(("http://", "https://")):  # a tracking server has its own
        announce(store)
        return
    with suppress(KeyboardInterrupt), running_ui(store, port) as (url, server):
        announce(url)
        raise HardmodeError(f"The MLflow server ended with status {server.wait()}. Start it again.")
