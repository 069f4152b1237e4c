"""`plot` from the command line to the files, and the errors that `report` shares."""

import csv
import os
import re
import resource
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from synthetic_runs import record, sweep, unmeasured, write_run

from plots.cli import main
from plots.output import file_stem

ROOT = Path(__file__).parents[2]


def as_program(*arguments, environment=None, **options):
    return subprocess.run(
        [sys.executable, "-m", "plots", *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | (environment or {}),
        stderr=subprocess.PIPE,
        text=True,
        check=False,
        **{"stdout": subprocess.PIPE} | options,
    )


def plot(out, *arguments):
    return main(["plot", f"--out={out}", *map(str, arguments)])


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", sweep("net/bandwidth", size=[8, 64]))


def test_each_figure_comes_in_every_format_with_its_data(run, tmp_path, capfd):
    assert plot(tmp_path / "out", "--", run) == 0
    written = [tmp_path / f"out/net-bandwidth-size.{e}" for e in ("pdf", "svg", "png", "csv")]
    assert capfd.readouterr() == ("".join(f"{path}\n" for path in written), "")
    assert sorted((tmp_path / "out").iterdir()) == sorted(written)
    values = [r["metrics"]["bandwidth"]["value"] for r in sweep("net/bandwidth", size=8)]
    first = rows(written[-1])[0]
    assert [float(first[column]) for column in ("median", "low", "high")] == pytest.approx(
        [statistics.median(values), min(values), max(values)]
    )
    assert (first["size"], first["unit"], first["fidelity"]) == ("8", "B/s", "software")


def test_a_cdf_comes_with_all_its_samples(tmp_path):
    assert plot(tmp_path / "out", "--format=svg", write_run(tmp_path / "run", sweep())) == 0
    steps = rows(tmp_path / "out/net-latency-cdf.csv")
    assert sum(int(step["samples"]) for step in steps) == 6 * 20
    assert steps[-1]["cumulative_share"] == "1"


@pytest.mark.parametrize(
    ("style", "width", "inches"),
    [("usenix", "column", 3.33), ("acm", "column", 3.337), ("ieee", "page", 7.16)],
)
def test_a_pdf_has_the_venues_width_and_embedded_truetype(run, tmp_path, style, width, inches):
    assert plot(tmp_path, f"--style={style}", f"--width={width}", "--format=pdf", run) == 0
    pdf = (tmp_path / "net-bandwidth-size.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(72 * inches)
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_the_same_input_gives_the_same_bytes_whatever_the_environment(tmp_path):
    run = write_run(tmp_path / "run", sweep(verb=["read", "write"], inline=[False, True]))
    settings = tmp_path / "matplotlibrc"
    settings.write_text("font.size: 20\ntext.usetex: True\nsavefig.bbox: tight\nsvg.fonttype: none")
    outputs = []
    for environment in (
        {"PYTHONHASHSEED": "1"},
        {"PYTHONHASHSEED": "2", "MATPLOTLIBRC": str(settings), "SOURCE_DATE_EPOCH": "86400"},
    ):
        for command, out in (("plot", "out"), ("report", "out/report.html")):
            result = as_program(command, f"--out={tmp_path / out}", run, environment=environment)
            assert (result.returncode, result.stderr) == (0, "")
        outputs.append({path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()})
    assert [name for name in outputs[0] if outputs[0][name] != outputs[1][name]] == []


def test_names_stay_text(tmp_path):
    records = sweep("net/bandwidth", size=[8, 64], adapter="-a,b")
    runs = [write_run(tmp_path / name, records) for name in ("=1+1", "_hidden", r"$\bad{$")]
    assert plot(tmp_path / "out", "--format=svg", "--", *runs) == 0
    data = rows(tmp_path / "out/net-bandwidth-size.csv")
    assert (data[0]["run"], data[0]["adapter"]) == ("'=1+1", "'-a,b")
    assert "<!-- _hidden -->" in (tmp_path / "out/net-bandwidth-size.svg").read_text()


def test_file_names_are_safe_and_distinct():
    taken = set()
    assert [file_stem(name, taken) for name in ("../a b", "A/B", "")] == ["a-b", "a-b-2", "figure"]


def test_characters_that_the_font_lacks_give_one_warning(tmp_path, capfd):
    run = write_run(tmp_path / "run", sweep("net/bandwidth", size=[8, 64], adapter="网卡"))
    assert plot(tmp_path / "out", run) == 0
    assert re.fullmatch(r"hetbench: the font lacks .*\n", capfd.readouterr().err)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plot run", "required: --out"),
        ("plot --out=out", "required: RUN_DIR"),
        ("plot --out=out --style=nature run", "invalid choice"),
        ("plot --out=out --format=pdf,gif run", "'gif' is none of pdf, svg, png"),
        ("plot --out=out absent", "absent does not exist"),
        ("plot --out=out .", "holds no run.json"),
        ("plot --out=run/run.json run", "is a file"),
        ("plot --out=out skipped", "nothing to plot"),
        ("report --out=run/records.jsonl run", "is not an HTML file"),
        ("report --out=out/report.html hostless", "run.json is damaged (it lacks 'host')"),
    ],
)
@pytest.mark.usefixtures("run")
def test_bad_usage_or_input_writes_nothing(tmp_path, monkeypatch, capfd, arguments, message):
    write_run(tmp_path / "skipped", unmeasured([record()], "skipped", "no device"))
    write_run(tmp_path / "hostless", [record()], hosts=[{}])
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 2
    assert re.fullmatch(f"hetbench: .*{re.escape(message)}.*\n", capfd.readouterr().err)
    assert not (tmp_path / "out").exists()


def test_a_failed_write_keeps_the_earlier_file_and_leaves_no_other(run, tmp_path):
    report = tmp_path / "out/report.html"
    assert main(["report", f"--out={report}", str(run)]) == 0
    earlier = report.read_bytes()
    result = as_program(
        *("report", f"--out={report}", run),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert result.returncode == 1
    assert result.stderr.startswith(f"hetbench: cannot write {report}: File too large")
    assert [path.read_bytes() for path in report.parent.iterdir()] == [earlier]


def test_a_closed_pipe_does_not_stop_the_figures(run, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = as_program("plot", f"--out={tmp_path / 'out'}", run, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, "")
    assert len(list((tmp_path / "out").iterdir())) == 4
