"""What a figure file asks for, checked as far as is possible without the runs."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from ..charts import MAX_SERIES
from ..errors import InputError, unknown, within
from ..output import file_stem
from ..render import FORMATS
from ..styles import DEFAULT_VENUE, DEFAULT_WIDTH, VENUES, WIDTHS
from ..units import Value
from .keys import Keys, read_toml

Conditions = dict[str, list[Value]]
Labels = dict[str, dict[str, str]]  # By parameter and value, as they are written.

# Each level takes the keys of the one within it, as defaults.
_PANEL_KEYS = (
    *("benchmark", "kind", "x", "y", "along", "where", "series", "panel_by"),
    *("baseline", "invert", "mixed_fidelity"),
    *("title", "x_label", "y_label", "labels", "log_y", "y_range"),
)
_LOOK_KEYS = ("style", "width", "formats", "height", "columns", "share_y", "footnote")
_FIGURE_KEYS = ("name", "panel", *_LOOK_KEYS, *_PANEL_KEYS)
DEFAULT_KEYS = (*_LOOK_KEYS, *_PANEL_KEYS)
# A file for `hetbench reproduce` is a figure file with these besides, which the harness reads.
_REPRODUCE_KEYS = ("description", "suites", "quick", "system", "claims", "claim")
_FILE_KEYS = ("runs", "figure", "table", "number", *DEFAULT_KEYS, *_REPRODUCE_KEYS)
MAX_PANELS = 12


class PanelRequest(NamedTuple):
    place: str  # For messages. Empty if the figure lists no panels.
    benchmark: str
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
    log_y: bool | None  # If the file does not say, a scatter chooses.
    y_range: list[Value]


class FigureRequest(NamedTuple):
    name: str
    style: str
    width: str
    formats: list[str]
    height: float | None
    columns: int | None
    share_y: bool
    brief_footnote: bool
    panels: list[PanelRequest]


class FigureFile(NamedTuple):
    runs: dict[str, Path]
    figures: list[FigureRequest]
    keys: Keys  # All of the file.


def read_figure_file(path: Path) -> FigureFile:
    keys = Keys(read_toml(path), _FILE_KEYS)
    runs = keys.subtable("runs")
    with within("runs"):
        directories = {name: _directory(path, runs.text(name)) for name in runs.table}
    defaults = merged({}, keys)
    _look(Keys(defaults), "", [])  # So that no figure is blamed for a default.
    figures: dict[str, FigureRequest] = {}
    for number, table in enumerate(keys.tables("figure", "figure"), start=1):
        with within(f"figure {table.get('name', number)!r}"):
            figure = _figure(defaults, Keys(table, _FIGURE_KEYS))
            stem = file_stem(figure.name, set())
            if stem in figures:
                raise InputError(f"an earlier figure is also written as {stem}; rename one")
            figures[stem] = figure
    if not (figures or keys.tables("table", "table") or keys.tables("number", "number")):
        raise InputError("it has no figure; start one with [[figure]], [[table]] or [[number]]")
    return FigureFile(directories, list(figures.values()), keys)


def _directory(file: Path, written: str) -> Path:
    """Relative to the file, so that the command works from anywhere."""
    if not written or "\0" in written:
        raise InputError(f"{written!r} is no path; give the directory of a run")
    return file.parent / os.path.expanduser(written)  # noqa: PTH111 (Path's raises for ~nobody)


def merged(outer: dict[str, Any], inner: Keys) -> dict[str, Any]:
    """Conditions and labels add up. Every other key replaces the outer one."""
    where, labels = inner.subtable("where"), inner.subtable("labels")
    all_labels = dict(outer.get("labels", {}))
    with within("labels"):
        for name in labels.table:
            own = labels.subtable(name)
            all_labels[name] = all_labels.get(name, {}) | {key: own.text(key) for key in own.table}
    with within("where"):
        conditions = outer.get("where", {}) | _conditions(where)
    return outer | inner.table | {"where": conditions, "labels": all_labels}


def _conditions(keys: Keys) -> Conditions:
    return {name: keys.values(name) for name in keys.table}


def _figure(defaults: dict[str, Any], own: Keys) -> FigureRequest:
    if not own.text("name"):
        raise InputError('it has no name; add name = "...", which names its files')
    shared = merged(defaults, own)
    panels = []
    for number, table in enumerate(own.tables("panel", "figure.panel"), start=1):
        with within(place := f"panel {number}"):
            panels.append(read_panel(Keys(merged(shared, Keys(table, _PANEL_KEYS))), place))
    return _look(Keys(shared), own.text("name"), panels or [read_panel(Keys(shared), "")])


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
        brief_footnote=keys.choice("footnote", ("full", "brief"), "full") == "brief",
        panels=panels,
    )


def read_panel(keys: Keys, place: str) -> PanelRequest:
    if not keys.text("benchmark"):
        raise InputError('it names no benchmark; add one, as in benchmark = "rdma/latency"')
    with within("baseline"):
        baseline = _conditions(keys.subtable("baseline"))
        for name, values in baseline.items():
            if len(values) > 1:
                raise InputError(f"{name} has {len(values)} values; give the one to divide by")
    if keys.flag("invert") and not baseline:
        raise InputError("invert turns a ratio over, and there is none; add a baseline")
    if len(keys.values("y_range")) not in (0, 2):
        raise InputError('y_range needs its two ends, as in [0, "10GB/s"]')
    return PanelRequest(
        place=place,
        benchmark=keys.text("benchmark"),
        kind=keys.choice("kind", MAX_SERIES, ""),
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
        log_y=keys.flag("log_y") if "log_y" in keys.table else None,
        y_range=keys.values("y_range"),
    )
