"""Units from an import, through every command that reads a run."""

import csv
import json

from tests.support.program import hetbench

FIGURES = """\
benchmark,metric,value,unit,backends
burn,rate,612,TFLOP/s,
burn,power,1350,W,
burn,inlet,-4.5,C,
burn,decode,12345,tokens/s,
link,bandwidth,49.1,GB/s,fabric=verbs
odd,cost,3,"$,<b>",
"""


def test_other_units_are_stored_shown_and_exported_as_they_are(imported, tmp_path):
    burn, *_ = imported(FIGURES)
    assert burn["metrics"]["power"] == {"value": 1350, "unit": "W", "better": "neither"}
    assert burn["metrics"]["decode"]["better"] == "higher"
    for shown in ("612 TFLOP/s", "1350 W", "-4.50 C", "12345 tokens/s", "49.1 GB/s (393 Gb/s)"):
        assert shown in imported.done.stdout
    rows = csv.DictReader(hetbench("export", imported.run, "--format=csv").stdout.splitlines())
    assert [row["unit"] for row in rows] == ["FLOP/s", "W", "C", "tokens/s", "B/s", "$,<b>"]
    hetbench("report", imported.run, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "12345 tokens/s" in page
    assert "$,&lt;b&gt;" in page
    compared = json.loads(hetbench("compare", imported.run, imported.run, "--json").stdout)
    assert {"W", "tokens/s"} <= {row["unit"] for row in compared["rows"]}


def test_a_limit_takes_what_show_prints(imported, tmp_path):
    imported(FIGURES)
    limits = [
        ("burn", "rate", 'min = "600TFLOP/s"'),
        ("burn", "rate", 'max = "0.7 PFLOP/s"'),
        ("burn", "decode", 'min = "12k tokens/s"'),
        ("link", "bandwidth", 'min = "380 Gb/s"'),
        ("burn", "power", 'max = "1.2 kW"'),
    ]
    file = tmp_path / "limits.toml"
    file.write_text(
        "".join(
            f'[[limit]]\nbenchmark = "{b}"\nmetric = "{m}"\n{bound}\n' for b, m, bound in limits
        )
    )
    printed = hetbench("compare", imported.run, "--limits", file, status=1).stdout
    assert "4 of 5 met" in printed
    assert "49.1 GB/s (393 Gb/s)" in printed
