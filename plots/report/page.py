"""Gathers what each section shows, and fills the page with it."""

from dataclasses import replace

from ..fleet import run_grid
from ..model import Results
from ..verdict import load_verdicts
from . import sections
from .benchmark import benchmark_view
from .claims import claims_view
from .comparison import Judging, comparison_view
from .findings import findings_view
from .gallery import Gallery
from .machine import machines_of
from .notes import number_notes
from .outliers import outliers_view
from .overview.screen import overview_of
from .problems import problems_view
from .provenance import provenance_of
from .templating import fill
from .verdict import unjudged_fleet, verdict_view


def report_html(everything: Results, judging: Judging | None = None) -> str:
    """With a baseline, that is the first of the runs.

    It is drawn and tabled beside the last run, but its troubles and claims are not reported.
    """
    has_baseline = bool(judging and judging.baseline)
    results = _last_run(everything) if has_baseline else everything
    runs = results.runs
    # These come before the figures, so that a damaged run.json is reported at once.
    machines = machines_of(everything.runs)
    provenance = {run: provenance_of(run, everything.benchmarks) for run in everything.runs}
    baseline = everything.runs[0].name if has_baseline else ""
    comparison = comparison_view(judging, results, baseline) if judging else None

    gallery = Gallery()
    verdicts = load_verdicts(runs)
    verdict_views = [verdict_view(verdict, len(runs) > 1, gallery) for verdict in verdicts.values()]
    grids = ((run, run_grid(results, run)) for run in runs if run not in verdicts)
    benchmark_sections = sections.benchmark_sections(results)
    notes = number_notes(everything.benchmarks[name] for name in benchmark_sections)
    benchmarks = [
        benchmark_view(everything.benchmarks[name], section, notes, gallery)
        for name, section in benchmark_sections.items()
    ]
    # A verdict takes the place of the overview, which could call a failed fleet well.
    only_verdicts = len(verdicts) == len(runs)
    values = {
        "runs": runs,
        "comparison": comparison,
        "verdicts": verdict_views,
        "unjudged_fleets": [unjudged_fleet(grid, run.name) for run, grid in grids if grid],
        "overview": None if only_verdicts else overview_of(results),
        "outliers": outliers_view(results),
        "findings": None if only_verdicts else findings_view(results),
        "benchmarks": benchmarks,
        "benchmark_sections": benchmark_sections,
        "notes": [note for note in notes.values() if note.shared],
        "claims": None if only_verdicts else claims_view(results),
        "problems": problems_view(results),
        "machines": machines,
        "provenance": provenance,
    }
    gallery.draw()
    return fill("page.html", **values)


def _last_run(results: Results) -> Results:
    run = results.runs[-1]
    benchmarks = {
        name: replace(benchmark, cases=[case for case in benchmark.cases if case.origin.run is run])
        for name, benchmark in results.benchmarks.items()
    }
    return Results([run], benchmarks)
