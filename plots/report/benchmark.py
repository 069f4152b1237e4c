"""One benchmark's part of the report: what it measures, its figures, and its tables."""

from typing import NamedTuple

from ..breakdown import breakdown_charts
from ..charts import Chart, build_charts
from ..labels import NOT_DURABLE
from ..matrix import matrix_charts
from ..model import FIDELITIES, Benchmark
from ..roofline import roofline_charts
from ..selection import headline_metrics
from ..trace import trace_charts
from .cases import CaseTable, added_metrics_table, breakdown_tables, headline_table
from .gallery import AnyChart, Gallery, Picture
from .kernels import slowest_kernels
from .notes import MAX_NOTES, Note, notes_of
from .parts import Capped, Table, capped
from .sections import Section
from .serving import ClientTable, client_table
from .settings import ParameterRow, chosen_settings, parameter_rows

MAX_PARTS = 4  # Of one figure that had to be split.
MAX_MATRICES = 12
MAX_ROOFLINES = 12
MAX_TIMELINES = 6


class BenchmarkView(NamedTuple):
    section: Section
    summary: str
    case_count: int
    badges: list[str]
    settings: list[str]
    notes: Capped[Note]
    pictures: Capped[Picture]
    cases: CaseTable
    breakdowns: list[tuple[str, CaseTable]]  # Each has a title.
    added_metrics: CaseTable | None
    kernels: list[tuple[str, Table]]  # Each has a model's name.
    clients: ClientTable | None
    metric_help: dict[str, str]
    parameters: list[ParameterRow]


def benchmark_view(
    benchmark: Benchmark, section: Section, notes: dict[str, Note], gallery: Gallery
) -> BenchmarkView:
    charts = [chart for chart in build_charts(benchmark) if not _is_lone_bar(chart)]
    breakdowns = list(breakdown_charts(benchmark))
    matrices, rooflines = list(matrix_charts(benchmark)), list(roofline_charts(benchmark))
    timelines = list(trace_charts(benchmark))
    shown: list[AnyChart] = [chart for chart in charts if chart.part <= MAX_PARTS]
    shown += breakdowns[:MAX_PARTS]
    shown += [*matrices[:MAX_MATRICES], *rooflines[:MAX_ROOFLINES], *timelines[:MAX_TIMELINES]]
    total = len(charts) + len(breakdowns) + len(matrices) + len(rooflines) + len(timelines)
    texts = capped(notes_of(benchmark), MAX_NOTES)
    several_runs = len({case.origin.run for case in benchmark.cases}) > 1
    return BenchmarkView(
        section,
        benchmark.summary,
        len(benchmark.cases),
        _badges(benchmark),
        chosen_settings(benchmark),
        Capped(sorted(notes[text] for text in texts.shown), texts.omitted),
        gallery.add(shown, total - len(shown)),
        headline_table(benchmark, notes),
        breakdown_tables(benchmark),
        added_metrics_table(benchmark),
        [slowest_kernels(chart, several_runs) for chart in rooflines[:MAX_ROOFLINES]],
        client_table(benchmark, several_runs),
        benchmark.metric_help,
        parameter_rows(benchmark),
    )


def _is_lone_bar(chart: AnyChart) -> bool:
    """Such a figure says nothing that the table of one case does not."""
    if not isinstance(chart, Chart) or chart.spec.kind != "bar":
        return False
    return len(chart.benchmark.cases) == 1 and chart.spec.metric in headline_metrics(
        chart.benchmark
    )


def _badges(benchmark: Benchmark) -> list[str]:
    """Returns every badge that any case has, since they are all that shows while it is folded."""
    cases = benchmark.cases
    present = {case.origin.fidelity for case in cases}
    return [
        *(fidelity for fidelity in FIDELITIES if fidelity in present),
        *([NOT_DURABLE] if any(case.origin.volatile for case in cases) else []),
        *(["oversubscribed"] if any(case.oversubscribed for case in cases) else []),
    ]
