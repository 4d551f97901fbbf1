"""Ray actors that run samplers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import ray

from ..runtime.session import fetch
from .cases import CaseBatch, CaseRequest, CaseSampler, CaseSpace

Result = TypeVar("Result")

LEAD = 2  # iterations between asking for cases and playing them


class SamplerActor:
    """Serves cases from chains that it keeps, and runs one-off sampling jobs."""

    def __init__(self, space: CaseSpace | None = None, seed: tuple[int, ...] = ()) -> None:
        self._sampler = None if space is None else CaseSampler(space, seed)

    def draw(self, request: CaseRequest) -> CaseBatch:
        assert self._sampler is not None
        return self._sampler.draw(request)

    def run(self, job: Callable[[], Result]) -> Result:
        return job()


def _start_actor(*arguments: object) -> Any:
    # Reserving no CPU keeps a small machine from deadlock; a restarted actor burns in new chains.
    options = ray.remote(num_cpus=0, max_restarts=3, max_task_retries=3, scheduling_strategy="SPREAD")
    return options(SamplerActor).remote(*arguments)


def run_on_actors(jobs: Iterable[Callable[[], Result]], actor_count: int) -> Iterator[Result]:
    """Yield the jobs' results in order, with only a few in memory at a time."""
    actors = [_start_actor() for _ in range(actor_count)]
    running: deque[Any] = deque()
    for index, job in enumerate(jobs):
        running.append(actors[index % actor_count].run.remote(job))
        if len(running) > 2 * actor_count:
            yield fetch(running.popleft(), "a sampler actor")
    while running:
        yield fetch(running.popleft(), "a sampler actor")


class CaseSupply:
    """Sampler actors that work `LEAD` requests ahead of their reader.

    Answers are read in order and seeded by (request seed, actor), so timing never changes what is served.
    """

    def __init__(self, space: CaseSpace, actor_count: int, seed: tuple[int, ...]) -> None:
        self._actors = [_start_actor(space, (*seed, index)) for index in range(actor_count)]
        self._pending: deque[list[Any]] = deque()

    def request(self, request: CaseRequest) -> None:
        share = -(-request.count // len(self._actors))
        self._pending.append(
            [
                actor.draw.remote(replace(request, count=share, seed=(*request.seed, index)))
                for index, actor in enumerate(self._actors)
            ]
        )

    def receive(self) -> CaseBatch:
        """Return the answer to the oldest request, waiting if it is late."""
        return CaseBatch.join(fetch(self._pending.popleft(), "the sampler actors"))

    def close(self) -> None:
        self._pending.clear()
        self._actors.clear()  # Ray ends an actor that nothing refers to; `ray.kill` would warn of its open requests
