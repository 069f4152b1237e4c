"""`reproduce` runs, draws and judges one file."""

import json
import re
import shutil

import pytest

from tests.support.program import ROOT, hetbench, records

PAPERS = sorted(path.stem for path in (ROOT / "harness/suites").glob("paper-*.toml"))
SLOW = pytest.mark.slow


def cases(run):
    return sorted({(r["params"]["verb"], r["params"]["size"]) for r in records(run)})


def test_the_whole_file_is_run_drawn_and_judged(reproduced):
    assert len(records(reproduced / "runs/latency")) == 18
    drawn = {path.name for path in (reproduced / "figures").iterdir()}
    assert drawn >= {"writes.svg", "writes.csv", "times.tex", "numbers.tex"}
    (claim,) = json.loads((reproduced / "claims.json").read_text())["claims"]
    assert (claim["verdict"], claim["measured"]) == ("reproduced", pytest.approx(3))


def test_a_figure_runs_only_its_cases_and_the_whole_goes_on_from_them(paper, tmp_path):
    out = tmp_path / "out"
    hetbench("reproduce", paper, "--out", out, "--figure", "writes")
    assert cases(out / "runs/latency") == [("read", 8), ("read", 64), ("write", 8), ("write", 64)]
    assert not (out / "runs/tool").exists()
    assert {path.stem for path in (out / "figures").iterdir()} == {"writes"}
    before = records(out / "runs/latency")
    done = hetbench("reproduce", paper, "--out", out)
    after = records(out / "runs/latency")
    assert (after[:8], len(after)) == (before, 18)
    assert "echo 'took 6 ms'" in done.stderr


@SLOW
def test_one_number_keeps_the_earlier_ones_in_their_file(paper, tmp_path):
    numbers = tmp_path / "out/figures/numbers.tex"
    hetbench("reproduce", paper, "--out", tmp_path / "out", "--figure", "Slow")
    assert "\\Fast" not in numbers.read_text()
    hetbench("reproduce", paper, "--out", tmp_path / "out", "--figure", "Fast")
    assert all(macro in numbers.read_text() for macro in ("\\Slow", "\\Fast"))


@SLOW
def test_a_figure_does_not_finish_the_rest_of_an_interrupted_call(reproduced, paper, tmp_path):
    out = shutil.copytree(reproduced, tmp_path / "out")
    stored = out / "runs/latency/records.jsonl"
    stored.write_text("".join(stored.read_text().splitlines(keepends=True)[:9]))
    hetbench("reproduce", paper, "--out", out, "--figure", "writes")
    assert len(records(stored.parent)) == 9 + 4
    hetbench("reproduce", paper, "--out", out)
    assert len(records(stored.parent)) == 18


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('size = "8..64"', "size = 9", "size=9"),
        ('"suites/latency.toml"', '"../latency.toml"', "outside this file's folder"),
        ('"suites/latency.toml"', '"paper-xstore:ycsbb"', "did you mean 'ycsb'"),
        ("[suites.tool]", '[suites."../tool"]', "becomes a directory"),
        ("[suites]", "[quick]\ncolour = 1\n[suites]", "unknown key 'colour'"),
        pytest.param('rows = "n"', 'rows = "m"', "'m'", marks=SLOW),
        pytest.param('metric = "time", set', 'metric = "tim", set', "metric 'tim'", marks=SLOW),
    ],
)
def test_a_mistake_anywhere_stops_it_before_anything_runs(paper, tmp_path, old, new, message):
    paper.write_text(paper.read_text().replace(old, new))
    done = hetbench("reproduce", paper, "--out", tmp_path / "out", "--figure=Slow", status=2)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        pytest.param(["--set=duration=3ms"], "have changed since it was measured", marks=SLOW),
        pytest.param(["--quick"], "was begun without --quick", marks=SLOW),
        pytest.param(["--figure=write"], "did you mean 'writes'", marks=SLOW),
    ],
)
def test_other_measurements_are_not_mixed_in(reproduced, paper, flags, message):
    before = (reproduced / "runs/latency/records.jsonl").read_bytes()
    assert message in hetbench("reproduce", paper, "--out", reproduced, *flags, status=2).stderr
    assert (reproduced / "runs/latency/records.jsonl").read_bytes() == before


@SLOW
def test_a_directory_of_the_users_is_left_alone(paper):
    assert "not empty" in hetbench("reproduce", paper, "--out", paper.parent, status=2).stderr
    assert sorted(path.name for path in paper.parent.iterdir()) == ["paper.toml", "suites"]


@SLOW
def test_quick_is_one_short_repetition_and_a_failure_spares_the_rest(paper, tmp_path):
    paper.write_text(paper.read_text().replace('["echo",', '["false",'))
    done = hetbench("reproduce", paper, "--out", tmp_path / "out", "--quick", status=1)
    measured = records(tmp_path / "out/runs/latency")
    assert {(r["repetition"], r["params"]["duration"]) for r in measured} == {(0, 0.05)}
    assert "not drawn, for the reasons above: times, Slow, Fast" in done.stderr
    assert (tmp_path / "out/figures/writes.svg").exists()


FROM_VALUES = """
[runs]
earlier = "data/earlier"

[[figure]]
name = "tail"
benchmark = "rdma/latency"
kind = "cdf"
y = "round_trip"
x_range = ["1ns", "1ms"]
where = { verb = "read", size = 8 }
series = "run"

[[figure]]
name = "beside"
benchmark = "my/echo"
x = "n"
y = "time"
reference = [{ csv = "data/theirs.csv" }]

[[number]]
name = "Spread"
benchmark = "rdma/latency"
value = "round_trip_mean"
where = { run = "latency", verb = "read", size = 8 }
take = "interval"
"""


@SLOW
def test_what_depends_on_values_passes_the_check_and_its_files_travel(reproduced, paper, tmp_path):
    shutil.copytree(reproduced / "runs/latency", paper.parent / "data/earlier")
    (paper.parent / "data/theirs.csv").write_text("n,time\n2,0.001\n6,0.0015\n")
    paper.write_text(paper.read_text() + FROM_VALUES)
    hetbench("reproduce", paper, "--out", tmp_path / "out", "--figure=tail,beside,Spread")
    shutil.rmtree(paper.parent)
    hetbench("pack", tmp_path / "out", "--out", tmp_path / "a.tar.gz")
    shutil.unpack_archive(tmp_path / "a.tar.gz", tmp_path)
    hetbench("redraw", tmp_path / "hetbench-artifact", "--out", tmp_path / "again")
    for name in ("tail.svg", "beside.svg", "numbers.tex"):
        drawn = (tmp_path / "out/figures" / name).read_bytes()
        assert (tmp_path / "again/out" / name).read_bytes() == drawn


@pytest.mark.parametrize("name", PAPERS)
def test_each_papers_file_takes_every_experiment_of_its_suite(name):
    suite = (ROOT / f"harness/suites/{name}.toml").read_text()
    experiments = re.findall(r'^experiment = "(.*)"', suite, re.MULTILINE)
    assert len(experiments) == suite.count("[[benchmark]]")
    file = (ROOT / f"results/papers/{name}.toml").read_text()
    assert set(re.findall(rf'"{name}:(.*)"', file)) == set(experiments)
    assert hetbench("list", name).stdout


@SLOW
@pytest.mark.parametrize("name", PAPERS)
def test_each_papers_file_passes_its_check(name, tmp_path):
    planned = hetbench("reproduce", name, "--out", tmp_path / "out", "--dry-run").stdout
    counts = re.findall(r"^\s*\S+\s+(?:figure|table|number)\s+(\d+)$", planned, re.MULTILINE)
    assert counts
    assert "0" not in counts
    assert not (tmp_path / "out").exists()
