"""Finds the parameters that nobody chose, on which a footnote need spend no words."""

import math
from collections.abc import Iterator

from .errors import InputError, reading
from .labels import first_values
from .model import Benchmark, Case, Params, Run
from .paper.quantities import quantity
from .partition import grouped
from .units import Value, is_number, setting


def left_at_default(benchmark: Benchmark) -> Params:
    """Those that have their default in every case, and that no command line names."""
    by_run = grouped(benchmark.cases, lambda case: case.origin.run)
    chosen = {name for run, cases in by_run.items() for name in _chosen_in(run, benchmark, cases)}
    return {n: value for n, value in first_values(benchmark.cases).items() if n not in chosen}


def _chosen_in(run: Run, benchmark: Benchmark, cases: list[Case]) -> Iterator[str]:
    """Another tool or a suite chose all values of an import or a command, whatever ours are."""
    with reading(run.directory / "run.json"):
        is_foreign = run.imported or benchmark.name in run.manifest["plan"].get("commands", ())
        declared = run.manifest["benchmarks"].get(benchmark.name, {"parameters": ()})["parameters"]
        defaults = {
            entry["name"]: str(entry["default"]) for entry in declared if "default" in entry
        }
        words = (word.removeprefix("--set=") for word in run.manifest["command"])
        typed = {word.partition("=")[0] for word in words if "=" in word}
    for name, value in {item for case in cases for item in case.params.items()}:
        if (
            is_foreign
            or name in typed
            or name not in defaults
            or not _is_default(value, defaults[name], benchmark.parameters[name].unit)
        ):
            yield name


def _is_default(value: Value, default: str, unit: str) -> bool:
    if not is_number(value):
        return setting(value, unit) == default
    try:
        return math.isclose(float(value), quantity(default, unit))
    except InputError:
        return False  # The default is a word or a sweep, so a single number was chosen.
