"""The options of `report`, and the page that they ask for."""

import argparse
from pathlib import Path

from ..errors import InputError
from ..load import load_results
from .comparison import Judging


def declare_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.html")
    parser.add_argument("--baseline", type=Path, metavar="BASE_DIR")
    parser.add_argument("--limits", type=Path, metavar="FILE.toml")
    parser.add_argument(
        "--comparison",
        type=Path,
        metavar="COMPARISON.json",
        help="what `hetbench compare --json` printed for that baseline and those limits",
    )


def report_page(options: argparse.Namespace) -> bytes:
    from .page import report_html  # It needs Jinja2, which the other commands do without.

    # The suffix also keeps a slip from replacing a run's own files.
    if options.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{options.out} is not an HTML file; give --out a name like report.html")
    judging = _judging(options)
    results = load_results([options.baseline, *options.runs] if options.baseline else options.runs)
    # JSON can hold half of a surrogate pair, which UTF-8 cannot.
    return report_html(results, judging).encode(errors="replace")


def _judging(options: argparse.Namespace) -> Judging | None:
    if not (options.baseline or options.limits):
        if options.comparison:
            raise InputError("--comparison needs the --baseline or --limits that it was made with")
        return None
    if not options.comparison:
        raise InputError(
            "the verdict for --baseline and --limits is made by the hetbench program; run "
            "`hetbench report`, or give --comparison what `hetbench compare --json` printed"
        )
    if len(options.runs) > 1:
        raise InputError("--baseline and --limits judge one run; name only that one")
    return Judging(options.comparison, options.baseline, options.limits)
