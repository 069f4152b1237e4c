"""A chart's data as CSV, in base units."""

import csv
import io
from collections.abc import Iterable, Iterator

from .charts import Chart
from .heatmap import HeatMap
from .histogram import shares_above
from .labels import backends_text
from .model import DURABLE, Benchmark, Case
from .places import is_pair, place_name
from .summary import Summary

_SUMMARY_COLUMNS = ["median", "low", "high", "interval", "repetitions"]
_CDF_COLUMNS = ["value", "samples", "cumulative_share"]


def chart_csv(chart: Chart | HeatMap) -> bytes:
    rows = _heat_map_rows(chart) if isinstance(chart, HeatMap) else _series_rows(chart)
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _series_rows(chart: Chart) -> Iterator[Iterable[object]]:
    names = [n for n in chart.benchmark.parameters if any(n in c.params for c in chart.cases)]
    columns = ["series", "run", "benchmark", *names, "backends", "fidelity", "oversubscribed"]
    yield [*columns, *durable_column(chart.benchmark), "metric", "unit", *number_columns(chart)]
    for series in chart.series:
        for case in series.cases:
            identity = [
                *(series.label, case.origin.run.name, chart.benchmark.name),
                *(case.params.get(name, "") for name in names),
                *(backends_text(case.origin), case.origin.fidelity, case.oversubscribed),
                *durable_cell(chart.benchmark, case),
                *(chart.spec.metric, chart.unit),
            ]
            yield from ([*identity, *row] for row in numbers(chart, case))


def _heat_map_rows(heat_map: HeatMap) -> Iterator[Iterable[object]]:
    present = {name for r in heat_map.readings for name, _ in r.cell.place}
    present |= {name for shared in heat_map.settings for name, _ in shared}
    names = [name for name in heat_map.benchmark.parameters if name in present]
    yield [
        *("run", "benchmark", *names, "backends", "fidelity", "oversubscribed"),
        *durable_column(heat_map.benchmark),
        *("metric", "unit", "median", "repetitions", "ratio", "status", "outlier"),
    ]
    blamed = {}
    if heat_map.pairs:
        findings = heat_map.findings(next(iter(heat_map.settings))).items()
        blamed = {p[0][1]: f"{place_name(p)}: {text}" for p, text in findings if not is_pair(p)}
    for reading in heat_map.readings:
        case, place = reading.case, reading.cell.place
        params = dict(reading.shared + place)
        origin = (
            (backends_text(case.origin), case.origin.fidelity, case.oversubscribed)
            if case
            else ("", "", "")
        )
        through_hosts = "; ".join(blamed[host] for _, host in place if host in blamed)
        yield [
            *(heat_map.run.name, heat_map.benchmark.name, *(params.get(n, "") for n in names)),
            *(*origin, *durable_cell(heat_map.benchmark, case)),
            *(heat_map.metric, heat_map.unit, reading.median),
            *(len(case.lines) if case else 0, reading.ratio, reading.status),
            reading.outlier or through_hosts,
        ]


def durable_column(benchmark: Benchmark) -> list[str]:
    """Only a benchmark that measures durability has one."""
    return [DURABLE] if DURABLE in benchmark.better else []


def durable_cell(benchmark: Benchmark, case: Case | None) -> list[bool | None]:
    durable = not case.origin.volatile if case and DURABLE in case.metrics else None
    return [durable] if durable_column(benchmark) else []


def number_columns(chart: Chart) -> list[str]:
    return {
        "cdf": _CDF_COLUMNS,
        "ccdf": [*_CDF_COLUMNS, "share_above"],
        "timeline": ["time", *_SUMMARY_COLUMNS],
        "scatter": [*_SUMMARY_COLUMNS, "x_metric", "x_unit", "x_median", "x_low", "x_high"],
    }.get(chart.spec.kind, _SUMMARY_COLUMNS) + (["computed"] if chart.has_reference else [])


def numbers(chart: Chart, case: Case) -> Iterator[tuple[object, ...]]:
    if chart.spec.kind == "cdf":
        yield from chart.distribution(case)
    elif chart.spec.kind == "ccdf":
        steps = chart.distribution(case)
        yield from ((*step, above) for step, above in zip(steps, shares_above(steps), strict=True))
    elif chart.spec.kind == "timeline":
        yield from ((time, *_summary_cells(summary)) for time, summary in chart.timelines[case])
    elif chart.spec.kind == "scatter":
        x = chart.spec.x
        across = _summary_cells(chart.x_summary(case))[:3]
        yield (*_summary_cells(chart.summary(case)), x, chart.benchmark.units[x], *across)
    else:
        computed = [chart.reference(case)] if chart.has_reference else []
        yield (*_summary_cells(chart.summary(case)), *computed)


def _summary_cells(summary: Summary) -> tuple[object, ...]:
    bounds = (summary.low, summary.high) if summary.interval else ("", "")
    return (summary.median, *bounds, summary.interval, summary.repetitions)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@")):
        return "'" + value  # A spreadsheet would run it as a formula.
    return value


def table_csv(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in (columns, *rows))
    return text.getvalue().encode()
