"""The commands `plot` and `report`."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

from .artifact.commands import declare_artifact_commands
from .breakdown import breakdown_charts
from .charts import Chart, build_charts
from .data import chart_csv
from .errors import IncompleteError, InputError, WriteError, reading, tell, within
from .heatmap import HeatMap
from .load import load_results
from .matrix import matrix_charts
from .model import Results
from .output import deliver, file_stem
from .paper.document import Look, arrange, files, read_document
from .paper.figure import load_runs
from .parallel import in_parallel
from .ratio import RatioChart, ratio_charts
from .render import FORMATS, Drawing, caption_files, footnote_of, render, render_drawing
from .report.command import declare_report_options, report_page
from .roofline import roofline_charts
from .styles import DEFAULT_VENUE, DEFAULT_WIDTH, VENUES, WIDTHS, Style, paper_style
from .trace import trace_charts
from .trend import TrendChart, trend_charts
from .verdict import load_verdicts
from .verdict_maps import verdict_maps

_Figures = Iterator[tuple[str, dict[str, bytes]]]  # Each one's name, and its files by extension.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def main(argv: list[str], program: str = "hetbench") -> int:
    """Returns the exit status: 2 for bad usage or input, 1 if a file could not be written."""
    try:
        options = _parser(program).parse_args(argv)
        options.action(options)
    except InputError as error:
        tell(str(error))
        return 2
    except (WriteError, IncompleteError) as error:
        tell(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def installed_main() -> int:
    """The command that pip installs. Its name leaves `hetbench` to the program that measures."""
    return main(sys.argv[1:], "hetbench-plots")


def _parser(program: str) -> argparse.ArgumentParser:
    parser = _Parser(prog=program)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    plot = commands.add_parser("plot", help="draw figures for a paper, each with its data")
    plot.add_argument("--out", required=True, type=Path, metavar="DIR")
    plot.add_argument("--style", choices=list(VENUES), help="the venue; usenix by default")
    plot.add_argument("--width", choices=WIDTHS, help="column by default")
    plot.add_argument("--format", type=_formats, metavar=",".join(FORMATS), help="all by default")
    plot.add_argument("--footnote", choices=("full", "none"), help="none writes caption files")
    plot.add_argument(
        "--only",
        type=lambda text: text.split(","),
        action="extend",
        metavar="NAME[,NAME]",
        help="of a figure file, only these figures and tables, or `numbers`",
    )
    across_runs = plot.add_mutually_exclusive_group()
    across_runs.add_argument(
        "--ratio",
        type=Path,
        metavar="COMPARISON.json",
        help="instead, draw what `hetbench compare --json` said of two runs",
    )
    across_runs.add_argument("--trend", action="store_true", help="instead, draw cases by date")
    plot.add_argument("--metric", help="for --ratio and --trend, in place of the main one")
    plot.epilog = "A figure file (FILE.toml) may come before the runs, or in place of them."
    plot.set_defaults(action=_plot)
    report = commands.add_parser("report", help="write one self-contained HTML page")
    declare_report_options(report)
    report.set_defaults(action=_report)
    for command in (plot, report):
        command.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR")
    declare_artifact_commands(commands.add_parser, main)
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
    across_runs = options.ratio or options.trend
    if options.metric and not across_runs:
        raise InputError("--metric is for --ratio and --trend; add one of them")
    described = [path for path in options.runs if path.suffix.lower() == ".toml"]
    if described and (described != options.runs[:1] or across_runs):
        raise InputError(
            "a figure file comes first, alone or before runs, and takes neither --ratio nor --trend"
        )
    if described:
        # All are made first, so that a mistake in the last does not leave a mix of old and new.
        for name, content in _described_files(options).items():
            deliver(options.out / name, content)
        return
    if options.only:
        raise InputError("--only names the figures of a figure file; give one before the runs")
    stems: set[str] = set()
    for name, contents in _figures_of_runs(options):
        stem = file_stem(name, stems)
        for extension, content in contents.items():
            deliver(options.out / f"{stem}.{extension}", content)
    if not stems:
        raise InputError("nothing to plot; `hetbench show` gives what was measured")


def _described_files(options: argparse.Namespace) -> dict[str, bytes]:
    path, *directories = options.runs
    look = Look(options.style, options.width, options.format, options.footnote)
    document = read_document(path, look)
    names = document.selected(options.only or [])
    with within(path):
        look.require_used(document.requests[name] for name in names)
        results = load_runs(document.file, directories)
    items = [arrange(document, results, name) for name in names]
    for warning in dict.fromkeys(warning for item in items for warning in item.warnings):
        tell(warning)
    return files(items)


def _figures_of_runs(options: argparse.Namespace) -> _Figures:
    results = load_results(options.runs)
    across_runs = options.ratio or options.trend
    verdicts = {} if across_runs else load_verdicts(results.runs)
    maps = [
        m for verdict in verdicts.values() for m in verdict_maps(verdict, len(results.runs) > 1)
    ]
    if not maps and not any(benchmark.better for benchmark in results.benchmarks.values()):
        raise InputError(
            "nothing to plot, as no case was measured; `hetbench show` gives the reasons"
        )
    for run in results.runs:
        if run.statuses["failed"]:
            tell(f"{run.name} has failed cases, which have no value; `hetbench show` lists them")
    style = paper_style(options.style or DEFAULT_VENUE, options.width or DEFAULT_WIDTH)
    style = style._replace(footnote=options.footnote != "none")
    charts = _charts_across_runs(results, options) if across_runs else [*maps, *_declared(results)]
    return in_parallel([partial(_drawn, c, style, options.format or FORMATS) for c in charts])


def _declared(results: Results) -> Iterator[Chart | HeatMap | Drawing]:
    for entry in results.benchmarks.values():
        yield from build_charts(entry)
    for entry in results.benchmarks.values():
        yield from breakdown_charts(entry)
        yield from matrix_charts(entry)
        yield from roofline_charts(entry)
        yield from trace_charts(entry)


def _drawn(
    chart: Chart | HeatMap | Drawing, style: Style, formats: Sequence[str]
) -> tuple[str, dict[str, bytes]]:
    if isinstance(chart, (Chart, HeatMap)):
        part = f"-{chart.part}" if chart.parts > 1 else ""
        name, footnote = f"{chart.benchmark.name}-{chart.spec.name}{part}", footnote_of(chart)
        contents = {**render(chart, style, formats), "csv": chart_csv(chart)}
    else:
        name, footnote = chart.name, chart.footnote
        contents = {**render_drawing(chart, style, formats), "csv": chart.csv()}
    return name, contents | ({} if style.footnote else caption_files(footnote))


def _charts_across_runs(results: Results, options: argparse.Namespace) -> Sequence[Drawing]:
    metrics = sorted({name for entry in results.benchmarks.values() for name in entry.better})
    if options.metric and options.metric not in metrics:
        raise InputError(
            f"no run has the metric {options.metric!r}; they have {', '.join(metrics)}"
        )
    if options.trend and len(results.runs) < 2:
        raise InputError("--trend takes two or more runs, as in results/runs/*")
    charts: list[RatioChart | TrendChart] = []
    if options.trend:
        charts += trend_charts(results, options.metric)
    else:
        charts += ratio_charts(results, options.ratio, options.metric)
    if not charts:
        raise InputError("nothing to plot, as no case is in both runs; `hetbench compare` says why")
    return charts


def _report(options: argparse.Namespace) -> None:
    deliver(options.out, report_page(options))
