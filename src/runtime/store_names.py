"""The names of experiments, and of the models that are registered under them."""

import re

from .errors import HardmodeError

_LONGEST_NAME = 250
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
# MLflow refuses these in a model's name, or cannot read them back from models:/NAME/VERSION.
_UNFIT_FOR_MODELS = re.compile(r"[/:@?\t\r\n]|^\.(?=\.|\Z)")


def require_experiment_name(name: str) -> None:
    """Any name that passes works to the end of a run, in the registry too."""
    if not name.strip() or len(name) > _LONGEST_NAME or _UNSTORABLE.search(name):
        raise HardmodeError(
            f"{name[:40]!a} cannot name an experiment. Give 1 to {_LONGEST_NAME} characters of UTF-8 text that "
            "are not all spaces."
        )


def model_name(experiment: str) -> str:
    return _UNFIT_FOR_MODELS.sub("-", experiment)
