import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from tests.support.clusters import cluster_file
from tests.support.program import (
    BRIEF,
    BUILD,
    FAULTY,
    ROOT,
    call,
    faulty,
    hetbench,
    manifest,
    measure,
    records,
    validate,
)


def test_real_output_meets_the_schemas_and_names_its_provenance(real_run):
    described = manifest(real_run)
    stored = records(real_run)
    validate("findings", [json.loads((real_run / "findings.json").read_text())])
    assert len(stored) == 2 * len(described["plan"]["cases"])
    assert {record["benchmark"] for record in stored} == set(described["benchmarks"])
    assert described["command"][1:3] == ["run", min(described["benchmarks"])]
    assert described["build"]["flags"]
    for record in stored:
        assert record["status"] == "ok"
        assert record["build"] == described["build"]["commit"]
        assert record["ranks"][0]["host"] == described["hosts"][0]["host"]
        if record["benchmark"].startswith("rdma/"):
            assert (record["backends"], record["fidelity"]) == ({"fabric": "shm"}, "software")


def test_one_way_is_half_a_ping_pong_and_absent_for_reads(real_run):
    for record in records(real_run):
        if record["benchmark"] != "rdma/latency":
            continue
        values = {name: metric["value"] for name, metric in record["metrics"].items()}
        if record["params"]["verb"] == "write":
            assert values["one_way_mean"] == pytest.approx(values["round_trip_mean"] / 2)
        else:
            assert "one_way_mean" not in values


def test_six_interleaved_repetitions_in_fresh_processes_shared_by_a_set_up(run):
    faulty(run, "point=1..4", "seed=1", flags=())
    stored = records(run)
    assert [record["repetition"] for record in stored] == sorted(list(range(6)) * 3)
    processes = {(record["repetition"], record["ranks"][0]["pid"]) for record in stored}
    assert len(processes) == len({pid for _, pid in processes}) == 6
    assert stored[0]["metrics"]["rate"]["value"] == 21
    assert stored[0]["fidelity"] == "software"


def test_ranks_keep_to_the_allowed_cpus_and_say_when_they_share_one(run):
    cpu = max(os.sched_getaffinity(0))
    arguments = ["rdma/latency", *BRIEF, "--set=verb=read,send", "--repetitions=1", "--out", run]
    shown = hetbench("run", *arguments, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    for record in records(run):
        assert [rank["cores"] for rank in record["ranks"]] == [[cpu], [cpu]]
        # On a busy machine, other work may take the core from a rank that has it alone.
        lost = "lost_core" in record["ranks"][0].get("details", {})
        assert record["oversubscribed"] == (record["params"]["verb"] == "send" or lost)
    marked = sum(record["oversubscribed"] for record in records(run))
    assert shown.stdout.count(", oversubscribed") == marked


def test_a_users_program_records_its_own_build(run):
    faulty(run)
    build = manifest(run)["build"]
    assert build["program"] == "hetbench_faulty"
    assert "-DTHIS_PROGRAM_ONLY" in build["flags"].split()
    assert "-DTHIS_PROGRAM_ONLY" not in build["library_flags"]
    (record,) = records(run)
    assert record["program"] == build["fingerprint"]
    assert record["build"] == f"{build['commit']}+{build['fingerprint'][:8]}"


def test_two_versions_of_a_program_differ_in_build(tmp_path, run):
    faulty(run)
    rebuilt = shutil.copy(FAULTY, tmp_path / "rebuilt")
    with rebuilt.open("ab") as program:
        program.write(b"another version")
    resumed = call(rebuilt, "run", "--resume", "--repetitions=2", "--out", run)
    assert "the run began with build" in resumed.stderr
    assert len({record["build"] for record in records(run)}) == 2


def test_a_modelled_link_is_marked(run):
    hetbench(
        "run", "rdma/latency", *BRIEF, "--set=link_latency=20us", "--repetitions=1", "--out", run
    )
    (record,) = records(run)
    assert record["fidelity"] == "modelled"
    assert record["metrics"]["round_trip_p50"]["value"] > 39e-6


def test_a_back_end_asked_for_by_name_is_skipped_and_never_replaced(run):
    arguments = ["rdma/rpc", "--set=adapter=no_such_0", "--repetitions=1", "--out", run]
    shown = hetbench("run", *arguments, status=1)
    (record,) = records(run)
    assert record["status"] == "skipped"
    assert record["reason"] in shown.stdout


def test_the_default_directory_is_new_each_time(tmp_path):
    for _ in range(2):
        call(FAULTY, "run", "test/*", "--repetitions=1", cwd=tmp_path)
    assert [len(records(run)) for run in (tmp_path / "results/runs").iterdir()] == [1, 1]


def test_a_dry_run_estimates_and_writes_nothing(tmp_path):
    shown = hetbench(
        "run", "rdma/rpc", "--set=depth=1..8", "--set=duration=5s", "--dry-run", cwd=tmp_path
    )
    assert shown.stdout.count("rdma/rpc ") == 4
    assert "Records to measure: 24. Estimated time: 2 min" in shown.stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu quick", "did you mean 'run'"),
        ("run qiuck", "did you mean 'quick'"),
        ("run latency", "/latency'"),
        ("run quick size=8", "--set size=8"),
        ("run quick --set sizee=8", "did you mean 'size'"),
        ("run quick --set fabric=verb", "did you mean 'verbs'"),
        ("run quick --set size", "KEY=VALUE"),
        ("run quick --set size=8 --set size=9", "given twice"),
        ("run quick --repetitions 0", "1 to 1000"),
        ("run quick --frobnicate", "--frobnicate"),
        ("run quick --resume", "add --out"),
        ("run quick --out /proc/none", "cannot create"),
        ("run memory/bandwidth --set footprint=4TiB", "of memory"),
        (
            "run rdma --set seed=1..1G --set size=8..1MiB --set inline=1..512 --set depth=1,2",
            "limit",
        ),
        ("run", "name what to run"),
        ("list nothing*", "unknown benchmark"),
        ("show .", "is not a run"),
        ("export . --format cvs", "did you mean 'csv'"),
    ],
)
def test_bad_usage_exits_2_before_any_work(tmp_path, arguments, message):
    refused = hetbench(*arguments.split(), status=2, cwd=tmp_path)
    assert message in refused.stderr
    assert refused.stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_progress_is_lines_in_a_log_and_a_bar_on_a_terminal(tmp_path):
    log = faulty(tmp_path / "a", "point=1,2").stderr
    assert len(re.findall(r"^\[\d/2, \d+ s left\] test/faulty .*: ok$", log, re.MULTILINE)) == 2
    assert "\x1b" not in log

    reader, terminal = pty.openpty()
    command = [FAULTY, "run", "test/faulty", "--set=duration=0.12", "--out", tmp_path / "b"]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    drawn = os.read(reader, 65536).decode()
    assert re.search(r"\r\[#+ +\] 3/6, \d+ s left", drawn)
    assert re.search(r"estimated time: \d+ s\r\n", drawn)
    assert drawn.count("\n") == 2


def test_probe_agrees_with_the_system():
    probe = json.loads(hetbench("probe", "--json").stdout)
    assert probe["host"] == os.uname().nodename
    assert set(probe["cpu"]["allowed"]) == os.sched_getaffinity(0)
    assert probe["memory"]["total"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    text = hetbench("probe").stdout
    assert probe["cpu"]["model"] in text
    assert all(advice["remedy"] in text for advice in probe["advice"])


def test_list_has_what_a_run_stores(real_run):
    listed = json.loads(hetbench("list", "--json").stdout)["benchmarks"]
    stored = manifest(real_run)["benchmarks"]
    assert {entry["name"]: entry for entry in listed if entry["name"] in stored} == stored
    assert "quick" in hetbench("list").stdout
    assert "queue_pairs" in hetbench("list", "rdma/b*").stdout


def test_the_reference_manual_is_current():
    manual = (ROOT / "docs/reference/benchmarks.md").read_text()
    assert manual.endswith(hetbench("list", "--markdown").stdout), (
        "see docs/guides/adding-a-benchmark.md"
    )


def test_the_example_benchmark_gets_the_whole_harness(run):
    program = BUILD / "examples/example_own_benchmark"
    call(
        program, "run", "example/sort", *BRIEF, "--set=keys=10,100", "--repetitions=1", "--out", run
    )
    assert [record["checks"] for record in records(run)] == [{"sorted": True}] * 2
    assert "sort_mean" in hetbench("show", run).stdout


def test_a_library_in_the_current_folder_is_not_loaded(tmp_path):
    (tmp_path / "libhwloc.so.15").write_text("not a library")
    assert hetbench("list", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("each", "benchmark"), [("gpu", "gpu/launch"), ("adapter", "rdma/rpc"), ("pair", "rdma/rpc")]
)
def test_a_dry_run_starts_no_launcher(tmp_path, run, each, benchmark):
    launcher = tmp_path / "launcher"
    launcher.write_text('#!/bin/sh\ntouch "$0.started"\n')
    launcher.chmod(0o755)
    cluster = cluster_file(tmp_path, hosts="n[1-3]", command=str(launcher))
    flags = ["--dry-run", "--cluster", cluster, "--each", each, "--out", run]
    shown = hetbench("run", benchmark, *flags).stdout
    assert "host=n3" in shown
    assert (f"counts one {each} in each" in shown) == (each != "pair")
    assert not (tmp_path / "launcher.started").exists()
    assert not run.exists()


def test_no_coarse_percentile_is_shown_first_or_unmarked(run):
    settings = ["--set=fabric=shm", "--set=verb=read", "--set=size=8"]
    hetbench("run", "rdma/latency", *BRIEF, *settings, "--repetitions=1", "--out", run)
    (record,) = records(run)
    for step, first in ((None, "round_trip_p50"), (1e-8, "round_trip_mean")):
        for metric in record["metrics"].values():
            metric.pop("step", None)
        record["metrics"]["round_trip_p50"] |= {"value": 2e-8} | ({"step": step} if step else {})
        (run / "records.jsonl").write_text(json.dumps(record) + "\n")
        shown = hetbench("run", "--resume", "--out", run).stdout
        assert re.search(r"round_trip_\w+", shown).group() == first
        assert ("~20.0 ns" in shown) == bool(step)
        assert ("Best mean round trip" in shown) == bool(step)
        (entry,) = json.loads(hetbench("export", run, "--format=gbench").stdout)["benchmarks"]
        assert entry["real_time"] == pytest.approx(record["metrics"][first]["value"] * 1e9)


def test_a_case_too_large_for_the_memory_is_refused_with_what_to_lower():
    settings = ["--set=workload=d", "--set=room=4e9", "--set=value_size=64KiB"]
    refusal = hetbench("run", "xstore/ycsb", *settings, "--dry-run", status=2).stderr
    assert refusal.rstrip().endswith("lower room (now 4G) or value_size (now 64KiB)")


def test_a_case_without_deletes_has_the_parameters_of_stored_ones(run):
    (record,) = measure(run, "xstore/ycsb", "records=1000")
    assert "deleteproportion" not in record["params"]


def test_more_adapters_than_roles_are_refused():
    refusal = hetbench("run", "rdma/latency", "--set=adapter=a/b/c", "--dry-run", status=2).stderr
    assert "names adapters for 3 roles, and there are 2" in refusal
    hetbench("run", "rdma/*", "--set=adapter=a/b", "--set=fabric=verbs", "--dry-run")


def test_on_shm_datagrams_have_an_mtu_and_connections_have_none(run):
    settings = ["fabric=shm", "verb=send", "transport=rc,ud", "mtu=256"]
    found = {r["params"].get("transport"): r for r in measure(run, "rdma/latency", *settings)}
    assert found["ud"]["status"] == "ok"
    assert found["ud"]["ranks"][0]["details"]["mtu"] == "256"
    assert found[None]["status"] == "skipped"
    assert "has no mtu" in found[None]["reason"]
