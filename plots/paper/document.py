"""A figure file as a whole: its figures, tables and numbers, and the files that they make."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, unknown, within
from ..model import Results
from ..output import file_stem
from ..styles import paper_style
from ..tables.number import FIDELITY_SUFFIX, NUMBERS, PaperNumber, numbers_files, paper_number
from ..tables.request import (
    NUMBER_DEFAULTS,
    TABLE_DEFAULTS,
    NumberRequest,
    TableRequest,
    read_number,
    read_table,
)
from ..tables.table import PaperTable, paper_table
from .figure import PaperFigure, label_warnings, paper_figure
from .request import DEFAULT_KEYS, FigureFile, FigureRequest, read_figure_file

Request = FigureRequest | TableRequest | NumberRequest
Item = PaperFigure | PaperTable | PaperNumber


class Look(NamedTuple):
    """What the command line says, which overrides the file."""

    style: str | None = None
    width: str | None = None
    formats: list[str] | None = None
    footnote: str | None = None

    def require_used(self, requests: Iterable[Request]) -> None:
        kinds = set(map(kind_of, requests))
        if self.formats and "figure" not in kinds:
            raise InputError("--format is for figures, and none is asked for; remove it")
        if (self.style or self.width or self.footnote) and kinds == {"number"}:
            raise InputError(
                "--style, --width and --footnote are for figures and tables; remove them"
            )


@dataclass
class Document:
    path: Path
    file: FigureFile
    requests: dict[str, Request]  # By name: the figures, then the tables, then the numbers.

    def selected(self, names: Sequence[str]) -> list[str]:
        """All if none is named. The numbers share a file, so one of them brings the rest."""
        numbers = [n for n, request in self.requests.items() if isinstance(request, NumberRequest)]
        known = [*self.requests, *([NUMBERS] if numbers else [])]
        for name in names:
            if name not in known:
                with within(self.path):
                    raise unknown("figure, table or number called", name, known)
        wanted = set(names or known)
        if numbers and wanted & {NUMBERS, *numbers}:
            wanted.update(numbers)
        return [name for name in self.requests if name in wanted]


def read_document(path: Path, look: Look = Look()) -> Document:  # noqa: B008 (it is immutable)
    with within(path):
        file = read_figure_file(path)
        requests: list[Request] = list(file.figures)
        for kind, read in (("table", read_table), ("number", read_number)):
            for position, table in enumerate(file.keys.tables(kind, kind), start=1):
                with within(f"{kind} {table.get('name', position)!r}"):
                    requests.append(read(file.keys, table))
        _require_distinct(requests)
        _require_defaults_used(file, requests)
    return Document(path, file, {r.name: _overridden(r, look) for r in requests})


def arrange(document: Document, results: Results, name: str) -> Item:
    """Finds the item's cases, and draws nothing."""
    request, path = document.requests[name], document.path
    if isinstance(request, FigureRequest):
        return paper_figure(path, results, request)
    item: PaperTable | PaperNumber
    with within(place := f"{path}: {kind_of(request)} {name!r}"):
        if isinstance(request, TableRequest):
            item = paper_table(results, request)
        else:
            item = paper_number(results, request)
    item.warnings = [f"{place}: {warning}" for warning in item.warnings]
    item.warnings += label_warnings(path, results, request.cases.labels)
    return item


def files(items: Sequence[Item]) -> dict[str, bytes]:
    """By file name."""
    contents: dict[str, dict[str, bytes]] = {}
    for item in items:
        if isinstance(item, PaperFigure):
            asked = item.request
            contents[item.name] = item.files(paper_style(asked.style, asked.width), asked.formats)
        elif isinstance(item, PaperTable):
            contents[item.name] = item.files()
    if numbers := [item for item in items if isinstance(item, PaperNumber)]:
        contents[NUMBERS] = numbers_files(numbers)
    return {
        f"{file_stem(name, set())}.{extension}": content
        for name, own in contents.items()
        for extension, content in own.items()
    }


def kind_of(request: Request) -> str:
    return {FigureRequest: "figure", TableRequest: "table", NumberRequest: "number"}[type(request)]


def _overridden(request: Request, look: Look) -> Request:
    if isinstance(request, NumberRequest):
        return request
    if isinstance(request, FigureRequest) and look.formats:
        request = request._replace(formats=look.formats)
    request = request._replace(footnote=look.footnote or request.footnote)
    return request._replace(style=look.style or request.style, width=look.width or request.width)


def _require_distinct(requests: list[Request]) -> None:
    """No two share a name, a file or a macro."""
    owners: dict[str, Request] = {}
    for request in requests:
        claims = [f"the name {request.name}"]
        if isinstance(request, NumberRequest):
            claims += [f"the macro \\{request.name}{end}" for end in ("", FIDELITY_SUFFIX)]
            stem = NUMBERS
        else:
            stem = file_stem(request.name, set())
        for claim in [*claims, shared := f"the files {stem}.*"]:
            owner = owners.setdefault(claim, request)
            together = claim == shared and isinstance(owner, NumberRequest)
            if owner is not request and not together:
                raise InputError(
                    f"{kind_of(owner)} {owner.name!r} and {kind_of(request)} {request.name!r} both "
                    f"take {claim}; rename one"
                )


def _require_defaults_used(file: FigureFile, requests: list[Request]) -> None:
    taken = {"figure": DEFAULT_KEYS, "table": TABLE_DEFAULTS, "number": NUMBER_DEFAULTS}
    used = {key for request in requests for key in taken[kind_of(request)]}
    for key in file.keys.table:
        if key in DEFAULT_KEYS and key not in used:
            raise InputError(
                f"{key} at the top is a default for figures, and there is none; remove it, or "
                "move it to where it applies"
            )
