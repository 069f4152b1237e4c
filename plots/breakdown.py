"""Where the time of an operation goes: for each case, a bar of its phases' shares."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from .axes import literal
from .data import table_csv
from .labels import (
    backends_text,
    case_caveats,
    case_rank,
    fidelities_text,
    first_values,
    is_worth_stating,
    series_labels,
    varying,
)
from .model import Benchmark, Case, FigureSpec
from .partition import pack
from .render import lay_out
from .rivals import attributed
from .shorten import all_shortened
from .styles import FILLS, Fill, Look, Style
from .summary import summarize
from .units import measurement
from .words import noun

_MOST_BARS = 12
_LONGEST_NAME = 80
_LEAST_SHARE = 0.02  # A phase that reaches this in no bar would be too thin to tell by its fill.
# Three protocols have more phases than there are fills, so each fill comes again, darker.
_FILLS = (*FILLS, *(Look(number, 2).fill for number in range(len(FILLS))))
_OTHERS = "the rest"  # No metric has a space in its name.


@dataclass
class BreakdownChart:
    """Its bars are shares, since one system's operations may take a hundred times another's."""

    benchmark: Benchmark
    spec: FigureSpec
    everything: list[Case]  # All the parts of a split figure take their fills from these.
    cases: list[Case]
    part: int  # It is 0 unless the figure is split.

    @property
    def name(self) -> str:
        return f"{self.benchmark.name}-{self.spec.name}" + (f"-{self.part}" if self.part else "")

    @property
    def title(self) -> str:
        labels = self._labels
        return self.spec.title + (f": {labels[0]} to {labels[-1]}" if self.part else "")

    @property
    def footnote(self) -> str:
        benchmark, params = self.benchmark, first_values(self.cases)
        differing = varying(benchmark, [case.params for case in self.cases])
        fixed = {name: value for name, value in params.items() if name not in differing}
        stated = (
            name
            for name in benchmark.parameters
            if name in fixed and is_worth_stating(benchmark, name, fixed[name])
        )
        conditions = ", ".join(attributed(benchmark, self.cases, fixed, stated))
        rest = [self._words(name) for name in self._peaks if name not in self._fills]
        repetitions = sorted({len(case.lines) for case in self.cases})
        fewest = f"{repetitions[0]} to " if repetitions[1:] else ""
        sentences = [
            "Fidelity: " + fidelities_text(benchmark, self.cases),
            benchmark.name + (f": {conditions}" if conditions else ""),
            f"Medians of {fewest}{repetitions[-1]} repetitions"
            if repetitions != [1]
            else "One repetition",
            "Beside each bar is its whole time",
            f"The rest is {', '.join(rest)}" if rest else "",
            *case_caveats(self.cases),
        ]
        return ". ".join(filter(None, sentences)) + "."

    def figure(self, style: Style) -> Figure:
        lettering = style.ticks
        names = lettering.all_wrapped(all_shortened(self._labels, _LONGEST_NAME), style.width / 3)
        lines = max(name.count("\n") + 1 for name in names)
        style = style._replace(
            plot_height=len(names) * (max(lines, 1.5) + 0.6) * lettering.line_height
        )
        legend = list(map(self._words, self._fills))
        return lay_out(partial(self._draw, names=names, style=style), legend, self.footnote, style)

    def csv(self) -> bytes:
        names = [n for n in self.benchmark.parameters if any(n in c.params for c in self.cases)]
        rows = (
            [
                *(label, case.origin.run.name, *(case.params.get(name, "") for name in names)),
                *(backends_text(case.origin), case.origin.fidelity, case.oversubscribed),
                *(metric, self.benchmark.units[metric], value, self._shares(case)[metric]),
                _whole(self.spec, case),
            ]
            for label, case in zip(self._labels, self.cases, strict=True)
            for metric, value in _parts(self.spec, case).items()
        )
        columns = ["series", "run", *names, "backends", "fidelity", "oversubscribed"]
        return table_csv([*columns, "metric", "unit", "median", "share", "whole"], rows)

    @cached_property
    def _labels(self) -> list[str]:
        labels = series_labels(self.benchmark, self.everything, list(self.benchmark.parameters))
        by_case = dict(zip(self.everything, labels, strict=True))
        return [by_case[case] for case in self.cases]

    def _words(self, metric: str) -> str:
        return noun(metric.removeprefix(self.spec.metric))

    def _shares(self, case: Case) -> dict[str, float]:
        parts = _parts(self.spec, case)
        return {name: value / sum(parts.values()) for name, value in parts.items()}

    @cached_property
    def _peaks(self) -> dict[str, float]:
        """The largest share of each phase that took any time, in the order of their declaration."""
        shares = list(map(self._shares, self.everything))
        names = dict.fromkeys([*self.benchmark.metric_help, *(n for own in shares for n in own)])
        peaks = {name: max(own.get(name, 0) for own in shares) for name in names}
        return {name: peak for name, peak in peaks.items() if peak > 0}

    @cached_property
    def _fills(self) -> dict[str, Fill]:
        largest = sorted(self._peaks, key=lambda name: -self._peaks[name])[: len(_FILLS)]
        own = [n for n in self._peaks if n in largest and self._peaks[n] >= _LEAST_SHARE]
        rest = {_OTHERS: Fill("white", "")} if len(own) < len(self._peaks) else {}
        return dict(zip(own, _FILLS, strict=False)) | rest

    def _draw(self, axes: Axes, names: list[str], style: Style) -> list[Artist]:
        handles: dict[str, Artist] = {}
        for row, case in enumerate(self.cases):
            shares, left = self._shares(case), 0.0
            shares[_OTHERS] = sum(share for n, share in shares.items() if n not in self._fills)
            for name, fill in self._fills.items():
                width = 100 * shares.get(name, 0)
                bar = handles[name] = Rectangle((left, row - 0.36), width, 0.72)
                bar.set(facecolor=fill.colour, hatch=fill.hatch, edgecolor="black", linewidth=0.5)
                if width > 0:
                    axes.add_artist(bar)
                left += width
            unit = self.benchmark.units[next(iter(_parts(self.spec, case)))]
            whole = measurement(_whole(self.spec, case), unit)
            axes.text(102, row, whole, va="center", size=style.ticks.points)
        # The axes reach past 100%, to hold the whole times. They take over half of the width.
        beside = 200 * style.ticks.width("0.000 ms") / style.width
        axes.set_xticks(range(0, 101, 20))
        axes.set(
            xlim=(0, 102 + beside), ylim=(len(names) - 0.5, -0.5), xlabel="Share of the time (%)"
        )
        axes.spines["bottom"].set_bounds(0, 100)
        axes.set_yticks(range(len(names)), list(map(literal, names)))
        axes.tick_params(axis="y", length=0)
        return list(handles.values())


def _parts(spec: FigureSpec, case: Case) -> dict[str, float]:
    names = (name for name in case.metrics if name.startswith(spec.metric))
    return {name: summarize(case.metrics[name]).median for name in names}


def _whole(spec: FigureSpec, case: Case) -> float:
    """The parts' medians may sum to far less, since each repetition stalls in another phase."""
    repetitions = zip(*(case.metrics[name] for name in _parts(spec, case)), strict=False)
    return summarize([sum(parts) for parts in repetitions]).median


def breakdown_charts(benchmark: Benchmark) -> Iterator[BreakdownChart]:
    for spec in benchmark.figures:
        if spec.kind != "stacked":
            continue
        cases = [case for case in benchmark.cases if sum(_parts(spec, case).values()) > 0]
        cases.sort(key=lambda case: case_rank(benchmark, case, benchmark.parameters))
        pages = pack([[case] for case in cases], _MOST_BARS) if cases else []
        for part, page in enumerate(pages, start=1):
            yield BreakdownChart(benchmark, spec, cases, page, part if pages[1:] else 0)
