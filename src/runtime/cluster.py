"""A Ray cluster with an MLflow server on one's own machines. Each machine keeps its part's record in a folder."""

import hmac
import json
import os
import secrets
import shlex
import site
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
from filelock import FileLock

from .access import ENDPOINT_TOKEN, PROXY_HOOK, TRACKING_TOKEN, is_loopback, require_token
from .errors import HardmodeError, require_readable
from .imports import USER_HOME
from .jobs import FIXED_SIZE, GCS_LABEL, RAY_TOKEN, TRACKING_LABEL, Dashboard, dashboard_url
from .processes import end_trees, is_listening, wait_until
from .session import hide_from_cloud_look_up, require_free_port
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


def _tokens(token: str) -> dict[str, str]:
    """The tokens of MLflow and the endpoint follow from Ray's, and cannot be turned back into it."""
    derived = {
        name: hmac.new(token.encode(), name.encode(), "sha256").hexdigest() for name in (TRACKING_TOKEN, ENDPOINT_TOKEN)
    }
    return {"RAY_AUTH_MODE": "token", RAY_TOKEN: token} | derived


def _record() -> dict[str, Any]:
    if not (file := home() / "node.json").exists():
        return {}
    record: dict[str, Any] = json.loads(file.read_bytes())
    require_readable(file, record["format_version"], _RECORD_VERSION)
    return record


def _own_processes(record: dict[str, Any]) -> list[int]:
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
    client = _record().get("client", {})
    own = client.get("RAY_API_SERVER_ADDRESS")
    if own and dashboard_url(address, own) == own:
        for name, value in client.items():
            os.environ.setdefault(name, value)


class _Node:
    def __init__(self, host: str, client: dict[str, str], mark: str | None = None) -> None:
        self.host, mark = host, mark or secrets.token_hex(16)
        record = {"format_version": _RECORD_VERSION, "mark": mark, "host": host, "client": client}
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
            "PATH": os.pathsep.join(
                [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
            ),  # jobs call `python`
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
def _starting() -> Iterator[None]:
    home().mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(home() / "lock"):
        if _own_processes(_record()):
            raise HardmodeError(f"This machine is in a cluster already ({home()}). Run `hardmode cluster down` first.")
        try:
            yield
        except BaseException:
            _end()
            raise


def _own_address(host: str) -> str:
    try:
        address = socket.gethostbyname(host)
    except OSError as error:
        raise HardmodeError(f"Cannot find '{host}': {error.strerror}. Give one of this machine's addresses.") from error
    if address == "0.0.0.0":
        raise HardmodeError("Other machines cannot reach 0.0.0.0. Give the address that they know this one by.")
    return address


def _any_free_port(host: str) -> int:
    with socket.create_server((host, 0)) as probe:
        return int(probe.getsockname()[1])


def _is_head(record: dict[str, Any]) -> bool:
    return bool(record) and urlsplit(record["client"]["RAY_API_SERVER_ADDRESS"]).hostname == record["host"]


def _revive_mlflow(name: str) -> bool:
    """Start only MLflow, if this head has lost it."""
    if not (_is_head(record := _record()) and _own_processes(record)):
        return False
    ports = [urlsplit(record["client"][url]).port for url in ("RAY_API_SERVER_ADDRESS", "MLFLOW_TRACKING_URI")]
    if [is_listening(record["host"], port) for port in ports] != [True, False]:
        return False
    _Node(record["host"], record["client"], record["mark"]).start_mlflow(name)()
    return True


def up(host: str, port: int, dashboard_port: int, mlflow_port: int, cpus: int | None) -> dict[str, Any]:
    """Start a head. The token and the runs of an earlier head in this folder carry over."""
    if _revive_mlflow(host):
        return status()
    name, host = host, _own_address(host)
    with _starting():
        for one in (port, dashboard_port, mlflow_port):
            require_free_port(host, one)
        (kept := home() / "token").touch(0o600)
        kept.write_text(
            require_token(os.environ.get(RAY_TOKEN) or kept.read_text() or secrets.token_hex(32), RAY_TOKEN)
        )
        urls = {
            "RAY_API_SERVER_ADDRESS": f"http://{host}:{dashboard_port}",
            "MLFLOW_TRACKING_URI": f"http://{host}:{mlflow_port}",
        }
        node = _Node(host, urls | _tokens(kept.read_text()))
        labels = f"{FIXED_SIZE}=true,{GCS_LABEL}={port},{TRACKING_LABEL}={mlflow_port}"
        waits = [
            node.start_mlflow(name),
            node.start_ray(
                cpus,
                *(
                    "--head",
                    "--no-monitor",
                    f"--port={port}",
                    f"--ray-client-server-port={_any_free_port(host)}",
                    f"--labels={labels}",
                ),
                *(f"--dashboard-host={host}", f"--dashboard-port={dashboard_port}"),
                f"--temp-dir={tempfile.mkdtemp(prefix='hardmode-', dir=os.environ.get('RAY_TMPDIR', '/tmp'))}",
            ),
        ]
        for wait in waits:
            wait()
    os.environ.update(_record()["client"])
    return status()


def join(address: str | None, host: str | None, cpus: int | None) -> dict[str, Any]:
    """Add this machine to the cluster whose dashboard is at `address`."""
    dashboard = Dashboard(address)
    dashboard.require_same_ray(exactly=True)
    head, ports = str(urlsplit(dashboard.url).hostname), dashboard.head_labels()
    if GCS_LABEL not in ports:
        raise HardmodeError(f"{dashboard.url} was not started by `hardmode cluster up`. Join it with `ray start`.")
    if is_loopback(head):
        raise HardmodeError("A cluster on loopback has one node. Start it with `hardmode cluster up --host ADDRESS`.")
    if host is None:
        with socket.create_connection((head, int(ports[GCS_LABEL])), timeout=5) as route:
            host = route.getsockname()[0]
    with _starting():
        require_free_port(host := _own_address(host), 0)
        urls = {
            "RAY_API_SERVER_ADDRESS": dashboard.url,
            "MLFLOW_TRACKING_URI": f"http://{head}:{ports[TRACKING_LABEL]}",
        }
        _Node(host, urls | _tokens(os.environ[RAY_TOKEN])).start_ray(cpus, f"--address={head}:{ports[GCS_LABEL]}")()
    return status(dashboard.url)


def status(address: str | None = None) -> dict[str, Any]:
    use_own_cluster(address)
    dashboard = Dashboard(address)
    nodes = [
        {"address": node["node_ip"], "head": node["is_head_node"], "alive": node["state"] == "ALIVE"}
        | {f"{kind.lower()}s": node["resources_total"].get(kind, 0) for kind in ("CPU", "GPU")}
        for node in dashboard.nodes()
    ]
    port, head = dashboard.head_labels().get(TRACKING_LABEL), str(urlsplit(dashboard.url).hostname)
    tracking = {"url": f"http://{head}:{port}", "alive": is_listening(head, int(port))} if port else None
    return {"dashboard": dashboard.url, "mlflow": tracking, "nodes": nodes, "env_file": str(home() / "env")}


def down() -> dict[str, int]:
    """Stop this machine's part. A head first stops its jobs, so that they store checkpoints."""
    record, jobs = _record(), 0
    if _is_head(record):
        os.environ.update(record["client"])
        with suppress(HardmodeError):  # it may be dead already
            dashboard = Dashboard(None)
            jobs = dashboard.stop([job["job_id"] for job in dashboard.jobs() if job["is_open"]])
    return {"jobs": jobs, "processes": _end()}


def _end() -> int:
    ended = 0
    for _ in range(3):  # a server may start a process while it is being ended
        ended += end_trees(_own_processes(_record()))
    for name in ("node.json", "env"):
        (home() / name).unlink(missing_ok=True)
    return ended
