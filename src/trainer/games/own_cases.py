"""The `cases` settings: the sampler behind a user's game."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ...runtime.arrays import Array
from ...runtime.errors import HardmodeError, require_whole, suggest
from ...runtime.imports import UsersFunction, shown
from ...samplers.cases import CaseSpace, top_percent
from ...samplers.levels import LevelSpace
from ...samplers.plain_spaces import LineupSpace, RangeSpace, SeedSpace
from ...samplers.rosters import MAX_HEROES, Roster
from ...samplers.win_models import load_win_model
from ..config import CasesConfig, Settings, Whole
from ..config_loading import validate
from ..secret_settings import resolved
from ..seeds import TRAINING_SEEDS

_MOST_SEEDS, _MOST_RANGES = 1_000_000, 1000
_PREFIX = "cases.settings."


class _LevelSettings(Settings):
    min_size: Whole = Field(default=10, ge=2, le=500)
    max_size: Whole = Field(default=40, ge=2, le=500)


class _LineupSettings(Settings):
    model: str | None = None
    heroes: Whole | None = Field(default=None, ge=1, le=MAX_HEROES)
    size: Whole = 5


class _SeedSettings(Settings):
    seeds: tuple[Annotated[Whole, Field(ge=0, lt=2**53)], ...] = Field(default=(), max_length=_MOST_SEEDS)
    count: Whole = Field(default=200, ge=1, le=_MOST_SEEDS)


def _levels(given: Mapping[str, Any]) -> CaseSpace:
    settings = validate(_LevelSettings, given, _PREFIX)
    if settings.min_size > settings.max_size:
        raise HardmodeError(f"{_PREFIX}min_size ({settings.min_size}) must not exceed max_size ({settings.max_size}).")
    return LevelSpace(settings.min_size, settings.max_size)


def _lineups(given: Mapping[str, Any], both: bool) -> CaseSpace:
    settings = validate(_LineupSettings, given, _PREFIX)
    if settings.model is not None and given.keys() == {"model"}:
        model = load_win_model(settings.model)
        return LineupSpace(model.roster, model.size, both, model)
    if settings.model is None and settings.heroes is not None:
        return LineupSpace(Roster.numbered(settings.heroes), settings.size, both)
    raise HardmodeError("cases.settings needs either `model`, a win model's folder, or `heroes` and `size`.")


def _seeds(given: Mapping[str, Any]) -> CaseSpace:
    settings = validate(_SeedSettings, given, _PREFIX)
    return SeedSpace(np.array(settings.seeds or range(settings.count)), TRAINING_SEEDS)


def _ranges(given: Mapping[str, Any]) -> CaseSpace:
    if not given:
        raise HardmodeError("cases.sampler=ranges needs cases.settings, such as {gravity: [5.0, 15.0]}.")
    require_whole("The number of ranges", len(given), 1, _MOST_RANGES)
    for name, ends in given.items():
        is_pair = isinstance(ends, list | tuple) and [type(end) in (int, float) for end in ends] == [True, True]
        if not (is_pair and np.isfinite(ends).all() and ends[0] <= ends[1]):
            raise HardmodeError(f"{_PREFIX}{name} must be [low, high], such as [0.001, 0.5], not {shown(ends)}.")
    return RangeSpace({name: (low, high) for name, (low, high) in given.items()})


_SAMPLERS = {
    "polyominoes": _levels,
    "teams": lambda given: _lineups(given, both=False),
    "matchups": lambda given: _lineups(given, both=True),
    "seeds": _seeds,
    "ranges": _ranges,
}


def _numbers(values: list[Any], source: str) -> Array:
    """One row for each value, which is a number, an array or a dict of numbers."""
    rows = []
    for value in values:
        try:
            rows.append(np.asarray(list(value.values()) if isinstance(value, Mapping) else value, float).ravel())
            if rows[-1].shape != rows[0].shape or not np.isfinite(rows[-1]).all():
                raise ValueError
        except TypeError, ValueError:
            raise HardmodeError(f"{source} {shown(value)}; every case needs equally many finite numbers.") from None
    return np.array(rows)


@dataclass(frozen=True)
class _DrawnSpace(CaseSpace):
    """A user's `draw(rng)`. A case is kept as the seed of its draw, so it may be any object."""

    draw: UsersFunction
    settings: Mapping[str, Any]

    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        return rng.integers(2**62, size=count)

    def features(self, cases: Array) -> Array:
        return _numbers(list(map(self.present, cases)), f"Set cases.features: '{self.draw.reference}' drew")

    def present(self, case: Array) -> Any:
        return self.draw(np.random.default_rng(int(case)), **self.settings)


def _measured(space: CaseSpace, function: UsersFunction, cases: Array) -> Array:
    values = [function(space.present(case)) for case in cases]
    return _numbers(values, f"{function.key} '{function.reference}' returned")


def hardest(space: CaseSpace, hardness: UsersFunction, count: int, rng: np.random.Generator) -> Array:
    """The hard set that `cases.hardness` gives."""
    plain = space.space if isinstance(space, _WithOwnFeatures) else space
    if isinstance(plain, SeedSpace):  # its uniform cases are those of training
        unseen = space.test_set(100 * count, rng)
        return unseen[np.argsort(-_measured(space, hardness, unseen)[:, 0], kind="stable")[:count]]
    return top_percent(space, lambda cases: _measured(space, hardness, cases)[:, 0], count, rng)


class _WithOwnFeatures(CaseSpace):
    """A space whose features are the user's function of a case. They need not be equal for twins, so it has none."""

    def __init__(self, space: CaseSpace, own_features: UsersFunction) -> None:
        self.space, self._own_features, self.steps_between_draws = space, own_features, space.steps_between_draws

    def features(self, cases: Array) -> Array:
        return _measured(self.space, self._own_features, cases)

    def hard_set(self, count: int, rng: np.random.Generator) -> Array | None:
        return self.space.hard_set(count, rng)

    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        return self.space.uniform(chains, count, rng)

    def start(self, rng: np.random.Generator) -> Array:
        return self.space.start(rng)

    def propose(self, cases: Array, rng: np.random.Generator) -> Array:
        return self.space.propose(cases, rng)

    def checked(self, cases: Any) -> Array:
        return self.space.checked(cases)

    def rerolled(self, cases: Array, rng: np.random.Generator) -> Array:
        return self.space.rerolled(cases, rng)

    def test_set(self, count: int, rng: np.random.Generator) -> Array:
        return self.space.test_set(count, rng)

    def present(self, case: Array) -> Any:
        return self.space.present(case)

    def picture(self, cases: Array) -> Array | None:
        return self.space.picture(cases)


def own_space(config: CasesConfig) -> CaseSpace | None:
    if config.sampler is None:
        return None
    settings = resolved(config.settings, "cases.settings")
    if config.sampler in _SAMPLERS:
        space = _SAMPLERS[config.sampler](settings)
    elif ":" in config.sampler:
        own = UsersFunction(config.sampler, "cases.sampler")
        is_space = isinstance(own.function, type) and issubclass(own.function, CaseSpace)
        space = own(**settings) if is_space else _DrawnSpace(own, settings)
    else:
        raise HardmodeError(
            f"Unknown cases.sampler '{config.sampler}'.{suggest(config.sampler, _SAMPLERS)} "
            f"It is one of {', '.join(_SAMPLERS)}, or module:callable."
        )
    return _WithOwnFeatures(space, UsersFunction(config.features, "cases.features")) if config.features else space
