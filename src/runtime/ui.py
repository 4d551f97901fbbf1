"""The MLflow UI on loopback."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from .errors import HardmodeError
from .processes import end_trees, is_listening, wait_until
from .session import require_free_port
from .tracking import NO_OUTSIDE_CALLS, local_store, require_store, tracking_uri, worded_failures

_HOST = "127.0.0.1"
_SMALL_SERVER = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def remote_ui() -> str | None:
    """The tracking server's own UI, without any credential in its address, if runs go to a server."""
    parts = urlsplit(tracking_uri())
    if parts.scheme not in ("http", "https"):
        return None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")


def page(server: str, path: str = "") -> str:
    """A link below the list of experiments, in the UI's view for model training."""
    return f"{server}/#/experiments{path}?workflowType=machine_learning"


def server_command(store: str, host: str, port: int) -> tuple[list[str], dict[str, str]]:
    """A small MLflow server's command and environment. A store's address may hold a password, so it is no argument."""
    command = [sys.executable, "-P", "-m", "mlflow", "server", f"--host={host}", f"--port={port}", "--workers=1"]
    return command, NO_OUTSIDE_CALLS | _SMALL_SERVER | {"MLFLOW_BACKEND_STORE_URI": store}


@contextmanager
def running_ui(port: int) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Start the server, yield its address and process once it listens, and end all its processes afterwards."""
    require_store()
    require_free_port(_HOST, port)
    store, options = tracking_uri(), ["--app-name=hardmode-local"]
    if local := local_store():
        with worded_failures(), local.opened() as store:
            options.append(f"--default-artifact-root={local.artifacts}")  # for experiments made in the UI

    command, settings = server_command(store, _HOST, port)
    environment = {**settings, **os.environ, "MLFLOW_BACKEND_STORE_URI": store}
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen([*command, *options], env=environment, stdout=log, stderr=log)
        try:
            if not wait_until(lambda: is_listening(_HOST, port), server):
                log.seek(0)
                raise HardmodeError(f"The MLflow server did not start:\n{log.read()[-2000:].decode(errors='replace')}")
            yield f"http://{_HOST}:{port}", server
        finally:
            end_trees([server.pid])
