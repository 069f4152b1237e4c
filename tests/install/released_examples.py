"""The last release's examples, with only their include lines changed, as the changelog says.

They come from git's history. `scripts/test --only packages` runs this.
"""

import re

from tests.support.installation import build_against, install_and_move
from tests.support.program import BRIEF, ROOT, call, records

RELEASE = "6e82c1b"
PROJECT = """cmake_minimum_required(VERSION 3.22)
project(released LANGUAGES CXX)
find_package(hetbench 0.1 REQUIRED)
enable_testing()
add_subdirectory(examples)
"""


def new_includes():
    """Reads the changelog's table, whose rows have old includes and then the new one."""
    changelog = (ROOT / "CHANGELOG.md").read_text()
    rows = re.findall(r"^\| (.*) \| `(<hetbench/\w+\.hpp>)` \|$", changelog, re.MULTILINE)
    return {f'"{name}"': new for old, new in rows for name in re.findall(r"`(\S+\.hpp)`", old)}


def test_they_build_and_run_against_an_installation(tmp_path):
    source, build = tmp_path / "source", tmp_path / "build"
    source.mkdir()
    call("git", "archive", "-o", tmp_path / "examples.tar", RELEASE, "examples", cwd=ROOT)
    call("tar", "-xf", tmp_path / "examples.tar", "-C", source)
    (source / "CMakeLists.txt").write_text(PROJECT)
    table = new_includes()
    for file in source.rglob("*.[ch]pp"):
        text = file.read_text()
        file.write_text(re.sub(r'(?<=#include )".*/.*"', lambda old: table[old[0]], text))

    build_against(install_and_move(tmp_path), source, build)
    call("ctest", "--output-on-failure", "--no-tests=error", cwd=build)
    for example, case in {
        "own_benchmark": ["example/sort"],
        "own_index": ["xstore/ycsb", "--set=index=map", "--set=records=10000"],
    }.items():
        program, run = build / f"examples/example_{example}", tmp_path / example
        call(program, "run", *case, *BRIEF, "--repetitions=1", "--out", run)
        assert {record["status"] for record in records(run)} == {"ok"}
