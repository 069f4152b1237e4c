"""Where `--each` ran a case: a host, an adapter or GPU of one, or a pair of hosts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from .units import Value, setting

Items = tuple[tuple[str, Value], ...]

MAX_DEVICE_NAMES = 32

# In the order in which a place is spoken of, each with what goes before it.
_JOINTS = {"host": "", "hosts": "", "peer": " – ", "adapter": " ", "gpu": " gpu "}


def split_place(params: Mapping[str, Value]) -> tuple[Items, Items]:
    """The parameters that name the place, and the others. Without a host there is no place."""
    if "host" not in params:
        names = []
    elif "peer" in params:
        names = ["host", "peer"]
    else:
        names = ["host", *(n for n in ("adapter", "gpu") if params.get(n, "auto") != "auto")]
    rest = sorted(item for item in params.items() if item[0] not in names)
    return tuple((name, params[name]) for name in names), tuple(rest)


def is_pair(place: Items) -> bool:
    return place[-1][0] == "peer"


def place_name(place: Items) -> str:
    return "".join(_JOINTS[name] + setting(value, "1") for name, value in place)


def device_columns(places: Iterable[Items]) -> dict[Items, str]:
    """Gives each place its device's name. Where hosts share few names, as with names that hold a
    serial number, it gives the device's position in its host instead."""
    names = {place: place_name(place[1:]).strip() or "host" for place in places}
    by_host: dict[Items, list[Items]] = defaultdict(list)
    for place in names:
        by_host[place[:1]].append(place)
    if len(set(names.values())) <= max(MAX_DEVICE_NAMES, *map(len, by_host.values())):
        return names
    return {
        place: f"#{position}"
        for own in by_host.values()
        for position, place in enumerate(sorted(own, key=lambda p: natural_order(names[p])))
    }


@lru_cache(maxsize=1 << 16)
def natural_order(name: str) -> tuple[tuple[str | int, ...], str]:
    """Puts node9 before node10."""
    pieces = re.split(r"([0-9]{1,18})", name)
    return tuple(int(piece) if i % 2 else piece for i, piece in enumerate(pieces)), name
