"""Skips and failures, one row for each reason."""

from itertools import islice
from typing import NamedTuple

from ..labels import varying
from ..model import Problem, Results
from .parts import capped, case_name

MAX_ROWS = 50  # Of each status, so that many failures do not hide the skips.
MAX_EXAMPLES = 3


class ProblemRow(NamedTuple):
    problem: Problem
    run: str  # It is empty if the report has only one.
    examples: list[str]


class ProblemsView(NamedTuple):
    rows: list[ProblemRow]
    omitted_failures: int
    omitted_skips: int


def problems_view(results: Results) -> ProblemsView:
    problems = [(run, problem) for run in results.runs for problem in run.problems.values()]
    troubled = {problem.benchmark: results.benchmarks[problem.benchmark] for _, problem in problems}
    settings = {name: [case.params for case in b.cases] for name, b in troubled.items()}
    for _, problem in problems:
        settings[problem.benchmark] += map(dict, problem.cases)
    differing = {name: varying(troubled[name], settings[name]) for name in troubled}

    def examples(problem: Problem) -> list[str]:
        benchmark, names = troubled[problem.benchmark], differing[problem.benchmark]
        first = islice(problem.cases, MAX_EXAMPLES)
        texts = [text for params in first if (text := case_name(benchmark, dict(params), names))]
        more = len(problem.cases) - MAX_EXAMPLES
        return [*texts, f"and {more:,} more"] if more > 0 else texts

    failed, skipped = (
        capped([pair for pair in problems if pair[1].status == status], MAX_ROWS)
        for status in ("failed", "skipped")
    )
    rows = [
        ProblemRow(problem, run.name if len(results.runs) > 1 else "", examples(problem))
        for run, problem in [*failed.shown, *skipped.shown]
    ]
    return ProblemsView(rows, failed.omitted, skipped.omitted)
