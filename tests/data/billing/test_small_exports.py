"""Sixty customers pay 30 a month, of whom 35 are active and 25 have left, in many spellings."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from batch_sizes import use_batch_sizes
from eprofits import Economics, InputError, check, compare, overview, plan
from eprofits.io import _keyed_parts
from eprofits.io._partitioned_frame import SpillDirectory
from messages import refused

TODAY = dt.date(2024, 12, 31)
N = pl.col("n")
START = pl.col("start_date")
END = pl.col("end_date")
IS_YEARLY = N % 3 == 0


@pytest.fixture(scope="module")
def sixty():
    """They join over two years. Those who left did so after whole months, or a year if yearly."""
    rows = pl.DataFrame({"n": range(60)})
    start = pl.date(2023, 1, 3) + pl.duration(
        days=pl.when(N < 25).then(N * 9).otherwise(N * 12 + 20)
    )
    stay = pl.when(IS_YEARLY).then(12).otherwise(3 + N % 13)
    return rows.with_columns(
        customer_id=pl.format("cus_{}", N),
        subscription_id=pl.format("sub_{}", N),
        start_date=start,
        end_date=pl.when(N < 25).then(start.dt.offset_by(pl.format("{}mo", stay))),
        mrr=pl.lit(30),
    )


def figures(table, **options):
    """The active customers, their MRR, and the MRR that churned."""
    result = overview(table.drop("n", strict=False), **options).to_dict()
    churn = sum(month["churn"] for month in result["months"])
    return result["active_customers"], result["mrr"], pytest.approx(churn)


def either(test, first, second):
    return pl.when(test).then(pl.lit(first)).otherwise(pl.lit(second))


def charges(sixty):
    """A row for each period that was billed, with a third of the customers billed yearly."""
    rows = sixty.with_columns(months=either(IS_YEARLY, 12, 1), cycle=pl.lit(list(range(25))))
    rows = rows.explode("cycle")
    first, last = (pl.format("{}mo", (pl.col("cycle") + k) * pl.col("months")) for k in (0, 1))
    rows = rows.with_columns(first=START.dt.offset_by(first), last=START.dt.offset_by(last))
    rows = rows.filter(pl.col("first") < END.fill_null(TODAY + dt.timedelta(1)))
    return rows.select("n", "customer_id", "first", "last", amount=30 * pl.col("months"))


RIGHT = (35, 1050, 750)


def test_the_plain_table(sixty):
    assert figures(sixty) == RIGHT


@pytest.mark.parametrize(
    "marks",
    [
        {},
        {"note": either(pl.col("is_old"), "a", "b")},
        {"_fivetran_active": ~pl.col("is_old")},
        {"updated_at": pl.when("is_old").then(START).otherwise(END.fill_null(TODAY))},
    ],
    ids=lambda marks: "".join(marks) or "unmarked",
)
def test_an_older_version_has_no_end(sixty, marks):
    older = sixty[16:36].with_columns(end_date=None, is_old=True)
    table = pl.concat([sixty.with_columns(is_old=False), older], how="vertical_relaxed")
    assert figures(table.with_columns(**marks).drop("is_old")) == RIGHT


def test_dated_versions_give_the_earlier_prices(sixty):
    raised = dt.date(2024, 11, 5)
    older = sixty[30:40].with_columns(mrr=20, updated_at=START)
    latest = sixty.with_columns(
        updated_at=pl.when(N.is_between(30, 39)).then(raised).otherwise(START)
    )
    months = overview(pl.concat([latest, older]).drop("n")).to_dict()["months"]
    assert {month["month"]: month["expansion"] for month in months if month["expansion"]} == {
        "2024-11": 100
    }


def test_rows_that_may_be_versions_or_items_are_asked_about(sixty):
    extras = sixty[40:].with_columns(mrr=5, product=pl.lit("storage"))
    table = pl.concat([sixty.with_columns(product=pl.lit("base")), extras])
    with refused("versions-or-items"):
        figures(table)
    assert figures(table, billing={"item": "product"}) == (35, 1150, 750)


@pytest.mark.parametrize("header", ["price", "amount", "revenue"])
def test_the_period_is_in_the_name_of_the_plan(sixty, header):
    table = sixty.with_columns(
        either(IS_YEARLY, 360, 30).alias(header),
        plan=either(IS_YEARLY, "pro annual", "pro monthly"),
    )
    assert figures(table.drop("mrr")) == RIGHT
    monthly_prices = table.with_columns(pl.lit(30).alias(header))
    assert figures(monthly_prices.drop("mrr")) == RIGHT


def test_yearly_prices_with_nothing_to_say_so_are_asked_about(sixty):
    with refused("doubtful-revenue-unit"):
        figures(sixty.with_columns(price=either(IS_YEARLY, 360, 30)).drop("mrr"))


@pytest.mark.parametrize("days_short", [0, 1], ids=["exclusive", "inclusive"])
def test_the_dates_of_an_invoice_give_its_period(sixty, days_short):
    last_day = pl.col("last") - pl.duration(days=days_short)
    invoices = charges(sixty).select(
        "customer_id", "amount", period_start="first", period_end=last_day
    )
    assert figures(invoices) == RIGHT
    assert figures(invoices, as_of=TODAY) == RIGHT


@pytest.mark.parametrize("header", ["payment_date", "paid_at", "date", "created"])
def test_a_payer_is_active_until_the_next_payment_is_overdue(sixty, header):
    payments = charges(sixty).select("customer_id", pl.col("first").alias(header), "amount")
    assert figures(payments) == RIGHT


def test_yearly_payers_who_have_each_paid_once(sixty):
    payments = charges(sixty).filter(N >= 30).select("customer_id", "amount", payment_date="first")
    assert figures(payments) == (30, 900, 0)


def test_a_late_payer_has_not_left(sixty):
    is_late = (
        (N % 5 == 1) & (pl.col("first").dt.month() % 2 == 0) & (pl.col("first").dt.year() < 2024)
    )
    date = pl.col("first") + pl.duration(days=either(is_late, 6, 0))
    result = figures(charges(sixty).select("customer_id", "amount", payment_date=date))
    assert result == RIGHT


@pytest.mark.parametrize("status", ["incomplete_expired", "trialing"])
def test_those_who_never_paid_are_no_customers(sixty, status):
    table = sixty.with_columns(status=either(END.is_null(), "active", "canceled"))
    more = table[40:].with_columns(
        pl.col("customer_id", "subscription_id") + "b", status=pl.lit(status)
    )
    table = pl.concat([table, more])
    assert figures(table) == RIGHT
    assert check(table.drop("n")).to_dict()["active_customers"] == 35


def test_an_unknown_status_is_asked_about_and_can_be_explained(sixty):
    status = pl.when(END.is_not_null()).then(pl.lit("canceled"))
    table = sixty.with_columns(status=status.otherwise(either(N >= 55, "limbo", "active")))
    with refused("unknown-statuses", "'limbo' in 5 rows"):
        figures(table)
    assert figures(table, billing="statuses.limbo=past_due") == RIGHT
    assert figures(table, billing={"statuses": {"limbo": "never_paid"}}) == (30, 900, 750)


QUANTITY = N % 3 + 1


@pytest.mark.parametrize(
    "columns",
    [
        {"mrr_cents": pl.lit(3000)},
        {"unit_amount": 30 // QUANTITY, "quantity": QUANTITY},
        {"price": 30 // QUANTITY, "quantity": QUANTITY},
        {"price_per_seat": 30 // QUANTITY, "seats": QUANTITY},
        {"mrr": pl.lit(30), "quantity": QUANTITY},
        {"subscription_cost": pl.lit(30)},
        {"annual_contract_value": pl.lit(360)},
    ],
    ids=", ".join,
)
def test_amounts(sixty, columns):
    assert figures(sixty.drop("mrr").with_columns(**columns)) == RIGHT


def test_a_unit_amount_that_may_be_in_cents_is_asked_about(sixty):
    table = sixty.drop("mrr").with_columns(unit_amount=3000 // QUANTITY, quantity=QUANTITY)
    with refused("unknown-money-unit"):
        figures(table)
    assert figures(table, billing={"minor_units": True}) == RIGHT


def test_amounts_too_small_for_their_header_of_cents_are_asked_about(sixty):
    table = sixty.rename({"mrr": "mrr_cents"})
    with refused("unknown-money-unit"):
        figures(table)
    assert figures(table, billing={"minor_units": False}) == RIGHT


@pytest.mark.parametrize(
    ("copies", "last_end"),
    [(1, None), (1, dt.date(2023, 11, 5)), (1, dt.date(2099, 1, 1)), (5, None)],
    ids=["all on anniversaries", "but for one", "and one to come", "many"],
)
def test_ends_that_may_be_departures_or_yearly_terms_are_asked_about(copies, last_end):
    """Sales stopped in 2023, and 18 yearly customers have since left at their renewal."""
    rows = pl.DataFrame({"n": list(range(60)) * copies})
    joined = pl.when(N < 7).then(pl.date(2022, 1, 3)).otherwise(pl.date(2023, 4, 1))
    start = joined + pl.duration(days=N * 2)
    end = pl.when(N < 25).then(start.dt.offset_by("1y"))
    table = rows.select(
        customer_id=pl.format("cus_{}", pl.int_range(pl.len())),
        start_date=start,
        end_date=end if last_end is None else pl.when(N == 24).then(last_end).otherwise(end),
        mrr=30,
    )
    with refused("ambiguous-as-of"):
        figures(table)
    has_notice = last_end is not None and last_end > TODAY
    assert figures(table, as_of=TODAY)[0] == 35 * copies + has_notice
    assert figures(table, as_of="2023-08-01")[0] == 53 * copies


def test_an_amount_that_grows_with_its_quantity_is_a_total(sixty):
    table = sixty.drop("mrr").with_columns(amount=15 * QUANTITY, quantity=QUANTITY)
    assert figures(table)[1] == 15 * table.filter(END.is_null())["quantity"].sum()


def test_several_currencies_need_rates(sixty):
    is_yen = N % 2 == 0
    table = sixty.drop("mrr").with_columns(
        mrr_cents=either(is_yen, 6000, 3000), currency=either(is_yen, "jpy", "usd")
    )
    with refused("several-currencies", "no exchange rate for 'JPY', 'USD'"):
        figures(table)
    with refused("several-currencies", "no exchange rate for 'USD'"):
        figures(table, exchange_rates={"JPY": 0.005})
    assert figures(table, exchange_rates=["JPY=0.005", "usd=1"]) == RIGHT


@pytest.mark.parametrize("end", ["ended_at", "end_date"])
def test_a_customer_leaves_when_the_service_ends(sixty, end):
    asked = pl.when(N < 25).then(END - pl.duration(days=20)).when(N < 30).then(dt.date(2024, 12, 9))
    table = sixty.with_columns(canceled_at=asked).rename({"end_date": end})
    assert figures(table) == RIGHT


def test_the_end_of_a_term_is_no_departure(sixty):
    table = sixty.rename({"end_date": "cancellation_date"})
    assert figures(table.with_columns(contract_end=START.dt.offset_by("2y"))) == RIGHT


@pytest.mark.parametrize(
    ("header", "off"),
    [("discount_percent", 50), ("discount_pct", 0.5), ("discount", 0.5), ("discount_amount", 15)],
)
def test_a_discount_is_deducted_once(sixty, header, off):
    is_discounted = N >= 50
    table = sixty.with_columns(either(is_discounted, off, 0).alias(header))
    assert figures(table) == (35, 900, 750)
    assert figures(table.with_columns(mrr=either(is_discounted, 15, 30))) == (35, 900, 750)


def test_a_coupon_of_unknown_worth_is_asked_about(sixty):
    table = sixty.select(
        "n",
        account_code="customer_id",
        activated_at=START,
        expires_at=END,
        unit_amount=30,
        coupon_code=pl.when(N >= 50).then(pl.lit("HALF")),
    )
    with refused("coupon-without-amount", "10 rows"):
        figures(table)
    assert figures(table, billing="discount_amount=") == RIGHT
    assert figures(table.with_columns(percent_off=either(N >= 50, 50, 0))) == (35, 900, 750)


def test_a_full_coupon_is_still_a_customer(sixty):
    table = sixty.with_columns(
        discount_percent=either(N.is_between(30, 34), 100, 0),
        discount_start=pl.when(N.is_between(30, 34)).then(dt.date(2024, 11, 1)),
    )
    assert figures(table) == (35, 900, 750)


PAUSED = dt.date(2024, 7, 10)
RESUMED = dt.date(2024, 10, 10)
PAUSES = N.is_between(25, 34)


def with_pause_dates(sixty):
    return sixty.with_columns(
        paused_at=pl.when(PAUSES).then(PAUSED), resumed_at=pl.when(PAUSES).then(RESUMED)
    )


def with_rows_around_pause(sixty, row_for_pause=False):
    table = sixty.with_columns(status=either(END.is_null(), "active", "canceled"))
    pausing = table.filter(PAUSES)
    parts = [table.filter(~PAUSES), pausing.with_columns(start_date=RESUMED)]
    if row_for_pause:
        parts.append(pausing.with_columns(end_date=PAUSED, status=pl.lit("ended")))
        pausing = pausing.with_columns(start_date=PAUSED)
    end = RESUMED if row_for_pause else PAUSED
    parts.append(pausing.with_columns(end_date=end, status=pl.lit("paused")))
    return pl.concat(parts)


def with_row_for_pause(sixty):
    return with_rows_around_pause(sixty, row_for_pause=True)


@pytest.mark.parametrize("write", [with_pause_dates, with_rows_around_pause, with_row_for_pause])
def test_a_pause_is_no_churn(sixty, write):
    table = write(sixty)
    assert figures(table) == RIGHT
    months = {month["month"]: month for month in overview(table.drop("n")).to_dict()["months"]}
    assert months["2024-07"]["contraction"] == months["2024-10"]["reactivation"] == 300
    assert figures(table, as_of="2024-08-31")[1] == figures(sixty, as_of="2024-08-31")[1] - 300


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("enrollment_date", "cancellation_date"),
        ("contract_start", "contract_end"),
        ("effective_start_date", "effective_end_date"),
        ("membership_begin_dt", "service_stop_dt"),
    ],
)
def test_headers_of_dates(sixty, start, end):
    table = sixty.rename({"start_date": start, "end_date": end})
    assert figures(table.with_columns(signup_channel=pl.lit("web"), end_user=pl.lit("x"))) == RIGHT


def test_snapshots_at_the_end_of_each_month(sixty):
    days = pl.date_range(dt.date(2023, 1, 1), TODAY, "1mo", eager=True).dt.month_end()
    rows = sixty.join(days.to_frame("month_end_date"), how="cross")
    is_there = pl.col("month_end_date").is_between(START, END.fill_null(dt.date.max), "left")
    snapshots = rows.filter(is_there).select("customer_id", "month_end_date", "mrr")
    assert figures(snapshots) == RIGHT


def orders(date, amount, by_month=False):
    rng = np.random.default_rng(0)
    size = 4000
    table = pl.DataFrame(
        {
            "customer_id": rng.integers(0, 400, size),
            date: np.datetime64("2023-01-01") + rng.integers(0, 730, size),
            amount: rng.lognormal(3.5, 0.7, size).round(2),
        }
    )
    if by_month:
        table = table.group_by("customer_id", pl.col(date).dt.month_start()).sum()
    return table


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (orders("order_date", "total"), {}),
        (orders("date", "revenue"), {}),
        (orders("InvoiceDate", "amount"), {}),
        (orders("month", "revenue", by_month=True), {}),
        (orders("day", "x"), {"snapshot": "day", "economics": Economics(revenue="x")}),
        (orders("order_date", "total").with_columns(total=20, status=pl.lit("completed")), {}),
        (orders("order_date", "total").with_columns(customer_id=pl.int_range(pl.len())), {}),
    ],
)
def test_a_shops_orders_are_refused(table, options):
    for command in (check, compare):
        with refused("orders-not-subscriptions"):
            command(table, **options)


def test_no_command_is_suggested_from_a_weak_guess(sixty):
    table = sixty.select(
        "customer_id",
        "start_date",
        cancel_at=END,
        application_fee_percent=N % 7 * 0.5,
        days_until_due=N % 30,
        phase=(N % 3).replace_strict([0, 1, 2], ["a", "b", "c"]),
        livemode=N % 2 == 0,
    )
    for options in ({}, {"horizon": 3}):
        with pytest.raises(InputError) as refusal:
            check(table, **options)
        assert refusal.value.code == "unnamed-roles"
        assert not refusal.value.example


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_large_file_gives_the_same_when_read_in_parts(sixty, suffix, monkeypatch, tmp_path):
    copies = pl.DataFrame({"region": list("abcdefgh")})
    invoices = charges(sixty).join(copies, how="cross").sort("first")
    invoices = invoices.select(
        "amount",
        "region",
        customer_id=pl.col("customer_id") + pl.col("region"),
        period_start="first",
        period_end="last",
        status=either((N == 59) & (pl.col("region") == "a"), "void", "paid"),
    )
    path = tmp_path / f"invoices.{suffix}"
    getattr(invoices, f"write_{suffix}")(path)
    whole = overview(path, segment="region", as_of=TODAY)
    use_batch_sizes(
        monkeypatch, whole_rows=900, rows=700, small_text_bytes=9000, text_characters=9000
    )
    in_parts = []
    monkeypatch.setattr(_keyed_parts, "_PARTS", 3)
    monkeypatch.setattr(SpillDirectory, "close", lambda files: in_parts.append(files))
    result = overview(path, segment="region", as_of=TODAY)
    assert in_parts
    assert result.mrr == 8 * 1050 - 30
    assert result.customers.equals(whole.customers)
    assert result.to_dict()["segments"] == whole.to_dict()["segments"]
    assert result.to_dict()["left_out"] == whole.to_dict()["left_out"]


@pytest.mark.parametrize("status", [{}, {"status": either(N < 25, "canceled", "active")}])
def test_departures_long_after_the_last_sign_up(sixty, status):
    table = sixty.with_columns(start_date=pl.date(2023, 1, 3) + pl.duration(days=N * 4), **status)
    table = table.with_columns(end_date=pl.when(N < 25).then(START + pl.duration(days=50 + 9 * N)))
    assert figures(table) == RIGHT


def test_a_quantity_names_no_customer_though_its_rows_follow_each_other(sixty):
    table = sixty.with_columns(start_date=pl.date(2023, 1 + N % 12, 1), quantity=1 + N // 12 % 5)
    table = table.with_columns(
        end_date=pl.when(N < 25).then(START.dt.offset_by("1mo")),
        unit_amount=30 / pl.col("quantity"),
    )
    assert figures(table.drop("mrr"), as_of=TODAY)[:2] == (35, 1050)


@pytest.mark.parametrize(
    ("start", "end"), [("created", "ended_at"), ("joined", "left"), ("signup", "month_end_date")]
)
def test_bare_headers_of_dates(sixty, start, end):
    assert figures(sixty.rename({"start_date": start, "end_date": end})) == RIGHT


def test_payments_that_name_the_customer_only_by_email(sixty):
    email = pl.format("{}@example.com", "customer_id")
    assert figures(charges(sixty).select("amount", email=email, payment_date="first")) == RIGHT


def test_orders_with_a_status_of_delivery_are_refused_as_orders():
    random = np.random.default_rng(0)
    orders = pl.DataFrame(
        {
            "customer_id": random.integers(60, size=300),
            "order_date": np.datetime64("2024-01-01") + random.integers(365, size=300),
            "total": random.uniform(5, 200, size=300).round(2),
            "status": "delivered",
        }
    )
    with refused("orders-not-subscriptions"):
        overview(orders)


def snapshots_of_many():
    rows = pl.DataFrame({"n": range(600)}).join(pl.DataFrame({"k": range(12)}), how="cross")
    rows = rows.filter(pl.col("k") <= N % 23)
    return rows.select(
        "n", customer_id=pl.format("cus_{}", N), month=pl.date(2024, pl.col("k") + 1, 28), mrr=30
    )


def test_snapshots_ask_about_a_status_that_the_run_has_not_seen():
    table = snapshots_of_many().with_columns(billing_status=pl.lit("active"))
    run = compare(table.drop("n"), models="logit")
    is_new = (N < 40) & (pl.col("month").dt.month() == 12)
    later = table.with_columns(billing_status=either(is_new, "comped", "active")).drop("n")
    with refused("unknown-statuses"):
        plan(run, later)
    plan(run, later, billing={"statuses.comped": "paying"})


@pytest.mark.parametrize("is_history", [True, False])
def test_no_model_learns_from_a_joined_do_not_contact_column(is_history):
    table = snapshots_of_many()
    crm = table.unique("n").select("customer_id", do_not_contact=N % 7 == 0, tier=N % 4)
    if not is_history:
        table = table.unique("n").select("n", "customer_id", "mrr", tenure=N % 31, churn=N % 5 == 0)
    result = check(table.drop("n"), join={"crm": crm}).to_dict()
    assert "tier" in result["features"]
    assert "do_not_contact" not in result["features"]


@pytest.mark.parametrize(
    ("yearly_plan", "unit", "mrr"),
    [("pro annual", None, 1050), ("pro annual", "month", 4680), ("enterprise annual", None, 4680)],
)
def test_a_years_price_under_a_monthly_header(sixty, yearly_plan, unit, mrr):
    table = sixty.with_columns(
        plan=either(IS_YEARLY, yearly_plan, "pro monthly"), mrr=either(IS_YEARLY, 360, 30)
    )
    assert figures(table, economics=Economics(revenue_unit=unit))[:2] == (35, mrr)


@pytest.mark.parametrize(
    ("status", "days_left", "next_status", "gap", "mrr"),
    [
        ("active", 50, "future", 0, 1150),
        ("active", 0, "future", 1, 1150),  # the end date is the last day of service
        ("expired", 0, "future", 0, 1250),
        ("active", -10, "future", 0, 1250),
        ("active", -10, "draft", 0, 1150),
    ],
)
def test_a_renewal_that_is_on_its_way_is_no_churn(sixty, status, days_left, next_status, gap, mrr):
    end = TODAY + dt.timedelta(days_left)
    year = dt.timedelta(365)
    terms = pl.DataFrame(
        {
            "customer_id": "renewing",
            "subscription_id": ["first", "second"],
            "start_date": [end - year, end + dt.timedelta(gap)],
            "end_date": [end, end + year],
            "mrr": [100, 200],
            "status": [status, next_status],
        }
    )
    others = sixty.drop("n").with_columns(status=either(END.is_null(), "active", "cancelled"))
    table = pl.concat([others, terms], how="diagonal_relaxed")
    assert figures(table, as_of=TODAY) == (36, mrr, 750)
    left_out = overview(table, as_of=TODAY).to_dict()["left_out"]
    assert bool(left_out) == (next_status == "draft")
