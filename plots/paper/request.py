"""What a figure file asks for, checked as far as is possible without the runs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..charts import KINDS
from ..errors import InputError, unknown, within
from ..output import file_stem
from ..published import MAX_PUBLISHED
from ..render import FORMATS
from ..styles import DEFAULT_VENUE, DEFAULT_WIDTH, PENS, VENUES, WIDTHS
from ..units import Value
from .keys import Keys, read_toml

Conditions = dict[str, list[Value]]
Labels = dict[str, dict[str, str]]  # By parameter and value, as they are written.

# Each level takes the keys of the one within it, as defaults.
_PANEL_KEYS = (
    *("benchmark", "kind", "x", "y", "along", "where", "series", "panel_by"),
    *("baseline", "invert", "mixed_fidelity"),
    *("title", "x_label", "y_label", "labels", "pens", "error_bars", "value_labels", "reference"),
    *("log_x", "x_range", "x_unit", "log_y", "y_range", "y_unit"),
)
_REFERENCE_KEYS = ("csv", "x", "y", "where", "claim", "at", "label", "source")
FOOTNOTES = ("full", "brief", "none")
_LOOK_KEYS = ("style", "width", "formats", "height", "columns", "share_y", "footnote")
_FIGURE_KEYS = ("name", "panel", *_LOOK_KEYS, *_PANEL_KEYS)
DEFAULT_KEYS = (*_LOOK_KEYS, *_PANEL_KEYS)
# A file for `hetbench reproduce` is a figure file with these besides, which the harness reads.
_REPRODUCE_KEYS = (
    "description",
    "suites",
    "each",
    "counters",
    "quick",
    "system",
    "claims",
    "claim",
)
_FILE_KEYS = ("runs", "figure", "table", "number", *DEFAULT_KEYS, *_REPRODUCE_KEYS)
MAX_PANELS = 12


class AxisRequest(NamedTuple):
    log: bool | None  # If the file does not say, the data decide.
    range: list[Value]
    unit: str


class ReferenceRequest(NamedTuple):
    csv: Path | None
    x: str  # With y, these name columns of the file.
    y: str
    where: Conditions
    claim: str
    at: list[Value]
    label: str
    source: str


class PanelRequest(NamedTuple):
    place: str  # For messages. Empty if the figure lists no panels.
    benchmarks: list[str]
    kind: str  # Empty to follow from x.
    x: str
    y: list[str]
    along: str
    where: Conditions
    series: list[str]
    panel_by: str
    baseline: Conditions
    invert: bool
    mixed_fidelity: bool
    title: str
    x_label: str | None
    y_label: str | None
    labels: Labels
    pens: dict[str, dict[str, int]]  # By parameter and value, as they are written. From 0.
    x_axis: AxisRequest
    y_axis: AxisRequest
    error_bars: bool | None
    value_labels: bool
    references: list[ReferenceRequest]

    @property
    def benchmark(self) -> str:
        return " and ".join(self.benchmarks)


class FigureRequest(NamedTuple):
    name: str
    style: str
    width: str
    formats: list[str]
    height: float | None
    columns: int | None
    share_y: bool
    footnote: str  # One of FOOTNOTES.
    panels: list[PanelRequest]


class FigureFile(NamedTuple):
    runs: dict[str, Path]
    figures: list[FigureRequest]
    keys: Keys  # All of the file.


def read_figure_file(path: Path) -> FigureFile:
    keys = Keys(read_toml(path), _FILE_KEYS)
    runs = keys.subtable("runs")
    with within("runs"):
        directories = {
            name: _beside(path, runs.text(name), "the directory of a run") for name in runs.table
        }
    defaults = merged({}, keys)
    _look(Keys(defaults), "", [])  # So that no figure is blamed for a default.
    figures: dict[str, FigureRequest] = {}
    for number, table in enumerate(keys.tables("figure", "figure"), start=1):
        with within(f"figure {table.get('name', number)!r}"):
            figure = _figure(defaults, Keys(table, _FIGURE_KEYS), path)
            stem = file_stem(figure.name, set())
            if stem in figures:
                raise InputError(f"an earlier figure is also written as {stem}; rename one")
            figures[stem] = figure
    others = keys.tables("table", "table") or keys.tables("number", "number")
    if not (figures or others or keys.table.keys() & {"claim", "claims"}):
        raise InputError("it has no figure; start one with [[figure]], [[table]] or [[number]]")
    return FigureFile(directories, list(figures.values()), keys)


def _beside(file: Path, written: str, noun: str) -> Path:
    """Relative to the file, so that the command works from anywhere."""
    if not written or "\0" in written:
        raise InputError(f"{written!r} is no path; give {noun}")
    return file.parent / os.path.expanduser(written)  # noqa: PTH111 (Path's raises for ~nobody)


def merged(outer: dict[str, Any], inner: Keys) -> dict[str, Any]:
    """Conditions, labels, pens and references add up. Every other key replaces the outer one."""
    where = inner.subtable("where")
    with within("where"):
        conditions = outer.get("where", {}) | _conditions(where)
    added = {
        "where": conditions,
        "labels": _by_value(outer, inner, "labels", Keys.text),
        "pens": _by_value(outer, inner, "pens", _pen),
        "reference": [*outer.get("reference", []), *inner.tables("reference", "figure.reference")],
    }
    return outer | inner.table | added


def _by_value(
    outer: dict[str, Any], inner: Keys, key: str, read: Callable[[Keys, str], object]
) -> dict[str, dict[str, object]]:
    """A table with an entry for each value of each parameter."""
    table, entries = inner.subtable(key), dict(outer.get(key, {}))
    with within(key):
        for name in table.table:
            own = table.subtable(name)
            entries[name] = entries.get(name, {}) | {value: read(own, value) for value in own.table}
    return entries


def _pen(keys: Keys, value: str) -> int:
    number = keys.number(value, 1, len(PENS)) or 0
    if number % 1:
        raise InputError(f"{value} is {number}; make it a whole number")
    return int(number) - 1


def _conditions(keys: Keys) -> Conditions:
    return {name: keys.values(name) for name in keys.table}


def _figure(defaults: dict[str, Any], own: Keys, file: Path) -> FigureRequest:
    if not own.text("name"):
        raise InputError('it has no name; add name = "...", which names its files')
    shared = merged(defaults, own)
    panels = []
    for number, table in enumerate(own.tables("panel", "figure.panel"), start=1):
        with within(place := f"panel {number}"):
            panels.append(read_panel(Keys(merged(shared, Keys(table, _PANEL_KEYS))), place, file))
    panels = panels or [read_panel(Keys(shared), "", file)]
    figure = _look(Keys(shared), own.text("name"), panels)
    if len(panels) == 1 and not panels[0].panel_by:
        for key, is_asked in (("share_y", figure.share_y), ("columns", figure.columns != 1)):
            if is_asked and key in own.table:
                raise InputError(f"{key} is for several panels, and there is one; remove it")
    return figure


def _look(keys: Keys, name: str, panels: list[PanelRequest]) -> FigureRequest:
    formats = keys.names("formats") or list(FORMATS)
    for extension in formats:
        if extension not in FORMATS:
            raise unknown("format", extension, FORMATS)
    columns = keys.number("columns", 1, MAX_PANELS)
    if columns is not None and columns % 1:
        raise InputError(f"columns is {columns}; make it a whole number")
    return FigureRequest(
        name=name,
        style=keys.choice("style", VENUES, DEFAULT_VENUE),
        width=keys.choice("width", WIDTHS, DEFAULT_WIDTH),
        formats=formats,
        height=keys.number("height", 0.5, 9),
        columns=None if columns is None else int(columns),
        share_y=keys.flag("share_y"),
        footnote=keys.choice("footnote", FOOTNOTES, "full"),
        panels=panels,
    )


def read_panel(keys: Keys, place: str, file: Path = Path()) -> PanelRequest:
    """The paths of references start at the folder of `file`."""
    if not any(keys.names("benchmark")):
        raise InputError('it names no benchmark; add one, as in benchmark = "rdma/latency"')
    with within("baseline"):
        baseline = _conditions(keys.subtable("baseline"))
        for name, values in baseline.items():
            if len(values) > 1:
                raise InputError(f"{name} has {len(values)} values; give the one to divide by")
    if keys.flag("invert") and not baseline:
        raise InputError("invert turns a ratio over, and there is none; add a baseline")
    references = []
    for number, table in enumerate(keys.tables("reference", "figure.reference"), start=1):
        with within(f"reference {number}"):
            references.append(_reference(Keys(table, _REFERENCE_KEYS), file))
    if len(references) > MAX_PUBLISHED:
        raise InputError(
            f"it has {len(references)} references, and a panel holds {MAX_PUBLISHED}; remove some"
        )
    return PanelRequest(
        place=place,
        benchmarks=keys.names("benchmark"),
        kind=keys.choice("kind", KINDS, ""),
        x=keys.text("x"),
        y=keys.names("y"),
        along=keys.text("along"),
        where=keys.table["where"],
        series=keys.names("series"),
        panel_by=keys.text("panel_by"),
        baseline=baseline,
        invert=keys.flag("invert"),
        mixed_fidelity=keys.flag("mixed_fidelity"),
        title=keys.text("title"),
        x_label=keys.text("x_label") if "x_label" in keys.table else None,
        y_label=keys.text("y_label") if "y_label" in keys.table else None,
        labels=keys.table["labels"],
        pens=keys.table.get("pens", {}),
        x_axis=_axis(keys, "x"),
        y_axis=_axis(keys, "y"),
        error_bars=keys.optional_flag("error_bars"),
        value_labels=keys.flag("value_labels"),
        references=references,
    )


def _axis(keys: Keys, axis: str) -> AxisRequest:
    ends = keys.values(f"{axis}_range")
    if len(ends) not in (0, 2):
        example = '[0, "10GB/s"]' if axis == "y" else '[64, "1MiB"]'
        raise InputError(f"{axis}_range needs its two ends, as in {example}")
    return AxisRequest(keys.optional_flag(f"log_{axis}"), ends, keys.text(f"{axis}_unit"))


def _reference(keys: Keys, file: Path) -> ReferenceRequest:
    if ("csv" in keys.table) == ("claim" in keys.table):
        raise InputError('it needs one source; give either csv = "FILE" or claim = "NAME"')
    source, foreign = ("csv", ["at"]) if "csv" in keys.table else ("claim", ["x", "y", "where"])
    for key in foreign:
        if key in keys.table:
            raise InputError(f"{key} does not apply to a {source}; remove it")
    with within("where"):
        where = _conditions(keys.subtable("where"))
    return ReferenceRequest(
        csv=_beside(file, keys.text("csv"), "a CSV file") if source == "csv" else None,
        x=keys.text("x"),
        y=keys.text("y"),
        where=where,
        claim=keys.text("claim"),
        at=keys.values("at"),
        label=keys.text("label"),
        source=keys.text("source"),
    )
