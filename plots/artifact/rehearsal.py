"""Checks a file for `reproduce` before anything runs, and finds the cases that each item needs.

The harness writes a run of placeholder records for each suite, with a line for each planned case.
The items are arranged on those just as they will be on the real ones.
"""

import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..errors import InputError, within
from ..load import Json, load_results
from ..model import Results
from ..paper.document import Document, arrange, kind_of, read_document
from ..paper.request import FigureRequest


def rehearse(path: Path, stage: Path) -> None:
    """Reads order.json and the runs in `stage`, and writes answer.json there."""
    order = json.loads((stage / "order.json").read_bytes())
    document = read_document(path)
    suites = {name: stage / "runs" / name for name in order["runs"]}
    stored = document.file.runs
    with within(path):
        if not suites and not stored:
            raise InputError(
                'it has no suite; add [suites] with a line such as NAME = "suite.toml"'
            )
        for name in suites.keys() & stored.keys():
            raise InputError(f"{name} names both a suite and a stored run; rename one")
        written = document.file.keys.table
        stored_runs = [[name, _beside(written["runs"][name])] for name in stored]
        companions = list(map(_beside, _curve_files(written.get("figure", []))))
        runs = suites | stored
        results = load_results(list(runs.values()), list(runs))
    for run in results.runs:
        run.is_rehearsal = run.name in suites
    # A number may ask for an interval, which one value lacks.
    for benchmark in results.benchmarks.values():
        for case in benchmark.cases:
            if case.origin.run.is_rehearsal:
                case.metrics = {name: values * 2 for name, values in case.metrics.items()}
    items = [
        {
            "name": name,
            "kind": kind_of(request),
            "cases": _needed(document, results, name, set(order["open"])),
        }
        for name, request in document.requests.items()
    ]
    answer = {"items": items, "stored_runs": stored_runs, "companions": companions}
    (stage / "answer.json").write_text(json.dumps(answer))


def _beside(written: str) -> str:
    """The results keep a copy at the same relative path, so it must lie under the file's folder."""
    path = PurePosixPath(written)
    if path.is_absolute() or ".." in path.parts or not path.parts or written.startswith("~"):
        raise InputError(f"{written} lies outside this file's folder; move it or link it there")
    return str(path)


def _needed(document: Document, results: Results, name: str, unknown: set[str]) -> list[list[int]]:
    """For each suite, the positions of its cases.

    Only running a case of an `unknown` benchmark tells its parameters or metrics. So an item of
    such a benchmark takes all of its cases, and is checked only when it is drawn.
    """
    named = set(_benchmarks_of(document, name))
    if named & unknown:
        cases = [c for b in named & results.benchmarks.keys() for c in results.benchmarks[b].cases]
    else:
        cases = list(arrange(document, results, name).cases)
    return [
        sorted({line - 1 for case in cases if case.origin.run is run for line in case.lines})
        for run in results.runs
        if run.is_rehearsal
    ]


def _benchmarks_of(document: Document, name: str) -> Iterator[str]:
    request = document.requests[name]
    for panel in request.panels if isinstance(request, FigureRequest) else [request.cases]:
        yield from panel.benchmarks


def _curve_files(tables: list[Json]) -> Iterator[str]:
    """The CSV files of these figures' or panels' reference curves."""
    for table in tables:
        yield from (entry["csv"] for entry in table.get("reference", []) if "csv" in entry)
        yield from _curve_files(table.get("panel", []))
