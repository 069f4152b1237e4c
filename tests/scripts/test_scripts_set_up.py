"""What the scripts install, with which rights, and which Python and compiler they choose."""

import pytest

INSTALL = "install -y --no-install-recommends"
PRINT_PYTHON = 'set_up build test; echo "${HETBENCH_PYTHON-none}"'


def test_nothing_missing_calls_neither_apt_nor_sudo(machine):
    machine.fake("id", "echo 1000")
    assert machine.run("scripts/build").returncode == 0
    assert machine.calls("apt-get") == machine.calls("sudo") == []


def test_root_updates_then_installs_only_what_is_missing(machine):
    machine.lack("cmake", "libfmt-dev")
    result = machine.run("scripts/build")
    assert result.returncode == 0
    assert "packages to install: cmake libfmt-dev\n" in result.stderr
    assert machine.calls("apt-get") == ["update", f"{INSTALL} cmake libfmt-dev"]
    assert machine.calls("frontend")[-1] == "noninteractive"
    assert machine.calls("sudo") == []


def test_another_user_installs_through_sudo(machine):
    machine.fake("id", "echo 1000")
    machine.lack("cmake")
    assert machine.run("scripts/build").returncode == 0
    assert machine.calls("sudo")[-2:] == [
        "apt-get update",
        f"env DEBIAN_FRONTEND=noninteractive apt-get {INSTALL} cmake",
    ]


@pytest.mark.parametrize("sudo", ["absent", "refusing"])
def test_without_rights_one_command_covers_every_stage(machine, sudo):
    machine.fake("id", "echo 1000")
    program = machine.fake("sudo", "exit 1")
    if sudo == "absent":
        program.unlink()
    machine.lack("cmake", "libgtest-dev", "perftest")
    result = machine.run("scripts/test", "--lab")
    assert result.returncode == 1
    assert f"apt-get update && apt-get {INSTALL} cmake libgtest-dev perftest\n" in result.stderr
    assert machine.calls("apt-get") == machine.calls("cmake") == []


def test_a_failed_installation_stops_the_build(machine):
    machine.lack("cmake")
    machine.fake("apt-get", "[[ $1 == update ]]")
    result = machine.run("scripts/build")
    assert result.returncode == 1
    assert "could not install" in result.stderr
    assert machine.calls("cmake") == []


def test_without_apt_the_libraries_are_named_and_cmake_runs(machine):
    (machine.bin / "apt-get").unlink()
    result = machine.run("scripts/build")
    assert result.returncode == 0
    assert "libhwloc-dev" in result.stderr
    assert machine.calls("cmake")[0] == "--preset release"


def test_installation_can_be_declined(machine):
    machine.lack("cmake")
    assert machine.run("scripts/build", HETBENCH_NO_INSTALL="1").returncode == 0
    assert machine.calls("apt-get") == []


def test_work_installs_no_packages_of_other_work(machine):
    machine.lack("clang-tidy-19", "perftest", "ucx-utils", "ccache")
    assert machine.run("scripts/test").returncode == 0
    machine.lack("libgtest-dev")
    assert machine.run("scripts/build").returncode == 0
    assert machine.calls("apt-get") == []


@pytest.mark.parametrize(
    ("codename", "variables", "installed", "compiler"),
    [
        ("noble", {}, "g++ cmake", "default"),
        ("jammy", {}, "g++-12 cmake", "g++-12"),
        ("jammy", {"CXX": "clang++"}, "cmake", "clang++"),
    ],
)
def test_compiler_choice(machine, codename, variables, installed, compiler):
    (machine.directory / "os-release").write_text(f"UBUNTU_CODENAME={codename}\n")
    machine.lack("g++", "g++-12", "cmake")
    result = machine.shell('set_up build; bash -c "echo \\${CXX-default}"', **variables)
    assert result.stdout == f"{compiler}\n"
    assert machine.calls("apt-get")[-1] == f"{INSTALL} {installed}"


def test_a_later_python_on_path_is_chosen_when_the_first_lacks_a_module(machine):
    machine.python("bin/python3", "matplotlib", "jsonschema")
    later = machine.python(
        "other bin/python3", "matplotlib", "jinja2", "pytest", "jsonschema", "pandas"
    )
    machine.python("system/python3", "matplotlib", "jinja2", "pytest", "jsonschema", "pandas")
    machine.lack("python3-matplotlib", "python3-pytest")
    result = machine.shell(PRINT_PYTHON, PATH=f"{machine.bin}:{later.parent}")
    assert result.stdout == f"{later}\n"
    assert machine.calls("apt-get") == []


def test_the_users_python_comes_first_and_is_made_absolute(machine):
    chosen = machine.python(
        "my env/python", "matplotlib", "jinja2", "pytest", "jsonschema", "pandas"
    )
    result = machine.shell(PRINT_PYTHON, HETBENCH_PYTHON="my env/python")
    assert (result.stdout, result.stderr) == (f"{chosen}\n", "")


def test_the_users_python_is_not_passed_over_in_silence(machine):
    chosen = machine.python("my env/python")
    result = machine.shell(PRINT_PYTHON, HETBENCH_PYTHON=str(chosen))
    assert result.stdout == f"{machine.bin / 'python3'}\n"
    assert f"HETBENCH_PYTHON ({chosen}) cannot import" in result.stderr


def test_modules_are_installed_for_the_system_python_when_none_has_them(machine):
    machine.python("bin/python3")
    system = machine.fake(machine.directory / "system/python3", '[[ -f "$MACHINE/installed" ]]')
    machine.fake("apt-get", 'touch "$MACHINE/installed"')
    machine.lack("python3-matplotlib", "python3-pytest")
    assert machine.shell(PRINT_PYTHON).stdout == f"{system}\n"
    assert machine.calls("apt-get")[-1] == f"{INSTALL} python3-matplotlib python3-pytest"


def test_no_suitable_python_is_reported_with_the_remedy(machine):
    machine.python("bin/python3")
    result = machine.shell(PRINT_PYTHON)
    assert result.stdout == "none\n"
    assert "pip install them and set HETBENCH_PYTHON" in result.stderr


def test_modules_and_a_fitting_conda_environment_replace_apt(machine):
    machine.lack("cmake")
    prefix = machine.directory / "an environment"
    (prefix / "include/fmt").mkdir(parents=True)
    (prefix / "include/hwloc.h").touch()
    assert machine.run("scripts/build", CONDA_PREFIX=str(prefix)).returncode == 0
    assert machine.run("scripts/build", LOADEDMODULES="gcc/13:openmpi/5").returncode == 0
    assert machine.calls("apt-get") == []
    machine.run("scripts/build", CONDA_PREFIX=str(machine.directory))
    assert machine.calls("apt-get")[-1] == f"{INSTALL} cmake"


def test_promtool_is_unpacked_once_and_its_server_is_not_installed(machine):
    program = (machine.bin / "promtool").rename(machine.directory / "promtool")
    machine.fake("apt-get", "[[ $2 == prometheus ]] && touch prometheus.deb")
    machine.fake("dpkg-deb", f'mkdir -p usr/bin && mv "{program}" usr/bin')
    for _ in range(2):
        assert machine.shell("set_up test").stderr == ""
    assert machine.calls("apt-get") == ["update", "download promtool", "download prometheus"]
    assert [path.name for path in (machine.checkout / "build/tools").iterdir()] == ["promtool"]


def test_a_promtool_that_cannot_be_had_is_named(machine):
    (machine.bin / "promtool").unlink()
    result = machine.shell("set_up test", HETBENCH_NO_INSTALL="1")
    assert (result.returncode, machine.calls("apt-get")) == (0, [])
    assert "promtool (from prometheus) is missing" in result.stderr
