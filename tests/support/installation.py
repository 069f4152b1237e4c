"""Installs the build, and builds other CMake projects against the installation."""

import os
import re

from tests.support.program import BUILD, call


def install_and_move(folder):
    """Returns the prefix of an installation that is no longer where it was installed."""
    call("cmake", "--install", BUILD, "--prefix", folder / "first place")
    return (folder / "first place").rename(folder / "second place")


def build_against(prefix, source, build):
    """Builds with the libraries' own compiler, and without optimizing, which is quicker."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    compiler = re.search(r"^CMAKE_CXX_COMPILER:\w+=(.*)", cache, re.MULTILINE)[1]
    call(
        *("cmake", "-GNinja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"),
        *(f"-DCMAKE_CXX_COMPILER={compiler}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"),
    )
    call("cmake", "--build", build, "--parallel", jobs(), timeout=1200)


def jobs():
    return int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(os.sched_getaffinity(0))))
