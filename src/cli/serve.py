"""`hardmode serve`."""

import os
import sys
import threading
from collections.abc import Collection
from contextlib import redirect_stdout, suppress
from dataclasses import asdict
from typing import Annotated

import typer

from .common import Address, AsJson, print_json
from .explain import describe_check


def serve(
    models: Annotated[list[str], typer.Argument(metavar="[NAME=]MODEL...", help="As for `explain`.")],
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="Beyond loopback, HARDMODE_TOKEN must hold a bearer token.")] = "127.0.0.1",
    replicas: Annotated[int, typer.Option(min=1, help="Processes that explain, on one CPU each.")] = 1,
    queue: Annotated[int | None, typer.Option(min=1, help="Open requests before 503. Default: 32 a replica.")] = None,
    background: Annotated[list[str] | None, typer.Option(metavar="[NAME=]FILE", help="For one model or all.")] = None,
    output: Annotated[list[str] | None, typer.Option(metavar="[NAME=]OUTPUT", help="For one model or all.")] = None,
    address: Address = None,
    as_json: AsJson = False,
) -> None:
    """Serve explanations over HTTP, until Ctrl-C."""
    from ..explain.models.loading import load_model
    from ..explain.serving.server import Listener, model_names, serving
    from ..runtime.access import ENDPOINT_TOKEN

    listener, sources = Listener(host, port, os.environ.get(ENDPOINT_TOKEN) or None), model_names(models)
    backgrounds, outputs = _by_model(background, sources), _by_model(output, sources)
    loaded = {name: load_model(source, backgrounds.get(name), outputs.get(name)) for name, source in sources.items()}
    with suppress(KeyboardInterrupt), serving(loaded, listener, replicas, queue, address) as checks:
        if as_json:
            print_json({"url": listener.url, "models": {name: asdict(check) for name, check in checks.items()}})
        else:
            for name, check in checks.items():
                print(f"{name}: {describe_check(check)}")
            print(f"Serving at {listener.url}; try it at {listener.url}/docs", flush=True)
        with redirect_stdout(sys.stderr):  # Ray prints there when a replica dies
            threading.Event().wait()


def _by_model(settings: list[str] | None, names: Collection[str]) -> dict[str, str]:
    """NAME=VALUE is for that model, and a bare value for all the others."""
    shared, own = {}, {}
    for setting in settings or []:
        name, sign, value = setting.partition("=")
        if sign and name in names:
            own[name] = value
        else:
            shared = dict.fromkeys(names, setting)
    return shared | own
