"""`show` on runs of many hosts."""

import itertools
import json
import random
import shlex

import pytest

from plots.charts import build_charts
from plots.load import load_results
from plots.report.outliers import outliers_view
from plots.report.templating import fill
from tests.health.made_up_cluster import each_host, each_pair, node, write_judged_run
from tests.plots.synthetic_runs import sweep, write_run
from tests.support.program import hetbench, validate
from tests.support.report_page import overview_page, words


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


def import_rails(tmp_path, share, hosts=64):
    noise = random.Random(1)
    rows = [
        f"site/write,n{host:02},mlx5_{rail},bandwidth,{value},GB/s"
        for host, rail, _ in itertools.product(range(hosts), range(8), range(3))
        for value in [49 * share(host, rail) * noise.gauss(1, 0.005)]
    ]
    table = tmp_path / "fleet.csv"
    table.write_text("\n".join(["benchmark,host,adapter,metric,value,unit", *rows]) + "\n")
    hetbench("import", table, "--out", tmp_path / "run")
    stored = json.loads((tmp_path / "run" / "outliers.json").read_text())
    validate("outliers", [stored])
    return stored


def outliers_section(results):
    return fill("outliers.html", outliers=outliers_view(results))


def what_looks_wrong(tmp_path):
    text = words(overview_page(load_results([tmp_path / "run"])))
    return text.split("What looks wrong")[1].split("The papers")[0].strip()


@pytest.mark.parametrize("slow", [32, 64])
def test_a_slow_rail_is_named_in_the_table_the_file_the_report_and_the_map(tmp_path, slow):
    stored = import_rails(tmp_path, lambda host, rail: 0.5 if rail == 3 and host < slow else 1)
    rail, finding = f"rail n[00-{slow - 1}] mlx5_3", f"bandwidth -50% in {slow} of 64 hosts"
    (line,) = starting(show(tmp_path, []), "rail ")
    assert line.startswith(f"{rail} 1 site/write {finding}: 24.5 GB/s against 49")
    (outlier,) = [o for comparison in stored["comparisons"] for o in comparison["outliers"]]
    assert (outlier["kind"], len(outlier["members"]), stored["exclude"]) == ("rail", slow, "")
    assert what_looks_wrong(tmp_path).startswith(f"1 outlier: {rail} ({finding}")
    results = load_results([tmp_path / "run"])
    assert rail in outliers_section(results)
    (heat_map,) = build_charts(results.benchmarks["site/write"])
    assert heat_map.footnote.startswith(f"Outliers: {rail}. Fidelity")
    assert sum(reading.outlier.startswith(rail) for reading in heat_map.readings) == slow


def test_a_clean_verdict_says_what_it_covered(tmp_path):
    import_rails(tmp_path, lambda host, rail: 1, hosts=8)
    covered = "Judged 64 of 64 cases, by bandwidth. A place is named from 1.10 times worse"
    assert starting(show(tmp_path, []), f"None. {covered}")
    assert what_looks_wrong(tmp_path).startswith("Nothing")
    assert covered in what_looks_wrong(tmp_path)
    (tmp_path / "run" / "outliers.json").unlink()
    assert what_looks_wrong(tmp_path).startswith("Outliers are unknown")


def test_a_doubt_is_never_none_or_nothing(tmp_path):
    stored = import_rails(tmp_path, lambda host, rail: 0.1 if rail == 7 else 1, hosts=8)
    doubt = "whether mlx5_7 is slow in all its hosts: it is 10.0 times worse"
    assert stored["not_judged"][0].startswith(doubt)
    assert starting(show(tmp_path, []), f"Not judged: {doubt}")
    assert not starting(show(tmp_path, []), "None")
    assert what_looks_wrong(tmp_path).startswith(f"Not judged: {doubt}")
    results = load_results([tmp_path / "run"])
    assert "stands out" not in outliers_section(results)
    assert build_charts(results.benchmarks["site/write"])[0].footnote.startswith("Not all")


def test_a_file_from_before_rails_were_compared_opens_and_gives_no_all_clear(tmp_path):
    write_judged_run(tmp_path / "run", each_host(5), [])
    assert what_looks_wrong(tmp_path).startswith("Not judged: whether a whole rail")
    validate("outliers", [json.loads((tmp_path / "run" / "outliers.json").read_text())])
