"""Arranges what `hetbench compare --json` said. Nothing is judged here, so the two always agree."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import reading
from ..labels import value_text, varying
from ..model import Params, Results
from ..partition import grouped
from ..units import counted, measurement, rounded, setting
from .parts import ABSENT, Capped, Cell, Point, capped, excerpt
from .sections import benchmark_sections

MAX_ROWS = 2000  # Of each table.
MAX_OPENING = 4
MAX_CHARACTERS = 170
_VERDICTS = ("worse", "incomparable", "better", "undecided", "equivalent")  # Most pressing first.
_OUTCOMES = ("fail", "inconclusive", "pass")
_GAPS = {
    "lost": "failed or skipped in NEW",
    "only_base": "only in BASE",
    "only_new": "only in NEW",
}

Json = dict[str, Any]


class Judging(NamedTuple):
    """What the run was held against."""

    comparison: Path  # It holds the JSON.
    baseline: Path | None = None
    limits: Path | None = None


class CaseName(NamedTuple):
    benchmark: str
    anchor: str  # It is empty if the benchmark has no section.
    settings: str


class MetricRow(NamedTuple):
    verdict: str
    case: CaseName
    metric: str
    base: Cell
    new: Cell
    ratio: Cell
    remark: str
    counts: bool  # Being undecided, it keeps the comparison from passing.


class LimitRow(NamedTuple):
    met: bool
    case: CaseName
    metric: str
    value: Cell
    bounds: str
    origin: str
    reason: str


class GapRow(NamedTuple):
    kind: str
    case: CaseName
    reason: str


class ComparisonView(NamedTuple):
    outcome: str
    baseline: str  # This or the next may be empty.
    limits_file: str
    failures: list[str]
    unjudged: list[str]
    coverage: list[str]
    gravest: list[Point]
    others: int  # So many more reasons to fail have no room among `gravest`.
    tally: list[tuple[str, int]]
    flags: dict[str, list[tuple[str, int]]]  # Each benchmark has the counts that call for a look.
    changed: Capped[MetricRow]
    undecided: Capped[MetricRow]
    equivalent: Capped[MetricRow]
    informative: Capped[MetricRow]
    unmet: Capped[LimitRow]
    met: Capped[LimitRow]
    gaps: Capped[GapRow]
    environment: list[list[str]]
    drift: list[list[Cell]]
    notes: list[str]
    margin: float
    confidence: float


def comparison_view(judging: Judging, results: Results, baseline: str) -> ComparisonView:
    """`results` holds only the run that was judged, and `baseline` is the other's name, if any."""
    with reading(judging.comparison, "use the hetbench program's --baseline or --limits"):
        stored = json.loads(judging.comparison.read_bytes())
        if stored["outcome"] not in _OUTCOMES:
            raise ValueError(f"{stored['outcome']!r} is no outcome")
        return _view(stored, results, baseline, judging.limits.name if judging.limits else "")


def _view(stored: Json, results: Results, baseline: str, limits_file: str) -> ComparisonView:
    names = _CaseNames(stored, results)
    rows = [_metric_row(row, names) for row in sorted(stored["rows"], key=_urgency)]
    limits = [_limit_row(check, names) for check in stored["limits"]]
    gaps = [
        GapRow(kind, names.of(gap), gap.get("reason", ""))
        for key, kind in _GAPS.items()
        for gap in stored[key]
    ]
    undecided = [row for row in rows if row.verdict == "undecided"]
    informative = [row for row in undecided if not row.counts]
    judged = [row for row in rows if row.verdict != "undecided" or row.counts]
    gravest, others = _gravest(rows, limits, gaps)
    return ComparisonView(
        outcome=stored["outcome"],
        baseline=baseline,
        limits_file=limits_file,
        failures=stored["failures"],
        # With --strict, what was not judged is among the failures.
        unjudged=[phrase for phrase in stored["unjudged"] if phrase not in stored["failures"]],
        coverage=_coverage(stored, results, bool(baseline)),
        gravest=gravest,
        others=others,
        tally=list(Counter(row.verdict for row in judged).items()),
        flags=_flags(judged, limits),
        changed=capped([row for row in rows if row.verdict in _VERDICTS[:3]], MAX_ROWS),
        undecided=capped([row for row in undecided if row.counts], MAX_ROWS),
        equivalent=capped([row for row in rows if row.verdict == "equivalent"], MAX_ROWS),
        informative=capped(informative, MAX_ROWS),
        unmet=capped([row for row in limits if not row.met], MAX_ROWS),
        met=capped([row for row in limits if row.met], MAX_ROWS),
        gaps=capped(gaps, MAX_ROWS),
        environment=[
            [change[key] for key in ("subject", "base", "new", "hosts")]
            for change in stored["environment"]
        ],
        drift=list(map(_drift_row, stored["drift"])),
        notes=stored["notes"],
        margin=float(stored["margin"]),
        confidence=float(stored["confidence"]),
    )


class _CaseNames:
    """Names a case by the parameters that differ among its benchmark's cases in the comparison."""

    def __init__(self, stored: Json, results: Results) -> None:
        self._benchmarks = results.benchmarks
        self._sections = benchmark_sections(results)
        entries = (entry for key in ("rows", "limits", *_GAPS) for entry in stored[key])
        self._differing: dict[str, list[str]] = {}
        for name, own in grouped(entries, lambda entry: str(entry["benchmark"])).items():
            if benchmark := self._benchmarks.get(name):
                # A limit that matches no case has no parameters.
                settings = [self._params(entry) for entry in own if entry["params"]]
                if not stored["rows"]:  # Limits may pick one of many cases.
                    settings += [case.params for case in benchmark.cases]
                self._differing[name] = varying(benchmark, settings)

    def _params(self, entry: Json) -> Params:
        params: Params = entry["params"]
        return params and self._benchmarks[entry["benchmark"]].implied | params

    def of(self, entry: Json) -> CaseName:
        name = entry["benchmark"]
        if benchmark := self._benchmarks.get(name):
            params = self._params(entry)
            texts = {
                n: value_text(benchmark, n, params[n]) for n in self._differing[name] if n in params
            }
        else:
            texts = {n: setting(value, "1") for n, value in entry["params"].items()}
        anchor = self._sections[name].anchor if name in self._sections else ""
        return CaseName(name, anchor, ", ".join(f"{n}={text}" for n, text in texts.items()))


def _urgency(row: Json) -> tuple[int, float]:
    ratio = row["ratio"]
    size = abs(math.log(ratio)) if ratio and ratio > 0 else math.inf
    return _VERDICTS.index(row["verdict"]), -size


def _metric_row(row: Json, names: _CaseNames) -> MetricRow:
    def side(own: Json, other: Json, unit: str) -> Cell:
        backends = own["backends"].values() if own["backends"] != other["backends"] else ()
        shown = own is row["new"] or own["fidelity"] != other["fidelity"]
        value, badges = own["median"], [own["fidelity"]] if shown else []
        return Cell(measurement(value, unit), value, ", ".join(backends), unit, badges)

    ratio = Cell(ABSENT)
    if row["ratio"] is not None:
        ends = ["∞" if end is None else rounded(end) for end in row["interval"] or ()]
        ratio = Cell(f"×{rounded(row['ratio'])}", row["ratio"], f"[{', '.join(ends)}]" * bool(ends))
    return MetricRow(
        row["verdict"],
        names.of(row),
        row["metric"],
        side(row["base"], row["new"], row["base"]["unit"]),
        side(row["new"], row["base"], row["unit"]),
        ratio,
        row.get("remark", ""),
        row["open"],
    )


def _limit_row(check: Json, names: _CaseNames) -> LimitRow:
    value = Cell(ABSENT)
    if check["value"] is not None:
        value = Cell(check["measured"], check["value"], "", check["unit"], [check["fidelity"]])
    return LimitRow(
        check["met"],
        names.of(check),
        check["metric"],
        value,
        check["limit"],
        check["origin"],
        check.get("reason", ""),
    )


def _drift_row(load: Json) -> list[Cell]:
    base, new = (load[side]["median"] for side in ("base", "new"))
    times = [Cell(measurement(seconds, "s"), seconds) for seconds in (base, new)]
    return [Cell(load["load"]), *times, Cell(f"×{rounded(load['ratio'])}", load["ratio"])]


def _coverage(stored: Json, results: Results, has_baseline: bool) -> list[str]:
    """Says how much of the run the verdict speaks for, since a pass says nothing of the rest."""

    def cases(entries: list[Json]) -> int:
        return len({(entry["benchmark"], frozenset(entry["params"].items())) for entry in entries})

    measured = counted(sum(len(b.cases) for b in results.benchmarks.values()), "measured case")
    sentences = []
    if has_baseline:
        sentences.append(
            f"Compared {counted(len(stored['rows']), 'metric')} in {cases(stored['rows']):,} of "
            f"{measured}, with a margin of {stored['margin'] * 100:g}%."
        )
    if checks := stored["limits"]:
        held = cases([check for check in checks if check["value"] is not None])
        met = sum(check["met"] for check in checks)
        sentences.append(
            f"Met {met:,} of {counted(len(checks), 'limit check')}, on {held:,} of {measured}."
        )
    return sentences


def _gravest(
    rows: list[MetricRow], limits: list[LimitRow], gaps: list[GapRow]
) -> tuple[list[Point], int]:
    """Returns the reasons to fail, each kind in turn so that none hides another, and a count."""

    def point(case: CaseName, text: str) -> Point:
        subject = " ".join(filter(None, [case.benchmark, case.settings]))
        return Point("error", excerpt(subject, MAX_CHARACTERS), excerpt(text, MAX_CHARACTERS))

    def unmet(row: LimitRow) -> str:
        value = "" if row.value.value is None else f" is {row.value.text}"
        return f"{row.metric}{value}: {row.reason}; the limit is {row.bounds}"

    def changed(row: MetricRow) -> str:
        return f"{row.metric} is {row.verdict}, from {row.base.text} to {row.new.text}"

    kinds = [
        [point(row.case, unmet(row)) for row in limits if not row.met],
        [point(gap.case, gap.reason or gap.kind) for gap in gaps if gap.kind == _GAPS["lost"]],
        [point(row.case, changed(row)) for row in rows if row.verdict == "worse"],
        [point(row.case, changed(row)) for row in rows if row.verdict == "incomparable"],
    ]
    in_turn = [kind[i] for i in range(MAX_OPENING) for kind in kinds if i < len(kind)]
    shown = in_turn[:MAX_OPENING]
    return shown, sum(map(len, kinds)) - len(shown)


def _flags(rows: list[MetricRow], limits: list[LimitRow]) -> dict[str, list[tuple[str, int]]]:
    words = [(row.case.benchmark, "not met") for row in limits if not row.met]
    words += [(row.case.benchmark, row.verdict) for row in rows if row.verdict in _VERDICTS[:3]]
    return {
        name: list(Counter(word for _, word in own).items())
        for name, own in grouped(words, lambda pair: pair[0]).items()
    }
