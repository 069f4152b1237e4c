"""Lays a chart out at an exact width, and turns it into the bytes of a PDF, SVG or PNG."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation

from .axes import literal
from .bars import draw_bars
from .charts import Chart
from .distributions import draw_distributions
from .errors import tell
from .heatmap import HeatMap
from .heatmap_marks import draw_layout, layout_height, merging_note
from .latex import latex_file, latex_text, one_line
from .lettering import Lettering
from .marks import draw_lines, draw_scatter, draw_timelines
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
    "cdf": draw_distributions,
    "ccdf": draw_distributions,
    "scatter": draw_scatter,
    "timeline": draw_timelines,
}
EDGE = 0.03  # Inches left blank around and between the parts of a figure.
# PNGs of flat colours are hardly larger for it, and are written in half the time.
_SAVING: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 3}}}
_SLACK = 0.98  # The text of a PDF or an SVG is not hinted, and may run a little wider.


class Drawing(Protocol):
    """A chart that lays itself out."""

    @property
    def name(self) -> str: ...
    @property
    def title(self) -> str: ...
    @property
    def footnote(self) -> str: ...
    def figure(self, style: Style) -> Figure: ...
    def csv(self) -> bytes: ...


def render_drawing(drawing: Drawing, style: Style, formats: Sequence[str]) -> dict[str, bytes]:
    return render_figure(lambda: drawing.figure(style), drawing.name, drawing.title, style, formats)


def render(chart: Chart | HeatMap, style: Style, formats: Sequence[str]) -> dict[str, bytes]:
    name = f"{chart.benchmark.name}'s figure {chart.spec.name}"
    return render_figure(lambda: build_figure(chart, style), name, chart.title, style, formats)


def caption_files(footnote: str) -> dict[str, bytes]:
    """By extension, what stands in for the footnote of a figure that has none."""
    return {
        "caption.tex": latex_file(latex_text(footnote) + "%\n"),
        "caption.txt": (one_line(footnote) + "\n").encode(),
    }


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
            metadata = {"Title": one_line(title), **_METADATA[extension]}
            figure.savefig(image, format=extension, metadata=metadata, **_SAVING.get(extension, {}))
            images[extension] = image.getvalue()
    if style.text_as_paths and any("missing from" in str(warning.message) for warning in caught):
        tell(
            f"the font lacks characters in {name}, "
            "which shows boxes for them; use Latin, Greek or Cyrillic in names of runs and values"
        )
    return images


def build_figure(chart: Chart | HeatMap, style: Style) -> Figure:
    if isinstance(chart, Chart):
        draw = partial(DRAW[chart.spec.kind], chart=chart, style=style)
        return lay_out(draw, chart.legend, chart.footnote, style)
    layout = chart.layout
    labels: list[str] = []  # Only drawing the map finds them.
    style = style._replace(plot_height=layout_height(layout, style))

    def draw_map(axes: Axes) -> list[Artist]:
        legend = draw_layout(axes, layout, style)
        labels.extend(legend)
        return list(legend.values())

    return lay_out(draw_map, labels, footnote_of(chart), style)


def footnote_of(chart: Chart | HeatMap) -> str:
    """A heat map's also tells how its cells were merged to be drawn."""
    return chart.footnote + (merging_note(chart.layout) if isinstance(chart, HeatMap) else "")


def blank_figure(style: Style) -> Figure:
    figure = Figure(figsize=(style.width, style.plot_height), dpi=300)
    FigureCanvasAgg(figure)
    return figure


def lay_out(
    draw: Callable[[Axes], list[Artist]], labels: list[str], footnote: str, style: Style
) -> Figure:
    """Legend, axes and footnote from top to bottom. Text adds height and never hides data."""
    figure = blank_figure(style)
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


def set_wrapped(text: Text, words: str, lettering: Lettering, inches: float) -> None:
    text.set_text(literal(lettering.wrapped(words, _SLACK * inches)))


def wrap_label(label: Text, inches: float, style: Style) -> None:
    """Makes an axis label, whether level or upright, no longer than `inches`."""
    words = shortened(label.get_text().replace(r"\$", "$"), LONGEST_LABEL)
    set_wrapped(label, words, style.labels, inches)


def _legend_above(figure: Figure, handles: list[Artist], labels: list[str], style: Style) -> float:
    """Returns the height that it takes."""
    if not any(labels):
        return 0.0
    return float(extent(figure, add_legend(figure, handles, labels, style)).height) + 2 * EDGE


def add_legend(figure: Figure, handles: list[Artist], labels: list[str], style: Style) -> Legend:
    """At the top of the figure, in the fewest rows that fit the style's width."""
    labels = style.ticks.all_wrapped(all_shortened(labels, LONGEST_LABEL), style.width - 0.5)
    widths = list(map(style.ticks.width, labels))
    counts = (-(-len(labels) // rows) for rows in range(1, len(labels) + 1))
    room = _SLACK * style.width - 2 * EDGE
    columns = next((count for count in counts if _legend_width(widths, count, style) <= room), 1)
    # The text comes afterwards, as matplotlib would drop a label that starts with "_".
    legend = figure.legend(handles, ["-"] * len(labels), loc="upper center", ncol=columns)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(literal(label))
    return legend


def _legend_width(widths: list[float], columns: int, style: Style) -> float:
    """In inches. Entries run down the columns, of which the first ones may have one more."""
    rows, longer = divmod(len(widths), columns)
    starts = [column * rows + min(column, longer) for column in range(columns + 1)]
    texts = sum(max(widths[start:end]) for start, end in pairwise(starts))
    settings = matplotlib.rcParams
    handle = settings["legend.handlelength"] + settings["legend.handletextpad"]
    ems = columns * handle + (columns - 1) * settings["legend.columnspacing"]
    return float(texts + ems * style.ticks.points / 72)


def add_footnote(figure: Figure, footnote: str, style: Style) -> float:
    """Returns the height that it takes."""
    if not style.footnote:
        return EDGE
    text = figure.text(EDGE, EDGE, "", va="bottom", size=style.small.points, color="#333333")
    text.set_transform(figure.dpi_scale_trans)
    set_wrapped(text, shortened_prose(footnote), style.small, style.width - 2 * EDGE)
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


def _pin_labels(figure: Figure, axes: Axes) -> None:
    """Keeps the axis labels where they were just put, or each drawing measures all ticks again."""
    below = (axes.xaxis.label.get_position()[1] - axes.bbox.y0) / figure.dpi
    beside = (axes.yaxis.label.get_position()[0] - axes.bbox.x0) / figure.dpi
    inches = figure.dpi_scale_trans
    axes.xaxis.set_label_coords(0.5, 0, axes.transAxes + ScaledTranslation(0, below, inches))
    axes.yaxis.set_label_coords(0, 0.5, axes.transAxes + ScaledTranslation(beside, 0, inches))


def _fit_axes(figure: Figure, axes: Axes, style: Style, above: float, below: float) -> None:
    wrap_label(axes.xaxis.label, 0.75 * style.width, style)
    wrap_label(axes.yaxis.label, max(style.plot_height, 1.5) + 0.1, style)
    for turn in range(2):  # How far the outermost tick labels stick out depends on the width.
        margins = margins_of(figure, axes)
        if turn == 0 and axes.xaxis.get_label_position() == "bottom":
            _pin_labels(figure, axes)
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
