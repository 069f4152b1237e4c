"""What the machine and the shell do to a run is either harmless or named."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.program import (
    BRIEF,
    BUILD,
    FAULTY,
    HETBENCH,
    call,
    faulty,
    hetbench,
    measure,
    records,
    values,
    wait_until,
)


def limited(which, value):
    return {"preexec_fn": lambda: resource.setrlimit(which, (value, value))}


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="no scheduler statistics")
def test_a_core_that_another_process_takes_marks_the_case(run):
    cpu = max(os.sched_getaffinity(0))
    on_that_cpu = {"preexec_fn": lambda: os.sched_setaffinity(0, {cpu})}
    arguments = ["rdma/latency", "--set=verb=read", "--set=size=8", "--repetitions=1", "--out", run]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"], **on_that_cpu) as intruder:
        try:
            shown = hetbench("run", *arguments, **on_that_cpu)
        finally:
            intruder.kill()
    (record,) = records(run)
    assert record["oversubscribed"]
    assert int(record["ranks"][0]["details"]["lost_core"].rstrip("%")) > 20
    assert "Other work took a core" in shown.stdout
    hetbench("run", "--rerun", "oversubscribed=true", "--out", run)
    assert records(run, "superseded.jsonl") == [record]


def test_a_rank_that_is_stopped_and_continued_marks_the_case(run):
    command = [FAULTY, "run", "test/faulty", "--set=duration=0.5s", "--set=point=1..8"]
    with subprocess.Popen([*command, "--repetitions=1", "--out", run]) as harness:
        stored = run / "records.jsonl"
        wait_until(lambda: stored.exists() and "\n" in stored.read_text())
        sleeper = records(run)[0]["ranks"][1]["pid"]
        # More than once, since one stop might fall between two timed parts.
        for _ in range(3):
            os.kill(sleeper, signal.SIGSTOP)
            time.sleep(0.05)
            os.kill(sleeper, signal.SIGCONT)
            time.sleep(0.05)
    assert harness.returncode == 0
    stopped = [r for r in records(run) if any("stopped" in note for note in r.get("notes", []))]
    assert stopped
    assert all(record["oversubscribed"] for record in stopped)
    assert records(run)[0] not in stopped


@pytest.mark.parametrize("benchmark", ["octopus/io", "pmem/remote_write"])
def test_ranks_that_take_turns_on_a_core_do_not_add_up_to_more_than_the_link(run, benchmark):
    cpu = max(os.sched_getaffinity(0))
    settings = [
        "ranks=9",
        "link_latency=1us",
        "link_bandwidth=100MB/s",
        "size=4KiB",
    ]
    settings += ["file_size=1MiB" if benchmark == "octopus/io" else "footprint=16MiB"]
    (record,) = measure(
        run, benchmark, *settings, preexec_fn=lambda: os.sched_setaffinity(0, {cpu})
    )
    assert 0 < values(record)["bandwidth"] <= 100e6


def test_octopus_runs_on_a_disk_at_any_size(run):
    (record,) = measure(run, "octopus/io", "file_size=5MB", f"path={BUILD}")
    assert record["status"] == "ok"


def test_closed_standard_descriptors_damage_no_record(run):
    faulty(run, "point=1,2", preexec_fn=lambda: os.closerange(0, 3))
    assert [record["status"] for record in records(run)] == ["ok", "ok"]


def test_a_reader_that_goes_away_costs_no_record(run):
    reading, writing = os.pipe()
    os.close(reading)
    command = [FAULTY, "run", "test/faulty", "--set=point=1..8", "--repetitions=2", "--out", run]
    subprocess.run(command, stdout=writing, stderr=writing, check=False, timeout=120)
    os.close(writing)
    assert len(records(run)) == 8
    assert (run / "findings.json").exists()


def test_too_few_descriptors_fail_only_the_case_that_needs_more(run):
    measure(run, "rdma/rpc", "ranks=2,32", status=1, **limited(resource.RLIMIT_NOFILE, 64))
    by_ranks = {record["params"]["ranks"]: record for record in records(run)}
    assert by_ranks[2]["status"] == "ok"
    assert "the limit on open files is 64, which `ulimit -n` raises" in by_ranks[32]["reason"]


def test_the_limit_on_file_size_is_named_for_shared_memory(run):
    limit = limited(resource.RLIMIT_FSIZE, 2**20)
    (record,) = measure(run, "rdma/bandwidth", "size=4MiB", status=1, **limit)
    assert "shared memory, is 1MiB, which `ulimit -f` raises" in record["reason"]


def test_the_limit_on_cpu_time_is_named(run):
    limit = limited(resource.RLIMIT_CPU, 1)
    faulty(run, "fault=spin", status=1, **limit)
    assert "CPU time is 1s, which `ulimit -t` raises" in records(run)[0]["reason"]


@pytest.mark.release_only
def test_a_thread_that_cannot_start_is_named_with_the_limits(run):
    def no_room_for_a_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (2**33, 2**33))
        resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))

    faulty(run, "fault=thread", status=1, preexec_fn=no_room_for_a_stack)
    reason = records(run)[0]["reason"]
    assert "cannot start a thread" in reason
    assert "address space is 4GiB, which `ulimit -v` raises" in reason


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        (("build", "commit"), "build.commit"),
        (("hosts", 0), "hosts[0]"),
        (("plan", "cases", 0, "timeout"), "plan.cases[0].timeout"),
        (("benchmarks", "test/faulty", "metrics", 0, "unit"), "test/faulty.metrics[0].unit"),
    ],
)
def test_damage_in_run_json_is_named_by_its_key(run, keys, place):
    faulty(run)
    document = json.loads((run / "run.json").read_text())
    part = document
    for key in keys[:-1]:
        part = part[key]
    part[keys[-1]] = None
    (run / "run.json").write_text(json.dumps(document))
    refusal = hetbench("show", run, status=2).stderr
    assert "run.json" in refusal
    assert f"{place} is damaged" in refusal
    assert "json.exception" not in refusal


def test_damaged_findings_do_not_hide_the_records(run):
    hetbench("run", "rdma/latency", *BRIEF, "--repetitions=1", "--out", run)
    (run / "findings.json").write_text('{"format": 1, "findings": [{"text"')
    shown = hetbench("show", run)
    assert "round_trip_mean" in shown.stdout
    assert "findings.json" in shown.stderr
    call(HETBENCH, "run", "--resume", "--out", run)
    assert "Findings" in hetbench("show", run).stdout
