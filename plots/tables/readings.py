"""The values that a table or a number is made of, and what must be said of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..errors import InputError, within
from ..labels import (
    SAMPLING_PARAMETERS,
    assignments,
    case_caveats,
    varying,
)
from ..model import Benchmark, Case, Parameter, Params, Results
from ..omissions import name_cases
from ..paper.conditions import matching, meeting_all, unmeasured, values_of
from ..paper.dimensions import FIDELITY, METRIC, RUN, metric_of, require_dimension, with_dimensions
from ..paper.footnote import fixed_settings, origins
from ..paper.naming import baseline_label
from ..paper.points import find_baselines, measured, ratio, trust
from ..paper.request import PanelRequest
from ..partition import grouped
from ..summary import Summary
from ..units import counted, listed


class Reading(NamedTuple):
    case: Case
    baseline: Case | None
    invert: bool

    @property
    def summary(self) -> Summary:
        if self.baseline is None:
            return measured(self.case)
        return ratio(self.case, self.baseline, self.invert)

    @property
    def is_mixed(self) -> bool:
        return self.baseline is not None and trust(self.case) != trust(self.baseline)


@dataclass
class Readings:
    benchmark: Benchmark
    request: PanelRequest
    names: Sequence[str]  # These parameters tell the readings of one metric apart.
    values: list[Reading]
    lacking: list[Case]  # They meet the filters, and lack their metric.
    results: Results

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.benchmark.parameters[METRIC].words

    @property
    def baselines(self) -> list[Case]:
        return [reading.baseline for reading in self.values if reading.baseline]

    @property
    def cases(self) -> list[Case]:
        """All that are read, baselines included."""
        return [*(reading.case for reading in self.values), *self.baselines]

    def unit(self, reading: Reading) -> str:
        return "1" if reading.baseline else self.benchmark.units[metric_of(reading.case)]

    def baseline_name(self) -> str:
        return baseline_label(self.benchmark, self.request, self.baselines[0])

    def caveats(self) -> Iterator[str]:
        """What a reader could not tell from the values."""
        benchmark, cases = self.benchmark, self.cases
        if any(reading.is_mixed for reading in self.values):
            yield "Ratios are between different fidelities, and so compare unlike things"
        shown = {*self.names, METRIC, *self.request.baseline, *SAMPLING_PARAMETERS}
        differing = varying(benchmark, [case.params for case in cases])
        if hidden := [name for name in differing if name not in shown]:
            yield f"Cases also differ in {', '.join(hidden)}"
        for metric, lacking in grouped(self.lacking, metric_of).items():
            holding = [case for case in cases if metric_of(case) == metric]
            yield f"Left out, having no {metric}: {name_cases(benchmark, lacking, holding)}"
        if RUN in self.names and RUN not in self.request.where:
            present = {case.origin.run for case in [*cases, *self.lacking]}
            if absent := [run.name for run in self.results.runs if run not in present]:
                yield f"Left out, having no such case: run {listed(absent, len(absent))}"
        if count := unmeasured(self.results, benchmark, self.request.where):
            yield f"{counted(count, 'case')} had skips or failures, which are left out"
        yield from case_caveats(cases)

    def conditions(self) -> Iterator[str]:
        return fixed_settings(self.benchmark, self.request, [r.case for r in self.values])

    def repetitions(self) -> str:
        counts = [measured(case).repetitions for case in self.cases]
        if max(counts) == 1:
            return "One repetition"
        fewest = f"{min(counts)} to " if min(counts) < max(counts) else ""
        return f"Medians of {fewest}{max(counts)} repetitions"


def read_values(
    results: Results,
    request: PanelRequest,
    names: Sequence[str],
    key: str,
    absolute: Sequence[str] = (),
) -> Readings:
    """There is one case for each metric and setting of `names`, which the file gives in `key`."""
    benchmark, lacking = _with_metrics(results, request._replace(series=list(names)))
    for name in names:
        require_dimension(benchmark, name)
    with within("where"):
        cases = matching(benchmark, request.where)
    by_metric = grouped(cases, metric_of)
    for metric in benchmark.parameters[METRIC].words:
        if metric not in by_metric:
            raise InputError(f"none of the chosen cases measured {metric}; change value or where")
    for alike in grouped(cases, lambda case: _point(case.params, names)).values():
        if len(alike) > 1:
            raise _crowded(benchmark, alike, names, key)
    baselines: dict[Case, Case] = {}
    if request.baseline:
        divided = [case for case in cases if metric_of(case) not in absolute]
        baselines = find_baselines(benchmark, request, divided, names)
    values = [Reading(case, baselines.get(case), request.invert) for case in cases]
    if not all(math.isfinite(end) for reading in values for end in reading.summary[:3]):
        raise InputError("a ratio is too large for a number; choose another baseline")
    lacking = meeting_all(benchmark, request.where, lacking)
    return Readings(benchmark, request, names, values, lacking, results)


def _with_metrics(results: Results, request: PanelRequest) -> tuple[Benchmark, list[Case]]:
    """Takes a metric at a time, since those of a table need not share a unit as an axis's do."""
    each = [[metric] for metric in request.y] or [[]]
    parts = [with_dimensions(results, request._replace(y=y)) for y in each]
    first = parts[0][0]
    named = [word for benchmark, _ in parts for word in benchmark.parameters[METRIC].words]
    if twice := [word for word in named if named.count(word) > 1]:
        raise InputError(f"value names {twice[0]} twice, through a pattern; remove one")
    metrics = Parameter(words=tuple(named))
    cases = [case for benchmark, _ in parts for case in benchmark.cases]
    whole = replace(first, parameters=first.parameters | {METRIC: metrics}, cases=cases)
    return whole, [case for _, lacking in parts for case in lacking]


def _point(params: Params, names: Sequence[str]) -> tuple[object, ...]:
    return tuple(map(params.get, [*names, METRIC]))


def _crowded(benchmark: Benchmark, cases: list[Case], names: Sequence[str], key: str) -> InputError:
    point = ", ".join(assignments(benchmark, cases[0].params, names)) or "the one value"
    differing = varying(benchmark, [case.params for case in cases])
    remedy = f"pick one value in where, or add it to {key}"
    if not differing:
        remedy = f"pick one {FIDELITY} or back end in where"
    described = (f"{name} ({values_of(benchmark, cases, name)})" for name in differing)
    return InputError(
        f"{len(cases)} cases fall on {point}, and differ in "
        f"{' and '.join(described) or f'what they ran on ({origins(cases)})'}; {remedy}"
    )
