"""What each client of a scheduler got."""

from statistics import median
from typing import NamedTuple

from ..labels import assignments, varying
from ..load import load_table
from ..model import Benchmark, Case
from .parts import Cell, Heading, Table, capped, measured_cell

MAX_CASES = 60
_COLUMNS = {
    "throughput": ("Throughput", "op/s"),
    "dropped": ("Dropped", "1"),
    "alone": ("Latency alone", "s"),
    "latency_mean": ("Mean", "s"),
    "latency_p50": ("p50", "s"),
    "latency_p99": ("p99", "s"),
}


class ClientTable(NamedTuple):
    table: Table
    omitted_cases: int


def client_table(benchmark: Benchmark, several_runs: bool) -> ClientTable | None:
    cases = [case for case in benchmark.cases if "clients" in case.tables]
    if not cases:
        return None
    names = varying(benchmark, [case.params for case in cases])

    def label(case: Case) -> str:
        run = [case.origin.run.name] if several_runs else []
        return ", ".join([*run, *assignments(benchmark, case.params, names)])

    kept = capped(sorted(cases, key=label), MAX_CASES)
    rows = [[Cell(label(case)), *row] for case in kept.shown for row in _rows(case)]
    titles = ["Case", "Client", *(title for title, _ in _COLUMNS.values())]
    return ClientTable(Table(list(map(Heading, titles)), rows), kept.omitted)


def _rows(case: Case) -> list[list[Cell]]:
    tables = load_table(case, "clients", dict.fromkeys(["client", *_COLUMNS], str))

    def cell(texts: list[str], unit: str) -> Cell:
        numbers = [float(text) for text in texts if text]
        return measured_cell(median(numbers) if numbers else None, unit)

    return [
        [Cell(own[0]["client"]), *(cell([r[k] for r in own], u) for k, (_, u) in _COLUMNS.items())]
        for own in zip(*tables, strict=False)
    ]
