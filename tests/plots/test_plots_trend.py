"""What a trend says of the runs that it joins."""

import pytest
from synthetic_runs import record, write_run

from plots.load import load_results
from plots.trend import trend_charts


@pytest.mark.parametrize(
    ("fingerprints", "changed"),
    [("aab", "day2"), ("a-b", "day2"), ("aba", "day1"), ("aaa", None), ("-aa", None)],
)
def test_a_change_of_the_input_files_is_in_the_footnote(tmp_path, fingerprints, changed):
    runs = []
    for day, fingerprint in enumerate(fingerprints):
        inputs = {} if fingerprint == "-" else {"inputs": {"workload": fingerprint}}
        started = f"2030-01-0{day + 1}T00:00:00Z"
        runs.append(write_run(tmp_path / f"day{day}", [record() | inputs], started=started))
    (chart,) = trend_charts(load_results(runs), None)
    if changed:
        assert f"The input files changed at {changed}" in chart.footnote
    else:
        assert "input files" not in chart.footnote
