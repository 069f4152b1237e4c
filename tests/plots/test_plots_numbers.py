"""Statistics, histograms and units."""

import math
import random

import pytest
from synthetic_runs import histogram

from plots.histogram import bucket_middle, cumulative, percentile, samples_by_value
from plots.summary import SequentialValues, summarize
from plots.units import measurement, setting


@pytest.mark.parametrize(
    ("count", "expected", "interval"),
    [
        (1, (1, 1, 1), ""),
        (2, (1.5, 1, 2), "range"),
        (5, (3, 1, 5), "range"),
        (6, (3.5, 1, 6), "95% interval"),
        (9, (5, 2, 8), "95% interval"),
        (20, (10.5, 6, 15), "95% interval"),
        (100, (50.5, 40, 61), "95% interval"),
    ],
)
def test_the_interval_takes_the_tabulated_ranks(count, expected, interval):
    summary = summarize(range(count, 0, -1))
    assert summary[:3] == expected
    assert summary.interval == interval


@pytest.mark.parametrize(
    ("count", "ends", "interval"),
    [(7, (1, 7), "range"), (8, (1, 8), "95% interval"), (100, (35, 66), "95% interval")],
)
def test_the_confidence_sequence_takes_wider_ranks(count, ends, interval):
    summary = summarize(SequentialValues(range(count, 0, -1)))
    assert (summary.low, summary.high, summary.interval) == (*ends, interval)


@pytest.mark.parametrize(
    ("index", "middle"), [(0, 0.5), (63, 63.5), (64, 64.5), (128, 129), (193, 262)]
)
def test_buckets_lie_where_the_format_says(index, middle):
    assert bucket_middle(index, 6) == middle


def test_merged_histograms_give_the_percentiles_of_all_samples():
    noise = random.Random(1)
    fast, slow = ([scale * noise.paretovariate(2) for _ in range(999)] for scale in (2e-8, 1e-6))
    steps = cumulative(samples_by_value(histogram(fast)) + samples_by_value(histogram(slow)))
    ordered = sorted(fast + slow)
    for share in (0.01, 0.5, 0.99, 1):
        exact = ordered[math.ceil(share * len(ordered)) - 1]
        assert percentile(steps, share) == pytest.approx(exact, rel=0.008)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (4096, "B", "4 KiB"),
        (1536, "B", "1.5 KiB"),
        (4097, "B", "4097 B"),
        (0.2, "s", "200 ms"),
        (2e-6, "s", "2 µs"),
        (12.5e9, "B/s", "12.5 GB/s"),
        (2**63 + 1, "1", "9223372036854775809"),
        ("auto", "B", "auto"),
        (True, "1", "true"),
    ],
)
def test_settings_are_exact(value, unit, text):
    assert setting(value, unit) == text


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (4.1e-8, "s", "41.0 ns"),
        (9.999e-8, "s", "100 ns"),
        (2.5e6, "op/s", "2.50 Mop/s"),
        (1.98e9, "Hz", "1.98 GHz"),
        (0.125, "1", "0.125"),
        (0, "B", "0 B"),
    ],
)
def test_measurements_have_three_digits(value, unit, text):
    assert measurement(value, unit) == text
