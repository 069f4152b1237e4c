"""What must travel with a figure into a paper. Fidelity and caveats cannot be turned off."""

from collections.abc import Iterable, Iterator
from string import ascii_lowercase

from ..labels import (
    OVERSUBSCRIBED,
    SAMPLING_PARAMETERS,
    fidelity_text,
    first_values,
    is_worth_stating,
    varying,
)
from ..model import Case
from ..partition import grouped
from ..rivals import attributed
from ..units import counted
from .dimensions import METRIC, RUN
from .panel import Panel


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
    essential = [[f"Fidelity: {_origins(panel.cases)}"], _of_baseline(panel), caveats(panel)]
    if brief:
        return essential
    statistics = panel.statistics()
    if panel.baselines:
        scaling = "dividing" if panel.request.invert else "over"
        statistics += f", {scaling} the baseline's median"
    return [*essential, [_conditions(panel)], [statistics], panel.joining()]


def _origins(cases: Iterable[Case]) -> str:
    return ", ".join(sorted({fidelity_text(case.origin) for case in cases}))


def _of_baseline(panel: Panel) -> Iterator[str]:
    if panel.baselines:
        origins = _origins(panel.baselines.values())
        alike = origins == _origins(panel.cases)
        yield f"Baseline: {panel.baseline_name}" + ("" if alike else f", {origins}")


def caveats(panel: Panel) -> Iterator[str]:
    """What a reader could not tell from the marks."""
    cases = [*panel.cases, *panel.baselines.values()]
    if panel.mixes_fidelities:
        yield "Ratios are between different fidelities, and so compare unlike things"
    shown = {panel.selection.parameter, *panel.series_by, *panel.request.baseline}
    differing = varying(panel.benchmark, [case.params for case in cases])
    if hidden := [name for name in differing if name not in {*shown, *SAMPLING_PARAMETERS}]:
        yield f"Cases also differ in {', '.join(hidden)}"
    yield from panel.omissions
    if panel.unmeasured:
        yield f"{counted(panel.unmeasured, 'case')} had skips or failures, which are not drawn"
    if _is_cut_off(panel):
        yield "Some values lie beyond the y axis"
    if any(case.oversubscribed for case in cases):
        yield OVERSUBSCRIBED


def _is_cut_off(panel: Panel) -> bool:
    if panel.y_limits is None:
        return False
    if panel.spec.kind == "timeline":
        summaries = [moment.summary for curve in panel.timelines.values() for moment in curve]
    else:
        summaries = [panel.summary(case) for case in panel.cases]
    return any(not panel.y_limits[0] <= s.median <= panel.y_limits[1] for s in summaries)


def _conditions(panel: Panel) -> str:
    benchmark, params = panel.benchmark, first_values(panel.cases)
    unsaid = {METRIC, panel.request.panel_by, *varying(benchmark, [c.params for c in panel.cases])}
    swept = set(panel.context.parameters) - set(SAMPLING_PARAMETERS)
    names = (
        name
        for name, value in params.items()
        if name not in unsaid
        and (name in swept or (name != RUN and is_worth_stating(benchmark, name, value)))
    )
    conditions = ", ".join(attributed(benchmark, panel.cases, params, names))
    return benchmark.name + (f": {conditions}" if conditions else "")
