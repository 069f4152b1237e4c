"""`reproduce` and `run --like` on clusters, with --each, --counters and --until."""

import csv
import shutil

import pytest

from tests.support.clusters import MPI_ENVIRONMENT, cluster_file, require_namespaces
from tests.support.program import hetbench, manifest, records

SLOW = pytest.mark.slow
FLEET = """\
each.fleet = "host"

[suites.fleet]
repetitions = 1
set = { duration = "2ms", warmup = "1ms" }
benchmark = [{ name = "memory/latency", footprint = "16KiB" }]

[suites.plain]
repetitions = 1
set = { duration = "2ms", warmup = "1ms" }
benchmark = [{ name = "rdma/latency", verb = "read", size = 8, fabric = "shm" }]

[[table]]
name = "hosts"
benchmark = "memory/latency"
rows = "host"
"""


@pytest.fixture
def fleet(tmp_path):
    (tmp_path / "fleet.toml").write_text(FLEET)
    return tmp_path / "fleet.toml"


@pytest.fixture
def launching(monkeypatch, tmp_path):
    if not shutil.which("mpirun"):
        pytest.skip("it takes mpirun")
    require_namespaces()
    for name, value in (MPI_ENVIRONMENT | {"FAKE_HOSTS": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)


def places(run):
    return sorted((r["params"].get("host"), r["repetition"], r["status"]) for r in records(run))


def test_one_suite_runs_on_each_host_and_goes_on_there(fleet, tmp_path):
    out = tmp_path / "out"
    hetbench("reproduce", fleet, "--out", out, "--figure=hosts")
    ((host, _, _),) = places(out / "runs/fleet")
    hetbench("reproduce", fleet, "--out", out, "--repetitions=2")
    assert places(out / "runs/fleet") == [(host, 0, "ok"), (host, 1, "ok")]
    assert places(out / "runs/plain") == [(None, 0, "ok"), (None, 1, "ok")]
    with (out / "figures/hosts.csv").open() as table:
        assert [(row["host"], row["repetitions"]) for row in csv.DictReader(table)] == [(host, "2")]
    refused = hetbench("reproduce", fleet, "--out", out, "--each=host", status=2)
    assert "records made without --each" in refused.stderr


@SLOW
@pytest.mark.usefixtures("launching")
def test_a_cluster_takes_a_file_and_another_takes_its_stored_plan(fleet, tmp_path):
    out, again = tmp_path / "out", tmp_path / "again"
    asked = ["reproduce", fleet, "--out", out, "--figure=hosts"]
    cluster = cluster_file(tmp_path, hosts="n1,n2")
    hetbench(*asked, "--cluster", cluster)
    assert "name it again" in hetbench(*asked, status=2).stderr
    hetbench(*asked, "--cluster", cluster, "--repetitions=2")
    assert places(out / "runs/fleet") == [(n, r, "ok") for n in ("n1", "n2") for r in (0, 1)]
    assert all(f"| {host} " in (out / "figures/hosts.md").read_text() for host in ("n1", "n2"))

    cluster = cluster_file(tmp_path, hosts="n3")
    assert "goes on with n3" in hetbench(*asked, "--cluster", cluster, "--repetitions=3").stderr
    assert "Records: 7 ok" in hetbench("show", out / "runs/fleet").stdout
    hetbench("run", "--like", out / "runs/fleet", "--cluster", cluster, "--out", again)
    assert places(again) == [("n3", repetition, "ok") for repetition in range(3)]
    assert manifest(again)["launcher"] == "mpirun"


@SLOW
def test_a_table_may_name_a_counter_that_the_file_asks_for(fleet, tmp_path):
    text = FLEET.replace('rows = "host"', 'rows = "footprint"\nvalue = "cpu_time_per_*"')
    fleet.write_text(text.replace('each.fleet = "host"', ""))
    out = tmp_path / "out"
    assert "cpu_time_per_*" in hetbench("reproduce", fleet, "--out", out, status=2).stderr
    fleet.write_text(text.replace('each.fleet = "host"', 'counters.fleet = "perf"'))
    hetbench("reproduce", fleet, "--out", out)
    hetbench("reproduce", fleet, "--out", out, "--repetitions=2")
    assert "CPU time per" in (out / "figures/hosts.md").read_text()
    for suite, counted in (("fleet", True), ("plain", False)):
        metrics = [" ".join(record["metrics"]) for record in records(out / "runs" / suite)]
        assert ["cpu_time_per_" in names for names in metrics] == [counted] * 2


@SLOW
def test_a_dry_run_takes_until_and_adds_up_its_suites(fleet, tmp_path):
    flags = ["--out", tmp_path / "out", "--dry-run", "--until=2%", "--set=duration=10s"]
    printed = hetbench("reproduce", fleet, *flags).stdout
    assert printed.count("until within 2%, up to 100") == 2
    # Two cases of 10 s take from 8 to 100 repetitions.
    assert "Estimated time of all suites: 2 min" in printed
    assert " to 33 min" in printed.splitlines()[-1]


@SLOW
def test_what_a_trial_draws_says_that_it_is_no_result(fleet, tmp_path):
    hetbench("reproduce", fleet, "--out", tmp_path / "out", "--quick", "--figure=hosts")
    assert "and not a result" in (tmp_path / "out/figures/hosts.tex").read_text()


@pytest.mark.parametrize(
    ("line", "flags", "message"),
    [
        ('each.flet = "host"', [], "did you mean 'fleet'"),
        ('each = "rack"', [], "suite fleet: --each: unknown value 'rack'"),
        ('each.fleet = "gpu"', [], "needs a benchmark with the parameter gpu"),
        ('counters.plain = ["gpu", "vtune"]', [], "suite plain: --counters: unknown tool 'vtune'"),
        ("", ["--quick", "--until=2%"], "excludes"),
    ],
)
def test_what_cannot_be_measured_is_refused_first(fleet, tmp_path, line, flags, message):
    fleet.write_text(FLEET.replace('each.fleet = "host"', line))
    done = hetbench("reproduce", fleet, "--out", tmp_path / "out", *flags, status=2)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()
