"""`pack` makes an archive from which a stranger redraws everything."""

import fcntl
import json
import os
import re
import shutil
import sys
import tarfile

import pytest

from tests.support.program import call, hetbench, manifest, measure, records


def members(archive):
    with tarfile.open(archive) as packed:
        return {m.name.partition("/")[2]: packed.extractfile(m).read() for m in packed}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A home directory with a run that read a file in it."""
    folder = tmp_path_factory.mktemp("alice")
    (folder / "w.properties").write_text("recordcount=1000\n")
    measure(folder / "ycsb", "xstore/ycsb", f"workload={folder}/w.properties", cwd=folder)
    return folder


@pytest.fixture
def run(home, tmp_path):
    return shutil.copytree(home / "ycsb", tmp_path / "ycsb")


def test_a_stranger_redraws_everything_with_python_alone(reproduced, home, tmp_path):
    hetbench("pack", reproduced, home / "ycsb", "--out", tmp_path / "a.tar.gz")
    call("tar", "-xf", "a.tar.gz", cwd=tmp_path)
    folder = tmp_path / "hetbench-artifact"
    # These are the README's own lines, but for the one that needs the network.
    block = re.search(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    script = "\n".join(line for line in block.splitlines() if "pip install" not in line)
    tools = tmp_path / "bin"
    tools.mkdir()
    (tools / "sha256sum").symlink_to(shutil.which("sha256sum"))
    (tools / "python3").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (tools / "python3").chmod(0o755)
    environment = {"PATH": str(tools), "HOME": os.environ.get("HOME", str(tmp_path))}
    call("/bin/sh", "-ec", script, cwd=folder, env=environment)
    for figure in (reproduced / "figures").iterdir():
        assert (folder / "figures/results" / figure.name).read_bytes() == figure.read_bytes()
    assert list((folder / "figures/ycsb").glob("*.pdf"))
    for part, benchmark in (("results", "my/echo"), ("ycsb", "xstore/ycsb")):
        assert benchmark in (folder / "figures" / part / "report.html").read_text()
    hetbench("run", "--like", "results/results/runs/latency", "--dry-run", cwd=folder)


def test_it_is_deterministic_and_holds_nothing_of_its_owner(home, run, tmp_path):
    (run / "notes.txt").write_text("private")
    (run / "logs").mkdir()
    (run / "logs/key.log").symlink_to(run / "notes.txt")
    as_alice = os.environ | {"HOME": str(home)}
    hetbench("pack", run, "--logs", "--out", tmp_path / "a.tar.gz", env=as_alice)
    hetbench("pack", "ycsb", "--logs", "--out", tmp_path / "b.tgz", env=as_alice, cwd=home)
    assert (tmp_path / "a.tar.gz").read_bytes() == (tmp_path / "b.tgz").read_bytes()
    files = members(tmp_path / "a.tar.gz")
    assert not [name for name in files if "notes.txt" in name or "logs/" in name]
    assert not [name for name, content in files.items() if os.fsencode(home) in content]
    (fingerprint,) = manifest(run)["inputs"].values()
    described = json.loads(files["provenance.json"])["runs"]["results/ycsb"]
    assert described["fingerprints"] == {"~/w.properties": [fingerprint]}
    assert fingerprint.encode() in files["README.md"]
    with tarfile.open(tmp_path / "a.tar.gz") as packed:
        assert {(m.uid, m.uname, m.mtime, m.isfile()) for m in packed} == {(0, "", 0, True)}


@pytest.mark.slow
def test_nothing_is_overwritten(run, tmp_path):
    (tmp_path / "a.tar.gz").write_text("earlier")
    assert "exists" in hetbench("pack", run, "--out", tmp_path / "a.tar.gz", status=2).stderr
    assert (tmp_path / "a.tar.gz").read_text() == "earlier"


def test_no_link_is_followed(run, tmp_path):
    (run / "claims.json").rename(tmp_path / "secret")
    (run / "claims.json").symlink_to(tmp_path / "secret")
    assert "is a link" in hetbench("pack", run, "--out", tmp_path / "a.tar.gz", status=2).stderr
    assert not (tmp_path / "a.tar.gz").exists()


@pytest.mark.slow
def test_logs_are_packed_only_on_request(reproduced, tmp_path):
    log = records(reproduced / "runs/tool")[0]["ranks"][0]["log"]
    for name, flags in (("a.tgz", []), ("b.tgz", ["--logs"])):
        hetbench("pack", reproduced, *flags, "--out", tmp_path / name)
        assert (f"results/results/runs/tool/{log}" in members(tmp_path / name)) == bool(flags)


@pytest.mark.slow
def test_an_index_cannot_lead_out_of_its_directory(reproduced, tmp_path):
    copy = shutil.copytree(reproduced, tmp_path / "copy")
    index = json.loads((copy / "reproduction.json").read_text())
    (copy / "reproduction.json").write_text(json.dumps(index | {"sources": ["../../secret"]}))
    (tmp_path / "secret").write_text("private")
    assert "leads out" in hetbench("pack", copy, "--out", tmp_path / "a.tgz", status=2).stderr


@pytest.mark.slow
def test_a_run_that_is_being_written_is_refused(run, tmp_path):
    with (run / ".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is writing" in hetbench("pack", run, "--out", tmp_path / "a.tgz", status=2).stderr
