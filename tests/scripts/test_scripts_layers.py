"""The check of the direction of includes, and of what public headers and examples include."""

import sys

import pytest

from tests.support.program import ROOT, call

DETAILS = {
    "plain.hpp": "<hetbench/error.hpp>",
    "outer.hpp": "<hetbench/detail/inner.hpp>",
    "inner.hpp": "<hetbench/rank.hpp>",
    "circle.hpp": "<hetbench/detail/circle.hpp>",
}
ONLY_PUBLIC = "a public header may include only"


@pytest.mark.parametrize(
    ("source", "header", "fault"),
    [
        ("systems/reef/a.cpp", '"runtime/log/b.hpp"', ""),
        ("systems/reef/a.cpp", '"systems/reef/b.hpp"', ""),
        ("tests/a.cpp", '"harness/b.hpp"', ""),
        ("systems/reef/a.cpp", '"systems/gicc/b.hpp"', "belongs in runtime/"),
        ("hardware/a.hpp", '"runtime/b.hpp"', "a.hpp:1: runtime/b.hpp: hardware/ may include only"),
        ("hardware/a.hpp", "<runtime/b.hpp>", "hardware/ may include only"),
        ("harness/a.cpp", '"tests/b.hpp"', "may include only"),
        ("core/a.cpp", '"../harness/b.hpp"', "may include only"),
        ("core/a.cpp", "<nlohmann/json.hpp>", ""),
        ("systems/reef/a.cpp", "<hetbench/reef.hpp>", ""),
        ("systems/reef/a.cpp", "<hetbench/serving.hpp>", ""),
        ("systems/reef/a.cpp", "<hetbench/gicc.hpp>", "belongs in runtime/"),
        ("systems/reef/a.cpp", "<hetbench/detail/gicc_steps.hpp>", "belongs in runtime/"),
        ("runtime/a.cpp", "<hetbench/rank.hpp>", "runtime/ may include only"),
        ("runtime/a.cpp", "<hetbench/detail/plain.hpp>", ""),
        ("runtime/a.cpp", "<hetbench/detail/circle.hpp>", ""),
        ("runtime/a.cpp", "<hetbench/detail/outer.hpp>", "runtime/ may include only"),
        ("include/hetbench/kv.hpp", "<hetbench/rank.hpp>", ""),
        ("include/hetbench/kv.hpp", "<fmt/format.h>", ""),
        ("include/hetbench/kv.hpp", "<string_view>", ""),
        ("include/hetbench/kv.hpp", "<hetbench/xstore.hpp>", "workloads/ may include only"),
        ("include/hetbench/drtm.hpp", "<hetbench/xstore.hpp>", "belongs in runtime/"),
        ("include/hetbench/kv.hpp", '"core/b.hpp"', ONLY_PUBLIC),
        ("include/hetbench/kv.hpp", "<core/b.hpp>", ONLY_PUBLIC),
        ("include/hetbench/kv.hpp", "<hetbench/../../core/b.hpp>", ONLY_PUBLIC),
        ("include/hetbench/kv.hpp", "<nlohmann/json.hpp>", ONLY_PUBLIC),
        ("include/hetbench/detail/a.hpp", '"core/b.hpp"', ONLY_PUBLIC),
        ("include/hetbench/new.hpp", "<vector>", "needs a layer"),
        ("examples/a.cpp", "<hetbench/xstore.hpp>", ""),
        ("examples/a.cpp", "<hiredis/hiredis.h>", ""),
        ("examples/a.cpp", '"a.hpp"', ""),
        ("examples/a.cpp", '"core/b.hpp"', "an example may include only"),
        ("examples/a.cpp", "<hetbench/detail/plain.hpp>", "an example may include only"),
    ],
)
def test_includes_point_one_way(tmp_path, source, header, fault):
    files = {f"include/hetbench/detail/{name}": included for name, included in DETAILS.items()}
    for name, included in (files | {source: header}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#include {included}\n")
    script = ROOT / "scripts/lib/check_layers.py"
    done = call(sys.executable, script, "--", source, cwd=tmp_path, status=1 if fault else 0)
    assert fault in done.stderr
