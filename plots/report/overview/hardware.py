"""What each run's hosts are, in a line for each part."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ...errors import reading
from ...model import Run
from ...units import counted, listed, measurement
from ..machine import Probe, advice_of

MAX_VARIANTS = 2  # Of one part, among a run's hosts.
MAX_HOST_NAMES = 3
NONE = "none"
_NOT_PROBED = "not probed"  # By an earlier version.


class Host(NamedTuple):
    name: str
    cores: int  # That a run may use.
    parts: dict[str, str]
    real_devices: frozenset[str]  # Of fabric, htm, pmem and gpu.
    advice: tuple[tuple[str, str, str], ...]


def hosts_of(run: Run) -> list[Host]:
    """As each was last probed."""
    with reading(run.directory / "run.json"):
        probes = {str(p["host"]): p for invocation in run.invocations for p in invocation["hosts"]}
        return [
            Host(
                name,
                _usable_cores(probe["cpu"]),
                _parts(probe),
                _real_devices(probe),
                advice_of(probe),
            )
            for name, probe in probes.items()
        ]


def variants(hosts: list[Host], part: str) -> list[tuple[str, int]]:
    """Each description of that part with its number of hosts, the commonest first."""
    return Counter(host.parts[part] for host in hosts).most_common()


def hardware_rows(runs: list[Run]) -> list[tuple[str, list[str]]]:
    """Returns each part with its description in each run, or nothing if no host was probed."""
    clusters = [hosts_of(run) for run in runs]
    parts = next((hosts[0].parts for hosts in clusters if hosts), None)
    if parts is None:
        return []
    rows = [("Hosts", [_names(hosts) for hosts in clusters])]
    return rows + [(part, [_described(hosts, part) for hosts in clusters]) for part in parts]


def _names(hosts: list[Host]) -> str:
    names = listed((host.name for host in hosts), MAX_HOST_NAMES)
    return f"{len(hosts):,}: {names}" if len(hosts) > 1 else names or _NOT_PROBED


def _described(hosts: list[Host], part: str) -> str:
    found = variants(hosts, part)
    if len(found) == 1:
        return found[0][0]
    return listed((f"{text} ({counted(count, 'host')})" for text, count in found), MAX_VARIANTS)


def _usable_cores(cpu: Probe) -> int:
    return int(min(cpu["cores"], len(cpu["allowed"])))


def _parts(probe: Probe) -> dict[str, str]:
    cpu = probe["cpu"]
    processor = f"{cpu['model']}, {counted(cpu['cores'], 'core')}"
    if cpu["packages"] > 1:
        processor += f" in {cpu['packages']} packages"
    if probe["virtualization"] not in ("none", "unknown"):
        processor += f", under {probe['virtualization']}"
    # Whole GiB, as firmware leaves equal hosts with slightly different totals.
    memory = f"{probe['memory']['total'] / 2**30:.0f} GiB"
    rtm = {None: _NOT_PROBED, "usable": "Intel RTM", "no_rtm": NONE}
    return {
        "Processor": processor,
        "Memory": f"{memory} in {counted(len(probe['numa']), 'NUMA node')}",
        "RDMA": _tally(_adapters(probe)),
        "HTM": rtm.get(probe.get("htm", {}).get("availability"), "Intel RTM, switched off"),
        "Persistent memory": _tally(_pools(probe)) if "pmem" in probe else _NOT_PROBED,
        "GPUs": _tally(_gpus(probe)) if "gpu" in probe else _NOT_PROBED,
    }


def _tally(devices: Iterable[str]) -> str:
    counts = Counter(devices).items()
    return "; ".join(f"{n} × {device}" if n > 1 else device for device, n in counts) or NONE


def _adapters(probe: Probe) -> list[str]:
    def described(port: Probe) -> str:
        rate = "in software" if port["software"] else f"{port['rate'] * 8 / 1e9:g} Gb/s"
        return f"{port['link_layer']} {rate}" + (", unusable" if "unusable" in port else "")

    # A fabric such as Slingshot has no verbs port, and shows only as a provider.
    providers = [f"{name} through libfabric" for name in _hardware_providers(probe)]
    return [described(port) for port in probe["rdma"]["ports"]] or providers


def _hardware_providers(probe: Probe) -> list[str]:
    return sorted({p["name"] for p in probe["rdma"].get("providers", ()) if not p["software"]})


def _pools(probe: Probe) -> list[str]:
    return [p["kind"] + (", emulated" if p["emulated"] else "") for p in probe["pmem"]["places"]]


def _gpus(probe: Probe) -> list[str]:
    usable = [f"{g['name']}, {measurement(g['memory'], 'B')}" for g in probe["gpu"]["devices"]]
    return usable or ["on the bus, unusable"] * probe.get("gpus", 0)


def _real_devices(probe: Probe) -> frozenset[str]:
    ports = [p for p in probe["rdma"]["ports"] if not p["software"] and "unusable" not in p]
    present = {
        "fabric": ports or _hardware_providers(probe),
        "htm": probe.get("htm", {}).get("availability") == "usable",
        "pmem": [p for p in probe.get("pmem", {}).get("places", ()) if not p["emulated"]],
        "gpu": probe.get("gpu", {}).get("devices"),
    }
    return frozenset(device for device, found in present.items() if found)
