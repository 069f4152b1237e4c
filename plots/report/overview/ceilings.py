"""Picks from a run's records the case that shows each limit of the machine."""

from collections.abc import Mapping
from typing import NamedTuple

from ...errors import reading
from ...model import FIDELITIES, Case, Params, Results, Run
from ...summary import summarize
from ...units import Value, is_number

# A footprint of this many times the cache leaves at most a quarter of the accesses to it.
_BEYOND_THE_CACHE = 4
# What `gpu/bandwidth` takes at least, when it chooses a footprint that no GPU's cache holds.
_BEYOND_A_GPUS_CACHE = 1 << 30


class Limit(NamedTuple):
    title: str
    benchmark: str
    metric: str
    stated: tuple[str, ...]  # The parameters without which the value means little.
    only: Mapping[str, tuple[Value, ...]] = {}
    past_cache: str = ""  # Whose cache, cpu or gpu, a footprint must exceed.
    measure_with: str = ""  # Settings that make the benchmark's case count.


LIMITS = (
    Limit(
        *("Memory bandwidth", "memory/bandwidth", "bandwidth", ("kernel", "footprint", "threads")),
        past_cache="cpu",
        measure_with="footprint=4GiB",
    ),
    Limit(
        *("Memory latency", "memory/latency", "latency", ("footprint",)),
        past_cache="cpu",
        measure_with="footprint=4GiB",
    ),
    Limit(
        "Fabric round trip", "rdma/latency", "round_trip_p50", ("verb", "size"), {"verb": ("read",)}
    ),
    Limit(
        *("Fabric bandwidth", "rdma/bandwidth", "bandwidth", ("verb", "size")),
        # Several pairs, or both directions, are added up and so say nothing of one link.
        only={"direction": ("one",), "ranks": (2,)},
    ),
    Limit(
        *("Persistent read latency", "pmem/latency", "latency", ("size", "footprint")),
        only={"operation": ("read",), "pattern": ("random",)},
        past_cache="cpu",
        measure_with="operation=read footprint=2GiB",
    ),
    Limit(
        *("Persistent write latency", "pmem/latency", "latency", ("size", "pattern")),
        only={"operation": ("write",), "flush": ("auto", "clwb", "clflushopt", "clflush")},
    ),
    Limit(
        *("Persistent write rate", "pmem/bandwidth", "bandwidth", ("size", "threads")),
        only={"operation": ("write",), "flush": ("auto", "clwb", "clflushopt", "clflush")},
    ),
    Limit("HTM write capacity", "htm/capacity", "write_capacity", ("stride", "cache")),
    Limit("HTM read capacity", "htm/capacity", "read_capacity", ("stride", "cache")),
    Limit("GPU bandwidth", "gpu/bandwidth", "bandwidth", ("kernel",), past_cache="gpu"),
    Limit("GPU arithmetic", "gpu/roofline", "flop_rate", ("precision", "work")),
)


class Ceiling(NamedTuple):
    limit: Limit
    case: Case | None = None
    partly_cached: bool = False
    absence: str = ""  # Without a case: failed, skipped, or NOT_RUN.

    @property
    def value(self) -> float:
        return summarize(self.case.metrics[self.limit.metric]).median if self.case else 0


NOT_RUN = "not measured"


def find_ceilings(results: Results, run: Run) -> list[Ceiling]:
    """One for each of LIMITS."""
    return [_find(limit, results, run) for limit in LIMITS]


def _find(limit: Limit, results: Results, run: Run) -> Ceiling:
    benchmark = results.benchmarks.get(limit.benchmark)
    candidates = [
        Ceiling(limit, case, partly_cached=excess < _BEYOND_THE_CACHE)
        for case in (benchmark.cases if benchmark else ())
        if case.origin.run is run
        and limit.metric in case.metrics
        and case.origin.fidelity != "modelled"  # Its value is the model's setting.
        and _counts(limit, case.params)
        and (excess := _times_the_cache(limit, case)) > 1
    ]
    if benchmark is None or not candidates:
        return Ceiling(limit, absence=_absence(limit, run))
    sign = 1 if benchmark.better[limit.metric] == "lower" else -1
    return min(candidates, key=lambda ceiling: (*_doubts(ceiling), sign * ceiling.value))


def _counts(limit: Limit, params: Params) -> bool:
    """An imported record may lack a parameter."""
    return all(params[name] in values for name, values in limit.only.items() if name in params)


def _doubts(ceiling: Ceiling) -> tuple[float, ...]:
    """These come before the value, since a stand-in or a cache is often the faster one."""
    case = ceiling.case
    assert case is not None
    footprint = case.params.get("footprint", 0)
    if footprint == "auto" and "working_set" in case.metrics:
        footprint = max(case.metrics["working_set"])
    # A latency keeps rising with the footprint, so the lowest is merely the most cached.
    largest_first = ceiling.partly_cached or ceiling.limit.metric == "latency"
    by_footprint = ceiling.limit.past_cache and largest_first and is_number(footprint)
    return (
        FIDELITIES.index(case.origin.fidelity),
        case.origin.volatile,
        case.hosts == 1,
        ceiling.partly_cached,
        case.oversubscribed,
        -float(footprint) if by_footprint else 0,
    )


def _times_the_cache(limit: Limit, case: Case) -> float:
    footprint = case.params.get("footprint")
    if not limit.past_cache or footprint is None or not is_number(footprint):
        return _BEYOND_THE_CACHE
    if limit.past_cache == "gpu":
        return _BEYOND_THE_CACHE * float(footprint) / _BEYOND_A_GPUS_CACHE
    cache = _cache_in_reach(case)
    return float(footprint) / cache if cache else _BEYOND_THE_CACHE / 2  # Unknown, so doubted.


def _cache_in_reach(case: Case) -> float:
    """A thread uses one instance of the last level, however many the processor has."""
    run, threads = case.origin.run, case.params.get("threads", 1)
    with reading(run.directory / "run.json"):
        sizes = (
            cache["size"] * min(cache["count"], threads if is_number(threads) else cache["count"])
            for probe in run.manifest["hosts"]
            for cache in probe["caches"]
        )
        return float(max(sizes, default=0))


def _absence(limit: Limit, run: Run) -> str:
    statuses = {
        problem.status
        for problem in run.problems.values()
        if problem.benchmark == limit.benchmark
        and any(_counts(limit, dict(params)) for params in problem.cases)
    }
    return min(statuses, default=NOT_RUN)  # Failed sorts before skipped.
