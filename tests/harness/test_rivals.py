"""A run of a user's program with a rival store, as the stock program reads it."""

import csv
import json

import pytest

from tests.support.program import FAULTY, call, hetbench, records


@pytest.fixture
def contest(run):
    call(FAULTY, "run", "rival/stores", "--set=store=ours,theirs", "--repetitions=1", "--out", run)
    assert {record["params"].get("store") for record in records(run)} == {None, "theirs"}
    return run


def test_tables_and_exports_name_both_stores(contest):
    firsts = [line.split()[0] for line in hetbench("show", contest).stdout.splitlines() if line]
    assert (firsts.count("ours"), firsts.count("theirs")) == (1, 1)
    rows = csv.DictReader(hetbench("export", contest, "--format=csv").stdout.splitlines())
    assert {(row["store"], row["port"]) for row in rows} == {("ours", ""), ("theirs", "1")}


@pytest.mark.parametrize("store", ["ours", "theirs"])
def test_a_limit_selects_either_store(contest, tmp_path, store):
    limits = tmp_path / "limits.toml"
    limits.write_text(
        f'[[limit]]\nbenchmark = "rival/stores"\nmetric = "rate"\nmin = 0\n'
        f'where = {{ store = "{store}" }}\n'
    )
    (held,) = json.loads(hetbench("compare", contest, "--limits", limits, "--json").stdout)[
        "limits"
    ]
    assert held["params"].get("store", "ours") == store


@pytest.mark.parametrize(
    ("choice", "store"), [("store=ours", "ours"), ("store=theirs", "theirs"), ("port=1", "theirs")]
)
def test_a_rerun_selects_either_store(contest, choice, store):
    call(FAULTY, "run", "--rerun", choice, "--out", contest)
    (replaced,) = map(json.loads, (contest / "superseded.jsonl").read_text().splitlines())
    assert replaced["params"].get("store", "ours") == store
