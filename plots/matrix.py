"""Draws a value for each ordered pair of devices, such as the copies between a host's GPUs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .axes import literal
from .data import table_csv
from .heatmap_marks import SHADES
from .labels import (
    assignments,
    backends_text,
    case_caveats,
    fidelity_text,
    heading,
    is_worth_stating,
    varying,
)
from .matrix_cells import Spot, matrices_in, setting_of, spot_of
from .model import Benchmark, Case
from .partition import grouped
from .render import lay_out
from .selection import headline_metrics
from .styles import Style
from .units import rounded, scale_for

MAX_LABELLED = 16  # With more devices than this, a cell has no room for its value.
# The shades span at least this share of the best value, so that like devices look alike.
_LEAST_SPAN = 0.4


@dataclass
class MatrixChart:
    benchmark: Benchmark
    cases: list[Case]

    @cached_property
    def metric(self) -> str:
        measured = self.cases[0].metrics
        return next((m for m in headline_metrics(self.benchmark) if m in measured), min(measured))

    @property
    def name(self) -> str:
        return "-".join([self.benchmark.name, "matrix", *self._swept]).replace("=", "-")

    @property
    def title(self) -> str:
        return ", ".join([f"{heading(self.metric)} by pair", *self._swept])

    @cached_property
    def values(self) -> dict[Spot, float]:
        """Of several hosts, each cell has the worst."""
        worst = max if self._lower_is_better else min
        by_spot = grouped(self._measured, lambda case: spot_of(case.params))
        return {spot: worst(map(self._median, own)) for spot, own in by_spot.items() if spot}

    @cached_property
    def problems(self) -> dict[Spot, str]:
        """Each cell that failed on any host, or that was skipped and has no value."""
        first = self.cases[0]
        found: dict[Spot, str] = {}
        for problem in first.origin.run.problems.values():
            for params in map(dict, problem.cases):
                spot = spot_of(params)
                ours = setting_of(params) == setting_of(first.params)
                if not (spot and ours and problem.benchmark == self.benchmark.name):
                    continue
                if problem.status == "failed":
                    found[spot] = "failed"
                elif spot not in self.values:
                    found.setdefault(spot, "skipped")
        return found

    @property
    def footnote(self) -> str:
        first = self.cases[0]
        hosts = {case.params.get("host") for case in self.cases}
        stated = [n for n, v in setting_of(first.params) if is_worth_stating(self.benchmark, n, v)]
        names = ["host", *stated] if len(hosts) == 1 else stated
        conditions = ", ".join(assignments(self.benchmark, first.params, names))
        most = max(len(case.lines) for case in self.cases)
        sentences = [
            f"{heading(self.metric)} in {self._scale[1]}, and darker is worse",
            f"Fidelity: {fidelity_text(first.origin)}",
            f"{self.benchmark.name} in {first.origin.run.name}: {conditions}".removesuffix(": "),
            f"Medians of up to {most} repetitions" if most > 1 else "One repetition",
            f"Each cell is the worst of {len(hosts):,} hosts" if len(hosts) > 1 else "",
            "A cell with × failed" if "failed" in self.problems.values() else "",
            "A cell with – was skipped" if "skipped" in self.problems.values() else "",
            *case_caveats(self.cases),
        ]
        return ". ".join(filter(None, sentences)) + "."

    def figure(self, style: Style) -> Figure:
        style = style._replace(plot_height=min(0.3 * len(self._rows) + 0.3, 0.7 * style.width))
        return lay_out(lambda axes: self._draw(axes, style), [], self.footnote, style)

    def csv(self) -> bytes:
        origin = self.cases[0].origin
        names = [name for name in self.benchmark.parameters if name in self.cases[0].params]
        headings = ["run", *names, "backends", "fidelity", "metric", "unit", "median"]
        rows = (
            [
                *(origin.run.name, *(case.params.get(name, "") for name in names)),
                *(backends_text(origin), origin.fidelity, self.metric),
                *(self.benchmark.units[self.metric], self._median(case)),
            ]
            for case in self._measured
        )
        return table_csv(headings, rows)

    @property
    def _measured(self) -> list[Case]:
        return [case for case in self.cases if self.metric in case.metrics]

    def _median(self, case: Case) -> float:
        return median(case.metrics[self.metric])

    @property
    def _lower_is_better(self) -> bool:
        return self.benchmark.better[self.metric] == "lower"

    @cached_property
    def _swept(self) -> list[str]:
        names = varying(self.benchmark, [dict(setting_of(c.params)) for c in self.benchmark.cases])
        return assignments(self.benchmark, self.cases[0].params, names)

    @cached_property
    def _scale(self) -> tuple[float, str]:
        return scale_for(median(self.values.values()), self.benchmark.units[self.metric])

    @cached_property
    def _rows(self) -> list[int]:
        return sorted({row for row, _ in [*self.values, *self.problems]})

    @cached_property
    def _columns(self) -> list[int]:
        return sorted({column for _, column in [*self.values, *self.problems]})

    def _draw(self, axes: Axes, style: Style) -> list[Artist]:
        rows, columns = self._rows, self._columns
        best = (min if self._lower_is_better else max)(self.values.values())
        behind = {spot: abs(value - best) for spot, value in self.values.items()}
        span = max(*behind.values(), _LEAST_SPAN * abs(best)) or 1
        grid = [[behind.get((row, column), math.nan) / span for column in columns] for row in rows]
        axes.patch.set(hatch="//////", edgecolor="#bbbbbb")  # Shows where there is no value.
        axes.imshow(grid, cmap=SHADES, vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.spines[:].set_visible(True)
        labelled = max(len(rows), len(columns)) <= MAX_LABELLED
        texts = {spot: rounded(v / self._scale[0]) for spot, v in self.values.items() if labelled}
        texts |= {spot: "×" if kind == "failed" else "–" for spot, kind in self.problems.items()}
        size = min(style.font_size, 24 * style.width / len(columns))
        for (row, column), text in texts.items():
            colour = "white" if behind.get((row, column), 0) > span / 2 else "black"
            place = (columns.index(column), rows.index(row))
            axes.text(*place, text, ha="center", va="center", size=size, color=colour)
        for axis, numbers in ((axes.xaxis, columns), (axes.yaxis, rows)):
            spaced = MaxNLocator(MAX_LABELLED, integer=True).tick_values(0, len(numbers))
            ticks = [int(tick) for tick in spaced if 0 <= tick < len(numbers)]
            axis.set_ticks(ticks, [str(numbers[tick]) for tick in ticks])
        # Which way another tool's rows and columns copy depends on its test.
        ours = self.benchmark.name == "gpu/copy_matrix"
        axes.set_ylabel(literal("From GPU" if ours else "Row"))
        axes.set_xlabel(literal("To GPU" if ours else "Column"))
        return []


def matrix_charts(benchmark: Benchmark) -> Iterator[MatrixChart]:
    return (MatrixChart(benchmark, cases) for cases in matrices_in(benchmark))
