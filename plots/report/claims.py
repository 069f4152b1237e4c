"""The table of published claims, from each run's claims.json."""

import json
from collections.abc import Iterator
from typing import Any

from plots.derived import CLAIMS, list_in, reading_derived, unknown_parts
from plots.model import Results, Run
from plots.report.markup import Html, aside, fidelity_badges, join, table, tag
from plots.units import measurement

Claim = dict[str, Any]

NO_CLAIMS = "None. Claims are judged as a run ends, or by hetbench claims."

# The words of each verdict, and the badge whose colours it borrows.
VERDICTS = {
    "reproduced": ("reproduced", "hardware"),
    "not_reproduced": ("not reproduced", "failed"),
    "inconclusive": ("inconclusive", "modelled"),
    "not_comparable": ("not comparable", "skipped"),
    "needs_hardware": ("needs hardware", "modelled"),
    "not_run": ("not run", "skipped"),
}
_EXPECTATIONS = {"about": "within ±{}", "at_least": "at most {} less", "at_most": "at most {} more"}


def load_claims(run: Run) -> list[Claim]:
    """All of them, or none if one is damaged, since the rest could look like a clean record."""
    if run.claims is None:
        run.claims = []
        with reading_derived(run, CLAIMS) as path:
            if path.exists():
                run.claims = [_checked(c) for c in list_in(json.loads(path.read_bytes()), "claims")]
    return run.claims


def _checked(claim: Claim) -> Claim:
    _row(claim, "", set())  # It uses nearly every field that any part of the report does.
    texts = [claim["system"], claim["name"], claim["statement"], claim.get("command", "")]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("a claim's system, name, statement and command must be text")
    if claim["verdict"] in ("reproduced", "not_reproduced") and claim["measured"] is None:
        raise ValueError("a decided claim has no measured value")
    return claim


def unknown_claims(results: Results) -> list[Html]:
    """Complete only once the claims of every run were loaded."""
    return [aside(sentence) for sentence in unknown_parts(results.runs, CLAIMS)]


def never_durable(results: Results, run: Run) -> set[str]:
    return {name for name, entry in results.benchmarks.items() if entry.never_durable_in(run)}


def claim_badges(claim: Claim, volatile_benchmarks: set[str]) -> Html:
    volatile = not volatile_benchmarks.isdisjoint(claim.get("command", "").split())
    return fidelity_badges(claim["fidelity"], volatile)


def thin_evidence(claim: Claim) -> str:
    """What must be said beside a verdict on a measured value, or nothing."""
    if "repetitions" not in claim:
        return "repetitions not recorded"
    return "one repetition" if claim["repetitions"] == 1 else ""


def claims_section(results: Results) -> Html:
    """A claim has a row for each run that bears on it, or one row if none does."""
    rows: dict[tuple[str, str], list[list[str]]] = {}
    not_run: dict[tuple[str, str], list[str]] = {}
    for run in results.runs:
        volatile = never_durable(results, run)
        for claim in load_claims(run):
            key = (claim["system"], claim["name"])
            bearing = rows.setdefault(key, [])
            if claim["verdict"] == "not_run":
                not_run[key] = _row(claim, "", volatile)
            else:
                bearing.append(_row(claim, run.name if len(results.runs) > 1 else "", volatile))
    if not rows:
        return join(unknown_claims(results)) or aside(NO_CLAIMS)
    shown = [row for key, bearing in rows.items() for row in bearing or [not_run[key]]]
    return join(
        [*unknown_claims(results), table(["Claim", "Published", "Measured", "Verdict"], shown)]
    )


def _row(claim: Claim, run_name: str, volatile_benchmarks: set[str]) -> list[str]:
    source = tag("small", f"{claim['source']}, on {claim['hardware']}")
    about = [join([tag("strong", claim["system"]), f": {claim['statement']}"]), source]
    margin = _EXPECTATIONS[claim["expect"]].format(f"{claim['tolerance'] * 100:g}%")
    published = [measurement(claim["published"], claim["unit"]), tag("small", margin)]
    words, style = VERDICTS[claim["verdict"]]
    verdict = [tag("span", words, class_=f"badge {style}")]
    if run_name:
        verdict.append(tag("small", run_name))
    if "reason" in claim:
        verdict.append(tag("small", claim["reason"]))
    if "command" in claim:
        about.append(tag("small", tag("code", claim["command"])))
    measured: list[str] = []
    if claim["measured"] is not None:
        badges = claim_badges(claim, volatile_benchmarks)
        measured = [measurement(claim["measured"], claim["unit"]), badges]
        measured += [tag("small", line) for line in _support(claim)]
        if caveat := thin_evidence(claim):
            verdict.append(tag("small", caveat))
    return [join(cell, "<br>") for cell in (about, published, measured, verdict)]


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
