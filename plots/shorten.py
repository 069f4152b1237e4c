"""Shortens users' text to what a figure has room for. The CSV file beside it has the whole."""

import re
from collections import Counter
from collections.abc import Sequence

LONGEST_TICK = 26
LONGEST_LABEL = 120  # Of an axis or a series, which may take a few lines.
_LONGEST_WORD = 80
_LONGEST_SENTENCE = 1000


def shortened(text: str, limit: int) -> str:
    """Keeps both ends, since names often differ at the end, and a label has its unit there."""
    half = limit // 2
    return text if len(text) <= limit else f"{text[:half]}…{text[half + 1 - limit :]}"


def all_shortened(texts: Sequence[str], limit: int) -> list[str]:
    """Texts that would come to read the same are numbered."""
    return numbered(texts, {text: shortened(text, limit) for text in texts}, " ")


def numbered(texts: Sequence[str], short: dict[str, str], gap: str) -> list[str]:
    """The short form of each text, with its place after it if another text has the same."""
    uses = Counter(short.values())
    return [
        short[text] if uses[short[text]] == 1 else f"{short[text]}{gap}#{number}"
        for number, text in enumerate(texts, start=1)
    ]


def shortened_prose(text: str) -> str:
    """Shortens words and sentences, but loses no sentence, as any may be a caveat."""
    text = re.sub(r"\S+", lambda word: shortened(word[0], _LONGEST_WORD), text)
    return ". ".join(shortened(sentence, _LONGEST_SENTENCE) for sentence in text.split(". "))
