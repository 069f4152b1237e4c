"""Puts the first screen together: five questions, each with a short answer."""

from typing import NamedTuple

from ...model import Results
from .ceiling_table import CeilingsView, ceilings_view
from .ceilings import find_ceilings
from .concerns import ConcernsView, concerns_view
from .hardware import hardware_rows
from .next_steps import Step, suggested_steps
from .verdicts import DecidedClaims, decided_claims


class Overview(NamedTuple):
    runs: list[str]
    hardware: list[tuple[str, list[str]]]
    ceilings: CeilingsView
    concerns: ConcernsView
    claims: DecidedClaims
    steps: list[Step]


def overview_of(results: Results) -> Overview:
    ceilings = {run: find_ceilings(results, run) for run in results.runs}
    return Overview(
        [run.name for run in results.runs],
        hardware_rows(results.runs),
        ceilings_view(results, ceilings),
        concerns_view(results),
        decided_claims(results),
        suggested_steps(results, ceilings),
    )
