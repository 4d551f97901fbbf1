"""Cases, which episodes start from, and the sampler that draws them where an agent is weak."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np

from ..runtime.arrays import Array
from .tilted import metropolis

_STEPS_BETWEEN_DRAWS = 8


class CaseSpace(Protocol):
    """A kind of case. A batch of cases is one array whose first axis counts them."""

    @property
    def feature_names(self) -> tuple[str, ...]: ...

    def start(self, rng: np.random.Generator) -> Array:
        """Return a batch of burnt-in chains, one case each, that covers the space evenly."""

    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        """Return `count` uniform cases, advancing `chains` in place as needed."""

    def propose(self, cases: Array, rng: np.random.Generator) -> Array:
        """Return a neighbour of each case. The proposal must be symmetric."""

    def features(self, cases: Array) -> Array:
        """Return cheap numbers (count, features) from which a model can predict success."""

    def test_set(self, count: int, rng: np.random.Generator) -> Array:
        """Return independent uniform cases."""

    def hard_set(self, count: int, rng: np.random.Generator) -> Array:
        """Return cases that are hard by a measure that does not depend on any agent."""

    def picture(self, cases: Array) -> Array | None:
        """Return an RGB picture of a few cases, if they have a look."""


Odds = Callable[[Array], Array]  # from cases' features to the agent's log-odds of success


@dataclass(frozen=True)
class LinearOdds:
    slopes: Array
    intercept: float

    def __call__(self, features: Array) -> Array:
        return np.asarray(features @ self.slopes + self.intercept)


@dataclass(frozen=True)
class CaseWeight:
    """How much a case is wanted, from its success chance p.

    The weight is (p(1 − p))^strength for `learnability`, and (1 − p)^strength for `hardest`.
    """

    kind: Literal["learnability", "hardest"]
    odds: Odds
    strength: float

    def log_weight(self, features: Array) -> Array:
        log_odds = self.odds(features)
        log_failure = -np.logaddexp(0, log_odds)
        log_base: Array = 2 * log_failure + log_odds if self.kind == "learnability" else log_failure
        return self.strength * log_base


@dataclass(frozen=True)
class CaseRequest:
    count: int
    seed: tuple[int, ...]
    weight: CaseWeight | None = None  # None asks for uniform cases only
    uniform_share: float = 0.5


class CaseBatch(NamedTuple):
    cases: Array
    features: Array
    tilted: Array  # False for uniform cases

    @classmethod
    def join(cls, batches: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(column[rows] for column in self))


class CaseSampler:
    """Keeps uniform and tilted chains between requests, so that the tilted ones follow a moving weight."""

    def __init__(self, space: CaseSpace, seed: tuple[int, ...]) -> None:
        rng = np.random.default_rng(seed)
        self._space = space
        self._uniform_chains = space.start(rng)
        self._tilted_chains = space.start(rng)

    def draw(self, request: CaseRequest) -> CaseBatch:
        """Return the requested mix in random order."""
        rng = np.random.default_rng(request.seed)
        tilted_count = 0 if request.weight is None else round(request.count * (1 - request.uniform_share))
        cases = self._space.uniform(self._uniform_chains, request.count - tilted_count, rng)
        if request.weight is not None and tilted_count:
            cases = np.concatenate([self._draw_tilted(request.weight, tilted_count, rng), cases])
        batch = CaseBatch(cases, self._space.features(cases), np.arange(request.count) < tilted_count)
        return batch.take(rng.permutation(request.count))

    def _draw_tilted(self, weight: CaseWeight, count: int, rng: np.random.Generator) -> Array:
        def log_weight(cases: Array) -> Array:
            return weight.log_weight(self._space.features(cases))

        rounds = []
        for _ in range(0, count, len(self._tilted_chains)):
            metropolis(self._tilted_chains, self._space.propose, log_weight, _STEPS_BETWEEN_DRAWS, rng)
            rounds.append(self._tilted_chains.copy())
        return rng.permutation(np.concatenate(rounds))[:count]
