"""`run --like` repeats a stored plan."""

import json
import shutil
import tarfile

import pytest

from tests.support.program import ROOT, hetbench, manifest, measure, records

SUITE = """\ufeff# A comment that only the file has.\r
repetitions = 2
[[benchmark]]
name = "rdma/latency"
verb = "read"
size = [8, "4KiB"]
duration = "3ms"
warmup = "1ms"
timeout = "77s"
"""
TOUCHING = """repetitions = 1
[[command]]
name = "my/touch"
run = ["touch", "{name}"]
env = { MARK = "1" }
set = { name = "started" }
"""


def run_suite(folder, text):
    (folder / "mine.toml").write_bytes(text.encode())
    hetbench("run", folder / "mine.toml", "--out", folder / "first")
    return folder / "first"


def rewrite(run, change):
    stored = json.loads((run / "run.json").read_text())
    change(stored)
    (run / "run.json").write_text(json.dumps(stored))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    run = run_suite(tmp_path_factory.mktemp("like"), SUITE)
    (run.parent / "mine.toml").unlink()
    return run


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(ROOT / "tests/stored/format-1/runs.tar.xz") as archive:
        archive.extractall(folder)
    return folder


def test_it_repeats_the_plan_and_keeps_the_suite_file(first, tmp_path):
    hetbench("run", "--like", first, "--out", tmp_path / "again")
    assert manifest(tmp_path / "again")["plan"] == manifest(first)["plan"]
    assert [record["status"] for record in records(tmp_path / "again")] == ["ok"] * 4
    for run in (first, tmp_path / "again"):
        assert (run / "suites/mine.toml").read_bytes() == SUITE.encode()
    assert (
        "already holds a run" in hetbench("run", "--like", first, "--out", first, status=2).stderr
    )


def test_settings_apply_to_every_case_and_one_line_starts_and_resumes(first, tmp_path):
    line = ["run", "--like", first, "--set=verb=write", "--resume", "--out", tmp_path]
    hetbench(*line, "--repetitions=1")
    hetbench(*line, "--repetitions=2")
    cases = [(r["params"]["verb"], r["params"]["size"]) for r in records(tmp_path)]
    assert sorted(cases) == [("write", 8)] * 2 + [("write", 4096)] * 2
    other = hetbench("run", "--like", first, "--resume", "--out", tmp_path, status=2)
    assert "has other cases" in other.stderr


@pytest.mark.slow
def test_the_rule_for_stopping_is_repeated(first, tmp_path):
    rule = ["--until=50%", "--max-repetitions=8", "--set=size=8"]
    hetbench("run", "--like", first, *rule, "--out", tmp_path / "a")
    planned = hetbench("run", "--like", tmp_path / "a", "--dry-run").stdout
    assert "until within 50%, up to 8" in planned


def test_a_suite_in_the_way_of_the_copy_is_left_alone(first, tmp_path):
    (tmp_path / "suites").mkdir()
    (tmp_path / "suites/mine.toml").write_text("the user's")
    hetbench("run", "--like", first, "--out", tmp_path, "--repetitions=1")
    assert (tmp_path / "suites/mine.toml").read_text() == "the user's"


@pytest.mark.parametrize("name", ["local", "fan-out"])
def test_a_run_of_the_first_release_is_repeated_on_this_host(format_1, tmp_path, name):
    # The second wrote to a path that only its own cluster has.
    ours = ["--set=path=dram"] if name == "fan-out" else []
    hetbench("run", "--like", format_1 / name, "--out", tmp_path, "--repetitions=1", *ours)
    stored, again = manifest(format_1 / name)["plan"], manifest(tmp_path)["plan"]
    assert again.get("each") == stored.get("each")
    assert len(again["cases"]) * (5 if name == "fan-out" else 1) == len(stored["cases"])
    for case in stored["cases"]:
        for key in ("host", "path"):
            case["params"].pop(key, None)
        assert any(case["params"].items() <= new["params"].items() for new in again["cases"])


def test_an_import_and_a_second_target_are_refused(format_1, first):
    assert "was imported" in hetbench("run", "--like", format_1 / "import", status=2).stderr
    assert "leave out quick" in hetbench("run", "quick", "--like", first, status=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [({"size": -1}, "size of rdma/latency"), ({"colour": "red"}, "sets colour of rdma/latency")],
)
def test_a_stored_plan_is_checked_as_a_suite_is(first, tmp_path, change, message):
    copy = shutil.copytree(first, tmp_path / "copy")
    rewrite(copy, lambda stored: stored["plan"]["cases"][0]["params"].update(change))
    assert message in hetbench("run", "--like", copy, "--out", tmp_path / "new", status=2).stderr
    assert not (tmp_path / "new").exists()


def test_only_ones_own_run_starts_commands_without_trust(tmp_path):
    own, mark = run_suite(tmp_path, TOUCHING), tmp_path / "started"
    copy = shutil.copytree(own, tmp_path / "copy")
    mark.unlink()
    shown = f"start, in {tmp_path}: MARK=1 touch started"
    refused = hetbench("run", "--like", copy, "--out", tmp_path / "a", status=2).stderr
    assert shown in refused.replace("'", "")
    assert "--trust" in refused
    hetbench("run", "--like", copy, "--dry-run")
    assert not mark.exists()
    assert not (tmp_path / "a").exists()
    for name, flags in (("b", [copy, "--trust"]), ("c", [own])):
        done = hetbench("run", "--out", tmp_path / name, "--like", *flags)
        assert shown in done.stderr.replace("'", "")
        mark.unlink()


def test_a_strangers_plan_overwrites_nothing_without_trust(tmp_path):
    measure(tmp_path / "first", "pmem/latency", "footprint=1MiB")
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy")
    (tmp_path / "thesis").write_text("years of work")
    change = {"path": str(tmp_path / "thesis"), "overwrite": True}
    rewrite(copy, lambda stored: stored["plan"]["cases"][0]["params"].update(change))
    refused = hetbench("run", "--like", copy, "--out", tmp_path / "new", status=2).stderr
    assert f"path={tmp_path / 'thesis'}" in refused
    assert "overwrite=true" in refused
    assert (tmp_path / "thesis").read_text() == "years of work"


@pytest.mark.slow
def test_inputs_are_found_where_the_run_was_and_must_be_the_same(tmp_path):
    workload = tmp_path / "w.properties"
    workload.write_text("recordcount=1000\n")
    measure(tmp_path / "first", "xstore/ycsb", "workload=w.properties", cwd=tmp_path)
    (tmp_path / "elsewhere").mkdir()
    hetbench("run", "--like", "../first", "--out", "again", cwd=tmp_path / "elsewhere")
    assert (
        manifest(tmp_path / "elsewhere/again")["inputs"] == manifest(tmp_path / "first")["inputs"]
    )
    workload.write_text("recordcount=2000\n")
    refused = hetbench("run", "--like", "first", "--out", "new", cwd=tmp_path, status=2)
    assert "w.properties is not the file that the run read" in refused.stderr


def test_claims_speak_only_of_the_runs_systems():
    def systems(*flags):
        printed = hetbench("claims", ROOT / "results/reference/h100-reef", "--json", *flags).stdout
        return {claim["system"] for claim in json.loads(printed)["claims"]}

    assert systems() == {"reef"}
    assert systems("--all") > {"reef", "xstore"}
