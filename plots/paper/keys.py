"""A TOML table whose keys are checked as they are taken."""

import math
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError, unknown
from ..units import Value, is_number


def read_toml(path: Path) -> dict[str, Any]:
    # Not at the top, so that Python 3.10 without tomli still draws everything else.
    try:
        if sys.version_info >= (3, 11):
            import tomllib
        else:
            import tomli as tomllib
    except ModuleNotFoundError as error:
        raise InputError("Python 3.10 needs tomli to read it; install python3-tomli") from error
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{error.strerror}; name a figure file that can be read") from error
    except UnicodeDecodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'it is not TOML: {error}; mend that line, with text in straight quotes, as in "4KiB"'
        ) from error


class Keys:
    def __init__(self, table: dict[str, Any], known: Iterable[str] | None = None) -> None:
        self.table = table
        for key in table:
            if known is not None and key not in known:
                raise unknown("key", key, known)

    def text(self, key: str, default: str = "") -> str:
        return str(self._take(key, default, str, "text in quotes"))

    def choice(self, key: str, choices: Iterable[str], default: str) -> str:
        chosen = self.text(key, default)
        if key in self.table and chosen not in choices:
            raise unknown(key, chosen, choices)
        return chosen

    def flag(self, key: str) -> bool:
        return bool(self._take(key, False, bool, "true or false"))

    def optional_flag(self, key: str) -> bool | None:
        return self.flag(key) if key in self.table else None

    def number(self, key: str, low: float, high: float) -> float | None:
        value = self.table.get(key)
        if value is not None and not (is_number(value) and low <= value <= high):
            raise self._wrong(key, f"a number from {low:g} to {high:g}")
        return value

    def values(self, key: str) -> list[Value]:
        """One value stands for a list of one."""
        found = self.table.get(key, [])
        values = found if isinstance(found, list) else [found]
        if (key in self.table and not values) or not all(map(_is_value, values)):
            raise self._wrong(key, "a value or a list of one or more")
        return values

    def names(self, key: str) -> list[str]:
        values = self.values(key)
        if not all(isinstance(value, str) for value in values):
            raise self._wrong(key, "a name in quotes, or a list of them")
        return list(dict.fromkeys(map(str, values)))

    def subtable(self, key: str) -> "Keys":
        return Keys(self._take(key, {}, dict, "a table, as in { name = value }"))

    def tables(self, key: str, header: str) -> Sequence[dict[str, Any]]:
        found = self.table.get(key, [])
        if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
            raise InputError(f"{key} must be a list of tables; start each with [[{header}]]")
        return found

    def _take(self, key: str, default: object, kind: type, expected: str) -> Any:  # noqa: ANN401
        value = self.table.get(key, default)
        if not isinstance(value, kind):
            raise self._wrong(key, expected)
        return value

    def _wrong(self, key: str, expected: str) -> InputError:
        return InputError(f"{key} is {self.table[key]!r}; make it {expected}")


def _is_value(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, (str, int))
