"""Heat maps, from runs of --each to the files."""

import csv
import itertools
import json

import pytest
from synthetic_runs import record, sweep, write_run

from plots.charts import build_charts
from plots.cli import main
from plots.load import load_results
from plots.render import build_figure
from plots.styles import paper_style
from tests.health.made_up_cluster import each_host, each_pair, node, write_judged_run
from tests.support.program import validate

STYLE = paper_style("usenix", "column")
NAMED = [{"host": node(3)}, {"host": node(4)}, {"host": node(1), "peer": node(5)}]


def charts_of(*runs):
    return build_charts(load_results(runs).benchmarks["net/bandwidth"])


@pytest.fixture
def pairs(tmp_path):
    return write_judged_run(tmp_path / "run", each_pair(8, {3: 2.0, 4: None, (1, 5): 2.0}), NAMED)


def test_pairs_give_one_figure_whose_data_has_every_cell(pairs, tmp_path):
    validate("outliers", [json.loads((pairs / "outliers.json").read_text())])
    assert main(["plot", f"--out={tmp_path / 'out'}", str(pairs)]) == 0
    assert {path.stem for path in (tmp_path / "out").iterdir()} == {"net-bandwidth-pairs"}
    lines = (tmp_path / "out/net-bandwidth-pairs.csv").read_text().splitlines()
    cells = {(row["host"], row["peer"]): row for row in csv.DictReader(lines)}
    assert len(cells) == 28
    assert float(cells[node(0), node(3)]["ratio"]) == pytest.approx(0.5, abs=0.08)
    assert cells[node(0), node(3)]["outlier"] == "node003: too slow"
    assert cells[node(1), node(5)]["outlier"] == "too slow"
    assert cells[node(0), node(1)]["outlier"] == ""
    assert [cells[node(0), node(4)][key] for key in ("status", "median")] == ["failed", ""]


def test_outliers_are_dark_marked_and_named(pairs):
    (chart,) = charts_of(pairs)
    assert chart.footnote.startswith("Outliers: node003, node004, node001 – node005. ")
    axes = build_figure(chart, STYLE).axes[0]
    image = axes.images[0]
    brightness = image.to_rgba(image.get_array())[:, :, :3].mean(axis=2)
    assert brightness[3, 0] == brightness[0, 3] < brightness[0, 1] - 0.3
    marks = {line.get_marker(): set(map(tuple, line.get_xydata())) for line in axes.lines}
    assert marks["o"] == {(1, 5), (5, 1)}
    assert len(marks["X"]) == 14
    bold = [text.get_text() for text in axes.get_yticklabels() if text.get_weight() == "bold"]
    assert bold == [node(3), node(4)]


def test_one_slow_host_of_a_thousand_keeps_its_shade_and_its_label(tmp_path):
    records = each_host(1000, {613: 2.0}, sizes=(8, 64), repetitions=1)
    (chart,) = charts_of(write_judged_run(tmp_path / "run", records, [{"host": node(613)}]))
    axes = build_figure(chart, STYLE).axes[0]
    assert axes.images[0].get_array()[:, 0].argmax() == 613 // 8
    labels = [text.get_text() for text in axes.get_yticklabels()]
    assert node(613) in labels
    assert len(labels) < 30


def test_devices_are_columns_in_natural_order_and_other_back_ends_get_no_shade(tmp_path):
    adapters = ("ib10", "ib2")
    records = [record("net/bandwidth", host=h, adapter=a) for h in ("n10", "n9") for a in adapters]
    records[0] |= {"backends": {"fabric": "ofi"}}
    (chart,) = charts_of(write_run(tmp_path / "run", records))
    assert (chart.rows, chart.columns) == (["n9", "n10"], ["ib2", "ib10"])
    unshaded = [(r.row, r.column, r.status) for r in chart.readings if r.ratio is None]
    assert unshaded == [("n10", "ib10", "other back end")]


def test_a_device_shows_its_worst_case(tmp_path):
    records = [
        record("net/bandwidth", 0, 3.0 if (h, a, s) == (2, 1, 8) else 1.0, **params)
        for h, a, s in itertools.product(range(4), range(3), (8, 64))
        for params in [{"host": node(h), "adapter": f"ib{a}", "size": s}]
    ]
    (chart,) = charts_of(write_run(tmp_path / "run", records))
    dark = build_figure(chart, STYLE).axes[0].images[0].get_array() > 0.5
    assert (dark.shape, dark[2, 1], dark.sum()) == ((4, 3), True, 1)
    assert "Each cell shows the worst of 2 cases, by size" in chart.footnote


def test_devices_with_names_of_their_own_go_by_position(tmp_path):
    places = [{"host": node(i // 2), "adapter": f"guid{i}"} for i in range(40)]
    (chart,) = charts_of(
        write_run(tmp_path / "run", [record("net/bandwidth", **p) for p in places])
    )
    assert (len(chart.rows), chart.columns) == (20, ["#0", "#1"])


def test_the_devices_of_one_host_are_rows(tmp_path):
    records = sweep("net/bandwidth", 1, host="n1", adapter=["a", "b"], size=[8, 64])
    (chart,) = charts_of(write_run(tmp_path / "run", records))
    assert (chart.rows, chart.columns) == (["n1 a", "n1 b"], ["8 B", "64 B"])


def test_runs_are_not_pooled_and_a_plain_run_keeps_its_lines(tmp_path):
    runs = [write_run(tmp_path / name, each_host(2, sizes=(8, 64))) for name in ("old", "new")]
    plain = write_run(tmp_path / "plain", sweep("net/bandwidth", size=[8, 64]))
    assert [chart.spec.name for chart in charts_of(*runs, plain)] == ["hosts", "hosts", "size"]


def test_outliers_from_fewer_records_are_not_trusted(pairs):
    with (pairs / "records.jsonl").open("a") as records:
        records.write(json.dumps(each_pair(2)[0]) + "\n")
    (chart,) = charts_of(pairs)
    assert chart.footnote.startswith("Outliers are not marked")


def test_the_report_names_them_as_text(tmp_path):
    records = each_host(3)
    for entry in records:
        entry["params"]["host"] = entry["params"]["host"].replace(node(1), "<b>$x$")
    run = write_judged_run(tmp_path / "run", records, [{"host": "<b>$x$"}])
    assert main(["report", f"--out={tmp_path / 'r.html'}", str(run)]) == 0
    page = (tmp_path / "r.html").read_text()
    assert "Bandwidth by host" in page
    assert "--exclude &#39;&lt;b&gt;$x$&#39;" in page
    assert "<b>" not in page


def test_an_imported_run_plots_and_reports(tmp_path):
    kept = ("format", "benchmark", "repetition", "status", "backends", "fidelity", "metrics")
    records = [
        {key: entry[key] for key in kept} | {"params": {"size": entry["params"]["size"], "x": 2}}
        for entry in sweep("net/bandwidth", repetitions=1, size=[1024, 4096, 65536])
    ]
    bare = {"summary": "", "parameters": [], "metrics": [], "headline": [], "figures": []}
    run = write_run(tmp_path / "run", records, hosts=[], benchmarks={"net/bandwidth": bare})
    (chart,) = charts_of(run)
    labels = build_figure(chart, STYLE).axes[0].get_xticklabels()
    assert [text.get_text() for text in labels] == ["1 KiB", "4 KiB", "64 KiB"]
    assert main(["report", f"--out={tmp_path / 'r.html'}", str(run)]) == 0
    assert "No host was probed" in (tmp_path / "r.html").read_text()
