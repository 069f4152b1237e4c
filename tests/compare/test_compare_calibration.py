"""How often `compare` is right on this machine's own noise. Run it on an idle machine."""

import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.program import HETBENCH, hetbench, records

SUITE = Path(__file__).with_name("calibration.toml")


def slowed(run, factor, out):
    """A copy of a run as if its program, but not its machine, were slower."""
    out.mkdir()
    shutil.copy(run / "run.json", out)
    lines = records(run)
    for record in lines:
        for metric in record["metrics"].values():
            metric["value"] *= factor ** {"lower": 1, "higher": -1, "neither": 0}[metric["better"]]
    (out / "records.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return out


def is_worse(base, new):
    done = subprocess.run(
        [HETBENCH, "compare", base, new, "--json"], capture_output=True, check=False
    )
    rows = json.loads(done.stdout)["rows"]
    worse = any(row["verdict"] == "worse" for row in rows)
    assert done.returncode == worse
    return worse


def count_alarms(runs, scratch):
    """For each slowdown, of comparing each run with the next."""
    return {
        factor: sum(
            is_worse(base, slowed(new, factor, scratch / f"{new.name}-{factor}"))
            for base, new in itertools.pairwise(runs)
        )
        for factor in (1, 1.3, 2)
    }


@pytest.mark.slow
@pytest.mark.release_only
def test_false_alarms_and_catches_in_twenty_comparisons(tmp_path):
    runs = [tmp_path / f"run{number}" for number in range(21)]
    for run in runs:
        hetbench("run", SUITE, "--out", run)
    alarms = count_alarms(runs, tmp_path)
    print(f"worse in 20 comparisons, by slowdown: {alarms}")
    assert alarms[1] <= 1
    assert alarms[1.3] >= 15
    assert alarms[2] == 20
