"""What goes wrong, and how the user hears of it."""

import difflib
import os
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .units import listed

_USUAL_COLUMNS = 120


class InputError(Exception):
    """Bad usage or input. The message gives cause and remedy."""


class WriteError(Exception):
    """An output could not be written. The message gives cause and remedy."""


class IncompleteError(Exception):
    """Some outputs were written, and the others could not be drawn."""


def unknown(noun: str, name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    remedy = f"did you mean {close[0]!r}?" if close else f"choose from {listed(names, 40)}"
    return InputError(f"there is no {noun} {name!r}; {remedy}")


def tell(message: str) -> None:
    """It is fitted to a terminal, and stays one line in a log, which is searched by lines."""
    text = f"hetbench: {message}"
    if sys.stderr.isatty():
        columns = os.environ.get("COLUMNS", "")
        own = os.get_terminal_size(sys.stderr.fileno()).columns
        width = (int(columns) if columns.isdecimal() else 0) or own or _USUAL_COLUMNS
        text = textwrap.fill(
            text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
    print(text, file=sys.stderr)


@contextmanager
def within(place: object) -> Iterator[None]:
    """Says where in the user's file an error lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


@contextmanager
def reading(place: object, remedy: str = "restore the file, or measure again") -> Iterator[None]:
    """Blames `place` for JSON that is unreadable or has the wrong shape."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {place}: {error.strerror}; {remedy}") from error
    except KeyError as error:
        raise InputError(f"{place} is damaged (it lacks {error}); {remedy}") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = getattr(error, "msg", error)  # JSON's own position would name a second line.
        raise InputError(f"{place} is damaged ({cause}); {remedy}") from error
