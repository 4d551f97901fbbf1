"""MLflow tracking: ./mlflow.db, unless MLFLOW_TRACKING_URI names another store."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import getproxies

from filelock import FileLock

from .errors import HardmodeError
from .processes import is_listening

if TYPE_CHECKING:
    from mlflow import MlflowClient

NO_OUTSIDE_CALLS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_QUIET = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}
SQLITE_PREFIX = "sqlite:///"
MODEL_ARTIFACT = "model"
NEEDS_SERVER = "HARDMODE_SUBMITTED"  # set in a submitted job, whose folder does not last
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}  # else 4 minutes


def tracking_uri() -> str:
    if given := os.environ.get("MLFLOW_TRACKING_URI"):
        return given
    if escape := re.search(r"\?|%[\dA-Fa-f]{2}", folder := str(Path.cwd())):  # the runs would go to another folder
        raise HardmodeError(f"MLflow misreads the '{escape[0]}' in {folder}. Rename it, or set MLFLOW_TRACKING_URI.")
    return f"{SQLITE_PREFIX}{Path('mlflow.db').resolve()}"


def require_reachable_store() -> None:
    uri = urlsplit(tracking_uri())
    if uri.scheme in ("http", "https"):
        port = uri.port or (443 if uri.scheme == "https" else 80)
        if not getproxies() and not is_listening(uri.hostname or "", port, seconds=4):
            raise HardmodeError(f"No MLflow server answers at {uri.hostname}:{port}. Check MLFLOW_TRACKING_URI.")
    elif NEEDS_SERVER in os.environ and "MLFLOW_TRACKING_URI" not in os.environ:
        raise HardmodeError("This cluster's nodes have no MLFLOW_TRACKING_URI. Submit with --tracking-uri URL.")


def import_mlflow() -> Any:
    for name, value in (NO_OUTSIDE_CALLS | _QUIET | _IMPATIENT).items():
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
def open_store(existing: bool = False) -> Iterator[MlflowClient]:
    """Yield a client. While the block runs no other job sets up a SQLite store: two that do so at once crash."""
    if existing:
        require_store()
    require_reachable_store()
    mlflow = import_mlflow()
    uri = tracking_uri()
    is_sqlite = uri.startswith(SQLITE_PREFIX)
    try:
        with FileLock(f"{uri.removeprefix(SQLITE_PREFIX)}.lock") if is_sqlite else nullcontext():
            yield mlflow.MlflowClient(uri)
    except (mlflow.MlflowException, OSError) as error:
        if "error code 401" in str(error):
            raise HardmodeError(
                "The MLflow server refuses this MLFLOW_TRACKING_TOKEN. Set it to the server's."
            ) from error
        raise HardmodeError(f"The MLflow store refuses: {error}") from error


def find_run(client: MlflowClient, reference: str) -> str:
    """The id of a run that exists, from the id itself or `runs:/ID`."""
    from mlflow import MlflowException

    try:
        return str(client.get_run(reference.removeprefix("runs:/").partition("/")[0]).info.run_id)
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
