"""Arranges selected cases into labelled series, split until each chart is readable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from .axes import AxisChoice, is_wide
from .heatmap import HeatMap, build_heat_maps
from .histogram import Step
from .labels import (
    case_caveats,
    case_rank,
    fidelities_text,
    first_values,
    heading,
    is_worth_stating,
    phrases,
    series_labels,
    trust,
    value_rank,
    value_text,
    value_words,
    varying,
)
from .load import load_distribution, load_timeline
from .matrix_cells import matrices_in
from .model import BENCHMARK, SYSTEM_PARAMETERS, Benchmark, Case, FigureSpec
from .omissions import unmeasured_cases
from .partition import grouped, pack, split
from .pens import Pins, Subject, pen_numbers, series_looks
from .published import Published
from .rivals import attributed
from .selection import Selection, omissions, select_figures
from .styles import PENS, Look, Style
from .summary import Summary, summarize
from .timeline import Moment
from .units import PERCENT, Value, counted, is_number, listed
from .words import is_share, noun

KINDS = ("line", "bar", "stacked", "scatter", "cdf", "ccdf", "timeline")
MAX_SERIES = dict.fromkeys(KINDS, len(PENS))
BAR_KINDS = ("bar", "stacked")
DISTRIBUTION_KINDS = ("cdf", "ccdf")
CURVE_KINDS = (*DISTRIBUTION_KINDS, "timeline")  # Each case is a curve.
MAX_BAR_GROUPS = 6
# One stall among millions of samples would otherwise squeeze every curve against the left edge.
CDF_SHARE_SHOWN = 0.999
# Over a narrower range, a logarithmic axis would only blow up differences, by not starting at zero.
_LEAST_LOG_RANGE = 5
_MOST_LABELLED_BARS = 20
_LONGEST_DEPARTURES = 24  # Characters under a bar. Longer ones go to the footnote.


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
    subject: str = field(default="", kw_only=True)  # What tells it from the figure's other parts.

    @property
    def spec(self) -> FigureSpec:
        return self.selection.spec

    @property
    def unit(self) -> str:
        return self.benchmark.units[self.spec.metric]

    @property
    def x_label(self) -> str:
        if self.spec.kind in DISTRIBUTION_KINDS:
            return heading(self.spec.metric)
        return "Time" if self.spec.kind == "timeline" else heading(self.spec.x)

    @property
    def y_label(self) -> str:
        shares = {"cdf": "Samples at or below", "ccdf": "Samples above"}
        return shares.get(self.spec.kind) or heading(self.spec.metric)

    @property
    def x_axis(self) -> AxisChoice:
        return AxisChoice()

    @property
    def y_axis(self) -> AxisChoice:
        return AxisChoice(scale=PERCENT if is_share(self.spec.metric, self.unit) else None)

    @property
    def error_bars(self) -> bool:
        return True

    @property
    def value_labels(self) -> bool:
        """A few bars have room for them, and a bar too short to see needs one."""
        if self.spec.kind != "bar" or len(self.cases) > _MOST_LABELLED_BARS:
            return False
        has_slivers = not self.log_y and is_wide(self.extent)
        return has_slivers or len(self.cases) <= MAX_BAR_GROUPS

    def inches_for_values(self, style: Style) -> float:
        """The room that their labels need above the highest value."""
        if not self.value_labels:
            return 0
        upright = self.spec.kind in BAR_KINDS and len(self.cases) > 3.5 * style.width
        return style.small.width("0.000") if upright else style.small.line_height

    @property
    def published(self) -> Sequence[Published]:
        return ()

    def ends(self, summary: Summary) -> tuple[float, ...]:
        """How far a value's mark reaches."""
        return (summary.low, summary.high) if self.error_bars else (summary.median,)

    @cached_property
    def heights(self) -> list[tuple[float | None, Summary]]:
        """Each value that is drawn against y, after its x if that is a number on a scale."""
        if self.spec.kind == "timeline":
            return [moment for curve in self.timelines.values() for moment in curve]

        def x_of(case: Case) -> float | None:
            if self.spec.kind == "scatter":
                return self.x_summary(case).median
            x = case.params.get(self.spec.x, "")
            return float(x) if is_number(x) else None

        return [(x_of(case), self.summary(case)) for case in self.cases]

    @property
    def across(self) -> list[float]:
        """The numbers that are drawn against x."""
        if self.spec.kind in DISTRIBUTION_KINDS:
            return [step.value for case in self.cases for step in self.distribution(case)]
        return [x for x, _ in self.heights if x is not None]

    @cached_property
    def extent(self) -> list[float]:
        """The values that the y axis must hold, unless it is a distribution's."""
        shown = [s for x, s in self.heights if x is None or self.x_axis.holds(x)]
        if self.spec.kind == "timeline":
            values = [summary.median for summary in shown]
        else:
            values = [end for summary in shown for end in self.ends(summary)]
        if self.has_reference:
            values += [value for value in map(self.reference, self.cases) if value is not None]
        return values + [y for curve in self.published for _, y in curve.points]

    @property
    def log_y(self) -> bool:
        if self.spec.kind in DISTRIBUTION_KINDS:
            return self.y_axis.is_log(self.spec.kind == "ccdf")
        declared = self.spec.log_y and is_wide(self.extent, _LEAST_LOG_RANGE)
        wide = self.spec.kind == "scatter" and is_wide(self.extent)
        return self.y_axis.is_log((declared or wide) and min(self.extent) > 0)

    def joined(self, cases: Sequence[Case]) -> int:
        """How many of a series' cases its line joins.

        A word among numbers sorts last, and gets a marker alone, as nothing lies between them.
        """
        name = self.selection.parameter
        if name and not self.benchmark.parameters[name].numeric:
            return len(cases)
        return sum(is_number(case.params.get(name)) for case in cases)

    @property
    def pins(self) -> Pins:
        return {}

    @cached_property
    def looks(self) -> list[Look]:
        """Of each series."""
        return series_looks(self.benchmark, self.members, self.pins)

    @cached_property
    def system_looks(self) -> dict[Case, Look]:
        """Of each bar, if the bars are one series and each is another system."""
        x = self.spec.x
        is_system = x in (*SYSTEM_PARAMETERS, BENCHMARK) or any(x == name for name, _ in self.pins)
        if not is_system or any(s.label for s in self.series) or len(self.cases) > len(PENS):
            return {}
        subjects = {case: Subject(x, case.params[x]) for case in self.cases}
        numbers = pen_numbers(self.benchmark, list(subjects.values()), self.pins)
        return {case: Look(numbers[subject]) for case, subject in subjects.items()}

    def x_text(self, value: Value) -> str:
        return value_words(self.benchmark, self.spec.x, value)

    @property
    def title(self) -> str:
        return self.spec.title + (f": {self.subject}" if self.subject else "")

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
        others = [f"{noun(self.spec.reference)} (computed)"] if self.has_reference else []
        others += [curve.label for curve in self.published]
        return [*(label or "measured" for label in labels), *others] if others else labels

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
        return {case: load_timeline(case, self.metric_of(case)) for case in self.cases}

    def summary(self, case: Case) -> Summary:
        return summarize(case.metrics[self.spec.metric])

    @cached_property
    def _distributions(self) -> dict[Case, list[Step]]:
        return {case: load_distribution(case, self.metric_of(case)) for case in self.cases}

    def distribution(self, case: Case) -> list[Step]:
        return self._distributions[case]

    def metric_of(self, case: Case) -> str:
        return self.spec.metric

    def group_label(self, case: Case) -> str:
        return _group_label(self.benchmark, self.selection, case)

    @property
    def footnote(self) -> str:
        """What must travel with the figure into a paper: fidelity, conditions and statistics."""
        conditions = ", ".join(self._conditions())
        sentences = [
            "Fidelity: " + fidelities_text(self.benchmark, self.cases),
            self.benchmark.name + (f": {conditions}" if conditions else ""),
            *dict.fromkeys(self._starred()),
            self.statistics(),
            *self.joining(),
            *self.omissions,
        ]
        if self.has_reference:
            sentences.append("Broad pale lines are computed, not measured")
        sentences += case_caveats(self.cases)
        return ". ".join(sentences) + "."

    def _starred(self) -> Iterator[str]:
        """The settings of the bars that have no room for them."""
        for case in self.cases if self.spec.kind == "bar" else ():
            departures = ", ".join(_departures(self.benchmark, self.selection, case))
            if len(departures) > _LONGEST_DEPARTURES:
                run = f" of {case.origin.run.name}" if self.context.runs else ""
                yield f"{self.group_label(case)}{run} is at {departures}"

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
        if self.spec.kind in DISTRIBUTION_KINDS:
            repetitions = _repetitions([len(case.lines) for case in self.cases])
            is_cut = self.spec.kind == "cdf" and not self.x_axis.limits
            return f"Samples of {repetitions}" + is_cut * f", up to p{100 * CDF_SHARE_SHOWN:g}"
        summaries = [self.summary(case) for case in self.cases]
        repetitions = _repetitions([summary.repetitions for summary in summaries])
        intervals = " or ".join(sorted({summary.interval for summary in summaries} - {""}))
        if not intervals:
            return "One repetition"
        return f"Median{f' and {intervals}' if self.error_bars else ''} of {repetitions}"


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
        subjects = _subjects(benchmark, selection, parts)
        charts += [
            Chart(benchmark, selection, context, members, place, len(parts), absent, subject=words)
            for place, (members, words) in enumerate(zip(parts, subjects, strict=True), start=1)
        ]
    return charts


def _subjects(
    benchmark: Benchmark, selection: Selection, parts: list[list[list[Case]]]
) -> list[str]:
    """For each part of a split figure, the values that only it has."""
    if len(parts) == 1:
        return [""]
    cases = [[case for members in part for case in members] for part in parts]

    def values(own: list[Case], name: str) -> tuple[Value, ...]:
        having = {case.params[name] for case in own if name in case.params}
        return tuple(sorted(having, key=lambda value: value_rank(benchmark, name, value)))

    def words(own: list[Case], name: str) -> str:
        found = values(own, name)
        if len(found) < 2:
            return "".join(phrases(benchmark, first_values(own), [name]))
        texts = [value_words(benchmark, name, value) for value in found]
        if name in SYSTEM_PARAMETERS:
            return listed(texts, 3)
        is_range = len(found) > 2 and all(map(is_number, found))
        return f"{noun(name)} {f'{texts[0]} to {texts[-1]}' if is_range else listed(texts, 3)}"

    subjects: list[list[str]] = [[] for _ in parts]
    differing = varying(benchmark, [case.params for case in selection.cases])
    # Those of which a part has the fewest values say the most about it.
    for name in sorted(differing, key=lambda name: max(len(values(own, name)) for own in cases)):
        if (
            len(set(map(tuple, subjects))) < len(parts)
            and len({values(c, name) for c in cases}) > 1
        ):
            for subject, own in zip(subjects, cases, strict=True):
                subject.append(words(own, name))
    if len(set(map(tuple, subjects))) < len(parts):
        for subject, own in zip(subjects, cases, strict=True):
            subject.append(listed((case.origin.run.name for case in own), 3))
    return [", ".join(filter(None, subject)) for subject in subjects]


def _readable_parts(benchmark: Benchmark, selection: Selection) -> list[list[list[Case]]]:
    """For each chart, the cases of each series."""
    spec = selection.spec
    pages = [in_order_of_x(benchmark, selection, selection.cases)]
    if spec.kind == "bar":
        groups = grouped(pages[0], lambda case: _group_label(benchmark, selection, case))
        packed = pack([[label] for label in groups], MAX_BAR_GROUPS)
        pages = [[case for label in labels for case in groups[label]] for labels in packed]
    differing = varying(benchmark, [case.params for case in selection.cases])
    names = [name for name in _series_parameters(benchmark, selection) if name in differing]
    parts = []
    for page in pages:
        series = {
            case_rank(benchmark, cases[0], names): cases
            for alike in grouped(page, lambda case: _series_key(case, names)).values()
            for cases in by_back_end(alike, selection)
        }
        divided = split(sorted(series), MAX_SERIES[spec.kind])
        parts += [[series[key] for key in keys] for keys in divided]
    return parts


def _series_key(case: Case, names: Sequence[str]) -> tuple[object, ...]:
    return (case.origin.run, trust(case), *map(case.params.get, names))


def by_back_end(cases: list[Case], selection: Selection) -> list[list[Case]]:
    """Back ends share a series unless a point has several, since x may be what changes them."""
    if len({case.params.get(selection.parameter) for case in cases}) == len(cases):
        return [cases]
    by_backends = grouped(cases, lambda case: case.origin.backends)
    return [by_backends[key] for key in sorted(by_backends)]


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
    return phrases(benchmark, case.params, names)


def _group_label(benchmark: Benchmark, selection: Selection, case: Case) -> str:
    x = selection.spec.x
    label = value_words(benchmark, x, case.params[x]) if x else benchmark.name
    departures = _departures(benchmark, selection, case)
    if len(", ".join(departures)) > _LONGEST_DEPARTURES:
        return f"{label}*"
    return "\n".join([label, *departures])


def _repetitions(counts: Sequence[int]) -> str:
    most = counted(max(counts), "repetition")
    return most if min(counts) == max(counts) else f"{min(counts)} to {most}"
