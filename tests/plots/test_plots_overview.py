"""What the report's first screen says."""

import json
import re

import pytest
from machine_runs import (
    EQUIPPED,
    GIB,
    ON_SHM,
    claim,
    every_ceiling,
    measured,
    write_machine_run,
    write_troubled_run,
)
from synthetic_runs import MIB, PROBE, unmeasured

from plots.load import load_results
from tests.support.report_page import overview_page, words

NO_CEILING = "No ceiling was measured"


def text_of(*runs):
    return words(overview_page(load_results(runs)))


@pytest.fixture
def screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **changes: text_of(
        write_machine_run(tmp_path / "run", *arguments, **changes).relative_to(tmp_path)
    )


def test_an_equipped_machine_is_described_with_every_ceiling(screen):
    text = screen(every_ceiling(), hosts=[EQUIPPED])
    for expected in (
        "Processor Example 9000, 8 cores, under kvm Memory 64 GiB in 1 NUMA node",
        "RDMA 2 × InfiniBand 200 Gb/s HTM Intel RTM Persistent memory fsdax",
        "GPUs 4 × Example H1, 80.0 GiB",
        "Memory bandwidth 20.0 GB/s hardware triad, 1 GiB, 1 thread",
        "Memory latency 90.0 ns hardware 1 GiB",
        "Fabric round trip 2.00 µs hardware verbs, read, 8 B",
        "Fabric bandwidth 24.0 GB/s",
        "Persistent read latency 305 ns",
        "Persistent write latency 95.0 ns",
        "Persistent write rate 12.0 GB/s",
        "HTM write capacity 30.0 KiB",
        "HTM read capacity 4.00 MiB",
        "GPU bandwidth 3.00 TB/s",
        "GPU arithmetic 60.0 TFLOP/s hardware cuda, fp32, fma",
        "What looks wrong Nothing",
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (
            [measured("memory/bandwidth", v, footprint=f) for v, f in [(9e10, MIB), (2e10, GIB)]],
            "Memory bandwidth 20.0 GB/s",
        ),
        (
            [measured("memory/bandwidth", v, threads=n) for v, n in [(2e10, 1), (9e10, 8)]],
            "Memory bandwidth 90.0 GB/s hardware triad, 1 GiB, 8 threads",
        ),
        (
            [measured("memory/latency", v, footprint=n * GIB) for v, n in [(8e-8, 1), (9e-8, 4)]],
            "Memory latency 90.0 ns",
        ),
        ([measured("memory/latency", 1e-8, footprint=32 * MIB)], NO_CEILING),
        ([measured("memory/latency", 5e-8, footprint=64 * MIB)], "64 MiB, partly cached"),
        ([measured("gpu/bandwidth", 9e12, footprint=MIB)], NO_CEILING),
        (
            [measured("rdma/latency", 4e-8) | ON_SHM, measured("rdma/latency", 2e-6)],
            "Fabric round trip 2.00 µs hardware",
        ),
        (
            [measured("rdma/latency", 4e-8) | ON_SHM | {"ranks": [{"host": "a"}] * 2}],
            "Fabric round trip 40.0 ns software shm, read, 8 B, within one host",
        ),
        (
            [
                measured("rdma/latency", 1e-6) | {"ranks": [{"host": "a"}] * 2},
                measured("rdma/latency", 2e-6, size=16) | {"ranks": [{"host": h} for h in "ab"]},
            ],
            "Fabric round trip 2.00 µs",
        ),
        ([measured("rdma/latency", 1) | {"fidelity": "modelled"}], NO_CEILING),
        ([measured("rdma/bandwidth", 5e10, direction="both")], NO_CEILING),
        ([measured("pmem/bandwidth", 5e10, flush="none")], NO_CEILING),
        (unmeasured([measured("htm/capacity", 1)], "skipped", "no RTM"), "write capacity skipped"),
        (unmeasured([measured("gpu/roofline", 1)], "failed", "fault"), "GPU arithmetic failed"),
    ],
)
def test_a_ceiling_is_the_best_case_that_measured_the_thing_itself(screen, records, expected):
    assert expected in screen(records)


def test_ceilings_that_were_not_tried_share_a_line(screen):
    text = screen(every_ceiling()[2:])
    assert "Not measured: Memory bandwidth, Memory latency." in text
    assert text.count("Memory latency") == 1


def test_runs_stand_side_by_side_with_ratios_only_between_like_things(tmp_path):
    laptop = [measured("memory/bandwidth", 10e9), measured("rdma/latency", 4e-8) | ON_SHM]
    laptop.append(measured("memory/latency", 180e-9, footprint=2 * GIB))
    text = text_of(
        write_machine_run(
            tmp_path / "a", every_ceiling(), [claim("x", "reproduced")], hosts=[EQUIPPED]
        ),
        write_machine_run(tmp_path / "b", laptop, [claim("x", "needs_hardware")]),
    )
    for expected in (
        "RDMA 2 × InfiniBand 200 Gb/s none",
        "1 thread 10.0 GB/s hardware ×0.500 triad",
        "×2.00 at other settings 2 GiB",
        "8 B 40.0 ns software incomparable shm",
        "fp32, fma not measured",
        "RDMA (b): No device was found; Load the driver",
        "Statement x. ✓ 3.00 software needs hardware",
        f"hetbench compare {tmp_path}/a {tmp_path}/b",
    ):
        assert expected in text


def test_the_gravest_comes_first_and_the_rest_is_counted(tmp_path):
    text = text_of(write_troubled_run(tmp_path / "run"))
    expected = [
        "(38 hosts)",
        "1 case failed: in rdma/latency. First: rank 1 on node2 timed out",
        "10 cases oversubscribed",
        "Hosts differ: Processor on node8",
        "Part 0",
        "more under Machine",
        "not reproduced: 9 not run: 1",
        "more decided claims left out",
        f"hetbench run --resume --out {tmp_path}/run",
        "hetbench run full --cluster site.toml",
        "hetbench run rdma/bandwidth --each pair --cluster site.toml",
        "hetbench run paper-xstore --cluster site.toml",
    ]
    places = [text.index(words) for words in expected]
    assert places == sorted(places)


def test_outliers_are_named(tmp_path):
    run = write_machine_run(tmp_path / "run", [measured("memory/bandwidth", 1e9, host="node3")])
    outlier = {"place": {"host": "node3"}, "text": "bandwidth -52%"}
    comparison = {"benchmark": "memory/bandwidth", "params": {}, "outliers": [outlier]}
    judged = {"format": 1, "records": 1, "exclude": "node3", "comparisons": [comparison]}
    (run / "outliers.json").write_text(json.dumps(judged))
    assert "1 outlier: node3 (bandwidth -52%)" in text_of(run)
    assert f"hetbench show {run} --all" in text_of(run)


def test_advice_for_some_hosts_names_them(screen):
    hosts = [PROBE | {"host": "good", "advice": []}, PROBE | {"host": "bad"}]
    assert "RDMA: On bad: No device was found" in screen([], hosts=hosts)


def test_a_claim_that_fails_is_never_hidden_by_those_that_hold(screen):
    claims = [*(claim(str(n), "reproduced") for n in range(9)), claim("last", "not_reproduced")]
    assert "reproduced: 9 not reproduced: 1 xstore: Statement last. ✗ 3.00" in screen([], claims)


def test_only_what_the_machine_can_decide_is_suggested(screen):
    claims = [
        claim("far", "not_run", command="hetbench run far --cluster cluster.toml"),
        claim("timed", "not_run", unit="s", command="hetbench run timed"),
        claim("counted", "not_run", command="hetbench run counted"),
    ]
    text = screen(every_ceiling(), claims)
    assert re.findall(r"hetbench run (\S+)", text) == ["full", "counted", "memory/bandwidth"]
    assert "--set threads=2 --set footprint=4GiB" in text
    assert "hetbench plot ./run --out figures" in text


def test_what_full_left_in_the_cache_gets_a_command_of_its_own(screen):
    records = [*every_ceiling()[2:], *every_ceiling()[:1]]
    records.append(measured("memory/latency", 5e-8, footprint=64 * MIB))
    text = screen(records, command=["hetbench", "run", "full"], hosts=[EQUIPPED])
    assert "hetbench run memory/latency --set footprint=4GiB" in text
    assert "hetbench run rdma/latency rdma/bandwidth --cluster cluster.toml" in text
    assert "hetbench run full" not in text


def test_commands_quote_their_paths_and_users_text_stays_text(tmp_path):
    run = write_troubled_run(tmp_path / "my <blink> run", "<blink>&amp;")
    assert overview_page(load_results([run])).find(".//blink") is None
    assert f"--out '{run}'" in text_of(run)


def test_an_imported_run_is_not_told_to_measure(screen):
    text = screen(every_ceiling(), hosts=[], command=["hetbench", "import", "log"])
    assert "no host was probed" in text
    assert "hetbench run" not in text
