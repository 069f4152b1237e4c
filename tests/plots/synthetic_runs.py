"""Made-up runs in the real format, with the shapes of real measurements."""

import itertools
import json
import math
import random
from collections import Counter

KIB, MIB = 1 << 10, 1 << 20
STARTED = "2030-01-02T03:04:05Z"
BUILD = {"version": "0.1", "commit": "abc1234", "compiler": "GNU 12", "type": "Release"}
PROBE = {
    "host": "node1",
    "kernel": "6.1.0",
    "cpu": {
        "model": "Example 9000",
        "architecture": "x86_64",
        "packages": 1,
        "cores": 8,
        "threads": 16,
        "allowed": [0, 1],
    },
    "caches": [
        {"level": level, "size": size, "line": 64, "count": count}
        for level, size, count in [(1, 32 * KIB, 8), (2, 512 * KIB, 8), (3, 32 * MIB, 1)]
    ],
    "memory": {"total": 64 << 30, "available": 60 << 30},
    "numa": [{"node": 0, "cpus": [0, 1], "memory": 64 << 30}],
    "huge_pages": {"size": 2 * MIB, "total": 0, "free": 0, "transparent": "madvise"},
    "locked_memory_limit": 8 * MIB,
    "virtualization": "kvm",
    "clock": {"source": "tsc", "cost": 9e-9},
    "rdma": {"ports": []},
    "advice": [{"subject": "RDMA", "problem": "No device was found", "remedy": "Load the driver"}],
}
PARAMETERS = {
    "verb": ("choice", "read", ["read", "write", "send", "cas", "faa"]),
    "size": ("size", 64, []),
    "depth": ("count", 16, ["auto"]),
    "inline": ("flag", False, []),
    "fabric": ("choice", "auto", ["auto", "shm", "verbs"]),
    "adapter": ("text", "auto", []),
    "link_latency": ("time", 0, []),
    "duration": ("time", 0.2, []),
}
FIGURES = {
    "net/latency": [
        ("size", "Round trip by size", "line", "round_trip_p50", "size", True),
        ("verb", "Round trip by verb", "bar", "round_trip_p50", "verb", False),
        ("cdf", "Distribution of round trips", "cdf", "round_trip", "verb", False),
    ],
    "net/bandwidth": [
        ("size", "Bandwidth by size", "line", "bandwidth", "size", False),
        ("depth", "Throughput by depth", "line", "throughput", "depth", False),
    ],
}
HEADLINES = {"net/latency": ["round_trip_p50"], "net/bandwidth": ["bandwidth", "throughput"]}


def declaration(name):
    fields = ("name", "title", "kind", "metric", "x", "log_y")
    return {
        "name": name,
        "summary": "Operations between two ranks.",
        "needs": [],
        "parameters": [
            {"name": key, "type": kind, "default": str(default).lower(), "phase": "measurement"}
            | {"help": f"The {key}", "words": words}
            for key, (kind, default, words) in PARAMETERS.items()
        ],
        "metrics": [],
        "headline": HEADLINES[name],
        "checks": [{"name": "intact", "help": "The payload arrived"}],
        "figures": [dict(zip(fields, figure, strict=True)) for figure in FIGURES[name]],
    }


def histogram(samples):
    def bucket(seconds):
        ticks = int(seconds * 1e12)
        shift = max(ticks.bit_length() - 7, 0)
        return shift * 64 + (ticks >> shift)

    buckets, counts = zip(*sorted(Counter(map(bucket, samples)).items()), strict=True)
    totals = {"count": len(samples), "sum": sum(samples), "min": min(samples), "max": max(samples)}
    layout = {"unit": "s", "resolution": 1e-12, "sub_bucket_bits": 6}
    return layout | totals | {"buckets": list(buckets), "counts": list(counts)}


def metric(value, unit="s", better="lower"):
    return {"value": value, "unit": unit, "better": better}


def record(benchmark="net/latency", repetition=0, slowdown=1.0, samples=20, **params):
    params = {name: default for name, (_, default, _) in PARAMETERS.items()} | params
    noise = random.Random(f"{benchmark}{repetition}{params}{slowdown}")
    verb_cost = {"write": 2.2, "send": 3.5, "cas": 1.5, "faa": 1.25}.get(params["verb"], 1)
    time = (4e-8 * verb_cost + params["size"] / 3e10) * slowdown * noise.uniform(0.92, 1.08)
    time += params["link_latency"]
    result = {
        "format": 1,
        "benchmark": benchmark,
        "repetition": repetition,
        "status": "ok",
        "params": params,
        "backends": {"fabric": "verbs" if params["fabric"] == "verbs" else "shm"},
        "fidelity": "hardware" if params["fabric"] == "verbs" else "software",
        "checks": {"intact": True},
        "time": STARTED,
        "elapsed": 0.3,
        "build": BUILD["commit"],
        "oversubscribed": False,
        "ranks": [],
    }
    if params["link_latency"]:
        result["fidelity"] = "modelled"
    if benchmark == "net/latency":
        times = [time * (noise.gauss(0, 0.05) + noise.paretovariate(4)) for _ in range(samples)]
        metrics = {"round_trip_p50": metric(time)}
        return result | {"metrics": metrics, "histograms": {"round_trip": histogram(times)}}
    depth = 8 if params["depth"] == "auto" else params["depth"]
    rate = math.tanh(depth / 8) / time
    bandwidth = metric(rate * params["size"], "B/s", "higher")
    metrics = {"bandwidth": bandwidth, "throughput": metric(rate, "op/s", "higher")}
    return result | {"metrics": metrics}


def sweep(benchmark="net/latency", repetitions=6, **values):
    """The product of the values given as lists."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    return [
        record(benchmark, repetition, **dict(zip(lists, combination, strict=True)))
        for repetition in range(repetitions)
        for combination in itertools.product(*lists.values())
    ]


def unmeasured(records, status, reason):
    changes = {"status": status, "reason": reason, "metrics": {}, "checks": {}, "histograms": {}}
    return [entry | changes for entry in records]


def typical(**common):
    sizes = [8 << shift for shift in range(0, 18, 2)]
    return [
        *sweep(verb=["read", "write", "send"], size=sizes, **common),
        *sweep(verb=["cas", "faa"], size=8, **common),
        *sweep("net/bandwidth", verb=["read", "write"], size=sizes, **common),
        *sweep("net/bandwidth", size=64, depth=[1, 2, 4, 8, 32, 64], **common),
    ]


def write_run(directory, records, findings=None, **manifest_changes):
    cases = {json.dumps([entry["benchmark"], entry["params"]]): entry for entry in records}
    manifest = {
        "format": 1,
        "command": ["hetbench", "run", "net/*"],
        "started": STARTED,
        "build": BUILD | {"flags": "-O2"},
        "hosts": [PROBE],
        "plan": {
            "repetitions": max((entry["repetition"] + 1 for entry in records), default=1),
            "cases": [
                {"benchmark": entry["benchmark"], "params": entry["params"], "timeout": 60}
                for entry in cases.values()
            ],
        },
        "benchmarks": {name: declaration(name) for name in FIGURES},
        "resumes": [],
    }
    directory.mkdir(parents=True)
    (directory / "run.json").write_text(json.dumps(manifest | manifest_changes))
    (directory / "records.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    if findings is not None:
        (directory / "findings.json").write_text(json.dumps({"format": 1, "findings": findings}))
    return directory
