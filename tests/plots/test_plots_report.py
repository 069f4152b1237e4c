"""What the report says."""

import ast
import base64
import os
import re
import xml.etree.ElementTree as ET

import pytest
from synthetic_runs import (
    BUILD,
    PROBE,
    STARTED,
    declaration,
    metric,
    record,
    sweep,
    unmeasured,
    write_run,
)

from plots.cli import main
from plots.report import benchmark, cases, problems
from tests.support.program import ROOT, hetbench
from tests.support.report_page import parsed, part, rows, words


def attributes(page, name):
    return [element.get(name) for element in page.iter() if name in element.attrib]


@pytest.fixture
def report(tmp_path):
    def write(records, name="run", **changes):
        run = write_run(tmp_path / name, records, **changes)
        assert main(["report", f"--out={tmp_path / 'report.html'}", "--", str(run)]) == 0
        return parsed((tmp_path / "report.html").read_text())

    return write


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(benchmark, "MAX_PARTS", 0)


def test_the_report_holds_machine_findings_numbers_and_provenance(report, no_figures):
    records = sweep(repetitions=3)
    for entry, time in zip(records, (41e-9, 40e-9, 45e-9), strict=True):
        entry["metrics"]["round_trip_p50"] = metric(time)
    records[1] |= {"notes": ["The clock is slow"], "oversubscribed": True}
    finding = {"benchmark": "net/latency", "fidelity": "software", "text": "L1 ends at 32 KiB"}
    resume = {"command": ["hetbench", "run", "--resume"], "started": STARTED, "hosts": [PROBE]}
    page = report(records, findings=[finding], resumes=[resume | {"build": BUILD | {"flags": ""}}])
    for anchor, expected in (
        ("machine", "Load the driver"),
        ("findings", "net/latency software L1 ends at 32 KiB"),
        ("net-latency", "software oversubscribed 1 case Note 1: The clock is slow"),
        ("net-latency", "In every case: software shm, 3 repetitions."),
        ("net-latency", "41.0 ns [40.0, 45.0]"),
        ("provenance", "commit abc1234"),
        ("provenance", "hetbench run --resume"),
    ):
        assert expected in words(part(page, anchor))
    assert words(page).count("Example 9000 (x86_64)") == 1
    assert "incomplete" not in words(page)


def test_the_report_needs_nothing_else(report):
    page = report(sweep())
    assert [source[:18] for source in attributes(page, "src")] == ["data:image/svg+xml"]
    assert set(attributes(page, "href")) <= {f"#{anchor}" for anchor in attributes(page, "id")}
    assert "default-src 'none'" in page.find(".//meta[@http-equiv]").get("content")


def test_a_figure_has_whole_labels_and_its_footnote_once(report):
    label = 'x="1.23456"'
    figure = report(sweep("net/bandwidth", size=[8, 64], adapter=[label, "b"])).find(".//figure")
    svg = ET.fromstring(base64.b64decode(figure.find("img").get("src").partition(",")[2]))
    assert any(label in text for text in svg.itertext())
    assert ("Fidelity" in "".join(svg.itertext()), "Fidelity" in words(figure)) == (False, True)


def test_a_heat_map_says_that_its_cells_were_merged(report):
    page = report([record("net/bandwidth", host=f"n{number}") for number in range(200)])
    assert "worst" in words(page.find(".//p[@class='footnote']"))


def test_the_bar_leads_to_every_section_and_benchmark_whatever_its_name(report, no_figures):
    names = ["machine", "a/b", "a-b"]
    page = report(
        [record() | {"benchmark": name} for name in names],
        benchmarks=dict.fromkeys(names, declaration("net/latency")),
    )
    targets = [part(page, link.get("href")[1:]) for link in page.find(".//nav").iter("a")]
    titles = [words(target[0][0]) for target in targets if target.tag == "details"]
    assert titles == sorted(names)
    assert [target for target in targets if target.tag == "section"] == page.findall(".//main/*")


def test_only_what_varies_has_a_column(report, no_figures):
    records = sweep(repetitions=1, size=[64, 4096], depth=4)
    assert rows(part(report(records), "net-latency"))[0] == [
        "size",
        "Median round trip lower is better",
    ]
    records = [*sweep(repetitions=2, size=64), record(size=8, fabric="verbs") | {"notes": ["Hot"]}]
    table = rows(part(report(records, name="mixed"), "net-latency"))
    assert [row[:2] + row[3:] for row in table] == [
        ["size", "fabric", "Fidelity", "Repetitions", "Notes"],
        ["8 B", "verbs", "hardware verbs", "1", "note 1"],
        ["64 B", "auto", "software shm", "2", ""],
    ]


@pytest.mark.parametrize(
    ("default", "value", "typed", "stated"),
    [
        ("4KiB", 4096, [], ""),
        ("4KiB", 8192, [], ", size=8 KiB"),
        ("4KiB", 4096, ["--set", "size=4KiB"], ", size=4 KiB"),
        ("4KiB", 4096, ["--set=size=4096"], ", size=4 KiB"),
        ("4KiB..1MiB", 4096, [], ", size=4 KiB"),
        ("auto", 4096, [], ", size=4 KiB"),
    ],
)
def test_a_shared_setting_is_stated_only_if_it_was_chosen(
    report, no_figures, default, value, typed, stated
):
    declared = declaration("net/latency")
    next(p for p in declared["parameters"] if p["name"] == "size")["default"] = default
    command = ["hetbench", "run", *typed]
    page = report([record(size=value)], benchmarks={"net/latency": declared}, command=command)
    section = part(page, "net-latency")
    assert f"In every case: software shm, 1 repetition{stated}." in words(section)
    assert ["depth", "16", "The depth"] in rows(section.find("details[@class='reference']"))


def test_each_note_is_written_once(report, no_figures):
    records = [r | {"notes": ["Own", "Shared"]} for r in sweep(size=[8, 64])]
    records += [r | {"notes": ["Shared"]} for r in sweep("net/bandwidth", size=[8, 64])]
    page = report(records)
    assert re.findall(r"Note \d: \w+", words(page)) == ["Note 2: Own", "Note 1: Shared"]
    assert "Note 2: Own Also read note 1." in words(part(page, "net-latency"))
    assert "Also read note 1." in words(part(page, "net-bandwidth"))
    assert words(part(page, "note.1")) == "Note 1: Shared net/bandwidth, net/latency"


@pytest.mark.parametrize(("count", "unfolded"), [(3, True), (4, False)])
def test_many_benchmarks_are_folded(report, no_figures, count, unfolded):
    names = [f"net/{number}" for number in range(count)]
    page = report(
        [record() | {"benchmark": name} for name in names],
        benchmarks=dict.fromkeys(names, declaration("net/latency")),
    )
    folds = page.findall(".//details[@class='benchmark']")
    assert ["open" in fold.attrib for fold in folds] == [unfolded] * count


def test_adapters_are_described_with_why_they_are_unusable(report):
    port = {"device": "mlx5_0", "port": 1, "firmware": "20.1", "software": False, "mtu": 4096}
    port |= {"link_layer": "InfiniBand", "state": "down", "rate": 25e9, "management": False}
    host = PROBE | {"rdma": {"ports": [port | {"gids": [], "unusable": "no link"}]}}
    expected = "mlx5_0 port 1: InfiniBand, down, 200 Gb/s, MTU 4096, firmware 20.1, unusable: no"
    assert expected in words(report([], hosts=[host]))


def test_skips_and_failures_alone_are_reported_by_reason(report):
    skipped = unmeasured(sweep(size=[8, 16, 32, 64, 128]), "skipped", "no adapter")
    failed = unmeasured(sweep(size=256), "failed", "rank 1 crashed")
    failed[0]["ranks"] = [{"rank": 1, "log": "logs/1.log"}]
    page = report(skipped + failed)
    assert [row[2:] for row in rows(part(page, "skips-and-failures"))[1:]] == [
        ["1 case, 6 records size=256 B", "rank 1 crashed First log: logs/1.log"],
        ["5 cases, 30 records size=8 B size=16 B size=32 B and 2 more", "no adapter"],
    ]
    assert "Nothing was measured: no adapter" in words(page)
    assert words(page).count("no adapter") == 2
    assert "1 case failed: in net/latency. First: rank 1 crashed" in words(page)


def test_an_incomplete_run_says_so(report, no_figures):
    page = report(sweep(repetitions=2, size=[8, 9])[1:])
    assert "incomplete: it has 3 of 4 planned" in words(page)


def test_every_case_that_a_limit_stopped_is_listed(report, no_figures):
    records = sweep(repetitions=1, size=[8, 16, 32, 64, 128])
    stops = [{"reason": "time", "width": width} for width in (0.03, 0.2, 0.04, 0.1)]
    planned = [
        {"benchmark": r["benchmark"], "params": r["params"], "stop": stop | {"repetitions": 1}}
        for r, stop in zip(records, [*stops, {"reason": "repetitions"}], strict=True)
    ]
    page = report(records, plan={"repetitions": 9, "until": {"width": 0.02}, "cases": planned})
    assert "main metric was within 2% of its median" in words(part(page, "provenance"))
    assert [row[1:] for row in rows(part(page, "provenance"))[1:]] == [
        ["size=128 B", "the limit of 9 repetitions", "–"],
        ["size=16 B", "the time limit", "20%"],
        ["size=64 B", "the time limit", "10%"],
        ["size=32 B", "the time limit", "4%"],
        ["size=8 B", "the time limit", "3%"],
    ]


def test_users_text_stays_text(report):
    markup = "\"'><blink>&amp;{{7*7}}"
    long = f"</script></style>{markup}" * 200
    records = [record(adapter=markup) | {"notes": [long]}]
    records[0]["metrics"][markup] = metric(1, markup)
    records += unmeasured([record(adapter=markup + "2")], "failed", long)
    finding = {"benchmark": markup, "fidelity": "software", "text": long}
    page = report(
        records, name=markup, findings=[finding], hosts=[PROBE | {"host": markup}], command=[markup]
    )
    assert "blink" not in {element.tag for element in page.iter()}
    assert words(page).count(long) == 3
    assert markup in words(page.find(".//figure"))


def test_half_a_surrogate_pair_is_replaced(report, no_figures):
    assert "Note 1: a?b" in words(report([record() | {"notes": ["a\ud800b"]}]))


def test_only_the_templates_hold_markup_and_none_turns_escaping_off():
    package = ROOT / "plots/report"
    for path in package.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
        assert not [text for text in texts if re.search(r"</?[a-z]", text)], path
        assert "Markup" not in path.read_text() or path.name == "templating.py"
    templates = list(package.glob("templates/*.html"))
    assert templates
    assert [t for t in templates if re.search(r"\|\s*safe|autoescape", t.read_text())] == []


@pytest.mark.slow
def test_the_report_of_quick_is_small_and_the_same_on_any_number_of_cores(tmp_path):
    run, one_core = ROOT / "results/reference/quick", {min(os.sched_getaffinity(0))}
    hetbench("report", run, "--out", tmp_path / "a.html")
    alone = {"preexec_fn": lambda: os.sched_setaffinity(0, one_core)}
    hetbench("report", run, "--out", tmp_path / "b.html", **alone)
    first, second = ((tmp_path / name).read_bytes() for name in ("a.html", "b.html"))
    assert (first == second, len(first) <= 3_000_000) == (True, True)


def test_what_is_too_much_is_left_out_and_counted(report, monkeypatch):
    monkeypatch.setattr(cases, "MAX_ROWS", 10)
    monkeypatch.setattr(benchmark, "MAX_PARTS", 1)
    monkeypatch.setattr(problems, "MAX_ROWS", 2)
    records = sweep("net/bandwidth", repetitions=1, size=[8, 64], depth=list(range(1, 10)))
    for size in range(5):
        records += unmeasured([record(size=size)], "failed", f"reason {size}")
    text = words(report(records))
    for omission in ("8 more cases", "1 more figure", "3 more failure reasons"):
        assert f"{omission} left out" in text
