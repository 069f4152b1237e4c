"""Messages and dry runs fit the terminal, and the LaTeX export fits a page."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.program import BRIEF, HETBENCH, ROOT, call, hetbench

QUICK = ROOT / "results/reference/quick"
LONG_PATH = "no/such/" + "folder-" * 12 + "/run"


def on_terminal(*command):
    reader, terminal = pty.openpty()
    environment = os.environ | {"COLUMNS": "50"}
    subprocess.run(command, stderr=terminal, env=environment, cwd=ROOT, check=False)
    os.close(terminal)
    text = b""
    with contextlib.suppress(OSError):  # A terminal ends with EIO.
        while part := os.read(reader, 65536):
            text += part
    os.close(reader)
    return text.decode().splitlines()


@pytest.mark.parametrize(
    "command", [[HETBENCH, "show"], [sys.executable, "-m", "plots", "plot", "--out=unused"]]
)
def test_a_message_fits_a_terminal_and_is_one_line_in_a_log(command):
    lines = on_terminal(*command, LONG_PATH)
    (logged,) = call(*command, LONG_PATH, status=2, columns=50, cwd=ROOT).stderr.splitlines()
    assert " ".join(lines).split() == logged.split()
    assert all(len(line) <= 50 or len(line.split()) == 1 for line in lines)
    assert any(LONG_PATH in line for line in lines)


def test_a_dry_run_fits():
    asked = ["run", "rdma/bandwidth", *BRIEF, "--set=size=8,64", "--until=2%", "--dry-run"]
    narrow = hetbench(*asked, columns=40).stdout
    assert max(map(len, narrow.splitlines())) <= 40
    assert narrow.split() == hetbench(*asked).stdout.split()


def test_a_case_at_its_limit_is_named_by_what_varies(run):
    until = ["--until=0.01%", "--max-repetitions=8", "--set=verb=write", "--set=size=8,64"]
    shown = hetbench("run", "rdma/latency", *BRIEF, *until, "--out", run).stdout
    assert re.search(r"before 0.01%: (rdma/latency size=\d+B at [\d.]+%[;.] ){2}To go on", shown)


def test_a_column_of_the_latex_has_one_unit_and_one_number_of_decimals():
    chosen = ["rdma/latency", "--where=verb=read", "--columns=round_trip_mean"]
    latex = hetbench("export", QUICK, *chosen, "--format=latex").stdout
    assert r"round trip mean\strut\\(ns)" in latex
    means = re.findall(r"^\w+B & (\S+) & \$-\$", latex, re.MULTILINE)
    assert means[:4] == ["13.1", "16.5", "21.7", "66.4"]
    assert re.fullmatch(r"13[56]\d\.\d", means[4])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="it takes pdflatex")
@pytest.mark.parametrize(
    ("package", "flags"),
    [
        ("", ["rdma", "drtm"]),
        pytest.param(r"\usepackage{booktabs}", ["--all"], marks=pytest.mark.slow),
    ],
)
def test_no_table_of_the_latex_runs_off_the_page(tmp_path, package, flags):
    latex = hetbench("export", QUICK, *flags, "--format=latex").stdout
    (tmp_path / "page.tex").write_text(
        rf"\documentclass{{article}}{package}\begin{{document}}{latex}\end{{document}}"
    )
    call("pdflatex", "-interaction=batchmode", "-halt-on-error", "page.tex", cwd=tmp_path)
    assert "Overfull" not in (tmp_path / "page.log").read_text(errors="replace")
