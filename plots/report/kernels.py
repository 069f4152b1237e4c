"""The kernels that take most of a model's time."""

from ..roofline import RooflineChart
from .parts import Cell, Heading, Table, count_cell, measured_cell

MAX_KERNELS = 10
_HEADINGS = ("Node", "Kernel", "Blocks", "Time", "Share", "Bound by", "Ceiling reached")


def slowest_kernels(chart: RooflineChart, several_runs: bool) -> tuple[str, Table]:
    """Returns the model's name, and its table."""
    total = sum(kernel.seconds for kernel in chart.kernels)
    rows = [
        [
            Cell(kernel.name),
            Cell(kernel.kernel),
            count_cell(kernel.blocks),
            measured_cell(kernel.seconds, "s"),
            Cell(f"{kernel.seconds / total:.1%}", kernel.seconds / total),
            Cell(kernel.bound),
            Cell(f"{kernel.explained:.0%}", kernel.explained),
        ]
        for kernel in sorted(chart.kernels, key=lambda kernel: -kernel.seconds)[:MAX_KERNELS]
    ]
    whose = f" in {chart.case.origin.run.name}" if several_runs else ""
    return chart.subject + whose, Table(list(map(Heading, _HEADINGS)), rows)
