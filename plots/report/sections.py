"""The places in the page that links lead to."""

from typing import NamedTuple

from ..model import Results
from ..output import file_stem


class Section(NamedTuple):
    title: str
    anchor: str


SUMMARY = Section("Summary", "summary")
COMPARISON = Section("Comparison", "comparison")
VERDICT = Section("Verdict in full", "verdict-in-full")
OUTLIERS = Section("Outliers", "outliers")
FINDINGS = Section("Findings", "findings")
BENCHMARKS = Section("Benchmarks", "benchmarks")
NOTES = Section("Notes", "notes")
CLAIMS = Section("Claims", "claims")
PROBLEMS = Section("Skips and failures", "skips-and-failures")
MACHINE = Section("Machine", "machine")
KEY = Section("Key", "key")
PROVENANCE = Section("Provenance", "provenance")
IN_ORDER = (
    *(SUMMARY, COMPARISON, VERDICT, OUTLIERS, FINDINGS, BENCHMARKS, NOTES, CLAIMS, PROBLEMS),
    *(MACHINE, KEY, PROVENANCE),
)


def benchmark_sections(results: Results) -> dict[str, Section]:
    """Gives each benchmark that has cases an anchor of its own, whatever it is called."""
    taken = {section.anchor for section in IN_ORDER}
    names = sorted(name for name, benchmark in results.benchmarks.items() if benchmark.cases)
    return {name: Section(name, file_stem(name, taken)) for name in names}
