"""An animation of a peeling, and the curves of a chain's mixing."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .diagnostics import autocorrelations
from .pictures import BACKGROUND, FLOOR

if TYPE_CHECKING:
    from .mixing import Mixing
    from .peeling import Peeling

_PIXELS, _MOST_FRAMES = 480, 150
_PIECE_COLOURS = [(240, 84, 60), (36, 110, 240), (250, 190, 40), (60, 180, 110), (170, 90, 220), (40, 200, 210)]


def save_peeling(peeling: Peeling, file: Path) -> None:
    """Each piece of the removed cells has a colour of its own."""
    from PIL import Image, ImageDraw
    from scipy import ndimage

    x, y = (peeling.cells - peeling.cells.min(axis=0) + 1).T
    scale, frames = max(1, _PIXELS // (max(x.max(), y.max()) + 2)), []
    for gone in np.unique(np.linspace(0, len(x) - 1, _MOST_FRAMES).astype(int)):
        removed = np.zeros((y.max() + 2, x.max() + 2), bool)
        removed[y[:gone], x[:gone]] = True
        pieces, count = ndimage.label(removed)
        picture = np.full((*removed.shape, 3), BACKGROUND, np.uint8)
        picture[y, x], picture[removed] = FLOOR, np.take(_PIECE_COLOURS, pieces[removed] - 1, axis=0, mode="wrap")
        frames.append(Image.fromarray(picture.repeat(scale, axis=0).repeat(scale, axis=1)))
        ImageDraw.Draw(frames[-1]).text((6, 2), f"pieces: {count}", "white", font_size=14)
    frames[0].save(
        file, "GIF", save_all=True, append_images=frames[1:], duration=min(400, 12_000 // len(frames)), loop=0
    )


def save_mixing(mixing: Mixing, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 3.6), dpi=110, layout="constrained")
    distance, trace, memory = figure.subplots(1, 3)
    steps = mixing.thinning * np.arange(1, mixing.trace.shape[1] + 1)
    distance.semilogx(*mixing.distances.T)
    distance.set(xlabel="steps", ylabel=f"{mixing.distance}, from the start")
    trace.semilogx(steps, mixing.trace.mean(axis=0))
    trace.set(xlabel="steps", ylabel=f"mean {mixing.statistic}")
    correlations = autocorrelations(mixing.trace[:, mixing.trace.shape[1] // 2 :])
    shown = 3 * int(np.argmax(np.append(correlations, 0) < 0.05)) + 2
    memory.plot(mixing.thinning * np.arange(len(correlations))[:shown], correlations[:shown])
    memory.set(xlabel="lag, in steps", ylabel=f"autocorrelation of the {mixing.statistic}")
    figure.savefig(file, format="png")
