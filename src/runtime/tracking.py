"""MLflow tracking: ./mlflow.db, unless MLFLOW_TRACKING_URI names another store."""

import logging
import os
import re
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit
from urllib.request import getproxies

from .errors import HardmodeError
from .local_store import SQLITE_PREFIX as SQLITE_PREFIX
from .local_store import LocalStore
from .processes import is_listening
from .store_failures import PatientClient, cause_of, when_not_busy
from .takeovers import protected_path

if TYPE_CHECKING:
    from mlflow import MlflowClient

NO_OUTSIDE_CALLS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_QUIET = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}
MODEL_ARTIFACT = "model"
NEEDS_SERVER = "HARDMODE_SUBMITTED"  # set in a submitted job, whose folder does not last
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}  # else 4 minutes


def local_store() -> LocalStore | None:
    """None if the runs go to a server, or to another kind of database."""
    store = LocalStore.at(os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE_PREFIX}mlflow.db")
    if store and (escape := re.search(r"\?|%[\dA-Fa-f]{2}", str(store.file))):  # the runs would go to another folder
        raise HardmodeError(
            f"MLflow misreads the '{escape[0]}' in {store.file.parent}. Rename it, or set MLFLOW_TRACKING_URI."
        )
    return store


def tracking_uri() -> str:
    return store.uri if (store := local_store()) else os.environ["MLFLOW_TRACKING_URI"]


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
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it prints each error that it then raises
    warnings.filterwarnings("ignore", ".*get_latest_versions", FutureWarning)  # MLflow's own call, for NAME/latest
    return mlflow


def require_store() -> None:
    """Reading must not leave an empty store behind."""
    if (store := local_store()) and not store.file.exists():
        raise HardmodeError(
            f"There are no runs at {store.uri}. Run this where you trained, or set MLFLOW_TRACKING_URI."
        )


@contextmanager
def open_store(existing: bool = False, writing: bool = False) -> Iterator[MlflowClient]:
    """Yield a client, which stays usable after the block. Within it, MLflow's errors become HardmodeErrors."""
    if existing:
        require_store()
    require_reachable_store()
    if (store := local_store()) and writing:
        store.require_writable()
    mlflow = import_mlflow()
    # MLflow remembers where a run's files are by its id alone, and a copied store has the same ids.
    mlflow.tracking._tracking_service.utils._artifact_repos_cache.clear()
    with worded_failures(), store.opened() if store else nullcontext(tracking_uri()) as uri:
        yield cast("MlflowClient", PatientClient(mlflow.MlflowClient(uri)))


@contextmanager
def worded_failures() -> Iterator[None]:
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except (import_mlflow().MlflowException, OSError, sqlite3.Error, SQLAlchemyError) as error:
        if "error code 401" in str(error):
            raise HardmodeError(
                "The MLflow server refuses this MLFLOW_TRACKING_TOKEN. Set it to the server's."
            ) from error
        raise HardmodeError(f"The MLflow store refuses: {cause_of(error)}") from error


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
        with open_store(existing=True) as client:
            from mlflow.artifacts import download_artifacts

            if source.startswith("runs:/"):
                run_id, _, path = source.removeprefix("runs:/").strip("/").partition("/")
                source = f"runs:/{run_id}/{protected_path(client, run_id, path)}"
            elif local_store():
                source = _model_location(client, source)
            uri = client.tracking_uri
            registry = os.environ.get("MLFLOW_REGISTRY_URI", uri)
            downloaded = when_not_busy(
                download_artifacts, source, dst_path=folder, tracking_uri=uri, registry_uri=registry
            )
        yield Path(downloaded)


def _model_location(client: MlflowClient, source: str) -> str:
    """MLflow would look the model up in the first `mlflow.db` that this process saw, whatever store it is given."""
    from mlflow.store.artifact.models_artifact_repo import ModelsArtifactRepository
    from mlflow.store.artifact.utils.models import get_model_name_and_version

    model, path = ModelsArtifactRepository.split_models_uri(source)
    name, *version = get_model_name_and_version(client, model)
    if version:
        return f"{client.get_model_version_download_uri(name, *version)}/{path}".rstrip("/")
    return f"{client.get_logged_model(name).artifact_location}/{path}".rstrip("/")
