"""Roles, and the columns that are left out."""

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, evaluate
from eprofits.data.infer._labelled_table import read_labelled_table
from eprofits.io._source import Source
from eprofits.settings._groups import Columns
from messages import codes, refused, warning


def read(frame, **settings):
    return evaluate(frame, score="good", **settings)


def labelled(frame, **settings):
    return read_labelled_table(Source(frame).read(), Columns(**settings))


def roles(frame, **settings):
    return labelled(frame, **settings).roles


@pytest.mark.parametrize(
    ("label", "tenure", "revenue", "units"),
    [
        ("Churn", "tenure", "MonthlyCharges", ("months", "month")),
        ("Customer Status", "Tenure in Days", "mrr_amount", ("days", "month")),
        ("IS_CHURNED", "tenureYears", "Annual Revenue (USD)", ("years", "year")),
        ("Exited", "Account Length", "quarterly_fee", ("months", "quarter")),
    ],
)
def test_usual_headers(scored, label, tenure, revenue, units):
    frame = scored.rename({"churned": label, "tenure_months": tenure, "monthly_revenue": revenue})
    found = labelled(frame.with_columns(pl.col(label).replace({"Yes": "Churned", "No": "Stayed"})))
    expected = {"label": label, "tenure": tenure, "revenue": revenue, "id": "customer_id"}
    assert found.roles == expected
    assert (found.economics.tenure_unit, found.economics.revenue_unit) == units
    assert (found.schema.tenure_unit, found.schema.revenue_unit) == units


def test_revenue_is_preferred_to_a_ready_value(scored):
    both = scored.with_columns(CLV=pl.col("monthly_revenue") * 9)
    assert "clv" not in roles(both)
    assert roles(both.drop("monthly_revenue"))["clv"] == "CLV"
    assert "revenue" not in roles(both, economics=Economics(clv="clv"))


def test_stops_and_lists_candidates_when_unsure(scored):
    with refused("unnamed-roles", "could be the revenue: 'monthly_revenue', 'MRR'"):
        read(scored.with_columns(MRR=1.0))
    with refused("unnamed-roles", "header for the label.*'autopay'.*'gone'"):
        read(scored.rename({"churned": "gone"}))
    with refused("unnamed-roles", "header for the revenue.*'Total Revenue'"):
        read(scored.rename({"monthly_revenue": "Total Revenue"}))


@pytest.mark.parametrize(
    ("header", "left", "stayed", "churned"),
    [
        ("churn", "TRUE", "FALSE", None),
        ("churn", 1.0, 0.0, None),
        ("status", "Cancelled", "Active", None),
        ("status", "B", "A", "b"),
        ("retained", 0, 1, "0"),
        ("retained", False, True, False),
    ],
)
def test_label_values(scored, header, left, stayed, churned):
    y = scored["churned"] == "Yes"
    frame = scored.drop("churned").with_columns(pl.Series(header, np.where(y, left, stayed)))
    assert labelled(frame, label=header, churned=churned).y.tolist() == list(y)


@pytest.mark.parametrize("header", ["Active", "retained", "status", "is_renewed"])
def test_yes_under_a_header_that_may_mean_stayed_is_not_guessed(scored, header):
    with refused("unknown-label-values"):
        read(scored.rename({"churned": header}), label=header)


def test_rows_without_a_role_value_are_counted_out(scored):
    frame = scored.with_columns(
        scored["churned"].clone().scatter([0, 1], None),
        scored["monthly_revenue"].clone().scatter([1, 2], None).scatter([3, 4, 5], -1.0),
    )
    study = read(frame)
    assert study.to_dict()["customers"] == len(scored) - 3
    assert study.predictions["row"][0] == 3
    assert study.predictions["clv"][:3].to_list() == [0, 0, 0]
    assert "2 rows where 'churned'" in warning(study, "missing-values")
    assert "1 row where 'monthly_revenue'" in warning(study, "missing-values")
    assert "3 customers" in warning(study, "negative-values")


def test_leaks_and_ids_are_left_out(scored):
    y, rng = (scored["churned"] == "Yes").to_numpy(), np.random.default_rng(0)
    noise = rng.random(len(y))

    def where(rows):
        return pl.Series(np.where(rows, noise, np.nan), nan_to_null=True)

    frame = scored.with_columns(
        forwards=y + noise / 2,
        backwards=noise / 2 - y,
        second_label=np.where(y, "x", "y"),
        middle_code=np.where(y, 2, np.where(noise > 0.5, 1, 3)),
        only_stayers=where(~y) * 9,
        some_churners=where(y & (noise > 0.5)) * 9,
        exit_fee=np.where(y & (noise > 0.3), 9 * noise, 0),
        rare_reason=np.where(y & (noise > 0.88), "price", "none"),
        email=np.array([f"{each}@example.com" for each in range(len(y))]),
        line=np.arange(len(y)),
        constant=7,
        harmless=where(noise > 0.7) * 9,
        branch=np.array([f"B{each}" for each in rng.integers(700, size=len(y))]),
        old_score=rng.normal(2.3 * y),
    )
    study = read(frame)
    result = study.to_dict()
    leaks = {name for name, why in result["excluded"].items() if "gives the label away" in why}
    assert leaks == {
        "cancel_reason",
        "forwards",
        "backwards",
        "second_label",
        "middle_code",
        "only_stayers",
        "some_churners",
        "exit_fee",
    }
    others = {"customer_id", "email", "line", "constant", "noisy", "useless"}
    assert result["excluded"].keys() - leaks == others
    assert "'rare_reason'" in warning(study, "possible-leak")
    assert "'old_score'" in warning(study, "possible-leak")


def test_drop_and_keep_override(scored):
    study = read(scored, drop="Plan", keep=["cancel_reason", "noisy", "useless"])
    assert study.to_dict()["excluded"].keys() == {"customer_id", "plan"}
    assert "'cancel_reason'" in warning(study, "possible-leak")


def test_a_dropped_column_need_not_be_clean(scored):
    frame = scored.with_columns(scored["age"].cast(pl.String).scatter(5, "ask Sales"))
    with refused("text-among-numbers", "'ask Sales'.*`drop=`"):
        read(frame)
    assert "age" in read(frame, drop="age").to_dict()["excluded"]


def test_a_saved_index_is_no_feature(scored):
    frame = scored.select((pl.int_range(pl.len()) * 50).alias("Unnamed: 0"), pl.all())
    assert "Unnamed: 0" in read(frame).to_dict()["excluded"]


@pytest.mark.parametrize("wiped", [0.0, None])
def test_revenue_wiped_at_cancellation(scored, wiped):
    def wipe(rows):
        revenue = pl.when(rows).then(wiped).otherwise("monthly_revenue")
        return read(scored.with_columns(monthly_revenue=revenue))

    left = pl.col("churned") == "Yes"
    assert "wiped-revenue" in codes(wipe(left & (pl.int_range(pl.len()) % 12 == 0)))
    with refused("wiped-revenue", "`keep=`"):
        wipe(left & (pl.col("age") > 40))
    with refused("wiped-revenue", "100% of churners but 0%.*free trials"):
        wipe(left)


def test_a_setting_that_ready_values_ignore_is_reported(scored):
    study = read(scored.rename({"monthly_revenue": "clv"}), economics=Economics(margin=0.5))
    assert "`margin=`" in warning(study, "unused-option")
