"""What a figure can tell cases apart by: parameters, the run, the metric and the benchmark."""

from dataclasses import replace
from fnmatch import fnmatchcase

from ..errors import InputError, unknown
from ..model import BENCHMARK, Benchmark, Case, Parameter, Params, Results
from ..model import METRIC as METRIC
from ..model import RUN as RUN
from ..omissions import held_by
from ..partition import grouped
from ..selection import headline_metrics
from .joined import joined
from .request import PanelRequest

FIDELITY = "fidelity"  # Only for conditions, since fidelities always have series of their own.


def with_dimensions(results: Results, request: PanelRequest) -> tuple[Benchmark, list[Case]]:
    """A copy that has the run and the metric as parameters, so that they need no other code.

    It has a case for each metric that is asked for. Words are in the order in which `where`
    lists them, which becomes that of the series and bars. The cases that lack their metric are
    returned beside it.
    """
    parts = [_measured(results, name) for name in request.benchmarks]
    metrics = _metrics(parts, request)
    used = {request.x, request.along, request.panel_by, *request.series, *metrics}
    benchmark = joined(parts, {*used, *request.where, *request.baseline}) if parts[1:] else parts[0]
    if len({benchmark.units[name] for name in metrics}) > 1:
        units = ", ".join(f"{name} in {benchmark.units[name]}" for name in metrics)
        raise InputError(f"y mixes units ({units}); give each unit a panel")
    parameters = benchmark.parameters | {
        RUN: Parameter(words=tuple(run.name for run in results.runs)),
        METRIC: Parameter(words=tuple(metrics)),
    }
    for name in parameters.keys() & request.where.keys():
        asked = (value for value in request.where[name] if isinstance(value, str))
        parameters[name] = parameters[name]._replace(order=tuple(asked))
    # Benchmarks may name one quantity differently, and then each has only its own metric of y.
    own = {p.name: [m for m in metrics if m in _held(p, request.kind)] or metrics for p in parts}
    cases = [
        replace(case, params=case.params | _own(case, metric))
        for case in benchmark.cases
        for metric in (own[str(case.params[BENCHMARK])] if parts[1:] else metrics)
    ]
    by_holding = grouped(cases, lambda case: metric_of(case) in held_by(case, request.kind))
    holding = replace(benchmark, parameters=parameters, cases=by_holding.get(True, []))
    return holding, by_holding.get(False, [])


def metric_of(case: Case) -> str:
    return str(case.params[METRIC])


def require_dimension(benchmark: Benchmark, name: str) -> None:
    if name not in benchmark.parameters:
        raise unknown(f"parameter of {benchmark.name} called", name, benchmark.parameters)


def _measured(results: Results, name: str) -> Benchmark:
    benchmark = results.benchmarks.get(name)
    if benchmark is None:
        raise unknown("benchmark in the runs called", name, results.benchmarks)
    if not benchmark.better:
        problems = (p for run in results.runs for p in run.problems.values())
        problem = next((p for p in problems if p.benchmark == name), None)
        cause = f"was {problem.status} ({problem.reason})" if problem else "has no record"
        raise InputError(f"{name} {cause}; measure it, or remove the figure")
    return benchmark


def _own(case: Case, metric: str) -> Params:
    return {RUN: case.origin.run.name, METRIC: metric}


def _held(benchmark: Benchmark, kind: str) -> list[str]:
    """In the order of their declaration, which for the phases of an operation is that of time."""
    held = dict.fromkeys(name for case in benchmark.cases for name in held_by(case, kind))
    return list(dict.fromkeys([*(name for name in benchmark.metric_help if name in held), *held]))


def _metrics(parts: list[Benchmark], request: PanelRequest) -> list[str]:
    held = list(dict.fromkeys(name for part in parts for name in _held(part, request.kind)))
    nouns = {"cdf": "distribution", "ccdf": "distribution", "timeline": "timeline"}
    noun, owner = nouns.get(request.kind, "metric"), " or ".join(request.benchmarks)
    if not held:
        raise InputError(f"{owner} has no {noun}; choose another kind")
    metrics = []
    for written in request.y:
        if not (found := [name for name in held if name == written or fnmatchcase(name, written)]):
            raise unknown(f"{noun} of {owner} called", written, held)
        metrics += found
    if metrics or noun == "metric":
        return list(dict.fromkeys(metrics)) or headline_metrics(parts[0])[:1]
    return [next(n for p in parts for case in p.cases for n in held_by(case, request.kind))]
