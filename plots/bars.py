"""Draws groups of bars, and the labels under them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from .axes import inches_across, literal
from .charts import Chart
from .errors import InputError
from .marks import draw_intervals, metric_axis, value_text
from .partition import grouped
from .published import draw_published
from .shorten import all_shortened
from .styles import Fill, Style
from .summary import Summary
from .units import Scale

_LONGEST_NAME = 60
_MOST_LINES = 4
_SMALLEST_TYPE = 4  # Points.
_DIGIT_HEIGHT = 0.7  # Ems.
_LONGEST_SLANTED = 1.1  # Inches.


class Slots(NamedTuple):
    """Where bars stand. A group's middle is at its index."""

    groups: int
    widest: int  # The most bars in one group.

    @property
    def width(self) -> float:
        return min(0.8 / self.widest, 0.55)

    @property
    def limits(self) -> tuple[float, float]:
        margin = 0.55 if self.groups > 1 else 1.0
        return -margin, self.groups - 1 + margin

    def place(self, group: int, slot: int, bars: int) -> float:
        return group + (slot - (bars - 1) / 2) * self.width

    def inches(self, style: Style) -> float:
        """Roughly, from one group to the next."""
        return inches_across(style) / (self.limits[1] - self.limits[0])


def draw_bars(axes: Axes, chart: Chart, style: Style) -> list[Artist]:
    """Returns the legend's handles."""
    in_series = {case: index for index, series in enumerate(chart.series) for case in series.cases}
    groups = grouped(chart.cases, chart.group_label)
    slots = Slots(len(groups), max(map(len, groups.values())))
    place_of = {
        case: slots.place(index, slot, len(cases))
        for index, cases in enumerate(groups.values())
        for slot, case in enumerate(sorted(cases, key=in_series.__getitem__))
    }
    scale = metric_axis(axes, chart, style)
    floor = axes.get_ylim()[0] if chart.log_y else 0
    summaries = {case: chart.summary(case) for case in place_of}
    bars = {
        case: add_bar(axes, place, slots.width, (floor, summaries[case].median), fill)
        for case, place in place_of.items()
        for fill in [(chart.system_looks.get(case) or chart.looks[in_series[case]]).fill]
    }
    if chart.error_bars:
        draw_intervals(axes, list(place_of.values()), list(summaries.values()), "black")
    if chart.value_labels:
        tops = {place_of[case]: (own, max(chart.ends(own))) for case, own in summaries.items()}
        label_tops(axes, tops, slots, scale, style)
    handles: list[Artist] = [bars[series.cases[0]] for series in chart.series]
    return handles + finish_groups(axes, chart, list(groups), slots, style)


def add_bar(
    axes: Axes, place: float, width: float, span: tuple[float, float], fill: Fill
) -> Rectangle:
    bar = Rectangle((place - width / 2, span[0]), width, span[1] - span[0])
    bar.set(facecolor=fill.colour, hatch=fill.hatch, edgecolor="black", linewidth=0.5)
    axes.add_artist(bar)
    return bar


def label_tops(
    axes: Axes, tops: dict[float, tuple[Summary, float]], slots: Slots, scale: Scale, style: Style
) -> None:
    """By its place, each bar has its value and the top of its error bar.

    Labels that would run into each other stand upright, in type no wider than their bars.
    """
    texts = {place: value_text(summary, scale) for place, (summary, _) in tops.items()}
    room = slots.inches(style) * (slots.width if slots.widest > 1 else 0.9)
    upright = max(map(style.small.width, texts.values())) > room
    if upright:
        if 72 * room < _DIGIT_HEIGHT * _SMALLEST_TYPE:
            raise InputError(
                f"its {len(tops)} bars are too narrow for value_labels; pick fewer in where, set "
                'width = "page", or remove the key'
            )
        excess = style.small.points - max(72 * room, _SMALLEST_TYPE)
        style = style._replace(font_size=style.font_size - max(excess, 0))
    for place, (summary, top) in tops.items():
        _label_top(axes, place, (summary.median, top), texts[place], style, upright)


def _label_top(
    axes: Axes,
    place: float,
    heights: tuple[float, float],
    text: str,
    style: Style,
    upright: bool,
) -> None:
    """`heights` are the value and the top of its error bar.

    The label stands on a short error bar, but covers the foot of a long one, whose top it would
    seem to name. If the axis ends too soon, the label hangs from the axis's end.
    """
    low, high = axes.get_ylim()
    along: Callable[[float], float] = math.log if axes.get_yscale() == "log" else float
    value, top = (min(max(height, low), high) for height in heights)

    def inches(lower: float, upper: float) -> float:
        return (along(upper) - along(lower)) / (along(high) - along(low)) * style.plot_height

    needed = style.small.width(text) if upright else 0.8 * style.small.line_height
    covers = inches(value, top) > needed + 0.05
    foot = value if covers else top
    hangs = inches(foot, high) < needed
    axes.annotate(
        literal(text),
        (place, foot),
        (0, -2 if hangs else 1.5),
        textcoords="offset points",
        ha="center",
        va="top" if hangs else "bottom",
        rotation=90 if upright else 0,
        size=style.small.points,
        annotation_clip=False,
        bbox={"facecolor": "white", "linewidth": 0, "pad": 0.4} if hangs or covers else None,
    )


def finish_groups(
    axes: Axes, chart: Chart, names: list[str], slots: Slots, style: Style
) -> list[Artist]:
    """Makes the x axis, marks the published values on their groups, and returns their handles."""
    label_bars(axes, dict(enumerate(names)), slots.inches(style), style)
    reach = slots.width * slots.widest / 2
    handles = draw_published(
        axes, chart.published, lambda x: names.index(chart.x_text(x)), reach=reach
    )
    axes.set_xlim(slots.limits)
    axes.set_xlabel(literal(chart.x_label))
    return handles


def label_bars(
    axes: Axes, names: dict[float, str], room: float, style: Style, minor: bool = False
) -> float:
    """Names are wrapped between words, or else slanted. Returns about how high they are."""
    lettering = style.small if minor else style.ticks
    texts = all_shortened(list(names.values()), _LONGEST_NAME)
    room -= 0.5 * lettering.points / 72
    labels = lettering.all_wrapped(texts, room)
    lines = max(label.count("\n") + 1 for label in labels)
    angle, height = 0, lines * lettering.line_height
    if lines > _MOST_LINES or max(map(lettering.widest_word, texts)) > room:
        labels = lettering.all_wrapped([t.replace("\n", ", ") for t in texts], _LONGEST_SLANTED)
        thickness = max(label.count("\n") + 1 for label in labels) * lettering.line_height
        angle = next((a for a in (30, 45) if room * math.sin(math.radians(a)) >= thickness), 90)
        sine, cosine = math.sin(math.radians(angle)), math.cos(math.radians(angle))
        height = max(map(lettering.width, labels)) * sine + thickness * cosine
    slant = {"ha": "right", "rotation_mode": "anchor", "va": "center" if angle == 90 else "top"}
    axes.tick_params(axis="x", which="minor" if minor else "major", length=0, pad=3)
    axes.set_xticks(
        list(names),
        [literal(label) for label in labels],
        minor=minor,
        size=lettering.points,
        rotation=angle,
        **(slant if angle else {}),
    )
    return height
