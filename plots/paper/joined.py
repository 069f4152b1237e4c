"""Joins the benchmarks of one panel into one, which has their names as a parameter."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..errors import InputError
from ..model import BENCHMARK, Benchmark, Parameter


def joined(benchmarks: Sequence[Benchmark], used: Collection[str]) -> Benchmark:
    """The panel names the parameters and metrics in `used`, which must mean the same in each."""
    names = tuple(benchmark.name for benchmark in benchmarks)
    whole = Benchmark(" and ".join(names), "", {BENCHMARK: Parameter(words=names)}, {}, [], [])
    for benchmark in benchmarks:
        _add_metrics(whole, benchmark, used)
        renamed = _add_parameters(whole, benchmark, used)
        for case in benchmark.cases:
            params = {renamed.get(name, name): value for name, value in case.params.items()}
            whole.cases.append(replace(case, params=params | {BENCHMARK: benchmark.name}))
        whole.headline += benchmark.headline
        whole.metric_help |= benchmark.metric_help
        whole.backend_kinds |= benchmark.backend_kinds
        whole.file_names |= benchmark.file_names
        for name, runs in benchmark.lacked_by.items():
            whole.lacked_by.setdefault(name, set()).update(runs)
    defaults = {name: value for own in benchmarks for name, value in own.at_default.items()}
    whole.at_default = {
        name: value
        for name, value in defaults.items()
        if all(own.at_default.get(name) == value for own in benchmarks if name in own.parameters)
    }
    for source in names:
        own = (case for case in whole.cases if case.params[BENCHMARK] == source)
        for name in whole.parameters.keys() - {name for case in own for name in case.params}:
            whole.lacked_by.setdefault(name, set()).add(source)
    return whole


def _add_metrics(whole: Benchmark, benchmark: Benchmark, used: Collection[str]) -> None:
    for name, unit in benchmark.units.items():
        if whole.units.setdefault(name, unit) != unit and name in used:
            raise InputError(
                f"{name} is in {unit} in {benchmark.name}, and in {whole.units[name]} in a "
                "benchmark before it; give each a panel"
            )
    whole.better = benchmark.better | whole.better


def _add_parameters(
    whole: Benchmark, benchmark: Benchmark, used: Collection[str]
) -> dict[str, str]:
    """Returns new names for those that share only their name with an earlier benchmark's."""
    renamed = {}
    for name, own in benchmark.parameters.items():
        known = whole.parameters.setdefault(name, own)
        if (known.numeric, known.unit) == (own.numeric, own.unit):
            words = tuple(dict.fromkeys([*known.words, *own.words]))
            whole.parameters[name] = known._replace(words=words)
        elif name in used:
            raise InputError(
                f"{name} is another kind of value in {benchmark.name} than in a benchmark before "
                "it; give each a panel"
            )
        else:
            renamed[name] = f"{benchmark.name}:{name}"
            whole.parameters[renamed[name]] = own
    return renamed
