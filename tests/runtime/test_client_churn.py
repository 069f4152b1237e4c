"""The tests in which clients come and go, at their full count."""

import os

import pytest

from tests.support.program import BUILD, call

pytestmark = pytest.mark.slow

# Over TCP a connection takes milliseconds to make, and a death takes seconds to show.
CLIENTS = {"shm": 100_000, "hostile": 100_000, "ofi": 1000}


@pytest.mark.parametrize("fabric", CLIENTS)
@pytest.mark.parametrize("end", ["Destroyed", "Killed"])
@pytest.mark.parametrize("program", ["fabric", "xstore", "octopus"])
def test_clients_that_have_gone_leave_no_trace(program, end, fabric):
    output = call(
        BUILD / f"tests/test_{program}",
        f"--gtest_filter=*.{end}ClientsLeaveNoTrace/{fabric}",
        env=os.environ | {"HETBENCH_TEST_CLIENTS": str(CLIENTS[fabric])},
        timeout=3600,
    ).stdout
    if "[  SKIPPED ]" in output:
        pytest.skip(f"this build lacks {fabric}")
    assert f"after {CLIENTS[fabric]} clients" in output
