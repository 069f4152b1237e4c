"""[[number]] in a figure file."""

import pytest
from synthetic_runs import unmeasured
from table_runs import Desk, case, item

ONE = 'where = { size = 64, verb = "write" }\n'
WRITES = 'where.verb = "write"\nover = "size"\n'
OVER_READS = 'baseline.verb = "read"\n'


@pytest.fixture
def desk(tmp_path, capfd):
    return Desk(tmp_path, capfd)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (ONE, "1.60 µs"),
        (ONE + 'unit = "ns"', "1600 ns"),
        (ONE + 'unit = "ms"\ndecimals = 2', "&lt;0.01 ms"),
        (ONE + "bare = true\ndecimals = 1", "1.6"),
        (ONE + 'take = "interval"', "1.58–1.62 µs"),
        (ONE + 'value = "bandwidth"\nunit = "Gb/s"', "8 Gb/s"),
        (ONE + OVER_READS, "2.00×"),
        (ONE + OVER_READS + "invert = true", "0.50×"),
        (ONE + OVER_READS + 'unit = "%"', "200%"),
        (ONE + OVER_READS + 'percent = "more"', "100%"),
        (ONE + OVER_READS + 'value = "bandwidth"\npercent = "less"', "50%"),
        (WRITES + 'take = "min"', "1.60 µs"),
        (WRITES + 'take = "mean"', "2.80 µs"),
        (WRITES + OVER_READS + 'take = "range"', "0.333–2.00×"),
        (WRITES + OVER_READS + 'take = "geomean"', "0.82×"),
        (WRITES + OVER_READS + 'take = "max"\npercent = "less"', "66.7%"),
        (WRITES + OVER_READS + 'take = "range"\npercent = "more"', "−66.7 to 100%"),
        (WRITES + 'take = "argmax"\nlabels.size.4KiB = "a page"', "a page"),
        # The baseline's own ratio of 1 is no end of the range.
        ('where.size = 64\nover = "verb"\ntake = "range"\n' + OVER_READS, "2.00–4.00×"),
    ],
)
def test_it_reads_as_a_paper_would_write_it(desk, body, text):
    assert desk.number(body) == text


def test_the_macros_give_the_value_and_its_fidelity(desk):
    desk.number(ONE)
    lines = desk.read("numbers.tex").splitlines()
    assert lines[-2:] == [
        r"\newcommand{\it}{\mbox{1.60\,\ensuremath{\mu}s}}",
        r"\newcommand{\itFidelity}{software}",
    ]
    assert lines[-3].startswith("% Median round trip. Fidelity: software (shm). net/latency: ")
    [row] = desk.csv("numbers.csv")
    assert (row["number"], row["verb"], row["median"]) == ("it", "write", "1.6e-06")
    assert desk.said == ""


def test_like_takes_the_cases_of_a_table_or_an_earlier_number(desk):
    table = 'rows = "verb"\nvalue = ["round_trip_p50", "bandwidth"]\nabsolute = "bandwidth"\n'
    text = item("table", table + OVER_READS + "where.size = 64", "verbs")
    for name, value in (("ratio", "round_trip_p50"), ("rate", "bandwidth")):
        text += f'[[number]]\nname = "{name}"\nlike = "verbs"\nvalue = "{value}"\n'
        text += 'where.verb = "send"\n'
    text += '[[number]]\nname = "next"\nlike = "ratio"\nwhere.verb = "write"\n'
    assert desk.plot(text) == 0
    assert [row["text"] for row in desk.csv("numbers.csv")] == ["4.00", "500", "2.00"]


def test_what_would_make_the_sentence_untrue_is_said(desk):
    failed = unmeasured(case(1, verb="write", size=512), "failed", "rank 1 crashed")
    reads = case(1, size=8) + case(1, size=64)
    desk.measure(reads + case(1.01, verb="write", size=8) + case(0.5, verb="write") + failed)
    desk.number(WRITES + OVER_READS + 'take = "range"\npercent = "more"')
    for sentence in (
        "within the noise of its baseline at size=8 B",
        "It is not more than its baseline at size=64 B",
        "1 case had skips or failures",
    ):
        assert sentence in desk.said
        assert sentence in desk.read("numbers.tex")
    desk.number('where.size = 8\nover = "verb"\ntake = "argmin"')
    assert "within the noise of that at verb=write" in desk.said


def test_a_range_over_fidelities_must_be_asked_for(desk):
    desk.measure(case(1, size=8) + case(2, size=64, fabric="verbs"))
    body = 'over = "size"\ntake = "range"\n'
    assert "their range mixes unlike things" in desk.refusal(item("number", body))
    desk.number(body + "mixed_fidelity = true")
    assert r"\newcommand{\itFidelity}{hardware and software}" in desk.read("numbers.tex")


def test_a_label_cannot_leave_its_comment(desk):
    desk.number(ONE + OVER_READS + r'labels.verb.read = "a\n\\input{b}\r\u2028\\input{c}"')
    assert all(
        line.startswith(("%", r"\newcommand{\it"))
        for line in filter(None, desk.read("numbers.tex").splitlines())
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (item("number", ONE, "p99"), "letters from A to Z"),
        (item("number", ONE, "endToEnd"), "LaTeX keeps that name"),
        (item("number", ONE) + item("number", ONE), "both take the name it"),
        (item("number", ONE) + item("number", ONE, "itFidelity"), r"the macro \itFidelity"),
        (item("number", 'where.verb = "read"'), "differ in size (64 B, 4 KiB); pick one value"),
        (item("number", WRITES), "set take to min, max"),
        (item("number", ONE + 'take = "max"'), "needs what it is over"),
        (item("number", ONE + 'rows = "size"'), "there is no key 'rows'"),
        (item("number", ONE + 'like = "other"'), "there is none; remove it"),
        (item("number", ONE + 'value = ["bandwidth", "retries"]'), "several metrics"),
        (item("number", ONE + 'percent = "more"'), "there is none; add one"),
        (item("number", ONE + "mixed_fidelity = true"), "remove it"),
        (item("number", ONE + OVER_READS + 'percent = "more"\nunit = "%"'), "remove unit"),
        (item("number", ONE + 'baseline.verb = "write"'), "divides the baseline by itself"),
        (item("number", WRITES + OVER_READS + 'take = "mean"'), 'set take = "geomean"'),
        (item("number", WRITES + 'take = "argmax"\ndecimals = 1'), "remove decimals"),
        ('style = "acm"\n' + item("number", ONE), "style at the top"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(desk, text, cause):
    assert cause in desk.refusal(text)
