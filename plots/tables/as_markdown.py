"""Tables in GitHub's Markdown, in which users' text is never markup."""

import html
import re
from collections.abc import Sequence

from ..latex import one_line
from .grid import Cell, Grid, unit_line

_SUPERSCRIPTS = str.maketrans("abcdef", "ᵃᵇᶜᵈᵉᶠ")
_WIDEST_PADDING = 40


def markdown_text(text: str) -> str:
    """An underscore within a word is no emphasis, so names such as rt_only stay readable."""
    markup = r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    return html.escape(re.sub(markup, r"\\\g<0>", one_line(text)), quote=False)


def markdown_rows(rows: Sequence[Sequence[str]], left: int) -> str:
    """The first row is the head. The first `left` columns are flush left, and the rest right."""
    columns = zip(*rows, strict=True)
    widths = [min(max(4, *map(len, column)), _WIDEST_PADDING) for column in columns]
    rule = ["-" * (width - 1) + ("-" if i < left else ":") for i, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.ljust(widths[i]) if i < left else cell.rjust(widths[i])
            for i, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |\n"

    return "".join(map(line, [rows[0], rule, *rows[1:]]))


def markdown_table(grid: Grid, note: str) -> bytes:
    headings = [f"{', '.join(column.path)} {unit_line(column)}" for column in grid.columns]
    rows = [[markdown_text(text) for text in (*grid.row_headings, *headings)]]
    rows += [[*map(markdown_text, row.path), *map(_cell, row.cells)] for row in grid.rows]
    # Its first words keep a title such as "1. Latency" from starting a list.
    title = f"Table: {markdown_text(grid.title)}\n\n" if grid.title else ""
    return f"{title}{markdown_rows(rows, len(grid.row_headings))}\n{markdown_text(note)}\n".encode()


def _cell(cell: Cell) -> str:
    digits = markdown_text(cell.digits)
    margin = f" ±{cell.margin}" if cell.margin else ""
    return (f"**{digits}**" if cell.bold else digits) + margin + cell.mark.translate(_SUPERSCRIPTS)
