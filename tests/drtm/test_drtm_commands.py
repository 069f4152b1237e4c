"""DrTM's long soak, and its real RTM instructions as far as a CPU without RTM can run them."""

import os
import platform
import shutil

import pytest

from tests.support.program import BRIEF, BUILD, HETBENCH, call, records, values


@pytest.mark.slow
@pytest.mark.parametrize("case", ["drtm_shm", "drtm_hostile", "occ_shm", "occ_hostile"])
def test_ten_minutes_of_faults_lose_nothing(case):
    env = {"HETBENCH_SOAK_SECONDS": "150", **os.environ}
    only = f"--gtest_filter=Drtm/DrtmSoak.*/{case}"
    limit = float(env["HETBENCH_SOAK_SECONDS"]) + 240
    done = call(BUILD / "tests/test_drtm", only, env=env, timeout=limit)
    assert "[  PASSED  ] 1 test." in done.stdout


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs xbegin")
@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_under_valgrind_every_region_aborts_and_the_fallback_commits(tmp_path):
    valgrind = ["-q", "--tool=none", "--trace-children=yes", "--fair-sched=yes", HETBENCH]
    settings = ["htm=rtm", "ranks=2", "accounts=200", "remote=0.3", "history=true", "fabric=shm"]
    run = ["run", "drtm/smallbank", *BRIEF, *(f"--set={each}" for each in settings)]
    assuming = os.environ | {"HETBENCH_ASSUME_RTM": "1"}
    call("valgrind", *valgrind, *run, "--repetitions=1", "--out", tmp_path / "r", env=assuming)
    (record,) = records(tmp_path / "r")
    assert (record["backends"]["htm"], record["fidelity"]) == ("rtm", "software")
    assert record["checks"] == {"consistent": True, "serializable": True}
    assert values(record)["capacity_abort_rate"] == 1
    # Not 1, since a balance only reads, and so opens no region.
    assert values(record)["fallback_rate"] > 0.5
