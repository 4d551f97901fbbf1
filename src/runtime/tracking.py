"""MLflow tracking: ./mlflow.db, unless MLFLOW_TRACKING_URI names another store."""

import logging
import os
import platform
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
_TRAINING_KIND = {"mlflow.experimentKind": "custom_model_development"}  # else the UI opens on LLM traces


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE_PREFIX}{Path('mlflow.db').resolve()}"


@contextmanager
def open_store() -> Iterator["MlflowClient"]:
    """Yield a client. While the block runs no other job sets up a SQLite store: two that do so at once crash."""
    for name, value in (NO_OUTSIDE_CALLS | _QUIET).items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    uri = tracking_uri()
    is_sqlite = uri.startswith(SQLITE_PREFIX)
    try:
        with FileLock(f"{uri.removeprefix(SQLITE_PREFIX)}.lock") if is_sqlite else nullcontext():
            yield mlflow.MlflowClient(uri)
    except (mlflow.MlflowException, OSError) as error:
        raise HardmodeError(f"MLflow: {error} (set MLFLOW_TRACKING_URI to use another store).") from error


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested settings into dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


class Run:
    """An open MLflow run. As a context manager it ends as FINISHED, KILLED or FAILED, with all metrics written."""

    def __init__(self, experiment: str, name: str, settings: Mapping[str, Any]) -> None:
        with open_store() as client:
            found = client.get_experiment_by_name(experiment)
            self.experiment_id: str = (
                found.experiment_id if found else client.create_experiment(experiment, tags=_TRAINING_KIND)
            )
            versions = {f"version.{package}": version(package) for package in _PACKAGES}
            tags = {**versions, "version.python": platform.python_version()}
            self.id: str = client.create_run(self.experiment_id, run_name=name, tags=tags).info.run_id
        from mlflow.entities import Param

        self.client = client
        self._metrics: list[Any] = []
        self._flushed_at = time.monotonic()
        client.log_batch(self.id, params=[Param(key, str(value)) for key, value in flatten(settings).items()])

    def log_metrics(self, metrics: Mapping[str, float | None], step: int) -> None:
        """Record the values that are not None. Writes are batched, because each costs a transaction."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self._metrics += [Metric(key, float(value), now, step) for key, value in metrics.items() if value is not None]
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self._flush()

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
        with open_store():
            from mlflow.artifacts import download_artifacts

            uri = tracking_uri()
            registry = os.environ.get("MLFLOW_REGISTRY_URI", uri)
            downloaded = download_artifacts(source, dst_path=folder, tracking_uri=uri, registry_uri=registry)
        yield Path(downloaded)
