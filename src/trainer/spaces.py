"""Whether a game still has the spaces that a stored policy learnt in."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..runtime.errors import HardmodeError
from ..runtime.imports import shown
from .actions import actions_from
from .observations import ObservationLayout, Part

if TYPE_CHECKING:
    from .games.batch import GameBatch


def _form(part: Part) -> tuple[str, Any]:
    """A Box's bounds are left out, because the network never sees them."""
    if part.is_categorical:
        return "categories between", np.stack([part.low, part.high], axis=1).astype(int).tolist()
    return "an image of shape" if part.is_image else "numbers of shape", tuple(part.shape)


def _difference(policy: Mapping[str, Any], games: GameBatch) -> str | None:
    learnt, given = ObservationLayout.read(policy["observations"]).parts, games.layout.parts
    if (before := [part.name for part in learnt]) != (now := [part.name for part in given]):
        return f"its entries are {', '.join(now)}, and the policy reads {', '.join(before)}, in that order"
    for old, new in zip(learnt, given, strict=True):
        if _form(old) != _form(new):
            was, holds = (f"{kind} {shown(detail)}" for kind, detail in map(_form, (old, new)))
            return f"'{new.name}' holds {holds}, and the policy reads {was}"
    actions = games.actions.describe()
    if not all(np.array_equal(value, actions.get(key, ())) for key, value in policy["actions"].items()):
        return f"its actions are {games.actions.space}, and the policy's are {actions_from(policy['actions']).space}"
    return None


def require_same_spaces(policy: Mapping[str, Any], games: GameBatch) -> None:
    """`policy` is a policy as it is stored."""
    if difference := _difference(policy, games):
        raise HardmodeError(f"The policy does not fit '{games.name}': {difference}. Use the game that it learnt.")
