"""`hardmode sample teams` and `hardmode sample matchups`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..runtime.errors import HardmodeError
from .common import AsJson, Seed, print_json, split_names

if TYPE_CHECKING:
    from ..samplers.lineup_draws import Aim
    from ..samplers.win_models import WinModel

_PRINTED = 5
_WRITTEN_AT_ONCE = 10_000

Model = Annotated[str, typer.Argument(help="A folder from `fit matches`, or runs:/ID.")]
Count = Annotated[int, typer.Option(help="Draws.")]
Beta = Annotated[float | None, typer.Option(help="Power on the win chance; 0 is uniform. Default: 1.")]
MeanChance = Annotated[float | None, typer.Option(help="Choose the power that gives this mean win chance.")]
Close = Annotated[bool, typer.Option("--close", help="Aim at even matches: the power is on 4s(1 − s).")]
Bans = Annotated[str | None, typer.Option(metavar="HEROES", help="Names or ids, separated by commas.")]
Locks = Annotated[str | None, typer.Option(metavar="HEROES", help="Picks that every draw keeps.")]
Out = Annotated[Path | None, typer.Option(help="JSON Lines file: the heroes' names and the score on each line.")]


def teams(
    model: Model,
    count: Count = 1000,
    beta: Beta = None,
    mean_chance: MeanChance = None,
    close: Close = False,
    against: Annotated[str | None, typer.Option(metavar="HEROES", help="Default: an average team.")] = None,
    lock: Locks = None,
    ban: Bans = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Draw teams in proportion to a power of their win chance."""
    from ..samplers.teams import team_locks
    from ..samplers.win_models import load_win_model

    loaded = load_win_model(model)
    locks = team_locks(loaded, None, split_names(lock), None if against is None else split_names(against))
    _sample(loaded, ["team"], _aim(beta, mean_chance, close), locks, split_names(ban), count, seed, out, as_json)


def matchups(
    model: Model,
    count: Count = 1000,
    beta: Beta = None,
    mean_chance: MeanChance = None,
    close: Close = False,
    lock_a: Locks = None,
    lock_b: Locks = None,
    ban: Bans = None,
    out: Out = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Draw match-ups in proportion to a power of team A's win chance."""
    from ..samplers.win_models import load_win_model

    aim, locks = _aim(beta, mean_chance, close), [split_names(lock_a), split_names(lock_b)]
    _sample(load_win_model(model), ["team_a", "team_b"], aim, locks, split_names(ban), count, seed, out, as_json)


def _aim(beta: float | None, mean_chance: float | None, close: bool) -> Aim:
    from ..samplers.lineup_draws import Aim

    if beta is not None and mean_chance is not None:
        raise HardmodeError("--mean-chance chooses the power. Give it or --beta, not both.")
    return Aim(1.0 if beta is None else beta, "close" if close else "win", mean_chance)


def _sample(
    model: WinModel,
    keys: list[str],
    aim: Aim,
    locks: Sequence[Sequence[Any]],
    bans: list[str],
    count: int,
    seed: int,
    out: Path | None,
    as_json: bool,
) -> None:
    import numpy as np
    import orjson

    from ..runtime.outputs import json_lines, staged
    from ..samplers.teams import draw

    names = np.array(model.roster.names, object)
    with ExitStack() as stack:
        draft = stack.enter_context(staged(out, json_lines("such a sample", *keys, "score")))
        lines = draft and stack.enter_context(draft.open("wb"))
        drawn = draw(model, None, None, count, seed, aim, locks, bans)

        def named(start: int, length: int) -> list[tuple[list[list[str]], float]]:
            teams = names[np.sort(drawn.matchups[start : start + length, : len(keys)])]
            return list(zip(teams.tolist(), drawn.scores[start : start + length].tolist(), strict=True))

        for start in range(0, count, _WRITTEN_AT_ONCE):
            if lines:
                records = (
                    dict(zip(keys, teams, strict=True), score=score) for teams, score in named(start, _WRITTEN_AT_ONCE)
                )
                lines.writelines(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)
    figures = drawn.diagnose()
    if as_json:
        print_json({"count": count, "seed": seed, **figures})
        return
    print(f"Drew {count:,} at β = {drawn.beta:.4g} by {drawn.method}" + (f", into {out}." if out else "."))
    line = (
        "Mean win chance {mean_score:.3f}, effective samples {ess:,.0f}, R-hat {r_hat:.3f}, accepted {acceptance:.0%}."
    )
    print(line.format(**figures).replace("nan", "-"))
    for teams, score in named(0, _PRINTED):
        print(f"  {score:.3f}  {'  against  '.join(', '.join(team) for team in teams)}")
