"""A stored run names code, and importing that runs it. So it is imported only with the user's say-so."""

from collections.abc import Collection, Mapping
from typing import Any

import yaml

from ..runtime.errors import HardmodeError
from ..runtime.tracking import flatten
from .config import TrainConfig
from .config_loading import BUNDLED, Overrides, load_config, read_overrides
from .games.draft_models import GAME_ARTIFACT
from .teacher import RUN_PREFIX

Trusted = bool | Collection[str]  # all, none, or these references

_CODE_SETTINGS = (
    *("game.id", "warm_start.teacher", "ppo.module"),
    *(f"{group}.{name}" for group in ("cases", "evaluation.cases") for name in ("sampler", "features", "hardness")),
)
_FIRST_DEFAULT_MAX_STEPS = 10_000


def named_code(settings: Mapping[str, Any]) -> dict[str, str]:
    """The `module:name` references among dotted `settings`, except those of the bundled jobs."""
    bundled = [value for job in BUNDLED.values() for value in flatten(yaml.safe_load(job.read_bytes())).values()]
    given = {key: str(settings.get(key)) for key in _CODE_SETTINGS}
    return {
        key: value
        for key, value in given.items()
        if ":" in value and not value.startswith(RUN_PREFIX) and value not in bundled
    }


def require_trust(settings: Mapping[str, Any], trusted: Trusted) -> None:
    allowed = named_code(settings).values() if trusted is True else trusted or ()
    if untrusted := [f"{key}={value}" for key, value in named_code(settings).items() if value not in allowed]:
        raise HardmodeError(
            f"This run names code, which is not imported unasked: {' '.join(untrusted)}. If you trust it, give those "
            "settings again, or add --trust-code (in Python, trust_code=True)."
        )


def policies_in(checkpoint: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The agent's, its teacher's and the league's."""
    training = checkpoint.get("training", {})
    league = (snapshot["policy"] for snapshot in training.get("league", ()))
    return list(filter(None, [checkpoint.get("policy"), training.get("teacher"), *league]))


def _migrations(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Configs without `evaluation.score` stored a time limit that the user had not asked for."""
    evaluation = stored["evaluation"]
    is_unasked = "score" not in evaluation and evaluation["max_steps"] == _FIRST_DEFAULT_MAX_STEPS
    return {"evaluation.max_steps": None} if is_unasked else {}


def stored_config(checkpoint: Mapping[str, Any], overrides: Overrides, trust_code: Trusted) -> TrainConfig:
    """A checkpoint's config under `overrides`. Code that they name counts as trusted."""
    given = read_overrides(overrides)
    kept_models = {}
    if checkpoint["config"]["game"]["matches"] and checkpoint.get("is_in_store"):  # so the match log need not be here
        kept_models = {"game.matches": f"{RUN_PREFIX}{checkpoint['run_id']}/{GAME_ARTIFACT}"}
    config = load_config(checkpoint["config"], _migrations(checkpoint["config"]) | kept_models | given)
    trusted = trust_code is True or [*(trust_code or ()), *map(str, given.values())]
    require_trust(flatten(config.model_dump()), trusted)
    for policy in policies_in(checkpoint):
        require_trust({"ppo.module": policy["network"]["module"]}, trusted)
    return config
