"""A host whose test failed is in the run, with the log's words."""

import pytest

from tests.support.logs import OSU, made_up, nccl_log, prefixed
from tests.support.program import hetbench

PERFTEST = made_up("perftest-host.txt")
GOOD = ["gpu0", "gpu1", "gpu2", "gpu4", "gpu5"]
DOWN = " Port number 1 state is Down\n Couldn't get context for the device\n"
RULE = "-" * 15


def under_pdsh(log):
    return "".join(prefixed(f"{host}: ", log) for host in GOOD)


def under_pssh(log):
    return "".join(f"[1] 10:00:00 [SUCCESS] {host}\n{log}" for host in GOOD)


def under_clush(log):
    return "".join(f"{RULE}\n{host}\n{RULE}\n{log}" for host in GOOD)


def nccl_start(host):
    return nccl_log([host] * 2).split("     1048576")[0]


NCCL_FLEET = [nccl_log([host] * 2) for host in GOOD]
NCCL_CRASH = nccl_start("gpu3") + "gpu3: Test NCCL failure common.cu:9 'unhandled cuda error'\n"
NO_SERVER = PERFTEST.split(" local address")[0] + "Couldn't connect to peer:18515\n"


def failures(stored):
    return [record for record in stored if record["status"] == "failed"]


def cases(stored, host):
    return sorted(repr(r["params"] | {"host": ""}) for r in stored if r["params"]["host"] == host)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([under_pdsh(PERFTEST) + prefixed("gpu3: ", DOWN)], "state is Down"),
        ([under_pdsh(OSU) + "pdsh@login: gpu3: ssh exited with exit code 255\n"], "code 255"),
        ([under_pdsh(OSU) + "clush: gpu3: exited with exit code 7\n"], "code 7"),
        ([under_pdsh(PERFTEST) + prefixed("gpu3: ", NO_SERVER)], "Couldn't connect"),
        ([under_pssh(OSU) + "[4] 10:00:00 [FAILURE] gpu3 Timed out\n"], "Timed out"),
        ([under_pssh(OSU) + "[4] 10:00:00 [SUCCESS] gpu3\n"], "printed nothing"),
        ([under_clush(PERFTEST) + f"{RULE}\ngpu3\n{RULE}\n{DOWN}"], "state is Down"),
        ([NCCL_CRASH + "".join(NCCL_FLEET)], "unhandled cuda error"),
        (["".join(NCCL_FLEET) + nccl_start("gpu3")], "ends before its results"),
        ([NCCL_CRASH, *NCCL_FLEET], "unhandled cuda error"),
        ([*NCCL_FLEET, nccl_start("gpu3") + "*** STEP 7.0 CANCELLED AT 10:00 ***\n"], "CANCELLED"),
        ([under_pdsh(PERFTEST), prefixed("gpu3: ", NO_SERVER)], "Couldn't connect"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failed_host_fails_the_cases_of_its_siblings(imported, files, words):
    stored = imported(*files)
    assert cases(failures(stored), "gpu3") == cases(stored, "gpu0")
    assert all(r["params"]["host"] == "gpu3" and words in r["reason"] for r in failures(stored))
    assert "gpu3" in hetbench("show", imported.run).stdout.partition("Outliers")[2]


def test_nvbandwidth_that_crashes_before_its_first_matrix(imported):
    log = made_up("nvbandwidth-default-run.txt")
    host = imported(log)[0]["params"]["host"]
    crash = log.split("Running ")[0].replace(host, "gpu3") + "[CUDA_ERROR_ECC_UNCORRECTABLE]\n"
    failed = failures(imported(log, crash))
    assert {(r["params"]["host"], r["reason"]) for r in failed} == {
        ("gpu3", "[CUDA_ERROR_ECC_UNCORRECTABLE]")
    }


def test_hosts_that_clush_gathers_each_fail(imported):
    stored = imported(under_clush(PERFTEST) + f"{RULE}\ngpu[3,7] (2)\n{RULE}\n{DOWN}")
    assert [record["params"]["host"] for record in failures(stored)] == ["gpu3", "gpu7"]


def test_a_host_that_fails_the_second_of_two_tools(imported):
    verdict = "pdsh@login: gpu3: ssh exited with exit code 1\n"
    stored = imported(under_pdsh(OSU + PERFTEST) + prefixed("gpu3: ", OSU + DOWN) + verdict)
    [failure] = failures(stored)
    assert (failure["benchmark"], failure["params"]["host"]) == ("rdma/bandwidth", "gpu3")


def test_a_label_that_may_be_no_host_gets_a_warning(imported):
    assert not failures(imported(under_pdsh(OSU) + "cedar: No route to host\n"))
    assert "'cedar' printed no result" in imported.done.stderr


def test_append_finds_the_cases_of_an_earlier_crash(imported):
    def contents(stored):
        return sorted(repr((r["params"], r["status"], r["repetition"])) for r in stored)

    expected = contents(imported(NCCL_CRASH, *NCCL_FLEET))
    imported(NCCL_CRASH)
    for log in NCCL_FLEET:
        stored = imported.append(log)
    assert contents(stored) == expected


def test_a_log_that_was_still_being_written_loses_its_failure(imported):
    log = "".join(NCCL_FLEET)
    assert failures(imported(log + nccl_start("gpu3")))
    assert not failures(imported.append(log + nccl_log(["gpu3"] * 2)))


def test_an_osu_row_behind_a_message_is_not_lost_in_silence(imported):
    assert len(imported(OSU + "[n1:123] warning: foo8          9.54\n")) == 3
    assert "left out: line 6: a row of osu/latency is glued" in imported.done.stderr
