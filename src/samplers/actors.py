"""Ray actors that run samplers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, cast
from warnings import warn

import ray

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError
from ..runtime.session import fetch
from .cases import CaseBatch, CaseRequest, CaseSampler, CaseSpace

LEAD = 2  # iterations between asking for cases and playing them
_REPLACEMENTS = 5

OnEvent = Callable[[str], object]


class SamplerActor:
    """Serves cases from chains that it keeps, and runs one-off sampling jobs."""

    def __init__(self, *sampler_arguments: Any) -> None:
        self._arguments = sampler_arguments

    @cached_property
    def _sampler(self) -> CaseSampler:
        return CaseSampler(*self._arguments)

    def draw(self, request: CaseRequest) -> tuple[CaseBatch, list[Array]]:
        """The chains travel with each answer, so that the reader can always start a replacement."""
        return self._sampler.draw(request), self._sampler.chains

    def run[Result](self, job: Callable[[], Result]) -> Result:
        return job()


def _start_actor(*arguments: object, restarts: int = 0) -> Any:
    # Reserving no CPU keeps a small machine from deadlock.
    options = ray.remote(num_cpus=0, max_restarts=restarts, max_task_retries=restarts, scheduling_strategy="SPREAD")
    return options(SamplerActor).remote(*arguments)


def run_on_actors[Result](jobs: Iterable[Callable[[], Result]], actor_count: int) -> Iterator[Result]:
    """Yield the jobs' results in order, with only a few in memory at a time."""
    actors = [_start_actor(restarts=_REPLACEMENTS) for _ in range(actor_count)]
    running: deque[Any] = deque()
    for index, job in enumerate(jobs):
        running.append(actors[index % actor_count].run.remote(job))
        if len(running) > 2 * actor_count:
            yield fetch(running.popleft(), "a sampler actor")
    while running:
        yield fetch(running.popleft(), "a sampler actor")


class _Source:
    """One sampler actor, and all that it takes to replace it without a change in what is served."""

    def __init__(self, space: CaseSpace, seed: tuple[int, ...], chains: list[Array] | None, on_event: OnEvent) -> None:
        self._space, self._seed, self.chains, self._on_event = space, seed, chains, on_event
        self._actor = _start_actor(space, seed, chains)
        self.pending: deque[tuple[CaseRequest, Any]] = deque()

    def request(self, request: CaseRequest) -> None:
        self.pending.append((request, self._actor.draw.remote(request)))

    def receive(self) -> CaseBatch:
        for _ in range(_REPLACEMENTS):
            try:
                batch, self.chains = fetch(self.pending[0][1], "a sampler actor")
            except ray.exceptions.RayActorError, ray.exceptions.ObjectLostError:
                self._on_event(f"Sampler actor {self._seed[-1] + 1} died, and was replaced.")
                self._actor = _start_actor(self._space, self._seed, self.chains)
                self.pending = deque((request, self._actor.draw.remote(request)) for request, _ in self.pending)
            else:
                self.pending.popleft()
                return cast(CaseBatch, batch)
        raise HardmodeError(f"A sampler actor died {_REPLACEMENTS} times in a row. Ray's logs say why.")


class CaseSupply:
    """Sampler actors that work `LEAD` requests ahead of their reader.

    Answers are read in order and seeded by (request seed, actor), so timing never changes what is served.
    """

    def __init__(self, space: CaseSpace, actor_count: int, seed: tuple[int, ...], on_event: OnEvent = warn) -> None:
        self._space, self._count, self._seed, self._on_event = space, actor_count, seed, on_event
        self._ready: deque[CaseBatch] = deque()
        self._start([None])

    def _start(self, chains: list[Any]) -> None:
        self._sources = [
            _Source(self._space, (*self._seed, index), chains[index % len(chains)], self._on_event)
            for index in range(self._count)
        ]

    def __len__(self) -> int:
        """Requests that are not yet done with."""
        return len(self._ready) + len(self._sources[0].pending)

    def request(self, request: CaseRequest) -> None:
        share = -(-request.count // self._count)
        for index, source in enumerate(self._sources):
            source.request(replace(request, count=share, seed=(*request.seed, index)))

    def _collect(self) -> None:
        self._ready.append(CaseBatch.join([source.receive() for source in self._sources]))

    def oldest(self) -> CaseBatch:
        """Return the answer to the oldest request, waiting if it is late."""
        if not self._ready:
            self._collect()
        return self._ready[0]

    def drop_oldest(self) -> None:
        self._ready.popleft()

    def get_state(self) -> dict[str, Any]:
        while self._sources[0].pending:
            self._collect()
        return {"ready": list(map(list, self._ready)), "chains": [source.chains for source in self._sources]}

    def set_state(self, state: dict[str, Any]) -> None:
        self._ready = deque(CaseBatch(*batch) for batch in state["ready"])
        self._start(state["chains"])

    def close(self) -> None:
        self._sources.clear()  # Ray ends an actor that nothing refers to; `ray.kill` would warn of its open requests
