"""The machine section, from each host's probe."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import reading
from ..model import Run
from ..partition import grouped
from ..units import counted, listed, measurement, setting
from .parts import Capped, capped

MAX_MACHINES = 8
MAX_HOST_NAMES = 8

Probe = dict[str, Any]
Facts = tuple[tuple[str, str], ...]
Advice = tuple[tuple[str, str, str], ...]  # Each has a subject, a problem and a remedy.


class Machine(NamedTuple):
    hosts: str
    facts: Facts
    advice: Advice


def machines_of(runs: list[Run]) -> Capped[Machine]:
    """Hosts that read the same are described once."""
    hosts: list[tuple[str, tuple[Facts, Advice]]] = []
    for run in runs:
        with reading(run.directory / "run.json"):
            for invocation in run.invocations:
                for probe in invocation["hosts"]:
                    name = str(probe["host"]) + (f" ({run.name})" if len(runs) > 1 else "")
                    hosts.append((name, (_facts(probe), advice_of(probe))))
    machines = [
        Machine(listed((name for name, _ in alike), MAX_HOST_NAMES), *description)
        for description, alike in grouped(dict.fromkeys(hosts), lambda host: host[1]).items()
    ]
    return capped(machines, MAX_MACHINES)


def advice_of(probe: Probe) -> Advice:
    return tuple((str(a["subject"]), str(a["problem"]), str(a["remedy"])) for a in probe["advice"])


def _facts(probe: Probe) -> Facts:
    pages, clock, limit = probe["huge_pages"], probe["clock"], probe["locked_memory_limit"]
    memory = measurement(probe["memory"]["total"], "B")
    reserved = f"{pages['total']:,} × {setting(pages['size'], 'B')}"
    caches = (f"L{c['level']} {c['count']} × {setting(c['size'], 'B')}" for c in probe["caches"])
    ports = [line for port in probe["rdma"]["ports"] for line in (_port(port), *_bus(port))]
    if "chosen" in probe["rdma"]:
        ports.append(f"adapter=auto takes {probe['rdma']['chosen']}")
    system = [f"kernel {probe['kernel']}", f"virtualization {probe['virtualization']}"]
    system += [f"{key} {probe[key]}" for key in ("container", "governor") if key in probe]
    return (
        ("Processor", _processor(probe["cpu"])),
        ("Caches", ", ".join(caches)),
        ("Memory", f"{memory} in {counted(len(probe['numa']), 'NUMA node')}"),
        ("Huge pages", f"{reserved} reserved; transparent: {pages['transparent']}"),
        ("Locked memory", limit if limit == "unlimited" else f"up to {measurement(limit, 'B')}"),
        ("RDMA", "\n".join(ports) or "no device"),
        *([("HTM", str(probe["htm"]["finding"]))] if "htm" in probe else []),
        *([("Persistent memory", _pmem(probe["pmem"]))] if "pmem" in probe else []),
        ("GPUs", _gpus(probe["gpu"]) if "gpu" in probe else ""),
        ("System", ", ".join(system)),
        ("Clock", f"{clock['source']}, {measurement(clock['cost'], 's')} to read"),
    )


def _processor(cpu: Probe) -> str:
    text = (
        f"{cpu['model']} ({cpu['architecture']}): {counted(cpu['packages'], 'package')}, "
        f"{counted(cpu['cores'], 'core')}, {counted(cpu['threads'], 'thread')}"
    )
    if len(cpu["allowed"]) < cpu["threads"]:
        text += f", of which the run could use {len(cpu['allowed'])}"
    return text + (f"; limited to {cpu['quota']:g} CPUs' time" if "quota" in cpu else "")


def _port(port: Probe) -> str:
    traits = [port["link_layer"], port["state"], f"{port['rate'] * 8 / 1e9:g} Gb/s"]
    traits.append(f"MTU {port['mtu']}")
    traits.append("in software" if port["software"] else f"firmware {port['firmware']}")
    if port["management"]:
        traits.append("management network")
    if "unusable" in port:
        traits.append(f"unusable: {port['unusable']}")
    return f"{port['device']} port {port['port']}: {', '.join(traits)}"


def _bus(port: Probe) -> Iterator[str]:
    if bus := port.get("bus"):
        traits = [port.get("pcie", "speed unknown")]
        if "max_payload" in bus:
            traits.append(f"MPS {bus['max_payload']}, MRRS {bus['max_read_request']}")
        traits.append(f"IOMMU {bus['iommu']}")
        if "numa" in port:
            traits.append(f"NUMA node {port['numa']}")
        under = f" under {bus['root_port']}" if "root_port" in bus else ""
        yield f"PCIe {bus['address']}{under}: {', '.join(traits)}"
    if ddio := port.get("ddio"):
        yield "DDIO " + ": ".join(ddio[key] for key in ("state", "reason", "bits") if key in ddio)


def _gpus(survey: Probe) -> str:
    devices = (
        f"{gpu['name']} ({gpu['architecture']}): {counted(gpu['units'], 'compute unit')}, "
        f"{measurement(gpu['memory'], 'B')}"
        for gpu in survey["devices"]
    )
    return "\n".join(devices) or ": ".join(filter(None, ["none", survey.get("obstacle")]))


def _pmem(pmem: Probe) -> str:
    places = (f"{p['path']} ({p['kind']}). {p['description']}" for p in pmem["places"])
    return "\n".join(places) or f"none. {pmem.get('stand_in', '')}"
