"""Fills the templates, which hold all of the report's markup and escape whatever they are given."""

import base64
import hashlib
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..units import counted, listed
from . import sections


def fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    # This loader also reads from the zip file that the program carries.
    loader = PackageLoader(__name__.rpartition(".")[0])
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "counted": counted,
        "listed": listed,
        "grouped_digits": "{:,}".format,
        "utc": _utc,
    }
    # These two files are the only text that enters the page unescaped.
    style, script = (loader.get_source(environment, f"report.{e}")[0] for e in ("css", "js"))
    environment.globals |= {
        "sections": sections,
        "style": Markup(style),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment


def _utc(stored: str) -> str:
    return stored.replace("T", " ").replace("Z", " UTC")
