import pytest

from tests.support.program import FAULTY, call, faulty, manifest, records


def go_on(run, *flags, **options):
    return call(FAULTY, "run", "--out", run, *flags, **options)


def test_resume_retries_what_failed_and_keeps_it_aside_with_its_logs(tmp_path, run):
    trouble = tmp_path / "trouble"
    trouble.touch()
    settings = ["fault=none,flaky", f"label={trouble}"]
    faulty(run, *settings, status=1)
    good, bad = sorted(records(run), key=lambda record: record["status"] != "ok")
    go_on(run, "--resume", status=1)
    trouble.unlink()
    faulty(run, *settings, "timeout=9s", flags=["--resume"])

    assert [record["status"] for record in records(run)] == ["ok", "ok"]
    assert records(run)[0] == good
    superseded = records(run, "superseded.jsonl")
    assert superseded[0] == bad
    assert len({(run / record["ranks"][0]["log"]).stat().st_ino for record in superseded}) == 2
    assert manifest(run)["plan"]["cases"][0]["timeout"] == 9


def test_rerun_measures_only_the_chosen_cases_again(run):
    faulty(run, "point=1..4", "seed=1,2", flags=["--repetitions=2"])
    before = records(run)
    go_on(run, "--rerun", "point=1,4", "--rerun", "seed=2")
    chosen = [r for r in before if r["params"]["point"] != 2 and r["params"]["seed"] == 2]
    assert records(run, "superseded.jsonl") == chosen
    assert records(run)[:8] == [record for record in before if record not in chosen]
    assert len(records(run)) == 12


def test_resume_starts_an_absent_run_extends_one_and_does_nothing_twice(run):
    faulty(run, flags=["--repetitions=2", "--resume"])
    first = records(run)
    go_on(run, "--resume")
    assert records(run) == first
    assert "Records to measure: 1." in go_on(run, "--resume", "--repetitions=3", "--dry-run").stdout
    go_on(run, "--resume", "--repetitions=3", "--set=timeout=7s")
    assert [record["repetition"] for record in records(run)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("test/faulty --resume --set point=9", "does not have"),
        ("test/faulty --resume", "also has"),
        ("--resume --set point=9", "start a new run"),
        ("--resume --repetitions 1", "not lower"),
        ("--rerun piont=1", "did you mean 'point'"),
        ("--rerun fault=crahs", "did you mean 'crash'"),
        ("--rerun point=7", "matches no record"),
    ],
)
def test_a_resume_that_means_something_else_changes_nothing(run, flags, message):
    faulty(run, "point=1,2", flags=["--repetitions=2"])
    before = {file: file.read_bytes() for file in run.iterdir()}
    assert message in go_on(run, *flags.split(), status=2).stderr
    assert {file: file.read_bytes() for file in run.iterdir()} == before
