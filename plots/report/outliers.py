"""The hosts, devices and links that stand out, from outliers.json."""

import shlex
from collections import defaultdict
from typing import NamedTuple

from ..derived import OUTLIERS, unknown_parts
from ..model import Benchmark, Results, Run
from ..outliers import in_order, outlier_name
from ..places import Items
from .parts import Capped, capped, notable_settings

MAX_ROWS = 300
MAX_DOUBTS = 50


class OutlierRow(NamedTuple):
    place: str
    cases: int
    benchmark: str  # This and the rest describe the first case in which the place stands out.
    settings: str
    finding: str


class RunOutliers(NamedTuple):
    run: str  # It is empty if the report has only one.
    rows: Capped[OutlierRow]
    exclude: str
    coverage: str
    not_judged: Capped[str]


class OutliersView(NamedTuple):
    unknown: list[str]
    runs: list[RunOutliers]


def outliers_view(results: Results) -> OutliersView | None:
    """Returns None unless a run compared places."""
    runs = [
        RunOutliers(
            run.name if len(results.runs) > 1 else "",
            _rows(run, results.benchmarks),
            run.exclude and f"--exclude {shlex.quote(run.exclude)}",
            run.coverage,
            capped(run.not_judged, MAX_DOUBTS),
        )
        for run in results.runs
        if run.outliers is not None
    ]
    unknown = unknown_parts(results.runs, OUTLIERS)
    return OutliersView(unknown, runs) if unknown or runs else None


def _rows(run: Run, benchmarks: dict[str, Benchmark]) -> Capped[OutlierRow]:
    sightings: dict[Items, list[tuple[str, Items, str]]] = defaultdict(list)
    for (name, shared), findings in (run.outliers or {}).items():
        for place, text in findings.items():
            sightings[place].append((name, shared, text))
    rows = []
    for place in in_order(run, sightings):
        name, shared, text = sightings[place][0]
        settings = notable_settings(benchmarks[name], dict(shared)) if name in benchmarks else ""
        rows.append(
            OutlierRow(outlier_name(run, place), len(sightings[place]), name, settings, text)
        )
    return capped(rows, MAX_ROWS)
