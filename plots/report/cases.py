"""The tables of a benchmark's cases. Only what differs among the cases gets a column."""

from collections.abc import Sequence
from typing import NamedTuple

from ..labels import case_rank, heading, value_text, varying
from ..model import DURABLE, Benchmark, Case
from ..selection import headline_metrics, undeclared_metrics
from ..summary import summarize
from ..units import counted, measurement, rounded, scale_for
from .notes import Note
from .parts import ABSENT, Cell, Heading, Table, capped, count_cell, fidelity_badges, sort_value

MAX_ROWS = 2000
MAX_OTHER_METRICS = 40


class CaseTable(NamedTuple):
    table: Table
    shared: list[Cell]  # These would have been columns with one value in every row.
    omitted_cases: int
    omitted_metrics: int = 0


def headline_table(benchmark: Benchmark, notes: dict[str, Note]) -> CaseTable:
    metrics = [metric for metric in headline_metrics(benchmark) if metric != DURABLE]
    return _table(benchmark, benchmark.cases, metrics, notes)


def added_metrics_table(benchmark: Benchmark) -> CaseTable | None:
    """Holds what the benchmark does not declare, such as hardware counters."""
    tabled = {DURABLE, *headline_metrics(benchmark)}
    metrics = sorted(set(undeclared_metrics(benchmark)) - tabled)
    having = [case for case in benchmark.cases if not case.metrics.keys().isdisjoint(metrics)]
    if not having:
        return None
    kept = capped(metrics, MAX_OTHER_METRICS)
    return _table(benchmark, having, kept.shown, None)._replace(omitted_metrics=kept.omitted)


def breakdown_tables(benchmark: Benchmark) -> list[tuple[str, CaseTable]]:
    """The cases with `breakdown=true`, by phase and by operation. Each table has its title."""
    cases = [case for case in benchmark.cases if case.params.get("breakdown") is True]
    declared = list(benchmark.metric_help)
    kinds = [name for name in declared if name.endswith("_latency")]
    wanted = {
        "Time by phase": [name for name in declared if name.startswith("time_in_")],
        "Latency by operation": [kind + tail for kind in kinds for tail in ("_p50", "_p99")],
    }
    tables = []
    for title, names in wanted.items():
        metrics = [name for name in names if any(any(c.metrics.get(name, ())) for c in cases)]
        if metrics:
            tables.append((title, _table(benchmark, cases, metrics, None)))
    return tables


def _table(
    benchmark: Benchmark, cases: list[Case], metrics: Sequence[str], notes: dict[str, Note] | None
) -> CaseTable:
    names = varying(benchmark, [case.params for case in benchmark.cases])
    kept = capped(sorted(cases, key=lambda case: case_rank(benchmark, case, names)), MAX_ROWS)
    shown = kept.shown
    columns = [(Heading(n), [_parameter(benchmark, case, n) for case in shown]) for n in names]
    if len({case.origin.run for case in benchmark.cases}) > 1:
        columns.append((Heading("Run"), [Cell(case.origin.run.name) for case in shown]))
    for metric in metrics:
        cells = [_summary(case, metric, benchmark.units[metric]) for case in shown]
        columns.append((_metric_heading(metric, benchmark.better[metric]), cells))

    # What is said of every case must hold for those that are left out, too.
    shared = []
    if len({_fidelity(case) for case in cases}) > 1:
        columns.append((Heading("Fidelity"), list(map(_fidelity, shown))))
    else:
        shared.append(_fidelity(cases[0]))
    if len({len(case.lines) for case in cases}) > 1:
        columns.append((Heading("Repetitions"), [count_cell(len(case.lines)) for case in shown]))
    else:
        shared.append(Cell(counted(len(cases[0].lines), "repetition")))
    if notes is not None and len({(frozenset(c.notes), c.oversubscribed) for c in cases}) > 1:
        everywhere = set(cases[0].notes).intersection(*(case.notes for case in cases))
        columns.append((Heading("Notes"), [_remarks(case, notes, everywhere) for case in shown]))

    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    return CaseTable(Table([title for title, _ in columns], rows), shared, kept.omitted)


def _parameter(benchmark: Benchmark, case: Case, name: str) -> Cell:
    if name not in case.params:
        return Cell("")
    return Cell(value_text(benchmark, name, case.params[name]), sort_value(case.params[name]))


def _metric_heading(metric: str, better: str) -> Heading:
    return Heading(heading(metric), f"{better} is better" if better != "neither" else "")


def _summary(case: Case, metric: str, unit: str) -> Cell:
    if metric not in case.metrics:
        return Cell(ABSENT)
    summary = summarize(case.metrics[metric])
    factor = scale_for(summary.median, unit).factor
    details = []
    if summary.interval:
        details.append(f"[{rounded(summary.low / factor)}, {rounded(summary.high / factor)}]")
    if summary.repetitions < len(case.lines):
        details.append(f"from {summary.repetitions}")
    return Cell(measurement(summary.median, unit), summary.median, " ".join(details))


def _fidelity(case: Case) -> Cell:
    origin = case.origin
    durable = [DURABLE] if DURABLE in case.metrics and not origin.volatile else []
    badges = (*fidelity_badges(origin.fidelity, origin.volatile), *durable)
    return Cell("", detail=", ".join(name for _, name in origin.backends), badges=badges)


def _remarks(case: Case, notes: dict[str, Note], everywhere: set[str]) -> Cell:
    own = [text for text in case.notes if text not in everywhere]
    numbers = [str(number) for number in sorted({notes[t].number for t in own if t in notes})]
    numbers += ["…"] if any(text not in notes for text in own) else []
    text = f"note{'s' * (len(numbers) > 1)} {', '.join(numbers)}" if numbers else ""
    return Cell(text, badges=("oversubscribed",) if case.oversubscribed else ())
