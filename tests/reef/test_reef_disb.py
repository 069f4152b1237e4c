"""reef/disb and gpu/preemption as a user meets them."""

import csv
import json
import re
from itertools import pairwise

import pytest

from tests.support.program import BUILD, ROOT, call, hetbench, measure, records, shared_data, values

SMALL = ["models=small", "device=host"]
SCHEDULERS = "reef,reset_only,evict,wait,streams,sequential,rt_only"


def table_of(record, name):
    table = record["tables"][name]
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]


def task(name, model, **load):
    return {"id": name, "load": load, "client": {"model_name": model}}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disb")
    call(BUILD / "examples/example_inference", "small_bert", folder / "own.onnx")
    tasks = [
        task("camera_rt", "small_vgg", type="periodic", frequency=20),
        task("lidar_rt", "small_resnet", type="trace", trace=[5, 120, 210]),
        task("plan_rt", "own", type="dependent", prev_task_ids=["camera_rt", "lidar_rt"]),
        task("=<b>_be", "own", type="continuous"),
        task("search_be", "small_bert", type="poisson", frequency=50),
    ]
    (folder / "w.json").write_text(json.dumps({"time": 1, "tasks": tasks}))
    sets = [f"workload={folder}/w.json", "device=host", "units=8", "trace=3000", "stretch=1"]
    hetbench(
        "run", "reef/disb", *(f"--set={s}" for s in sets), "--repetitions=1", "--out", folder / "r"
    )
    return folder / "r"


def test_a_file_with_every_load_runs_for_its_time_and_accounts_for_each_arrival(traced):
    (record,) = records(traced)
    assert record["params"]["duration"] == 1
    clients = {row["client"]: row for row in table_of(record, "clients")}
    for name, arrivals in (("camera_rt", 20), ("lidar_rt", 3)):
        assert arrivals - clients[name]["completed"] - clients[name]["dropped"] in (0, 1)
    assert 1 <= clients["plan_rt"]["completed"] <= 3
    assert values(record)["dropped"] == sum(row["dropped"] for row in clients.values())
    assert values(record)["padded_blocks"] > 0
    exported = hetbench("export", traced, "--format=csv", "--table=clients").stdout.splitlines()
    assert "'=<b>_be" in {row["client"] for row in csv.DictReader(exported)}
    refused = hetbench("export", traced, "--format=csv", "--table=client", status=2)
    assert "it has clients, trace" in refused.stderr


def test_the_timeline_is_exported_for_perfetto_and_drawn(traced, tmp_path):
    events = json.loads(hetbench("export", traced, "--format=perfetto").stdout)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert {"real_time", "best_effort", "padding", "preemption"} <= {e["cat"] for e in slices}
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert {"scheduler", "camera_rt", "=<b>_be"} <= set(tracks.values())
    assert "software (device=host)" in events[0]["args"]["name"]
    for track in tracks:  # Perfetto drops a slice that partly overlaps another.
        own = [event for event in slices if event["tid"] == track]
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(own))
    hetbench("report", traced, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Kernels around a real-time request: REEF" in page
    assert "=&lt;b&gt;_be" in page


def test_every_scheduler_serves_workload_c(tmp_path):
    stored = measure(tmp_path / "r", "reef/disb", *SMALL, "workload=c", f"scheduler={SCHEDULERS}")
    assert [record["checks"] for record in stored] == [{"outputs_identical": True}] * 7
    assert all("rt_latency_mean" in record["metrics"] for record in stored)
    assert (
        "--set trace=" in hetbench("export", tmp_path / "r", "--format=perfetto", status=2).stderr
    )


def test_the_apollo_trace_runs_as_it_is(tmp_path):
    workload = f"workload={shared_data('disb')}/REAL.json"
    (record,) = measure(tmp_path / "r", "reef/disb", *SMALL, workload)
    clients = table_of(record, "clients")
    assert len(clients) == 10
    assert {row["model"] for row in clients} == {"small_resnet", "small_vgg", "small_bert"}
    assert "rt_latency_mean" in record["metrics"]
    assert values(record)["trace_share"] == pytest.approx(0.005 / 38 / values(record)["stretch"])


def test_a_bad_model_in_a_workload_is_named_before_the_run(tmp_path):
    (tmp_path / "own.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    workload = {"time": 1, "tasks": [task("a_rt", "own", type="continuous")]}
    (tmp_path / "w.json").write_text(json.dumps(workload))
    refused = hetbench("run", "reef/disb", f"--set=workload={tmp_path}/w.json", status=2)
    assert "own.onnx: its 43 bytes are not a whole ONNX model" in refused.stderr


def test_only_waiting_sends_the_whole_request_through_the_queue(tmp_path):
    for record in measure(tmp_path / "r", "gpu/preemption", "kernel_time=200us", "clients=2"):
        assert (values(record)["repeated_kernels"] > 8) == (record["params"]["method"] == "wait")
        is_noise = any("restore is 0" in note for note in record.get("notes", []))
        assert values(record)["restore"] == 0 if is_noise else values(record)["restore"] > 0


@pytest.mark.installed
def test_own_scheduler_runs_beside_ours_and_is_drawn_in_one_panel(tmp_path):
    program = BUILD / "examples/example_own_scheduler"
    settings = [*SMALL, "workload=c", "scheduler=shortest_first,reef", "trace=500"]
    stored = measure(tmp_path / "r", "reef/disb", *settings, program=program)
    assert {record["params"]["scheduler"] for record in stored} == {"shortest_first", "reef"}
    for record in stored:
        assert record["checks"] == {"outputs_identical": True}
        assert {"rt_latency_mean", "be_latency_mean"} <= set(record["metrics"])
        assert table_of(record, "trace")

    hetbench("plot", tmp_path / "r", "--out", tmp_path / "figures", "--format=svg")
    (figure,) = (tmp_path / "figures").glob("reef-disb-latency*.svg")
    drawing = figure.read_text()
    assert drawing.count('<g id="axes_') == 1
    assert "<!-- shortest first -->" in drawing  # Matplotlib writes each label as a comment too.
    assert "<!-- REEF -->" in drawing


@pytest.mark.installed
def test_own_scheduler_keeps_the_built_in_benchmarks():
    assert "gpu/preemption" in call(BUILD / "examples/example_own_scheduler", "list").stdout


def test_our_policies_include_nothing_that_an_outsider_cannot():
    sources = list((ROOT / "systems/reef/policies").glob("*pp"))
    assert sources
    for source in sources:
        private = re.findall(r'#include "(?!systems/reef/policies/)(.*)"', source.read_text())
        assert not private, source.name
