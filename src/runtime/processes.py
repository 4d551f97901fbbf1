"""Starting servers, and ending exactly the processes that we started."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

_START_SECONDS = 120


def is_listening(host: str, port: int, seconds: float = 1) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=seconds):
        return True
    return False


def wait_until(is_ready: Callable[[], bool], server: subprocess.Popen[bytes]) -> bool:
    """False if the server ends first, or takes too long."""
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if is_ready():
            return True
        time.sleep(0.1)
    return False


def end_trees(pids: Iterable[int]) -> int:
    """End these processes and their descendants, and return how many there were."""
    processes = set()
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            processes |= {root := psutil.Process(pid), *root.children(recursive=True)}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    for process in psutil.wait_procs(list(processes), timeout=2)[1]:  # a raylet does not end when asked
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(list(processes), timeout=2)
    return len(processes)
