"""One episode of a stored policy, as an animation and as a table."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv

from ..runtime.errors import HardmodeError, require_whole
from ..runtime.outputs import GIF, Kind, staged
from ..runtime.tables import write_table
from .checkpoints import read_checkpoint
from .config_loading import Overrides
from .evaluation import Evaluator
from .pictures import save_animation
from .project_files import named_paths
from .recordings import EPISODE, Recorder
from .trust import stored_config

MAX_FRAMES = 1000


def _holds_steps(file: Path) -> bool:
    """Whether it is one episode, as `replay` writes it. Several are somebody's collection."""
    table = pyarrow.csv.read_csv(file)
    return bool(table.column_names[-1].startswith("action") and table[EPISODE].unique().to_pylist() == [0])


def replay(
    run: str | Path,
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    steps: str | Path | None = None,
    case: int = 0,
    hard: bool = False,
    trust_code: bool = False,
) -> dict[str, Any]:
    """Play one case of the test set or the hard set. Write a GIF to `out`, and a CSV of its steps to `steps`."""
    with ExitStack() as stack:
        checkpoint = read_checkpoint(run)
        config = stored_config(checkpoint, overrides, trust_code)
        inputs = named_paths(config)
        animation = stack.enter_context(staged(out, GIF, inputs))
        table = stack.enter_context(staged(steps, Kind("a table of steps", _holds_steps), inputs))
        evaluator = stack.enter_context(closing(Evaluator(config)))
        evaluator.meaning.recall(checkpoint)
        if (cases := evaluator.hard_cases if hard else evaluator.test_cases) is None:
            raise HardmodeError(f"'{config.game.id}' has no hard set. Leave out --hard, or set cases.hardness.")
        case = require_whole("case", case, 0, len(cases) - 1)

        from .policy import Policy

        policy = Policy(checkpoint["policy"])
        recorder = Recorder(policy, evaluator.player(policy))
        if animation:
            frames, outcomes = evaluator.film(recorder, cases[case], case, MAX_FRAMES)
            save_animation(frames, evaluator.games.env.metadata.get("render_fps", 8), animation)
        else:
            outcomes = evaluator.play_one(recorder, cases[case], case)
        rows = recorder.table()
        if table:
            write_table(rows, table)
    is_told = outcomes.meaning.counts_successes or not np.isnan(outcomes.successes[0])
    success = float(np.nan_to_num(outcomes.successes[0])) if is_told else None
    result = {"case": case, "steps": len(rows), "return": float(outcomes.returns[0]), "success": success}
    return result | {"cut": bool(outcomes.cut[0])}
