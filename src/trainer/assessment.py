"""How good a stored policy is, where it fails, and new cases that it loses."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from ..runtime.outputs import PNG, Kind, first_line, staged
from ..samplers.cases import CaseRequest, CaseSampler
from .checkpoints import read_checkpoint
from .config_loading import Overrides
from .evaluation import Evaluator, Outcomes
from .games.batch import Player
from .pictures import save_sheet
from .project_files import named_paths
from .seeds import Purpose
from .statistics import mean_of
from .teacher import open_teacher
from .trust import stored_config

_WORST_SHARE = 0.1
_PICTURED = 12
_SEARCH_ROUNDS, _SEARCH_STRENGTH = 5, 10
_SEARCH_SEEDS = 2**29  # offset of the games' seeds, past those of any test set
MAX_SEARCH = 1_000_000
_FAILURES = Kind("a file of failures", lambda file: orjson.loads(first_line(file)).keys() >= {"set", "index", "seed"})


def evaluate(
    run: str | Path,
    overrides: Overrides = (),
    *,
    search: int = 0,
    gallery: str | Path | None = None,
    failures: str | Path | None = None,
    seed: int = 0,
    trust_code: bool = False,
) -> dict[str, Any]:
    """Score a run's policy and its teacher. `search` is the number of episodes to spend on finding lost cases."""
    require_whole("search", search, 0, MAX_SEARCH)
    with ExitStack() as stack:
        checkpoint = read_checkpoint(run)
        config = stored_config(checkpoint, overrides, trust_code)
        sheet = stack.enter_context(staged(gallery, PNG, named_paths(config)))
        lines = stack.enter_context(staged(failures, _FAILURES, named_paths(config)))
        evaluator = stack.enter_context(closing(Evaluator(config, needs_hard_cases=True)))
        if search and evaluator.space is None:
            raise HardmodeError(f"--search needs cases, and '{config.game.id}' has no sampler. Set cases.sampler.")

        from .policy import Policy

        policy, cases = Policy(checkpoint["policy"]), evaluator.test_cases[: config.evaluation.episodes]
        first = evaluator.play(evaluator.player(policy), cases)
        # Scoring the worst cases by the play that chose them would count bad luck as weakness.
        order = np.lexsort((first.returns, first.scores))
        worst = order[: round(_WORST_SHARE * len(cases))]

        def scores(prefix: str, outcomes: Outcomes, player: Player, second: Player) -> dict[str, Any]:
            def like_these(others: Outcomes) -> Array:
                return np.nan_to_num(others.successes) if outcomes.has_successes else others.returns

            again = evaluator.play(second, cases[worst], places=worst, rollout=1)
            found = mean_of(outcomes.scores).named(f"{prefix}score") | mean_of(like_these(again)).named(
                f"{prefix}worst_score"
            )
            if evaluator.hard_cases is None:
                return found | dict.fromkeys([f"{prefix}hard_score", f"{prefix}hard_score_interval"])
            return found | mean_of(like_these(evaluator.play(player, evaluator.hard_cases))).named(
                f"{prefix}hard_score"
            )

        result: dict[str, Any] = {"steps": checkpoint["training"]["steps"], "episodes": len(cases)}
        result |= scores("", first, evaluator.player(policy), evaluator.player(policy, rollout=1))
        if (teacher := open_teacher(config)) is not None:
            result |= scores("teacher_", evaluator.play(teacher, cases), teacher, teacher)

        failed = order[first.scores[order] < 0.5] if first.has_successes else worst
        lost = [_record(evaluator, "test", cases[at], at, first.returns[at]) for at in failed]
        if search:
            floor = 0.5 if first.has_successes else np.nextafter(first.returns[worst].max(), np.inf)
            found, result["search"] = _search(evaluator, policy, cases, first, floor, search, seed)
            lost += found
        if lines:
            options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
            lines.write_bytes(b"".join(orjson.dumps(one, repr, options) for one in lost))
        if sheet:
            _draw(evaluator, policy, cases, (failed if len(failed) else worst)[:_PICTURED], sheet)
    return result | {"failures": len(failed)}


def _record(evaluator: Evaluator, source: str, case: Array, place: int, earned: float) -> dict[str, Any]:
    """All that `reset` needs to play it again."""
    record = {"set": source, "index": int(place), "seed": int(evaluator.seeds(case[None], np.array([place]))[0])}
    record |= {} if evaluator.space is None else {"case": evaluator.space.present(case)}
    return record | {"return": float(earned)}


def _draw(evaluator: Evaluator, policy: Any, cases: Array, places: Array, file: Path) -> None:
    films = [evaluator.film(evaluator.player(policy), cases[place], place, most_frames=0) for place in places]
    captions = [f"case {place}, return {film[1].returns[0]:.3g}" for place, film in zip(places, films, strict=True)]
    save_sheet([frames[-1] for frames, _ in films], captions, file)


def _search(
    evaluator: Evaluator, policy: Any, tested: Array, outcomes: Outcomes, floor: float, episodes: int, seed: int
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Fit the chance of scoring `floor` to all episodes so far, play cases where it is lowest, and repeat."""
    space = evaluator.space
    assert space is not None

    def wins(played: Outcomes) -> Array:
        return (np.nan_to_num(played.successes) if outcomes.has_successes else played.returns) >= floor

    sampler, features, won = CaseSampler(space, (Purpose.SEARCH, seed)), space.features(tested), wins(outcomes)
    known, found, tried = {case.tobytes() for case in tested}, [], 0
    for round_, count in enumerate(np.diff(np.linspace(0, episodes, _SEARCH_ROUNDS + 1).astype(int))):
        if not count:
            continue
        weight = evaluator.game.outcomes.weight("hardest", _SEARCH_STRENGTH, features, won.astype(float))
        batch = sampler.draw(CaseRequest(int(count), (Purpose.SEARCH, seed, round_), weight, uniform_share=0))
        places, tried = _SEARCH_SEEDS + tried + np.arange(count), tried + count
        played = evaluator.play(evaluator.player(policy), batch.cases, places=places)
        features, won = np.concatenate([features, batch.features]), np.concatenate([won, wins(played)])
        if not len(lost := np.flatnonzero(~wins(played))):
            continue
        again = evaluator.play(evaluator.player(policy, rollout=1), batch.cases[lost], places=places[lost], rollout=1)
        for at in lost[~wins(again)]:
            if (key := batch.cases[at].tobytes()) not in known:
                known.add(key)
                found.append(_record(evaluator, "search", batch.cases[at], places[at], played.returns[at]))
    rates = {"loss_rate": 1 - won[len(tested) :].mean(), "uniform_loss_rate": 1 - won[: len(tested)].mean()}
    return found, {"episodes": episodes, "found": len(found)} | {name: float(rate) for name, rate in rates.items()}
