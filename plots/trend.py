"""Each case over many runs, in order of date."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .axes import characters_across, literal, log_limits, measurement_axis, minor_ticks
from .data import durable_cell, durable_column, table_csv
from .errors import reading
from .labels import (
    assignments,
    backends_text,
    case_caveats,
    case_rank,
    fidelity_text,
    heading,
    is_worth_stating,
    series_labels,
    varying,
)
from .marks import draw_intervals, plot_with_pen
from .model import Benchmark, Case, Results, Run
from .omissions import unmeasured_cases, without
from .partition import grouped, split
from .render import lay_out
from .selection import headline_metrics
from .shorten import LONGEST_TICK, all_shortened
from .styles import PENS, Style
from .summary import Summary, summarize
from .units import counted, listed

# Where `--each` put a case. A line stands for all of these, as a thousand cannot be read.
_PLACES = ("host", "peer")
_MAX_MARKERS = 40
_MAX_NAMES = 3


class Dated(NamedTuple):
    run: Run
    started: str
    commit: str


Line = dict[Run, list[Case]]  # One case in each run, or with `--each` one for each host.


@dataclass
class TrendChart:
    benchmark: Benchmark
    metric: str
    runs: list[Dated]
    lines: list[Line]
    suffix: str

    @property
    def name(self) -> str:
        return f"{self.benchmark.name}-trend{self.suffix}"

    @property
    def title(self) -> str:
        return f"{heading(self.metric)} over {counted(len(self.runs), 'run')}"

    @cached_property
    def examples(self) -> list[Case]:
        """A case of each line, without its run and place."""
        cases = (next(iter(line.values()))[0] for line in self.lines)
        return [
            Case(
                {name: value for name, value in case.params.items() if name not in _PLACES},
                case.origin._replace(run=self.runs[0].run),
            )
            for case in cases
        ]

    @cached_property
    def labels(self) -> list[str]:
        return series_labels(self.benchmark, self.examples, list(self.benchmark.parameters))

    def point(self, cases: list[Case]) -> Summary:
        summaries = [summarize(case.metrics[self.metric]) for case in cases]
        if len(cases) == 1:
            return summaries[0]
        medians = [summary.median for summary in summaries]
        return Summary(summarize(medians).median, min(medians), max(medians), len(cases))

    def figure(self, style: Style) -> Figure:
        return lay_out(lambda axes: self._draw(axes, style), self.labels, self.footnote, style)

    def csv(self) -> bytes:
        cases = [case for line in self.lines for members in line.values() for case in members]
        names = [n for n in self.benchmark.parameters if any(n in case.params for case in cases)]
        columns = ["series", "run", "started", "commit", "benchmark", *names, "backends"]
        columns += ["fidelity", *durable_column(self.benchmark)]
        columns += ["metric", "unit", "median", "low", "high", "interval"]
        return table_csv([*columns, "repetitions"], self._csv_rows(names))

    def _csv_rows(self, names: list[str]) -> Iterator[list[object]]:
        for label, line in zip(self.labels, self.lines, strict=True):
            for run, started, commit in self.runs:
                for case in line.get(run, ()):
                    summary = self.point([case])
                    yield [
                        *(label, run.name, started, commit, self.benchmark.name),
                        *(case.params.get(name) for name in names),
                        *(backends_text(case.origin), case.origin.fidelity),
                        *durable_cell(self.benchmark, case),
                        *(self.metric, self.benchmark.units[self.metric], summary.median),
                        *((summary.low, summary.high) if summary.interval else (None, None)),
                        *(summary.interval, summary.repetitions),
                    ]

    def _new_builds(self) -> list[float]:
        neighbours = enumerate(pairwise(self.runs))
        return [place + 0.5 for place, (old, new) in neighbours if old.commit != new.commit]

    def _runs_with_new_inputs(self) -> list[str]:
        """A run that recorded no fingerprints, as an import, is not known to differ."""
        changed: set[Run] = set()
        for line in self.lines:
            read = (
                (run, {fingerprint for case in line.get(run, ()) for fingerprint in case.inputs})
                for run, _, _ in self.runs
            )
            known = [(run, inputs) for run, inputs in read if inputs]
            changed.update(run for (_, old), (run, new) in pairwise(known) if old != new)
        return [dated.run.name for dated in self.runs if dated.run in changed]

    def _draw(self, axes: Axes, style: Style) -> list[Artist]:
        handles: list[Artist] = []
        drawn: list[Summary] = []
        for line, pen in zip(self.lines, PENS, strict=False):
            points = {i: self.point(line[d.run]) for i, d in enumerate(self.runs) if d.run in line}
            places = range(len(self.runs))
            # A run that lacks the case breaks the line.
            medians = [points[i].median if i in points else math.nan for i in places]
            handle = plot_with_pen(axes, places, medians, pen)
            if len(self.runs) > _MAX_MARKERS:
                handle.set_markersize(1.5)
            draw_intervals(axes, list(points), list(points.values()), pen.colour)
            handles.append(handle)
            drawn += points.values()
        for place in self._new_builds():
            axes.axvline(place, color="#999999", linewidth=0.5, linestyle=":", zorder=1)
        self._date_axis(axes, style)
        low, high = min(point.low for point in drawn), max(point.high for point in drawn)
        # Logarithmic, so that the same share of change looks the same on every line.
        axes.set_yscale("log" if low > 0 else "linear")
        limits = log_limits(low, high) if low > 0 else (low * 1.06, max(high, 0) * 1.06 or 1)
        axes.set_ylim(limits)
        measurement_axis(
            axes.yaxis, heading(self.metric), self.benchmark.units[self.metric], limits
        )
        axes.grid(axis="y")
        return handles

    def _date_axis(self, axes: Axes, style: Style) -> None:
        days = [dated.started[:10] for dated in self.runs]
        minutes = [dated.started[:16].replace("T", "\n") for dated in self.runs]
        names = all_shortened([dated.run.name for dated in self.runs], LONGEST_TICK)
        labels = next(texts for texts in (days, minutes, names) if len(set(texts)) == len(texts))
        widest = max(len(part) for label in labels for part in label.split("\n"))
        stride = math.ceil(len(labels) * (widest + 2) / characters_across(style))
        places = range((len(labels) - 1) % stride, len(labels), stride)  # The newest has one.
        axes.set_xticks(places, [literal(labels[place]) for place in places])
        if len(labels) <= _MAX_MARKERS:
            minor_ticks(axes.xaxis, range(len(labels)))
        axes.set_xlim(-0.5, len(labels) - 0.5)
        axes.set_xlabel("Run" if labels is names else "Run, by its start (UTC)")

    @property
    def footnote(self) -> str:
        params = self.examples[0].params
        differing = varying(self.benchmark, [case.params for case in self.examples])
        swept = varying(self.benchmark, [case.params for case in self.benchmark.cases])
        fixed = (
            name
            for name in self.benchmark.parameters
            if name in params
            and name not in differing
            and (name in swept or is_worth_stating(self.benchmark, name, params[name]))
        )
        conditions = ", ".join(assignments(self.benchmark, params, fixed))
        groups = [cases for line in self.lines for cases in line.values()]
        spans = {
            "range over hosts" if len(cases) > 1 else self.point(cases).interval for cases in groups
        }
        intervals = " or ".join(sorted(spans - {""}))
        sentences = [
            "Fidelity: " + ", ".join(sorted({fidelity_text(c.origin) for c in self.examples})),
            self.benchmark.name + (f": {conditions}" if conditions else ""),
            f"Median and {intervals} in each run" if intervals else "One repetition in each run",
        ]
        by_holding = grouped(self.benchmark.cases, lambda case: self.metric in case.metrics)
        if False in by_holding:
            sentences.append(
                without(self.benchmark, self.metric, by_holding[False], by_holding[True])
            )
        sentences += unmeasured_cases(self.benchmark, self.benchmark.cases)
        if changed := self._runs_with_new_inputs():
            sentences.append(
                f"The input files changed at {listed(changed, _MAX_NAMES)}, "
                "so a line joins measurements of different work"
            )
        if self._new_builds():
            sentences.append("A dotted upright marks a new build")
        sentences += case_caveats(case for cases in groups for case in cases)
        return ". ".join(sentences) + "."


def trend_charts(results: Results, metric: str | None) -> Iterator[TrendChart]:
    runs = sorted(map(_dated, results.runs), key=lambda dated: dated.started)
    for benchmark in results.benchmarks.values():
        if benchmark.better:
            yield from _charts_of(benchmark, metric or headline_metrics(benchmark)[0], runs)


def _dated(run: Run) -> Dated:
    with reading(run.directory / "run.json"):
        return Dated(run, str(run.manifest["started"]), str(run.manifest["build"]["commit"]))


def _charts_of(benchmark: Benchmark, metric: str, runs: list[Dated]) -> Iterator[TrendChart]:
    names = [name for name in benchmark.parameters if name not in _PLACES]
    cases = [case for case in benchmark.cases if metric in case.metrics]
    # A case's rank ends with its run.
    by_line = grouped(cases, lambda case: case_rank(benchmark, case, names)[:-1])
    parts = split(sorted(by_line), len(PENS)) if by_line else []
    for number, keys in enumerate(parts, start=1):
        lines = [grouped(by_line[key], lambda case: case.origin.run) for key in keys]
        yield TrendChart(benchmark, metric, runs, lines, f"-{number}" if len(parts) > 1 else "")
