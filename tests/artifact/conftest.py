import pytest

from tests.support.program import hetbench

PAPER = """\
formats = ["svg"]

[suites]
latency = "suites/latency.toml"

[suites.tool]
repetitions = 1

[[suites.tool.command]]
name = "my/echo"
run = ["echo", "took {n} ms"]
set = { n = [2, 6] }
metrics.time = { regex = 'took ([0-9.]+) ms', unit = "ms" }

[[figure]]
name = "writes"
benchmark = "rdma/latency"
x = "size"
y = "round_trip_mean"
where = { verb = "write", size = "8..64", fidelity = "software", fabric = "shm" }
baseline = { verb = "read" }

[[table]]
name = "times"
benchmark = "my/echo"
rows = "n"
value = "time"

[[number]]
name = "Slow"
benchmark = "my/echo"
value = "time"
where = { n = 6 }

[[number]]
name = "Fast"
benchmark = "my/echo"
value = "time"
where = { n = 2 }

[[claim]]
name = "thrice"
statement = "Six takes three times as long as two."
source = "Arithmetic"
hardware = "any"
published = 3
unit = "1"
expect = "about"
tolerance = "1%"
needs = { fidelity = "any" }
measure = { benchmark = "my/echo", metric = "time", set = { n = 6 } }
over = { benchmark = "my/echo", metric = "time", set = { n = 2 } }
""".replace('name = "my/echo"', 'name = "my/echo"\nfidelity = "hardware"')
LATENCY = """\
repetitions = 2
[[benchmark]]
name = "rdma/latency"
verb = ["read", "write", "send"]
size = [8, 64, 512]
duration = "2ms"
warmup = "1ms"
"""


def write_paper(folder):
    (folder / "suites").mkdir(parents=True)
    (folder / "suites/latency.toml").write_text(LATENCY)
    (folder / "paper.toml").write_text(PAPER)
    return folder / "paper.toml"


@pytest.fixture
def paper(tmp_path):
    return write_paper(tmp_path / "paper")


@pytest.fixture(scope="session")
def reproduced(tmp_path_factory):
    """The results of the whole paper, which tests must not change."""
    folder = tmp_path_factory.mktemp("reproduced")
    hetbench("reproduce", write_paper(folder / "paper"), "--out", folder / "results")
    return folder / "results"
