"""The median over repetitions and its interval, as docs/reference/results.md defines them."""

import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple


class Summary(NamedTuple):
    median: float
    low: float
    high: float
    repetitions: int

    @property
    def interval(self) -> str:
        """What `low` and `high` span; empty for a single repetition."""
        return "95% interval" if self.repetitions >= 6 else "range" if self.repetitions > 1 else ""


@cache
def _interval_rank(count: int) -> int:
    """The largest k with P(Binomial(count, 1/2) < k) <= 1/40, or 1, which gives the range."""
    rank, outcomes_below, outcomes_at = 0, 0, 1
    while 40 * (outcomes_below + outcomes_at) <= 2**count:
        outcomes_below += outcomes_at
        outcomes_at = outcomes_at * (count - rank) // (rank + 1)
        rank += 1
    return max(rank, 1)


def summarize(values: Sequence[float]) -> Summary:
    ordered = sorted(values)
    rank = _interval_rank(len(ordered))
    return Summary(statistics.median(ordered), ordered[rank - 1], ordered[-rank], len(ordered))
