"""The published values of a panel, from a claim or from a CSV file."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

from ..charts import BAR_KINDS, DISTRIBUTION_KINDS
from ..derived import CLAIMS, list_in
from ..errors import InputError, reading, unknown, within
from ..model import RUN, Results
from ..published import PUBLISHED, Point, Published
from ..units import Value, is_number, listed, measurement, setting
from .conditions import value_test
from .options import x_unit
from .panel import Panel
from .quantities import quantity
from .reference_file import Column, Sheet, read_sheet
from .request import ReferenceRequest

# Bare numbers this many times off the measured ones were surely written in another unit.
_IMPLAUSIBLE = 500
_MOST_NAMED = 6


def add_references(results: Results, panel: Panel) -> None:
    curves = []
    for number, asked in enumerate(panel.request.references, start=1):
        with within(f"reference {number}"):
            curve = (
                _of_file(panel, asked, asked.csv) if asked.csv else _of_claim(results, panel, asked)
            )
            drawable = _on_the_axis(panel, curve)
        curves += [drawable] if drawable.points else []
    panel.references = curves


def _y_unit(panel: Panel) -> str:
    return "1" if panel.spec.kind in DISTRIBUTION_KINDS else panel.unit


def _of_claim(results: Results, panel: Panel, asked: ReferenceRequest) -> Published:
    if panel.spec.kind in DISTRIBUTION_KINDS:
        raise InputError(f"a claim is one value, and a {panel.spec.kind} needs a curve; give a csv")
    claims = {name: rest for name, *rest in _claims(results)}
    if not claims:
        raise InputError(f"the runs have no claims in a {CLAIMS}; give the value in a csv")
    if asked.claim not in claims:
        raise unknown("claim in the runs called", asked.claim, claims)
    value, unit, statement, source, hardware = claims[asked.claim]
    if unit != panel.unit:
        said = ("a ratio or a count" if u == "1" else f"in {u}" for u in (unit, panel.unit))
        raise InputError(
            "{} is {}, and the y axis is {}; choose another claim, y or baseline".format(
                asked.claim, *said
            )
        )
    places: list[Value | None] = [_x_value(panel, written) for written in asked.at] or [None]
    # The statement says what the value is of, which its unit alone cannot.
    cited = f"{asked.source or source}, on {hardware}: {statement.removesuffix('.')}"
    return Published(asked.label or PUBLISHED, cited, [Point(x, float(value)) for x in places])


def _claims(results: Results) -> Iterator[tuple[str, ...]]:
    for run in results.runs:
        if (path := run.directory / CLAIMS).exists():
            with reading(path, "`hetbench claims RUN --json` prints it afresh"):
                for claim in list_in(json.loads(path.read_bytes()), "claims"):
                    words = (str(claim[key]) for key in ("unit", "statement", "source", "hardware"))
                    yield str(claim["name"]), repr(float(claim["published"])), *words


def _of_file(panel: Panel, asked: ReferenceRequest, path: Path) -> Published:
    with within(path):
        sheet = read_sheet(path)
        x, y = _columns(panel, asked, sheet)
        points: dict[object, Point] = {}
        for line, row in _chosen_rows(panel, asked, sheet):
            with within(f"line {line}"):
                if not row[x.place] or not row[y.place]:
                    raise InputError(f"it lacks {x.name} or {y.name}; fill it in, or remove it")
                point = Point(
                    _x_value(panel, sheet.cell(row, x)),
                    quantity(sheet.cell(row, y), _y_unit(panel)),
                )
                if not all(math.isfinite(float(v or 0)) for v in point if is_number(v)):
                    raise InputError("a number is too large; mend it")
                # Only a scatter or a distribution's step can have two points at one x.
                key = point if panel.spec.kind in (*DISTRIBUTION_KINDS, "scatter") else point.x
                if points.setdefault(key, point) != point:
                    raise InputError(
                        f"{x.name}={row[x.place]} has a second value; keep one, or pick rows by "
                        "another column in the reference's where"
                    )
        if not points:
            raise InputError("no row meets where; add one, or remove the reference")
        if not any(case.origin.run.is_rehearsal for case in panel.cases):
            _require_plausible(panel, x, y, list(points.values()))
    source = asked.source or path.name
    return Published(asked.label or path.stem, source, list(points.values()))


def _columns(panel: Panel, asked: ReferenceRequest, sheet: Sheet) -> tuple[Column, Column]:
    """Those that are named, or named as the panel's, or else the only two."""
    is_distribution = panel.spec.kind in DISTRIBUTION_KINDS
    usual_x = panel.spec.metric if is_distribution else panel.spec.x or "time"
    usual_y = "share" if is_distribution else panel.spec.metric
    x = sheet.column(asked.x) if asked.x else sheet.find(usual_x)
    y = sheet.column(asked.y) if asked.y else sheet.find(usual_y)
    if len(sheet.columns) == 2:
        x = x or next(column for column in sheet.columns if column is not y)
        y = y or next(column for column in sheet.columns if column is not x)
    if x is None or y is None or x is y:
        names = listed((column.name for column in sheet.columns), 20)
        raise InputError(f'its columns are {names}; name two of them, as x = "..." and y = "..."')
    return x, y


def _chosen_rows(
    panel: Panel, asked: ReferenceRequest, sheet: Sheet
) -> Iterator[tuple[int, list[str]]]:
    """A column that is named as a parameter is filtered as the panel's cases are."""
    benchmark = panel.benchmark
    shared = (n for n in panel.request.where if n in benchmark.parameters and n != RUN)
    conditions = {name: panel.request.where[name] for name in shared if sheet.find(name)}

    def meets(row: list[str], name: str, values: list[Value]) -> bool:
        cell = sheet.cell(row, sheet.column(name))
        if name not in benchmark.parameters:
            return cell in (setting(value, "1") for value in values)
        stored = _setting(panel, name, cell)
        return any(value_test(benchmark, name, value)(stored) for value in values)

    for line, row in sheet.rows:
        with within(f"line {line}"):
            chosen = all(meets(row, *condition) for condition in (conditions | asked.where).items())
        if chosen:
            yield line, row


def _setting(panel: Panel, name: str, written: Value) -> Value:
    """The value of a parameter that a cell stands for, whether as it is stored or labelled."""
    parameter = panel.benchmark.parameters[name]
    if parameter.numeric and written not in parameter.words:
        return quantity(written, parameter.unit)
    text = setting(written, "1").casefold()
    for value in dict.fromkeys(c.params[name] for c in panel.benchmark.cases if name in c.params):
        if text in (setting(value, "1").casefold(), panel.label(name, value).casefold()):
            return value
    return written


def _x_value(panel: Panel, written: Value) -> Value:
    if panel.spec.kind in (*BAR_KINDS, "line"):
        return _setting(panel, panel.spec.x, written)
    return quantity(written, x_unit(panel.benchmark, panel.request, panel.spec.metric))


def _require_plausible(panel: Panel, x: Column, y: Column, points: list[Point]) -> None:
    if panel.spec.kind not in BAR_KINDS:
        unit = x_unit(panel.benchmark, panel.request, panel.spec.metric)
        # A bare size is in bytes wherever it is written, however far from ours.
        if panel.spec.kind != "line" or unit != "B":
            theirs = [float(point.x or 0) for point in points if is_number(point.x)]
            _require_near(x, theirs, panel.across, unit)
    if panel.spec.kind not in DISTRIBUTION_KINDS:
        ours = [summary.median for _, summary in panel.heights]
        _require_near(y, [point.y for point in points], ours, panel.unit)
    elif not all(0 <= point.y <= 1 for point in points):
        raise InputError(f"{y.name} is no share from 0 to 1; head its column {y.name} (%)")


def _require_near(column: Column, theirs: list[float], ours: list[float], unit: str) -> None:
    theirs, ours = ([abs(value) for value in values if value] for values in (theirs, ours))
    if not (column.is_bare and unit != "1" and theirs and ours):
        return
    if max(min(theirs) / max(ours), min(ours) / max(theirs)) > _IMPLAUSIBLE:
        typical = measurement(max(ours), unit)
        raise InputError(
            f"{column.name} has no unit, and in {unit} it is far from the measured {typical}; "
            f"give the unit in its heading, as in {column.name} ({typical.partition(' ')[2]})"
        )


def _on_the_axis(panel: Panel, curve: Published) -> Published:
    """Leaves out, with a word, the points for which the axes have no place."""
    kind, x = panel.spec.kind, panel.spec.x
    groups = [case.params[x] for case in panel.cases] if kind in (*BAR_KINDS, "line") else []
    by_group = kind in BAR_KINDS or not all(map(is_number, groups))
    by_text = {panel.x_text(value): value for value in groups}
    kept, unplaced = [], []
    for point in curve.points:
        if point.x is not None and by_group and panel.x_text(point.x) in by_text:
            kept.append(point._replace(x=by_text[panel.x_text(point.x)]))
        elif point.x is None or (is_number(point.x) and not by_group):
            kept.append(point)
        else:
            unplaced.append(panel.x_text(point.x))
    if unplaced:
        where = f"{x}={listed(unplaced, _MOST_NAMED)}"
        panel.omissions = [
            *panel.omissions,
            f"Not drawn, as nothing was measured there: {curve.label} at {where}",
        ]
    if kind == "ccdf" and panel.log_y:
        kept = [point for point in kept if point.y > 0]  # That is where every tail ends.
    return curve._replace(points=kept)
