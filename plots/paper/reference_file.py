"""Reads a CSV file of published values, as a person or a spreadsheet saves it."""

import csv
import io
import re
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, unknown

MAX_BYTES = 1 << 20
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_HEADING = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]])?", re.DOTALL)


class Column(NamedTuple):
    place: int
    name: str
    unit: str  # From its heading, as in "bandwidth (Gb/s)".
    is_bare: bool  # Neither its heading nor any cell gives a unit.


class Sheet(NamedTuple):
    columns: list[Column]
    rows: list[tuple[int, list[str]]]  # Each comes after the number of its line.

    def find(self, name: str) -> Column | None:
        found = [column for column in self.columns if _key(column.name) == _key(name)]
        if found[1:]:
            raise InputError(f"two columns are called {name!r}; rename one")
        return found[0] if found else None

    def column(self, name: str) -> Column:
        if column := self.find(_heading(name)[0]):
            return column
        raise unknown("column", name, (column.name for column in self.columns))

    def cell(self, row: list[str], column: Column) -> str:
        """A bare number gets the unit of its column."""
        text = row[column.place]
        if re.match(r"[-+]?\d+,\d", text):
            raise InputError(f"{text!r} has a comma; write numbers as 1234.5")
        return f"{text} {column.unit}".strip() if _NUMBER.fullmatch(text) else text


def read_sheet(path: Path) -> Sheet:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            fault = f"is over {MAX_BYTES >> 20} MiB" if path.is_file() else "is no file"
            raise InputError(f"it {fault}; name a CSV file of the published points")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{error.strerror}; name a CSV file that can be read") from error
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as CSV UTF-8") from error
    first = next((line for line in text.split("\n") if _has_content(line)), "")
    delimiter = max(",;\t", key=first.count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not CSV ({error}); mend it") from error
    # Only a title is a comment, since a spreadsheet's #N/A must not pass for one.
    titled = dropwhile(lambda line: not _has_content("".join(line[1])), lines)
    lines = [(number, row) for number, row in titled if any(row)]
    if len(lines) < 2:
        raise InputError("it has no points; give it a line of headings, then one for each point")
    (number, headings), rows = lines[0], lines[1:]
    named = {index: heading for index, heading in enumerate(headings) if heading}
    if len(named) < 2 or any(map(_NUMBER.fullmatch, headings)):
        raise InputError(
            f"line {number} does not name two columns; start the file with headings, as in "
            "size,bandwidth (Gb/s), and start a title with #"
        )
    for number, row in rows:
        if any(row[len(headings) :]):
            raise InputError(
                f"line {number} has more cells than there are headings; write numbers as 1234.5"
            )
        row += [""] * (len(headings) - len(row))  # noqa: PLW2901 (it is padded in place)
    columns = []
    for index, heading in named.items():
        name, unit = _heading(heading)
        is_bare = not unit and all(_NUMBER.fullmatch(row[index]) for _, row in rows)
        columns.append(Column(index, name, unit, is_bare))
    return Sheet(columns, rows)


def _has_content(line: str) -> bool:
    content = line.strip(' ,;\t"')
    return bool(content) and not content.startswith("#")


def _heading(text: str) -> tuple[str, str]:
    match = _HEADING.fullmatch(text)
    return (match[1], (match[2] or "").strip()) if match else (text, "")


def _key(name: str) -> str:
    return name.casefold().replace(" ", "_")
