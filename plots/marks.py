"""Draws a chart's data. Each function returns the handles of its legend."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .axes import (
    characters_across,
    linear_limits,
    literal,
    log_limits,
    measurement_axis,
    metric_x_axis,
    parameter_axis,
)
from .charts import CDF_SHARE_SHOWN, Chart
from .histogram import percentile
from .partition import grouped
from .shorten import LONGEST_TICK, all_shortened, shortened
from .styles import FILLS, PENS, Pen, Style
from .summary import Summary
from .units import Value, is_number

_MAX_MARKERS = 24
_TIMELINE_MARKERS = 6
_MOST_LINES_UNDER_BARS = 5
_SHARED_REFERENCE = "#000000"


def draw_lines(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    x = chart.spec.x
    values = list(dict.fromkeys(case.params[x] for case in chart.cases))
    if len(values) > 1:
        unit = chart.benchmark.parameters[x].unit
        place_of = parameter_axis(axes, values, chart.x_text, unit, style)
    else:  # Splitting can leave only the lone points of sweeps that change fidelity.
        place_of = {values[0]: 0}
        axes.set_xticks([0], [literal(shortened(chart.group_label(chart.cases[0]), LONGEST_TICK))])
    handles: list[Artist] = []
    for series, pen in zip(chart.series, _pens(chart), strict=True):
        places = [place_of[case.params[x]] for case in series.cases]
        summaries = [chart.summary(case) for case in series.cases]
        medians = [summary.median for summary in summaries]
        joined = chart.joined(series.cases)
        line = plot_with_pen(axes, places[:joined], medians[:joined], pen)
        line.set(markevery=joined // _MAX_MARKERS + 1, clip_on=False)
        plot_with_pen(axes, places[joined:], medians[joined:], pen).set_linestyle("none")
        draw_intervals(axes, places, summaries, pen.colour)
        handles.append(line)
    axes.set_xlabel(literal(chart.x_label))
    extent = chart.extent
    if chart.has_reference:
        handles.append(_draw_references(axes, chart, place_of))
        extent += [value for value in map(chart.reference, chart.cases) if value is not None]
    _metric_axis(axes, chart, extent)
    return handles


def _draw_references(axes: Axes, chart: Chart, place_of: dict[Value, float]) -> Artist:
    """Broad, pale and without markers. A curve that several series share is drawn once, in grey."""
    colours: dict[tuple[tuple[Value, float | None], ...], str] = {}
    for series, pen in zip(chart.series, _pens(chart), strict=True):
        curve = tuple((case.params[chart.spec.x], chart.reference(case)) for case in series.cases)
        colours[curve] = _SHARED_REFERENCE if curve in colours else pen.colour
    for curve, colour in colours.items():
        places = [place_of[x] for x, _ in curve]
        heights = [math.nan if y is None or not is_number(x) else y for x, y in curve]
        _plot_computed(axes, places, heights, colour)
        joined = [False, *(not math.isnan(height) for height in heights), False]
        for index, (x, y) in enumerate(curve):
            if y is not None and not (joined[index + 1] and (joined[index] or joined[index + 2])):
                dash = _plot_computed(axes, [place_of[x]], [y], colour)
                dash.set(marker="_", markersize=9, markeredgewidth=dash.get_linewidth())
    return _plot_computed(axes, [], [], _SHARED_REFERENCE)


def _plot_computed(axes: Axes, xs: Sequence[float], ys: Sequence[float], colour: str) -> Line2D:
    return axes.plot(xs, ys, color=colour, alpha=0.25, linewidth=3, zorder=1.8)[0]


def draw_scatter(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    handles: list[Artist] = []
    for series, pen in zip(chart.series, _pens(chart), strict=True):
        across = [chart.x_summary(case) for case in series.cases]
        upward = [chart.summary(case) for case in series.cases]
        xs, ys = [s.median for s in across], [s.median for s in upward]
        joined = chart.joined(series.cases)
        line = plot_with_pen(axes, xs[:joined], ys[:joined], pen)
        apart = plot_with_pen(axes, xs[joined:], ys[joined:], pen)
        line.set_clip_on(False)
        apart.set(linestyle="none", clip_on=False)
        draw_intervals(axes, xs, upward, pen.colour)
        lows, highs = [s.low for s in across], [s.high for s in across]
        axes.hlines(ys, lows, highs, color=pen.colour, linewidth=0.6, zorder=1.9)
        handles.append(line if joined > 1 else apart)
    x = chart.spec.x
    reach = [end for s in map(chart.x_summary, chart.cases) for end in (s.low, s.median, s.high)]
    metric_x_axis(axes, reach, chart.x_label, chart.benchmark.units[x])
    _metric_axis(axes, chart, chart.extent)
    axes.grid(axis="x")
    return handles


def draw_timelines(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    curves = [chart.timelines[series.cases[0]] for series in chart.series]
    handles: list[Artist] = []
    for index, (moments, pen) in enumerate(zip(curves, _pens(chart), strict=True)):
        medians = [moment.summary.median for moment in moments]
        line = plot_with_pen(axes, [moment.time for moment in moments], medians, pen)
        # Staggered, so that the markers of curves that coincide stay visible.
        stride = len(moments) // _TIMELINE_MARKERS + 1
        line.set(markevery=(stride * index // len(curves), stride), linewidth=0.8)
        handles.append(line)
    limits = (0, max(moments[-1].time + moments[0].time for moments in curves))
    axes.set_xlim(limits)
    measurement_axis(axes.xaxis, chart.x_label, "s", limits)
    _metric_axis(axes, chart, chart.extent)
    return handles


def draw_bars(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    groups = grouped(chart.cases, chart.group_label)
    width = min(0.8 / max(map(len, groups.values())), 0.55)
    place_of = {
        case: index + (slot - (len(cases) - 1) / 2) * width
        for index, cases in enumerate(groups.values())
        for slot, case in enumerate(cases)
    }
    handles: list[Artist] = []
    for series, number in zip(chart.series, chart.pen_numbers, strict=True):
        fill = FILLS[number]
        places = [place_of[case] for case in series.cases]
        summaries = [chart.summary(case) for case in series.cases]
        bars = axes.bar(
            places,
            [summary.median for summary in summaries],
            width,
            color=fill.colour,
            hatch=fill.hatch,
            edgecolor="black",
            linewidth=0.5,
        )
        draw_intervals(axes, places, summaries, "black")
        handles.append(bars[0])
    room = max(int(characters_across(style) / len(groups)), 1)
    names = all_shortened(list(groups), max(_MOST_LINES_UNDER_BARS * room, LONGEST_TICK))
    labels = ["\n".join(textwrap.fill(line, room) for line in name.split("\n")) for name in names]
    axes.set_xticks(range(len(groups)), [literal(label) for label in labels])
    axes.tick_params(axis="x", length=0, pad=3)
    margin = 0.55 if len(groups) > 1 else 1.0
    axes.set_xlim(-margin, len(groups) - 1 + margin)
    axes.set_xlabel(literal(chart.x_label))
    _metric_axis(axes, chart, chart.extent)
    return handles


def draw_cdfs(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    curves = [chart.distribution(series.cases[0]) for series in chart.series]
    limits = log_limits(
        min(steps[0].value for steps in curves),
        max(percentile(steps, CDF_SHARE_SHOWN) for steps in curves),
    )
    handles: list[Artist] = []
    for index, (steps, pen) in enumerate(zip(curves, _pens(chart), strict=True)):
        values = [steps[0].value, *(step.value for step in steps)]
        shares = [0, *(step.share for step in steps)]
        curve = plot_with_pen(axes, values, shares, pen)
        curve.set(drawstyle="steps-post", markevery=[])
        # Staggered, so that the markers of curves that coincide stay visible.
        marked = [0.1 + 0.28 * (step + (index + 0.5) / len(curves)) for step in range(3)]
        markers = plot_with_pen(axes, [percentile(steps, share) for share in marked], marked, pen)
        markers.set_linestyle("none")
        handles.append(plot_with_pen(axes, [], [], pen))
    axes.set_xscale("log")
    axes.set_xlim(limits)
    measurement_axis(axes.xaxis, chart.x_label, chart.unit, limits)
    axes.set_ylim(0, 1.03)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25", "50", "75", "100"])
    axes.set_ylabel(literal(chart.y_label))
    axes.grid()
    return handles


def _pens(chart: Chart) -> list[Pen]:
    return [PENS[number] for number in chart.pen_numbers]


def plot_with_pen(axes: Axes, xs: Sequence[float], ys: Sequence[float], pen: Pen) -> Line2D:
    linestyle = (0, pen.dashes) if pen.dashes else "solid"
    face = "white" if PENS.index(pen) % 2 else pen.colour
    return axes.plot(
        xs, ys, color=pen.colour, marker=pen.marker, markerfacecolor=face, linestyle=linestyle
    )[0]


def draw_intervals(
    axes: Axes, places: Sequence[float], summaries: Sequence[Summary], colour: str
) -> None:
    repeated = [(p, s) for p, s in zip(places, summaries, strict=True) if s.interval]
    if repeated:
        axes.errorbar(
            [place for place, _ in repeated],
            [s.median for _, s in repeated],
            [[s.median - s.low for _, s in repeated], [s.high - s.median for _, s in repeated]],
            fmt="none",
            ecolor=colour,
            elinewidth=0.6,
            capsize=1.5,
            zorder=1.9,
        )


def _metric_axis(axes: Axes, chart: Chart, values: Sequence[float]) -> None:
    low, high = min(values), max(values)
    if chart.log_y and low > 0:
        axes.set_yscale("log")
        limits = log_limits(low / 2 if chart.spec.kind == "bar" else low, high)
    else:
        limits = linear_limits(low, high)
    axes.set_ylim(limits)
    measurement_axis(axes.yaxis, chart.y_label, chart.unit, limits)
    axes.grid(axis="y")
