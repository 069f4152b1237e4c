"""A fleet's verdict: the screen that the report opens with, and the section with its details."""

from typing import NamedTuple

from ..fleet import Grid, verdict_grid
from ..units import counted, listed
from ..verdict import Check, Coverage, Verdict
from ..verdict_maps import verdict_maps
from .fleet_grid import GridView, grid_view
from .gallery import Gallery, Picture
from .parts import Capped, Cell, Point, capped, excerpt, sort_value
from .readings import Readings, readings_of

MAX_OPENING = 5  # Findings and gaps on the first screen.
MAX_CHARACTERS = 240
MAX_DRAINED = 64
MAX_FINDINGS = 2000
MAX_HOST_NAMES = 4
MAX_MAPS = 8


class FindingRow(NamedTuple):
    check: Check
    hosts: str
    value: Cell
    expected: Cell


class VerdictView(NamedTuple):
    verdict: Verdict
    run: str  # It is empty if the report has only one.
    headline: str
    grid: GridView
    drain: str  # It is empty if there are none, or too many to copy from the page.
    gravest: list[Point]
    others: str  # This counts what `gravest` has no room for.
    findings: Capped[FindingRow]
    pictures: Capped[Picture]
    readings: list[Readings]


class UnjudgedFleet(NamedTuple):
    """A run of many hosts that has no verdict."""

    run: str
    hosts: int
    bad_hosts: int
    grid: GridView


def verdict_view(verdict: Verdict, several_runs: bool, gallery: Gallery) -> VerdictView:
    findings = capped(verdict.findings, MAX_FINDINGS)
    maps = capped(verdict_maps(verdict, several_runs), MAX_MAPS)
    return VerdictView(
        verdict,
        verdict.name if several_runs else "",
        _headline(verdict),
        grid_view(verdict_grid(verdict)),
        ",".join(verdict.drain) if len(verdict.drain) <= MAX_DRAINED else "",
        *_gravest(verdict),
        Capped(list(map(_row, findings.shown)), findings.omitted),
        gallery.add(maps.shown, maps.omitted),
        readings_of(verdict),
    )


def unjudged_fleet(grid: Grid, name: str) -> UnjudgedFleet:
    bad = {host for (host, _), square in grid.squares.items() if square.state == "fail"}
    return UnjudgedFleet(name, len(grid.hosts), len(bad), grid_view(grid))


def _headline(verdict: Verdict) -> str:
    failures = sum(finding.state == "fail" for finding in verdict.findings)
    warnings = len(verdict.findings) - failures
    missing = sum(row.missing for row in verdict.coverage)
    counts = [counted(failures, "failure"), counted(warnings, "warning")]
    counts += [f"{counted(missing, 'required check')} not made"] if missing else []
    strict = " With --strict, warnings fail." if verdict.strict and warnings else ""
    return f"{counted(len(verdict.hosts), 'host')}: {', '.join(counts)}.{strict}"


def _gravest(verdict: Verdict) -> tuple[list[Point], str]:
    """Findings come first, but one place is kept for what was not checked."""
    gaps = [_gap(row) for row in verdict.coverage if row.missing]
    shown = verdict.findings[: MAX_OPENING - bool(gaps)]
    room = MAX_OPENING - len(shown)
    rest = [
        (len(verdict.findings) - len(shown), "more finding"),
        (len(gaps) - room, "more incomplete check"),
    ]
    others = " and ".join(counted(count, noun) for count, noun in rest if count > 0)
    return [*map(_finding, shown), *gaps[:room]], others


def _point(gravity: str, *texts: str) -> Point:
    return Point(gravity, *(excerpt(text, MAX_CHARACTERS) for text in texts))


def _finding(finding: Check) -> Point:
    gravity = "error" if finding.state == "fail" else "caution"
    return _point(gravity, f"{finding.part}, {finding.name}", finding.summary, finding.remedy)


def _gap(row: Coverage) -> Point:
    subject = f"{row.check} is not checked for {counted(row.missing, 'part')}"
    return _point("remark", subject, row.reason, row.remedy)


def _row(found: Check) -> FindingRow:
    value, expected = (
        Cell(found.shown(figure), sort_value(figure), unit=found.unit)
        for figure in (found.value, found.expected)
    )
    return FindingRow(
        found,
        listed(found.hosts, MAX_HOST_NAMES),
        value._replace(badges=[found.fidelity]),
        expected._replace(detail=found.origin),
    )
