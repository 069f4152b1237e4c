"""The commands and builds that made each run, and how its repetitions came to an end."""

import shlex
from typing import NamedTuple

from ..errors import reading
from ..labels import varying
from ..model import Benchmark, Run
from ..stops import percentage
from .parts import ABSENT, Capped, Cell, capped, case_name

MAX_LIMITED = 2000


class Invocation(NamedTuple):
    started: str
    command: str
    program: str
    build: str


class Provenance(NamedTuple):
    invocations: list[Invocation]
    until: str  # It is empty if the number of repetitions was fixed.
    limited: Capped[list[Cell]]  # These cases ended before they were that narrow.


def provenance_of(run: Run, benchmarks: dict[str, Benchmark]) -> Provenance:
    names = {case.benchmark for case in run.limited}
    rows = []
    with reading(run.directory / "run.json"):
        swept = {n: varying(benchmarks[n], [c.params for c in benchmarks[n].cases]) for n in names}
        for name, params, limit, width in run.limited:
            settings = case_name(benchmarks[name], benchmarks[name].implied | params, swept[name])
            reached = Cell(ABSENT) if width is None else Cell(percentage(width), width)
            rows.append([Cell(name), Cell(settings), Cell(limit), reached])
    until = percentage(run.until) if run.until else ""
    return Provenance(_invocations(run), until, capped(rows, MAX_LIMITED))


def _invocations(run: Run) -> list[Invocation]:
    """Returns the first, and then each resume."""
    with reading(run.directory / "run.json"):
        return [
            Invocation(
                str(invocation["started"]),
                shlex.join(invocation["command"]),
                _program(invocation["build"]),
                "{type}, {compiler} {flags}".format_map(invocation["build"]),
            )
            for invocation in run.invocations
        ]


def _program(build: dict[str, str]) -> str:
    hetbench = f"hetbench {build['version']}, commit {build.get('library_commit', build['commit'])}"
    if "library_commit" not in build:
        return hetbench
    own = f"{build['program']}, commit {build['commit']}, fingerprint {build['fingerprint']}"
    return f"{own}, on {hetbench}"
