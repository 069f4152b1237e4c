"""What goes wrong, and how the user hears of it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Bad usage or input. The message gives cause and remedy."""


class WriteError(Exception):
    """An output could not be written. The message gives cause and remedy."""


def tell(message: str) -> None:
    print(f"hetbench: {message}", file=sys.stderr)


@contextmanager
def reading(place: object, remedy: str = "restore the file, or measure again") -> Iterator[None]:
    """Blames `place` for JSON that is unreadable or has the wrong shape."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {place}: {error.strerror}; {remedy}") from error
    except KeyError as error:
        raise InputError(f"{place} is damaged (it lacks {error}); {remedy}") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        cause = getattr(error, "msg", error)  # JSON's own position would name a second line.
        raise InputError(f"{place} is damaged ({cause}); {remedy}") from error
