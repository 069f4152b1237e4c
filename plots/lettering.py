"""Measures and wraps text without drawing it. A line never ends inside a word."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

from .shorten import numbered, shortened

# A number stays on the line of its unit.
_WORD = re.compile(r"[^ ]*\d (?:[KMGT]iB|B|[nµm]?s)\b[^ ]*|[^ ]+")
_SHORTEST_WORD = 5
_MEASURED_AT = 100  # Points.


class Lettering(NamedTuple):
    font: str
    points: float

    @property
    def line_height(self) -> float:
        return 1.15 * self.points / 72

    def width(self, text: str) -> float:
        """Of the widest line, in inches."""
        ems = max(sum(_advance(self.font, c) for c in line) for line in text.split("\n"))
        return ems * self.points / 72

    def widest_word(self, text: str) -> float:
        return max(map(self.width, _WORD.findall(text.replace("\n", " "))), default=0)

    def wrapped(self, text: str, inches: float) -> str:
        """A word that no line could hold is shortened in its middle."""
        lines = []
        for paragraph in text.split("\n"):
            line = ""
            for word in _WORD.findall(paragraph):
                fitting = self._fitted(word, inches)
                if line and self.width(f"{line} {fitting}") > inches:
                    lines.append(line)
                    line = ""
                line = f"{line} {fitting}" if line else fitting
            lines.append(line)
        return "\n".join(lines)

    def all_wrapped(self, texts: Sequence[str], inches: float) -> list[str]:
        """Texts that would come to read the same are numbered, on a line of its own."""
        return numbered(texts, {text: self.wrapped(text, inches) for text in texts}, "\n")

    def _fitted(self, word: str, inches: float) -> str:
        limit = len(word)
        while limit > _SHORTEST_WORD and (width := self.width(shortened(word, limit))) > inches:
            limit = max(min(limit - 1, int(limit * inches / width) + 1), _SHORTEST_WORD)
        return shortened(word, limit)


@cache
def _advance(font: str, character: str) -> float:
    """In ems. Between two bars, a character's side bearings count too."""

    def width(text: str) -> float:
        properties = FontProperties(family=[font], size=_MEASURED_AT)
        return float(TextToPath().get_text_width_height_descent(text, properties, False)[0])

    return (width(f"|{character}|") - width("||")) / _MEASURED_AT
