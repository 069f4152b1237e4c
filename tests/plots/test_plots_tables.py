"""[[table]] in a figure file."""

import random
import re

import pytest
from synthetic_runs import unmeasured
from table_runs import Desk, case, item, verbs_by_size

from plots.tables.notation import notation, usual_scale
from tests.support.program import ROOT

PIVOT = 'rows = "size"\ncolumns = "verb"\n'
BY_VERB = 'rows = "verb"\n'
BOTH = 'value = ["round_trip_p50", "bandwidth"]\n'


@pytest.fixture
def desk(tmp_path, capfd):
    return Desk(tmp_path, capfd)


def test_it_pivots_in_one_unit_and_bolds_the_best_verb_of_each_size(desk):
    assert desk.table(PIVOT) == [
        ["Size", "read", "write", "send"],
        ["64 B", "**0.80**", "1.60", "3.20"],
        ["4 KiB", "12.00", "**4.00**", "6.00"],
    ]
    assert desk.read("it.md").startswith("Table: Median round trip (µs) ↓\n")
    assert desk.note.startswith("Fidelity: software (shm). Bold: the best verb. ↓ lower is better.")
    assert desk.note.endswith("Medians of 3 repetitions.")
    latex = desk.read("it.tex")
    assert "\\midrule\n64 B & \\textbf{0.80} & 1.60 & 3.20 \\\\\n" in latex
    assert desk.said == ""


def test_each_metric_has_its_own_unit_and_direction(desk):
    body = BY_VERB + BOTH + 'where.size = "4KiB"\nunit.bandwidth = "Gb/s"\ndecimals.bandwidth = 1'
    assert desk.table(body) == [
        ["Verb", "Median round trip (µs) ↓", "Bandwidth (Gb/s) ↑"],
        ["read", "12", "80.0"],
        ["write", "**4**", "**100.0**"],
        ["send", "6", "40.0"],
    ]


def test_columns_far_apart_take_their_own_units(desk):
    desk.measure(case(0.0512, size=8) + case(2500, size=4096))
    assert desk.table(BY_VERB + 'columns = "size"') == [
        ["Verb", "8 B (ns)", "4 KiB (ms)"],
        ["read", "51.2", "2.50"],
    ]


def test_it_normalizes_and_an_inverted_ratio_turns_the_direction(desk):
    body = PIVOT + 'baseline.verb = "send"\n'
    assert desk.table(body)[1] == ["64 B", "**0.25**", "0.50", "1.00"]
    assert desk.table(body + "invert = true")[2] == ["4 KiB", "0.50", "**1.50**", "1.00"]
    assert "(×) ↑" in desk.read("it.md")
    assert "Ratios divide the baseline by the case. Baseline: send" in desk.note


def test_absolute_spares_a_metric_and_the_csv_has_both_sides_of_a_ratio(desk):
    body = BY_VERB + BOTH + 'where.size = 64\nbaseline.verb = "read"\nabsolute = "bandwidth"'
    assert desk.table(body)[3] == ["send", "4.00", "0.50"]
    ratio, rate = desk.csv("it.csv")[-2:]
    assert [float(ratio[key]) for key in ("median", "measured", "baseline")] == pytest.approx(
        [4, 3.2e-6, 0.8e-6]
    )
    assert (rate["median"], rate["unit"], rate["baseline"]) == ("500000000", "B/s", "")
    assert (rate["row"], rate["column"], rate["bold"]) == ("send", "Bandwidth", "false")


def test_ratios_of_several_metrics_share_a_column_and_keep_their_directions(desk):
    body = 'rows = "metric"\ncolumns = "verb"\nwhere.size = 64\nbaseline.verb = "write"\n'
    [latency, bandwidth] = desk.table(body + BOTH)[1:]
    assert (latency[0][-1], *latency[1:]) == ("↓", "**0.50**", "1.00", "2.00")
    assert bandwidth == ["Bandwidth ↑", "**2.00**", "1.00", "0.50"]


def test_a_table_takes_several_benchmarks_and_a_pattern_of_metrics(desk):
    other = [entry | {"benchmark": "net/bandwidth"} for entry in case(7.5) + case(2.5, verb="send")]
    desk.measure(case(1.5) + case(3.5, verb="send") + other)
    text = item("table", 'rows = "benchmark"\ncolumns = "verb"\nvalue = "round_*"')
    assert desk.plot(text.replace('"net/latency"', '["net/latency", "net/bandwidth"]')) == 0
    assert "net/bandwidth & 7.50 & \\textbf{2.50}" in desk.read("it.tex")
    bold = [(row["benchmark"], row["verb"]) for row in desk.csv("it.csv") if row["bold"] == "true"]
    assert bold == [("net/latency", "read"), ("net/bandwidth", "send")]


def test_nested_rows_and_columns_follow_the_order_of_where(desk):
    desk.measure(verbs_by_size(), "old").measure(verbs_by_size(), "new")
    body = (
        'rows = ["size", "run"]\ncolumns = "verb"\nwhere.verb = ["send", "read"]\nbest = "verb"\n'
    )
    rows = desk.table(body + BOTH + 'headings.run = "Version"')
    assert rows[0][:4] == [
        "Size",
        "Version",
        *(f"Median round trip, {v} (µs) ↓" for v in ("send", "read")),
    ]
    assert [row[:2] for row in rows[1:3]] == [["64 B", "old"], ["64 B", "new"]]
    latex = desk.read("it.tex")
    assert r"\cmidrule(lr){3-4}\cmidrule(l){5-6}" in latex
    assert "\n & new & 3.20" in latex


@pytest.mark.parametrize(
    ("latencies", "noise", "bold", "said"),
    [
        ((10, 10.1, 20), (0.99, 1, 1.01), [0, 1], "and any within its noise"),
        ((10, 10.3, 20), (0.99, 1, 1.01), [0], "Bold: the best verb. "),
        ((10, 12, 14), (0.8, 1, 1.2), [], "Nothing is bold where all are within the noise"),
        ((10, 10.001, 20), (1, 1, 1), [0, 1], "and any within its noise"),
        ((10, 10.4, 10.6), (1,), [0, 1], "one repetition is unknown, so values within 5% tie"),
    ],
)
def test_ties_are_not_wins(desk, latencies, noise, bold, said):
    verbs = zip(latencies, ("read", "write", "send"), strict=True)
    desk.measure([r for latency, verb in verbs for r in case(latency, noise=noise, verb=verb)])
    rows = desk.table(BY_VERB)[1:]
    assert [index for index, row in enumerate(rows) if "**" in row[1]] == bold
    assert said in desk.note


def test_ratios_over_different_baselines_bear_the_noise_of_both(desk):
    noisy = (0.8, 1, 1.2)
    desk.measure(
        case(1, noise=noisy, size=8)
        + case(2, size=64)
        + case(1, size=8, verb="write")
        + case(2.2, size=64, verb="write")
    )
    assert desk.table(PIVOT + "baseline.size = 8\nwhere.size = 64")[1] == ["64 B", "2.00", "2.20"]


def test_a_stand_in_never_beats_hardware(desk):
    desk.measure(case(1.25, verb="read") + case(2.5, verb="write", fabric="verbs"))
    assert desk.table(BY_VERB + 'footnote = "brief"')[1:] == [["read", "1.25ᵇ"], ["write", "2.50ᵃ"]]
    assert desk.note.startswith("Fidelity: a = hardware (verbs); b = software (shm).")
    assert "Nothing is bold among values of different fidelities" in desk.said
    assert "Cases also differ in fabric" in desk.note
    assert r"2.50\textsuperscript{a}" in desk.read("it.tex")


def test_a_ratio_across_fidelities_must_be_asked_for_and_is_never_bold(desk):
    desk.measure(case(1, verb="read") + case(2, verb="write", fabric="verbs"))
    body = BY_VERB + 'baseline.verb = "read"\n'
    assert "compares unlike things" in desk.refusal(item("table", body))
    assert "**" not in str(desk.table(body + "mixed_fidelity = true"))
    assert "Ratios are between different fidelities" in desk.note


def test_only_a_metric_with_a_direction_has_a_best(desk):
    body = PIVOT + 'value = "retries"\n'
    assert "**" not in str(desk.table(body))
    assert desk.table(body + 'better = "higher"')[1] == ["64 B", "1.60", "3.20", "**6.40**"]
    assert "**" not in str(desk.table(PIVOT + "best = false"))
    assert desk.table(PIVOT + 'best = "size"')[1] == ["64 B", "**0.80**", "**1.60**", "**3.20**"]


def test_intervals_are_rounded_up(desk):
    desk.measure(case(10.5, noise=(0.999, 1, 1.011)))
    assert desk.table(BY_VERB + "intervals = true")[1] == ["read", "10.5 ±0.2"]
    assert "± reaches the further end of the range" in desk.note


def test_nothing_is_left_out_without_a_word(desk):
    failed = unmeasured(case(1, verb="faa"), "failed", "rank 1 crashed")
    desk.measure(case(1, 2.5) + case(1, 4.5, size=8) + case(2, verb="write") + failed)
    assert desk.table(PIVOT + 'value = "bandwidth"\nfootnote = "none"')[1:] == [
        ["8 B", "4.50", "–"],
        ["64 B", "2.50", "–"],
    ]
    for sentence in ("no bandwidth: verb=write", "1 case had skips or failures", "A dash stands"):
        assert sentence in desk.said
        assert sentence in desk.note
        assert sentence in desk.read("it.caption.tex")
    assert "Fidelity: software" in desk.read("it.caption.tex")
    assert "Fidelity" not in desk.read("it.tex")


def test_a_run_without_the_cases_is_named(desk):
    desk.measure(case(1), "ours").measure(case(1, size=8), "theirs")
    assert len(desk.table('rows = "run"\nwhere.size = 64')) == 2
    assert "Left out, having no such case: run theirs" in desk.said


def test_labels_stay_text_in_markdown(desk):
    label = r"<b>|a*b* _c_ [x](http://y) `z` $1$ &amp; \ rt_only"
    rows = desk.table(BY_VERB + f"where.size = 64\nlabels.verb.read = '{label}'")
    assert rows[1][0] == (
        r"&lt;b&gt;\|a\*b\* \_c\_ \[x\](http\://y) \`z\` \$1\$ &amp;amp; \\ rt_only"
    )
    assert desk.csv("it.csv")[0]["row"] == label


def test_a_long_label_is_whole_in_markdown_and_shortened_with_a_word_in_latex(desk):
    label = "long " * 2000 + "end"
    assert desk.table(PIVOT + f'labels.verb.read = "{label}"')[0][1] == label
    assert "shortened in the LaTeX" in desk.said


def test_the_size_of_a_table_has_warnings_and_limits(desk):
    desk.measure([r for size in range(1, 202) for r in case(size, noise=(1,), size=size)])
    assert "201 rows, and holds 200" in desk.refusal(item("table", PIVOT))
    desk.table(PIVOT + 'where.size = "1..60"')
    assert "taller than a page" in desk.said
    wide = BY_VERB + 'columns = "size"\nwhere.size = "1..16"\n'
    desk.table(wide)
    assert "too wide" in desk.said
    desk.table(wide + 'width = "page"')
    assert desk.said == ""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "it has no rows"),
        (PIVOT + "log_y = true", "there is no key 'log_y'"),
        ('rows = "sise"', "did you mean 'size'"),
        ('rows = "size"\ncolumns = "size"', "in both rows and columns"),
        (BY_VERB, "2 cases fall on verb=read, and differ in size (64 B, 4 KiB); pick one value"),
        (PIVOT + 'value = "bandwith"', "did you mean 'bandwidth'"),
        (PIVOT + 'where.verb = ["read", "cas"]', "no case measured round_trip_p50 with verb=cas"),
        (PIVOT + 'value = ["round_*", "round_trip_p50"]', "names round_trip_p50 twice"),
        (PIVOT + 'where.metric = "bandwidth"', "name it in value"),
        (
            'rows = ["size", "metric"]\ncolumns = "verb"\n' + BOTH,
            "move metric from rows to columns",
        ),
        (PIVOT + 'unit = "GB/s"', "values in s cannot be shown in 'GB/s'"),
        (PIVOT + 'unit = ""', "cannot be shown in ''"),
        (PIVOT + 'unit = "us"\nbaseline.verb = "read"', "plain numbers cannot be shown in 'us'"),
        (PIVOT + 'unit.bandwidth = "GB/s"', "unit: there is no metric of this table"),
        (PIVOT + "decimals = 1.5", "make it a whole number"),
        (PIVOT + "decimals = 40", "a number from 0 to 9"),
        (PIVOT + "invert = true", "add a baseline"),
        (PIVOT + "mixed_fidelity = true", "remove it"),
        (PIVOT + 'absolute = "round_trip_p50"', "there is none; remove it"),
        (PIVOT + 'absolute = "round_trip_p50"\nbaseline.verb = "read"', "none is divided"),
        (PIVOT + 'best = "depth"', "choose from size, verb, or false"),
        (PIVOT + 'best = "verb"\nvalue = "retries"', "no value of retries is better"),
        (PIVOT + 'best = true\nvalue = "retries"', "no value of retries is better"),
        ('rows = "size"\nwhere.verb = "read"\nbest = true', "name the parameter"),
        (PIVOT + 'best = false\nbetter = "lower"', "none is sought"),
        (PIVOT + 'headings.verb = "Verb"', "there is no parameter of rows called 'verb'"),
        (PIVOT + 'labels.verb = { read = "X", send = "X" }', "two columns would be called 'X'"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(desk, body, cause):
    said = desk.refusal(item("table", body))
    assert "paper.toml: table 'it': " in said
    assert cause in said


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("log_y = true\n", (), "log_y at the top is a default for figures"),
        (item("table", PIVOT, "IT"), (), "both take the files it.*"),
        (item("figure", 'x = "size"'), (), "figure 'it' and table 'it' both take the name"),
        (item("table", PIVOT, "numbers") + item("number", "", "n"), (), "the files numbers.*"),
        (item("number", "", "n") + item("table", PIVOT, "Numbers"), (), "the files numbers.*"),
        ("", ("--format", "pdf"), "--format is for figures"),
        ("", ("--only", "its"), "did you mean 'it'"),
    ],
)
def test_a_mistake_of_the_whole_file_is_named(desk, text, options, cause):
    assert cause in desk.refusal(text + item("table", PIVOT), *options)


def test_only_writes_what_it_names_and_always_all_the_numbers(desk):
    one = 'where = { size = 64, verb = "read" }'
    text = 'description = "A paper"\n' + item("figure", 'x = "nothing"', "broken")
    text += item("table", PIVOT) + item("number", one, "first") + item("number", one, "second")
    assert desk.plot(text, "--only", "it") == 0
    assert {path.name for path in desk.out.iterdir()} == {"it.tex", "it.md", "it.csv"}
    assert desk.plot(text, "--only", "first") == 0
    assert r"\newcommand{\second}" in desk.read("numbers.tex")


def test_a_printed_value_is_close_to_the_true_one():
    dice = random.Random(1)
    for _ in range(500):
        centre = 10 ** dice.uniform(-9, 3)
        values = sorted(centre * 10 ** dice.uniform(-1.5, 1.5) for _ in range(4))
        written = notation(values, usual_scale(values, "s"), None)
        read = [float(written.digits(value)) * written.scale.factor for value in values]
        errors = [abs(shown / value - 1) for shown, value in zip(read, values, strict=True)]
        assert errors[0] <= 0.05
        assert max(errors[1:]) <= 0.01


def test_the_manual_shows_what_its_file_gives(desk):
    page = (ROOT / "docs/guides/paper-tables.md").read_text()
    desk.runs.append(ROOT / "results/reference/h100-reef")
    assert desk.plot(re.search("```toml\n(.*?)```", page, re.DOTALL)[1]) == 0
    assert desk.read("preemption.md").rpartition("\n\n")[0] in page
    assert f"% {desk.csv('numbers.csv')[0]['text']}×, on hardware" in page
