"""One pair of axes: a chart whose series, labels and baseline the user chose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..axes import AxisChoice
from ..charts import DISTRIBUTION_KINDS, Chart, Series
from ..labels import heading
from ..model import BENCHMARK, Case
from ..pens import Pins
from ..published import Published
from ..summary import Summary
from ..units import PERCENT, Value
from ..words import is_share
from .dimensions import METRIC, metric_of
from .naming import baseline_label, pinned, series_labels, value_label
from .points import measured, ratio, trust
from .request import PanelRequest


@dataclass
class Panel(Chart):
    request: PanelRequest
    series_by: list[str]
    baselines: dict[Case, Case]
    x_choice: AxisChoice
    y_choice: AxisChoice
    unmeasured: int  # Cases that would be in it, had they not been skipped or failed.
    shared_legend: list[str] = field(default_factory=list)  # Empty if it has its own.
    references: list[Published] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.request.title

    @property
    def unit(self) -> str:
        return "1" if self.baselines else super().unit

    @property
    def x_axis(self) -> AxisChoice:
        return self.x_choice

    @property
    def y_axis(self) -> AxisChoice:
        metrics = self.benchmark.parameters[METRIC].words
        are_shares = not self.baselines and all(is_share(name, self.unit) for name in metrics)
        return self.y_choice._replace(
            scale=self.y_choice.scale or (PERCENT if are_shares else None)
        )

    @property
    def error_bars(self) -> bool:
        return self.request.error_bars is not False

    @property
    def value_labels(self) -> bool:
        return self.request.value_labels

    @property
    def published(self) -> Sequence[Published]:
        return self.references

    @cached_property
    def pins(self) -> Pins:
        return pinned(self.benchmark, self.request.pens)

    @property
    def x_label(self) -> str:
        if self.request.x_label is not None:
            return self.request.x_label
        if self.spec.kind in DISTRIBUTION_KINDS:
            return self._metric_label
        if self.spec.kind == "scatter":
            return self.label(METRIC, self.spec.x)
        return "" if self.spec.x in (METRIC, BENCHMARK) else super().x_label

    @property
    def y_label(self) -> str:
        if self.request.y_label is not None:
            return self.request.y_label
        if self.baselines:
            words = (self.baseline_name, self._metric_label)
            return "{} ÷ {}".format(*(words if self.request.invert else reversed(words)))
        return super().y_label if self.spec.kind in DISTRIBUTION_KINDS else self._metric_label

    @property
    def _metric_label(self) -> str:
        """Of several metrics, the words that they share: Latency for its p50 and p99."""
        metrics = list(dict.fromkeys(map(metric_of, self.cases)))
        if len(metrics) == 1:
            return self.label(METRIC, metrics[0])
        others = [metric.split("_") for metric in metrics[1:]]
        common = [word for word in metrics[0].split("_") if all(word in own for own in others)]
        if common[-1:] == ["in"]:  # As in time_in_lock and time_in_commit.
            common.pop()
        if common in (["mean"], ["p50"], ["p99"], ["p999"]) and self.unit == "s":
            common.insert(0, "time")
        return heading("_".join(common)) or ("Time" if self.unit == "s" else "Value")

    @property
    def baseline_name(self) -> str:
        return baseline_label(self.benchmark, self.request, next(iter(self.baselines.values())))

    @property
    def mixes_fidelities(self) -> bool:
        return any(trust(case) != trust(baseline) for case, baseline in self.baselines.items())

    @cached_property
    def series(self) -> list[Series]:
        firsts = [members[0] for members in self.members]
        mixed = len(set(map(trust, firsts))) > 1
        labels = series_labels(self.benchmark, self.request.labels, firsts, self.series_by, mixed)
        return list(map(Series, labels, self.members))

    def x_text(self, value: Value) -> str:
        return self.label(self.spec.x, value)

    def group_label(self, case: Case) -> str:
        return self.x_text(case.params[self.spec.x])

    def summary(self, case: Case) -> Summary:
        if self.baselines:
            return ratio(case, self.baselines[case], self.request.invert)
        return measured(case)

    def divisor(self, case: Case) -> float:
        """The median of the case's baseline."""
        return measured(self.baselines[case]).median

    def metric_of(self, case: Case) -> str:
        return metric_of(case)

    def label(self, name: str, value: Value) -> str:
        return value_label(self.benchmark, self.request.labels, name, value)
