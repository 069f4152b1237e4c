"""The hosts, devices and links that stand out, from outliers.json."""

import shlex
from collections import defaultdict

from plots.derived import OUTLIERS, unknown_parts
from plots.labels import assignments, is_worth_stating
from plots.model import Benchmark, Results, Run
from plots.outliers import in_order, outlier_name
from plots.places import Items
from plots.report.markup import Html, aside, join, left_out, table, tag

MAX_ROWS = 50


def outliers_section(results: Results) -> Html:
    """Empty unless a run compared places."""
    parts = [aside(sentence) for sentence in unknown_parts(results.runs, OUTLIERS)]
    for run in results.runs:
        if run.outliers is not None:
            parts += [tag("h3", run.name)] if len(results.runs) > 1 else []
            parts += [_of_run(run, results.benchmarks), _coverage(run)]
    return join(parts, "\n")


def _of_run(run: Run, benchmarks: dict[str, Benchmark]) -> Html:
    sightings: dict[Items, list[tuple[str, Items, str]]] = defaultdict(list)
    for (name, shared), findings in (run.outliers or {}).items():
        for place, text in findings.items():
            sightings[place].append((name, shared, text))
    if not sightings:
        return tag("p", "No host, device or link stands out.") if not run.not_judged else join([])
    places = in_order(run, sightings)
    rows = []
    for place in places[:MAX_ROWS]:
        name, shared, text = sightings[place][0]
        case = join([name, tag("small", _setting(benchmarks.get(name), shared))], " ")
        rows.append([outlier_name(run, place), str(len(sightings[place])), case, text])
    exclude = tag("code", f"--exclude {shlex.quote(run.exclude)}")
    return join(
        [
            table(["Where", "Cases", "First case", "Finding"], rows),
            left_out(len(places), MAX_ROWS, "outlier", "hetbench show --all lists them all"),
            tag("p", "To go on without these hosts: ", exclude) if run.exclude else "",
        ]
    )


def _coverage(run: Run) -> Html:
    doubts = [tag("p", f"Not judged: {sentence}.") for sentence in run.not_judged[:MAX_ROWS]]
    rest = left_out(len(run.not_judged), MAX_ROWS, "reason", "hetbench show --all lists them all")
    return join([tag("p", run.coverage) if run.coverage else "", *doubts, rest], "\n")


def _setting(benchmark: Benchmark | None, shared: Items) -> str:
    if benchmark is None:
        return ""
    known = {name: value for name, value in shared if name in benchmark.parameters}
    stated = (name for name, value in known.items() if is_worth_stating(benchmark, name, value))
    return ", ".join(assignments(benchmark, known, stated))
