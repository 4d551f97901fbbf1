"""The Ray session: embedded and private by default, or a cluster by address."""

import logging
import os
import secrets
import signal
import site
import socket
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .errors import HardmodeError

_WAIT_SECONDS = 600
_OBJECT_STORE_BYTES = 1 << 30  # Ray's default is 30% of memory; only batches in flight live there
_SYSTEM_CONFIG = {
    "max_direct_call_object_size": 1 << 20,  # a batch of cases is cheaper in a reply than in shared memory
    "enable_worker_prestart": False,  # they would lack our variables, so no task could use them
    "prestart_worker_first_driver": False,
    # Without a dashboard or other nodes, nothing needs these reports so often.
    "enable_metrics_collection": False,
    "event_stats": False,
    "task_events_report_interval_ms": 0,
    "raylet_report_resources_period_milliseconds": 1000,
    "memory_monitor_refresh_ms": 2000,
}
_EMBEDDED_TOKEN = secrets.token_hex(32)  # one per process, because Ray reads it only once


def cluster_address(address: str | None) -> str | None:
    """The cluster to join, or None for an embedded one."""
    address = address or os.environ.get("RAY_ADDRESS")
    return None if address in (None, "", "local") else address


@contextmanager
def ray_session(address: str | None = None, variables: Mapping[str, str] | None = None) -> Iterator[None]:
    """Use the session that is already open, or open one with `variables` in its workers and leave nothing behind."""
    import ray

    if ray.is_initialized():
        yield
        return
    logging.getLogger("ray").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ray(\.|$)")
        cluster = cluster_address(address)
        on_terminate = signal.getsignal(signal.SIGTERM)
        with _embedded(variables or {}) if cluster is None else _joined(cluster, variables or {}):
            # Ray's handler prints a native stack and aborts 3 s later, too soon to store a checkpoint.
            if callable(on_terminate) and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_terminate)
            yield


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def hide_from_cloud_look_up(home: Path) -> Path:
    """Ray's head asks the cloud metadata address for its provider unless this file is in its home."""
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return home


@contextmanager
def _embedded(variables: Mapping[str, str]) -> Iterator[None]:
    import ray
    from ray._private import ray_constants

    with tempfile.TemporaryDirectory(prefix="hardmode-ray-") as private_home:
        hide_from_cloud_look_up(Path(private_home))
        worker_settings = {"HOME": str(Path.home()), "GLOO_SOCKET_IFNAME": socket.if_indextoname(1), **variables}
        head_settings = _environment(
            HOME=private_home,
            PYTHONUSERBASE=site.getuserbase(),
            RAY_AUTH_TOKEN=os.environ.get("RAY_AUTH_TOKEN", _EMBEDDED_TOKEN),
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # listen on loopback only
            RAY_USAGE_STATS_ENABLED="0",
        )
        # Ray read that switch when it was imported, which may have been before this call.
        was_open, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        try:
            with head_settings:
                ray.init(
                    address="local",
                    include_dashboard=False,
                    logging_level=logging.ERROR,
                    log_to_driver=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    runtime_env={"env_vars": worker_settings},
                    _system_config=dict(_SYSTEM_CONFIG),
                )
            yield
        finally:
            ray.shutdown(wait_for_processes=True)
            ray_constants.ENABLE_RAY_CLUSTER = was_open


@contextmanager
def _joined(address: str, variables: Mapping[str, str]) -> Iterator[None]:
    import ray

    try:
        if address != "auto":  # Ray itself would retry a dead address for minutes
            parts = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 0), timeout=5).close()
        environment = {"env_vars": dict(variables)} if variables else None
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False, runtime_env=environment)
    except (OSError, ValueError, RuntimeError, ray.exceptions.AuthenticationError) as error:
        raise HardmodeError(
            f"Cannot join a Ray cluster at '{address}': {error}. "
            "Give the head's HOST:PORT, or leave out --address and RAY_ADDRESS to run on this machine."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def without_native_warning(words: bytes) -> Iterator[None]:
    """Ray's core writes straight to file descriptor 2. Pass on all its lines but those with `words`."""
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as errors:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(errors.fileno(), 2)
            held.seek(0)
            errors.writelines(line for line in held if words not in line)


def require_free_port(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise HardmodeError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another.") from error


def capacity(resource: str) -> float:
    """What the open session's cluster has, or can grow to."""
    import ray
    from ray._private.state import state

    limits = state.get_max_resources_from_cluster_config() or {}
    return float(max(ray.cluster_resources().get(resource, 0), limits.get(resource, 0)))


def require_capacity(
    resource: str, needed: float, purpose: str, address: str | None = None, known: Mapping[str, float] | None = None
) -> None:
    """Refuse what Ray would wait for without end. Before a session opens, only this machine's CPUs are known."""
    if known is not None:
        available = known[resource]
    elif "ray" in sys.modules and sys.modules["ray"].is_initialized():
        available = capacity(resource)
    elif resource == "CPU" and cluster_address(address) is None:
        available = os.cpu_count() or 1
    else:
        return
    if needed > available:
        raise HardmodeError(
            f"Not enough {resource}s for {purpose}: {needed:g} needed, {available:g} available. "
            "Ask for fewer, or join a larger cluster with --address."
        )


def fetch(references: Any, source: str) -> Any:
    """`ray.get` that gives up, naming `source`."""
    import ray

    try:
        return ray.get(references, timeout=_WAIT_SECONDS)
    except ray.exceptions.GetTimeoutError:
        raise TimeoutError(f"No answer from {source} in {_WAIT_SECONDS} s.") from None
