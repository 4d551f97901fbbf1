"""Output that appears whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import HardmodeError


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to write to, and move it over `target` if the block ends well."""
    if target.exists() and not target.is_file():
        raise HardmodeError(f"Cannot write {target}: it is not a regular file. Name a file.")
    destination = target.resolve()
    try:
        folder = tempfile.TemporaryDirectory(prefix=".hardmode-", dir=destination.parent)
    except OSError as error:
        raise HardmodeError(f"Cannot write {target}: {error.strerror}. Name a folder that you can write to.") from error
    with folder:
        draft = Path(folder.name, target.name)
        yield draft
        draft.replace(destination)
