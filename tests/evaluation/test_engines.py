"""Every engine gives the in-memory result, and sends back only aggregates."""

import datetime
from functools import partial
from types import SimpleNamespace

import dask.dataframe
import duckdb
import narwhals as nw
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import eprofits
from batch_sizes import use_batch_sizes
from engines import SPARK
from eprofits import Economics, evaluate
from eprofits.data.infer._labelled_table import read_lazy_table
from eprofits.io import _lazy_frames
from eprofits.io._source import Source
from eprofits.settings._commands import EvaluateSettings
from messages import refused
from plans import assigned

SCORES = ["good", "noisy"]
# Dask takes seconds to plan an evaluation. This is for one whose queries other tests put to it.
DASK_IS_A_REPEAT = ["polars", "duckdb", pytest.param("dask", marks=pytest.mark.slow), SPARK]


def fetched(frame, by="customer_id"):
    return nw.from_native(frame).collect(backend="polars").to_native().sort(by)


def test_evaluate_gives_the_result_in_memory(engine, scored):
    table = scored.drop("city", "autopay", "usage_hours", "useless")  # each column costs a query
    table = pl.concat([table] * 4).with_columns(customer_id=pl.int_range(pl.len()))
    expected = evaluate(table, score=SCORES, segment="plan").to_dict()
    study = evaluate(engine(table), score=SCORES, segment="plan")
    found = study.to_dict()
    for key in ("customers", "churners", "roles", "winner", "tied", "beat_baselines"):
        assert found[key] == expected[key]
    assert found["excluded"].items() >= expected["excluded"].items()
    assert found["baselines"] == pytest.approx(expected["baselines"], rel=1e-9)
    assert found["share_at_retention_cap"] == pytest.approx(expected["share_at_retention_cap"])
    for ours, exact in zip(found["models"], expected["models"], strict=True):
        assert abs(ours["auc"] - exact["auc"]) <= ours["auc_error_bound"] + 1e-12 < 1e-3
        width = exact["e_profits_high"] - exact["e_profits_low"]
        for key in exact.keys() - {"name", "auepc"}:
            binned = "top" in key or key in ("auc", "emp") or "lift" in key
            within = {"abs": 0.06 * width} if key.endswith(("_low", "_high")) else {}
            assert ours[key] == pytest.approx(exact[key], rel=5e-3 if binned else 1e-9, **within)
    for name in ("sensitivity", "mean_clv_by_retention"):
        assert found[name] == [pytest.approx(row) for row in expected[name]]
    for by in ("plan", "tenure_band"):
        assert found["segments"][by] == [pytest.approx(row) for row in expected["segments"][by]]
    assert any("bins" in each for each in found["assumptions"])
    assert "bins" in study.to_html()
    assert len(fetched(study.predictions, "id")) == len(table)


def test_every_engine_draws_a_fair_and_repeatable_sample(engine, monkeypatch):
    monkeypatch.setattr(_lazy_frames, "SAMPLED_ROWS", 4000)
    table = pl.select(place=pl.int_range(12_000), unused=0)
    frame = nw.from_native(engine(table))
    sample = _lazy_frames.sample_rows(frame, len(table), rarest=3000, without=["unused"])
    first, second = (fetched(sample, "place") for _ in range(2))
    assert first.equals(second)
    assert first.columns == ["place"]
    assert first["place"].is_unique().all()
    for groups in (first["place"] // 2400, first["place"] % 5):
        assert np.bincount(groups) == pytest.approx([800] * 5, rel=0.15)


@pytest.mark.parametrize("engine", DASK_IS_A_REPEAT, indirect=True)
def test_a_sample_chooses_the_cuts_and_leaves_the_totals_exact(engine, scored, monkeypatch):
    monkeypatch.setattr(_lazy_frames, "SAMPLED_ROWS", 4000)
    rng = np.random.default_rng(0)
    table = pl.concat([scored.select("churned", "tenure_months", "monthly_revenue", "good")] * 8)
    table = table.with_columns(pl.col("monthly_revenue") * rng.uniform(0.9, 1, len(table)))
    # In this order, the first rows would be no fair sample.
    table = table.sort("churned", "monthly_revenue").with_columns(place=pl.int_range(pl.len()))
    expected = evaluate(table, score="good").to_dict()
    study = evaluate(engine(table), score="good")
    found = study.to_dict()
    assert any("random sample" in each for each in found["assumptions"])
    assert "place" in found["excluded"]
    for key in ("e_profits", "e_profits_arr_at_half", "contacted", "spend", "f1"):
        assert found["models"][0][key] == pytest.approx(expected["models"][0][key], rel=1e-9)
    for key in ("everyone", "perfect"):
        assert found["baselines"][key] == pytest.approx(expected["baselines"][key], rel=1e-9)
    assert found["sensitivity"] == [pytest.approx(row) for row in expected["sensitivity"]]
    bands = expected["segments"]["tenure_band"]
    assert found["segments"]["tenure_band"] == [pytest.approx(row) for row in bands]
    fifths = [row["customers"] for row in found["segments"]["value_quintile"]]
    assert sum(fifths) == len(table)
    assert fifths == pytest.approx([len(table) / 5] * 5, rel=0.15)
    assert 0.9 < found["baselines"]["simple_rule"] / expected["baselines"]["simple_rule"] < 1 + 1e-9
    # The figures' cells add up to all the customers, although the sample shapes them.
    results = study._results
    view = results.views[0]
    assert (view.counts.sum(), results.churners) == pytest.approx((len(table), found["churners"]))
    assert view.profit(view.offers) == pytest.approx(found["models"][0]["e_profits"], rel=0.01)


def test_a_table_with_few_churners_is_not_sampled(scored, monkeypatch):
    monkeypatch.setattr(_lazy_frames, "SAMPLED_ROWS", 50)
    exact, found = (evaluate(each, score="good") for each in (scored, scored.lazy()))
    assert found.baselines == pytest.approx(exact.baselines, rel=5e-3)
    assert "random sample" not in str(found.to_dict()["assumptions"])


def test_a_run_reads_a_large_table_a_few_times_and_shows_progress(
    scored, monkeypatch, tmp_path, capsys
):
    monkeypatch.setattr(_lazy_frames, "SAMPLED_ROWS", 2000)
    copies = pl.concat([scored] * 4).with_columns(customer_id=pl.int_range(pl.len()))
    copies.write_parquet(path := tmp_path / "scored.parquet")
    plans, collect = [], _lazy_frames.collect

    def watched(frame):
        plans.append(frame.to_native().lazy().explain())
        return collect(frame)

    monkeypatch.setattr(_lazy_frames, "collect", watched)
    evaluate(pl.scan_parquet(path), score=SCORES, out=tmp_path / "run", progress=True)
    assert sum("Parquet" in plan and "SLICE" not in plan for plan in plans) == 6 + len(SCORES)
    assert "Reading the customers: 4 of 4" in capsys.readouterr().err


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 0.3},
        {"threshold": 0.5, "economics": Economics(retention_rate="arr", min_contact_cost=0)},
        {"economics": Economics(clv="monthly_revenue", tenure="tenure_months")},
        {"economics": Economics(tenure="years", tenure_unit="years", margin="noisy")},
        {"economics": Economics(revenue="monthly_revenue", revenue_unit="billed")},
    ],
    ids=["threshold", "average", "ready", "years", "billed"],
)
def test_shared_passes_keep_the_totals_under_other_economics(scored, settings):
    table = scored.with_columns(
        years=pl.col("tenure_months") / 12,
        billed=pl.when(pl.col("age") > 40).then(pl.lit("year")).otherwise(pl.lit("month")),
    )
    exact, found = (evaluate(each, score="good", **settings) for each in (table, table.lazy()))
    assert found.sensitivity(offer_rate=[0, 0.07]).to_dicts() == [
        pytest.approx(row) for row in exact.sensitivity(offer_rate=[0, 0.07]).to_dicts()
    ]
    exact = exact.to_dict()
    found = found.to_dict()
    for key, value in exact["models"][0].items():
        if key.startswith(("e_profits", "spend", "break")) and not key.endswith(("low", "high")):
            assert found["models"][0][key] == pytest.approx(value, rel=1e-9)
    assert found["other_valuation"] == pytest.approx(exact["other_valuation"])
    assert found["sensitivity"] == [pytest.approx(row) for row in exact["sensitivity"]]
    bands = exact["segments"]["tenure_band"]
    assert found["segments"]["tenure_band"] == [pytest.approx(row) for row in bands]


def test_a_dask_cluster_values_customers_as_memory_does(scored):
    settings = {"tenure": "tenure_months", "revenue": "monthly_revenue", "pos_label": "Yes"}
    expected = Economics(**settings).fit(scored, scored["churned"]).lifetime_value(scored)
    local = {"processes": False, "dashboard_address": "127.0.0.1:0", "protocol": "inproc://"}
    with LocalCluster(n_workers=1, **local) as cluster, Client(cluster):
        frame = dask.dataframe.from_pandas(scored.to_pandas(), npartitions=2)
        found = fetched(Economics(**settings).fit(frame, "churned").lifetime_value(frame))
    assert found["clv"].to_numpy() == pytest.approx(expected)


def test_only_aggregates_leave_the_engine(monkeypatch):
    """No two customers are alike, but each column has few values, so each aggregate is small."""
    row = pl.int_range(20_000)
    table = pl.select(
        customer_id=row,
        churned=(row % 7 < 2).cast(int),
        tenure_months=row % 11,
        monthly_revenue=10.0 + row % 3,
        score=(row % 5 + 1) / 10,
        visits=row % 19,
    )
    sizes, collect = [], nw.LazyFrame.collect

    def watched(*given, **options):
        sizes.append(len(found := collect(*given, **options)))
        return found

    monkeypatch.setattr(nw.LazyFrame, "collect", watched)
    with duckdb.connect() as connection:
        relation = connection.from_arrow(table.to_arrow())
        evaluate(relation, score="score").to_html()
        assert 0 < max(sizes) < len(table) / 50
        Source(relation).raw()  # which does collect, so the watch would have seen it
        assert max(sizes) == len(table)


@pytest.mark.parametrize("engine", DASK_IS_A_REPEAT, indirect=True)
def test_numbers_and_dates_held_as_text_are_read_as_in_memory(engine, scored):
    today = datetime.date(2024, 12, 31)
    start = pl.lit(today) - pl.duration(days=30 * pl.col("tenure_months"))
    typed = scored.select(
        "customer_id", "churned", "good", pl.col("monthly_revenue").round() * 20, start_date=start
    ).with_columns(end_date=pl.when(pl.col("churned") == "Yes").then(today))
    spelt = typed.with_columns(
        pl.col(pl.Date).dt.strftime("%d/%m/%Y"),
        monthly_revenue=pl.Series([f"${each:,.2f}" for each in typed["monthly_revenue"]]),
    )
    settings = EvaluateSettings(None, score="good", as_of=today)
    found = fetched(read_lazy_table(Source(engine(spelt)).lazy_frame, settings, ["good"]).frame)
    assert found["monthly_revenue"].to_list() == typed["monthly_revenue"].to_list()
    assert found["tenure_days"].to_list() == (30 * scored["tenure_months"]).to_list()


def test_every_job_takes_a_lazy_frame(engine, scored):
    engine = partial(engine, parts=1)  # not every engine keeps the order of several
    assert eprofits.check(engine(scored)).to_dict() == eprofits.check(scored).to_dict()
    study = eprofits.compare(engine(scored), models="logit", folds=2, jobs=1)
    assert study.to_dict()["customers"] == len(scored)
    active = scored.drop("churned")
    exact, found = (
        eprofits.plan(study, each, control=0.3, accept_rate=1) for each in (active, engine(active))
    )
    assert found.contacts.equals(exact.contacts)
    measured = eprofits.audit(engine(assigned(found)), engine(scored))
    assert measured.to_dict() == eprofits.audit(exact, scored).to_dict()


def test_an_unknown_engine_is_refused_by_name():
    frame = SimpleNamespace(to_native=object, implementation=nw.Implementation.IBIS)
    with refused("unsupported-engine", match="ibis"):
        _lazy_frames.join_lookup(frame, pl.DataFrame({"key": [1.0]}), ["key"])


@pytest.mark.parametrize("engine", DASK_IS_A_REPEAT, indirect=True)
def test_an_untidy_table_with_dates_groups_and_a_history(engine, scored):
    row = pl.int_range(pl.len())
    today = datetime.date(2024, 12, 31)
    left = pl.lit(today) - pl.duration(days=row % 400)
    end = pl.when(pl.col("churned") == "Yes").then(left)
    table = scored.with_columns(
        start_date=end.fill_null(today) - pl.duration(days=30 * pl.col("tenure_months")),
        end_date=end,
        account=row // 3,
        accepts=0.2 + row % 3 / 10,
        churned=pl.when(row % 97 > 0).then("churned"),
        monthly_revenue=pl.when(row % 89 == 1)
        .then(float("nan"))
        .when(row % 83 == 2)
        .then(-5.0)
        .otherwise("monthly_revenue"),
    ).drop("tenure_months", "city", "age", "usage_hours", "autopay", "useless")
    table = table.drop("noisy", "contract", "support_tickets", "cancel_reason")
    economics = Economics(accept_rate="accepts", retention="by:plan", lifetime_months=24)
    settings = {"score": "good", "group": "account", "as_of": today, "economics": economics}
    expected = evaluate(table[:1000], history=table[1000:], **settings)
    found = evaluate(engine(table[:1000]), history=engine(table[1000:]), **settings)
    assert sorted(found.warnings) == sorted(expected.warnings)
    assert found.baselines == pytest.approx(expected.baselines)
    for key, within in {"e_profits": 1e-9, "e_profits_low": 0.05, "e_profits_high": 0.05}.items():
        assert found.table[key][0] == pytest.approx(expected.table[key][0], rel=within)


@pytest.mark.parametrize(
    "settings",
    [
        {"tenure": "tenure_months", "revenue": "monthly_revenue"},
        {
            "tenure": "years",
            "tenure_unit": "years",
            "revenue": "monthly_revenue",
            "margin": "noisy",
        },
        {"tenure": "tenure_months", "revenue": "monthly_revenue", "retention": "weibull"},
        {"clv": "monthly_revenue", "accept_rate": 0.6},
    ],
    ids=["usual", "years", "weibull", "ready"],
)
def test_economics_stays_lazy(engine, scored, settings):
    table = scored.with_columns(years=pl.col("tenure_months") / 12)
    settings = settings | {"pos_label": "Yes"}
    frame = engine(table)
    exact = Economics(**settings).fit(table, table["churned"])
    economics = Economics(**settings).fit(frame, "churned")
    rows = economics.breakdown(frame, "churned", "good")
    assert type(rows) is type(frame)
    expected = exact.breakdown(table, table["churned"], table["good"])
    rows = fetched(rows)
    for name in ("clv", "offer", "contact", "break_even", "profit"):
        assert rows[name].to_numpy() == pytest.approx(expected[name].to_numpy(), rel=1e-9)
    assert rows["outcome"].to_list() == expected["outcome"].to_list()
    values = fetched(economics.lifetime_value(frame))["clv"].to_numpy()
    assert values == pytest.approx(np.asarray(exact.lifetime_value(table)))
    if "tenure" in settings:
        kept = fetched(economics.predict_retention(frame))["retention"].to_numpy()
        assert kept == pytest.approx(np.asarray(exact.predict_retention(table)))


@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"good": pl.col("good") * 100}, "score-not-probability", "'good'"),
        ({"good": pl.when(pl.col("age") > 20).then("good")}, "score-not-probability", "'good'"),
        ({"tenure_months": -pl.col("tenure_months")}, "out-of-range", "'tenure_months'"),
        ({"monthly_revenue": "plan"}, "not-numbers", "'monthly_revenue'"),
        ({"churned": pl.lit("No")}, "one-class", None),
    ],
)
def test_bad_values_are_refused(engine, scored, change, code, named):
    with refused(code, match=named):
        evaluate(engine(scored.with_columns(**change)), score="good")


def test_the_command_streams_a_folder_and_plan_opens_its_run(command, scored, monkeypatch):
    scored.write_parquet("parts", partition_by="plan")
    expected = evaluate("parts", score=SCORES, out="whole")
    use_batch_sizes(monkeypatch, small_parquet_rows=100)
    status, out, err = command("evaluate", "parts", "--score", "good", "--out", "run", "--json")
    assert status == 0, err
    assert "stayed in their engine" in out
    assert evaluate("parts", score=SCORES).baselines == pytest.approx(expected.baselines)
    streamed, whole = (
        eprofits.plan(run, scored, score="good", accept_rate=1) for run in ("run", "whole")
    )
    assert streamed.to_dict()["expected_profit"] == pytest.approx(
        whole.to_dict()["expected_profit"]
    )


@pytest.mark.slow
def test_the_report_does_not_grow_with_the_rows(scored):
    rng, sizes = np.random.default_rng(0), []
    for copies in (10, 40):
        table = pl.concat([scored] * copies).drop("customer_id")
        table = table.with_columns(
            pl.col("good", "monthly_revenue") * rng.uniform(0.9, 1, len(table))
        )
        sizes.append(
            [len(evaluate(each, score="good").to_html()) for each in (table, table.lazy())]
        )
    assert sizes[1] == pytest.approx(sizes[0], abs=20_000)


ROW = pl.int_range(pl.len())
UNTIDY = {
    "blank text": {"x": pl.when(pl.col("good") > 0.12).then(pl.lit(" ")).otherwise(pl.lit("low"))},
    "a sentinel": {"x": pl.when(ROW % 100 == 0).then(-9999.0).otherwise(1 + pl.col("good"))},
    "an outlier": {"monthly_revenue": pl.when(ROW == 5).then(1e9).otherwise("monthly_revenue")},
    "a row number": {"x": pl.col("good").rank("ordinal").cast(int) + 1000},
    "no label": {"churned": pl.when(ROW % 5 == 0).then(pl.lit("N/A")).otherwise("churned")},
    "no tenure": {
        "clv": "monthly_revenue",
        "tenure_months": pl.when(ROW > 9).then("tenure_months"),
    },
}


@pytest.mark.parametrize("case", UNTIDY)
def test_untidy_columns_give_the_result_in_memory(scored, case):
    table = scored.with_columns(**UNTIDY[case])
    table = table.drop("monthly_revenue") if "clv" in table.columns else table
    exact, found = (evaluate(each, score="noisy").to_dict() for each in (table, table.lazy()))
    assert found["customers"] == exact["customers"] == (1200 if case == "no label" else 1500)
    assert found["excluded"].keys() >= exact["excluded"].keys()
    assert found["baselines"] == pytest.approx(exact["baselines"], rel=5e-3)
    for key in ("e_profits", "e_profits_top"):
        assert found["models"][0][key] == pytest.approx(exact["models"][0][key], rel=5e-3)


def test_missing_rows_and_labels_are_refused(engine, scored):
    with refused("no-rows"):
        evaluate(
            nw.from_native(engine(scored)).filter(nw.col("good") > 2).to_native(), score="good"
        )
    gaps = engine(scored.with_columns(pl.col("churned").replace("No", None)))
    with refused("missing-labels"):
        Economics(revenue="monthly_revenue", tenure="tenure_months", pos_label="Yes").fit(
            gaps, "churned"
        )
