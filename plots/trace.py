"""A stretch of a scheduler's timeline, around one preemption."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .axes import literal, measurement_axis
from .case_chart import CaseChart, cases_to_draw
from .load import load_table
from .model import Benchmark
from .partition import grouped
from .render import lay_out
from .shorten import LONGEST_TICK, all_shortened
from .styles import FILLS, Fill, Style
from .words import choice_words

_FILLS = {
    "real_time": FILLS[0],
    "best_effort": FILLS[1],
    "padding": FILLS[2],
    "evicted": FILLS[3]._replace(colour="#ffffff"),
    "preemption": Fill("#000000", ""),
}
_MAX_TRACKS = 12


class Span(NamedTuple):
    track: str
    name: str
    kind: str
    start: float
    length: float


class TraceChart(CaseChart):
    @cached_property
    def spans(self) -> list[Span]:
        """Those about the real-time kernels from the last preemption on, or the last request's."""
        rows = load_table(self.case, self.spec.metric, Span.__annotations__)[0]
        spans = [Span(**row) for row in rows if row["kind"] in _FILLS]
        urgent = [span for span in spans if span.kind == "real_time"]
        if not urgent:
            return spans
        preemptions = [
            s.start for s in spans if s.kind == "preemption" and s.start < urgent[-1].start
        ]
        requests = [span.start for span in urgent if span.name == urgent[0].name]
        first = (preemptions or requests)[-1]
        later = [start for start in requests if start >= first][1:]
        last = max(s.start + s.length for s in urgent if not later or s.start < later[0])
        margin = 0.3 * (last - first)
        low, high = first - margin, last + margin
        return [
            span._replace(start=start - first, length=end - start)
            for span in spans
            if (start := max(span.start, low)) <= (end := min(span.start + span.length, high))
        ]

    @property
    def footnote(self) -> str:
        return self.footnote_with("A kernel spans from when it was next in its stream to its end")

    def figure(self, style: Style) -> Figure:
        labels = [kind.replace("_", "-") for kind in self._kinds]
        return lay_out(self._draw, labels, self.footnote, style)

    def csv(self) -> bytes:
        return self.csv_of(Span._fields, self.spans)

    @property
    def _kinds(self) -> list[str]:
        return [kind for kind in _FILLS if any(span.kind == kind for span in self.spans)]

    def _draw(self, axes: Axes) -> list[Artist]:
        urgent = {span.track for span in self.spans if span.kind in ("real_time", "preemption")}
        tracks = sorted({span.track for span in self.spans}, key=lambda t: (t not in urgent, t))
        tracks = tracks[:_MAX_TRACKS]
        for (track, kind), own in grouped(self.spans, lambda s: (s.track, s.kind)).items():
            if track in tracks:
                axes.broken_barh(
                    [(span.start, span.length) for span in own],
                    (tracks.index(track) - 0.35, 0.7),
                    facecolor=_FILLS[kind].colour,
                    hatch=_FILLS[kind].hatch,
                    edgecolor="#222222",
                    linewidth=0.8 if kind == "preemption" else 0.2,
                )
        names = all_shortened(list(map(_track_words, tracks)), LONGEST_TICK)
        axes.set_yticks(range(len(tracks)), list(map(literal, names)))
        limits = (min(s.start for s in self.spans), max(s.start + s.length for s in self.spans))
        measurement_axis(axes.xaxis, "Time", "s", limits)
        axes.set(xlim=limits, ylim=(len(tracks) - 0.5, -0.5))
        fills = (_FILLS[kind] for kind in self._kinds)
        return [Patch(facecolor=f.colour, hatch=f.hatch, edgecolor="#222222") for f in fills]


def _track_words(track: str) -> str:
    """A client of DISB is named after its model and its class, as in vgg19_rt."""
    model, _, priority = track.rpartition("_")
    is_client = model and priority in ("rt", "be")
    return f"{choice_words('model', model)} ({priority.upper()})" if is_client else track


def trace_charts(benchmark: Benchmark) -> Iterator[TraceChart]:
    for spec, case in cases_to_draw(benchmark, "trace"):
        yield TraceChart(benchmark, spec, case)
