"""What whole sweeps showed, under a heading for each benchmark."""

from plots.derived import FINDINGS, unknown_parts
from plots.model import Finding, Results, Run
from plots.partition import grouped
from plots.report.markup import Html, aside, fidelity_badges, join, left_out, tag

MAX_FINDINGS = 100


def findings_section(results: Results) -> Html:
    found = [(run, finding) for run in results.runs for finding in dict.fromkeys(run.findings)]
    parts = [aside(sentence) for sentence in unknown_parts(results.runs, FINDINGS)]
    if not found and not parts:
        return aside("None. Findings, such as cache levels, come from whole sweeps as a run ends.")
    for name, members in grouped(found[:MAX_FINDINGS], lambda pair: pair[1].benchmark).items():
        parts.append(tag("h3", name))
        by_origin = grouped(members, lambda pair: (pair[0], pair[1].fidelity))
        for (run, _), alike in by_origin.items():
            parts += _group(results, run, [finding for _, finding in alike])
    parts.append(left_out(len(found), MAX_FINDINGS, "finding", "findings.json has them all"))
    return join(parts, "\n")


def _group(results: Results, run: Run, findings: list[Finding]) -> list[Html]:
    """Findings of one benchmark, run and fidelity. What could not be decided comes last."""
    name, fidelity, _ = findings[0]
    benchmark = results.benchmarks.get(name)
    badges = fidelity_badges(fidelity, bool(benchmark and benchmark.never_durable_in(run)))
    parts = [tag("p", f"{run.name} " if len(results.runs) > 1 else "", badges)]
    by_need = grouped(findings, lambda finding: "needs hardware" in finding.text.lower())
    decided, undecided = ([tag("li", f.text) for f in by_need[need]] for need in (False, True))
    if decided:
        parts.append(tag("ul", *decided))
    if undecided:
        parts += [aside("Not decided on this machine:"), tag("ul", *undecided, class_="aside")]
    return parts
