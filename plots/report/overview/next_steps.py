"""The commands that would tell the most, given what the runs have and lack."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from ...model import Results, Run
from ..claims import load_claims
from .ceilings import NOT_RUN, Ceiling
from .hardware import hosts_of

MAX_STEPS = 5
# For each real device: what it is called, and the suite that tests claims on it.
_PAPER_SUITES = {
    "fabric": ("the RDMA adapter", "xstore", "paper-xstore"),
    "htm": ("RTM", "drtm", "paper-drtm"),
    "pmem": ("persistent memory", "remote-pmem", "paper-rdma-nvm"),
    "gpu": ("the GPU", "reef", "paper-reef"),
}


class Step(NamedTuple):
    purpose: str
    command: str


def suggested_steps(results: Results, ceilings: dict[Run, list[Ceiling]]) -> list[Step]:
    """Repairs come first. Further measuring is for the last run's machine, as the newest."""
    runs, last = results.runs, results.runs[-1]
    steps = [step for run in runs for step in _repairs(run)]
    if len(runs) > 1:
        purpose = f"Judge {last.name} against {runs[0].name}"
        steps.append(Step(purpose, _command("compare", _path(runs[0]), _path(last))))
    if not last.imported:
        steps += [*_gaps(last, ceilings[last]), *_across_hosts(last), *_claims(last)]
        steps += _all_cores(last, ceilings[last])
    if any(run.statuses["ok"] for run in runs):
        command = _command("plot", *map(_path, runs), "--out", "figures")
        steps.append(Step("Draw figures for a paper", command))
    else:
        steps.append(Step("See what can run here", _command("probe")))
    return steps[:MAX_STEPS]


def _command(*words: str) -> str:
    return shlex.join(["hetbench", *words])


def _path(run: Run) -> str:
    """A bare name could be taken for an option or a baseline."""
    path = str(run.directory).encode(errors="replace").decode()
    return path if "/" in path and not path.startswith("-") else f"./{path}"


def _settings(assignments: str) -> list[str]:
    return [word for assignment in assignments.split() for word in ("--set", assignment)]


def _measure(run: Run, *words: str) -> str:
    """On the same hosts as the run."""
    cluster = run.invocations[-1].get("cluster_file")
    return _command("run", *words, *(["--cluster", str(cluster)] if cluster else []))


def _repairs(run: Run) -> Iterator[Step]:
    if not run.imported and (run.statuses["failed"] or run.incompleteness):
        purpose = f"{'Finish' if run.incompleteness else 'Retry what failed in'} {run.name}"
        yield Step(purpose, _command("run", "--resume", "--out", _path(run)))
    if any((run.outliers or {}).values()):
        yield Step(f"List the outliers of {run.name}", _command("show", _path(run), "--all"))


def _gaps(run: Run, ceilings: list[Ceiling]) -> Iterator[Step]:
    """`full` measures every ceiling, so one command of its own is only for a lone gap."""
    gaps = [c.limit for c in ceilings if c.absence == NOT_RUN or _is_doubtful(c)]
    was_full = "full" in run.manifest["command"][1:]
    if gaps and (was_full or len(gaps) == 1):
        purpose = f"Measure the ceiling “{gaps[0].title}”"
        yield Step(purpose, _measure(run, gaps[0].benchmark, *_settings(gaps[0].measure_with)))
    if not was_full:
        yield Step("Characterize the machine in depth", _measure(run, "full"))


def _is_doubtful(ceiling: Ceiling) -> bool:
    """A stand-in's figure is not worth refining."""
    case = ceiling.case
    return ceiling.partly_cached and case is not None and case.origin.fidelity == "hardware"


def _all_cores(run: Run, ceilings: list[Ceiling]) -> Iterator[Step]:
    """One thread reaches only a fraction of what a server's memory gives."""
    cores = min((host.cores for host in hosts_of(run)), default=1)
    for limit, case, *_ in ceilings:
        alone = case is not None and case.params.get("threads") == 1
        if limit.benchmark == "memory/bandwidth" and alone and cores > 1:
            words = _settings(f"threads={cores} {limit.measure_with}")
            yield Step(
                "Measure memory bandwidth with all cores", _measure(run, limit.benchmark, *words)
            )


def _across_hosts(run: Run) -> Iterator[Step]:
    hosts = hosts_of(run)
    if len(hosts) > 2 and "each" not in run.manifest["plan"]:
        yield Step("Find a bad host or link", _measure(run, "rdma/bandwidth", "--each", "pair"))
    elif len(hosts) == 1 and "fabric" in hosts[0].real_devices:
        command = _command("run", "rdma/latency", "rdma/bandwidth", "--cluster", "cluster.toml")
        yield Step("Measure the network between the hosts of a cluster file", command)


def _claims(run: Run) -> Iterator[Step]:
    """Only what this machine has a chance to decide."""
    devices = {device for host in hosts_of(run) for device in host.real_devices}
    untried = [claim for claim in load_claims(run) if claim["verdict"] == "not_run"]
    systems = {claim["system"] for claim in untried}
    # A count from a single case needs no device. A ratio of two may be one of times.
    counts = [
        Step(f"Test a claim of {claim['system']} that needs no hardware", claim["command"])
        for claim in untried
        if claim["unit"] in ("1", "B")
        and "command" in claim
        and not {"--cluster", "&&"} & set(claim["command"].split())
    ]
    for device, (name, system, suite) in _PAPER_SUITES.items():
        if device in devices and system in systems and suite not in run.manifest["command"]:
            yield Step(f"Test the claims of {system} on {name}", _measure(run, suite))
    yield from counts[:1]
