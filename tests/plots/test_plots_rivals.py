"""A rival store beside the default one, whose cases do not name their store."""

import json

import pytest
from store_runs import NAME, store_sweep, write_store_run

from plots.charts import build_charts
from plots.frame import load_frame
from plots.load import load_results


def write(directory, records, stores, choice="store"):
    path = write_store_run(directory, records) / "run.json"
    manifest = json.loads(path.read_text())
    declared = manifest["benchmarks"][NAME]
    store = {"name": choice, "type": "choice", "default": "ours", "help": "", "words": stores}
    declared["parameters"][1:1] = [store] if stores else []
    bars = {"name": "bars", "kind": "bar", "x": "workload"}
    declared["figures"].append(declared["figures"][0] | bars)
    path.write_text(json.dumps(manifest))
    return directory


def of_rival():
    records = store_sweep(workload=["a", "c"], store="theirs")
    for record in records:
        del record["params"]["index"], record["params"]["levels"]
    return records


def series(*runs):
    charts = build_charts(load_results(runs).benchmarks[NAME])
    return {c.spec.name: {s.label: len(s.cases) for s in c.series} for c in charts}


def test_both_stores_are_named_in_each_panel_whatever_parameters_they_lack(tmp_path):
    run = write(tmp_path / "r", store_sweep(workload=["a", "c"]) + of_rival(), ["ours", "theirs"])
    drawn = series(run)
    assert drawn["bars"] == {"ours": 2, "theirs": 2}
    assert set(drawn["time"]) == {f"workload {w}, {s}" for w in "AC" for s in ("ours", "theirs")}
    assert set(load_frame(run)["store"]) == {"ours", "theirs"}


@pytest.mark.parametrize("choice", ["protocol", "scheduler"])
def test_bars_keep_every_rival_though_one_lacks_a_number_that_they_hold(tmp_path, choice):
    records = store_sweep(workload=["a", "c"]) + of_rival()
    for record in records:
        record["params"][choice] = record["params"].pop("store", "ours")
    run = write(tmp_path / "r", records, ["ours", "theirs"], choice)
    assert series(run)["bars"] == {"ours": 2, "theirs": 2}


def test_a_stores_parameter_is_in_the_legend_if_it_varies_and_else_in_the_footnote(tmp_path):
    ours = store_sweep(workload=["a", "c"], index=["tree", "rpc"], levels=3)
    run = write(tmp_path / "r", of_rival() + ours, ["theirs", "ours"])
    charts = build_charts(load_results([run]).benchmarks[NAME])
    (bars,) = (chart for chart in charts if chart.spec.name == "bars")
    assert bars.legend == ["theirs", "ours, tree", "ours, RPC"]
    assert "levels=3" in bars.footnote


def bars_of(run):
    charts = build_charts(load_results([run]).benchmarks[NAME])
    return next(chart for chart in charts if chart.spec.name == "bars")


def test_a_kind_of_back_end_named_store_hides_no_stores_name(tmp_path):
    theirs = [r | {"backends": {"store": "map"}, "fidelity": "hardware"} for r in of_rival()]
    both = write(tmp_path / "both", store_sweep(workload=["a", "c"]) + theirs, ["ours", "theirs"])
    assert [label.split(", ")[0] for label in bars_of(both).legend] == ["ours", "theirs"]
    alone = write(tmp_path / "alone", theirs, ["ours", "theirs"])
    assert "store=theirs" in bars_of(alone).footnote


def test_a_number_that_each_rival_decides_labels_its_series_and_splits_no_group(tmp_path):
    records = store_sweep(workload=["a", "c"], size=64) + of_rival()
    bars = bars_of(write(tmp_path / "r", records, ["ours", "theirs"]))
    assert [bars.group_label(case) for case in bars.cases] == ["A", "A", "C", "C"]
    assert bars.legend == ["ours, 64 B", "theirs, 8 B"]
    assert "size=" not in bars.footnote


@pytest.mark.parametrize("stores", [[], ["ours"]])
@pytest.mark.parametrize("order", [1, -1])
def test_a_run_of_a_program_without_the_rival_is_named_too(tmp_path, stores, order):
    old = write(tmp_path / "old", store_sweep(workload=["a", "c"]), stores)
    new = write(tmp_path / "new", of_rival(), ["ours", "theirs"])
    bars = series(*[old, new][::order])["bars"]
    words = sorted(sorted(label.split(", ")) for label in bars)
    assert words == [["new", "theirs"], ["old", "ours"]]
    assert "store" not in load_frame(old)
