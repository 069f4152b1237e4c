"""The figures of a figure file."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from ..charts import BAR_KINDS, DISTRIBUTION_KINDS
from ..errors import InputError, tell, within
from ..load import load_results
from ..model import Case, Results
from ..point_labels import place_point_labels
from ..render import caption_files, render_drawing
from ..styles import Style
from ..units import counted
from .arrange import arrange_panels
from .footnote import caveats, footnote
from .layout import lay_out_panels
from .naming import idle_labels
from .panel import Panel
from .request import MAX_PANELS, FigureFile, FigureRequest, read_figure_file
from .table import panels_csv

_INCHES_FOR_A_PANEL = 1.6  # Two across a column, and four across a page.


@dataclass
class PaperFigure:
    request: FigureRequest
    panels: list[Panel]
    place: str  # For messages.
    warnings: list[str]

    @property
    def cases(self) -> list[Case]:
        """All that it reads, baselines included."""
        return [case for p in self.panels for case in (*p.cases, *p.baselines.values())]

    @property
    def name(self) -> str:
        return self.request.name

    @property
    def title(self) -> str:
        return self.request.name

    @property
    def footnote(self) -> str:
        return footnote(self.panels, self.request.footnote == "brief")

    def figure(self, style: Style) -> Figure:
        count = len(self.panels)
        rows = -(-count // int(style.width / _INCHES_FOR_A_PANEL))
        columns = min(self.request.columns or -(-count // rows), count)
        usual = min(style.plot_height, 0.7 * style.width / columns)
        has_footnote = self.request.footnote != "none"
        style = style._replace(plot_height=self.request.height or usual, footnote=has_footnote)
        with within(self.place):
            made = lay_out_panels(self.panels, columns, self.request.share_y, self.footnote, style)
        if crowded := sum(place_point_labels(axes, style) for axes in made.axes):
            tell(
                f"{self.place}: there is no room for {counted(crowded, 'value label')}; raise "
                'height, set width = "page", or pick fewer cases in where'
            )
        return made

    def csv(self) -> bytes:
        return panels_csv(self.panels)

    def files(self, style: Style, formats: Sequence[str]) -> dict[str, bytes]:
        """By extension."""
        captions = caption_files(self.footnote) if self.request.footnote == "none" else {}
        return {**render_drawing(self, style, formats), "csv": self.csv(), **captions}


def paper_figures(path: Path, directories: Sequence[Path]) -> list[PaperFigure]:
    with within(path):
        file = read_figure_file(path)
        results = load_runs(file, directories)
    figures = [paper_figure(path, results, request) for request in file.figures]
    for warning in dict.fromkeys(warning for figure in figures for warning in figure.warnings):
        tell(warning)
    return figures


def paper_figure(path: Path, results: Results, request: FigureRequest) -> PaperFigure:
    with within(place := f"{path}: figure {request.name!r}"):
        panels = _panels(results, request)
    warnings = [f"{place}: {caveat}" for panel in panels for caveat in caveats(panel)]
    for panel in panels:
        warnings += label_warnings(path, results, panel.request.labels)
        warnings += label_warnings(path, results, panel.request.pens, "pens")
    return PaperFigure(request, panels, place, warnings)


def label_warnings(
    path: Path, results: Results, labels: Mapping[str, Iterable[str]], key: str = "labels"
) -> list[str]:
    return [
        f"{path}: {key}.{label} names nothing in the runs; check its spelling"
        for label in idle_labels(results, labels)
    ]


def load_runs(file: FigureFile, directories: Sequence[Path]) -> Results:
    """Directories on the command line take the places of the file's, in order."""
    if not file.runs and not directories:
        raise InputError('it names no run; add [runs] with name = "DIR", or give DIR after it')
    if file.runs and directories and len(directories) != len(file.runs):
        raise InputError(
            f"its runs are {', '.join(file.runs)}, and the command gives {len(directories)}; "
            "give a directory for each, or none"
        )
    return load_results(directories or list(file.runs.values()), list(file.runs))


def _panels(results: Results, request: FigureRequest) -> list[Panel]:
    panels: list[Panel] = []
    for asked in request.panels:
        with within(asked.place) if asked.place else nullcontext():
            # Panels that share an axis cannot each choose its scale.
            keeps_own = not request.share_y or asked.kind == "ccdf"
            y_axis = (
                asked.y_axis if keeps_own else asked.y_axis._replace(log=bool(asked.y_axis.log))
            )
            panels += arrange_panels(results, asked._replace(y_axis=y_axis))
    if len(panels) > MAX_PANELS:
        raise InputError(f"it has {len(panels)} panels, and holds {MAX_PANELS}; split it")
    scales = {
        (p.spec.kind if p.spec.kind in DISTRIBUTION_KINDS else p.unit, p.log_y, p.y_axis.scale)
        for p in panels
    }
    if request.share_y and len(scales) > 1:
        raise InputError("share_y needs panels of one unit and one scale; remove it")
    if request.share_y and len({panel.y_axis.limits for panel in panels}) > 1:
        raise InputError("share_y needs the same y_range in every panel, or none; remove one")
    _share_legend(panels)
    return panels


def _share_legend(panels: list[Panel]) -> None:
    """Where one panel has the series of all, each series keeps its pen throughout."""
    fullest = max(panels, key=lambda panel: len(panel.legend))
    looks = dict(zip(fullest.legend, fullest.looks, strict=False))
    one_kind_of_mark = len({panel.spec.kind in BAR_KINDS for panel in panels}) == 1
    if one_kind_of_mark and all(_is_among(panel, fullest) for panel in panels):
        for panel in panels:
            panel.shared_legend = fullest.legend
            if any(fullest.legend):
                panel.looks = [looks[label] for label in panel.legend[: len(panel.series)]]


def _is_among(panel: Panel, other: Panel) -> bool:
    """A published curve's mark follows from its place, so that must be the same too."""
    ours, theirs = ([curve.label for curve in p.published] for p in (panel, other))
    measured = set(panel.legend[: len(panel.series)]) <= set(other.legend[: len(other.series)])
    return measured and ours == theirs[: len(ours)]
