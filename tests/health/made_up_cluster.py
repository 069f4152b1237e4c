"""Runs of --each, with faults where a test wants them."""

import itertools
import json

from tests.plots.synthetic_runs import record, unmeasured, write_run


def node(number):
    return f"node{number:03}"


def placed(slowdown, repetition, **params):
    """A slowdown of None fails the case."""
    made = record("net/bandwidth", repetition, slowdown or 1.0, **params)
    return made if slowdown else unmeasured([made], "failed", f"{params['host']} timed out")[0]


def each_host(count, odd=None, sizes=(64,), repetitions=3):
    return [
        placed((odd or {}).get(i, 1.0), repetition, host=node(i), size=size)
        for repetition in range(repetitions)
        for size in sizes
        for i in range(count)
    ]


def each_pair(count, odd=None, repetitions=1):
    """`odd` is keyed by host or by pair."""

    def slowdown(i, j):
        found = [(odd or {}).get(key, 1.0) for key in (i, j, (i, j))]
        return None if None in found else max(found)

    return [
        placed(slowdown(i, j), repetition, host=node(i), peer=node(j))
        for repetition in range(repetitions)
        for i, j in itertools.combinations(range(count), 2)
    ]


def write_judged_run(directory, records, findings):
    """With an outliers.json that names, in the first case, the places that `findings` lists."""
    write_run(directory, records)
    shared = {k: v for k, v in records[0]["params"].items() if k not in ("host", "peer")}
    outliers = [
        {"kind": "link" if "peer" in place else "host", "place": place, "cause": "slow"}
        | {"text": "too slow"}
        for place in findings
    ]
    comparison = {"benchmark": "net/bandwidth", "params": shared, "places": 1, "outliers": outliers}
    exclude = ",".join(place["host"] for place in findings if "peer" not in place)
    document = {"format": 1, "records": len(records), "exclude": exclude}
    (directory / "outliers.json").write_text(json.dumps(document | {"comparisons": [comparison]}))
    return directory
