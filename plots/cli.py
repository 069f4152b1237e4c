"""The commands `plot` and `report`."""

import argparse
import os
import sys
from pathlib import Path
from typing import NoReturn

from plots.charts import build_charts
from plots.data import chart_csv
from plots.errors import InputError, WriteError, reading, tell
from plots.load import load_results
from plots.output import file_stem, write_file
from plots.render import FORMATS, render
from plots.report.page import report_html
from plots.styles import VENUES, paper_style


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def main(argv: list[str]) -> int:
    """Returns the exit status: 2 for bad usage or input, 1 if a file could not be written."""
    try:
        options = _parser().parse_args(argv)
        options.action(options)
    except InputError as error:
        tell(str(error))
        return 2
    except WriteError as error:
        tell(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hetbench")
    commands = parser.add_subparsers(required=True, metavar="plot|report")
    plot = commands.add_parser("plot", help="draw figures for a paper, each with its data")
    plot.add_argument("--out", required=True, type=Path, metavar="DIR")
    plot.add_argument("--style", choices=list(VENUES), default="usenix")
    plot.add_argument("--width", choices=["column", "page"], default="column")
    plot.add_argument("--format", type=_formats, default=FORMATS, metavar=",".join(FORMATS))
    plot.set_defaults(action=_plot)
    report = commands.add_parser("report", help="write one self-contained HTML page")
    report.add_argument("--out", required=True, type=Path, metavar="FILE.html")
    report.set_defaults(action=_report)
    for command in (plot, report):
        command.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR")
    return parser


def _formats(text: str) -> list[str]:
    formats = list(dict.fromkeys(text.split(",")))
    for name in formats:
        if name not in FORMATS:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(FORMATS)}")
    return formats


def _plot(options: argparse.Namespace) -> None:
    with reading(options.out, "choose another --out"):
        if options.out.is_file():
            raise InputError(f"{options.out} is a file; give --out a directory")
    results = load_results(options.runs)
    charts = [chart for entry in results.benchmarks.values() for chart in build_charts(entry)]
    if not charts:
        raise InputError(
            "nothing to plot, as no case was measured; `hetbench show` gives the reasons"
        )
    for run in results.runs:
        if run.statuses["failed"]:
            tell(f"{run.name} has failed cases, which no figure shows; `hetbench show` lists them")
    style = paper_style(options.style, options.width)
    stems: set[str] = set()
    for chart in charts:
        part = f"-{chart.part}" if chart.parts > 1 else ""
        stem = file_stem(f"{chart.benchmark.name}-{chart.spec.name}{part}", stems)
        files = {**render(chart, style, options.format), "csv": chart_csv(chart)}
        for extension, content in files.items():
            _deliver(options.out / f"{stem}.{extension}", content)


def _report(options: argparse.Namespace) -> None:
    # The suffix also keeps a slip from replacing a run's own files.
    if options.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{options.out} is not an HTML file; give --out a name like report.html")
    _deliver(options.out, report_html(load_results(options.runs)).encode())


def _deliver(path: Path, content: bytes) -> None:
    write_file(path, content)
    try:
        # Unbuffered, so that a reader that has gone is met here and not again at exit.
        os.write(sys.stdout.fileno(), os.fsencode(path) + b"\n")
    except BrokenPipeError:
        pass  # As after `| head`. The files are still wanted.
    except OSError as error:
        raise WriteError(f"cannot print to standard output: {error.strerror}") from error
