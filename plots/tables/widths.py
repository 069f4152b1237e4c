"""Guesses how wide text is set, to choose where a table wraps. TeX has the last word.

Widths are in ems. They are those of Computer Modern rounded up, and so hold for Times too.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..latex import beyond_pdflatex, breakable_words, one_line

_CODE_POINT = 5.4  # As in [U+1F600].


class Extent(NamedTuple):
    least: float  # Of the widest piece that cannot be broken.
    natural: float  # On one line.


def extent(text: str) -> Extent:
    pieces = (piece for word in breakable_words(text) for piece in word)
    least = max(map(_width, pieces), default=0)
    text = one_line(text)
    if foreign := beyond_pdflatex(text):
        return Extent(max(least, _CODE_POINT), _width(text) + _CODE_POINT * len(foreign))
    return Extent(least, _width(text))


def widest(extents: Iterable[Extent]) -> Extent:
    return Extent(*map(max, zip(Extent(0, 0), *extents, strict=True)))


def share_width(columns: Sequence[Extent], room: float) -> list[float]:
    """Narrows the widest columns first, and no further than their words allow."""

    def capped(cap: float) -> list[float]:
        return [max(column.least, min(column.natural, cap)) for column in columns]

    low, high = 0.0, room
    if sum(capped(high)) <= room:
        return capped(high)
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if sum(capped(middle)) <= room else (low, middle)
    return capped(low)


def _width(text: str) -> float:
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if character in " ijlfI.,:;!|'-[]":
        return 0.38
    if character in "rst()":
        return 0.42
    if character in "MW—…‰" or unicodedata.east_asian_width(character) in "WF":
        return 1.08
    if character in "mw%@&#+=<>×±−÷" or character.isupper():
        return 0.86 if character in "m%#" else 0.82
    if character.isdigit() or character in "acegoz/":
        return 0.53
    return 0.58 if character.isascii() else 0.7 if character.isalpha() else 1.08
