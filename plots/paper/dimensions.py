"""What a figure can tell cases apart by: a benchmark's parameters, the run, and the metric."""

from dataclasses import replace

from ..errors import InputError, unknown
from ..model import Benchmark, Case, Parameter, Params, Results
from ..omissions import held_by
from ..partition import grouped
from ..selection import headline_metrics
from .request import PanelRequest

RUN, METRIC = "run", "metric"
FIDELITY = "fidelity"  # Only for conditions, since fidelities always have series of their own.


def with_dimensions(results: Results, request: PanelRequest) -> tuple[Benchmark, list[Case]]:
    """A copy that has the run and the metric as parameters, so that they need no other code.

    It has a case for each metric that is asked for. Words are in the order in which `where`
    lists them, which becomes that of the series and bars. The cases that lack their metric are
    returned beside it.
    """
    benchmark = results.benchmarks.get(request.benchmark)
    if benchmark is None:
        raise unknown("benchmark in the runs called", request.benchmark, results.benchmarks)
    if not benchmark.better:
        problems = (p for run in results.runs for p in run.problems.values())
        problem = next((p for p in problems if p.benchmark == benchmark.name), None)
        cause = f"was {problem.status} ({problem.reason})" if problem else "has no record"
        raise InputError(f"{benchmark.name} {cause}; measure it, or remove the figure")
    metrics = _metrics(benchmark, request)
    parameters = benchmark.parameters | {
        RUN: Parameter(words=tuple(run.name for run in results.runs)),
        METRIC: Parameter(words=tuple(metrics)),
    }
    for name in parameters.keys() & request.where.keys():
        asked = (value for value in request.where[name] if isinstance(value, str))
        known = parameters[name]
        listed_first = (word for word in asked if not known.numeric or word in known.words)
        words = tuple(dict.fromkeys([*listed_first, *known.words]))
        parameters[name] = known._replace(words=words)
    cases = [
        replace(case, params=case.params | _own(case, metric))
        for case in benchmark.cases
        for metric in metrics
    ]
    by_holding = grouped(cases, lambda case: metric_of(case) in held_by(case, request.kind))
    holding = replace(benchmark, parameters=parameters, cases=by_holding.get(True, []))
    return holding, by_holding.get(False, [])


def metric_of(case: Case) -> str:
    return str(case.params[METRIC])


def require_dimension(benchmark: Benchmark, name: str) -> None:
    if name not in benchmark.parameters:
        raise unknown(f"parameter of {benchmark.name} called", name, benchmark.parameters)


def _own(case: Case, metric: str) -> Params:
    return {RUN: case.origin.run.name, METRIC: metric}


def _metrics(benchmark: Benchmark, request: PanelRequest) -> list[str]:
    held = list(dict.fromkeys(n for case in benchmark.cases for n in held_by(case, request.kind)))
    noun = {"cdf": "distribution", "timeline": "timeline"}.get(request.kind, "metric")
    if not held:
        raise InputError(f"{benchmark.name} has no {noun}; choose another kind")
    for name in request.y:
        if name not in held:
            raise unknown(f"{noun} of {benchmark.name} called", name, held)
    if len({benchmark.units[name] for name in request.y}) > 1:
        units = ", ".join(f"{name} in {benchmark.units[name]}" for name in request.y)
        raise InputError(f"y mixes units ({units}); give each unit a panel")
    return request.y or (headline_metrics(benchmark) if noun == "metric" else held)[:1]
