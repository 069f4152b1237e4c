"""Finds the cases that form a matrix: those that differ only in `row` and `column`."""

from collections.abc import Hashable, Mapping

from .model import Benchmark, Case
from .partition import grouped
from .places import Items
from .units import Value, is_number

Spot = tuple[int, int]  # Row and column.
_WITHIN_A_MATRIX = ("row", "column", "host")


def spot_of(params: Mapping[str, Value]) -> Spot | None:
    row, column = params.get("row", ""), params.get("column", "")
    return (int(row), int(column)) if is_number(row) and is_number(column) else None


def setting_of(params: Mapping[str, Value]) -> Items:
    """What the cells of one matrix share. The hosts of a fleet are in one matrix together."""
    return tuple(sorted(item for item in params.items() if item[0] not in _WITHIN_A_MATRIX))


def matrices_in(benchmark: Benchmark) -> list[list[Case]]:
    """The cases of each matrix. One cell alone is none."""

    def matrix_of(case: Case) -> Hashable:
        return (case.origin, setting_of(case.params))

    cells = [case for case in benchmark.cases if spot_of(case.params) and case.metrics]
    alike = grouped(cells, matrix_of).values()
    return [cases for cases in alike if len({spot_of(case.params) for case in cases}) > 1]
