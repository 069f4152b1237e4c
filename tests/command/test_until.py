"""`run --until`, on commands whose values the tests choose."""

import json
import os
import re
import signal
import subprocess
from collections import Counter

import pytest

from plots.load import load_results
from plots.summary import summarize
from tests.support.clusters import cluster_file, require_namespaces
from tests.support.program import HETBENCH, faulty, hetbench, manifest, records, wait_until

# The nth call for a `spread` prints 1000 plus that many times one of -3 to 3, in turn.
NOISY = """echo >>calls-$1$2
echo rate $((1000 + $1 * ($(wc -l <calls-$1$2) * 3 % 7 - 3)))"""
RATE = "metrics.rate = { regex = 'rate (.*)', unit = 'op/s', better = 'higher' }\n"


def write_suite(desk, spreads, head="", script=NOISY, more=RATE):
    desk.script("tool", script)
    desk.write(["./tool", "{spread}", "{host}"], f"set.spread = {spreads}\n{more}")
    desk.suite.write_text(desk.suite.read_text().replace("repetitions = 1", head))


def stops(run, key="spread"):
    cases = manifest(run)["plan"]["cases"]
    return {case["params"][key]: tuple(case["stop"].values()) for case in cases}


def test_each_case_stops_by_itself_and_the_rest_stay_interleaved(desk):
    write_suite(desk, [1, 9, 50], 'until = "2%"\nmax_repetitions = 30')
    made = desk.measure()
    assert stops(desk.run) == {
        1: ("width", 8, pytest.approx(0.003)),
        9: ("width", 19, pytest.approx(0.018)),
        50: ("repetitions", 30, pytest.approx(0.1)),
    }
    assert [r["repetition"] for r in made] == sorted([*range(8), *range(19), *range(30)])
    shown = " ".join(desk.done.stdout.split())
    assert "1 case reached the limit of 30 repetitions before 2%: my/tool spread=50 at 10%" in shown
    assert "confidence sequence" in shown
    assert "incomplete" not in shown
    assert "writing 24 to 90 records" in desk.done.stderr
    assert desk.resume() == made

    junit = hetbench("export", desk.run, "--format=junit").stdout
    assert junit.count("reached the limit of 30 repetitions at 10%") >= 1
    assert "repetitions ran" not in junit
    entries = json.loads(hetbench("export", desk.run, "--format=gbench").stdout)["benchmarks"]
    assert Counter(entry["repetitions"] for entry in entries) == {8: 8, 19: 19, 30: 30}
    compared = " ".join(hetbench("compare", desk.run, desk.run).stdout.split())
    assert "planned records" not in compared
    assert "allow for the stopping" in compared


def test_every_reader_takes_the_confidence_sequence(desk, tmp_path):
    # Of 30 values the sequence cuts 6 from each end, and the interval for a fixed number 9.
    write_suite(desk, [1], script="echo >>calls; echo rate $((84 + $(wc -l <calls)))")
    desk.measure("--until=1%", "--max-repetitions=30")
    assert re.search(r"-(9|8.5)% \+(9|8.5)%", hetbench("show", desk.run).stdout)
    results = load_results([desk.run])
    (case,) = results.benchmarks["my/tool"].cases
    assert summarize(case.metrics["rate"])[:3] == (99.5, 91, 108)
    assert not results.runs[0].incompleteness

    claims = tmp_path / "claims.toml"
    claims.write_text(
        'system = "my"\n[[claim]]\nname = "rate"\nstatement = "It is 100."\nsource = "s"\n'
        'hardware = "h"\npublished = 100\nunit = "op/s"\nexpect = "about"\ntolerance = "10%"\n'
        'needs = { fidelity = "hardware" }\nmeasure = { benchmark = "my/tool", metric = "rate" }\n'
    )
    lines = (desk.run / "records.jsonl").read_text()
    (desk.run / "records.jsonl").write_text(lines.replace('"software"', '"hardware"'))
    judged = hetbench("claims", desk.run, "--claims", claims, "--json").stdout
    (claim,) = json.loads(judged)["claims"]
    assert (claim["verdict"], claim["spread"]) == ("reproduced", [91, 108])

    hetbench("report", desk.run, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "the limit of 30 repetitions" in page
    assert "at 8.54%" in page


def test_a_resume_takes_a_fixed_run_further_and_raises_the_limits(desk):
    write_suite(desk, [1, 9], "repetitions = 3")
    desk.measure()
    assert len(desk.resume("--until=2%", "--max-repetitions=9")) == 8 + 9
    assert "--max-repetitions can raise" in refusal_of(desk, "--max-repetitions=8")
    assert "cannot be fixed" in refusal_of(desk, "--repetitions=20")
    assert len(desk.resume("--max-repetitions=20")) == 8 + 19
    assert stops(desk.run)[9][:2] == ("width", 19)
    assert len(desk.resume("--until=0.1%")) == 20 + 20
    # What is replaced is measured again, though the rest would be narrow enough.
    assert len(desk.resume("--until=5%", "--rerun=repetition=19")) == 20 + 20
    assert len(records(desk.run, "superseded.jsonl")) == 2


def refusal_of(desk, *flags):
    return hetbench("run", "--resume", "--out", desk.run, *flags, status=2).stderr


def test_the_time_limit_ends_whole_rounds_and_counts_across_resumes(desk):
    write_suite(desk, [50, 60], script="sleep 0.1\n" + NOISY)
    made = desk.measure("--until=2%", "--max-time=0.7s")
    rounds = len(made) // 2
    assert 1 <= rounds <= 3
    assert stops(desk.run) == {50: ("time", rounds), 60: ("time", rounds)}
    assert "2 cases reached the time limit" in desk.done.stdout
    assert desk.resume("--max-time=0.2s") == made
    assert len(desk.resume("--max-time=1h", "--max-repetitions=100", "--until=50%")) == 16


def test_an_interrupted_run_is_incomplete_until_it_is_resumed(desk):
    write_suite(
        desk,
        [1],
        'until = "2%"',
        script=NOISY + "\ntest -e go -o $(wc -l <calls-$1$2) -lt 4 || exec sleep 60",
    )
    with subprocess.Popen([HETBENCH, "run", desk.suite, "--out", desk.run]) as started:
        wait_until(lambda: [len(f.read_text()) for f in desk.folder.glob("calls-*")] == [4])
        started.send_signal(signal.SIGTERM)
    assert "incomplete" in hetbench("show", desk.run).stdout
    assert manifest(desk.run)["plan"]["until"]["spent"] > 0
    (desk.folder / "go").touch()
    assert [record["repetition"] for record in desk.resume()] == list(range(8))


def test_failed_and_skipped_cases_are_given_up_and_a_resume_retries_them(tmp_path):
    run, cause = tmp_path / "run", tmp_path / "cause"
    cause.touch()
    sets = ["fault=flaky", f"label={cause}", "setup=fine,skip"]
    faulty(run, *sets, flags=["--until=2%"], status=1)
    assert stops(run, "setup") == {"fine": ("failures", 3), "skip": ("skipped", 1)}
    cause.unlink()
    faulty(run, *sets, flags=["--until=2%", "--resume"])
    assert stops(run, "setup") == {"fine": ("width", 8, 0), "skip": ("skipped", 1)}


def test_a_command_goes_on_until_all_its_rows_are_known(desk):
    table = (
        "# OSU MPI Latency Test v7.3\\n# Size  Latency (us)\\n1  2.00\\n2  $(wc -l <calls).00\\n"
    )
    write_suite(desk, [1], script=f'echo >>calls; printf "{table}"', more="reader = 'osu'")
    assert len(desk.measure("--until=2%", "--max-repetitions=10")) == 20
    assert [stop[:2] for stop in stops(desk.run, "size").values()] == [
        ("width", 10),
        ("repetitions", 10),
    ]
    assert len(desk.resume("--max-repetitions=11")) == 22


def test_each_host_stops_by_itself(desk, tmp_path):
    require_namespaces()
    write_suite(desk, [1], script="test $2 = b && set 50 b\n" + NOISY)
    cluster = cluster_file(tmp_path, hosts=["a", "b"])
    desk.measure("--until=2%", "--max-repetitions=9", "--each=host", "--cluster", cluster)
    assert {host: stop[:2] for host, stop in stops(desk.run, "host").items()} == {
        "a": ("width", 8),
        "b": ("repetitions", 9),
    }


def test_a_submitted_job_gets_the_rule(desk, tmp_path, monkeypatch):
    write_suite(desk, [50])
    desk.script("sbatch", 'for last; do :; done; case $last in */job.sh) exec bash "$last"; esac')
    monkeypatch.setenv("PATH", f"{desk.folder}:{os.environ['PATH']}")
    rule = ["--until=0.07%", "--max-repetitions=9", "--max-time=90min"]
    assert len(desk.measure(*rule, "--submit", "--cluster", cluster_file(tmp_path, "local"))) == 9
    until = manifest(desk.run)["plan"]["until"]
    assert (until["width"], until["max_time"]) == (pytest.approx(0.0007), 5400)


@pytest.mark.parametrize(
    ("head", "flags", "message"),
    [
        ("", "--until=2% --repetitions=9", "--repetitions fixes the number"),
        ("", "--max-time=1min", "--max-time is a limit of --until"),
        ("", "--max-repetitions=20", "--max-repetitions is a limit of --until"),
        ("", "--until=2% --max-repetitions=7", "at least 8"),
        ("", "--until=2% --max-time=0", "--max-time: "),
        ("", "--until=0.5", "such as 2%"),
        ("", "--until=0%", "from 0.01% to 50%"),
        ("", "--until=1%,2%", "is no width"),
        ("", "--until=nan%", "is no width"),
        ("", "--set=until=2%", "use --until"),
        ("until = '2%'", "--repetitions=3 --max-time=1h", "--repetitions fixes the number"),
        ("until = 2", "", "suite.toml:1: until: '2' is no width"),
        ("until = '2%'\nrepetitions = 9", "", "suite.toml:1: repetitions fixes the number"),
        ("max_time = '1h'", "", "suite.toml:1: max_time is a limit of until"),
    ],
)
def test_what_conflicts_is_refused(desk, head, flags, message):
    write_suite(desk, [1], head)
    assert message in hetbench("run", desk.suite, "--dry-run", *flags.split(), status=2).stderr


@pytest.mark.parametrize(
    ("head", "flags", "expected"),
    [
        ("repetitions = 3", "--until=2%", "8 to 100. Estimated time: 17 s to 3 min 2"),
        ("until = '2%'", "--repetitions=3", "3. Estimated time: 7 s."),
        ("until = '2%'", "--max-time=1min", "8 to 100. Estimated time: 17 s to 1 min 0 s."),
    ],
)
def test_flags_override_the_suite_and_the_estimate_is_a_range(desk, head, flags, expected):
    write_suite(desk, [1], head, more="estimate = '2s'")
    shown = hetbench("run", desk.suite, "--dry-run", flags).stdout
    assert f"Records to measure: {expected}" in shown


def test_a_command_of_unknown_time_is_named_until_it_has_been_timed(desk):
    write_suite(desk, [1], "repetitions = 1", script="sleep 0.3; echo rate 1")
    assert "That leaves out my/tool" in hetbench("run", desk.suite, "--dry-run").stdout
    desk.measure()
    shown = hetbench("run", "--resume", "--out", desk.run, "--repetitions=41", "--dry-run").stdout
    assert "leaves out" not in shown
    assert not re.search(r"Estimated time: (\d|1[01]) s", shown)


@pytest.mark.parametrize("each", ["host", "pair"])
def test_slurms_nodes_are_estimated_as_named_hosts_are(tmp_path, each):
    def estimate(launcher, **keys):
        flags = ["--dry-run", "--each", each, "--cluster", cluster_file(tmp_path, launcher, **keys)]
        return re.search("Estimated time.*", hetbench("run", "rdma/rpc", *flags).stdout)[0]

    assert estimate("srun", nodes=16) == estimate("mpirun", hosts="node[1-16]")
