"""Settings that refer to environment variables, and secrets that are stored only as such references."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from ..runtime.errors import HardmodeError

REFERENCE = re.compile(r"\$\{env:(\w+)\}")
_PASSWORD_KEY = re.compile(r"(pass(word|wd|phrase)|(^|_)pwd)$")
_CREDENTIAL_KEY = re.compile(r"(passwords|(api|access|private|secret|license|licence)_?keys?)$")
_MAYBE_CREDENTIAL_KEY = re.compile(r"(token|secret|credentials?|(^|_)auth|authori[sz]ation)$")
_SHORTEST_TOKEN = 6  # games have tokens and secrets too, such as "X" or 7
_CREDENTIAL_IN_TEXT = re.compile(r"://[^/\s:@]*:[^/\s@]+@|(password|pwd|token|secret|api_?key)=[^\s&;]", re.IGNORECASE)


def _map_values(change: Callable[[str, Any], Any], value: Any, key: str) -> Any:
    if isinstance(value, Mapping):
        return {name: _map_values(change, inner, f"{key}.{name}") for name, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_values(change, inner, f"{key}[{at}]") for at, inner in enumerate(value))
    return change(key, value)


def _resolve(key: str, value: Any) -> Any:
    def look_up(reference: re.Match[str]) -> str:
        if reference[1] not in os.environ:
            raise HardmodeError(
                f"{key} comes from the environment variable {reference[1]}, which is not set. "
                "Set it, or give that setting again."
            )
        return os.environ[reference[1]]

    return REFERENCE.sub(look_up, value) if isinstance(value, str) else value


def resolved(settings: Mapping[str, Any], group: str) -> dict[str, Any]:
    """The settings of `group`, such as game.settings, with each `${env:NAME}` replaced by that variable's text."""
    return dict(_map_values(_resolve, settings, group))


def is_secret(key: str, value: Any) -> bool:
    """Whether a setting holds a credential, going by the end of its key or by the look of its text."""
    if type(value) not in (str, int) or value == "":
        return False
    text, name = str(value), re.sub(r"\[\d+\]", "", key).lower().replace("-", "_").replace(".", "_")
    if _CREDENTIAL_IN_TEXT.search(REFERENCE.sub("", text)):
        return True
    if REFERENCE.search(text):
        return False
    if isinstance(value, int):  # a game may count its secret keys
        return bool(_PASSWORD_KEY.search(name))
    may_be_token = len(text) >= _SHORTEST_TOKEN and _MAYBE_CREDENTIAL_KEY.search(name)
    return bool(_PASSWORD_KEY.search(name) or _CREDENTIAL_KEY.search(name) or may_be_token)


def variable_for(key: str) -> str:
    """The environment variable that stands for a secret setting in what is stored."""
    return "HARDMODE_" + re.sub(r"\W+", "_", key).strip("_").upper()


def without_secrets(settings: Mapping[str, Any], group: str) -> dict[str, Any]:
    """The settings of `group`, with each secret replaced by a reference to an environment variable."""

    def hide(key: str, value: Any) -> Any:
        return f"${{env:{variable_for(key)}}}" if is_secret(key, value) else value

    return dict(_map_values(hide, settings, group))
