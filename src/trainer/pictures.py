"""Frames of a game as pictures: an animation, or a sheet."""

from collections.abc import Sequence
from math import ceil, sqrt
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..runtime.arrays import Array
from ..samplers.pictures import BACKGROUND, FLOOR

_TILE, _CAPTION = 240, 22
_FONT_SIZE = 14


def _picture(frame: Array | str) -> Image.Image:
    if not isinstance(frame, str):
        return Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
    *_, width, height = ImageDraw.Draw(Image.new("RGB", (1, 1))).textbbox((8, 8), frame, font_size=_FONT_SIZE)
    picture = Image.new("RGB", (int(width) + 8, int(height) + 8), BACKGROUND)
    ImageDraw.Draw(picture).text((8, 8), frame, FLOOR, font_size=_FONT_SIZE)
    return picture


def save_animation(frames: Sequence[Array | str], fps: float, file: Path) -> None:
    pictures = list(map(_picture, frames))
    width, height = np.max([picture.size for picture in pictures], axis=0).tolist()
    first, *rest = (picture.crop((0, 0, width, height)) for picture in pictures)
    durations = [max(20, round(1000 / fps))] * len(rest) + [1500]  # browsers slow down anything under 20 ms
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations if rest else 1500, loop=0)


def save_sheet(frames: Sequence[Array | str], captions: Sequence[str], file: Path) -> None:
    pictures = list(map(_picture, frames))
    is_text = isinstance(frames[0], str)
    if not is_text:
        pictures = [one.resize((_TILE, _TILE * one.height // one.width), Image.Resampling.BOX) for one in pictures]
    width, height = (np.max([picture.size for picture in pictures], axis=0) + np.array([4, _CAPTION])).tolist()
    columns = 1 if is_text else min(len(pictures), ceil(sqrt(1.3 * len(pictures))))
    sheet = Image.new("RGB", (columns * width, ceil(len(pictures) / columns) * height), "black")
    for index, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        x, y = index % columns * width + 2, index // columns * height
        sheet.paste(picture, (x, y + _CAPTION))
        ImageDraw.Draw(sheet).text((x + 2, y + 4), caption, "white", font_size=_FONT_SIZE)
    sheet.save(file, "PNG")
