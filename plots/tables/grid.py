"""A table as it is printed: plain text, which each format escapes for itself."""

from typing import NamedTuple


class Cell(NamedTuple):
    digits: str
    margin: str = ""  # It follows a "±".
    bold: bool = False
    mark: str = ""  # The note gives the fidelity that it stands for.


class Column(NamedTuple):
    path: tuple[str, ...]  # Its label under each parameter of `columns`, from the outermost.
    unit: str  # This is empty if the corner gives it, or if it has none.
    direction: str  # "lower" or "higher" if its heading is to show which is better.


class Row(NamedTuple):
    path: tuple[str, ...]
    cells: list[Cell]


class Grid(NamedTuple):
    title: str  # It spans the columns, and says what they all share.
    row_headings: list[str]
    columns: list[Column]
    rows: list[Row]


MISSING = Cell("–")
ARROWS = {"lower": "↓", "higher": "↑", "": ""}


def unit_line(column: Column) -> str:
    return " ".join(filter(None, [column.unit and f"({column.unit})", ARROWS[column.direction]]))
