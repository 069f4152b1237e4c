"""Collects the report's figures, so that all of them can be drawn at once."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ..breakdown import BreakdownChart
from ..charts import Chart
from ..heatmap import HeatMap
from ..matrix import MatrixChart
from ..parallel import in_parallel
from ..render import footnote_of, render, render_drawing
from ..roofline import RooflineChart
from ..styles import SCREEN
from ..trace import TraceChart
from ..verdict_maps import VerdictMap
from .parts import Capped

AnyChart = Chart | HeatMap | BreakdownChart | MatrixChart | RooflineChart | TraceChart | VerdictMap

# The page prints the footnote, and the browser draws the text. The generic family has a list of
# like fonts, for readers who lack the one that the text was measured in.
_STYLE = SCREEN._replace(footnote=False, text_as_paths=False, font="sans-serif")
# Matplotlib places shapes to a millionth of a point, and those digits are a fifth of its SVG.
_SHAPE = re.compile(rb"<(?:path|use|text) [^>]*>")
_FINE_DIGITS = re.compile(rb"(?<=\.\d\d)\d+")


@dataclass
class Picture:
    chart: AnyChart
    svg_base64: str = ""  # Gallery.draw() sets it.

    @property
    def footnote(self) -> str:
        return footnote_of(self.chart) if isinstance(self.chart, HeatMap) else self.chart.footnote


class Gallery:
    def __init__(self) -> None:
        self._pictures: list[Picture] = []

    def add(self, charts: Sequence[AnyChart], omitted: int = 0) -> Capped[Picture]:
        pictures = [Picture(chart) for chart in charts]
        self._pictures += pictures
        return Capped(pictures, omitted)

    def draw(self) -> None:
        images = in_parallel([partial(_svg, picture.chart) for picture in self._pictures])
        for picture, image in zip(self._pictures, images, strict=True):
            picture.svg_base64 = base64.b64encode(image).decode()


def _svg(chart: AnyChart) -> bytes:
    if isinstance(chart, Chart | HeatMap):
        images = render(chart, _STYLE, ["svg"])
    else:
        images = render_drawing(chart, _STYLE, ["svg"])
    return _SHAPE.sub(lambda tag: _FINE_DIGITS.sub(b"", tag[0]), images["svg"])
