"""How the repetitions of a run with --until came to an end, as run.json has it."""

from typing import Any, NamedTuple

from .units import Value

_LIMITS = ("repetitions", "time")


class Limited(NamedTuple):
    """A case that reached a limit before its interval was narrow enough."""

    benchmark: str
    params: dict[str, Value]
    limit: str  # Such as "the time limit".
    width: float | None

    @property
    def reached(self) -> str:
        return "with no width" if self.width is None else f"at {percentage(self.width)}"


def percentage(width: float) -> str:
    return f"{100 * width:.3g}%" if width < 1 else f"{width:.0%}"


def planned_records(plan: dict[str, Any]) -> int:
    """A case that has not stopped counts with the most that it may get."""
    return sum(int(case.get("stop", plan)["repetitions"]) for case in plan["cases"])


def limited_cases(plan: dict[str, Any]) -> list[Limited]:
    """The widest comes first."""
    limited = [
        Limited(
            str(case["benchmark"]),
            dict(case["params"]),
            "the time limit"
            if stop["reason"] == "time"
            else f"the limit of {plan['repetitions']} repetitions",
            float(stop["width"]) if "width" in stop else None,
        )
        for case in plan["cases"]
        if (stop := case.get("stop")) and stop["reason"] in _LIMITS
    ]
    return sorted(limited, key=lambda case: (case.width is not None, -(case.width or 0)))
