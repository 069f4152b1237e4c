"""Variations on the made-up runs, and `compare --json` as data."""

import json

from tests.plots.synthetic_runs import PROBE, metric, record, sweep
from tests.support.program import hetbench


def compared(*arguments, **options):
    return json.loads(hetbench("compare", *arguments, "--json", **options).stdout)


def verdicts(result):
    return [row["verdict"] for row in result["rows"]]


def probe(host, **changes):
    return PROBE | {"host": host} | changes


def on_hosts(hosts, **values):
    return [r | {"histograms": {}} for r in sweep(host=hosts, samples=1, **values)]


def with_loads(records, **seconds):
    return [r | {"reference": seconds} for r in records]


def imported(seconds, **params):
    return record() | {
        "params": params,
        "source": "perftest",
        "backends": {},
        "fidelity": "hardware",
        "metrics": {"round_trip_p50": metric(seconds)},
    }
