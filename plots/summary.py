"""The median over repetitions and its interval, as docs/reference/results.md defines them."""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple


class SequentialValues(list[float]):
    """The repetitions of a run with --until, whose values decided how many there are.

    They carry that fact with them, so that no caller of `summarize` has to pass it on.
    """


class Summary(NamedTuple):
    median: float
    low: float
    high: float
    repetitions: int
    sequential: bool = False

    @property
    def interval(self) -> str:
        """What `low` and `high` span; empty for a single repetition."""
        if _interval_rank(self.repetitions, self.sequential):
            return "95% interval"
        return "range" if self.repetitions > 1 else ""


@cache
def _interval_rank(count: int, sequential: bool) -> int:
    """The k of the 95% interval from the kth smallest to the kth largest value, or 0 if none.

    k counts the numbers of values below the median that are too small to be believed. The
    sequential test is Robbins's, as in harness/store/statistics.cpp.
    """
    rank = outcomes_up_to = 0
    while True:
        outcomes = math.comb(count, rank)
        outcomes_up_to += outcomes
        if (20 * (count + 1) * outcomes if sequential else 40 * outcomes_up_to) > 2**count:
            return rank
        rank += 1


def summarize(values: Sequence[float]) -> Summary:
    ordered = sorted(values)
    sequential = isinstance(values, SequentialValues)
    rank = max(_interval_rank(len(ordered), sequential), 1)
    middle = statistics.median(ordered)
    return Summary(middle, ordered[rank - 1], ordered[-rank], len(ordered), sequential)
