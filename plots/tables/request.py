"""What [[table]] and [[number]] ask for, checked as far as is possible without the runs."""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import Any, Generic, NamedTuple, TypeVar

from ..errors import InputError, unknown, within
from ..paper.keys import Keys
from ..paper.request import FOOTNOTES, PanelRequest, merged, read_panel
from ..styles import DEFAULT_VENUE, DEFAULT_WIDTH, VENUES, WIDTHS

_CASE_KEYS = ("benchmark", "where", "baseline", "invert", "mixed_fidelity", "labels")
# These are taken from the top of the file. Its other keys are for figures alone.
TABLE_DEFAULTS = (*_CASE_KEYS, "style", "width", "footnote")
NUMBER_DEFAULTS = _CASE_KEYS
_TABLE_KEYS = (
    *("name", "rows", "columns", "value", "absolute", "unit", "decimals", "intervals"),
    *("best", "better", "headings", *TABLE_DEFAULTS),
)
_NUMBER_KEYS = (
    *("name", "like", "value", "over", "take", "percent", "unit", "decimals", "bare"),
    *NUMBER_DEFAULTS,
)
_TAKES_OF_SEVERAL = ("min", "max", "range", "mean", "geomean", "argmin", "argmax")
_TAKES_OF_ONE = ("median", "interval")
_LONGEST_MACRO = 100
MAX_DECIMALS = 9

Setting = TypeVar("Setting")


class ByMetric(Generic[Setting]):
    """A key that is written once for all metrics, or as a table with a value for each."""

    def __init__(self, for_all: Setting | None, own: dict[str, Setting]) -> None:
        self.for_all, self.own = for_all, own

    def of(self, metric: str) -> Setting | None:
        return self.own.get(metric, self.for_all)


class TableRequest(NamedTuple):
    name: str
    cases: PanelRequest  # It chooses the cases and baselines as for a panel, with `value` as y.
    rows: list[str]
    columns: list[str]
    absolute: list[str]  # The metrics that are not divided by the baseline.
    unit: ByMetric[str]
    decimals: ByMetric[int]
    better: ByMetric[str]
    intervals: bool
    best: list[str] | None  # The parameters that compete. None leaves the choice to the table.
    insists_on_best: bool
    headings: dict[str, str]
    style: str
    width: str
    footnote: str


class NumberRequest(NamedTuple):
    name: str
    cases: PanelRequest
    over: list[str]
    take: str
    percent: str
    unit: str | None
    decimals: int | None
    bare: bool


def read_table(top: Keys, table: dict[str, Any]) -> TableRequest:
    keys = Keys(merged(_defaults(top, TABLE_DEFAULTS), Keys(table, _TABLE_KEYS)))
    if not keys.text("name"):
        raise InputError('it has no name; add name = "...", which names its files')
    cases, rows, columns = _cases(keys), keys.names("rows"), keys.names("columns")
    if not rows:
        raise InputError('it has no rows; add a parameter, as in rows = "size" or rows = "run"')
    for name in rows:
        if name in columns:
            raise InputError(f"{name} is in both rows and columns; remove it from one")
    if keys.names("absolute") and not cases.baseline:
        raise InputError("absolute spares metrics the baseline, and there is none; remove it")
    if table.get("mixed_fidelity") and not cases.baseline:
        raise InputError("mixed_fidelity permits a ratio, and there is no baseline; remove it")
    headings = keys.subtable("headings")
    with within("headings"):
        words = {name: headings.text(name) for name in headings.table}
    return TableRequest(
        name=keys.text("name"),
        cases=cases,
        rows=rows,
        columns=columns,
        absolute=keys.names("absolute"),
        unit=_by_metric(keys, "unit", Keys.text),
        decimals=_by_metric(keys, "decimals", _decimals),
        better=_by_metric(keys, "better", _direction),
        intervals=keys.flag("intervals"),
        best=_best(keys),
        insists_on_best=bool(keys.table.get("best")),
        headings=words,
        style=keys.choice("style", VENUES, DEFAULT_VENUE),
        width=keys.choice("width", WIDTHS, DEFAULT_WIDTH),
        footnote=keys.choice("footnote", FOOTNOTES, "full"),
    )


def read_number(top: Keys, table: dict[str, Any]) -> NumberRequest:
    keys = _number_keys(top, Keys(table, _NUMBER_KEYS))
    request = NumberRequest(
        name=_macro_name(keys.text("name")),
        cases=_cases(keys),
        over=keys.names("over"),
        take=keys.choice("take", (*_TAKES_OF_ONE, *_TAKES_OF_SEVERAL), "median"),
        percent=keys.choice("percent", ("more", "less"), ""),
        unit=keys.text("unit") if "unit" in keys.table else None,
        decimals=_decimals(keys, "decimals") if "decimals" in keys.table else None,
        bare=keys.flag("bare"),
    )
    if request.over and request.take in _TAKES_OF_ONE:
        raise InputError(f"over gives several values; set take to {', '.join(_TAKES_OF_SEVERAL)}")
    if not request.over and request.take in _TAKES_OF_SEVERAL:
        raise InputError(f'a {request.take} needs what it is over; add it, as in over = "size"')
    if table.get("mixed_fidelity") and not (request.cases.baseline or request.over):
        raise InputError("mixed_fidelity is for a baseline or over, and there is none; remove it")
    if request.percent and not request.cases.baseline:
        raise InputError("percent compares with a baseline, and there is none; add one")
    if request.percent and request.unit is not None:
        raise InputError("percent has its own unit; remove unit")
    if request.take == "mean" and request.cases.baseline:
        raise InputError('a mean of ratios depends on which side divides; set take = "geomean"')
    if request.take.startswith("arg"):
        for key in ("unit", "decimals", "bare"):
            if key in table:
                raise InputError(f"{request.take} gives a label, and not a number; remove {key}")
    return request


def _defaults(keys: Keys, inherited: tuple[str, ...]) -> dict[str, Any]:
    return merged({}, Keys({key: value for key, value in keys.table.items() if key in inherited}))


def _number_keys(top: Keys, own: Keys) -> Keys:
    """With `like`, a number starts from the cases of a table, so that the two cannot disagree."""
    models = {table.get("name"): Keys(table) for table in top.tables("table", "table")}
    earlier = takewhile(lambda table: table is not own.table, top.tables("number", "number"))
    models |= {table.get("name"): Keys(table) for table in earlier}
    chain = [own]
    while "like" in chain[0].table:
        name = chain[0].text("like")
        if not models:
            raise InputError(
                "like names a table or an earlier number, and there is none; remove it"
            )
        if name not in models:
            raise unknown("table or earlier number called", name, map(str, models))
        chain.insert(0, models.pop(name))
    settings = _defaults(top, NUMBER_DEFAULTS)
    for model in chain[:-1]:
        settings = merged(settings, Keys(_defaults(model, (*NUMBER_DEFAULTS, "value"))))
    value = own.names("value") or Keys(settings).names("value")
    divides_anew = any("baseline" in keys.table for keys in chain[1:])
    if set(value) & set(chain[0].names("absolute")) and not divides_anew:
        settings |= {"baseline": {}, "invert": False}
    return Keys(merged(settings, own))


def _cases(keys: Keys) -> PanelRequest:
    chosen = {key: value for key, value in keys.table.items() if key in _CASE_KEYS}
    cases = read_panel(Keys(chosen), "")._replace(y=keys.names("value"))
    if "metric" in cases.where:
        raise InputError("where cannot choose the metric here; name it in value")
    return cases


def _by_metric(keys: Keys, key: str, read: Callable[[Keys, str], Setting]) -> ByMetric[Setting]:
    if not isinstance(keys.table.get(key, {}), dict):
        return ByMetric(read(keys, key), {})
    own = keys.subtable(key)
    with within(key):
        return ByMetric(None, {metric: read(own, metric) for metric in own.table})


def _decimals(keys: Keys, key: str) -> int:
    count = keys.number(key, 0, MAX_DECIMALS) or 0
    if count % 1:
        raise InputError(f"{key} is {count}; make it a whole number")
    return int(count)


def _direction(keys: Keys, key: str) -> str:
    return keys.choice(key, ("lower", "higher", "neither"), "")


def _best(keys: Keys) -> list[str] | None:
    if isinstance(wanted := keys.table.get("best", True), bool):
        return None if wanted else []
    return keys.names("best")


def _macro_name(name: str) -> str:
    if not name:
        raise InputError('it has no name; add name = "...", which names its macro')
    if not re.fullmatch(f"[A-Za-z]{{1,{_LONGEST_MACRO}}}", name):
        raise InputError(
            f"a LaTeX macro's name is up to {_LONGEST_MACRO} letters from A to Z, and nothing "
            'else; write it as in "tailLatency"'
        )
    if name.startswith("end") or name == "relax":
        raise InputError("LaTeX keeps that name for itself; choose one that starts otherwise")
    return name
