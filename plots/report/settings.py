"""Divides a benchmark's parameters into those that vary, those that were set, and the rest."""

import math
from typing import NamedTuple

from ..errors import InputError, reading
from ..labels import first_values, value_rank, value_text, varying
from ..model import Benchmark, Run
from ..paper.quantities import quantity
from ..rivals import attributed
from ..units import Value, is_number, listed, setting

MAX_VALUES = 12


class ParameterRow(NamedTuple):
    name: str
    values: str
    meaning: str


def chosen_settings(benchmark: Benchmark) -> list[str]:
    """Returns the settings that all cases share, without those that were left at their default."""
    cases = benchmark.cases
    swept = varying(benchmark, [case.params for case in cases])
    values = {name: value for name, value in first_values(cases).items() if name not in swept}
    runs = dict.fromkeys(case.origin.run for case in cases)
    chosen = {name for run in runs for name in _chosen_in(run, benchmark, values)}
    return attributed(benchmark, cases, values, (n for n in benchmark.parameters if n in chosen))


def _chosen_in(run: Run, benchmark: Benchmark, values: dict[str, Value]) -> list[str]:
    """A parameter with no default, such as an imported one, counts as chosen."""
    with reading(run.directory / "run.json"):
        declared = run.manifest["benchmarks"].get(benchmark.name, {"parameters": ()})["parameters"]
        defaults = {
            entry["name"]: str(entry["default"]) for entry in declared if "default" in entry
        }
        words = (word.removeprefix("--set=") for word in run.manifest["command"])
        typed = {word.partition("=")[0] for word in words if "=" in word}
    return [
        name
        for name, value in values.items()
        if name in typed
        or name not in defaults
        or not _is_default(value, defaults[name], benchmark.parameters[name].unit)
    ]


def _is_default(value: Value, default: str, unit: str) -> bool:
    if not is_number(value):
        return setting(value, unit) == default
    try:
        return math.isclose(float(value), quantity(default, unit))
    except InputError:
        return False  # The default is a word or a sweep, so a single number was chosen.


def parameter_rows(benchmark: Benchmark) -> list[ParameterRow]:
    """Lists every parameter that the cases have, so that the defaults can be looked up."""
    rows = []
    for name, parameter in benchmark.parameters.items():
        values = {case.params[name] for case in benchmark.cases if name in case.params}
        ordered = sorted(values, key=lambda value: value_rank(benchmark, name, value))
        if texts := [value_text(benchmark, name, value) for value in ordered]:
            rows.append(ParameterRow(name, listed(texts, MAX_VALUES), parameter.help))
    return rows
