"""Scatters, timelines and computed curves, and the marks for durability, paths and counters."""

import csv
import io
import json
import math
import re

import matplotlib.style
import pytest
from store_runs import NAME, store_sweep, with_metric, write_store_run

from plots.charts import build_charts
from plots.data import chart_csv
from plots.errors import InputError
from plots.labels import file_names
from plots.load import load_results
from plots.ratio import ratio_charts
from plots.render import build_figure
from plots.report.page import report_html
from plots.styles import paper_style
from plots.timeline import Timeline, median_timeline
from plots.trend import trend_charts

STYLE = paper_style("usenix", "column")


@pytest.fixture
def load(tmp_path):
    return lambda **runs: load_results([write_store_run(tmp_path / n, runs[n]) for n in runs])


@pytest.fixture
def charts(load):
    def by_name(records, **runs):
        built = build_charts(load(run=records, **runs).benchmarks[NAME])
        return {chart.spec.name: chart for chart in built}

    return by_name


def axes_of(chart):
    with matplotlib.style.context(["default", STYLE.settings()]):
        figure = build_figure(chart, STYLE)
        figure.canvas.draw()
    return figure.axes[0]


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def text_of(html):
    return re.sub(r"(<[^>]*>|\s)+", " ", html)


def test_a_scatter_joins_points_in_order_of_the_parameter(charts):
    records = store_sweep(levels=[2, "all", 0, 1])
    records[0]["metrics"]["cache_bytes"]["value"] = 1000
    chart = charts(records)["cache"]
    axes = axes_of(chart)
    assert axes.lines[0].get_xydata().tolist() == [[256, 1e6], [4096, 2e6], [1000, 3e6]]
    assert (list(axes.lines[1].get_ydata()), axes.lines[1].get_linestyle()) == ([8e6], "None")
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "linear")
    assert "joined in order of levels, from 0 to 2" in chart.footnote
    first = rows_of(chart_csv(chart))[0]
    assert (first["x_metric"], first["x_median"], first["levels"]) == ("cache_bytes", "256", "0")


def test_a_narrow_scatter_is_linear_from_zero(charts):
    axes = axes_of(charts(store_sweep(levels=[0, 1]))["cache"])
    assert (axes.get_xscale(), axes.get_xlim()[0]) == ("linear", 0)
    assert axes.get_xlabel() == "Cache size (KiB)"


def test_rivals_of_a_sweep_are_single_points_and_a_zero_has_a_place(charts):
    grid = store_sweep(workload=list("abdef"), index=["learned", "tree", "rpc"])
    rivals = store_sweep(index=["learned", "rpc"])
    chart = charts(store_sweep(levels=[0, 2, 4]) + rivals + grid, old=store_sweep())["cache"]
    assert chart.legend == ["run, learned", "run, tree", "old, tree", "run, RPC"]
    axes = axes_of(chart)
    assert axes.get_xscale() == "symlog"
    assert [label.get_text() for label in axes.get_xticklabels()][:2] == ["0", "256 B"]


def test_each_sweep_that_moves_x_gets_a_scatter(charts):
    records = store_sweep(levels=[1, 2], load=[0.25, 0.5], size=[8, 64])
    for entry in records:
        entry["metrics"]["cache_bytes"]["value"] *= entry["params"]["load"]
    assert [name for name in charts(records) if name.startswith("cache")] == [
        "cache_by_levels",
        "cache_by_load",
    ]


def test_a_scatter_without_a_numeric_sweep_has_points_alone(charts):
    chart = charts(store_sweep(index=["learned", "rpc"]))["cache"]
    assert chart.legend == ["learned", "RPC"]
    assert "joined" not in chart.footnote
    assert [line.get_linestyle() for line in axes_of(chart).lines if len(line.get_xdata())] == [
        "None"
    ] * 2


def test_figures_without_their_data_are_left_out(charts):
    records = store_sweep(levels=[1, 2])
    for entry in records:
        del entry["metrics"]["cache_bytes"], entry["timelines"]
    assert list(charts(records)) == ["throughput_by_levels"]


def test_a_timeline_is_the_median_of_each_interval(charts):
    records = store_sweep(3)
    for entry, values in zip(records, ([1, 9, 4], [2, 0], [30, 5]), strict=True):
        entry["timelines"]["progress"]["values"] = values
    chart = charts(records)["time"]
    axes = axes_of(chart)
    assert axes.lines[0].get_xydata().tolist() == [[0.005, 2], [0.015, 5], [0.025, 4]]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Time (ms)", "Progress (op/s)")
    assert "Median of 3 repetitions in each interval" in chart.footnote
    rows = [(r["time"], r["high"], r["repetitions"]) for r in rows_of(chart_csv(chart))]
    assert rows == [("0.005", "30", "3"), ("0.015", "9", "3"), ("0.025", "", "1")]


def test_timelines_of_different_intervals_are_aligned_by_time():
    moments = median_timeline([Timeline(1, [0, 0, 10, 10]), Timeline(2, [2, 20])])
    assert [(time, summary.median) for time, summary in moments] == [(1, 1), (3, 15)]


def test_the_timelines_are_those_of_the_longest_cases(charts):
    brief = store_sweep(index=["learned", "tree", "rpc"])
    chart = charts(brief + store_sweep(index=["learned", "tree"], workload="d", duration=1))["time"]
    assert chart.legend == ["learned", "tree"]
    assert "workload=d" in chart.footnote


@pytest.mark.parametrize("damage", [{"interval": 0}, {"values": [1, None]}])
def test_a_damaged_timeline_names_its_line(charts, damage):
    records = store_sweep(2)
    records[1]["timelines"]["progress"] |= damage
    with pytest.raises(InputError, match="line 2, is damaged"):
        chart_csv(charts(records)["time"])


def computed_lines(axes):
    return [line for line in axes.lines if line.get_alpha() and len(line.get_xdata())]


def test_a_reference_is_drawn_once_as_computed_and_fits_the_axis(charts):
    records = store_sweep(index=["tree", "rpc"], size=[8, 64])
    chart = charts(with_metric(records, "link_limit", 5e7, "op/s"))["size"]
    axes = axes_of(chart)
    (line,) = computed_lines(axes)
    assert (line.get_xydata().tolist(), line.get_marker()) == ([[8, 5e7], [64, 5e7]], "None")
    assert axes.get_ylim()[1] > 5e7
    assert chart.legend == ["tree", "RPC", "link limit (computed)"]
    assert "computed, not measured" in chart.footnote
    assert {row["computed"] for row in rows_of(chart_csv(chart))} == {"50000000"}


def test_a_reference_has_gaps_where_it_is_absent(charts):
    records = store_sweep(size=[8, 16, 32, 64])
    with_metric([records[0], *records[2:]], "link_limit", 5e7, "op/s")
    chart = charts(records)["size"]
    curve, alone = computed_lines(axes_of(chart))
    assert [math.isnan(y) for y in curve.get_ydata()] == [False, True, False, False]
    assert alone.get_xydata().tolist() == [[8, 5e7]]
    assert chart.legend[0] == "measured"


def test_an_absent_reference_leaves_no_trace(charts):
    chart = charts(store_sweep(size=[8, 64]))["size"]
    assert not computed_lines(axes_of(chart))
    assert "computed" not in f"{chart.legend}{chart.footnote}{chart_csv(chart)}"


def test_what_is_not_durable_is_marked_and_never_joined_to_what_is(charts):
    lost = with_metric(store_sweep(size=[8, 16]), "durable", 0)
    built = charts(lost + with_metric(store_sweep(size=[32, 64]), "durable", 1))
    assert built["size"].legend == ["software (shm)", "software (shm; not durable)"]
    durable = [row["durable"] for row in rows_of(chart_csv(built["size"]))]
    assert durable == ["true", "true", "false", "false"]
    assert len(built) == 3
    assert all("not durable" in chart.footnote for chart in built.values())


def test_heat_maps_trends_and_ratios_say_not_durable(load, tmp_path):
    records = with_metric(store_sweep(host=["a", "b"]), "durable", 0)
    results = load(old=records, new=records)
    heat_map = build_charts(results.benchmarks[NAME])[0]
    assert "not durable" in heat_map.footnote
    assert rows_of(chart_csv(heat_map))[0]["durable"] == "false"

    side = {"median": 1, "repetitions": 1, "fidelity": "software", "backends": {"fabric": "shm"}}
    row = {"benchmark": NAME, "params": records[0]["params"], "metric": "throughput"}
    row |= {"unit": "op/s", "better": "higher", "ratio": 1, "interval": None}
    row |= {"verdict": "undecided", "base": side, "new": side}
    (tmp_path / "verdicts.json").write_text(json.dumps({"rows": [row], "margin": 0.05}))
    (ratio,) = ratio_charts(results, tmp_path / "verdicts.json", None)
    (trend,) = trend_charts(results, None)
    for chart, column in ((ratio, "new_durable"), (trend, "durable")):
        assert "not durable" in " ".join(chart.figure(STYLE).texts[0].get_text().split())
        assert rows_of(chart.csv())[0][column] == "false"


def test_a_path_is_labelled_by_its_file_name_and_stays_text(charts):
    built = charts(store_sweep(keys=["uniform", "/data/sosd/$fb$_uint64"], size=[8, 64]))
    assert built["size"].legend == ["uniform", "keys $fb$_uint64"]
    ticks = axes_of(built["throughput_by_keys"]).get_xticklabels()
    assert ticks[1].get_text() == r"\$fb\$_uint64"
    assert rows_of(chart_csv(built["size"]))[-1]["keys"] == "/data/sosd/$fb$_uint64"


def test_paths_that_end_alike_stay_distinct():
    paths = ["/mnt/pmem0/pool", "/mnt/pmem1/pool", "/data/uniform", "/dev/dax0.0", "dir/", ""]
    names = file_names(paths, ["uniform"])
    expected = ["pmem0/pool", "pmem1/pool", "data/uniform", "dax0.0", "dir", ""]
    assert [names.get(path, path) for path in paths] == expected


def test_a_number_is_swept_along_a_line(charts):
    axes = axes_of(charts(store_sweep(load=[0.25, 0.5, 1]))["throughput_by_load"])
    assert list(axes.lines[0].get_xdata()) == [0.25, 0.5, 1]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0.25", "0.5", "1"]


def test_the_report_shows_counters_and_durability(load, tmp_path):
    records = with_metric(store_sweep(index=["tree", "rpc"]), "durable", 0)
    with_metric(with_metric(records, "latency_p99", 1, "s")[:1], "llc_<b>misses", 1234)
    results = load(run=records)
    claim = {"system": "KV", "name": "n", "statement": "Fast", "source": "s", "hardware": "h"}
    claim |= {"published": 1, "measured": 7, "unit": "1", "expect": "about", "tolerance": 0.1}
    claim |= {"verdict": "reproduced", "fidelity": "software", "command": f"hetbench run {NAME}"}
    (tmp_path / "run/claims.json").write_text(json.dumps({"claims": [claim]}))
    text = text_of(report_html(results))
    assert "In every case: software not durable shm , 1 repetition" in text
    assert "tree 3.00 Mop/s" in text
    assert "index Llc &lt;b&gt;misses tree 1234" in text
    assert "software not durable 2 cases" in text
    assert "7.00 software not durable" in text


def test_findings_are_grouped_with_what_needs_hardware_last(tmp_path):
    findings = [
        {"benchmark": name, "fidelity": "software", "text": text}
        for name, text in [
            ("pm/write", "Avoid DDIO: needs hardware"),
            ("cache", "L1 ends"),
            ("pm/write", "Batch flushes"),
            ("pm/write", "Align writes"),
        ]
    ]
    run = write_store_run(tmp_path / "run", [], findings=findings)
    assert (
        "cache software L1 ends pm/write software Batch flushes Align writes Not decided on this "
        "machine Benchmark Fidelity Finding pm/write software Avoid DDIO: needs hardware"
    ) in text_of(report_html(load_results([run])))
