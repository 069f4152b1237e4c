"""A chart's data as CSV, in base units."""

import csv
import io
from collections.abc import Iterable, Iterator

from plots.charts import Chart
from plots.labels import backends_text
from plots.model import Case

_SUMMARY_COLUMNS = ["median", "low", "high", "interval", "repetitions"]
_CDF_COLUMNS = ["value", "samples", "cumulative_share"]


def chart_csv(chart: Chart) -> bytes:
    names = [n for n in chart.benchmark.parameters if any(n in c.params for c in chart.cases)]
    columns = ["series", "run", "benchmark", *names, "backends", "fidelity", "oversubscribed"]
    columns += ["metric", "unit", *(_CDF_COLUMNS if chart.spec.kind == "cdf" else _SUMMARY_COLUMNS)]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    for series in chart.series:
        for case in series.cases:
            identity = [
                *(series.label, case.origin.run.name, chart.benchmark.name),
                *(case.params.get(name, "") for name in names),
                *(backends_text(case.origin), case.origin.fidelity, case.oversubscribed),
                *(chart.spec.metric, chart.unit),
            ]
            writer.writerows(map(_cell, [*identity, *row]) for row in _numbers(chart, case))
    return text.getvalue().encode()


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
