"""Stacked bars: the parts of a whole, such as the time in each phase of an operation."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ..bars import Slots, add_bar, finish_groups, label_bars, label_tops
from ..charts import Series
from ..errors import InputError
from ..labels import trust, value_rank
from ..marks import metric_axis
from ..model import Case
from ..partition import grouped
from ..pens import Subject, pen_numbers
from ..styles import PENS, Look, Style
from ..summary import Summary, summarize
from .dimensions import METRIC, metric_of
from .naming import require_distinct, series_labels, setting_label
from .panel import Panel
from .points import measured

_REST = "the rest"


class Stack(NamedTuple):
    group: str
    label: str  # Tells it from the others of its group.
    parts: list[Case]  # From the bottom.


@dataclass
class StackedPanel(Panel):
    """The metrics are stacked, or if there is only one, the values of the first series."""

    @cached_property
    def stacked_by(self) -> str:
        if len(self.benchmark.parameters[METRIC].words) > 1 and self.spec.x != METRIC:
            return METRIC
        if not self.request.series:
            raise InputError(
                'there is nothing to stack; give y several metrics, as in y = "time_in_*", or '
                "name in series the parameter whose values are the parts"
            )
        return self.request.series[0]

    @cached_property
    def _parts(self) -> list[Series]:
        """One for each part, whatever the bar."""
        benchmark, name = self.benchmark, self.stacked_by
        if any(name not in case.params for case in self.cases):
            raise InputError(f"some cases have no {name} to stack; leave them out with where")
        by_value = grouped(self.cases, lambda case: case.params[name])
        values = sorted(by_value, key=lambda value: value_rank(benchmark, name, value))
        labels = [setting_label(benchmark, self.request.labels, name, value) for value in values]
        if name == METRIC:
            labels = [label.removeprefix("Time in ") for label in labels]  # The axis says it.
        return list(map(Series, labels, map(by_value.__getitem__, values)))

    @cached_property
    def _minor_parts(self) -> list[Series]:
        """If there are more metrics than fills, those with the smallest shares of their bars."""
        if self.stacked_by != METRIC or len(self._parts) <= len(PENS):
            return []
        bars = grouped(self.cases, lambda case: id(case.metrics))
        totals = {bar: sum(measured(case).median for case in own) for bar, own in bars.items()}

        def peak(part: Series) -> float:
            return max(measured(c).median / (totals[id(c.metrics)] or 1) for c in part.cases)

        major = [p for p in sorted(self._parts, key=peak)[1 - len(PENS) :] if peak(p) > 0]
        return [part for part in self._parts if part not in major]

    @cached_property
    def series(self) -> list[Series]:
        rest = [case for part in self._minor_parts for case in part.cases]
        own = [part for part in self._parts if part not in self._minor_parts]
        return [*own, Series(_REST, rest)] if rest else own

    def folding(self) -> list[str]:
        labels = [part.label for part in self._minor_parts]
        return [f"{_REST.capitalize()} is {', '.join(labels)}"] if labels else []

    @cached_property
    def looks(self) -> list[Look]:
        """A part has the fill of its place in y, so that it keeps it where another is missing."""
        name = self.stacked_by
        subjects = [Subject(name, series.cases[0].params[name]) for series in self.series]
        numbers = pen_numbers(self.benchmark, subjects, self.pins)
        return [Look(numbers[subject]) for subject in subjects]

    @cached_property
    def stacks(self) -> list[Stack]:
        """Only what ran on the same back ends is ever added up."""
        names = [name for name in self.series_by if name != self.stacked_by]
        in_order = [case for series in self.series for case in series.cases]
        by_bar = grouped(
            sorted(in_order, key=lambda case: self._rank(case, [self.spec.x, *names])),
            lambda c: (self.group_label(c), *map(c.params.get, names), trust(c), c.origin.backends),
        )
        mixed = len(set(map(trust, self.cases))) > 1
        stacks = []
        for group, bars in grouped(by_bar.values(), lambda own: self.group_label(own[0])).items():
            firsts = [parts[0] for parts in bars]
            labels = series_labels(self.benchmark, self.request.labels, firsts, names, mixed)
            require_distinct(labels, "bars of a group")
            stacks += [Stack(group, *bar) for bar in zip(labels, bars, strict=True)]
        return stacks

    @property
    def in_shares(self) -> bool:
        """Whether each bar is scaled to 100%."""
        unit = self.benchmark.units[self.spec.metric]
        return self.request.y_axis.unit == "%" and unit != "1" and not self.baselines

    @property
    def unit(self) -> str:
        return "1" if self.in_shares else super().unit

    @property
    def y_label(self) -> str:
        if self.in_shares and self.request.y_label is None:
            return f"Share of {super().y_label[:1].lower()}{super().y_label[1:]}"
        return super().y_label

    @property
    def error_bars(self) -> bool:
        return False

    @cached_property
    def divisors(self) -> dict[Case, float]:
        """Of each part: its own bar's total, its baseline's total, or 1."""
        metrics = self.benchmark.parameters[METRIC].words
        divisors: dict[Case, float] = {}
        for stack in self.stacks:
            total = sum(measured(case).median for case in stack.parts) if self.in_shares else 1
            if self.baselines:
                base = self.baselines[stack.parts[0]].metrics
                total = sum(summarize(base[name]).median for name in metrics if name in base)
            if total <= 0:
                raise InputError(f"the bar {stack.group} would be divided by zero; leave it out")
            divisors |= dict.fromkeys(stack.parts, total)
        return divisors

    def divisor(self, case: Case) -> float:
        return self.divisors[case]

    def summary(self, case: Case) -> Summary:
        own, by = measured(case), self.divisors[case]
        return own._replace(median=own.median / by, low=own.low / by, high=own.high / by)

    def total(self, stack: Stack) -> Summary:
        height = sum(self.summary(case).median for case in stack.parts)
        return Summary(height, height, height, 1)

    @cached_property
    def heights(self) -> list[tuple[float | None, Summary]]:
        return [(None, self.total(stack)) for stack in self.stacks]

    def inches_for_values(self, style: Style) -> float:
        return 0 if self.in_shares else super().inches_for_values(style)

    def statistics(self) -> str:
        return f"{super().statistics()} for each part"

    def require_stackable(self) -> None:
        if self.baselines and self.stacked_by != METRIC:
            raise InputError("only a stack of metrics can be normalized; remove baseline")
        for case in self.cases:
            if measured(case).median < 0:
                raise InputError(f"{metric_of(case)} is negative, and cannot be stacked; draw bars")
        for group, bars in grouped(self.stacks, lambda stack: stack.group).items():
            if len(bars) > len(PENS):
                raise InputError(
                    f"the group {group} has {len(bars)} bars, and holds {len(PENS)}; pick fewer in "
                    "where, or use panel_by"
                )

    def _rank(self, case: Case, names: list[str]) -> list[object]:
        return [value_rank(self.benchmark, name, case.params.get(name)) for name in names]


def draw_stacks(axes: Axes, panel: StackedPanel, style: Style) -> list[Artist]:
    """Returns the legend's handles."""
    groups = grouped(panel.stacks, lambda stack: stack.group)
    slots = Slots(len(groups), max(map(len, groups.values())))
    placed = {
        slots.place(index, slot, len(stacks)): stack
        for index, stacks in enumerate(groups.values())
        for slot, stack in enumerate(stacks)
    }
    in_series = {case: index for index, series in enumerate(panel.series) for case in series.cases}
    scale = metric_axis(axes, panel, style)
    bars = {}
    for place, stack in placed.items():
        foot = 0.0
        for index, cases in grouped(stack.parts, in_series.__getitem__).items():
            span = (foot, foot + sum(panel.summary(case).median for case in cases))
            bars[index] = add_bar(axes, place, 0.9 * slots.width, span, panel.looks[index].fill)
            if panel.value_labels and panel.in_shares:
                _label_part(axes, place, span, style)
            foot = span[1]
    if panel.value_labels and not panel.in_shares:
        totals = {place: panel.total(stack) for place, stack in placed.items()}
        label_tops(axes, {place: (t, t.high) for place, t in totals.items()}, slots, scale, style)
    handles: list[Artist] = [bars[index] for index in range(len(panel.series))]
    handles += finish_groups(axes, panel, list(groups), slots, style)
    if names := {place: stack.label for place, stack in placed.items() if stack.label}:
        axes.xaxis.remove_overlapping_locs = False
        room = slots.inches(style) * (slots.width if slots.widest > 1 else 1)
        height = label_bars(axes, names, room, style, minor=True)
        axes.tick_params(axis="x", which="major", pad=5 + 72 * height)
    return handles


def _label_part(axes: Axes, place: float, span: tuple[float, float], style: Style) -> None:
    """Its share is written inside it, if it is high enough."""
    (low, high), share = axes.get_ylim(), span[1] - span[0]
    fits = share / (high - low) * style.plot_height >= style.small.line_height
    if fits and low < sum(span) / 2 < high:
        text = axes.text(place, sum(span) / 2, f"{100 * share:.0f}", size=style.small.points)
        text.set(ha="center", va="center", bbox={"facecolor": "white", "linewidth": 0, "pad": 0.5})
