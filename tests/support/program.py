"""Runs the built programs, and reads what they leave."""

import json
import os
import subprocess
import time
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HETBENCH_BUILD_DIR", ROOT / "build"))
HETBENCH = BUILD / "hetbench"
FAULTY = BUILD / "tests/hetbench_faulty"
BRIEF = ["--set", "duration=5ms", "--set", "warmup=1ms"]
# Most tests look for a phrase, which a line break could part at a place that varies with the paths.
UNWRAPPED = 10000


def call(program, *arguments, status=0, columns=UNWRAPPED, **options):
    """With `columns=None` the program chooses the width of its text."""
    inherited = os.environ if options.get("env") is None else options["env"]
    options["env"] = {**inherited, "COLUMNS": str(columns or "")}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 240} | options
    done = subprocess.run([program, *map(str, arguments)], text=True, check=False, **options)
    assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
    return done


def hetbench(*arguments, **options):
    return call(HETBENCH, *arguments, **options)


def faulty(out, *settings, flags=("--repetitions", 1), **options):
    sets = [f"--set={setting}" for setting in settings]
    return call(FAULTY, "run", "test/faulty", "--out", out, *sets, *flags, **options)


def validate(name, documents):
    schema = json.loads((ROOT / f"results/schema/{name}.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for document in documents:
        validator.validate(document)
    return documents


def records(run, name="records.jsonl"):
    """Every record that a test looks at is held to the schema."""
    lines = (run / name).read_text().split("\n")
    assert lines.pop() == ""
    return validate("record", [json.loads(line) for line in lines])


def manifest(run):
    return validate("run", [json.loads((run / "run.json").read_text())])[0]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def shared_data(name):
    if "HETBENCH_TEST_DATA" not in os.environ:
        pytest.skip("HETBENCH_TEST_DATA is not set")
    return Path(os.environ["HETBENCH_TEST_DATA"]) / name


def values(record):
    return {name: metric["value"] for name, metric in record["metrics"].items()}


def measure(out, target, *settings, program=HETBENCH, **options):
    """The records of one brief repetition."""
    sets = [f"--set={setting}" for setting in settings]
    call(program, "run", target, *BRIEF, *sets, "--repetitions=1", "--out", out, **options)
    return records(out)
