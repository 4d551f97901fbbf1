"""The non-local move: cut a bridge, and attach the smaller branch somewhere else.

A *slot* of a piece is a cell and a direction whose target is empty and touches no other cell of that piece.
A placement with one contact is a slot of each piece and a mirror flag. Redrawing one slot uniformly is a
symmetric proposal, so every placement that fits is accepted.

While the branch is loose it stays where it was, with its labels negated, so one grid holds both pieces.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .board import STEP_X, STEP_Y, Board, contacts, label_at, position, put, smaller_side, write
from .compiled import Stream, below, inlined

_TRUNK, _BRANCH = 1, -1  # the sign of each piece's grid entries
_CELLS_PER_ATTEMPT = 6  # larger branches cost more to find and fit less often, so they get more attempts


class Slot(NamedTuple):
    cell: int
    direction: int


class Placement(NamedTuple):
    on_branch: Slot
    on_trunk: Slot
    handedness: int  # 1, or -1 for the mirror image


@inlined
def _is_slot(board: Board, slot: Slot, piece: int) -> bool:
    x, y = position(board, slot.cell)
    own = piece * label_at(board, x, y) > 0
    x, y = x + STEP_X[slot.direction], y + STEP_Y[slot.direction]
    return own & (piece * label_at(board, x, y) <= 0) & (contacts(board, x, y, piece) == 1)


@inlined
def _propose(board: Board, size: int, branch: Array, current: Placement, stream: Stream) -> Placement:
    coins = below(stream, 4)
    handedness = 1 - (coins & 2)
    while coins & 1:
        pick = below(stream, 4 * len(branch))
        slot = Slot(int(np.int64(branch[pick >> 2])), pick & 3)
        if _is_slot(board, slot, _BRANCH):
            return Placement(slot, current.on_trunk, handedness)
    while True:
        pick = below(stream, 4 * size)
        slot = Slot((pick >> 2) + 1, pick & 3)
        if _is_slot(board, slot, _TRUNK):
            return Placement(current.on_branch, slot, handedness)


@inlined
def _motion(board: Board, placement: Placement) -> tuple[int, int, int, int, int, int]:
    """The rigid motion that makes the two slots face each other, as two rows of an affine map."""
    on_branch, on_trunk, handedness = placement
    from_x, from_y = STEP_X[on_branch.direction], STEP_Y[on_branch.direction]
    to_x, to_y = -STEP_X[on_trunk.direction], -STEP_Y[on_trunk.direction]
    xx, xy = to_x * from_x + handedness * to_y * from_y, to_x * from_y - handedness * to_y * from_x
    yx, yy = to_y * from_x - handedness * to_x * from_y, to_y * from_y + handedness * to_x * from_x
    root_x, root_y = position(board, on_branch.cell)
    anchor_x, anchor_y = position(board, on_trunk.cell)
    shift_x = anchor_x - to_x - xx * root_x - xy * root_y
    shift_y = anchor_y - to_y - yx * root_x - yy * root_y
    return xx, xy, shift_x, yx, yy, shift_y


@inlined
def _fits(board: Board, branch: Array, placement: Placement) -> bool:
    """Whether only the slot's cell would touch the trunk. A cell on top of the trunk would touch it too."""
    xx, xy, shift_x, yx, yy, shift_y = _motion(board, placement)
    for cell in branch:
        x, y = position(board, cell)
        touches = contacts(board, xx * x + xy * y + shift_x, yx * x + yy * y + shift_y, _TRUNK)
        if touches != (cell == placement.on_branch.cell):
            return False
    return True


@inlined
def _attach(board: Board, branch: Array, placement: Placement) -> None:
    xx, xy, shift_x, yx, yy, shift_y = _motion(board, placement)
    for cell in branch:
        write(board, cell, 0)
    for cell in branch:
        x, y = position(board, cell)
        put(board, cell, xx * x + xy * y + shift_x, yx * x + yy * y + shift_y)


@inlined
def branch_move(board: Board, size: int, stream: Stream) -> None:
    """Pick a uniform cell and direction; if that edge is a bridge, try new placements of the smaller side."""
    pick = below(stream, 4 * size)
    near = Slot((pick >> 2) + 1, pick & 3)
    x, y = position(board, near.cell)
    across = label_at(board, x + STEP_X[near.direction], y + STEP_Y[near.direction])
    if across == 0:
        return
    far = Slot(int(np.int64(across)), near.direction ^ 2)
    side, branch_size = smaller_side(board, near.cell, far.cell)
    if branch_size < 2:
        return
    branch = board.queues[side, :branch_size]
    for cell in branch:
        write(board, cell, _BRANCH * cell)
    placement = Placement(near, far, 1) if side == 0 else Placement(far, near, 1)
    for _ in range(1 + branch_size // _CELLS_PER_ATTEMPT):
        proposal = _propose(board, size, branch, placement, stream)
        if _fits(board, branch, proposal):
            placement = proposal
    _attach(board, branch, placement)
