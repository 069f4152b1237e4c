"""The verdict on imported results in which a fault hides from a plain comparison."""

import json

import pytest

from plots.load import load_results
from plots.report.page import report_html
from tests.health.test_health_show import show, starting, what_looks_wrong
from tests.support.program import hetbench, validate


def judge(tmp_path, columns, rows):
    """The lines of `show` from its outliers on, and the report's first screen."""
    table = tmp_path / "fleet.csv"
    lines = [f"site/net,{row}" for row in rows for _ in range(3)]
    table.write_text("\n".join([f"benchmark,{columns},metric,value,unit", *lines]) + "\n")
    hetbench("import", table, "--out", tmp_path / "run")
    return verdict(tmp_path)


def verdict(tmp_path):
    validate("outliers", [json.loads((tmp_path / "run/outliers.json").read_text())])
    lines = show(tmp_path, [])
    return lines[lines.index("Outliers") + 1 :], what_looks_wrong(tmp_path)


@pytest.mark.parametrize("order", [1, -1])
def test_the_order_of_the_rows_does_not_decide_the_verdict(tmp_path, order):
    rows = [f"n{i},time_{name},2,us" for name in "abcde" for i in range(8)]
    rows += [f"n{i},bandwidth,{12 if i == 3 else 48},GB/s" for i in range(8)]
    lines, screen = judge(tmp_path, "host", rows[::order])
    assert starting(lines, "host n3 1 site/net bandwidth -75%")
    assert starting(lines, "Judged 8 of 8 cases, by bandwidth, time_a, time_b, time_c, ")
    assert screen.startswith("1 outlier: n3 (bandwidth -75%")


def test_a_slow_group_of_hosts_is_named(tmp_path):
    for group in range(8):
        ranks = [f"#  Rank {i} Group 0 Pid 1 on g{group}{i} device 0 [0x1b] H100" for i in range(4)]
        half = "400.0 2.62 3.93 0" if group == 5 else "100.0 10.49 15.73 0"
        log = [
            "# nThread 1 nGpus 1 minBytes 1048576 maxBytes 1048576 step: 2(factor)",
            "# Using devices",
            *ranks,
            "g:1:1 [0] NCCL INFO Using network IB",
            "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong",
            "# (B) (elements) (us) (GB/s) (GB/s) (us) (GB/s) (GB/s)",
            f"1048576 262144 float sum -1 {half} {half}",
            "# Out of bounds values : 0 OK",
            "# Avg bus bandwidth : 1",
        ]
        (tmp_path / f"all_reduce_{group}.log").write_text("\n".join(log) + "\n")
    hetbench("import", *sorted(tmp_path.glob("*.log")), "--out", tmp_path / "run")
    lines, screen = verdict(tmp_path)
    (line,) = starting(lines, "group ")
    assert line.startswith("group g50+g51+g52+g53 2 ")
    assert "latency +300%" in line
    assert not starting(lines, "To go on")
    assert screen.startswith("1 outlier: group g50+g51+g52+g53 (latency +300%")
    (tmp_path / "run/outliers.json").unlink()
    assert what_looks_wrong(tmp_path).startswith("Outliers are unknown")


def fleet(odd, share):
    """Two sizes on eight hosts, of which the first `odd` have another value in the third column."""
    return [
        f"n{i},{size},{value},bandwidth,{usual * own},GB/s"
        for i, (value, own) in enumerate([(1024, share)] * odd + [(4096, 1)] * (8 - odd))
        for size, usual in [(64, 4), (65536, 48)]
    ]


@pytest.mark.parametrize("odd", [1, 2])
def test_slow_hosts_with_a_setting_of_their_own_are_named(tmp_path, odd):
    lines, screen = judge(tmp_path, "host,size,mtu", fleet(odd, 0.25))
    assert [line.split()[1:3] for line in starting(lines, "host ")] == [
        [f"n{i}", "2"] for i in range(odd)
    ]
    for text in (starting(lines, "host ")[0], screen):
        assert "n0 " in text
        assert "bandwidth -75%" in text
        assert "with mtu=1024 where others have mtu=4096" in text
    assert not starting(lines, "To go on")


@pytest.mark.parametrize(
    ("column", "odd", "share", "told"),
    [
        ("mtu", 1, 1, "2 cases at n0, with mtu=1024 where others have mtu=4096: bandwidth "),
        ("model", 1, 0.25, "2 cases at n0, with model=1024 where others have model=4096: "),
        ("mtu", 4, 0.25, "the difference of n[4-7], with mtu=4096 where others have mtu=1024: "),
    ],
)
def test_an_odd_setting_that_proves_no_fault_is_a_doubt(tmp_path, column, odd, share, told):
    lines, screen = judge(tmp_path, f"host,size,{column}", fleet(odd, share))
    assert not starting(lines, "host ")
    assert starting(lines, f"Not judged: {told}")
    assert screen.startswith(f"Not judged: {told}")


def test_a_host_that_lacks_one_case_of_a_sweep_is_a_doubt(tmp_path):
    lines, screen = judge(tmp_path, "host,size,mtu", fleet(0, 1)[:-1])
    told = "Not judged: n7 in cases that most other hosts have, and it lacks"
    assert starting(lines, told)
    assert screen.startswith(told)


def test_two_models_are_each_held_against_their_own(tmp_path):
    lines, _ = judge(tmp_path, "host,size,model", fleet(3, 0.25))
    assert lines[0].startswith("None. ")


def test_an_adapter_that_one_host_lacks_is_named_but_not_one_with_another_name(tmp_path):
    names = {(i, j): f"mlx5_{j}" for i in range(8) for j in range(4)} | {(6, 3): "mlx5_9"}
    del names[5, 2]
    rows = [f"n{i},{name},bandwidth,48,GB/s" for (i, _), name in names.items()]
    lines, screen = judge(tmp_path, "host,adapter", rows)
    finding = "has no case, though 7 of the 8 hosts have one on mlx5_2"
    assert starting(lines, "adapter ") == [f"adapter n5 mlx5_2 1 site/net {finding}"]
    assert screen.startswith(f"1 outlier: n5 mlx5_2 ({finding})")
    assert finding in report_html(load_results([tmp_path / "run"]))
