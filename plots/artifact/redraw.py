"""Draws a directory of `reproduce`, or a whole unpacked archive, from its records."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import IncompleteError, InputError, tell, unknown
from ..load import load_results
from ..output import deliver
from ..paper.document import Item, arrange, files, kind_of, read_document
from ..tables.number import NUMBERS
from .index import PROVENANCE, REPRODUCTION, SOURCE, Reproduction, read_parts, read_reproduction

Command = Callable[[list[str]], int]  # Runs a command of this package, and returns its status.


def redraw(directory: Path, out: Path, only: Sequence[str], command: Command) -> None:
    if (directory / REPRODUCTION).is_file():
        missing = _draw_items(read_reproduction(directory), out, only)
    elif not (directory / PROVENANCE).is_file():
        raise InputError(
            f"{directory} is neither an unpacked archive nor a directory of `reproduce`; unpack "
            "an archive with tar first, and draw a plain run with `plot`"
        )
    elif only:
        raise InputError(f"--only is for one directory of `reproduce`, under {directory}/results")
    else:
        missing = [
            name for part in read_parts(directory) for name in _draw_part(part, out, command)
        ]
    if missing:
        raise IncompleteError(f"not drawn, for the reasons above: {', '.join(missing)}")


def _draw_part(part: Path, out: Path, command: Command) -> list[str]:
    """Returns what could not be drawn."""
    target = out / part.name
    if (part / REPRODUCTION).is_file():
        reproduction = read_reproduction(part)
        missing = _draw_items(reproduction, target, [])
        runs = [str(part / place) for place in reproduction.runs.values()]
    else:
        runs = [str(part)]
        missing = [part.name] if command(["plot", f"--out={target}", "--", *runs]) else []
    if command(["report", f"--out={target / 'report.html'}", "--", *runs]):
        missing.append(f"the report of {part.name}")
    return missing


def _draw_items(reproduction: Reproduction, out: Path, only: Sequence[str]) -> list[str]:
    """Returns the items that could not be drawn. One that lacks its hardware spares the others."""
    document = read_document(reproduction.directory / SOURCE / reproduction.file)
    numbers = {name for name, request in document.requests.items() if kind_of(request) == "number"}
    for name in only:
        if name not in document.requests and not (name == NUMBERS and numbers):
            raise unknown("figure, table or number called", name, document.requests)
    wanted = set(only or reproduction.ready)
    if wanted & {NUMBERS, *numbers}:  # They share a file, which must not lose the earlier ones.
        wanted |= numbers.intersection(reproduction.ready)
    if not only and (unmeasured := [name for name in document.requests if name not in wanted]):
        tell(f"{reproduction.directory} has not measured {', '.join(unmeasured)}")
    directories = [reproduction.directory / place for place in reproduction.runs.values()]
    results = load_results(directories, list(reproduction.runs))
    missing = []
    arranged: list[Item] = []
    for name in filter(wanted.__contains__, document.requests):
        try:
            if name not in reproduction.ready:
                raise InputError(f"{name} lacks cases; `reproduce --figure {name}` measures them")
            item = arrange(document, results, name)
            for warning in dict.fromkeys(item.warnings):
                tell(warning)
            if name in numbers:
                arranged.append(item)
            else:
                _write([item], out)
        except InputError as error:  # noqa: PERF203 (each item fails alone)
            tell(str(error))
            missing.append(name)
    _write(arranged, out)
    for run in results.runs if missing else ():
        for problem in run.problems.values():
            tell(f"suite {run.name} has {problem.status} cases: {problem.reason}")
    return missing


def _write(items: list[Item], out: Path) -> None:
    for name, content in files(items).items():
        deliver(out / name, content)
