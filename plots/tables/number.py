"""A [[number]]: a value, a ratio or a range, as a macro for the paper's text."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..labels import assignments, fidelity_words, heading
from ..latex import latex_comment, latex_file, latex_text
from ..model import Results
from ..paper.footnote import origins
from ..paper.naming import value_label
from ..paper.points import trust
from ..paper.quantities import chosen_scale
from ..shorten import shortened_prose
from ..units import PERCENT, Scale, counted, listed
from .as_csv import readings_csv
from .as_latex import note_text, script_warnings
from .as_markdown import markdown_rows, markdown_text
from .item import ReadItem
from .noise import are_level, within_noise
from .notation import TIMES, notation, usual_scale
from .readings import Reading, Readings, read_values
from .request import NumberRequest

NUMBERS = "numbers"  # All of a file's numbers are written under this name.
FIDELITY_SUFFIX = "Fidelity"
_MOST_CASES_NAMED = 6
_MEANINGS = {
    "median": "",
    "interval": "its interval",
    "min": "the least",
    "max": "the greatest",
    "range": "the least and the greatest",
    "mean": "the mean",
    "geomean": "the geometric mean",
    "argmin": "where it is least",
    "argmax": "where it is greatest",
}


@dataclass
class PaperNumber(ReadItem[NumberRequest]):
    text: str  # Without the unit.
    unit: str

    @property
    def fidelity(self) -> str:
        kinds = sorted({trust(case) for case in self.cases})
        return " and ".join(fidelity_words(fidelity, (), volatile) for fidelity, volatile in kinds)

    def with_unit(self, text: str, unit: str, space: str) -> str:
        tight = self.unit in ("", TIMES.symbol, PERCENT.symbol)
        return text + ("" if tight else space) + unit

    def meaning(self) -> str:
        request, readings = self.request, self.readings
        what = heading(readings.metrics[0])
        if readings.baselines:
            name = readings.baseline_name()
            what = f"{name} ÷ {what}" if request.cases.invert else f"{what} ÷ {name}"
        over = f" over {', '.join(request.over)} ({counted(len(readings.values), 'case')})"
        ways = [
            request.percent and f"as percent {request.percent}",
            _MEANINGS[request.take] + (over if request.over else ""),
        ]
        sentences = [", ".join(filter(None, [what, *ways])), f"Fidelity: {origins(self.cases)}"]
        sentences += [*_caveats(request, readings), *readings.conditions(), readings.repetitions()]
        return ". ".join(sentences) + "."


def paper_number(results: Results, request: NumberRequest) -> PaperNumber:
    readings = _without_baselines(read_values(results, request.cases, request.over, "over"))
    if len(readings.metrics) > 1:
        raise InputError("value names several metrics; give each a [[number]] of its own")
    cases = [reading.case for reading in readings.values]
    if len({trust(case) for case in cases}) > 1 and not request.cases.mixed_fidelity:
        raise InputError(
            f"its cases are {origins(cases)}, so their {request.take} mixes unlike things; pick "
            "one fidelity in where, or set mixed_fidelity = true"
        )
    warnings = list(_caveats(request, readings))
    if request.take.startswith("arg"):
        text = _label(request, readings, _extreme(request, readings))
        if shortened_prose(text) != text:
            warnings.append("Its label is shortened in the LaTeX; the Markdown has it whole")
        return PaperNumber(request, readings, [*warnings, *script_warnings(text)], text, "")
    values = _values(request, readings)
    scale = _scale(request, readings, values)
    # Each end has its own decimals, as in 1.25–38.6.
    ends = [notation([value], scale, request.decimals).digits(value) for value in values]
    joint = "–" if all(end[0].isdigit() for end in ends) else " to "
    unit = "" if request.bare else scale.symbol
    return PaperNumber(request, readings, warnings, joint.join(dict.fromkeys(ends)), unit)


def numbers_files(numbers: Sequence[PaperNumber]) -> dict[str, bytes]:
    """By extension."""
    lines = [r"% Written by hetbench. \input it in the preamble, and write \name{} in the text."]
    rows = [["Macro", "Value", "What it is"]]
    for number in numbers:
        if number.request.take.startswith("arg"):
            body = note_text(number.text)
        else:
            # The box keeps a number with its unit, and lets it stand in a formula too.
            text = number.with_unit(latex_text(number.text), latex_text(number.unit), r"\,")
            body = rf"\mbox{{{text}}}"
        lines += [
            "",
            latex_comment(shortened_prose(number.meaning())),
            rf"\newcommand{{\{number.name}}}{{{body}}}",
            rf"\newcommand{{\{number.name}{FIDELITY_SUFFIX}}}{{{latex_text(number.fidelity)}}}",
        ]
        plain = number.with_unit(number.text, number.unit, " ")
        rows.append([markdown_text(text) for text in (number.name, plain, number.meaning())])
    entries = (
        ({"number": number.name, "text": number.text}, number.readings, reading)
        for number in numbers
        for reading in number.readings.values
    )
    return {
        "tex": latex_file("\n".join([*lines, ""])),
        "md": markdown_rows(rows, len(rows[0])).encode(),
        "csv": readings_csv(entries),
    }


def _without_baselines(readings: Readings) -> Readings:
    """A baseline over itself is 1, which is no result, and would end a range or pull a mean."""
    others = [reading for reading in readings.values if reading.baseline is not reading.case]
    if not others:
        raise InputError("it divides the baseline by itself; choose the other case in where")
    return replace(readings, values=others)


def _shown(request: NumberRequest, value: float) -> float:
    return {"more": value - 1, "less": 1 - value}.get(request.percent, value)


def _extreme(request: NumberRequest, readings: Readings) -> Reading:
    choose = min if request.take.endswith("min") else max
    return choose(readings.values, key=lambda reading: _shown(request, reading.summary.median))


def _label(request: NumberRequest, readings: Readings, reading: Reading) -> str:
    params, labels = reading.case.params, request.cases.labels
    present = (name for name in request.over if name in params)
    return ", ".join(value_label(readings.benchmark, labels, n, params[n]) for n in present)


def _values(request: NumberRequest, readings: Readings) -> list[float]:
    """One, or the two ends of a range."""
    medians = [reading.summary.median for reading in readings.values]
    if request.take == "interval":
        summary = readings.values[0].summary
        if not summary.interval:
            raise InputError("one repetition has no interval; remove take, or measure more")
        values = [summary.low, summary.high]
    elif request.take == "range":
        values = [min(medians), max(medians)]
    elif request.take == "geomean":
        if min(medians) <= 0:
            raise InputError("a geometric mean needs values above zero; choose another take")
        values = [statistics.geometric_mean(medians)]
    elif request.take == "mean":
        values = [statistics.fmean(medians)]
    else:
        values = [_extreme(request, readings).summary.median]
    return sorted(_shown(request, value) for value in values)


def _scale(request: NumberRequest, readings: Readings, values: list[float]) -> Scale:
    if request.percent:
        return PERCENT
    unit = readings.unit(readings.values[0])
    if request.unit is not None:
        return chosen_scale(request.unit, unit)
    return TIMES if readings.baselines else usual_scale(values, unit, readings.metrics)


def _caveats(request: NumberRequest, readings: Readings) -> Iterator[str]:
    """Besides those of a table, what would make the sentence around the number untrue."""

    def named(values: list[Reading]) -> str:
        settings = (assignments(readings.benchmark, r.case.params, request.over) for r in values)
        where = listed((" ".join(setting) for setting in settings), _MOST_CASES_NAMED)
        return f" at {where}" if where else ""

    yield from readings.caveats()
    if len({trust(reading.case) for reading in readings.values}) > 1:
        yield "It is over different fidelities, and so mixes unlike things"
    extreme = request.take.endswith(("min", "max"))
    quoted = [_extreme(request, readings)] if extreme else readings.values
    if level := [r for r in quoted if r.baseline and are_level(r.case, r.baseline)]:
        yield f"The case is within the noise of its baseline{named(level)}"
    if request.percent and (
        against := [r for r in quoted if _shown(request, r.summary.median) < 0]
    ):
        yield f"It is not {request.percent} than its baseline{named(against)}"
    if request.take.startswith("arg"):
        others = (reading for reading in readings.values if reading is not quoted[0])
        if tied := [reading for reading in others if within_noise(reading, quoted[0])]:
            yield f"The value is within the noise of that{named(tied)}"
