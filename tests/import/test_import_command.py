"""The CSV format, the options, and what the samples lack."""

import json
import resource

import pytest

from tests.support.program import BRIEF, hetbench, records

HEADING = "benchmark,size,metric,value,unit\n"
OSU = "# OSU MPI Latency Test v5.9\n# Size      Latency (us)\n8       1.50\n"


def perftest(device, link="Ethernet", inline=220):
    return (
        f"RDMA_Write Latency Test\n Dual-port : OFF  Device : {device}\n Link type : {link}\n"
        f" Max inline data : {inline}[B]\n #bytes #iterations t_typical[usec]\n 8 99 1.0\n-----\n"
    )


def test_csv_units_and_repetitions(imported):
    rows = [("t", "2,us"), ("b", "8,Gb/s"), ("m", "1,MiB"), ("r", "3,Mop/s"), ("f", "2,GFLOP/s")]
    rows += [("share", "5,%"), ("t", "3,ms")]
    text = HEADING + "".join(f'"my, app",4KiB,{name},{value}\n' for name, value in rows)
    first, second = imported(text)
    assert (first["benchmark"], first["params"]) == ("my, app", {"size": 4096})
    expected = {"t": 2e-6, "b": 1e9, "m": 2**20, "r": 3e6, "f": 2e9, "share": 0.05}
    assert first["values"] == pytest.approx(expected)
    assert [first["metrics"][name]["better"] for name in "tbm"] == ["lower", "higher", "neither"]
    assert (second["repetition"], second["values"]) == (1, pytest.approx({"t": 3e-3}))
    saved = "\ufeff" + text.replace(HEADING, HEADING.title()).replace("\n", " ,\r\n") + ",,,,,\r\n"
    assert [record["values"] for record in imported(saved)] == [first["values"], second["values"]]


def test_our_own_export_comes_back_the_same(imported, tmp_path):
    sweep = ["--set=verb=read,write", "--set=fabric=shm", "--repetitions=2"]
    hetbench("run", "rdma/latency", "rdma/perftest", *BRIEF, *sweep, "--out", tmp_path / "run")
    ours = records(tmp_path / "run")
    back = imported(hetbench("export", tmp_path / "run", "--format=csv").stdout)
    for metric in (metric for record in ours for metric in record["metrics"].values()):
        metric.pop("step", None)  # The CSV has no column for the clock's step.
    keys = ("benchmark", "params", "repetition", "status", "reason", "backends", "fidelity")
    keys += ("metrics", "oversubscribed")
    assert [[r.get(key) for key in keys] for r in back] == [[r.get(k) for k in keys] for r in ours]
    for record in ours:
        needs_verbs = "perftest needs a verbs adapter" in record.get("reason", "")
        assert needs_verbs == (record["benchmark"] == "rdma/perftest")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("hello\n", "known format"),
        (HEADING.encode("utf-16"), "UTF-16"),
        ((HEADING + "a,8,t,1,µs\n").encode("latin-1"), "not UTF-8"),
        (HEADING, "no row"),
        ("benchmark,metric,value\na,t,1\n", "'unit' is missing"),
        (HEADING + "a,8,t,1,s\na,8,t", "line 3: the row has 3 cells"),
        (HEADING + 'a,8,t,"1,5,",s\n', "'1,5,' is not a number"),
        (HEADING + "a,8,t,nan,s\n", "not a number"),
        (HEADING + "a,8,t,-1,s\n", "negative"),
        (HEADING + "a,8,t,1,mb/s\n", "bits or bytes"),
        (HEADING + 'a,8,"t,1,s\n', "never closed"),
        (HEADING + "a,8,t,1,s\na,9,t,1,B\n", "in B here and in s"),
        (HEADING + "rdma/bandwidth,8,bandwidth,1,s\n", "in s here and in B/s"),
        ("benchmark,repetition,metric,value,unit\n" + "a,0,t,1,s\n" * 2, "already has t"),
        (OSU + "16\n", "line 4: the row is cut short"),
        (OSU + "mpirun noticed that process rank 1 exited on signal 9\n", "ended early"),
        ('{"context": {}, "benchmarks": [{"name": 1}]}', "damaged"),
    ],
)
def test_bad_files_leave_no_run(imported, content, message):
    assert message in imported.refusal(OSU, content)


def test_a_file_past_the_limit_is_refused_unread(imported, tmp_path):
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(2**28 + 1)
    assert "256 MiB" in imported.refusal(tmp_path / "huge")
    assert "No such file" in imported.refusal(tmp_path / "absent")


def test_a_run_is_never_overwritten_nor_left_half_written(imported, tmp_path):
    before = imported(HEADING + "a,8,t,1,s\n" * 500)
    hetbench("import", *imported.files, "--out", imported.run, status=2)
    assert len(records(imported.run)) == len(before)
    out = tmp_path / "full"
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))}
    refused = hetbench("import", *imported.files, "--out", out, status=1, **limit)
    assert "nothing was imported" in refused.stderr
    assert not (out / "run.json").exists()


@pytest.mark.parametrize(
    ("content", "vouched", "fidelity"),
    [
        (OSU, None, "software"),
        (OSU, "hardware", "hardware"),
        (perftest("mlx5_0"), None, "hardware"),
        (perftest("mlx5_0"), "modelled", "modelled"),
        (perftest("ionic_0"), None, "hardware"),
        (perftest("siw_eth0"), None, "software"),
        (perftest("mine", link="IB"), None, "hardware"),
        (perftest("rxe0"), "hardware", "software"),
    ],
)
def test_fidelity_is_never_overstated(imported, content, vouched, fidelity):
    (record,) = imported(content, flags=["--fidelity", vouched] if vouched else [])
    assert record["fidelity"] == fidelity


def test_files_are_repetitions_unless_a_setting_parts_them(imported):
    stored = imported(*(perftest("mlx5_0", inline=limit) for limit in (220, 0, 96)))
    assert [(r["params"].get("inline"), r["repetition"]) for r in stored] == [
        (None, 0),
        (0, 0),
        (None, 1),
    ]
    (record,) = imported(OSU, flags=["--set", "host=007", "--set", "ranks=2"])
    assert record["params"] == {"size": 8, "host": "007", "ranks": 2}
    assert "contradicts" in imported.refusal(OSU, flags=["--set", "size=9"])


def test_newer_osu_has_tails_and_validation(imported):
    good, bad = imported(
        "# OSU MPI Allreduce Latency Test v7.3\n# Datatype: MPI_INT.\n"
        "# Size   Avg Latency(us)  Iterations  P99 Tail Lat(us)  Validation\n"
        "4  2.00  1000  3.00  Pass\n1 more process has sent help\n8  2.00  1000  3.00  Fail\n"
    )
    assert (good["benchmark"], good["checks"]) == ("osu/allreduce_latency", {"validation": True})
    assert good["values"] == pytest.approx({"latency_mean": 2e-6, "latency_p99": 3e-6})
    assert (bad["status"], bad["checks"]) == ("failed", {"validation": False})


def test_newer_nccl_names_its_collective_and_counts_wrong_values(imported):
    stored = imported(
        "# Collective test starting: all_gather_perf_mpi\n# nThread 1 nGpus 1\n"
        "#  Rank  0 Group  0 Pid 1 on a device  0\n#  Rank  1 Group  0 Pid 1 on b device  0\n"
        "a:1:1 [0] NCCL INFO Using network IB\n"
        "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
        "1024 128 float none -1 2.0 0.51 0.26 0 2.0 0.51 0.26 7\n"
        "# Out of bounds values : 1 FAILED\n"
    )
    assert [record["status"] for record in stored] == ["ok", "failed"]
    assert (stored[0]["params"]["collective"], stored[0]["fidelity"]) == ("all_gather", "hardware")
    assert stored[0]["checks"] == {"validation": True}


def test_an_nccl_table_without_its_sizes_is_refused(imported):
    table = "# size% time algbw busbw\n8 35.2 0.00 0.00\n# Out of bounds values : 0 OK\n"
    assert "does not begin with the column size" in imported.refusal("# nThread 1\n" + table)


def test_google_benchmark_with_aggregates_only(imported):
    common = {"run_name": "Sort/NaN/size:64/threads:2", "run_type": "aggregate", "time_unit": "ms"}
    entries = [
        common | {"name": "x", "aggregate_name": name, "real_time": time, "cpu_time": time}
        for name, time in (("mean", 9), ("median", 2), ("stddev", 1))
    ]
    (record,) = imported(json.dumps({"context": {}, "benchmarks": entries}))
    assert (record["benchmark"], record["params"]) == (
        "gbench/Sort/NaN",
        {"size": 64, "threads": 2},
    )
    assert record["values"]["real_time"] == pytest.approx(2e-3)


def test_a_rival_that_we_do_not_list_is_imported_and_drawn(imported, tmp_path):
    rows = "benchmark,index,workload,metric,value,unit\nxstore/ycsb,Sherman,{},throughput,2,Mop/s\n"
    (stored,) = imported(rows.format("a"))
    assert stored["params"]["index"] == "Sherman"
    imported.append(rows.format("c"))
    hetbench("plot", imported.run, "--out", tmp_path / "figures", "--format=svg")
    assert "index=Sherman" in (tmp_path / "figures/xstore-ycsb-workload.svg").read_text()
    imported.start([rows.format("zipf_ish").replace("workload", "distribution")], (), 2)
    assert "distribution: unknown value" in imported.done.stderr
