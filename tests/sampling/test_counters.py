"""`run --counters`, with imitations of the tools on PATH."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.clusters import MPI_ENVIRONMENT, cluster_file, require_namespaces
from tests.support.program import (
    BRIEF,
    HETBENCH,
    ROOT,
    faulty,
    hetbench,
    is_running,
    manifest,
    records,
    wait_until,
)

PCM = ["pcm-pcie", "pcm-iio", "pcm-memory"]
ONE_HOST = {
    "ddio_write_hit_rate": 0.5,
    "ddio_read_hit_rate": 0.75,
    "pcie_partial_write_share": 0.25,
    "pcie_line_writes": 2000,
    "pcie_partial_writes": 500,
    "pcie_line_reads": 1000,
    "mmio_writes": 100,
    "dma_write_traffic": 4000,
    "dma_read_traffic": 200,
    "mmio_write_traffic": 64,
    "mmio_read_traffic": 4,
    "dram_read_traffic": 100e6,
    "dram_write_traffic": 50e6,
    "pmem_read_traffic": 2e6,
    "pmem_write_traffic": 8e6,
    "pmem_read_amplification": 3,
    "pmem_write_amplification": 4,
    "pmem_reads_per_write": 0.5,
    "rejected_counts": 0,
}
# It runs for its duration by the clock, so its timed part holds whole samples on busy cores too.
SMALL = ["pmem/latency", "--set=path=dram", "--set=footprint=64KiB", "--repetitions=1"]


class Tools:
    def __init__(self, folder):
        self.folder, self.bin, self.run = folder, folder / "bin", folder / "run"
        self.bin.mkdir()
        for name in (*PCM, "ipmctl"):
            (self.bin / name).symlink_to(ROOT / "tests/sampling/fake-counting-tool")

    def give_habit(self, tool, habit):
        (self.folder / tool).write_text(habit)

    def events(self, kind):
        """Each as tool, process, host and CPUs."""
        log = self.folder / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [line.split()[1:] for line in lines if line.startswith(kind)]

    def are_gone(self):
        return not any(is_running(event[1]) for event in self.events("started"))

    def measure(self, *flags, duration="2s"):
        hetbench("run", *SMALL, f"--set=duration={duration}", *flags, "--out", self.run)
        (record,) = records(self.run)
        assert record["status"] == "ok"
        assert self.are_gone()
        return counted(record), " ".join(record.get("notes", []))


@pytest.fixture
def tools(tmp_path, monkeypatch):
    made = Tools(tmp_path)
    monkeypatch.setenv("PATH", f"{made.bin}:{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_TOOLS", str(tmp_path))
    return made


def counted(holder):
    return {name: m["value"] for name, m in holder["metrics"].items() if name in ONE_HOST}


def test_every_tool_is_sampled_once_on_a_host_and_shown(tools):
    sets = ["--set=verb=write", "--set=size=64", "--set=duration=2s", "--repetitions=1"]
    done = hetbench("run", "--counters", "rdma/bandwidth", *sets, "--out", tools.run)
    (record,) = records(tools.run)
    assert counted(record) == pytest.approx(ONE_HOST)
    assert [counted(rank) for rank in record["ranks"]] == [counted(record), {}]
    assert [event[0] for event in tools.events("started")] == PCM
    for tool in PCM:
        assert record["ranks"][0]["details"][f"{tool}_version"] == "(2023-02-24 ID=abc1234)"
    assert tools.events("cleaned") == tools.events("started")
    assert "rdma/bandwidth counters" in done.stdout
    assert "pmem_write_amplification" in done.stdout
    assert "mmio_writes" not in done.stdout
    assert "mmio_writes" in hetbench("show", tools.run, "--all").stdout
    exported = hetbench("export", tools.run, "--format=csv").stdout
    assert "pmem_write_amplification,4,1,neither" in exported


@pytest.mark.parametrize(
    "case",
    [
        "rdma/latency verb=read size=64",
        "rdma/rpc depth=1",
        "rdma/incast size=4KiB",
        "rdma/registration size=4KiB",
        "memory/bandwidth kernel=read footprint=1MiB",
    ],
)
def test_benchmarks_mark_their_timed_part(tools, case):
    name, *sets = case.split()
    flags = [f"--set={setting}" for setting in (*sets, "duration=1ms", "warmup=100ms")]
    hetbench("run", name, *flags, "--counters=pcm-iio", "--repetitions=1", "--out", tools.run)
    for record in records(tools.run):
        assert "too short" in str(record.get("notes")) or counted(record)


def test_samples_of_the_warm_up_do_not_count_and_the_tools_keep_off_the_measured_cpu(tools):
    tools.give_habit("pcm-memory", "settles")
    counts, notes = tools.measure("--counters=pcm-memory", "--set=warmup=1s", duration="1s")
    assert counts["dram_read_traffic"] == pytest.approx(100e6)
    assert "ddio_write_hit_rate" not in counts
    (core,) = records(tools.run)[0]["ranks"][0]["cores"]
    shared = str(core) in tools.events("started")[0][3].split(",")
    assert shared == (len(os.sched_getaffinity(0)) == 1) == ("shared CPUs" in notes)


def test_a_short_timed_part_names_the_duration_to_use(tools):
    counts, notes = tools.measure("--counters=pcm-iio", duration="1ms")
    assert counts == {}
    assert "pcm-iio: the timed part was too short for a whole sample; set duration=3s" in notes


def test_start_up_is_outside_the_timeout(tools):
    tools.give_habit("pcm-memory", "slow")
    counts, _ = tools.measure("--counters=pcm-memory", "--set=timeout=2.4s", duration="900ms")
    assert counts["dram_read_traffic"] == pytest.approx(100e6)


def test_an_old_pcm_pcie_gives_the_same_rates(tools):
    tools.give_habit("pcm-pcie", "old")
    counts, _ = tools.measure("--counters=pcm-pcie")
    assert counts["pcie_line_writes"] == pytest.approx(ONE_HOST["pcie_line_writes"])
    assert records(tools.run)[0]["ranks"][0]["details"]["pcm-pcie_version"] == "not stated"


def test_impossible_counts_are_left_out_and_counted(tools):
    tools.give_habit("pcm-pcie", "wraps")
    counts, notes = tools.measure("--counters=pcm-pcie", duration="2.6s")
    assert counts["pcie_line_reads"] == pytest.approx(1000)
    assert counts["rejected_counts"] > 0
    assert "impossible" in notes


@pytest.mark.parametrize(
    ("tool", "habit", "words", "kept"),
    [
        ("pcm-pcie", "refuses", "status 1 (PCM Error: can't open MSR handle for core 0)", "dram"),
        ("pcm-pcie", "garbles", "printed what cannot be read", "dram"),
        ("pcm-pcie", "floods", "printed samples much faster than every 1 s", "dram"),
        ("pcm-memory", "cxl", "run it alone, with --counters=pcm-memory", "ddio"),
        ("pcm-memory", "dies", "pcm-pcie: it lost its counters when pcm-memory ended", None),
        pytest.param("pcm-pcie", "mute", "no sample within 15 s", "dram", marks=pytest.mark.slow),
    ],
)
def test_a_tool_in_trouble_is_explained_and_gives_no_number(tools, tool, habit, words, kept):
    tools.give_habit(tool, habit)
    counts, notes = tools.measure("--counters=pcm-pcie,pcm-memory", "--set=warmup=600ms")
    assert words in notes
    assert {name[:4] for name in counts} & {"dram", "ddio"} == {kept} - {None}


def test_absent_tools(tools, monkeypatch):
    monkeypatch.setenv("PATH", str(tools.folder / "nothing"))
    counts, notes = tools.measure("--counters", duration="1ms")
    assert counts == {}
    assert notes.count("is not on PATH; install the package") == 4


def test_the_real_tools_where_they_must_refuse(tools, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/sbin:/usr/bin")
    if not shutil.which("pcm-pcie") or "GenuineIntel" in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs PCM, and a processor that it leaves alone")
    counts, notes = tools.measure("--counters", duration="1ms")
    assert counts == {}
    for name in PCM:
        assert f"No counters from {name}: it exited with status 1 (" in notes
    assert "No counters from ipmctl" in notes


@pytest.mark.parametrize("victim", ["harness", "rank", "sampler"])
def test_the_tools_clean_up_whoever_is_killed(tools, victim):
    command = [HETBENCH, "run", *SMALL, "--set=duration=30s", "--counters", "--out", tools.run]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as harness:
        try:
            wait_until(lambda: len(tools.events("started")) == len(PCM))
            pid = harness.pid
            for _ in range(["harness", "rank", "sampler"].index(victim)):
                pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
            os.kill(pid, signal.SIGKILL)
            wait_until(tools.are_gone, 10)
        finally:
            harness.kill()
    assert sorted(tools.events("cleaned")) == sorted(tools.events("started"))


@pytest.mark.slow
def test_a_tool_that_ignores_the_interrupt_is_killed(tools):
    tools.give_habit("pcm-pcie", "stubborn")
    tools.measure("--counters")
    assert [event[0] for event in tools.events("cleaned")] == PCM[1:]


def test_cases_share_the_tools_and_a_failure_starts_them_anew(tools):
    flags = ["--repetitions=1", "--counters=pcm-pcie"]
    faulty(tools.run, "point=1,2,3", flags=flags)
    assert len(tools.events("started")) == 1
    assert "marks no timed part" in records(tools.run)[0]["notes"][0]
    faulty(tools.folder / "failing", "point=1,2", "fault=crash", flags=flags, status=1)
    assert len(tools.events("started")) == 3
    wait_until(tools.are_gone, 10)


def test_resume_keeps_the_tools_and_compare_fails_nothing_by_them(tools):
    tools.measure("--counters=pcm-pcie")
    hetbench("run", "--resume", "--repetitions=2", "--out", tools.run)
    assert manifest(tools.run)["plan"]["counters"] == ["pcm-pcie"]
    assert ["mmio_writes" in counted(record) for record in records(tools.run)] == [True, True]
    refusal = hetbench("run", "--resume", "--counters", "--out", tools.run, status=2)
    assert "start a new run" in refusal.stderr

    def copy(name, factor):
        shutil.copytree(tools.run, tools.folder / name)
        stored = records(tools.run)
        for record in stored:
            del record["reference"]
            record["metrics"]["latency"]["value"] = 1e-9
            record["metrics"]["mmio_writes"]["value"] *= factor
            if factor != 1:
                del record["metrics"]["pcie_line_reads"]
        lines = "".join(json.dumps(record) + "\n" for record in stored)
        (tools.folder / name / "records.jsonl").write_text(lines)
        return tools.folder / name

    runs = copy("base", 1), copy("new", 3)
    rows = json.loads(hetbench("compare", *runs, "--strict", "--json").stdout)["rows"]
    assert {row["metric"]: row["ratio"] for row in rows}["mmio_writes"] == pytest.approx(3)
    assert "NEW lacks metrics of --counters" in hetbench("compare", *runs).stdout


def test_an_unknown_tool_is_refused(tools):
    done = hetbench("run", *SMALL, *BRIEF, "--counters=pcm-pci", "--out", tools.run, status=2)
    assert "did you mean 'pcm-pcie'" in done.stderr
    assert not tools.run.exists()


def test_a_submitted_job_is_given_the_tools(tools):
    (tools.bin / "sbatch").symlink_to(shutil.which("true"))
    cluster = cluster_file(tools.folder, "srun", nodes=1)
    flags = ["--counters=ipmctl", "--submit", "--cluster", cluster, "--out", tools.run]
    hetbench("run", *SMALL, *flags)
    assert "--counters=ipmctl" in (tools.run / "job.sh").read_text()


def test_each_host_counts_for_itself(tools, monkeypatch):
    require_namespaces()
    for name, value in (MPI_ENVIRONMENT | {"FAKE_HOSTS": str(tools.folder)}).items():
        monkeypatch.setenv(name, value)
    cluster = cluster_file(tools.folder, hosts=["calm", "busy"])
    flags = ["--counters=pcm-pcie", "--repetitions=1", "--cluster", cluster]
    faulty(tools.run, "duration=2s", flags=flags)
    (record,) = records(tools.run)
    rates = {rank["host"]: counted(rank)["ddio_write_hit_rate"] for rank in record["ranks"]}
    assert rates == pytest.approx({"calm": 0.5, "busy": 1})
    assert counted(record)["ddio_write_hit_rate"] == pytest.approx(0.95)
    assert counted(record)["pcie_line_writes"] == pytest.approx(20000)
    assert sorted(event[2] for event in tools.events("cleaned")) == ["busy", "calm"]
