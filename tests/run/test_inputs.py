"""A run's input files may not change under it."""

import json
import struct
import subprocess

import pytest

from tests.support.program import (
    BRIEF,
    FAULTY,
    call,
    faulty,
    hetbench,
    manifest,
    records,
    wait_until,
)

GETS = "readproportion=1\nupdateproportion=0\nrecordcount=1000\n"
SCANS = "readproportion=0\nupdateproportion=0\nscanproportion=1\nrecordcount=1000\n"


def ycsb(folder, out, workload):
    (folder / "w.properties").write_text(workload)
    arguments = ["xstore/ycsb", *BRIEF, "--set=workload=w.properties", "--repetitions=2"]
    hetbench("run", *arguments, "--out", out, cwd=folder)
    return folder / out


def contents(run):
    return {file: file.read_bytes() for file in run.iterdir()}


@pytest.mark.parametrize("flags", [["--resume"], ["--resume", "--dry-run"], ["--rerun=seed=1"]])
def test_a_resume_is_refused_after_an_edit_and_goes_on_once_it_is_undone(tmp_path, flags):
    run = ycsb(tmp_path, "run", GETS)
    assert set(manifest(run)["inputs"]) == {"w.properties"}
    assert all(record["inputs"] == manifest(run)["inputs"] for record in records(run))
    before = contents(run)
    resume = ["run", *flags, "--repetitions=3", "--out=run"]
    (tmp_path / "w.properties").write_text(SCANS)
    assert "w.properties has changed" in hetbench(*resume, cwd=tmp_path, status=2).stderr
    (tmp_path / "w.properties").unlink()
    assert "w.properties cannot be read" in hetbench(*resume, cwd=tmp_path, status=2).stderr
    assert contents(run) == before
    (tmp_path / "w.properties").write_text(GETS)
    hetbench(*resume, cwd=tmp_path)


def test_a_resume_from_elsewhere_finds_relative_inputs(tmp_path):
    run = ycsb(tmp_path, "run", GETS)
    (tmp_path / "elsewhere").mkdir()
    hetbench("run", "--resume", "--repetitions=3", "--out=../run", cwd=tmp_path / "elsewhere")
    assert [record["status"] for record in records(run)] == ["ok"] * 3


def test_the_fingerprint_is_the_one_that_stored_runs_have(tmp_path, run):
    (tmp_path / "in").write_bytes(bytes(range(256)) * 5000)
    faulty(run, f"input={tmp_path / 'in'}")
    assert list(manifest(run)["inputs"].values()) == ["74a4239f74c35f2b"]


def test_a_file_that_a_benchmark_writes_is_no_input(tmp_path, run):
    pool = tmp_path / "pool"
    pool.write_text("before")
    faulty(run, f"output={pool}", f"input={tmp_path}")
    pool.write_text("after")
    call(FAULTY, "run", "--resume", "--repetitions=2", "--out", run)
    assert manifest(run)["inputs"] == {}


def test_an_edit_during_a_run_fails_the_cases_that_would_read_it(tmp_path, run):
    source = tmp_path / "in"
    source.write_text("one")
    command = [FAULTY, "run", "test/faulty", f"--set=input={source}", "--set=duration=100ms"]
    with subprocess.Popen([*command, "--repetitions=100", "--out", run]) as harness:
        stored = run / "records.jsonl"
        wait_until(lambda: stored.exists() and "\n" in stored.read_text())
        source.write_text("two")
        assert harness.wait(60) == 1
    first, *_, last = records(run)
    assert (first["status"], last["status"]) == ("ok", "failed")
    assert f"during the run, {source} has changed" in last["reason"]


def message(*fields):
    """A protocol buffer, from pairs of a field's number and its value, all below 128."""
    encoded = b""
    for number, value in zip(fields[::2], fields[1::2], strict=True):
        if isinstance(value, int):
            encoded += bytes([number << 3, value])
        else:
            encoded += bytes([number << 3 | 2, len(value)]) + value
    return encoded


def write_model_with_external_weights(folder):
    """y = x + w, for four floats."""
    floats = message(1, message(1, 1, 2, message(1, message(1, 4))))
    weights = message(1, 4, 2, 1, 8, b"w", 13, message(1, b"location", 2, b"weights.bin"), 14, 1)
    graph = message(1, message(1, b"x", 1, b"w", 2, b"y", 4, b"Add"), 5, weights)
    graph += message(11, message(1, b"x", 2, floats), 12, message(1, b"y", 2, floats))
    folder.mkdir()
    (folder / "model.onnx").write_bytes(message(1, 8, 7, graph, 8, message(2, 13)))
    (folder / "weights.bin").write_bytes(struct.pack("4f", 1, 1, 1, 1))
    for name, first in (("input_0.pb", 1), ("output_0.pb", 2)):
        (folder / name).write_bytes(
            message(1, 4, 2, 1, 9, struct.pack("4f", first, first, first, first))
        )


def test_files_that_an_input_names_are_inputs_too(tmp_path):
    write_model_with_external_weights(tmp_path / "net")
    task = {
        "id": "t_rt",
        "load": {"type": "continuous"},
        "client": {"model_name": "net"},
    }
    (tmp_path / "load.json").write_text(json.dumps({"time": 1, "tasks": [task]}))
    hetbench(
        *("run", "reef/disb", "reef/model", *BRIEF, "--repetitions=1", "--out=run"),
        *("--set=workload=load.json", "--set=model=net/model.onnx", "--set=test_data=net"),
        "--set=diagnose=false",
        cwd=tmp_path,
    )
    read = {record["benchmark"]: set(record["inputs"]) for record in records(tmp_path / "run")}
    model = {"net/model.onnx", "net/weights.bin"}
    assert read == {
        "reef/disb": {"load.json", *model},
        "reef/model": {"net/input_0.pb", "net/output_0.pb", *model},
    }
    (tmp_path / "net/weights.bin").write_bytes(bytes(16))
    refused = hetbench("run", "--resume", "--out=run", cwd=tmp_path, status=2)
    assert "net/weights.bin has changed" in refused.stderr


def test_a_name_that_is_not_utf8_is_refused_rather_than_changed(run):
    refused = faulty(run, "output=bad\udcff", status=2)
    assert "is not UTF-8" in refused.stderr
    assert not run.exists()
