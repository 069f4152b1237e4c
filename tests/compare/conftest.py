import itertools

import pytest

from tests.plots.synthetic_runs import write_run


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Writes records as a run. Baselines, which go to the current directory, stay beside it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HETBENCH_BASELINES", raising=False)
    numbers = itertools.count(1)
    return lambda records, **manifest: write_run(
        tmp_path / f"run{next(numbers)}", records, **manifest
    )
