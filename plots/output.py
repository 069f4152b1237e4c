"""Writes files whole or not at all."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from .errors import WriteError


def file_stem(name: str, taken: set[str]) -> str:
    """A name that is safe in a path and in LaTeX, and is added to `taken`, where it was not."""
    stem = base = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:160] or "figure"
    copy = 1
    while stem in taken:
        copy += 1
        stem = f"{base}-{copy}"
    taken.add(stem)
    return stem


def write_file(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".hetbench-{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # A network file system may report a full disk only here.
        temporary.replace(path)
    except OSError as error:
        raise WriteError(
            f"cannot write {path}: {error.strerror}; make room there or choose another --out"
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def deliver(path: Path, content: bytes) -> None:
    """Writes the file, and prints its name."""
    write_file(path, content)
    try:
        # Unbuffered, so that a reader that has gone is met here and not again at exit.
        os.write(sys.stdout.fileno(), os.fsencode(path) + b"\n")
    except BrokenPipeError:
        pass  # As after `| head`. The files are still wanted.
    except OSError as error:
        raise WriteError(f"cannot print to standard output: {error.strerror}") from error
