"""A clone, built, installed, packaged and deleted. `scripts/test --only packages` runs it."""

import json
import os
import shutil

import pytest

from tests.docs.test_docs_tutorial import follow_tutorial
from tests.support.program import BRIEF, ROOT, call, manifest, records


@pytest.fixture(scope="module")
def prefixes(tmp_path_factory):
    """Where each of the three ways has put it."""
    work = tmp_path_factory.mktemp("install")
    clone = work / "clone"
    call("git", "clone", "--quiet", ROOT.as_uri(), clone)
    call(clone / "scripts/build", timeout=3600)
    follow_tutorial(clone)
    call("cmake", "--install", clone / "build", "--prefix", work / "first place")
    call("cpack", cwd=clone / "build", timeout=600)
    (archive,) = (clone / "build/packages").glob("*.tar.gz")
    (package,) = (clone / "build/packages").glob("*.deb")
    shutil.unpack_archive(archive, work / "archive")
    call("dpkg-deb", "--extract", package, work / "deb")
    depends = call("dpkg-deb", "--field", package, "Depends").stdout
    assert "libhwloc" in depends
    assert "python3-matplotlib" in depends
    assert "python3-jinja2" in depends
    shutil.rmtree(clone)
    return {
        "moved": (work / "first place").rename(work / "second place"),
        "archive": next((work / "archive").iterdir()),
        "deb": work / "deb/usr",
    }


@pytest.mark.parametrize("way", ["moved", "archive", "deb"])
def test_it_measures_judges_and_reports_from_anywhere(prefixes, tmp_path, way):
    def hetbench(*arguments):
        return call(prefixes[way] / "bin/hetbench", *arguments, cwd=tmp_path).stdout

    hetbench("run", "quick", "--repetitions=1", "--out=run")
    assert {record["build"] for record in records(tmp_path / "run")} != {"unknown"}
    verdicts = {
        claim["verdict"] for claim in json.loads(hetbench("claims", "run", "--json"))["claims"]
    }
    assert "reproduced" in verdicts
    reference = prefixes[way] / "share/hetbench/reference/quick"
    hetbench("report", reference, "run", "--out=report.html")
    assert "gicc/put" in (tmp_path / "report.html").read_text()


def test_another_project_uses_each_system_and_the_harness(prefixes, tmp_path):
    prefix = prefixes["moved"]
    shutil.copytree(prefix / "share/hetbench/examples", tmp_path / "examples")
    source, build = tmp_path / "examples/own_project", tmp_path / "build"
    call("cmake", "-GNinja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", build, "--parallel", os.cpu_count(), timeout=1200)
    for example in ("xstore", "bank", "serving", "halo_exchange"):
        assert call(build / example).stdout
    own = build / "own_benchmark"
    call(own, "run", "example/sort", *BRIEF, "--repetitions=2", "--out", tmp_path / "run")
    build_info = manifest(tmp_path / "run")["build"]
    assert (build_info["program"], build_info["commit"]) == ("own_benchmark", "unknown")
    assert "-O2" in build_info["library_flags"]
    assert "-O2" not in build_info["flags"]
    call(own, "report", tmp_path / "run", "--out", tmp_path / "report.html")
    assert "example/sort" in (tmp_path / "report.html").read_text()
