"""One pair of axes: a chart whose series, labels and baseline the user chose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..charts import Chart, Series
from ..histogram import Step
from ..labels import heading
from ..load import load_distribution, load_timeline
from ..model import Case
from ..summary import Summary
from ..timeline import Moment
from ..units import Value
from .dimensions import METRIC, metric_of
from .naming import series_labels, setting_label, value_label
from .points import measured, ratio, trust
from .request import PanelRequest


@dataclass
class Panel(Chart):
    request: PanelRequest
    series_by: list[str]
    baselines: dict[Case, Case]
    y_limits: tuple[float, float] | None
    unmeasured: int  # Cases that would be in it, had they not been skipped or failed.
    shared_legend: list[str] = field(default_factory=list)  # Empty if it has its own.

    @property
    def title(self) -> str:
        return self.request.title

    @property
    def unit(self) -> str:
        return "1" if self.baselines else super().unit

    @property
    def log_y(self) -> bool:
        if self.request.log_y is not None:
            return self.request.log_y
        return super().log_y and (self.y_limits is None or self.y_limits[0] > 0)

    @property
    def x_label(self) -> str:
        if self.request.x_label is not None:
            return self.request.x_label
        if self.spec.kind == "cdf":
            return self._metric_label
        if self.spec.kind == "scatter":
            return self._label(METRIC, self.spec.x)
        return "" if self.spec.x == METRIC else super().x_label

    @property
    def y_label(self) -> str:
        if self.request.y_label is not None:
            return self.request.y_label
        if self.baselines:
            words = (self.baseline_name, self._metric_label)
            return "{} ÷ {}".format(*(words if self.request.invert else reversed(words)))
        return super().y_label if self.spec.kind == "cdf" else self._metric_label

    @property
    def _metric_label(self) -> str:
        """Of several metrics, the words that they share: Latency for its p50 and p99."""
        metrics = list(dict.fromkeys(map(metric_of, self.cases)))
        if len(metrics) == 1:
            return self._label(METRIC, metrics[0])
        others = [metric.split("_") for metric in metrics[1:]]
        common = [word for word in metrics[0].split("_") if all(word in own for own in others)]
        return heading("_".join(common)) or "Value"

    @property
    def baseline_name(self) -> str:
        baseline = next(iter(self.baselines.values()))
        labels, params = self.request.labels, baseline.params
        return ", ".join(
            setting_label(self.benchmark, labels, name, params[name])
            if name in params and (name, values[0]) not in baseline.origin.backends
            else str(values[0])
            for name, values in self.request.baseline.items()
        )

    @property
    def mixes_fidelities(self) -> bool:
        return any(trust(case) != trust(baseline) for case, baseline in self.baselines.items())

    @cached_property
    def series(self) -> list[Series]:
        firsts = [members[0] for members in self.members]
        labels = series_labels(self.benchmark, self.request.labels, firsts, self.series_by)
        return list(map(Series, labels, self.members))

    @property
    def pen_numbers(self) -> Sequence[int]:
        return [(self.shared_legend or self.legend).index(label) for label in self.legend]

    def x_text(self, value: Value) -> str:
        return self._label(self.spec.x, value)

    def group_label(self, case: Case) -> str:
        return self.x_text(case.params[self.spec.x])

    def summary(self, case: Case) -> Summary:
        if self.baselines:
            return ratio(case, self.baselines[case], self.request.invert)
        return measured(case)

    def distribution(self, case: Case) -> list[Step]:
        return load_distribution(case, metric_of(case))

    @cached_property
    def timelines(self) -> dict[Case, list[Moment]]:
        return {case: load_timeline(case, metric_of(case)) for case in self.cases}

    def _label(self, name: str, value: Value) -> str:
        return value_label(self.benchmark, self.request.labels, name, value)
