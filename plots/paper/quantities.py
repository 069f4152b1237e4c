"""Reads "4KiB", "10M", "200ms" or "100Gb/s" as `hetbench run --set` does."""

import re

from ..errors import InputError
from ..units import Scale, Value, is_number, scales_named

_PREFIXES = {"": 1.0}
_PREFIXES |= {letter: 1000.0**power for power, letter in enumerate("kmgtp", start=1)}
_PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("kmgtp", start=1)}
_TIMES = {"": 1, "s": 1, "sec": 1, "ms": 1e-3, "ns": 1e-9, "min": 60, "h": 3600}
_TIMES |= dict.fromkeys(["us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"], 1e-6)
# What may follow a prefix. A rate needs one, as a bare "100G" could be bits or bytes.
_ENDINGS: dict[str, dict[str, float]] = {
    "B": {"B": 1, "b": 1, "": 1},
    "B/s": {"B/s": 1, "bit/s": 1 / 8, "b/s": 1 / 8, "bps": 1 / 8},
    "op/s": {"op/s": 1, "/s": 1, "": 1},
    "FLOP/s": {"FLOP/s": 1, "FLOPS": 1, "": 1},
    "Hz": {"Hz": 1},
}
_EXAMPLES = {
    "s": 'a time such as "2us" or "200ms"',
    "B": 'a size such as 64 or "4KiB"',
    "B/s": 'a rate such as "12.5GB/s" or "100Gb/s"',
}
_QUANTITY = re.compile(r"\s*(-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*)", re.DOTALL)


def quantity(written: Value, unit: str) -> float:
    """In base units, which a bare number already is."""
    if is_number(written):
        return float(written)
    text = re.sub(r"(?<=\d)_", "", written.strip()) if isinstance(written, str) else ""
    match = _QUANTITY.fullmatch(text)
    factor = _factor(match[2], unit) if match else None
    if match is None or factor is None:
        example = _EXAMPLES.get(unit, 'a number such as 16 or "10M"')
        if unit not in ("1", *_EXAMPLES):
            example += f", in {unit}"
        raise InputError(f"{written!r} is not {example}")
    return float(match[1]) * factor


def chosen_scale(symbol: str, unit: str) -> Scale:
    """The multiple of `unit` that the user named, such as "Gb/s" for B/s or "%" for a ratio."""
    scales = scales_named(unit)
    if symbol not in scales:
        values = "plain numbers" if unit == "1" else f"values in {unit}"
        raise InputError(f"{values} cannot be shown in {symbol!r}; choose from {', '.join(scales)}")
    return scales[symbol]


def _factor(suffix: str, unit: str) -> float | None:
    if suffix == unit != "1":
        return 1
    if unit == "s" or not suffix:
        return _TIMES.get(suffix.lower())
    if unit == "1" and suffix == "%":
        return 0.01
    if unit == "B/s" and re.fullmatch("[mgtp]i?b/s", suffix):
        raise InputError(f"{suffix!r} may be bits or bytes; write it as Gb/s or GB/s")
    for ending, factor in _ENDINGS.get(unit, {"": 1}).items():
        prefix = suffix.removesuffix(ending).lower()
        if suffix.endswith(ending) and prefix in _PREFIXES:
            return _PREFIXES[prefix] * factor
    return None
