"""What `compare` makes of a record's inputs, clock step and lost cores."""

from plots.load import load_results
from tests.compare.support import compared, verdicts
from tests.plots.synthetic_runs import metric, sweep
from tests.support.program import BRIEF, hetbench


def with_fields(records, **fields):
    return [record | fields for record in records]


def test_cases_that_read_different_files_are_incomparable(make):
    base = make(with_fields(sweep(), inputs={"w.properties": "01"}))
    edited = make(with_fields(sweep(), inputs={"w.properties": "02"}))
    assert verdicts(compared(base, edited, status=1)) == ["incomparable"]
    assert "the input w.properties differs" in hetbench("compare", base, edited, status=1).stdout
    for same in (with_fields(sweep(), inputs={"/moved/w.properties": "01"}), sweep()):
        assert verdicts(compared(base, make(same), "--margin=50%")) == ["equivalent"]


def test_ignoring_a_path_compares_different_files(tmp_path):
    for reads in (1, 0.5):
        workload = tmp_path / f"{reads}.properties"
        workload.write_text(
            f"readproportion={reads}\nupdateproportion={1 - reads}\nrecordcount=100"
        )
        settings = [*BRIEF, f"--set=workload={workload}", "--repetitions=1"]
        hetbench("run", "xstore/ycsb", *settings, "--out", tmp_path / str(reads))
    assert set(verdicts(compared(tmp_path / "0.5", tmp_path / "1", "--ignore=workload"))) == {
        "undecided"
    }


def stepped(nanoseconds):
    percentile = metric(nanoseconds * 1e-9) | ({"step": 1e-8} if nanoseconds < 100 else {})
    return with_fields(
        sweep(), metrics={"round_trip_p50": percentile, "round_trip_mean": metric(15e-9)}
    )


def test_a_step_of_the_clock_is_neither_a_change_nor_proof_of_none(make):
    base = make(stepped(10.2))
    for nanoseconds in (10.2, 20.1):
        result = compared(base, make(stepped(nanoseconds)), "--strict")
        assert verdicts(result) == ["undecided", "equivalent"]
    assert verdicts(compared(base, make(stepped(200)), status=1)) == ["worse", "equivalent"]
    shown = hetbench("compare", base, make(stepped(10.2))).stdout
    assert "round_trip_mean" in shown
    assert "round_trip_p50" not in shown


def test_default_figures_draw_the_mean_of_a_coarse_distribution(make):
    records = [r | {"metrics": stepped(10.2)[0]["metrics"]} for r in sweep(size=[8, 16])]
    benchmark = load_results([make(records)]).benchmarks["net/latency"]
    assert benchmark.headline[:2] == ["round_trip_mean", "round_trip_p50"]
    assert benchmark.figures[0].metric == "round_trip_mean"


def test_a_change_beside_a_lost_core_says_so(make):
    crowded = make(with_fields(sweep(slowdown=2), oversubscribed=True))
    assert "NEW was oversubscribed" in hetbench("compare", make(sweep()), crowded, status=1).stdout
