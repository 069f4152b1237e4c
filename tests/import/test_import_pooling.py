"""Which records are repetitions, within one import and with --append."""

import fcntl
import json
import resource

import pytest

from tests.support.logs import OSU, made_up, nccl_log, prefixed
from tests.support.program import BRIEF, hetbench, manifest

HOST = made_up("perftest-host.txt")
AGAIN = HOST.replace("392.00", "380.00").replace("PSN 0x1a", "PSN 0x2b")
GBENCH = made_up("gbench-console.txt")
UNNAMED = nccl_log().split("\n", 1)[1]


def test_a_slow_host_is_named_among_nccl_logs(imported):
    times = {f"node{number}": 50 + number / 10 for number in range(8)} | {"node5": 200}
    imported(*(nccl_log([host] * 8, time) for host, time in times.items()))
    shown = hetbench("show", imported.run).stdout
    assert [host for host in times if host in shown[shown.index("Outliers") :]] == ["node5"]


def test_a_slow_host_is_named_among_pairs(imported):
    hosts = [f"node{number}" for number in range(6)]
    pairs = [(a, b) for a in hosts for b in hosts if a < b]
    imported(*(nccl_log(pair, 200 if "node2" in pair else 50) for pair in pairs))
    shown = hetbench("show", imported.run).stdout
    assert [host for host in hosts if host in shown[shown.index("Outliers") :]] == ["node2"]


def test_a_slow_rail_is_named_among_perftest_logs(imported):
    def rail(number):
        log = HOST.replace("mlx5_3", f"mlx5_{number}").replace("00:02:1", f"00:02:{number}")
        return log.replace("392.00", "190.00" if number == 5 else f"39{number}.00")

    imported(*map(rail, range(1, 9)))
    outliers = hetbench("show", imported.run).stdout.partition("Outliers")[2]
    assert [number for number in range(1, 9) if f"mlx5_{number}" in outliers] == [5]


@pytest.mark.parametrize(
    ("first", "second", "key"),
    [
        (HOST, AGAIN.replace("mlx5_3", "mlx5_4"), "adapter"),
        (HOST, AGAIN.replace("02:11", "02:13"), "host"),
        (HOST, AGAIN.replace("02:12", "02:13"), "peer"),
        (HOST, AGAIN.replace("4096[B]", "1024[B]"), "mtu"),
        (HOST, AGAIN.replace("method : Ethernet", "method : rdma_cm \tTOS    : 41"), "tos"),
        (
            made_up("perftest-cuda.txt"),
            made_up("perftest-cuda.txt").replace("No. 0", "No. 1"),
            "gpu",
        ),
        (OSU, OSU.replace("v7.5", "v5.9"), "version"),
        (GBENCH, GBENCH.replace("copy_bench", "other_bench"), "program"),
        (nccl_log("abc"), nccl_log("abd"), "hosts"),
        (nccl_log(), nccl_log().replace("H100", "A100"), "gpu_model"),
        (nccl_log(), nccl_log().replace("graph: 0", "graph: 5"), "graph_launches"),
        (UNNAMED, UNNAMED.replace("262144", "131072"), "size_per_count"),
        (
            nccl_log(log="Using network IB"),
            nccl_log(log="Using network IB\nNCCL_ALGO set by environment to Tree"),
            "environment",
        ),
        (
            nccl_log(log="NCCL_IB_HCA set to mlx5_0"),
            nccl_log(log="NCCL_IB_HCA set to mlx5_0,mlx5_1"),
            "environment",
        ),
        (
            "# nccl-tests version 2.17.6 nccl-headers=22803 nccl-library=22803\n" + nccl_log(),
            "# nccl-tests version 2.17.6 nccl-headers=22803 nccl-library=23000\n" + nccl_log(),
            "nccl_version",
        ),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_only_the_same_measurement_is_pooled(imported, first, second, key):
    assert key not in imported(first)[0]["params"]
    appended = imported.append(second)
    together = imported(first, second)
    assert key in imported.done.stderr
    assert {record["repetition"] for record in together} == {0}
    assert together[0]["params"][key] != together[-1]["params"][key]
    assert [r["params"] for r in appended] == [r["params"] for r in together]


@pytest.mark.parametrize(
    ("first", "second", "log"),
    [
        ("+ srun -n 2 osu_allreduce", "+ srun -n 512 osu_allreduce\n+ date", OSU),
        ("me@login:~$ ./osu_latency H H", "me@login:~$ ./osu_latency D D", OSU),
        ("Run 1: mpirun -np 2 osu_latency", "Run 2: mpirun -np 4 osu_latency", OSU),
        ("+ srun -l -n 2 osu_latency", "+ srun -l -n 4 osu_latency", prefixed("0: ", OSU)),
        ("+ NCCL_P2P_DISABLE=1 ./all_reduce_perf", "+ ./all_reduce_perf", nccl_log()),
        ("+ NCCL_P2P_DISABLE=1\n+ ./all_reduce_perf", "+ ./all_reduce_perf", nccl_log()),
        ("+ srun osu_latency", "+ export UCX_TLS=tcp\n+ srun osu_latency", OSU),
        ("+ numactl -N 0 ib_write_bw birch", "+ numactl -N 1 ib_write_bw birch", HOST),
        ("+ ./nvbandwidth -b 1", "+ ./nvbandwidth -b 512", made_up("nvbandwidth-default-run.txt")),
        ("+ ./shmem_put_bw -c 1", "+ ./shmem_put_bw -c 8", made_up("nvshmem-bw.txt")),
        ("+ taskset 1 ./copy_bench", "+ taskset 2 ./copy_bench", GBENCH),
        ("+ taskset 1 ib_write_bw", "+ taskset 2 ib_write_bw", made_up("perftest-cuda.json")),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_tables_below_different_commands_are_not_repetitions(imported, first, second, log):
    stored = imported(f"{first}\n{log}\n{second}\n{log}")
    assert {record["repetition"] for record in stored} == {0}
    assert len({record["params"]["command"] for record in stored}) == 2


def test_tables_below_the_same_command_are_repetitions(imported):
    step = "+ echo osu_latency {0}\n+ srun --output={0}.log osu_latency\n+ tee {0}.txt\n" + OSU
    stored = imported(step.format(1) + step.format(2))
    assert [record["repetition"] for record in stored] == [0, 0, 0, 1, 1, 1]


def test_commands_that_differ_in_their_hosts_keep_a_fleet_together(imported):
    stored = imported(
        *(
            f"+ srun -w {host} all_reduce_perf -n {count}\n{nccl_log([host])}"
            for host in ("alder", "birch")
            for count in (5, 50)
        )
    )
    commands = {record["params"]["command"] for record in stored}
    assert commands == {"srun all_reduce_perf -n 5", "srun all_reduce_perf -n 50"}


def test_a_token_in_a_command_is_not_stored(imported):
    stored = imported("+ A=hush srun --export=ALL,TOKEN=hush env KEY=hush osu_latency\n" + OSU)
    assert "osu_latency" in stored[0]["import"]["context"]["command"]
    assert "hush" not in json.dumps(stored)


def test_compare_lists_the_context_that_differs(imported):
    imported(HOST)
    base = imported.run
    imported(AGAIN.replace("mlx5_3", "mlx5_4").replace("4096[B]", "1024[B]"))
    listed = json.loads(hetbench("compare", base, imported.run, "--json").stdout)["environment"]
    assert [list(difference.values())[:3] for difference in listed] == [
        ["adapter", "mlx5_3", "mlx5_4"],
        ["mtu", "4096", "1024"],
    ]


def test_the_same_measurement_is_pooled_and_still_matches_ours(imported):
    first, second = imported(HOST, AGAIN)
    assert (first["repetition"], second["repetition"]) == (0, 1)
    assert not {"host", "adapter", "mtu"} & set(first["params"])
    assert first["import"]["context"]["host"] == "192.0.2.11"


def test_append_gives_what_one_import_would(imported):
    files = [HOST, OSU, AGAIN, nccl_log(), "benchmark,metric,value,unit\nosu/latency,power,3,W\n"]
    keys = ("benchmark", "params", "repetition", "metrics", "ranks", "notes", "fidelity")
    expected = [[record[key] for key in keys] for record in imported(*files)]
    planned = manifest(imported.run)
    imported.run = imported.run.with_name("does not exist yet")
    for file in files:
        stored = imported.append(file)
    assert [[record[key] for key in keys] for record in stored] == expected
    appended = manifest(imported.run)
    assert (appended["plan"], appended["benchmarks"]) == (planned["plan"], planned["benchmarks"])
    assert len(appended["resumes"]) == len(files) - 1


def test_the_same_file_twice_is_one_repetition(imported):
    assert len(imported(OSU, OSU)) == 3
    assert len(imported.append(OSU)) == 3
    assert "imported already" in imported.done.stderr
    assert len(imported.append(OSU, flags=["--set", "mpi=other"])) == 3
    assert "with the parameters that it had then" in imported.done.stderr
    imported(made_up("perftest-cuda.json"))
    assert len(imported.append(made_up("perftest-cuda.txt"))) == 1
    assert len(imported.append(made_up("perftest-cuda.json"))) == 1


def test_a_log_that_has_grown_takes_the_place_of_its_start(imported):
    imported(HOST)
    stored = imported.append(HOST + AGAIN)
    assert [record["values"]["bandwidth"] for record in stored] == pytest.approx([49e9, 47.5e9])


def test_an_import_without_checksums_can_be_added_to(imported):
    stored = imported(OSU)
    lines = [{k: v for k, v in r.items() if k not in ("import", "values")} for r in stored]
    (imported.run / "records.jsonl").write_text("".join(json.dumps(r) + "\n" for r in lines))
    assert len(imported.append(OSU)) == 3
    assert [r["repetition"] for r in imported.append(OSU.replace("9.00", "8.00"))][2:4] == [0, 1]


def test_a_failed_append_loses_nothing(imported):
    imported(OSU)

    def files():
        return {file.name: file.read_bytes() for file in imported.run.iterdir()}

    before = files()
    imported.append(HOST, "hello\n", status=2)
    imported.append("benchmark,metric,value,unit\nosu/latency,one_way_mean,3,W\n", status=2)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))}
    imported.append("benchmark,metric,value,unit\n" + "a,t,1,s\n" * 500, status=1, **limit)
    assert "nothing is lost" in imported.done.stderr
    with (imported.run / ".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        imported.append(HOST, status=2)
    assert files() == before


def test_a_measured_run_is_not_added_to(imported, tmp_path):
    imported.run = tmp_path / "ours"
    hetbench("run", "rdma/latency", *BRIEF, "--repetitions=1", "--out", imported.run)
    assert not any("source" in record for record in imported.append(OSU, status=2))
    assert "adds only to an import" in imported.done.stderr
