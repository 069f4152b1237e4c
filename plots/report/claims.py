"""The published claims, from each run's claims.json."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..derived import CLAIMS, list_in, reading_derived, unknown_parts
from ..model import FIDELITIES, Results, Run
from ..units import measurement
from .parts import Cell, fidelity_badges

Claim = dict[str, Any]

# The words of each verdict, and the colours of its badge.
VERDICTS = {
    "reproduced": ("reproduced", "good"),
    "not_reproduced": ("not reproduced", "bad"),
    "inconclusive": ("inconclusive", "doubtful"),
    "not_comparable": ("not comparable", "neutral"),
    "needs_hardware": ("needs hardware", "doubtful"),
    "not_run": ("not run", "neutral"),
}
_EXPECTATIONS = {"about": "within ±{}", "at_least": "at most {} less", "at_most": "at most {} more"}


class ClaimRow(NamedTuple):
    system: str
    statement: str
    source: str
    command: str
    published: Cell
    measured: Cell
    support: list[str]
    verdict: str
    tone: str
    remarks: list[str]


class ClaimsView(NamedTuple):
    unknown: list[str]
    judged: list[ClaimRow]
    not_run: list[ClaimRow]


def load_claims(run: Run) -> list[Claim]:
    """All of them, or none if one is damaged, since the rest could look like a clean record."""
    if run.claims is None:
        run.claims = []
        with reading_derived(run, CLAIMS) as path:
            if path.exists():
                run.claims = [_checked(c) for c in list_in(json.loads(path.read_bytes()), "claims")]
    return run.claims


def _checked(claim: Claim) -> Claim:
    claim_row(claim, set())  # It uses nearly every field that any part of the report does.
    texts = [claim[key] for key in ("system", "name", "statement")]
    texts += [claim.get(key, "") for key in ("command", "reason")]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("a claim's system, name, statement, command and reason must be text")
    if claim["measured"] is not None and claim["fidelity"] not in FIDELITIES:
        raise ValueError(f"{claim['fidelity']!r} is no fidelity")
    if claim["verdict"] in ("reproduced", "not_reproduced") and claim["measured"] is None:
        raise ValueError("a decided claim has no measured value")
    return claim


def never_durable(results: Results, run: Run) -> set[str]:
    return {name for name, entry in results.benchmarks.items() if entry.never_durable_in(run)}


def thin_evidence(claim: Claim) -> str:
    """What must be said beside a verdict on a measured value, or nothing."""
    if "repetitions" not in claim:
        return "repetitions not recorded"
    return "one repetition" if claim["repetitions"] == 1 else ""


def claims_view(results: Results) -> ClaimsView:
    """A claim has a row for each run that bears on it, or one row if none does."""
    rows: dict[tuple[str, str], list[ClaimRow]] = {}
    not_run: dict[tuple[str, str], ClaimRow] = {}
    for run in results.runs:
        volatile = never_durable(results, run)
        for claim in load_claims(run):
            key = (claim["system"], claim["name"])
            bearing = rows.setdefault(key, [])
            if claim["verdict"] == "not_run":
                not_run[key] = claim_row(claim, volatile)
            else:
                bearing.append(claim_row(claim, volatile, run.name * (len(results.runs) > 1)))
    return ClaimsView(
        unknown_parts(results.runs, CLAIMS),
        [row for bearing in sorted(rows.values(), key=_urgency) for row in bearing],
        [row for key, row in not_run.items() if not rows[key]],
    )


def _urgency(rows: list[ClaimRow]) -> list[bool]:
    """Claims that do not hold come first, and then those that do."""
    verdicts = {row.verdict for row in rows}
    return [words not in verdicts for words in ("not reproduced", "reproduced")]


def claim_row(claim: Claim, volatile_benchmarks: set[str], run_name: str = "") -> ClaimRow:
    unit, value, command = claim["unit"], claim["measured"], claim.get("command", "")
    margin = _EXPECTATIONS[claim["expect"]].format(f"{claim['tolerance'] * 100:g}%")
    measured, support, remarks = Cell(""), [], [run_name, claim.get("reason", "")]
    if value is not None:
        volatile = not volatile_benchmarks.isdisjoint(command.split())
        badges = fidelity_badges(claim["fidelity"], volatile)
        measured = Cell(measurement(value, unit), value, unit=unit, badges=badges)
        support = list(_support(claim))
        remarks.append(thin_evidence(claim))
    return ClaimRow(
        claim["system"],
        claim["statement"],
        f"{claim['source']}, on {claim['hardware']}",
        command,
        Cell(measurement(claim["published"], unit), claim["published"], margin, unit),
        measured,
        support,
        *VERDICTS[claim["verdict"]],
        list(filter(None, remarks)),
    )


def _support(claim: Claim) -> Iterator[str]:
    """The spread of the repetitions, and what each control gives in the claim's place."""
    unit = claim["unit"]
    if claim.get("repetitions", 0) > 1:
        low, high = (
            "no bound" if end is None else measurement(end, unit) for end in claim["spread"]
        )
        yield f"{low} to {high} in {claim['repetitions']} repetitions"
    for control in claim.get("controls", []):
        if control["measured"] is not None:
            yield f"{control['name']} gives {measurement(control['measured'], unit)}"
