"""Published values beside measured ones."""

import json
import re

import pytest
from figure_files import drawn, figure_of, rows, texts
from synthetic_runs import sweep, write_run

from plots.errors import InputError

BY_SIZE = 'benchmark = "net/bandwidth"\nx = "size"\nwhere.verb = "read"\n'
BY_VERB = 'benchmark = "net/bandwidth"\nx = "verb"\nwhere.size = 64\nlabels.verb.read = "Get"\n'
TAIL = 'benchmark = "net/latency"\nkind = "ccdf"\n'
FILE = '[[figure.reference]]\ncsv = "theirs.csv"\n'
CLAIM = '[[figure.reference]]\nclaim = "line_rate"\n'
CURVE = [[8, 1e9], [1024, 12.5e9]]


@pytest.fixture
def run(tmp_path):
    records = sweep("net/bandwidth", 1, verb=["read", "write"], size=[8, 64]) + sweep(repetitions=1)
    run = write_run(tmp_path / "run", records)
    claim = {"name": "line_rate", "published": 12.5e9, "unit": "B/s", "statement": "It is full."}
    claim |= {"source": "A data sheet", "hardware": "two adapters"}
    (run / "claims.json").write_text(json.dumps({"format": 1, "claims": [claim]}))
    return run


def with_file(run, body, content):
    (run.parent / "theirs.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return figure_of(body, run)


def points(figure):
    return [list(point) for point in figure.panels[0].published[0].points]


def test_a_curve_is_marked_as_published_in_legend_footnote_and_data(run):
    body = f'{BY_SIZE}footnote = "brief"\n{FILE}label = "FaRM"\nsource = "NSDI 2014, Figure 2"'
    made = with_file(run, body, "size,bandwidth (Gb/s)\n8,8\n1KiB,100\n")
    picture = drawn(made)
    (axes,) = picture.axes
    assert texts(picture.legends[0].get_texts()) == ["measured", "FaRM (published)"]
    assert CURVE in [line.get_xydata().tolist() for line in axes.lines]
    assert axes.get_xlim()[1] >= 1024
    assert axes.get_ylim()[1] > 12.5e9
    assert "FaRM is as published, and not measured here: NSDI 2014, Figure 2" in made.footnote
    assert [(r["size"], r["median"]) for r in rows(made) if r["fidelity"] == "published"] == [
        ("8", "1000000000"),
        ("1024", "12500000000"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "size,bandwidth\n8,1e9\n1024,12.5GB/s\n",
        '\ufeff"Size","Bandwidth [GB/s]"\r\n"8","1"\r\n\r\n,\r\n"1024","12.5"\r\n',
        "# From Figure 2\nbytes;rate (Gb/s);\n8 B; 8;\n1 KiB; 100;",
        "bandwidth (GB/s)\tverb\tsize\n1\tread\t8\n3\twrite\t8\n12.5\tREAD\t1024\n",
    ],
)
def test_a_file_is_read_as_people_and_spreadsheets_save_it(run, content):
    assert points(with_file(run, BY_SIZE + FILE, content)) == CURVE


def test_columns_and_rows_can_be_chosen(run):
    content = "nic,bytes,a (GB/s),b (GB/s)\ncx7,8,0,1\ncx7,1024,0,12.5\ncx4,8,0,2\n"
    body = f'{BY_SIZE}{FILE}x = "bytes"\ny = "b"\nwhere.nic = "cx7"'
    assert points(with_file(run, body, content)) == CURVE


def test_a_value_without_a_group_of_bars_is_named(run, capfd):
    made = with_file(run, BY_VERB + FILE, "verb,bandwidth\nget,1GB/s\nwrite,2GB/s\nfaa,1GB/s\n")
    assert points(made) == [["read", 1e9], ["write", 2e9]]
    assert "nothing was measured there: theirs (published) at verb=FAA" in capfd.readouterr().err
    assert drawn(made).axes[0].lines[0].get_ydata()[::3].tolist() == [1e9, 2e9]


def test_a_published_tail(run):
    made = with_file(run, TAIL + FILE, "latency (us),above (%)\n1,50\n10,0.01\n")
    assert points(made) == [pytest.approx(point) for point in ([1e-6, 0.5], [1e-5, 1e-4])]
    assert drawn(made).axes[0].get_ylim()[0] == pytest.approx(1e-4)


def test_a_claim_is_a_level_or_a_point_and_cites_its_source(run):
    level = figure_of(BY_SIZE + CLAIM, run)
    assert level.panels[0].legend == ["measured", "published"]
    assert "not measured here: A data sheet, on two adapters: It is full." in level.footnote
    assert [12.5e9, 12.5e9] in [list(line.get_ydata()) for line in drawn(level).axes[0].lines]
    assert points(figure_of(f'{BY_SIZE}{CLAIM}at = "64KiB"', run)) == [[65536, 12.5e9]]


@pytest.mark.parametrize(
    ("body", "content", "message"),
    [
        (BY_SIZE + "[[figure.reference]]", "", "reference 1: it needs one source"),
        (BY_SIZE + CLAIM + 'y = "a"', "", "y does not apply to a claim"),
        (BY_SIZE + FILE + "at = 8", "", "at does not apply to a csv"),
        (BY_SIZE + CLAIM * 5, "", "a panel holds 4"),
        (BY_SIZE + CLAIM * 2, "", "two series would be called 'published'"),
        (BY_SIZE + CLAIM.replace("line_", "lin_"), "", "did you mean 'line_rate'?"),
        (BY_SIZE + 'y = "throughput"\n' + CLAIM, "", "is in B/s, and the y axis is in op/s"),
        (BY_SIZE + "baseline.size = 8\n" + CLAIM, "", "the y axis is a ratio"),
        (TAIL + CLAIM, "", "a ccdf needs a curve"),
        (TAIL + FILE, "a (us),above\n1,50\n", "above is no share from 0 to 1"),
        (TAIL + FILE, "a,above\n5,0.5\n", "a has no unit, and in s it is far from the measured"),
        (BY_SIZE + FILE, "a,b (GB/s)\n8,1\n#N/A,2\n", "line 3: '#N/A' is not a size"),
        (BY_SIZE + FILE.replace("theirs", "gone"), "", "gone.csv: it is no file"),
        (BY_SIZE + FILE, "", "it has no points"),
        (BY_SIZE + FILE, "a,b\n8,1".encode("utf-16"), "it is not UTF-8"),
        (BY_SIZE + FILE, "8,1\n" * 300_000, "it is over 1 MiB"),
        (BY_SIZE + FILE, "8,1\n64,2\n", "line 1 does not name two columns"),
        (BY_SIZE + FILE, "a,b,c\n8,1,2\n", "its columns are a, b, c; name two"),
        (BY_SIZE + FILE, "a,b (GB/s)\n8,1,5\n", "line 2 has more cells"),
        (BY_SIZE + FILE, "a;b (GB/s)\n8;1,5\n", "line 2: '1,5' has a comma"),
        (BY_SIZE + FILE, "a,b (GB/s)\n8,1\n64,\n", "line 3: it lacks a or b"),
        (BY_SIZE + FILE, "a,b (GB/s)\n8,1\n8,2\n", "line 3: a=8 has a second value"),
        (BY_SIZE + FILE, "a,b (us)\n8,1\n", "line 2: '1 us' is not a rate"),
        (BY_SIZE + FILE, "a,b\n8,1e999\n", "a number is too large"),
        (BY_SIZE + FILE, "a,b\n8,98\n", "b has no unit, and in B/s it is far from the measured"),
        (BY_SIZE + "log_y = true\n" + FILE, "a,b (GB/s)\n8,0\n", "cannot show its zeros"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_named(run, body, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        with_file(run, body, content)
