"""A copy of the scripts on a pretend machine, whose PATH holds fakes and a few basic tools."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REAL_TOOLS = (
    *("awk", "bash", "cat", "date", "dirname", "env", "git", "grep"),
    *("mkdir", "mv", "realpath", "rm", "touch", "true"),
)


class Machine:
    """Starts as root on Debian, with every package installed and a Python with every module."""

    def __init__(self, directory):
        self.directory = directory
        self.checkout = directory / "a checkout"
        self.bin = directory / "bin"
        self.log = directory / "calls"
        self.environment = {"PATH": str(self.bin), "MACHINE": str(directory)}
        for folder in ("scripts", ".ci"):
            shutil.copytree(ROOT / folder, self.checkout / folder)
        self.bin.mkdir()
        self.log.touch()
        for tool in REAL_TOOLS:
            if path := shutil.which(tool):
                (self.bin / tool).symlink_to(path)

        self.lack()
        self.fake("id", "echo 0")
        self.fake("nproc", "echo 1")
        self.fake("sudo", 'exec "$@"')
        self.fake("apt-get", 'echo "frontend ${DEBIAN_FRONTEND-}" >>"$MACHINE/calls"')
        self.fake(
            "dpkg-query",
            'grep -qxF -- "${!#}" "$MACHINE/missing" && echo config-files || echo installed',
        )
        self.fake("cmake")
        self.fake("ctest")
        self.fake("promtool")
        self.python("bin/python3", "matplotlib", "jinja2", "pytest", "jsonschema", "pandas")

    def fake(self, name, body=""):
        """Makes a program that logs its arguments and then runs `body`."""
        path = self.bin / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#!/usr/bin/env bash\necho "${{0##*/}} $*" >>"$MACHINE/calls"\n{body}\n')
        path.chmod(0o755)
        return path

    def python(self, name, *modules):
        """Makes an interpreter that can import only `modules`."""
        body = f"""[[ $1 == -c ]] || exit 0
            for module in "${{@:3}}"; do [[ " {" ".join(modules)} " == *" $module "* ]] || exit 1
            done"""
        return self.fake(self.directory / name, body)

    def lack(self, *packages):
        (self.directory / "missing").write_text("".join(f"{name}\n" for name in packages))

    def calls(self, program):
        """The arguments of each call of `program`, in order."""
        lines = (line.partition(" ") for line in self.log.read_text().splitlines())
        return [arguments for name, _, arguments in lines if name == program]

    def run(self, script, *arguments, **variables):
        return self._run([self.checkout / script, *arguments], variables)

    def shell(self, code, **variables):
        """Runs `code` after the library, which is kept from the real machine's files."""
        prelude = """set -euo pipefail; source "$0/scripts/lib/project.sh"
            SYSTEM_PYTHON=$MACHINE/system/python3 OS_RELEASE=$MACHINE/os-release"""
        return self._run([self.bin / "bash", "-c", f"{prelude}\n{code}", self.checkout], variables)

    def _run(self, command, variables):
        return subprocess.run(
            command,
            cwd=self.directory,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)
