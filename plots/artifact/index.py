"""The files that say what a directory of `reproduce`, or an unpacked archive, holds."""

import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import InputError, reading

REPRODUCTION = "reproduction.json"
PROVENANCE = "provenance.json"
SOURCE = "source"


@dataclass
class Reproduction:
    directory: Path
    file: str  # This and `sources` are relative to the folder SOURCE.
    sources: list[str]
    runs: dict[str, str]  # Each name's place within the directory.
    ready: list[str]  # These figures, tables and numbers have all their cases.
    quick: bool


def read_reproduction(directory: Path) -> Reproduction:
    path = directory / REPRODUCTION
    with reading(path, "run `hetbench reproduce` into a new directory"):
        index = json.loads(path.read_bytes())
        return Reproduction(
            directory,
            inner_path(index["file"]),
            [inner_path(name) for name in index["sources"]],
            {name: inner_path(place) for name, place in index["runs"].items()},
            [str(name) for name in index["ready"]],
            bool(index["quick"]),
        )


def read_parts(directory: Path) -> list[Path]:
    """The runs and directories of `reproduce` in an unpacked archive."""
    path = directory / PROVENANCE
    with reading(path, "unpack the archive again"):
        return [directory / inner_path(part) for part in json.loads(path.read_bytes())["parts"]]


def inner_path(written: str) -> str:
    """An index may be a stranger's, and must not lead out of its directory."""
    path = PurePosixPath(written)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in written:
        raise InputError(f"{written!r} leads out of the results; restore the file that names it")
    return str(path)
