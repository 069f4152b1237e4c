"""Divides things into groups, and too many series among several figures."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def pack(blocks: list[list[Item]], limit: int) -> list[list[Item]]:
    """Joins neighbouring blocks into parts of similar size, none above `limit`."""
    total = sum(map(len, blocks))
    even_size = total / math.ceil(total / limit)
    parts: list[list[Item]] = []
    for block in blocks:
        if not parts or len(parts[-1]) >= even_size or len(parts[-1]) + len(block) > limit:
            parts.append([])
        parts[-1] += block
    return parts


def split(keys: list[tuple[Key, ...]], limit: int, depth: int = 0) -> list[list[tuple[Key, ...]]]:
    """Divides distinct keys at their earliest field, so that those most alike stay together."""
    if len(keys) <= limit:
        return [keys]
    families = grouped(keys, lambda key: key[depth]).values()
    return pack([part for family in families for part in split(family, limit, depth + 1)], limit)
