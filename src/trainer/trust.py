"""A stored run names code, and importing that runs it. So it is imported only with the user's say-so."""

from collections.abc import Collection, Mapping
from typing import Any

import yaml

from ..runtime.errors import HardmodeError
from ..runtime.tracking import flatten
from .config import TrainConfig
from .config_loading import BUNDLED, Overrides, load_config, read_overrides
from .teacher import RUN_PREFIX

_CODE_SETTINGS = ("game.id", "warm_start.teacher", "cases.sampler", "cases.features", "cases.hardness", "ppo.module")


def named_code(settings: Mapping[str, Any]) -> dict[str, str]:
    """The `module:name` references among dotted `settings`, except those of the bundled jobs."""
    bundled = [value for job in BUNDLED.values() for value in flatten(yaml.safe_load(job.read_bytes())).values()]
    given = {key: str(settings.get(key)) for key in _CODE_SETTINGS}
    return {
        key: value
        for key, value in given.items()
        if ":" in value and not value.startswith(RUN_PREFIX) and value not in bundled
    }


def require_trust(settings: Mapping[str, Any], trusted: bool | Collection[str]) -> None:
    allowed = named_code(settings).values() if trusted is True else trusted or ()
    if untrusted := [f"{key}={value}" for key, value in named_code(settings).items() if value not in allowed]:
        raise HardmodeError(
            f"This run names code, which is not imported unasked: {' '.join(untrusted)}. If you trust it, give those "
            "settings again, or add --trust-code (in Python, trust_code=True)."
        )


def stored_config(checkpoint: Mapping[str, Any], overrides: Overrides, trust_code: bool) -> TrainConfig:
    """A checkpoint's config under `overrides`. Code that they name counts as trusted."""
    given = read_overrides(overrides)
    config = load_config(checkpoint["config"], given)
    trusted = trust_code or list(map(str, given.values()))
    require_trust(flatten(config.model_dump()), trusted)
    policies = [checkpoint["policy"], checkpoint["training"].get("teacher")]
    policies += [rival["policy"] for rival in checkpoint["training"].get("league", ())]
    for policy in filter(None, policies):
        require_trust({"ppo.module": policy["network"]["module"]}, trusted)
    return config
