"""The values behind a table or the numbers, in base units."""

from collections.abc import Iterable, Mapping

from ..labels import backends_text
from ..paper.dimensions import METRIC, RUN, metric_of
from ..paper.points import measured
from ..paper.table import grouped_csv, origin_columns
from .readings import Reading, Readings

Fields = dict[str, object]


def readings_csv(entries: Iterable[tuple[Mapping[str, object], Readings, Reading]]) -> bytes:
    """Each row starts with the fields that say where its value is printed."""
    return grouped_csv([(own, *_fields(readings, reading)) for own, readings, reading in entries])


def _fields(readings: Readings, reading: Reading) -> tuple[Fields, ...]:
    """They come in groups, so that the columns of different benchmarks stay with their like."""
    benchmark, case, summary = readings.benchmark, reading.case, reading.summary
    params: Fields = {"run": case.origin.run.name, "benchmark": benchmark.name}
    params |= {name: value for name, value in case.params.items() if name not in (RUN, METRIC)}
    values: Fields = {
        "metric": metric_of(case),
        "unit": readings.unit(reading),
        "median": summary.median,
        "low": summary.low if summary.interval else "",
        "high": summary.high if summary.interval else "",
        "interval": summary.interval,
        "repetitions": summary.repetitions,
    }
    if reading.baseline:
        values |= {
            "measured": measured(case).median,
            "baseline": measured(reading.baseline).median,
            "measured_unit": benchmark.units[metric_of(case)],
            "baseline_backends": backends_text(reading.baseline.origin),
            "baseline_fidelity": reading.baseline.origin.fidelity,
        }
    return params, origin_columns(benchmark, case), values
