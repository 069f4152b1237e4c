"""Divides a benchmark's parameters into those that vary, those that were set, and the rest."""

from typing import NamedTuple

from ..labels import first_values, value_rank, value_text, varying
from ..model import Benchmark
from ..rivals import attributed
from ..units import listed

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
    chosen = (n for n in benchmark.parameters if n in values and n not in benchmark.at_default)
    return attributed(benchmark, cases, values, chosen)


def parameter_rows(benchmark: Benchmark) -> list[ParameterRow]:
    """Lists every parameter that the cases have, so that the defaults can be looked up."""
    rows = []
    for name, parameter in benchmark.parameters.items():
        values = {case.params[name] for case in benchmark.cases if name in case.params}
        ordered = sorted(values, key=lambda value: value_rank(benchmark, name, value))
        if texts := [value_text(benchmark, name, value) for value in ordered]:
            rows.append(ParameterRow(name, listed(texts, MAX_VALUES), parameter.help))
    return rows
