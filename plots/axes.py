"""Scales, ticks and labels of the axes."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from .shorten import LONGEST_TICK, all_shortened
from .styles import Style
from .units import Scale, Value, is_number, scale_for, setting

Limits = tuple[float, float]

_Y_AXIS_INCHES = 0.55
_WIDE_RANGE = 30  # Beyond this factor the small values of a linear axis are all in one spot.
_MOST_MINOR_TICKS = 40


class AxisChoice(NamedTuple):
    """What is asked of an axis. Whatever is None follows from the data."""

    log: bool | None = None
    limits: Limits | None = None
    scale: Scale | None = None

    def holds(self, value: float) -> bool:
        if self.limits is None:
            return True
        low, high = self.limits
        return low <= value <= high or any(math.isclose(value, end) for end in self.limits)

    def is_log(self, by_default: bool) -> bool:
        if self.log is not None:
            return self.log
        return by_default and (self.limits is None or self.limits[0] > 0)


def literal(text: str) -> str:
    """Keeps matplotlib from reading text between dollar signs as a formula.

    A control character has no glyph, and would make an SVG invalid.
    """
    return re.sub(r"[\x00-\x09\x0b-\x1f]", " ", text).replace("$", r"\$")


def inches_across(style: Style) -> float:
    """Roughly the length of the x axis."""
    return style.width - _Y_AXIS_INCHES


def characters_across(style: Style) -> float:
    """Roughly how many characters of a tick label fit along the x axis."""
    em_per_character = 0.62 if style.font == "DejaVu Sans" else 0.52
    return inches_across(style) * 72 / ((style.font_size - 1) * em_per_character)


def measurement_axis(
    axis: Axis, label: str, unit: str, limits: Limits, scale: Scale | None = None
) -> Scale:
    """Ticks an axis that holds base units, in the multiple that its label names and it returns."""
    low, high = limits
    logarithmic = axis.get_scale() == "log"
    typical = math.sqrt(low * high) if logarithmic else max(-low, high) / 2
    factor, symbol = scale = scale or scale_for(typical, unit)
    low, high = low / factor, high / factor
    minor: Iterable[float] = ()
    if logarithmic and high / low >= 8:
        decades = math.log10(high / low)
        subs = (1.0, 2.0, 5.0) if decades < 2.2 else (1.0, 3.0) if decades < 2.8 else (1.0,)
        ticks = LogLocator(subs=subs, numticks=12).tick_values(low, high)
        minor = LogLocator(subs=range(2, 10), numticks=99).tick_values(low, high)
    else:
        ticks = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    within = AxisChoice(limits=(low, high)).holds
    axis.set_major_locator(FixedLocator([tick * factor for tick in filter(within, ticks)]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _tick_text(value / factor)))
    minor_ticks(axis, [tick * factor for tick in filter(within, minor)])
    axis.set_label_text(literal(f"{label} ({symbol})" if symbol else label))
    return scale


def _tick_text(value: float) -> str:
    return f"{value:.9f}".rstrip("0") if 1e-9 <= value < 1e-4 else f"{value:,.10g}"


def minor_ticks(axis: Axis, places: Sequence[float]) -> None:
    """They are the markers of one line, as each of matplotlib's own ticks is five slow artists."""
    axis.set_minor_locator(NullLocator())
    if not places:
        return
    axes, edge = axis.axes, [0.0] * len(places)
    if axis is axes.xaxis:
        line = Line2D(places, edge, transform=axes.get_xaxis_transform())
    else:
        line = Line2D(edge, places, transform=axes.get_yaxis_transform())
    size, width = rcParams["xtick.minor.size"], rcParams["xtick.minor.width"]
    line.set(linestyle="none", color="black", markersize=size, markeredgewidth=width, clip_on=False)
    line.set(marker=TICKDOWN if axis is axes.xaxis else TICKLEFT)
    axes.add_artist(line)


def log_limits(low: float, high: float) -> Limits:
    margin = max((high / low) ** 0.06, 1.1)
    return low / margin, high * margin


def is_wide(values: Sequence[float], factor: float = _WIDE_RANGE) -> bool:
    positive = [value for value in values if value > 0]
    return bool(positive) and min(values) >= 0 and max(positive) / min(positive) >= factor


def linear_limits(low: float, high: float) -> Limits:
    """From zero, so that distances can be compared."""
    return min(low, 0) * 1.06, max(high, 0) * 1.06 or 1


def metric_x_axis(
    axes: Axes, values: Sequence[float], label: str, unit: str, choice: AxisChoice
) -> None:
    """Logarithmic if the values range widely, and then a zero gets a place of its own."""
    values = choice.limits or values
    if not choice.is_log(is_wide(values) and not (choice.scale and min(values) <= 0)):
        axes.set_xlim(choice.limits or linear_limits(min(values), max(values)))
        measurement_axis(axes.xaxis, label, unit, axes.get_xlim(), choice.scale)
        return
    low, high = choice.limits or log_limits(min(v for v in values if v > 0), max(values))
    base = 2 if unit == "B" else 10
    first, last = math.ceil(math.log(low, base) - 1e-9), math.floor(math.log(high, base) + 1e-9)
    stride = max(math.ceil((last - first + 1) / 5), 1)
    ticks = [float(base) ** power for power in range(first, last + 1) if power % stride == 0]
    if min(values) > 0:
        axes.set_xscale("log")
        axes.set_xlim(low, high)
    else:
        axes.set_xscale("symlog", linthresh=low, linscale=math.log10(high / low) / 7)
        axes.set_xlim(-low / 3, high)
        ticks.insert(0, 0)
    if choice.scale or len(ticks) < 2:
        measurement_axis(axes.xaxis, label, unit, (low, high), choice.scale)
        return
    axes.set_xticks(ticks, [literal(setting(tick, unit)) for tick in ticks])
    minor_ticks(axes.xaxis, [])
    axes.set_xlabel(literal(label))


class Sweep(NamedTuple):
    """The values of a parameter along x, in order."""

    values: Sequence[Value]
    text_of: Callable[[Value], str]
    label: str
    unit: str


def parameter_axis(
    axes: Axes, sweep: Sweep, style: Style, choice: AxisChoice, others: Sequence[float] = ()
) -> Callable[[Value], float]:
    """Returns where a value lies. The axis also holds `others`, which get no ticks."""
    numbers = [float(value) for value in sweep.values if is_number(value)]
    every = sorted({*numbers, *others})
    positive = [number for number in every if number > 0]
    wide = len(positive) > 1 and positive[-1] / positive[0] >= 8 and not _evenly_spaced(numbers)
    logarithmic = choice.is_log(len(positive) == len(every) and (wide or sweep.unit == "B"))
    # A word, or zero among powers, has no place on a numeric scale.
    crowded = wide and not logarithmic
    if len(numbers) < len(sweep.values) or (crowded and choice == AxisChoice() and not others):
        places = {value: float(index) for index, value in enumerate(sweep.values)}
        _tick_values(axes, sweep, list(places.values()), False, style)
        return places.__getitem__
    shown = [value for value in sweep.values if choice.holds(float(value))]
    low, high = choice.limits or (every[0], every[-1])
    along = math.log2 if logarithmic else float
    # Ticks at the measured values serve only if these are spread over most of the axis.
    spread = along(float(shown[-1])) - along(float(shown[0])) if shown else -1
    if choice.scale or crowded or spread < 0.7 * (along(high) - along(low)):
        metric_x_axis(axes, every, sweep.label, sweep.unit, choice._replace(log=logarithmic))
        return float
    if logarithmic:
        axes.set_xscale("log", base=2)
    _tick_values(axes, sweep._replace(values=shown), list(map(float, shown)), logarithmic, style)
    if choice.limits:
        axes.set_xlim(choice.limits)
    return float


def _tick_values(
    axes: Axes, sweep: Sweep, places: list[float], logarithmic: bool, style: Style
) -> None:
    values, text_of, label, unit = sweep
    texts = all_shortened([text_of(value) for value in values], LONGEST_TICK)
    ticks = dict(zip(places, texts, strict=True))
    if logarithmic:
        exponents = range(math.ceil(math.log2(places[0])), math.floor(math.log2(places[-1])) + 1)
        # The user's own labels for some sizes must stay.
        plain_sizes = unit == "B" and texts == [setting(value, unit) for value in values]
        if plain_sizes and len(exponents) > 2 and any(math.log2(place) % 1 for place in places):
            ticks = {2.0**exponent: setting(2**exponent, unit) for exponent in exponents}

    along = math.log2 if logarithmic else float
    per_character = 1.1 * (along(places[-1]) - along(places[0])) / characters_across(style)
    # A word comes last, and a point that stands for one cannot be read off its neighbours.
    ends_in_word = not is_number(values[-1])
    for stride in count(1):
        labelled = list(ticks)[(len(ticks) - 1) % stride if ends_in_word else 0 :: stride]
        if all(
            along(right) - along(left) >= per_character * (len(ticks[left] + ticks[right]) / 2 + 1)
            for left, right in pairwise(labelled)
        ):
            break
    axes.set_xticks(labelled, [literal(ticks[place]) for place in labelled])
    unlabelled = [place for place in ticks if place not in labelled]
    minor_ticks(axes.xaxis, unlabelled if len(ticks) <= _MOST_MINOR_TICKS else [])
    axes.set_xlabel(literal(label))


def _evenly_spaced(numbers: Sequence[float]) -> bool:
    steps = [right - left for left, right in pairwise(numbers)]
    return len(steps) > 1 and max(steps) <= 2 * min(steps)
