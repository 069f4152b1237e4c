"""Chooses the files of an archive, and takes out of them what only concerns their owner."""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ..errors import InputError, reading
from ..load import Json, load_results
from .index import REPRODUCTION, SOURCE, Reproduction, inner_path, read_reproduction

# Whatever else lies in a run's directory is the user's, and stays out.
_RUN_FILES = (
    *("superseded.jsonl", "findings.json", "outliers.json", "claims.json"),
    *("verdict.json", "observations.json"),
)


@dataclass
class PackedRun:
    place: str  # Within the archive.
    manifest: Json
    statuses: dict[str, int]
    fidelities: list[str]
    fingerprints: dict[str, list[str]]  # Of each input and program, as the records have them.


@dataclass
class Contents:
    logs: bool
    locks: ExitStack
    files: dict[str, bytes] = field(default_factory=dict)
    runs: list[PackedRun] = field(default_factory=list)
    reproductions: dict[str, Reproduction] = field(default_factory=dict)

    def add(self, directory: Path, place: str) -> None:
        if not (directory / REPRODUCTION).exists():
            self._add_run(directory, "", place)
            return
        self._lock(directory, ".lock")
        self._copy(directory, REPRODUCTION, place)
        reproduction = self.reproductions[place] = read_reproduction(directory)
        if not reproduction.runs:
            raise InputError(f"{directory} holds no run yet; let `hetbench reproduce` finish")
        for name in dict.fromkeys([reproduction.file, *reproduction.sources]):
            self._copy(directory, f"{SOURCE}/{name}", place)
        for name in ("claims.json", "claims.txt"):
            self._copy(directory, name, place, required=False)
        for run in dict.fromkeys(reproduction.runs.values()):
            self._add_run(directory, f"{run}/", place)

    def _add_run(self, root: Path, prefix: str, place: str) -> None:
        """The run lies at `prefix` within `root`, from where no link is followed."""
        self._lock(root, f"{prefix}.lock")
        for name in ("run.json", "records.jsonl", *_RUN_FILES):
            _unlinked(root, prefix + name)
        run = load_results([root / prefix]).runs[0]  # What cannot be drawn is not packed.
        self._copy(root, f"{prefix}records.jsonl", place)
        for name in _RUN_FILES:
            self._copy(root, prefix + name, place, required=False)
        inner = f"{place}/{prefix}"
        with reading(root / prefix):
            manifest = json.loads(without_home(_read(root, f"{prefix}run.json")))
            _forget_directories(manifest)
            self.files[f"{inner}run.json"] = json.dumps(manifest, indent=1).encode() + b"\n"
            for name, text in manifest["plan"].get("suites", {}).items():
                self.files[f"{inner}suites/{inner_path(name)}"] = text.encode()
            packed = PackedRun(inner.rstrip("/"), manifest, dict(run.statuses), [], {})
            for log in _survey(packed, self.files[f"{inner}records.jsonl"], run.records):
                if self.logs and PurePosixPath(log).parent.name == "logs":
                    self._copy(root, prefix + inner_path(log), place, required=False)
        self.runs.append(packed)

    def _copy(self, root: Path, name: str, place: str, required: bool = True) -> None:
        if required or _unlinked(root, name).exists():
            self.files[f"{place}/{name}"] = without_home(_read(root, name))

    def _lock(self, root: Path, name: str) -> None:
        """Keeps `hetbench run` out until the archive is written."""
        path = _unlinked(root, name)
        if not path.is_file():
            return
        with reading(path):
            lock = self.locks.enter_context(path.open("rb"))
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise InputError(f"hetbench is writing to {path.parent}; let it finish") from error


def _unlinked(root: Path, name: str) -> Path:
    path = root
    for part in PurePosixPath(name).parts:
        path /= part
        if path.is_symlink():
            raise InputError(f"{path} is a link, which is not followed; put a copy in its place")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file; restore it, or remove it")
    return path


def _read(root: Path, name: str) -> bytes:
    with reading(root / name):
        return _unlinked(root, name).read_bytes()


def without_home(content: bytes) -> bytes:
    """A path in the home directory names its owner. All files change alike, so cases match."""
    home = os.fsencode(os.path.expanduser("~").rstrip("/"))  # noqa: PTH111 (Path's may raise)
    if not home.startswith(b"/"):
        return content
    # In JSON a line may begin after an escape such as \n.
    begins = rb"(?:(?<![\w./~-])|(?<=\\[nrt]))"
    return re.sub(begins + re.escape(home) + rb"(?![\w.-])", b"~", content)


def _forget_directories(manifest: Json) -> None:
    """These say where things lay on the owner's machine, which no reader needs."""
    for invocation in [manifest, *manifest["resumes"]]:
        invocation.pop("directory", None)
        invocation["command"][:1] = map(_base_name, invocation["command"][:1])
        if "cluster_file" in invocation:
            invocation["cluster_file"] = _base_name(invocation["cluster_file"])
    for command in manifest["plan"].get("commands", {}).values():
        command.update(file=_base_name(command["file"]), folder=".")


def _base_name(path: str) -> str:
    return PurePosixPath(path).name


def _survey(run: PackedRun, records: bytes, count: int) -> Iterator[str]:
    """Notes the records' fidelities and fingerprints in `run`, and yields the logs they name."""
    fidelities = set()
    fingerprints = set(run.manifest.get("inputs", {}).items())
    for line in records.split(b"\n")[:count]:
        record = json.loads(line)
        if record["status"] == "ok":
            fidelities.add(record["fidelity"])
        fingerprints.update(record.get("inputs", {}).items(), record.get("programs", {}).items())
        yield from (rank["log"] for rank in record.get("ranks", []) if "log" in rank)
    run.fidelities = sorted(fidelities)
    for name, fingerprint in sorted(fingerprints):
        run.fingerprints.setdefault(name, []).append(fingerprint)
