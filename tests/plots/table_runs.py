"""Runs whose values are given, and figure files over them."""

import csv
import re

from synthetic_runs import metric, record, write_run

from plots.cli import main

US, GB = 1e-6, 1e9
STEADY = (0.99, 1, 1.01)


def case(latency, bandwidth=None, noise=STEADY, **params):
    """A repetition for each factor of `noise`. The latency is in microseconds."""
    records = []
    for repetition, factor in enumerate(noise):
        metrics = {"round_trip_p50": metric(latency * US * factor)}
        metrics["retries"] = metric(latency * 2, "1", "neither")
        if bandwidth is not None:
            metrics["bandwidth"] = metric(bandwidth * GB * factor, "B/s", "higher")
        made = record(repetition=repetition, samples=1, **params)
        records.append(made | {"metrics": metrics, "histograms": {}})
    return records


def verbs_by_size():
    return [
        *case(0.8, 2, verb="read", size=64),
        *case(1.6, 1, verb="write", size=64),
        *case(3.2, 0.5, verb="send", size=64),
        *case(12, 10, verb="read", size=4096),
        *case(4, 12.5, verb="write", size=4096),
        *case(6, 5, verb="send", size=4096),
    ]


class Desk:
    """Runs `plot` on a file that has one table or number called `it`."""

    def __init__(self, folder, capfd):
        self.folder, self.out, self.capfd = folder, folder / "out", capfd
        self.runs = []
        self.said = ""

    def measure(self, records, name="run"):
        self.runs.append(write_run(self.folder / name, records))
        return self

    def plot(self, text, *options):
        if not self.runs:
            self.measure(verbs_by_size())
        path = self.folder / "paper.toml"
        path.write_text(text, encoding="utf-8")
        status = main(["plot", *map(str, [path, *self.runs]), "--out", str(self.out), *options])
        self.said = self.capfd.readouterr().err
        return status

    def write(self, kind, body):
        assert self.plot(item(kind, body)) == 0, self.said

    def refusal(self, text, *options):
        assert self.plot(text, *options) == 2
        assert not self.out.exists()
        return self.said

    def read(self, name):
        return (self.out / name).read_text(encoding="utf-8")

    def table(self, body):
        """The Markdown's cells, from the head down."""
        self.write("table", body)
        lines = [line for line in self.read("it.md").splitlines() if line.startswith("|")]
        rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
        return [rows[0], *rows[2:]]

    @property
    def note(self):
        return self.read("it.md").splitlines()[-1]

    def number(self, body):
        self.write("number", body)
        return self.read("numbers.md").splitlines()[2].split("|")[2].strip()

    def csv(self, name):
        return list(csv.DictReader(self.read(name).splitlines()))


def item(kind, body, name="it"):
    return f'[[{kind}]]\nname = "{name}"\nbenchmark = "net/latency"\n{body}\n'
