"""The inputs are made up, in the layouts that NVSHMEM's perftest prints."""

import pytest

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
        (r["benchmark"], r["params"]["scope"], r["params"]["size"]): r["values"]["completion_mean"]
        for r in imported(text)
    }
    assert found == {
        ("nvshmem/put_latency", "thread", 4): pytest.approx(11.5e-6),
        ("nvshmem/put_latency", "thread", 1024): pytest.approx(13.25e-6),
        ("nvshmem/put_latency", "warp", 4): pytest.approx(12e-6),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE[: TABLE.index("3.25")], "no line end"),
        (TABLE.replace("11.500000", ""), "line 4: the row is cut short"),
        (TABLE.replace("(us)", "(ms)"), "latency in us"),
        (MARKED.replace("-us", "-ms"), "not in us"),
        (BOXED.replace(" us", " ms"), "not in us"),
        (BOXED[: BOXED.index("3.25")], "line 8: the row is cut short"),
    ],
)
def test_damage_is_refused(imported, text, cause):
    assert cause in imported.refusal(text)
