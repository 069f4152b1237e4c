"""Orders cases, and puts into words what tells them apart and what they share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from .model import (
    FIDELITIES,
    RIVAL_PARAMETERS,
    SYSTEM_PARAMETERS,
    Benchmark,
    Case,
    Origin,
    Parameter,
    Params,
    Run,
)
from .partition import grouped
from .stops import percentage
from .units import Value, counted, listed, setting
from .words import choice_words, needs_its_name, setting_words
from .words import heading as heading

# These shape how a number is sampled, not what is measured.
SAMPLING_PARAMETERS = ("duration", "warmup", "seed")
# These only ask for more to be recorded.
_RECORDING_PARAMETERS = ("trace", "diagnose", "breakdown")
_ABSENT_AT_ZERO = "deleteproportion"  # It belongs to every store, though a case may lack it.
_UNREMARKABLE_VALUES = ("auto", "none", "", 0)
# Under any other default, one of those values turns something off, which a reader must be told.
_UNREMARKABLE_DEFAULTS = ("auto", "none", "", "0", "false")

# A value means nothing without these, so a footnote gives them even at their default.
_SUBJECTS = ("size", "verb", "operation", "workload", "model", *SYSTEM_PARAMETERS)

_MOST_NAMED = 6

NOT_DURABLE = "not durable"
OVERSUBSCRIBED = "Includes cases with more threads than cores free to run them"

Rank = tuple[int, float, str]


def value_rank(benchmark: Benchmark, name: str, value: Value | None) -> Rank:
    """Numbers ascending, then words as they are declared, then other text."""
    if not isinstance(value, str):
        return (-1, 0, "") if value is None else (0, value, "")
    words = (*benchmark.parameters[name].order, *benchmark.parameters[name].words)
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
    """One rival's own parameter does not vary merely because the other rivals lack it.

    Neither does one that an import lacks, or one of the benchmarks in a panel.
    """
    rivals = grouped(settings, rival_of).values()

    def varies(name: str) -> bool:
        values = [{params.get(name) for params in own} for own in rivals]
        if name in benchmark.lacked_by:
            values = [own - {None} for own in values]
        elif name not in (*RIVAL_PARAMETERS, _ABSENT_AT_ZERO):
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


def is_choice(benchmark: Benchmark, name: str, value: Value) -> bool:
    """Whether the value is one of the declared words, and not the user's own text."""
    return value in benchmark.parameters[name].words


def value_words(benchmark: Benchmark, name: str, value: Value) -> str:
    """For a place where the parameter is already named, as on an axis."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if is_choice(benchmark, name, value):
        return choice_words(name, str(value))
    return value_text(benchmark, name, value)


def setting_phrase(benchmark: Benchmark, name: str, value: Value) -> str:
    """For a legend or a title, where a bare number would not say what it counts."""
    words = value_words(benchmark, name, value)
    speaks = is_choice(benchmark, name, value) or name in SYSTEM_PARAMETERS
    if speaks and isinstance(value, str) and not needs_its_name(value):
        return words
    return setting_words(name, value, words)


def phrases(benchmark: Benchmark, params: Params, names: Iterable[str]) -> list[str]:
    return [setting_phrase(benchmark, name, params[name]) for name in names if name in params]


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


def case_caveats(cases: Iterable[Case]) -> Iterator[str]:
    """What makes these cases' values worth less than they seem, wherever they are shown."""
    cases = list(cases)
    if any(case.origin.run.is_trial for case in cases):
        yield "From a trial with --quick, and not a result"
    if widths := [case.origin.run.until or 0 for case in cases if case.at_limit]:
        asked = percentage(min(widths))
        yield f"Includes cases that reached a limit before their interval was within {asked}"
    if any(case.oversubscribed for case in cases):
        yield OVERSUBSCRIBED


def backends_text(origin: Origin) -> str:
    return ", ".join(f"{kind}={name}" for kind, name in origin.backends)


def fidelity_words(fidelity: str, backends: Iterable[str], volatile: bool) -> str:
    traits = "; ".join(filter(None, [", ".join(backends), NOT_DURABLE if volatile else ""]))
    return f"{fidelity} ({traits})" if traits else fidelity


def fidelity_text(origin: Origin) -> str:
    # A back end that is called software must say of what, or it reads as the fidelity again.
    names = (f"{name} {kind}" if name in FIDELITIES else name for kind, name in origin.backends)
    return fidelity_words(origin.fidelity, names, origin.volatile)


def trust(case: Case) -> tuple[str, bool]:
    """Two values that differ in this do not describe the same kind of thing."""
    return case.origin.fidelity, case.origin.volatile


def fidelities_text(benchmark: Benchmark, cases: Sequence[Case]) -> str:
    """A legend tells fidelities apart. Where only back ends differ, this says which had which."""
    by_text = dict(sorted(grouped(cases, lambda case: fidelity_text(case.origin)).items()))
    if len(by_text) > len(set(map(trust, cases))):
        differing = varying(benchmark, [case.params for case in cases])
        for name in sorted(differing, key=lambda name: name not in SYSTEM_PARAMETERS):
            values = [dict.fromkeys(c.params.get(name) for c in own) for own in by_text.values()]
            every = [value for own in values for value in own]
            if None not in every and len(every) == len(set(every)):
                return "; ".join(
                    f"{text} with {name}="
                    + listed(
                        (value_text(benchmark, name, c.params[name]) for c in own), _MOST_NAMED
                    )
                    for text, own in by_text.items()
                )
    return ", ".join(by_text)


def series_labels(benchmark: Benchmark, cases: Sequence[Case], names: Sequence[str]) -> list[str]:
    """One label for each case, from what differs among the named parameters and the origins."""
    differing = [n for n in varying(benchmark, [case.params for case in cases]) if n in names]
    runs_differ = len({case.origin.run for case in cases}) > 1

    def labels(shown: list[str], with_origin: bool) -> list[str]:
        return [
            ", ".join(
                [
                    *([case.origin.run.name] if runs_differ else []),
                    *phrases(benchmark, case.params, shown),
                    *([fidelity_text(case.origin)] if with_origin else []),
                ]
            )
            for case in cases
        ]

    # A system's back ends are part of it, and are left to the footnote.
    by_system = grouped(cases, lambda case: tuple(map(case.params.get, SYSTEM_PARAMETERS)))
    origins_differ = len(set(map(trust, cases))) > 1 or any(map(_clash, by_system.values()))
    # The back end taken says more than the one asked for, which is needed only to break a tie.
    implied = benchmark.backend_kinds if origins_differ else set()
    brief = [name for name in differing if name not in implied]
    # So is the length of a measurement.
    briefest = [name for name in brief if name not in SAMPLING_PARAMETERS]
    for candidate in (labels(shown, origins_differ) for shown in (briefest, brief, differing)):
        if len(set(candidate)) == len(cases):
            return candidate
    return labels(differing, True)


def _clash(cases: Iterable[Case]) -> bool:
    """Whether the cases took different back ends of one kind."""
    taken = {backend for case in cases for backend in case.origin.backends}
    return len(taken) > len(dict(taken))


def only_records(benchmark: Benchmark, name: str) -> bool:
    return name in _RECORDING_PARAMETERS and not benchmark.parameters[name].path


def is_worth_stating(benchmark: Benchmark, name: str, value: Value) -> bool:
    """Whether a figure should spend words on a parameter that no case varies."""
    default = benchmark.parameters.get(name, Parameter()).default
    return not (
        name in SAMPLING_PARAMETERS
        or only_records(benchmark, name)
        or name in benchmark.backend_kinds
        or (value in _UNREMARKABLE_VALUES and default in _UNREMARKABLE_DEFAULTS)
        or (value == benchmark.at_default.get(name) and name not in _SUBJECTS)
    )
