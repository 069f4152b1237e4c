"""Draws a heat map. Darker is worse, and every mark has a shape of its own, as print is grey."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .axes import literal
from .heatmap import MAX_COLUMNS, Layout
from .labels import heading
from .shorten import LONGEST_TICK, shortened
from .styles import Style

# More rows than this would be too thin to print, so neighbours share one.
MAX_CELLS_ACROSS = 125
SHADES = LinearSegmentedColormap.from_list("worse", ["#e9f0f7", "#7fb0d8", "#0b4f8a", "#04182c"])
# The scale spans at least the first factor, so that a healthy cluster looks even, and each way
# at most the second, so that one dead slow host does not hide the others.
_LEAST_SPAN, _MOST_REACH = math.log(1.6), math.log(4)
_MARKS = {
    "outlier": ("o", "#ffffff"),
    "failed": ("X", "#ffffff"),
    "skipped": ("s", "#ffffff"),
    "warning": ("^", "#f6c08c"),
    "not checked": ("s", "#ffffff"),
    "other back end": ("D", "#f6c08c"),
}
_OUTLIER_COLOUR = "#a3160e"

Spot = tuple[int, int]  # Row and column.


def _block(count: int) -> int:
    return math.ceil(count / MAX_CELLS_ACROSS)


def layout_height(layout: Layout, style: Style) -> float:
    """Of the axes, in inches."""
    lines = len(layout.rows) * style.font_size * 1.5 / 72
    return max(1.2, min(lines, style.width * 0.62 if layout.pairs else 3.0))


def merging_note(layout: Layout) -> str:
    """A sentence to append to the footnote, or nothing."""
    block = _block(len(layout.rows))
    covered = f"{block} × {block} pairs" if layout.pairs else f"{block} rows"
    return f" Each patch shows the worst of {covered}." if block > 1 else ""


def draw_layout(axes: Axes, layout: Layout, style: Style) -> dict[str, Artist]:
    """Returns the legend's entries."""
    down, across = _block(len(layout.rows)), _block(len(layout.columns))
    rows = {name: i // down for i, name in enumerate(layout.rows)}
    columns = {name: i // across for i, name in enumerate(layout.columns)}
    sign = -1 if layout.better == "higher" else 1
    width = math.ceil(len(layout.columns) / across)
    grid = [[math.nan] * width for _ in range(0, len(layout.rows), down)]
    marked: dict[str, set[Spot]] = defaultdict(set)
    for row, column, ratio, mark in layout.patches:
        y, x = rows[row], columns[column]
        if ratio is not None:
            badness = sign * math.log(max(ratio, 1e-9))
            if math.isnan(grid[y][x]) or badness > grid[y][x]:
                grid[y][x] = badness
        if mark:
            marked[mark].add((y, x))

    shown = [badness for line in grid for badness in line if not math.isnan(badness)]
    low = max(min([0.0, *shown]), -_MOST_REACH)
    high = min(max([low + _LEAST_SPAN, *shown]), _MOST_REACH)
    extent = (-0.5, len(grid[0]) * across - 0.5, len(grid) * down - 0.5, -0.5)
    axes.patch.set(hatch="//////", edgecolor="#bbbbbb")  # Shows where there is no value.
    image = axes.imshow(
        grid, cmap=SHADES, vmin=low, vmax=high, extent=extent, aspect="auto", interpolation="none"
    )
    axes.spines[:].set_visible(True)
    _add_scale(axes, image, layout, sign, (low, high))

    height = layout_height(layout, style)
    cell = 72 * min(height / len(grid), style.width * 0.55 / len(grid[0]))
    handles: dict[str, Artist] = {}
    for name, (marker, face) in _MARKS.items():
        if spots := sorted(marked[name]):
            pen: dict[str, Any] = {"marker": marker, "mfc": face, "mec": "black", "ls": "none"}
            xs = [(x + 0.5) * across - 0.5 for _, x in spots]
            ys = [(y + 0.5) * down - 0.5 for y, _ in spots]
            size = min(max(0.62 * cell, 2.4 if len(spots) > 60 else 3.6), 6)
            axes.plot(xs, ys, ms=size, mew=size / 11, rasterized=len(spots) > 2000, **pen)
            handles[name] = Line2D([], [], ms=5, mew=0.5, **pen)
    return handles | _label(axes, layout, style, height)


def _add_scale(
    axes: Axes, image: AxesImage, layout: Layout, sign: int, limits: tuple[float, float]
) -> None:
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.07, 0, 0.045, 1)))
    least, most = sorted(math.exp(sign * limit) for limit in limits)
    ticks = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(least, most)
    ratios = [0.25, 0.5, 1, 2, 4] if most / least > 3.9 else map(float, ticks)
    inside = [ratio for ratio in ratios if least * 0.9999 <= ratio <= most * 1.0001]
    bar.set_ticks([sign * math.log(r) for r in inside], labels=[f"{r:.3g}×" for r in inside])
    bar.ax.set_ylim(*(limits if sign > 0 else limits[::-1]))
    bar.set_label(literal(f"{shortened(heading(layout.metric), LONGEST_TICK)}\nover the median"))


def _label(axes: Axes, layout: Layout, style: Style, height: float) -> dict[str, Artist]:
    rows, columns = layout.rows, layout.columns
    named = [i for i, name in enumerate(rows) if name in layout.named]
    line = style.font_size / 72
    ticks = _spaced(len(rows), named, height / line)
    axes.set_yticks(ticks, [_shortened(rows[i]) for i in ticks])
    axes.set(xlabel=literal(layout.across), ylabel="Host" if layout.pairs else "")
    if layout.pairs:
        ticks = _spaced(len(columns), named, style.width * 0.5 / line)
    else:
        ticks = _spaced(len(columns), [], max(MAX_COLUMNS, style.width * 0.5 / line))
    labels = [_shortened(columns[i]) for i in ticks]
    are_short = sum(map(len, labels)) <= 2 * len(labels) <= 2 * MAX_COLUMNS
    axes.set_xticks(ticks, labels, rotation=0 if are_short else 90)
    emphasized = set(map(_shortened, layout.named))
    for text in [*axes.get_yticklabels(), *axes.get_xticklabels()]:
        if text.get_text() in emphasized:
            text.set(weight="bold", color=_OUTLIER_COLOUR)
    if not named:
        return {}
    pen: dict[str, Any] = {"marker": "<", "color": _OUTLIER_COLOUR, "ls": "none", "ms": 3.6}
    edge = axes.get_yaxis_transform()
    axes.plot([1.025] * len(named), named, transform=edge, clip_on=False, scalex=False, **pen)
    return {layout.named_as: Line2D([], [], **pen)}


def _spaced(count: int, first: Iterable[int], room: float) -> list[int]:
    """As many positions as there is room to label, `first` before any others."""
    gap = math.ceil(count / room)
    chosen: list[int] = []
    for position in [*first, *range(0, count, gap)]:
        if all(abs(position - other) >= gap for other in chosen):
            chosen.append(position)
    return sorted(chosen)


def _shortened(name: str) -> str:
    return literal(shortened(name, LONGEST_TICK))
