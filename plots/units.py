"""Base units, scaled for display."""

from collections.abc import Iterable
from typing import NamedTuple

Value = str | float | bool


class Scale(NamedTuple):
    factor: float
    symbol: str


def _decimal(unit: str) -> list[Scale]:
    return [Scale(1000.0**i, prefix + unit) for i, prefix in enumerate(["", "k", "M", "G", "T"])]


_SCALES = {
    "s": [Scale(1e-9, "ns"), Scale(1e-6, "µs"), Scale(1e-3, "ms"), Scale(1, "s")],
    "B": [Scale(1024.0**i, symbol) for i, symbol in enumerate(["B", "KiB", "MiB", "GiB", "TiB"])],
    "1": [Scale(1, "")],
    **{unit: _decimal(unit) for unit in ("B/s", "op/s", "FLOP/s", "Hz")},
}
PERCENT = Scale(0.01, "%")
_ON_REQUEST = {
    "1": [PERCENT, Scale(1, "×"), Scale(1e3, "thousands"), Scale(1e6, "millions")],
    "B": _decimal("B"),
    "B/s": [
        *(Scale(factor / 8, symbol) for factor, symbol in _decimal("b/s")),
        *(Scale(factor, f"{symbol}/s") for factor, symbol in _SCALES["B"]),
    ],
}


def is_number(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def scale_for(value: float, unit: str) -> Scale:
    """The largest multiple of `unit` of which `value` is at least one.

    Only base units have multiples. Any other, such as W or tokens/s, is shown as it is.
    """
    scales = _SCALES.get(unit) or [Scale(1, unit)]
    return next((scale for scale in reversed(scales) if abs(value) >= scale.factor), scales[0])


def scales_named(unit: str) -> dict[str, Scale]:
    """What a user may ask a value in `unit` to be shown in, by each way to write it."""
    scales = [*(_SCALES.get(unit) or [Scale(1, unit)]), *_ON_REQUEST.get(unit, [])]
    named = {scale.symbol: scale for scale in scales if scale.symbol}
    if unit == "1":
        named["1"] = scales[0]
    if unit == "s":
        named |= dict.fromkeys(["us", "\N{GREEK SMALL LETTER MU}s"], named["µs"])
    return named


def rounded(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def measurement(value: float, unit: str) -> str:
    scale = scale_for(value, unit)
    return f"{rounded(value / scale.factor)} {scale.symbol}".strip()


def setting(value: Value, unit: str) -> str:
    """A parameter's value, exactly: two settings never read the same."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return value
    if unit == "1" or value == 0:
        return str(value).removesuffix(".0")
    scale = scale_for(value, unit)
    if unit == "B" and value * 4 % scale.factor:
        return f"{value:.0f} B"
    return f"{value / scale.factor:.12g} {scale.symbol}"


def listed(names: Iterable[str], limit: int) -> str:
    """Each once, and only a count of those beyond `limit`."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - limit:,} more" if len(distinct) > limit else ""
    return ", ".join(distinct[:limit]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
