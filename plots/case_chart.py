"""What the charts share that draw one table of one case."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .data import table_csv
from .labels import (
    assignments,
    backends_text,
    case_caveats,
    fidelity_text,
    is_worth_stating,
    value_text,
    value_words,
    varying,
)
from .model import Benchmark, Case, FigureSpec


@dataclass
class CaseChart:
    benchmark: Benchmark
    spec: FigureSpec
    case: Case

    @property
    def subject(self) -> str:
        return value_text(self.benchmark, self.spec.x, self.case.params[self.spec.x])

    @property
    def name(self) -> str:
        return f"{self.benchmark.name}-{self.spec.name}-{self.subject}"

    @property
    def title(self) -> str:
        words = value_words(self.benchmark, self.spec.x, self.case.params[self.spec.x])
        return f"{self.spec.title}: {words}"

    def footnote_with(self, *sentences: str) -> str:
        names = [self.spec.x, *varying(self.benchmark, [c.params for c in self.benchmark.cases])]
        params = self.case.params
        names += (name for name in params if is_worth_stating(self.benchmark, name, params[name]))
        conditions = assignments(self.benchmark, self.case.params, dict.fromkeys(names))
        origin = [
            f"Fidelity: {fidelity_text(self.case.origin)}",
            f"{self.benchmark.name} in {self.case.origin.run.name}: {', '.join(conditions)}",
        ]
        return ". ".join([*origin, *filter(None, sentences), *case_caveats([self.case])]) + "."

    def csv_of(self, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
        origin = self.case.origin
        identity = [origin.run.name, self.subject, backends_text(origin), origin.fidelity]
        headings = ["run", self.spec.x, "backends", "fidelity", *columns]
        return table_csv(headings, ([*identity, *row] for row in rows))


def cases_to_draw(benchmark: Benchmark, kind: str) -> Iterator[tuple[FigureSpec, Case]]:
    for spec in benchmark.figures:
        if spec.kind == kind:
            yield from ((spec, case) for case in benchmark.cases if spec.metric in case.tables)
