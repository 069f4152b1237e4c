"""Helps tests to write a figure file and to look at what it draws."""

import csv

import matplotlib.style

from plots.paper.figure import paper_figures
from plots.styles import paper_style

STYLE = paper_style("usenix", "column")


def figure_file(folder, body):
    path = folder / "figures.toml"
    path.write_text(f'[[figure]]\nname = "one"\n{body}\n')
    return path


def figure_of(body, *runs):
    return paper_figures(figure_file(runs[0].parent, body), runs)[0]


def drawn(figure, width="column"):
    style = paper_style("usenix", width)
    with matplotlib.style.context(["default", style.settings()]):
        return figure.figure(style)


def rows(figure):
    return list(csv.DictReader(figure.csv().decode().splitlines()))


def texts(artists):
    return [artist.get_text() for artist in artists]
