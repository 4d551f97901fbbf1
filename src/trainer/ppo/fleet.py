"""Gets every share of the games played, whichever runners are alive."""

from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller
from typing import Any

from ...runtime.arrays import Array
from .rollout import Episodes, Rollout, RolloutPlan, Snapshot, join_samples


class Fleet:
    """While a runner is dead, the others or the driver play its share. Ray restarts it wherever there is room."""

    def __init__(self, group: Any, runners: int, on_event: Callable[[str], None]) -> None:
        self._group, self._on_event = group, on_event
        self._runners = set(range(1, runners + 1))
        self._alive = set(self._runners)
        self.snapshots: list[Snapshot | None] = [None] * max(1, runners)

    def _living_runners(self) -> list[int]:
        alive = set(self._group.healthy_worker_ids()) if self._runners else set()
        for runner in sorted(alive ^ self._alive):
            self._on_event(f"Runner {runner} {'is back' if runner in alive else 'died; the others play its games'}.")
        self._alive = alive
        return sorted(alive)

    def play(self, plan: RolloutPlan, weights: dict[str, Array]) -> Rollout:
        count = len(self.snapshots)
        plans = [
            replace(
                plan, share=share, snapshot=snapshot, cases=plan.cases and plan.cases.take(slice(share, None, count))
            )
            for share, snapshot in enumerate(self.snapshots)
        ]
        played: dict[int, Rollout] = {}
        while waiting := [one for one in plans if one.share not in played]:
            for answer in self._ask(waiting, weights):
                if isinstance(answer, Exception):
                    raise answer
                played |= answer
        rollouts = [played[share] for share in range(count)]
        self.snapshots = [one.snapshot for one in rollouts]
        if count == 1:
            return rollouts[0]
        return Rollout(
            join_samples([one.samples for one in rollouts]), Episodes.join([one.episodes for one in rollouts])
        )

    def _ask(self, plans: list[RolloutPlan], weights: dict[str, Array]) -> list[Any]:
        if not (alive := self._living_runners()):
            return [self._group.local_env_runner.sample_each(weights, plans)]
        work: dict[int, list[RolloutPlan]] = {}
        for plan in plans:
            work.setdefault(plan.share + 1 if plan.share + 1 in alive else alive[plan.share % len(alive)], []).append(
                plan
            )
        calls = [methodcaller("sample_each", weights, own) for own in work.values()]
        return list(self._group.foreach_env_runner(calls, remote_worker_ids=list(work), local_env_runner=False))
