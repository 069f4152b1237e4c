"""The small things that the templates are filled with. All of their strings are plain text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from ..labels import NOT_DURABLE, assignments, is_worth_stating
from ..model import Benchmark, Params
from ..units import is_number, measurement

Item = TypeVar("Item")
ABSENT = "–"


class Cell(NamedTuple):
    """A table's cell. It sorts by `value`, which is in base units, or else by its text."""

    text: str
    value: float | None = None
    detail: str = ""
    unit: str = ""  # In a column of several kinds of quantity, it keeps each kind together.
    badges: Sequence[str] = ()


class Heading(NamedTuple):
    text: str
    hint: str = ""


class Table(NamedTuple):
    headings: list[Heading]
    rows: list[list[Cell]]


class Point(NamedTuple):
    """An entry in one of the first screen's lists of what is wrong."""

    gravity: str  # It is "error", "caution" or "remark".
    subject: str
    text: str
    remedy: str = ""


@dataclass
class Capped(Generic[Item]):
    """The items that there is room for. The page says how many it omits."""

    shown: list[Item]
    omitted: int

    @property
    def total(self) -> int:
        return len(self.shown) + self.omitted


def capped(items: Sequence[Item], limit: int) -> Capped[Item]:
    return Capped(list(items[:limit]), max(len(items) - limit, 0))


def measured_cell(value: float | None, unit: str) -> Cell:
    return Cell(ABSENT) if value is None else Cell(measurement(value, unit), value)


def count_cell(count: int) -> Cell:
    return Cell(f"{count:,}", count)


def sort_value(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and is_number(value) else None


def fidelity_badges(fidelity: str, volatile: bool) -> list[str]:
    return [fidelity, NOT_DURABLE] if volatile else [fidelity]


def case_name(benchmark: Benchmark, params: Params, names: Iterable[str]) -> str:
    return ", ".join(assignments(benchmark, params, names))


def notable_settings(benchmark: Benchmark, params: Params) -> str:
    known = (name for name in params if name in benchmark.parameters)
    return case_name(
        benchmark, params, (n for n in known if is_worth_stating(benchmark, n, params[n]))
    )


def excerpt(text: str, limit: int) -> str:
    """Returns the start of a text on one line, for a summary that links to the whole."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
