"""CSV as spreadsheets and people save it."""

import pytest

from tests.support.logs import made_up

HEADING = "benchmark,size,metric,value,unit\n"
ROW = "myapp/get,4096,latency,2.5,us\n"


def table(separator, *values):
    rows = [("benchmark", "metric", "value", "unit"), *(("a", "m", v, "1") for v in values)]
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\r\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        made_up("csv-semicolons.csv"),
        made_up("csv-tabs.tsv"),
        made_up("csv-title-row.csv"),
        "\ufeffsep=,\r\n" + HEADING + ROW,
        'The "value" of each benchmark, by metric,,,,\n,,,,\n' + HEADING + ",,,,\n\n" + ROW,
        HEADING + "# first night\n" + ROW.replace("\n", ",,\n") + "Measured in March,,,,\n",
        HEADING + "myapp/get,8,latency,,us\n" + ROW,
        HEADING + ",(B),,(see unit),\n" + ROW + "Total,4096,,2.5,\n",
        HEADING + 'myapp/get,"4,096",latency,"2,5",\u00b5s\n',
        "Benchmark;Size;Metric;Value;Unit\nmyapp/get;4.096;latency;2,50E+00\u00a0;us\n",
        "0: " + HEADING + "0: " + ROW,
    ],
)
def test_each_form_gives_the_same_record(imported, text):
    (record,) = imported(text)
    assert (record["benchmark"], record["params"]) == ("myapp/get", {"size": 4096})
    assert record["values"] == pytest.approx({"latency": 2.5e-6})


def test_spellings_of_units(imported):
    (record,) = imported(made_up("csv-unit-spellings.csv"))
    assert record["values"] == pytest.approx(
        {"latency": 2.5e-6, "bandwidth": 12e9, "throughput": 3e6}
    )


@pytest.mark.parametrize(
    ("separator", "written", "numbers"),
    [
        (";", ["1.234", "2,5"], [1234, 2.5]),
        (";", ["1,234", "0,125"], [1.234, 0.125]),
        (";", ["1.234", "2.5"], [1.234, 2.5]),
        (";", ["1 234,5", "1.234.567", "\u22122,5", "12,5 %"], [1234.5, 1234567, -2.5, 0.125]),
        (",", ["1,234", "1,234.5", "1'234.5", "+3"], [1234, 1234.5, 1234.5, 3]),
        (",", ["1.234"], [1.234]),
        ("\t", ["1.234"], [1.234]),
    ],
)
def test_the_other_values_decide_what_a_mark_means(imported, separator, written, numbers):
    assert [r["values"]["m"] for r in imported(table(separator, *written))] == pytest.approx(
        numbers
    )


@pytest.mark.parametrize(
    "text",
    [
        table(";", "1.234"),
        table(";", "1,234", "7"),
        table(",", "1,234"),
        table(",", "1.234", "2,5", "2.5"),
    ],
)
def test_an_ambiguous_number_is_refused(imported, text):
    assert "line 2: '1" in imported.refusal(text)
    assert "may be 1" in imported.done.stderr


def test_parameters_have_decimal_commas_only_where_values_do(imported):
    assert (
        imported("benchmark;skew;metric;value;unit\na;0,99;m;1,5;1\n")[0]["params"]["skew"] == 0.99
    )
    assert (
        imported('benchmark,gpus,metric,value,unit\na,"0,1",m,1.5,1\n')[0]["params"]["gpus"]
        == "0,1"
    )


def test_files_joined_end_to_end(imported):
    stored = imported(
        HEADING + ROW + "unit,value,metric,size,benchmark\nus,3,latency,4096,myapp/get\n"
    )
    assert [(r["repetition"], r["values"]["latency"]) for r in stored] == [
        (0, pytest.approx(2.5e-6)),
        (1, 3e-6),
    ]


def with_columns(columns, *rows):
    return f"benchmark,{columns},metric,value,unit\n" + "".join(f"a/b,{r},t,1,s\n" for r in rows)


@pytest.mark.parametrize(
    ("columns", "cells", "params"),
    [
        ("Node", "n1", {"host": "n1"}),
        ("Host Name,HCA", "n1,a", {"host": "n1", "adapter": "a"}),
        ("host,device,gpu_id", "n1,mlx5_0,3", {"host": "n1", "adapter": "mlx5_0", "gpu": 3}),
        ("machine,device", "n1,cuda:1", {"host": "n1", "gpu": "cuda:1"}),
        ("server,client", "n1,n2", {"host": "n2", "peer": "n1"}),
        ("hostname,node,device", "n1,n,nvme0", {"host": "n1", "node": "n", "device": "nvme0"}),
        ("node", "1", {"node": 1}),
    ],
)
def test_the_usual_names_of_places(imported, columns, cells, params):
    assert imported(with_columns(columns, cells))[0]["params"] == params
    renamed = set(params) - set(columns.split(","))
    assert imported.done.stderr.count("is taken as") == len(renamed)


def test_versions_that_look_like_one_number_stay_apart(imported):
    cells = ["2.1", "2.10", "2", "2.0", "12e3", "12000"]
    stored = imported(with_columns("version", *cells))
    assert [r["params"]["version"] for r in stored] == [2.1, "2.10", 2, "2.0", "12e3", 12000]


def test_a_number_as_a_spreadsheet_formats_it_is_a_number_unless_it_has_two_spellings(imported):
    stored = imported(with_columns("load", "0.25", "0.50", "1.00", "1.00E+06"))
    assert [record["params"]["load"] for record in stored] == [0.25, 0.5, 1, 10**6]
    assert "both '2.1' and '2.10'" in imported.refusal(with_columns("nccl", "2.1", "2.10"))


def test_a_total_is_no_host(imported):
    stored = imported(with_columns("host,op", "n1,sum", "Total,sum"))
    assert [record["params"] for record in stored] == [{"host": "n1", "op": "sum"}]
    assert "line 3: the row 'Total' is taken as a total" in imported.done.stderr
