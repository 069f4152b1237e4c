"""Reading runs, whole and damaged."""

import json
import tracemalloc
from pathlib import Path

import jsonschema
import pytest
from synthetic_runs import record, sweep, typical, unmeasured, write_run

from plots.errors import InputError
from plots.load import load_distribution, load_results

SCHEMAS = Path(__file__).parents[2] / "results" / "schema"


def test_synthetic_runs_follow_the_schemas(tmp_path):
    records = typical(repetitions=1) + unmeasured([record(size=3)], "failed", "crashed")
    findings = [{"benchmark": "net/latency", "fidelity": "software", "text": "Flat"}]
    run = write_run(tmp_path / "run", records, findings)
    documents = {
        "run": [json.loads((run / "run.json").read_text())],
        "findings": [json.loads((run / "findings.json").read_text())],
        "record": records,
    }
    for name, instances in documents.items():
        schema = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
        validator = jsonschema.Draft202012Validator(schema)
        assert [error.message for i in instances for error in validator.iter_errors(i)] == []


def test_repetitions_pool_but_back_ends_and_fidelities_do_not(tmp_path):
    records = sweep(repetitions=4)
    records[2]["backends"] = {"fabric": "verbs"}
    records[3]["fidelity"] = "modelled"
    cases = load_results([write_run(tmp_path / "run", records)]).benchmarks["net/latency"].cases
    assert [case.lines for case in cases] == [[1, 2], [3], [4]]
    assert sum(step.samples for step in load_distribution(cases[0], "round_trip")) == 40


def test_runs_are_named_apart_and_read_once(tmp_path):
    old, new = (write_run(tmp_path / age / "run", [record()]) for age in ("old", "new"))
    assert [run.name for run in load_results([old, new, old]).runs] == ["old/run", "new/run"]


def test_a_torn_last_line_is_ignored_with_a_warning(tmp_path, capsys):
    records = write_run(tmp_path / "run", sweep(repetitions=3)) / "records.jsonl"
    records.write_bytes(records.read_bytes()[:-40])
    assert load_results([records.parent]).runs[0].records == 2
    warnings = capsys.readouterr().err
    assert "line 3, was cut short" in warnings
    assert "2 of 3 planned records" in warnings


def test_a_whole_last_line_needs_no_newline(tmp_path, capsys):
    records = write_run(tmp_path / "run", sweep(repetitions=3)) / "records.jsonl"
    records.write_bytes(records.read_bytes().rstrip())
    assert load_results([records.parent]).runs[0].records == 3
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "line",
    [
        "",
        '{"format": 1, "bench',
        "[]",
        '{"format": 1}',
        *(
            json.dumps(record() | change)
            for change in [
                {"status": "fine"},
                {"benchmark": "undeclared"},
                {"fidelity": "good"},
                {"params": {"size": [64]}},
                {"metrics": {"x": {"value": "fast", "unit": "s", "better": "lower"}}},
                {"metrics": {"x": {"value": float("nan"), "unit": "s", "better": "lower"}}},
            ]
        ),
    ],
    ids=range(10),
)
def test_a_damaged_line_is_named(tmp_path, line):
    run = write_run(tmp_path / "run", [record()])
    good = (run / "records.jsonl").read_text()
    (run / "records.jsonl").write_text(f"{good}{line}\n{good}")
    with pytest.raises(InputError, match=r"records\.jsonl, line 2, is damaged"):
        load_results([run])


def test_a_damaged_histogram_is_named_when_it_is_drawn(tmp_path):
    records = sweep(repetitions=2)
    records[1]["histograms"]["round_trip"]["counts"].pop()
    results = load_results([write_run(tmp_path / "run", records)])
    with pytest.raises(InputError, match="line 2, is damaged"):
        load_distribution(results.benchmarks["net/latency"].cases[0], "round_trip")


def test_a_newer_format_is_refused(tmp_path):
    for run in (
        write_run(tmp_path / "manifest", [record()], format=2),
        write_run(tmp_path / "record", [record() | {"format": 2}]),
    ):
        with pytest.raises(InputError, match=r"has format 2.*use a newer hetbench"):
            load_results([run])


def test_histograms_are_not_kept_in_memory(tmp_path):
    template = record(samples=5000)
    records = [template | {"params": {"size": n // 6}, "repetition": n % 6} for n in range(1200)]
    run = write_run(tmp_path / "run", records)
    tracemalloc.start()
    load_results([run])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < (run / "records.jsonl").stat().st_size / 2
