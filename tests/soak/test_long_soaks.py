"""The systems' soak tests at their full length, which is ten minutes for each system."""

import os

import pytest

from tests.support.program import BUILD, call

pytestmark = pytest.mark.slow


def soak(program, case, seconds):
    env = {"HETBENCH_SOAK_SECONDS": str(seconds), **os.environ}
    limit = float(env["HETBENCH_SOAK_SECONDS"]) + 240
    done = call(BUILD / "tests" / program, f"--gtest_filter={case}", env=env, timeout=limit)
    assert "[  PASSED  ] 1 test." in done.stdout


@pytest.mark.parametrize("case", ["drtm_shm", "drtm_hostile", "occ_shm", "occ_hostile"])
def test_drtm_loses_nothing(case):
    soak("test_drtm", f"Drtm/DrtmSoak.*/{case}", 150)


@pytest.mark.parametrize("fabric", ["shm", "hostile"])
def test_xstore_loses_nothing(fabric):
    soak("test_xstore", f"On/XStoreSoak.*/{fabric}", 300)
