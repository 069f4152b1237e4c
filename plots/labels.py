"""Orders cases, and puts into words what tells them apart and what they share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from .model import FIDELITIES, RIVAL_PARAMETERS, Benchmark, Case, Origin, Params, Run
from .partition import grouped
from .stops import percentage
from .units import Value, counted, setting

# These shape how a number is sampled, not what is measured.
SAMPLING_PARAMETERS = ("duration", "warmup", "seed")
_ABSENT_AT_ZERO = "deleteproportion"  # It belongs to every store, though a case may lack it.
_UNREMARKABLE_VALUES = ("auto", "none", "", 0)

NOT_DURABLE = "not durable"
_ACRONYMS = {"gpu": "GPU", "nvlink": "NVLink"}
OVERSUBSCRIBED = "Includes cases with more threads than cores free to run them"

Rank = tuple[int, float, str]


def value_rank(benchmark: Benchmark, name: str, value: Value | None) -> Rank:
    """Numbers ascending, then words as they are declared, then other text."""
    if not isinstance(value, str):
        return (-1, 0, "") if value is None else (0, value, "")
    words = benchmark.parameters[name].words
    return (1, words.index(value) if value in words else len(words), value)


def case_rank(benchmark: Benchmark, case: Case, names: Iterable[str]) -> tuple[Rank, ...]:
    """By the named parameters and then by origin, so that one case's runs are neighbours."""
    backends, fidelity, run, volatile = case.origin
    return (
        *(value_rank(benchmark, name, case.params.get(name)) for name in names),
        (0, FIDELITIES.index(fidelity), str((backends, volatile))),
        (0, run.position, ""),
    )


def rival_of(params: Params) -> tuple[Value | None, ...]:
    """Tells the stores, protocols or schedulers of one benchmark apart."""
    return tuple(map(params.get, RIVAL_PARAMETERS))


def varying(benchmark: Benchmark, settings: Sequence[Params]) -> list[str]:
    """One rival's own parameter does not vary merely because the other rivals lack it."""
    rivals = grouped(settings, rival_of).values()

    def varies(name: str) -> bool:
        values = [{params.get(name) for params in own} for own in rivals]
        if name not in (*RIVAL_PARAMETERS, _ABSENT_AT_ZERO):
            values = [own for own in values if own != {None}]
        return len(set[Value | None]().union(*values)) > 1

    return list(filter(varies, benchmark.parameters))


def first_values(cases: Iterable[Case]) -> Params:
    """Each parameter's value in the first case that has it, since rivals have different ones."""
    values: Params = {}
    for case in cases:
        if not case.params.keys() <= values.keys():
            values |= {name: value for name, value in case.params.items() if name not in values}
    return values


def file_names(paths: Iterable[str], words: Iterable[str]) -> dict[str, str]:
    """Each path's file name, after as many of its directories as tell it from the others."""
    parts = {path: PurePosixPath(path).parts for path in {*paths, *words}}
    names: dict[str, str] = {}
    for depth in range(max(map(len, parts.values()), default=0), 0, -1):
        tails = {path: str(PurePosixPath(*pieces[-depth:])) for path, pieces in parts.items()}
        uses = Counter(tails.values())
        names |= {path: tail for path, tail in tails.items() if uses[tail] == 1 and parts[path]}
    return names


def value_text(benchmark: Benchmark, name: str, value: Value) -> str:
    parameter = benchmark.parameters[name]
    if parameter.path and isinstance(value, str):
        return benchmark.file_names.get(value, value)
    return setting(value, parameter.unit)


def assignments(benchmark: Benchmark, params: Params, names: Iterable[str]) -> list[str]:
    return [f"{n}={value_text(benchmark, n, params[n])}" for n in names if n in params]


def limits_reached(run: Run, benchmarks: dict[str, Benchmark]) -> list[tuple[str, str]]:
    """For each limit of --until: how many cases reached it, and the widths of the widest."""
    sentences = []
    for limit, cases in grouped(run.limited, lambda case: case.limit).items():
        named = []
        for case in cases[:3]:
            words = [case.benchmark]
            if benchmark := benchmarks.get(case.benchmark):
                swept = varying(benchmark, [other.params for other in benchmark.cases])
                words += assignments(benchmark, case.params, swept)
            named.append(" ".join([*words, case.reached]))
        if len(cases) > len(named):
            named.append(f"and {len(cases) - len(named)} more")
        asked = percentage(run.until or 0)
        subject = f"{counted(len(cases), 'case')} reached {limit} before {asked}"
        sentences.append((subject, "; ".join(named)))
    return sentences


def backends_text(origin: Origin) -> str:
    return ", ".join(f"{kind}={name}" for kind, name in origin.backends)


def fidelity_words(fidelity: str, backends: Iterable[str], volatile: bool) -> str:
    traits = "; ".join(filter(None, [", ".join(backends), NOT_DURABLE if volatile else ""]))
    return f"{fidelity} ({traits})" if traits else fidelity


def fidelity_text(origin: Origin) -> str:
    return fidelity_words(origin.fidelity, (name for _, name in origin.backends), origin.volatile)


def heading(name: str) -> str:
    """`round_trip_p50` as "Round trip p50"."""
    words = name.replace("_p999", "_p99.9").replace("_", " ")
    words = " ".join(_ACRONYMS.get(word, word) for word in words.split(" "))
    return words[:1].upper() + words[1:]


def series_labels(benchmark: Benchmark, cases: Sequence[Case], names: Sequence[str]) -> list[str]:
    """One label for each case, from what differs among the named parameters and the origins."""
    differing = [n for n in varying(benchmark, [case.params for case in cases]) if n in names]
    runs_differ = len({case.origin.run for case in cases}) > 1
    paths_differ = len({case.origin._replace(run=cases[0].origin.run) for case in cases}) > 1

    def label(case: Case, shown: list[str]) -> str:
        parts = [case.origin.run.name] if runs_differ else []
        for name in shown:
            value = case.params.get(name)
            if value in benchmark.parameters[name].words and value not in _UNREMARKABLE_VALUES:
                parts.append(str(value))
            else:
                parts += assignments(benchmark, case.params, [name])
        return ", ".join([*parts, fidelity_text(case.origin)] if paths_differ else parts)

    # The back end taken says more than the one asked for, which is needed only to break a tie.
    implied = benchmark.backend_kinds if paths_differ else set()
    brief = [label(case, [n for n in differing if n not in implied]) for case in cases]
    return brief if len(set(brief)) == len(cases) else [label(case, differing) for case in cases]


def is_worth_stating(benchmark: Benchmark, name: str, value: Value) -> bool:
    """Whether a figure should spend words on a parameter that no case varies."""
    return not (
        name in SAMPLING_PARAMETERS
        or name in benchmark.backend_kinds
        or value in _UNREMARKABLE_VALUES
    )
