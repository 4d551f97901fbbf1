"""MLflow tracking: ./mlflow.db, unless MLFLOW_TRACKING_URI names another store."""

import logging
import os
import platform
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from .errors import HardmodeError

if TYPE_CHECKING:
    from mlflow import MlflowClient

NO_OUTSIDE_CALLS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_QUIET = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}
SQLITE_PREFIX = "sqlite:///"
MODEL_ARTIFACT = "model"
_PACKAGES = ("hardmode", "ray", "torch", "gymnasium", "mlflow", "numba", "numpy", "shap")
_FLUSH_SECONDS = 5
_LONGEST_PARAM = 6000
_UNSAFE_IN_KEYS = re.compile(r"[^\w. -]")
_TRAINING_KIND = {"mlflow.experimentKind": "custom_model_development"}  # else the UI opens on LLM traces


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE_PREFIX}{Path('mlflow.db').resolve()}"


def import_mlflow() -> Any:
    for name, value in (NO_OUTSIDE_CALLS | _QUIET).items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    return mlflow


def require_store() -> None:
    """Reading must not leave an empty store behind."""
    uri = tracking_uri()
    if uri.startswith(SQLITE_PREFIX) and not Path(uri.removeprefix(SQLITE_PREFIX)).exists():
        raise HardmodeError(f"There are no runs at {uri}. Run this where you trained, or set MLFLOW_TRACKING_URI.")


@contextmanager
def open_store(existing: bool = False) -> Iterator["MlflowClient"]:
    """Yield a client. While the block runs no other job sets up a SQLite store: two that do so at once crash."""
    if existing:
        require_store()
    mlflow = import_mlflow()
    uri = tracking_uri()
    is_sqlite = uri.startswith(SQLITE_PREFIX)
    try:
        with FileLock(f"{uri.removeprefix(SQLITE_PREFIX)}.lock") if is_sqlite else nullcontext():
            yield mlflow.MlflowClient(uri)
    except (mlflow.MlflowException, OSError) as error:
        raise HardmodeError(f"MLflow: {error} (set MLFLOW_TRACKING_URI to use another store).") from error


def find_run(client: "MlflowClient", reference: str) -> str:
    """The id of a run, from the id itself, `runs:/ID`, `models:/NAME/VERSION` or `models:/NAME@ALIAS`."""
    from mlflow import MlflowException

    name, _, version = reference.removeprefix("models:/").partition("/")
    try:
        if not reference.startswith("models:/"):
            return str(client.get_run(reference.removeprefix("runs:/").partition("/")[0]).info.run_id)
        if "@" in name:
            return str(client.get_model_version_by_alias(*name.split("@", 1)).run_id)
        return str(client.get_model_version(name, version).run_id)
    except MlflowException as error:
        if error.get_http_status_code() not in (400, 404):
            raise
        raise HardmodeError(
            f"There is no run or checkpoint folder '{reference}'. Give a run's whole id, or models:/NAME/VERSION."
        ) from None


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested settings into dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


class Run:
    """An open MLflow run. As a context manager it ends as FINISHED, KILLED or FAILED, with all metrics written."""

    def __init__(self, client: "MlflowClient", run_id: str, experiment_id: str) -> None:
        self.client, self.id, self.experiment_id = client, run_id, experiment_id
        self._metrics: list[Any] = []
        self._flushed_at = time.monotonic()

    @classmethod
    def create(
        cls, experiment: str, name: str, settings: Mapping[str, Any], tags: Mapping[str, str] | None = None
    ) -> "Run":
        with open_store() as client:
            found = client.get_experiment_by_name(experiment)
            experiment_id = found.experiment_id if found else client.create_experiment(experiment, tags=_TRAINING_KIND)
            versions = {f"version.{package}": version(package) for package in _PACKAGES}
            tags = {**versions, "version.python": platform.python_version(), **(tags or {})}
            run_id = client.create_run(experiment_id, run_name=name, tags=tags).info.run_id
        from mlflow.entities import Param

        values = {
            _UNSAFE_IN_KEYS.sub("_", key): str(value)[:_LONGEST_PARAM] for key, value in flatten(settings).items()
        }
        client.log_batch(run_id, params=[Param(key, value) for key, value in values.items()])
        return cls(client, run_id, experiment_id)

    @classmethod
    def reopen(cls, run_id: str) -> "Run":
        with open_store(existing=True) as client:
            client.update_run(run_id, status="RUNNING")
            return cls(client, run_id, client.get_run(run_id).info.experiment_id)

    def log_metrics(self, metrics: Mapping[str, float | None], step: int) -> None:
        """Record the values that are not None. Writes are batched, because each costs a transaction."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self._metrics += [Metric(key, float(value), now, step) for key, value in metrics.items() if value is not None]
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self._flush()

    def register(self, name: str) -> None:
        """Make this run's model the next version of `name` in the registry."""
        from mlflow import MlflowException

        name = re.sub(r"[/:@]", "-", name)
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        source = f"{self.client.get_run(self.id).info.artifact_uri}/{MODEL_ARTIFACT}"
        self.client.create_model_version(name, source, self.id, await_creation_for=0)

    def _flush(self) -> None:
        self.client.log_batch(self.id, metrics=self._metrics)
        self._metrics, self._flushed_at = [], time.monotonic()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._flush()
        status = "FINISHED" if kind is None else "FAILED" if issubclass(kind, Exception) else "KILLED"
        self.client.set_terminated(self.id, status)


@contextmanager
def local_copy(source: str) -> Iterator[Path]:
    """Yield a path as it is, or the downloaded files of a `runs:/` or `models:/` URI."""
    if not source.startswith(("runs:/", "models:/")):
        if not Path(source).exists():
            raise HardmodeError(f"There is no {source}. Name a model file or folder, or a runs:/ or models:/ URI.")
        yield Path(source)
        return
    if source.startswith("runs:/") and source.strip("/").count("/") == 1:
        source = f"{source.rstrip('/')}/{MODEL_ARTIFACT}"
    with tempfile.TemporaryDirectory() as folder:
        with open_store(existing=True):
            from mlflow.artifacts import download_artifacts

            uri = tracking_uri()
            registry = os.environ.get("MLFLOW_REGISTRY_URI", uri)
            downloaded = download_artifacts(source, dst_path=folder, tracking_uri=uri, registry_uri=registry)
        yield Path(downloaded)
