"""Lays a chart out at an exact width, and turns it into the bytes of a PDF, SVG or PNG."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from .axes import literal
from .charts import Chart
from .errors import tell
from .heatmap import HeatMap
from .heatmap_marks import draw_layout, layout_height, merging_note
from .marks import draw_bars, draw_cdfs, draw_lines, draw_scatter, draw_timelines
from .shorten import LONGEST_LABEL, all_shortened, shortened, shortened_prose
from .styles import Style

# Without the date and the library's version, the same input gives the same bytes.
_METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"Creator": "hetbench", "Producer": None, "CreationDate": None},
    "svg": {"Creator": "hetbench", "Date": None},
    "png": {"Software": "hetbench"},
}
FORMATS = tuple(_METADATA)

DRAW = {
    "line": draw_lines,
    "bar": draw_bars,
    "cdf": draw_cdfs,
    "scatter": draw_scatter,
    "timeline": draw_timelines,
}
EDGE = 0.03  # Inches left blank around and between the parts of a figure.
_LONGEST_UNWRAPPED = 40  # An axis label of so many characters fits any figure as it is.


class Drawing(Protocol):
    """A chart that lays itself out."""

    @property
    def name(self) -> str: ...
    @property
    def title(self) -> str: ...
    def figure(self, style: Style) -> Figure: ...
    def csv(self) -> bytes: ...


def render_drawing(drawing: Drawing, style: Style, formats: Sequence[str]) -> dict[str, bytes]:
    return render_figure(lambda: drawing.figure(style), drawing.name, drawing.title, style, formats)


def render(chart: Chart | HeatMap, style: Style, formats: Sequence[str]) -> dict[str, bytes]:
    name = f"{chart.benchmark.name}'s figure {chart.spec.name}"
    return render_figure(lambda: build_figure(chart, style), name, chart.title, style, formats)


def render_figure(
    build: Callable[[], Figure], name: str, title: str, style: Style, formats: Sequence[str]
) -> dict[str, bytes]:
    images = {}
    # "default" first, to undo the user's matplotlibrc.
    with (
        matplotlib.style.context(["default", style.settings()]),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always")
        figure = build()
        for extension in formats:
            image = io.BytesIO()
            metadata = {"Title": title, **_METADATA[extension]}
            figure.savefig(image, format=extension, metadata=metadata)
            images[extension] = image.getvalue()
    if any("missing from" in str(warning.message) for warning in caught):
        tell(
            f"the font lacks characters in {name}, "
            "which shows boxes for them; use Latin, Greek or Cyrillic in names of runs and values"
        )
    return images


def build_figure(chart: Chart | HeatMap, style: Style) -> Figure:
    """Legend, axes and footnote from top to bottom. Text adds height and never hides data."""
    if isinstance(chart, HeatMap):
        style = style._replace(plot_height=layout_height(chart.layout, style))
    figure = Figure(figsize=(style.width, style.plot_height), dpi=300)
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0.15, 0, 0.8, 1))
    if isinstance(chart, HeatMap):
        legend = draw_layout(axes, chart.layout, style)
        handles, labels = list(legend.values()), list(legend)
        footnote = chart.footnote + merging_note(chart.layout)
    else:
        handles = DRAW[chart.spec.kind](axes, chart, style)
        labels, footnote = chart.legend, chart.footnote
    above = _legend_above(figure, handles, labels, style)
    below = add_footnote(figure, footnote, style)
    _fit_axes(figure, axes, style, above, below)
    return figure


def lay_out(
    draw: Callable[[Axes], list[Artist]], labels: list[str], footnote: str, style: Style
) -> Figure:
    """The same layout for any drawing, which returns the legend's handles."""
    figure = Figure(figsize=(style.width, style.plot_height), dpi=300)
    FigureCanvasAgg(figure)
    axes = figure.add_axes((0.15, 0, 0.8, 1))
    handles = draw(axes)
    above = _legend_above(figure, handles, labels, style)
    _fit_axes(figure, axes, style, above, add_footnote(figure, footnote, style))
    return figure


def extent(figure: Figure, artist: Artist) -> Bbox:
    """In inches."""
    canvas: Any = figure.canvas
    box = artist.get_tightbbox(canvas.get_renderer()) or Bbox.null()
    return box.transformed(figure.dpi_scale_trans.inverted())


def set_wrapped(figure: Figure, text: Text, words: str, inches: float) -> None:
    columns = max(len(words), 1)
    while True:
        text.set_text(literal(textwrap.fill(words, columns, break_on_hyphens=False)))
        width = extent(figure, text).width
        if width <= inches or columns == 1:
            return
        columns = max(min(columns - 1, int(columns * inches / width) + 4), 1)


def wrap_label(figure: Figure, label: Text, inches: float) -> None:
    """Makes an axis label, whether level or upright, no longer than `inches`."""
    words = shortened(label.get_text().replace("\n", " ").replace(r"\$", "$"), LONGEST_LABEL)
    rotation = label.get_rotation()
    label.set_rotation(0)
    set_wrapped(figure, label, words, inches)
    label.set_rotation(rotation)


def _legend_above(figure: Figure, handles: list[Artist], labels: list[str], style: Style) -> float:
    """Returns the height that it takes."""
    if not any(labels):
        return 0.0
    return float(extent(figure, add_legend(figure, handles, labels, style)).height) + 2 * EDGE


def add_legend(figure: Figure, handles: list[Artist], labels: list[str], style: Style) -> Legend:
    """At the top of the figure, in the fewest rows that fit the style's width."""
    labels = all_shortened(labels, LONGEST_LABEL)
    for rows in range(1, len(labels) + 1):
        columns = -(-len(labels) // rows)
        # The text comes afterwards, as matplotlib would drop a label that starts with "_".
        legend = figure.legend(handles, ["-"] * len(labels), loc="upper center", ncol=columns)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            set_wrapped(figure, text, label, style.width - 0.5)
        box = extent(figure, legend)
        if box.width <= style.width - 2 * EDGE or columns == 1:
            break
        legend.remove()
    return legend


def add_footnote(figure: Figure, footnote: str, style: Style) -> float:
    """Returns the height that it takes."""
    if not style.footnote:
        return EDGE
    text = figure.text(EDGE, EDGE, "", va="bottom", size=style.font_size - 2, color="#333333")
    text.set_transform(figure.dpi_scale_trans)
    # The slack allows for PDF and SVG, whose unhinted text runs a little wider.
    set_wrapped(figure, text, shortened_prose(footnote), style.width * 0.98 - 2 * EDGE)
    return float(extent(figure, text).height) + 3 * EDGE


class Margins(NamedTuple):
    """The inches that ticks and labels take on each side of the axes."""

    left: float
    right: float
    bottom: float
    top: float


def margins_of(figure: Figure, axes: Axes) -> Margins:
    inner = axes.bbox.transformed(figure.dpi_scale_trans.inverted())
    insets = [child for child in axes.get_children() if isinstance(child, Axes)]
    parts = [axes.xaxis, axes.yaxis, *insets]
    # An axis that has neither a label nor ticks with text has no extent.
    boxes = [box for part in parts if math.isfinite((box := extent(figure, part)).width)]
    outer = Bbox.union([inner, *boxes])
    return Margins(
        inner.x0 - outer.x0, outer.x1 - inner.x1, inner.y0 - outer.y0, outer.y1 - inner.y1
    )


def _fit_axes(figure: Figure, axes: Axes, style: Style, above: float, below: float) -> None:
    room = {axes.xaxis.label: 0.6 * style.width, axes.yaxis.label: max(style.plot_height, 1.5)}
    for label, inches in room.items():
        if len(label.get_text()) > _LONGEST_UNWRAPPED:
            wrap_label(figure, label, inches)
    for _ in range(2):  # How far the outermost tick labels stick out depends on the width.
        margins = margins_of(figure, axes)
        left, right, bottom = margins.left + EDGE, margins.right + EDGE, margins.bottom + below
        height = bottom + style.plot_height + margins.top + above + EDGE
        figure.set_size_inches(style.width, height)
        axes.set_position(
            (
                left / style.width,
                bottom / height,
                1 - (left + right) / style.width,
                style.plot_height / height,
            )
        )
