"""The customer-by-cut-off table, against a day-by-day count."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from eprofits import CutoffSplit, InputError, prepare
from messages import codes

FIRST, AS_OF = date(2024, 1, 1), date(2024, 12, 31)
OUTCOMES = ["churned", "outcome_months", "outcome_left"]
SCHEMA = {"customer_id": pl.String, "start_date": pl.Date, "end_date": pl.Date, "mrr": pl.Float64}
# The edges of months are where mistakes hide.
EDGES = [
    (date(2024, month, 1) - FIRST).days + step for month in range(2, 13) for step in (-1, 0, 1)
]
DAYS = st.integers(0, 365) | st.sampled_from(EDGES)
WHO = st.sampled_from("abc")
SUBSCRIPTIONS = st.lists(st.tuples(WHO, DAYS, st.none() | DAYS, st.integers(1, 9)), max_size=8)
EVENTS = st.lists(st.tuples(WHO, DAYS, st.integers(1, 9)), max_size=12)


def day(number):
    return None if number is None else FIRST + timedelta(number)


def subscriptions(drawn):
    rows = {(who, day(a), day(b if b is None else max(a, b)), mrr) for who, a, b, mrr in drawn}
    always = [(who, FIRST, None, 5) for who in "wxyz" * 1] + [
        (who, FIRST, FIRST, 1) for who in "abc"
    ]
    return pl.DataFrame([*sorted(rows - {*always}, key=str), *always], SCHEMA, orient="row")


def invoices(drawn):
    rows = [("z", FIRST, 1.5), ("z", AS_OF, 2.5), *((who, day(n), x + 0.5) for who, n, x in drawn)]
    return {"invoices": pl.DataFrame(rows, ["customer_id", "date", "amount"], orient="row")}


def stretches(own, grace):
    """Each unbroken run of days, as its first and last."""
    served = set()
    for _, start, end, _ in own.iter_rows():
        served |= set(range(start.toordinal(), (end or date(2025, 2, 1)).toordinal() + 1))
    days = sorted(served)
    firsts = [b for a, b in zip([0, *days], days, strict=False) if b - a - 1 > grace]
    lasts = [a for a, b in zip(days, [*days[1:], 10**9], strict=True) if b - a - 1 > grace]
    return [tuple(map(date.fromordinal, pair)) for pair in zip(firsts, lasts, strict=True)]


@settings(max_examples=30, phases=[Phase.generate])
@given(SUBSCRIPTIONS, st.sampled_from([0, 20]))
def test_rows_labels_and_tenure_match_a_count_of_days(drawn, grace):
    table = subscriptions(drawn)
    found = prepare(table, as_of=AS_OF, grace=grace, horizon=2).table
    expected = {}
    for (who,), own in table.group_by("customer_id"):
        for first, last in stretches(own, grace):
            for cutoff in pd.date_range("2024-02-01", "2025-01-01", freq="MS"):
                if first < cutoff.date() <= last:
                    over = (cutoff + pd.DateOffset(months=2)).date()
                    passed = (pd.Timestamp(first) + pd.DateOffset(months=n) for n in range(1, 14))
                    tenure = sum(each < cutoff for each in passed)
                    expected[who, cutoff.date()] = (
                        tenure,
                        last < over if over.year == 2024 else None,
                    )
    rows = found.select("customer_id", "cutoff", "tenure_months", "churned").iter_rows()
    # Whether the last horizon is over depends on the grace, which has a test of its own.
    assert {
        (who, cutoff): (tenure, left if cutoff < date(2024, 11, 1) else None)
        for who, cutoff, tenure, left in rows
    } == expected


@settings(max_examples=30, phases=[Phase.generate])
@given(SUBSCRIPTIONS, EVENTS, SUBSCRIPTIONS, EVENTS, st.integers(3, 11), st.integers(0, 60))
def test_nothing_dated_at_a_cutoff_or_later_changes_its_features(
    drawn, events, other, other_events, month, shift
):
    cutoff = date(2024, month, 1)
    at = (cutoff - FIRST).days
    moved = [
        (
            who,
            a,
            b if b is not None and max(a, b) < at else (at + shift if shift % 3 else None),
            mrr,
        )
        for who, a, b, mrr in drawn
        if a < at
    ]
    # Rows that differ only in their end would become copies of each other.
    distinct = len({(who, a, mrr) for who, a, _, mrr in drawn}) == len(drawn)
    moved = (moved if distinct else drawn) + [each for each in other if each[1] >= at]
    later = [each for each in events if each[1] < at] + [e for e in other_events if e[1] >= at]

    def features(rows, paid):
        table = prepare(subscriptions(rows), events=invoices(paid), as_of=AS_OF, grace=5).table
        return table.filter(pl.col("cutoff") == cutoff).drop(OUTCOMES)

    before, after = features(drawn, events), features(moved, later)
    # Only a renewal on its way decides whether someone between subscriptions has a row at all.
    both = pl.col("customer_id").is_in([*{*before["customer_id"]} & {*after["customer_id"]}])
    assert len(before.filter(both)) >= 4
    assert before.filter(both).equals(after.filter(both))


def test_later_snapshots_change_no_earlier_feature(business):
    whole, last = business.snapshots, date(2025, 6, 30)
    later = pl.col("month") > last
    changed = whole.filter(~later | (pl.int_range(pl.len()) % 50 > 0)).with_columns(
        pl.when(later).then(pl.col(name) * 3).otherwise(name).alias(name)
        for name in ("logins", "monthly_revenue")
    )
    before, after = (
        prepare(each).table.filter(pl.col("cutoff") <= last + timedelta(1)).drop(OUTCOMES)
        for each in (whole, changed)
    )
    assert len(before) > 5000
    assert before.equals(after)


def test_an_account_is_one_customer():
    rows = [
        ("a", date(2024, 1, 10), date(2024, 3, 31), 10),  # an upgrade on the day of the end
        ("a", date(2024, 3, 31), date(2024, 5, 31), 30),  # a renewal on the next day
        ("a", date(2024, 6, 1), date(2024, 7, 28), 30),  # a renewal five days late
        ("a", date(2024, 8, 3), None, 40),
        ("a", date(2024, 4, 15), date(2024, 5, 15), 7),  # an add-on
    ]
    table = pl.DataFrame(rows, SCHEMA, orient="row")
    kept = prepare(table, as_of=AS_OF, grace=5).table
    assert kept["monthly_revenue"].to_list() == [10, 10, 30, 37, 30, 30, 30, 40, 40, 40, 40, 40]
    assert kept["tenure_months"].to_list() == list(range(12))
    assert not kept["churned"].any()
    # Someone who left in the last five days might still come back.
    assert kept.drop_nulls("churned")["cutoff"].max() == date(2024, 9, 1)
    strict = prepare(table, as_of=AS_OF, grace=4)
    assert strict.table.filter("churned")["cutoff"].dt.month().to_list() == [5, 6, 7]
    assert strict.table["times left before"].to_list() == [0] * 6 + [1] * 5
    assert codes(strict)[0] == "short-gaps"


def test_both_shapes_of_one_business_give_the_same_rows(business):
    names = ["customer_id", "cutoff", "tenure_months", "monthly_revenue", "plan", *OUTCOMES]
    first, second = (
        prepare(each).table[names] for each in (business.subscriptions, business.snapshots)
    )
    assert first.filter(pl.col("cutoff") >= second["cutoff"].min()).equals(second)


@pytest.mark.parametrize("form", ["%Y-%m", "%Y-%m-01", "%b %Y"])
def test_snapshots_may_name_only_the_month(business, form):
    named = business.snapshots.with_columns(pl.col("month").dt.strftime(form))
    assert (
        prepare(named).table.drop("cutoff").equals(prepare(business.snapshots).table.drop("cutoff"))
    )


@pytest.mark.parametrize("marked", ["status", "end", "afterwards"])
def test_a_label_or_an_end_in_snapshots_says_the_same_as_absence(business, marked):
    plain = business.snapshots
    last = plain.unique("customer_id", keep="last").filter(pl.col("month") < business.as_of)
    gone = last.with_columns(
        pl.col("month").dt.offset_by("1mo").dt.month_end(), logins=pl.lit(0, pl.Int64)
    )
    if marked == "afterwards":
        table = plain.with_columns(churned=~pl.col("customer_id").is_in(business.active.implode()))
    elif marked == "end":
        table = pl.concat([plain, gone.with_columns(end_date="month")], how="diagonal")
    else:
        states = ((plain, "active"), (gone, "churned"))
        table = pl.concat(rows.with_columns(status=pl.lit(state)) for rows, state in states)
    assert prepare(table).table.equals(prepare(plain).table)


def test_the_command_writes_the_table(business, command):
    business.subscriptions.write_csv("subscriptions.csv")
    business.tickets.write_csv("tickets.csv")
    status, out, _ = command(
        "prepare", "subscriptions.csv", "--events", "tickets.csv", "--out", "t.parquet"
    )
    assert status == 0
    expected = prepare(business.subscriptions.to_pandas(), events={"tickets": business.tickets})
    assert isinstance(expected.table, pd.DataFrame)
    assert expected.table["churned"].dtype == float  # which scikit-learn takes, unlike objects
    written = pl.read_parquet("t.parquet")
    assert written[expected.features].to_pandas().equals(expected.table[expected.features])
    assert "tickets, last 30 days" in expected.features
    assert "'total_paid' is not used: it describes the day of the export" in out
    assert not {"total_paid", "cancel_reason", "end_date"} & set(written.columns)
    again = ("prepare", "subscriptions.csv", "--events", "tickets.csv", "--force", "--out")
    assert "is an input" in command(*again, "tickets.csv")[2]


def test_the_splitter_never_learns_from_a_horizon_that_is_not_over(business):
    table = (
        prepare(business.snapshots)
        .table.drop_nulls("churned")
        .sample(fraction=1, shuffle=True, seed=0)
    )
    folds = list(CutoffSplit(3, horizon=3).split(table))
    for train, test in folds:
        assert table["cutoff"][train].dt.offset_by("3mo").max() == table["cutoff"][test].min()
    judged = np.concatenate([test for _, test in folds])
    assert len(judged) == len(set(judged))
    X, y = table.select("logins").to_numpy(), table["churned"]
    scores = cross_val_score(
        LogisticRegression(), X, y, groups=table["cutoff"], cv=CutoffSplit(3), scoring="roc_auc"
    )
    assert scores.min() > 0.6
    with pytest.raises(InputError, match="Lower `n_splits=`"):
        CutoffSplit(12).split(table)
    with pytest.raises(InputError, match="cut-off date"):
        CutoffSplit().split(X)
