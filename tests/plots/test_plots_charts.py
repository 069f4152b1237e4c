"""Which figures a run gets, and what each holds."""

import pytest
from synthetic_runs import declaration, record, sweep, typical, write_run

from plots.charts import MAX_BAR_GROUPS, MAX_SERIES, build_charts
from plots.load import load_results


@pytest.fixture
def charts(tmp_path):
    def build(benchmark="net/latency", figure=None, **runs):
        results = load_results([write_run(tmp_path / name, runs[name]) for name in runs])
        built = build_charts(results.benchmarks[benchmark])
        return [chart for chart in built if figure in (None, chart.spec.name)]

    return build


def labels(chart):
    return [series.label for series in chart.series]


def test_lines_show_the_series_that_sweep_x(charts):
    size, depth, _ = charts("net/bandwidth", run=typical())
    assert labels(size) == ["read", "write"]
    assert "depth=16" in size.footnote
    assert [case.params["depth"] for case in depth.cases] == [1, 2, 4, 8, 32, 64]
    assert "verb=read, size=64 B" in depth.footnote


def test_a_case_that_leaves_an_implied_parameter_out_is_drawn_at_its_default(tmp_path):
    declared = declaration("net/bandwidth")
    next(p for p in declared["parameters"] if p["name"] == "depth")["implied"] = 64
    records = sweep("net/bandwidth", depth=[1, 64])
    for entry in records:
        if entry["params"]["depth"] == 64:
            del entry["params"]["depth"]
    run = write_run(tmp_path / "run", records, benchmarks={"net/bandwidth": declared})
    (chart,) = build_charts(load_results([run]).benchmarks["net/bandwidth"])
    assert [case.params["depth"] for case in chart.cases] == [1, 64]


def test_bars_and_cdfs_hold_the_size_that_most_verbs_share(charts):
    records = sweep(verb=["read", "write"], size=[8, 64, 512]) + sweep(verb="send", size=[64, 512])
    _, bars, cdf = charts(run=records)
    for chart in (bars, cdf):
        assert [case.params["size"] for case in chart.cases] == [64, 64, 64]
        assert "size=64 B" in chart.footnote


def test_a_verb_that_lacks_the_held_size_is_kept_and_labelled(charts):
    bars, cdf = charts(run=sweep(verb=["read", "write"], size=64) + sweep(verb="cas", size=8))
    assert [bars.group_label(case) for case in bars.cases] == ["read", "write", "CAS\n8 B"]
    assert labels(cdf) == ["read", "write", "CAS, 8 B"]


def test_runs_overlay_and_show_their_fidelities(charts):
    sizes = [8, 64]
    (chart,) = charts(figure="size", a=sweep(size=sizes), b=sweep(size=sizes, fabric="verbs"))
    assert labels(chart) == ["a, software (shm)", "b, hardware (verbs)"]
    assert chart.footnote.startswith("Fidelity: hardware (verbs), software (shm).")


def test_series_on_one_back_end_keep_distinct_labels(charts):
    (chart,) = charts(figure="size", run=sweep(size=[8, 64], fabric=["auto", "shm", "verbs"]))
    assert len(set(labels(chart))) == 3


def test_a_single_case_gets_a_figure(charts):
    (chart,) = charts("net/bandwidth", run=[record("net/bandwidth")])
    assert (chart.spec.kind, chart.spec.metric) == ("bar", "bandwidth")
    assert chart.footnote.endswith("One repetition.")


def test_a_run_with_one_case_is_not_lost_beside_a_sweep(charts):
    swept, single = sweep("net/bandwidth", size=[8, 64]), sweep("net/bandwidth", size=64)
    built = charts("net/bandwidth", swept=swept, single=single)
    assert labels(built[-1]) == ["swept", "single"]


@pytest.mark.parametrize(
    ("values", "kind"), [({"inline": [False, True]}, "bar"), ({"depth": [1, 2, "auto"]}, "line")]
)
def test_a_sweep_without_a_declared_figure_gets_one(charts, values, kind):
    spec = charts(run=sweep(**values))[-1].spec
    assert (spec.kind, spec.metric, spec.x) == (kind, "round_trip_p50", *values)


def test_a_sweep_that_changes_fidelity_keeps_every_point(charts):
    chart = charts(run=sweep(link_latency=[0, 1e-6, 2e-6]))[-1]
    assert [(series.label, len(series.cases)) for series in chart.series] == [
        ("software (shm)", 1),
        ("modelled (shm)", 2),
    ]


def test_many_series_split_with_none_lost_and_runs_together(charts):
    records = sweep(repetitions=1, size=[8, 64], depth=list(range(1, 12)))
    parts = charts(figure="size", old=records, new=records)
    assert [part.title for part in parts] == [
        f"Round trip by size: depth {span}" for span in ("1 to 4", "5 to 8", "9 to 11")
    ]
    assert sum(len(part.cases) for part in parts) == 2 * len(records)
    for part in parts:
        runs = [label.split(",")[0] for label in labels(part)]
        assert runs == ["old", "new"] * (len(runs) // 2)
        assert len(runs) <= MAX_SERIES["line"]


def test_many_bar_groups_split_evenly(charts):
    adapters = [f"mlx5_{n}" for n in range(MAX_BAR_GROUPS + 2)]
    parts = charts(figure="round_trip_p50_by_adapter", run=sweep(repetitions=1, adapter=adapters))
    assert [len(part.cases) for part in parts] == [len(adapters) // 2] * 2


def test_the_footnote_tells_of_few_repetitions_and_oversubscription(charts):
    records = sweep(repetitions=3, size=[8, 64])
    records[0]["oversubscribed"] = True
    (chart,) = charts(figure="size", run=records)
    assert "Median and range of 3 repetitions" in chart.footnote
    assert "more threads than cores" in chart.footnote
