"""Output that appears whole or not at all, and replaces nothing but earlier output of its own kind."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import HardmodeError

type Inputs = Iterable[str | Path | None]

_LONGEST_LINE = 1 << 28
_being_written: set[Path] = set()


@dataclass(frozen=True)
class Kind:
    """A kind of output. `recognises` may raise on a file of another kind."""

    name: str
    recognises: Callable[[Path], bool]


def first_line(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.readline(_LONGEST_LINE)


def json_lines(name: str, *keys: str) -> Kind:
    """JSON Lines whose records have just these keys. Any other key is somebody's addition."""
    return Kind(name, lambda file: json.loads(first_line(file)).keys() == set(keys))


PNG = Kind("a PNG picture", lambda file: first_line(file) == b"\x89PNG\r\n")
GIF = Kind("a GIF animation", lambda file: first_line(file).startswith(b"GIF8"))


def _require_replaceable(target: Path, kind: Kind, inputs: Inputs) -> None:
    if not target.exists():
        return
    if not target.is_file():
        raise HardmodeError(f"Cannot write {target}: it is not a regular file. Name a file.")
    for source in filter(None, inputs):
        if Path(source).exists() and target.samefile(source):
            raise HardmodeError(f"Cannot write {target}: it is an input of this command. Name another place.")
    with suppress(Exception):
        if not target.stat().st_size or kind.recognises(target):
            return
    raise HardmodeError(f"Cannot write {target}: it exists, and is not {kind.name}. Name another place, or delete it.")


def _folder_beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix=".hardmode-", dir=target.resolve().parent)
    except OSError as error:
        raise HardmodeError(f"Cannot write {target}: {error.strerror}. Name a folder that you can write to.") from error


@contextmanager
def staged(target: str | Path | None, kind: Kind, inputs: Inputs = ()) -> Iterator[Path | None]:
    """Yield a path to write to, and move it over `target` if the block ends well. Without a target, yield None."""
    if not target:
        yield None
        return
    target, place = Path(target), Path(target).resolve()
    if place in _being_written:
        raise HardmodeError(f"Two outputs both name {target}. Give them different files.")
    _require_replaceable(target, kind, inputs)
    _being_written.add(place)
    try:
        with _folder_beside(target) as folder:
            yield (draft := Path(folder, target.name))
            _require_replaceable(target, kind, ())  # it may have appeared meanwhile
            draft.replace(place)
    finally:
        _being_written.remove(place)


@contextmanager
def staged_folder(target: Path, kinds: Mapping[str, Kind], inputs: Inputs = ()) -> Iterator[Path]:
    """Yield a folder to fill, and move its files into `target` if the block ends well.

    `kinds` names every file that may be written. A `target` with content must hold the first of them, as an earlier
    output does. Its other files stay.
    """
    marker, sources = target / next(iter(kinds)), list(inputs)
    if target.exists() and not (target.is_dir() and (not any(target.iterdir()) or marker.is_file())):
        raise HardmodeError(f"Cannot write {target}: it holds something else. Name a new or empty folder.")
    for name, kind in kinds.items():
        _require_replaceable(target / name, kind, sources)
    with suppress(OSError):  # `_folder_beside` words the failure
        target.resolve().parent.mkdir(parents=True, exist_ok=True)
    with _folder_beside(target) as folder:
        yield Path(folder)
        target.mkdir(exist_ok=True)
        drafts = list(Path(folder).iterdir())
        for draft in drafts:
            _require_replaceable(target / draft.name, kinds[draft.name], ())
        for draft in drafts:
            draft.replace(target / draft.name)
