"""Benchmarks on unusual machines: with a large cache that hwloc imagines, or a small stack."""

import os
import resource

import pytest

from tests.support.program import measure, values

MIB = 2**20
NOTE = "less than 4 times the last-level cache of 80MiB"


@pytest.fixture
def large_cache(monkeypatch):
    machine = f"package:1 l3cache:1(size={80 * MIB}) core:{os.cpu_count()} pu:1"
    monkeypatch.setenv("HWLOC_SYNTHETIC", machine)
    monkeypatch.setenv("HWLOC_THISSYSTEM", "1")


def has_note(record):
    return NOTE in " ".join(record.get("notes", []))


@pytest.mark.usefixtures("large_cache")
@pytest.mark.parametrize(
    ("case", "mebibytes"),
    [
        ("pmem/latency path=dram operation=read", 320),
        ("pmem/bandwidth path=dram", 320),
        ("pmem/remote_write path=dram fabric=shm", 320),
        ("memory/bandwidth", 1024),
        ("memory/latency footprint=auto", 512),
        ("gpu/bandwidth device=host kernel=write", 320),
        ("gpu/latency device=host footprint=auto", 320),
    ],
)
def test_auto_is_beyond_the_cache_and_a_smaller_footprint_is_noted(tmp_path, case, mebibytes):
    (record,) = measure(tmp_path / "auto", *case.split())
    assert values(record)["working_set"] == mebibytes * MIB
    assert not has_note(record)

    case = case.replace("footprint=auto", "")
    stored = measure(tmp_path / "small", *case.split(), "footprint=1MiB,64MiB")
    noted = {record["params"]["footprint"] for record in stored if has_note(record)}
    # Where sweeps are meant to find the caches, 1 MiB is not taken to be meant for memory.
    assert noted == ({MIB, 64 * MIB} if case.startswith("pmem") else {64 * MIB})


def test_the_roofline_measures_a_memory_roof_unless_the_footprint_is_given(tmp_path):
    settings = ["device=host", "precision=fp32", "intensity=1", "footprint=auto,1MiB"]
    roofs = {
        record["params"]["footprint"]: "bandwidth_ceiling" in values(record)
        for record in measure(tmp_path / "r", "gpu/roofline", *settings)
    }
    assert roofs == {"auto": True, MIB: False}


def test_a_small_stack_limit_does_not_reach_the_host_devices_kernels(tmp_path):
    def limit_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (128 * 1024, 128 * 1024))

    settings = ["device=host", "model=small_bert", "diagnose=false"]
    (record,) = measure(tmp_path / "r", "reef/model", *settings, preexec_fn=limit_stack)
    assert record["checks"]["matches_reference"]
