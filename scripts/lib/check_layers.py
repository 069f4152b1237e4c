"""Fails if a file includes from a later layer, or from another system.

usage: check_layers.py -- FILE...
"""

import re
import sys
from pathlib import Path

LAYERS = ("core", "hardware", "runtime", "sdk", "workloads", "systems", "microbench", "harness")


def fault_of(source: tuple[str, ...], header: tuple[str, ...]) -> str:
    if source[0] not in LAYERS or len(header) == 1:
        return ""
    if header[0] not in LAYERS[: LAYERS.index(source[0]) + 1]:
        return f"{source[0]}/ may include only from itself and the layers before it"
    if source[0] == header[0] == "systems" and source[1] != header[1]:
        return "what two systems share belongs in runtime/"
    return ""


def main(files: list[str]) -> int:
    faults = [
        f"{file}:{number}: {found[1]}: {fault}"
        for file in map(Path, files)
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if (found := re.match(r'\s*#\s*include\s*"([^"]+)"', line))
        and (fault := fault_of(file.parts, Path(found[1]).parts))
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[2:]))
