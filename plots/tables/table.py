"""A [[table]] and its files."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..model import Results
from ..render import caption_files
from ..shorten import shortened_prose
from ..styles import VENUES
from .as_csv import Fields, readings_csv
from .as_latex import LatexTable
from .as_markdown import markdown_table
from .item import ReadItem
from .pivot import Pivot, pivot
from .readings import Reading, Readings
from .request import TableRequest


@dataclass
class PaperTable(ReadItem[TableRequest]):
    pivot: Pivot
    latex: LatexTable

    def files(self) -> dict[str, bytes]:
        """By extension. Markdown has no caption, so it keeps the note."""
        note = self.pivot.note(brief=self.request.footnote == "brief")
        files = {"tex": self.latex.file("" if self.request.footnote == "none" else note)}
        if self.request.footnote == "none":
            files |= caption_files(shortened_prose(note))
        markdown = markdown_table(self.pivot.grid, note)
        return files | {"md": markdown, "csv": readings_csv(self._entries())}

    def _entries(self) -> Iterator[tuple[Fields, Readings, Reading]]:
        arranged, grid = self.pivot, self.pivot.grid
        for row_key, row in zip(arranged.row_keys, grid.rows, strict=True):
            for key, column, cell in zip(
                arranged.column_keys, grid.columns, row.cells, strict=True
            ):
                if reading := arranged.by_position.get((row_key, key)):
                    place = {"row": ", ".join(row.path), "column": ", ".join(column.path)}
                    yield {**place, "bold": cell.bold}, arranged.readings, reading


def paper_table(results: Results, request: TableRequest) -> PaperTable:
    arranged = pivot(results, request)
    latex = LatexTable(arranged.grid, VENUES[request.style][request.width])
    warnings = [*arranged.caveats(), *latex.warnings()]
    return PaperTable(request, arranged.readings, warnings, arranged, latex)
