"""Heroes by name, by id or by position."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

from ..runtime.errors import HardmodeError, name_key, suggest

MAX_HEROES = 2000
MAX_TEAM_SIZE = 50

Hero = int | str


@dataclass(frozen=True)
class Roster:
    names: tuple[str, ...]
    ids: tuple[str, ...] = ()  # as a match log spells the heroes, where that is not their name

    @classmethod
    def numbered(cls, count: int) -> Roster:
        return cls(tuple(map(str, range(count))))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name_key(label): at for labels in (self.ids, self.names) for at, label in enumerate(labels)}

    def find(self, label: str) -> int | None:
        return self._positions.get(name_key(label))

    def positions(self, heroes: Iterable[Hero], purpose: str) -> list[int]:
        """A whole number is a position; text is a name or a log's id."""
        if isinstance(heroes, str | Integral):
            raise HardmodeError(f"{purpose} must be a list of heroes, not {heroes!r}.")
        found = []
        for hero in heroes:
            position = int(hero) if isinstance(hero, Integral) else self.find(str(hero))
            if position is None or not 0 <= position < len(self):
                hint = suggest(hero, self.names) if isinstance(hero, str) else f" Positions end at {len(self) - 1}."
                raise HardmodeError(f"{purpose}: there is no hero '{hero}'.{hint}")
            found.append(position)
        return found
