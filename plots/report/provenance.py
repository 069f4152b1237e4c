"""The commands and builds that made each run."""

import shlex
from typing import NamedTuple

from ..errors import reading
from ..model import Run


class Invocation(NamedTuple):
    started: str
    command: str
    program: str
    build: str


def invocations_of(run: Run) -> list[Invocation]:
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
