"""The ratio and trend figures."""

import csv
import statistics
from pathlib import Path

import pytest

from plots.load import load_results
from plots.styles import paper_style
from plots.trend import trend_charts
from tests.compare.support import compared, imported, on_hosts
from tests.plots.synthetic_runs import sweep
from tests.support.program import hetbench


def plot(*arguments, **options):
    return hetbench("plot", *arguments, "--out=out", "--format=svg", **options)


def table(name):
    with Path(f"out/{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_ratio_figure_says_what_compare_says(make):
    hosts = [f"n{number}" for number in range(40)]
    base = make(on_hosts([*hosts, "=slow"]))
    new = make(on_hosts(hosts) + on_hosts(["=slow"], slowdown=3))
    hetbench("baseline", "save", "good", base)
    plot("--ratio", "good", new, "--margin=40%")
    drawn, rows = table("net-latency-ratio"), compared(base, new, "--margin=40%", status=1)["rows"]
    assert len(drawn) == 41
    for line, row in zip(drawn, rows, strict=True):
        numbers = [float(line[column]) for column in ("ratio", "low", "high")]
        assert numbers == pytest.approx([row["ratio"], *row["interval"]])
        assert line["verdict"] == row["verdict"]
    assert (drawn[0]["host"], drawn[0]["verdict"]) == ("'=slow", "worse")
    picture = Path("out/net-latency-ratio.svg").read_text()
    assert "host==slow" in picture
    assert picture.count("<!-- host=") == 30


def test_the_ratio_figure_takes_an_import(make):
    plot("--ratio", make([imported(1e-7, size=64)]), make(sweep()))
    [line] = table("net-latency-ratio")
    assert (line["low"], line["verdict"]) == ("", "incomparable")


def test_the_trend_is_in_order_of_date(make):
    days = {3: sweep("net/bandwidth", slowdown=3), 1: sweep("net/bandwidth"), 2: sweep()}
    runs = [make(records, started=f"2030-01-0{day}T00:00:00Z") for day, records in days.items()]
    plot("--trend", *runs, "--metric=throughput")
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "net-bandwidth-trend.csv",
        "net-bandwidth-trend.svg",
    ]
    drawn = table("net-bandwidth-trend")
    assert [line["run"] for line in drawn] == ["run2", "run1"]
    expected = statistics.median(r["metrics"]["throughput"]["value"] for r in days[3])
    assert float(drawn[1]["median"]) == pytest.approx(expected)


def test_a_trend_pools_hosts_and_never_back_ends(make):
    hosts = [f"n{number}" for number in range(12)]
    first = make(on_hosts(hosts))
    second = make([r | {"fidelity": "hardware"} for r in on_hosts(hosts)])
    third = make(on_hosts(hosts[1:]) + on_hosts(hosts[:1], slowdown=10))
    [chart] = trend_charts(load_results([first, second, third]), None)
    assert chart.labels == ["hardware (shm)", "software (shm)"]
    points = [chart.point(cases) for cases in chart.lines[1].values()]
    assert points[1].median == pytest.approx(points[0].median, rel=0.1)
    assert points[1].high > 8 * points[0].high
    axes = chart.figure(paper_style("acm", "column")).axes[0]
    assert axes.get_ylim()[1] > points[1].high


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--ratio run1", "two runs"),
        ("--ratio run1 run2", "no case is in both runs"),
        ("--trend run1", "two or more runs"),
        ("--trend run1 run2 --metric=speed", "they have round_trip_p50"),
        ("run1 --metric=speed", "--metric is for"),
        ("run1 --margin=5%", "requires --ratio"),
    ],
)
def test_bad_requests(make, arguments, message):
    make(sweep())
    make(sweep(size=8))
    assert message in plot(*arguments.split(), status=2).stderr
