"""DrTM's real RTM instructions, as far as a CPU without RTM can run them."""

import os
import platform
import shutil

import pytest

from tests.support.program import BRIEF, HETBENCH, call, records, values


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
