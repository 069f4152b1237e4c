"""What a table and a number have in common."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from ..model import Case
from .readings import Readings
from .request import NumberRequest, TableRequest

Asked = TypeVar("Asked", TableRequest, NumberRequest)


@dataclass
class ReadItem(Generic[Asked]):
    request: Asked
    readings: Readings
    warnings: list[str]

    @property
    def name(self) -> str:
        return self.request.name

    @property
    def cases(self) -> list[Case]:
        return self.readings.cases
