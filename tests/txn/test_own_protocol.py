"""The example's two-phase locking, beside DrTM in the same benchmarks."""

import csv
import re

import pytest

from plots.charts import build_charts
from plots.load import load_results
from tests.support.program import BUILD, call, measure, values

pytestmark = pytest.mark.installed

PROGRAM = BUILD / "examples/example_own_protocol"
BOTH = "protocol=drtm,two_phase_locking"
SOUND = {"consistent": True, "serializable": True}


def run(out, benchmark, *settings):
    return measure(out, benchmark, "history=true", "timeout=200s", *settings, program=PROGRAM)


@pytest.mark.parametrize("fabric", ["shm", "hostile"])
def test_it_passes_tpcc_on_two_ranks_and_is_drawn_beside_drtm(tmp_path, fabric):
    settings = [BOTH, "ranks=2", f"fabric={fabric}", "remote=0.5", "remote_payment=0.9"]
    stored = run(tmp_path / "r", "drtm/tpcc", *settings, "leases=false")
    assert sorted(record["params"]["protocol"] for record in stored) == [
        "drtm",
        "two_phase_locking",
    ]
    for record in stored:
        assert record["checks"] == SOUND
        assert values(record)["distributed_share"] > 0.2

    call(PROGRAM, "plot", tmp_path / "r", "--out", tmp_path / "figures")
    (table,) = (tmp_path / "figures").rglob("*protocol*.csv")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert sorted(row["protocol"] for row in rows) == ["drtm", "two_phase_locking"]
    assert all(float(row["median"]) > 0 for row in rows)
    charts = build_charts(load_results([tmp_path / "r"]).benchmarks["drtm/tpcc"])
    (footnote,) = (chart.footnote for chart in charts if chart.spec.name == "protocol")
    assert re.search(r"only with protocol=drtm \([^)]*leases=false", footnote)
    assert footnote.count("leases=") == 1


@pytest.mark.parametrize("fabric", ["shm", "hostile"])
def test_it_stays_serializable_when_all_threads_want_the_same_rows(tmp_path, fabric):
    settings = ["ranks=3", "threads=2", "accounts=6", "remote=0.5", f"fabric={fabric}"]
    (record,) = run(tmp_path / "r", "drtm/smallbank", "protocol=two_phase_locking", *settings)
    assert record["checks"] == SOUND


def test_a_protocols_parameters_neither_repeat_nor_label_the_others_cases(tmp_path):
    settings = [BOTH, "accounts=100", "backoff=5us,20us", "leases=true,false"]
    stored = run(tmp_path / "r", "drtm/smallbank", *settings)
    cases = [tuple(map(r["params"].get, ("protocol", "leases", "backoff"))) for r in stored]
    assert sorted(cases) == [
        ("drtm", False, None),
        ("drtm", True, None),
        ("two_phase_locking", None, 5e-6),
        ("two_phase_locking", None, 20e-6),
    ]
    lines = call(PROGRAM, "show", tmp_path / "r").stdout.splitlines()
    headings = next(line.split() for line in lines if " throughput " in line)
    assert headings[:4] == ["protocol", "leases", "backoff", "throughput"]
