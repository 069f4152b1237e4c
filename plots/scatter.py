"""Chooses the cases of a figure of one metric against another."""

import statistics
from collections.abc import Iterator, Sequence

from .labels import varying
from .model import Benchmark, Case
from .partition import grouped
from .styles import PENS
from .units import is_number

# A sweep that changes x by less than this share would be a vertical stroke.
_LEAST_MOVEMENT = 0.05


def scatter_sweeps(
    benchmark: Benchmark, cases: list[Case], x: str
) -> Iterator[tuple[str, list[Case]]]:
    """For each figure, the parameter along which points are joined, if any, and the cases."""
    sweeps = {
        name: found
        for name in varying(benchmark, [case.params for case in cases])
        if (found := _numeric_sweeps(benchmark, cases, name))
    }
    movement = {name: max(_movement(sweep, x) for sweep in sweeps[name]) for name in sweeps}
    least = min(_LEAST_MOVEMENT, max(movement.values(), default=0))
    for name in sweeps:
        if movement[name] >= least:
            yield name, _with_rivals(benchmark, cases, sweeps[name], name, x)
    if not sweeps and len(cases) > 1:
        yield "", cases


def _numeric_sweeps(benchmark: Benchmark, cases: list[Case], along: str) -> list[list[Case]]:
    others = [name for name in benchmark.parameters if name != along]
    having = (case for case in cases if along in case.params)
    groups = grouped(having, lambda case: (case.origin.run, *map(case.params.get, others)))
    return [
        group
        for group in groups.values()
        if len({case.params[along] for case in group}) > 1
        and any(is_number(case.params[along]) for case in group)
    ]


def _movement(cases: Sequence[Case], x: str) -> float:
    """The range of x, as a share of its largest size."""
    medians = [statistics.median(case.metrics[x]) for case in cases]
    return (max(medians) - min(medians)) / (max(map(abs, medians)) or 1)


def _with_rivals(
    benchmark: Benchmark, cases: list[Case], sweeps: list[list[Case]], along: str, x: str
) -> list[Case]:
    """Adds the single points that differ from a sweep in their run or in one word.

    An index without a cache belongs beside the sweep of another's cache. The kinds of rival that
    spread furthest along x come first, and only those that fit into the figure are taken.
    """
    chosen = [case for sweep in sweeps for case in sweep]
    swept = set(chosen)
    single = [case for case in cases if case not in swept and along in case.params]
    others = [name for name in benchmark.parameters if name != along]

    def differing_in(word: str) -> list[Case]:
        shared = [name for name in others if name != word]
        settings = {tuple(map(sweep[0].params.get, shared)) for sweep in sweeps}
        return [case for case in single if tuple(map(case.params.get, shared)) in settings]

    words = [name for name in others if not benchmark.parameters[name].numeric]
    families = sorted(filter(None, map(differing_in, words)), key=lambda f: -_movement(f, x))
    rivals = dict.fromkeys(differing_in(""))
    for family in families:
        if len(sweeps) + len(rivals.keys() | family) <= len(PENS):
            rivals |= dict.fromkeys(family)
    return [*chosen, *rivals]
