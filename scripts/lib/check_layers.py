"""Checks that includes point one way, and that users need only the public headers.

A file may include from its own layer and those before it, and no system includes another. A public
header counts as part of the folder that implements it. Public headers and examples include nothing
of ours that is not installed.

usage: check_layers.py -- FILE...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ("core", "hardware", "runtime", "sdk", "workloads", "systems", "microbench", "harness")
PUBLIC = Path("include/hetbench")
DETAIL = PUBLIC / "detail"

_HEADERS_OF = {
    "core": "breakdown clock error histogram units",
    "hardware": "fabric gpu kernel pmem",
    "runtime": "durable group inference log rpc serving task",
    "sdk": "benchmark parameter rank setup",
    "workloads": "kv txn ycsb",
    "systems/drtm": "drtm",
    "systems/gicc": "gicc gicc_kernel",
    "systems/octopus": "octopus",
    "systems/reef": "reef",
    "systems/xstore": "xstore",
    "harness": "command_line",
}
FOLDER_OF = {name: Path(folder) for folder, names in _HEADERS_OF.items() for name in names.split()}

# The standard library, fmt, and what the compilers of kernels bring with them.
_EVERY_USER_HAS = re.compile(r"\w+|fmt/.*|\w+intrin\.h|hip/.*|cuda.*")


def includes_of(file: Path) -> Iterator[tuple[int, str, bool]]:
    """Yields the line number and the name of each include, and whether it is in quotes."""
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if found := re.match(r'\s*#\s*include\s*(["<])([^">]+)', line):
            yield number, found[2], found[1] == '"'


def path_of(name: str, quoted: bool) -> Path | None:
    """Returns the file of ours that an include names, or None for a library's or a neighbour."""
    parts = Path(name).parts
    if parts[0] == PUBLIC.name:
        return PUBLIC.parent / name
    return Path(name) if len(parts) > 1 and (quoted or parts[0] in (*LAYERS, "tests")) else None


def folder_of(file: Path) -> Path | None:
    """Returns the folder whose rules a file follows.

    A header of detail/ has one only if it is named after a public header, as gicc_steps.hpp is.
    """
    if file.is_relative_to(DETAIL):
        return FOLDER_OF.get(re.split(r"[_.]", file.relative_to(DETAIL).parts[0])[0])
    return FOLDER_OF.get(file.stem) if file.is_relative_to(PUBLIC) else file.parent


def folders_reached(header: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yields the header's folder. One that has none stands for all that it includes."""
    if folder := folder_of(header):
        yield folder
    elif header.is_file() and header not in seen:
        for _, name, quoted in includes_of(header):
            if included := path_of(name, quoted):
                yield from folders_reached(included, seen | {header})


def fault_of_direction(source: tuple[str, ...], header: tuple[str, ...]) -> str:
    if not source or source[0] not in LAYERS:
        return ""
    if header[0] not in LAYERS[: LAYERS.index(source[0]) + 1]:
        return f"{source[0]}/ may include only from itself and the layers before it"
    if source[0] == header[0] == "systems" and source[1:2] != header[1:2]:
        return "what two systems share belongs in runtime/"
    return ""


def fault_of(file: Path, name: str, quoted: bool) -> str:
    header = path_of(name, quoted)
    if file.is_relative_to(PUBLIC):
        installed = header.is_relative_to(PUBLIC) if header else _EVERY_USER_HAS.fullmatch(name)
        if quoted or not installed or ".." in name:
            return "a public header may include only <hetbench/...>, fmt and the standard library"
    if header and file.is_relative_to("examples") and header.parent != PUBLIC:
        return "an example may include only <hetbench/NAME.hpp>, and the files beside it"
    if header and (folder := folder_of(file)):
        for reached in folders_reached(header):
            if fault := fault_of_direction(folder.parts, reached.parts):
                return fault
    return ""


def faults_in(file: Path) -> Iterator[str]:
    if file.parent == PUBLIC and file.stem not in FOLDER_OF:
        yield f"{file}: a public header needs a layer; add it to the table in {Path(__file__).name}"
    for number, name, quoted in includes_of(file):
        if fault := fault_of(file, name, quoted):
            yield f"{file}:{number}: {name}: {fault}"


def main(files: list[str]) -> int:
    faults = [fault for file in files for fault in faults_in(Path(file))]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[2:]))
