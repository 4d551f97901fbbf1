"""One fight of a batch: what an unbatched bot reads, and its pictures."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ....runtime.arrays import Array
from ....samplers import pictures
from .heroes import ABILITIES, Heroes
from .state import Arenas

_MAP_PIXELS, _PANEL_PIXELS, _LINE_PIXELS = 512, 256, 44
_COLOURS = (pictures.START_COLOUR, pictures.GOAL_COLOUR)  # the agent's team, and the other
_MARKS = "12345", "ABCDE"


class ArenaView:
    def __init__(self, arenas: Arenas, heroes: Heroes, index: int) -> None:
        self._arenas, self._names, self._index = arenas, heroes.roster.names, index

    @property
    def fight(self) -> Any:
        """A record with `turn`, `round`, `foes`, `mates`, `goes_to`, `cells`, `steps` and more."""
        return self._arenas.fights[self._index].copy()

    @property
    def fighters(self) -> Array:
        """Records with each fighter's stats, `cell`, `life` and conditions."""
        return np.array(self._arenas.fighters[self._index])

    def _listed(self) -> list[tuple[int, int, Any, str]]:
        """The agent's team first: each fighter's team, slot, record and description."""
        side, fighters = self.fight["side"], self.fighters
        listed = []
        for team, slot in np.ndindex(2, len(fighters) // 2):
            one = fighters[2 * slot + (team ^ side)]
            conditions = [name for name in ("stunned", "poisoned", "marked", "shield") if one[name] and one["life"]]
            words = [_MARKS[team][slot], self._names[one["hero"]], f"({ABILITIES[one['ability']]})", str(one["life"])]
            listed.append((team, slot, one, " ".join(words + conditions)))
        return listed

    def render(self, mode: str) -> Any:
        cells = self.fight["cells"][: self.fight["size"]].astype(int)
        return self._text(cells) if mode == "ansi" else self._picture(cells)

    def _text(self, cells: Array) -> str:
        grid = np.full(cells.max(axis=0)[::-1] + 1, "#")
        grid[cells[:, 1], cells[:, 0]] = "."
        for team, slot, fighter, _ in self._listed():
            if fighter["life"]:
                x, y = cells[fighter["cell"]]
                grid[y, x] = _MARKS[team][slot] if grid[y, x] == "." else "*"
        return "\n".join([*map("".join, grid), *(text for *_, text in self._listed()), ""])

    def _picture(self, cells: Array) -> Array:
        image = Image.new("RGB", (_MAP_PIXELS + _PANEL_PIXELS, _MAP_PIXELS), pictures.BACKGROUND)
        draw, tile = ImageDraw.Draw(image), _MAP_PIXELS / (cells.max() + 2)
        corners = (cells + (cells.max() - cells.max(axis=0) + 1) / 2) * tile
        for x, y in corners:
            draw.rectangle((x, y, x + tile - 2, y + tile - 2), pictures.FLOOR)
        draw.text((_MAP_PIXELS, 8), f"Round {self.fight['round'] + 1}", pictures.FLOOR, font_size=16)
        crowds = np.zeros(len(cells), int)
        for line, (team, slot, fighter, text) in enumerate(self._listed()):
            top, share = (line + 1) * _LINE_PIXELS, fighter["life"] / fighter["health"]
            draw.text((_MAP_PIXELS, top), text, pictures.FLOOR, font_size=13)
            if fighter["life"]:
                draw.rectangle(
                    (_MAP_PIXELS, top + 20, _MAP_PIXELS + share * (_PANEL_PIXELS - 16), top + 26), _COLOURS[team]
                )
                row, column = divmod(crowds[fighter["cell"]] % 9, 3)
                crowds[fighter["cell"]] += 1
                x, y = corners[fighter["cell"]] + (np.array([column, row]) + 0.5) * tile / 3.2
                draw.ellipse((x - tile / 6, y - tile / 6, x + tile / 6, y + tile / 6), _COLOURS[team])
                draw.text((x, y), _MARKS[team][slot], "white", anchor="mm", font_size=max(6, tile / 4))
        return np.array(image)
