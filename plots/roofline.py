"""A model's kernels under the ceilings that were measured on its device."""

import math
from collections.abc import Iterator
from functools import cached_property
from statistics import median_low
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .axes import log_limits, measurement_axis
from .case_chart import CaseChart, cases_to_draw
from .load import load_table
from .model import Benchmark
from .partition import grouped
from .render import lay_out
from .styles import PENS, Style
from .units import measurement

_BOUNDS = ("compute", "bandwidth", "latency", "launch", "unexplained")
_CEILINGS = ("compute_ceiling", "bandwidth_ceiling")


class Kernel(NamedTuple):
    name: str
    kernel: str
    blocks: int
    seconds: float
    flops: float
    bytes: float
    bound: str
    explained: float


class RooflineChart(CaseChart):
    @cached_property
    def kernels(self) -> list[Kernel]:
        """Each from the repetition in which it took its median time."""
        tables = load_table(self.case, self.spec.metric, Kernel.__annotations__)
        repetitions = ([Kernel(**row) for row in rows] for rows in tables)
        by_time = (sorted(own, key=lambda k: k.seconds) for own in zip(*repetitions, strict=False))
        return [own[(len(own) - 1) // 2] for own in by_time]

    @cached_property
    def shares(self) -> dict[str, float]:
        """Of the time, by bound."""
        total = sum(kernel.seconds for kernel in self.kernels)
        by_bound = grouped(self.kernels, lambda kernel: kernel.bound)
        return {b: sum(k.seconds for k in by_bound[b]) / total for b in _BOUNDS if b in by_bound}

    @property
    def footnote(self) -> str:
        compute, bandwidth = self._ceilings
        copies = len(self.kernels) - len(self._drawn)
        return self.footnote_with(
            f"Measured roof: {measurement(compute, 'FLOP/s')} and {measurement(bandwidth, 'B/s')}",
            "A kernel above it ran from the caches",
            "A mark's area and the legend give shares of the time",
            f"{copies} without arithmetic are not drawn" if copies else "",
        )

    def figure(self, style: Style) -> Figure:
        labels = [f"{bound} {share:.0%}" for bound, share in self.shares.items()]
        return lay_out(self._draw, labels, self.footnote, style)

    def csv(self) -> bytes:
        rows = ([*self._ceilings, *kernel] for kernel in self.kernels)
        return self.csv_of([*_CEILINGS, *Kernel._fields], rows)

    @property
    def _ceilings(self) -> list[float]:
        return [median_low(self.case.metrics[name]) for name in _CEILINGS]

    @cached_property
    def _drawn(self) -> list[Kernel]:
        return [k for k in self.kernels if min(k.flops, k.bytes, k.seconds) > 0]

    def _draw(self, axes: Axes) -> list[Artist]:
        compute, bandwidth = self._ceilings
        ridge = compute / bandwidth
        intensities = [ridge / 4, 4 * ridge, *(k.flops / k.bytes for k in self._drawn)]
        left, right = log_limits(min(intensities), max(intensities))
        axes.plot([left, ridge, right], [left * bandwidth, compute, compute], color="#333333")
        total = sum(kernel.seconds for kernel in self.kernels)
        handles: list[Artist] = []
        for bound in self.shares:
            pen = PENS[_BOUNDS.index(bound)]
            own = [kernel for kernel in self._drawn if kernel.bound == bound]
            axes.scatter(
                [kernel.flops / kernel.bytes for kernel in own],
                [kernel.flops / kernel.seconds for kernel in own],
                [max(2, min(150, 600 * kernel.seconds / total)) for kernel in own],
                facecolors="none",
                edgecolors=pen.colour,
                marker=pen.marker,
                linewidths=0.6,
            )
            handles += axes.plot(
                math.nan, math.nan, pen.marker, color=pen.colour, markerfacecolor="none"
            )
        rates = [compute, left * bandwidth, *(k.flops / k.seconds for k in self._drawn)]
        limits = log_limits(min(rates), max(rates))
        axes.set(xscale="log", yscale="log", xlim=(left, right), ylim=limits)
        measurement_axis(axes.xaxis, "Operations for each byte", "1", (left, right))
        measurement_axis(axes.yaxis, "Rate", "FLOP/s", limits)
        axes.set(xlim=(left, right), ylim=limits)
        return handles


def roofline_charts(benchmark: Benchmark) -> Iterator[RooflineChart]:
    for spec, case in cases_to_draw(benchmark, "roofline"):
        if case.metrics.keys() >= set(_CEILINGS):
            yield RooflineChart(benchmark, spec, case)
