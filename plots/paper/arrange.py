"""Turns what the file says of a panel into the cases of its series."""

from collections.abc import Iterator

from ..axes import AxisChoice
from ..charts import (
    BAR_KINDS,
    CURVE_KINDS,
    DISTRIBUTION_KINDS,
    MAX_SERIES,
    Context,
    by_back_end,
    in_order_of_x,
)
from ..errors import InputError, unknown, within
from ..labels import SAMPLING_PARAMETERS, value_rank, varying
from ..model import BENCHMARK, FIDELITIES, Benchmark, Case, FigureSpec, Results
from ..omissions import without
from ..partition import grouped
from ..published import numeric_places
from ..selection import Selection
from ..units import counted, listed, scale_for
from .conditions import matching, meeting_all, unmeasured, values_of
from .dimensions import METRIC, RUN, metric_of, require_dimension, with_dimensions
from .naming import require_distinct, setting_label
from .options import axis_choice, require_applicable, x_choice
from .panel import Panel
from .points import find_baselines, require_one_case_each
from .reference import add_references
from .request import MAX_PANELS, PanelRequest
from .stacks import StackedPanel

_WIDEST_IN_ONE_UNIT = 1000


def arrange_panels(results: Results, request: PanelRequest) -> list[Panel]:
    """One, or with `panel_by` one for each of its values."""
    benchmark, lacking = with_dimensions(results, request)
    request = request._replace(kind=_kind(benchmark, request))
    require_applicable(request)
    for name in filter(None, [*request.series, request.along, request.panel_by]):
        require_dimension(benchmark, name)
    with within("where"):
        cases = matching(benchmark, request.where)
    absent = grouped(meeting_all(benchmark, request.where, lacking), metric_of)
    if request.kind == "stacked" and all("*" in pattern for pattern in request.y or [""]):
        absent = _without_any_part(request, absent, cases)
    if request.kind == "scatter":
        if without_x := [case for case in cases if request.x not in case.metrics]:
            absent[request.x] = without_x
        cases = [case for case in cases if request.x in case.metrics]
        if not cases:
            raise InputError(f"none of the chosen cases measured {request.x}; change x or where")
    placed_by = [request.panel_by, request.along, request.x if request.kind != "scatter" else ""]
    for name in filter(None, placed_by):
        # A rival, an import or a run of another version may lack a parameter.
        by_having = grouped(cases, lambda case: name in case.params)  # noqa: B023
        if not (cases := by_having.get(True, [])):
            raise InputError(
                f"none of the chosen cases has {name}; choose another, or change where"
            )
        if False in by_having:
            absent[name] = by_having[False]
    panels = _panels(results, benchmark, request, cases)
    # These are said of all the panels, since a whole panel may be what is missing.
    omissions = [
        without(benchmark, name, left_out, [c for c in cases if metric_of(c) == name] or cases)
        for name, left_out in absent.items()
    ]
    omissions += _absent_runs(results, request, [*benchmark.cases, *lacking])
    present = {c.params.get(BENCHMARK) for own in (cases, *absent.values()) for c in own}
    if request.benchmarks[1:] and BENCHMARK not in request.where:
        omissions += [
            f"Not drawn, having no case that meets the filters: {name}"
            for name in request.benchmarks
            if name not in present
        ]
    rest = unmeasured(results, benchmark, request.where) - sum(p.unmeasured for p in panels)
    if rest > 0:
        omissions.append(f"{counted(rest, 'case')} had skips or failures, and no panel")
    for panel in panels:
        panel.omissions = [*omissions, *panel.omissions]
    return panels


def _without_any_part(
    request: PanelRequest, absent: dict[str, list[Case]], cases: list[Case]
) -> dict[str, list[Case]]:
    """A pattern takes the parts that each bar has, since each system has phases of its own."""
    drawn = {id(case.metrics) for case in cases}
    lacking = absent.get(metric_of(cases[0]), [])
    empty = [case for case in lacking if id(case.metrics) not in drawn]
    return {" or ".join(request.y): empty} if empty else {}


def _absent_runs(results: Results, request: PanelRequest, cases: list[Case]) -> Iterator[str]:
    """A file's runs may serve different figures, so only a figure by run needs them all."""
    if RUN in request.where or RUN not in (request.x, request.panel_by, *request.series):
        return
    present = {case.origin.run for case in cases}
    if names := [run.name for run in results.runs if run not in present]:
        yield f"Not drawn, having no {request.benchmark}: run {listed(names, MAX_PANELS)}"


def _panels(
    results: Results, benchmark: Benchmark, request: PanelRequest, cases: list[Case]
) -> list[Panel]:
    if not request.panel_by:
        return [_panel(results, benchmark, request, cases)]
    name = request.panel_by
    by_value = grouped(cases, lambda case: case.params[name])
    if len(by_value) > MAX_PANELS:
        raise InputError(
            f"{name} has {len(by_value)} values, and a figure holds {MAX_PANELS} panels; "
            "pick some in where"
        )
    panels = []
    for value in sorted(by_value, key=lambda value: value_rank(benchmark, name, value)):
        label = setting_label(benchmark, request.labels, name, value)
        own = request._replace(
            title=", ".join(filter(None, [request.title, label])),
            where=request.where | {name: [value]},
        )
        with within(label):
            panels.append(_panel(results, benchmark, own, by_value[value]))
    _share_unit(panels)
    return panels


def _share_unit(panels: list[Panel]) -> None:
    """In a smaller unit than its neighbours', the panel with the least would seem to have most."""
    first = panels[0]
    if first.spec.kind in DISTRIBUTION_KINDS or first.y_axis != AxisChoice(first.y_axis.log):
        return
    tops = [max(panel.extent) for panel in panels]
    if first.unit != "1" and 0 < max(tops) <= _WIDEST_IN_ONE_UNIT * min(tops):
        for panel in panels:
            panel.y_choice = panel.y_choice._replace(scale=scale_for(max(tops) / 2, first.unit))


def _kind(benchmark: Benchmark, request: PanelRequest) -> str:
    kind, x = request.kind, request.x
    if kind in CURVE_KINDS:
        if x:
            raise InputError(f'a {kind} has its own x axis; move "{x}" from x to series')
    elif not x:
        raise InputError('it has no x; add one, as in x = "size" or x = "run"')
    elif kind == "scatter" or (not kind and x in benchmark.better.keys() - benchmark.parameters):
        kind = "scatter"
        if x not in benchmark.better:
            raise unknown(f"metric of {benchmark.name} called", x, benchmark.better)
    else:
        require_dimension(benchmark, x)
        kind = kind or ("line" if benchmark.parameters[x].numeric else "bar")
    return kind


def _panel(
    results: Results, benchmark: Benchmark, request: PanelRequest, cases: list[Case]
) -> Panel:
    kind, x = request.kind, request.x
    spec = FigureSpec("", "", kind, metric_of(cases[0]), x)
    selection = Selection(spec, cases, {}, request.along)
    across = [selection.parameter] if selection.parameter else []
    series_by = _series_by(benchmark, request, cases, across)
    require_one_case_each(benchmark, cases, [*across, *series_by])
    baselines = {}
    if request.baseline:
        baselines = find_baselines(benchmark, request, cases, [*across, *series_by])
    as_shares = kind == "stacked" and request.y_axis.unit == "%"
    is_ratio = baselines or as_shares or kind in DISTRIBUTION_KINDS
    panel = (StackedPanel if kind == "stacked" else Panel)(
        benchmark=benchmark,
        selection=selection,
        context=Context(varying(benchmark, [case.params for case in benchmark.cases]), False),
        members=_members(benchmark, selection, series_by),
        part=1,
        parts=1,
        omissions=[],
        request=request,
        series_by=series_by,
        baselines=baselines,
        x_choice=x_choice(benchmark, request, cases, spec.metric),
        y_choice=axis_choice(
            request.y_axis, "y", "1" if is_ratio else benchmark.units[spec.metric]
        ),
        unmeasured=unmeasured(results, benchmark, request.where),
    )
    _require_few_series(panel)
    if isinstance(panel, StackedPanel):
        panel.require_stackable()
        panel.omissions += panel.folding()
    add_references(results, panel)
    _require_distinct_labels(panel)
    _require_fitting_axes(panel)
    return panel


def _series_by(
    benchmark: Benchmark, request: PanelRequest, cases: list[Case], across: list[str]
) -> list[str]:
    """Unless the file says, everything else that varies. Metrics never share a series."""
    differing = [n for n in varying(benchmark, [c.params for c in cases]) if n not in across]
    if request.series:
        if set(across) & set(request.series):
            raise InputError(f"{across[0]} is both the axis and a series; remove it from series")
        kept_apart = (name for name in (BENCHMARK, METRIC) if name in differing)
        return list(dict.fromkeys([*request.series, *kept_apart]))
    # A longer measurement of one point is no other series, unless the point has both.
    essential = [name for name in differing if name not in SAMPLING_PARAMETERS]
    if request.benchmarks[1:]:
        # What differs only between the benchmarks adds words to a label, and no series.
        own = grouped(cases, lambda case: case.params[BENCHMARK]).values()
        inner = {name for alike in own for name in varying(benchmark, [c.params for c in alike])}
        essential = [name for name in essential if name in {BENCHMARK, *inner}]
    points = grouped(cases, lambda case: tuple(map(case.params.get, [*across, *essential])))
    return essential if len(points) == len(cases) else differing


def _members(benchmark: Benchmark, selection: Selection, names: list[str]) -> list[list[Case]]:
    """Fidelities never share a series. Back ends do, unless a point has several."""

    def rank(case: Case) -> tuple[object, ...]:
        own = (value_rank(benchmark, name, case.params.get(name)) for name in names)
        return (*own, FIDELITIES.index(case.origin.fidelity), case.origin.volatile)

    series = grouped(in_order_of_x(benchmark, selection, selection.cases), rank)
    return [cases for key in sorted(series) for cases in by_back_end(series[key], selection)]


def _require_few_series(panel: Panel) -> None:
    benchmark, most = panel.benchmark, MAX_SERIES[panel.spec.kind]
    if len(panel.series) > most:
        causes = (f"{name} ({values_of(benchmark, panel.cases, name)})" for name in panel.series_by)
        raise InputError(
            f"it has {len(panel.series)} series, by {' and '.join(causes) or 'back end'}, and "
            f"only {most} can be told apart; pick fewer in where, or use panel_by"
        )


def _require_distinct_labels(panel: Panel) -> None:
    require_distinct(panel.legend, "series")
    if panel.spec.kind in BAR_KINDS:
        values = dict.fromkeys(case.params[panel.spec.x] for case in panel.cases)
        require_distinct([panel.x_text(value) for value in values], "groups of bars")


def _require_fitting_axes(panel: Panel) -> None:
    across = panel.across
    is_measured = not any(case.origin.run.is_rehearsal for case in panel.cases)
    if is_measured and panel.x_axis.limits and not any(map(panel.x_axis.holds, across)):
        raise InputError("x_range holds none of the measured values; widen it, or give its unit")
    if (
        panel.x_axis.log
        and not panel.x_axis.limits
        and min(across + numeric_places(panel.published)) <= 0
    ):
        raise InputError("a logarithmic axis cannot show its zeros; remove log_x")
    if panel.spec.kind not in DISTRIBUTION_KINDS and panel.y_axis.log and min(panel.extent) <= 0:
        raise InputError("a logarithmic axis cannot show its zeros; remove log_y")
    limits = panel.y_axis.limits
    if panel.spec.kind == "ccdf" and limits and not 0 <= limits[0] < limits[1] <= 1:
        raise InputError('y_range: a ccdf shows shares; write them as in ["0.01%", "100%"]')
