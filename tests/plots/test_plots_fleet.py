"""The report and the heat maps of a fleet, which are grids of hosts by devices."""

import csv
import json

import pytest
from synthetic_runs import record, unmeasured, write_run

from plots.cli import main
from plots.fleet import run_grid, verdict_grid
from plots.load import load_results
from plots.report import readings
from plots.report.gallery import Gallery
from plots.report.templating import fill
from plots.report.verdict import unjudged_fleet, verdict_view
from plots.styles import paper_style
from plots.verdict import load_verdicts
from plots.verdict_maps import verdict_maps
from tests.health.made_up_cluster import write_judged_run
from tests.monitoring.made_up_verdicts import Fleet, gpu, node, port, troubled
from tests.support.report_page import parsed, words


def verdict_of(fleet, folder):
    [verdict] = load_verdicts(load_results([fleet.write(folder / "run")]).runs).values()
    return verdict


def screen_of(grid):
    return parsed(fill("unjudged_fleet.html", fleet=unjudged_fleet(grid, "run")))


def rows_of(grid):
    """Each row's name and signs, with a blank before each group of columns."""
    table = screen_of(grid)
    return {row[0].text: "".join(c.text or " " for c in row[1:]) for row in table.find(".//tbody")}


def report(*runs):
    page = runs[0].parent / "report.html"
    assert main(["report", f"--out={page}", *map(str, runs)]) == 0
    return page.read_text()


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return verdict_of(troubled(1024).halve_rail(6), tmp_path_factory.mktemp("large"))


def test_the_report_opens_with_the_verdict_and_then_the_grid(tmp_path):
    page = report(troubled(8).write(tmp_path / "run"))
    header = page[page.index("<header") : page.index("</header>")]
    parts = ["<h2>Fail</h2>", "8 hosts: 2 failures, 1 warning, 1 required check not made."]
    parts += ['class="grid"', f"<code>{node(1)},{node(3)}</code>", "Reseat the cable"]
    parts += ["xid is not checked for 1 part"]
    assert sorted(parts, key=header.index) == parts
    assert "What looks wrong" not in page
    assert "Port bandwidth by host and rail" in page


def test_each_of_eight_hosts_has_a_row(tmp_path):
    rows = rows_of(verdict_grid(verdict_of(troubled(8), tmp_path)))
    assert rows == {node(i): " ✓ ✓✓✓✓✓✓✓✓ ✓✓✓✓✓✓✓✓" for i in range(8)} | {
        node(1): " ✓ ✓✓✓✓✓✓✓✓ ✓✓✓✗✓✓✓✓",
        node(3): " ✓ ✓✓✓✓✓✗✓✓ ✓✓✓✓✓✓✓✓",
        node(5): " ✓ !✓✓✓✓✓✓✓ ✓✓✓✓✓✓✓✓",
        node(6): " ✓ ✓✓✓✓✓✓✓? ✓✓✓✓✓✓✓✓",
    }


def test_hosts_of_a_thousand_that_fared_alike_share_a_row(large):
    assert list(rows_of(verdict_grid(large)).items()) == [
        (node(128), " ✓ ✓✓✓✓✓✓✓✓ ✓✓✓✗✓✓✗✓"),
        (node(384), " ✓ ✓✓✓✓✓✗✓✓ ✓✓✓✓✓✓✗✓"),
        (node(640), " ✓ !✓✓✓✓✓✓✓ ✓✓✓✓✓✓✗✓"),
        (node(768), " ✓ ✓✓✓✓✓✓✓? ✓✓✓✓✓✓✗✓"),
        (f"{node(0)} and 1,019 more", " ✓ ✓✓✓✓✓✓✓✓ ✓✓✓✓✓✓✗✓"),
    ]


def test_the_map_of_a_thousand_has_a_square_for_every_part(large):
    picture = screen_of(verdict_grid(large))
    assert [svg.get("height") for svg in picture.iter("svg")] == ["256"] * 16
    assert sum(path.get("d").count("M") for path in picture.iter("path")) == 1024 * 17
    tips = [title.text for title in picture.iter("title")]
    assert len(tips) == 1024 + 3
    assert f"{node(384)} gpu5: failed\necc: 2, expected 0; uncorrected" in tips


def test_the_heat_map_of_a_thousand_shows_a_port_and_a_rail(large):
    ports = next(m for m in verdict_maps(large, False) if m.name == "verdict-port_bandwidth")
    axes = ports.figure(paper_style("usenix", "column")).axes[0]
    dark = axes.images[0].get_array() > 0.5
    assert dark.shape == (114, 8)
    assert (dark[:, 6].all(), dark[128 // 9, 3], dark.sum()) == (True, True, 114 + 1)
    bold = [text.get_text() for text in axes.get_yticklabels() if text.get_weight() == "bold"]
    assert bold == [node(128)]
    assert ports.footnote.startswith(f"Findings: {node(128)} port mlx5_3:1, rail6.")


def test_of_too_many_parts_those_that_are_grave_or_unusual_keep_their_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(readings, "MAX_ROWS", 3)
    fleet = Fleet(4).find(port(node(3), 1), "port_bandwidth", "warn")
    fleet.set(port(node(2), 7), "port_bandwidth", status="not checked", value=None)
    fleet.set(port(node(1), 5), "port_bandwidth", value=46e9)
    gpus, ports = readings.readings_of(verdict_of(fleet, tmp_path))
    column = [heading.text for heading in ports.table.headings].index("port_bandwidth")
    assert [(row[0].text, row[column].badges) for row in ports.table.rows] == [
        (f"{node(1)} port mlx5_5:1", []),
        (f"{node(2)} port mlx5_7:1", ["not checked"]),
        (f"{node(3)} port mlx5_1:1", ["warning"]),
    ]
    assert (ports.table.rows[0][column].value, ports.omitted, gpus.noun) == (46e9, 29, "GPU")


def test_what_was_not_checked_never_looks_like_a_pass(tmp_path):
    fleet = Fleet(1)
    fleet.hosts.append("silent")
    fleet.set(port(node(0), 0), "port_bandwidth", status="not checked", alike=True)
    fleet.set(port(node(0), 1), "port_bandwidth", status="not checked")
    fleet.set(gpu(node(0), 8), "ecc", status="not checked", required=False)
    verdict = verdict_of(fleet, tmp_path)
    assert rows_of(verdict_grid(verdict)) == {
        node(0): " ✓ ✓✓✓✓✓✓✓✓– ≈?✓✓✓✓✓✓",
        "silent": " ?".ljust(21),
    }
    screen = fill("verdict_screen.html", view=verdict_view(verdict, False, Gallery()))
    assert words(parsed(screen)).startswith("Incomplete 2 hosts: 0 failures")


def test_plot_draws_each_rate_of_a_verdict_with_its_data(tmp_path):
    fleet = Fleet(2).find(port(node(1), 2), "port_bandwidth", value=0)
    run, out = fleet.write(tmp_path / "run"), tmp_path / "out"
    assert main(["plot", f"--out={out}", "--format=svg", str(run)]) == 0
    assert len(list(out.glob("verdict-*.svg"))) == 3
    rows = list(csv.DictReader((out / "verdict-port_bandwidth.csv").read_text().splitlines()))
    bad = [[row[k] for k in ("host", "index", "ratio")] for row in rows if row["status"] != "pass"]
    assert (len(rows), bad) == (16, [[node(1), "2", "0"]])


def test_the_text_of_a_verdict_stays_text(tmp_path):
    markup = '"><blink>$x^$'
    fleet = Fleet([markup, *map(node, range(20))])
    words = dict.fromkeys(("evidence", "remedy", "origin", "value", "expected"), markup)
    fleet.find({"kind": "port", "host": markup, "name": markup}, markup, **words)
    fleet.find(port(markup, 0), "port_bandwidth", value=1.0)
    page = report(fleet.write(tmp_path / "run"))
    assert ("<blink>" in page, "&#34;&gt;&lt;blink&gt;$x^$" in page) == (False, True)


@pytest.mark.parametrize(
    "damage",
    [
        {"status": "well"},
        {"checks": {}},
        {"findings": [{"check": "ecc"}]},
        {"checks": [{"part": {"kind": "gpu"}, "check": "ecc", "status": "pass"}]},
        {"format": 2},
    ],
)
def test_a_damaged_verdict_gives_no_report(tmp_path, capsys, damage):
    run = Fleet(1).write(tmp_path / "run")
    (run / "verdict.json").write_text(json.dumps(Fleet(1).document() | damage))
    assert main(["report", f"--out={tmp_path / 'report.html'}", str(run)]) == 2
    assert "verdict.json" in capsys.readouterr().err


def test_a_run_on_each_adapter_has_a_grid_in_which_nothing_passes(tmp_path):
    places = [{"host": h, "adapter": a} for h in ("n10", "n9") for a in ("ib0", "ib1")]
    records = [record("net/bandwidth", **place) for place in places]
    records[3:] = unmeasured(records[3:], "failed", "port down")
    run = write_judged_run(tmp_path / "run", records, places[:1])
    judged = json.loads((run / "outliers.json").read_text()) | {"coverage": "Judged."}
    del judged["comparisons"][0]["params"]["adapter"]
    (run / "outliers.json").write_text(json.dumps(judged))
    results = load_results([run])
    assert rows_of(run_grid(results, results.runs[0])) == {"n9": " ≈✗", "n10": " ✗≈"}
    page = report(run)
    assert page.index("an outlier on 2 of 2 hosts") < page.index("What looks wrong")
    (run / "outliers.json").unlink()
    results = load_results([run])
    assert rows_of(run_grid(results, results.runs[0])) == {"n9": " ?✗", "n10": " ??"}


def test_a_run_on_one_host_has_no_grid(tmp_path):
    records = [record("net/bandwidth", host="n1", adapter=name) for name in ("ib0", "ib1")]
    results = load_results([write_run(tmp_path / "run", records)])
    assert run_grid(results, results.runs[0]) is None
