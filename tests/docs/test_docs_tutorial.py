"""Runs the tutorial from top to bottom, exactly as it is written."""

import csv
import re

from tests.docs.test_docs_commands import TUTORIAL, blocks
from tests.support.program import HETBENCH, call, records


def follow_tutorial(clone):
    """Runs every step after the build, and checks what the text says that they leave."""
    build, *steps = blocks(TUTORIAL, "sh")
    assert build == "scripts/build\n"
    printed = call("bash", "-ec", "".join(steps), cwd=clone, timeout=900).stdout
    text = TUTORIAL.read_text()

    figures = re.findall(r"`(results/runs/\S+\.pdf)`", text)
    assert len(figures) == 2
    for figure in figures:
        assert (clone / figure).read_bytes().startswith(b"%PDF")
    for column in ("round_trip_mean", "round_trip_p50", "interval", "fidelity"):
        assert f"`{column}`" in text
        assert column in printed
    assert [record["status"] for record in records(clone / "results/runs/latency")] == ["ok"] * 36
    with (clone / "results/runs/figures/speedup.csv").open() as file:
        bars = {
            (row["workload"], row["index"]): float(row["median"]) for row in csv.DictReader(file)
        }
    assert set(bars) == {(workload, index) for workload in "ac" for index in ("learned", "rpc")}
    assert bars["a", "rpc"] == bars["c", "rpc"] == 1


def test_the_tutorial_leads_to_its_figures(tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/hetbench").symlink_to(HETBENCH)
    follow_tutorial(tmp_path)
