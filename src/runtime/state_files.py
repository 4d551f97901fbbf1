"""Nested state as a folder of `state.json` and `arrays.npz`. Reading one runs no code."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .errors import HardmodeError, require_readable
from .files import write_files

_ARRAY_KEY = "$array"
_SUMS_FILE = "checksums.json"


class DamagedState(HardmodeError):
    pass


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_state(folder: Path, state: Mapping[str, Any], version: int) -> None:
    write_files(folder, state_files(state, version))


def state_files(state: Mapping[str, Any], version: int, others: Mapping[str, bytes] | None = None) -> dict[str, bytes]:
    """Files for dicts, lists, JSON scalars and arrays. In the JSON, an array stands as {"$array": its name}.

    With `others`, a list of checksums is added, and a folder is whole only if it matches.
    """
    arrays: dict[str, Any] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"Cannot store a {type(value).__name__}.")
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {_ARRAY_KEY: name}

    text = json.dumps({"format_version": version, "checked": others is not None, **state}, default=set_aside, indent=1)
    np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
    files = {"arrays.npz": packed.getvalue(), "state.json": text.encode(), **(others or {})}
    if others is not None:
        files[_SUMS_FILE] = json.dumps({name: _digest(content) for name, content in files.items()}, indent=1).encode()
    return files


def read_state(folder: Path, version: int) -> dict[str, Any]:
    """Read what `write_state` wrote, refusing a format newer than `version`."""
    try:
        with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
            state: dict[str, Any] = json.loads(
                (folder / "state.json").read_bytes(),
                object_hook=lambda entry: arrays[entry[_ARRAY_KEY]] if _ARRAY_KEY in entry else entry,
            )
        stored = state.pop("format_version")
        if state.pop("checked", False):
            for name, digest in json.loads((folder / _SUMS_FILE).read_bytes()).items():
                if _digest((folder / Path(name).name).read_bytes()) != digest:
                    raise ValueError(f"{name} does not match its checksum")
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise DamagedState(
            f"{folder} is not a whole checkpoint or model: {error}. Copy it again from its run."
        ) from error
    require_readable(folder, stored, version)
    return state
