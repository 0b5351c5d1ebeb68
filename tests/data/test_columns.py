"""Roles, and the columns that are left out."""

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, InputError, evaluate


def read(frame, **settings):
    return evaluate(frame, score="good", **settings)


def roles(frame, **settings):
    return read(frame, **settings).to_dict()["roles"]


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
    study = read(frame.with_columns(pl.col(label).replace({"Yes": "Churned", "No": "Stayed"})))
    expected = {"label": label, "tenure": tenure, "revenue": revenue, "id": "customer_id"}
    assert study.to_dict()["roles"] == expected
    assert (study.economics.tenure_unit, study.economics.revenue_unit) == units


def test_revenue_is_preferred_to_a_ready_value(scored):
    both = scored.with_columns(CLV=pl.col("monthly_revenue") * 9)
    assert "clv" not in roles(both)
    assert roles(both.drop("monthly_revenue"))["clv"] == "CLV"
    assert "revenue" not in roles(both, economics=Economics(clv="clv"))


def test_stops_and_lists_candidates_when_unsure(scored):
    with pytest.raises(InputError, match="could be the revenue: 'monthly_revenue', 'MRR'"):
        read(scored.with_columns(MRR=1.0))
    with pytest.raises(InputError, match="header for the label.*'autopay'.*'gone'"):
        read(scored.rename({"churned": "gone"}))
    with pytest.raises(InputError, match="header for the revenue.*'Total Revenue'"):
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
    assert read(frame, label=header, churned=churned).predictions["churned"].to_list() == list(y)


@pytest.mark.parametrize("header", ["Active", "retained", "status", "is_renewed"])
def test_yes_under_a_header_that_may_mean_stayed_is_not_guessed(scored, header):
    with pytest.raises(InputError, match="which value marks a churner"):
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
    said = " ".join(study.warnings)
    assert "2 rows where 'churned' is missing" in said
    assert "1 row where 'monthly_revenue' is missing" in said
    assert "negative for 3 customers" in said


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
    result = read(frame).to_dict()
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
    assert any("'rare_reason' may give the label away" in each for each in result["warnings"])
    assert any("'old_score' may give the label away" in each for each in result["warnings"])


def test_drop_and_keep_override(scored):
    result = read(scored, drop="Plan", keep=["cancel_reason", "noisy", "useless"]).to_dict()
    assert result["excluded"].keys() == {"customer_id", "plan"}
    assert any("'cancel_reason' may give" in each for each in result["warnings"])


def test_duplicate_rows_are_reported_and_kept(scored):
    result = read(pl.concat([scored, scored[:4]])).to_dict()
    assert result["customers"] == len(scored) + 4
    assert any("4 duplicate rows" in each for each in result["warnings"])


def test_a_dropped_column_need_not_be_clean(scored):
    frame = scored.with_columns(scored["age"].cast(pl.String).scatter(5, "ask Sales"))
    with pytest.raises(InputError, match="'ask Sales'.*`drop=`"):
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
    assert "last value before leaving" in " ".join(wipe(left & (pl.col("age") > 50)).warnings)
    with pytest.raises(InputError, match="100% of churners but 0% of the customers who stayed"):
        wipe(left)


def test_a_setting_that_ready_values_ignore_is_reported(scored):
    study = read(scored.rename({"monthly_revenue": "clv"}), economics=Economics(margin=0.5))
    assert "`margin=` has no effect" in " ".join(study.warnings)
