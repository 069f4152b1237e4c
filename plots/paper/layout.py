"""Lays panels out in a grid at an exact width. Text adds height and never hides data."""

from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

from ..charts import DISTRIBUTION_KINDS
from ..distributions import share_limits
from ..errors import InputError
from ..marks import y_limits
from ..render import (
    DRAW,
    EDGE,
    add_footnote,
    add_legend,
    blank_figure,
    extent,
    margins_of,
    set_wrapped,
    wrap_label,
)
from ..shorten import LONGEST_LABEL, shortened
from ..styles import Style
from .footnote import panel_mark
from .panel import Panel
from .stacks import StackedPanel, draw_stacks

_GUTTER = 0.08  # Inches between panels.
_NARROWEST_AXES = 0.4


class _Cell(NamedTuple):
    axes: Axes
    legend: Legend | None
    caption: Text | None


def lay_out_panels(
    panels: list[Panel], columns: int, share_y: bool, footnote: str, style: Style
) -> Figure:
    """From the top: a shared legend, then rows of legends, axes and captions, then the footnote."""
    figure = blank_figure(style)
    narrow = style._replace(width=(style.width - (columns - 1) * _GUTTER) / columns)
    if share_y:
        narrow = narrow._replace(y_limits=_common_limits(panels, narrow))
    cells = []
    handles: dict[str, Artist] = {}
    for index, panel in enumerate(panels):
        axes = figure.add_axes((0.15, 0, 0.8 / columns, 1), label=str(index))
        own = _draw(axes, panel, narrow)
        handles |= zip(panel.legend, own, strict=True)
        needs_legend = any(panel.legend) and not panel.shared_legend
        legend = add_legend(figure, own, panel.legend, narrow) if needs_legend else None
        words = f"{panel_mark(index) if len(panels) > 1 else ''} {panel.title}".strip()
        cells.append(_Cell(axes, legend, _caption(figure, words, narrow) if words else None))
    for index, cell in enumerate(cells):
        if index % columns and _y_text(cell.axes) == _y_text(cells[index - 1].axes):
            cell.axes.yaxis.label.set_visible(False)
        else:
            wrap_label(cell.axes.yaxis.label, max(style.plot_height + 0.1, 0.9), style)
        wrap_label(cell.axes.xaxis.label, 0.8 * narrow.width, style)
    labels = panels[0].shared_legend
    shared = (
        add_legend(figure, [handles[n] for n in labels], labels, style) if any(labels) else None
    )
    below = add_footnote(figure, footnote, style)
    rows = [cells[start : start + columns] for start in range(0, len(cells), columns)]
    for _ in range(2):  # How far the outermost tick labels stick out depends on the width.
        _place(figure, rows, style, _height(figure, shared), below)
    return figure


def _y_text(axes: Axes) -> str:
    return axes.get_ylabel().replace("\n", " ")


def _caption(figure: Figure, words: str, style: Style) -> Text:
    text = figure.text(0, 0, "", ha="center", va="top")
    text.set_transform(figure.dpi_scale_trans)
    set_wrapped(text, shortened(words, 2 * LONGEST_LABEL), style.labels, style.width - 2 * EDGE)
    return text


def _draw(axes: Axes, panel: Panel, style: Style) -> list[Artist]:
    if isinstance(panel, StackedPanel):
        handles = draw_stacks(axes, panel, style)
    else:
        handles = DRAW[panel.spec.kind](axes, panel, style)
    if panel.baselines:
        axes.axhline(1, color="#555555", linewidth=0.6, zorder=1.7)
    return handles


def _common_limits(panels: list[Panel], style: Style) -> tuple[float, float]:
    limits = [
        share_limits(panel) if panel.spec.kind in DISTRIBUTION_KINDS else y_limits(panel, style)
        for panel in panels
    ]
    return min(low for low, _ in limits), max(high for _, high in limits)


def _height(figure: Figure, artist: Artist | None) -> float:
    return float(extent(figure, artist).height) + 2 * EDGE if artist else 0.0


def _place(
    figure: Figure, rows: list[list[_Cell]], style: Style, above: float, below: float
) -> None:
    """All axes get the same size, and line up in rows and columns."""
    margins = [[margins_of(figure, cell.axes) for cell in row] for row in rows]
    columns = range(len(rows[0]))
    lefts = [max(row[c].left for row in margins if c < len(row)) for c in columns]
    rights = [max(row[c].right for row in margins if c < len(row)) for c in columns]
    spare = style.width - 2 * EDGE - (len(columns) - 1) * _GUTTER - sum(lefts) - sum(rights)
    width = spare / len(columns)
    if width < _NARROWEST_AXES:
        raise InputError(
            f"{len(columns)} panels and their labels do not fit across {style.width:g} in; "
            'use fewer columns, or width = "page"'
        )
    placed = []
    y = below
    for row, own in zip(reversed(rows), reversed(margins), strict=True):
        y += max(_height(figure, cell.caption) for cell in row)
        bottom = y + max(margin.bottom for margin in own)
        top = bottom + style.plot_height + max(margin.top for margin in own)
        top += max(_height(figure, cell.legend) for cell in row)
        x = EDGE
        for cell, left, right in zip(row, lefts, rights, strict=False):
            for part, height in ((cell.caption, y - EDGE), (cell.legend, top)):
                if part:
                    span = (x, x + left + width + right)
                    _hang(figure, part, x + left + width / 2, span, height)
            placed.append((cell.axes, x + left, bottom))
            x += left + width + right + _GUTTER
        y = top + _GUTTER
    height = y - _GUTTER + above + EDGE
    figure.set_size_inches(style.width, height)
    for axes, left, bottom in placed:
        size = (width / style.width, style.plot_height / height)
        axes.set_position((left / style.width, bottom / height, *size))


def _hang(
    figure: Figure, part: Text | Legend, middle: float, span: tuple[float, float], top: float
) -> None:
    """Centred on `middle`, as far as that keeps it within `span`."""
    half = extent(figure, part).width / 2
    x = min(max(middle, span[0] + half), span[1] - half)
    x = min(max(x, half), figure.get_figwidth() - half)
    if isinstance(part, Text):
        part.set_position((x, top))
    else:
        part.set_bbox_to_anchor((x, top), figure.dpi_scale_trans)
