"""What looks wrong, the gravest first."""

from collections.abc import Iterator
from typing import NamedTuple

from plots.derived import OUTLIERS
from plots.model import Case, Results, Run
from plots.outliers import in_order, outlier_name
from plots.partition import grouped
from plots.report.claims import load_claims
from plots.report.markup import Html, join, link, tag
from plots.report.overview.hardware import hosts_of, variants
from plots.units import counted, listed

MAX_CONCERNS = 7
MAX_NAMES = 3
MAX_CHARACTERS = 170  # About two lines. The linked section has the whole text.
_GRAVITIES = ("error", "caution", "remark")  # Each has a class in the style sheet.


class Concern(NamedTuple):
    gravity: str
    subject: str
    text: str
    section: str  # Where the report says more.


def concern_list(results: Results) -> Html:
    found = [(run, concern) for run in results.runs for concern in _concerns(results, run)]
    if not found:
        return tag("p", _all_clear(results.runs))
    sharing = grouped(found, lambda pair: pair[1])
    ordered = sorted(sharing, key=lambda concern: _GRAVITIES.index(concern.gravity))
    items = []
    for concern in ordered[:MAX_CONCERNS]:
        names = [run.name for run, _ in sharing[concern]]
        whose = "every run" if len(names) == len(results.runs) else listed(names, MAX_NAMES)
        where = tag("small", f" ({whose})") if len(results.runs) > 1 else ""
        subject = tag("strong", link(concern.subject, concern.section))
        text = shortened(concern.text, MAX_CHARACTERS)
        items.append(tag("li", subject, where, ": ", text, class_=concern.gravity))
    if rest := grouped(ordered[MAX_CONCERNS:], lambda concern: concern.section):
        links = (link(f"{len(more)} more under {name}", name) for name, more in rest.items())
        items.append(tag("li", "And ", join(links, ", "), "."))
    return tag("ul", join(items, "\n"))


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


def shortened(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _concerns(results: Results, run: Run) -> Iterator[Concern]:
    yield from _unmeasured(run)
    yield from _outliers(results, run)
    yield from _unreadable(run)
    yield from _oversubscription(results, run)
    yield from _of_hosts(run)


def _unmeasured(run: Run) -> Iterator[Concern]:
    section = "Skips and failures"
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
        yield Concern("error", "The run is incomplete", text, "Provenance")


def _unreadable(run: Run) -> Iterator[Concern]:
    load_claims(run)  # They are read only when first needed.
    for name in run.unreadable:
        part = name.removesuffix(".json").capitalize()
        yield Concern("caution", f"{part} are unknown", f"{name} could not be read", part)


def _outliers(results: Results, run: Run) -> Iterator[Concern]:
    if OUTLIERS in run.unreadable:
        return
    cases = (case for benchmark in results.benchmarks.values() for case in benchmark.cases)
    if run.outliers is None and "each" in run.manifest["plan"]:
        text = "outliers.json is missing or older than the records, and --resume writes it again"
        yield Concern("caution", "Outliers are unknown", text, "Provenance")
    elif run.outliers is None and any(c.origin.run is run and _has_place(c) for c in cases):
        text = "outliers.json is missing or older than the records; hetbench show finds them"
        yield Concern("caution", "Outliers are unknown", text, "Provenance")
    findings = {p: text for found in (run.outliers or {}).values() for p, text in found.items()}
    if places := in_order(run, findings):
        first, *others = (outlier_name(run, place) for place in places)
        text = listed([f"{first} ({findings[places[0]]})", *others], MAX_NAMES)
        yield Concern("error", counted(len(places), "outlier"), text, "Outliers")
    if run.not_judged:
        more = len(run.not_judged) - 1
        subject = f"Not judged, for {more + 1} reasons" if more else "Not judged"
        yield Concern("caution", subject, run.not_judged[0], "Outliers")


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
        yield Concern("caution", f"{counted(len(names), 'case')} oversubscribed", text, names[0])


def _of_hosts(run: Run) -> Iterator[Concern]:
    hosts = hosts_of(run)
    uneven = []
    for part in hosts[0].parts if hosts else ():
        usual, _ = variants(hosts, part)[0]
        if odd := [host.name for host in hosts if host.parts[part] != usual]:
            uneven.append(f"{part} on {listed(odd, MAX_NAMES)}")
    if uneven:
        yield Concern("caution", "Hosts differ", "; ".join(uneven), "Machine")
    advised = [(advice, host.name) for host in hosts for advice in host.advice]
    for (subject, problem, remedy), alike in grouped(advised, lambda pair: pair[0]).items():
        names = [name for _, name in alike]
        where = f"On {listed(names, MAX_NAMES)}: " if len(names) < len(hosts) else ""
        whole = f"{where}{problem}; {remedy}"  # Half a remedy could be half a command.
        text = whole if len(whole) <= MAX_CHARACTERS else where + problem
        yield Concern("caution", subject, text, "Machine")
