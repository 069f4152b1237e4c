"""A table as a booktabs tabular that fits the venue's width, to \\input in the paper's float."""

import math
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ..errors import InputError
from ..latex import beyond_pdflatex, latex_file, latex_text, one_line
from ..shorten import all_shortened, shortened, shortened_prose
from ..units import listed
from .grid import Cell, Column, Grid, unit_line
from .widths import Extent, extent, share_width, widest

_EMS_IN_AN_INCH = 72.27 / 9.25  # At \small, in a paper of 10 points.
_NARROWNESS_OF_TIMES = 0.82  # The venues' fonts take about this much of the widths guessed.
_GAP = 1.0  # Between columns, in ems.
_ROUNDING = 0.01
_LINES_ON_A_PAGE = 48
_MOST_PAGES = 20  # TeX cannot measure a box that is much taller.
_LONGEST_LABEL = 500

_START = r"""% Written by hetbench. It needs \usepackage{booktabs,graphicx}.
\begingroup\small\setlength{\tabcolsep}{0.5em}%
\sbox0{%"""
# The widths above are guesses, as the paper chooses the font. This keeps the table on the page.
_FIT = r"""}%
\ifdim\wd0>\linewidth
  \PackageWarning{hetbench}{A table was shrunk to the width}%
  \sbox0{\resizebox{\linewidth}{!}{\usebox0}}%
\fi
\ifdim\dimexpr\ht0+\dp0>0.85\textheight
  \PackageWarning{hetbench}{A table was shrunk to the height}%
  \sbox0{\resizebox*{!}{0.85\textheight}{\usebox0}}%
\fi
{\centering\usebox0\par}%"""


class _Span(NamedTuple):
    text: str
    start: int  # It counts from 0 among all the columns, those of the rows' labels included.
    columns: int


class LatexTable:
    def __init__(self, grid: Grid, inches: float) -> None:
        short = _with_short_labels(grid)
        self._grid, self._is_shortened = _with_units_raised(short), short != grid
        self._label_columns = len(grid.row_headings)
        columns = list(self._extents())
        self._room = inches * _EMS_IN_AN_INCH - _GAP * (len(columns) - 1)
        self._widths = share_width(columns, self._room)
        self._widened: set[int] = set()
        for spans in reversed(self._spans()):
            self._widen_for(spans)
        if self._lines() > _MOST_PAGES * _LINES_ON_A_PAGE:
            raise InputError(f"it would be over {_MOST_PAGES} pages tall; shorten its labels")

    def file(self, note: str) -> bytes:
        alignment = "l" * self._label_columns + "r" * len(self._grid.columns)
        lines = [_START, rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule"]
        lines += [
            *self._head(),
            r"\midrule",
            *self._body(),
            r"\bottomrule",
            r"\end{tabular}%",
            _FIT,
        ]
        if note:
            lines.append(rf"\smallskip{{\footnotesize\raggedright {note_text(note)}\par}}%")
        return latex_file("\n".join([*lines, r"\endgroup", ""]))

    def warnings(self) -> Iterator[str]:
        if sum(self._widths) * _NARROWNESS_OF_TIMES > self._room:
            yield (
                'It is too wide, so LaTeX will shrink it; set width = "page", move a parameter '
                "from columns to rows, or pick fewer in where"
            )
        if self._lines() > _LINES_ON_A_PAGE:
            yield "It is taller than a page, so LaTeX will shrink it; pick fewer rows in where"
        if self._is_shortened:
            yield (
                f"Labels of over {_LONGEST_LABEL} characters are shortened in the LaTeX; the "
                "Markdown and the CSV have them whole"
            )
        grid = self._grid
        paths = [*(row.path for row in grid.rows), *(column.path for column in grid.columns)]
        yield from script_warnings("".join([grid.title, *grid.row_headings, *map("".join, paths)]))

    def _extents(self) -> Iterator[Extent]:
        grid = self._grid
        for index, heading in enumerate(grid.row_headings):
            yield widest(map(extent, [heading, *(row.path[index] for row in grid.rows)]))
        for index, column in enumerate(grid.columns):
            cells = max(_cell_width(row.cells[index]) for row in grid.rows)
            unbroken = max(cells, extent(unit_line(column)).natural)
            yield widest([Extent(unbroken, unbroken), extent(column.path[-1])])

    def _lines(self) -> int:
        def wrapped(text: str, width: float) -> int:
            return math.ceil(extent(text).natural / (width + _ROUNDING)) or 1

        grid = self._grid
        head = [*grid.row_headings, *(column.path[-1] for column in grid.columns)]
        rows = [head, *(row.path for row in grid.rows)]
        return sum(max(map(wrapped, texts, self._widths)) for texts in rows)

    def _spans(self) -> list[list[_Span]]:
        """The lines of the head that stand over several columns, from the top."""
        grid, first = self._grid, self._label_columns
        lines = [[_Span(grid.title, first, len(grid.columns))]] if grid.title else []
        for depth in range(1, len(grid.columns[0].path)):
            spans, start = [], first
            for path, alike in groupby(column.path[:depth] for column in grid.columns):
                spans.append(_Span(path[-1], start, len(list(alike))))
                start += spans[-1].columns
            lines.append(spans)
        return lines

    def _width_under(self, span: _Span) -> float:
        return sum(self._widths[span.start : span.start + span.columns]) + _GAP * (span.columns - 1)

    def _widen_for(self, spans: list[_Span]) -> None:
        """TeX would give all that a wide heading lacks to the last column under it."""
        lacks = [max(extent(s.text).natural - self._width_under(s), 0) for s in spans]
        spare = max(self._room - sum(self._widths), 0)
        for span, lack in zip(spans, lacks, strict=True):
            for index in range(span.start, span.start + span.columns) if lack else ():
                self._widths[index] += lack * min(spare / sum(lacks), 1) / span.columns
                self._widened.add(index)

    def _head(self) -> Iterator[str]:
        grid, first = self._grid, self._label_columns
        for spans in self._spans():
            yield from self._spanning(spans)
        headings = []
        for index, text in enumerate([*grid.row_headings, *(c.path[-1] for c in grid.columns)]):
            width = self._widths[index]
            fitted = _fitted(text, width, "b", "raggedright" if index < first else "raggedleft")
            is_widened = index in self._widened
            headings.append(rf"\makebox[{width:.2f}em][r]{{{fitted}}}" if is_widened else fitted)
        yield _row(headings)
        if any(units := [latex_text(unit_line(column)) for column in grid.columns]):
            yield _row([""] * first + units)

    def _spanning(self, spans: list[_Span]) -> Iterator[str]:
        cells = [""] * self._label_columns
        for span in spans:
            width = max(self._width_under(span), extent(span.text).least)
            fitted = _fitted(span.text, width, "b", "centering")
            edge = "@{}" if span is spans[-1] else ""
            cells.append(rf"\multicolumn{{{span.columns}}}{{c{edge}}}{{{fitted}}}")
        yield _row(cells)
        yield "".join(
            rf"\cmidrule({'l' if s is spans[-1] else 'lr'}){{{s.start + 1}-{s.start + s.columns}}}"
            for s in spans
        )

    def _body(self) -> Iterator[str]:
        """A row leaves out the outer labels that it shares with the row above."""
        above: tuple[str, ...] = ()
        for path, cells in self._grid.rows:
            if above and len(path) > 1 and path[0] != above[0]:
                yield r"\addlinespace"
            labels = [
                ""
                if path[: depth + 1] == above[: depth + 1]
                else _fitted(text, width, "t", "raggedright")
                for depth, (text, width) in enumerate(zip(path, self._widths, strict=False))
            ]
            yield _row([*labels, *map(_cell, cells)])
            above = path


def note_text(note: str) -> str:
    return latex_text(shortened_prose(note))


def script_warnings(text: str) -> Iterator[str]:
    if foreign := beyond_pdflatex(one_line(text)):
        yield (
            f"pdfLaTeX prints code points for characters that the paper's packages lack, perhaps "
            f"{listed(foreign, 8)}; load a package for that script, or use LuaLaTeX with its font"
        )


def _with_short_labels(grid: Grid) -> Grid:
    paths = [*(row.path for row in grid.rows), *(column.path for column in grid.columns)]
    labels = list(dict.fromkeys(label for path in paths for label in path))
    short = dict(zip(labels, all_shortened(labels, _LONGEST_LABEL), strict=True))
    return Grid(
        shortened(grid.title, _LONGEST_LABEL),
        [shortened(heading, _LONGEST_LABEL) for heading in grid.row_headings],
        [
            column._replace(path=tuple(short[text] for text in column.path))
            for column in grid.columns
        ],
        [row._replace(path=tuple(short[text] for text in row.path)) for row in grid.rows],
    )


def _with_units_raised(grid: Grid) -> Grid:
    """The heading of a group of columns gives their unit, if every group has only one."""
    units = {(column.path[0], unit_line(column)) for column in grid.columns}
    if len(grid.columns[0].path) == 1 or len(units) > len(dict(units)):
        return grid
    return grid._replace(
        columns=[
            Column((f"{column.path[0]} {unit_line(column)}", *column.path[1:]), "", "")
            for column in grid.columns
        ]
    )


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _fitted(text: str, width: float, anchor: str, alignment: str) -> str:
    if extent(text).natural <= width + _ROUNDING:
        return latex_text(text)
    # An arrow stays on the line of the word before it.
    wrapped = re.sub(r" (?=\\ensuremath\{\\(up|down)arrow\}$)", "~", latex_text(text))
    return rf"\parbox[{anchor}]{{{width:.2f}em}}{{\{alignment}\strut {wrapped}\strut}}"


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{latex_text(cell.digits)}}}" if cell.bold else latex_text(cell.digits)
    if cell.margin:
        text += rf"\,{{\scriptsize\ensuremath{{\pm}}{latex_text(cell.margin)}}}"
    return text + (rf"\textsuperscript{{{cell.mark}}}" if cell.mark else "")


def _cell_width(cell: Cell) -> float:
    small = extent(f"{cell.margin and ' ±'}{cell.margin}{cell.mark}").natural
    return extent(cell.digits).natural * (1.12 if cell.bold else 1) + 0.85 * small
