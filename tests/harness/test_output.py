import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.program import HETBENCH, faulty, hetbench, records

AWKWARD = '=1+2 "q" <b>|*_a_ \\input{x} 50% $5 & #1 ~^ [é]'


def export(run, kind):
    return hetbench("export", run, "--format", kind).stdout


def test_show_gives_the_median_and_the_fidelity(run):
    faulty(run, flags=["--repetitions=3"])
    stored = records(run)
    for record, rate in zip(stored, [9e6, 1e6, 2e6], strict=True):
        record["metrics"]["rate"]["value"] = rate
        record["oversubscribed"] = False
    stored.append(stored[0] | {"fidelity": "hardware"})
    (run / "records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in stored))
    rows = [" ".join(line.split()) for line in hetbench("show", run).stdout.splitlines()]
    assert "2.00 Mop/s -50% +350% 3 software" in rows
    assert "9.00 Mop/s 1 hardware" in rows


def test_csv_holds_every_metric_exactly(real_run):
    rows = list(csv.DictReader(io.StringIO(export(real_run, "csv"))))
    assert [
        (row["benchmark"], row["fidelity"], row["metric"], float(row["value"])) for row in rows
    ] == [
        (record["benchmark"], record["fidelity"], name, metric["value"])
        for record in records(real_run)
        for name, metric in record["metrics"].items()
    ]
    assert {row["size"] for row in rows} == {"", "64", "4096"}


def test_gbench_has_a_time_that_falls_when_things_get_better(real_run):
    document = json.loads(export(real_run, "gbench"))
    assert document["context"]["num_cpus"] >= 1
    for entry, record in zip(document["benchmarks"], records(real_run), strict=True):
        assert entry["name"].startswith(record["benchmark"] + "/")
        assert record["fidelity"] in entry["label"]
        if entry["name"].startswith(("rdma/bandwidth", "memory/bandwidth")):
            assert entry["real_time"] == pytest.approx(1e9 / entry["bytes_per_second"])
        if entry["name"].startswith("memory/latency"):
            assert entry["real_time"] == pytest.approx(entry["latency"] * 1e9)
    names = [entry["name"] for entry in document["benchmarks"]]
    assert len(set(names)) == len(names) / 2


def test_users_text_stays_text_in_every_format(run):
    faulty(run, "fault=none,throw", f"label={AWKWARD},plain", status=1)
    rows = list(csv.DictReader(io.StringIO(export(run, "csv"))))
    assert {row["label"] for row in rows} == {"'" + AWKWARD, "plain"}
    assert f"rank 1: {AWKWARD}" in {row["reason"] for row in rows}
    assert r'| =1+2 "q" &lt;b\>\|\*\_a\_ \\input{x} 50% \$5 &amp; \#1 \~^ \[é\] |' in export(
        run, "markdown"
    )
    assert (
        r'=1+2 "q" \textless{}b\textgreater{}\textbar{}{*}\_a\_ \textbackslash{}input\{x\} 50\% '
        r"\$5 \& \#1 \textasciitilde{}\textasciicircum{} {[}é] & "
    ) in export(run, "latex")
    failures = [e for e in json.loads(export(run, "gbench"))["benchmarks"] if "error_occurred" in e]
    assert len(failures) == 2


@pytest.mark.release_only
def test_plot_and_report_find_a_python_that_has_matplotlib(real_run, tmp_path):
    decoy = tmp_path / "python3"
    decoy.write_text("#!/bin/sh\nexit 1\n")
    decoy.chmod(0o755)
    (tmp_path / "matplotlib.py").write_text(
        "raise SystemExit('the current directory was searched')"
    )
    python = tmp_path / "real/python3"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    environment = os.environ | {
        "PATH": f"{tmp_path}:{python.parent}:{os.environ['PATH']}",
        "HETBENCH_PYTHON": "",
    }
    options = {"cwd": tmp_path, "env": environment}

    hetbench("plot", real_run, "--out", "plots", "--format", "svg", "--style", "acm", **options)
    drawn = [file.name for file in (tmp_path / "plots").glob("*.svg")]
    hetbench("report", real_run, "--out", "report.html", **options)
    report = (tmp_path / "report.html").read_text()
    for benchmark in {record["benchmark"] for record in records(real_run)}:
        assert any(name.startswith(benchmark.replace("/", "-")) for name in drawn)
        assert benchmark in report


@pytest.mark.slow
@pytest.mark.parametrize("command", ["show", "csv", "gbench", "latex"])
def test_a_hundred_thousand_records_need_little_memory(real_run, run, command):
    shutil.copytree(real_run, run)
    sample = next(r for r in records(run) if "one_way" in r.get("histograms", {}))
    with (run / "records.jsonl").open("w") as file:
        for number in range(100_000):
            sample["params"]["size"] = 1 + number
            file.write(json.dumps(sample) + "\n")
    arguments = ["show"] if command == "show" else ["export", "--format", command]
    with subprocess.Popen([HETBENCH, *arguments, run], stdout=subprocess.PIPE) as process:
        lines = sum(1 for _ in process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    shutil.rmtree(run)
    assert status == 0
    assert lines >= 100_000
    assert usage.ru_maxrss * 1024 < 500e6


def test_the_manual_prints_shared_parameters_once_and_loses_no_default():
    manual = re.sub(r"\\(.)", r"\1", hetbench("list", "--markdown").stdout)
    assert manual.count("| link_latency |") == manual.count("| warmup |") == 1
    sections = dict(section.split("\n", 1) for section in manual.split("## ")[1:])

    def defaults_in(section):
        table = section.partition("| Metric |")[0]
        return dict(re.findall(r"^\| ([a-z]\w*) \| (.*?) \|", table, re.MULTILINE))

    for benchmark in json.loads(hetbench("list", "--json").stdout)["benchmarks"]:
        own = sections[benchmark["name"]]
        defaults = {}
        for group in re.findall(r"\[([^]]+)\]\(#parameter-group-", own):
            defaults |= defaults_in(sections[f"Parameter group {group}"])
        for changed in re.findall(r"Its own defaults in them are (.*)\.", own):
            defaults |= dict(setting.split("=", 1) for setting in changed.split("; "))
        declared = {each["name"]: each["default"] for each in benchmark["parameters"]}
        assert defaults | defaults_in(own) == declared
