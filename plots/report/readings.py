"""What a verdict measured of each host, GPU and port, as tables in which to find the weakest."""

from statistics import median
from typing import NamedTuple

from ..partition import grouped
from ..places import natural_order
from ..verdict import STATES, Check, Part, Verdict
from .parts import ABSENT, Cell, Heading, Table, capped, sort_value

MAX_ROWS = 1024
_NOUNS = {"host": "host", "gpu": "GPU", "port": "port"}
_BADGES = {"fail": "failed", "warn": "warning", "not checked": "not checked"}


class Readings(NamedTuple):
    noun: str
    table: Table
    omitted: int


def readings_of(verdict: Verdict) -> list[Readings]:
    by_kind = grouped(verdict.checks, lambda check: check.part.kind)
    found = (_readings(noun, by_kind[kind]) for kind, noun in _NOUNS.items())
    return [readings for readings in found if readings]


def _readings(noun: str, checks: list[Check]) -> Readings | None:
    """A check has a column if it gave a number for any part."""
    names = list(dict.fromkeys(c.name for c in checks if sort_value(c.value) is not None))
    if not names:
        return None
    by_part = grouped(checks, lambda check: check.part)
    medians = {
        name: median(values)
        for name, own in grouped(checks, lambda check: check.name).items()
        if (values := [v for check in own if (v := sort_value(check.value)) is not None])
    }

    def urgency(part: Part) -> tuple[int, float]:
        """The gravest part comes first, and then the one that is furthest from the usual."""
        own = by_part[part]
        distances = (
            abs(value / medians[check.name] - 1)
            for check in own
            if (value := sort_value(check.value)) is not None and medians[check.name]
        )
        gravity = min(STATES.index(c.state) if c.state in _BADGES else len(STATES) for c in own)
        return gravity, -max(distances, default=0)

    kept = capped(sorted(by_part, key=urgency), MAX_ROWS)
    rows = []
    for part in sorted(kept.shown, key=lambda p: (natural_order(p.host), natural_order(p.name))):
        # If a check was made twice, as before and after the load, the graver result is shown.
        gravest_last = sorted(by_part[part], key=lambda check: -STATES.index(check.state))
        cells = {check.name: _cell(check) for check in gravest_last}
        rows.append([Cell(str(part)), *(cells.get(name, Cell(ABSENT)) for name in names)])
    return Readings(noun, Table(list(map(Heading, ["Part", *names])), rows), kept.omitted)


def _cell(check: Check) -> Cell:
    badges = [_BADGES[check.state]] if check.state in _BADGES else []
    badges += [check.fidelity] if check.fidelity == "software" else []
    return Cell(check.shown(check.value), sort_value(check.value), badges=badges)
