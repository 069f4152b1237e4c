"""What ends up on the axes."""

from itertools import pairwise

import matplotlib.style
import pytest
from synthetic_runs import KIB, MIB, metric, sweep, typical, write_run

from plots.charts import MAX_SERIES, build_charts
from plots.load import load_results
from plots.render import build_figure
from plots.styles import FILLS, PENS, paper_style

STYLE = paper_style("usenix", "column")


@pytest.fixture
def draw(tmp_path):
    def first_figure(records, name):
        results = load_results([write_run(tmp_path / "run", records)])
        charts = build_charts(results.benchmarks[records[0]["benchmark"]])
        figure = build_figure(next(chart for chart in charts if chart.spec.name == name), STYLE)
        figure.canvas.draw()
        return figure

    with matplotlib.style.context(["default", STYLE.settings()]):
        yield first_figure


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_every_series_differs_without_colour():
    assert len({pen.marker for pen in PENS}) == len({pen.dashes for pen in PENS}) == len(PENS)
    assert len(PENS) == MAX_SERIES["line"] == MAX_SERIES["cdf"]
    assert len({fill.hatch for fill in FILLS}) == MAX_SERIES["bar"]


def test_axes_carry_units(draw):
    (axes,) = draw(sweep(size=[64, 4 * KIB, MIB]), "size").axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert texts(axes.get_xticklabels()) == ["64 B", "4 KiB", "1 MiB"]
    assert axes.get_ylabel() == "Median round trip (µs)"
    assert axes.yaxis.get_major_formatter()(1e-5) == "10"


def test_points_are_medians_and_error_bars_their_intervals(draw):
    records = sweep(size=[8, 64])
    for entry in records:
        entry["metrics"]["round_trip_p50"] = metric([1, 2, 3, 5, 6, 90][entry["repetition"]])
    (axes,) = draw(records, "size").axes
    assert axes.lines[0].get_xydata().tolist() == [[8, 4], [64, 4]]
    assert axes.lines[1].get_xydata()[:2].tolist() == [[8, 1], [8, 90]]


def test_a_word_among_numbers_is_a_point_off_the_line(draw):
    (axes,) = draw(sweep("net/bandwidth", 1, depth=["auto", 4, 1]), "depth").axes
    assert texts(axes.get_xticklabels()) == ["1", "4", "auto"]
    assert [list(line.get_xdata()) for line in axes.lines[:2]] == [[0, 1], [2]]


def test_a_zero_is_not_lost_on_a_logarithmic_axis(draw):
    records = sweep(repetitions=1, size=[8, 64])
    records[0]["metrics"]["round_trip_p50"] = metric(0)
    assert draw(records, "size").axes[0].get_yscale() == "linear"


def test_one_stall_does_not_stretch_a_cdf(draw):
    records = sweep(repetitions=1, samples=3000)
    stored = records[0]["histograms"]["round_trip"]
    stored["buckets"].append(2000)
    stored["counts"].append(1)
    assert draw(records, "cdf").axes[0].get_xlim()[1] < 1e-6


def test_labels_stay_text(draw):
    figure = draw(sweep(size=[8, 64], adapter=[r"$\bad{$", "plain"]), "size")
    assert texts(figure.legends[0].get_texts())[0] == r"adapter \$\bad{\$"


@pytest.mark.parametrize(
    ("records", "name"),
    [
        (typical(repetitions=1), "cdf"),
        (sweep(repetitions=1, size=[4 * KIB << shift for shift in range(17)]), "size"),
        (sweep(repetitions=1, size=list(range(100, 9000, 100))), "size"),
        (sweep(repetitions=1, size=[8, 64], adapter=[c * 90 for c in "abcdefgW"]), "size"),
        (sweep(repetitions=1, adapter=[c * 30 for c in "abcdef"]), "round_trip_p50_by_adapter"),
    ],
)
def test_nothing_is_cut_off_or_overlaps(draw, records, name):
    figure = draw(records, name)
    (axes,), renderer = figure.axes, figure.canvas.get_renderer()
    boxes = [a.get_tightbbox(renderer) for a in [*figure.texts, axes, *figure.legends]]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert all(lower.y1 <= upper.y0 for lower, upper in pairwise(boxes))
    # The boxes of slanted labels overlap where their letters do not.
    level = [label for label in axes.get_xticklabels() if label.get_rotation() % 90 == 0]
    ticks = [label.get_window_extent(renderer) for label in level]
    assert not any(left.overlaps(right) for left, right in pairwise(ticks))
