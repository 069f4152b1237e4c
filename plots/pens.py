"""Gives each series a pen by what it stands for, so that it keeps that pen in every figure."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .errors import InputError
from .labels import varying
from .model import BENCHMARK, METRIC, RUN, STORE, SYSTEM_PARAMETERS, Benchmark, Case
from .partition import grouped
from .styles import PENS, VARIANTS, Look
from .units import Value

Pins = dict[tuple[str, Value], int]  # The pens that the user chose, by parameter and value.
# The methods of gpu/preemption take the pens of the schedulers of reef/disb that use them.
_METHOD_PLACES: dict[Value, int] = {"reset": 0, "evict": 2, "wait": 3}


class Subject(NamedTuple):
    """What a series stands for."""

    name: str
    value: Value


def system_of(benchmark: Benchmark, case: Case) -> Subject | None:
    """An import that names no system is the system that its run is named after."""
    for name in (*SYSTEM_PARAMETERS, BENCHMARK):
        if isinstance(value := case.params.get(name), str):
            return Subject(name, value)
    has_systems = any(name in benchmark.parameters for name in SYSTEM_PARAMETERS)
    return Subject(RUN, case.origin.run.name) if has_systems and case.origin.run.imported else None


def series_looks(benchmark: Benchmark, members: Sequence[list[Case]], pins: Pins) -> list[Look]:
    """Series of one system share its colour and mark, and differ in dashes or shade."""
    subjects = _pinned(members, pins) or _systems(benchmark, members) or _words(benchmark, members)
    if not subjects:
        return [Look(number) for number in range(len(members))]
    numbers = pen_numbers(benchmark, subjects, pins)
    if len(numbers) == len(subjects):
        return [Look(numbers[subject]) for subject in subjects]
    # The first run has the plain variant, whatever the order of the series.
    by_run = sorted(range(len(members)), key=lambda index: members[index][0].origin.run.position)
    alike = grouped(by_run, subjects.__getitem__)
    return [Look(numbers[s], alike[s].index(index)) for index, s in enumerate(subjects)]


def pen_numbers(
    benchmark: Benchmark, subjects: Sequence[Subject], pins: Pins
) -> dict[Subject, int]:
    """Where two want one pen, the user's choice keeps it, or else the one declared first."""
    mixed = len({subject.name for subject in subjects}) > 1
    wanted = {s: pins.get(s, _declared_place(benchmark, s, mixed)) for s in subjects}
    numbers: dict[Subject, int] = {}
    for subject in sorted(wanted, key=lambda s: (s not in pins, wanted[s])):
        if (number := wanted[subject] % len(PENS)) not in numbers.values():
            numbers[subject] = number
        elif subject in pins:
            other = next(other for other in numbers if numbers[other] == number)
            raise InputError(
                f"pens: {other.value} and {subject.value} both have pen {number + 1}, and could "
                "not be told apart; change one"
            )
    free = (number for number in reversed(range(len(PENS))) if number not in numbers.values())
    return numbers | {subject: next(free) for subject in wanted if subject not in numbers}


def _declared_place(benchmark: Benchmark, subject: Subject, mixed: bool) -> int:
    name, value = subject
    if name == RUN:
        place = next(c.origin.run.position for c in benchmark.cases if c.origin.run.name == value)
        return len(PENS) - 1 - place % len(PENS) if mixed else place
    if name == "method" and value in _METHOD_PLACES:
        return _METHOD_PLACES[value]
    words = benchmark.parameters[name].words
    if value in words:
        place = words.index(value)
    else:
        others = {str(case.params[name]) for case in benchmark.cases if name in case.params}
        place = len(words) + sorted(others - set(words)).index(str(value))
    # The first store is known by its indexes, so the others' pens follow theirs.
    if name == STORE and "index" in benchmark.parameters:
        place += len(benchmark.parameters["index"].words) - 1
    return place


def _each_has_one(found: Sequence[set[Subject | None]]) -> list[Subject]:
    """The subject of each series, if the subjects tell the series apart well enough."""
    subjects = [subject for own in found if len(own) == 1 for subject in own if subject]
    uses = Counter(subjects)
    telling = len(subjects) == len(found) and (len(uses) > 1 or len(found) == 1)
    return subjects if telling and max(uses.values()) <= VARIANTS else []


def _of_parameter(members: Sequence[list[Case]], name: str) -> list[Subject]:
    def subject(case: Case) -> Subject | None:
        value = case.origin.run.name if name == RUN else case.params.get(name)
        return None if value is None else Subject(name, value)

    return _each_has_one([set(map(subject, cases)) for cases in members])


def _pinned(members: Sequence[list[Case]], pins: Pins) -> list[Subject]:
    by_name = (_of_parameter(members, name) for name in dict.fromkeys(name for name, _ in pins))
    return next((subjects for subjects in by_name if not pins.keys().isdisjoint(subjects)), [])


def _systems(benchmark: Benchmark, members: Sequence[list[Case]]) -> list[Subject]:
    return _each_has_one([{system_of(benchmark, case) for case in cases} for cases in members])


def _words(benchmark: Benchmark, members: Sequence[list[Case]]) -> list[Subject]:
    """The values of a choice, such as the verbs, or the runs, if one of these tells all apart."""
    differing = varying(benchmark, [cases[0].params for cases in members])
    names = [n for n in differing if not benchmark.parameters[n].numeric]
    for name in [*names, RUN] if len(members) > 1 else []:
        if name != METRIC and len(set(subjects := _of_parameter(members, name))) == len(members):
            return subjects
    return []
