"""Judges the RDMA cases of tests/lab/verbs.toml, which tests/lab/in-guest ran."""

import pytest

from tests.support.program import BUILD, records, values


def cases(benchmark, run="verbs", **params):
    found = [
        record
        for record in records(BUILD / "lab" / run)
        if record["benchmark"] == benchmark and params.items() <= record["params"].items()
    ]
    assert found
    measured = [record for record in found if "could not calibrate" not in record.get("reason", "")]
    if not measured:
        pytest.skip("perftest could not calibrate its clock on this busy host")
    return measured


def test_the_settings_of_a_connection_are_in_force_for_us_and_for_perftest():
    (record,) = cases("rdma/perftest", test="scaling")
    details = record["ranks"][0]["details"]
    granted = [details[name] for name in ("mtu", "outstanding_reads", "ack_timeout")]
    assert granted == ["512", "1", "18"]
    assert "-m 512 -u 18 -o 1" in details["perftest"]
    assert "-t 2 -q 16 -Q 1" in details["perftest"]
    assert "Only our benchmark had retry_count=5; perftest keeps 7." in record["notes"]


@pytest.mark.parametrize(("size", "each"), [(64, 4096), (20000, 20032), (512 << 10, 512 << 10)])
def test_we_and_perftest_register_the_same_working_set(size, each):
    (record,) = cases("rdma/perftest", run="working-sets", size=size)
    assert values(record)["ratio"] > 0
    footprint = int(record["ranks"][0]["details"]["footprint"])
    assert footprint == 6 * each
    seen = (BUILD / "lab/registrations.txt").read_text().splitlines()
    # perftest's one region has a half that it sends from, and a half that its peer writes.
    assert f"ib_write_bw {2 * footprint}" in seen
    assert f"hetbench {footprint}" in seen


def test_datagrams_are_held_against_perftests_own():
    for record in cases("rdma/perftest", transport="ud"):
        command = record["ranks"][0]["details"]["perftest"]
        assert "-c UD" in command
        assert ("--use-srq" in command) == ("shared_receive_queue" in record["params"])
        assert values(record)["ratio"] > 0
    (record,) = cases("rdma/bandwidth", transport="ud")
    assert 0 <= values(record)["loss"] < 1


def test_perftest_has_relaxed_ordering_just_where_we_have():
    for record in cases("rdma/perftest"):
        assert [note for note in record["notes"] if "relaxed ordering" in note] == []
