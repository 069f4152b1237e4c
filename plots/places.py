"""Where `--each` ran a case: a host, an adapter or GPU of one, or a pair of hosts."""

import re
from collections.abc import Mapping
from functools import lru_cache

from plots.units import Value, setting

Items = tuple[tuple[str, Value], ...]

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


@lru_cache(maxsize=1 << 16)
def natural_order(name: str) -> tuple[tuple[str | int, ...], str]:
    """Puts node9 before node10."""
    pieces = re.split(r"([0-9]{1,18})", name)
    return tuple(int(piece) if i % 2 else piece for i, piece in enumerate(pieces)), name
