"""A search for new cases that a policy loses."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime.arrays import Array
from ..samplers.cases import CaseRequest, CaseSampler
from .case_records import as_json
from .evaluation import Evaluator
from .scores import Outcomes
from .seeds import Purpose

if TYPE_CHECKING:
    from .policy import Policy

_ROUNDS, _STRENGTH = 5, 10
_FIRST_PLACE = 2**29  # offset of the games' seeds, past those of any test set


def failure_record(evaluator: Evaluator, source: str, case: Array, place: int, earned: float) -> dict[str, Any]:
    """All that `reset` needs to play it again."""
    record = {"set": source, "index": int(place), "seed": int(evaluator.seeds(case[None], np.array([place]))[0])}
    record |= {} if evaluator.space is None else {"case": evaluator.space.present(case)}
    return record | {"return": float(earned)}


def search_for_failures(
    evaluator: Evaluator, policy: Policy, tested: Array, outcomes: Outcomes, floor: float, episodes: int, seed: int
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Fit the chance of scoring `floor` to all episodes so far, play cases where it is lowest, and repeat."""
    space, counts_successes = evaluator.space, evaluator.meaning.counts_successes
    assert space is not None

    def wins(played: Outcomes) -> Array:
        return (np.nan_to_num(played.successes) if counts_successes else played.returns) >= floor  # as `floor` is meant

    def identity(case: Array) -> str:
        return as_json(space.present(case), sort_keys=True)  # many arrays may stand for the case that the game gets

    sampler, features, won = CaseSampler(space, (Purpose.SEARCH, seed)), space.features(tested), wins(outcomes)
    known, found, tried = set(map(identity, tested)), [], 0
    for round_, count in enumerate(np.diff(np.linspace(0, episodes, _ROUNDS + 1).astype(int))):
        if not count:
            continue
        weight = evaluator.game.outcomes.weight("hardest", _STRENGTH, features, won.astype(float))
        batch = sampler.draw(CaseRequest(int(count), (Purpose.SEARCH, seed, round_), weight, uniform_share=0))
        places, tried = _FIRST_PLACE + tried + np.arange(count), tried + count
        played = evaluator.play(evaluator.player(policy), batch.cases, places=places)
        features, won = np.concatenate([features, batch.features]), np.concatenate([won, wins(played)])
        if not len(lost := np.flatnonzero(~wins(played))):
            continue
        again = evaluator.play(evaluator.player(policy, rollout=1), batch.cases[lost], places=places[lost], rollout=1)
        for at in lost[~wins(again)]:
            if (key := identity(batch.cases[at])) not in known:
                known.add(key)
                found.append(failure_record(evaluator, "search", batch.cases[at], places[at], played.returns[at]))
    rates = {"loss_rate": 1 - won[len(tested) :].mean(), "uniform_loss_rate": 1 - won[: len(tested)].mean()}
    return found, {"episodes": episodes, "found": len(found)} | {name: float(rate) for name, rate in rates.items()}
