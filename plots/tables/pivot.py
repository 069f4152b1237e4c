"""Arranges the cases of a [[table]] in rows and columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase

from ..errors import InputError, unknown, within
from ..labels import fidelities_text, heading, value_rank
from ..model import FIDELITIES, Case, Results
from ..paper.dimensions import METRIC, metric_of
from ..paper.footnote import origins
from ..paper.naming import require_distinct, setting_label, value_label
from ..paper.points import trust
from ..paper.quantities import chosen_scale
from ..partition import grouped
from ..units import Scale, Value
from .best import Best, find_best
from .grid import ARROWS, MISSING, Cell, Column, Grid, Row, unit_line
from .notation import TIMES, Notation, notation, usual_scale
from .readings import Reading, Readings, read_values
from .request import TableRequest

MAX_ROWS, MAX_COLUMNS = 200, 40
_WIDEST_SPAN_OF_A_UNIT = 1000

Key = tuple[Value | None, ...]


@dataclass
class Pivot:
    request: TableRequest
    readings: Readings
    across: list[str]  # The parameters of the columns, with the metric if it must be among them.
    row_keys: list[Key]
    column_keys: list[Key]

    def position(self, case: Case) -> tuple[Key, Key]:
        return _key(case, self.request.rows), _key(case, self.across)

    @cached_property
    def by_position(self) -> dict[tuple[Key, Key], Reading]:
        return {self.position(reading.case): reading for reading in self.readings.values}

    @cached_property
    def best(self) -> Best:
        def printed(reading: Reading) -> str:
            own = self._notations[_key(reading.case, self.across)]
            return f"{own.digits(reading.summary.median)} {own.scale.symbol}"

        return find_best(self.readings, self.request, printed)

    @cached_property
    def grid(self) -> Grid:
        paths = self._paths(self.request.rows, self.row_keys, "rows")
        rows = [
            Row(
                path,
                [self._cell(self.by_position.get((key, column))) for column in self.column_keys],
            )
            for key, path in zip(self.row_keys, paths, strict=True)
        ]
        paths = self._paths(self.across, self.column_keys, "columns")
        columns = list(map(self._column, self.column_keys, paths))
        title = self._title()
        if title and len({column[1:] for column in columns}) == 1:
            title = f"{title} {unit_line(columns[0])}".strip()
            columns = [Column(column.path, "", "") for column in columns]
        return Grid(title, list(map(self._heading, self.request.rows)), columns, rows)

    def caveats(self) -> Iterator[str]:
        yield from self.readings.caveats()
        if self.best.unlike:
            yield "Nothing is bold among values of different fidelities"
        explained = {*self.by_position, *map(self.position, self.readings.lacking)}
        if len(explained) < len(self.row_keys) * len(self.column_keys):
            yield "A dash stands where no case was measured"

    def note(self, brief: bool) -> str:
        """Fidelity, the key to the marks and the caveats cannot be turned off."""
        sentences = [f"Fidelity: {self._fidelities()}", *self._baseline()]
        sentences += self.best.key(" and ".join(map(self._noun, self.best.among)))
        shown = set(self.best.directions.values())
        sentences += [f"{ARROWS[way]} {way} is better" for way in sorted(shown)]
        if self.request.intervals:
            kinds = sorted({reading.summary.interval for reading in self.readings.values} - {""})
            scaled = ", scaled by the baseline's median" if self.readings.baselines else ""
            sentences.append(f"± reaches the further end of the {' or '.join(kinds)}{scaled}")
        sentences += self.caveats()
        if not brief:
            sentences += [*self.readings.conditions(), self.readings.repetitions()]
        return ". ".join(sentences) + "."

    @cached_property
    def _by_column(self) -> dict[Key, list[Reading]]:
        return grouped(self.readings.values, lambda reading: _key(reading.case, self.across))

    @cached_property
    def _notations(self) -> dict[Key, Notation]:
        """The columns of a metric are written alike, unless their values lie far apart."""
        notations = {}
        by_metric = grouped(self.readings.values, lambda reading: metric_of(reading.case))
        for key, own in self._by_column.items():
            alike = [r for metric in {metric_of(r.case) for r in own} for r in by_metric[metric]]
            sizes = [abs(r.summary.median) for r in alike if r.summary.median] or [1]
            close = max(sizes) <= _WIDEST_SPAN_OF_A_UNIT * min(sizes)
            notations[key] = self._notation(alike if close else own)
        return notations

    def _notation(self, readings: list[Reading]) -> Notation:
        metrics = sorted({metric_of(reading.case) for reading in readings})
        ways = {
            (
                self.readings.unit(r),
                bool(r.baseline),
                self.request.unit.of(metric_of(r.case)),
                self.request.decimals.of(metric_of(r.case)),
            )
            for r in readings
        }
        if len(ways) > 1:
            raise InputError(
                f"{', '.join(metrics)} would share a column, and differ in their unit or decimals; "
                f"move {METRIC} from rows to columns"
            )
        [(unit, is_ratio, written, decimals)] = ways
        values = [reading.summary.median for reading in readings]
        scale: Scale = TIMES if is_ratio else usual_scale(values, unit, metrics)
        if written is not None:
            with within(metrics[0]):
                scale = chosen_scale(written, unit)
        return notation(values, scale, decimals)

    @cached_property
    def _marks(self) -> dict[tuple[str, bool], str]:
        """Every value is marked once the table has more than one fidelity."""
        kinds = {trust(reading.case) for reading in self.readings.values}
        ordered = sorted(kinds, key=lambda kind: (FIDELITIES.index(kind[0]), kind[1]))
        return dict(zip(ordered, ascii_lowercase, strict=False)) if len(kinds) > 1 else {}

    def _cell(self, reading: Reading | None) -> Cell:
        if reading is None:
            return MISSING
        own, summary = self._notations[_key(reading.case, self.across)], reading.summary
        margin = ""
        if self.request.intervals and summary.interval:
            margin = own.margin(max(summary.high - summary.median, summary.median - summary.low))
        mark = self._marks.get(trust(reading.case), "")
        return Cell(own.digits(summary.median), margin, reading.case in self.best.bold, mark)

    def _column(self, key: Key, path: tuple[str, ...]) -> Column:
        # A column in which no case has the metric takes the heading of its neighbours.
        like = key if key in self._by_column else self._neighbour(key)
        return Column(path, self._notations[like].scale.symbol, self._direction(like))

    def _neighbour(self, key: Key) -> Key:
        metric = slice(self.across.index(METRIC), None) if METRIC in self.across else slice(0)
        return next(other for other in self._by_column if other[metric][:1] == key[metric][:1])

    def _direction(self, key: Key) -> str:
        metrics = {metric_of(reading.case) for reading in self._by_column.get(key, [])}
        ways = {self.best.directions.get(metric, "") for metric in metrics}
        return ways.pop() if len(ways) == 1 else ""

    def _title(self) -> str:
        if METRIC in (*self.request.rows, *self.across):
            return ""
        return self._label(METRIC, self.readings.metrics[0])

    def _paths(self, names: Sequence[str], keys: list[Key], noun: str) -> list[tuple[str, ...]]:
        """A row's label stands under its parameter's name, and a column's must speak for itself."""
        label = self._row_label if noun == "rows" else self._column_label
        paths = [tuple(map(label, names, key)) for key in keys]
        require_distinct([", ".join(path) for path in paths], noun)
        return paths

    def _label(self, name: str, value: Value | None) -> str:
        if value is None:
            return MISSING.digits  # The case's rival has no such parameter.
        return value_label(self.readings.benchmark, self.request.cases.labels, name, value)

    def _row_label(self, name: str, value: Value | None) -> str:
        """Metrics in rows bear their own arrows, if the columns cannot."""
        directions, label = self.best.directions, self._label(name, value)
        if name != METRIC or len({directions.get(m) for m in self.readings.metrics}) == 1:
            return label
        return f"{label} {ARROWS[directions.get(str(value), '')]}".strip()

    def _column_label(self, name: str, value: Value | None) -> str:
        benchmark, label = self.readings.benchmark, self._label(name, value)
        if value is None or benchmark.parameters[name].unit != "1":
            return label
        return setting_label(benchmark, self.request.cases.labels, name, value)

    def _heading(self, name: str) -> str:
        return self.request.headings.get(name, heading(name))

    def _noun(self, name: str) -> str:
        return self.request.headings.get(name) or name.replace("_", " ")

    def _fidelities(self) -> str:
        by_kind = grouped((reading.case for reading in self.readings.values), trust)
        if not self._marks:
            return fidelities_text(self.readings.benchmark, *by_kind.values())
        return "; ".join(f"{mark} = {origins(by_kind[kind])}" for kind, mark in self._marks.items())

    def _baseline(self) -> Iterator[str]:
        readings = self.readings
        if readings.baselines:
            own = origins(reading.case for reading in readings.values)
            theirs = origins(readings.baselines)
            name = readings.baseline_name() + ("" if own == theirs else f", {theirs}")
            if self.request.cases.invert:
                yield f"Ratios divide the baseline by the case. Baseline: {name}"
            else:
                yield f"Baseline: {name}"


def pivot(results: Results, request: TableRequest) -> Pivot:
    names = [*request.rows, *request.columns]
    readings = read_values(results, request.cases, names, "rows or columns", request.absolute)
    _require_used(request, readings)
    needs_metric = len(readings.metrics) > 1 or not request.columns
    across = [*([METRIC] if needs_metric and METRIC not in names else []), *request.columns]
    rows = _keys(readings, request.rows, "rows", MAX_ROWS)
    return Pivot(request, readings, across, rows, _keys(readings, across, "columns", MAX_COLUMNS))


def _require_used(request: TableRequest, readings: Readings) -> None:
    named = {
        "absolute": request.absolute,
        "unit": list(request.unit.own),
        "decimals": list(request.decimals.own),
        "better": list(request.better.own),
    }
    for key, metrics in named.items():
        for metric in metrics:
            if metric not in readings.metrics:
                with within(key):
                    raise unknown("metric of this table called", metric, readings.metrics)
    for name in request.headings:
        if name not in request.rows:
            with within("headings"):
                raise unknown("parameter of rows called", name, request.rows)
    if request.cases.baseline and not readings.baselines:
        raise InputError("absolute names every metric, so none is divided; remove it and baseline")
    if request.intervals and not any(reading.summary.interval for reading in readings.values):
        raise InputError("one repetition has no interval; remove intervals, or measure more")


def _key(case: Case, names: Sequence[str]) -> Key:
    return tuple(map(case.params.get, names))


def _keys(readings: Readings, names: Sequence[str], noun: str, limit: int) -> list[Key]:
    """A case that lacks the metric keeps its place, and gets a dash there."""
    cases = [*(reading.case for reading in readings.values), *readings.lacking]
    keys = {_key(case, names) for case in cases}
    if len(keys) > limit:
        raise InputError(f"it has {len(keys):,} {noun}, and holds {limit}; pick fewer in where")

    def rank(key: Key) -> list[object]:
        return [
            value_rank(readings.benchmark, *setting) for setting in zip(names, key, strict=True)
        ]

    return sorted(keys, key=rank)
