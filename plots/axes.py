"""Scales, ticks and labels of the axes."""

import math
from collections.abc import Callable, Sequence
from itertools import count, pairwise

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from .shorten import LONGEST_TICK, all_shortened
from .styles import Style
from .units import Value, is_number, scale_for, setting

_Y_AXIS_INCHES = 0.55
_WIDE_RANGE = 30  # Beyond this factor the small values of a linear axis are all in one spot.


def literal(text: str) -> str:
    """Keeps matplotlib from reading text between dollar signs as a formula."""
    return text.replace("$", r"\$")


def characters_across(style: Style) -> float:
    """Roughly how many characters of a tick label fit along the x axis."""
    em_per_character = 0.62 if style.font == "DejaVu Sans" else 0.52
    return (style.width - _Y_AXIS_INCHES) * 72 / ((style.font_size - 1) * em_per_character)


def measurement_axis(axis: Axis, label: str, unit: str, limits: tuple[float, float]) -> None:
    """Ticks an axis that holds base units, in the multiple that its label names."""
    low, high = limits
    logarithmic = axis.get_scale() == "log"
    scale = scale_for(math.sqrt(low * high) if logarithmic else max(-low, high) / 2, unit)
    low, high = low / scale.factor, high / scale.factor
    if logarithmic and high / low >= 8:
        decades = math.log10(high / low)
        subs = (1.0, 2.0, 5.0) if decades < 2.2 else (1.0,)
        ticks = LogLocator(subs=subs, numticks=12).tick_values(low, high)
        minor = LogLocator(subs=range(2, 10), numticks=99).tick_values(low, high)
    else:
        ticks, minor = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high), []
    axis.set_major_locator(FixedLocator([tick * scale.factor for tick in ticks]))
    axis.set_minor_locator(FixedLocator([tick * scale.factor for tick in minor]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value / scale.factor:,.10g}"))
    axis.set_minor_formatter(NullFormatter())
    axis.set_label_text(literal(f"{label} ({scale.symbol})" if scale.symbol else label))


def log_limits(low: float, high: float) -> tuple[float, float]:
    margin = max((high / low) ** 0.06, 1.1)
    return low / margin, high * margin


def is_wide(values: Sequence[float]) -> bool:
    positive = [value for value in values if value > 0]
    return bool(positive) and min(values) >= 0 and max(positive) / min(positive) >= _WIDE_RANGE


def linear_limits(low: float, high: float) -> tuple[float, float]:
    """From zero, so that distances can be compared."""
    return min(low, 0) * 1.06, max(high, 0) * 1.06 or 1


def metric_x_axis(axes: Axes, values: Sequence[float], label: str, unit: str) -> None:
    """Logarithmic if the values range widely, and then a zero gets a place of its own."""
    if not is_wide(values):
        axes.set_xlim(linear_limits(min(values), max(values)))
        measurement_axis(axes.xaxis, label, unit, axes.get_xlim())
        return
    low, high = log_limits(min(value for value in values if value > 0), max(values))
    base = 2 if unit == "B" else 10
    first, last = math.ceil(math.log(low, base)), math.floor(math.log(high, base))
    stride = math.ceil((last - first + 1) / 5)
    ticks = [float(base) ** power for power in range(first, last + 1) if power % stride == 0]
    if min(values) > 0:
        axes.set_xscale("log")
        axes.set_xlim(low, high)
    else:
        axes.set_xscale("symlog", linthresh=low, linscale=math.log10(high / low) / 7)
        axes.set_xlim(-low / 3, high)
        ticks.insert(0, 0)
    axes.set_xticks(ticks, [literal(setting(tick, unit)) for tick in ticks])
    axes.xaxis.set_minor_locator(FixedLocator([]))
    axes.set_xlabel(literal(label))


def parameter_axis(
    axes: Axes, values: Sequence[Value], text_of: Callable[[Value], str], unit: str, style: Style
) -> dict[Value, float]:
    """Lays two or more ordered values of a parameter along x, and returns their positions."""
    numbers = [float(value) for value in values if is_number(value)]
    positive = [number for number in numbers if number > 0]
    wide = len(positive) > 1 and positive[-1] / positive[0] >= 8 and not _evenly_spaced(numbers)
    logarithmic = len(positive) == len(values) and (wide or unit == "B")
    # A word, or zero among powers, has no place on a numeric scale.
    ordinal = len(numbers) < len(values) or (wide and not logarithmic)
    places = [float(index) for index in range(len(values))] if ordinal else numbers
    texts = all_shortened([text_of(value) for value in values], LONGEST_TICK)
    ticks = dict(zip(places, texts, strict=True))
    if logarithmic:
        axes.set_xscale("log", base=2)
        exponents = range(math.ceil(math.log2(places[0])), math.floor(math.log2(places[-1])) + 1)
        # The user's own labels for some sizes must stay.
        plain_sizes = unit == "B" and texts == [setting(value, unit) for value in values]
        if plain_sizes and len(exponents) > 2 and any(math.log2(place) % 1 for place in places):
            ticks = {2.0**exponent: setting(2**exponent, unit) for exponent in exponents}

    along = math.log2 if logarithmic else float
    per_character = 1.1 * (along(places[-1]) - along(places[0])) / characters_across(style)
    for stride in count(1):
        labelled = list(ticks)[::stride]
        if all(
            along(right) - along(left) >= per_character * (len(ticks[left] + ticks[right]) / 2 + 1)
            for left, right in pairwise(labelled)
        ):
            break
    axes.set_xticks(labelled, [literal(ticks[place]) for place in labelled])
    axes.xaxis.set_minor_locator(FixedLocator(list(ticks) if len(ticks) <= 40 else []))
    axes.xaxis.set_minor_formatter(NullFormatter())
    return dict(zip(values, places, strict=True))


def _evenly_spaced(numbers: Sequence[float]) -> bool:
    steps = [right - left for left, right in pairwise(numbers)]
    return len(steps) > 1 and max(steps) <= 2 * min(steps)
