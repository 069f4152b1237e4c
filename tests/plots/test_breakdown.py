"""`breakdown=true` on the real systems, from the records to the tables and the default figure."""

import csv
import json

import pytest

from tests.support.program import hetbench, records, values

ENGINE = {"driver", "dispatch", "execution", "commit"}


def run(out, benchmark, *settings):
    sets = [f"--set={one}" for one in (*settings, "duration=50ms", "warmup=1ms", "fabric=shm")]
    return hetbench("run", benchmark, *sets, "--repetitions=1", "--out", out)


def phases(holder):
    return {n.removeprefix("time_in_"): v for n, v in values(holder).items() if "time_in_" in n}


def busy_phases(record):
    """Also holds the record and each of its ranks to their own mean latency."""
    for holder in (record, *record["ranks"]):
        assert sum(phases(holder).values()) == pytest.approx(values(holder).get("latency_mean", 0))
    return {name for name, seconds in phases(record).items() if seconds > 0}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    out = tmp_path_factory.mktemp("bank")
    sets = ["protocol=drtm,occ,calvin", "ranks=2", "accounts=1000", "remote=1", "breakdown=true"]
    return out, run(out, "drtm/smallbank", *sets).stdout


def test_each_protocol_spends_its_time_in_its_own_phases(bank):
    by_protocol = {record["params"]["protocol"]: record for record in records(bank[0])}
    assert busy_phases(by_protocol["drtm"]) >= {"start", *ENGINE}
    assert busy_phases(by_protocol["occ"]) >= {"remote_read", "lock", *ENGINE}
    assert busy_phases(by_protocol["calvin"]) >= {"reconnaissance", "sequencing", *ENGINE}
    assert "sequencing" not in phases(by_protocol["drtm"])
    assert values(by_protocol["drtm"])["amalgamate_latency_mean"] > 0
    by_phase, _, by_operation = bank[1].partition("by phase")[2].partition("by operation")
    assert "sequencing" in by_phase
    assert "fabric=shm htm" not in by_phase
    assert "amalgamate" in by_operation


def test_each_index_spends_its_time_in_its_own_phases(tmp_path):
    run(
        tmp_path,
        "xstore/ycsb",
        "index=learned,paper,traversal,rpc",
        "records=2000",
        "breakdown=true",
    )
    busy = {record["params"]["index"]: busy_phases(record) for record in records(tmp_path)}
    waits = {
        index: own & {"traverse", "read_leaf", "read_value", "rpc"} for index, own in busy.items()
    }
    assert waits["rpc"] == {"rpc"}
    assert waits["traversal"] == {"traverse", "read_leaf"}
    assert waits["paper"] >= {"read_leaf", "read_value"}
    assert "read_leaf" in waits["learned"]


def test_a_case_without_it_is_stored_as_it_always_was(tmp_path):
    run(tmp_path, "drtm/smallbank", "accounts=1000")
    (record,) = records(tmp_path)
    assert "breakdown" not in record["params"]
    assert not phases(record)


def test_the_default_figure_has_a_whole_bar_for_each_case(bank, tmp_path):
    hetbench("plot", bank[0], "--out", tmp_path, "--format=svg")
    (table,) = tmp_path.glob("*breakdown.csv")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    for record in records(bank[0]):
        own = [row for row in rows if row["protocol"] == record["params"]["protocol"]]
        whole = values(record)["latency_mean"]
        assert sum(float(row["median"]) for row in own) == pytest.approx(whole)
        assert sum(float(row["share"]) for row in own) == pytest.approx(1)
    assert "sequencing" in table.with_suffix(".svg").read_text()


def test_a_stall_in_another_phase_each_time_stays_in_the_whole(tmp_path):
    out = tmp_path / "run"
    sets = ["--set=accounts=1000", "--set=duration=1ms", "--set=warmup=0", "--set=breakdown=true"]
    hetbench("run", "drtm/smallbank", *sets, "--repetitions=3", "--out", out)
    made = records(out)
    for record, stalled in zip(made, ("dispatch", "execution", "commit"), strict=True):
        for phase in phases(record):
            seconds = 1e-6 * (phase in ENGINE) + 4e-6 * (phase == stalled)
            record["metrics"]["time_in_" + phase]["value"] = seconds
        record["metrics"]["latency_mean"]["value"] = 8e-6
    (out / "records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in made))
    assert "sum to 50% of its latency_mean" in hetbench("show", out).stdout
    hetbench("plot", out, "--out", tmp_path, "--format=svg")
    (table,) = tmp_path.glob("*breakdown.csv")
    for row in csv.DictReader(table.read_text().splitlines()):
        assert float(row["whole"]) == pytest.approx(8e-6)
    assert "8.00 µs" in table.with_suffix(".svg").read_text()


def test_a_phase_does_not_take_the_heading_of_a_parameter(tmp_path):
    sets = ["protocol=calvin", "accounts=1000", "logging=false,true", "path=dram", "breakdown=true"]
    shown = run(tmp_path, "drtm/smallbank", *sets).stdout
    by_phase = shown.partition("by phase")[2].partition("by operation")[0].split()
    assert by_phase.count("logging") == by_phase.count("in_logging") == 1
    assert "medians sum to" not in shown
    busy = {record["params"]["logging"]: busy_phases(record) for record in records(tmp_path)}
    assert "logging" in busy[True] - busy[False]


def test_the_report_has_the_phases_and_each_transactions_latency(bank, tmp_path):
    hetbench("report", bank[0], "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text().lower()
    by_phase, _, rest = page.partition("time by phase")[2].partition("latency by operation")
    assert "sequencing" in by_phase
    assert "amalgamate" in rest.partition("</table>")[0]
