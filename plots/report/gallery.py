"""Collects the report's figures, so that all of them can be drawn at once."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from ..charts import Chart
from ..heatmap import HeatMap
from ..matrix import MatrixChart
from ..render import render, render_drawing
from ..roofline import RooflineChart
from ..styles import SCREEN
from ..trace import TraceChart
from ..verdict_maps import VerdictMap
from .parts import Capped

AnyChart = Chart | HeatMap | MatrixChart | RooflineChart | TraceChart | VerdictMap


@dataclass
class Picture:
    chart: AnyChart
    svg_base64: str = ""  # Gallery.draw() sets it.


class Gallery:
    def __init__(self) -> None:
        self._pictures: list[Picture] = []

    def add(self, charts: Sequence[AnyChart], omitted: int = 0) -> Capped[Picture]:
        pictures = [Picture(chart) for chart in charts]
        self._pictures += pictures
        return Capped(pictures, omitted)

    def draw(self) -> None:
        for picture in self._pictures:
            picture.svg_base64 = base64.b64encode(_svg(picture.chart)).decode()


def _svg(chart: AnyChart) -> bytes:
    if isinstance(chart, Chart | HeatMap):
        return render(chart, SCREEN, ["svg"])["svg"]
    return render_drawing(chart, SCREEN, ["svg"])["svg"]
