"""What looks wrong, the gravest first."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...derived import CLAIMS, FINDINGS, OUTLIERS
from ...labels import limits_reached
from ...model import Case, Results, Run
from ...outliers import in_order, outlier_name
from ...partition import grouped
from ...units import counted, listed
from .. import sections
from ..claims import load_claims
from ..parts import excerpt
from ..sections import Section, benchmark_sections
from .hardware import hosts_of, variants

MAX_CONCERNS = 7
MAX_NAMES = 3
MAX_CHARACTERS = 170  # About two lines. The linked section has the whole text.
_GRAVITIES = ("error", "caution", "remark")  # Each has a class in the style sheet.
_SECTION_OF_FILE = {
    FINDINGS: sections.FINDINGS,
    OUTLIERS: sections.OUTLIERS,
    CLAIMS: sections.CLAIMS,
}


class Concern(NamedTuple):
    gravity: str
    subject: str
    text: str
    section: Section  # The report says more there.


class ConcernsView(NamedTuple):
    shown: list[tuple[Concern, str]]  # With several runs, each says whose it is.
    others: dict[Section, int]
    all_clear: str  # It is empty unless there is no concern.


def concerns_view(results: Results) -> ConcernsView:
    found = [(run, concern) for run in results.runs for concern in _concerns(results, run)]
    sharing = grouped(found, lambda pair: pair[1])
    ordered = sorted(sharing, key=lambda concern: _GRAVITIES.index(concern.gravity))
    shown = []
    for concern in ordered[:MAX_CONCERNS]:
        names = [run.name for run, _ in sharing[concern]]
        whose = "every run" if len(names) == len(results.runs) else listed(names, MAX_NAMES)
        brief = concern._replace(text=excerpt(concern.text, MAX_CHARACTERS))
        shown.append((brief, whose if len(results.runs) > 1 else ""))
    others = Counter(concern.section for concern in ordered[MAX_CONCERNS:])
    return ConcernsView(shown, others, "" if found else _all_clear(results.runs))


def _all_clear(runs: list[Run]) -> str:
    """It claims no more than was looked for."""
    sentences = ["Nothing: no failure, skip, oversubscription or advice."]
    for run in runs:
        whose = f" in {run.name}" if len(runs) > 1 else ""
        if run.coverage:
            sentences.append(f"No outlier{whose}. {run.coverage}")
        else:
            sentences.append(f"Speed{whose} was not judged, as no case ran in several places.")
    return " ".join(sentences)


def _concerns(results: Results, run: Run) -> Iterator[Concern]:
    yield from _unmeasured(run)
    for subject, cases in limits_reached(run, results.benchmarks):
        yield Concern("caution", subject, cases, sections.PROVENANCE)
    yield from _outliers(results, run)
    yield from _unreadable(run)
    yield from _oversubscription(results, run)
    yield from _of_hosts(run)


def _unmeasured(run: Run) -> Iterator[Concern]:
    section = sections.PROBLEMS
    by_status = grouped(run.problems.values(), lambda problem: problem.status)
    for status, problems in sorted(by_status.items()):
        count = len({(p.benchmark, params) for p in problems for params in p.cases})
        names = listed((p.benchmark for p in problems), MAX_NAMES + 1)
        subject = f"{counted(count, 'case')} {status}"
        if status == "failed":
            yield Concern("error", subject, f"in {names}. First: {problems[0].reason}", section)
        elif not run.statuses["ok"]:
            yield Concern("error", "Nothing was measured", problems[0].reason, section)
        else:
            yield Concern("remark", subject, f"in {names}", section)
    if run.incompleteness:
        text = f"it has {run.records:,} of {run.planned:,} planned records"
        yield Concern("error", "The run is incomplete", text, sections.PROVENANCE)


def _unreadable(run: Run) -> Iterator[Concern]:
    load_claims(run)  # They are read only when first needed.
    for name in run.unreadable:
        part = _SECTION_OF_FILE[name]
        yield Concern("caution", f"{part.title} are unknown", f"{name} could not be read", part)


def _outliers(results: Results, run: Run) -> Iterator[Concern]:
    if OUTLIERS in run.unreadable:
        return
    cases = (case for benchmark in results.benchmarks.values() for case in benchmark.cases)
    if run.outliers is None and "each" in run.manifest["plan"]:
        text = "outliers.json is missing or older than the records, and --resume writes it again"
        yield Concern("caution", "Outliers are unknown", text, sections.PROVENANCE)
    elif run.outliers is None and any(c.origin.run is run and _has_place(c) for c in cases):
        text = "outliers.json is missing or older than the records; hetbench show finds them"
        yield Concern("caution", "Outliers are unknown", text, sections.PROVENANCE)
    findings = {p: text for found in (run.outliers or {}).values() for p, text in found.items()}
    if places := in_order(run, findings):
        first, *others = (outlier_name(run, place) for place in places)
        text = listed([f"{first} ({findings[places[0]]})", *others], MAX_NAMES)
        yield Concern("error", counted(len(places), "outlier"), text, sections.OUTLIERS)
    if run.not_judged:
        more = len(run.not_judged) - 1
        subject = f"Not judged, for {more + 1} reasons" if more else "Not judged"
        yield Concern("caution", subject, run.not_judged[0], sections.OUTLIERS)


def _has_place(case: Case) -> bool:
    return "host" in case.params or isinstance(case.params.get("hosts"), str)


def _oversubscription(results: Results, run: Run) -> Iterator[Concern]:
    names = [
        benchmark.name
        for benchmark in results.benchmarks.values()
        for case in benchmark.cases
        if case.origin.run is run and case.oversubscribed
    ]
    if names:
        text = (
            f"threads shared or lost cores, so times include waiting, in {listed(names, MAX_NAMES)}"
        )
        subject = f"{counted(len(names), 'case')} oversubscribed"
        yield Concern("caution", subject, text, benchmark_sections(results)[names[0]])


def _of_hosts(run: Run) -> Iterator[Concern]:
    hosts = hosts_of(run)
    uneven = []
    for part in hosts[0].parts if hosts else ():
        usual, _ = variants(hosts, part)[0]
        if odd := [host.name for host in hosts if host.parts[part] != usual]:
            uneven.append(f"{part} on {listed(odd, MAX_NAMES)}")
    if uneven:
        yield Concern("caution", "Hosts differ", "; ".join(uneven), sections.MACHINE)
    advised = [(advice, host.name) for host in hosts for advice in host.advice]
    for (subject, problem, remedy), alike in grouped(advised, lambda pair: pair[0]).items():
        names = [name for _, name in alike]
        where = f"On {listed(names, MAX_NAMES)}: " if len(names) < len(hosts) else ""
        whole = f"{where}{problem}; {remedy}"  # Half a remedy could be half a command.
        text = whole if len(whole) <= MAX_CHARACTERS else where + problem
        yield Concern("caution", subject, text, sections.MACHINE)
