"""The files of a run that only derive from its records, and that figures can do without."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError, reading, tell
from .model import Run

FINDINGS, OUTLIERS, CLAIMS = "findings.json", "outliers.json", "claims.json"


@contextmanager
def reading_derived(run: Run, name: str) -> Iterator[Path]:
    """Turns damage into a warning, and notes it so that nothing is said to be absent or well."""
    path = run.directory / name
    try:
        with reading(path, "it only derives from the records, so that part is left out"):
            yield path
    except InputError as error:
        tell(str(error))
        run.unreadable.append(name)


def list_in(document: dict[str, Any], key: str) -> list[Any]:
    """Anything else that is empty would pass for a list of nothing."""
    items = document[key]
    if not isinstance(items, list):
        raise TypeError(f"{key!r} is not a list")
    return items


def unknown_parts(runs: list[Run], name: str) -> list[str]:
    """A sentence for each run whose file of this name could not be read."""
    subject = name.removesuffix(".json")
    return [
        f"The {subject} of {run.name} are unknown, as its {name} could not be read."
        for run in runs
        if name in run.unreadable
    ]
