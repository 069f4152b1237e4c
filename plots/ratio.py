"""The verdicts of `hetbench compare` as a figure: a line for each case, around the ratio 1."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from .axes import inches_across, literal
from .data import durable_cell, durable_column, table_csv
from .errors import reading
from .labels import assignments, fidelity_words, heading, is_worth_stating, value_rank, varying
from .model import Benchmark, Case, Results
from .partition import grouped
from .render import lay_out
from .selection import headline_metrics
from .shorten import LONGEST_LABEL, all_shortened
from .styles import PENS, Style
from .units import counted

MAX_LINES = 30
_WIDEST_RATIO = 8  # An interval is cut off here, unless a ratio itself lies further out.

_SIDES = ("base", "new")

Row = dict[str, Any]


class Mark(NamedTuple):
    colour: str
    marker: str
    filled: bool


# Most pressing first.
_MARKS = {
    "worse": Mark(PENS[1].colour, "s", True),
    "incomparable": Mark(PENS[3].colour, "x", True),
    "better": Mark(PENS[2].colour, "D", True),
    "undecided": Mark(PENS[7].colour, "o", False),
    "equivalent": Mark(PENS[0].colour, "o", True),
}


@dataclass
class RatioChart:
    benchmark: Benchmark
    metric: str
    rows: list[Row]
    comparison: dict[str, Any]
    base: str
    new: str

    @property
    def name(self) -> str:
        return f"{self.benchmark.name}-ratio"

    @property
    def title(self) -> str:
        return f"{heading(self.metric)}, {self.new} over {self.base}"

    def shown(self) -> list[Row]:
        """All in order of their parameters, or of too many the most pressing."""
        if len(self.rows) > MAX_LINES:
            return sorted(self.rows, key=_urgency)[:MAX_LINES]
        benchmark = self.benchmark
        return sorted(
            self.rows,
            key=lambda r: [value_rank(benchmark, n, r["params"].get(n)) for n in self._swept()],
        )

    def figure(self, style: Style) -> Figure:
        rows = self.shown()
        names = all_shortened([*map(self._label, rows)], LONGEST_LABEL)
        labels = style.ticks.all_wrapped(names, 0.55 * inches_across(style))
        text_lines = max(label.count("\n") + 1 for label in labels)
        line_height = (text_lines + 0.3) * style.font_size / 72
        style = style._replace(plot_height=max(len(rows) * line_height, 0.5))
        verdicts = [verdict for verdict in _MARKS if any(r["verdict"] == verdict for r in rows)]

        def draw(axes: Axes) -> list[Artist]:
            axes.set_yticks(range(len(rows)), [literal(label) for label in labels])
            _draw_ratios(axes, rows, self.comparison["margin"])
            direction = {"lower": " (lower is better)", "higher": " (higher is better)"}
            axes.set_xlabel("Ratio" + direction.get(rows[0]["better"], ""))
            return [_marker(verdict, [], []) for verdict in verdicts]

        return lay_out(draw, verdicts, self.footnote, style)

    def csv(self) -> bytes:
        names = [n for n in self.benchmark.parameters if any(n in r["params"] for r in self.rows)]
        sides = [(s, f) for s in _SIDES for f in ("median", "repetitions", "fidelity")]
        columns = ["benchmark", *names, "metric", "unit", *(f"{s}_{f}" for s, f in sides)]
        columns += [f"{side}_{name}" for side in _SIDES for name in durable_column(self.benchmark)]
        return table_csv(
            [*columns, "ratio", "low", "high", "verdict"],
            (
                [
                    *(row["benchmark"], *(row["params"].get(name) for name in names)),
                    *(row["metric"], row["unit"], *(row[side][field] for side, field in sides)),
                    *(cell for c in self._cases(row) for cell in durable_cell(self.benchmark, c)),
                    *(row["ratio"], *(row["interval"] or (None, None)), row["verdict"]),
                ]
                for row in self.rows
            ),
        )

    @cached_property
    def _cases_by_setting(self) -> dict[object, Case]:
        return {(c.origin.run.name, frozenset(c.params.items())): c for c in self.benchmark.cases}

    def _cases(self, row: Row) -> list[Case | None]:
        """The case of each side, for what the comparison does not repeat."""
        setting = frozenset(row["params"].items())
        return [self._cases_by_setting.get((run, setting)) for run in (self.base, self.new)]

    def _swept(self) -> list[str]:
        return varying(self.benchmark, [row["params"] for row in self.rows])

    def _label(self, row: Row) -> str:
        # Within a setting no line may break.
        settings = assignments(self.benchmark, row["params"], self._swept())
        return ", ".join(s.replace(" ", "\u00a0") for s in settings) or self.benchmark.name

    @property
    def footnote(self) -> str:
        rows = self.shown()
        params, swept = rows[0]["params"], self._swept()
        fixed = (
            name
            for name in self.benchmark.parameters
            if name in params
            and name not in swept
            and is_worth_stating(self.benchmark, name, params[name])
        )
        conditions = ", ".join(assignments(self.benchmark, params, fixed))
        fidelities = sorted(
            {
                _fidelity(row[side], case)
                for row in rows
                for side, case in zip(_SIDES, self._cases(row), strict=True)
            }
        )
        sentences = [
            self.title,
            "Fidelity: " + ", ".join(fidelities),
            self.benchmark.name + (f": {conditions}" if conditions else ""),
            f"Ratio of medians; the band is the margin of {100 * self.comparison['margin']:g}%",
        ]
        if any(row["interval"] for row in rows):
            sentences.append(
                f"Intervals hold together at {self.comparison['confidence']:.0%} "
                f"over {counted(self.comparison['tests'], 'metric')}"
            )
        if len(rows) < len(self.rows):
            sentences.append(f"The {len(rows)} most pressing of {counted(len(self.rows), 'case')}")
        return ". ".join([*sentences, *self._omissions()]) + "."

    def _omissions(self) -> Iterator[str]:
        def settings(*lists: str) -> set[frozenset[object]]:
            entries = (entry for name in lists for entry in self.comparison.get(name, ()))
            own = (entry for entry in entries if entry["benchmark"] == self.benchmark.name)
            return {frozenset((self.benchmark.implied | e["params"]).items()) for e in own}

        every = settings("rows", "lost", "only_base", "only_new")
        if count := len(every - {frozenset(row["params"].items()) for row in self.rows}):
            yield f"Not drawn, as one run or both have no {self.metric}: {counted(count, 'case')}"


def ratio_charts(results: Results, verdicts: Path, metric: str | None) -> Iterator[RatioChart]:
    """`verdicts` holds what `hetbench compare --json` printed for the two runs."""
    with reading(verdicts):
        comparison = json.loads(verdicts.read_bytes())
    for name, rows in grouped(comparison["rows"], lambda row: str(row["benchmark"])).items():
        benchmark = results.benchmarks[name]
        for row in rows:
            row["params"] = benchmark.implied | row["params"]
        by_metric = grouped(rows, lambda row: str(row["metric"]))
        wanted = [metric] if metric else [*headline_metrics(benchmark), *by_metric]
        chosen = next((candidate for candidate in wanted if candidate in by_metric), None)
        if chosen:
            names = (results.runs[0].name, results.runs[-1].name)
            yield RatioChart(benchmark, chosen, by_metric[chosen], comparison, *names)


def _fidelity(side: dict[str, Any], case: Case | None) -> str:
    volatile = bool(case and case.origin.volatile)
    return fidelity_words(side["fidelity"], side["backends"].values(), volatile)


def _has_place(row: Row) -> bool:
    """Whether its ratio fits a logarithmic axis."""
    return bool(row["ratio"] and row["ratio"] > 0)


def _urgency(row: Row) -> tuple[int, float]:
    size = abs(math.log(row["ratio"])) if _has_place(row) else math.inf
    return list(_MARKS).index(row["verdict"]), -size


def _marker(verdict: str, xs: list[float], ys: list[float]) -> Line2D:
    colour, marker, filled = _MARKS[verdict]
    face = colour if filled else "white"
    return Line2D(xs, ys, color=colour, marker=marker, markerfacecolor=face, linestyle="none")


def _draw_ratios(axes: Axes, rows: list[Row], margin: float) -> None:
    ratios = [row["ratio"] for row in rows if _has_place(row)]
    ends = [end for row in rows for end in row["interval"] or ()]
    within = (min(max(end, 1 / _WIDEST_RATIO), _WIDEST_RATIO) for end in ends)
    reach = max(max(r, 1 / r) for r in (1.1, 1 + margin, *ratios, *within)) ** 1.1
    axes.set_xscale("log")
    axes.axvspan(1 / (1 + margin), 1 + margin, color="#e4e4e4", linewidth=0)
    axes.axvline(1, color="black", linewidth=0.5)
    for place, row in enumerate(rows):
        if row["interval"]:
            span = [max(end, 1 / reach) for end in row["interval"]]
            axes.plot(span, [place, place], color=_MARKS[row["verdict"]].colour, linewidth=0.8)
        if _has_place(row):
            axes.add_line(_marker(row["verdict"], [row["ratio"]], [place]))
        else:
            axes.text(1, place, f"{row['verdict']}, with a zero", ha="center", va="center")
    steps = [s for s in (1.05, 1.1, 1.25, 1.5, 2, 4, 8) if s <= reach]
    far = steps[-1] if reach < 16 else 10 ** math.floor(math.log10(reach))
    ticks = [1 / far, 1, far] if far not in (4, 8) else [1 / 4, 1 / 2, 1, 2, 4]
    axes.set_xticks(ticks, [f"{tick:.2g}" if tick < 1 else f"{tick:g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(1 / reach, reach)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, pad=3)
    axes.grid(axis="x")
