"""An open MLflow run."""

import platform
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from .. import __version__
from .courier import Courier, Write
from .errors import HardmodeError
from .files import write_files
from .relocation import SHARED_TAG
from .store_failures import FULL_DISK, cause_of, is_full_disk
from .store_names import model_name, require_experiment_name
from .takeovers import WRITER_TAG, Claim, TakenOver, protected_path
from .tracking import flatten, local_store, open_store, worded_failures

if TYPE_CHECKING:
    from mlflow import MlflowClient

_PACKAGES = ("ray", "torch", "gymnasium", "mlflow", "numba", "numpy", "shap")
_FLUSH_SECONDS = 5
_PATIENCE_AFTER_INTERRUPT = 30
_LONGEST_KEY, _LONGEST_PARAM = 250, 6000
_UNSAFE_IN_KEYS = re.compile(r"[^\w. -]")
_TRAINING_KIND = {"mlflow.experimentKind": "custom_model_development"}


class Run:
    """As a context manager it ends as FINISHED, KILLED or FAILED, with everything written."""

    def __init__(self, client: MlflowClient, run_id: str, experiment_id: str) -> None:
        self.client, self.id, self.experiment_id = client, run_id, experiment_id
        self.claim = Claim(client, run_id)
        self.courier = Courier()
        self.patience = 60.0  # seconds to wait, at the end, for a store that is down
        self.rescue: Callable[[], str] = lambda: ""  # saves what it can if the store stays down, and says where
        self._metrics: list[Any] = []
        self._flushed_at = time.monotonic()
        self._stored_until: dict[str, int] = {}
        self._last_stored: set[tuple[str, int, float | None]] = set()

    @classmethod
    def create(
        cls, experiment: str, name: str, settings: Mapping[str, Any], tags: Mapping[str, str] | None = None
    ) -> Run:
        require_experiment_name(experiment)
        with open_store(writing=True) as client:
            from mlflow.entities import Param

            experiment_id = _active_experiment(client, experiment)
            versions = {package: version(package) for package in _PACKAGES}
            versions |= {"hardmode": __version__, "python": platform.python_version()}
            tags = {f"version.{package}": number for package, number in versions.items()} | dict(tags or {})
            run_id = client.create_run(experiment_id, run_name=name, tags=tags).info.run_id
            values = {_UNSAFE_IN_KEYS.sub("_", key)[:_LONGEST_KEY]: str(one) for key, one in flatten(settings).items()}
            client.log_batch(run_id, params=[Param(key, value[:_LONGEST_PARAM]) for key, value in values.items()])
            return cls(client, run_id, experiment_id)

    @classmethod
    def reopen(cls, run_id: str) -> Run:
        with open_store(existing=True, writing=True) as client:
            if (stored := client.get_run(run_id)).info.lifecycle_stage != "active":
                raise HardmodeError(f"Run {run_id} was deleted. Restore it in the MLflow UI, under State: Deleted.")
            if SHARED_TAG in stored.data.tags and (store := local_store()):
                store.unshare(run_id, stored.info.artifact_uri)
            return cls(client, run_id, stored.info.experiment_id)

    def send(self, write: Write, undo: Write | None = None, name: str | None = None) -> None:
        """Queue a write, which is made only while this job has the run.

        `undo` follows if another job took the run over while the write was under way. `name` is the courier's.
        """
        has_begun = False

        def checked() -> None:
            nonlocal has_begun
            try:
                self.claim.require_own()
                has_begun = True
                write()
                if undo is not None:
                    self.claim.require_own()
            except TakenOver:
                if has_begun and undo is not None:
                    undo()
                raise

        self.courier.send(checked, name)

    @worded_failures()
    def skip_stored_steps(self, before: int) -> None:
        """A resumed run plays again what followed its checkpoint. Keep those points from appearing twice.

        From step `before` on, a point with another value still counts: it is the result.
        """
        for key in self.client.get_run(self.id).data.metrics:
            last = max(self.client.get_metric_history(self.id, key), key=lambda point: (point.step, point.timestamp))
            self._stored_until[key] = min(last.step, before - 1)
            self._last_stored.add((key, last.step, last.value))

    def log_metrics(self, metrics: Mapping[str, float | None], step: int) -> None:
        """Record the values that are not None. Writes are batched, because each costs a transaction."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        new = {
            key: value
            for key, value in metrics.items()
            if step > self._stored_until.get(key, -1) and (key, step, value) not in self._last_stored
        }
        self._metrics += [Metric(key, float(value), now, step) for key, value in new.items() if value is not None]
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self.flush()
            self._raise_refusal()

    def flush(self) -> None:
        if self._metrics:
            self.send(partial(self.client.log_batch, self.id, metrics=self._metrics))
        self._metrics, self._flushed_at = [], time.monotonic()

    def set_tag(self, key: str, value: object) -> None:
        self.send(partial(self.client.set_tag, self.id, key, value))

    def log_files(self, path: str, files: Mapping[str, bytes]) -> None:
        def write() -> None:
            if self.claim.folder:
                self.upload(f"{self.claim.folder}{path}".rstrip("/"), files)
            self.upload(path, files)

        self.send(write, undo=partial(self.restore_files, path, list(files)))

    def upload(self, path: str, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), files)
            self.client.log_artifacts(self.id, folder, path or None)

    def restore_files(self, path: str, names: list[str]) -> None:
        """Put back what a later job had stored under these names, before this one wrote over it."""
        for file in (PurePosixPath(path, name) for name in names):
            if (copy := protected_path(self.client, self.id, str(file))) != str(file):
                with tempfile.TemporaryDirectory() as scratch:
                    content = Path(self.client.download_artifacts(self.id, copy, scratch)).read_bytes()
                self.upload("", {str(file): content})

    def register(self, name: str, path: str) -> None:
        """Make the model at `path` the next version of `name` in the registry, unless it is one already."""
        name, mark = model_name(name), {WRITER_TAG: self.claim.job}
        versions = partial(self.client.search_model_versions, f"run_id = '{self.id}'")

        def add_version() -> None:
            _unless_it_exists(partial(self.client.create_registered_model, name))
            source = f"{self.client.get_run(self.id).info.artifact_uri}/{self.claim.folder}{path}"
            if all(one.source != source for one in versions()):
                self.client.create_model_version(name, source, self.id, tags=mark, await_creation_for=0)

        def withdraw() -> None:
            for one in versions():
                if one.tags.get(WRITER_TAG) == self.claim.job:
                    self.client.delete_model_version(one.name, one.version)

        self.send(add_version, undo=withdraw)

    def _raise_refusal(self) -> None:
        try:
            self.courier.raise_refusal()
        except TakenOver:
            raise
        except Exception as error:
            raise HardmodeError(f"The tracking store refused a write to run {self.id}: {cause_of(error)}") from error

    def __enter__(self) -> Run:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _traceback: object) -> None:
        status = "FINISHED" if kind is None else "FAILED" if issubclass(kind, Exception) else "KILLED"
        patience = min(self.patience, _PATIENCE_AFTER_INTERRUPT) if status == "KILLED" else self.patience
        is_stored, rescued = False, ""
        self.flush()
        try:
            if self.courier.wait(patience):
                self._raise_refusal()
                is_stored = True
        except TakenOver:
            self.rescue = lambda: ""  # the run goes on elsewhere
            raise
        finally:
            trouble = self.courier.trouble
            self.send(partial(self.claim.end, status if is_stored else "FAILED"), undo=self.claim.restore_status)
            if not is_stored:
                rescued = self.rescue()
            if trouble is None:
                self.courier.wait(patience)
            self.courier.close()
        if not is_stored:
            message = f"The tracking store took no writes for {patience:g} s, so run {self.id} lacks its end. "
            message += f"{FULL_DISK} {rescued}" if trouble and is_full_disk(trouble) else rescued
            if error is None:
                raise HardmodeError(message)
            error.add_note(message)


def _active_experiment(client: Any, name: str) -> str:
    """A deleted experiment keeps its name, and takes no runs. It stays deleted, under another."""
    if (found := client.get_experiment_by_name(name)) is not None and found.lifecycle_stage != "active":
        client.restore_experiment(found.experiment_id)
        client.rename_experiment(found.experiment_id, f"{name} (deleted {found.experiment_id})")
        client.delete_experiment(found.experiment_id)
    if found is None or found.lifecycle_stage != "active":
        _unless_it_exists(partial(client.create_experiment, name, tags=_TRAINING_KIND))
        if store := local_store():
            store.keep_artifacts_beside(client.get_experiment_by_name(name).experiment_id)
    return str(client.get_experiment_by_name(name).experiment_id)


def _unless_it_exists(create: Callable[[], object]) -> None:
    """Another job may be creating the same thing."""
    from mlflow import MlflowException

    try:
        create()
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
