"""What the scripts run once the machine is set up, and how they end."""

import shutil

import pytest

SCRIPTS = ["scripts/build", "scripts/quickstart", "scripts/reference", "scripts/test", ".ci/run"]


@pytest.mark.parametrize("script", SCRIPTS)
def test_help_and_bad_usage_do_no_work(machine, script):
    assert machine.run(script, "--help").stdout.startswith(f"usage: {script}")
    result = machine.run(script, "--halp")
    assert result.returncode == 2
    assert "--halp" in result.stderr
    assert machine.log.read_text() == ""


def test_the_users_job_count_is_kept(machine):
    machine.run("scripts/build", CMAKE_BUILD_PARALLEL_LEVEL="7")
    assert machine.calls("cmake")[-1] == "--build --preset release --parallel 7 --target hetbench"


@pytest.mark.parametrize(("memory_per_job", "jobs"), [(1, 8), (2**60, 1)])
def test_jobs_are_limited_by_cores_and_by_memory(machine, memory_per_job, jobs):
    machine.fake("nproc", "echo 8")
    assert machine.shell(f"MEMORY_PER_JOB_KIB={memory_per_job} build_jobs").stdout == f"{jobs}\n"


@pytest.mark.parametrize("status", [0, 1])
def test_quickstart_reports_even_when_a_case_failed(machine, status):
    machine.fake(machine.checkout / "build/hetbench", f"[[ $1 == report ]] || exit {status}")
    result = machine.run("scripts/quickstart")
    assert result.returncode == status
    run, report = machine.calls("hetbench")
    directory = run.removeprefix("run quick --out ")
    assert directory.startswith("results/runs/quick-")
    assert report == f"report {directory} --out {directory}/report.html"
    assert result.stdout == f"Report: {machine.checkout}/{directory}/report.html\n"


@pytest.mark.parametrize("failing", ["run", "report"])
def test_quickstart_names_no_report_that_it_did_not_write(machine, failing):
    machine.fake(machine.checkout / "build/hetbench", f"[[ $1 != {failing} ]] || exit 2")
    result = machine.run("scripts/quickstart")
    assert (result.returncode, result.stdout) == (2, "")


def test_a_failed_stage_is_named_and_ends_the_run(machine):
    machine.fake("ctest", "[[ $2 != asan ]]")
    result = machine.run("scripts/test", "--sanitizers", "--lab")
    assert result.returncode == 1
    assert "stage tests passed in" in result.stderr
    assert "stage sanitizers FAILED" in result.stderr
    assert [call.split()[1] for call in machine.calls("ctest")] == ["release", "asan"]


def test_the_lab_stage_boots_once_without_old_results(machine):
    stale = machine.checkout / "build/lab/records.jsonl"
    stale.parent.mkdir(parents=True)
    stale.touch()
    machine.fake(machine.checkout / "tests/lab/vm/run")
    assert machine.run("scripts/test", "--only", "lab").returncode == 0
    assert not stale.exists()
    assert len(machine.calls("run")) == 1
    assert machine.calls("ctest") == []


@pytest.mark.parametrize("stages", [[], ["lnit"], [""]])
def test_only_needs_known_stages(machine, stages):
    assert machine.run("scripts/test", "--only", *stages).returncode == 2


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_lint_fails_when_it_finds_no_files(machine):
    machine.fake("clang-format-19")
    machine.shell('git init "$PROJECT_ROOT"')
    result = machine.run("scripts/test", "--only", "style")
    assert result.returncode == 1
    assert "found no C++ files" in result.stderr


def test_ci_passes_on_the_shared_data_only_if_it_exists(machine):
    machine.fake(machine.checkout / "scripts/test", 'echo "${HETBENCH_TEST_DATA-unset}"')
    assert machine.run(".ci/run").stdout == "unset\n"
    data = machine.directory / "shared/data"
    data.mkdir(parents=True)
    assert machine.run(".ci/run").stdout == f"{data}\n"
    assert machine.calls("test")[-1] == "--install --lint --sanitizers --lab --gpu"
