"""A Ray cluster with an MLflow server on one's own machines: up, join, status and down."""

import os
import secrets
import socket
import tempfile
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from .access import is_loopback, require_token
from .errors import HardmodeError
from .jobs import FIXED_SIZE, GCS_LABEL, RAY_TOKEN, TRACKING_LABEL, Dashboard
from .nodes import Node, end_own_processes, home, own_processes, read_record, starting, tokens, use_own_cluster
from .processes import is_listening
from .session import require_free_port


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
    if not (_is_head(record := read_record()) and own_processes(record)):
        return False
    ports = [urlsplit(record["client"][url]).port for url in ("RAY_API_SERVER_ADDRESS", "MLFLOW_TRACKING_URI")]
    if [is_listening(record["host"], port) for port in ports] != [True, False]:
        return False
    Node(record["host"], record["client"], record["mark"]).start_mlflow(name)()
    return True


def up(host: str, port: int, dashboard_port: int, mlflow_port: int, cpus: int | None) -> dict[str, Any]:
    """Start a head. The token and the runs of an earlier head in this folder carry over."""
    if _revive_mlflow(host):
        return status()
    name, host = host, _own_address(host)
    with starting():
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
        node = Node(host, urls | tokens(kept.read_text()))
        labels = f"{FIXED_SIZE}=true,{GCS_LABEL}={port},{TRACKING_LABEL}={mlflow_port}"
        options = ["--head", "--no-monitor", f"--port={port}", f"--labels={labels}"]
        options += [f"--dashboard-host={host}", f"--dashboard-port={dashboard_port}"]
        options += [f"--ray-client-server-port={_any_free_port(host)}"]
        options += [f"--temp-dir={tempfile.mkdtemp(prefix='hardmode-', dir=os.environ.get('RAY_TMPDIR', '/tmp'))}"]
        waits = [node.start_mlflow(name), node.start_ray(cpus, *options)]
        for wait in waits:
            wait()
    os.environ.update(read_record()["client"])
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
    with starting():
        require_free_port(host := _own_address(host), 0)
        urls = {
            "RAY_API_SERVER_ADDRESS": dashboard.url,
            "MLFLOW_TRACKING_URI": f"http://{head}:{ports[TRACKING_LABEL]}",
        }
        Node(host, urls | tokens(os.environ[RAY_TOKEN])).start_ray(cpus, f"--address={head}:{ports[GCS_LABEL]}")()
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
    record, jobs = read_record(), 0
    if _is_head(record):
        os.environ.update(record["client"])
        with suppress(HardmodeError):  # it may be dead already
            dashboard = Dashboard(None)
            jobs = dashboard.stop([job["job_id"] for job in dashboard.jobs() if job["is_open"]])
    return {"jobs": jobs, "processes": end_own_processes()}
