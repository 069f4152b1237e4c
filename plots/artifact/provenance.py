"""An archive's account of itself: provenance.json for programs, and README.md for people."""

import json
import re
import shlex
from collections.abc import Iterator

from ..errors import reading
from ..load import FORMAT, Json
from ..units import listed
from .contents import Contents, PackedRun
from .index import PROVENANCE, SOURCE

_MOST_HOSTS_NAMED = 8

_README = """\
# Results of hetbench

This archive holds measurements, how they were made, and the Python package that draws them.

## Draw everything again

You need Python 3.10 or later, and no compiler. In this directory:

```sh
python3 -m pip install matplotlib jinja2 'tomli; python_version < "3.11"'
sha256sum --check --quiet SHA256SUMS
python3 -m plots redraw . --out figures
```

That writes each part's figures, their data as CSV and a `report.html` under `figures/`. It runs the
code in `plots/`. To run nothing that came with this archive, use your own installation:
`hetbench redraw . --out figures`, or `hetbench-plots` in place of `hetbench`.

## Measure again

This needs the program `hetbench`. Add `--dry-run` first to see what would be started.

```sh
{repeat}
```

## Contents

| Path | Holds |
| --- | --- |
| `results/` | The runs. `run.json` has a run's plan and its hosts' probes, `records.jsonl` a line \
for each case and repetition, and `suites/` the suite files |
| `{provenance}` | The commands, builds, hosts and fingerprints below, for programs |
| `SHA256SUMS` | The hash of every other file |
| `plots/` | hetbench's drawing package, under the Apache License 2.0 |

Input files and the programs that suites started are not included. Their fingerprints are 64-bit
hashes, which show accidental changes. Working directories are left out, and `~` stands for the
packer's home directory. {logs}

A fidelity of `hardware` was measured on the device in question, `software` on a stand-in such as
shared memory, and `modelled` with injected delay.
"""


def describe(contents: Contents, parts: list[str]) -> dict[str, bytes]:
    """By file name."""
    runs = {}
    for run in contents.runs:
        with reading(f"{run.place}/run.json"):
            runs[run.place] = _provenance_of(run)
    provenance = {"format": FORMAT, "parts": parts, "runs": runs}
    readme = _README.format(
        repeat="\n".join(_commands_to_repeat(contents, parts)) or "# These results were imported.",
        provenance=PROVENANCE,
        logs="Logs are in each run's `logs/`." if contents.logs else "Logs are left out.",
    )
    sections = [*_reproduction_sections(contents), *map(_run_section, runs.items())]
    return {
        PROVENANCE: json.dumps(provenance, indent=1).encode() + b"\n",
        "README.md": "\n".join([readme, *sections]).encode(errors="replace"),
    }


def _provenance_of(run: PackedRun) -> Json:
    invocations = [run.manifest, *run.manifest["resumes"]]
    hosts = {probe.get("host", ""): _machine(probe) for i in invocations for probe in i["hosts"]}
    return {
        "invocations": [
            {key: i[key] for key in ("command", "started", "build")} for i in invocations
        ],
        "hosts": hosts,
        "records": run.statuses,
        "fidelities": run.fidelities,
        "fingerprints": run.fingerprints,
    }


def _machine(probe: Json) -> Json:
    gpu = probe.get("gpu", {})
    runtime = gpu.get("runtime_version")
    facts = {
        "cpu": probe.get("cpu", {}).get("model"),
        "kernel": probe.get("kernel"),
        "gpus": ", ".join(sorted({device["name"] for device in gpu.get("devices", [])})),
        "gpu_driver": probe.get("gpu_state", {}).get("driver"),
        "gpu_runtime": runtime and f"{gpu['backend']} {runtime}",
    }
    return {key: str(fact) for key, fact in facts.items() if fact}


def _commands_to_repeat(contents: Contents, parts: list[str]) -> Iterator[str]:
    measured = {run.place for run in contents.runs if run.manifest["hosts"]}
    for part in parts:
        again = f"again/{part.rpartition('/')[2]}"
        if reproduction := contents.reproductions.get(part):
            file = _one_line(f"{part}/{SOURCE}/{reproduction.file}")
            yield shlex.join(["hetbench", "reproduce", file, "--out", again])
        elif part in measured and f"{part}/verdict.json" not in contents.files:
            yield shlex.join(["hetbench", "run", "--like", part, "--out", again])


def _reproduction_sections(contents: Contents) -> Iterator[str]:
    for place, reproduction in contents.reproductions.items():
        lines = [f"## {_code(place)}", ""]
        if reproduction.quick:
            lines += ["It was made with `--quick`, so its figures are not results.", ""]
        lines.append(f"- Described by: {_code(f'{SOURCE}/{reproduction.file}')}")
        lines.append(f"- Measured for: {', '.join(map(_code, reproduction.ready)) or 'no figure'}")
        if f"{place}/claims.txt" in contents.files:
            lines.append("- Verdicts on its claims: `claims.txt` and `claims.json`")
        yield "\n".join(lines) + "\n"


def _run_section(entry: tuple[str, Json]) -> str:
    place, run = entry
    lines = [f"## {_code(place)}", ""]
    for invocation in run["invocations"]:
        build = " ".join(
            str(invocation["build"].get(key, ""))
            for key in ("version", "commit", "compiler", "flags")
        )
        command = _code(shlex.join(map(str, invocation["command"])))
        lines.append(f"- Command: {command}, at {_code(invocation['started'])}, by {_code(build)}")
    counts = ", ".join(f"{count} {status}" for status, count in run["records"].items())
    lines.append(f"- Records: {counts}. Fidelity: {', '.join(run['fidelities']) or 'none'}")
    machines: dict[str, list[str]] = {}
    for host, facts in run["hosts"].items():
        machines.setdefault("; ".join(f"{k}: {v}" for k, v in facts.items()), []).append(host)
    lines += [
        f"- Hosts {_code(listed(hosts, _MOST_HOSTS_NAMED))}: {_code(machine)}"
        for machine, hosts in machines.items()
    ]
    lines += [
        f"- Fingerprint of {_code(name)}: {', '.join(map(_code, fingerprints))}"
        for name, fingerprints in run["fingerprints"].items()
    ]
    return "\n".join(lines) + "\n"


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _code(text: object) -> str:
    """A span of Markdown in which any text stays text."""
    line = _one_line(str(text)).strip() or "?"
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
