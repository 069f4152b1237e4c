"""Against a real one-node Slurm, in a network namespace that has only loopback."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.clusters import MPI_ENVIRONMENT, cluster_file
from tests.support.program import BRIEF, FAULTY, HETBENCH, ROOT, call, manifest, records, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def slurm():
    """Calls a program where that Slurm can be reached."""
    if os.geteuid() != 0 or not shutil.which("slurmctld"):
        pytest.skip("it takes root and slurmctld")
    with tempfile.TemporaryDirectory() as folder:
        isolate = ["unshare", "--net", "--uts", ROOT / "tests/lab/one-node-slurm", folder]
        with subprocess.Popen(isolate, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemons:
            assert daemons.stdout.readline() == b"ready\n"
            enter = ["nsenter", "--target", daemons.pid, "--net", "--uts"]
            environment = (
                os.environ | MPI_ENVIRONMENT | {"SLURM_CONF": str(Path(folder, "slurm.conf"))}
            )
            yield lambda *words, **options: call(*enter, *words, env=environment, **options)


def test_srun_gets_an_allocation_by_itself_and_inside_one_needs_no_file(slurm, tmp_path):
    arguments = ["run", "rdma/latency", *BRIEF, "--set=verb=write", "--repetitions=2", "--out"]
    cluster = cluster_file(tmp_path, "srun", partition="lab")
    slurm(HETBENCH, *arguments, tmp_path / "outside", "--cluster", cluster)
    slurm("salloc", "--exclusive", HETBENCH, *arguments, tmp_path / "inside")
    for run in (tmp_path / "outside", tmp_path / "inside"):
        assert manifest(run)["launcher"] == "srun"
        assert [r["status"] for r in records(run)] == ["ok"] * 2
        for record in records(run):
            assert len({core for rank in record["ranks"] for core in rank["cores"]}) == 2
    assert "Locked memory" in slurm("salloc", "--exclusive", HETBENCH, "probe", "--cluster").stdout


def test_a_wrong_mpi_type_is_an_error(slurm, tmp_path):
    cluster = cluster_file(tmp_path, "srun", launcher_args=["--mpi=none"])
    assert "localhost" in slurm(HETBENCH, "probe", "--cluster", cluster, status=1).stderr


def test_submit_waits_for_the_status_and_keeps_text_as_text(slurm, tmp_path):
    run = tmp_path / "it's 100%j $(touch oops)"
    label = '"; touch oops; `touch oops`'
    flags = ["--submit", "--wait", "--cluster", cluster_file(tmp_path, "srun"), "--repetitions=1"]
    sets = [f"--set=label={label}", "--set=fault=none,throw"]
    slurm(FAULTY, "run", "test/faulty", *sets, *flags, "--out", run, status=1, cwd=tmp_path)
    assert sorted(record["status"] for record in records(run)) == ["failed", "ok"]
    assert records(run)[0]["params"]["label"] == label
    assert not list(tmp_path.rglob("oops"))
    slurm(FAULTY, "run", "test/faulty", *flags, "--out", tmp_path / "good")
    slurm(FAULTY, "run", "test/faulty", *flags, "--out", tmp_path / "good", status=2)


def test_a_job_warned_of_its_time_limit_queues_itself_again_and_completes(slurm, tmp_path):
    run = tmp_path / "run"
    sets = ["--set=point=1..16", "--set=duration=1s", "--repetitions=1"]
    flags = ["--submit", "--wait", "--cluster", cluster_file(tmp_path, "srun", time="10")]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(slurm, FAULTY, "run", "test/faulty", *sets, *flags, "--out", run)
        stored = run / "records.jsonl"
        wait_until(lambda: stored.exists() and stored.stat().st_size)
        # What Slurm does a minute before the limit.
        slurm("scancel", "--batch", "--signal=USR1", "--name=hetbench")
        waiting.result()
    assert sorted(record["params"]["point"] for record in records(run)) == [1, 2, 4, 8, 16]
    assert len(manifest(run)["resumes"]) == 1
    assert "interrupted" in next(run.glob("slurm-*.log")).read_text()
