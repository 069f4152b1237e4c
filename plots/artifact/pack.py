"""Writes an archive whose bytes depend only on the results in it."""

import gzip
import hashlib
import io
import re
import sys
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib import resources
from pathlib import Path

from ..errors import InputError, WriteError, tell
from ..units import listed
from .contents import Contents
from .provenance import describe

if sys.version_info >= (3, 11):
    from importlib.resources.abc import Traversable
else:
    from importlib.abc import Traversable

ROOT = "hetbench-artifact"  # It is fixed, so that the archive's name does not change its bytes.
_PACKAGE_SUFFIXES = (".py", ".html", ".css", ".js", ".md")


def pack(directories: Sequence[Path], out: Path, logs: bool) -> None:
    if not out.name.endswith((".tar.gz", ".tgz")):
        raise InputError(f"{out} is not the name of an archive; give --out one like results.tar.gz")
    if out.exists() or out.is_symlink():
        raise InputError(f"{out} exists already; remove it, or choose another --out")
    places = _places(directories)
    with ExitStack() as locks:
        contents = Contents(logs, locks)
        for place, directory in places.items():
            contents.add(directory, place)
    package = resources.files(__name__.partition(".")[0])
    files = contents.files | describe(contents, list(places)) | dict(_sources(package, "plots"))
    files["SHA256SUMS"] = "".join(map(_checksum_line, sorted(files.items()))).encode()
    _write_archive(out, files)
    _say_what_it_shows(contents)
    if any(run.manifest["plan"].get("profile") for run in contents.runs):
        tell("the profiles are left out, since only this machine's programs can decode them")


def _places(directories: Sequence[Path]) -> dict[str, Path]:
    """Each goes by its own name, without the folders above it, and in an order of those names."""
    places: dict[str, Path] = {}
    for path, directory in sorted({d.resolve(): d for d in directories}.items()):
        stem = place = "results/" + (re.sub(r"[^\w.-]+", "-", path.name).strip(".-") or "run")
        copies = 1
        while place.lower() in map(str.lower, places):
            copies += 1
            place = f"{stem}-{copies}"
        places[place] = directory
    return dict(sorted(places.items()))


def _sources(folder: Traversable, place: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _sources(entry, f"{place}/{entry.name}")
        elif entry.name.endswith(_PACKAGE_SUFFIXES):
            yield f"{place}/{entry.name}", entry.read_bytes()


def _checksum_line(file: tuple[str, bytes]) -> str:
    name, content = file
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n"


def _write_archive(out: Path, files: dict[str, bytes]) -> None:
    """A member has no owner and no time, and neither has the gzip header."""
    packed = io.BytesIO()
    with (
        gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=packed, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        for name, content in sorted(files.items()):
            member = tarfile.TarInfo(f"{ROOT}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    created = False
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("xb") as file:
            created = True
            file.write(packed.getbuffer())
    except OSError as error:
        if created:
            out.unlink()
        raise WriteError(
            f"cannot write {out}: {error.strerror}; make room there or choose another --out"
        ) from error


def _say_what_it_shows(contents: Contents) -> None:
    manifests = [run.manifest for run in contents.runs]
    hosts = [str(probe.get("host")) for manifest in manifests for probe in manifest["hosts"]]
    shown = ["the command lines and suite files"]
    if hosts:
        shown.append(f"the names, hardware and addresses of the hosts ({listed(hosts, 5)})")
    if any(manifest["plan"].get("commands") for manifest in manifests):
        shown.append("the words and variables of each [[command]]")
    if contents.logs:
        shown.append("all that the ranks and commands printed")
    tell(f"besides the results, the archive shows {'; '.join(shown)}")
