"""Cases as JSON, whatever a user's sampler makes them of."""

import json
from collections.abc import Mapping, Sequence, Set
from enum import Enum
from typing import Any

from ..runtime.errors import HardmodeError


def _as_data(value: Any) -> Any:
    match value:
        case Enum():
            return _as_data(value.value)
        case None | str() | int() | float():
            return value
        case _ if hasattr(value, "tolist"):  # arrays of any layout and type, and their scalars
            return _as_data(value.tolist())
        case Mapping():
            keys = (key if isinstance(key, str) else as_json(key) for key in value)
            return dict(zip(keys, map(_as_data, value.values()), strict=True))
        case Set():
            return sorted(map(_as_data, value), key=json.dumps)
        case Sequence():
            return list(map(_as_data, value))
    slots = (name for name in getattr(value, "__slots__", ()) if not name.startswith("_") and hasattr(value, name))
    attributes = getattr(value, "__dict__", None) or {name: getattr(value, name) for name in slots}
    return _as_data(attributes) if attributes else str(value)


def as_json(value: Any, sort_keys: bool = False) -> str:
    """Arrays, tuples and sets become lists, and objects their attributes."""
    try:
        return json.dumps(_as_data(value), sort_keys=sort_keys, separators=(",", ":"))
    except RecursionError:
        raise HardmodeError("A case refers to itself, so it cannot be written. Have cases.sampler give data.") from None
