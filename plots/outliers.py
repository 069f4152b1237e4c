"""The names and the order of a run's outliers."""

from collections.abc import Iterable

from .model import Run
from .places import Items, is_pair, natural_order, place_name


def outlier_name(run: Run, place: Items) -> str:
    return " ".join(filter(None, [run.extents.get(place), place_name(place)]))


def in_order(run: Run, places: Iterable[Items]) -> list[Items]:
    """Rails and splits first, then hosts and devices, then links."""
    return sorted(
        places, key=lambda p: (p not in run.extents, is_pair(p), natural_order(place_name(p)))
    )
