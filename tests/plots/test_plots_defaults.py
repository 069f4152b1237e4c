"""The figures of the reference runs: true titles, human words, and the same bytes on any cores."""

import os
import random
import re
from functools import cache
from pathlib import Path

import matplotlib.style
import pytest
from figure_files import STYLE, texts
from synthetic_runs import sweep, write_run

from plots.charts import build_charts
from plots.cli import main
from plots.errors import InputError, WriteError, tell
from plots.load import load_results
from plots.parallel import in_parallel
from plots.render import build_figure
from plots.words import heading

REFERENCE = Path(__file__).parents[2] / "results/reference"
several_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@cache
def charts(run):
    benchmarks = load_results([REFERENCE / run]).benchmarks.values()
    return [chart for benchmark in benchmarks for chart in build_charts(benchmark)]


def of(run, benchmark, name):
    return [c for c in charts(run) if (c.benchmark.name, c.spec.name) == (benchmark, name)]


@pytest.mark.parametrize("run", sorted(path.name for path in REFERENCE.iterdir() if path.is_dir()))
def test_every_figure_has_a_title_of_its_own_and_labels_in_words(run):
    titles = [(chart.benchmark.name, chart.title) for chart in charts(run)]
    assert len(set(titles)) == len(titles) > 5
    for chart in charts(run):
        groups = map(chart.group_label, chart.cases) if chart.spec.kind == "bar" else []
        for text in [chart.title, chart.x_label, chart.y_label, *chart.legend, *groups]:
            assert not re.search(r"[_=]|\d of \d|\bRt\b|p50", text), chart.title


def test_protocols_have_their_own_colours_under_a_title_that_promises_no_logging():
    (bars,), (cdf,) = (of("quick", "drtm/tpcc", name) for name in ("protocol", "latency_cdf"))
    assert (bars.legend, cdf.legend) == ([""], ["DrTM", "OCC", "Calvin"])
    assert list(bars.system_looks.values()) == cdf.looks
    assert cdf.title == "Distribution of latency"
    assert "(shm, software htm) with protocol=drtm" in bars.footnote


def test_schedulers_stand_side_by_side_and_no_figure_is_against_trace():
    (bars,) = of("h100-reef", "reef/disb", "latency")
    assert (bars.x_label, bars.y_label) == ("Workload", "Mean real-time latency")
    assert len(bars.legend) == 6
    assert all(chart.spec.x != "trace" for chart in charts("h100-reef"))
    parts = of("h100-reef", "reef/disb", "cdf")
    assert [part.subject for part in parts] == [f"workload {letter}" for letter in "ABCDE"]
    (fewer,) = of("quick", "reef/disb", "cdf")
    looks = [set(zip(chart.legend, chart.looks, strict=True)) for chart in (fewer, bars)]
    assert looks[0] < looks[1]
    (methods,) = of("h100-reef", "gpu/preemption", "method")
    assert (methods.legend[0], methods.looks[0]) in looks[1]


def test_bars_compare_like_with_like_or_say_what_they_leave_out():
    (direction,) = of("h100", "gpu/transfer", "direction")
    assert min(case.params["size"] for case in direction.cases) >= 64 << 20
    assert not of("h100", "gpu/transfer", "bandwidth_by_host_memory")
    (hints,) = of("quick", "octopus/io", "hints")
    assert {case.params["size"] for case in hints.cases} == {1000}
    assert "Not drawn, as measured at other settings: hints=auto" in hints.footnote


def test_a_logarithmic_axis_does_not_blow_up_a_narrow_range():
    (flat,) = of("quick", "rdma/registration", "size")
    assert (flat.spec.log_y, flat.log_y) == (True, False)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("rt_latency_mean", "Mean real-time latency"),
        ("be_latency_p999", "p99.9 best-effort latency"),
        ("peer_gpu", "Peer GPU"),
        ("mlx5_0", "Mlx5_0"),
    ],
)
def test_headings(name, words):
    assert heading(name) == words


def test_a_line_never_ends_inside_a_word():
    seeded = random.Random(1)
    for _ in range(200):
        words = ["".join(seeded.choices("Wil_-/", k=seeded.randint(1, 9))) for _ in range(12)]
        inches = seeded.uniform(1, 3)
        wrapped = STYLE.ticks.wrapped(" ".join(words), inches)
        assert wrapped.split() == words
        assert STYLE.ticks.width(wrapped) <= inches
    assert STYLE.ticks.wrapped("aaaaaaaa size=512 KiB", 0.9) == "aaaaaaaa\nsize=512 KiB"


def test_names_that_are_wider_than_their_bars_are_slanted_whole(tmp_path):
    names = [f"adapter_number_{letter}" for letter in "abcdef"]
    run = write_run(tmp_path / "run", sweep(repetitions=1, adapter=names))
    chart = build_charts(load_results([run]).benchmarks["net/latency"])[-1]
    with matplotlib.style.context(["default", STYLE.settings()]):
        labels = build_figure(chart, STYLE).axes[0].get_xticklabels()
    assert (texts(labels), labels[0].get_rotation()) == (names, 30)


@several_cores
def test_one_core_and_two_give_the_same_bytes(tmp_path, monkeypatch):
    records = sweep(repetitions=2, verb=["read", "write"], size=[8, 64], depth=[1, 2])
    run = write_run(tmp_path / "run", records)
    assert main(["plot", f"--out={tmp_path / 'two'}", str(run)]) == 0
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    assert main(["plot", f"--out={tmp_path / 'one'}", str(run)]) == 0
    one, two = ({p.name: p.read_bytes() for p in (tmp_path / n).iterdir()} for n in ("one", "two"))
    assert len(one) >= 16
    assert one == two


@several_cores
def test_workers_keep_the_order_of_results_messages_and_errors(capfd):
    def job(number):
        if number == 5:
            raise InputError("the sixth")
        tell(str(number))
        return number, os.getpid()

    results = in_parallel([lambda number=number: job(number) for number in range(8)])
    first = [next(results) for _ in range(5)]
    with pytest.raises(InputError, match="the sixth"):
        next(results)
    assert [number for number, pid in first if pid != os.getpid()] == [0, 1, 2, 3, 4]
    assert capfd.readouterr().err.split()[1::2] == list("01234")


@several_cores
def test_a_worker_that_dies_is_an_error_and_no_hang():
    with pytest.raises(WriteError, match="was killed"):
        list(in_parallel([lambda: os._exit(9)] * 4))
