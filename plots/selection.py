"""Decides which figures a benchmark gets, and which cases each of them shows."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from operator import ne
from typing import NamedTuple

from .labels import Rank, first_values, heading, only_records, rival_of, value_rank, varying
from .model import SYSTEM_PARAMETERS, Benchmark, Case, FigureSpec
from .omissions import held_by, name_cases, without
from .partition import grouped
from .scatter import scatter_sweeps
from .units import Value, is_number
from .words import noun

_STATISTICS = ("_mean", "_p50", "_p99", "_p999")
_FEWEST_X = {"line": 2, "bar": 2, "cdf": 1, "timeline": 1}
# A rate in one of these units is shown where this parameter is largest. At its smallest, a
# bandwidth would only show the cost of each operation, and a FLOP rate the speed of the memory.
_SATURATING = {"B/s": "size", "FLOP/s": "intensity"}


class Selection(NamedTuple):
    spec: FigureSpec
    cases: list[Case]
    held: dict[str, Value | None]  # The numeric parameters that bars and curves fix.
    along: str = ""  # The parameter that joins the points of a scatter.

    @property
    def parameter(self) -> str:
        """The one that puts the cases in order."""
        return self.along if self.spec.kind == "scatter" else self.spec.x


def headline_metrics(benchmark: Benchmark) -> list[str]:
    """Those that were measured. A percentile is absent when a case had too few samples."""
    measured = list(benchmark.better)
    headlines = [name for name in benchmark.headline if name in measured]
    return headlines or sorted(measured, key=undeclared_metrics(benchmark).__contains__)[:1]


def undeclared_metrics(benchmark: Benchmark) -> list[str]:
    """Those that the harness adds where it can, such as hardware counters."""
    declared = {*benchmark.headline, *benchmark.metric_help}
    declared |= {name + suffix for name in benchmark.metric_help for suffix in _STATISTICS}
    return [name for name in benchmark.better if name not in declared]


def select_figures(benchmark: Benchmark) -> list[Selection]:
    """The declared figures that have data, then one for each other sweep, then a last resort."""
    if not benchmark.better:
        return []
    main_metric = headline_metrics(benchmark)[0]
    specs = [spec for spec in benchmark.figures if spec.kind in (*_FEWEST_X, "scatter")]
    selections = [selection for spec in specs for selection in _with_data(benchmark, spec)]
    declared = len(selections)
    for spec in _undeclared_sweeps(benchmark, main_metric):
        selections += _with_data(benchmark, spec)
    selections = [
        selection
        for place, selection in enumerate(selections)
        if not any(_repeats(selection, other, place < declared) for other in selections[:place])
    ]
    shown = {c.origin.run for s in selections if s.spec.kind in ("line", "bar") for c in s.cases}
    if any(case.origin.run not in shown for case in benchmark.cases):
        overview = _select(benchmark, _overview(benchmark, main_metric))
        selections += [overview] if overview.cases else []
    return selections


def omissions(benchmark: Benchmark, selection: Selection) -> Iterator[str]:
    """Sentences on the series, groups of bars and points of a sweep that a figure lacks.

    Other values of the numbers that it holds fixed are not among them, as it states those it has.
    """
    spec, drawn = selection.spec, selection.cases
    is_sweep = spec.kind in ("line", "scatter")
    words = [name for name, parameter in benchmark.parameters.items() if not parameter.numeric]
    names = [n for n in words if n != spec.x] + ([] if is_sweep else [spec.x])

    def slot(case: Case) -> Hashable:
        return (case.origin.run, *map(case.params.get, names))

    slots, shown = set(map(slot, drawn)), set(drawn)
    in_sweep = set(_swept(benchmark, benchmark.cases, selection.parameter) if is_sweep else ())
    needed = [spec.metric, spec.x] if spec.kind == "scatter" else [spec.metric]

    def lacked(case: Case) -> str:
        return next((name for name in needed if name not in held_by(case, spec.kind)), "")

    absent = [
        c for c in benchmark.cases if c not in shown and (slot(c) not in slots or c in in_sweep)
    ]
    for name, cases in grouped(absent, lacked).items():
        if name:
            yield without(benchmark, name, cases, drawn)
        else:
            yield f"Not drawn, as measured at other settings: {name_cases(benchmark, cases, drawn)}"


def _with_data(benchmark: Benchmark, spec: FigureSpec) -> list[Selection]:
    if spec.kind == "scatter":
        return _scatters(benchmark, spec)
    selection = _select(benchmark, spec)
    values = len(_values(selection.cases, spec.x))
    if values < _FEWEST_X[spec.kind]:
        return []
    if spec.kind == "bar":
        return [_with_systems_side_by_side(benchmark, selection)]
    if spec.kind == "cdf" and values == 1 and spec.x in spec.title.lower().split():
        # The title promises a comparison that these cases do not hold.
        title = f"Distribution of {noun(spec.metric)}"
        return [selection._replace(spec=spec._replace(name=f"{spec.metric}_cdf", title=title))]
    return [selection]


def _with_systems_side_by_side(benchmark: Benchmark, selection: Selection) -> Selection:
    """Systems are compared within a group of bars, so a workload that varies makes the groups."""
    spec, cases = selection.spec, selection.cases
    differing = varying(benchmark, [case.params for case in cases])
    others = [n for n in differing if n != spec.x and not benchmark.parameters[n].numeric]
    if spec.x not in SYSTEM_PARAMETERS or len(others) != 1 or others[0] in SYSTEM_PARAMETERS:
        return selection
    groups = grouped(cases, lambda case: case.params.get(others[0]))
    if None in groups or any(len(_values(own, spec.x)) < 2 for own in groups.values()):
        return selection
    return selection._replace(spec=spec._replace(x=others[0]))


def _repeats(selection: Selection, earlier: Selection, declared: bool) -> bool:
    """Whether the earlier figure has all the same bars. A declared one may group them anew."""
    ours, theirs = selection.spec, earlier.spec
    if not ours.kind == theirs.kind == "bar" or not set(selection.cases) <= set(earlier.cases):
        return False
    alike = (ours.metric == theirs.metric, ours.x == theirs.x)
    return all(alike) if declared else any(alike)


def _scatters(benchmark: Benchmark, spec: FigureSpec) -> list[Selection]:
    cases = [case for case in benchmark.cases if {spec.x, spec.metric} <= case.metrics.keys()]
    sweeps = list(scatter_sweeps(benchmark, cases, spec.x))

    def named(along: str) -> FigureSpec:
        title = f"{spec.title}, by {noun(along)}"
        return spec._replace(name=f"{spec.name}_by_{along}", title=title) if sweeps[1:] else spec

    return [Selection(named(along), chosen, {}, along) for along, chosen in sweeps]


def _values(cases: Iterable[Case], x: str) -> set[object]:
    return {case.params.get(x) for case in cases}


def _swept(benchmark: Benchmark, cases: Iterable[Case], x: str) -> list[Case]:
    """The cases from which another of their run differs in `x` alone.

    Back ends are not compared here: `x` may be what changes them, as a link's delay does.
    """
    others = [name for name in benchmark.parameters if name != x]
    sweeps = grouped(cases, lambda case: (case.origin.run, *map(case.params.get, others)))
    return [case for sweep in sweeps.values() if len(_values(sweep, x)) > 1 for case in sweep]


def _undeclared_sweeps(benchmark: Benchmark, metric: str) -> Iterator[FigureSpec]:
    declared = {spec.x for spec in benchmark.figures if spec.kind not in ("scatter", "timeline")}
    for x in varying(benchmark, [case.params for case in benchmark.cases]):
        if x in declared or only_records(benchmark, x):
            continue
        if values := _values(_swept(benchmark, benchmark.cases, x), x):
            kind = "line" if sum(map(is_number, values)) > 1 else "bar"
            log_y = kind == "line" and any(s.log_y for s in benchmark.figures if s.metric == metric)
            title = f"{heading(metric)} by {noun(x)}"
            yield FigureSpec(f"{metric}_by_{x}", title, kind, metric, x, log_y)


def _overview(benchmark: Benchmark, metric: str) -> FigureSpec:
    """Bars of the main metric, for a run that sweeps nothing."""
    candidates = [
        *varying(benchmark, [case.params for case in benchmark.cases]),
        *(spec.x for spec in benchmark.figures),
        *benchmark.parameters,
    ]
    x = next((x for x in candidates if all(x in case.params for case in benchmark.cases)), "")
    return FigureSpec("overview", heading(metric), "bar", metric, x)


def _select(benchmark: Benchmark, spec: FigureSpec) -> Selection:
    # A rival store lacks the parameter that tells our curves apart, and is one curve beside them.
    needs_x = spec.x and not (benchmark.implied and spec.kind in ("cdf", "timeline"))
    placed = [case for case in benchmark.cases if spec.x in case.params or not needs_x]
    cases = [case for case in placed if spec.metric in held_by(case, spec.kind)]
    if spec.kind == "line":
        return Selection(spec, _swept(benchmark, cases, spec.x), {})
    if spec.kind == "timeline":
        cases = _longest(benchmark, cases)
    return _hold(benchmark, spec, cases) if cases else Selection(spec, [], {})


def _longest(benchmark: Benchmark, cases: list[Case]) -> list[Case]:
    """Every case has a timeline, but those worth watching are the ones that were left running."""
    kept = []
    for of_run in grouped(cases, lambda case: case.origin.run).values():
        by_duration = grouped(
            of_run, lambda case: value_rank(benchmark, "duration", case.params.get("duration"))
        )
        kept += by_duration[max(by_duration)]
    return kept


def _hold(benchmark: Benchmark, spec: FigureSpec, cases: Sequence[Case]) -> Selection:
    """Fixes the other numeric parameters at the setting that most x values share.

    They are fixed together, since separate sweeps do not hold every combination. An x value that
    was never measured there, as an atomic has only one size, keeps the nearest setting that it has.
    So does each rival, since rivals have different parameters.
    """
    names = [
        name for name, entry in benchmark.parameters.items() if entry.numeric and name != spec.x
    ]

    def setting_of(case: Case) -> tuple[Rank, ...]:
        return tuple(value_rank(benchmark, name, case.params.get(name)) for name in names)

    def slot_of(case: Case) -> Hashable:
        return (case.origin.run, rival_of(case.params), case.params.get(spec.x))

    by_setting = grouped(cases, setting_of)

    def merit(setting: tuple[Rank, ...]) -> tuple[object, ...]:
        name = _SATURATING.get(benchmark.units[spec.metric], "")
        load = setting[names.index(name)][1] if name in names else 0
        return -len(set(map(slot_of, by_setting[setting]))), -load, setting

    best = min(by_setting, key=merit)

    def distance(setting: tuple[Rank, ...]) -> tuple[object, ...]:
        pairs = [(own[1], held[1]) for own, held in zip(setting, best, strict=True) if own != held]
        return len(pairs), sum(abs(math.log(a / b)) for a, b in pairs if a * b > 0), merit(setting)

    chosen: dict[Hashable, list[Case]] = {}
    for setting in sorted(by_setting, key=distance):
        for slot, members in grouped(by_setting[setting], slot_of).items():
            chosen.setdefault(slot, members)
    kept = [case for members in chosen.values() for case in members]
    # `auto` and `none` measured far from the others are other experiments, and no rivals of theirs.
    strays = {
        case
        for case in kept
        if case.params.get(spec.x) in ("auto", "none")
        and sum(map(ne, setting_of(case), best)) > (case.params[spec.x] == "none")
    }
    if len(_values(set(kept) - strays, spec.x)) > 1:
        kept = [case for case in kept if case not in strays]
    held = first_values(own[0] for own in grouped(kept, lambda c: rival_of(c.params)).values())
    of_series = _decided_by_rival(benchmark, kept, spec.x)
    return Selection(spec, kept, {name: held.get(name) for name in names if name not in of_series})


def _decided_by_rival(benchmark: Benchmark, cases: Sequence[Case], x: str) -> list[str]:
    """Returns the parameters that differ only between rivals, as `ranks` does if one has no server.

    They label the series, so that the rivals' bars share their groups. Rivals that are along the x
    axis are not series, and so decide nothing.
    """
    rivals = grouped(cases, lambda case: rival_of(case.params | {x: ""})).values()
    differing = varying(benchmark, [case.params for case in cases])
    return [name for name in differing if all(len(_values(own, name)) == 1 for own in rivals)]
