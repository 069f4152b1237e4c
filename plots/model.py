"""Runs in memory: the declarations, and the records folded into cases."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .places import Items
from .stops import Limited
from .units import Value

FIDELITIES = ("hardware", "software", "modelled")
FIGURE_KINDS = ("line", "bar", "cdf", "scatter", "timeline", "roofline", "trace", "stacked")
DURABLE = "durable"  # The metric that is 1 if acknowledged writes survive power loss.
STORE = "store"  # A case leaves this parameter out at its default, to match runs with no rival.
# Each value of these has parameters of its own, which the cases of the other values lack.
RIVAL_PARAMETERS = (STORE, "protocol", "scheduler")
# A value of one of these is a system under comparison. A case's system is the first that it has.
SYSTEM_PARAMETERS = ("index", "protocol", "scheduler", "policy", "mode", "method", "library", STORE)
# A figure file can tell cases apart by these, as if they were parameters.
RUN, METRIC, BENCHMARK = "run", "metric", "benchmark"

Params = dict[str, Value]


class Parameter(NamedTuple):
    unit: str = "1"
    numeric: bool = False
    help: str = ""
    words: tuple[str, ...] = ()
    path: bool = False
    implied: Value | None = None  # A case that leaves the parameter out has this value.
    order: tuple[str, ...] = ()  # These values come before the others, as a figure file asks.
    default: str = ""  # It is written as on a command line, and is empty if unknown.


class FigureSpec(NamedTuple):
    name: str
    title: str
    kind: str
    metric: str
    x: str  # It names a parameter, or in a scatter a metric.
    log_y: bool = False
    reference: str = ""  # This computed metric is drawn beside each line.


@dataclass
class Benchmark:
    name: str
    summary: str
    parameters: dict[str, Parameter]
    metric_help: dict[str, str]
    headline: list[str]
    figures: list[FigureSpec]
    # Each metric, histogram and timeline has its unit here.
    units: dict[str, str] = field(default_factory=dict)
    better: dict[str, str] = field(default_factory=dict)
    # Labels may leave out a parameter of one of these names, as the back end taken says more.
    backend_kinds: set[str] = field(default_factory=set)
    cases: list[Case] = field(default_factory=list)  # These come from all runs.
    # Each value that is a path has here the short name that labels show.
    file_names: dict[str, str] = field(default_factory=dict)
    implied: Params = field(default_factory=dict)  # A case has these unless it names others.
    # By parameter, the imported runs that lack it, or the benchmarks, if this one joins several.
    lacked_by: dict[str, set[Run | str]] = field(default_factory=dict)
    at_default: Params = field(default_factory=dict)  # Nobody chose these values.

    def lead_with_mean(self, percentile: str) -> None:
        """Prefers the mean to a percentile that is only a few steps of the clock."""
        mean = percentile.rpartition("_")[0] + "_mean"
        if percentile in self.headline:
            place = self.headline.index(percentile)
            if mean not in self.headline[:place]:
                self.headline = [name for name in self.headline if name != mean]
                self.headline.insert(place, mean)
        if percentile.endswith("_p50"):
            self.figures = [
                figure._replace(metric=mean) if figure.metric == percentile else figure
                for figure in self.figures
            ]

    def never_durable_in(self, run: Run) -> bool:
        """Whether every case of the run was measured as not durable."""
        return {case.origin.volatile for case in self.cases if case.origin.run is run} == {True}


class Origin(NamedTuple):
    """What a number was measured on. Numbers of different origins are never pooled."""

    backends: tuple[tuple[str, str], ...]
    fidelity: str
    run: Run
    volatile: bool = False  # Its writes were measured as not durable.


@dataclass(slots=True, eq=False)
class Case:
    """The successful repetitions of one set of parameters."""

    params: Params
    origin: Origin
    metrics: dict[str, list[float]] = field(default_factory=dict)
    lines: list[int] = field(default_factory=list)  # They count from 1 in records.jsonl.
    histograms: tuple[str, ...] = ()
    timelines: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()  # The fingerprints of the files that it read.
    oversubscribed: bool = False
    at_limit: bool = False  # A limit of --until stopped it before its interval was narrow enough.
    hosts: int = 0  # The most that a repetition's ranks were on; 0 if the records do not say.


@dataclass(slots=True)
class Problem:
    """The records of one benchmark that were skipped, or failed, for one reason."""

    status: str
    benchmark: str
    reason: str
    records: int = 0
    cases: dict[tuple[tuple[str, Value], ...], None] = field(default_factory=dict)  # Ordered set.
    log: str = ""


class Finding(NamedTuple):
    benchmark: str
    fidelity: str
    text: str


@dataclass(eq=False)
class Run:
    name: str
    position: int
    directory: Path
    manifest: dict[str, Any]
    planned: int
    until: float | None = None  # With --until, this is the width that was asked for.
    limited: list[Limited] = field(default_factory=list)
    statuses: dict[str, int] = field(default_factory=lambda: {"ok": 0, "skipped": 0, "failed": 0})
    problems: dict[tuple[str, str, str], Problem] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # By benchmark and shared parameters, each place's finding. None if they are not known.
    outliers: dict[tuple[str, Items], dict[Items, str]] | None = None
    exclude: str = ""
    # The outliers that span many hosts, "rail", "split" or "group", and by case each rail's places.
    extents: dict[Items, str] = field(default_factory=dict)
    rails: dict[tuple[str, Items], dict[Items, Items]] = field(default_factory=dict)
    coverage: str = ""  # What was judged. Empty if the file is from before rails were compared.
    not_judged: list[str] = field(default_factory=list)
    doubted: set[tuple[str, Items]] = field(default_factory=set)  # Cases not wholly judged.
    claims: list[dict[str, Any]] | None = None  # None until the report reads them.
    unreadable: list[str] = field(default_factory=list)  # The derived files that are left out.
    line_offsets: list[int] = field(default_factory=list)
    is_rehearsal: bool = False  # Its records only stand for cases that have yet to run.

    @property
    def records(self) -> int:
        return sum(self.statuses.values())

    @property
    def invocations(self) -> list[dict[str, Any]]:
        """The first, and then each resume."""
        return [self.manifest, *self.manifest["resumes"]]

    @property
    def imported(self) -> bool:
        return bool(self.manifest["command"][1:2] == ["import"])

    @property
    def is_trial(self) -> bool:
        command = self.manifest["command"]
        return bool(command[1:2] == ["reproduce"] and "--quick" in command)

    @property
    def incompleteness(self) -> str:
        """A sentence if planned records are missing, else empty."""
        if self.records >= self.planned:
            return ""
        return (
            f"{self.name} is incomplete: it has {self.records:,} of {self.planned:,} planned "
            "records; repeat its command with --resume to finish it"
        )


class Results(NamedTuple):
    runs: list[Run]
    benchmarks: dict[str, Benchmark]
