"""xstore/ycsb on the files that users bring."""

import struct
from pathlib import Path

import pytest

from tests.support.program import BUILD, ROOT, hetbench, measure, records, shared_data, values

SMALL = ["fabric=shm", "records=5000"]
INPUTS = Path(__file__).parent / "inputs"


def run_file(tmp_path, workload, *settings):
    # A closed loop starts as many operations as its depth at once, on however busy a machine.
    settings = ["fabric=shm", "depth=256", f"workload={workload}", *settings]
    (record,) = measure(tmp_path / "r", "xstore/ycsb", *settings)
    assert record["checks"] == {"reads_correct": True, "no_key_lost": True}
    return record


@pytest.mark.parametrize(("name", "read_share"), [("a", 0.5), ("c", 1), ("d", 0.95), ("e", 0)])
def test_ycsbs_own_files_give_their_mix(tmp_path, name, read_share):
    workload = shared_data("ycsb") / f"workload{name}"
    record = run_file(tmp_path, workload, "records=5000")
    assert values(record)["read_share"] == pytest.approx(read_share, abs=0.1)


@pytest.mark.parametrize("name", ["ipv4_range_starts_uint64", "ipv6_prefix64_uint64"])
def test_real_keys_take_one_small_read_with_the_learned_index(tmp_path, name):
    keys = shared_data("keys") / name
    (record,) = measure(tmp_path / "r", "xstore/ycsb", "fabric=shm", f"keys={keys}")
    assert values(record)["round_trips_per_get"] <= 1.05
    assert values(record)["bytes_per_get"] <= 160
    assert values(record)["cache_bytes_per_key"] <= 0.7
    assert values(record)["fallback_rate"] == 0


def test_deletes_run_at_their_share(tmp_path):
    record = run_file(tmp_path, INPUTS / "ycsb-deletes.properties", "records=100")
    assert values(record)["read_share"] == pytest.approx(0.5, abs=0.1)
    assert values(record)["delete_share"] == pytest.approx(1 - values(record)["read_share"])
    assert values(record)["absent_share"] > 0.5
    assert any("had been deleted" in note for note in record["notes"])


@pytest.mark.parametrize(("name", "value_size"), [("count-suffix", 8), ("fixed-length", 64)])
def test_the_spellings_of_forks_run(tmp_path, name, value_size):
    record = run_file(tmp_path, INPUTS / f"ycsb-{name}.properties")
    assert (record["params"]["records"], record["params"]["value_size"]) == (2000, value_size)
    assert values(record)["read_share"] == pytest.approx(0.75, abs=0.1)


def test_a_property_is_judged_only_where_it_applies(tmp_path):
    skew = INPUTS / "ycsb-skew.properties"
    refusal = hetbench("run", "xstore/ycsb", f"--set=workload={skew}", "--dry-run", status=2)
    assert "zipfian_const is 1.2" in refusal.stderr
    run_file(tmp_path, skew, "distribution=uniform")


def test_the_record_names_each_property_that_was_not_applied(tmp_path):
    (tmp_path / "w").write_text("recordcount=${N}\ninsertstart=5\noperationcount=9\n")
    record = run_file(tmp_path, tmp_path / "w", "records=100")
    note = "These properties of the workload file were not applied: "
    assert note + "insertstart, operationcount, recordcount." in record["notes"]


def run_filling(tmp_path, *settings, status=0):
    """The first room is for 64 MiB of values and 104 more, and this offers 125 MiB of them."""
    settings += ("fabric=shm", "records=10", "value_size=256KiB", "depth=1", "rate=250")
    settings += ("duration=2s", "readproportion=0", "insertproportion=1")
    flags = [f"--set={setting}" for setting in settings]
    hetbench(
        "run", "xstore/ycsb", *flags, "--repetitions=1", "--out", tmp_path / "r", status=status
    )
    (record,) = records(tmp_path / "r")
    return record


def test_a_case_that_fills_its_first_room_is_run_again_with_enough(tmp_path):
    record = run_filling(tmp_path)
    assert record["checks"] == {"reads_correct": True, "no_key_lost": True}
    inserted = values(record)["throughput"] * 2 * 256 * 1024
    assert inserted < values(record)["server_bytes"] < 512 * 2**20


def test_running_out_of_a_given_room_fails_the_case(tmp_path):
    record = run_filling(tmp_path, "room=3", status=1)
    assert "ran out of room=3" in record["reason"]
    assert not record.get("metrics")


def test_a_room_that_does_not_fit_is_named_in_the_refusal():
    settings = ["--set=workload=d", "--set=value_size=1MiB", "--set=records=10", "--set=room=1e9"]
    assert "room" in hetbench("run", "xstore/ycsb", *settings, "--dry-run", status=2).stderr


def test_repeated_keys_are_dropped_and_counted(tmp_path):
    keys = sorted([*range(0, 3000, 3), 30, 30, 2**64 - 1])
    (tmp_path / "keys").write_bytes(struct.pack(f"<{len(keys) + 1}Q", len(keys), *keys))
    (record,) = measure(tmp_path / "r", "xstore/ycsb", "fabric=shm", f"keys={tmp_path / 'keys'}")
    assert values(record)["duplicate_keys"] == 2


@pytest.mark.parametrize(
    ("key", "content", "cause"),
    [
        ("workload", b"recordcount=10\nreadproportion=lots\n", "readproportion"),
        ("workload", b"requestdistribution=pareto\n", "pareto"),
        ("keys", struct.pack("<3Q", 1000, 1, 2), "1000"),
    ],
)
def test_a_bad_file_is_refused_before_the_run(tmp_path, key, content, cause):
    (tmp_path / "bad").write_bytes(content)
    setting = f"--set={key}={tmp_path / 'bad'}"
    message = hetbench("run", "xstore/ycsb", setting, "--out", tmp_path / "r", status=2).stderr
    assert cause in message
    assert str(tmp_path / "bad") in message
    assert not (tmp_path / "r").exists()


def test_the_example_index_runs_beside_the_built_in_ones(tmp_path):
    settings = [*SMALL, "workload=d", "index=map,traversal"]
    program = BUILD / "examples/example_own_index"
    stored = measure(tmp_path / "r", "xstore/ycsb", *settings, program=program)
    trips = {r["params"]["index"]: values(r)["round_trips_per_get"] for r in stored}
    assert trips["map"] < 1.5 < trips["traversal"]


def test_a_case_of_the_reference_run_is_matched_by_the_same_case_today(tmp_path):
    stored = next(
        record["params"]
        for record in records(ROOT / "results/reference/quick")
        if record["benchmark"] == "xstore/ycsb"
    )
    flags = [f"--set={name}={str(value).lower()}" for name, value in stored.items()]
    hetbench("run", "xstore/ycsb", *flags, "--repetitions=1", "--out", tmp_path / "r")
    (record,) = records(tmp_path / "r")
    assert record["params"] == stored
