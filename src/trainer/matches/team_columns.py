"""Finds the two teams in a log that has a column for each pick, or a list for each team."""

import re
from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pandas as pd

from ...samplers.rosters import MAX_HEROES
from .cells import labels_of, split_lists, translated, words
from .winners import FIRST_SIDES, SECOND_SIDES

type Teams = tuple[list[str], list[str]]

HERO_WORDS = re.compile(r"hero|champ|pick|char|legend|agent|unit|fighter|brawler|god", re.IGNORECASE)
MOSTLY = 0.7
_SAMPLE_ROWS = 5000
_PLACES = re.compile(r"\d+|top|jungler?|mid(dle)?|adc|bot(tom)?|sup(port)?|carry|offlane|utility")
_NO_PICKS = re.compile(r"\bbans?\b|^((match|game|battle) ?)?(id|no|number|seq num)$")


def team_columns(log: pd.DataFrame) -> tuple[list[Teams], list[str]]:
    """Every way to read two teams from columns whose names differ only in a number or a role.

    Also return the pick columns that lack a partner, if that is why there is no way.
    """
    picks = _possible_picks(log[:_SAMPLE_ROWS])
    by_pattern: defaultdict[str, list[str]] = defaultdict(list)
    for name in picks:
        by_pattern[_PLACES.sub("#", name.casefold())].append(name)
    groups = list(by_pattern.values())
    ways = [(one, other) for one, other in combinations(groups, 2) if len(one) == len(other)]
    uneven = [group for pair in combinations(groups, 2) if _are_uneven_teams(*pair) for group in pair]
    rosters = [{label for name in group for label in labels_of(picks[name][0])} for group in groups]
    for group, roster in zip(groups, rosters, strict=True):
        # Beside a team with a column more or less, the halves of a group are no teams.
        has_rival = any(len(roster & other) > MOSTLY * len(roster | other) for other in rosters if other is not roster)
        if len(group) % 2 == 0 and group not in uneven and (HERO_WORDS.search(group[0]) or not has_rival):
            ways.append(_halves(group))
    valid = [
        way for way in ways if _look_like_teams(*([place for name in team for place in picks[name]] for team in way))
    ]
    sizes = [sum(len(picks[name]) for name in way[0]) for way in valid]
    # Two lone columns of numbers look like teams of one, and so do the halves of a real team.
    whole = [way for way, size in zip(valid, sizes, strict=True) if size > 1 or (max(sizes) == 1 and not uneven)]
    whole = [way for way in whole if not any(way != other and way[0] + way[1] in other for other in whole)]
    if named := [way for way in whole if HERO_WORDS.search(way[0][0])]:
        return named, []
    # Where columns that are named as picks make no teams, no others stand in for them.
    odd = [group for group in groups if len(group) > 2 and len(group) % 2 and not any(group in way for way in ways)]
    unpaired = [group for group in uneven or odd if HERO_WORDS.search(group[0]) or not whole]
    return ([], [name for group in unpaired[:2] for name in group]) if unpaired else (whole, [])


def _possible_picks(log: pd.DataFrame) -> dict[str, list[pd.Series]]:
    """The columns that are no ids, flags or bans, each split into its places."""
    picks = {}
    for name, cells in log.items():
        places = split_lists(cells.cat.remove_unused_categories())
        counts = [len(labels_of(place)) for place in places]
        is_id = len(places) == 1 and counts[0] == len(cells) and _looks_like_an_id(places[0])
        is_flag = counts[0] <= 2 and len(cells) > 10
        if not (_NO_PICKS.search(" ".join(words(name))) or is_id or is_flag or max(counts) > MAX_HEROES):
            picks[name] = places
    return picks


def _looks_like_an_id(cells: pd.Series) -> bool:
    """For cells that all differ: picks do so neither for long, nor in order."""
    numbers = pd.to_numeric(cells.astype(object), errors="coerce")
    is_sorted = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    return len(cells) > 100 or (len(cells) > 10 and is_sorted)


def _are_uneven_teams(one: list[str], other: list[str]) -> bool:
    """Whether the groups differ in size, and their names only in the word for the side."""
    if len(one) == len(other):
        return False
    first, second = ({word for word in words(group[0]) if not _PLACES.fullmatch(word)} for group in (one, other))
    is_one_short = abs(len(one) - len(other)) == 1 and any(map(HERO_WORDS.search, first & second))
    is_about_sides = first ^ second <= FIRST_SIDES | SECOND_SIDES or (is_one_short and min(len(one), len(other)) > 1)
    return len(first - second) == len(second - first) == 1 and is_about_sides


def _halves(group: list[str]) -> Teams:
    """By a number that takes two values, as in t1_pick3, or else by their order."""
    for numbers in zip(*(re.findall(r"\d+", name) for name in group), strict=False):
        if len(set(numbers)) == 2:
            first = min(numbers, key=int)
            marked = list(zip(group, numbers, strict=True))
            return [name for name, one in marked if one == first], [name for name, one in marked if one != first]
    if all(re.search(r"\d", name) for name in group):
        group = sorted(group, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    return group[: len(group) // 2], group[len(group) // 2 :]


def _look_like_teams(first: list[pd.Series], second: list[pd.Series]) -> bool:
    """Both draw on one roster of whole numbers or names, and a row seldom repeats a value."""
    rosters = [{label.casefold() for place in team for label in labels_of(place)} for team in (first, second)]
    labels = rosters[0] | rosters[1]
    if (
        len(first) != len(second)
        or len(labels) > MAX_HEROES
        or any(re.fullmatch(r"-?\d*[.,]\d+", one) for one in labels)
    ):
        return False
    is_large = len(first[0]) * len(first) > 2 * len(labels)
    if is_large and len(rosters[0] & rosters[1]) < len(labels) / 2:
        return False
    places = [set(map(str.casefold, labels_of(place))) for place in first + second]
    uses = Counter(label for place in places for label in place)
    if len(first[0]) > 20 and any(place and all(uses[label] == 1 for label in place) for place in places):
        return False  # a column that shares no value with the others, as a match's id does
    codes = {label: code for code, label in enumerate(labels)}
    rows = np.sort(
        [translated(one, [codes[label.casefold()] for label in labels_of(one)], -1) for one in first + second], axis=0
    )
    return bool((np.diff(rows, axis=0) != 0).all(axis=0).mean() > MOSTLY)
