"""The example of a benchmark with two ranks, as its own program."""

import pytest

from tests.support.program import BUILD, measure, values


@pytest.mark.parametrize("fabric", ["shm", "hostile"])
@pytest.mark.installed
def test_the_two_ranks_example_counts_its_tickets(tmp_path, fabric):
    records = measure(
        tmp_path / "run",
        "example/tickets",
        f"fabric={fabric}",
        "tickets=1,7",
        program=BUILD / "examples/example_two_ranks",
    )
    assert [record["checks"] for record in records] == [{"counted": True}] * 2
    for record in records:
        assert record["backends"]["fabric"] == fabric
        assert values(record)["throughput"] > 0
