"""`show` on runs of many hosts."""

import shlex

from tests.health.made_up_cluster import each_host, each_pair, node
from tests.plots.synthetic_runs import sweep, write_run
from tests.support.program import hetbench


def show(tmp_path, records, *flags):
    run = tmp_path / "run"
    if not run.exists():
        write_run(run, records)
    return [" ".join(line.split()) for line in hetbench("show", run, *flags).stdout.splitlines()]


def starting(lines, start):
    return [line for line in lines if line.startswith(start)]


def test_hosts_and_links_are_named_with_the_size_of_the_deviation(tmp_path):
    lines = show(tmp_path, each_pair(12, {3: 2.0, 4: None, (1, 9): 2.0}, repetitions=3))
    failed, slow = starting(lines, "host ")
    assert failed.startswith("host node004 1 net/bandwidth failed with 11 of 11 peers: ")
    assert slow.startswith("host node003 1 net/bandwidth bandwidth ")
    assert "with 10 of 11 peers" in slow
    assert -55 <= int(slow.split()[5].rstrip("%")) <= -45
    (link,) = starting(lines, "link ")
    assert link.startswith("link node001 - node009 ")
    assert "To go on without these hosts: --exclude 'node[003-004]'" in lines


def test_a_healthy_cluster_names_nobody_and_a_plain_run_says_nothing(tmp_path):
    lines = show(tmp_path / "cluster", each_host(30))
    assert lines[lines.index("Outliers") + 1].startswith("None. ")
    assert not any("--exclude" in line for line in lines)
    assert "Outliers" not in show(tmp_path / "plain", sweep())


def test_a_thousand_hosts_fit_on_a_screen_and_all_lists_them(tmp_path):
    odd = dict.fromkeys(range(100, 140)) | {7: 2.0}
    records = each_host(1000, odd, sizes=(64, 4096), repetitions=1)
    lines = show(tmp_path, records)
    assert len(lines) < 55
    assert starting(lines, "4KiB ")[0].endswith(" 960 software")
    assert "failed for 30 more reasons, which --all lists" in lines
    assert "To go on without these hosts: --exclude 'node[007,100-139]'" in lines
    everything = show(tmp_path, records, "--all")
    assert len(starting(everything, "4KiB node")) == 960
    assert len(starting(everything, "host node")) == 41


def test_a_name_stays_one_word_of_the_shell(tmp_path):
    records = each_host(5, {2: None})
    for record in records:
        record["params"]["host"] = record["params"]["host"].replace(node(2), "it's $(odd)")
    (line,) = starting(show(tmp_path, records), "To go on")
    assert shlex.split(line)[-2:] == ["--exclude", "it's $(odd)"]


def test_counters_that_rose_are_shown_once_for_each_port(tmp_path):
    records = sweep(repetitions=2, fabric="verbs")
    for record in records:
        record["ranks"] = [
            {"host": host, "counters": {"mlx5_0:1/np_cnp_sent": rise, "eth0/rx_pause": 0}}
            for host, rise in [("a", 5), ("a", 4), ("b", 30)]
        ]
    lines = show(tmp_path, records)
    assert "net/latency np_cnp_sent 70 2 b mlx5_0:1 60" in lines
    assert not any("rx_pause" in line for line in lines)
