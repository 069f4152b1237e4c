import json
import re
import shlex
import shutil

import pytest

from tests.support.program import BRIEF, ROOT, hetbench, manifest, records, validate

REFERENCE = ROOT / "results/reference"
OWN = """system = "mine"
[[claim]]
name = "reads"
statement = "A lookup takes <one> read."
source = "A paper"
hardware = "theirs"
published = 1
unit = "1"
expect = "about"
tolerance = "10%"
needs = { fidelity = "any" }
measure = { benchmark = "kv", metric = "reads", set = { index = "learned" } }
"""
COUNTS = "benchmark,index,metric,value,unit\nkv,learned,reads,{0},{1}\nkv,tree,reads,4,{1}\n"


def judged(*arguments):
    (document,) = validate("claims", [json.loads(hetbench("claims", *arguments, "--json").stdout)])
    return {claim["name"]: claim for claim in document["claims"]}


@pytest.fixture(scope="module")
def on_shm(tmp_path_factory):
    run = tmp_path_factory.mktemp("claims") / "run"
    settings = ["--set=verb=write", "--set=fabric=shm", "--repetitions=1"]
    hetbench("run", "rdma/latency", "rdma/bandwidth", *BRIEF, *settings, "--out", run)
    return run


def as_if_on_hardware(template, run, *, rate=50e9, hosts="ab", params=None, **changes):
    """What the run would hold on two hosts with NDR, unless the arguments say otherwise."""
    described, stored = manifest(template), records(template)
    port = {"device": "mlx5_0", "port": 1, "link_layer": "InfiniBand", "rate": rate}
    described["hosts"] = [{"host": host, "rdma": {"ports": [port]}} for host in hosts]
    for record, case in zip(stored, described["plan"]["cases"], strict=True):
        assert record["benchmark"] == case["benchmark"]
        record["params"] |= params or {}
        case["params"] = record["params"]
        record |= {"fidelity": "hardware", "backends": {"fabric": "verbs"}, "oversubscribed": False}
        for rank, host in zip(record["ranks"], hosts, strict=True):
            rank |= {"host": host, "adapter": "mlx5_0:1:0"}
        for name in set(changes) & set(record["metrics"]):
            record["metrics"][name]["value"] = changes[name]
        record |= {key: value for key, value in changes.items() if key in record}
    run.mkdir()
    (run / "run.json").write_text(json.dumps(described))
    (run / "records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in stored))
    return run


def test_a_stand_in_decides_no_time_and_the_run_keeps_the_verdicts(on_shm):
    claims = judged(on_shm)
    assert list(claims.values()) == json.loads((on_shm / "claims.json").read_text())["claims"]
    assert claims["ndr_write_bandwidth"]["verdict"] == "needs_hardware"
    assert "fabric=shm" in claims["ndr_write_bandwidth"]["reason"]
    assert claims["ndr_read_bandwidth"]["verdict"] == "not_run"
    assert claims["ndr_read_bandwidth"]["command"] in hetbench("claims", on_shm).stdout


def is_large(claim):
    return (
        re.search(r"threads=(8|16|17|24)\b|512MiB|128MiB|reef/|gpu/", claim["command"]) is not None
    )


@pytest.mark.parametrize("large", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_built_in_claim_is_sound_and_its_command_measures_it(on_shm, tmp_path, large):
    files = [f"--claims={file}" for file in sorted((ROOT / "results/claims").glob("*.toml"))]
    claims = judged(on_shm, *files)
    assert claims == judged(on_shm, "--all")
    for name, claim in claims.items():
        if claim["verdict"] == "not_comparable":
            continue
        # test_gicc_commands.py has the one that takes an import, and 64 ranks are too many.
        if is_large(claim) != large or re.search("hetbench import|ranks=64", claim["command"]):
            continue
        runs = []
        for command in claim["command"].split(" && "):
            local = command.replace(" --cluster cluster.toml", "").replace("=verbs", "=shm")
            local = local.replace("media=optane", "media=auto").replace("modules=6", "modules=auto")
            # With logging, 100M records take 23 GiB. Fewer are measured, and stored as those.
            local = local.replace("records=100M", "records=100003")
            runs.append(tmp_path / f"{name}{len(runs)}")
            # Here a whole cluster's threads share a few cores.
            flags = [*BRIEF, "--set=timeout=3min", "--repetitions=1", "--out", runs[-1]]
            hetbench(*shlex.split(local)[1:], *flags)
            for file in (runs[-1] / "run.json", runs[-1] / "records.jsonl"):
                file.write_text(
                    re.sub(r'"records": ?100003', '"records":100000000', file.read_text())
                )
        again = judged(*runs)[name]
        assert again["verdict"] != "not_run"
        assert "no run has its case" not in again.get("reason", "")


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({}, "reproduced", ""),
        ({"bandwidth": 44.0e9}, "not_reproduced", ""),
        ({"hosts": "aa"}, "needs_hardware", "1 of the 2 hosts"),
        ({"rate": 12.5e9, "bandwidth": 12e9}, "needs_hardware", "has 100 Gb/s"),
        ({"rate": 100e9}, "needs_hardware", "has 800 Gb/s"),
        ({"oversubscribed": True}, "needs_hardware", "outnumbered"),
        ({"fidelity": "modelled"}, "needs_hardware", "modelled"),
        ({"backends": {"fabric": "ofi"}}, "needs_hardware", "fabric=verbs"),
        ({"params": {"direction": "both"}}, "not_run", "no run"),
        ({"params": {"duration": 9, "host": "a"}}, "reproduced", ""),
        ({"status": "failed"}, "not_run", "no result"),
    ],
)
def test_what_may_decide_a_timed_claim(on_shm, tmp_path, changes, verdict, reason):
    run = as_if_on_hardware(on_shm, tmp_path / "run", **{"bandwidth": 44.2e9} | changes)
    claim = judged(run)["ndr_write_bandwidth"]
    assert claim["verdict"] == verdict
    assert reason in claim.get("reason", "")


def test_a_ratio_spans_runs_but_not_hosts(on_shm, tmp_path):
    inlined = as_if_on_hardware(on_shm, tmp_path / "a", one_way_p50=1e-6)
    plain = {"one_way_p50": 1.5e-6, "params": {"inline": 0}}
    claim = judged(on_shm, inlined, as_if_on_hardware(on_shm, tmp_path / "b", **plain))[
        "mlx5_inlining_gain"
    ]
    assert (claim["verdict"], claim["measured"]) == ("reproduced", pytest.approx(1.5))
    elsewhere = as_if_on_hardware(on_shm, tmp_path / "c", hosts="cd", **plain)
    assert judged(inlined, elsewhere)["mlx5_inlining_gain"]["verdict"] == "not_run"


@pytest.mark.parametrize(("peer", "verdict"), [("0x2", "reproduced"), ("0x1", "needs_hardware")])
def test_imported_perftest_decides_unless_it_is_a_loopback(imported, tmp_path, peer, verdict):
    imported(
        "RDMA_Read Latency Test\n Dual-port : OFF  Device : mlx5_0\n"
        f" local address: LID 0x1 QPN 1\n remote address: LID {peer} QPN 2\n"
        " #bytes #iterations t_typical[usec]\n 2 1000 2.00\n-----\n"
    )
    assert judged(imported.run)["mlx5_read_latency"]["verdict"] == verdict
    file = imported.run / "claims.json"
    file.write_text(file.read_text().replace("A small read", "A <small> read"))
    hetbench("report", imported.run, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count(f">{verdict.replace('_', ' ')}</span>") == 1
    assert "A &lt;small&gt; read" in page


@pytest.mark.parametrize(
    ("expect", "verdicts"),
    [("about", "nyyn"), ("at_least", "nyyy"), ("at_most", "yyyn")],
)
def test_counted_claims_are_decided_anywhere(imported, tmp_path, expect, verdicts):
    (tmp_path / "own.toml").write_text(OWN.replace("about", expect))
    for value, holds in zip((0.89, 0.9, 1.1, 1.11), verdicts, strict=True):
        imported(COUNTS.format(value, 1))
        claim = judged(imported.run, "--claims", tmp_path / "own.toml")["reads"]
        assert claim["verdict"] == ("reproduced" if holds == "y" else "not_reproduced")
        assert (claim["measured"], claim["fidelity"]) == (value, "software")


def judge_counts(imported, tmp_path, own, learned, tree=()):
    """The verdict and the printed text for a claim, given the repetitions of each index."""
    rows = [
        f"kv,{index},{repetition},reads,{value},1\n"
        for index, values in (("learned", learned), ("tree", tree))
        for repetition, value in enumerate(values)
    ]
    imported("benchmark,index,repetition,metric,value,unit\n" + "".join(rows))
    (tmp_path / "own.toml").write_text(own)
    arguments = [imported.run, "--claims", tmp_path / "own.toml"]
    return judged(*arguments)["reads"], hetbench("claims", *arguments).stdout


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([1], "reproduced"),
        ([0.95, 1, 1.05], "reproduced"),
        ([0.89, 1, 1.05], "inconclusive"),
        ([1.09, 1.2, 1.3], "inconclusive"),
        ([0.5, 0.6, 1.5], "inconclusive"),
        ([1.11, 1.2, 1.3], "not_reproduced"),
    ],
)
def test_a_verdict_says_what_its_repetitions_support(imported, tmp_path, values, verdict):
    claim, text = judge_counts(imported, tmp_path, OWN, values)
    assert (claim["verdict"], claim["repetitions"]) == (verdict, len(values))
    assert claim["spread"] == [min(values), max(values)]
    assert ("reproduced (one repetition)" in text) == (len(values) == 1)
    assert ("both sides of the bound" in text) == (verdict == "inconclusive")


def test_different_cases_are_not_counted_as_repetitions(imported, tmp_path):
    own = OWN.replace('index = "learned"', 'index = ["learned", "tree"]')
    claim, _ = judge_counts(imported, tmp_path, own, [1], [1])
    assert (claim["records"], claim["repetitions"]) == (2, 1)


@pytest.mark.parametrize(
    ("learned", "tree", "verdict", "reason"),
    [
        ([1, 1], [4, 4], "reproduced", ""),
        ([1, 1], [1, 1], "inconclusive", "the control index=tree meets it too"),
        ([1, 1], [1, 4, 4], "inconclusive", "the control index=tree meets it too"),
        ([1, 1], [], "inconclusive", "the control index=tree is not measured"),
        ([2, 2], [], "not_reproduced", ""),
    ],
)
def test_a_control_must_fail_the_claim(imported, tmp_path, learned, tree, verdict, reason):
    own = OWN.replace('"learned" }', '"learned" }, control = { index = "tree" }')
    claim, _ = judge_counts(imported, tmp_path, own, learned, tree)
    assert claim["verdict"] == verdict
    assert reason in claim.get("reason", "")
    assert claim["controls"] == [{"name": "index=tree", "measured": tree[-1] if tree else None}]


@pytest.mark.parametrize(
    "rdma", [None, {}, {"ports": None}, {"ports": [None, {"device": "mlx5_0", "port": 1}]}]
)
def test_a_missing_part_of_a_probe_is_an_unmet_condition(on_shm, tmp_path, rdma):
    run = as_if_on_hardware(on_shm, tmp_path / "run", bandwidth=49e9)
    described = json.loads((run / "run.json").read_text())
    described["hosts"][0]["rdma"] = rdma
    (run / "run.json").write_text(json.dumps(described))
    claim = judged(run)["ndr_write_bandwidth"]
    assert claim["verdict"] == "needs_hardware"
    assert "does not show what link mlx5_0 has" in claim["reason"]


def test_every_one_sided_claim_on_a_system_is_held_against_a_rival():
    # It bounds a cost, and the case without that cost is its denominator.
    costs = {"xstore_logging_cost"}
    # rdma.toml has figures of adapters, which have no rival.
    for file in set((ROOT / "results/claims").glob("*.toml")) - {ROOT / "results/claims/rdma.toml"}:
        for text in file.read_text().split("[[claim]]")[1:]:
            fields = dict(re.findall(r'^(\w+) = "?(.*?)"?$', text, re.MULTILINE))
            if fields["expect"] == "about" or "control =" in text or fields["name"] in costs:
                continue
            assert "over" in fields, fields["name"]
            sign = 1 if fields["expect"] == "at_most" else -1
            bound = float(fields["published"]) * (1 + sign * float(fields["tolerance"][:-1]) / 100)
            assert sign * bound < sign, f"a ratio of 1 would meet {fields['name']}"


def test_the_stored_runs_on_an_h100_reproduce_no_more_than_they_show():
    claims = judged("--all", REFERENCE / "h100-reef")
    assert {name: c["verdict"] for name, c in claims.items() if c["system"] == "reef"} == {
        "reef_preemption": "reproduced",
        "reef_against_waiting": "inconclusive",
        "reef_eviction_against_waiting": "reproduced",
        "reef_added_latency": "reproduced",
        "reef_throughput": "not_comparable",
        "reef_padding": "not_reproduced",
        "reef_sequential_latency": "reproduced",
        "reef_streams_latency": "reproduced",
    }
    (evict,) = claims["reef_against_waiting"]["controls"]
    assert evict == {"name": "method=evict", "measured": pytest.approx(29.1, abs=0.1)}
    assert "rt_utilisation is 0.196" in claims["reef_throughput"]["reason"]
    assert claims["drtm_against_calvin"]["verdict"] == "not_comparable"
    assert judged(REFERENCE / "h100")["reef_streams_latency"]["verdict"] == "inconclusive"


@pytest.mark.parametrize("run", sorted(path.name for path in REFERENCE.iterdir()))
def test_a_reference_run_keeps_todays_verdicts_and_has_every_planned_record(run):
    kept = json.loads((REFERENCE / run / "claims.json").read_text())["claims"]
    assert kept == list(judged(REFERENCE / run).values())
    plan = manifest(REFERENCE / run)["plan"]
    assert len(records(REFERENCE / run)) == len(plan["cases"]) * plan["repetitions"]


def test_the_report_gives_repetitions_controls_and_doubts(tmp_path):
    run = tmp_path / "run"
    shutil.copytree(REFERENCE / "h100-gicc", run)
    shutil.copy(REFERENCE / "h100-reef/claims.json", run)

    def page():
        hetbench("report", run, "--out", tmp_path / "report.html")
        return (tmp_path / "report.html").read_text()

    text = page()
    for words in ("one repetition", "method=evict gives 29.1", "method=evict meets it too"):
        assert words in text

    # What a program stored before it kept the repetitions.
    kept = json.loads((run / "claims.json").read_text())
    for claim in kept["claims"]:
        for key in ("repetitions", "spread", "controls"):
            claim.pop(key, None)
    (run / "claims.json").write_text(json.dumps(kept))
    assert "repetitions not recorded" in page()


def test_a_ratio_of_times_needs_hardware_whatever_the_claim_says(imported, tmp_path):
    over = 'over = { benchmark = "kv", metric = "reads", set = { index = "tree" } }\n'
    (tmp_path / "own.toml").write_text(OWN + over)
    for unit, verdict in (("1", "reproduced"), ("s", "needs_hardware")):
        imported(COUNTS.format(4, unit))
        assert (
            judged(imported.run, "--claims", tmp_path / "own.toml")["reads"]["verdict"] == verdict
        )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tolerance", "tolerence", "own.toml:10: unknown key 'tolerence'"),
        ('"10%"', "10", "own.toml:10: tolerance: write a percentage"),
        ('source = "A paper"', "", "'source' is missing"),
        ("about", "near", "own.toml:9: expect"),
        ('"kv"', '"vk"', "unknown benchmark"),
        ('metric = "reads"', 'metric = "raeds"', "did you mean 'reads'"),
        ("index", "idnex", "no such parameter"),
        ('unit = "1"', 'unit = "B"', "reads is in 1"),
        ('"learned" }', '"learned" }, control = { idnex = "tree" }', "own.toml:12: idnex"),
        ('"any" }', '"any", metrics = { reads = 1 } }', "own.toml:11: write reads = [LOWEST"),
        ('"any" }', '"any", metrics = { raeds = [1, 2] } }', "did you mean 'reads'"),
    ],
)
def test_a_bad_claim_names_its_line(imported, tmp_path, old, new, message):
    imported(COUNTS.format(1, 1))
    (tmp_path / "own.toml").write_text(OWN.replace(old, new))
    refused = hetbench("claims", imported.run, "--claims", tmp_path / "own.toml", status=2)
    assert message in refused.stderr
