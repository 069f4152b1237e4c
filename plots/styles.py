"""Sizes, type and pens."""

from typing import Any, NamedTuple

from matplotlib.colors import to_hex, to_rgb

from .lettering import Lettering


class Style(NamedTuple):
    width: float  # Of the whole figure, in inches.
    plot_height: float  # Of the axes alone: legend and footnote add to it.
    font: str  # One that ships with matplotlib, so that every machine has it.
    font_size: float
    footnote: bool = True  # Without it, whoever shows the figure must show its footnote too.
    text_as_paths: bool = True  # If not, an SVG is far smaller, but its reader needs the font.
    y_limits: tuple[float, float] | None = None  # Those that the panels of a figure share.

    @property
    def labels(self) -> Lettering:
        return Lettering(self.font, self.font_size)

    @property
    def ticks(self) -> Lettering:
        """Legends have it too."""
        return Lettering(self.font, self.font_size - 1)

    @property
    def small(self) -> Lettering:
        """For footnotes and the labels of values."""
        return Lettering(self.font, self.font_size - 2)

    def settings(self) -> dict[str, Any]:
        small = self.ticks.points
        return {
            "font.family": self.font,
            "font.size": self.font_size,
            "xtick.labelsize": small,
            "ytick.labelsize": small,
            "legend.fontsize": small,
            "svg.fonttype": "path" if self.text_as_paths else "none",
            **_COMMON_SETTINGS,
        }


class Pen(NamedTuple):
    """Each of marker, dashes and hatch tells series apart by itself, as print has no colour."""

    colour: str
    marker: str
    dashes: tuple[float, ...]
    face: str = "full"  # Of the marker: one of _FACES.


class Fill(NamedTuple):
    colour: str
    hatch: str


PENS = (
    Pen("#0b4f8a", "o", ()),
    Pen("#d55e00", "s", (4, 1.5), "hollow"),
    Pen("#00916a", "^", (1, 1.2)),
    Pen("#000000", "D", (5, 1.3, 1, 1.3), "hollow"),
    Pen("#c2629b", "v", (2.2, 1.2)),
    Pen("#3d9fd6", "P", (8, 1.5), "hollow"),
    Pen("#b58500", "X", (4, 1.2, 1, 1.2, 1, 1.2)),
    Pen("#666666", "<", (1, 2.6), "hollow"),
)
# Each has the hue of the pen in its place. Dots would add 250 kB to an SVG, so all are lines.
FILLS = (
    Fill("#3f7cb4", ""),
    Fill("#f6c08c", "////"),
    Fill("#6fc2a6", "\\\\\\\\"),
    Fill("#cfcfcf", "xxxx"),
    Fill("#d9a0c2", "||||"),
    Fill("#a9d8f2", "----"),
    Fill("#e8cf6a", "++++"),
    Fill("#9a9a9a", "///|||"),
)
_FACES = ("full", "hollow", "left", "bottom")
_TINTS = (0, 0.7, -0.4, 0.35)  # Towards white, or towards black.
VARIANTS = len(_FACES)


class Look(NamedTuple):
    """How a series is drawn, whether as a line or as bars."""

    number: int  # Its place among the pens and fills.
    variant: int | None = None  # Tells apart the series that share a number, if a chart has such.

    @property
    def pen(self) -> Pen:
        pen = PENS[self.number]
        if self.variant is None:
            return pen
        return pen._replace(dashes=PENS[self.variant].dashes, face=_FACES[self.variant])

    @property
    def fill(self) -> Fill:
        fill, tint = FILLS[self.number], _TINTS[self.variant or 0]
        red, green, blue = (c + abs(tint) * ((tint > 0) - c) for c in to_rgb(fill.colour))
        return fill._replace(colour=to_hex((red, green, blue)))


# Column and text widths in inches of the USENIX template, acmart's sigconf and IEEEtran.
VENUES = {
    "usenix": {"column": 3.33, "page": 7.0},
    "acm": {"column": 3.337, "page": 7.006},
    "ieee": {"column": 3.5, "page": 7.16},
}
WIDTHS = ("column", "page")
DEFAULT_VENUE, DEFAULT_WIDTH = "usenix", "column"
SCREEN = Style(width=4.6, plot_height=2.2, font="DejaVu Sans", font_size=9)

_COMMON_SETTINGS = {
    "pdf.fonttype": 42,  # TrueType: publishers refuse the default, Type 3.
    "svg.hashsalt": "hetbench",  # Otherwise identifiers are random.
    "savefig.dpi": 300,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.labelpad": 3,
    "axes.titley": 1.0,  # Otherwise every drawing measures the axes, to place a title they lack.
    "grid.color": "#dddddd",
    "grid.linewidth": 0.4,
    "hatch.linewidth": 0.4,
    "lines.linewidth": 1.0,
    "lines.markersize": 3.4,
    "lines.markeredgewidth": 0.6,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.2,
    "legend.columnspacing": 1.1,
    "legend.handlelength": 2.6,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.25,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {
            "major.size": 2.5,
            "major.width": 0.6,
            "major.pad": 2,
            "minor.size": 1.3,
            "minor.width": 0.4,
        }.items()
    },
}


def paper_style(venue: str, width: str) -> Style:
    """Type is the size of the venue's captions or one point less, in a face that matches Times."""
    plot_height = 1.45 if width == "column" else 1.9
    return Style(VENUES[venue][width], plot_height, "STIXGeneral", 9 if venue == "usenix" else 8)
