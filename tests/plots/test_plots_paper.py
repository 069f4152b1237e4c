"""Figures from a TOML file."""

import re
import statistics
from itertools import combinations

import pytest
from figure_files import drawn, rows
from store_runs import store_sweep, with_metric, write_store_run
from synthetic_runs import metric, record, sweep, unmeasured, write_run

from plots.cli import main
from plots.errors import InputError
from plots.paper.figure import paper_figures
from plots.paper.quantities import quantity
from plots.render import extent

RUNS = '[runs]\nold = "old"\nnew = "new"\nreal = "real"\nkv = "kv"\n'
LATENCY = 'benchmark = "net/latency"\nwhere.run = "old"\n'
BY_SIZE = LATENCY + 'x = "size"\n'
ACROSS_RUNS = 'benchmark = "net/latency"\nx = "verb"\nwhere.size = 64\n'
STORE = 'benchmark = "kv/mix"\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    swept = {"repetitions": 3, "verb": ["read", "write", "send"], "size": [8, 64, 4096]}
    failed = unmeasured([record(verb="faa", size=8)], "failed", "rank 1 crashed")
    skipped = unmeasured([record("net/bandwidth")], "skipped", "no adapter")
    write_run(folder / "old", sweep(**swept))
    write_run(
        folder / "new", sweep(**swept, slowdown=0.5) + sweep(repetitions=3, verb="cas", size=8)
    )
    write_run(folder / "real", sweep(**swept, fabric="verbs") + failed + skipped)
    store = store_sweep(2, index=["learned", "tree", "rpc"], load=[0.25, 0.5], keys="/data/books")
    write_store_run(folder / "kv", with_metric(store, "latency", 1e-6, "s"))
    return folder


@pytest.fixture
def file(folder):
    def write(body, top=RUNS):
        path = folder / "figures.toml"
        path.write_text(f'{top}\n[[figure]]\nname = "one"\n{body}\n')
        return path

    return write


@pytest.fixture
def figure(file):
    return lambda *text: paper_figures(file(*text), [])[0]


def median(**params):
    records = sweep(repetitions=3, **params)
    return statistics.median(entry["metrics"]["round_trip_p50"]["value"] for entry in records)


def test_one_command_draws_every_figure_from_any_directory(file, tmp_path, monkeypatch, capfd):
    top = f'formats = "pdf"\nstyle = "ieee"\n{RUNS}'
    path = file(f'{BY_SIZE}[[figure]]\nname = "Two"\nwidth = "page"\n{LATENCY}x = "verb"', top)
    monkeypatch.chdir(tmp_path)
    assert main(["plot", "--out=out", "--", str(path)]) == 0
    assert capfd.readouterr().out.split() == [
        f"out/{name}.{extension}" for name in ("one", "two") for extension in ("pdf", "csv")
    ]
    for name, inches in (("one", 3.5), ("two", 7.16)):
        pdf = (tmp_path / f"out/{name}.pdf").read_bytes()
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(72 * inches)


def test_the_command_line_overrides_the_file(file, folder, tmp_path):
    path = file(BY_SIZE, 'formats = "pdf"\n[runs]\nold = "absent"')
    assert main(["plot", f"--out={tmp_path}", "--format=svg", str(path), str(folder / "real")]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["one.csv", "one.svg"]
    assert "hardware" in (tmp_path / "one.csv").read_text()


def test_filters_pick_and_order_and_labels_rename(figure):
    made = figure(
        BY_SIZE + 'where.verb = ["send", "read"]\nwhere.size = "64..4KiB"\ny_label = "RTT $"\n'
        'labels.verb.read = "READ"\nlabels.size.4KiB = "a page"'
    )
    assert [(row["series"], row["size"]) for row in rows(made)] == [
        (series, size) for series in ("send", "READ") for size in ("64", "4096")
    ]
    assert float(rows(made)[0]["median"]) == pytest.approx(median(verb="send", size=64))
    (axes,) = drawn(made).axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["64 B", "a page"]
    assert axes.get_ylabel() == r"RTT \$ (ns)"


@pytest.mark.parametrize(
    ("body", "base", "power"),
    [
        ('baseline.verb = "read"', {"verb": "read"}, 1),
        ('baseline.verb = "read"\nwhere.verb = "send"\ninvert = true', {"verb": "read"}, -1),
        ("baseline.size = 8", {"size": 8}, 1),
        ('baseline.run = "new"', {"slowdown": 0.5}, 1),
    ],
)
def test_each_point_is_divided_by_its_own_baseline(figure, body, base, power):
    made = figure(BY_SIZE + body)
    assert len(rows(made)) >= 3
    for row in rows(made):
        own = {"verb": row["verb"], "size": int(row["size"])}
        assert float(row["median"]) == pytest.approx(
            (median(**own) / median(**own | base)) ** power
        )
        assert float(row["low"]) <= float(row["median"]) <= float(row["high"])
        assert (row["unit"], row["measured_unit"]) == ("1", "s")
    assert "Baseline: " in made.footnote


def test_no_label_or_brevity_hides_fidelity(figure):
    body = 'where.run = ["old", "real"]\nseries = "run"\nlabels.run.old = "A"\nfootnote = "brief"'
    made = figure(ACROSS_RUNS + body)
    assert made.panels[0].legend == ["A, software", "real, hardware"]
    assert made.footnote.startswith("Fidelity: hardware (verbs), software (shm).")


def test_a_ratio_between_fidelities_must_be_asked_for_and_is_marked(figure, capfd):
    body = ACROSS_RUNS + 'where.run = "old"\nbaseline.run = "real"\nfootnote = "brief"\n'
    with pytest.raises(InputError, match=r"hardware \(verbs\) and the case is software \(shm\)"):
        figure(body)
    made = figure(body + "mixed_fidelity = true")
    assert "Baseline: real, hardware (verbs). Ratios are between different fid" in made.footnote
    assert "different fidelities" in capfd.readouterr().err
    assert {(r["fidelity"], r["baseline_fidelity"]) for r in rows(made)} == {
        ("software", "hardware")
    }


def test_durable_writes_are_not_divided_by_volatile_ones(tmp_path):
    records = with_metric(store_sweep(index="tree"), "durable", 1)
    records += with_metric(store_sweep(index="rpc"), "durable", 0)
    path = tmp_path / "f.toml"
    path.write_text(f'[[figure]]\nname = "a"\n{STORE}x = "index"\nbaseline.index = "rpc"')
    with pytest.raises(InputError, match="not durable"):
        paper_figures(path, [write_store_run(tmp_path / "run", records)])


def test_back_ends_split_a_series_only_where_a_point_has_several(tmp_path):
    other = {"backends": {"fabric": "tcp"}}
    run = write_run(tmp_path / "run", [record(), record(verb="write") | other, record() | other])
    path = tmp_path / "f.toml"
    common = 'benchmark = "net/latency"\nx = "verb"\n'
    path.write_text(f'{common}[[figure]]\nname = "a"\n[[figure]]\nname = "b"\nwhere.fabric = "tcp"')
    legends = [figure.panels[0].legend for figure in paper_figures(path, [run])]
    assert legends == [["software (shm)", "software (tcp)"], [""]]


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ('benchmark = "net/latency"\nx = "size"\nwhere.run = "real"', "1 case had skips or fail"),
        (BY_SIZE + 'y_range = [0, "100ns"]', "Some values lie beyond the y axis"),
        (
            ACROSS_RUNS + 'where.run = ["old", "real"]\nseries = "run"',
            "Cases also differ in fabric",
        ),
    ],
)
def test_what_the_marks_do_not_show_is_said_twice(figure, capfd, body, warning):
    assert warning in figure(body + '\nfootnote = "brief"').footnote
    assert warning in capfd.readouterr().err


def test_a_misspelt_label_is_pointed_out(figure, capfd):
    figure(BY_SIZE + 'labels.verb = { raed = "R", write = "W" }')
    assert re.findall(r"labels\.\S+", capfd.readouterr().err) == ["labels.verb.raed"]


@pytest.mark.parametrize(
    ("body", "legend", "labels"),
    [
        (
            LATENCY + 'kind = "cdf"\nwhere.size = 8',
            ["read", "write", "send"],
            ("Round trip (ns)", "Samples at or below (%)"),
        ),
        (
            STORE + 'x = "cache_bytes"\nalong = "load"\nwhere.keys = "books"',
            ["learned", "tree", "RPC"],
            ("Cache size", "Throughput (Mop/s)"),
        ),
        (
            STORE + 'kind = "timeline"\nwhere.index = "rpc"',
            ["load 0.25", "load 0.5"],
            ("Time (ms)", "Progress (Mop/s)"),
        ),
        (
            'benchmark = "net/latency"\nx = "run"\nwhere = { size = 8, verb = "read" }',
            ["fabric auto, software", "verbs, hardware"],
            ("Run", "Median round trip (ns)"),
        ),
    ],
)
def test_every_kind_is_drawn(figure, body, legend, labels):
    made = figure(body)
    picture = drawn(made)
    assert [text.get_text() for text in picture.legends[0].get_texts()] == legend
    assert (picture.axes[0].get_xlabel(), picture.axes[0].get_ylabel()) == labels
    assert {row["series"] for row in rows(made)} == set(legend)


def test_several_metrics_are_series(tmp_path):
    records = [record(size=size) for size in (8, 64)]
    for entry in records:
        entry["metrics"] = {"round_trip_p50": metric(1e-6), "round_trip_p99": metric(3e-6)}
    path = tmp_path / "f.toml"
    path.write_text(
        '[[figure]]\nname = "a"\nbenchmark = "net/latency"\nx = "size"\n'
        'y = ["round_trip_p99", "round_trip_p50"]'
    )
    (made,) = paper_figures(path, [write_run(tmp_path / "run", records)])
    assert [row["median"] for row in rows(made)] == ["3e-06", "3e-06", "1e-06", "1e-06"]
    assert made.panels[0].y_label == "Round trip"


def test_panels_share_a_legend_in_which_a_series_keeps_its_pen(figure):
    panels = '[[figure.panel]]\n[[figure.panel]]\nwhere.verb = "send"'
    picture = drawn(figure(f'{BY_SIZE}series = "verb"\nshare_y = true\n{panels}'), "page")
    (legend,) = picture.legends
    assert picture.axes[1].lines[0].get_color() == legend.get_lines()[2].get_color()
    assert picture.axes[0].get_ylim() == picture.axes[1].get_ylim()


@pytest.mark.parametrize("width", ["column", "page"])
def test_panels_and_their_text_neither_overlap_nor_leave_the_figure(figure, width):
    made = figure(
        f'[[figure.panel]]\n{BY_SIZE}panel_by = "verb"\ntitle = "A title long enough to wrap"'
        f'\n[[figure.panel]]\n{STORE}x = "index"\nbaseline.index = "rpc"'
        f'\n[[figure.panel]]\n{LATENCY}kind = "cdf"\nwhere.size = 8'
    )
    assert "(d) Baseline: RPC" in made.footnote
    picture = drawn(made, width)
    assert len(picture.axes) == 5
    boxes = [extent(picture, part) for part in (*picture.axes, *picture.legends, *picture.texts)]
    inches, height = picture.get_size_inches()
    for box in boxes:
        assert 0 <= box.x0 < box.x1 <= inches
        assert 0 <= box.y0 < box.y1 <= height
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize(
    ("written", "unit", "value"),
    [
        ("4KiB", "B", 4096),
        ("4 kB", "B", 4000),
        ("10M", "1", 1e7),
        ("1_000", "1", 1000),
        ("90%", "1", 0.9),
        ("2µs", "s", 2e-6),
        ("5min", "s", 300),
        ("100Gb/s", "B/s", 12.5e9),
        ("12.5GB/s", "B/s", 12.5e9),
        ("3Mop/s", "op/s", 3e6),
        ("1.5GHz", "Hz", 1.5e9),
    ],
)
def test_values_are_written_as_on_the_command_line(written, unit, value):
    assert quantity(written, unit) == pytest.approx(value)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x = size", "it is not TOML: Invalid value (at line 9"),
        (BY_SIZE + "logy = true", "figure 'one': there is no key 'logy'; did you mean 'log_y'?"),
        (BY_SIZE + 'log_y = "yes"', "log_y is 'yes'; make it true or false"),
        (BY_SIZE + 'kind = "pie"', "no kind 'pie'"),
        (BY_SIZE + 'formats = ["gif"]', "no format 'gif'; choose from pdf, svg, png"),
        (BY_SIZE + "height = 100", "a number from 0.5 to 9"),
        (BY_SIZE + "[figure.panel]", "start each with [[figure.panel]]"),
        (BY_SIZE + "[[figure.panel]]\nwidth = 1", "panel 1: there is no key 'width'"),
        (BY_SIZE + "[[figure]]", "figure 2: it has no name"),
        (f'{BY_SIZE}[[figure]]\nname = "ONE"\n{BY_SIZE}', "also written as one"),
        ('x = "size"', "it names no benchmark"),
        (LATENCY, "it has no x"),
        ('benchmark = "net/latancy"', "did you mean 'net/latency'?"),
        ('benchmark = "net/bandwidth"', "net/bandwidth was skipped (no adapter)"),
        (LATENCY + 'x = "sise"', "did you mean 'size'?"),
        (BY_SIZE + 'y = "round_trip"', "did you mean 'round_trip_p50'?"),
        (STORE + 'x = "load"\ny = ["throughput", "latency"]', "y mixes units"),
        (BY_SIZE + "where.verb = []", "where: verb is []"),
        (BY_SIZE + 'where.size = "4 pages"', "where: size: '4 pages' is not a size"),
        (BY_SIZE + "where.size = 65", "size=65 and the chosen run; choose from 8 B, 64 B, 4 KiB"),
        (BY_SIZE + 'where.verb = ["read", "cas"]', "verb=cas"),
        (BY_SIZE + 'where.fidelity = "hardware"', "choose from software"),
        (ACROSS_RUNS + 'series = "depth"', "differ in run (old, new); pick one value in where"),
        (BY_SIZE + 'series = "size"', "size is both the axis and a series"),
        ('benchmark = "net/latency"\nx = "size"', "it has 10 series, by verb (read, write, send"),
        (BY_SIZE + 'labels.verb = { read = "X", send = "X" }', "two series would be called"),
        (BY_SIZE + 'baseline.verb = ["read", "send"]', "give the one to divide by"),
        (BY_SIZE.replace("old", "new") + 'baseline.verb = "cas"', "not measured at size=64 B"),
        (BY_SIZE + 'baseline.size = "8..64"\nwhere.size = 4096', "add one value to baseline"),
        (STORE + 'x = "index"\ny = "cache_bytes"\nbaseline.index = "rpc"', "divide by zero"),
        (STORE + 'x = "index"\ny = "cache_bytes"\nlog_y = true', "cannot show its zeros"),
        (LATENCY + 'kind = "cdf"\nbaseline.verb = "read"', "a cdf cannot be normalized"),
        (BY_SIZE + "invert = true", "add a baseline"),
        (BY_SIZE + 'y_range = ["2us", "1us"]', "put the lower first"),
        (
            f'share_y = true\n[[figure.panel]]\n{BY_SIZE}[[figure.panel]]\n{STORE}x = "load"',
            "share_y needs panels of one unit",
        ),
        (
            f'{BY_SIZE}[[figure]]\nname = "b"\ncolumns = 6\n{BY_SIZE}' + "[[figure.panel]]\n" * 6,
            "figure 'b': 6 panels and their labels do not fit",
        ),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(file, tmp_path, capfd, body, message):
    path = file(body)
    assert main(["plot", f"--out={tmp_path / 'out'}", "--format=svg", str(path)]) == 2
    error = capfd.readouterr().err.splitlines()[-1]
    assert error.startswith(f"hetbench: {path}: ")
    assert message in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("top", "arguments", "message"),
    [
        ("", "figures.toml", "it names no run"),
        (RUNS, "figures.toml old", "give a directory for each, or none"),
        ('[runs]\nold = "gone"', "figures.toml", "gone does not exist"),
        (RUNS, "absent.toml", "absent.toml: No such file"),
        (RUNS, "old figures.toml", "a figure file comes first"),
        (RUNS, "--trend figures.toml", "neither --ratio nor --trend"),
    ],
)
def test_runs_and_file_must_fit_the_command(file, monkeypatch, capfd, top, arguments, message):
    monkeypatch.chdir(file(BY_SIZE, top).parent)
    assert main(["plot", "--out=out", *arguments.split()]) == 2
    assert message in capfd.readouterr().err


def test_a_file_from_windows_is_read_or_explained(file):
    path = file(BY_SIZE)
    text = path.read_text().replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert [figure.name for figure in paper_figures(path, [])] == ["one"]
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        paper_figures(path, [])
