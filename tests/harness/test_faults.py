import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.program import (
    FAULTY,
    HETBENCH,
    call,
    faulty,
    hetbench,
    is_running,
    manifest,
    records,
    wait_until,
)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crash", "rank 1 was killed by signal 6"),
        ("exit", "rank 1 exited with status 3"),
        ("stop", "rank 1 is stopped"),
        ("strand", "rank 1 is stopped"),
        ("hang", "rank 1 hung"),
        ("flood", "rank 1 hung"),
        ("leave", "rank 1 finished while another rank waits for it"),
        ("throw", "rank 1: plain"),
        ("thread", "rank 1: in a thread"),
        ("wrong", "rank 1: the check right failed"),
        ("nan", "rank 1: rate came out as nan"),
    ],
)
def test_a_fault_fails_its_case_with_rank_and_cause_and_the_run_goes_on(run, fault, reason):
    shown = faulty(run, f"fault={fault},none", "point=1,2", "timeout=1.5s", status=1)
    stored = records(run)
    assert sorted(record["status"] for record in stored) == ["failed", "failed", "ok", "ok"]
    failed = next(record for record in stored if record["status"] == "failed")
    assert failed["reason"].startswith(reason)
    assert "rank 0" not in failed["reason"]
    assert reason in shown.stdout
    log = (run / failed["ranks"][1]["log"]).read_text()
    assert ("noise" if fault == "flood" else f"about to {fault}") in log
    assert len(log) < 2**21
    assert not any(is_running(rank["pid"]) for record in stored for rank in record["ranks"])


def test_a_set_up_that_skips_or_fails_takes_only_its_own_cases(run):
    faulty(run, "setup=fine,skip,throw", "point=1,2", status=1)
    outcomes = {(r["params"]["setup"], r["status"], r.get("reason")) for r in records(run)}
    assert outcomes == {
        ("fine", "ok", None),
        ("skip", "skipped", "no widget; buy one"),
        ("throw", "failed", "rank 1: bad set-up"),
    }


def test_a_rank_that_fails_on_its_way_out_fails_the_run(run):
    assert "rank 1 exited with status 4" in faulty(run, "fault=late", status=1).stderr


def test_skips_beside_a_measurement_are_no_failure(run):
    faulty(run, "setup=fine,skip", status=0)
    assert len(records(run)) == 2


def start_real_run(run, *settings):
    sets = [f"--set={setting}" for setting in ("fabric=shm", "verb=write", "warmup=0", *settings)]
    command = [HETBENCH, "run", "rdma/latency", *sets, "--repetitions=1", "--out", run]
    harness = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    stored = run / "records.jsonl"
    wait_until(lambda: stored.exists() and stored.read_text().count("\n") >= 1)
    return harness


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_harness_leaves_nothing_and_resume_completes_the_run(run, how):
    shared_before = set(Path("/dev/shm").iterdir())
    harness = start_real_run(run, "size=8..64", "duration=0.4s")
    ranks = [rank["pid"] for rank in records(run)[0]["ranks"]]
    assert all(is_running(pid) for pid in ranks)
    harness.send_signal(how)
    assert harness.wait(30) == -how
    wait_until(lambda: not any(is_running(pid) for pid in ranks))
    assert set(Path("/dev/shm").iterdir()) <= shared_before

    finished = records(run)
    assert 1 <= len(finished) < 4
    with (run / "records.jsonl").open("a") as file:
        file.write('{"format": 1, "benchmark": "rdma/lat')
    shown = hetbench("show", run)
    assert "torn" in shown.stderr
    assert "incomplete" in shown.stdout
    hetbench("run", "--resume", "--out", run)
    assert records(run)[: len(finished)] == finished
    assert sorted(record["params"]["size"] for record in records(run)) == [8, 16, 32, 64]
    assert len(manifest(run)["resumes"]) == 1


@pytest.mark.parametrize(
    ("how", "reason"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "is stopped")]
)
def test_a_real_rank_struck_in_mid_ping_pong_is_named(run, how, reason):
    harness = start_real_run(run, "size=8..32", "duration=0.5s", "timeout=3s")
    os.kill(records(run)[0]["ranks"][1]["pid"], how)
    assert harness.wait(60) == 1
    (failed,) = [record for record in records(run) if record["status"] != "ok"]
    assert failed["reason"].startswith("rank 1")
    assert reason in failed["reason"]


def test_two_runs_cannot_share_a_directory(run):
    harness = start_real_run(run, "size=8..4KiB", "duration=0.3s")
    try:
        for arguments in (["rdma/rpc"], ["--resume"]):
            assert "another hetbench" in hetbench("run", *arguments, "--out", run, status=2).stderr
    finally:
        harness.kill()
        harness.wait()


def test_an_existing_run_is_never_overwritten(run):
    faulty(run)
    before = {file: file.read_bytes() for file in run.iterdir()}
    assert "--resume" in faulty(run, status=2).stderr
    assert {file: file.read_bytes() for file in run.iterdir()} == before
    (run / "run.json").unlink()
    assert "already exists" in faulty(run, status=2).stderr


def test_a_full_disk_is_an_error_that_leaves_whole_records(run):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    refused = faulty(run, flags=["--repetitions=50"], status=1, preexec_fn=limit_files)
    assert "cannot write" in refused.stderr
    assert 0 < len(records(run)) < 50
    call(FAULTY, "run", "--resume", "--out", run)
    assert [record["repetition"] for record in records(run)] == list(range(50))
    with Path("/dev/full").open("w") as full:
        assert "No space" in hetbench("export", run, "--format=csv", status=1, stdout=full).stderr
