"""Runs as a pandas frame. Nothing else in the package needs pandas."""

import os
from pathlib import Path

import pandas as pd

from .errors import reading
from .load import Json, load_records, load_results
from .model import Run

_BEFORE_PARAMETERS = ("run", "benchmark")
_AFTER_PARAMETERS = (
    *("repetition", "status", "reason", "backends", "fidelity", "oversubscribed"),
    *("metric", "value", "unit", "better"),
)


def load_frame(*directories: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each metric of each record, in base units, and one for a skip or a failure.

    Raises `plots.errors.InputError` for a run that is missing or damaged.
    """
    rows: list[Json] = []
    results = load_results([Path(directory) for directory in directories])
    for run in results.runs:
        for record in load_records(run):
            with reading(run.directory / "records.jsonl"):
                implied = results.benchmarks[record["benchmark"]].implied
                rows += _rows(run, record | {"params": implied | record["params"]})
    parameters = {name for row in rows for name in row} - {*_BEFORE_PARAMETERS, *_AFTER_PARAMETERS}
    columns = [*_BEFORE_PARAMETERS, *sorted(parameters), *_AFTER_PARAMETERS]
    return pd.DataFrame(rows, columns=columns).astype({"value": float})


def _rows(run: Run, record: Json) -> list[Json]:
    shared = {
        f"param_{name}" if name in _BEFORE_PARAMETERS + _AFTER_PARAMETERS else name: value
        for name, value in record["params"].items()
    }
    shared |= {key: record[key] for key in ("benchmark", "repetition", "status", "fidelity")}
    shared |= {
        "run": run.name,
        "reason": record.get("reason"),
        "backends": " ".join(f"{kind}={name}" for kind, name in sorted(record["backends"].items())),
        "oversubscribed": bool(record.get("oversubscribed")),
    }
    measured = [
        shared | {"metric": name} | {key: metric[key] for key in ("value", "unit", "better")}
        for name, metric in record["metrics"].items()
    ]
    return measured or [shared]
