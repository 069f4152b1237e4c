"""Skips and failures, one row for each reason."""

from itertools import islice

from plots.labels import assignments, varying
from plots.model import Benchmark, Problem, Results
from plots.report.markup import Html, badge, join, left_out, table, tag
from plots.units import counted

MAX_ROWS = 50  # Of each status, so that many failures do not hide the skips.
MAX_EXAMPLES = 3


def problems_section(results: Results) -> Html:
    problems = [(run, problem) for run in results.runs for problem in run.problems.values()]
    if not problems:
        return tag("p", "No case was skipped, and none failed.")
    settings = {name: [c.params for c in b.cases] for name, b in results.benchmarks.items()}
    for _, problem in problems:
        settings[problem.benchmark] += map(dict, problem.cases)
    differing = {name: varying(results.benchmarks[name], settings[name]) for name in settings}

    rows, omissions = [], []
    for status, noun in (("failed", "failure reason"), ("skipped", "skip reason")):
        matching = [(run, problem) for run, problem in problems if problem.status == status]
        omissions.append(
            left_out(len(matching), MAX_ROWS, noun, "hetbench show --all lists them all")
        )
        for run, problem in matching[:MAX_ROWS]:
            name = problem.benchmark
            where = [name, tag("small", run.name)] if len(results.runs) > 1 else [name]
            cases = _cases(results.benchmarks[name], problem, differing[name])
            rows.append([badge(status), join(where, "<br>"), cases, _reason(problem)])
    return join([table(["Status", "Benchmark", "Cases", "Reason"], rows), *omissions])


def _cases(benchmark: Benchmark, problem: Problem, names: list[str]) -> Html:
    examples = [
        ", ".join(assignments(benchmark, dict(params), names))
        for params in islice(problem.cases, MAX_EXAMPLES)
    ]
    if len(problem.cases) > MAX_EXAMPLES:
        examples.append(f"and {len(problem.cases) - MAX_EXAMPLES:,} more")
    count = f"{counted(len(problem.cases), 'case')}, {counted(problem.records, 'record')}"
    return join([count, *(tag("small", example) for example in examples if example)], "<br>")


def _reason(problem: Problem) -> Html:
    log = [tag("small", "First log: ", tag("code", problem.log))] if problem.log else []
    return join([tag("span", problem.reason, class_="reason"), *log], "<br>")
