"""Pictures of polyominoes and levels, as RGB arrays."""

from math import ceil, sqrt

import numpy as np

from ..runtime.arrays import Array
from .board import PADDING

BACKGROUND = (24, 28, 38)
FLOOR = (196, 204, 218)
VISITED = (128, 160, 206)
START_COLOUR = (36, 110, 240)
GOAL_COLOUR = (240, 84, 60)
_SHEET_PIXELS = 960


def contact_sheet(shapes: Array, marks: dict[int, tuple[int, int, int]] | None = None) -> Array:
    """Draw shapes on a grid, all at one scale. `marks` gives some rows of each shape their own colour."""
    columns = ceil(sqrt(1.5 * len(shapes)))
    tile = int(shapes.max()) + 3
    sheet = np.full((ceil(len(shapes) / columns) * tile, columns * tile, 3), BACKGROUND, np.uint8)
    for index, shape in enumerate(shapes):
        cells = shape[shape[:, 0] != PADDING].astype(int)
        corner = tile * np.array([index % columns, index // columns])
        x, y = (cells + corner + (tile - 1 - cells.max(axis=0)) // 2).T
        sheet[y, x] = FLOOR
        for row, colour in (marks or {}).items():
            sheet[y[row], x[row]] = colour
    scale = max(1, _SHEET_PIXELS // sheet.shape[1])
    return sheet.repeat(scale, axis=0).repeat(scale, axis=1)
