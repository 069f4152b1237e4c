"""States the fixed settings of cases among which some rivals have parameters of their own."""

from collections.abc import Iterable, Sequence

from .labels import assignments, value_text
from .model import Benchmark, Case, Params
from .partition import grouped


def attributed(
    benchmark: Benchmark, cases: Sequence[Case], params: Params, names: Iterable[str]
) -> list[str]:
    """Like assignments(), but those that only some rivals have come last, and name their rivals."""
    by_owner = grouped(names, lambda name: _owner(benchmark, cases, name))
    shared = assignments(benchmark, params, by_owner.pop("", []))
    own = {owner: assignments(benchmark, params, theirs) for owner, theirs in by_owner.items()}
    return shared + [f"only with {owner} ({', '.join(own[owner])})" for owner in own if own[owner]]


def _owner(benchmark: Benchmark, cases: Sequence[Case], name: str) -> str:
    """The choice that decides which cases have a parameter. It is empty if all or none have it."""
    by_having = grouped(cases, lambda case: name in case.params)
    if len(by_having) < 2:
        return ""
    runs = [{case.origin.run.name for case in by_having[having]} for having in (True, False)]
    if name in benchmark.lacked_by and runs[0].isdisjoint(runs[1]):
        return f"run={','.join(sorted(runs[0]))}"
    for choice, parameter in benchmark.parameters.items():
        if parameter.numeric or any(choice not in case.params for case in cases):
            continue
        having = {case.params[choice] for case in by_having[True]}
        if having.isdisjoint(case.params[choice] for case in by_having[False]):
            words = sorted(value_text(benchmark, choice, value) for value in having)
            return f"{choice}={','.join(words)}"
    return ""
