"""`run --counters=perf` and `run --profile`, on a benchmark whose work is known."""

import os
import shlex
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.clusters import MPI_ENVIRONMENT, cluster_file, require_namespaces
from tests.support.program import (
    BRIEF,
    BUILD,
    call,
    hetbench,
    is_running,
    manifest,
    records,
    values,
    wait_until,
)

OBSERVED = BUILD / "tests/hetbench_observed"
ONCE = ["test/observed", *BRIEF, "--repetitions=1"]


def run(out, *flags, **options):
    return call(OBSERVED, "run", *ONCE, *flags, "--out", out, **options)


@pytest.fixture(scope="module")
def perf():
    trial = ["perf", "record", "--no-buildid-cache", "--no-bpf-event", "-o", "/dev/null", "true"]
    if (
        not shutil.which("perf")
        or subprocess.run(trial, capture_output=True, check=False).returncode
    ):
        pytest.skip("needs perf, and the right to use it")


@pytest.fixture(scope="module")
def profiled(perf, tmp_path_factory):
    out = tmp_path_factory.mktemp("profiled") / "a run"
    return out, run(out, "--profile", env=os.environ | {"HOME": str(out.parent)}).stdout


def test_counts_are_those_of_all_threads_in_the_timed_part_alone(tmp_path):
    done = run(tmp_path, "--counters=perf")
    (record,) = records(tmp_path)
    counted = values(record)
    # Each rank faults 2,000 times outside the timed part, and 50 times for each thread in it.
    assert 1 <= counted["page_faults_per_op"] < 3
    assert counted["context_switches_per_op"] >= 0.9
    of_ranks = [values(rank)["page_faults_per_op"] for rank in record["ranks"]]
    assert sum(of_ranks) == pytest.approx(counted["page_faults_per_op"])
    notes = [note for note in record.get("notes", []) if note.startswith("Not counted (cycles")]
    assert counted["cycles_per_op"] > 1e5 if "cycles_per_op" in counted else len(notes) == 1
    assert "page_faults_per_op" in done.stdout
    assert "whole samples" not in done.stderr


@pytest.mark.parametrize(
    "case",
    [
        ["htm/overhead", "--set=method=atomic", "--set=lines=1"],
        ["rdma/registration", "--set=fabric=shm", "--set=size=4KiB"],
        ["collective/bandwidth", "--set=library=fabric", "--set=fabric=shm", "--set=size=4KiB"],
    ],
    ids=lambda case: case[0],
)
def test_a_benchmark_that_times_operations_counts_them(case, tmp_path):
    hetbench("run", *case, *BRIEF, "--repetitions=1", "--counters=perf", "--out", tmp_path)
    (record,) = records(tmp_path)
    assert values(record)["cpu_time_per_op"] > 0


def test_a_commands_totals_are_shown(tmp_path):
    suite = tmp_path / "suite.toml"
    suite.write_text('[[command]]\nname = "my/true"\nrun = ["true"]\n')
    done = hetbench("run", suite, "--repetitions=1", "--counters=perf", "--out", tmp_path / "run")
    assert "page_faults" in done.stdout.partition("my/true counters")[2]


def test_a_benchmark_says_why_it_has_no_counts_for_each_operation(tmp_path):
    run(tmp_path, "--counters=perf", "--set=habit=uncounted,untimed")
    by_habit = {record["params"]["habit"]: record for record in records(tmp_path)}
    assert values(by_habit["uncounted"])["page_faults_per_second"] > 0
    assert "page_faults_per_op" not in values(by_habit["uncounted"])
    assert "counts no operations" in str(by_habit["uncounted"]["notes"])
    assert list(values(by_habit["untimed"])) == ["answer"]
    assert "marks no timed part" in str(by_habit["untimed"]["notes"])


def test_a_profile_has_the_timed_function_and_neither_loading_nor_warm_up(profiled):
    out, printed = profiled
    (record,) = records(out)
    files = [out / rank["profile"] for rank in record["ranks"]]
    assert sorted(files) == sorted((out / "profiles").iterdir())
    command = shlex.split(printed.partition("To read one: ")[2].splitlines()[0])
    assert command == ["perf", "report", "-i", str(files[0])]
    for file, threads in zip(files, (2, 1), strict=True):
        samples = call("perf", "script", "-i", file, "-F", "tid,ip,sym").stdout.splitlines()
        assert len({line.split()[0] for line in samples if "spin_while_timed" in line}) == threads
        assert not [line for line in samples if "_loading" in line or "_warming" in line]
    assert [path.name for path in out.parent.iterdir()] == [out.name]  # Nothing went to the home.


def test_profiled_records_are_kept_apart(profiled, tmp_path):
    out, _ = profiled
    assert records(out)[0]["backends"]["profiler"] == "perf"
    assert manifest(out)["plan"]["profile"]
    plain = tmp_path / "plain"
    assert "add --profile" in call(OBSERVED, "run", "--like", out, "--out", plain).stderr
    assert "profiler" not in records(plain)[0]["backends"]
    assert "incomparable" in hetbench("compare", plain, out, status=1).stdout
    refusal = call(OBSERVED, "run", "--resume", "--profile", "--out", plain, status=2)
    assert "--profile would change" in refusal.stderr


def test_a_rerun_is_profiled_too_and_overwrites_no_profile(profiled, tmp_path):
    out = shutil.copytree(profiled[0], tmp_path / "run")
    before = {path: path.read_bytes() for path in (out / "profiles").iterdir()}
    call(OBSERVED, "run", "--rerun", "status=ok", "--out", out)
    assert all(path.read_bytes() == content for path, content in before.items())
    (record,) = records(out)
    assert {out / rank["profile"] for rank in record["ranks"]}.isdisjoint(before)


def test_an_archive_leaves_the_profiles_out_and_says_so(profiled, tmp_path):
    done = hetbench("pack", profiled[0], "--out", tmp_path / "run.tar.gz")
    assert "profiles are left out" in done.stderr
    with tarfile.open(tmp_path / "run.tar.gz") as archive:
        assert not [name for name in archive.getnames() if name.endswith(".data")]


def test_without_a_timed_part_there_is_no_profile(perf, tmp_path):
    run(tmp_path, "--profile", "--set=habit=untimed")
    assert "No profile" in str(records(tmp_path)[0]["notes"])
    assert not list((tmp_path / "profiles").iterdir())


def test_a_perf_that_is_absent_or_refuses_stops_the_run_before_it_begins(tmp_path):
    env = os.environ | {"PATH": str(tmp_path)}
    assert "not on PATH" in run(tmp_path / "run", "--profile", env=env, status=2).stderr
    (tmp_path / "perf").write_text("#!/bin/sh\necho Error:\necho Access is limited.\nexit 255\n")
    (tmp_path / "perf").chmod(0o755)
    refusal = run(tmp_path / "run", "--profile", env=env, status=2).stderr
    assert "status 255 (Access is limited.)" in refusal
    assert "perf_event_paranoid" in refusal
    assert not (tmp_path / "run").exists()


def test_what_cannot_be_profiled_is_refused(tmp_path):
    assert "a run for each" in run(tmp_path, "--profile", "--counters", status=2).stderr
    suite = tmp_path / "suite.toml"
    metric = "metrics.n = { regex = '([0-9]+)', unit = '1' }"
    suite.write_text(f'[[command]]\nname = "own/echo"\nrun = ["echo", "1"]\n{metric}\n')
    refusal = hetbench("run", suite, "--profile", "--out", tmp_path / "run", status=2)
    assert "put `perf record` in the command" in refusal.stderr


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


@pytest.mark.parametrize("victim", ["harness", "rank", "perf"])
def test_no_perf_outlives_a_kill_and_no_broken_profile_is_kept(perf, tmp_path, victim):
    seconds = 1 if victim == "perf" else 60
    flags = [f"--set=duration={seconds}s", "--repetitions=1", "--profile", "--out", tmp_path]
    command = [OBSERVED, "run", "test/observed", *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as harness:
        try:
            wait_until(lambda: len(list(tmp_path.glob("profiles/*"))) == 2)
            ranks = children(harness.pid)
            perfs = [pid for rank in ranks for pid in children(rank)]
            assert len(perfs) == 2
            pid = {"harness": harness.pid, "rank": ranks[0], "perf": perfs[0]}[victim]
            os.kill(int(pid), signal.SIGKILL)
            harness.wait(60)
            wait_until(lambda: not any(map(is_running, perfs)), 10)
        finally:
            harness.kill()
    if victim != "harness":
        assert records(tmp_path)[0]["status"] == "failed"
        assert not list(tmp_path.glob("profiles/*"))


def test_each_host_of_a_cluster_profiles_its_ranks(perf, tmp_path):
    require_namespaces()
    cluster = cluster_file(tmp_path, hosts=["one", "two"])
    env = os.environ | MPI_ENVIRONMENT | {"FAKE_HOSTS": str(tmp_path)}
    run(tmp_path / "run", "--profile", "--cluster", cluster, env=env)
    for rank in records(tmp_path / "run")[0]["ranks"]:
        report = call("perf", "report", "--stdio", "-i", tmp_path / "run" / rank["profile"])
        assert "spin_while_timed" in report.stdout
