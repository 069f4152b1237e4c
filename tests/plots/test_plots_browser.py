"""The report in Chromium: its layout, its controls, and what it says of a real run of `quick`."""

import base64
import re
import shlex
import subprocess

import pytest
from browser import chromium
from machine_runs import EQUIPPED, every_ceiling, write_machine_run, write_troubled_run
from synthetic_runs import PROBE, declaration, metric, record, unmeasured, write_run

from plots.cli import main
from tests.monitoring.made_up_verdicts import troubled
from tests.support.program import ROOT, hetbench

pytestmark = pytest.mark.slow

SURVEY = """(() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const root = document.documentElement, screens = root.scrollHeight / innerHeight;
  all("main details").forEach(fold => fold.open = true);
  return {
    screens,
    bottom: box(document.querySelector("header")).bottom,
    overflow: root.scrollWidth - root.clientWidth,
    scrolled: all("header .scroll").filter(e => e.scrollWidth > e.clientWidth + 1).length,
    smallest_type: Math.min(...all("header *").map(e => parseFloat(getComputedStyle(e).fontSize))),
    questions: all("header h2").map(e => e.firstChild.textContent),
    run_columns: all("header table:first-child thead").slice(0, 1).flatMap(
      head => [...head.querySelectorAll("[scope]")].map(e => [e.textContent, box(e).top])),
    commands: all("header dd code").map(e => e.innerText),
    text: document.querySelector("header").innerText,
    foreign: all("script:not(body > :last-child), link, iframe, blink, img:not([src^='data:'])"),
    images: all("img").map(image => image.naturalWidth > 0),
    dead_links: all("a").map(a => a.getAttribute("href"))
      .filter(target => !document.getElementById(target.slice(1))),
  };
})()"""
QUESTIONS = ["Ceilings", "What looks wrong", "The papers' claims", "What to run next"]
TABLE = "#net-latency > details:first-of-type"
# As text, or by their digits alone, neither the sizes nor the times are in order.
TIMES = {8: 2e-3, 64: 9e-7, 512: None, 4096: 1.5e-6, 65536: 1.2, 1 << 20: 4e-8}
SIZES = ["8 B", "64 B", "512 B", "4 KiB", "64 KiB", "1 MiB"]


@pytest.fixture(scope="module")
def shared_browser():
    with chromium() as started:
        yield started


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    assert shared_browser.complaints() == []


@pytest.fixture
def look_at(browser):
    def look(folder, width, height, questions=QUESTIONS):
        """Also holds the page to what is true of it at any size."""
        browser.open(folder / "report.html", width, height)
        seen = browser.evaluate(SURVEY)
        assert (seen["foreign"], seen["dead_links"]) == ([], [])
        assert set(seen["images"]) == {True}
        assert seen["overflow"] == 0
        assert seen["smallest_type"] >= 12
        assert seen["questions"][1:] == questions
        return seen

    return look


def write_report(folder, *runs):
    assert main(["report", f"--out={folder / 'report.html'}", *map(str, runs)]) == 0
    return folder


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """It has enough benchmarks for them to be folded, and a table of mixed units."""
    folder = tmp_path_factory.mktemp("controls")
    records = [
        record(size=size, verb="read" if size < 512 else "write")
        | {"metrics": {"round_trip_p50": metric(time)} if time else {}, "notes": ["Mind the gap"]}
        for size, time in TIMES.items()
    ]
    names = ["net/latency", *(f"other/{number}" for number in range(6))]
    records += [record() | {"benchmark": name, "notes": ["Mind the gap"]} for name in names[1:]]
    declared = dict.fromkeys(names, declaration("net/latency") | {"figures": []})
    return (
        write_report(folder, write_run(folder / "run", records, benchmarks=declared))
        / "report.html"
    )


def sizes_shown(browser):
    return browser.texts(f"{TABLE} td:nth-child(2)")


def test_a_request_or_an_error_would_be_noticed(browser, tmp_path):
    (tmp_path / "bad.html").write_text('<img src="absent.png"><script>missing()</script>')
    browser.open(tmp_path / "bad.html")
    complaints = browser.complaints()
    assert (tmp_path / "absent.png").as_uri() in complaints
    assert any("missing is not defined" in complaint for complaint in complaints)


@pytest.mark.parametrize("width", [1440, 375])
def test_the_bar_stays_in_view_and_its_links_unfold_their_targets(browser, page, width):
    browser.open(page, width, 500)
    assert sizes_shown(browser) == []
    browser.click("nav summary", "Benchmarks")
    browser.click("nav a", "net/latency")
    assert sizes_shown(browser) == SIZES
    assert browser.texts(".menu a") == []
    bar = browser.one("nav").size["height"]
    assert (browser.top("nav"), bar <= browser.top("#net-latency") < bar + 20) == (0, True)
    browser.click("nav a", "Machine")
    assert (browser.top("nav"), bar <= browser.top("#machine") < bar + 20) == (0, True)
    browser.driver.execute_async_script("requestAnimationFrame(arguments[0])")
    assert browser.texts("nav [aria-current]") == ["Machine"]


def test_a_table_sorts_by_value_across_units(browser, page):
    browser.open(page, fragment="#net-latency")
    rising = ["1 MiB", "64 B", "4 KiB", "8 B", "64 KiB"]
    for expected in ([*rising, "512 B"], [*rising[::-1], "512 B"], SIZES):
        browser.click(f"{TABLE} th button", "Median round trip")
        assert sizes_shown(browser) == expected
    for expected in (SIZES, SIZES[::-1]):
        browser.one(f"{TABLE} th:nth-child(2) button").send_keys("\n")
        assert sizes_shown(browser) == expected
    assert browser.texts(f"{TABLE} [aria-sort=descending]") == ["size"]
    browser.click(f"{TABLE} th button", "verb")
    assert sizes_shown(browser) == ["64 B", "8 B", "1 MiB", "64 KiB", "4 KiB", "512 B"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("READ", ["8 B", "64 B"]),
        ("write kib", ["4 KiB", "64 KiB"]),
        ("4KiB", ["4 KiB", "64 KiB"]),
        ("size=4KiB", ["4 KiB"]),
        ("size=8B,1MiB verb=write", ["1 MiB"]),
        ("median_round_trip=1.50us", ["4 KiB"]),
        ("<b>(", []),
    ],
)
def test_a_table_filters(browser, page, typed, expected):
    browser.open(page, fragment="#net-latency")
    browser.type(f"{TABLE} input", typed)
    assert sizes_shown(browser) == expected
    assert browser.texts(f"{TABLE} output") == [f"{len(expected)} of 6 rows match"]
    browser.click(f"{TABLE} th button", "size")
    assert sizes_shown(browser) == expected
    browser.type(f"{TABLE} input", "")
    assert sizes_shown(browser) == SIZES


def test_a_link_reaches_a_benchmark_that_the_filter_hides(browser, page):
    browser.open(page)
    browser.type("#benchmarks > .filter input", "other/3")
    assert browser.texts(".benchmark h3") == ["other/3"]
    browser.click("#notes a", "net/latency")
    assert (len(browser.texts(".benchmark h3")), sizes_shown(browser)) == (7, SIZES)
    assert browser.one("#net-latency .note a").get_attribute("title") == "Note 1: Mind the gap"


def test_everything_folds_and_unfolds(browser, page):
    browser.open(page)
    browser.click("nav button", "Unfold all")
    assert len(browser.texts("main table")) == len(browser.all("main table"))
    browser.click("nav button", "Fold all")
    assert browser.texts("main table") == []


def test_it_can_be_read_without_scripts(browser, page):
    browser.open(page, scripts=False)
    assert browser.all("button, input") == []
    browser.click("nav summary", "Benchmarks")
    browser.click("nav a", "net/latency")
    browser.click("nav summary", "Benchmarks")
    browser.click("#net-latency summary", "net/latency")
    assert sizes_shown(browser) == SIZES


@pytest.mark.parametrize("scripts", [True, False])
def test_print_has_what_is_folded_and_no_controls(browser, page, scripts):
    browser.open(page, scripts=scripts)
    pdf = base64.b64decode(browser.driver.execute_cdp_cmd("Page.printToPDF", {})["data"])
    read = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True)
    text = read.stdout.decode()
    assert [word for word in ("1.50 µs", "Unfold", "Filter", "Meaning") if word in text] == [
        "1.50 µs"
    ]
    assert sizes_shown(browser) == []


def test_labels_of_any_length_stay_text_and_within_the_window(tmp_path, look_at, browser):
    long = "<blink>" + "W" * 3000
    records = [record(adapter=long + own) | {"benchmark": long, "notes": [long]} for own in "ab"]
    records += unmeasured([records[0] | {"params": {"adapter": long}}], "failed", long)
    declared = {long: declaration("net/latency") | {"summary": long}}
    hosts = [PROBE | {"host": long}]
    write_report(
        tmp_path, write_run(tmp_path / long[:250], records, benchmarks=declared, hosts=hosts)
    )
    for width in (1440, 375):
        look_at(tmp_path, width, 800)
        assert browser.texts(".benchmark h3") == [long]


def test_a_comparison_is_first_and_its_cases_filter_by_setting(tmp_path, look_at, browser):
    for name, slowdown in (("base", 1), ("new", 3)):
        records = [record(repetition=r, slowdown=slowdown, size=s) for s in TIMES for r in range(9)]
        write_run(tmp_path / name, records)
    hetbench("report", "new", "--baseline=base", "--out=report.html", cwd=tmp_path)
    seen = look_at(tmp_path, 375, 700, questions=["This machine", *QUESTIONS])
    assert (seen["questions"][0], browser.top(".banner") < 60) == ("Fail", True)
    browser.type("#comparison input", "size=4KiB verdict=worse")
    assert browser.texts("#comparison .settings") == ["size=4 KiB"]


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    hetbench("run", "quick", "--repetitions=1", "--out", folder / "quick", timeout=900)
    return write_report(folder, folder / "quick")


def test_the_first_screen_of_quick_fits_a_window(quick, look_at):
    # A browser's own bars take about 100 of the 900 pixels.
    seen = look_at(quick, 1440, 800)
    assert seen["bottom"] <= 800
    assert seen["scrolled"] == 0
    assert seen["screens"] <= 12
    assert re.search(r"Memory bandwidth\s+[\d.]+ GB/s (hardware|software)", seen["text"])


def test_it_needs_no_sideways_scrolling_on_a_phone(quick, look_at):
    assert look_at(quick, 375, 700)["scrolled"] == 0


def test_the_program_takes_the_commands_that_it_suggests(quick, look_at):
    commands = [shlex.split(command)[1:] for command in look_at(quick, 1440, 800)["commands"]]
    assert ["run", "full"] in commands
    (quick / "cluster.toml").write_text('launcher = "local"')
    for words in commands:
        hetbench(*words, "--dry-run" if words[0] == "run" else "--format=svg", cwd=quick)


def test_the_example_draws_a_run_of_quick(quick):
    hetbench("plot", ROOT / "examples/figures.toml", quick / "quick", "--out", quick / "example")
    drawn = {path.stem for path in (quick / "example").glob("*.pdf")}
    assert drawn == {"fabric", "ycsb", "memory", "tpcc-latency", "tpcc-tail", "transactions"}


def test_a_troubled_run_still_fits_and_its_text_stays_text(tmp_path, look_at):
    markup = "<blink>rank 1</blink> timed out <img src=x> <script>fail()</script> " * 5
    write_report(tmp_path, write_troubled_run(tmp_path / "run", markup))
    seen = look_at(tmp_path, 1440, 900)
    assert seen["bottom"] <= 900
    assert "<blink>rank 1</blink> timed out" in seen["text"]
    assert look_at(tmp_path, 375, 700)["scrolled"] == 0


@pytest.mark.parametrize("names", ["ab", "abcde"])
def test_clusters_stand_side_by_side(tmp_path, names, look_at):
    runs = [write_machine_run(tmp_path / n, every_ceiling(), hosts=[EQUIPPED]) for n in names]
    seen = look_at(write_report(tmp_path, *runs), 1440, 900)
    shown, tops = zip(*seen["run_columns"], strict=True)
    assert ("".join(shown), len(set(tops)), seen["scrolled"]) == (names, 1, 0)
    look_at(tmp_path, 375, 700)


@pytest.mark.parametrize("hosts", [8, 1024])
def test_a_verdict_and_the_grid_of_its_fleet_fit_a_window(tmp_path, hosts, look_at):
    write_report(tmp_path, troubled(hosts).halve_rail(6).write(tmp_path / "run"))
    seen = look_at(tmp_path, 1440, 800, questions=[])
    assert (seen["questions"], seen["scrolled"]) == (["Fail"], 0)
    assert seen["bottom"] <= 800
    look_at(tmp_path, 375, 700, questions=[])
