"""A case's timelines, folded over its repetitions."""

from collections.abc import Sequence
from typing import NamedTuple

from .summary import SequentialValues, Summary, summarize


class Timeline(NamedTuple):
    interval: float  # Seconds.
    values: list[float]


class Moment(NamedTuple):
    time: float  # The middle of an interval, in seconds from the start of the timed part.
    summary: Summary


def median_timeline(repetitions: Sequence[Timeline], sequential: bool = False) -> list[Moment]:
    """In the longest of their intervals. A repetition counts for as long as it lasted."""
    interval = max(timeline.interval for timeline in repetitions)
    moments: list[Moment] = []
    while True:
        time = (len(moments) + 0.5) * interval
        values = [
            timeline.values[index]
            for timeline in repetitions
            if (index := int(time / timeline.interval)) < len(timeline.values)
        ]
        if not values:
            return moments
        moments.append(Moment(time, summarize(SequentialValues(values) if sequential else values)))
