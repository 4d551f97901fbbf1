"""This machine's part of a cluster: its record in a folder, and the servers that it started."""

import hmac
import json
import os
import secrets
import shlex
import site
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
from filelock import FileLock

from .access import ENDPOINT_TOKEN, PROXY_HOOK, TRACKING_TOKEN, is_loopback
from .errors import HardmodeError, require_readable
from .imports import USER_HOME
from .jobs import RAY_TOKEN, dashboard_url
from .processes import end_trees, is_listening, wait_until
from .session import hide_from_cloud_look_up
from .ui import server_command

_RECORD_VERSION = 1
_MARK = "HARDMODE_NODE"
_LOOPBACK = "127.0.0.1"
_NODE_SETTINGS = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": f"http://{_LOOPBACK}:9/",  # Ray reports even that reports are off
    "RAY_scheduler_spread_threshold": "0",
    # The two Prometheus exporters would listen on every interface without a credential.
    "RAY_enable_metrics_collection": "0",
    "DASHBOARD_METRIC_PORT": "-1",
}


def home() -> Path:
    return Path(os.environ.get("HARDMODE_HOME") or Path.home() / ".hardmode").resolve()


def tokens(token: str) -> dict[str, str]:
    """The tokens of MLflow and the endpoint follow from Ray's, and cannot be turned back into it."""
    derived = {
        name: hmac.new(token.encode(), name.encode(), "sha256").hexdigest() for name in (TRACKING_TOKEN, ENDPOINT_TOKEN)
    }
    return {"RAY_AUTH_MODE": "token", RAY_TOKEN: token} | derived


def read_record() -> dict[str, Any]:
    if not (file := home() / "node.json").exists():
        return {}
    record: dict[str, Any] = json.loads(file.read_bytes())
    require_readable(file, record["format_version"], _RECORD_VERSION)
    original = Path(record.get("home", home())) / file.name
    is_copy = original.exists() and not original.samefile(file) and original.read_bytes() == file.read_bytes()
    return {} if is_copy else record  # the servers in a copied record are the original's


def own_processes(record: dict[str, Any]) -> list[int]:
    """Found by a mark in their environment, which holds for orphans too and never for a reused process id."""
    sessions, marked = {}, set()
    for process in psutil.process_iter() if record else ():
        with suppress(psutil.Error, OSError):
            if process.status() != psutil.STATUS_ZOMBIE:
                sessions[process.pid] = os.getsid(process.pid)
                if process.environ().get(_MARK) == record["mark"]:
                    marked.add(sessions[process.pid])
    # Ray's workers write their titles over their environment, but stay in the session that we opened.
    return [pid for pid, session in sessions.items() if session in marked]


def use_own_cluster(address: str | None) -> None:
    """Take the addresses and tokens of this machine's cluster, unless another is named: they are not for its eyes."""
    client = read_record().get("client", {})
    own = client.get("RAY_API_SERVER_ADDRESS")
    if own and dashboard_url(address, own) == own:
        for name, value in client.items():
            os.environ.setdefault(name, value)


class Node:
    def __init__(self, host: str, client: dict[str, str], mark: str | None = None) -> None:
        self.host, mark = host, mark or secrets.token_hex(16)
        record = {"format_version": _RECORD_VERSION, "mark": mark, "host": host, "client": client}
        record["home"] = str(home())
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in client.items())
        for name, text in (("node.json", json.dumps(record)), ("env", exports)):
            (home() / name).touch(0o600)
            (home() / name).write_text(text)
        inherited = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        self._environment = inherited | client | _NODE_SETTINGS | PROXY_HOOK
        self._environment |= {
            _MARK: mark,
            USER_HOME: str(Path.home()),
            "HOME": str(hide_from_cloud_look_up(home())),
            "PYTHONUSERBASE": site.getuserbase(),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",  # jobs call `python`
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(not is_loopback(host))),  # 0 keeps Ray on loopback
        }
        del self._environment["RAY_API_SERVER_ADDRESS"]

    def start(
        self, name: str, command: list[str], settings: dict[str, str], is_ready: Callable[[], bool]
    ) -> Callable[[], None]:
        """Return a function that waits for the server."""
        with (log := home() / f"{name}.log").open("wb") as output:
            environment = settings | self._environment
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            server = subprocess.Popen(command, env=environment, cwd=home(), start_new_session=True, **streams)

        def wait() -> None:
            if not wait_until(is_ready, server):
                last = log.read_text(errors="replace").strip()[-600:]
                raise HardmodeError(f"{name} did not start. The end of {log}:\n{last}")

        return wait

    def start_mlflow(self, name: str) -> Callable[[], None]:
        port = int(urlsplit(self._environment["MLFLOW_TRACKING_URI"]).port or 0)
        command, settings = server_command(f"sqlite:///{home() / 'mlflow.db'}", self.host, port)
        command += ["--app-name=hardmode", f"--artifacts-destination={home() / 'artifacts'}"]
        command += [f"--allowed-hosts={self.host}:{port},{name}:{port},localhost:*"]
        command += [f"--cors-allowed-origins=http://{self.host}:{port},http://{name}:{port}"]
        return self.start("mlflow", command, settings, lambda: is_listening(self.host, port))

    def start_ray(self, cpus: int | None, *options: str) -> Callable[[], None]:
        command = [sys.executable, "-u", "-P", "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]
        command += [f"--node-ip-address={self.host}", "--dashboard-agent-listen-port=0", "--min-worker-port=0"]
        command += ["--max-worker-port=0", *options, *([] if cpus is None else [f"--num-cpus={cpus}"])]
        return self.start("ray", command, {}, lambda: b"Ray runtime started" in (home() / "ray.log").read_bytes())


@contextmanager
def starting() -> Iterator[None]:
    home().mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(home() / "lock"):
        if own_processes(read_record()):
            raise HardmodeError(f"This machine is in a cluster already ({home()}). Run `hardmode cluster down` first.")
        try:
            yield
        except BaseException:
            end_own_processes()
            raise


def end_own_processes() -> int:
    ended = 0
    for _ in range(3):  # a server may start a process while it is being ended
        ended += end_trees(own_processes(read_record()))
    for name in ("node.json", "env"):
        (home() / name).unlink(missing_ok=True)
    return ended
