"""Draws lines, scatters and timelines. Each `draw_` of a chart returns its legend's handles."""

import math
from collections.abc import Callable, Sequence
from itertools import repeat

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .axes import (
    Limits,
    Sweep,
    linear_limits,
    log_limits,
    measurement_axis,
    metric_x_axis,
    parameter_axis,
)
from .charts import Chart
from .point_labels import add_point_label
from .published import draw_published, numeric_places
from .styles import Pen, Style
from .summary import Summary
from .units import Scale, Value, is_number, rounded

_MAX_MARKERS = 24
_TIMELINE_MARKERS = 6
_SHARED_REFERENCE = "#000000"

_Point = tuple[float, Summary, Pen]


def draw_lines(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    x = chart.spec.x
    values = list(dict.fromkeys(case.params[x] for case in chart.cases))
    sweep = Sweep(values, chart.x_text, chart.x_label, chart.benchmark.parameters[x].unit)
    place_of = parameter_axis(axes, sweep, style, chart.x_axis, numeric_places(chart.published))
    handles: list[Artist] = []
    points: list[_Point] = []
    for series, look in zip(chart.series, chart.looks, strict=True):
        places = [place_of(case.params[x]) for case in series.cases]
        summaries = [chart.summary(case) for case in series.cases]
        joined = chart.joined(series.cases)
        line = _plot_series(axes, chart, places, summaries, joined, look.pen)
        line.set_markevery(joined // _MAX_MARKERS + 1)
        handles.append(line)
        points += zip(places, summaries, repeat(look.pen))
    if chart.has_reference:
        handles.append(_draw_references(axes, chart, place_of))
    handles += draw_published(axes, chart.published, place_of)
    _label_points(axes, chart, points, metric_axis(axes, chart, style), style)
    return handles


def _plot_series(
    axes: Axes, chart: Chart, xs: list[float], summaries: list[Summary], joined: int, pen: Pen
) -> Line2D:
    """The first `joined` points are on a line, and the others stand alone."""
    ys = [summary.median for summary in summaries]
    lines = [plot_with_pen(axes, xs[:joined], ys[:joined], pen)]
    if xs[joined:]:
        lines.append(plot_with_pen(axes, xs[joined:], ys[joined:], pen))
        lines[-1].set_linestyle("none")
    # A marker at the very edge is drawn whole, unless something would then be drawn outside.
    if all(map(chart.x_axis.holds, xs)) and all(map(chart.y_axis.holds, ys)):
        for line in lines:
            line.set_clip_on(False)
    if chart.error_bars:
        draw_intervals(axes, xs, summaries, pen.colour)
    return lines[0]


def _draw_references(axes: Axes, chart: Chart, place_of: Callable[[Value], float]) -> Artist:
    """Broad, pale and without markers. A curve that several series share is drawn once, in grey."""
    colours: dict[tuple[tuple[Value, float | None], ...], str] = {}
    for series, look in zip(chart.series, chart.looks, strict=True):
        curve = tuple((case.params[chart.spec.x], chart.reference(case)) for case in series.cases)
        colours[curve] = _SHARED_REFERENCE if curve in colours else look.pen.colour
    for curve, colour in colours.items():
        places = [place_of(x) for x, _ in curve]
        heights = [math.nan if y is None or not is_number(x) else y for x, y in curve]
        _plot_computed(axes, places, heights, colour)
        joined = [False, *(not math.isnan(height) for height in heights), False]
        for index, (x, y) in enumerate(curve):
            if y is not None and not (joined[index + 1] and (joined[index] or joined[index + 2])):
                dash = _plot_computed(axes, [place_of(x)], [y], colour)
                dash.set(marker="_", markersize=9, markeredgewidth=dash.get_linewidth())
    return _plot_computed(axes, [], [], _SHARED_REFERENCE)


def _plot_computed(axes: Axes, xs: Sequence[float], ys: Sequence[float], colour: str) -> Line2D:
    return axes.plot(xs, ys, color=colour, alpha=0.25, linewidth=3, zorder=1.8)[0]


def draw_scatter(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    handles: list[Artist] = []
    points: list[_Point] = []
    reach = numeric_places(chart.published)
    for series, look in zip(chart.series, chart.looks, strict=True):
        across = [chart.x_summary(case) for case in series.cases]
        upward = [chart.summary(case) for case in series.cases]
        xs, joined = [s.median for s in across], chart.joined(series.cases)
        line = _plot_series(axes, chart, xs, upward, joined, look.pen)
        if joined < 2:
            line.set_linestyle("none")
        if chart.error_bars:
            draw_intervals(axes, [s.median for s in upward], across, look.pen.colour, level=True)
        handles.append(line)
        points += zip(xs, upward, repeat(look.pen))
        reach += [end for summary in across for end in chart.ends(summary)]
    handles += draw_published(axes, chart.published, joined=bool(chart.selection.along))
    metric_x_axis(axes, reach, chart.x_label, chart.benchmark.units[chart.spec.x], chart.x_axis)
    _label_points(axes, chart, points, metric_axis(axes, chart, style), style)
    axes.grid(axis="x")
    return handles


def draw_timelines(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    curves = [chart.timelines[series.cases[0]] for series in chart.series]
    handles: list[Artist] = []
    for index, (moments, look) in enumerate(zip(curves, chart.looks, strict=True)):
        medians = [moment.summary.median for moment in moments]
        line = plot_with_pen(axes, [moment.time for moment in moments], medians, look.pen)
        # Staggered, so that the markers of curves that coincide stay visible.
        stride = sum(chart.x_axis.holds(m.time) for m in moments) // _TIMELINE_MARKERS + 1
        line.set(markevery=(stride * index // len(curves), stride), linewidth=0.8)
        handles.append(line)
    handles += draw_published(axes, chart.published)
    ends = [moments[-1].time + moments[0].time for moments in curves]
    limits = chart.x_axis.limits or (0, max(ends + numeric_places(chart.published)))
    axes.set_xlim(limits)
    measurement_axis(axes.xaxis, chart.x_label, "s", limits, chart.x_axis.scale)
    metric_axis(axes, chart, style)
    return handles


def plot_with_pen(axes: Axes, xs: Sequence[float], ys: Sequence[float], pen: Pen) -> Line2D:
    return axes.plot(
        xs,
        ys,
        color=pen.colour,
        marker=pen.marker,
        markerfacecolor="white" if pen.face == "hollow" else pen.colour,
        fillstyle=pen.face if pen.face in ("left", "bottom") else "full",
        markerfacecoloralt="white",
        linestyle=(0, pen.dashes) if pen.dashes else "solid",
    )[0]


def draw_intervals(
    axes: Axes,
    places: Sequence[float],
    summaries: Sequence[Summary],
    colour: str,
    level: bool = False,
) -> None:
    """They are one line with gaps, which takes a tenth of the time of `Axes.errorbar`."""
    repeated = [(p, s) for p, s in zip(places, summaries, strict=True) if s.interval]
    if repeated:
        at = [value for place, _ in repeated for value in (place, place, math.nan)]
        ends = [value for _, s in repeated for value in (s.low, s.high, math.nan)]
        line = Line2D(ends, at, marker="|") if level else Line2D(at, ends, marker="_")
        line.set(color=colour, linewidth=0.6, markersize=3, zorder=1.9)
        axes.add_artist(line)


def y_limits(chart: Chart, style: Style) -> Limits:
    """Of any chart but a distribution's. They leave room for the labels of values."""
    if chart.y_axis.limits:
        return chart.y_axis.limits
    low, high = min(chart.extent), max(chart.extent)
    room = min(chart.inches_for_values(style) / style.plot_height, 0.4)
    if chart.log_y:
        low, high = log_limits(low / 2 if chart.spec.kind == "bar" else low, high)
        return low, low * (high / low) ** (1 / (1 - room))
    low, high = linear_limits(low, high)
    return low, low + (high - low) / (1 - room)


def metric_axis(axes: Axes, chart: Chart, style: Style) -> Scale:
    """Makes the y axis, and returns the multiple that it is in."""
    if chart.log_y:
        axes.set_yscale("log")
    limits = style.y_limits or y_limits(chart, style)
    axes.set_ylim(limits)
    axes.grid(axis="y")
    return measurement_axis(axes.yaxis, chart.y_label, chart.unit, limits, chart.y_axis.scale)


def _label_points(
    axes: Axes, chart: Chart, points: list[_Point], scale: Scale, style: Style
) -> None:
    """The label of a value beyond the y axis stands where its line leaves."""
    low, high = axes.get_ylim()
    for place, summary, pen in points if chart.value_labels else ():
        if chart.x_axis.holds(place):
            point = (place, min(max(summary.median, low), high))
            add_point_label(axes, point, value_text(summary, scale), pen.colour, style)


def value_text(summary: Summary, scale: Scale) -> str:
    return rounded(summary.median / scale.factor)
