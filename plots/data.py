"""A chart's data as CSV, in base units."""

import csv
import io
from collections.abc import Iterable, Iterator

from plots.charts import Chart
from plots.heatmap import HeatMap
from plots.labels import backends_text
from plots.model import Case
from plots.places import is_pair, place_name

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
    columns += ["metric", "unit", *(_CDF_COLUMNS if chart.spec.kind == "cdf" else _SUMMARY_COLUMNS)]
    yield columns
    for series in chart.series:
        for case in series.cases:
            identity = [
                *(series.label, case.origin.run.name, chart.benchmark.name),
                *(case.params.get(name, "") for name in names),
                *(backends_text(case.origin), case.origin.fidelity, case.oversubscribed),
                *(chart.spec.metric, chart.unit),
            ]
            yield from ([*identity, *row] for row in _numbers(chart, case))


def _heat_map_rows(heat_map: HeatMap) -> Iterator[Iterable[object]]:
    present = {name for r in heat_map.readings for name, _ in r.cell.place}
    present |= {name for shared in heat_map.settings for name, _ in shared}
    names = [name for name in heat_map.benchmark.parameters if name in present]
    yield [
        *("run", "benchmark", *names, "backends", "fidelity", "oversubscribed", "metric", "unit"),
        *("median", "repetitions", "ratio", "status", "outlier"),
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
            *(*origin, heat_map.metric, heat_map.unit, reading.median),
            *(len(case.lines) if case else 0, reading.ratio, reading.status),
            reading.outlier or through_hosts,
        ]


def _numbers(chart: Chart, case: Case) -> Iterator[tuple[object, ...]]:
    if chart.spec.kind == "cdf":
        yield from chart.distribution(case)
        return
    summary = chart.summary(case)
    bounds = (summary.low, summary.high) if summary.interval else ("", "")
    yield (summary.median, *bounds, summary.interval, summary.repetitions)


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
