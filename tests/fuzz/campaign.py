"""Fuzzes each parser from good inputs. `scripts/test --only fuzz` runs it.

What it finds is left in the build's folder. Mend the cause, and make the input a test.
"""

import os
import re
import struct

import pytest

from tests.artifact.conftest import PAPER
from tests.support.program import BUILD, ROOT, call, shared_data

EVERY_KEY = b"""each.a = "host"
counters = ["gpu"]
claims = "reef"
quick = { n = 1, repetitions = 2 }
[suites.a]
until = "2%"
max_time = "1h"
command = [{ name = "a/b", run = ["x", "{n}"], set.n = "1..8", reader = "osu" }]
"""
SEEDS = {
    "values": [b"\x001,2k", b"\x0164..1MiB", b"\x02200ms,auto", b"\x0310Gb/s", b"\x071.5%"],
    "hosts": [b"node[01-03,7],a[1-2]b"],
    "ycsb": [
        b"recordcount=10\nreadproportion : 1\\\n.0\n# note\nrequestdistribution=\\u007aipfian"
    ],
    "keys": [struct.pack("<5Q", 4, 1, 1, 5, 9), struct.pack("<Q3I", 3, 1, 2, 3)],
    "disb": [b"{}"],
    "import": [
        b"benchmark,size,metric,value,unit\na/b,8,latency,1,us\n",
        b"#shmem_put_latency\nsize(B) scope latency (us)\n8 Thread 14.0\n",
        b"sep=;\nbenchmark;size;metric;value;unit\na/b;4.096;power;1.234,5;W\n",
        *(file.read_bytes() for file in sorted((ROOT / "tests/import/inputs").iterdir())),
        b"| shmem_put_latency | Warp |\n| size | latency us |\n| 8 | 14.0 |\n",
    ],
    "until": [b"w2%", b"w0.01 %", b"n100", b"t15min"],
    "reproduce": [re.sub(r"(?m)^latency = .*", "", PAPER).encode(), EVERY_KEY],
    "log": [b"", b"\x20\x00\x01\x04\x10\xff"],
}
REAL_FILES = {"ycsb": "ycsb", "disb": "disb", "import": "imports"}


@pytest.mark.parametrize("parser", SEEDS)
def test_no_input_does_harm(parser):
    folder = BUILD / "campaign" / parser
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[parser]):
        (corpus / f"seed{number}").write_bytes(seed)
    has_files = parser in REAL_FILES and "HETBENCH_TEST_DATA" in os.environ
    seconds = int(os.environ.get("HETBENCH_FUZZ_SECONDS", "30"))
    done = call(
        BUILD / "tests/fuzz/fuzz_parsers",
        *(f"-max_total_time={seconds}", "-max_len=4096", "-timeout=20", "-close_fd_mask=2"),
        *(corpus, *([shared_data(REAL_FILES[parser])] if has_files else [])),
        cwd=folder,
        env=os.environ | {"HETBENCH_FUZZ_PARSER": parser},
        timeout=seconds + 120,
        errors="replace",
    )
    assert "Done " in done.stderr
