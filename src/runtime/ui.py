"""The MLflow UI on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psutil

from .errors import HardmodeError
from .session import require_free_port
from .tracking import NO_OUTSIDE_CALLS, require_store, tracking_uri

_HOST = "127.0.0.1"
_START_SECONDS = 120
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


@contextmanager
def running_ui(store: str, port: int) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """Start the server, yield its address and process once it listens, and end all its processes afterwards."""
    require_store()
    require_free_port(_HOST, port)

    command = [
        sys.executable,
        "-P",
        "-m",
        "mlflow",
        "server",
        "--host",
        _HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    environment = {**NO_OUTSIDE_CALLS, **_SMALL_SERVER, **os.environ, "MLFLOW_BACKEND_STORE_URI": store}
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            if not _wait_until_listening(server, port):
                log.seek(0)
                raise HardmodeError(f"The MLflow server did not start:\n{log.read()[-2000:].decode(errors='replace')}")
            yield f"http://{_HOST}:{port}", server
        finally:
            _end_tree(server.pid)


def _wait_until_listening(server: "subprocess.Popen[bytes]", port: int) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((_HOST, port), timeout=1):
            return True
        time.sleep(0.1)
    return False


def _end_tree(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        processes = [*root.children(recursive=True), root]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(processes, timeout=5)[1]:
            process.kill()
