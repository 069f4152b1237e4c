"""Arranges a verdict, or a run of many hosts, as a grid of hosts by devices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .model import Results, Run
from .outliers import outlier_name
from .places import Items, device_columns, natural_order, place_name, split_place
from .verdict import STATES, Check, Part, Verdict

MAX_REASONS = 4  # Of one cell.
_RANKS = {state: rank for rank, state in enumerate(STATES)}


class Column(NamedTuple):
    group: str
    label: str


HOST = Column("Host", "")
_GROUPS = {"host": HOST.group, "gpu": "GPUs", "port": "Ports by rail", "adapter": "Adapters"}


@dataclass(slots=True)
class Square:
    """A cell has the gravest state of anything that was checked there, and the reasons for it."""

    name: str
    state: str
    reasons: list[str] = field(default_factory=list)


@dataclass
class Grid:
    hosts: list[str]
    squares: dict[tuple[str, Column], Square] = field(default_factory=dict)

    @property
    def columns(self) -> list[Column]:
        groups = list(_GROUPS.values())
        present = {column for _, column in self.squares}
        return sorted(present, key=lambda c: (groups.index(c.group), natural_order(c.label)))

    def mark(self, host: str, column: Column, name: str, state: str, reason: str) -> None:
        square = self.squares.get((host, column))
        if square is None or _RANKS[state] < _RANKS[square.state]:
            square = self.squares[host, column] = Square(name, state)
        is_new = reason and reason not in square.reasons
        if state == square.state and is_new and len(square.reasons) < MAX_REASONS:
            square.reasons.append(reason)


def column_of(part: Part) -> Column:
    """Ports go by their rails, as hosts may name their adapters differently."""
    return Column(_GROUPS[part.kind], str(part.number) if part.number >= 0 else part.name)


def verdict_grid(verdict: Verdict) -> Grid:
    by_part: dict[Part, list[Check]] = defaultdict(list)
    for check in [*verdict.findings, *verdict.checks]:
        if check.part.host and check.part.kind in _GROUPS:
            by_part[check.part].append(check)
    hosts = sorted({*verdict.hosts, *(part.host for part in by_part)}, key=natural_order)
    grid = Grid(hosts)
    for part, checks in by_part.items():
        # A rate that never has a floor, as a loopback's, must not hide that the others met theirs.
        telling = [check for check in checks if check.required or check.state != "alike"]
        state = min((check.state for check in telling or checks), key=_RANKS.__getitem__)
        gravest = [check for check in checks if check.state == state][:MAX_REASONS]
        for reason in [""] if state == "pass" else map(_reason, gravest):
            grid.mark(part.host, column_of(part), str(part), state, reason)
    for host in set(hosts) - {part.host for part in by_part}:
        grid.mark(host, HOST, host, "not checked", "the verdict has no check of it")
    return grid


def _reason(check: Check) -> str:
    return ": ".join(filter(None, [check.name, check.summary]))


def run_grid(results: Results, run: Run) -> Grid | None:
    """None unless cases ran on devices of several hosts. A run has no floors, so nothing passes."""
    sightings = [sighting for sighting in _sightings(results, run) if sighting[0]]
    sightings = [s for s in sightings if "peer" not in dict(s[0]) and "host" in dict(s[0])]
    places = {place for place, _, _ in sightings}
    hosts = sorted({place_name(place[:1]) for place in places}, key=natural_order)
    if len(hosts) < 2 or all(len(place) == 1 for place in places):
        return None
    columns = _columns(places)
    grid = Grid(hosts)
    for place, state, reason in sightings:
        grid.mark(place_name(place[:1]), columns[place], place_name(place), state, reason)
    return grid


def _columns(places: Iterable[Items]) -> dict[Items, Column]:
    by_kind: dict[str, list[Items]] = defaultdict(list)
    for place in places:
        by_kind[place[-1][0]].append(place)
    return {
        place: HOST if kind == "host" else Column(_GROUPS[kind], label.removeprefix("gpu "))
        for kind, alike in by_kind.items()
        for place, label in device_columns(alike).items()
    }


def _sightings(results: Results, run: Run) -> Iterator[tuple[Items, str, str]]:
    """Each is a place, a state and its reason."""
    for benchmark in results.benchmarks.values():
        for case in benchmark.cases:
            if case.origin.run is run and "host" in case.params:
                place, shared = split_place(case.params)
                if run.coverage and (benchmark.name, shared) not in run.doubted:
                    yield place, "alike", ""
                else:
                    yield place, "not checked", f"{benchmark.name} was not judged for outliers"
    for problem in run.problems.values():
        state = "fail" if problem.status == "failed" else "not checked"
        reason = f"{problem.benchmark} {problem.status}: {problem.reason}"
        for params in problem.cases:
            yield split_place(dict(params))[0], state, reason
    for key, findings in (run.outliers or {}).items():
        for place, text in findings.items():
            if place not in run.extents:
                yield place, "fail", f"{key[0]}: {text}"
        for place, rail in run.rails.get(key, {}).items():
            yield place, "fail", f"{key[0]}: {outlier_name(run, rail)}: {findings[rail]}"
