"""How many claims each run decided, and which."""

from collections import Counter
from typing import NamedTuple

from ...derived import CLAIMS, unknown_parts
from ...model import Results
from ..claims import VERDICTS, Claim, ClaimRow, claim_row, load_claims, never_durable, thin_evidence
from ..parts import Capped, capped, excerpt

MAX_STATEMENTS = 4
MAX_CHARACTERS = 130
_DECIDED = {"not_reproduced": "✗", "reproduced": "✓"}


class Outcome(NamedTuple):
    """What one run made of a claim."""

    row: ClaimRow
    sign: str  # It is empty unless the claim was decided.
    caveat: str


class Statement(NamedTuple):
    system: str
    text: str
    outcomes: list[Outcome | None]  # A run that did not judge the claim has None.


class DecidedClaims(NamedTuple):
    tallies: list[list[tuple[str, str]]]  # Each run has badges, as their words and tones.
    unknown: list[str]
    statements: Capped[Statement]


def decided_claims(results: Results) -> DecidedClaims:
    """Those that do not hold come first, so that no limit hides one."""
    runs = results.runs
    outcomes: dict[tuple[str, str], list[Outcome | None]] = {}
    texts: dict[str, dict[tuple[str, str], str]] = {verdict: {} for verdict in _DECIDED}
    for column, run in enumerate(runs):
        volatile = never_durable(results, run)
        for claim in load_claims(run):
            key, sign = (claim["system"], claim["name"]), _DECIDED.get(claim["verdict"], "")
            outcome = Outcome(claim_row(claim, volatile), sign, thin_evidence(claim))
            outcomes.setdefault(key, [None] * len(runs))[column] = outcome
            if sign:
                texts[claim["verdict"]][key] = excerpt(claim["statement"], MAX_CHARACTERS)
    decided = texts["not_reproduced"] | texts["reproduced"]
    statements = [Statement(key[0], text, outcomes[key]) for key, text in decided.items()]
    return DecidedClaims(
        [_tally(load_claims(run)) for run in runs],
        unknown_parts(runs, CLAIMS),
        capped(statements, MAX_STATEMENTS),
    )


def _tally(claims: list[Claim]) -> list[tuple[str, str]]:
    counts = Counter(claim["verdict"] for claim in claims)
    once = sum(c["verdict"] == "reproduced" and c.get("repetitions") == 1 for c in claims)
    remarks = {"reproduced": f" ({once} in one repetition)" if once else ""}
    return [
        (f"{words}: {counts[verdict]}{remarks.get(verdict, '')}", tone)
        for verdict, (words, tone) in VERDICTS.items()
        if counts[verdict]
    ]
