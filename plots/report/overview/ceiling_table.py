"""The ceilings of each run, with what each was measured on."""

from typing import NamedTuple

from ...labels import assignments, value_text
from ...model import Benchmark, Case, Results, Run
from ...places import place_name, split_place
from ...units import counted, is_number, measurement, rounded
from ..parts import fidelity_badges
from ..sections import benchmark_sections
from .ceilings import NOT_RUN, Ceiling


class CeilingCell(NamedTuple):
    absence: str = ""  # If it is not empty, the rest is.
    value: str = ""
    badges: tuple[str, ...] = ()
    ratio: str = ""
    caveat: str = ""  # It qualifies the ratio, or stands in its place.
    conditions: str = ""


class CeilingRow(NamedTuple):
    title: str
    anchor: str  # It is empty if no run measured it.
    cells: list[CeilingCell]


class CeilingsView(NamedTuple):
    rows: list[CeilingRow]
    not_measured: list[str]  # No run tried these, so they share a line.


def ceilings_view(results: Results, ceilings: dict[Run, list[Ceiling]]) -> CeilingsView:
    view, sections = CeilingsView([], []), benchmark_sections(results)
    for alike in zip(*ceilings.values(), strict=True):
        limit = alike[0].limit
        if all(ceiling.absence == NOT_RUN for ceiling in alike):
            view.not_measured.append(limit.title)
            continue
        anchor = sections[limit.benchmark].anchor if any(c.case for c in alike) else ""
        cells = [_cell(results, ceiling, alike[0]) for ceiling in alike]
        view.rows.append(CeilingRow(limit.title, anchor, cells))
    return view


def _cell(results: Results, ceiling: Ceiling, first: Ceiling) -> CeilingCell:
    case, limit = ceiling.case, ceiling.limit
    if case is None:
        return CeilingCell(ceiling.absence)
    benchmark = results.benchmarks[limit.benchmark]
    badges = fidelity_badges(case.origin.fidelity, case.origin.volatile)
    return CeilingCell(
        "",
        measurement(ceiling.value, benchmark.units[limit.metric]),
        (*badges, "oversubscribed") if case.oversubscribed else tuple(badges),
        *_ratio(ceiling, first),
        ", ".join(_conditions(benchmark, ceiling, case)),
    )


def _ratio(ceiling: Ceiling, first: Ceiling) -> tuple[str, str]:
    """As in `compare`, other back ends or another fidelity cannot be compared."""
    if ceiling is first or not ceiling.case or not first.case or not first.value:
        return "", ""
    if ceiling.case.origin._replace(run=first.case.origin.run) != first.case.origin:
        return "", "incomparable"
    own, firsts = ceiling.case.params, first.case.params
    alike = all(own.get(name) == firsts.get(name) for name in ceiling.limit.stated)
    return f"×{rounded(ceiling.value / first.value)}", "" if alike else "at other settings"


def _conditions(benchmark: Benchmark, ceiling: Ceiling, case: Case) -> list[str]:
    backends = dict(case.origin.backends)
    conditions = [name for kind, name in backends.items() if kind != "memory"]
    for name in ceiling.limit.stated:
        value = case.params.get(name)
        if name == "threads" and value is not None and is_number(value):
            conditions.append(counted(int(value), "thread"))
        elif name in ("stride", "cache"):  # Their values do not speak for themselves.
            conditions += assignments(benchmark, case.params, [name])
        elif value is not None:
            conditions.append(value_text(benchmark, name, value))
    if ceiling.partly_cached:
        conditions.append("partly cached")
    if "fabric" in backends and case.hosts == 1:
        conditions.append("within one host")
    if place := split_place(case.params)[0]:
        conditions.append(f"on {place_name(place)}")
    return conditions
