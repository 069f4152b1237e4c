"""Puts into words the cases that a figure leaves out."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from .labels import SAMPLING_PARAMETERS, assignments, case_rank, value_text, varying
from .model import Benchmark, Case
from .partition import grouped
from .units import counted, listed

MAX_VALUES = 6
MAX_SETTINGS = 3


def held_by(case: Case, kind: str) -> tuple[str, ...]:
    """The names of what a figure of this kind can draw of the case."""
    curves = {"cdf": case.histograms, "ccdf": case.histograms, "timeline": case.timelines}
    return curves.get(kind, tuple(case.metrics))


def without(benchmark: Benchmark, name: str, cases: Sequence[Case], drawn: Sequence[Case]) -> str:
    return f"Not drawn, having no {name}: {name_cases(benchmark, cases, drawn)}"


def name_cases(benchmark: Benchmark, cases: Sequence[Case], drawn: Sequence[Case]) -> str:
    """By a value that no drawn case has, where there is one, and else by all that varies."""
    names = varying(benchmark, [case.params for case in [*cases, *drawn]])
    names.sort(key=lambda name: (name in SAMPLING_PARAMETERS, benchmark.parameters[name].numeric))
    seen = {name: {case.params.get(name) for case in drawn} for name in names}
    runs = {case.origin.run for case in drawn}

    def telling(case: Case) -> str | None:
        if case.origin.run not in runs:
            return None
        return next((n for n in names if n in case.params and case.params[n] not in seen[n]), "")

    def whole_setting(case: Case) -> str:
        run = [f"run {case.origin.run.name}"] if len(runs) > 1 and "run" not in names else []
        setting = [*assignments(benchmark, case.params, names), *run]
        return f"({', '.join(setting)})" if setting else "a case on another back end"

    parts = []
    for name, alike in grouped(cases, telling).items():
        if name is None:
            parts.append("run " + listed((case.origin.run.name for case in alike), MAX_VALUES))
        elif name:
            ordered = sorted(alike, key=partial(case_rank, benchmark, names=[name]))
            values = (value_text(benchmark, name, case.params[name]) for case in ordered)
            parts.append(f"{name}={listed(values, MAX_VALUES)}")
        else:
            parts.append(listed(map(whole_setting, alike), MAX_SETTINGS))
    return "; ".join(parts)


def unmeasured_cases(benchmark: Benchmark, cases: Iterable[Case]) -> Iterator[str]:
    """The skips and failures of the benchmark in the runs that `cases` come from."""
    unmeasured = {
        (run, params)
        for run in {case.origin.run for case in cases}
        for problem in run.problems.values()
        if problem.benchmark == benchmark.name
        for params in problem.cases
    }
    if unmeasured:
        yield f"{counted(len(unmeasured), 'case')} of the benchmark had skips or failures"
