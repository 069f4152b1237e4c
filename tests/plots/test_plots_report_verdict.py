"""`report --baseline` and `--limits`, whose verdict is that of `compare`."""

import json
import os
import sys

import pytest
from synthetic_runs import metric, sweep, unmeasured, write_run

from plots.cli import main
from plots.report import benchmark
from tests.monitoring.made_up_verdicts import troubled
from tests.support.program import hetbench
from tests.support.report_page import parsed, part, rows, words

LIMIT = '[[limit]]\nbenchmark = "{}"\nmetric = "round_trip_p50"\nmax = "{}"\n'


def steady(times, repetitions=6):
    """Each size takes that many nanoseconds, with little noise."""
    records = sweep(repetitions=repetitions, size=list(times))
    for entry in records:
        time = times[entry["params"]["size"]] * 1e-9 * (1 + entry["repetition"] / 1000)
        entry |= {"metrics": {"round_trip_p50": metric(time)}, "histograms": {}}
    return records


@pytest.fixture(autouse=True)
def base(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(benchmark, "MAX_PARTS", 0)
    return write_run(tmp_path / "base", steady({8: 100, 64: 900}))


@pytest.fixture
def judged(tmp_path):
    """Gives the package what `compare` printed, without the time that a new Python takes."""

    def report(records, *criteria, status, limits=None, baseline="base"):
        if records is not None:
            write_run(tmp_path / "new", records)
        options = ["--limits=limits.toml"] if limits else []
        (tmp_path / "limits.toml").write_text(limits or "")
        runs = [baseline, "new"] if baseline else ["new"]
        printed = hetbench("compare", *runs, *options, *criteria, "--json", status=status).stdout
        (tmp_path / "compared.json").write_text(printed)
        options += ["--baseline", baseline] if baseline else []
        assert main(["report", "new", "--out=r.html", "--comparison=compared.json", *options]) == 0
        page = parsed((tmp_path / "r.html").read_text())
        banners = [words(h2).lower() for h2 in page.findall(".//header/section/div/h2")]
        assert json.loads(printed)["outcome"] in banners
        return page

    return report


def opening(page):
    return words(page.find(".//header")[0])


def test_the_program_opens_the_report_with_the_verdict(tmp_path):
    write_run(tmp_path / "new", steady({8: 100, 64: 1800}))
    (tmp_path / "site.toml").write_text(LIMIT.format("net/latency", "1us"))
    hetbench("baseline", "save", "monday", "base", cwd=tmp_path)
    options = ["--baseline", "monday", "--limits", "site.toml", "--margin", "10%"]
    hetbench("report", "new", "--out", "r.html", *options, cwd=tmp_path)
    page = parsed((tmp_path / "r.html").read_text())
    assert opening(page) == (
        "Fail new against the baseline monday and the limits of site.toml: 1 metric worse; "
        "1 limit check not met. Compared 2 metrics in 2 of 2 measured cases, with a margin of 10%. "
        "Met 1 of 2 limit checks, on 2 of 2 measured cases. worse: 1 equivalent: 1 "
        "The whole comparison "
        "net/latency size=64 B: round_trip_p50 is 1.80 us: too high; the limit is at most 1us "
        "net/latency size=64 B: round_trip_p50 is worse, from 902 ns to 1.80 µs"
    )
    limits, changed, *_ = part(page, "comparison").findall("details")
    assert rows(limits)[1][::4] == ["not met too high", "1.80 us software"]
    assert rows(changed)[1][:6] == [
        *("worse", "net/latency", "size=64 B", "round_trip_p50", "902 ns", "1.80 µs software")
    ]
    assert rows(changed)[1][6].startswith("×2.00 [1.9")
    section = part(page, "net-latency")
    assert "not met: 1 worse: 1 software" in words(section[0])
    assert [row[1] for row in rows(section)] == ["Run", "monday", "new", "monday", "new"]


def test_a_pass_says_what_it_covers(judged):
    page = judged(steady({8: 100, 64: 900, 512: 5000}), status=0)
    assert opening(page).startswith(
        "Pass new against the baseline base. Compared 2 metrics in 2 of 3"
    )
    assert "only in NEW net/latency size=512 B" in words(part(page, "comparison"))


@pytest.mark.parametrize(
    ("records", "doubt"),
    [
        (steady({8: 100, 64: 900}, repetitions=1), "2 metrics undecided"),
        (steady({8: 100}), "1 case of BASE missing from NEW"),
    ],
)
def test_what_could_not_be_judged_is_no_pass(judged, records, doubt):
    lenient = f"Inconclusive new against the baseline base. Not judged: {doubt}."
    assert opening(judged(records, status=0)).startswith(lenient)
    strict = f"Fail new against the baseline base: {doubt}. Compared"
    assert opening(judged(None, "--strict", status=1)).startswith(strict)


def test_a_lost_case_and_another_back_end_are_named(judged):
    records = [entry | {"backends": {"fabric": "verbs"}} for entry in steady({8: 100})]
    page = judged(records + unmeasured(steady({64: 1}), "failed", "port down"), status=1)
    assert "size=64 B: failed: port down" in opening(page)
    assert "size=8 B: round_trip_p50 is incomparable" in opening(page)
    assert rows(part(page, "comparison"))[1][4:6] == ["100 ns shm", "100 ns software verbs"]


def test_the_baselines_troubles_are_not_the_runs(tmp_path, judged):
    write_run(tmp_path / "old", steady({8: 100}) + unmeasured(steady({64: 1}), "failed", "fire"))
    page = judged(steady({8: 100}), status=0, baseline="old")
    assert "fire" not in words(page.find(".//header")) + words(part(page, "skips-and-failures"))


def test_an_ignored_parameter_is_disclosed(judged):
    records = [r | {"params": r["params"] | {"depth": 1}} for r in steady({8: 100, 64: 900})]
    page = judged(records, "--ignore=depth", status=0)
    assert "matched in spite of depth" in words(part(page, "comparison"))


def test_limits_alone_name_their_cases_and_fail_where_nothing_was_measured(judged):
    limits = LIMIT.format("net/latency", "1us") + "where = { size = 8 }\n"
    page = judged(steady({8: 100, 64: 5000}), status=0, limits=limits, baseline=None)
    assert opening(page).startswith(
        "Pass new against the limits of limits.toml. Met 1 of 1 limit check, on 1 of 2 measured"
    )
    assert rows(part(page, "comparison"))[1][:3] == ["met", "net/latency", "size=8 B"]
    page = judged(None, status=1, limits=LIMIT.format("<blink>", "1us"), baseline=None)
    assert rows(part(page, "comparison"))[1][1:5] == ["<blink>", "", "round_trip_p50", "–"]


def test_a_pass_does_not_stand_above_a_failed_fleet(tmp_path, judged):
    run = write_run(tmp_path / "new", steady({8: 100, 64: 900}))
    (run / "verdict.json").write_text(json.dumps(troubled(8).document()))
    header = judged(None, status=0).find(".//header")
    assert [words(title) for title in header.iter("h2")] == ["Fail", "Pass"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("base base --baseline base", "judge one run, and 2 were named"),
        ("base --baseline absent", "absent"),
        ("base --limits absent.toml", "absent.toml"),
        ("base --baseline base --margin 5", "write it as 5% or 0.05"),
        ("base --margin 5%", "--margin requires --baseline"),
        ("base --ignore size", "--ignore requires --baseline"),
        ("base --strict", "--strict requires --baseline"),
    ],
)
def test_bad_usage_writes_no_report(tmp_path, arguments, message):
    done = hetbench("report", "--out=r.html", *arguments.split(), cwd=tmp_path, status=2)
    assert message in done.stderr
    assert not (tmp_path / "r.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--baseline=base", "is made by the hetbench program"),
        ("--comparison=base/run.json", "needs the --baseline or --limits"),
        ("--comparison=base/run.json --baseline=base", "base/run.json is damaged"),
    ],
)
def test_the_package_makes_no_verdict_of_its_own(capsys, arguments, message):
    assert main(["report", "base", "--out=r.html", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


def test_only_the_report_needs_jinja2(tmp_path):
    (tmp_path / "lacking").mkdir()
    (tmp_path / "lacking/jinja2.py").write_text("raise ImportError")
    lacking = {"HETBENCH_PYTHON": sys.executable, "PYTHONPATH": str(tmp_path / "lacking")}
    options = {"cwd": tmp_path, "env": os.environ | lacking}
    refusal = hetbench("report", "base", "--out=r.html", status=2, **options).stderr
    assert "with matplotlib and jinja2" in refusal
    hetbench("plot", "base", "--out=figures", "--format=svg", **options)
