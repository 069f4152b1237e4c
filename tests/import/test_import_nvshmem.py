"""The inputs are made up, in the layouts that NVSHMEM's perftest prints."""

import pytest

from tests.support.logs import figures, made_up

TABLE = """\
mype: 0 mype_node: 0 device name: NVIDIA H100 bus id: 25
#shmem_put_latency
size(B)     scope     latency (us)
4           Thread    11.500000
1024        Thread    13.250000
#shmem_put_latency
size(B)     scope     latency (us)      stddev (us)       min (us)    max (us)    repetitions
4           Warp      12.000000         NA                12.000000   12.000000   1
#shmem_get_latency
size(B)     scope     latency (us)
4           Thread    99.000000
"""
MARKED = """\
shmem_put_latency
&&&& PERF shmem_put_latency___Thread___size__4___latency 11.500000 -us
&&&& PERF shmem_put_latency___Thread___size__1024___latency 13.250000 -us
&&&& PERF_STATS shmem_put_latency___Warp___size__4___latency -us mean=12.000000 stddev=NA
&&&& PERF shmem_get_latency___Thread___size__4___latency 99.000000 -us
"""
RULE = "+------------------------+----------------------+\n"
BOXED = RULE + "".join(
    f"| {left:22} | {right:20} |\n{RULE}"
    for left, right in [
        ("shmem_put_latency", "Thread"),
        ("size (Bytes)", "   latency us"),
        ("4", "11.500000"),
        ("1024", "13.250000"),
        ("shmem_put_latency", "Warp"),
        ("size (Bytes)", "   latency us"),
        ("4", "12.000000"),
        ("shmem_get_latency", "Thread"),
        ("size (Bytes)", "   latency us"),
        ("4", "99.000000"),
    ]
)


@pytest.mark.parametrize(
    "text",
    [TABLE, TABLE.replace(" (us)", "(us)"), MARKED, BOXED, "\ufeff" + TABLE.replace("\n", "\r\n")],
)
def test_each_layout_gives_the_same_records(imported, text):
    found = {
        (r["benchmark"], r["params"]["scope"], r["params"]["size"]): r["values"][
            "completion_mean" if "put" in r["benchmark"] else "latency_mean"
        ]
        for r in imported(text)
    }
    assert found == {
        ("nvshmem/put_latency", "thread", 4): pytest.approx(11.5e-6),
        ("nvshmem/put_latency", "thread", 1024): pytest.approx(13.25e-6),
        ("nvshmem/put_latency", "warp", 4): pytest.approx(12e-6),
        ("nvshmem/get_latency", "thread", 4): pytest.approx(99e-6),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE[: TABLE.index("3.25")], "no line end"),
        (
            TABLE[: TABLE.index("#shmem", 99)].replace("11.500000", ""),
            "line 4: the row is cut short",
        ),
        (TABLE.replace("(us)", "(W)"), "'W' is no unit of"),
        (MARKED.replace("-us", "-W"), "'W' is no unit of"),
        (BOXED.replace(" us", " W"), "'W' is no unit of"),
        (BOXED[: BOXED.index("3.25")], "line 8: the row is cut short"),
    ],
)
def test_damage_is_refused(imported, text, cause):
    assert cause in imported.refusal(text)


def test_bandwidth_and_message_rate_are_one_record(imported):
    assert figures(imported(made_up("nvshmem-bw.txt")), "bandwidth")[2**20] == pytest.approx(45e9)
    (record,) = imported(
        "#shmem_p_bw\nsize(B)  scope  BW (GB/sec)\n1024  None  0.500000\n"
        "#shmem_p_bw\nsize(B)  scope  msgrate (MMPS)\n1024  None  62.500000\n"
    )
    assert (record["benchmark"], record["params"]) == ("nvshmem/p_bw", {"size": 1024})
    assert record["values"] == pytest.approx({"bandwidth": 0.5e9, "throughput": 62.5e6})


def test_collectives_barriers_and_pairs(imported):
    reduction, barrier, first, second = imported(
        "#device_reduction\n"
        "size(B)  count  type  redop  scope  latency(us)  algbw(GB/s)  busbw(GB/s)\n"
        "32  8  int32  sum  t  16.000000  0.002  0.003\n"
        "#barrier_device\nsize(B)  scope  latency (us)\n256  block  4.000000\n"
        "\nshmem_put_bw_uni (GB/s)\n      size (B)  PE 0 -> PE 2  PE 1 -> PE 3\n"
        "          4096         20.00         10.00\n"
    )
    assert reduction["params"] == {"size": 32, "type": "int32", "redop": "sum", "scope": "t"}
    expected = {"latency_mean": 16e-6, "bandwidth": 2e6, "bus_bandwidth": 3e6}
    assert reduction["values"] == pytest.approx(expected)
    assert barrier["params"] == {"threads": 256, "scope": "block"}
    assert [(r["params"]["pair"], r["values"]["bandwidth"]) for r in (first, second)] == [
        (0, 20e9),
        (1, 10e9),
    ]


def test_runs_with_other_options_are_not_pooled(imported):
    options = "min_size: 4, number of ctas: {}, threads per cta: 256 stride: 1, dir: write\n"
    stored = imported(*(options.format(n) + made_up("nvshmem-bw.txt") for n in (4, 32)))
    assert [r["params"]["number_of_ctas"] for r in stored] == [4, 4, 32, 32]
