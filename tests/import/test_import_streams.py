"""Launchers' prefixes, and logs with other text round the tables."""

import random

import pytest

from tests.support.logs import (
    INPUTS,
    OSU,
    OSU_FIGURES,
    figures,
    interleaved,
    made_up,
    nccl_log,
    prefixed,
)

PREFIXES = [
    " 0: ",
    "[1,0]<stdout>:",
    "[prterun-alder-4100@1,0]<stdout>: ",
    "Wed Mar  4 10:11:12 2026[1,0]<stdout>:",
    "[0] ",
    "[default0]:",
    "[pod/check-7x/main] 2026-03-04T10:11:12.123456789Z ",
    "\x1b[36mbench-1  |\x1b[0m ",
    "(head, rank=0, pid=77) [1,0]<stdout>:",
    "Mar  4 10:11:12 alder job[77]: ",
    "[2026-03-04 10:11:12,123] INFO ",
    "2026-03-04T10:11:12Z stdout F ",
    "[   12.345678] ",
    "> ",
]
TOOLS = ["perftest-cuda.txt", "perftest-cuda.json", "nccl-efa.txt", "osu-rma-dd.txt"]
TOOLS += ["nvbandwidth-default-run.txt", "nvshmem-bw.txt", "gbench-console.txt", "gbench.csv"]


def contents(records):
    return sorted(repr((r["benchmark"], r["params"], r["values"])) for r in records)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_changes_nothing_in_a_log_of_every_tool(imported, prefix):
    apart = contents(imported(*(INPUTS / name for name in TOOLS if name != "perftest-cuda.json")))
    log = "".join(f"starting step 2 of 7\n{made_up(name)}\ndone in 37 s\n" for name in TOOLS)
    assert contents(imported(prefixed(prefix, log))) == apart
    assert "left out:" not in imported.done.stderr


@pytest.mark.parametrize("name", ["srun-label", "tag-output", "timestamps", "ansi"])
def test_nccl_under_launchers(imported, name):
    stored = imported(made_up(f"nccl-{name}.txt"))
    assert [(r["params"]["ranks"], r["params"]["nodes"]) for r in stored] == [(2, 2)] * 4
    assert figures(stored, "latency")[2**30] == pytest.approx(5e-3)
    assert figures(stored, "bandwidth")[2**30] == pytest.approx(214.75e9)


def test_prepend_rank_and_pdsh(imported):
    stored = imported(made_up("osu-prepend-rank.txt"))
    assert figures(stored, "one_way_mean") == pytest.approx({1: 1.5e-6, 1024: 2.5e-6, 65536: 9e-6})
    (record,) = imported(made_up("perftest-pdsh.txt"))
    assert (record["params"]["host"], record["values"]["bandwidth"]) == (
        "alder",
        pytest.approx(49e9),
    )


@pytest.mark.parametrize(
    ("labels", "key", "names"),
    [(("alder: ", "birch: "), "host", ["alder", "birch"]), (("0: ", "1: "), "task", ["0", "1"])],
)
def test_interleaved_hosts_and_ranks_are_parted(imported, labels, key, names):
    fast, slow = prefixed(labels[0], OSU), prefixed(labels[1], OSU.replace("9.00", "36.00"))
    stored = [r for r in imported(interleaved(fast, slow)) if r["params"]["size"] == 4]
    assert [(r["params"][key], r["repetition"]) for r in stored] == [(name, 0) for name in names]
    assert [r["values"]["one_way_mean"] for r in stored] == pytest.approx([9e-6, 36e-6])


def test_sections_of_clush_are_hosts(imported):
    rule = "-" * 15
    stored = imported("".join(f"{rule}\n{host}\n{rule}\n{OSU}" for host in ("alder", "birch")))
    assert [record["params"]["host"] for record in stored] == ["alder"] * 3 + ["birch"] * 3


def test_open_mpi_tags_each_piece_of_a_row(imported):
    log = prefixed("[1,0]<stdout>:", nccl_log())
    other = "[1,1]<stdout>:birch:41:41 [1] NCCL INFO 7 coll channels\n"
    log = log.replace("      -1", f"      -1{other}[1,0]<stdout>:")
    log = log.replace("       0    50", "       0[1,0]<stdout>:    50")
    assert [record["values"]["latency"] for record in imported(log)] == pytest.approx([50e-6] * 2)


def test_a_message_anywhere_in_an_nccl_row_loses_nothing_and_changes_nothing(imported):
    hosts = ("7e1-alder", "birch")
    log = nccl_log(hosts, 1234.56)
    row = log.index("     1048576")
    places = range(row, log.index("\n", row) + 1)
    message = "{}:41:88 [0] NCCL INFO Connected all rings, use ring PXN 0 GDR 1\n"
    pick = random.Random(1).choice
    stored = imported("".join(log[:at] + message.format(pick(hosts)) + log[at:] for at in places))
    assert len(stored) == 2 * len(places)
    expected = imported(log)[0]["values"]
    assert all(r["params"]["size"] == 2**20 and r["values"] == expected for r in stored)


def test_warnings_name_the_line_of_the_file(imported):
    log = interleaved(prefixed("alder: ", OSU), prefixed("birch: ", OSU.replace("9.00", "")))
    statuses = {(record["params"]["host"], record["status"]) for record in imported(log)}
    assert statuses == {("alder", "ok"), ("birch", "failed")}
    assert "left out: line 10: the row is cut short" in imported.done.stderr


def test_whole_tables_are_kept_beside_broken_ones(imported):
    crashed = nccl_log().split("#       size")[0] + "alder: Test NCCL failure common.cu:9 'x'\n"
    unfinished = made_up("perftest-host.txt").split(" local address")[0]
    stored = imported(crashed + OSU + unfinished + nccl_log(microseconds=70))
    assert figures(stored[:3], "one_way_mean") == pytest.approx(OSU_FIGURES)
    assert figures(stored[3:5], "latency") == pytest.approx({2**20: 70e-6})
    assert [record["status"] for record in stored[5:]] == ["failed"]
    for cause in ("Test NCCL failure", "ends before its results"):
        assert cause in imported.done.stderr
        assert any(cause in note for note in stored[0]["notes"])


@pytest.mark.parametrize("end", ["\r\n", "\r", "\r\r\n"])
def test_line_ends(imported, end):
    assert figures(imported(OSU.replace("\n", end)), "one_way_mean") == pytest.approx(OSU_FIGURES)


def test_a_log_pasted_from_a_web_page(imported):
    log = made_up("osu-rma-dd.txt") + nccl_log()
    assert contents(imported(log.replace(" ", "\u00a0"))) == contents(imported(log))


def test_all_bad_files_are_named_at_once(imported):
    message = imported.refusal("hello\n", OSU, "# OSU MPI Latency Test\n")
    assert str(imported.files[0]) in message
    assert "these 2 files" in message
