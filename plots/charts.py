"""Arranges selected cases into labelled series, split until each chart is readable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from .axes import is_wide
from .heatmap import HeatMap, build_heat_maps
from .histogram import Step
from .labels import (
    OVERSUBSCRIBED,
    assignments,
    case_rank,
    fidelity_text,
    first_values,
    heading,
    is_worth_stating,
    series_labels,
    value_rank,
    value_text,
    varying,
)
from .load import load_distribution, load_timeline
from .matrix_cells import matrices_in
from .model import Benchmark, Case, FigureSpec
from .omissions import unmeasured_cases
from .partition import grouped, pack, split
from .rivals import attributed
from .selection import Selection, omissions, select_figures
from .summary import Summary, summarize
from .timeline import Moment
from .units import Value, counted, is_number

MAX_SERIES = {"line": 8, "cdf": 8, "scatter": 8, "timeline": 8, "bar": 5}
CURVE_KINDS = ("cdf", "timeline")  # Each case is a curve.
MAX_BAR_GROUPS = 6
# One stall among millions of samples would otherwise squeeze every curve against the left edge.
CDF_SHARE_SHOWN = 0.999


class Series(NamedTuple):
    label: str
    cases: list[Case]  # In order of x. A CDF or a timeline has one.


class Context(NamedTuple):
    """What differs among all of a benchmark's cases, and so must be stated where it is fixed."""

    parameters: list[str]
    runs: bool


@dataclass
class Chart:
    """All that one figure shows, independent of style."""

    benchmark: Benchmark
    selection: Selection
    context: Context
    members: list[list[Case]]
    part: int
    parts: int
    omissions: list[str]  # Sentences on what it leaves out.

    @property
    def spec(self) -> FigureSpec:
        return self.selection.spec

    @property
    def unit(self) -> str:
        return self.benchmark.units[self.spec.metric]

    @property
    def x_label(self) -> str:
        kind = self.spec.kind
        return {"cdf": heading(self.spec.metric), "timeline": "Time"}.get(
            kind, heading(self.spec.x)
        )

    @property
    def y_label(self) -> str:
        return "Samples at or below (%)" if self.spec.kind == "cdf" else heading(self.spec.metric)

    @property
    def extent(self) -> list[float]:
        """The values that the y axis must hold, unless it is a CDF's."""
        if self.spec.kind == "timeline":
            return [moment.summary.median for curve in self.timelines.values() for moment in curve]
        return [end for s in map(self.summary, self.cases) for end in (s.low, s.high)]

    @property
    def log_y(self) -> bool:
        return self.spec.log_y or (self.spec.kind == "scatter" and is_wide(self.extent))

    def joined(self, cases: Sequence[Case]) -> int:
        """How many of a series' cases its line joins.

        A word among numbers sorts last, and gets a marker alone, as nothing lies between them.
        """
        name = self.selection.parameter
        if name and not self.benchmark.parameters[name].numeric:
            return len(cases)
        return sum(is_number(case.params.get(name)) for case in cases)

    @property
    def pen_numbers(self) -> Sequence[int]:
        """Of each series, the place of its pen or fill."""
        return range(len(self.series))

    def x_text(self, value: Value) -> str:
        return value_text(self.benchmark, self.spec.x, value)

    @property
    def title(self) -> str:
        return self.spec.title + (f" ({self.part} of {self.parts})" if self.parts > 1 else "")

    @cached_property
    def cases(self) -> list[Case]:
        """In order of x."""
        cases = [case for members in self.members for case in members]
        return in_order_of_x(self.benchmark, self.selection, cases)

    @cached_property
    def series(self) -> list[Series]:
        firsts = [members[0] for members in self.members]
        names = _series_parameters(self.benchmark, self.selection)
        labels = series_labels(self.benchmark, firsts, names)
        if self.spec.kind in CURVE_KINDS:
            labels = [
                ", ".join(filter(None, [label, *_departures(self.benchmark, self.selection, case)]))
                for label, case in zip(labels, firsts, strict=True)
            ]
        return list(map(Series, labels, self.members))

    @property
    def legend(self) -> list[str]:
        labels = [series.label for series in self.series]
        if not self.has_reference:
            return labels
        computed = f"{heading(self.spec.reference).lower()} (computed)"
        return [*(label or "measured" for label in labels), computed]

    @cached_property
    def has_reference(self) -> bool:
        return self.spec.kind == "line" and any(self.reference(c) is not None for c in self.cases)

    def reference(self, case: Case) -> float | None:
        values = case.metrics.get(self.spec.reference)
        return summarize(values).median if values else None

    def x_summary(self, case: Case) -> Summary:
        """Of a scatter."""
        return summarize(case.metrics[self.spec.x])

    @cached_property
    def timelines(self) -> dict[Case, list[Moment]]:
        return {case: load_timeline(case, self.spec.metric) for case in self.cases}

    def summary(self, case: Case) -> Summary:
        return summarize(case.metrics[self.spec.metric])

    def distribution(self, case: Case) -> list[Step]:
        return load_distribution(case, self.spec.metric)

    def group_label(self, case: Case) -> str:
        return _group_label(self.benchmark, self.selection, case)

    @property
    def footnote(self) -> str:
        """What must travel with the figure into a paper: fidelity, conditions and statistics."""
        fidelities = sorted({fidelity_text(case.origin) for case in self.cases})
        conditions = ", ".join(self._conditions())
        sentences = [
            "Fidelity: " + ", ".join(fidelities),
            self.benchmark.name + (f": {conditions}" if conditions else ""),
            self.statistics(),
            *self.joining(),
            *self.omissions,
        ]
        if self.has_reference:
            sentences.append("Broad pale lines are computed, not measured")
        if any(case.oversubscribed for case in self.cases):
            sentences.append(OVERSUBSCRIBED)
        return ". ".join(sentences) + "."

    def _conditions(self) -> list[str]:
        first, swept = self.cases[0], self.context.parameters
        differing = varying(self.benchmark, [case.params for case in self.cases])
        names = _series_parameters(self.benchmark, self.selection)
        params = first_values(self.cases)
        fixed = {n: params[n] for n in names if n not in differing and n in params}
        if self.spec.kind == "timeline":
            swept = [name for name in swept if name != "duration"]  # The axis shows it.
        fixed |= {name: value for name, value in self.selection.held.items() if value is not None}
        stated = (
            name
            for name in self.benchmark.parameters
            if name in fixed
            and (name in swept or is_worth_stating(self.benchmark, name, fixed[name]))
        )
        conditions = attributed(self.benchmark, self.cases, fixed, stated)
        if self.context.runs and all(case.origin.run is first.origin.run for case in self.cases):
            conditions.append(f"run {first.origin.run.name}")
        return conditions

    def joining(self) -> list[str]:
        along = self.selection.along
        joined = [case for own in self.members if len(own) > 1 for case in own[: self.joined(own)]]
        ordered = in_order_of_x(self.benchmark, self.selection, joined) if along else []
        values = list(dict.fromkeys(case.params[along] for case in ordered))
        if len(values) < 2:
            return []
        first, last = (value_text(self.benchmark, along, v) for v in (values[0], values[-1]))
        return [f"Points are joined in order of {along}, from {first} to {last}"]

    def statistics(self) -> str:
        if self.spec.kind == "timeline":
            counts = [moments[0].summary.repetitions for moments in self.timelines.values()]
            if max(counts) == 1:
                return "One repetition"
            return f"Median of {_repetitions(counts)} in each interval"
        if self.spec.kind == "cdf":
            repetitions = _repetitions([len(case.lines) for case in self.cases])
            return f"Samples of {repetitions}, up to p{100 * CDF_SHARE_SHOWN:g}"
        summaries = [self.summary(case) for case in self.cases]
        repetitions = _repetitions([summary.repetitions for summary in summaries])
        intervals = " or ".join(sorted({summary.interval for summary in summaries} - {""}))
        return f"Median and {intervals} of {repetitions}" if intervals else "One repetition"


def build_charts(benchmark: Benchmark) -> list[Chart | HeatMap]:
    """Cases that ran in many places get heat maps, not a series for each place."""
    if benchmark.name.startswith("accept/"):
        return []  # Partners change with each round, so the verdict's maps show these instead.
    heat_maps, others = build_heat_maps(benchmark)
    in_matrices = {case for cases in matrices_in(benchmark) for case in cases}
    others = [case for case in others if case not in in_matrices]
    return [*heat_maps, *(_series_charts(replace(benchmark, cases=others)) if others else [])]


def _series_charts(benchmark: Benchmark) -> list[Chart]:
    context = Context(
        varying(benchmark, [case.params for case in benchmark.cases]),
        len({case.origin.run for case in benchmark.cases}) > 1,
    )
    charts = []
    for selection in select_figures(benchmark):
        parts = _readable_parts(benchmark, selection)
        absent = [*omissions(benchmark, selection), *unmeasured_cases(benchmark, selection.cases)]
        for number, members in enumerate(parts, start=1):
            charts.append(Chart(benchmark, selection, context, members, number, len(parts), absent))
    return charts


def _readable_parts(benchmark: Benchmark, selection: Selection) -> list[list[list[Case]]]:
    """For each chart, the cases of each series."""
    spec = selection.spec
    pages = [in_order_of_x(benchmark, selection, selection.cases)]
    if spec.kind == "bar":
        groups = grouped(pages[0], lambda case: _group_label(benchmark, selection, case))
        packed = pack([[label] for label in groups], MAX_BAR_GROUPS)
        pages = [[case for label in labels for case in groups[label]] for labels in packed]
    names = _series_parameters(benchmark, selection)
    parts = []
    for page in pages:
        series = grouped(page, lambda case: case_rank(benchmark, case, names))
        divided = split(sorted(series), MAX_SERIES[spec.kind])
        parts += [[series[key] for key in keys] for keys in divided]
    return parts


def in_order_of_x(benchmark: Benchmark, selection: Selection, cases: list[Case]) -> list[Case]:
    x = selection.parameter
    return sorted(cases, key=lambda case: value_rank(benchmark, x, case.params.get(x)))


def _series_parameters(benchmark: Benchmark, selection: Selection) -> list[str]:
    x = selection.parameter
    names = [name for name in benchmark.parameters if name != x and name not in selection.held]
    if selection.spec.kind in CURVE_KINDS and x:
        names.append(x)
    # Last, so that a split keeps one case's back ends in one figure.
    return sorted(names, key=benchmark.backend_kinds.__contains__)


def _departures(benchmark: Benchmark, selection: Selection, case: Case) -> list[str]:
    """Where a case is not at the setting that its figure holds."""
    names = (name for name, value in selection.held.items() if case.params.get(name) != value)
    return assignments(benchmark, case.params, names)


def _group_label(benchmark: Benchmark, selection: Selection, case: Case) -> str:
    x = selection.spec.x
    label = value_text(benchmark, x, case.params[x]) if x else benchmark.name
    return "\n".join([label, *_departures(benchmark, selection, case)])


def _repetitions(counts: Sequence[int]) -> str:
    most = counted(max(counts), "repetition")
    return most if min(counts) == max(counts) else f"{min(counts)} to {most}"
