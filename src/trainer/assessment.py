"""How good a stored policy is, and where it fails."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.errors import HardmodeError, require_whole
from ..runtime.outputs import PNG, Kind, first_line, staged
from .case_records import as_json
from .checkpoints import read_checkpoint
from .config_loading import Overrides
from .evaluation import Evaluator
from .pictures import save_sheet
from .project_files import named_paths
from .search import failure_record, search_for_failures
from .statistics import mean_of
from .teacher import open_teacher
from .trust import stored_config

_WORST_SHARE = 0.1
_PICTURED = 12
MAX_SEARCH = 1_000_000
_FAILURES = Kind("a file of failures", lambda file: json.loads(first_line(file)).keys() >= {"set", "index", "seed"})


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
        inputs = named_paths(config)
        sheet = stack.enter_context(staged(gallery, PNG, inputs))
        lines = stack.enter_context(staged(failures, _FAILURES, inputs))
        evaluator = stack.enter_context(closing(Evaluator(config, needs_hard_cases=True)))
        evaluator.meaning.recall(checkpoint)
        if search and evaluator.space is None:
            raise HardmodeError(f"--search needs cases, and '{config.game.id}' has no sampler. Set cases.sampler.")

        from .policy import Policy

        policy, cases = Policy(checkpoint["policy"]), evaluator.test_cases[: config.evaluation.episodes]
        played, teacher = evaluator.play_sets(evaluator.player(policy)), open_teacher(config)
        cut_episodes = sum(int(outcomes.cut.sum()) for outcomes in played.values())
        if teacher is not None:
            played |= {f"teacher_{name}": outcomes for name, outcomes in evaluator.play_sets(teacher).items()}
        first = played["score"]
        order = np.lexsort((first.returns, first.scores))
        worst = order[: round(_WORST_SHARE * len(cases))]
        # Scoring the worst cases by the play that chose them would count bad luck as weakness.
        players = {"": evaluator.player(policy, rollout=1)} | ({} if teacher is None else {"teacher_": teacher})
        for prefix, player in players.items():
            played[f"{prefix}worst_score"] = evaluator.play(player, cases[worst], places=worst, rollout=1)

        counts_successes = evaluator.meaning.counts_successes
        result: dict[str, Any] = {"steps": checkpoint["training"]["steps"], "episodes": len(cases)}
        result |= {"score_kind": evaluator.meaning.kind, "cut_episodes": cut_episodes}
        result |= {f"{prefix}hard_score{ending}": None for prefix in players for ending in ("", "_interval")}
        for name, outcomes in played.items():
            result |= mean_of(outcomes.scores, counts_successes).named(name)

        failed = order[first.scores[order] < 0.5] if counts_successes else worst
        lost = [failure_record(evaluator, "test", cases[at], at, first.returns[at]) for at in failed]
        if search:
            floor = 0.5 if counts_successes else np.nextafter(first.returns[worst].max(), np.inf)
            found, result["search"] = search_for_failures(evaluator, policy, cases, first, floor, search, seed)
            lost += found
        if lines:
            lines.write_text("".join(f"{as_json(record)}\n" for record in lost), encoding="utf-8")
        if sheet:
            _draw(evaluator, policy, cases, (failed if len(failed) else worst)[:_PICTURED], sheet)
    return result | {"failures": len(failed)}


def _draw(evaluator: Evaluator, policy: Any, cases: Array, places: Array, file: Path) -> None:
    films = [evaluator.film(evaluator.player(policy), cases[place], place, most_frames=0) for place in places]
    captions = [f"case {place}, return {film[1].returns[0]:.3g}" for place, film in zip(places, films, strict=True)]
    save_sheet([frames[-1] for frames, _ in films], captions, file)
