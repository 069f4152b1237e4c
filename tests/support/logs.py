"""Made-up output of other tools, whose hosts are alder and birch."""

from tests.support.program import ROOT

INPUTS = ROOT / "tests/import/inputs"


def made_up(name):
    return (INPUTS / name).read_text()


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def interleaved(*texts):
    """As when programs that print as many lines each run side by side."""
    lines = zip(*(text.splitlines(keepends=True) for text in texts), strict=True)
    return "".join(line for turn in lines for line in turn)


def figures(records, metric):
    """By size. Of nccl-tests, those out of place."""
    kept = [record for record in records if not record["params"].get("in_place")]
    by_size = {record["params"]["size"]: record["values"][metric] for record in kept}
    assert len(by_size) == len(kept)
    return by_size


def nccl_log(hosts=("alder", "birch"), microseconds=50.0, log=""):
    """An all-reduce of 1 MiB, with a rank on each of `hosts`."""
    rate = f"{2**20 / microseconds / 1e3:6.2f}"
    half = f"  {microseconds:7.2f}  {rate}  {rate}       0"
    return (
        "# Collective test starting: all_reduce_perf\n"
        "# nThread 1 nGpus 1 minBytes 1048576 maxBytes 4194304 step: 2(factor) graph: 0\n"
        "# Using devices\n"
        + "".join(
            f"#  Rank {rank:2} Group  0 Pid 41 on {host:>10} device {rank:2} [0x1b] NVIDIA H100\n"
            for rank, host in enumerate(hosts)
        )
        + "".join(f"{hosts[0]}:41:41 [0] NCCL INFO {line}\n" for line in log.splitlines())
        + "#       size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
        f"     1048576        262144     float     sum      -1{half}{half}\n"
        "# Out of bounds values : 0 OK\n"
    )


OSU = "# OSU MPI Latency Test v7.5\n# Size  Avg Latency(us)\n1     1.50\n2     2.50\n4     9.00\n"
OSU_FIGURES = {1: 1.5e-6, 2: 2.5e-6, 4: 9e-6}
