"""Measures hetbench and its peers in turns, on the same cores, and prints the ratios."""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROUNDS = 15
MEBIBYTE = 2**20


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout


def ours(program: str, arguments: str, metric: str) -> tuple[float, list[int]]:
    """One repetition's metric, and the core of each rank."""
    with tempfile.TemporaryDirectory() as run:
        benchmark, *settings = arguments.split()
        flags = [f"--set={setting}" for setting in settings]
        output_of(program, "run", benchmark, *flags, "--repetitions=1", f"--out={run}")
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


@dataclass
class Contest:
    work: str
    arguments: str
    metric: str
    peer_name: str
    peer: Callable[[list[int]], float]


SHM_LATENCY = "rdma/latency fabric=shm size=8"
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
]


def table_row(program: str, contest: Contest) -> str:
    pairs = []
    for _ in range(ROUNDS):
        value, cores = ours(program, contest.arguments, contest.metric)
        pairs.append((value, contest.peer(cores)))
    ratios = [value / peer for value, peer in pairs]
    low, middle, high = statistics.quantiles(ratios, n=4)
    scale, unit = (1e-9, "GB/s") if contest.metric == "bandwidth" else (1e9, "ns")
    own, other = (statistics.median(side) * scale for side in zip(*pairs, strict=True))
    return (
        f"| {contest.work} | {own:.1f} {unit} | `{contest.peer_name}` | {other:.1f} {unit} "
        f"| {middle:.2f} ({low:.2f} to {high:.2f}) |"
    )


def main(program: str) -> None:
    print("| Work | hetbench | Peer | Its figure | Ratio (quartiles) |")
    print("| --- | ---: | --- | ---: | ---: |")
    for contest in CONTESTS:
        print(table_row(program, contest), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
