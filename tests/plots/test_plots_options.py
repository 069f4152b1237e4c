"""A figure file's captions, axes, tails, stacks, pens and lists of benchmarks."""

import re
from pathlib import Path

import pytest
from figure_files import drawn, figure_file, figure_of, rows, texts
from matplotlib.colors import to_hex
from synthetic_runs import declaration, histogram, metric, record, sweep, unmeasured, write_run

from plots.cli import main
from plots.errors import InputError
from plots.styles import FILLS, PENS

ROOT = Path(__file__).parents[2]
LATENCY, BANDWIDTH = 'benchmark = "net/latency"\n', 'benchmark = "net/bandwidth"\n'
SCHEDULERS = ["reef", "reset_only", "evict", "wait", "streams", "sequential", "rt_only", "mine"]
PHASES = {"reef": {"lock": 1, "commit": 3}, "wait": {"lock": 2, "validate": 4, "commit": 2}}
STACK = BANDWIDTH + 'kind = "stacked"\nx = "scheduler"\ny = "time_in_*"\nwhere.size = 8\n'


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    swept = {"repetitions": 3, "verb": ["read", "write", "send"], "size": [8, 64, 4096]}
    records = sweep(**swept) + sweep("net/bandwidth", **swept)
    return write_run(tmp_path_factory.mktemp("net") / "net", records)


@pytest.fixture(scope="module")
def systems(tmp_path_factory):
    declared = declaration("net/bandwidth")
    declared["parameters"].append(
        {"name": "scheduler", "type": "choice", "help": "", "words": SCHEDULERS}
    )
    declared["metrics"] = [{"name": f"time_in_{phase}", "help": ""} for phase in PHASES["wait"]]
    records = sweep("net/bandwidth", 1, scheduler=SCHEDULERS, size=[8, 64])
    for entry in records:
        phases = PHASES.get(entry["params"]["scheduler"], {})
        entry["metrics"] |= {f"time_in_{name}": metric(us * 1e-6) for name, us in phases.items()}
        entry["metrics"]["abort_rate"] = metric(0.25, "1")
    folder = tmp_path_factory.mktemp("systems")
    return write_run(folder / "systems", records, benchmarks={"net/bandwidth": declared})


def tick_texts(axis):
    return list(map(axis.get_major_formatter(), axis.get_majorticklocs()))


def test_without_a_footnote_the_caption_files_hold_it(net, tmp_path):
    path = figure_file(tmp_path, LATENCY + 'x = "size"\nfootnote = "none"\ny_range = [0, "50ns"]')
    assert main(["plot", f"--out={tmp_path}", "--format=svg", str(path), str(net)]) == 0
    caption = (tmp_path / "one.caption.txt").read_text()
    assert caption.startswith("Fidelity: software (shm). Some values lie beyond the y axis. net/")
    assert caption.endswith("Median and range of 3 repetitions.\n")
    assert "Fidelity" not in (tmp_path / "one.svg").read_text()
    assert "Fidelity: software (shm)" in (tmp_path / "one.caption.tex").read_text()


def test_default_figures_can_have_captions_too_in_which_names_stay_text(tmp_path):
    run = write_run(tmp_path / "run", sweep("net/bandwidth", size=[8, 64], adapter="50%_{$x}"))
    assert main(["plot", f"--out={tmp_path}", "--format=svg", "--footnote=none", str(run)]) == 0
    assert "Fidelity" not in (tmp_path / "net-bandwidth-size.svg").read_text()
    assert "adapter=50%_{$x}" in (tmp_path / "net-bandwidth-size.caption.txt").read_text()
    latex = (tmp_path / "net-bandwidth-size.caption.tex").read_text().removesuffix("%\n")
    assert r"50\%" in latex
    assert not re.search(r"(?<!\\)[%_$]", latex)


def test_an_axis_in_bits_takes_its_range_in_bits_and_the_data_stay_in_bytes(net):
    made = figure_of(BANDWIDTH + 'x = "size"\ny_unit = "Gb/s"\ny_range = [0, 200]', net)
    (axes,) = drawn(made).axes
    assert (axes.get_ylabel(), axes.get_ylim()) == ("Bandwidth (Gb/s)", (0, 25e9))
    assert tick_texts(axes.yaxis) == ["0", "50", "100", "150", "200"]
    assert {row["unit"] for row in rows(made)} == {"B/s"}


@pytest.mark.parametrize(
    ("body", "label", "tick"),
    [
        ('y = "abort_rate"', "Abort rate (%)", "25"),
        ('y = "abort_rate"\ny_unit = "1"', "Abort rate", "0.25"),
        ('baseline.size = 8\ny_unit = "%"', "Bandwidth ÷ 8 B (%)", "25"),
    ],
)
def test_shares_and_ratios_in_percent(systems, body, label, tick):
    (axes,) = drawn(figure_of(f'{BANDWIDTH}x = "size"\n{body}', systems)).axes
    assert (axes.get_ylabel(), axes.yaxis.get_major_formatter()(0.25)) == (label, tick)


def test_x_range_cuts_the_axis_fits_y_to_the_rest_and_says_so(net, capfd):
    made = figure_of(LATENCY + 'x = "size"\nx_range = [8, "64B"]', net)
    (axes,) = drawn(made).axes
    assert (axes.get_xlim(), texts(axes.get_xticklabels())) == ((8, 64), ["8 B", "64 B"])
    highest = {
        size: max(float(r["high"]) for r in rows(made) if r["size"] == size)
        for size in ("64", "4096")
    }
    assert highest["64"] < axes.get_ylim()[1] < highest["4096"]
    assert "beyond the x axis" in made.footnote
    assert "beyond the x axis" in capfd.readouterr().err


@pytest.mark.parametrize(("log_x", "scale"), [("true", "log"), ("false", "linear")])
def test_log_x_is_obeyed(net, log_x, scale):
    (axes,) = drawn(figure_of(f'{LATENCY}x = "size"\nlog_x = {log_x}', net)).axes
    assert (axes.get_xscale(), list(axes.lines[0].get_xdata())) == (scale, [8, 64, 4096])


@pytest.mark.parametrize(("log_x", "scale"), [("true", "log"), ("false", "linear")])
def test_log_x_is_obeyed_in_a_scatter(net, log_x, scale):
    body = f'{BANDWIDTH}x = "bandwidth"\ny = "throughput"\nalong = "size"\nlog_x = {log_x}'
    assert drawn(figure_of(body, net)).axes[0].get_xscale() == scale


def test_a_tail_reaches_its_last_sample(tmp_path):
    entry = record()
    entry["histograms"]["round_trip"] = histogram([1e-6] * 9990 + [1e-5] * 9 + [1e-3])
    made = figure_of(LATENCY + 'kind = "ccdf"', write_run(tmp_path / "run", [entry]))
    assert [row["share_above"] for row in rows(made)] == ["0.001", "0.0001", "0"]
    (axes,) = drawn(made).axes
    assert list(axes.lines[0].get_ydata()[:3]) == [1, 0.001, 0.0001]
    assert tick_texts(axes.yaxis) == ["0.01", "0.1", "1", "10", "100"]
    assert axes.get_xlim()[1] > 1e-3
    assert "p99.9" not in made.footnote


def test_eight_bars_in_a_group_differ_and_have_their_values(systems):
    bars = figure_of(
        BANDWIDTH + 'x = "size"\nkind = "bar"\nvalue_labels = true\ny_unit = "MB/s"', systems
    )
    (axes,) = drawn(bars).axes
    assert len({(bar.get_facecolor(), bar.get_hatch()) for bar in axes.patches}) == 8
    for label, bar in zip(axes.texts, axes.patches, strict=True):
        assert label.xy[0] == pytest.approx(bar.get_x() + bar.get_width() / 2)
        assert float(label.get_text()) == pytest.approx(bar.get_height() / 1e6, rel=0.01)


def test_a_footnote_promises_no_interval_that_is_not_drawn(net):
    made = figure_of(LATENCY + 'x = "verb"\nerror_bars = false', net)
    assert not drawn(made).axes[0].lines
    assert made.footnote.endswith("Median of 3 repetitions.")


@pytest.mark.parametrize(
    ("body", "spans"),
    [
        ("", [(0, 1e-6), (1e-6, 3e-6), (0, 2e-6), (2e-6, 4e-6), (6e-6, 2e-6)]),
        ('y_unit = "%"', [(0, 0.25), (0.25, 0.75), (0, 0.25), (0.25, 0.5), (0.75, 0.25)]),
        ('baseline.scheduler = "reef"', [(0, 0.25), (0.25, 0.75), (0, 0.5), (0.5, 1), (1.5, 0.5)]),
    ],
)
def test_phases_are_stacked_in_their_declared_order(systems, body, spans):
    made = figure_of(STACK + body, systems)
    picture = drawn(made)
    bars = picture.axes[0].patches
    assert [(bar.get_y(), bar.get_height()) for bar in bars] == [*map(pytest.approx, spans)]
    assert texts(picture.legends[0].get_texts()) == ["lock", "validate", "commit"]
    assert bars[1].get_hatch() == bars[4].get_hatch() == FILLS[2].hatch
    assert "Not drawn, having no time_in_*: scheduler=reset_only, evict, streams" in made.footnote
    assert "time_in_validate" not in made.footnote
    assert sorted(float(row["median"]) for row in rows(made)) == pytest.approx(
        sorted(height for _, height in spans)
    )


def test_stacks_of_a_series_stand_side_by_side_under_their_names(systems):
    body = BANDWIDTH + 'kind = "stacked"\nx = "size"\ny = "time_in_*"\nvalue_labels = true'
    (axes,) = drawn(figure_of(body, systems)).axes
    assert texts(axes.get_xticklabels(minor=True)) == ["REEF", "wait"] * 2
    assert (axes.get_ylabel(), texts(axes.texts)) == ("Time (µs)", ["4.00", "8.00"] * 2)


def test_one_metric_is_stacked_by_the_first_series(net):
    made = figure_of(BANDWIDTH + 'kind = "stacked"\nx = "size"\nseries = "verb"', net)
    top = drawn(made).axes[0].patches[2]
    total = sum(float(row["median"]) for row in rows(made) if row["size"] == "8")
    assert top.get_y() + top.get_height() == pytest.approx(total)


def test_a_system_keeps_its_colour_and_mark_whatever_stands_beside_it(systems):
    def marks(schedulers):
        body = f'{BANDWIDTH}x = "size"\nseries = "scheduler"\nwhere.scheduler = {schedulers}'
        (legend,) = drawn(figure_of(body, systems)).legends
        pens = ((line.get_color(), line.get_marker()) for line in legend.get_lines())
        return dict(zip(texts(legend.get_texts()), pens, strict=True))

    every = marks(SCHEDULERS)
    assert len(set(every.values())) == 8
    for some in (["mine", "wait"], ["streams"]):
        assert marks(some).items() <= every.items()
    body = BANDWIDTH + 'x = "scheduler"\nwhere = { size = 8, scheduler = ["wait", "reef"] }'
    bars = drawn(figure_of(body, systems)).axes[0].patches
    assert [to_hex(bar.get_facecolor()) for bar in bars] == [FILLS[3].colour, FILLS[0].colour]


def test_series_of_one_system_share_its_colour_and_still_differ(systems):
    body = (
        BANDWIDTH + 'x = "run"\nseries = ["scheduler", "size"]\nwhere.scheduler = ["wait", "mine"]'
    )
    looks = figure_of(body, systems).panels[0].looks
    assert [look.pen.colour for look in looks] == [PENS[n].colour for n in (3, 3, 7, 7)]
    assert len({look.pen for look in looks}) == len({look.fill for look in looks}) == 4


def test_a_pen_that_the_user_chose_is_kept_and_its_owner_moves(net, capfd):
    made = figure_of(LATENCY + 'x = "size"\npens.verb = { send = 1, sned = 2 }', net)
    assert [look.number for look in made.panels[0].looks] == [7, 1, 0]
    assert "pens.verb.sned names nothing" in capfd.readouterr().err


def two_benchmarks(folder, unit="s", extra=()):
    theirs = [
        record(size=size) | {"benchmark": "own/get", "params": {"size": size, "shards": 4}}
        for size in (8, 64)
    ]
    for entry in theirs:
        entry["metrics"] = {"round_trip_p50": metric(1e-6, unit), "get_p50": metric(2e-6)}
    own = declaration("net/latency") | {"name": "own/get"}
    own["parameters"] = [p for p in own["parameters"] if p["name"] == "size"]
    declared = {"net/latency": declaration("net/latency"), "own/get": own}
    records = [*sweep(repetitions=1, verb=["read", "write"], size=[8, 64]), *theirs, *extra]
    return write_run(folder / "run", records, benchmarks=declared)


BOTH = 'benchmark = ["net/latency", "own/get"]\nx = "size"\nwhere.verb = "read"\n'


def test_benchmarks_share_a_panel_though_one_lacks_a_filtered_parameter(tmp_path):
    lost = record() | {"benchmark": "own/get", "params": {"size": 512, "shards": 4}}
    run = two_benchmarks(tmp_path, extra=unmeasured([lost], "failed", "it crashed"))
    made = figure_of(BOTH + 'labels.benchmark."own/get" = "Mine"', run)
    assert [(row["series"], row["benchmark"]) for row in rows(made)] == [
        *[("net/latency", "net/latency")] * 2,
        *[("Mine", "own/get")] * 2,
    ]
    assert "own/get: shards=4" in made.footnote
    assert "1 case had skips or failures" in made.footnote
    assert "also differ" not in made.footnote


def test_one_benchmark_is_the_baseline_of_another(tmp_path):
    made = figure_of(BOTH + 'baseline.benchmark = "own/get"', two_benchmarks(tmp_path))
    ours = record(size=8)["metrics"]["round_trip_p50"]["value"]
    assert float(rows(made)[0]["median"]) == pytest.approx(ours / 1e-6)


def test_a_benchmark_that_lacks_the_metric_is_named_and_other_units_are_refused(tmp_path):
    made = figure_of(
        BOTH.replace('where.verb = "read"', 'y = "get_p50"'), two_benchmarks(tmp_path / "a")
    )
    assert "Not drawn, having no get_p50: benchmark=net/latency" in made.footnote
    with pytest.raises(InputError, match="round_trip_p50 is in B in own/get, and in s"):
        figure_of(BOTH, two_benchmarks(tmp_path / "b", "B"))


def test_what_an_import_lacks_is_no_difference(net):
    theirs = [record(size=size) | {"params": {"size": size}} for size in (8, 64)]
    imported = write_run(net.parent / "theirs", theirs, command=["hetbench", "import", "a.csv"])
    made = figure_of(LATENCY + 'x = "size"\nwhere.verb = "read"', net, imported)
    assert made.panels[0].legend == ["net", "theirs"]
    assert "also differ" not in made.footnote
    assert "only with run=net (" in made.footnote
    by_verb = figure_of(LATENCY + 'x = "verb"\nwhere.size = 8', net, imported)
    assert "Not drawn, having no verb: run theirs" in by_verb.footnote


def test_the_guides_examples_are_drawn(tmp_path):
    guide = (ROOT / "docs/guides/paper-figures.md").read_text()
    examples = [text for text in re.findall(r"(?s)```toml\n(.*?)```", guide) if "[runs]" in text]
    assert len(examples) == 3
    for text in examples:
        path = tmp_path / "figures.toml"
        path.write_text(re.sub('"results/(runs|reference)', f'"{ROOT}/results/reference', text))
        assert main(["plot", f"--out={tmp_path}", "--format=svg", str(path)]) == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('x = "size"\ny_unit = "Gb/s"', "y_unit: values in s cannot be shown in 'Gb/s'; choose"),
        ('x = "size"\ny_unit = "%"', "choose from ns, µs, ms, s"),
        ('x = "size"\nx_range = [64]', "x_range needs its two ends"),
        ('x = "size"\ny_range = [1e-300, 1]', "y_range: an end lies beyond"),
        ('x = "size"\nx_range = [64, 8]', "x_range: its ends are not in rising order"),
        ('x = "size"\nx_range = ["1MiB", "2MiB"]', "x_range holds none of the measured values"),
        ('x = "size"\nx_range = [0, 64]\nlog_x = true', "cannot reach zero"),
        ('x = "verb"\nkind = "line"\nx_range = [0, 1]', "verb has values that are no numbers"),
        ('x = "link_latency"\nwhere.size = 8\nlog_x = true', "cannot show its zeros; remove log_x"),
        ('x = "size"\nkind = "stacked"', "there is nothing to stack"),
        ('x = "size"\ny = "time_in_*"', "no metric of net/latency called 'time_in_*'"),
        ('kind = "ccdf"\nwhere.size = 8\ny_range = [0.1, 100]', "a ccdf shows shares"),
        ('x = "size"\npens.verb.read = 9', "pens: read is 9; make it a number from 1 to 8"),
        ('x = "size"\nfootnote = "off"', "there is no footnote 'off'"),
    ],
)
def test_an_option_that_cannot_be_obeyed_is_refused(net, body, message):
    with pytest.raises(InputError, match=re.escape(message)):
        figure_of(LATENCY + body, net)
