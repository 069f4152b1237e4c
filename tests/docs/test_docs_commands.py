"""Runs each hetbench command that the manual shows. `run` is only planned."""

import datetime
import json
import os
import re
import shutil
import struct

import pytest

from tests.support import topologies
from tests.support.program import HETBENCH, ROOT, call, hetbench, measure, shared_data

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs/start/tutorial.md"  # It has a test of its own, which really measures.
STARTS_JOBS = re.compile("(probe|accept) .*--cluster")  # These would reach for the pages' hosts.
PRELUDE = """set -e; run=runs/first
hetbench() { if [[ $1 == run ]]; then "$PROGRAM" "$@" --dry-run; else "$PROGRAM" "$@"; fi; }
"""
# The runs that the pages take for granted.
RUNS = [
    *("latency", "last-night", "tonight", "pairs", "old", "new", "a", "DIR", "mine", "runs/first"),
    *("runs/ours", "runs/perftest", f"runs/{datetime.date.today()}"),
    *("results/runs/nightly", "results/runs/monday"),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands():
    for page in (page for page in PAGES if page != TUTORIAL):
        for block in blocks(page, "sh"):
            for line in re.sub(r"(\\|(?<=&&))\n", " ", block).splitlines():
                command = re.sub(r"^(sudo |build/)| \[--[^]]*]|\s+#.*", "", line)
                if command.startswith("hetbench ") and not STARTS_JOBS.search(command):
                    yield pytest.param(command, id=f"{page.stem}: {command}")


def toml_on(page, holding):
    (path,) = (ROOT / "docs").rglob(page)
    return next(text for text in blocks(path, "toml") if holding in text)


def relu_model(*dimensions):
    """ONNX's encoding of one Relu over floats with symbolic dimensions."""

    def field(number, *parts):
        body = b"".join(parts)
        return bytes([number << 3 | 2, len(body)]) + body

    shape = field(2, *(field(1, field(2, name)) for name in dimensions))
    floats = field(2, field(1, b"\x08\x01", shape))
    node = field(1, field(1, b"x"), field(2, b"y"), field(4, b"Relu"))
    graph = field(7, node, field(11, field(1, b"x"), floats), field(12, field(1, b"y"), floats))
    return b"\x08\x07" + graph + field(8, b"\x10\x0d")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the files that the pages name, from the pages themselves if they have one."""
    folder = tmp_path_factory.mktemp("desk")
    sample = tmp_path_factory.mktemp("sample") / "run"
    measure(sample, "rdma/latency", "verb=read", "size=8,64")
    for name in RUNS:
        shutil.copytree(sample, folder / name)
    for name in ("results/runs/quick", "results/reference/quick"):
        shutil.copytree(ROOT / "results/reference/quick", folder / name)
    (folder / "results/reference/h100-reef").symlink_to(ROOT / "results/reference/h100-reef")
    (folder / "node.xml").write_text(topologies.machine(""))
    shutil.rmtree(folder / "a")
    measure(folder / "a", "reef/disb", "models=small", "trace=100", "scheduler=rt_only")
    texts = {
        "cluster.toml": toml_on("clusters.md", "mpirun"),
        "site.toml": toml_on("clusters.md", "mpirun"),
        "suite.toml": toml_on("running.md", "[[benchmark]]"),
        "tool.toml": toml_on("commands.md", "dd/zeros"),
        "nightly.toml": '[[benchmark]]\nname = "memory/bandwidth"\n',
        "limits.toml": toml_on("compare.md", "[[limit]]").partition("\n\n")[0],
        "ours.toml": toml_on("claims.md", "[[claim]]"),
        "figures.toml": toml_on("paper-figures.md", "[[figure]]"),
        "tables.toml": toml_on("paper-tables.md", "[[table]]"),
        "paper.toml": toml_on("artifact.md", "[quick]"),
        "my.properties": "recordcount=3\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    (folder / "books_200M_uint64").write_bytes(struct.pack("<4Q", 3, 1, 2, 3))
    case = "/usr/share/libonnx-testdata/data/node/test_relu"
    shutil.copytree(case, folder, dirs_exist_ok=True)
    (folder / "bert.onnx").write_bytes(relu_model(b"batch_size", b"sequence_length"))
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("ops", "cluster-a"):
        hetbench("baseline", "save", name, "runs/first", cwd=folder)
    return folder


@pytest.mark.parametrize("command", commands())
def test_it_works_as_shown(desk, tmp_path, command):
    folder = shutil.copytree(desk, tmp_path / "desk", symlinks=True)
    if "--resume" not in command and "--rerun" not in command:
        for made in re.findall(r'--out "?([^ "]+)', command.replace("$run", "runs/today")):
            shutil.rmtree(folder / made, ignore_errors=True)
    if "baseline save" in command:
        shutil.rmtree(folder / "results/baselines")
        shutil.copytree(desk / "runs/first", folder / "runs/first", dirs_exist_ok=True)
    if " import " in command:
        samples = shared_data("imports/perftest-softroce")
        shutil.copy(samples / "ib_write_lat.txt", folder / "write_lat-1.txt")
        shutil.copy(samples / "ib_read_bw.json", folder / "read_bw.json")
        log = (ROOT / "tests/import/inputs/nccl-cycles.txt").read_text()
        for host in ("node01", "node99"):
            (folder / f"nccl-{host}.log").write_text(log.replace("alder", host))
        if "--append" in command:
            hetbench("import", "nccl-node01.log", "--out=runs/fleet", cwd=folder)
    environment = os.environ | {"PROGRAM": str(HETBENCH)}
    done = call("bash", "-c", PRELUDE + command, cwd=folder, env=environment)
    assert done.stdout or done.stderr or ">" in command


def test_full_has_every_family_and_is_planned_for_half_of_its_half_hour():
    planned = hetbench("run", "full", "--dry-run")
    text = planned.stdout + planned.stderr
    listed = json.loads(hetbench("list", "--json").stdout)["benchmarks"]
    families = {benchmark["name"].partition("/")[0] for benchmark in listed}
    assert set(re.findall(r"^(\w+)/", text, re.MULTILINE)) == families
    assert int(re.search(r"Estimated time: (\d+) min", text)[1]) < 15
