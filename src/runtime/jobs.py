"""A cluster's dashboard and its Jobs API."""

import logging
import os
import secrets
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from .errors import HardmodeError
from .tracking import NEEDS_SERVER

RAY_TOKEN = "RAY_AUTH_TOKEN"
FIXED_SIZE, GCS_LABEL, TRACKING_LABEL = "hardmode-fixed-size", "hardmode-gcs-port", "hardmode-mlflow-port"
DASHBOARD_PORT = 8265
_GCS_PORT = 6379
_STOP_SECONDS = 60  # Ray's own 3 s are too few to store a checkpoint


def dashboard_url(address: str | None, otherwise: str | None = None) -> str:
    address = address or os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS") or otherwise
    if not address:
        raise HardmodeError("No cluster is known. Run `hardmode cluster up`, or give --address http://HEAD:8265.")
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError
        is_bare = "://" not in address and parts.port in (None, _GCS_PORT)
    except ValueError:
        raise HardmodeError(f"'{address}' is not a dashboard's address. Write http://HEAD:8265.") from None
    return f"http://{parts.hostname}:{DASHBOARD_PORT}" if is_bare else parts.geturl().rstrip("/")


class Dashboard:
    def __init__(self, address: str | None) -> None:
        self.url = dashboard_url(address)
        token = os.environ.get(RAY_TOKEN)
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._ray_version: str = self._ask("/api/version")["ray_version"]

    def _ask(self, path: str, method: str = "GET") -> Any:
        """Ray's own client takes a second to import, and waits without limit for a dead address."""
        import requests

        try:
            reply = requests.request(method, self.url + path, headers=self._headers, timeout=(3, 20))
            if reply.status_code in (401, 403):
                raise HardmodeError(
                    f"The cluster at {self.url} refuses this {RAY_TOKEN}. Source the env file of `cluster up`."
                )
            if reply.status_code == 404 and path.startswith("/api/jobs/"):
                raise HardmodeError(f"There is no job '{path.split('/')[3]}'. `hardmode jobs list` shows them.")
            reply.raise_for_status()
            return reply.json()
        except requests.RequestException as error:
            raise HardmodeError(
                f"No Ray dashboard answers at {self.url} ({type(error).__name__}). Give the head's, as http://HEAD:8265."
            ) from error

    def require_same_ray(self, exactly: bool) -> None:
        """Nodes must agree exactly. A job brings hardmode, which is written for one minor version."""
        parts = 3 if exactly else 2
        if self._ray_version.split(".")[:parts] != version("ray").split(".")[:parts]:
            raise HardmodeError(
                f"The cluster at {self.url} runs Ray {self._ray_version}, and this machine {version('ray')}. "
                "Install the same version on both."
            )

    def nodes(self) -> list[dict[str, Any]]:
        nodes: list[dict[str, Any]] = self._ask("/api/v0/nodes?limit=10000&detail=true")["data"]["result"]["result"]
        return nodes

    def head_labels(self) -> dict[str, str]:
        return next((node["labels"] for node in self.nodes() if node["is_head_node"] and node["state"] == "ALIVE"), {})

    def fixed_capacity(self) -> dict[str, float] | None:
        """None for a cluster that may grow; a job there checks the autoscaler's limits as it starts."""
        if FIXED_SIZE not in self.head_labels():
            return None
        alive = [node["resources_total"] for node in self.nodes() if node["state"] == "ALIVE"]
        return {kind: sum(node.get(kind, 0) for node in alive) for kind in ("CPU", "GPU")}

    def submit(self, arguments: list[str], folder: Path, variables: Mapping[str, str], title: str) -> str:
        """Run `hardmode ARGUMENTS` in a copy of `folder`, with this very package."""
        from ray.job_submission import JobSubmissionClient

        logging.getLogger("ray").setLevel(logging.ERROR)
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        os.environ.pop("RAY_ADDRESS", None)  # Ray's client prefers these to the address that it is given
        os.environ.pop("RAY_API_SERVER_ADDRESS", None)
        os.environ["RAY_RUNTIME_ENV_IGNORE_GITIGNORE"] = "1"  # all that is in `folder` was chosen, and must arrive
        os.environ["RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES"] = ""
        settings = {NEEDS_SERVER: "1", "RAY_JOB_STOP_WAIT_TIME_S": str(_STOP_SECONDS), **variables}
        with _own_package() as package:
            try:
                job: str = JobSubmissionClient(self.url, headers=self._headers).submit_job(
                    entrypoint=shlex.join(["python", "-m", "hardmode", *arguments]),
                    submission_id=f"hardmode-{secrets.token_hex(4)}",
                    runtime_env={"working_dir": str(folder), "py_modules": [str(package)], "env_vars": settings},
                    metadata={"title": title},
                )
            except (RuntimeError, OSError) as error:
                raise HardmodeError(f"The cluster at {self.url} did not take the job: {str(error)[:500]}") from error
        return job

    def _job_path(self, job: str) -> str:
        return f"/api/jobs/{quote(job, safe='')}"

    def job(self, job: str) -> dict[str, Any]:
        return _summary(self._ask(self._job_path(job)))

    def jobs(self) -> list[dict[str, Any]]:
        submitted = [_summary(job) for job in self._ask("/api/jobs/") if job["submission_id"]]
        return sorted(submitted, key=lambda job: job["started"])

    def logs(self, job: str) -> str:
        return str(self._ask(f"{self._job_path(job)}/logs")["logs"])

    def follow(self, job: str) -> Iterator[str]:
        """Yield each line of the log, until the job ends."""
        seen, is_open = 0, True
        while is_open:
            is_open = self.job(job)["is_open"]
            lines = self.logs(job).splitlines(keepends=True)
            whole = [line for line in lines[seen:] if line.endswith("\n") or not is_open]
            seen += len(whole)
            yield from (line.rstrip("\n") for line in whole)
            time.sleep(is_open)

    def stop(self, jobs: list[str]) -> int:
        """Stop these jobs, wait while they store their checkpoints, and return how many were running."""
        stopped = sum(self._ask(f"{self._job_path(job)}/stop", "POST")["stopped"] for job in jobs)
        deadline = time.monotonic() + _STOP_SECONDS + 10
        while any(self.job(job)["is_open"] for job in jobs) and time.monotonic() < deadline:
            time.sleep(0.5)
        return int(stopped)


def _summary(job: dict[str, Any]) -> dict[str, Any]:
    return {
        "job_id": job["submission_id"],
        "status": job["status"],
        "is_open": job["status"] in ("PENDING", "RUNNING"),
        "title": (job["metadata"] or {}).get("title", job["entrypoint"]),
        "started": (job["start_time"] or 0) / 1000,
        "exit_code": job.get("driver_exit_code"),
        "message": job["message"],
    }


@contextmanager
def _own_package() -> Iterator[Path]:
    """In a checkout the package lies in two folders, under other names."""
    with tempfile.TemporaryDirectory() as scratch:
        package, only_sources = Path(scratch, "hardmode"), shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(Path(__file__).parents[1], package, ignore=only_sources)
        shutil.copytree(str(files("hardmode.configs")), package / "configs", ignore=only_sources, dirs_exist_ok=True)
        yield package
