"""Run directories that an earlier release wrote must still open, with the values that they hold."""

import csv
import hashlib
import io
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.clusters import cluster_file
from tests.support.program import hetbench, manifest, records

FORMAT_1 = Path(__file__).parent / "format-1"
DIGESTS = {
    "more-stores.tar.xz": "b6931f1454a54bf3de08011841322231",
    "runs.tar.xz": "ebd9add59e3550fdca8abf8abd5e88d5",
    "stores.tar.xz": "08b5ee36bf218c22fe0b2b7085c0219e",
}

# For each run: a metric, the parameters of one case, its median, and how tables print that.
STORED = {
    "local": ("round_trip_mean", {"verb": "read", "size": 8}, 1.3305947731278407e-08, "13.3 ns"),
    "fan-out": ("bandwidth", {"host": "n1"}, 1985661989.1132333, "1.99 GB/s"),
    "import": ("bandwidth", {"verb": "write", "size": 65536}, 49e9, "49.0 GB/s"),
}
each_run = pytest.mark.parametrize("name", STORED)


@pytest.fixture
def runs(tmp_path):
    subprocess.run(["tar", "-xf", FORMAT_1 / "runs.tar.xz", "-C", tmp_path], check=True)
    return tmp_path


def test_the_archives_are_those_that_were_first_stored():
    found = {file.name: hashlib.sha256(file.read_bytes()) for file in FORMAT_1.iterdir()}
    assert {name: digest.hexdigest()[:32] for name, digest in found.items()} == DIGESTS


@pytest.mark.parametrize(("name", "count"), [("local", 12), ("fan-out", 15), ("import", 1)])
def test_the_schemas_still_describe_the_files(runs, name, count):
    assert manifest(runs / name)["build"]["commit"].startswith("6e82c1b")
    assert len(records(runs / name)) == count


@each_run
def test_show_prints_the_stored_median(runs, name):
    assert STORED[name][3] in hetbench("show", runs / name).stdout


def test_show_names_the_outlier(runs):
    assert "--exclude n3" in hetbench("show", runs / "fan-out").stdout


@each_run
def test_export_gives_every_stored_value(runs, name):
    exported = hetbench("export", runs / name, "--format=csv").stdout
    found = [
        (int(row["repetition"]), row["metric"], float(row["value"]))
        for row in csv.DictReader(io.StringIO(exported))
        if row["status"] == "ok"
    ]
    stored = [
        (record["repetition"], metric, entry["value"])
        for record in records(runs / name)
        for metric, entry in record.get("metrics", {}).items()
    ]
    assert stored
    assert sorted(found) == sorted(stored)


@each_run
def test_compare_reads_the_stored_median(runs, name):
    metric, params, median, _ = STORED[name]
    rows = json.loads(hetbench("compare", runs / name, runs / name, "--json").stdout)["rows"]
    (row,) = [r for r in rows if r["metric"] == metric and params.items() <= r["params"].items()]
    assert row["base"]["median"] == row["new"]["median"] == pytest.approx(median, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("name", "claim", "reason"),
    [("local", "mlx5_read_latency", "fabric=shm"), ("import", "ndr_write_bandwidth", "mlx5_3")],
)
def test_claims_find_their_cases(runs, name, claim, reason):
    judged = json.loads(hetbench("claims", runs / name, "--json").stdout)["claims"]
    (verdict,) = [each for each in judged if each["name"] == claim]
    assert verdict["verdict"] == "needs_hardware"
    assert reason in verdict["reason"]


def test_one_report_shows_all_the_runs(runs):
    hetbench("report", *(runs / name for name in STORED), "--out", runs / "report.html")
    page = (runs / "report.html").read_text()
    for *_, printed in STORED.values():
        assert printed in page
    assert "n3 has no /mnt/shared/pool" in page


@pytest.mark.parametrize(("name", "cases"), [("local", 4), ("fan-out", 5)])
def test_a_resume_would_measure_only_the_further_repetition(runs, name, cases):
    flags = ["--resume", "--dry-run", "--repetitions=4", "--out", runs / name]
    if name == "fan-out":
        # The launcher is a program that does nothing, so no host is ever looked for.
        flags += ["--cluster", cluster_file(runs, hosts="n[1-5]", command="false")]
    assert f"Records to measure: {cases}." in hetbench("run", *flags).stdout
