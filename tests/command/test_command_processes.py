"""What a command starts ends with it: at a timeout, at a signal, and beside a server."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.clusters import cluster_file, on_fleet, require_namespaces
from tests.support.program import BUILD, HETBENCH, call, is_running, records, values, wait_until

# A child, one in a session of its own, and an orphan in another session that ignores SIGTERM.
TREE = """
sleep 600 & echo $! >>pids
setsid sleep 600 & echo $! >>pids
(setsid sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 600' &)
until [ $(wc -l <pids) = 3 ]; do sleep 0.01; done
echo $$ >>pids; echo begun
"""
COUNT_DOWN = "while [ $n != 0 ]; do n=$((n - 1)); sleep 0.05; done; echo $1 >>ended"
UNTIL_BOTH_ARE_UP = 'until [ "$(wc -l <up)" = 2 ]; do sleep 0.01; done'
SERVER = """import os, socket, sys, time
time.sleep(0.1)
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("serving as", os.getpid(), flush=True)
server.accept()[0].sendall(os.uname()[1].encode())
server.close()
time.sleep(600)
"""
CLIENT = """import socket, sys
print("from", socket.create_connection(("127.0.0.1", sys.argv[1])).recv(99).decode(), *sys.argv[2:])
"""
MPI_PROGRAM = BUILD / "tests/command/mpi_program"
needs_mpi = pytest.mark.skipif(not MPI_PROGRAM.exists(), reason="this build has no MPI")


def tree_of(desk):
    file = desk.folder / "pids"
    return [int(pid) for pid in file.read_text().split()] if file.exists() else []


def with_server(desk, more):
    (desk.folder / "server.py").write_text(SERVER)
    (desk.folder / "client.py").write_text(CLIENT)
    server = f"server.run = ['{sys.executable}', 'server.py', '{{port}}']\n"
    desk.write([sys.executable, "client.py", "{port}", "{host}", "{peer}"], server + more)


def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(desk):
    desk.script("tool", TREE + "wait")
    desk.write(["./tool"], "timeout = '500ms'")
    record = desk.failure()
    assert "./tool timed out after 500ms" in record["reason"]
    assert desk.output(record).startswith("begun\n")
    assert [is_running(pid) for pid in tree_of(desk)] == [False] * 4


def test_each_process_is_asked_once_to_end_and_has_time_to(desk):
    desk.script("polite", 'trap "echo $1 >>asked; n=3" TERM; n=6000; echo >>up\n' + COUNT_DOWN)
    desk.script("tool", "./polite child & setsid ./polite daemon &\n" + UNTIL_BOTH_ARE_UP)
    desk.write(["./tool"])
    desk.measure()
    assert sorted((desk.folder / "asked").read_text().split()) == ["child", "daemon"]
    assert sorted((desk.folder / "ended").read_text().split()) == ["child", "daemon"]


@pytest.mark.parametrize("own_proc", [True, False])
def test_no_process_outside_the_tree_is_signalled(desk, own_proc):
    """The bystanders are hetbench's siblings, and /proc may be that of another namespace."""
    require_namespaces()
    desk.write(["sh", "-c", "sleep 600 & wait"], "timeout = '100ms'")
    script = 'sleep 600 & a=$!; setsid sleep 600 & b=$!; "$@" >&2; kill -9 $a $b; wait $a; echo $?'
    isolate = ["unshare", "-rpf", "--kill-child", *["--mount-proc"] * own_proc]
    words = [HETBENCH, "run", desk.suite, "--out", desk.run]
    done = call(*isolate, "sh", "-c", script + "; wait $b; echo $?", "sh", *words)
    assert done.stdout.split() == ["137", "137"]
    assert "No such process" not in done.stderr
    assert "timed out after 100ms" in records(desk.run)[0]["reason"]


@pytest.mark.slow
def test_what_a_program_leaves_behind_is_ended_and_not_timed(desk):
    desk.script("tool", TREE)
    desk.write(["./tool"])
    (record,) = desk.measure()
    assert [is_running(pid) for pid in tree_of(desk)] == [False] * 4
    assert "left processes behind" in record["notes"][0]
    assert values(record)["wall_time"] < record["elapsed"] - 0.9


@pytest.mark.parametrize(
    ("number", "launcher"),
    [
        (signal.SIGINT, "local"),
        (signal.SIGKILL, "local"),
        pytest.param(signal.SIGTERM, "local", marks=pytest.mark.slow),
        pytest.param(signal.SIGKILL, "mpirun", marks=[pytest.mark.slow, needs_mpi]),
    ],
)
def test_the_whole_tree_and_its_scratch_folder_go_with_hetbench(desk, number, launcher):
    desk.script("tool", f'touch data; cd "$1"\n{TREE}\nwait')
    desk.write(["./tool", "{suite}"], "scratch = '.'")
    cluster = cluster_file(desk.run.parent, launcher)
    words = [HETBENCH, "run", desk.suite, "--out", desk.run, "--cluster", cluster]
    with subprocess.Popen(words, start_new_session=True, stderr=subprocess.DEVNULL) as harness:
        try:
            wait_until(lambda: len(tree_of(desk)) == 4)
            assert len(list(desk.folder.glob("hetbench-scratch-*/data"))) == 1
        finally:
            os.killpg(harness.pid, number)
    if number == signal.SIGKILL:
        wait_until(lambda: not list(desk.folder.glob("hetbench-scratch-*")), 20)
    assert [is_running(pid) for pid in tree_of(desk)] == [False] * 4
    assert not list(desk.folder.glob("hetbench-scratch-*"))


@pytest.mark.parametrize("flood", ["yes", "cat /dev/zero >&2"])
def test_endless_output_is_cut_off_at_the_limit(desk, flood):
    desk.write(["sh", "-c", flood])
    record = desk.failure()
    assert "printed more than 64MiB" in record["reason"]
    assert "[output cut]" in desk.output(record)
    assert len(desk.output(record)) < 2**20


@pytest.mark.parametrize("readiness", ["server.port = '{port}'", "server.ready = '^serving'"])
def test_a_client_starts_once_its_server_is_ready_which_then_ends(desk, readiness):
    with_server(desk, readiness)
    (record,) = desk.measure()
    lines = desk.output(record).splitlines()
    assert lines[0] == f"from {os.uname()[1]} localhost localhost"
    assert not is_running(int(lines[-1].removeprefix("serving as ")))
    assert [rank["role"] for rank in record["ranks"]] == ["client", "server"]
    assert "server: ./server.py" in record["programs"]


@pytest.mark.parametrize(
    ("server", "reason"),
    [
        (
            "echo no license >&2; exit 4",
            "the server sh exited with status 4. It last printed: no license",
        ),
        ("true", "the server sh exited, and had not printed 'up'"),
        ("sleep 600", "the server sh timed out after 300ms, and had not printed 'up'"),
    ],
)
def test_no_client_starts_if_the_server_fails(desk, server, reason):
    more = f"server.run = ['sh', '-c', '{server}']\nserver.ready = 'up'\n"
    desk.write(["touch", "ran"], more + ("timeout = '300ms'" if "sleep" in server else ""))
    assert reason in desk.failure()["reason"]
    assert not (desk.folder / "ran").exists()


def test_another_process_on_the_servers_port_is_not_measured(desk):
    with socket.create_server(("127.0.0.1", 0)) as other:
        with_server(desk, f"server.port = '{{port}}'\nset.port = {other.getsockname()[1]}")
        assert "is in use already" in desk.failure()["reason"]


@needs_mpi
@pytest.mark.slow
def test_in_a_cluster_the_server_runs_on_the_peer(desk):
    require_namespaces()
    with_server(desk, "server.port = '{port}'")
    cluster = cluster_file(desk.run.parent, hosts="n[1-2]")
    (record,) = desk.measure("--cluster", cluster, "--each=pair")
    host, peer = record["params"]["host"], record["params"]["peer"]
    assert {host, peer} == {"n1", "n2"}
    assert desk.output(record).startswith(f"from {peer} {host} {peer}\n")


@needs_mpi
def test_each_host_runs_its_own_copy_outside_the_harnesss_mpi_job(desk):
    require_namespaces()
    for host in ("shared", "n1", "n2"):
        (desk.run.parent / host).mkdir()
        (desk.run.parent / host / "tool").write_text(f"echo {host} $(hostname) $PMIX_RANK$PMI_RANK")
    desk.write(["sh", str(desk.run.parent / "shared/tool")])
    cluster = cluster_file(desk.run.parent, hosts="n[1-2]")
    made = desk.measure("--cluster", cluster, "--each=host")
    assert {r["params"]["host"]: desk.output(r) for r in made} == {"n1": "n1 n1\n", "n2": "n2 n2\n"}
    assert made[0]["programs"] != made[1]["programs"]


@needs_mpi
@pytest.mark.parametrize("hosts", [None, "n[1-2]"])
def test_an_mpi_program_has_one_world_of_its_ranks(desk, hosts):
    flags = []
    if hosts:
        require_namespaces()
        flags = ["--cluster", cluster_file(desk.run.parent, hosts=hosts)]
    desk.write([str(MPI_PROGRAM)], "mpi = true\nmetrics.sum = { regex = 'sum is (.+)' }")
    (record,) = desk.measure("--set=ranks=3", *flags)
    assert values(record) == {"sum": 3}
    assert all(f"rank {rank} has pid" in desk.output(record) for rank in range(3))
    assert len({rank["host"] for rank in record["ranks"]}) == (2 if hosts else 1)


@needs_mpi
def test_long_reports_that_all_ranks_send_at_once_arrive_whole(desk):
    desk.write(["seq", "8000"], "mpi = true\nexpect = '^8000$'")
    (record,) = desk.measure("--set=ranks=4")
    numbers = [word for word in desk.output(record).splitlines() if word.isdigit()]
    assert numbers == [str(number) for number in range(1, 8001)] * 4


@needs_mpi
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("exit", "rank 1: .*mpi_program exited with status 5. It last printed: out of luck"),
        ("abort", "status 7|MPI_ABORT"),
        ("hang", "timed out after 3s"),
    ],
)
@pytest.mark.slow
def test_one_ranks_failure_ends_an_mpi_program(desk, fault, reason):
    desk.write([str(MPI_PROGRAM), fault], "mpi = true\n" + "timeout = '3s'" * (fault == "hang"))
    record = desk.failure()
    assert re.search(reason, record["reason"])
    pids = re.findall(r"has pid (\d+)", desk.output(record))
    assert pids
    wait_until(lambda: not any(map(is_running, pids)), 10)


@needs_mpi
@pytest.mark.slow
@pytest.mark.parametrize("slurm", [False, True])
def test_on_a_fleet_a_client_reaches_its_server_and_an_mpi_program_its_ranks(desk, slurm):
    (desk.folder / "server.py").write_text(SERVER.replace("127.0.0.1", ""))
    (desk.folder / "client.py").write_text(CLIENT.replace('"127.0.0.1"', "sys.argv[2]"))
    desk.write(
        [sys.executable, "client.py", "{port}", "{peer}"],
        f"server.run = ['{sys.executable}', 'server.py', '{{port}}']\nserver.port = '{{port}}'\n"
        f"expect = 'from node2 node2'\n[[command]]\nname = 'sum'\nrun = ['{MPI_PROGRAM}']\n"
        "mpi = true\nset.ranks = 4\nexpect = 'the sum is 6'",
    )
    script = '"$0" run "$1" --cluster "$CLUSTER" --out "$2"'
    on_fleet("sh", "-c", script, HETBENCH, desk.suite, desk.run, hosts=2, slurm=slurm)
    hosts = [{rank["host"] for rank in record["ranks"]} for record in records(desk.run)]
    assert hosts == [{"node1", "node2"}] * 2
