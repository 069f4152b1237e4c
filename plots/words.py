"""Names of metrics, parameters and values, in the words that a person would write."""

import re

from .units import counted

# These parts of a name are written otherwise. Any other is a word as it stands.
_PARTS = {
    **{
        word: word.upper()
        for word in (
            *("blas", "cas", "cpu", "cuda", "ddio", "dram", "faa", "flop", "fma", "gpu", "hip"),
            *("htm", "io", "iops", "mpi", "nccl", "nic", "numa", "occ", "rccl", "rdma", "reef"),
            *("rpc", "rtm", "fp16", "fp32", "fp64", "tf32", "bert", "vgg"),
        )
    },
    "calvin": "Calvin",
    "drtm": "DrTM",
    "gpus": "GPUs",
    "nvlink": "NVLink",
    "nvshmem": "NVSHMEM",
    "pcie": "PCIe",
    "resnet": "ResNet",
    "rt": "real-time",
    "xpline": "XPLine",
    "xplines": "XPLines",
    "xstore": "XStore",
}
_VALUES = {
    "densenet201": "DenseNet-201",
    "distilbert": "DistilBERT",
    "inception_v3": "Inception v3",
    "one_sided": "one-sided",
    "resnet152": "ResNet-152",
    "resnet50": "ResNet-50",
    "vgg19": "VGG-19",
}
_BENCHMARKS = {
    "drtm/smallbank": "SmallBank",
    "drtm/tpcc": "TPC-C",
    "reef/disb": "DISB",
    "xstore/ycsb": "YCSB",
}
# These values say little without their parameter.
_SETTINGS: dict[tuple[str, object], str] = {
    ("direction", "both"): "both ways",
    ("direction", "one"): "one way",
    ("follow", False): "hint ignored",
    ("follow", True): "hint followed",
    ("index", "paper"): "paper's index",
    ("side", "one"): "one-sided",
    ("side", "two"): "two-sided",
}
_NOUNS = {
    "batch": "batch size",
    "cache_bytes": "cache size",
    "cached_share": "share in cache",
    "completion": "completion time",
    "deregister": "deregistration time",
    "elapsed": "elapsed time",
    "first_access": "first-access time",
    "flush": "flush method",
    "get": "get time",
    "group": "group size",
    "hold": "hold time",
    "intensity": "arithmetic intensity",
    "one_way": "one-way latency",
    "pool": "pool size",
    "preemption": "preemption time",
    "read_commits": "share that commits",
    "register": "registration time",
    "submit": "submission",
    "throughput_over_time": "throughput",
    "trigger": "trigger time",
    "undisturbed": "undisturbed run time",
    "write_commits": "share that commits",
}
_STATISTICS = {"mean": "mean", "p50": "median", "p99": "p99", "p999": "p99.9"}
_COUNTED = (
    *("accounts", "clients", "kernels", "lines", "phases", "queue_pairs", "ranks", "records"),
    *("replicas", "server_threads", "servers", "steps", "threads", "warehouses", "workers"),
)
_SHARE = re.compile(r"\w+_(share|rate|commits|utilisation)|efficiency")


def noun(name: str) -> str:
    """`rt_latency_mean` as "mean real-time latency"."""
    measure, _, statistic = name.rpartition("_")
    if measure and statistic in _STATISTICS:
        return f"{_STATISTICS[statistic]} {noun(measure)}"
    return _NOUNS.get(name) or _spelled(re.sub("^be_", "best-effort_", name))


def heading(name: str) -> str:
    """The noun, to begin a label. A percentile keeps its small p."""
    words = noun(name)
    return words if words.startswith("p99") else words[:1].upper() + words[1:]


def benchmark_words(name: str) -> str:
    """The field's name for it, if it has one."""
    return _BENCHMARKS.get(name, name)


def choice_words(name: str, word: str) -> str:
    """One of a parameter's declared choices, for a place that names the parameter."""
    if name == "workload" and len(word) == 1:
        return word.upper()
    return _SETTINGS.get((name, word)) or _VALUES.get(word) or _spelled(word)


def setting_words(name: str, value: object, text: str) -> str:
    """A value, which reads as `text`, for a place that does not name its parameter."""
    if isinstance(value, (bool, str)) and (name, value) in _SETTINGS:
        return _SETTINGS[name, value]
    if isinstance(value, bool):
        return f"{noun(name)} {'on' if value else 'off'}"
    if value == "none":
        return f"no {noun(name)}"
    if name in _COUNTED and isinstance(value, (int, float)) and not value % 1:
        return counted(int(value), noun(name).removesuffix("s"))
    return text if name == "size" and text.endswith("B") else f"{noun(name)} {text}"


def needs_its_name(word: str) -> bool:
    """Whether a reader could not guess what the word is a value of."""
    return len(word) < 2 or word in ("all", "auto", "none", "no", "on", "off", "true", "false")


def is_share(metric: str, unit: str) -> bool:
    return unit == "1" and bool(_SHARE.fullmatch(metric))


def _spelled(name: str) -> str:
    """An underscore before a number, as in mlx5_0, is part of a device's name."""
    parts = re.split(r"(?<=.)_(?=\D)", name)
    return " ".join(_PARTS.get(part, part) for part in parts)
