"""The error that users can mend, and helpers that word it."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from unicodedata import normalize


class HardmodeError(ValueError):
    """Bad input. The message names the cause and the remedy; the command line prints it and exits with 2."""


def name_key(name: object) -> str:
    """What is left of a name without its letter case, stray spaces, last full stop and typographic forms."""
    return " ".join(normalize("NFKC", str(name)).split()).casefold().replace("’", "'").removesuffix(".")


def suggest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the nearest known name, or nothing when none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def require_readable(source: object, stored: int, newest: int) -> None:
    """Refuse a format version that a later release wrote."""
    if stored > newest:
        raise HardmodeError(
            f"{source} has format version {stored}; this release reads up to {newest}. Upgrade hardmode."
        )


def require_whole(name: str, value: object, low: int, high: int) -> int:
    """Return `value` as an int, or refuse it by name."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise HardmodeError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)
