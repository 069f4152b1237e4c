"""Makes sure that each point of a panel is one case, and finds the case that it is divided by."""

from collections.abc import Sequence

from ..errors import InputError, within
from ..labels import SAMPLING_PARAMETERS, assignments, fidelity_text, varying
from ..labels import trust as trust
from ..model import Benchmark, Case
from ..partition import grouped
from ..summary import Summary, summarize
from .conditions import matching, values_of
from .dimensions import FIDELITY, METRIC, metric_of
from .request import PanelRequest


def measured(case: Case) -> Summary:
    return summarize(case.metrics[metric_of(case)])


def require_one_case_each(benchmark: Benchmark, cases: list[Case], names: Sequence[str]) -> None:
    """Only repetitions are ever pooled. Origins get series of their own, so may share a point."""

    def point(case: Case) -> tuple[object, ...]:
        return (case.origin.backends, trust(case), *map(case.params.get, names))

    for alike in grouped(cases, point).values():
        if len(alike) > 1:
            raise InputError(
                f"{len(alike)} cases fall on {_point_name(benchmark, alike[0], names)}, and differ "
                f"in {_differences(benchmark, alike)}; pick one value in where, or add it to series"
            )


def find_baselines(
    benchmark: Benchmark, request: PanelRequest, cases: list[Case], names: Sequence[str]
) -> dict[Case, Case]:
    """A case's baseline has its values of `names`, except where the request gives others."""
    with within("baseline"):
        candidates = matching(benchmark, request.where | request.baseline)
        shared = [name for name in dict.fromkeys([*names, METRIC]) if name not in request.baseline]
        if request.kind == "stacked":
            # A part is divided by the baseline's whole, which need not have that part.
            shared = [name for name in shared if name != METRIC]
            candidates = list({id(case.metrics): case for case in candidates}.values())
        by_point = grouped(candidates, lambda case: tuple(map(case.params.get, shared)))
        baselines = {}
        for case in cases:
            point = _point_name(benchmark, case, shared)
            alike = by_point.get(tuple(map(case.params.get, shared))) or [
                c for c in candidates if _agree(benchmark, case, c, shared)
            ]
            if not alike:
                raise InputError(
                    f"it was not measured at {point}; measure it, or leave that out with where"
                )
            baselines[case] = _the_one(benchmark, case, alike, request, point)
            _require_a_fair_ratio(case, baselines[case], request, point)
        return baselines


def _agree(benchmark: Benchmark, one: Case, other: Case, names: Sequence[str]) -> bool:
    """What an import or another benchmark lacks is no difference."""
    values = ((name, one.params.get(name), other.params.get(name)) for name in names)
    return all(a == b or (name in benchmark.lacked_by and None in (a, b)) for name, a, b in values)


def _the_one(
    benchmark: Benchmark, case: Case, alike: list[Case], request: PanelRequest, point: str
) -> Case:
    """Among several, that which is like the case in every parameter that the baseline leaves."""
    free = {*request.baseline, *SAMPLING_PARAMETERS}
    free |= {METRIC} if request.kind == "stacked" else set()
    others = [name for name in benchmark.parameters if name not in free]
    twins = [c for c in alike if _agree(benchmark, case, c, others)]
    for closest in ([c for c in twins if c is case], twins, alike):
        if len(closest) == 1:
            return closest[0]
    raise InputError(
        f"it has {len(alike)} cases at {point}, which differ in {_differences(benchmark, alike)}; "
        "add one value to baseline"
    )


def _require_a_fair_ratio(case: Case, baseline: Case, request: PanelRequest, point: str) -> None:
    if trust(case) != trust(baseline) and not request.mixed_fidelity:
        raise InputError(
            f"at {point} it is {fidelity_text(baseline.origin)} and the case is "
            f"{fidelity_text(case.origin)}, so their ratio compares unlike things; pick one "
            "fidelity in where, or set mixed_fidelity = true, which marks the figure"
        )
    divisor = measured(case).low if request.invert else measured(baseline).median
    if divisor <= 0 and request.kind != "stacked":
        raise InputError(
            f"the ratio at {point} would divide by zero or less; choose another baseline or metric"
        )


def ratio(case: Case, baseline: Case, invert: bool) -> Summary:
    """The spread is the case's own, scaled by the baseline's median."""
    own, base = measured(case), measured(baseline).median
    if invert:
        return own._replace(median=base / own.median, low=base / own.high, high=base / own.low)
    return own._replace(median=own.median / base, low=own.low / base, high=own.high / base)


def _point_name(benchmark: Benchmark, case: Case, names: Sequence[str]) -> str:
    stated = [n for n in names if n != METRIC or len(benchmark.parameters[METRIC].words) > 1]
    return ", ".join(assignments(benchmark, case.params, stated)) or "the one point"


def _differences(benchmark: Benchmark, cases: list[Case]) -> str:
    names = varying(benchmark, [case.params for case in cases])
    if len({case.origin.fidelity for case in cases}) > 1:
        names.append(FIDELITY)
    described = (f"{name} ({values_of(benchmark, cases, name)})" for name in names)
    return " and ".join(described) or "their back ends"
