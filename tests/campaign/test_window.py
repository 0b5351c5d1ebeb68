"""Runs and plans whose label covers a known number of months, against a simulated truth."""

import datetime
import json

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, Offer, check, compare, evaluate, plan
from messages import codes, refused, warning

FREE = Offer("free", cost=0, contact_cost=0)
LONG = "stays for the whole"


def cohort(window, rows=8000, seed=0, hazards=(0.02, 0.04), spacing=1):
    rng = np.random.default_rng(seed)
    kind = rng.integers(0, 2, rows)
    risk = 1 - (1 - np.take(hazards, kind)) ** window
    columns = {"customer_id": np.arange(rows), "kind": kind, "monthly_charges": 100.0, "p": risk}
    tenure = spacing * rng.integers(0, 60 // spacing, rows)
    return pl.DataFrame(columns | {"tenure_months": tenure, "churn": rng.random(rows) < risk})


def true_value(hazard, horizon):
    """By brute force: the months of those who outlast the horizon, less those of the others."""
    months = np.random.default_rng(0).geometric(hazard, 200_000)
    paid = months.clip(None, 36)
    return 30 * (paid[months > horizon].mean() - paid[months <= horizon].mean())


@pytest.fixture(scope="module")
def quarter():
    return cohort(3)


@pytest.fixture(scope="module")
def today():
    return cohort(3, 2000, seed=1).drop("churn")


@pytest.fixture(scope="module")
def windowed(quarter, tmp_path_factory):
    out = tmp_path_factory.mktemp("window")
    return compare(quarter, window=3, drop="p", models="logit", folds=2, jobs=1, out=out), out


@pytest.fixture(scope="module")
def scored_quarter(quarter):
    return evaluate(quarter, score="p", window=3)


@pytest.fixture(scope="module")
def undated(quarter):
    return evaluate(quarter, score="p")


def test_a_cohort_gives_the_true_value_and_churners(windowed, today):
    study, folder = windowed
    assert study.predictions["clv"].mean() == pytest.approx(true_value(0.03, 3), rel=0.1)
    assert "leaving within 3 months" in study.verdict
    assert [study.to_dict()[key] for key in ("window", "other_valuation")] == [3, None]
    figures = plan(folder, today, do_not_contact=list(range(1000))).to_dict()
    assert figures["expected_churners"] == pytest.approx(today["p"].sum(), rel=0.1)
    assert figures["expected_churners"] == figures["model_churners"]
    assert figures["window"] == figures["horizon"] == 3
    assert LONG not in figures["verdict"] + study.verdict
    assert plan(folder, today, offers=FREE).contacts.equals(
        plan(study, today, offers=FREE).contacts
    )


def test_a_yearly_label():
    hazard = 1 - 0.866 ** (1 / 12)
    table = cohort(12, hazards=(hazard, hazard), spacing=12)
    study = evaluate(table, score="p", window=12)
    assert study.predictions["clv"].mean() == pytest.approx(true_value(hazard, 12), rel=0.05)
    assert LONG in study.verdict
    assert LONG in plan(study, table).verdict
    assert LONG not in plan(study, table, horizon=3).verdict


def test_another_horizon_converts_the_probabilities(scored_quarter, today):
    chosen = plan(scored_quarter, today, horizon=6, offers=FREE)
    risk = 1 - (1 - today["p"].to_numpy()) ** 2
    assert chosen.contacts.sort("customer_id")["churn_probability"].to_numpy() == pytest.approx(
        risk
    )
    assert chosen.to_dict()["expected_churners"] == pytest.approx(risk.sum())
    assert chosen.contacts["clv"].mean() == pytest.approx(true_value(0.03, 6), rel=0.1)
    assert "were converted" in chosen.verdict


def test_a_window_can_be_given_at_the_plan(scored_quarter, undated, today):
    early = plan(scored_quarter, today, window=3, offers=FREE)
    late = plan(undated, today, window=3, offers=FREE)
    names_of_runs = ["run", "campaign_key"]
    assert late.contacts.drop(names_of_runs).equals(early.contacts.drop(names_of_runs))
    later = plan(undated, today)
    assert later.to_dict()["window"] is None
    assert "pass `window=`" in later.verdict


def test_ready_values_need_no_curve_for_a_horizon(quarter):
    table = quarter.drop("tenure_months").rename({"monthly_charges": "clv"})
    figures = plan(evaluate(table, score="p", window=3), table.drop("churn"), horizon=1).to_dict()
    assert figures["expected_churners"] == pytest.approx(0.03 * len(table), rel=0.02)


def test_an_engine_and_a_history_agree_with_memory(quarter):
    first, *others = (
        evaluate(table, score="p", window=3, history=past).to_dict()
        for table, past in ((quarter, None), (quarter.lazy(), None), (quarter, quarter.lazy()))
    )
    for other in others:
        assert other["baselines"]["everyone"] == pytest.approx(first["baselines"]["everyone"])


def test_with_dates_tenure_is_counted_to_the_first_day(quarter):
    day = datetime.date(2024, 1, 1)
    days = quarter.with_columns(tenure_days=30 * pl.col("tenure_months")).drop("tenure_months")
    dated = days.with_columns(
        start_date=day - pl.duration(days="tenure_days"),
        end_date=pl.when("churn").then(datetime.date(2024, 2, 15)),
    ).drop("tenure_days")
    expected = evaluate(days, score="p", window=3).predictions["clv"]
    for table, past in ((dated, None), (dated.drop("end_date"), None), (dated, dated)):
        assert (
            evaluate(table, score="p", window=3, history=past).predictions["clv"].equals(expected)
        )
    with refused("window-differs-from-run", match="Make the run again"):
        plan(evaluate(dated, score="p"), dated, window=3)
    with refused("unnamed-roles", match="cannot be worked out from dates"):
        check(dated.drop("churn"), window=3)


def test_neighbouring_tenures_get_like_values(today):
    rng = np.random.default_rng(0)
    leaves, joined = rng.geometric(0.03, 2000), rng.integers(1, 100, 2000)
    table = today.with_columns(tenure_months=np.minimum(leaves, joined), churn=leaves <= joined)
    run = evaluate(table, score="p")
    some = today.filter(pl.col("tenure_months").is_between(43, 46), kind=0)
    usual = plan(run, some, offers=FREE)
    named = plan(run, some, offers=FREE, lifetime_months="perpetuity")
    sane, noisy = (
        chosen.contacts["clv"].max() / chosen.contacts["clv"].min() for chosen in (usual, named)
    )
    assert sane < 1.1 < 1.5 < noisy
    assert usual.contacts.equals(plan(run, some, offers=FREE, lifetime_months=36).contacts)
    assert "next 36 months" in usual.verdict
    assert "perpetuity" in named.verdict


@pytest.mark.parametrize("lazy", [False, True])
def test_an_undated_verdict_shows_the_other_valuation(quarter, lazy):
    undated, summed = (
        evaluate(
            quarter.lazy() if lazy else quarter,
            score="p",
            economics=Economics(offer_rate=0.05, lifetime_months=months),
        )
        for months in (None, 36)
    )
    assert undated.table["e_profits"][0] > summed.table["e_profits"][0] > 0
    for one, other, months in ((undated, summed, 36), (summed, undated, None)):
        total = pytest.approx(other.table["e_profits"][0])
        assert one.to_dict()["other_valuation"] == {"lifetime_months": months, "e_profits": total}
        assert "no end date" in one.verdict
        assert "36 months" in one.verdict


def test_a_plan_warns_of_an_idle_cap(undated, today):
    def at_tenure(months, **settings):
        table = today.head(200).with_columns(tenure_months=pl.lit(months))
        return plan(undated, table, offers=FREE, **settings)

    assert "`retention_cap=`" in warning(at_tenure(0, retention_cap=0.9), "unused-option")
    capped_perpetuity = at_tenure(0, retention_cap=0.9, lifetime_months="perpetuity")
    assert "unused-option" not in codes(capped_perpetuity)


def test_flags_and_the_settings_file(quarter, tmp_path, command):
    quarter.write_csv(table := tmp_path / "cohort.csv")
    config, run = tmp_path / "settings.toml", tmp_path / "run"
    flags = ["--window", "3", "--lifetime-months", "perpetuity"]
    assert command("check", table, *flags, "--out", config)[0] == 0
    assert command("evaluate", table, "--score", "p", "--config", config, "--out", run)[0] == 0
    for more, months in (([], None), (["--lifetime-months", "24"], 24)):
        figures = json.loads(command("plan", run, table, "--config", config, *more, "--json")[1])
        assert (figures["window"], figures["mean_clv_by_retention"][0]["lifetime_months"]) == (
            3,
            months,
        )
    for wrong in (["--lifetime-months", "ever"], ["--lifetime-months", "1.5"], ["--window", "0"]):
        assert command("plan", run, table, *wrong)[0] == 2
