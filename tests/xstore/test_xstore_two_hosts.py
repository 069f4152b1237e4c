"""examples/xstore_two_hosts.cpp, as two processes of this host."""

import subprocess
from contextlib import contextmanager

import pytest

from tests.support.program import BUILD, call, hetbench

pytestmark = pytest.mark.installed

PROGRAM = BUILD / "examples/example_xstore_two_hosts"


@contextmanager
def serving(meeting, fabric, log):
    meeting.mkdir()
    with subprocess.Popen([PROGRAM, "server", meeting, fabric, log]) as server:
        try:
            yield server
        finally:
            server.kill()


@pytest.mark.parametrize("fabric", ["shm", "loopback"])
def test_acknowledged_writes_outlive_a_killed_server(tmp_path, fabric):
    if fabric == "loopback" and '"tcp' not in hetbench("probe", "--json").stdout:
        pytest.skip("this build has no libfabric with TCP")
    first, second, log = tmp_path / "first", tmp_path / "second", tmp_path / "log"
    with serving(first, fabric, log):
        call(PROGRAM, "client", first, fabric, 1972, "trees", 1969, "Unix")
        shown = call(PROGRAM, "client", first, fabric, 1972, "B-trees with wide nodes").stdout
        assert shown == "1969: Unix\n1972: B-trees with wide nodes\n"
    with serving(second, fabric, log) as server:
        assert call(PROGRAM, "client", second, fabric).stdout == shown
        server.terminate()
        assert server.wait(60) == 0


def test_a_file_that_is_no_log_is_left_alone(tmp_path):
    (tmp_path / "notes").write_bytes(b"precious" * 131072)
    call(PROGRAM, "server", tmp_path, "shm", tmp_path / "notes", status=1)
    assert (tmp_path / "notes").read_bytes() == b"precious" * 131072
