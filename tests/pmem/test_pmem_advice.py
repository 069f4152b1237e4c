import json

import pytest

from tests.support.program import BRIEF, hetbench, measure, records, values

STAND_IN = [*BRIEF, "--set=path=dram", "--set=fabric=shm", "--repetitions=1"]


@pytest.fixture(scope="module")
def hints(tmp_path_factory):
    run = tmp_path_factory.mktemp("pmem") / "run"
    hetbench("run", "pmem-hints", *STAND_IN, "--set=footprint=2MiB", "--out", run)
    return run


def test_hints_without_their_hardware_are_skipped_and_the_rest_run(hints):
    stored = records(hints)
    assert len(stored) == 18
    for record in stored:
        absent = record["params"]["hint"] in ("socket", "writers", "ddio")
        assert record["status"] == ("skipped" if absent else "ok"), record.get("reason")


def test_every_hint_gets_one_line_of_advice(hints):
    findings = json.loads((hints / "findings.json").read_text())["findings"]
    lines = [finding["text"] for finding in findings]
    assert [line.split()[0] for line in lines] == [f"H{number}" for number in range(1, 10)]
    assert all("needs hardware" in line for line in lines[:8])
    assert "round trips of a write from 2 to 1" in " ".join(hetbench("show", hints).stdout.split())


def test_a_stand_in_decides_the_counted_claims_and_none_about_optane(hints, tmp_path):
    settings = ["--set=operation=read", "--set=footprint=512MiB", "--set=path=dram"]
    local = tmp_path / "run"
    hetbench("run", "pmem/latency", *BRIEF, *settings, "--repetitions=1", "--out", local)

    def verdicts():
        claims = json.loads(hetbench("claims", hints, local, "--json").stdout)["claims"]
        return {claim["name"]: claim["verdict"] for claim in claims}

    def relabel(**backends):
        (record,) = records(local)
        record |= {"fidelity": "hardware", "backends": backends, "oversubscribed": False}
        record["metrics"]["latency"]["value"] = 300e-9
        (local / "records.jsonl").write_text(json.dumps(record) + "\n")

    judged = verdicts()
    assert judged["serial_flush_round_trips"] == judged["batched_flush_round_trips"] == "reproduced"
    assert judged["padded_write_partial_lines"] == "reproduced"
    assert judged["optane_random_read_latency"] == "needs_hardware"
    relabel(pmem="devdax")
    assert verdicts()["optane_random_read_latency"] == "needs_hardware"
    relabel(pmem="devdax", media="optane")
    assert verdicts()["optane_random_read_latency"] == "reproduced"


def test_a_scratch_file_is_timed_like_a_named_one_and_its_record_says_what_it_was(tmp_path):
    (tmp_path / "named").touch()
    sizes = ["size=4KiB", "footprint=64KiB", "overwrite=true"]
    (scratch,) = measure(tmp_path / "a", "pmem/bandwidth", *sizes, f"path={tmp_path}")
    (named,) = measure(tmp_path / "b", "pmem/bandwidth", *sizes, f"path={tmp_path}/named")
    assert values(scratch)["durable"] == values(named)["durable"]
    assert "nameless scratch file" in " ".join(scratch["notes"])
    assert "nameless" not in " ".join(named["notes"])
