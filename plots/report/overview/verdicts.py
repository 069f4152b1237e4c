"""How many claims each run decided, and which."""

from collections import Counter

from plots.model import Results
from plots.report.claims import (
    NO_CLAIMS,
    VERDICTS,
    Claim,
    claim_badges,
    load_claims,
    never_durable,
    thin_evidence,
    unknown_claims,
)
from plots.report.markup import Html, aside, join, left_out, tag
from plots.report.overview.columns import run_columns
from plots.report.overview.concerns import shortened
from plots.units import measurement

MAX_STATEMENTS = 4
MAX_CHARACTERS = 130
_DECIDED = {"not_reproduced": "✗", "reproduced": "✓"}


def verdict_table(results: Results) -> Html:
    """Those that do not hold come first, so that no limit hides one."""
    runs = results.runs
    tallies: list[str] = []
    cells: dict[tuple[str, str], list[str]] = {}
    statements: dict[str, dict[tuple[str, str], Html]] = {verdict: {} for verdict in _DECIDED}
    for run in runs:
        volatile = never_durable(results, run)
        claims = load_claims(run)
        whose = f"{run.name}: " if len(runs) > 1 else ""
        tallies.append(tag("p", whose, _tally(claims)))
        for claim in claims:
            key = (claim["system"], claim["name"])
            row = cells.setdefault(key, [tag("small", "not judged")] * len(runs))
            row[run.position] = _cell(claim, volatile)
            if claim["verdict"] in _DECIDED:
                statements[claim["verdict"]][key] = _statement(claim)
    if not cells:
        return join(unknown_claims(results)) or aside(NO_CLAIMS)
    decided = statements["not_reproduced"] | statements["reproduced"]
    rows = [(statement, cells[key]) for key, statement in decided.items()]
    return join(
        [
            *tallies,
            *unknown_claims(results),
            run_columns(runs, rows[:MAX_STATEMENTS], "statements") if rows else "",
            left_out(len(rows), MAX_STATEMENTS, "decided claim", "see all claims"),
        ],
        "\n",
    )


def _tally(claims: list[Claim]) -> Html:
    counts = Counter(claim["verdict"] for claim in claims)
    once = sum(c["verdict"] == "reproduced" and c.get("repetitions") == 1 for c in claims)
    remarks = {"reproduced": f" ({once} in one repetition)" if once else ""}
    badges = (
        tag(
            "span", f"{words}: {counts[verdict]}{remarks.get(verdict, '')}", class_=f"badge {style}"
        )
        for verdict, (words, style) in VERDICTS.items()
        if counts[verdict]
    )
    return join(badges, " ") or tag("small", "not judged")


def _statement(claim: Claim) -> Html:
    text = shortened(claim["statement"], MAX_CHARACTERS)
    return join([tag("strong", claim["system"]), text], ": ")


def _cell(claim: Claim, volatile_benchmarks: set[str]) -> Html:
    words, style = VERDICTS[claim["verdict"]]
    if claim["verdict"] not in _DECIDED:
        return tag("small", words)
    text = f"{_DECIDED[claim['verdict']]} {measurement(claim['measured'], claim['unit'])}"
    published = f"{words}; published: {measurement(claim['published'], claim['unit'])}"
    mark = tag("span", text, class_=f"badge {style}", title=published)
    parts = [mark, claim_badges(claim, volatile_benchmarks)]
    if caveat := thin_evidence(claim):
        parts.append(tag("small", caveat))
    return join(parts, " ")
