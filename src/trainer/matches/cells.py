"""A log's columns as categories of clean labels, which is small and quick whatever the file's types."""

import re
from decimal import Decimal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.arrays import Array
from ...runtime.errors import name_key
from ...runtime.numerals import MISSING_MARKS, respelt

_WHOLE = re.compile(r"\+?(-?)0*(\d+)(?:[.,]0*)?")
_EXPONENT = re.compile(r"[+-]?\d+(\.\d*)?[eE][+-]\d\d?")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LIST_MARKS = r"[,;|/]"


def clean_label(cell: object) -> str | None:
    """7, 7.0, +7, 7E+00 and "07" are all "7"."""
    label = " ".join(str(cell).split())
    label = f"{Decimal(label).normalize():f}" if _EXPONENT.fullmatch(label) else label
    if whole := _WHOLE.fullmatch(label):
        return whole[1] + whole[2]
    return None if name_key(label) in MISSING_MARKS else label


def column_key(name: object) -> str:
    """The same for hero_id, heroId and Hero ID."""
    return "".join(words(str(name)))


def _hashable(cell: object) -> str:
    return "|".join(map(str, cell)) if isinstance(cell, list | np.ndarray) else str(cell)


def as_labels(cells: pd.Series) -> pd.Series:
    """Labels that differ only in their typing become the first one's spelling."""
    if cells.dtype == object:
        cells = cells.map(_hashable, na_action="ignore")
    codes, distinct = pd.factorize(cells)
    if len(distinct) > len(cells) / 2 > 10_000:  # ids and lists: too many to clean one by one
        return pd.Series(pd.Categorical.from_codes(codes, distinct.astype(str)), cells.index, name=cells.name)
    spellings: dict[str, tuple[int, str]] = {}
    labels = map(clean_label, respelt(pa.array(list(map(str, distinct.tolist())), pa.string())).to_pylist())
    merged = [-1 if one is None else spellings.setdefault(name_key(one), (len(spellings), one))[0] for one in labels]
    categories = pd.Index([label for _, label in spellings.values()], dtype=str)
    labelled = pd.Categorical.from_codes(np.array([*merged, -1])[codes], categories)
    return pd.Series(labelled, cells.index, name=cells.name)


def labels_of(cells: pd.Series) -> list[str]:
    labels: list[str] = cells.cat.categories.tolist()
    return labels


def translated(cells: pd.Series, values: list[int], missing: int) -> Array:
    """Replace each label by its entry in `values`."""
    return np.asarray(np.array([*values, missing], np.int16)[cells.cat.codes.to_numpy()])


def words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(normalize("NFKC", name))]


def split_lists(cells: pd.Series) -> list[pd.Series]:
    """A column for each place in cells such as "Axe|Lina", "[1, 2]" or "1 2". Rows of another length are empty."""
    lists = pd.Series(cells.cat.categories).str.strip("[](){} ,;|")
    has_marks = lists.str.contains(_LIST_MARKS).any() or not lists.str.fullmatch(r"[\d ]*").mean() > 0.5
    lists = lists.str.replace(_LIST_MARKS if has_marks else " +", "|", regex=True)
    lengths = lists.str.count(r"\|") + 1
    if lists.empty or (usual := int(lengths.mode().iloc[-1])) == 1:
        return [cells]
    places = pc.split_pattern(pa.array(lists.where(lengths == usual)), "|")
    rows = pa.array(cells.cat.codes.to_numpy(), mask=cells.isna().to_numpy())
    return [as_labels(pc.utf8_trim(pc.list_element(places, at), " '\"").take(rows).to_pandas()) for at in range(usual)]
