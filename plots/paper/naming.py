"""The words for values and series: the user's labels, or else the program's."""

from collections.abc import Iterable, Mapping, Sequence

from ..errors import InputError
from ..labels import fidelity_text, fidelity_words, heading, setting_phrase, value_words
from ..model import BENCHMARK, Benchmark, Case, Results
from ..pens import Pins
from ..units import Value
from ..words import benchmark_words, needs_its_name
from .conditions import value_test
from .dimensions import METRIC, RUN
from .request import Labels, PanelRequest


def _is_named(benchmark: Benchmark, name: str, written: str, value: Value | None) -> bool:
    try:
        return value_test(benchmark, name, written)(value)
    except InputError:
        return False  # A file's labels serve all benchmarks, whose parameters may share a name.


def _own_label(benchmark: Benchmark, labels: Labels, name: str, value: Value) -> str | None:
    """The last that fits, as a panel's labels come after its figure's."""
    written = reversed(labels.get(name, {}).items())
    return next((label for key, label in written if _is_named(benchmark, name, key, value)), None)


def value_label(benchmark: Benchmark, labels: Labels, name: str, value: Value) -> str:
    """For a place where the parameter is already named, as on an axis."""
    label = _own_label(benchmark, labels, name, value)
    if label is not None:
        return label
    if name == METRIC:
        return heading(str(value))
    if name == BENCHMARK:
        return benchmark_words(str(value))
    return str(value) if name == RUN else value_words(benchmark, name, value)


def setting_label(benchmark: Benchmark, labels: Labels, name: str, value: Value) -> str:
    """For a legend or a title, where a bare number would not say what it counts."""
    speaks = name in (RUN, METRIC) or (isinstance(value, str) and not needs_its_name(value))
    if speaks or _own_label(benchmark, labels, name, value) is not None:
        return value_label(benchmark, labels, name, value)
    return setting_phrase(benchmark, name, value)


def baseline_label(benchmark: Benchmark, request: PanelRequest, baseline: Case) -> str:
    return ", ".join(
        setting_label(benchmark, request.labels, name, baseline.params[name])
        if name in baseline.params and (name, values[0]) not in baseline.origin.backends
        else str(values[0])
        for name, values in request.baseline.items()
    )


def pinned(benchmark: Benchmark, pens: dict[str, dict[str, int]]) -> Pins:
    """The file's pens, by the values that the benchmark's cases have."""
    return {
        (name, value): number
        for name in pens
        if name in benchmark.parameters
        for value in dict.fromkeys(c.params[name] for c in benchmark.cases if name in c.params)
        for written, number in pens[name].items()
        if _is_named(benchmark, name, written, value)
    }


def series_labels(
    benchmark: Benchmark, labels: Labels, firsts: Sequence[Case], names: Sequence[str], mixed: bool
) -> list[str]:
    """If the panel is of `mixed` fidelities, no label of the user's can hide it."""

    def label(case: Case, origin: str) -> str:
        present = (name for name in names if name in case.params)
        parts = [setting_label(benchmark, labels, name, case.params[name]) for name in present]
        if not parts and any(name in benchmark.lacked_by for name in names):
            source = BENCHMARK if BENCHMARK in case.params else RUN
            parts = [setting_label(benchmark, labels, source, case.params[source])]
        return ", ".join(filter(None, [*parts, origin]))

    def brief_origin(case: Case) -> str:
        return fidelity_words(case.origin.fidelity, (), case.origin.volatile) if mixed else ""

    brief = [label(case, brief_origin(case)) for case in firsts]
    return [
        text if brief.count(text) == 1 else label(case, fidelity_text(case.origin))
        for text, case in zip(brief, firsts, strict=True)
    ]


def require_distinct(texts: Sequence[str], noun: str) -> None:
    for text in texts:
        if texts.count(text) > 1:
            raise InputError(f"two {noun} would be called {text!r}; give them different labels")


def idle_labels(results: Results, labels: Mapping[str, Iterable[str]]) -> list[str]:
    """Those that name nothing in the runs, and so are probably misspelt."""

    def names_something(name: str, written: str) -> bool:
        if name == RUN:
            return any(run.name == written for run in results.runs)
        if name == BENCHMARK and written in results.benchmarks:
            return True
        if name == METRIC:
            return any(written in benchmark.units for benchmark in results.benchmarks.values())
        return any(
            _is_named(benchmark, name, written, value)
            for benchmark in results.benchmarks.values()
            if name in benchmark.parameters
            for value in {case.params.get(name) for case in benchmark.cases}
        )

    pairs = ((name, written) for name, own in labels.items() for written in own)
    return [f"{name}.{written}" for name, written in pairs if not names_something(name, written)]
