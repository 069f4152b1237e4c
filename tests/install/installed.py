"""The build, installed, moved and used as a user would. `scripts/test --only install` runs it."""

import json
import os
import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.docs.test_docs_links import links_in
from tests.support.installation import build_against, install_and_move, jobs
from tests.support.program import BUILD, ROOT, call

HEADERS = sorted((ROOT / "include/hetbench").glob("*.hpp"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install_and_move(tmp_path_factory.mktemp("install"))


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):
    """A folder that is laid out as build/ is, with the installation's program and examples."""
    folder = tmp_path_factory.mktemp("built")
    build_against(prefix, prefix / "share/hetbench/examples", folder / "examples")
    (folder / "hetbench").symlink_to(prefix / "bin/hetbench")
    # Some tests read it, as they are collected, to learn which libraries the build has.
    (folder / "CMakeCache.txt").symlink_to(BUILD / "CMakeCache.txt")
    return folder


@pytest.fixture(scope="module")
def compile_commands(built):
    entries = json.loads((built / "examples/compile_commands.json").read_text())
    return {Path(entry["file"]).name: shlex.split(entry["command"]) for entry in entries}


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_only_the_public_headers_are_installed(prefix):
    assert [path.name for path in (prefix / "include").iterdir()] == ["hetbench"]
    assert files_in(prefix / "include") == files_in(ROOT / "include")
    elsewhere = {path for path in prefix.rglob("*.hpp") if "examples" not in path.parts}
    assert all(path.is_relative_to(prefix / "include") for path in elsewhere)


def test_the_include_path_has_nothing_else_of_ours(prefix, compile_commands):
    for words in compile_commands.values():
        flags = [word.removeprefix("-I") for word in words[1 : words.index("-o")]]
        ours = {flag for flag in flags if flag.startswith((str(prefix), str(ROOT), str(BUILD)))}
        assert ours == {str(prefix / "include")}


def test_each_public_header_compiles_alone(compile_commands):
    words = compile_commands["fabric.cpp"]
    command = [*words[: words.index("-o")], "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]

    def compile_alone(header):
        call(*command, "-xc++", "-", input=f"#include <hetbench/{header.name}>\n")

    with ThreadPoolExecutor(jobs()) as pool:
        assert len(list(pool.map(compile_alone, HEADERS))) > 20


def test_the_manual_and_the_headers_name_the_public_targets(prefix):
    (exports,) = prefix.glob("lib*/**/hetbenchTargets.cmake")
    exported = set(re.findall(r"add_library\(hetbench::(\w+)", exports.read_text()))
    public = {name for name in exported if not name.startswith("detail_")}
    manual = (prefix / "share/doc/hetbench/docs/start/install.md").read_text()
    rows = re.findall(r"^\| `hetbench::(\w+)` \|(.*)", manual, re.MULTILINE)
    assert {name for name, _ in rows} == public
    for header in HEADERS:
        assert any(f"`{header.name}`" in rest for _, rest in rows), f"no row has {header.name}"
        comments = " ".join(re.findall(r"/// (.*)", header.read_text()))
        for sentence in re.findall(r"Link `?hetbench::[^.]*", comments):
            assert set(re.findall(r"hetbench::(\w+)", sentence)) <= public, header.name


def test_the_installed_manual_has_a_page_for_each_header(prefix):
    pages = (prefix / "share/doc/hetbench/docs/reference/api").iterdir()
    assert {page.stem for page in pages} == {"README", *(header.stem for header in HEADERS)}


def test_every_link_of_the_installed_manual_leads_into_the_installation(prefix):
    prefix = prefix.resolve()
    manual = prefix / "share/doc/hetbench"
    linked = {file for page in manual.rglob("*.md") for file, _ in links_in(page)}
    assert {file for file in linked if not (file.exists() and file.is_relative_to(prefix))} == set()
    assert linked >= {
        prefix / "share/hetbench/examples/own_store.cpp",
        prefix / "share/hetbench/reference/quick",
        prefix / "include/hetbench/gicc.hpp",
    }
    assert "| `runtime/dnn` |" in (manual / "docs/systems/engine.md").read_text()


def test_the_examples_that_need_no_input_run(built):
    call("ctest", "--output-on-failure", "--no-tests=error", cwd=built / "examples")


def test_the_examples_pass_their_own_tests(built, tmp_path):
    call(
        *(sys.executable, "-m", "pytest", "tests", "--ignore=tests/lab", "-m", "installed"),
        f"--junitxml={tmp_path}/results.xml",
        cwd=ROOT,
        env=os.environ | {"HETBENCH_BUILD_DIR": str(built)},
        timeout=1200,
    )
    cases = ElementTree.parse(tmp_path / "results.xml").iter("testcase")
    passed = " ".join(
        f"{case.get('classname')}.{case.get('name')}"
        for case in cases
        if case.find("skipped") is None
    )
    for example in ("own_store", "own_protocol", "own_scheduler", "two_ranks"):
        assert example in passed
