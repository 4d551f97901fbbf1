"""MLflow writes absolute paths into its SQLite file. They are rewritten when the file turns up in another folder."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

ARTIFACTS = "mlruns"
SHARED_TAG = "hardmode.shared_artifacts"  # on a copied run whose files lie outside the folder, and so were not copied
_PATH_COLUMNS = (
    ("experiments", "artifact_location", "true"),
    ("runs", "artifact_uri", "true"),
    ("logged_models", "artifact_location", "true"),
    ("model_versions", "source", "true"),
    ("model_versions", "storage_location", "true"),
    ("trace_tags", "value", "key = 'mlflow.artifactLocation'"),
)


@contextmanager
def transaction(file: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        yield database


def _local_path(uri: str | None) -> Path | None:
    if uri and uri.startswith("file:"):
        return Path(url2pathname(urlsplit(uri).path))
    return Path(uri) if uri and uri.startswith("/") else None


def _tables(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}


def record_place(database: sqlite3.Connection, file: Path) -> None:
    database.execute("CREATE TABLE IF NOT EXISTS hardmode_place (file TEXT)")
    database.execute("DELETE FROM hardmode_place")
    database.execute("INSERT INTO hardmode_place VALUES (?)", (str(file),))


def _recorded_place(database: sqlite3.Connection) -> Path | None:
    if "hardmode_place" not in _tables(database):
        return None
    return next((Path(file) for (file,) in database.execute("SELECT file FROM hardmode_place")), None)


def rewrite_paths(database: sqlite3.Connection, moved: Callable[[str], str]) -> None:
    tables = _tables(database)
    for table, column, condition in (one for one in _PATH_COLUMNS if one[0] in tables):
        rows = database.execute(f"SELECT rowid, {column} FROM {table} WHERE {condition}").fetchall()
        changes = [(new, row) for row, old in rows if old and (new := moved(old)) != old]
        database.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", changes)


def follow_move(database: sqlite3.Connection, file: Path, is_writable: bool) -> None:
    """Point the paths in `database` at the files that lie around `file`."""
    if "runs" not in _tables(database):
        return
    recorded, folder = _recorded_place(database), file.parent
    roots = _artifact_roots(database, besides=folder / ARTIFACTS if recorded in (None, file) else None)
    homes = [recorded.parent] if recorded else [root.parent for root in roots if _was_home(root, roots[root], file)]
    moves = {home / ARTIFACTS: folder / ARTIFACTS for home in homes}
    moves |= {root: found for root in roots if root not in moves and (found := _find_root(root, roots[root], folder))}
    if recorded == file and all(old == new for old, new in moves.items()):
        return
    left_behind: set[Path] = set()
    if recorded is None:
        for root in roots.keys() & moves.keys():
            left_behind |= _gather_strays(root, moves[root], roots[root], is_writable)
    rewrite_paths(database, partial(_moved, moves=moves, homes=homes, folder=folder, left_behind=left_behind))
    originals = [recorded] if recorded else [home / file.name for home in homes]
    if any(original.exists() and not original.samefile(file) for original in originals):
        _mark_shared_runs(database, folder, moves)
    record_place(database, file)


def _artifact_roots(database: sqlite3.Connection, besides: Path | None) -> dict[Path, list[Path]]:
    """The `mlruns` folders that MLflow chose by itself, each with the folders of its runs, relative to it."""
    roots: dict[Path, list[Path]] = {}
    for experiment, uri in database.execute("SELECT experiment_id, artifact_location FROM experiments").fetchall():
        location = _local_path(uri)
        if location and location.parts[-2:] == (ARTIFACTS, str(experiment)) and location.parent != besides:
            runs = database.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", (experiment,))
            roots.setdefault(location.parent, []).extend(Path(location.name, run) for (run,) in runs)
    return roots


def _holds_any(root: Path, runs: list[Path]) -> bool:
    return any((root / run).is_dir() for run in runs)


def _was_home(root: Path, runs: list[Path], file: Path) -> bool:
    """Whether a store that records no place once lay beside `root`. Otherwise it was named from there."""
    came_along = _holds_any(file.with_name(ARTIFACTS), runs)
    has_nothing_to_lose = file.parent == Path.cwd() and not _holds_any(root, runs)
    original = root.with_name(file.name)
    return came_along or has_nothing_to_lose or (original.exists() and not original.samefile(file))


def _find_root(root: Path, runs: list[Path], folder: Path) -> Path | None:
    """MLflow's own choice is the current folder, which may be above the store's, or have moved without it."""
    places = [*folder.parents, *([] if root.exists() else [Path.cwd()])]
    roots = (place / ARTIFACTS for place in places)
    return next((found for found in roots if found.is_dir() and _holds_any(found, runs)), None)


def _gather_strays(old: Path, new: Path, runs: list[Path], is_writable: bool) -> set[Path]:
    """Copy in the runs that were written to the old place after a move. Return those that have to stay there."""
    strays = [run for run in runs if not (new / run).exists() and (old / run).is_dir()]
    if not is_writable:
        return {old / run for run in strays}
    for run in strays:
        (new / run).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".hardmode-", dir=(new / run).parent) as scratch:
            shutil.copytree(old / run, Path(scratch, run.name)).rename(new / run)
    return set()


def _moved(uri: str, moves: dict[Path, Path], homes: list[Path], folder: Path, left_behind: set[Path]) -> str:
    if (path := _local_path(uri)) is None or left_behind.intersection(path.parents):
        return uri
    for old, new in moves.items():
        if path.is_relative_to(old):
            return str(new / path.relative_to(old))
    for home in filter(path.is_relative_to, homes):  # a place of the user's choice, which may not have come along
        if (found := folder / path.relative_to(home)).exists() or not path.exists():
            return str(found)
    return uri


def _mark_shared_runs(database: sqlite3.Connection, folder: Path, moves: dict[Path, Path]) -> None:
    own = [folder, *(root.parent for root in moves.values())]
    for run, uri in database.execute("SELECT run_uuid, artifact_uri FROM runs").fetchall():
        path = _local_path(uri)
        if not (any(map(path.resolve().is_relative_to, own)) if path else uri.startswith("mlflow-artifacts:")):
            database.execute("REPLACE INTO tags (key, value, run_uuid) VALUES (?, 'true', ?)", (SHARED_TAG, run))
