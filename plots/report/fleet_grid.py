"""The grid of hosts by devices, as a table and, for a large fleet, also as a map of every host."""

import math
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from ..fleet import Column, Grid, Square
from ..shorten import LONGEST_TICK, shortened
from ..units import listed
from ..verdict import STATES

MAX_ROWS = 16  # Beyond this many hosts, those that fared alike share a row.
MAX_HOST_NAMES = 2
MAX_HOSTS_IN_TIP = 40
MAX_TIP = 600
_MAP_WIDTH, _BLOCK_GAP = 1344, 12  # In pixels, as are the sizes of squares.
_SQUARE_SIZES = (12, 10, 8, 6, 5, 4)
_MAP_HEIGHT = 260
# Each state has a sign as well as a colour, for print and for the colour-blind.
_LOOKS = {
    "fail": ("✗", "failed"),
    "warn": ("!", "warning"),
    "not checked": ("?", "not checked"),
    "alike": ("≈", "alike, level not judged"),
    "pass": ("✓", "passed"),
    "skipped": ("–", "not checked, and not required"),
}

Pattern = tuple[str, ...]  # The state of each column, which is empty where there is no such device.


class Mark(NamedTuple):
    state: str
    shape: str  # It is a sign in the table and its key, and an SVG path in the map.
    text: str = ""


class Row(NamedTuple):
    name: str
    hosts: str
    groups: list[list[Mark | None]]


class Block(NamedTuple):
    first_host: str
    last_host: str
    width: int
    height: int
    marks: list[Mark]


class GridView(NamedTuple):
    groups: list[tuple[str, list[str]]]  # Each group of columns has a name, and their labels.
    rows: list[Row]
    omitted_hosts: int
    key: list[Mark]
    blocks: list[Block]  # The map has none if the table has a row for each host.


def grid_view(grid: Grid) -> GridView:
    columns = grid.columns
    groups = {name: list(own) for name, own in groupby(columns, lambda column: column.group)}
    rows = _hosts_by_row(grid, columns)
    counts = Counter(square.state for square in grid.squares.values())
    return GridView(
        [(name, [shortened(c.label, LONGEST_TICK) for c in own]) for name, own in groups.items()],
        [_row(grid, hosts, list(groups.values())) for hosts in rows[:MAX_ROWS]],
        sum(map(len, rows[MAX_ROWS:])),
        [
            Mark(state, sign, f"{counts[state]:,} {words}")
            for state, (sign, words) in _LOOKS.items()
            if counts[state]
        ],
        _blocks(grid, columns) if len(grid.hosts) > MAX_ROWS else [],
    )


def _tip(square: Square) -> str:
    lines = [f"{square.name}: {_LOOKS[square.state][1]}", *square.reasons]
    return shortened("\n".join(lines), MAX_TIP)


def _pattern(grid: Grid, host: str, columns: list[Column]) -> Pattern:
    squares = (grid.squares.get((host, column)) for column in columns)
    return tuple(square.state if square else "" for square in squares)


def _hosts_by_row(grid: Grid, columns: list[Column]) -> list[list[str]]:
    """Shared rows are sorted with the gravest first."""
    if len(grid.hosts) <= MAX_ROWS:
        return [[host] for host in grid.hosts]
    alike: dict[Pattern, list[str]] = {}
    for host in grid.hosts:
        alike.setdefault(_pattern(grid, host, columns), []).append(host)
    order = sorted(alike, key=lambda pattern: [-pattern.count(state) for state in STATES[:3]])
    return [alike[pattern] for pattern in order]


def _row(grid: Grid, hosts: list[str], groups: list[list[Column]]) -> Row:
    name = listed((shortened(host, LONGEST_TICK) for host in hosts), MAX_HOST_NAMES)
    if len(hosts) > MAX_HOST_NAMES:
        name = f"{shortened(hosts[0], LONGEST_TICK)} and {len(hosts) - 1:,} more"

    def mark(column: Column) -> Mark | None:
        square = grid.squares.get((hosts[0], column))
        return Mark(square.state, _LOOKS[square.state][0], _tip(square)) if square else None

    return Row(name, listed(hosts, MAX_HOSTS_IN_TIP), [list(map(mark, own)) for own in groups])


def _blocks(grid: Grid, columns: list[Column]) -> list[Block]:
    """Blocks of hosts stand side by side."""
    for size in _SQUARE_SIZES:
        width = _offsets(columns, size)[-1] + size
        across = max(_MAP_WIDTH // (max(width, 64) + _BLOCK_GAP), 1)
        # A power of two, so that the blocks tend to follow racks and leaves.
        down = max(8, 1 << math.ceil(math.log2(max(len(grid.hosts) / across, 1))))
        if down * size <= _MAP_HEIGHT:
            break
    return [
        _block(grid, grid.hosts[first : first + down], columns, size)
        for first in range(0, len(grid.hosts), down)
    ]


def _offsets(columns: list[Column], size: int) -> list[int]:
    """A gap sets the groups of columns apart."""
    groups = list(dict.fromkeys(column.group for column in columns))
    return [i * size + groups.index(column.group) * 2 for i, column in enumerate(columns)]


def _block(grid: Grid, hosts: list[str], columns: list[Column], size: int) -> Block:
    """Only a finding has a tip, so the other squares of each state are one path."""
    offsets = _offsets(columns, size)
    side = size - 1 if size > 5 else size
    quiet: dict[str, list[str]] = {}
    loud = []
    for line, host in enumerate(hosts):
        for x, column in zip(offsets, columns, strict=True):
            if (square := grid.squares.get((host, column))) is None:
                continue
            outline = f"M{x} {line * size}h{side}v{side}h-{side}z"
            if square.state in ("fail", "warn"):
                loud.append(Mark(square.state, outline, _tip(square)))
            else:
                quiet.setdefault(square.state, []).append(outline)
    marks = [*(Mark(state, "".join(own)) for state, own in quiet.items()), *loud]
    first, last = (shortened(hosts[i], LONGEST_TICK) for i in (0, -1))
    return Block(first, last, offsets[-1] + size, len(hosts) * size, marks)
