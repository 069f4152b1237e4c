"""Measures hetbench and its peers in turns, on the same cores, and prints the ratios."""

import argparse
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PROGRAM = "build/hetbench"
MEBIBYTE = 2**20


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout


def ours(arguments: str, metric: str) -> tuple[float, list[int]]:
    """One repetition's metric, and the core of each rank."""
    with tempfile.TemporaryDirectory() as run:
        benchmark, *settings = arguments.split()
        flags = [f"--set={setting}" for setting in settings]
        output_of(PROGRAM, "run", benchmark, *flags, "--repetitions=1", f"--out={run}")
        record = json.loads(Path(run, "records.jsonl").read_text())
    return record["metrics"][metric]["value"], [rank["cores"][0] for rank in record["ranks"]]


def ucx(arguments: str, cores: list[int]) -> list[float]:
    """The final row of UCX's lowest and fastest layer, over POSIX shared memory."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = str(unused.getsockname()[1])
    client = ["ucx_perftest", "127.0.0.1", "-p", port, "-c", str(cores[0]), "-f", "-v"]
    server_command = ["ucx_perftest", "-p", port, "-c", str(cores[1])]
    with subprocess.Popen(server_command, stdout=subprocess.DEVNULL) as server:
        try:
            time.sleep(0.3)
            rows = output_of(*client, "-x", "posix", "-d", "memory", *arguments.split())
        finally:
            server.kill()
    return [float(cell) for cell in rows.splitlines()[-1].split(",")]


def ucx_seconds(arguments: str) -> Callable[[list[int]], float]:
    # The latency columns have whole nanoseconds; the message rate has more digits.
    return lambda cores: 1 / ucx(arguments, cores)[-1]


def likwid_triad(cores: list[int]) -> float:
    command = ["likwid-bench", "-t", "stream_avx_fma", "-w", "N:1GB:1"]
    for line in output_of("taskset", "-c", str(cores[0]), *command).splitlines():
        if line.startswith("MByte/s:"):
            return float(line.split()[1]) * 1e6
    raise SystemExit("likwid-bench printed no bandwidth")


def rate_printed_by(
    program: str, *arguments: str, **environment: str
) -> Callable[[list[int]], float]:
    """One of the programs in tests/peers, on the core of our last rank."""
    settings = [f"{name}={value}" for name, value in environment.items()]
    command = ["env", *settings, f"build/tests/peers/{program}", *arguments]
    return lambda cores: float(output_of("taskset", "-c", str(cores[-1]), *command))


def onnx_runtime(model: str) -> Callable[[list[int]], float]:
    command = ["build/models-venv/bin/python", "tests/inference/onnx_runtime/timing.py", model]
    return lambda cores: float(output_of("taskset", "-c", str(cores[0]), *command))


def open_mpi(program: str, *arguments: str) -> Callable[[list[int]], float]:
    # Both of Open MPI's one-sided layers get their fastest path, which is plain shared memory.
    settings = {"oob_tcp_if_include": "lo", "btl": "self,vader", "osc": "sm"}
    if program == "peer_shmem":
        # OpenSHMEM runs on UCX, which Open MPI takes without an adapter only if it is told to.
        settings |= {"opal_common_ucx_tls": "any", "opal_common_ucx_devices": "any"}
        # With its hooks on the allocator, Open MPI 4.1 crashes in shmem_finalize.
        settings |= {"memory": "^patcher"}
    options = [word for setting in settings.items() for word in ("--mca", *setting)]
    options += ["-x", "UCX_TLS=self,sm"]
    command = ["mpirun", "--allow-run-as-root", *options, "-n", "2", "--bind-to", "core"]
    return lambda _: float(output_of(*command, f"build/tests/peers/{program}", *arguments))


def silo(program: Path) -> Callable[[list[int]], float]:
    """One worker on one warehouse. It is not pinned, since Silo has threads beside the worker."""
    command = [str(program), "--bench", "tpcc", "--num-threads", "1", "--scale-factor", "1"]
    command += ["--runtime", "1"]
    huge_pages = "MALLOC_CONF=thp:always"
    return lambda _: float(output_of("env", huge_pages, *command).splitlines()[-1].split()[0])


def stov2(program: Path) -> Callable[[list[int]], float]:
    """One worker on one warehouse, under OCC. It pins itself to the first core."""
    command = ["env", "MALLOC_CONF=thp:always,metadata_thp:always", str(program)]
    command += ["-idefault", "-w1", "-t1", "-l2"]

    def rate(_: list[int]) -> float:
        # It takes the clock of a CPU whose name has no frequency for 1 GHz, so its own seconds
        # may be wrong. Its run is timed here, between two lines that it prints.
        lines: dict[str, tuple[float, str]] = {}
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            for line in process.stdout or []:
                label, _colon, value = line.partition(":")
                lines[label] = time.perf_counter(), value
        if process.returncode != 0 or "Throughput" not in lines:
            raise SystemExit(f"{program} printed no throughput; name STOv2's tpcc_bench")
        own_rate, own_ms = (float(lines[key][1].split()[0]) for key in ("Throughput", "Real time"))
        seconds = lines["Elapsed time"][0] - lines["Garbage collection"][0]
        return own_rate * own_ms / 1000 / seconds

    return rate


@dataclass
class Contest:
    work: str
    arguments: str
    metric: str
    peer_name: str
    peer: Callable[[list[int]], float]


def beside_mpi_loop(library: str, collective: str, size: int) -> Contest:
    unit, scale = ("MiB", MEBIBYTE) if size >= MEBIBYTE else ("B", 1)
    fabric = " fabric=shm" if library == "fabric" else ""
    return Contest(
        f"`{collective}` of {size // scale} {unit}, `library={library}`",
        f"collective/bandwidth library={library}{fabric} collective={collective} size={size} "
        "ranks=2 warmup=50ms duration=200ms",
        "latency_mean",
        "MPI_" + collective.replace("_", "").capitalize(),
        open_mpi("peer_mpi_collective", collective, str(size)),
    )


def beside_btree(work: str, kind: str, settings: str) -> Contest:
    records = 10_000_000
    mix = " ".join(f"{other}proportion={int(other == kind)}" for other in YCSB_KINDS)
    # The B-tree times about as many inserts, so both trees are as full as each other.
    timing = "warmup=100ms duration=" + ("300ms" if kind == "insert" else "500ms")
    return Contest(
        f"XStore {work}",
        f"{XSTORE} records={records} {mix} {timing} {settings}",
        "throughput",
        "absl::btree_map",
        rate_printed_by("peer_btree", kind, "uniform", str(records)),
    )


SHM_LATENCY = "rdma/latency fabric=shm size=8"
PMEM_WRITES = "pmem/bandwidth path=dram size=256"
# Forced, it flushes cache lines as ours does, and is three times as fast as with msync.
PMEMLOG = rate_printed_by(
    "peer_pmemlog", f"/dev/shm/hetbench-peer-{os.getpid()}", PMEM_IS_PMEM_FORCE="1"
)
XSTORE = "xstore/ycsb fabric=shm distribution=uniform maxscanlength=100"
YCSB_KINDS = ("read", "scan", "update", "insert")
TPCC = "drtm/tpcc fabric=shm htm=software duration=500ms"
JACOBI = "gicc/jacobi device=host grid=256"
CONTESTS = [
    Contest(
        "8 B read",
        f"{SHM_LATENCY} verb=read",
        "round_trip_mean",
        "ucx_perftest -t get -D bcopy",
        ucx_seconds("-t get -D bcopy -s 8 -n 6000000"),
    ),
    Contest(
        "Fetch-and-add",
        f"{SHM_LATENCY} verb=faa",
        "round_trip_mean",
        "ucx_perftest -t fadd",
        ucx_seconds("-t fadd -s 8 -n 5000000"),
    ),
    Contest(
        "8 B write, one way",
        f"{SHM_LATENCY} verb=write",
        "one_way_mean",
        "ucx_perftest -t put_lat",
        ucx_seconds("-t put_lat -s 8 -n 1000000"),
    ),
    Contest(
        "64 KiB writes",
        "rdma/bandwidth fabric=shm verb=write size=64KiB",
        "bandwidth",
        "ucx_perftest -t put_bw -D bcopy",
        lambda cores: ucx("-t put_bw -D bcopy -s 65536 -n 130000", cores)[-3] * MEBIBYTE,
    ),
    Contest(
        "Triad, 1 GB, one thread",
        "memory/bandwidth kernel=triad footprint=1GB duration=1s",
        "bandwidth",
        "likwid-bench -t stream_avx_fma",
        likwid_triad,
    ),
    Contest(
        "Persistent 256 B writes",
        f"{PMEM_WRITES} store=auto",
        "bandwidth",
        "pmem/bandwidth store=libpmem2",
        lambda _: ours(f"{PMEM_WRITES} store=libpmem2", "bandwidth")[0],
    ),
    Contest(
        "64 B appends, one replica",
        "pmlog/append fabric=shm path=/dev/shm",
        "throughput",
        "libpmemlog",
        PMEMLOG,
    ),
    Contest(
        "The same, flushed by its CPU",
        "pmlog/append fabric=shm path=/dev/shm flush=cpu",
        "throughput",
        "libpmemlog",
        PMEMLOG,
    ),
    Contest(
        "64 B appends, local",
        "pmlog/append replicas=0 path=/dev/shm",
        "throughput",
        "libpmemlog",
        PMEMLOG,
    ),
    *(
        beside_btree(f"gets, one at a time, `index={index}`", "read", f"depth=1 index={index}")
        for index in ("learned", "paper")
    ),
    *(
        beside_btree(f"{work}, 8 in flight", kind, "depth=8 index=learned")
        for work, kind in zip(
            ("gets", "scans of 1 to 100", "updates", "inserts"), YCSB_KINDS, strict=True
        )
    ),
    Contest(
        "TPC-C, two ranks",
        f"{TPCC} ranks=2",
        "throughput",
        "drtm/tpcc ranks=1",
        lambda _: ours(TPCC, "throughput")[0],
    ),
    Contest(
        "TPC-C under `calvin`, one rank",
        f"{TPCC} protocol=calvin ranks=1",
        "throughput",
        "drtm/tpcc protocol=drtm",
        lambda _: ours(f"{TPCC} ranks=1", "throughput")[0],
    ),
    Contest(
        "ResNet-50 on `host`, one thread",
        "reef/model model=resnet50 device=host diagnose=false",
        "latency_p50",
        "ONNX Runtime",
        onnx_runtime("resnet50"),
    ),
    Contest(
        "GICC's 8 B put with signal on CPU threads, one way",
        "gicc/put device=host",
        "latency_mean",
        "shmem_long_p, shmem_fence",
        open_mpi("peer_shmem"),
    ),
    Contest(
        "The same",
        "gicc/put device=host",
        "latency_mean",
        "MPI_Put, MPI_Win_flush",
        open_mpi("peer_mpi", "put"),
    ),
    Contest(
        "GICC's barrier of two",
        "gicc/barrier device=host",
        "latency_mean",
        "MPI_Barrier",
        open_mpi("peer_mpi", "barrier"),
    ),
    Contest(
        "Jacobi, 256 cells, two ranks",
        JACOBI,
        "elapsed",
        "mode=mpi",
        lambda _: ours(f"{JACOBI} mode=mpi", "elapsed")[0],
    ),
    *(beside_mpi_loop("mpi", "all_reduce", size) for size in (8, MEBIBYTE)),
    *(beside_mpi_loop("fabric", "all_reduce", size) for size in (8, MEBIBYTE, 16 * MEBIBYTE)),
    *(
        beside_mpi_loop("fabric", collective, 16 * MEBIBYTE)
        for collective in ("all_gather", "all_to_all", "reduce")
    ),
]


def beside_other_tpcc(name: str, peer: Callable[[list[int]], float]) -> Contest:
    return Contest(
        "TPC-C, one thread: no RDMA, lease or HTM",
        "drtm/tpcc fabric=shm htm=software ranks=1 threads=1 duration=1s",
        "throughput",
        name,
        peer,
    )


def table_row(contest: Contest, rounds: int) -> str:
    pairs = []
    for _ in range(rounds):
        value, cores = ours(contest.arguments, contest.metric)
        pairs.append((value, contest.peer(cores)))
    return row_of_pairs(contest.work, contest.peer_name, pairs, contest.metric)


def row_of_pairs(work: str, peer_name: str, pairs: list[tuple[float, float]], metric: str) -> str:
    ratios = [value / peer for value, peer in pairs]
    low, middle, high = statistics.quantiles(ratios, n=4)
    scales = {"bandwidth": (1e-9, "GB/s"), "throughput": (1e-6, "M/s")}
    own, other = (statistics.median(side) for side in zip(*pairs, strict=True))
    for_times = (1e9, "ns") if other < 1e-6 else (1e6, "us") if other < 1e-3 else (1e3, "ms")
    scale, unit = scales.get(metric, for_times)
    own, other = own * scale, other * scale
    return (
        f"| {work} | {own:.3g} {unit} | `{peer_name}` | {other:.3g} {unit} "
        f"| {middle:.2f} ({low:.2f} to {high:.2f}) |"
    )


@dataclass
class InstructionCount:
    """Posting and polling a write over a verbs provider that completes at once."""

    batch: int
    signal_every: int

    @property
    def arguments(self) -> str:
        return f"rdma/bandwidth fabric=verbs batch={self.batch} signal_every={self.signal_every}"

    def table_row(self) -> str:
        # A count does not vary as a time does, so one pair is enough.
        shape = str(self.batch), str(self.signal_every)
        own, peer = (
            float(output_of("tests/peers/count-instructions", "build", program, *shape))
            for program in ("hetbench", "perftest")
        )
        return (
            f"| 8 B write on verbs, `batch={self.batch} signal_every={self.signal_every}` "
            f"| {own:.3g} instructions | `ib_write_bw` | {peer:.3g} instructions "
            f"| {own / peer:.2f} |"
        )


INSTRUCTION_COUNTS = [InstructionCount(1, 1), InstructionCount(1, 64), InstructionCount(16, 16)]


def seconds_of(*command: str) -> float:
    start = time.perf_counter()
    output_of(*command)
    return time.perf_counter() - start


@dataclass
class CommandCost:
    """All of a `hetbench run` of a suite's command, for each time that it starts the program."""

    repetitions: int
    arguments = "[[command]]"
    words = ("sleep", "0.1")

    def table_row(self, rounds: int) -> str:
        pairs = []
        with tempfile.TemporaryDirectory() as folder:
            suite = Path(folder, "suite.toml")
            suite.write_text(f'[[command]]\nname = "sleep"\nrun = {json.dumps(self.words)}\n')
            run = [PROGRAM, "run", str(suite), f"--repetitions={self.repetitions}"]
            for number in range(rounds):
                whole = seconds_of(*run, f"--out={folder}/{number}")
                pairs.append((whole / self.repetitions, seconds_of(*self.words)))
        work = f"A `[[command]]`, for each repetition of a whole run of {self.repetitions}"
        return row_of_pairs(work, " ".join(self.words), pairs, "elapsed")


COMMAND_COSTS = [CommandCost(1), CommandCost(6)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/peers")
    parser.add_argument("--silo", type=Path)
    parser.add_argument("--sto", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("words", nargs="?", default="")
    request = parser.parse_args()
    if request.rounds < 3:
        parser.error("quartiles need --rounds 3 or more")
    contests = list(CONTESTS)
    for name, program, expected, peer in (
        ("STOv2", request.sto, "tpcc_bench", stov2),
        ("Silo", request.silo, "dbtest", silo),
    ):
        if program is None:
            continue
        if not (program.is_file() and os.access(program, os.X_OK)):
            parser.error(f"{program} is no program; name the {expected} of a build of {name}")
        contests.append(beside_other_tpcc(name, peer(program)))
    chosen = [contest for contest in contests if request.words in contest.arguments]
    counts = [count for count in INSTRUCTION_COUNTS if request.words in count.arguments]
    costs = [cost for cost in COMMAND_COSTS if request.words in cost.arguments]
    if not chosen and not counts and not costs:
        parser.error(f"no row has '{request.words}' in its arguments; try xstore or gicc/put")
    print("| Work | hetbench | Peer | Its figure | Ratio (quartiles) |")
    print("| --- | ---: | --- | ---: | ---: |")
    for contest in chosen:
        print(table_row(contest, request.rounds), flush=True)
    for cost in costs:
        print(cost.table_row(request.rounds), flush=True)
    for count in counts:
        print(count.table_row(), flush=True)


if __name__ == "__main__":
    main()
