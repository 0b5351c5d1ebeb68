"""Tenure from dates, and dates as people write them."""

import datetime

import narwhals as nw
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eprofits import Economics, check, compare, evaluate, plan
from eprofits.data._tenure import Dates
from eprofits.io._dates import as_dates
from eprofits.io._source import Source
from messages import refused, warning

TODAY = datetime.date(2024, 12, 31)
DAYS = st.dates(datetime.date(1970, 1, 1), datetime.date(2060, 1, 1))


@pytest.fixture(scope="module")
def dated(scored):
    """The customers with tenure in days, and with the dates that give it."""
    days = 30 * pl.col("tenure_months") + pl.int_range(pl.len()) % 30
    end = pl.when(churned="Yes").then(pl.lit(TODAY) - pl.duration(days=pl.int_range(pl.len())))
    start = end.fill_null(TODAY) - pl.duration(days=days)
    plain = scored.drop("tenure_months")
    both = scored.select(start_date=start, end_date=end, tenure_days=days)
    return plain.hstack(both[:, 2:]), plain.hstack(both[:, :2])


@pytest.fixture(scope="module")
def profit_by_tenure(dated):
    return evaluate(dated[0], score="good").table["e_profits"][0]


@pytest.mark.parametrize(
    "form",
    [
        "%F",
        "%FT08:30:00Z",
        "%d/%m/%Y",
        "%-m/%-d/%y",
        "%d.%m.%Y 08:30",
        "%d-%b-%y",
        "%B %-d, %Y",
        "%Y%m%d",
    ],
)
def test_dates_give_the_result_of_their_tenure(dated, profit_by_tenure, tmp_path, form):
    path = tmp_path / "dates.csv"
    dated[1].with_columns(pl.col(pl.Date).dt.strftime(form)).write_csv(path)
    found = evaluate(path, score="good", as_of=TODAY)
    assert found.table["e_profits"][0] == pytest.approx(profit_by_tenure)
    assert found.to_dict()["excluded"].keys() >= {"start_date", "end_date"}


@given(st.lists(st.tuples(DAYS, DAYS).map(sorted), min_size=1, max_size=8))
def test_days_agree_with_the_calendar(pairs):
    frame = nw.from_native(pl.DataFrame(pairs, ["from", "to"], orient="row"))
    churned = ~nw.col("to").is_null()
    found, _ = Dates("from", "to", "2061-01-01").add_tenure(frame, churned, "days")
    assert found["days"].to_list() == [(end - start).days for start, end in pairs]


@given(st.lists(DAYS, min_size=1, max_size=5), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_an_order_is_read_rightly_or_refused(days, form):
    cells = pl.Series("since", [each.strftime(form) for each in days])
    assert as_dates([cells], form[1] == "d")[0][0].to_list() == days
    if any(each.day > 12 for each in days) or all(each.day == each.month for each in days):
        assert as_dates([cells], None)[0][0].to_list() == days
    else:
        with refused("ambiguous-date-order"):
            as_dates([cells], None)


@pytest.mark.parametrize(
    ("cells", "code", "named"),
    [
        (
            ["13/01/2024", "01/13/2024"],
            "mixed-date-orders",
            "day first in '13/01/2024', but the month first",
        ),
        (["13/01/2024", "2024-02-01"], "mixed-date-formats", "'13/01/2024' and '2024-02-01'"),
        (["2024-02-30", "2024-02-01"], "unreadable-dates", "'2024-02-30'"),
        (["45657"], "excel-serial-dates", "45657"),
    ],
)
def test_unclear_dates_are_refused(cells, code, named):
    with refused(code, named):
        as_dates([pl.Series("since", cells)], None)


def test_dates_that_give_no_tenure_are_counted(dated):
    row = pl.int_range(pl.len())
    table = dated[1].sort("churned", descending=True)
    table = table.with_columns(end_date=pl.when(row >= 3).then("end_date"))
    found = check(table)
    assert found.to_dict()["customers"] == len(table) - 3
    assert "3 customers churned with no 'end_date'" in warning(found, "inconsistent-dates")
    assert "`as_of=`" in warning(found, "assumed-as-of")


def test_a_plan_counts_tenure_to_its_own_day(dated, tmp_path):
    days, dates = (each.drop("good", "noisy", "useless") for each in dated)
    settings = {"models": "logit", "folds": 2, "jobs": 1}
    compare(dates, as_of=TODAY, out=tmp_path / "run", **settings)
    later = TODAY + datetime.timedelta(days=90)
    found = plan(tmp_path / "run", dates.drop("end_date"), as_of=later, accept_rate=1).contacts
    expected = plan(
        compare(days, **settings), days.with_columns(pl.col("tenure_days") + 90), accept_rate=1
    )
    assert found["clv"].sum() == pytest.approx(expected.contacts["clv"].sum())


@pytest.mark.parametrize("library", ["polars", "pandas", "text"])
def test_timestamps_keep_their_time_of_day(library):
    times = [datetime.datetime(2024, 3, 1, 9, 30, 5), datetime.datetime(2024, 3, 1, 21, 15)]
    frame = pl.DataFrame({"id": ["a", "b"], "seen": times})
    if library == "text":
        found = as_dates([pl.Series("seen", ["2024-03-01T09:30:05", "1 Mar 2024 9:15 pm"])], None)
        assert found[0][0].to_list() == times
    else:
        table = Source(frame.to_pandas() if library == "pandas" else frame).read()
        assert table.frame["seen"].to_list() == times


def test_as_a_level_a_timestamp_stands_for_its_day(scored, tmp_path):
    moment = pl.datetime(2024, 3, 1) + pl.duration(seconds=100 * pl.int_range(pl.len()))
    timed = scored.with_columns(cohort=moment)
    settings = {"score": "good", "segment": "cohort", "economics": Economics(retention="by:cohort")}
    expected = evaluate(days := timed.with_columns(pl.col("cohort").dt.date()), **settings)
    assert evaluate(timed, **settings, out=tmp_path).to_dict() == expected.to_dict()
    assert plan(tmp_path, timed, accept_rate=1).contacts.equals(
        plan(expected, days, accept_rate=1).contacts
    )
