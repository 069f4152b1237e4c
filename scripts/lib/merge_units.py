"""Joins a build's units into a few large ones, for clang-tidy.

It spends most of its time in library headers, once for each unit. So names in anonymous namespaces
must differ within a group, unless the named namespaces around them do.

usage: merge_units.py BUILD_DIRECTORY OUTPUT_DIRECTORY
"""

import json
import re
import shlex
import sys
from collections import defaultdict
from pathlib import Path

_GROUPS = {"core": "hardware", "runtime": "hardware", "sdk": "hardware", "workloads": "systems"}


def _flags(command: str) -> list[tuple[str, ...]]:
    words = shlex.split(command)
    return [
        (word, words[index + 1]) if word == "-isystem" else (word,)
        for index, word in enumerate(words)
        if word.startswith(("-D", "-I", "-isystem", "-std="))
    ]


def _has_main(file: Path) -> bool:
    text = file.read_text()
    if "/Unity/" in str(file):
        return any(_has_main(Path(part)) for part in re.findall(r'#include "(.*)"', text))
    return "\nint main(" in text


def _group_of(entry: dict[str, str]) -> str:
    made = entry["command"].partition(" -o ")[2].partition(" ")[0]
    # These define a library's own functions, which other tests declare or define too.
    if library := re.search(r"(instant_verbs|registration_log|\w+_stand_in)\.dir/", made):
        return library[1]
    layer = made.partition("/")[0]
    return _GROUPS.get(layer, layer)


def main(build: Path, out: Path) -> None:
    members: dict[str, list[dict[str, str]]] = defaultdict(list)
    merged = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # CMake writes these, and each defines the same name.
        if "/hetbench_stamps/" in entry["file"]:
            continue
        if _has_main(Path(entry["file"])):
            merged.append(entry)
        else:
            members[_group_of(entry)].append(entry)
    out.mkdir(parents=True, exist_ok=True)
    for group, entries in members.items():
        # Kernels are in no unity file, and must be defined before anything launches them.
        entries.sort(key=lambda entry: "/Unity/" in entry["file"])
        unit = out / f"{group}.cxx"
        unit.write_text("".join(f'#include "{entry["file"]}"\n' for entry in entries))
        flags = dict.fromkeys(flag for entry in entries for flag in _flags(entry["command"]))
        arguments = ["c++", *(word for flag in flags for word in flag), "-c", str(unit)]
        merged.append({"directory": str(build), "file": str(unit), "arguments": arguments})
    (out / "compile_commands.json").write_text(json.dumps(merged, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
