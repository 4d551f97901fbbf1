"""Nested state as a folder of `state.json` and `arrays.npz`. Reading one runs no code."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .errors import HardmodeError, require_readable

_ARRAY_KEY = "$array"
_SUMS_FILE = "checksums.json"


class DamagedState(HardmodeError):
    pass


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_state(folder: Path, state: Mapping[str, Any], version: int, files: Mapping[str, bytes] | None = None) -> None:
    """Write dicts, lists, JSON scalars and arrays. In the JSON, an array stands as {"$array": its name}.

    With further `files`, a list of checksums comes last, and a folder is whole only if it matches.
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

    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps({"format_version": version, "checked": files is not None, **state}, default=set_aside, indent=1)
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays)
    (folder / "state.json").write_text(text, encoding="utf-8")
    if files is not None:
        for name, content in files.items():
            (folder / name).write_bytes(content)
        sums = {name: _digest((folder / name).read_bytes()) for name in ("arrays.npz", "state.json", *files)}
        (folder / _SUMS_FILE).write_text(json.dumps(sums, indent=1), encoding="utf-8")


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
