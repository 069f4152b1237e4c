"""A damaged file that only derives from the records is left out, and gives no all-clear."""

import json

import pytest
from machine_runs import claim
from synthetic_runs import record, write_run

from plots.charts import build_charts
from plots.load import load_results
from plots.report.page import report_html

CLAIM = claim("first", "reproduced")
GOOD = {"place": {"host": "a"}, "text": "too slow"}


def outliers(*entries):
    comparison = {"benchmark": "net/bandwidth", "params": {}, "outliers": list(entries)}
    document = {"format": 1, "records": 2, "exclude": "a", "coverage": "Judged all."}
    return json.dumps(document | {"comparisons": [comparison]})


def run_with(tmp_path, name, text):
    run = write_run(tmp_path / "run", [record("net/bandwidth", host=host) for host in "ab"])
    (run / name).write_text(text)
    return load_results([run])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("findings.json", '{"format": 1, "findings": [{"text"'),
        ("findings.json", '{"format": 1, "findings": {}}'),
        ("outliers.json", ""),
        ("outliers.json", outliers(GOOD, {"place": {"host": None}, "text": ""})),
        ("claims.json", "[]"),
        ("claims.json", json.dumps({"claims": [CLAIM, {"system": "x"}]})),
        ("claims.json", json.dumps({"claims": [CLAIM | {"name": []}]})),
    ],
)
def test_the_report_warns_once_and_says_that_the_part_is_unknown(tmp_path, capsys, name, text):
    page = report_html(run_with(tmp_path, name, text))
    assert capsys.readouterr().err.count(f"{name} is damaged") == 1
    part = name.removesuffix(".json")
    assert f"{part.capitalize()} are unknown" in page
    assert f"The {part} of run are unknown" in page
    for wrong in ("Nothing:", f"None. {part.capitalize()}", "stands out", "too slow", "Judged all"):
        assert wrong not in page
    assert CLAIM["statement"] not in page


def test_a_heat_map_is_drawn_without_a_verdict(tmp_path):
    results = run_with(tmp_path, "outliers.json", outliers(GOOD, {}))
    (heat_map,) = build_charts(results.benchmarks["net/bandwidth"])
    assert heat_map.footnote.startswith("Outliers are not marked")
