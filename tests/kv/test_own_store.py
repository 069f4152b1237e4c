"""examples/own_store.cpp, against a Redis server that each test starts on loopback."""

import csv
import shutil
import socket
import subprocess

import pytest

from tests.support.program import BRIEF, BUILD, call, measure, records, values, wait_until

pytestmark = pytest.mark.installed

PROGRAM = BUILD / "examples/example_own_store"
# Debian's redis-server is a link to this program, which goes by the name that it is started under.
# The package with the link would also start a service on the developer's machine.
SERVER = shutil.which("redis-check-rdb")


class Redis:
    def __init__(self, port):
        self.port = port

    def command(self, *words):
        return call("redis-cli", "-h", "127.0.0.1", "-p", self.port, *words).stdout.strip()

    def measure(self, out, *settings, **options):
        settings = ["fabric=shm", "records=500", f"redis_port={self.port}", *settings]
        return measure(out, "xstore/ycsb", *settings, program=PROGRAM, **options)


@pytest.fixture(autouse=True)
def _needs_the_example():
    if not PROGRAM.exists() or not SERVER:
        pytest.skip("the example needs libhiredis-dev and redis-tools")


@pytest.fixture
def redis(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = tmp_path / "redis.log"
    log.touch()
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log]
    with subprocess.Popen(["redis-server", *flags], executable=SERVER, cwd=tmp_path) as server:
        try:
            # Its log shows that the port is this server's, which an answer would not.
            wait_until(lambda: server.poll() is not None or "Ready to accept" in log.read_text())
            assert server.poll() is None, log.read_text()
            yield Redis(port)
        finally:
            server.kill()


def test_redis_and_xstore_share_a_run_a_table_and_a_panel(redis, tmp_path):
    run, figures = tmp_path / "run", tmp_path / "figures"
    stored = redis.measure(run, "store=xstore,redis", "workload=a,d", "index=learned,rpc")
    assert all(r["checks"] == {"reads_correct": True, "no_key_lost": True} for r in stored)
    rivals = [record for record in stored if record["params"].get("store") == "redis"]
    assert (len(stored), len(rivals)) == (6, 2)
    assert all(values(r)["throughput"] > 0 and "index" not in r["params"] for r in rivals)
    assert redis.command("dbsize") == "0"

    rows = [line.split() for line in call(PROGRAM, "show", run).stdout.splitlines()]
    headings = ["workload", "store", "index", "fabric", "redis_port", "throughput"]
    assert headings in [row[:6] for row in rows]
    for start in (["a", "xstore", "learned"], ["a", "redis", str(redis.port)]):
        assert start in [row[:3] for row in rows]
    exported = csv.DictReader(call(PROGRAM, "export", run, "--format=csv").stdout.splitlines())
    assert {row["store"] for row in exported} == {"xstore", "redis"}

    call(PROGRAM, "plot", run, "--out", figures)
    for figure in ("workload", "cdf", "time"):
        (data,) = figures.rglob(f"*{figure}.csv")
        drawn = list(csv.DictReader(data.read_text().splitlines()))
        assert {row["store"] for row in drawn} == {"xstore", "redis"}
        assert all(row["store"] in row["series"].lower().split(", ") for row in drawn)
        assert not any("=" in row["series"] for row in drawn)


@pytest.mark.parametrize("store", ["xstore", "redis"])
def test_either_store_can_be_selected_by_its_name(redis, tmp_path, store):
    run = tmp_path / "run"
    before = redis.measure(run, "store=xstore,redis")
    call(PROGRAM, "run", "--out", run, f"--rerun=store={store}")
    (fresh,) = (record for record in records(run) if record not in before)
    assert fresh["params"].get("store", "xstore") == store

    limit = f'benchmark = "xstore/ycsb"\nwhere = {{ store = "{store}" }}\nmetric = "throughput"\n'
    (tmp_path / "limits.toml").write_text(f"[[limit]]\n{limit}min = 1e12\n")
    judged = call(PROGRAM, "compare", run, "--limits", tmp_path / "limits.toml", status=1)
    assert ("store=redis" in judged.stdout) == (store == "redis")


def test_cases_of_xstore_match_those_of_the_program_without_the_rival(redis, tmp_path):
    (ours,) = measure(tmp_path / "base", "xstore/ycsb", "fabric=shm", "records=500")
    (beside,) = redis.measure(tmp_path / "new")
    assert beside["params"] == ours["params"]
    assert "store" not in ours["params"]


def test_deletes_threads_long_values_and_an_open_loop_pass_the_checks(redis, tmp_path):
    settings = ["store=redis", "workload=f", "deleteproportion=0.1", "threads=2", "rate=0,20000"]
    stored = redis.measure(tmp_path / "run", *settings, "value_size=40KiB")
    assert [record["status"] for record in stored] == ["ok", "ok"]
    assert redis.command("dbsize") == "0"


def test_a_server_with_data_is_used_only_when_asked_and_keeps_its_data(redis, tmp_path):
    redis.command("-n", "3", "set", "precious", "data")
    redis.command("config", "resetstat")
    (refused,) = redis.measure(tmp_path / "refused", "store=redis", status=1)
    assert "holds data" in refused["reason"]
    assert "cmdstat_set" not in redis.command("info", "commandstats")

    redis.command("set", "mine", "too")
    redis.measure(tmp_path / "shared", "store=redis", "workload=d", "redis_shared=true")
    assert redis.command("keys", "*") == "mine"
    assert (redis.command("get", "mine"), redis.command("-n", "3", "get", "precious")) == (
        "too",
        "data",
    )


def test_a_server_that_evicts_fails_the_check(redis, tmp_path):
    redis.command("config", "set", "maxmemory", "4mb", "maxmemory-policy", "allkeys-random")
    (record,) = redis.measure(tmp_path / "run", "store=redis", "value_size=16KiB", status=1)
    assert record["checks"]["no_key_lost"] is False


@pytest.mark.parametrize(
    ("settings", "cause"),
    [([], "needs --set redis_port"), (["--set=redis_port=1", "--set=workload=e"], "cannot scan")],
)
def test_a_case_that_cannot_run_is_refused_in_the_plan(settings, cause):
    command = ["run", "xstore/ycsb", *BRIEF, "--set=store=redis", *settings, "--dry-run"]
    assert cause in call(PROGRAM, *command, status=2).stderr
