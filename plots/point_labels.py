"""Writes values beside the points of lines and scatters, where they hide nothing."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation
from numpy.typing import NDArray

from .axes import literal
from .styles import Style

# All lengths here are in points. A box is its left, bottom, right and top.
Boxes = NDArray[np.float64]

_MARK = 2.5  # Half of a marker's width, with a little air.
_INK = 0.4  # Half of a digit's height, with a little air, in ems.
_STEP = 1.5  # A line counts as dots this far apart.
_SIDES = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
_DISTANCES = (0, 7, 14, 21)  # Beyond the first, a thin line leads to the point.
_ROLE = "point label"


def add_point_label(
    axes: Axes, point: tuple[float, float], text: str, colour: str, style: Style
) -> None:
    """It has its line's colour. `place_point_labels` finds its place once the axes have theirs."""
    leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.3, "shrinkA": 0, "shrinkB": _MARK}
    axes.annotate(
        literal(text),
        point,
        (0, 0),
        textcoords="offset points",
        ha="center",
        va="center_baseline",
        color=colour,
        size=style.small.points,
        annotation_clip=False,
        arrowprops=leader,
        bbox={"facecolor": "white", "linewidth": 0, "pad": 0, "alpha": 0.7},
        label=_ROLE,
    )


def place_point_labels(axes: Axes, style: Style) -> int:
    """No label touches another or a marker, or leaves the axes. Returns how many found no room."""
    labels = [t for t in axes.texts if isinstance(t, Annotation) and t.get_label() == _ROLE]
    if not labels:
        return 0
    points = _on_page(axes, np.array([label.xy for label in labels]))
    taken, ink = _around(points, _MARK, _MARK), _around(_line_dots(axes), 0.3, 0.3)
    (left, bottom), (right, top) = axes.bbox.get_points() * 72 / axes.figure.dpi
    for label, point in sorted(zip(labels, points, strict=True), key=lambda pair: -pair[1][1]):
        half = (36 * style.small.width(label.get_text()) + 0.7, _INK * style.small.points + 0.3)
        offsets = np.array(list(_offsets(*half)))
        boxes = _around(point + offsets, *half)
        inside = (boxes[:, :2] >= (left, bottom)).all(1) & (boxes[:, 2:] <= (right, top)).all(1)
        rings = np.arange(len(offsets)) // len(_SIDES)
        # With no line to its point, a label between two points could belong to either.
        others = _around(points[abs(points[:, 0] - point[0]) > _MARK], 3 * _MARK, 3 * _MARK)
        doubtful = (rings == 0) & (offsets[:, 0] != 0) & _touching(boxes, others)
        free = np.flatnonzero(inside & ~doubtful & ~_touching(boxes, taken))
        if not free.size:
            label.remove()
            continue
        # The nearest place is best, unless a line would run through this label or another.
        leaders = _around(point + offsets / 2, 0, 0) + np.hstack([-abs(offsets), abs(offsets)]) / 4
        costs = rings + 1.5 * _touching(boxes, ink) + 4 * _touching(leaders, taken[len(points) :])
        best = int(free[np.argmin(costs[free])])
        label.set_position(tuple(offsets[best]))
        if label.arrow_patch:
            label.arrow_patch.set_visible(best >= len(_SIDES))
        taken = np.vstack([taken, boxes[best]])
    return len(labels) + len(points) - len(taken)


def _offsets(half_width: float, half_height: float) -> Iterator[tuple[float, float]]:
    for distance in _DISTANCES:
        gap = _MARK + 0.1 + distance
        yield from ((x * (half_width + gap), y * (half_height + gap)) for x, y in _SIDES)


def _on_page(axes: Axes, data: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(axes.transData.transform(data) * 72 / axes.figure.dpi)


def _around(middles: NDArray[np.float64], half_width: float, half_height: float) -> Boxes:
    half = np.array([half_width, half_height])
    return np.hstack([middles - half, middles + half])


def _touching(boxes: Boxes, others: Boxes) -> NDArray[np.bool_]:
    """For each box, whether it overlaps any of the others."""
    own, other = boxes[:, None], others[None]
    overlap = (own[..., :2] < other[..., 2:]) & (other[..., :2] < own[..., 2:])
    return np.asarray(np.any(np.all(overlap, axis=2), axis=1))


def _line_dots(axes: Axes) -> NDArray[np.float64]:
    """Along the curves and their error bars."""
    most = int(max(axes.bbox.size) * 72 / axes.figure.dpi / _STEP)  # A line may run far outside.
    dots = [np.empty((0, 2))]
    for line in axes.lines:
        if line.get_transform() is not axes.transData or line.get_linestyle() == "None":
            continue
        for start, end in pairwise(_on_page(axes, np.asarray(line.get_xydata()))):
            if np.isfinite(length := np.hypot(*(end - start))):
                dots.append(np.linspace(start, end, min(int(length / _STEP), most) + 2))
    return np.vstack(dots)
