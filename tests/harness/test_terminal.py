"""What people read in a terminal: its width, its filters, and what it leaves out."""

import csv
import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
import unicodedata
from collections import Counter

import pytest

from tests.health.made_up_cluster import each_host
from tests.plots.synthetic_runs import sweep, write_run
from tests.support.program import FAULTY, HETBENCH, ROOT, call, faulty, hetbench, records

QUICK = ROOT / "results/reference/quick"
REEF = ROOT / "results/reference/h100-reef"


def printed(*arguments, **options):
    return hetbench(*arguments, **options).stdout


def width(line):
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in line
    )


def widest(text):
    return max(map(width, text.splitlines()))


def rows(text):
    return [line.split() for line in text.splitlines() if re.search(r"  (soft|hard)ware", line)]


def numbers(text):
    return Counter(re.findall(r"(?<![\w.=])~?\d+\.\d+", text))


@pytest.fixture(scope="module")
def unwrapped():
    return printed("show", QUICK)


@pytest.mark.parametrize("columns", [40, 80, None])
def test_show_fits_and_loses_no_value(unwrapped, columns):
    shown = printed("show", QUICK, columns=columns)
    assert widest(shown) <= (columns or 120) < widest(unwrapped)
    assert not numbers(unwrapped) - numbers(shown)
    assert "oversubscribed" in shown.partition("rdma/bandwidth")[0]
    for table in shown.split("\n\n"):
        assert "interval" not in table.split() or "fidelity" in table or "Records:" in table


def test_every_metric_fits_in_tables_that_repeat_the_case():
    arguments = ["show", QUICK, "xstore", "--all"]
    shown = printed(*arguments, columns=80)
    assert widest(shown) <= 80
    assert numbers(shown) == numbers(printed(*arguments))
    assert shown.count("  workload  index") == shown.count("  e         traversal") > 3


def test_the_width_is_the_terminals():
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 61, 0, 0))
    command = [HETBENCH, "show", REEF, "gpu/preemption", "--where", "queue_depth=2"]
    subprocess.run(command, stdout=terminal, env=os.environ | {"COLUMNS": ""}, check=True)
    assert 50 < widest(os.read(reader, 65536).decode()) <= 61


def test_width_is_counted_in_columns_and_not_in_bytes(run):
    faulty(run, "label=plain,日本語のラベル,cafe\u0301")
    lines = [line for line in printed("show", run).splitlines() if "  software" in line]
    assert len({width(line.partition("  software")[0]) for line in lines}) == 1 < len(lines)
    assert max(map(width, lines)) < max(len(line.encode()) for line in lines)


def test_a_long_failure_is_wrapped_whole_and_told_once(run):
    label = "語" * 150
    done = faulty(run, "fault=throw", f"label={label}", flags=(), status=1, columns=80)
    progress = done.stderr.partition("\n")[2]
    assert max(widest(done.stdout), widest(progress)) <= 80
    assert f"rank1:{label}" in "".join(done.stdout.split())
    assert "".join(progress.split()).count(f"rank1:{label}") == 1
    assert progress.count(": failed") == 6


def test_each_note_is_printed_once_and_its_tables_refer_to_it(unwrapped):
    stored = [json.loads(line) for line in (QUICK / "records.jsonl").read_text().splitlines()]
    tables = {table.split()[0]: table for table in unwrapped.split("\n\n")}
    notes = {
        (r["benchmark"], note) for r in stored if r["status"] == "ok" for note in r.get("notes", [])
    }
    assert len(notes) > 50
    for benchmark, note in notes:
        assert unwrapped.count(note) == 1
        shared = re.search(rf"(\[\d+\]) {re.escape(note)}", tables["Notes"])
        assert (shared[1] if shared else note) in tables[benchmark]


def test_only_what_varies_or_was_set_is_named(run):
    done = faulty(run, "setup=fine", "point=1,2", "duration=1ms", columns=None)
    named = ["setup=fine point=1 duration=1ms", "setup=fine point=2 duration=1ms"]
    assert sorted(re.findall(r"test/faulty (.*), repetition", done.stderr)) == named
    assert "\ntest/faulty  setup=fine duration=1ms" in done.stdout
    assert "label" not in done.stdout
    assert "label=plain" in printed("show", run, "--all")
    assert "point=1 " in printed("show", run, "--where", "point=1")


def test_a_swept_default_is_named_although_cases_leave_it_out(run):
    sweeps = ["--set=store=ours,theirs", "--repetitions=1", "--out", run]
    assert "store=ours" in call(FAULTY, "run", "rival/stores", *sweeps).stderr
    assert len(rows(printed("show", run, "--where", "store=ours"))) == 1
    planned = printed("run", "rdma/bandwidth", "--set=size=64", "--set=threads=1,2", "--dry-run")
    assert planned.splitlines()[0] == "rdma/bandwidth size=64B threads=1"


def test_progress_gives_up_what_was_set_before_what_varies(run):
    log = faulty(run, "point=1,2", f"label={'x' * 70}", columns=80).stderr
    assert re.search(r"left\] test/faulty point=1, repetition 0: ok$", log, re.MULTILINE)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("rdma/latency --where verb=cas,faa", [["cas"], ["faa"]]),
        ("rdma/lat* --where verb=READ --where size=60..4KiB", [["64B"], ["512B"], ["4KiB"]]),
        (
            "--where benchmark=htm/ --where hold=0.001ms --where fabric=shm",
            [["same_lines"], ["other_lines"]],
        ),
        ("drtm/counters --where leases=off --columns leases", [["false"]]),
        ("memory/latency --where footprint=auto,4096", [["4KiB"], ["auto"]]),
    ],
)
def test_a_filter_takes_the_words_of_set(words, expected):
    assert [row[:1] for row in rows(printed("show", QUICK, *words.split()))] == expected


def test_columns_choose_metrics_in_their_order_and_add_parameters():
    shown = printed("show", QUICK, "rdma", "--columns", "one_way_p5*,round_trip_mean,inline")
    heading = next(line.split() for line in shown.splitlines() if "interval" in line)
    assert " ".join(heading) == "verb size inline one_way_p50 interval round_trip_mean n fidelity"
    assert "none of the metrics in --columns" in shown
    assert "perftest needs a verbs adapter" in shown


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "show rdma/latency --where size=64,100",
            "size=100; choose from 8B, 64B, 512B, 4KiB, 64KiB",
        ),
        (
            "show rdma/latency --where verb=cas --where size=64",
            "verb=cas has size=64; choose from 8B\n",
        ),
        ("show rdma --where fidelity=hardware", "choose from software"),
        ("show --where sizee=64", "did you mean 'size'"),
        ("show nccl", "benchmark=nccl; choose from "),
        ("show verb=read", "did you mean --where verb=read"),
        ("show --where size", "KEY=VALUE"),
        ("show --where size=8 --where size=64", "given twice"),
        ("show rdma/rpc --columns througput", "did you mean 'throughput'"),
        ("show rdma/rpc --columns watts", "(one of: "),
        ("show rdma --summary", "excludes"),
        ("export --format junit rdma", "whole run"),
        ("export --format gbench --columns throughput", "--columns is for"),
        ("export --format csv --where verb=raed", "choose from cas, faa, read, send, write"),
    ],
)
def test_a_filter_that_cannot_apply_is_refused_with_what_would(words, message):
    command, *rest = words.split()
    refused = hetbench(command, QUICK, *rest, status=2)
    assert (message in refused.stderr, refused.stdout) == (True, "")


def test_a_filter_hides_no_failure_and_no_outlier(run):
    write_run(run, each_host(12, {3: 2.0, 4: None}))
    shown = printed("show", run, "--where", "host=node[001-002,007]")
    assert [row[0] for row in rows(shown)] == ["node001", "node002", "node007"]
    assert re.search(r"0 failed\. The whole run has \d+ ok, 0 skipped, [1-9]\d* failed", shown)
    assert "--exclude 'node[003-004]'" in shown


def test_exports_take_the_same_filters(run):
    faulty(run, "point=1,2,3")
    chosen = ["export", run, "--where", "point=2..3", "--format"]
    table = csv.DictReader(printed(*chosen, "csv", "--columns", "rate").splitlines())
    expected = [r for r in records(run) if r["params"]["point"] > 1]
    assert [(int(row["point"]), float(row["value"])) for row in table] == [
        (r["params"]["point"], r["metrics"]["rate"]["value"]) for r in expected
    ]
    assert len(json.loads(printed(*chosen, "gbench"))["benchmarks"]) == 2
    for markup in ("markdown", "latex"):
        assert printed(*chosen, markup, columns=40) == printed(*chosen, markup)
        assert printed(*chosen, markup).count("software") == 2


def test_the_summary_of_quick_fills_one_screen():
    shown = printed("show", QUICK.relative_to(ROOT), "--summary", columns=80, cwd=ROOT)
    assert (len(shown.splitlines()) <= 24, widest(shown) <= 80) == (True, True)
    cases = rows(printed("show", QUICK, "memory/latency"))
    least, *_, most = sorted((row[1:3] for row in cases), key=lambda cell: float(cell[0]))
    assert ["memory/latency", "latency", *least, *most, "hardware"] in rows(shown)
    assert "Skipped: rdma/perftest" in shown
    assert "Not durable: " in shown


def test_a_run_of_many_benchmarks_ends_with_a_summary_that_names_failures(run):
    suite = run.with_suffix(".toml")
    entry = "[[command]]\nname = 'tool{}/x'\nrun = ['echo', '{}']\nmetrics.n.regex = '([0-9]+)'\n"
    suite.write_text("".join(entry.format(n, n if n else "none") for n in range(13)))
    shown = printed("run", suite, "--repetitions=1", "--out", run, status=1)
    assert shown.startswith("Summary of ")
    assert "\nFailed: tool0/x 1x: " in shown
    assert shown.endswith(f"hetbench show {run}\n")


@pytest.mark.parametrize("columns", [80, None])
def test_compare_is_short_when_nothing_is_wrong(columns):
    shown = printed("compare", QUICK, QUICK, columns=columns)
    assert (len(shown.splitlines()) <= 20, widest(shown) <= (columns or 120)) == (True, True)
    assert all(word in shown for word in ("hardware", "software", "undecided", "Result:"))


def test_compare_has_rows_only_for_what_changed(tmp_path):
    sizes = [8 << n for n in range(16)]
    base = write_run(tmp_path / "base", sweep(size=sizes))
    new = write_run(tmp_path / "new", sweep(size=sizes[1:]) + sweep(size=[8], slowdown=3))
    shown = printed("compare", base, new, columns=60, status=1)
    assert widest(shown) <= 60
    assert set(re.findall(r"size=\w+", shown)) == {"size=8B"}
    assert "software" in shown
    everything = printed("compare", base, new, "--all", status=1)
    assert len(set(re.findall(r"size=\w+", everything))) == 16


def test_a_word_like_no_name_gets_a_list_and_no_guess():
    refused = hetbench("run", "rdma/latency", "--set=verb=fetch", status=2).stderr
    assert "unknown value 'fetch' (one of: " in refused
    assert "did you mean" not in hetbench("run", "zzyx", status=2).stderr


def test_the_help_says_what_the_program_is_for():
    assert all(word in printed("--help") for word in ("GPUs", "cluster", "figures", "run quick"))
