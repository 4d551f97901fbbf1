"""A store that is a SQLite file, with its artifacts beside it."""

import atexit
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from filelock import FileLock

from .errors import HardmodeError
from .relocation import ARTIFACTS, SHARED_TAG, follow_move, record_place, rewrite_paths, transaction

SQLITE_PREFIX = "sqlite:///"
_UNSHARED_ARTIFACTS = "mlruns-copied"  # `mlruns` may be a link to the shared place


@dataclass(frozen=True)
class LocalStore:
    file: Path
    options: str = ""

    @classmethod
    def at(cls, uri: str) -> Self | None:
        """None if `uri` names another kind of store."""
        if not uri.startswith(SQLITE_PREFIX) or uri.startswith((f"{SQLITE_PREFIX}:memory:", f"{SQLITE_PREFIX}file:")):
            return None
        path, mark, options = uri.removeprefix(SQLITE_PREFIX).partition("?")
        return cls(Path(unquote(path)).resolve(), mark + options)

    @property
    def uri(self) -> str:
        return f"{SQLITE_PREFIX}{self.file}{self.options}"

    @property
    def artifacts(self) -> Path:
        return self.file.parent / ARTIFACTS

    @property
    def is_writable(self) -> bool:
        return all(os.access(path, os.W_OK) for path in (self.file, self.file.parent) if path.exists())

    def require_writable(self) -> None:
        if not self.is_writable:
            raise HardmodeError(
                f"The store {self.file} is read-only. Work in a copy of its folder, or set MLFLOW_TRACKING_URI."
            )

    @contextmanager
    def opened(self) -> Iterator[str]:
        """Yield the address for MLflow. While the block runs no other job sets the store up: two at once crash."""
        if self.file.exists() and not self.is_writable:
            yield f"{SQLITE_PREFIX}{_readable_copy(self.file, self.file.stat().st_mtime_ns)}"
            return
        self.require_writable()
        with FileLock(f"{self.file}.lock"):
            if not self.file.exists():
                self._create()
            with transaction(self.file) as database:
                follow_move(database, self.file, is_writable=True)
            yield self.uri

    def _create(self) -> None:
        """MLflow cannot open a store that a full disk or Ctrl-C left half made, so it is made under another name."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        with tempfile.TemporaryDirectory(prefix=".hardmode-", dir=self.file.parent) as scratch:
            draft = Path(scratch, self.file.name)
            SqlAlchemyStore(f"{SQLITE_PREFIX}{draft}", str(self.artifacts)).engine.dispose()
            with transaction(draft) as database:
                record_place(database, self.file)
            draft.rename(self.file)

    def keep_artifacts_beside(self, experiment_id: str) -> None:
        """MLflow would put a new experiment's artifacts in the current folder, wherever the store is."""
        with transaction(self.file) as database:
            change = "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?"
            database.execute(change, (str(self.artifacts / experiment_id), experiment_id))

    def unshare(self, run_id: str, shared: str) -> None:
        """Give a copied run files of its own, so that going on with it leaves the original's as they are."""
        from mlflow.artifacts import download_artifacts

        own = self.file.parent / _UNSHARED_ARTIFACTS / run_id
        download_artifacts(run_id=run_id, dst_path=str(own), tracking_uri=self.uri)
        with transaction(self.file) as database:
            rewrite_paths(database, lambda uri: f"{own}{uri.removeprefix(shared)}" if uri.startswith(shared) else uri)
            database.execute("DELETE FROM tags WHERE key = ? AND run_uuid = ?", (SHARED_TAG, run_id))


@cache
def _readable_copy(file: Path, _changed_at: int) -> Path:
    """The paths in a read-only store cannot be rewritten, so MLflow reads a copy that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="hardmode-store-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = Path(folder, file.name)
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as stored, transaction(copy) as database:
        stored.backup(database)
        follow_move(database, file, is_writable=False)
    return copy
