"""Between a game's observations and the network's: one float32 row, laid out as `gymnasium.spaces.flatten` does."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import gymnasium as gym
import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, suggest
from ..runtime.imports import shown
from .actions import element_names
from .config import ObservationConfig

MAX_OBSERVATION_SIZE = 65_536
_LARGEST = np.finfo(np.float32).max
_MISFITS = (TypeError, ValueError, LookupError)


@dataclass(frozen=True)
class Part:
    """A Box or a set of categories, somewhere in an observation. Each category becomes a one-hot row."""

    path: Sequence[str | int]
    shape: Sequence[int]
    low: Array  # flat
    high: Array
    is_categorical: bool = False
    is_image: bool = False

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path)) or "observation"

    @cached_property
    def _offsets(self) -> Array:
        return np.cumsum(np.append(0, self.high - self.low + 1)).astype(np.int64)

    @cached_property
    def size(self) -> int:
        return int(self._offsets[-1]) if self.is_categorical else len(self.low)

    def pick(self, observations: Sequence[Any]) -> Sequence[Any]:
        for key in self.path:
            observations = [observation[key] for observation in observations]
        return observations

    def encode(self, values: Any, check_bounds: bool) -> Array:
        """Raises ValueError or TypeError unless each of `values` fits."""
        array = np.asarray(values, np.float32)
        if array.shape[1:] != tuple(self.shape):
            raise ValueError(f"has the shape {array.shape[1:]}, but its space has {tuple(self.shape)}")
        flat = array.reshape(len(array), -1)
        fits = (flat >= self.low) & (flat <= self.high) if check_bounds or self.is_categorical else np.isfinite(flat)
        if not (fits & (flat == np.floor(flat)) if self.is_categorical else fits).all():
            raise ValueError(self._fault(flat, fits))
        if not self.is_categorical:
            return flat
        flags = np.zeros((len(flat), self.size), np.float32)
        flags[np.arange(len(flat))[:, None], (flat - self.low).astype(np.int64) + self._offsets[:-1]] = 1
        return flags

    def _fault(self, flat: Array, fits: Array) -> str:
        if fits.all():
            return "must be whole"
        row, at = np.argwhere(~fits)[0]
        found = f"holds {flat[row, at]:g}" + (f" at position {at}" if self.shape else "")
        if not np.isfinite(flat[row, at]):
            return found
        remedy = "" if self.is_categorical else "; widen the space, or set observations.check_bounds=false"
        return f"{found}, outside its space's {self.low[at]:g} to {self.high[at]:g}{remedy}"


def _parts(space: gym.Space[Any], path: tuple[str | int, ...], owner: str) -> Iterator[Part]:
    def part(low: Any, high: Any, **kind: bool) -> Part:
        shape = space.shape or ()
        ends = (np.broadcast_to(end, shape).astype(float).clip(-_LARGEST, _LARGEST) for end in (low, high))
        return Part(path, shape, *(np.ravel(end).astype(np.float32) for end in ends), **kind)  # type: ignore[arg-type]

    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        for key, inner in space.items() if isinstance(space, gym.spaces.Dict) else enumerate(space):
            yield from _parts(inner, (*path, key), owner)
    elif isinstance(space, gym.spaces.Box):
        yield part(space.low, space.high, is_image=space.dtype == np.uint8 and len(space.shape) == 3)
    elif isinstance(space, gym.spaces.MultiBinary):
        yield part(0, 1)
    elif isinstance(space, gym.spaces.Discrete):
        yield part(space.start, int(space.start) + int(space.n) - 1, is_categorical=True)
    elif isinstance(space, gym.spaces.MultiDiscrete):
        yield part(space.start, np.sum([space.start, space.nvec], axis=0) - 1, is_categorical=True)
    else:
        place, remedy = (f" in '{path[0]}'", f", or set observations.ignore=[{path[0]}]") if path else ("", "")
        raise HardmodeError(
            f"{owner} has a {type(space).__name__} observation space{place}, which is not supported. "
            f"Use Box, Discrete, MultiDiscrete or MultiBinary, alone or in a Dict{remedy}."
        )


class ObservationLayout:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        ends = np.cumsum([part.size for part in parts]).tolist()
        self.spans = [slice(end - part.size, end) for part, end in zip(parts, ends, strict=True)]
        self.size: int = ends[-1] if ends else 0

    @classmethod
    def of(cls, space: gym.Space[Any], settings: ObservationConfig, owner: str = "The game") -> Self:
        entries = dict(space.items()) if isinstance(space, gym.spaces.Dict) else {}
        for key in settings.ignore:
            if entries.pop(key, None) is None:
                raise HardmodeError(f"observations.ignore: the game has no entry '{key}'.{suggest(key, entries)}")
        seen = gym.spaces.Dict(list(entries.items())) if settings.ignore else space
        layout = cls(list(_parts(seen, (), owner)))
        if not 0 < layout.size <= MAX_OBSERVATION_SIZE:
            raise HardmodeError(
                f"{owner} has observations of {layout.size:,} numbers. They must have 1 to {MAX_OBSERVATION_SIZE:,}."
            )
        taken = np.zeros(layout.size, bool)
        for name, (start, stop) in settings.groups.items():
            if not 0 <= start < stop <= layout.size or taken[start:stop].any():
                raise HardmodeError(f"observations.groups.{name} must lie in 0 to {layout.size}, apart from the rest.")
            taken[start:stop] = True
        return layout

    @classmethod
    def read(cls, description: list[dict[str, Any]]) -> Self:
        return cls([Part(**part) for part in description])

    def describe(self) -> list[dict[str, Any]]:
        return list(map(asdict, self.parts))

    @property
    def names(self) -> list[str]:
        return [
            name
            for part in self.parts
            for name in element_names(part.name, (part.size,) if part.shape or part.is_categorical else ())
        ]

    def flatten(self, observations: Sequence[Any], check_bounds: bool = False) -> Array:
        """Raises ValueError, with words that follow "an observation", for the first one that does not fit."""
        rows = []
        for part in self.parts:
            try:
                rows.append(part.encode(part.pick(observations), check_bounds))
            except _MISFITS:
                raise ValueError(_first_fault(part, observations, check_bounds)) from None
        return rows[0] if len(rows) == 1 else np.hstack(rows)


def _first_fault(part: Part, observations: Sequence[Any], check_bounds: bool) -> str:
    for observation in observations:
        try:
            (value,) = part.pick([observation])
            np.asarray(value, np.float32)
        except _MISFITS:
            return f"{shown(observation)}, which lacks the numbers of '{part.name}'"
        try:
            part.encode([value], check_bounds)
        except ValueError as error:
            return f"whose '{part.name}' {error}" if part.path else f"that {error}"
    return "list that is empty"
