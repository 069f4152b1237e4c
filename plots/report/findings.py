"""What whole sweeps showed."""

from typing import NamedTuple

from ..derived import FINDINGS, unknown_parts
from ..model import Results
from ..partition import grouped
from .parts import capped, fidelity_badges
from .sections import benchmark_sections

MAX_FINDINGS = 100


class FindingRow(NamedTuple):
    benchmark: str
    anchor: str  # It is empty if the benchmark has no section.
    run: str  # It is empty if the report has only one.
    badges: list[str]
    texts: list[str]


class FindingsView(NamedTuple):
    unknown: list[str]
    decided: list[FindingRow]
    undecided: list[FindingRow]
    omitted: int


def findings_view(results: Results) -> FindingsView:
    """The findings of one benchmark, run and fidelity share a row."""
    found = [(run, finding) for run in results.runs for finding in dict.fromkeys(run.findings)]
    kept = capped(sorted(found, key=lambda pair: pair[1].benchmark), MAX_FINDINGS)
    sections = benchmark_sections(results)
    view = FindingsView(unknown_parts(results.runs, FINDINGS), [], [], kept.omitted)
    for (run, name, fidelity, undecided), alike in grouped(
        kept.shown, lambda pair: (pair[0], *pair[1][:2], "needs hardware" in pair[1].text.lower())
    ).items():
        volatile = name in sections and results.benchmarks[name].never_durable_in(run)
        row = FindingRow(
            name,
            sections[name].anchor if name in sections else "",
            run.name if len(results.runs) > 1 else "",
            fidelity_badges(fidelity, volatile),
            [finding.text for _, finding in alike],
        )
        (view.undecided if undecided else view.decided).append(row)
    return view
