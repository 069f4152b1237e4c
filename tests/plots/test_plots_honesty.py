"""A figure says what it leaves out, obeys or refuses each option, and takes text of any length."""

import json

import matplotlib.style
import pytest
from figure_files import STYLE, drawn
from store_runs import store_sweep, with_metric, write_store_run
from synthetic_runs import declaration, metric, record, sweep, unmeasured, write_run

from plots.charts import build_charts
from plots.cli import main
from plots.errors import InputError
from plots.load import load_results
from plots.paper import request
from plots.paper.figure import paper_figures
from plots.render import build_figure, extent, render_drawing
from plots.shorten import all_shortened
from plots.trend import trend_charts
from tests.support.program import hetbench

WORKLOADS = list("abcde")


def figure_of(run, body):
    path = run.with_suffix(".toml")
    path.write_text(f'[runs]\nours = "{run.name}"\n[[figure]]\nname = "one"\n{body}\n')
    return paper_figures(path, [])[0]


@pytest.fixture
def tail_in_one_workload(tmp_path):
    records = store_sweep(2, workload=WORKLOADS, load=[0.25, 0.5])
    with_metric([r for r in records if r["params"]["workload"] == "c"], "latency", 1e-6, "s")
    return write_store_run(tmp_path / "kv", records)


@pytest.mark.parametrize(
    "body",
    [
        'x = "workload"\ny = "latency"',
        'x = "load"\ny = "latency"\nfootnote = "brief"',
        'x = "load"\ny = "latency"\npanel_by = "workload"',
        'x = "throughput"\ny = "latency"\nalong = "load"',
        'x = "latency"\ny = "throughput"\nalong = "load"',
    ],
)
def test_workloads_without_the_metric_are_named(tail_in_one_workload, body, capsys):
    figure = figure_of(tail_in_one_workload, f'benchmark = "kv/mix"\n{body}')
    sentence = "Not drawn, having no latency: workload=a, b, d, e"
    assert sentence in figure.footnote
    assert sentence in capsys.readouterr().err
    chosen = figure_of(tail_in_one_workload, f'benchmark = "kv/mix"\n{body}\nwhere.workload = "c"')
    assert "Not drawn" not in chosen.footnote


def test_a_missing_curve_point_panel_or_run_is_named(tmp_path):
    records = sweep(repetitions=1, verb=["read", "write"], size=[8, 64])
    records[-1] |= {"metrics": {"other": metric(1)}, "histograms": {}}
    run = write_run(tmp_path / "net", records + unmeasured([record(verb="cas")], "failed", "no"))
    write_run(tmp_path / "other", sweep("net/bandwidth"))

    def footnote(body):
        return figure_of(run, f'benchmark = "net/latency"\n{body}').footnote

    assert "having no round_trip_p50: (verb=write, size=64 B)" in footnote('x = "size"')
    assert "having no round_trip: verb=write" in footnote('kind = "cdf"\nwhere.size = 64')
    assert "1 case had skips or failures, and no panel" in footnote('x = "size"\npanel_by = "verb"')
    path = tmp_path / "runs.toml"
    path.write_text('[[figure]]\nname = "a"\nbenchmark = "net/latency"\nx = "run"\nwhere.size = 8')
    [figure] = paper_figures(path, [run, tmp_path / "other"])
    assert "Not drawn, having no net/latency: run other" in figure.footnote


def test_the_default_figures_name_what_they_leave_out(tmp_path):
    records = sweep(repetitions=1, verb=["read", "write", "send"], size=[8, 64])
    for entry in records[-2:]:
        entry |= {"metrics": {"other": metric(1)}, "histograms": {}}
    records += [record(verb="cas", size=8), *unmeasured([record(verb="faa")], "skipped", "no")]
    results = load_results([write_run(tmp_path / name, records) for name in ("a", "b")])
    charts = build_charts(results.benchmarks["net/latency"])
    footnotes = {chart.spec.name: chart.footnote for chart in charts}
    for footnote in [*footnotes.values(), next(trend_charts(results, None)).footnote]:
        assert ": verb=send" in footnote
        assert "2 cases of the benchmark had skips or failures" in footnote
    assert "Not drawn, as measured at other settings: verb=cas" in footnotes["size"]
    whole = load_results([write_run(tmp_path / "c", sweep(verb=["read", "send"], size=[8, 64]))])
    assert not any("Not" in c.footnote for c in build_charts(whole.benchmarks["net/latency"]))


def test_a_figure_of_ratios_counts_the_cases_of_one_side(tmp_path):
    base = write_run(tmp_path / "base", sweep(size=[8, 64, 512]))
    new = write_run(tmp_path / "new", sweep(size=[8, 4096]))
    hetbench("plot", "--ratio", base, new, "--out", tmp_path / "out", "--format=svg")
    text = " ".join((tmp_path / "out" / "net-latency-ratio.svg").read_text().split())
    assert "Not drawn" in text
    assert "3 cases" in text


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    records = store_sweep(2, index=["learned", "rpc"], load=[0.25, 0.5])
    for entry in records:
        entry["histograms"] = record(slowdown=entry["params"]["load"])["histograms"]
        entry["timelines"]["stalls"] = {"interval": 0.01, "unit": "1", "values": [0, 3, 1]}
        entry["histograms"]["other"] = record(slowdown=9)["histograms"]["round_trip"]
        # Wide enough for a scatter to choose a logarithmic axis.
        entry["metrics"]["throughput"]["value"] *= 100 if entry["params"]["index"] == "rpc" else 1
    records = with_metric(records, "latency", 1e-6, "s")
    return write_store_run(tmp_path_factory.mktemp("kinds") / "kv", records)


KINDS = {
    "line": {"x": "load"},
    "bar": {"x": "load"},
    "scatter": {"x": "cache_bytes"},
    "cdf": {},
    "ccdf": {},
    "stacked": {"x": "load", "series": "index"},
    "timeline": {},
}
BARS, CURVES = ["bar", "stacked"], ["cdf", "ccdf", "timeline"]
# Each must change the picture, or be refused by the kinds that are listed.
OPTIONS = {
    "x": ("index", ["scatter", *CURVES, "stacked"]),
    "y": ({"cdf": "other", "ccdf": "other", "timeline": "stalls"}, []),
    "along": ("index", ["line", *BARS, *CURVES]),
    "where": ({"index": "rpc"}, []),
    "series": (["workload", "index", "load"], ["line", *BARS]),
    "panel_by": ("index", []),
    "baseline": ({"index": "rpc"}, [*CURVES, "stacked"]),
    "invert": (True, list(KINDS)),
    "title": ("Title", []),
    "x_label": ("Across", []),
    "y_label": ("Upward", []),
    "labels": ({"index": {"rpc": "Ours"}}, []),
    "log_y": (True, ["cdf", "stacked"]),
    "y_range": ([1, 1e7], ["cdf", "ccdf"]),
    "height": (3, []),
    "footnote": ("brief", []),
    "pens": ({"index": {"rpc": 8}}, []),
    "error_bars": (False, []),
    "value_labels": (True, CURVES),
    "log_x": (True, [*BARS, "timeline"]),
    "x_range": ([0, 1e6], BARS),
    "x_unit": ({"line": "%", "scatter": "kB"}, BARS),
    "y_unit": ("Gop/s", ["cdf", "ccdf"]),
}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(own)}" for key, own in value.items()) + "}"
    return json.dumps(value)


def figure_with(run, kind, **options):
    keys = {"benchmark": "kv/mix", "kind": kind, **KINDS[kind], **options}
    return figure_of(run, "\n".join(f"{key} = {toml(value)}" for key, value in keys.items()))


def test_the_audit_knows_every_key():
    of_whole_figures = {"name", "panel", "style", "width", "formats", "columns", "share_y"}
    others = {"benchmark", "kind", "mixed_fidelity", "reference", *of_whole_figures}
    assert set(request._FIGURE_KEYS) == {*OPTIONS, *others}


@pytest.mark.parametrize("kind", KINDS)
def test_every_option_changes_the_picture_or_is_refused(every_kind, kind):
    def picture(**options):
        figure = figure_with(every_kind, kind, **options)
        return render_drawing(figure, STYLE, ["svg"])["svg"]

    plain = picture()
    assert kind not in ("line", "bar") or picture(series=["workload", "index"]) != plain
    assert picture() == plain
    for key, (value, refusing) in OPTIONS.items():
        own = value.get(kind, "latency") if key == "y" else value
        own = value.get(kind, "s") if key == "x_unit" else own
        if key == "log_x" and kind in ("line", "scatter"):
            continue  # Two points lie alike on any scale, so it has a test of its own.
        if f"{key} {kind}" in (
            "log_y scatter",
            "log_y ccdf",
            "log_x cdf",
            "log_x ccdf",
        ):
            own = False  # These are logarithmic unless the file says otherwise.
        if key == "error_bars" and kind in [*CURVES, "stacked"]:
            with pytest.raises(InputError, match="has none"):
                picture(error_bars=True)
        elif kind in refusing:
            with pytest.raises(InputError):
                picture(**{key: own})
        else:
            assert picture(**{key: own}) != plain, key


@pytest.mark.parametrize("kind", ["line", "bar", "scatter", "timeline"])
@pytest.mark.parametrize("log_y", [False, True])
def test_log_y_is_obeyed(every_kind, kind, log_y):
    [axes] = drawn(figure_with(every_kind, kind, log_y=log_y)).axes
    assert axes.get_yscale() == ("log" if log_y else "linear")


def test_options_that_cannot_be_obeyed_together_are_refused(every_kind):
    with pytest.raises(InputError, match="cannot show its zeros"):
        figure_with(every_kind, "timeline", y="stalls", log_y=True)
    panels = 'benchmark = "kv/mix"\nshare_y = true\nx = "cache_bytes"\n[[figure.panel]]\n'
    with pytest.raises(InputError, match="the same y_range"):
        figure_of(every_kind, panels + "[[figure.panel]]\ny_range = [0, 9]")
    wide, narrow = drawn(
        figure_of(every_kind, panels + '[[figure.panel]]\nwhere.index = "rpc"')
    ).axes
    assert (wide.get_yscale(), wide.get_ylim()) == (narrow.get_yscale(), narrow.get_ylim())


@pytest.mark.parametrize(("kind", "key"), [("line", "x"), ("scatter", "along")])
def test_lines_that_are_asked_for_join_words(every_kind, kind, key):
    [axes] = drawn(figure_with(every_kind, kind, **{key: "index"})).axes
    joined = [line for line in axes.lines if line.get_marker() in ("o", "s")]
    assert [len(line.get_xdata()) for line in joined] == [2, 2]


def test_a_label_for_a_size_stays_among_sizes_that_are_no_powers_of_two(tmp_path):
    run = write_run(tmp_path / "net", sweep(repetitions=1, size=[8, 100, 4096]))
    body = 'benchmark = "net/latency"\nx = "size"\nlabels.size = { 100 = "Row" }'
    [axes] = drawn(figure_of(run, body)).axes
    assert "Row" in [label.get_text() for label in axes.get_xticklabels()]


def test_labels_that_are_shortened_stay_distinct():
    texts = [f"{'a' * 50}{middle}{'z' * 50}" for middle in "12"]
    assert all_shortened([*texts, "short"], 8) == ["aaaa…zzz #1", "aaaa…zzz #2", "short"]


def assert_readable(figure):
    for axes in figure.axes:
        assert axes.get_position().width > 0.15
    assert figure.get_figheight() < 11
    assert all(extent(figure, text).width <= STYLE.width for text in figure.texts)


@pytest.mark.parametrize("long", ["w" * 3000, "long words " * 300], ids=["word", "words"])
def test_very_long_names_are_shortened_in_every_figure(tmp_path, long):
    def entry(verb, size, **place):
        made = record(verb=verb, size=size) | {"benchmark": "site/test"}
        made["params"] = {long: verb, "size": size, "fixed": long, **place}
        return made | {"metrics": {long: metric(size), "x" + long: metric(size)}}

    plain = [entry(verb, size) for verb in (long + "a", "b") for size in (8, 64)]
    placed = [e | {"benchmark": "site/each"} for h in "12" for e in [entry("a", 8, host=long + h)]]
    bare = declaration("net/latency") | {"parameters": [], "headline": [], "figures": []}
    declared = {name: bare | {"name": name} for name in ("site/test", "site/each")}
    runs = [write_run(tmp_path / (n * 200), plain + placed, benchmarks=declared) for n in "ab"]
    out = ["--out", str(tmp_path / "out"), "--format=png"]
    assert main(["plot", *map(str, runs), "--trend", *out]) == 0
    hetbench("plot", "--ratio", *runs, *out)
    with matplotlib.style.context(["default", STYLE.settings()]):
        for benchmark in load_results(runs[:1]).benchmarks.values():
            for chart in build_charts(benchmark):
                assert_readable(build_figure(chart, STYLE))
    labels = f'title = "{long}"\nx_label = "{long}"\ny_label = "{long}"'
    for body in [f'x = "{long}"', f'x = "{long}"\nkind = "line"', f'x = "x{long}"', "x = 'size'"]:
        for own in ("", labels):
            assert_readable(drawn(figure_of(runs[0], f'benchmark = "site/test"\n{body}\n{own}')))
