"""Reads run directories.

Histograms and timelines are nearly all of a run's bytes and few are ever drawn. So records are
streamed without them, and `load_distribution` and `load_timeline` go back to the lines of a case
whose curve is wanted.
"""

import json
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from .defaults import left_at_default
from .derived import FINDINGS, OUTLIERS, list_in, reading_derived
from .errors import InputError, reading, tell
from .histogram import Step, cumulative, samples_by_value
from .labels import file_names, limits_reached
from .model import (
    DURABLE,
    FIDELITIES,
    FIGURE_KINDS,
    RIVAL_PARAMETERS,
    STORE,
    Benchmark,
    Case,
    FigureSpec,
    Finding,
    Origin,
    Parameter,
    Params,
    Problem,
    Results,
    Run,
)
from .places import Items, split_place
from .stops import limited_cases, planned_records
from .summary import SequentialValues
from .timeline import Moment, Timeline, median_timeline
from .units import Value, is_number

FORMAT = 1
_UNIT_OF_TYPE = {"count": "1", "size": "B", "time": "s", "rate": "B/s", "number": "1"}

Json = dict[str, Any]
Curve = TypeVar("Curve")

_JUDGED_BEFORE_RAILS = (
    "whether a whole rail or half of the hosts are slow, as the version that wrote outliers.json "
    "did not look; hetbench show judges the run afresh"
)


def load_results(directories: Sequence[Path], names: Sequence[str] = ()) -> Results:
    """Without `names`, runs go by their directories, and one that is given twice is read once."""
    for directory in directories:
        remedy = "name a directory that `hetbench run` wrote"
        with reading(directory, remedy):
            if not (directory / "run.json").is_file():
                cause = "holds no run.json" if directory.exists() else "does not exist"
                raise InputError(f"{directory} {cause}; {remedy}")
    distinct = {directory.resolve(): directory for directory in directories}
    results = Results([], {})
    if not names:
        names, directories = _run_names(list(distinct)), list(distinct.values())
    for name, directory in zip(names, directories, strict=True):
        results.runs.append(_read_manifest(name, directory, results))
    for run in results.runs:
        _read_records(run, results.benchmarks)
    for benchmark in results.benchmarks.values():
        _spell_out_implied(benchmark)
        _note_what_imports_lack(benchmark)
        _note_limits(benchmark, results.runs)
        benchmark.at_default = left_at_default(benchmark)
    for run in results.runs:
        _read_findings(run)
        _read_outliers(run, results.benchmarks)
        if run.incompleteness:
            tell(run.incompleteness)
    for benchmark in results.benchmarks.values():
        words = (word for p in benchmark.parameters.values() if p.path for word in p.words)
        benchmark.file_names = file_names(benchmark.file_names, words)
    for run in results.runs:
        for subject, cases in limits_reached(run, results.benchmarks):
            tell(f"in {run.name}, {subject}: {cases}")
    return results


def load_records(run: Run) -> Iterator[Json]:
    """Those that `load_results` accepted, whole and in order."""
    path = run.directory / "records.jsonl"
    with reading(path), path.open("rb") as records:
        yield from map(json.loads, islice(records, run.records))


def load_distribution(case: Case, name: str) -> list[Step]:
    def samples_of(record: Json) -> Counter[float] | None:
        histogram = record.get("histograms", {}).get(name)
        return Counter(samples_by_value(histogram)) if histogram and histogram["count"] else None

    return cumulative(sum(_reread(case, samples_of), Counter()))


def load_timeline(case: Case, name: str) -> list[Moment]:
    def timeline_of(record: Json) -> Timeline | None:
        stored = record.get("timelines", {}).get(name)
        if not stored or not stored["values"]:
            return None
        if _finite(stored["interval"]) <= 0:
            raise ValueError(f"the interval of {name!r} is not positive")
        return Timeline(stored["interval"], [_finite(value) for value in stored["values"]])

    return median_timeline(_reread(case, timeline_of), sequential=bool(case.origin.run.until))


def load_table(case: Case, name: str, columns: dict[str, type]) -> list[list[Json]]:
    """The rows of each repetition, with those columns as those types."""

    def rows_of(record: Json) -> list[Json] | None:
        stored = record.get("tables", {}).get(name, {"rows": []})
        rows = (dict(zip(stored["columns"], row, strict=True)) for row in stored["rows"])
        return [{key: kind(row[key]) for key, kind in columns.items()} for row in rows]

    return _reread(case, rows_of)


def _reread(case: Case, curve_of: Callable[[Json], Curve | None]) -> list[Curve]:
    run = case.origin.run
    path = run.directory / "records.jsonl"
    curves = []
    with reading(path), path.open("rb") as records:
        for number in case.lines:
            with reading(f"{path}, line {number},"):
                records.seek(run.line_offsets[number - 1])
                if curve := curve_of(json.loads(records.readline())):
                    curves.append(curve)
    if not curves:
        raise InputError(f"{path} was rewritten while it was read; try again when the run ends")
    return curves


def _run_names(directories: list[Path]) -> list[str]:
    """The fewest trailing components that tell all the directories apart."""
    depth = 1
    while len({path.parts[-depth:] for path in directories}) < len(directories):
        depth += 1
    tails = (Path(*path.parts[-depth:]) for path in directories)
    return [os.fsencode(tail).decode(errors="replace") for tail in tails]


def _parse(text: bytes, place: object) -> Json:
    document: Json = json.loads(text)
    if document["format"] > FORMAT:
        raise InputError(
            f"{place} has format {document['format']}, and this program reads up to {FORMAT}; "
            "use a newer hetbench"
        )
    return document


def _one_of(value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"{value!r} is none of {', '.join(choices)}")
    return sys.intern(value)


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} is not a finite number")
    return value


def _read_manifest(name: str, directory: Path, results: Results) -> Run:
    path = directory / "run.json"
    with reading(path):
        manifest = _parse(path.read_bytes(), path)
        for key, declaration in manifest["benchmarks"].items():
            declared = _declared_benchmark(key, declaration)
            # Another version of the program may know parameters that the first run's did not.
            known = results.benchmarks.setdefault(key, declared)
            if known.implied and not declared.implied:
                declared.parameters.pop(STORE, None)  # It would forget the rivals' names.
            known.implied |= declared.implied
            for parameter, own in declared.parameters.items():
                words = (*known.parameters.get(parameter, own).words, *own.words)
                known.parameters[parameter] = own._replace(words=tuple(dict.fromkeys(words)))
            known.metric_help |= declared.metric_help
        plan = manifest["plan"]
        run = Run(name, len(results.runs), directory, manifest, planned_records(plan))
        if "until" in plan:
            run.until, run.limited = float(plan["until"]["width"]), limited_cases(plan)
        del plan["cases"]  # They are as large as the records.
    return run


def _declared_benchmark(name: str, declaration: Json) -> Benchmark:
    parameters = {
        entry["name"]: Parameter(
            str(entry.get("unit", _UNIT_OF_TYPE.get(entry["type"], "1"))),
            entry["type"] in _UNIT_OF_TYPE,
            str(entry["help"]),
            tuple(entry.get("words", ())),
            entry["type"] == "path",
            _value(entry["implied"]) if "implied" in entry else None,
            default=str(entry.get("default", "")),
        )
        for entry in declaration["parameters"]
    }
    figures = [
        FigureSpec(
            str(entry["name"]),
            str(entry["title"]),
            _one_of(entry["kind"], FIGURE_KINDS),
            str(entry["metric"]),
            str(entry["x"]),
            bool(entry["log_y"]),
            str(entry.get("reference") or ""),
        )
        for entry in declaration["figures"]
    ]
    metric_help = {entry["name"]: str(entry["help"]) for entry in declaration["metrics"]}
    headline = [str(metric) for metric in declaration["headline"]]
    summary = str(declaration["summary"])
    implied: Params = {
        entry["name"]: str(entry["default"])
        for entry in declaration["parameters"]
        if entry["name"] == STORE and len(entry.get("words", ())) > 1 and "default" in entry
    }
    return Benchmark(name, summary, parameters, metric_help, headline, figures, implied=implied)


def _spell_out_implied(benchmark: Benchmark) -> None:
    """Once a case names such a parameter, the others need its default to be drawn beside it."""
    named = {
        name: parameter.implied
        for name, parameter in benchmark.parameters.items()
        if parameter.implied is not None and any(name in case.params for case in benchmark.cases)
    }
    benchmark.implied |= named
    for case in benchmark.cases if named else ():
        case.params = named | case.params


def _note_what_imports_lack(benchmark: Benchmark) -> None:
    """Another tool knows few of our parameters, and that is no difference between its and ours."""
    named: dict[Run, set[str]] = {}
    for case in benchmark.cases:
        if case.origin.run.imported:
            named.setdefault(case.origin.run, set()).update(case.params)
    for run, names in named.items():
        for name in benchmark.parameters.keys() - names:
            benchmark.lacked_by.setdefault(name, set()).add(run)


def _note_limits(benchmark: Benchmark, runs: list[Run]) -> None:
    limited = {
        (run, frozenset((benchmark.implied | case.params).items()))
        for run in runs
        for case in run.limited
        if case.benchmark == benchmark.name
    }
    for case in benchmark.cases if limited else ():
        case.at_limit = (case.origin.run, frozenset(case.params.items())) in limited


def _read_findings(run: Run) -> None:
    with reading_derived(run, FINDINGS) as path:
        if path.exists():
            run.findings = [
                Finding(str(f["benchmark"]), _one_of(f["fidelity"], FIDELITIES), str(f["text"]))
                for f in list_in(_parse(path.read_bytes(), path), "findings")
            ]


def _read_outliers(run: Run, benchmarks: dict[str, Benchmark]) -> None:
    with reading_derived(run, OUTLIERS) as path:
        if path.exists():
            document = _parse(path.read_bytes(), path)
            if document["records"] == run.records:
                _add_outliers(document, run, benchmarks)


def _add_outliers(document: Json, run: Run, benchmarks: dict[str, Benchmark]) -> None:
    """The verdict is set last, so that a file that is damaged halfway gives none."""
    outliers: dict[tuple[str, Items], dict[Items, str]] = {}
    rails: dict[tuple[str, Items], dict[Items, Items]] = {}
    for comparison in list_in(document, "comparisons"):
        name = str(comparison["benchmark"])
        implied = benchmarks[name].implied if name in benchmarks else {}
        key = (name, tuple(sorted((implied | _values(comparison["params"])).items())))
        for outlier in list_in(comparison, "outliers"):
            place = _stored_place(outlier["place"])
            outliers.setdefault(key, {})[place] = str(outlier["text"])
            if outlier.get("kind") in ("rail", "split", "group"):
                run.extents[place] = outlier["kind"]
            for member in outlier.get("members", ()):
                rails.setdefault(key, {})[_stored_place(member)] = place
        if comparison.get("doubts"):
            run.doubted.add(key)
    exclude, coverage = str(document["exclude"]), str(document.get("coverage", ""))
    sentences = list_in(document, "not_judged") if "not_judged" in document else []
    run.not_judged = list(map(str, sentences)) if coverage else [_JUDGED_BEFORE_RAILS]
    run.outliers, run.rails, run.exclude, run.coverage = outliers, rails, exclude, coverage


def _value(stored: str | float) -> Value:
    return stored if isinstance(stored, str) else _finite(stored)


def _values(params: Json) -> Params:
    return {name: _value(value) for name, value in params.items()}


def _stored_place(stored: Json) -> Items:
    place = _values(stored)
    if "hosts" in place:
        return (("hosts", place["hosts"]), *split_place({"host": ""} | place)[0][1:])
    return split_place({"host": place["host"]} | place)[0]


def _is_torn(line: bytes) -> bool:
    """An editor may drop the last newline, which loses nothing."""
    if line.endswith(b"\n"):
        return False
    try:
        json.loads(line)
    except ValueError:
        return True
    return False


def _read_records(run: Run, benchmarks: dict[str, Benchmark]) -> None:
    path = run.directory / "records.jsonl"
    cases: dict[object, Case] = {}
    offset = 0
    with reading(path), path.open("rb") as records:
        for number, line in enumerate(records, start=1):
            run.line_offsets.append(offset)
            offset += len(line)
            place = f"{path}, line {number},"
            if _is_torn(line):
                tell(f"{place} was cut short and is ignored; --resume measures that case again")
                break
            with reading(place, "delete that line, and --resume measures its case again"):
                record = _parse(line, place)
                if record["benchmark"] not in benchmarks:
                    raise ValueError(f"run.json does not declare {record['benchmark']!r}")
                benchmark = benchmarks[record["benchmark"]]
                run.statuses[_one_of(record["status"], list(run.statuses))] += 1
                if record["status"] == "ok":
                    case = _case_of(record, run, benchmark, cases)
                    case.lines.append(number)
                    _add_repetition(record, case, benchmark)
                else:
                    _add_problem(record, run, benchmark)


def _params_of(record: Json, benchmark: Benchmark) -> Params:
    params = dict(benchmark.implied)
    for name, value in record["params"].items():
        if name not in benchmark.parameters:
            # As in an imported run, or one of --each. Only `size` has a unit that is certain.
            unit = "B" if name == "size" else "1"
            benchmark.parameters[name] = Parameter(unit, numeric=is_number(value))
        kept: Value = sys.intern(value) if isinstance(value, str) else _finite(value)
        params[sys.intern(name)] = kept
        if benchmark.parameters[name].path and isinstance(kept, str):
            benchmark.file_names[kept] = kept
    return params


def _case_of(record: Json, run: Run, benchmark: Benchmark, cases: dict[object, Case]) -> Case:
    params = _params_of(record, benchmark)
    backends = tuple(sorted((sys.intern(k), sys.intern(v)) for k, v in record["backends"].items()))
    # Below 1 if it is the mean over ranks of which only some are durable.
    volatile = DURABLE in record["metrics"] and record["metrics"][DURABLE]["value"] < 1
    origin = Origin(backends, _one_of(record["fidelity"], FIDELITIES), run, volatile)
    names = sorted(params)
    key = (benchmark.name, origin, *names, *(params[name] for name in names))
    if key not in cases:
        cases[key] = Case(params, origin)
        benchmark.cases.append(cases[key])
        # A rival's name is never left out, whatever the rival calls its kind of back end.
        benchmark.backend_kinds.update(record["backends"].keys() - RIVAL_PARAMETERS)
    return cases[key]


def _add_repetition(record: Json, case: Case, benchmark: Benchmark) -> None:
    values = SequentialValues if case.origin.run.until else list
    for name, metric in record["metrics"].items():
        case.metrics.setdefault(sys.intern(name), values()).append(_finite(metric["value"]))
        benchmark.units[name] = str(metric["unit"])
        benchmark.better[name] = str(metric["better"])
        if "step" in metric:
            benchmark.lead_with_mean(name)
    for name, histogram in record.get("histograms", {}).items():
        if histogram["count"] and name not in case.histograms:
            case.histograms += (sys.intern(name),)
            benchmark.units[name] = str(histogram["unit"])
    for name, timeline in record.get("timelines", {}).items():
        if timeline["values"] and name not in case.timelines:
            case.timelines += (sys.intern(name),)
            benchmark.units[name] = str(timeline["unit"])
    for name, table in record.get("tables", {}).items():
        if table["rows"] and name not in case.tables:
            case.tables += (sys.intern(name),)
    for note in record.get("notes", ()):
        if note not in case.notes:
            case.notes += (sys.intern(note),)
    if inputs := record.get("inputs"):
        case.inputs = tuple(sorted({*case.inputs, *map(sys.intern, inputs.values())}))
    case.oversubscribed |= bool(record.get("oversubscribed"))
    case.hosts = max(case.hosts, len({r["host"] for r in record.get("ranks", ()) if "host" in r}))


def _add_problem(record: Json, run: Run, benchmark: Benchmark) -> None:
    key = (record["status"], benchmark.name, str(record["reason"]))
    problem = run.problems.setdefault(key, Problem(*key))
    problem.records += 1
    problem.cases[tuple(sorted(_params_of(record, benchmark).items()))] = None
    logs = (str(rank["log"]) for rank in record.get("ranks", ()) if "log" in rank)
    problem.log = problem.log or next(logs, "")
