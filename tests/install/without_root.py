"""The conda environment, with no call to apt. `scripts/test --only conda` runs it."""

import json
import os
import re
import shutil

import pytest

from tests.support.program import ROOT, call


def test_quickstart_builds_and_reports_in_the_environment(tmp_path):
    manager = next(filter(None, map(shutil.which, ["micromamba", "mamba"])), None)
    if manager is None:
        pytest.skip("needs micromamba or mamba")
    clone, prefix, traps = tmp_path / "clone", tmp_path / "environment", tmp_path / "traps"
    call("git", "clone", "--quiet", ROOT.as_uri(), clone)
    call(manager, "create", "-yq", "-p", prefix, "-f", clone / "environment.yml", timeout=1800)
    traps.mkdir()
    for name in ("apt-get", "sudo", "dpkg-query"):
        (traps / name).write_text(f'#!/bin/sh\ntouch "{traps}/called"\nexit 1\n')
        (traps / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{traps}:{os.environ['PATH']}"}
    environment.pop("HETBENCH_PYTHON", None)

    def inside(*command):
        return call(manager, "run", "-p", prefix, *command, env=environment, timeout=3600).stdout

    assert "Report: " in inside(clone / "scripts/quickstart")
    assert not (traps / "called").exists()
    program = clone / "build/hetbench"
    libraries = dict(re.findall(r"(\w[\w+]*)\.so\S* => (\S+)", call("ldd", program).stdout))
    for own in ("libstdc++", "libfmt", "libhwloc"):
        assert libraries[own].startswith(str(prefix))
    for sites in ("libibverbs", "libmpi"):
        assert not libraries[sites].startswith(str(prefix))
    for number, case in enumerate(
        ["rdma/latency --set fabric=ofi --set provider=tcp", "gicc/jacobi --set mode=mpi"]
    ):
        out = tmp_path / str(number)
        inside(program, "run", *case.split(), "--repetitions", "1", "--out", out)
        assert json.loads((out / "records.jsonl").read_text())["status"] == "ok"
