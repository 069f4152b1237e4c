"""The data of all of a figure's panels as one CSV file, in base units."""

from collections.abc import Iterator, Mapping, Sequence

from ..data import durable_cell, durable_column, number_columns, numbers, table_csv
from ..labels import backends_text
from ..model import BENCHMARK, Benchmark, Case
from ..published import PUBLISHED
from .dimensions import METRIC, RUN, metric_of
from .footnote import panel_mark
from .panel import Panel
from .points import measured

Row = dict[str, object]


def panels_csv(panels: list[Panel]) -> bytes:
    """Panels of different benchmarks or kinds leave each other's columns empty."""
    return grouped_csv(
        [parts for index, panel in enumerate(panels) for parts in _rows(panel, index)]
    )


def grouped_csv(rows: Sequence[Sequence[Mapping[str, object]]]) -> bytes:
    """Each row has the same number of groups of columns, and may lack any column of a group."""
    groups = (dict.fromkeys(n for part in parts for n in part) for parts in zip(*rows, strict=True))
    columns = [list(group) for group in groups]
    cells = (
        [part.get(name, "") for part, names in zip(row, columns, strict=True) for name in names]
        for row in rows
    )
    return table_csv([name for names in columns for name in names], cells)


def _rows(panel: Panel, index: int) -> Iterator[tuple[Row, ...]]:
    """Each in groups of columns, so that the columns of all panels stay with their like."""
    benchmark = panel.benchmark
    for series in panel.series:
        for case in series.cases:
            identity: Row = {"panel": panel_mark(index).strip("()"), "series": series.label}
            identity |= {"run": case.origin.run.name, "benchmark": benchmark.name}
            params: Row = {n: value for n, value in case.params.items() if n not in (RUN, METRIC)}
            if panel.request.benchmarks[1:]:
                identity[BENCHMARK] = params.pop(BENCHMARK)
            origin = origin_columns(benchmark, case)
            for cells in numbers(panel, case):
                values: Row = {"metric": metric_of(case), "unit": panel.unit}
                values |= zip(number_columns(panel), cells, strict=True)
                yield identity, params, origin, values, _ratio_columns(panel, case)
    yield from _published_rows(panel, index)


def origin_columns(benchmark: Benchmark, case: Case) -> Row:
    origin: Row = {
        "backends": backends_text(case.origin),
        "fidelity": case.origin.fidelity,
        "oversubscribed": case.oversubscribed,
    }
    return origin | dict(zip(durable_column(benchmark), durable_cell(benchmark, case), strict=True))


def _published_rows(panel: Panel, index: int) -> Iterator[tuple[Row, ...]]:
    kind = panel.spec.kind
    x_column = {"scatter": "x_median", "timeline": "time", "cdf": "value", "ccdf": "value"}.get(
        kind
    )
    y_column = {"cdf": "cumulative_share", "ccdf": "share_above"}.get(kind, "median")
    for curve in panel.published:
        for x, y in curve.points:
            identity: Row = {"panel": panel_mark(index).strip("()"), "series": curve.label}
            params: Row = {} if x_column or x is None else {panel.spec.x: x}
            values: Row = {"unit": panel.unit, y_column: y} | ({x_column: x} if x_column else {})
            yield identity, params, {"fidelity": PUBLISHED}, values, {"source": curve.source}


def _ratio_columns(panel: Panel, case: Case) -> Row:
    if not panel.baselines:
        unit = panel.benchmark.units[metric_of(case)]
        is_share = panel.unit != unit
        return {"measured": measured(case).median, "measured_unit": unit} if is_share else {}
    baseline = panel.baselines[case]
    return {
        "measured": measured(case).median,
        "baseline": panel.divisor(case),
        "measured_unit": panel.benchmark.units[metric_of(case)],
        "baseline_backends": backends_text(baseline.origin),
        "baseline_fidelity": baseline.origin.fidelity,
    }
