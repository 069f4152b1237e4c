"""The package as pip installs it, under another name and without the program."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from synthetic_runs import sweep, write_run

from plots.paper.keys import read_toml
from tests.support.program import ROOT, call

NO_CACHES = shutil.ignore_patterns("__pycache__")
IMPORT_ALL = """
import importlib, pkgutil, hetbench_plots
for module in pkgutil.walk_packages(hetbench_plots.__path__, "hetbench_plots."):
    if not module.name.endswith("__main__"):
        print(importlib.import_module(module.name).__name__)
"""
FRAME = """
import importlib.util, sys
from hetbench_plots.frame import load_frame
print(len(load_frame(sys.argv[1])), importlib.util.find_spec("plots"))
"""
BARE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def files_of(package):
    found = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


def test_its_version_is_the_programs():
    version = re.search(r"project\(hetbench VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert read_toml(ROOT / "pyproject.toml")["project"]["version"] == version[1]


def test_no_module_needs_the_name_plots(tmp_path):
    shutil.copytree(ROOT / "plots", tmp_path / "hetbench_plots", ignore=NO_CACHES)
    imported = call(sys.executable, "-c", IMPORT_ALL, cwd=tmp_path, env=BARE).stdout.split()
    assert {"hetbench_plots.frame", "hetbench_plots.report.page"} <= set(imported)
    sources = (ROOT / "plots").rglob("*.py")
    assert not [p for p in sources if re.search(r"(from|import) plots\b", p.read_text())]


@pytest.mark.slow
def test_a_fresh_environment_draws_everything_with_no_program(tmp_path):
    checkout, environment, desk = tmp_path / "checkout", tmp_path / "venv", tmp_path / "desk"
    left_out = shutil.ignore_patterns("build", ".*", "runs", "*.egg-info")
    shutil.copytree(ROOT, checkout, ignore=left_out)
    call(sys.executable, "-m", "venv", environment)
    call(environment / "bin/pip", "install", checkout, env=BARE, timeout=900)
    shutil.rmtree(checkout)
    [package] = environment.glob("lib/python*/site-packages/hetbench_plots")
    assert files_of(package) == files_of(ROOT / "plots")

    run = write_run(desk / "run", sweep(verb=["read", "write"], size=[8, 64], repetitions=2))
    options = {"cwd": desk, "env": BARE | {"PATH": str(environment / "bin")}}

    def written(*arguments):
        lines = call("hetbench-plots", *arguments, **options).stdout.splitlines()
        assert all((desk / line).stat().st_size for line in lines)
        return {Path(line).name for line in lines}

    paper = written("plot", ROOT / "examples/paper/evaluation.toml", "--out", "paper")
    assert {"disb.pdf", "schedulers.tex", "numbers.tex"} <= paper
    assert "net-latency-size.png" in written("plot", run, "--out", "figures")
    assert written("report", run, "--out", "report.html") == {"report.html"}
    assert "Round trip by size" in (desk / "report.html").read_text()
    assert call("python", "-c", FRAME, run, **options).stdout == "8 None\n"
    assert (
        "hetbench-plots plot --help" in call("hetbench-plots", "plot", status=2, **options).stderr
    )
