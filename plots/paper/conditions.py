"""Holds cases against the values that a figure file writes."""

import math
from collections.abc import Callable, Iterable

from ..errors import InputError, unknown, within
from ..labels import value_rank, value_text
from ..model import (
    BENCHMARK,
    FIDELITIES,
    RIVAL_PARAMETERS,
    Benchmark,
    Case,
    Parameter,
    Params,
    Results,
)
from ..units import Value, is_number, listed, setting
from .dimensions import FIDELITY, METRIC, RUN, require_dimension
from .quantities import quantity
from .request import Conditions

MAX_VALUES_NAMED = 20
_FLAGS = {"true": True, "on": True, "false": False, "off": False}

Test = Callable[[Value | None], bool]


def value_test(benchmark: Benchmark, name: str, written: Value) -> Test:
    """Whether a stored value is the written one, or lies in the written range."""
    parameter = benchmark.parameters[name]
    if parameter.numeric and written not in parameter.words:
        ends = written.split("..", 1) if isinstance(written, str) else [written]
        low, high = (quantity(end, parameter.unit) for end in (ends[0], ends[-1]))
        return lambda value: value is not None and is_number(value) and _between(value, low, high)
    text = setting(written, "1")

    def is_written(value: Value | None) -> bool:
        if isinstance(value, bool):
            return _FLAGS.get(text) is value
        return value is not None and text in (value, value_text(benchmark, name, value))

    return is_written


def _between(value: Value, low: float, high: float) -> bool:
    """Allows for "3us" not being quite the 3e-6 that was stored."""
    number = float(value)
    return low <= number <= high or any(math.isclose(number, e, rel_tol=1e-12) for e in (low, high))


def _case_test(benchmark: Benchmark, name: str, written: Value) -> Callable[[Case], bool]:
    if name == FIDELITY:
        if written not in FIDELITIES:
            raise unknown(FIDELITY, str(written), FIDELITIES)
        return lambda case: case.origin.fidelity == written or case.origin.run.is_rehearsal
    require_dimension(benchmark, name)
    with within(name):
        test = value_test(benchmark, name, written)
    # A back end is usually asked for as `auto`, and is better known by the one that was taken.
    return lambda case: (
        test(case.params.get(name))
        or (name, written) in case.origin.backends
        or (case.origin.run.is_rehearsal and _may_take(benchmark, case, name, written))
    )


def _may_take(benchmark: Benchmark, case: Case, name: str, written: Value) -> bool:
    """Whether a case that has yet to run could choose that back end."""
    is_backend = name in ("fabric", "device", "htm")
    return (
        is_backend
        and case.params.get(name) == "auto"
        and written in benchmark.parameters[name].words
    )


def matching(benchmark: Benchmark, conditions: Conditions) -> list[Case]:
    """Every value must match, since a series that is silently missing would go unnoticed."""
    tests = {
        name: [(written, _case_test(benchmark, name, written)) for written in values]
        for name, values in conditions.items()
    }

    def meeting(names: Iterable[str]) -> list[Case]:
        return meeting_all(benchmark, conditions, benchmark.cases, names)

    names = list(tests)
    # In order first, which blames the condition that leaves nothing, and then against all others.
    for position, name in [*enumerate(names), *((len(names), name) for name in names)]:
        others = [other for other in names[:position] if other != name]
        candidates = meeting(others)
        if candidates and all(_is_exempt(benchmark, conditions, name, c) for c in candidates):
            continue
        for written, test in tests[name]:
            if not any(map(test, candidates)):
                raise _unmatched(benchmark, candidates, name, written, others)
    return meeting(names)


def meeting_all(
    benchmark: Benchmark,
    conditions: Conditions,
    cases: list[Case],
    names: Iterable[str] | None = None,
) -> list[Case]:
    """Those of `cases` that meet the conditions, or the ones on `names`. They may be none."""
    for name in conditions if names is None else names:
        tests = [_case_test(benchmark, name, written) for written in conditions[name]]
        cases = [
            case
            for case in cases
            if any(test(case) for test in tests) or _is_exempt(benchmark, conditions, name, case)
        ]
    return cases


def _is_exempt(benchmark: Benchmark, conditions: Conditions, name: str, case: Case) -> bool:
    """A condition on one side's own parameter does not remove the other sides from a figure.

    Those are an import, another benchmark of the panel, and a rival that the conditions name.
    """
    if name in case.params or name not in benchmark.parameters:
        return False
    if not benchmark.lacked_by.get(name, set()).isdisjoint([case.origin.run, _source(case)]):
        return True
    rivals = (rival for rival in RIVAL_PARAMETERS if len(conditions.get(rival, ())) > 1)
    return any(case.params.get(rival) in conditions[rival] for rival in rivals)


def _source(case: Case) -> str:
    return str(case.params.get(BENCHMARK, ""))


def _unmatched(
    benchmark: Benchmark, cases: list[Case], name: str, written: Value, others: list[str]
) -> InputError:
    metrics = " or ".join(benchmark.parameters[METRIC].words)
    besides = f" and the chosen {', '.join(others)}" if others else ""
    return InputError(
        f"no case measured {metrics} with {name}={setting(written, '1')}{besides}; "
        f"choose from {values_of(benchmark, cases, name)}, or measure it"
    )


def values_of(benchmark: Benchmark, cases: Iterable[Case], name: str) -> str:
    if name == FIDELITY:
        return listed((case.origin.fidelity for case in cases), MAX_VALUES_NAMED)
    values = {case.params[name] for case in cases if name in case.params}
    ordered = sorted(values, key=lambda value: value_rank(benchmark, name, value))
    return listed((value_text(benchmark, name, value) for value in ordered), MAX_VALUES_NAMED)


def unmeasured(results: Results, benchmark: Benchmark, conditions: Conditions) -> int:
    """How many cases that meet the conditions were skipped, or failed, in some repetition."""
    tests = {
        name: [value_test(benchmark, name, written) for written in values]
        for name, values in conditions.items()
        if name not in (FIDELITY, METRIC)
    }

    sources = benchmark.parameters.get(BENCHMARK, Parameter()).words or (benchmark.name,)

    def meets(params: Params) -> bool:
        return all(
            any(test(params.get(name)) for test in alternatives)
            or params[BENCHMARK] in benchmark.lacked_by.get(name, ())
            or (name in benchmark.backend_kinds and params.get(name) == "auto")
            for name, alternatives in tests.items()
        )

    return len(
        {
            (run, problem.benchmark, items)
            for run in results.runs
            for problem in run.problems.values()
            if problem.benchmark in (*sources, benchmark.name)
            for items in problem.cases
            if meets({BENCHMARK: problem.benchmark} | dict(items) | {RUN: run.name})
        }
    )
