"""Draws a distribution as a CDF, or as its complement, which shows the tail."""

import math

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .axes import Limits, linear_limits, log_limits, measurement_axis
from .charts import CDF_SHARE_SHOWN, Chart
from .histogram import Step, percentile, shares_above
from .marks import plot_with_pen
from .published import draw_published, numeric_places
from .styles import Style
from .units import PERCENT

_MARKERS = 3


def draw_distributions(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    """Returns the legend's handles."""
    curves = [chart.distribution(series.cases[0]) for series in chart.series]
    is_tail = chart.spec.kind == "ccdf"
    low, high = style.y_limits or share_limits(chart)
    handles: list[Artist] = []
    for index, (steps, look) in enumerate(zip(curves, chart.looks, strict=True)):
        values = [steps[0].value, *(step.value for step in steps)]
        shares = [1, *shares_above(steps)] if is_tail else [0, *(step.share for step in steps)]
        # A logarithmic axis has no zero, so the curve's last step leaves through its foot.
        floor = low / 2 if chart.log_y else 0
        curve = plot_with_pen(axes, values, [max(share, floor) for share in shares], look.pen)
        curve.set(drawstyle="steps-post", markevery=[])
        # Staggered, so that the markers of curves that coincide stay visible.
        heights = [0.1 + 0.28 * (step + (index + 0.5) / len(curves)) for step in range(_MARKERS)]
        marked = [
            low * (high / low) ** h if chart.log_y else low + h * (high - low) for h in heights
        ]
        places = [percentile(steps, max(1 - share, 0) if is_tail else share) for share in marked]
        plot_with_pen(axes, places, marked, look.pen).set_linestyle("none")
        handles.append(plot_with_pen(axes, [], [], look.pen))
    handles += draw_published(axes, chart.published)
    _value_axis(axes, chart, curves)
    if chart.log_y:
        axes.set_yscale("log")
    axes.set_ylim(low, high)
    measurement_axis(axes.yaxis, chart.y_label, "1", (low, high), PERCENT)
    if not is_tail:
        axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
    axes.grid()
    return handles


def share_limits(chart: Chart) -> Limits:
    """A tail reaches down to the share of a single sample."""
    if chart.y_axis.limits:
        return chart.y_axis.limits
    if not chart.log_y:
        return 0, 1.03
    most = max(sum(step.samples for step in chart.distribution(case)) for case in chart.cases)
    published = (y for curve in chart.published for _, y in curve.points)
    least = min(1 / most, 0.1, *published)
    return 10.0 ** math.floor(math.log10(least)), (1 / least) ** 0.02


def _value_axis(axes: Axes, chart: Chart, curves: list[list[Step]]) -> None:
    # A tail is drawn as far as the y axis lets it be seen.
    least_above = chart.y_axis.limits[0] if chart.y_axis.limits else 0
    last = 1 - least_above if chart.spec.kind == "ccdf" else CDF_SHARE_SHOWN
    ends = [end for steps in curves for end in (steps[0].value, percentile(steps, last))]
    ends += numeric_places(chart.published)
    logarithmic = chart.x_axis.is_log(min(ends) > 0)
    if logarithmic:
        axes.set_xscale("log")
    fit = log_limits if logarithmic else linear_limits
    limits = chart.x_axis.limits or fit(min(ends), max(ends))
    axes.set_xlim(limits)
    measurement_axis(axes.xaxis, chart.x_label, chart.unit, limits, chart.x_axis.scale)
