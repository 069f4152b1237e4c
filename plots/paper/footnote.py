"""What must travel with a figure into a paper. Fidelity and caveats cannot be turned off."""

from collections.abc import Iterable, Iterator
from string import ascii_lowercase

from ..charts import DISTRIBUTION_KINDS
from ..labels import (
    SAMPLING_PARAMETERS,
    case_caveats,
    fidelities_text,
    fidelity_text,
    first_values,
    is_worth_stating,
    varying,
)
from ..model import BENCHMARK, Benchmark, Case
from ..partition import grouped
from ..published import numeric_places
from ..rivals import attributed
from ..units import counted
from .dimensions import METRIC, RUN
from .panel import Panel
from .request import PanelRequest


def panel_mark(index: int) -> str:
    return f"({ascii_lowercase[index]})"


def footnote(panels: list[Panel], brief: bool) -> str:
    """A sentence that is true of only some panels says which."""
    said = [
        (topic, sentence, index)
        for index, panel in enumerate(panels)
        for topic, sentences in enumerate(_topics(panel, brief))
        for sentence in sentences
    ]
    said.sort(key=lambda entry: entry[0])
    parts = []
    for sentence, entries in grouped(said, lambda entry: entry[1]).items():
        marks = [panel_mark(index) for _, _, index in entries if len(entries) < len(panels)]
        parts.append(" ".join([*marks, sentence]))
    return ". ".join(parts) + "."


def _topics(panel: Panel, brief: bool) -> list[Iterable[str]]:
    fidelity = f"Fidelity: {fidelities_text(panel.benchmark, panel.cases)}"
    essential = [[fidelity], _of_baseline(panel), _of_published(panel), caveats(panel)]
    if brief:
        return essential
    statistics = panel.statistics()
    if panel.baselines:
        scaling = "dividing" if panel.request.invert else "over"
        statistics += (
            f", {scaling} the baseline's {'sum' if panel.spec.kind == 'stacked' else 'median'}"
        )
    return [*essential, _conditions(panel), [statistics], panel.joining()]


def origins(cases: Iterable[Case]) -> str:
    return ", ".join(sorted({fidelity_text(case.origin) for case in cases}))


def _of_baseline(panel: Panel) -> Iterator[str]:
    if panel.baselines:
        theirs = origins(panel.baselines.values())
        alike = theirs == origins(panel.cases)
        yield f"Baseline: {panel.baseline_name}" + ("" if alike else f", {theirs}")


def _of_published(panel: Panel) -> Iterator[str]:
    for curve in panel.published:
        subject = "Published" if curve.label == curve.name else f"{curve.name} is as published"
        yield f"{subject}, and not measured here: {curve.source.removesuffix('.')}"


def caveats(panel: Panel) -> Iterator[str]:
    """What a reader could not tell from the marks."""
    cases = [*panel.cases, *panel.baselines.values()]
    if panel.mixes_fidelities:
        yield "Ratios are between different fidelities, and so compare unlike things"
    shown = {panel.selection.parameter, *panel.series_by, *panel.request.baseline}
    differing = varying(panel.benchmark, [case.params for case in cases])
    shown |= {METRIC, *SAMPLING_PARAMETERS}
    if hidden := [name for name in differing if name not in shown]:
        yield f"Cases also differ in {', '.join(hidden)}"
    yield from panel.omissions
    if panel.unmeasured:
        yield f"{counted(panel.unmeasured, 'case')} had skips or failures, which are not drawn"
    if not all(map(panel.x_axis.holds, [*panel.across, *numeric_places(panel.published)])):
        yield "Some values lie beyond the x axis"
    if _is_cut_off(panel):
        yield "Some values lie beyond the y axis"
    yield from case_caveats(cases)


def _is_cut_off(panel: Panel) -> bool:
    if panel.y_axis.limits is None or panel.spec.kind in DISTRIBUTION_KINDS:
        return False
    heights = [s.median for x, s in panel.heights if x is None or panel.x_axis.holds(x)]
    heights += [y for curve in panel.published for _, y in curve.points]
    return not all(map(panel.y_axis.holds, heights))


def _conditions(panel: Panel) -> Iterator[str]:
    return fixed_settings(panel.benchmark, panel.request, panel.cases)


def fixed_settings(benchmark: Benchmark, request: PanelRequest, cases: list[Case]) -> Iterator[str]:
    """A sentence for each of the request's benchmarks, with what its cases have in common."""
    if len(request.benchmarks) == 1:
        yield _fixed(benchmark, request, benchmark.name, cases)
        return
    for name, own in grouped(cases, lambda case: str(case.params[BENCHMARK])).items():
        yield _fixed(benchmark, request, name, own)


def _fixed(benchmark: Benchmark, request: PanelRequest, subject: str, cases: list[Case]) -> str:
    params = first_values(cases)
    unsaid = {METRIC, BENCHMARK, request.panel_by}
    unsaid.update(varying(benchmark, [case.params for case in cases]))
    swept = {*varying(benchmark, [case.params for case in benchmark.cases])}
    swept -= set(SAMPLING_PARAMETERS)
    names = (
        name
        for name, value in params.items()
        if name not in unsaid
        and (name in swept or (name != RUN and is_worth_stating(benchmark, name, value)))
    )
    conditions = ", ".join(attributed(benchmark, cases, params, names))
    return subject + (f": {conditions}" if conditions else "")
