"""Whether two values differ by more than their noise."""

from ..model import Case
from ..paper.points import measured
from .readings import Reading

# One repetition shows no noise. Its value is then taken to be known no better than this, so that
# two such values differ only by more than the margin that `compare` has by default.
UNKNOWN_NOISE = 0.025


def are_level(one: Case, other: Case) -> bool:
    return _overlap(_bounds(one), _bounds(other))


def within_noise(one: Reading, other: Reading) -> bool:
    if one.baseline is other.baseline:  # Its noise then moves both alike.
        return are_level(one.case, other.case)
    return _overlap(_ratio_bounds(one), _ratio_bounds(other))


def _ratio_bounds(reading: Reading) -> tuple[float, float]:
    """The least and most that the two intervals allow."""
    assert reading.baseline is not None
    if reading.baseline is reading.case:
        return 1, 1
    sides = (reading.baseline, reading.case) if reading.invert else (reading.case, reading.baseline)
    above, below = map(_bounds, sides)
    if below[0] <= 0:
        return float("-inf"), float("inf")
    quotients = [top / bottom for top in above for bottom in below]
    return min(quotients), max(quotients)


def _bounds(case: Case) -> tuple[float, float]:
    summary = measured(case)
    if summary.repetitions > 1:
        return summary.low, summary.high
    margin = abs(summary.median) * UNKNOWN_NOISE
    return summary.median - margin, summary.median + margin


def _overlap(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]
