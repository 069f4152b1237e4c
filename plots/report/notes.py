"""Numbers the records' notes, so that the page has the text of each only once."""

from collections.abc import Iterable
from typing import NamedTuple

from ..model import Benchmark

MAX_NOTES = 30  # Of one benchmark.


class Note(NamedTuple):
    number: int
    text: str
    benchmarks: list[str]

    @property
    def shared(self) -> bool:
        """Whether it stands under Notes. Any other stands beside its benchmark's figures."""
        return len(self.benchmarks) > 1


def notes_of(benchmark: Benchmark) -> list[str]:
    return list(dict.fromkeys(text for case in benchmark.cases for text in case.notes))


def number_notes(benchmarks: Iterable[Benchmark]) -> dict[str, Note]:
    """Returns the notes by their text. The shared ones come first, the commonest leading."""
    having: dict[str, list[str]] = {}
    for benchmark in benchmarks:
        for text in notes_of(benchmark)[:MAX_NOTES]:
            having.setdefault(text, []).append(benchmark.name)
    texts = sorted(having, key=lambda text: -len(having[text]))
    return {text: Note(number, text, having[text]) for number, text in enumerate(texts, start=1)}
