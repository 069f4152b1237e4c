"""Draws a chart's data: lines, bars or CDFs. Each function returns its series' legend handles."""

import textwrap
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from plots.axes import characters_across, literal, log_limits, measurement_axis, parameter_axis
from plots.charts import CDF_SHARE_SHOWN, Chart
from plots.histogram import percentile
from plots.labels import heading
from plots.partition import grouped
from plots.styles import FILLS, PENS, Pen, Style
from plots.summary import Summary
from plots.units import is_number

_MAX_MARKERS = 24


def draw_lines(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    x = chart.spec.x
    values = list(dict.fromkeys(case.params[x] for case in chart.cases))
    if len(values) > 1:
        place_of = parameter_axis(axes, values, chart.benchmark.parameters[x].unit, style)
    else:  # Splitting can leave only the lone points of sweeps that change fidelity.
        place_of = {values[0]: 0}
        axes.set_xticks([0], [literal(chart.group_label(chart.cases[0]))])
    handles: list[Artist] = []
    for series, pen in zip(chart.series, PENS, strict=False):
        places = [place_of[case.params[x]] for case in series.cases]
        summaries = [chart.summary(case) for case in series.cases]
        medians = [summary.median for summary in summaries]
        # Words sort last. They get a marker and no line, as nothing lies between them.
        joined = sum(is_number(case.params[x]) for case in series.cases)
        line = plot_with_pen(axes, places[:joined], medians[:joined], pen)
        line.set(markevery=joined // _MAX_MARKERS + 1, clip_on=False)
        plot_with_pen(axes, places[joined:], medians[joined:], pen).set_linestyle("none")
        draw_intervals(axes, places, summaries, pen.colour)
        handles.append(line)
    axes.set_xlabel(literal(heading(x)))
    _metric_axis(axes, chart)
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
    for series, fill in zip(chart.series, FILLS, strict=False):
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
    room = int(characters_across(style) / len(groups))
    labels = ["\n".join(textwrap.fill(line, room) for line in g.split("\n")) for g in groups]
    axes.set_xticks(range(len(groups)), [literal(label) for label in labels])
    axes.tick_params(axis="x", length=0, pad=3)
    margin = 0.55 if len(groups) > 1 else 1.0
    axes.set_xlim(-margin, len(groups) - 1 + margin)
    axes.set_xlabel(literal(heading(chart.spec.x)))
    _metric_axis(axes, chart)
    return handles


def draw_cdfs(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    curves = [chart.distribution(series.cases[0]) for series in chart.series]
    limits = log_limits(
        min(steps[0].value for steps in curves),
        max(percentile(steps, CDF_SHARE_SHOWN) for steps in curves),
    )
    handles: list[Artist] = []
    for index, (steps, pen) in enumerate(zip(curves, PENS, strict=False)):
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
    measurement_axis(axes.xaxis, heading(chart.spec.metric), chart.unit, limits)
    axes.set_ylim(0, 1.03)
    axes.set_yticks([0, 0.25, 0.5, 0.75, 1], ["0", "25", "50", "75", "100"])
    axes.set_ylabel("Samples at or below (%)")
    axes.grid()
    return handles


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


def _metric_axis(axes: Axes, chart: Chart) -> None:
    summaries = [chart.summary(case) for case in chart.cases]
    low, high = min(s.low for s in summaries), max(s.high for s in summaries)
    if chart.spec.log_y and low > 0:
        axes.set_yscale("log")
        limits = log_limits(low / 2 if chart.spec.kind == "bar" else low, high)
    else:  # From zero, so that heights can be compared.
        limits = (min(low, 0) * 1.06, max(high, 0) * 1.06 or 1)
    axes.set_ylim(limits)
    measurement_axis(axes.yaxis, heading(chart.spec.metric), chart.unit, limits)
    axes.grid(axis="y")
