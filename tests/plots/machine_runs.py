"""Made-up runs of the benchmarks that the report's first screen reads."""

import json

from synthetic_runs import MIB, PROBE, metric, record, write_run

GIB = 1024 * MIB
PORT = {"device": "mlx5_0", "port": 1, "firmware": "20.1", "software": False, "mtu": 4096}
PORT |= {"link_layer": "InfiniBand", "state": "active", "rate": 25e9, "management": False}
GPU = {"name": "Example H1", "architecture": "sm_90", "units": 132, "memory": 80 * GIB}
EQUIPPED = PROBE | {
    "rdma": {"ports": [PORT, PORT | {"device": "mlx5_1"}]},
    "htm": {"availability": "usable", "finding": "RTM works"},
    "pmem": {
        "places": [{"path": "/mnt/pm", "kind": "fsdax", "emulated": False, "description": "ADR"}]
    },
    "gpu": {"backend": "cuda", "devices": [GPU] * 4},
    "advice": [],
}
# Each one's metric with its unit and direction, its real back end, and its usual parameters.
_BENCHMARKS = {
    "memory/bandwidth": (
        ("bandwidth", "B/s", "higher"),
        {"memory": "host"},
        {"kernel": "triad", "footprint": GIB, "threads": 1},
    ),
    "memory/latency": (("latency", "s", "lower"), {"memory": "host"}, {"footprint": GIB}),
    "rdma/latency": (
        ("round_trip_p50", "s", "lower"),
        {"fabric": "verbs"},
        {"verb": "read", "size": 8},
    ),
    "rdma/bandwidth": (
        ("bandwidth", "B/s", "higher"),
        {"fabric": "verbs"},
        {"verb": "write", "size": MIB, "direction": "one", "ranks": 2},
    ),
    "pmem/latency": (
        ("latency", "s", "lower"),
        {"pmem": "fsdax"},
        {"operation": "read", "pattern": "random", "size": 64, "footprint": GIB, "flush": "auto"},
    ),
    "pmem/bandwidth": (
        ("bandwidth", "B/s", "higher"),
        {"pmem": "fsdax"},
        {"operation": "write", "size": 4096, "threads": 4, "flush": "auto"},
    ),
    "htm/capacity": (
        ("write_capacity", "B", "higher"),
        {"htm": "rtm"},
        {"stride": 64, "cache": "warm"},
    ),
    "gpu/bandwidth": (
        ("bandwidth", "B/s", "higher"),
        {"device": "cuda"},
        {"kernel": "copy", "footprint": "auto"},
    ),
    "gpu/roofline": (
        ("flop_rate", "FLOP/s", "higher"),
        {"device": "cuda"},
        {"precision": "fp32", "work": "fma"},
    ),
}
ON_SHM = {"backends": {"fabric": "shm"}, "fidelity": "software"}


def measured(benchmark, value, **params):
    (name, unit, better), backends, usual = _BENCHMARKS[benchmark]
    return record() | {
        "benchmark": benchmark,
        "params": usual | params,
        "backends": backends,
        "fidelity": "hardware",
        "metrics": {name: metric(value, unit, better)},
        "histograms": {},
    }


def every_ceiling(speed=1.0):
    capacity = measured("htm/capacity", 30 * 1024)
    capacity["metrics"]["read_capacity"] = metric(4 * MIB, "B", "higher")
    return [
        measured("memory/bandwidth", 20e9 * speed),
        measured("memory/latency", 90e-9 / speed),
        measured("rdma/latency", 2e-6 / speed),
        measured("rdma/bandwidth", 24e9 * speed),
        measured("pmem/latency", 305e-9),
        measured("pmem/latency", 95e-9, operation="write"),
        measured("pmem/bandwidth", 12e9),
        capacity,
        measured("gpu/bandwidth", 3e12),
        measured("gpu/roofline", 60e12),
    ]


def claim(name, verdict, **changes):
    decided = verdict in ("reproduced", "not_reproduced")
    return (
        {"system": "xstore", "name": name, "statement": f"Statement {name}.", "source": "A paper"}
        | {"hardware": "theirs", "published": 2, "unit": "1", "expect": "about", "tolerance": 0.1}
        | {"verdict": verdict, "measured": 3 if decided else None}
        | ({"repetitions": 3, "spread": [2.9, 3.1]} if decided else {})
        | ({"fidelity": "software"} if decided else {"reason": "why", "command": "a && b"})
        | changes
    )


def write_machine_run(directory, records, claims=None, **changes):
    def declared(usual):
        kinds = {n: "count" if isinstance(v, int) else "text" for n, v in usual.items()}
        kinds |= dict.fromkeys(usual.keys() & {"size", "footprint", "stride"}, "size")
        parameters = [{"name": name, "type": kind, "help": name} for name, kind in kinds.items()]
        return {
            "summary": "",
            "metrics": [],
            "headline": [],
            "figures": [],
            "parameters": parameters,
        }

    benchmarks = {name: declared(usual) for name, (_, _, usual) in _BENCHMARKS.items()}
    write_run(directory, records, benchmarks=benchmarks, **changes)
    if claims is not None:
        (directory / "claims.json").write_text(json.dumps({"claims": claims}))
    return directory


def write_troubled_run(directory, text="rank 1 on node2 timed out waiting for rank 0. " * 9):
    """More of everything than the first screen has room for."""
    advice = [
        {"subject": f"Part {n}", "problem": text[:110], "remedy": text[:50]} for n in range(9)
    ]
    hosts = [EQUIPPED | {"host": f"node{n}", "advice": advice} for n in range(1, 40)]
    hosts[7] = hosts[7] | {"cpu": PROBE["cpu"] | {"model": text[:40]}}
    records = [entry | {"oversubscribed": True} for entry in every_ceiling(0.5)]
    records.append(measured("rdma/latency", 1, size=64) | {"status": "failed", "reason": text})
    claims = [claim(str(n), "not_reproduced", statement=text) for n in range(9)]
    claims.append(claim("untried", "not_run"))
    return write_machine_run(directory, records, claims, hosts=hosts, cluster_file="site.toml")
