"""examples/drtm_two_hosts.cpp, as two processes of this host."""

import re
import subprocess
import time
from contextlib import ExitStack

import pytest

from tests.support.program import BUILD, hetbench

pytestmark = pytest.mark.installed

PROGRAM = BUILD / "examples/example_drtm_two_hosts"


class Node:
    """One node's processes, one after another, and the payments that each has acknowledged."""

    def __init__(self, number, folder, fabric, stack):
        self.data, self.stack, self.outputs = folder / str(number), stack, []
        self.data.mkdir()
        self.command = [PROGRAM, str(number), folder, self.data, fabric]
        self.start()

    def start(self):
        self.outputs.append(self.data / f"output-{len(self.outputs)}")
        with self.outputs[-1].open("w") as output:
            self.process = self.stack.enter_context(subprocess.Popen(self.command, stdout=output))
        self.stack.callback(self.process.kill)

    def kill(self):
        self.process.kill()
        self.process.wait(60)

    def payments(self, life=-1):
        found = re.findall(
            r"payment (\d+); the accounts hold (\d+)\n", self.outputs[life].read_text()
        )
        assert {total for _, total in found} <= {"2000000"}, "a payment was torn"
        return [int(number) for number, _ in found]

    def require_nothing_lost(self):
        last = 0
        for life in range(len(self.outputs)):
            numbers = self.payments(life)
            # A payment may have committed just before a kill, without having been printed.
            assert numbers[0] - last in ((1, 2) if life else (1,))
            last = numbers[-1]
            assert numbers == list(range(numbers[0], last + 1))


def wait_for_more_payments(nodes):
    deadline = time.monotonic() + 120
    for node in nodes:
        enough = len(node.payments()) + 10
        while len(node.payments()) < enough:
            assert all(each.process.poll() is None for each in nodes), "a node has failed"
            assert time.monotonic() < deadline, "a node makes no payments"
            time.sleep(0.01)


@pytest.mark.parametrize("fabric", ["shm", "loopback"])
def test_acknowledged_payments_outlive_killed_nodes(tmp_path, fabric):
    if fabric == "loopback" and '"tcp' not in hetbench("probe", "--json").stdout:
        pytest.skip("this build has no libfabric with TCP")
    with ExitStack() as stack:
        nodes = [Node(number, tmp_path, fabric, stack) for number in (0, 1)]
        for victims in (nodes[:1], nodes[1:], nodes):
            wait_for_more_payments(nodes)
            for node in victims:
                node.kill()
            for node in victims:
                node.start()
        wait_for_more_payments(nodes)
        for node in nodes:
            node.process.terminate()
            assert node.process.wait(60) == 0
        for node in nodes:
            node.require_nothing_lost()
