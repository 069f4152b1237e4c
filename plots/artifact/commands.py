"""The commands `pack` and `redraw`, and the one that `reproduce` calls for itself."""

import argparse
from collections.abc import Callable
from pathlib import Path

from .pack import pack
from .redraw import Command, redraw
from .rehearsal import rehearse


def declare_artifact_commands(add: Callable[..., argparse.ArgumentParser], run: Command) -> None:
    packing = add("pack", help="make an archive from which anyone can draw the results again")
    packing.add_argument("directories", nargs="+", type=Path, metavar="DIR")
    packing.add_argument("--out", required=True, type=Path, metavar="FILE.tar.gz")
    packing.add_argument("--logs", action="store_true", help="add what ranks and commands printed")
    packing.set_defaults(action=lambda o: pack(o.directories, o.out, o.logs))

    drawing = add("redraw", help="draw an unpacked archive, or a directory of `reproduce`")
    drawing.add_argument("directory", type=Path, metavar="DIR")
    drawing.add_argument("--out", required=True, type=Path, metavar="DIR")
    drawing.add_argument(
        "--only",
        type=lambda text: text.split(","),
        action="extend",
        default=[],
        metavar="NAME[,NAME]",
        help="only these figures, tables or numbers",
    )
    drawing.set_defaults(action=lambda o: redraw(o.directory, o.out, o.only, run))

    checking = add("rehearse")  # Without help, it is not listed.
    checking.add_argument("file", type=Path)
    checking.add_argument("stage", type=Path)
    checking.set_defaults(action=lambda o: rehearse(o.file, o.stage))
