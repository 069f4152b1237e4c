import itertools
from pathlib import Path

import pytest

from tests.support.program import hetbench, manifest, records, shared_data


@pytest.fixture
def samples():
    return shared_data("imports")


class Importer:
    """Imports files, given as paths or as their text. `run` and `done` are of the last import."""

    def __init__(self, directory):
        self.names = (directory / f"item {number}" for number in itertools.count())

    def start(self, inputs, flags, status):
        self.files = [self._as_file(item) for item in inputs]
        self.run = next(self.names)
        self.done = hetbench("import", *flags, *self.files, "--out", self.run, status=status)

    def append(self, *inputs, flags=(), status=0, **options):
        """Adds to the last import, and returns all that it then holds."""
        files = [self._as_file(item) for item in inputs]
        self.done = hetbench(
            "import", *flags, *files, "--out", self.run, "--append", status=status, **options
        )
        return self._stored()

    def _as_file(self, item):
        if isinstance(item, Path):
            return item
        file = next(self.names)
        file.write_bytes(item.encode() if isinstance(item, str) else item)
        return file

    def __call__(self, *inputs, flags=()):
        self.start(inputs, flags, 0)
        return self._stored()

    def _stored(self):
        stored = records(self.run)
        assert {record["benchmark"] for record in stored} == set(manifest(self.run)["benchmarks"])
        assert "incomplete" not in self.done.stdout
        for record in stored:
            record["values"] = {name: m["value"] for name, m in record["metrics"].items()}
        return stored

    def refusal(self, *inputs, flags=()):
        """The last input is the bad one."""
        self.start(inputs, flags, 2)
        assert str(self.files[-1]) in self.done.stderr
        assert not self.run.exists()
        return self.done.stderr


@pytest.fixture
def imported(tmp_path):
    return Importer(tmp_path)
