"""Real output of each tool."""

import pytest

from tests.support.program import hetbench


def test_perftest_text_and_invalid_json_agree_and_count_once(imported, samples):
    for name in ("ib_read_bw", "ib_write_bw_gbits", "ib_write_lat", "ib_atomic_lat"):
        text, json = (samples / f"perftest-softroce/{name}.{kind}" for kind in ("txt", "json"))
        (first,), (second,) = imported(text), imported(json)
        assert (first["params"], first["values"]) == (second["params"], second["values"])
        assert (first["fidelity"], first["checks"]) == ("software", {})
        assert len(imported(json, text)) == 1


def test_perftest_counts_the_client_and_not_its_server(imported, samples):
    ends = [samples / f"perftest-softroce/ib_write_lat{end}.txt" for end in (".server", "")]
    (record,) = imported(*ends)
    assert record["values"]["one_way_p50"] == pytest.approx(47.23e-6)
    (record,) = imported(samples / "perftest/write_bw_8M_client_and_server.txt")
    assert record["values"]["bandwidth"] == pytest.approx(24056.72 * 2**20)
    assert record["fidelity"] == "hardware"
    assert any("never reached the cable" in note for note in record["notes"])


def test_a_perftest_sweep_with_zeros_and_a_glued_warning(imported, samples):
    stored = imported(samples / "perftest-softroce/ib_read_bw_all.txt")
    by_size = {record["params"]["size"]: record for record in stored}
    assert list(by_size) == [2**power for power in range(1, 24)]
    assert [size for size, record in by_size.items() if record["status"] != "ok"] == [16]
    assert by_size[2]["values"]["bandwidth"] == pytest.approx(2 * 1704)
    assert by_size[8]["values"]["throughput"] == pytest.approx(2537)


def test_perftest_modes_are_not_pooled(imported, samples):
    modes = ("", "_ud", "_events")
    stored = imported(*(samples / f"perftest-softroce/ib_send_lat{mode}.txt" for mode in modes))
    assert [record["repetition"] for record in stored] == [0, 0, 0]
    both = imported(samples / "perftest/write_bw_bidirectional_sweep_gbits.txt")[-1]
    assert (both["params"]["direction"], both["fidelity"]) == ("both", "hardware")
    assert both["values"]["bandwidth"] == pytest.approx(204.59e9 / 8)


def test_osu(imported, samples):
    stored = imported(*sorted((samples / "osu").iterdir()))
    found = {(r["benchmark"], r["params"]["size"], r["repetition"]): r for r in stored}
    assert found["osu/bandwidth", 1, 0]["values"] == pytest.approx({"bandwidth": 7.53e6})
    assert found["osu/latency", 1, 0]["values"] == pytest.approx({"one_way_mean": 1.02e-6})
    assert ("osu/latency", 1, 1) in found
    assert stored[-1]["params"] == {"pairs": 4, "window_size": 64, "size": 8}
    assert stored[-1]["values"] == pytest.approx({"bandwidth": 252.65e6, "throughput": 31580641.88})


def test_nccl(imported, samples):
    old = imported(samples / "nccl/allreduce_old_error_column.txt")
    assert len(old) == 2 * 32
    assert (old[-1]["params"]["size"], old[-1]["params"]["in_place"]) == (2**33, True)
    expected = {"latency": 63959e-6, "bandwidth": 134.30e9, "bus_bandwidth": 235.03e9}
    assert old[-1]["values"] == pytest.approx(expected)
    assert (old[-1]["checks"], old[-1]["fidelity"]) == ({}, "hardware")
    new = imported(samples / "nccl/allreduce_wrong_column.txt")[0]
    assert (new["params"]["nodes"], new["fidelity"]) == (2, "software")
    assert new["values"]["latency"] == pytest.approx(2410e-6)
    assert "--set collective=" in imported.done.stderr


def test_nvbandwidth(imported, samples):
    for name, first, latency in (
        ("v0.6_gh200.txt", 369.36, 772.58),
        ("v0.5.json", 12.3964, 649.879),
    ):
        stored = [r for r in imported(samples / "nvbandwidth" / name) if r["status"] == "ok"]
        assert stored[0]["params"] == {"test": "host_to_device_memcpy_ce", "row": 0, "column": 0}
        assert stored[0]["values"] == pytest.approx({"bandwidth": first * 1e9})
        assert stored[-1]["values"] == pytest.approx({"latency": latency * 1e-9})


def test_google_benchmark(imported, samples):
    small, _, failed = imported(samples / "gbench/v1.7.1_repetitions_nan_error.json")
    assert (small["benchmark"], small["params"]) == ("gbench/Copy", {"arg0": 64})
    assert small["values"]["real_time"] == pytest.approx(6.6869113480216367e-9, rel=1e-9, abs=0)
    assert failed["status"] == "failed"
    assert "no RDMA device" in failed["reason"]
    old = imported(samples / "gbench/2018_gpu_memcpy_manual_time.json")
    assert {record["benchmark"] for record in old} == {"gbench/NUMA_Memcpy_PinnedToGPU"}
    assert {record["repetition"] for record in old} == {0}


@pytest.mark.parametrize(
    ("name", "end"),
    [
        ("perftest-softroce/ib_read_bw_all.txt", "0.000422\n"),
        ("perftest-softroce/ib_read_bw.json", "0.0004"),
        ("osu/bw_v5.6.2_ib.txt", "120.9"),
        ("nccl/allreduce_wrong_column.txt", "N/A\n"),
        ("nvbandwidth/v0.6_gh200.txt", "176.9"),
        ("nvbandwidth/v0.5.json", "Waived"),
        ("gbench/v1.7.1_repetitions_nan_error.json", "NaN"),
    ],
)
def test_a_cut_file_is_refused_and_a_windows_copy_is_not(imported, samples, name, end):
    text = (samples / name).read_text()
    assert "cut short" in imported.refusal(samples / name, text[: text.index(end) + len(end)])
    copy = imported("\ufeff" + text.replace("\n", "\r\n"))
    assert [r["values"] for r in copy] == [r["values"] for r in imported(samples / name)]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("perftest-softroce/error_no_server.txt", "Couldn't connect"),
        ("perftest-softroce/ib_atomic_lat.server.txt", "client's output"),
    ],
)
def test_files_without_results(imported, samples, name, message):
    assert message in imported.refusal(samples / name)


def test_an_import_is_drawn_like_any_run(imported, samples, tmp_path):
    imported(samples / "osu/bw_v5.6.2_ib.txt", samples / "perftest-softroce/ib_read_bw_all.txt")
    hetbench("report", imported.run, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<figure") >= 2
    assert "measured and checked" not in page
