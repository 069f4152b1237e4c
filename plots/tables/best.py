"""Finds the cells to print in bold, claiming no more than the measurements show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..errors import InputError
from ..model import RIVAL_PARAMETERS, Case
from ..paper.dimensions import METRIC, RUN, metric_of
from ..paper.points import measured, trust
from ..partition import grouped
from .noise import UNKNOWN_NOISE, within_noise
from .readings import Reading, Readings
from .request import TableRequest

_SYSTEMS = (*RIVAL_PARAMETERS, "index", "policy", "method", "mode", "library", RUN)
_INPUTS = ("workload", "model", "benchmark", METRIC)  # The easiest of these is not the best.
_OPPOSITE = {"lower": "higher", "higher": "lower", "neither": "neither"}


@dataclass
class Best:
    among: list[str]  # The parameters whose values compete.
    directions: dict[str, str]  # By metric, "lower" or "higher", of the values as they are shown.
    bold: set[Case] = field(default_factory=set)
    some_tie: bool = False
    all_tie: bool = False
    unlike: bool = False
    unrepeated: bool = False

    def key(self, among: str) -> Iterator[str]:
        if self.bold:
            ties = ", and any within its noise" if self.some_tie else ""
            yield f"Bold: the best {among}{ties}"
        if self.all_tie:
            yield "Nothing is bold where all are within the noise of the best"
        if self.unrepeated and (self.bold or self.all_tie):
            margin = f"{2 * UNKNOWN_NOISE:.0%}"
            yield f"The noise of one repetition is unknown, so values within {margin} tie"


def find_best(readings: Readings, request: TableRequest, printed: Callable[[Reading], str]) -> Best:
    among = _competing(readings, request)
    directions = {
        metric_of(reading.case): direction
        for reading in readings.values
        if among and (direction := _direction(readings, request, reading)) != "neither"
    }
    if request.insists_on_best and not among:
        raise InputError('nothing here is plainly a rival; name the parameter, as in best = "size"')
    if request.insists_on_best and not directions:
        raise InputError(
            f"no value of {' or '.join(readings.metrics)} is better than another; "
            'set better = "lower" or "higher", or remove best'
        )
    if not among and (request.better.for_all or request.better.own):
        raise InputError(
            "better is for finding the best, and none is sought; set best, or remove it"
        )
    best = Best(among, directions)
    fixed = [name for name in (*readings.names, METRIC) if name not in among]
    contests = grouped(readings.values, lambda reading: tuple(map(reading.case.params.get, fixed)))
    for rivals in contests.values():
        if len(rivals) > 1 and (direction := directions.get(metric_of(rivals[0].case), "")):
            _judge(best, rivals, direction, printed)
    return best


def _competing(readings: Readings, request: TableRequest) -> list[str]:
    shown = [name for name in readings.names if name != METRIC]
    if request.best is not None:
        for name in request.best:
            if name not in shown:
                raise InputError(
                    f"best is {name!r}, which is not among the parameters of rows and columns; "
                    f"choose from {', '.join(shown)}, or false"
                )
        return request.best
    parameters = readings.benchmark.parameters
    # A size or a count of threads is a condition, under which systems are compared.
    candidates = [
        name
        for name in shown
        if name not in _INPUTS
        and not parameters[name].numeric
        and len({reading.case.params.get(name) for reading in readings.values}) > 1
    ]
    preferred = (*request.cases.baseline, *_SYSTEMS, *candidates)
    return [name for name in preferred if name in candidates][:1]


def _direction(readings: Readings, request: TableRequest, reading: Reading) -> str:
    metric = metric_of(reading.case)
    direction = request.better.of(metric) or readings.benchmark.better[metric]
    return _OPPOSITE[direction] if reading.baseline and reading.invert else direction


def _judge(
    best: Best, rivals: list[Reading], direction: str, printed: Callable[[Reading], str]
) -> None:
    if len({trust(r.case) for r in rivals}) > 1 or any(r.is_mixed for r in rivals):
        best.unlike = True
        return
    leader = (min if direction == "lower" else max)(rivals, key=lambda r: r.summary.median)
    level = [r for r in rivals if printed(r) == printed(leader) or within_noise(r, leader)]
    best.unrepeated |= any(measured(r.case).repetitions == 1 for r in rivals)
    if len(level) == len(rivals):
        best.all_tie = True
    else:
        best.bold.update(reading.case for reading in level)
        best.some_tie |= len(level) > 1
