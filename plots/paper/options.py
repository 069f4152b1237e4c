"""Holds a panel's options against its kind and its data, and turns them into choices of axes."""

from ..axes import AxisChoice
from ..charts import BAR_KINDS, CURVE_KINDS, DISTRIBUTION_KINDS
from ..errors import InputError, within
from ..model import Benchmark, Case
from ..units import is_number
from .quantities import chosen_scale, quantity
from .request import AxisRequest, PanelRequest

_LARGEST = 1e30  # Far beyond any measurement, and short of where ticks would overflow.


def require_applicable(request: PanelRequest) -> None:
    """No option is ever ignored. `request` has its kind."""
    kind, x_axis, y_axis = request.kind, request.x_axis, request.y_axis
    if request.along and kind != "scatter":
        raise InputError("along joins the points of a scatter; remove it, or make x a metric")
    if request.baseline and kind in CURVE_KINDS:
        raise InputError(f"a {kind} cannot be normalized; remove baseline, or draw lines or bars")
    if kind == "cdf" and (y_axis.log or y_axis.range):
        raise InputError(
            'a cdf always runs from 0 to 100%; remove log_y and y_range, or use kind = "ccdf"'
        )
    stacked = kind == "stacked"
    refusals = {
        "y_unit": (y_axis.unit and kind in DISTRIBUTION_KINDS, "is always in percent"),
        "log_x": (x_axis.log and kind in (*BAR_KINDS, "timeline"), "has no logarithmic x axis"),
        "x_range": (x_axis.range and kind in BAR_KINDS, "has groups along x, which where picks"),
        "x_unit": (x_axis.unit and kind in BAR_KINDS, "has groups along x, which labels names"),
        "log_y": (y_axis.log and stacked, "would distort its parts on a logarithmic axis"),
        "invert": (request.invert and stacked, "has parts that only add up the right way up"),
        "error_bars": (request.error_bars and kind in (*CURVE_KINDS, "stacked"), "has none"),
        "value_labels": (request.value_labels and kind in CURVE_KINDS, "has no single values"),
    }
    for key, (refused, reason) in refusals.items():
        if refused:
            name = f"{kind} chart" if kind in BAR_KINDS else kind
            raise InputError(f"{key} does not apply, as a {name} {reason}; remove it")


def axis_choice(asked: AxisRequest, axis: str, unit: str) -> AxisChoice:
    """A bare number in the range is in the axis's own unit, if the file gives that."""
    with within(f"{axis}_unit"):
        scale = chosen_scale(asked.unit, unit) if asked.unit else None
    if not asked.range:
        return AxisChoice(asked.log, None, scale)
    with within(f"{axis}_range"):
        factor = scale.factor if scale else 1
        low, high = (quantity(end, unit) * (factor if is_number(end) else 1) for end in asked.range)
        if not all(not end or 1 / _LARGEST <= abs(end) <= _LARGEST for end in (low, high)):
            raise InputError(f"an end lies beyond {_LARGEST:g} or {1 / _LARGEST:g}; mend it")
        if not low < high:
            raise InputError("its ends are not in rising order; put the lower first")
        if asked.log and low <= 0:
            raise InputError("a logarithmic axis cannot reach zero; raise the lower end")
    return AxisChoice(asked.log, (low, high), scale)


def x_choice(benchmark: Benchmark, request: PanelRequest, cases: list[Case], y: str) -> AxisChoice:
    """`y` is the metric that the panel draws."""
    kind, x, asked = request.kind, request.x, request.x_axis
    if kind in BAR_KINDS:
        return AxisChoice()
    if kind == "line" and not all(is_number(case.params[x]) for case in cases):
        if asked.log or asked.range or asked.unit:
            raise InputError(
                f"{x} has values that are no numbers, so its axis takes no log_x, x_range or "
                "x_unit; remove the key, or leave those values out with where"
            )
        return AxisChoice()
    return axis_choice(asked, "x", x_unit(benchmark, request, y))


def x_unit(benchmark: Benchmark, request: PanelRequest, y: str) -> str:
    if request.kind in CURVE_KINDS:
        return "s" if request.kind == "timeline" else benchmark.units[y]
    if request.kind == "scatter":
        return benchmark.units[request.x]
    return benchmark.parameters[request.x].unit
