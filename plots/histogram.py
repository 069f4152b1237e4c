"""Stored histograms, merged over repetitions into a cumulative distribution."""

from collections import Counter
from itertools import accumulate
from typing import Any, NamedTuple


class Step(NamedTuple):
    value: float
    samples: int
    share: float  # Of all samples, those at or below `value`.


def bucket_middle(index: int, sub_bucket_bits: int) -> float:
    """In multiples of the histogram's resolution."""
    octave, position = divmod(index, 1 << sub_bucket_bits)
    if octave == 0:
        return index + 0.5
    return ((1 << sub_bucket_bits) + position + 0.5) * 2.0 ** (octave - 1)


def samples_by_value(histogram: dict[str, Any]) -> Counter[float]:
    """Keyed by value, not index, so that adding two is right whatever their resolutions."""
    resolution, bits = float(histogram["resolution"]), histogram["sub_bucket_bits"]
    buckets = zip(histogram["buckets"], histogram["counts"], strict=True)
    samples = Counter({bucket_middle(i, bits) * resolution: int(n) for i, n in buckets if n > 0})
    if not samples or min(samples) <= 0:
        raise ValueError("a histogram's buckets contradict its count or resolution")
    return samples


def cumulative(samples: Counter[float]) -> list[Step]:
    values = sorted(samples)
    total = samples.total()
    running = accumulate(samples[value] for value in values)
    return [Step(v, samples[v], below / total) for v, below in zip(values, running, strict=True)]


def shares_above(steps: list[Step]) -> list[float]:
    """They are counted, since 1 - share would lose the digits of a far tail."""
    below = list(accumulate(step.samples for step in steps))
    return [(below[-1] - count) / below[-1] for count in below]


def percentile(steps: list[Step], share: float) -> float:
    return next(step.value for step in steps if step.share >= share)
