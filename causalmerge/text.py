"""Names, counts and shares as text that is safe to print."""

import re
from collections.abc import Iterable

# Control characters, line separators, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text with each character that would act on a terminal or break a file spelt out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], most: int = 8, between: str = ", ") -> str:
    every = list(items)
    return between.join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def percent(share: float | None) -> str:
    """Rounding never turns some into none, or most into all."""
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
