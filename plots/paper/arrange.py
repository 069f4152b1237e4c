"""Turns what the file says of a panel into the cases of its series."""

from collections.abc import Iterator

from ..charts import CURVE_KINDS, MAX_SERIES, Context, in_order_of_x
from ..errors import InputError, unknown, within
from ..labels import SAMPLING_PARAMETERS, value_rank, varying
from ..model import FIDELITIES, Benchmark, Case, FigureSpec, Results
from ..omissions import without
from ..partition import grouped
from ..selection import Selection
from ..units import counted, listed
from .conditions import matching, meeting_all, unmeasured, values_of
from .dimensions import METRIC, RUN, metric_of, require_dimension, with_dimensions
from .naming import require_distinct, setting_label
from .panel import Panel
from .points import find_baselines, require_one_case_each
from .quantities import quantity
from .request import MAX_PANELS, PanelRequest


def arrange_panels(results: Results, request: PanelRequest) -> list[Panel]:
    """One, or with `panel_by` one for each of its values."""
    benchmark, lacking = with_dimensions(results, request)
    request = request._replace(kind=_kind(benchmark, request))
    for name in filter(None, [*request.series, request.along, request.panel_by]):
        require_dimension(benchmark, name)
    with within("where"):
        cases = matching(benchmark, request.where)
    absent = grouped(meeting_all(benchmark, request.where, lacking), metric_of)
    if request.kind == "scatter":
        if without_x := [case for case in cases if request.x not in case.metrics]:
            absent[request.x] = without_x
        cases = [case for case in cases if request.x in case.metrics]
        if not cases:
            raise InputError(f"none of the chosen cases measured {request.x}; change x or where")
    panels = _panels(results, benchmark, request, cases)
    # These are said of all the panels, since a whole panel may be what is missing.
    omissions = [
        without(benchmark, name, left_out, [c for c in cases if metric_of(c) == name] or cases)
        for name, left_out in absent.items()
    ]
    omissions += _absent_runs(results, request, [*benchmark.cases, *lacking])
    rest = unmeasured(results, benchmark, request.where) - sum(p.unmeasured for p in panels)
    if rest > 0:
        omissions.append(f"{counted(rest, 'case')} had skips or failures, and no panel")
    for panel in panels:
        panel.omissions = omissions
    return panels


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
    by_value = grouped(_having(cases, name), lambda case: case.params[name])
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
    return panels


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
    if request.along and kind != "scatter":
        raise InputError("along joins the points of a scatter; remove it, or make x a metric")
    if request.baseline and kind in CURVE_KINDS:
        raise InputError(f"a {kind} cannot be normalized; remove baseline, or draw lines or bars")
    if kind == "cdf" and (request.log_y or request.y_range):
        raise InputError("a cdf always runs from 0 to 100%; remove log_y and y_range")
    return kind


def _having(cases: list[Case], name: str) -> list[Case]:
    """A run of another version, or an imported one, may lack a parameter."""
    for case in cases:
        if name not in case.params:
            raise InputError(
                f"cases of {case.origin.run.name} have no {name}; leave them out with where"
            )
    return cases


def _panel(
    results: Results, benchmark: Benchmark, request: PanelRequest, cases: list[Case]
) -> Panel:
    kind, x = request.kind, request.x
    spec = FigureSpec("", "", kind, metric_of(cases[0]), x, bool(request.log_y))
    selection = Selection(spec, cases, {}, request.along)
    across = [selection.parameter] if selection.parameter else []
    for name in across:
        _having(cases, name)
    series_by = _series_by(benchmark, request, cases, across)
    require_one_case_each(benchmark, cases, [*across, *series_by])
    baselines = {}
    if request.baseline:
        baselines = find_baselines(benchmark, request, cases, [*across, *series_by])
    panel = Panel(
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
        y_limits=_y_limits(request, "1" if baselines else benchmark.units[spec.metric]),
        unmeasured=unmeasured(results, benchmark, request.where),
    )
    _require_readable(panel)
    return panel


def _series_by(
    benchmark: Benchmark, request: PanelRequest, cases: list[Case], across: list[str]
) -> list[str]:
    """Unless the file says, everything else that varies. Metrics never share a series."""
    differing = [n for n in varying(benchmark, [c.params for c in cases]) if n not in across]
    if request.series:
        if set(across) & set(request.series):
            raise InputError(f"{across[0]} is both the axis and a series; remove it from series")
        return list(dict.fromkeys([*request.series, *({METRIC} & set(differing))]))
    # A longer measurement of one point is no other series, unless the point has both.
    essential = [name for name in differing if name not in SAMPLING_PARAMETERS]
    points = grouped(cases, lambda case: tuple(map(case.params.get, [*across, *essential])))
    return essential if len(points) == len(cases) else differing


def _members(benchmark: Benchmark, selection: Selection, names: list[str]) -> list[list[Case]]:
    """Fidelities never share a series. Back ends do, unless a point has several."""

    def rank(case: Case) -> tuple[object, ...]:
        own = (value_rank(benchmark, name, case.params.get(name)) for name in names)
        return (*own, FIDELITIES.index(case.origin.fidelity), case.origin.volatile)

    series = grouped(in_order_of_x(benchmark, selection, selection.cases), rank)
    members = []
    for cases in (series[key] for key in sorted(series)):
        if len({case.params.get(selection.parameter) for case in cases}) == len(cases):
            members.append(cases)
        else:
            by_backends = grouped(cases, lambda case: case.origin.backends)
            members += [by_backends[key] for key in sorted(by_backends)]
    return members


def _y_limits(request: PanelRequest, unit: str) -> tuple[float, float] | None:
    if not request.y_range:
        return None
    with within("y_range"):
        low, high = (quantity(end, unit) for end in request.y_range)
        if not low < high < float("inf"):
            raise InputError("its ends are not in rising order; put the lower first")
        if request.log_y and low <= 0:
            raise InputError("a logarithmic axis cannot reach zero; raise the lower end")
    return low, high


def _require_readable(panel: Panel) -> None:
    benchmark, kind = panel.benchmark, panel.spec.kind
    if len(panel.members) > MAX_SERIES[kind]:
        causes = (f"{name} ({values_of(benchmark, panel.cases, name)})" for name in panel.series_by)
        raise InputError(
            f"it has {len(panel.members)} series, by {' and '.join(causes) or 'back end'}, and "
            f"only {MAX_SERIES[kind]} can be told apart; pick fewer in where, or use panel_by"
        )
    require_distinct(panel.legend, "series")
    if kind == "bar":
        values = dict.fromkeys(case.params[panel.spec.x] for case in panel.cases)
        require_distinct([panel.x_text(value) for value in values], "groups of bars")
    if panel.spec.log_y and min(panel.extent) <= 0:
        raise InputError("a logarithmic axis cannot show its zeros; remove log_y")
