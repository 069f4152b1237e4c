"""Arranges the cases that `--each` ran in many places into grids, independent of style."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .labels import (
    assignments,
    case_caveats,
    fidelity_text,
    heading,
    is_worth_stating,
    phrases,
    value_rank,
    value_text,
    varying,
)
from .model import Benchmark, Case, FigureSpec, Run
from .outliers import in_order, outlier_name
from .partition import pack
from .places import Items, device_columns, is_pair, natural_order, place_name, split_place
from .selection import headline_metrics
from .units import counted, measurement, setting

MAX_COLUMNS = 16  # Of cases. Peers are never split.
MAX_NAMED = 8


@dataclass(slots=True)
class Cell:
    place: Items
    cases: list[Case] = field(default_factory=list)  # One for each back end that it ran on.
    problem: str = ""  # "failed" or "skipped", in any repetition.


class Reading(NamedTuple):
    """What a cell shows."""

    row: str
    column: str
    shared: Items
    cell: Cell
    case: Case | None
    median: float | None
    ratio: float | None  # To the typical cell, if it ran on the same back ends.
    status: str  # "ok", "failed", "skipped" or "other back end".
    outlier: str  # The finding, if this very place is named.


class Patch(NamedTuple):
    row: str
    column: str
    ratio: float | None
    mark: str  # The legend's word for it, or nothing.


class Layout(NamedTuple):
    """What is drawn. Of several patches in one spot, the worst gives the shade."""

    rows: list[str]
    columns: list[str]
    patches: list[Patch]
    metric: str
    better: str
    across: str  # The heading of the columns.
    named: set[str]  # These rows are labelled before any others, and in bold.
    named_as: str  # The legend's words for such a row.
    pairs: bool = False


Places = dict[Items, Cell]


@dataclass
class HeatMap:
    """Host by peer for one case, or else host by device or by case, of one run."""

    benchmark: Benchmark
    run: Run
    metric: str
    settings: dict[Items, Places]
    swept: list[str]  # The parameters that differ among all the benchmark's settings.
    several_runs: bool
    part: int = 1
    parts: int = 1

    @property
    def pairs(self) -> bool:
        return _holds_pairs(next(iter(self.settings.values())))

    @cached_property
    def devices(self) -> dict[Items, str]:
        """Each place's column. Empty unless there are several hosts, with several devices each."""
        places = {place for cells in self.settings.values() for place in cells}
        hosts = {place[0] for place in places}
        return device_columns(places) if not self.pairs and len(places) > len(hosts) > 1 else {}

    @property
    def spec(self) -> FigureSpec:
        name, words = ("pairs", "host and peer") if self.pairs else ("hosts", "host")
        words += " and device" if self.devices else ""
        return FigureSpec(name, f"{heading(self.metric)} by {words}", "heat", self.metric, "host")

    @property
    def subject(self) -> str:
        """What tells it from the figure's other parts: its first case, and its last."""
        if self.parts == 1:
            return ""
        cases = [", ".join(phrases(self.benchmark, dict(s), self.swept)) for s in self.settings]
        span = " to ".join(dict.fromkeys([cases[0], cases[-1]]))
        return ", ".join(filter(None, [self.run.name if self.several_runs else "", span]))

    @property
    def title(self) -> str:
        return self.spec.title + (f": {self.subject}" if self.subject else "")

    @property
    def unit(self) -> str:
        return self.benchmark.units[self.metric]

    @cached_property
    def differing(self) -> list[str]:
        return varying(self.benchmark, [dict(shared) for shared in self.settings])

    @cached_property
    def readings(self) -> list[Reading]:
        return [reading for shared in self.settings for reading in self._read(shared)]

    @cached_property
    def rows(self) -> list[str]:
        names = {reading.row for reading in self.readings}
        if self.pairs:
            names |= {reading.column for reading in self.readings}
        return sorted(names, key=natural_order)

    @property
    def columns(self) -> list[str]:
        if self.devices:
            return sorted(set(self.devices.values()), key=natural_order)
        return self.rows if self.pairs else [self._column(shared) for shared in self.settings]

    @cached_property
    def layout(self) -> Layout:
        patches = [
            Patch(
                r.row, r.column, r.ratio, r.outlier and "outlier" if r.status == "ok" else r.status
            )
            for r in self.readings
        ]
        named = {place_name(place) for place in self.outliers if not is_pair(place)}
        across = heading(", ".join(self.differing)) or self.benchmark.name
        named_as = "row with an outlier"
        if self.pairs:
            # A pair that was measured one way only is drawn on both sides of the diagonal.
            taken = {patch[:2] for patch in patches}
            mirrored = (patch._replace(row=patch.column, column=patch.row) for patch in patches)
            patches += [patch for patch in mirrored if patch[:2] not in taken]
            across, named_as = "Peer", "outlier host"
        elif self.devices:
            # A bad rail is a marked column, and is no reason to name every host.
            own = (place for shared in self.settings for place in self._named(shared))
            named = {place_name(place[:1]) for place in own if place not in self.run.extents}
            across = "Device"
        better = self.benchmark.better[self.metric]
        return Layout(
            self.rows,
            self.columns,
            patches,
            self.metric,
            better,
            across,
            named,
            named_as,
            self.pairs,
        )

    @cached_property
    def outliers(self) -> list[Items]:
        """Those that are marked, so a rail's places and not the rail."""
        places = {place for shared in self.settings for place in self.findings(shared)}
        return in_order(self.run, places)

    def findings(self, shared: Items) -> dict[Items, str]:
        named = self._named(shared)
        members = self.run.rails.get((self.benchmark.name, shared), {})
        in_rails = {p: f"{outlier_name(self.run, r)}: {named[r]}" for p, r in members.items()}
        return in_rails | {p: text for p, text in named.items() if p not in self.run.extents}

    def _named(self, shared: Items) -> dict[Items, str]:
        return (self.run.outliers or {}).get((self.benchmark.name, shared), {})

    def _column(self, shared: Items) -> str:
        params = dict(shared)
        values = (value_text(self.benchmark, n, params.get(n, "–")) for n in self.differing)
        return ", ".join(values)

    def _read(self, shared: Items) -> list[Reading]:
        cells = self.settings[shared].values()
        cases = [case for cell in cells for case in cell.cases if self.metric in case.metrics]
        origins = Counter(case.origin for case in cases)
        usual = origins.most_common(1)[0][0] if cases else None
        medians = {case: statistics.median(case.metrics[self.metric]) for case in cases}
        alike = [median for case, median in medians.items() if case.origin == usual]
        typical = statistics.median(alike) if alike else 0
        findings, column = self.findings(shared), self._column(shared)
        readings = []
        for cell in cells:
            row = place_name(cell.place)
            if is_pair(cell.place):
                row, column = (setting(name, "1") for _, name in cell.place)
            elif self.devices:
                row, column = place_name(cell.place[:1]), self.devices[cell.place]
            case = min(cell.cases, key=lambda case: case.origin != usual, default=None)
            median = medians.get(case) if case else None
            other = bool(cases and case and case.origin != usual)
            ratio = median / typical if median is not None and typical and not other else None
            status = cell.problem or ("other back end" if other else "ok")
            finding = findings.get(cell.place, "")
            readings.append(
                Reading(row, column, shared, cell, case, median, ratio, status, finding)
            )
        return readings

    @cached_property
    def footnote(self) -> str:
        shaded = [r for r in self.readings if r.ratio is not None]
        cases = [r.case for r in shaded if r.case]
        first = dict(next(iter(self.settings)))
        stated = (
            name
            for name, value in first.items()
            if name not in self.differing
            and (name in self.swept or is_worth_stating(self.benchmark, name, value))
        )
        conditions = assignments(self.benchmark, first, stated)
        conditions += [f"run {self.run.name}"] if self.several_runs else []
        sentences = [
            self._verdict(),
            self.benchmark.name + (f": {', '.join(conditions)}" if conditions else ""),
        ]
        if cases:
            fidelities = sorted(map(fidelity_text, {case.origin for case in cases}))
            sentences.insert(1, "Fidelity: " + ", ".join(fidelities))
            most = max(len(case.lines) for case in cases)
            sentences.append(
                f"Medians of up to {most} repetitions" if most > 1 else "One repetition"
            )
        if cases and len(self.settings) == 1:
            typical = statistics.median(r.median for r in shaded if r.median is not None)
            sentences.append(f"The median cell is {measurement(typical, self.unit)}")
        if self.devices and len(self.settings) > 1:
            over = ", ".join(self.differing)
            sentences.append(f"Each cell shows the worst of {len(self.settings)} cases, by {over}")
        sentences += case_caveats(cases)
        return ". ".join(sentences) + "."

    def _verdict(self) -> str:
        if self.run.outliers is None:
            return "Outliers are not marked, as outliers.json is missing, damaged or out of date"
        named = in_order(self.run, {p for shared in self.settings for p in self._named(shared)})
        names = [outlier_name(self.run, place) for place in named[:MAX_NAMED]]
        if len(named) > MAX_NAMED:
            names.append("and " + counted(len(named) - MAX_NAMED, "other"))
        doubted = any((self.benchmark.name, shared) in self.run.doubted for shared in self.settings)
        if self.run.coverage and not doubted:
            return "Outliers: " + (", ".join(names) or "none")
        found = f"Outliers: {', '.join(names)}. " if names else ""
        return found + "Not all was judged for outliers; hetbench show says what"


def build_heat_maps(benchmark: Benchmark) -> tuple[list[HeatMap], list[Case]]:
    """The maps, and the cases that are left for other figures."""
    if not any("host" in case.params for case in benchmark.cases) or not benchmark.better:
        return [], benchmark.cases
    runs = list(dict.fromkeys(case.origin.run for case in benchmark.cases))
    metric = _judged_metric(benchmark)
    maps: list[HeatMap] = []
    mapped: set[Case] = set()
    for run in runs:
        settings = _settings_of(benchmark, run)
        places = {place for cells in settings.values() for place in cells}
        if len(places) < 2 and not any(map(is_pair, places)):
            continue
        mapped.update(c for cells in settings.values() for x in cells.values() for c in x.cases)
        swept = varying(benchmark, [dict(shared) for shared in settings])
        order = _in_order(benchmark, list(settings), swept)
        alone = [[shared] for shared in order if not _holds_pairs(settings[shared])]
        pages = pack(alone, MAX_COLUMNS) if alone else []
        pages += [[shared] for shared in order if _holds_pairs(settings[shared])]
        maps += [
            HeatMap(benchmark, run, metric, {s: settings[s] for s in page}, swept, len(runs) > 1)
            for page in pages
        ]
    # The report has room for the first few parts only.
    maps.sort(key=lambda heat_map: not heat_map.outliers)
    for pairs in (False, True):
        parts = [heat_map for heat_map in maps if heat_map.pairs == pairs]
        for number, heat_map in enumerate(parts, start=1):
            heat_map.part, heat_map.parts = number, len(parts)
    return maps, [case for case in benchmark.cases if case not in mapped]


def _holds_pairs(cells: Places) -> bool:
    return is_pair(next(iter(cells)))


def _judged_metric(benchmark: Benchmark) -> str:
    candidates = [*benchmark.headline, *benchmark.better]
    directed = (name for name in candidates if benchmark.better.get(name, "neither") != "neither")
    return next(directed, headline_metrics(benchmark)[0])


def _in_order(benchmark: Benchmark, settings: list[Items], names: list[str]) -> list[Items]:
    return sorted(settings, key=lambda s: [value_rank(benchmark, n, dict(s).get(n)) for n in names])


def _settings_of(benchmark: Benchmark, run: Run) -> dict[Items, Places]:
    settings: dict[Items, Places] = defaultdict(dict)
    for case in benchmark.cases:
        if case.origin.run is run and "host" in case.params:
            place, shared = split_place(case.params)
            settings[shared].setdefault(place, Cell(place)).cases.append(case)
    problems = (p for p in run.problems.values() if p.benchmark == benchmark.name)
    for problem in problems:
        for params in problem.cases:
            place, shared = split_place(dict(params))
            if place:
                cell = settings[shared].setdefault(place, Cell(place))
                cell.problem = "failed" if cell.problem == "failed" else problem.status
    return settings
