"""Values that others published, drawn in grey and with marks that no measured series has."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .units import Value, is_number

PUBLISHED = "published"
_MARKS = (("*", (6, 2)), ("x", (2, 2)), ("+", (6, 2, 1, 2)), ("1", (1, 1)))
MAX_PUBLISHED = len(_MARKS)
_GREY = "#444444"
_MAX_MARKERS = 24


class Point(NamedTuple):
    x: Value | None  # None for a level, which holds at every x.
    y: float


class Published(NamedTuple):
    name: str
    source: str
    points: list[Point]

    @property
    def label(self) -> str:
        """No name of the user's can hide that it was not measured here."""
        return self.name if self.name.lower() == PUBLISHED else f"{self.name} ({PUBLISHED})"


def numeric_places(curves: Sequence[Published]) -> list[float]:
    return [float(x) for curve in curves for x, _ in curve.points if x is not None and is_number(x)]


def draw_published(
    axes: Axes,
    curves: Sequence[Published],
    place_of: Callable[[Value], float] = float,
    joined: bool = True,
    reach: float = 0,
) -> list[Artist]:
    """Returns the legend's handles. Among bars, a value is a line of `reach` to each side."""
    handles: list[Artist] = []
    for curve, (marker, dashes) in zip(curves, _MARKS, strict=False):
        points = sorted((place_of(x), y) for x, y in curve.points if x is not None)
        line: Line2D
        if points and reach:
            xs = [end for x, _ in points for end in (x - reach, x + reach, math.nan)]
            ys = [height for _, y in points for height in (y, y, math.nan)]
            (line,) = axes.plot(xs, ys, marker=marker, markersize=4.5, markerfacecolor="white")
        elif points:
            (line,) = axes.plot(*zip(*points, strict=True), marker=marker, markersize=5.5)
            line.set(markerfacecolor="white", markevery=len(points) // _MAX_MARKERS + 1)
        else:
            line = axes.axhline(curve.points[0].y)
        is_line = not points or reach or (joined and len(points) > 1)
        line.set(color=_GREY, linewidth=0.7, linestyle=(0, dashes) if is_line else "none", zorder=3)
        handles.append(line)
    return handles
