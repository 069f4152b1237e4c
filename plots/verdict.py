"""Reads the verdict.json that `hetbench accept` leaves in a run."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .derived import list_in
from .errors import InputError, reading
from .model import FIDELITIES, Run
from .units import Value, measurement

VERDICT = "verdict.json"
FORMAT = 1

# What became of a check. "not checked" was required, and "skipped" was not. "alike" is no slower
# than its like, with no floor to meet. A part shows the first of these that any of its checks has.
STATES = ("fail", "warn", "not checked", "alike", "pass", "skipped")
_PART_NAMES = {
    "port": "{host} port {name}",
    "gpu": "{host} {name}",
    "host": "{host}",
    "leaf": "leaf {name}",
    "uplinks": "uplinks of leaf {name}",
    "rail": "{name}",
    "fleet": "the fleet",
}


class Part(NamedTuple):
    kind: str
    host: str
    name: str
    number: int  # A port's rail or a GPU's number, or -1.

    def __str__(self) -> str:
        return _PART_NAMES[self.kind].format(host=self.host, name=self.name)


class Check(NamedTuple):
    part: Part
    name: str
    state: str
    value: Value | None
    expected: Value | None
    unit: str
    fidelity: str
    origin: str
    evidence: str
    remedy: str
    hosts: tuple[str, ...]  # Those that the finding of a larger part touches.
    required: bool

    def shown(self, value: Value | None) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        is_count = self.unit == "1" and float(value).is_integer()
        return f"{value:,.0f}" if is_count else measurement(value, self.unit)

    @property
    def figures(self) -> str:
        """Text such as "24.0 GB/s, expected 45.0 GB/s"."""
        value, expected = self.shown(self.value), self.shown(self.expected)
        return ", ".join(filter(None, [value, expected and f"expected {expected}"]))

    @property
    def summary(self) -> str:
        return "; ".join(filter(None, [self.figures, self.evidence]))


class Coverage(NamedTuple):
    check: str
    passed: int
    warned: int
    failed: int
    not_checked: int
    alike: int  # These and the missing ones are among those not checked.
    missing: int
    reason: str
    remedy: str


@dataclass(eq=False)
class Verdict:
    name: str  # Of its run.
    status: str
    strict: bool
    fidelity: str
    time: str
    hosts: list[str]
    drain: list[str]
    rounds: int
    launches: int
    coverage: list[Coverage]
    findings: list[Check]
    checks: list[Check]


def load_verdicts(runs: list[Run]) -> dict[Run, Verdict]:
    """Of those runs that have one."""
    return {run: verdict for run in runs if (verdict := _load(run.directory, run.name))}


def _load(directory: Path, name: str) -> Verdict | None:
    """A damaged verdict is an error, since a report without it could pass for a clean one."""
    path = directory / VERDICT
    with reading(path, "`hetbench accept --from` judges the run again"):
        if not path.is_file():
            return None
        parts: dict[Part, Part] = {}

        # A large fleet has 100,000 checks, which are made small as soon as each has been read.
        def compact(stored: dict[str, Any]) -> object:
            return _check(stored, parts) if "part" in stored else stored

        stored = json.loads(path.read_bytes(), object_hook=compact)
        if stored["format"] > FORMAT:
            raise InputError(f"{path} has format {stored['format']}; use a newer hetbench")
        return Verdict(
            name,
            _word(stored["status"], ("pass", "fail", "incomplete")),
            bool(stored["strict"]),
            _word(stored["fidelity"], FIDELITIES),
            str(stored["time"]),
            list(map(str, list_in(stored, "hosts"))),
            list(map(str, list_in(stored, "drain"))),
            int(stored["rounds"]) + int(stored["group_rounds"]),
            int(stored["launches"]),
            list(map(_coverage, list_in(stored, "coverage"))),
            _checks_in(stored, "findings"),
            _checks_in(stored, "checks"),
        )


def _word(word: str, choices: tuple[str, ...] | dict[str, str]) -> str:
    if word not in choices:
        raise ValueError(f"{word!r} is none of {', '.join(choices)}")
    return sys.intern(word)


def _checks_in(stored: dict[str, Any], key: str) -> list[Check]:
    checks = list_in(stored, key)
    if not all(isinstance(check, Check) for check in checks):
        raise KeyError("part")
    return checks


def _value(stored: Value | None) -> Value | None:
    if stored is None or isinstance(stored, str):
        return stored
    if not abs(stored) < sys.float_info.max:
        raise ValueError(f"{stored!r} is not a value")
    return float(stored)


def _check(stored: dict[str, Any], parts: dict[Part, Part]) -> Check:
    own = stored["part"]
    part = Part(
        _word(own["kind"], _PART_NAMES),
        str(own.get("host", "")),
        str(own.get("name", "")),
        int(own.get("index", -1)),
    )
    state = _word(stored.get("severity") or stored["status"], STATES)
    if state == "not checked":
        state = "alike" if stored.get("alike") else state if stored["required"] else "skipped"
    return Check(
        parts.setdefault(part, part),
        sys.intern(stored["check"]),
        state,
        _value(stored["value"]),
        _value(stored["expected"]),
        sys.intern(stored["unit"]),
        _word(stored["fidelity"], FIDELITIES),
        sys.intern(stored.get("origin", "")),
        sys.intern(stored.get("evidence", "")),
        sys.intern(stored.get("remedy", "")),
        tuple(map(str, stored.get("hosts", ()))),
        bool(stored.get("required", True)),
    )


def _coverage(stored: dict[str, Any]) -> Coverage:
    return Coverage(
        str(stored["check"]),
        int(stored["pass"]),
        int(stored["warn"]),
        int(stored["fail"]),
        int(stored["not_checked"]),
        int(stored["alike"]),
        int(stored["missing"]),
        str(stored.get("reason", "")),
        str(stored.get("remedy", "")),
    )
