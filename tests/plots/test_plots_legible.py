"""What a reader sees: labels that hide nothing, comparable units, and footnotes that matter."""

from itertools import combinations
from pathlib import Path

import pytest
from figure_files import drawn, figure_file, figure_of, rows, texts
from matplotlib.text import Text
from synthetic_runs import declaration, metric, sweep, write_run

from plots.charts import build_charts
from plots.cli import main
from plots.errors import InputError
from plots.load import load_results
from plots.paper.figure import paper_figures
from plots.trace import trace_charts

REFERENCE = Path(__file__).parents[2] / "results/reference"
BANDWIDTH = 'benchmark = "net/bandwidth"\n'
VERBS = ["read", "write", "send"]


@pytest.fixture
def net(tmp_path):
    return write_run(tmp_path / "net", sweep("net/bandwidth", 3, verb=VERBS, size=[8, 64, 4096]))


def label_boxes(picture):
    """Those of the texts alone, without the lines that lead to their points."""
    picture.canvas.draw()
    return [Text.get_window_extent(label) for label in picture.axes[0].texts]


def test_labels_of_points_that_coincide_stay_apart_and_within_the_axes(tmp_path):
    records = sweep("net/bandwidth", 1, verb=VERBS, size=[8, 64, 512])
    for entry in records:
        entry["metrics"]["bandwidth"] = metric(
            1e9 * (4 + len(entry["params"]["verb"]) / 100), "B/s"
        )
    body = BANDWIDTH + 'x = "size"\nvalue_labels = true\nx_range = [8, 512]\ny_range = [0, 8e9]'
    picture = drawn(figure_of(body, write_run(tmp_path / "run", records)))
    assert sorted(texts(picture.axes[0].texts)) == ["4.04"] * 6 + ["4.05"] * 3
    boxes, frame = label_boxes(picture), picture.axes[0].bbox
    # A text's box has room for accents and descenders, which digits do not use.
    inks = [box.expanded(1, 0.65) for box in boxes]
    assert not any(one.overlaps(other) for one, other in combinations(inks, 2))
    assert all(frame.contains(*ink.min) and frame.contains(*ink.max) for ink in inks)


def test_labels_that_find_no_room_are_counted(tmp_path, capsys):
    run = write_run(tmp_path / "run", sweep("net/bandwidth", 1, size=list(range(1000, 1150))))
    shown = len(drawn(figure_of(BANDWIDTH + 'x = "size"\nvalue_labels = true', run)).axes[0].texts)
    assert f"no room for {150 - shown} value labels" in capsys.readouterr().err


def test_bars_too_narrow_for_their_values_are_refused(tmp_path):
    run = write_run(tmp_path / "run", sweep("net/bandwidth", 1, verb=VERBS, size=[*range(8, 40)]))
    with pytest.raises(InputError, match="96 bars are too narrow"):
        drawn(figure_of(BANDWIDTH + 'x = "size"\nkind = "bar"\nvalue_labels = true', run))


def test_panels_by_a_parameter_share_their_unit(net):
    picture = drawn(figure_of(BANDWIDTH + 'x = "verb"\npanel_by = "size"', net))
    assert {axes.get_ylabel().replace("\n", " ") for axes in picture.axes} == {"Bandwidth (GB/s)"}


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("share_y = true", "share_y is for several panels"),
        ("columns = 2", "columns is for several panels"),
        ("pens.verb = { read = 2, send = 2 }", "read and send both have pen 2"),
    ],
)
def test_a_key_that_cannot_be_obeyed_is_refused(net, key, message):
    with pytest.raises(InputError, match=message):
        figure_of(f'{BANDWIDTH}x = "size"\n{key}', net)


def test_a_footnote_has_what_was_chosen_and_what_was_measured_and_no_other_default():
    benchmarks = load_results([REFERENCE / "quick"]).benchmarks
    assert "drtm/tpcc: ranks=2. " in build_charts(benchmarks["drtm/tpcc"])[0].footnote
    assert "rdma/rpc: size=32 B. " in build_charts(benchmarks["rdma/rpc"])[0].footnote
    # Its lanes bear the names of large models, for which small ones stood in.
    assert "models=small" in next(trace_charts(benchmarks["reef/disb"])).footnote


@pytest.mark.parametrize("words", [[], ["--set", "depth=8"], ["--set=depth=8"]])
def test_a_default_that_was_typed_is_stated(tmp_path, words):
    declared = declaration("net/bandwidth")
    next(entry for entry in declared["parameters"] if entry["name"] == "depth")["default"] = "8"
    changes = {"command": ["hetbench", "run", *words], "benchmarks": {"net/bandwidth": declared}}
    run = write_run(tmp_path / "run", sweep("net/bandwidth", 1, size=[8, 64], depth=8), **changes)
    assert ("depth=8" in figure_of(BANDWIDTH + 'x = "size"', run).footnote) == bool(words)


def test_only_what_shows_a_case_at_its_limit_says_so(tmp_path):
    records = sweep("net/bandwidth", 8, verb=["read", "write"], size=[8, 64])
    cases = [
        {"benchmark": "net/bandwidth", "params": entry["params"], "timeout": 60}
        | {"stop": {"reason": reason, "repetitions": 8, "width": 0.1}}
        for entry, reason in zip(records, ["width", "width", "width", "repetitions"], strict=False)
    ]
    plan = {"repetitions": 8, "until": {"width": 0.02}, "cases": cases}
    run = write_run(tmp_path / "run", records, plan=plan)
    for verb, limited in (("read", False), ("write", True)):
        body = f'{BANDWIDTH}x = "size"\nfootnote = "brief"\nwhere.verb = "{verb}"'
        assert ("before their interval was within 2%" in figure_of(body, run).footnote) == limited


def test_the_smallest_of_many_phases_are_stacked_as_the_rest(tmp_path):
    records = sweep("net/bandwidth", 1, size=[8, 64])
    times = dict(zip("abcdefghijk", [9, 1, 8, 7, 0, 6, 2, 5, 4, 3, 0], strict=True))
    for entry in records:
        entry["metrics"] |= {f"time_in_{name}": metric(time) for name, time in times.items()}
    body = BANDWIDTH + 'kind = "stacked"\nx = "size"\ny = "time_in_*"'
    made = figure_of(body, write_run(tmp_path / "run", records))
    picture = drawn(made)
    assert texts(picture.legends[0].get_texts()) == [*"acdfhij", "the rest"]
    assert [bar.get_height() for bar in picture.axes[0].patches[:8]] == [9, 8, 7, 6, 5, 4, 3, 3]
    assert "The rest is b, e, g, k." in made.footnote
    assert len(rows(made)) == 2 * len(times)


def test_a_way_to_preempt_has_the_pen_of_its_scheduler(tmp_path):
    def looks(body):
        (made,) = paper_figures(figure_file(tmp_path, body), [REFERENCE / "h100-reef"])
        return dict(zip(made.panels[0].legend, made.panels[0].looks, strict=True))

    methods = looks('benchmark = "gpu/preemption"\nx = "model"\nwhere.model = "vgg19"')
    schedulers = looks('benchmark = "reef/disb"\nx = "workload"\nwhere.workload = "d"')
    assert (methods["wait"], methods["reset"]) == (schedulers["wait"], schedulers["REEF"])


def test_a_table_gives_shares_in_percent_and_benchmarks_their_names(tmp_path):
    (tmp_path / "t.toml").write_text(
        '[[table]]\nname = "t"\nbenchmark = ["drtm/tpcc", "drtm/smallbank"]\nrows = "benchmark"\n'
        'value = "abort_rate"\nwhere.protocol = "occ"\ndecimals = 2'
    )
    asked = ["plot", f"--out={tmp_path}", str(tmp_path / "t.toml"), str(REFERENCE / "quick")]
    assert main(asked) == 0
    words = (tmp_path / "t.md").read_text().replace("|", " ").split()
    assert "(%)" in words
    assert words[words.index("TPC-C") + 1] == "8.16"
