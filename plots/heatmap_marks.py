"""Draws a heat map. Darker is worse, and every mark has a shape of its own, as print is grey."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from plots.axes import literal
from plots.heatmap import HeatMap, Reading
from plots.labels import heading
from plots.places import is_pair, place_name
from plots.shorten import LONGEST_TICK, shortened
from plots.styles import Style

# More rows than this would be too thin to print, so neighbours share one.
MAX_CELLS_ACROSS = 125
_SHADES = LinearSegmentedColormap.from_list("worse", ["#e9f0f7", "#7fb0d8", "#0b4f8a", "#04182c"])
# The scale spans at least the first factor, so that a healthy cluster looks even, and each way
# at most the second, so that one dead slow host does not hide the others.
_LEAST_SPAN, _MOST_REACH = math.log(1.6), math.log(4)
_MARKS = {
    "outlier": ("o", "#ffffff"),
    "failed": ("X", "#ffffff"),
    "skipped": ("s", "#ffffff"),
    "other back end": ("D", "#f6c08c"),
}
_OUTLIER_COLOUR = "#a3160e"

Spot = tuple[int, int]  # Row and column.


def _block(count: int) -> int:
    return math.ceil(count / MAX_CELLS_ACROSS)


def heat_map_height(heat_map: HeatMap, style: Style) -> float:
    """Of the axes, in inches."""
    lines = len(heat_map.rows) * style.font_size * 1.5 / 72
    return max(1.2, min(lines, style.width * 0.62 if heat_map.pairs else 3.0))


def heat_map_footnote(heat_map: HeatMap) -> str:
    block = _block(len(heat_map.rows))
    if block == 1:
        return heat_map.footnote
    covered = f"{block} × {block} pairs" if heat_map.pairs else f"{block} rows"
    return f"{heat_map.footnote} Each patch shows the worst of {covered}."


def draw_heat_map(axes: Axes, heat_map: HeatMap, style: Style) -> dict[str, Artist]:
    """Returns the legend's entries."""
    rows, columns = heat_map.rows, heat_map.columns
    down, across = _block(len(rows)), _block(len(columns))
    sign = -1 if heat_map.benchmark.better[heat_map.metric] == "higher" else 1
    grid = [[math.nan] * math.ceil(len(columns) / across) for _ in range(0, len(rows), down)]
    marked: dict[str, set[Spot]] = defaultdict(set)
    for reading, (row, column) in _spots(heat_map):
        y, x = row // down, column // across
        if reading.ratio is not None:
            badness = sign * math.log(max(reading.ratio, 1e-9))
            if math.isnan(grid[y][x]) or badness > grid[y][x]:
                grid[y][x] = badness
        if reading.status != "ok" or reading.outlier:
            marked["outlier" if reading.status == "ok" else reading.status].add((y, x))

    shown = [badness for line in grid for badness in line if not math.isnan(badness)]
    low = max(min([0.0, *shown]), -_MOST_REACH)
    high = min(max([low + _LEAST_SPAN, *shown]), _MOST_REACH)
    extent = (-0.5, len(grid[0]) * across - 0.5, len(grid) * down - 0.5, -0.5)
    axes.patch.set(hatch="//////", edgecolor="#bbbbbb")  # Shows where there is no value.
    image = axes.imshow(
        grid, cmap=_SHADES, vmin=low, vmax=high, extent=extent, aspect="auto", interpolation="none"
    )
    axes.spines[:].set_visible(True)
    _add_scale(axes, image, heat_map, sign, (low, high))

    height = heat_map_height(heat_map, style)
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
    return handles | _label(axes, heat_map, style, height)


def _spots(heat_map: HeatMap) -> Iterator[tuple[Reading, Spot]]:
    """A pair that was measured one way only is drawn on both sides of the diagonal."""
    rows = {name: i for i, name in enumerate(heat_map.rows)}
    columns = {name: i for i, name in enumerate(heat_map.columns)}
    pairs = heat_map.pairs
    taken = {(rows[r.row], columns[r.column]) for r in heat_map.readings}
    for reading in heat_map.readings:
        row, column = rows[reading.row], columns[reading.column]
        yield reading, (row, column)
        if pairs and (column, row) not in taken:
            yield reading, (column, row)


def _add_scale(
    axes: Axes, image: AxesImage, heat_map: HeatMap, sign: int, limits: tuple[float, float]
) -> None:
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.07, 0, 0.045, 1)))
    least, most = sorted(math.exp(sign * limit) for limit in limits)
    ticks = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(least, most)
    ratios = [0.25, 0.5, 1, 2, 4] if most / least > 3.9 else map(float, ticks)
    inside = [ratio for ratio in ratios if least * 0.9999 <= ratio <= most * 1.0001]
    bar.set_ticks([sign * math.log(r) for r in inside], labels=[f"{r:.3g}×" for r in inside])
    bar.ax.set_ylim(*(limits if sign > 0 else limits[::-1]))
    bar.set_label(literal(f"{shortened(heading(heat_map.metric), LONGEST_TICK)}\nover the median"))


def _label(axes: Axes, heat_map: HeatMap, style: Style, height: float) -> dict[str, Artist]:
    rows, columns = heat_map.rows, heat_map.columns
    names = {place_name(place) for place in heat_map.outliers if not is_pair(place)}
    named = [i for i, name in enumerate(rows) if name in names]
    line = style.font_size / 72
    ticks = _spaced(len(rows), named, height / line)
    axes.set_yticks(ticks, [_shortened(rows[i]) for i in ticks])
    if heat_map.pairs:
        ticks = _spaced(len(columns), named, style.width * 0.5 / line)
        axes.set(xlabel="Peer", ylabel="Host")
    else:
        ticks = list(range(len(columns)))
        axes.set_xlabel(literal(heading(", ".join(heat_map.differing)) or heat_map.benchmark.name))
    axes.set_xticks(ticks, [_shortened(columns[i]) for i in ticks], rotation=90)
    emphasized = set(map(_shortened, names))
    for text in [*axes.get_yticklabels(), *axes.get_xticklabels()]:
        if text.get_text() in emphasized:
            text.set(weight="bold", color=_OUTLIER_COLOUR)
    if not named:
        return {}
    pen: dict[str, Any] = {"marker": "<", "color": _OUTLIER_COLOUR, "ls": "none", "ms": 3.6}
    edge = axes.get_yaxis_transform()
    axes.plot([1.025] * len(named), named, transform=edge, clip_on=False, scalex=False, **pen)
    return {"outlier host" if heat_map.pairs else "row with an outlier": Line2D([], [], **pen)}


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
