"""Small files and folders, read and written whole."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .errors import HardmodeError

MAX_FILE_BYTES = 4 << 30


def require_size(name: object, size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise HardmodeError(f"{name} holds more than the limit of {limit >> 20:,} MB. Give a smaller one.")


def stamped(file: str) -> tuple[Path, int]:
    """A cache's key for what was read from a file."""
    path = Path(file).resolve()
    return path, path.stat().st_mtime_ns if path.exists() else 0


def read_json_lines(file: Path, key: str) -> Iterator[list[Any]]:
    """Yield the list under `key` in each line."""
    number = 0
    try:
        require_size(file, file.stat().st_size)
        with file.open(encoding="utf-8-sig") as lines:
            for line in lines:
                number += 1
                if line.strip():
                    yield list(json.loads(line)[key])
    except HardmodeError:
        raise
    except OSError as error:
        raise HardmodeError(f"Cannot read {file}: {error.strerror}. Name a JSON Lines file.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise HardmodeError(f'{file}: line {max(1, number)} must be UTF-8 JSON like {{"{key}": [...]}}.') from error


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def read_files(folder: Path) -> dict[str, bytes]:
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
