"""What is written for a paper, compiled by TeX and read back from the PDF."""

import json
import random
import re
import shutil
import string

import matplotlib
import pytest
from table_runs import Desk, case, item

from plots.cli import main
from plots.latex import latex_file, latex_text
from tests.support.program import ROOT, call

EXAMPLE = ROOT / "examples/paper"
PAPER = r"""\documentclass[twocolumn,10pt,letterpaper]{article}
\usepackage{booktabs,graphicx}
%s
\setlength{\textwidth}{7in}\setlength{\columnsep}{0.33in}\setlength{\textheight}{9in}
\setlength{\oddsidemargin}{-0.25in}\setlength{\topmargin}{-0.5in}\pagestyle{empty}
\begin{document}
%s
\end{document}
"""
FLOAT = r"\begin{table}\input{out/it}\caption{A table.}\end{table}"
TIMES = r"\usepackage[T1]{fontenc}\usepackage{mathptmx}"
TROUBLE = r"Overfull|Float too large|Missing character|undefined|multiply defined|hetbench Warn"
HOSTILE = [
    r"\input{/nonexistent} \end{tabular} $x^2$ & 100% #1 ~a_b",
    '[3pt] *star* <a|b> "quoted" -- --- ,, !` ?`',
    "^^5c }{ \\\\",
]
SCRIPTS = [
    "Žluťoučký Łódź þą «é» ß",
    "λανθάνων Δt ≤ 5 µs",
    "Задержка чтения",
    "读取延迟" * 6,
    "زمن 🚀",
]


def compiled(folder, engine="pdflatex", name="paper"):
    """The PDF's text, and the lines of the log that an author would have to act on."""
    call(engine, "-interaction=nonstopmode", "-halt-on-error", name, cwd=folder, errors="replace")
    log = (folder / f"{name}.log").read_text(errors="replace").splitlines()
    text = call("pdftotext", "-raw", f"{name}.pdf", "-", cwd=folder).stdout
    return text, [line for line in log if re.search(TROUBLE, line)]


def typeset(folder, body, preamble="", engine="pdflatex"):
    (folder / "paper.tex").write_text(PAPER % (preamble, body), encoding="utf-8")
    return compiled(folder, engine)


def squeezed(text):
    return re.sub(r"\s", "", text)


def labelled(labels):
    pairs = zip(("read", "write", "send"), labels, strict=True)
    return "".join(f"labels.verb.{v} = {json.dumps(t, ensure_ascii=False)}\n" for v, t in pairs)


@pytest.fixture
def desk(tmp_path, capfd):
    return Desk(tmp_path, capfd)


def test_the_example_paper_uses_all_that_its_file_writes_and_nothing_else(tmp_path, capfd):
    assert main(["plot", str(EXAMPLE / "evaluation.toml"), "--out", str(tmp_path)]) == 0
    assert "labels." not in capfd.readouterr().err
    source = "".join(path.read_text() for path in EXAMPLE.glob("*.tex"))
    written = {path.name for path in tmp_path.iterdir() if path.suffix in (".tex", ".pdf")}
    assert set(re.findall(r"\{generated/([\w.-]+)\}", source)) == written
    macros = re.findall(r"\\newcommand\{(\\\w+)\}", (tmp_path / "numbers.tex").read_text())
    unused = [name for name in macros if not re.search(re.escape(name) + r"\b", source)]
    assert all(name.endswith("Fidelity") for name in unused)


def test_the_readme_shows_the_file_of_its_figure_and_the_file_still_draws(tmp_path, capfd):
    file = ROOT / "examples/schedulers.toml"
    assert f"```toml\n{file.read_text()}```" in (ROOT / "README.md").read_text()
    assert main(["plot", str(file), "--out", str(tmp_path), "--format", "svg"]) == 0
    assert capfd.readouterr().err == ""


def test_no_text_becomes_a_command_or_leaves_its_group():
    dice = random.Random(1)
    for _ in range(500):
        text = "".join(dice.choices(string.printable + "\0\x85\u2028é中", k=dice.randrange(40)))
        latex = latex_text(text)
        ours = r"\\(?:text[a-z]+|allowbreak|ensuremath|hetbenchchar|ttfamily|char34|[#$%&_{}`])"
        rest = re.sub(ours, "", latex)
        assert not set(rest) & set("\\#$%&_^~\n\r\0"), text
        depths = [rest[:end].count("{") - rest[:end].count("}") for end in range(len(rest) + 1)]
        assert min(depths) == depths[-1] == 0, text


@pytest.mark.slow
def test_the_example_paper_compiles_with_nothing_to_mend(tmp_path):
    folder = shutil.copytree(
        EXAMPLE, tmp_path / "paper", ignore=shutil.ignore_patterns("generated")
    )
    assert main(["plot", str(EXAMPLE / "evaluation.toml"), "--out", str(folder / "generated")]) == 0
    compiled(folder)  # The second pass knows the references.
    text, trouble = compiled(folder)
    assert trouble == []
    # The reset of DenseNet-201 stands in the table, and in the text as the end of a range.
    assert "11.7–17.4" in squeezed(text)
    assert re.search(r"DenseNet-201 11\.7 14\.1 1216\.3", text)
    floats = len(re.findall(r"(?:Figure|Table) \d:", text))
    assert squeezed(text.replace("-\n", "")).count("Fidelity:hardware") == floats > 3
    assert "Type 3" not in call("pdffonts", folder / "paper.pdf").stdout


@pytest.mark.slow
def test_the_check_sees_an_overfull_box(tmp_path):
    assert "Overfull" in typeset(tmp_path, r"\noindent\rule{3.4in}{1pt}")[1][0]


@pytest.mark.slow
@pytest.mark.parametrize("preamble", ["", TIMES])
@pytest.mark.parametrize("axes", [("verb", "size"), ("size", "verb")])
@pytest.mark.parametrize(
    "labels",
    [
        HOSTILE,
        SCRIPTS[:3],
        SCRIPTS[2:],
        ["Wm" * 60, "A sentence that goes on and on. " * 6, "/a/long/path_to/some=file" * 4],
    ],
)
def test_any_label_fits_a_column_unshrunk(desk, labels, axes, preamble):
    body = 'rows = "{}"\ncolumns = "{}"\nintervals = true\n'.format(*axes)
    desk.write("table", body + labelled(labels) + 'baseline.verb = "read"')
    assert typeset(desk.folder, FLOAT, preamble)[1] == []


@pytest.mark.slow
def test_labels_read_as_they_were_written_in_tables_captions_and_numbers(desk):
    labels = labelled(HOSTILE) + "where.size = 64\n"
    text = item("table", f'rows = "verb"\nbaseline.verb = "read"\nfootnote = "none"\n{labels}')
    text += item("number", f'over = "verb"\ntake = "argmax"\n{labels}', "slowest")
    text += item("number", 'where = { size = 64, verb = "send" }', "sendTime")
    assert desk.plot(text) == 0
    body = r"""\begin{table*}\input{out/it}\caption{\protect\input{out/it.caption.tex}}\end{table*}
        The slowest is \slowest{} at $t = \sendTime$."""
    printed, trouble = typeset(desk.folder, body, TIMES + r"\input{out/numbers}")
    assert trouble == []
    printed = squeezed(printed).replace("ˆ", "^").replace("˜", "~")  # noqa: RUF001
    assert all(squeezed(label) in printed for label in HOSTILE)
    assert f"Baseline:{squeezed(HOSTILE[0])}" in printed
    assert f"slowestis{squeezed(HOSTILE[2])}att=3.20" in printed


@pytest.mark.slow
@pytest.mark.parametrize("preamble", ["", TIMES])
def test_pdflatex_takes_every_character_and_loses_none(tmp_path, preamble):
    characters = [*map(chr, range(0x21, 0x500)), *map(chr, range(0x1E00, 0x2200)), *"中🚀"]
    body = "\n".join(map(latex_text, characters))
    (tmp_path / "all.tex").write_bytes(latex_file(body))
    text, trouble = typeset(tmp_path, r"\raggedright\input{all}", preamble)
    assert [line for line in trouble if "Font Warning" not in line] == []
    assert "[U+4E2D][U+1F680]" in squeezed(text)


@pytest.mark.slow
def test_lualatex_prints_other_scripts_as_they_are(desk):
    desk.write("table", 'rows = "verb"\ncolumns = "size"\n' + labelled(SCRIPTS[:3]))
    assert "pdfLaTeX prints code points" in desk.said
    font = r"\usepackage{fontspec}\setmainfont{DejaVuSerif}"
    font += "[Path=%s/fonts/ttf/, Extension=.ttf, BoldFont=*-Bold]"
    text, trouble = typeset(desk.folder, FLOAT, font % matplotlib.get_data_path(), "lualatex")
    assert trouble == []
    assert all(squeezed(word) in squeezed(text) for word in (SCRIPTS[0], "λανθάνων", SCRIPTS[2]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("axes", "warning", "side"),
    [(("verb", "size"), "too wide", "width"), (("size", "verb"), "taller than a page", "height")],
)
def test_a_table_that_cannot_fit_is_shrunk_with_a_word(desk, axes, warning, side):
    sizes = range(1, 41 if side == "width" else 81)
    desk.measure([record for size in sizes for record in case(size, noise=(1,), size=size)])
    desk.write("table", 'rows = "{}"\ncolumns = "{}"'.format(*axes))
    assert warning in desk.said
    [trouble] = typeset(desk.folder, FLOAT)[1]
    assert f"A table was shrunk to the {side}" in trouble
