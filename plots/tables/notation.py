"""Gives several values one unit and one number of decimals, so that they read side by side."""

import math
import statistics
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..units import PERCENT, Scale, scale_for
from ..words import is_share
from .request import MAX_DECIMALS

TIMES = Scale(1, "×")
_SIGNIFICANT_DIGITS = 3
_MOST_WHOLE_DIGITS = 15  # A double holds no more.


class Notation(NamedTuple):
    scale: Scale
    decimals: int

    def digits(self, value: float) -> str:
        """A value that is not zero never reads as zero."""
        scaled = value / self.scale.factor
        if abs(scaled) >= 10**_MOST_WHOLE_DIGITS:
            return f"{scaled:.{_SIGNIFICANT_DIGITS - 1}e}".replace("-", "−")
        text = f"{abs(scaled):.{self.decimals}f}"
        if scaled and not float(text):
            step = f"{10**-self.decimals:.{self.decimals}f}"
            return f"<{step}" if scaled > 0 else f">−{step}"
        return f"−{text}" if scaled < 0 else text

    def margin(self, value: float) -> str:
        """Rounds up, so that an interval never looks narrower than it is."""
        steps = 10**self.decimals / self.scale.factor
        return self.digits(math.ceil(round(value * steps, 6)) / steps)


def usual_scale(values: Sequence[float], unit: str, metrics: Collection[str] = ()) -> Scale:
    """Shares are in percent, as in figures."""
    if metrics and all(is_share(metric, unit) for metric in metrics):
        return PERCENT
    sizes = [abs(value) for value in values if value]
    return scale_for(statistics.median_low(sizes) if sizes else 1, unit)


def notation(values: Sequence[float], scale: Scale, decimals: int | None) -> Notation:
    """Unless told, it gives the middle value three significant digits, and the least two."""
    if decimals is not None:
        return Notation(scale, decimals)
    sizes = [abs(value) / scale.factor for value in values if value]
    if scale != TIMES and all(math.isclose(size, round(size)) for size in sizes):
        return Notation(scale, 0)
    least, middle = min(sizes, default=1), statistics.median_low(sizes or [1])
    if 0.5 <= middle < 1:
        middle = 1  # 0.98 stands beside 1.02, and does not make it 1.020.
    needed = _SIGNIFICANT_DIGITS - 1 - min(_magnitude(middle), _magnitude(least) + 1)
    return Notation(scale, max(0, min(needed, MAX_DECIMALS)))


def _magnitude(size: float) -> int:
    """The power of ten after rounding, by which 9.996 is of the tens."""
    return int(f"{size:.{_SIGNIFICANT_DIGITS - 1}e}".partition("e")[2])
