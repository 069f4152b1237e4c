"""Heat maps of a verdict: one of hosts by devices for each rate that it judged."""

import statistics
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .data import table_csv
from .fleet import column_of
from .heatmap import Layout, Patch
from .heatmap_marks import draw_layout, layout_height, merging_note
from .labels import heading
from .places import natural_order
from .render import lay_out
from .styles import Style
from .units import counted, listed, measurement
from .verdict import Check, Verdict

MAX_NAMED = 8
_RATES = ("B/s", "op/s", "FLOP/s")
_MARKS = {"fail": "failed", "warn": "warning", "not checked": "not checked"}


@dataclass
class VerdictMap:
    verdict: Verdict
    checks: list[Check]  # They have one name, and one kind of part.
    several_runs: bool

    @property
    def name(self) -> str:
        run = f"-{self.verdict.name}" if self.several_runs else ""
        return f"verdict{run}-{self.checks[0].name}"

    @property
    def title(self) -> str:
        by = {"port": "host and rail", "gpu": "host and GPU"}.get(self.checks[0].part.kind, "host")
        return f"{heading(self.checks[0].name)} by {by}"

    @cached_property
    def measured(self) -> list[Check]:
        return [check for check in self.checks if _rate(check) is not None]

    @cached_property
    def typical(self) -> float:
        """A dead part is no standard, even if most are dead."""
        return statistics.median([rate for c in self.measured if (rate := _rate(c))] or [0.0])

    def _ratio(self, check: Check) -> float | None:
        rate = _rate(check)
        return rate and rate / self.typical

    @cached_property
    def findings(self) -> list[Check]:
        return [found for found in self.verdict.findings if found.name == self.checks[0].name]

    @cached_property
    def layout(self) -> Layout:
        patches = [
            Patch(c.part.host, column_of(c.part).label, self._ratio(c), _MARKS.get(c.state, ""))
            for c in self.checks
        ]
        first = self.checks[0]
        return Layout(
            rows=sorted({*self.verdict.hosts, *(p.row for p in patches)}, key=natural_order),
            columns=sorted({patch.column for patch in patches}, key=natural_order),
            patches=patches,
            metric=first.name,
            better="higher",
            across={"port": "Rail", "gpu": "GPU"}.get(first.part.kind, ""),
            named={found.part.host for found in self.findings},
            named_as="host with a finding",
        )

    @property
    def footnote(self) -> str:
        found = listed((str(finding.part) for finding in self.findings), MAX_NAMED)
        sentences = [f"Findings: {found or 'none'}"]
        if alike := sum(check.state == "alike" for check in self.checks):
            sentences.append(f"Alike, level not judged: {counted(alike, 'part')}")
        sentences.append("Fidelity: " + ", ".join(sorted({c.fidelity for c in self.measured})))
        sentences += [f"Run {self.verdict.name}"] if self.several_runs else []
        sentences.append(f"The median cell is {measurement(self.typical, self.measured[0].unit)}")
        return ". ".join(sentences) + "." + merging_note(self.layout)

    def figure(self, style: Style) -> Figure:
        style = style._replace(plot_height=layout_height(self.layout, style))
        labels: list[str] = []

        def draw(axes: Axes) -> list[Artist]:
            legend = draw_layout(axes, self.layout, style)
            labels.extend(legend)
            return list(legend.values())

        return lay_out(draw, labels, self.footnote, style)

    def csv(self) -> bytes:
        head = ["run", "check", "host", "part", "index", "fidelity", "unit"]
        rows = (
            [
                *(self.verdict.name, c.name, c.part.host, c.part.name),
                *(c.part.number if c.part.number >= 0 else None, c.fidelity, c.unit),
                *(c.value, c.expected, self._ratio(c), c.state),
            ]
            for c in self.checks
        )
        return table_csv([*head, "value", "expected", "ratio", "status"], rows)


def _rate(check: Check) -> float | None:
    return check.value if isinstance(check.value, float) and check.unit in _RATES else None


def verdict_maps(verdict: Verdict, several_runs: bool) -> list[VerdictMap]:
    """Those with findings come first."""
    groups: dict[tuple[str, str], list[Check]] = defaultdict(list)
    for check in verdict.checks:
        if check.part.host and check.part.kind in ("port", "gpu", "host"):
            groups[check.name, check.part.kind].append(check)
    maps = [VerdictMap(verdict, checks, several_runs) for checks in groups.values()]
    return sorted((m for m in maps if m.measured), key=lambda m: not m.findings)
