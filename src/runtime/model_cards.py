"""A model folder's card, `hardmode.json`: what `fit` writes beside a model, and `explain` and `serve` read."""

from pathlib import Path
from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field, ValidationError

from .errors import HardmodeError, require_readable
from .outputs import Kind

CARD_FILE = "hardmode.json"
BACKGROUND_FILE = "background.parquet"
CARD_VERSION = 1


class CardColumn(BaseModel):
    name: str
    levels: list[str] | None = None  # of a category, in the order of their codes
    may_be_missing: bool = True
    default: float | None = None  # for a request that leaves the column out
    choices: list[float] | None = None  # the only numbers that it takes


class ModelCard(BaseModel):
    format_version: int = CARD_VERSION
    model_file: Literal["model.json", "model.onnx", "explained.onnx"]
    columns: list[CardColumn] = Field(min_length=1)
    scales: dict[str, str]  # by output, in order
    examples: list[dict[str, float]] = []  # rows to show and to check, where the background is no example
    groups: dict[str, list[str]] = {}  # columns that count as one, unless a request names its own groups
    fitting: dict[str, Any] = {}  # how the model was made
    notation: tuple[str, str] | None = None  # the delimiter and the decimal marks of the table that it was fitted on

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> ModelCard:
        try:
            stored = orjson.loads((folder / CARD_FILE).read_bytes())
            require_readable(folder, stored["format_version"], CARD_VERSION)
            return cls.model_validate(stored)
        except (OSError, orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
            raise HardmodeError(
                f"{folder} has no whole {CARD_FILE}. Name a folder that `hardmode fit` wrote."
            ) from error


def card_kinds(name: str, setting: str) -> dict[str, Kind]:
    """The card and the background of one kind of model folder, which has `setting` in its card's `fitting`."""

    def has_the_cards_columns(file: Path) -> bool:
        import pyarrow.parquet

        names = [column.name for column in ModelCard.read(file.parent).columns]
        return bool(pyarrow.parquet.read_schema(file).names == names)

    return {
        CARD_FILE: Kind(f"the card of {name}", lambda file: setting in ModelCard.read(file.parent).fitting),
        BACKGROUND_FILE: Kind(f"the background of {name}", has_the_cards_columns),
    }
