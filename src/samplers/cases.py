"""Cases, which episodes start from, and the sampler that draws them where an agent is weak."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ..runtime.arrays import Array
from .tilted import metropolis

_CHAINS = 128


class CaseSpace(ABC):
    """A kind of case. A batch of cases is one array whose first axis counts them.

    The defaults suit a space whose `uniform` draws independent cases and ignores `chains`.
    """

    steps_between_draws = 8  # of a tilted chain

    @abstractmethod
    def uniform(self, chains: Array, count: int, rng: np.random.Generator) -> Array:
        """Return `count` uniform cases, advancing `chains` in place as needed."""

    @abstractmethod
    def features(self, cases: Array) -> Array:
        """Return cheap numbers (count, features) from which a model can predict success."""

    def start(self, rng: np.random.Generator) -> Array:
        """Return a batch of burnt-in chains, one case each, that covers the space evenly."""
        return self.uniform(np.empty(0), _CHAINS, rng)

    def propose(self, cases: Array, rng: np.random.Generator) -> Array:
        """Return a neighbour of each case. The proposal must be symmetric."""
        return self.uniform(cases, len(cases), rng)

    def test_set(self, count: int, rng: np.random.Generator) -> Array:
        """Return independent uniform cases."""
        return self.uniform(self.start(rng), count, rng)

    def hard_set(self, count: int, rng: np.random.Generator) -> Array | None:
        """Return cases that are hard by a measure that does not depend on any agent, if there is one."""
        return None

    def twins(self, cases: Array, rng: np.random.Generator) -> Array:
        """Return for each case a uniform one of its symmetric forms, which have its features and its chance."""
        return cases

    def rerolled(self, cases: Array, rng: np.random.Generator) -> Array:
        """Return the same cases with other luck, where a case holds its own dice."""
        return cases

    def checked(self, cases: Any) -> Array:
        """Return stored cases, or raise HardmodeError if `propose` and `features` could not trust them."""
        return np.asarray(cases)

    def present(self, case: Array) -> Any:
        """Return one case as a game takes it."""
        return case.copy()

    def picture(self, cases: Array) -> Array | None:
        """Return an RGB picture of a few cases, if they have a look."""
        return None


def top_percent(space: CaseSpace, hardness: Callable[[Array], Array], count: int, rng: np.random.Generator) -> Array:
    """The `count` hardest among 100 times as many uniform cases; ties go to the earlier draw."""
    chains = space.start(rng)
    kept, measures = chains[:0], np.empty(0)
    for _ in range(100):
        drawn = space.uniform(chains, count, rng)
        kept, measures = np.concatenate([kept, drawn]), np.concatenate([measures, hardness(drawn)])
        hardest = np.argsort(-measures, kind="stable")[:count]
        kept, measures = kept[hardest], measures[hardest]
    return rng.permutation(kept)


WeightKind = Literal["learnability", "hardest"]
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

    kind: WeightKind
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

    def __init__(self, space: CaseSpace, seed: tuple[int, ...], chains: list[Array] | None = None) -> None:
        rng = np.random.default_rng(seed)
        self._space = space
        self.chains = [space.checked(one).copy() for one in chains] if chains else [space.start(rng), space.start(rng)]
        self._uniform_chains, self._tilted_chains = self.chains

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
            metropolis(self._tilted_chains, self._space.propose, log_weight, self._space.steps_between_draws, rng)
            rounds.append(self._tilted_chains.copy())
        # Chains move slowly, and without twins the agent would learn their present cases by heart.
        return self._space.twins(rng.permutation(np.concatenate(rounds))[:count], rng)
