"""Build a `TrainConfig` from layers: the game's bundled file, the user's file, then KEY=VALUE overrides."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import IO, Any, Self

import gymnasium
import yaml
from pydantic import ValidationError

from ..runtime.errors import HardmodeError, suggest
from ..runtime.files import require_size
from ..runtime.imports import shown
from ..runtime.tracking import flatten
from .config import USERS_GROUPS, Settings, TrainConfig

ConfigSource = str | Path | Mapping[str, Any] | TrainConfig
Overrides = Iterable[str] | Mapping[str, Any]

BUNDLED = {
    file.name.removesuffix(".yaml"): file for file in files("hardmode.configs").iterdir() if file.name.endswith(".yaml")
}
MAX_CONFIG_BYTES, MAX_VALUES, MAX_NESTING = 16 << 20, 1_100_000, 32
_STOCK_DEFAULTS = {
    "warm_start.enabled": False,
    "curriculum.kind": "uniform",
    "league.share": 0,
    "ppo.action_masks": False,
    "observations.normalise": False,
    "precision": "fp32",
}
_DEMONSTRATION_DEFAULTS = {
    "warm_start.enabled": True,
    "warm_start.teacher": None,
    "warm_start.max_steps": 4096,  # the actor has learnt from the file by then; these steps fit the critic
}
_OPEN_GROUPS = (*USERS_GROUPS, "observations.groups")  # any keys
_FREE_TEXT = ("name", "experiment", "game.matches", "warm_start.demonstrations")


def _children(node: yaml.CollectionNode) -> Iterable[yaml.Node]:
    return chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else iter(node.value)


class _StrictLoader(yaml.SafeLoader):
    """Refuses a key given twice, where YAML would silently drop the first, and aliases that multiply."""

    def construct_document(self, node: yaml.Node) -> Any:
        level, count = [node], 0
        for _ in range(MAX_NESTING):
            collections = [one for one in level if isinstance(one, yaml.CollectionNode)]
            if not collections:
                return super().construct_document(node)
            count += sum(len(one.value) for one in collections)
            if count > MAX_VALUES:
                raise HardmodeError(f"The config has over {MAX_VALUES:,} values. Put data in a file of its own.")
            level = [child for one in collections for child in _children(one)]
        raise RecursionError

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse(text: str | IO[bytes]) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except RecursionError:
        raise HardmodeError(f"The config nests deeper than {MAX_NESTING} levels. Flatten it.") from None


def load_config(source: ConfigSource, overrides: Overrides = ()) -> TrainConfig:
    """`source` is a YAML file, a bundled job, a Gymnasium id or a mapping; `overrides` are as for `train`."""
    given = given_settings(source, overrides)
    if isinstance(given.get("game"), str):
        raise HardmodeError(f"game is a group of settings. Write game.id={given['game']}.")

    bundled = BUNDLED.get(str(given.get("game.id")))
    defaults = _dotted(yaml.safe_load(bundled.read_bytes())) if bundled else {}
    if "warm_start.teacher" in given:
        defaults["warm_start.enabled"] = given["warm_start.teacher"] is not None
    if given.get("warm_start.demonstrations") is not None:
        defaults |= _DEMONSTRATION_DEFAULTS
    if given.get("cases.sampler") is not None:
        defaults["curriculum.kind"] = "learnability"
    if given.get("algorithm") == "stock":
        defaults |= _STOCK_DEFAULTS
    return validate(TrainConfig, {"game": {}} | _nested(defaults | given))


def given_settings(source: ConfigSource, overrides: Overrides) -> dict[str, Any]:
    """What the user set, without the defaults."""
    return _dotted(_read_source(source)) | read_overrides(overrides)


def read_overrides(overrides: Overrides) -> dict[str, Any]:
    """Values by dotted key."""
    return _dotted(overrides if isinstance(overrides, Mapping) else dict(map(_parse_override, overrides)))


def validate[Model: Settings](model: type[Model], values: Mapping[str, Any], prefix: str = "") -> Model:
    """Check `values` against `model`, wording each fault for the user."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        known = list(setting_names(model, prefix))
        raise HardmodeError(" ".join(_describe(fault, prefix, known) for fault in error.errors())) from None


class GameRules(Settings):
    """The `game.settings` of a bundled game."""

    @classmethod
    def read(cls, settings: dict[str, Any]) -> Self:
        return validate(cls, settings, "game.settings.")


def setting_names(model: type[Settings], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            yield from setting_names(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name


def _describe(fault: Mapping[str, Any], prefix: str, known: list[str]) -> str:
    key = prefix + ".".join(map(str, fault["loc"]))
    reason = fault["msg"].removeprefix("Value error, ")
    match fault["type"]:
        case "extra_forbidden":
            key = next(iter(flatten({key: fault["input"]})), key)
            same_ending = [name for name in known if name.endswith("." + key.rpartition(".")[2])]
            hint = suggest(key, same_ending) or suggest(key, known) or f" The settings are: {', '.join(known)}."
            return f"Unknown setting '{key}'.{hint}"
        case "missing":
            return f"{key} is required."
        case "model_type":
            return f"{key} is a group of settings, such as {next(name for name in known if name.startswith(key))}."
        case "value_error" if isinstance(fault["input"], Mapping):
            return f"{reason.removesuffix('.')}."
    return f"{key} cannot be {shown(fault['input'])}: {reason[0].lower()}{reason[1:]}."


def _read_source(source: ConfigSource) -> Mapping[str, Any]:
    if isinstance(source, TrainConfig):
        return source.model_dump()
    if isinstance(source, Mapping):
        return source
    if source in BUNDLED or source in gymnasium.registry:
        return {"game.id": source}
    if isinstance(source, str) and ":" in source and not Path(source).exists():  # module:callable or module:Game-v0
        return {"game.id": source}
    try:
        require_size(source, Path(source).stat().st_size, MAX_CONFIG_BYTES)
        with Path(source).open("rb") as file:
            content = _parse(file)
    except OSError as error:
        raise HardmodeError(
            f"Cannot read config '{source}': {error.strerror}. Name a YAML file, a Gymnasium id or a bundled job "
            f"({', '.join(sorted(BUNDLED))}).{suggest(str(source), BUNDLED)}"
        ) from None
    except yaml.YAMLError as error:
        raise HardmodeError(f"{source} is not valid UTF-8 YAML: {error}") from None
    if not isinstance(content, dict):
        raise HardmodeError(f"{source} must hold settings, such as 'game: {{id: dungeon}}'.")
    return content


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not value:
        raise HardmodeError(f"Cannot read the override '{text}'. Write KEY=VALUE, such as steps=100000.")
    if key in _FREE_TEXT:  # whatever it looks like
        return key, value
    try:
        return key, _parse(value)
    except yaml.YAMLError:
        raise HardmodeError(f"Cannot read the value in '{text}'. Write it as YAML, such as [64,64].") from None


def _dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten for layering. A game's keyword stays whole, and a group left empty in YAML sets nothing."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        key = str(key)
        if isinstance(value, Mapping) and key.rpartition(".")[0] not in _OPEN_GROUPS:
            flat |= _dotted({f"{key}.{name}": inner for name, inner in value.items()})
        elif value is not None or key not in _GROUPS:
            flat[key] = value
    return flat


_GROUPS = {name.rpartition(".")[0] for name in setting_names(TrainConfig)} | {*_OPEN_GROUPS, "evaluation.cases"}


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *groups, name = key.split(".")
        level = nested
        for group in groups:
            level = level.setdefault(group, {})
            if not isinstance(level, dict):
                raise HardmodeError(f"Cannot set '{key}': '{group}' holds one value, not a group of settings.")
        level[name] = value
    return nested
