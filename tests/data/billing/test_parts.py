"""An export that is read in parts, here or on a cluster, gives what it does when read whole."""

import os
import shutil
import sqlite3
from contextlib import closing, contextmanager
from datetime import date

import polars as pl
import pytest
from billing_exports import LAYOUTS
from distributed import Client, LocalCluster, WorkerPlugin
from polars.testing import assert_frame_equal
from subscribers import AS_OF, RATES, simulate

from batch_sizes import use_batch_sizes
from eprofits import (
    Economics,
    InputError,
    Offer,
    audit,
    compare,
    init,
    monitor,
    overview,
    plan,
    prepare,
    update,
)
from eprofits._cached import caching
from eprofits.api._experiment_sources import read_task
from eprofits.data.billing._periods import Periods
from eprofits.data.history import _parts, _timeline
from eprofits.data.infer import _customer_parts
from eprofits.datasets._reacting_business import VOUCHER, ReactingBusiness
from eprofits.io import _keyed_parts
from eprofits.io._source import Source
from eprofits.io.database import _driver_values
from eprofits.settings._experiments import LearnSettings
from messages import codes, refused

OFFER = Offer("voucher", cost=5, contact_cost=1, accept_rate=0.3)
QUICK = {"models": "logit", "folds": 2, "jobs": 1}


@contextmanager
def in_parts():
    """Yield a list, which gets the number of parts of each reading."""
    readings = []
    put_together = _parts._put_together

    def counting(parts):
        readings.append(len(parts))
        return put_together(parts)

    with pytest.MonkeyPatch.context() as patch:
        use_batch_sizes(
            patch, whole_rows=300, small_parquet_rows=300, rows=1000, database_cells=2000
        )
        patch.setattr(_keyed_parts, "_PARTS", 3)
        patch.setattr(_driver_values, "_FETCHED_AT_ONCE", 100)
        patch.setattr(_timeline, "_BLOCK_ROWS", 700)
        patch.setattr(_parts, "_put_together", counting)
        yield readings


@contextmanager
def never_whole(*tables):
    """As ``in_parts``, and these tables must not be read in one piece."""
    raw = Source.raw

    def refusing(source):
        assert all(source.given is not table for table in tables), "It was read whole."
        return raw(source)

    with in_parts() as readings, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Source, "raw", refusing)
        yield readings


@pytest.fixture(scope="module")
def business():
    return ReactingBusiness(900, [VOUCHER], months=4, history=14)


@pytest.fixture(scope="module")
def study(business):
    return compare(**business.export(), economics=Economics(margin=0.5), offers=OFFER, **QUICK)


def assert_same_plan(found, expected):
    assert len(expected.contacts) > 20
    assert_frame_equal(found.contacts.drop("campaign_key"), expected.contacts.drop("campaign_key"))
    for figure in ("customers", "already_churned", "expected_churners", "expected_profit"):
        assert found.to_dict()[figure] == pytest.approx(expected.to_dict()[figure])


@pytest.mark.parametrize(
    "name",
    [name if name == "Stripe" else pytest.param(name, marks=pytest.mark.slow) for name in LAYOUTS],
)
def test_each_layout_gives_the_same_overview_and_table(name):
    layout = LAYOUTS[name]
    export, joined = layout.tables(simulate(3, customers=1200, facts=layout.facts | layout.forgets))
    options = {"exchange_rates": RATES, "as_of": AS_OF, "join": joined}
    whole = overview(export, **options)
    table = prepare(export, **options).table
    with in_parts() as readings:
        found = overview(export, **options)
        assert_frame_equal(prepare(export, **options).table, table)
    assert readings == [3, 3]
    assert_frame_equal(found.customers, whole.customers)
    for figure in ("months", "cohorts", "left_out", "at_stake"):
        assert found.to_dict()[figure] == whole.to_dict()[figure]


@pytest.mark.parametrize("date", ["snapshot_date", "paid_at"])
def test_an_export_in_order_of_date_is_split_although_its_first_rows_repeat_nobody(
    date, monkeypatch
):
    months = pl.DataFrame({"month": range(1, 13)})
    rows = months.join(pl.DataFrame({"customer_id": range(1000, 1200)}), how="cross")
    rows = rows.filter(pl.col("month") <= pl.col("customer_id") % 40 + 2)
    export = rows.select("customer_id", pl.date(2025, "month", 15).alias(date), amount=30.0)
    whole = overview(export, as_of="2025-12-15")
    monkeypatch.setattr(_keyed_parts, "_GLANCE", 100)
    with in_parts() as readings:
        assert_frame_equal(overview(export, as_of="2025-12-15").customers, whole.customers)
    assert readings == [3]


def test_a_model_that_learns_from_parts_makes_the_same_list(business, study):
    with in_parts() as readings:
        trained = compare(
            **business.export(), economics=Economics(margin=0.5), offers=OFFER, **QUICK
        )
        found = plan(trained, **business.export(), carry="plan")
    assert readings == [3, 3]
    expected = plan(study, **business.export(), carry="plan")
    assert_frame_equal(
        found.contacts.drop("campaign_key", "run"), expected.contacts.drop("campaign_key", "run")
    )


def test_a_table_in_a_database_is_never_fetched_whole(business, study, tmp_path, monkeypatch):
    export = business.export()
    rows = export["customers"].with_columns(pl.col(pl.Date).cast(pl.String))
    with closing(sqlite3.connect(tmp_path / "billing.db")) as database, database:
        database.execute(f"CREATE TABLE subscriptions ({', '.join(rows.columns)})")
        marks = ", ".join("?" * rows.width)
        database.executemany(f"INSERT INTO subscriptions VALUES ({marks})", rows.rows())
    expected = plan(study, **export)
    monkeypatch.setattr(Source, "raw", lambda source: pytest.fail("It was read whole."))
    with in_parts():
        assert_same_plan(plan(study, **export | {"customers": tmp_path / "billing.db"}), expected)


def test_numbers_and_text_in_one_column_of_sqlite_have_one_decimal_mark(business, tmp_path):
    export = business.subscriptions().with_columns(pl.col(pl.Date).cast(pl.String))
    rows = [(*row[:-1], 1.125) for row in export.rows()]
    rows[-1] = (*rows[-1][:-1], "1,125")
    with closing(sqlite3.connect(tmp_path / "billing.db")) as database, database:
        database.execute(f"CREATE TABLE subscriptions ({', '.join(export.columns)})")
        marks = ", ".join("?" * export.width)
        database.executemany(f"INSERT INTO subscriptions VALUES ({marks})", rows)
    with in_parts() as readings:
        found = overview(tmp_path / "billing.db", as_of=business.today, decimal=",")
    assert readings == [3]
    assert found.customers["mrr"].max() == pytest.approx(1.125, abs=0.01)


def test_events_may_name_a_subscription_of_any_part(business):
    export = business.export()
    first = export["customers"].unique("customer_id", keep="first", maintain_order=True)
    usage = export["events"]["usage"].join(first["customer_id", "subscription_id"], "customer_id")
    export["events"] = {"usage": usage.drop("customer_id")}
    table = prepare(**export).table
    with in_parts():
        assert_frame_equal(prepare(**export).table, table)


@pytest.mark.parametrize(("customers", "parts"), [(900, []), (4000, [3])])
def test_subscriptions_that_another_column_links_stay_together(customers, parts):
    """In parts by their own ids, each upgrade would look like a departure.

    A part of the smaller business has too few upgrades to settle it, so that is read whole.
    """
    business = ReactingBusiness(customers, [VOUCHER], months=4, history=14)
    export = business.subscriptions().rename({"customer_id": "owner"})
    whole = overview(export, as_of=business.today)
    assert "guessed-account-column" in codes(whole)
    with in_parts() as readings:
        assert_frame_equal(overview(export, as_of=business.today).customers, whole.customers)
    assert readings == parts


@pytest.mark.parametrize("ids", [[], ["subscription_id"]])
def test_an_export_that_names_no_customer_gives_the_same_list(business, ids):
    export = business.subscriptions().unique("customer_id", keep="last", maintain_order=True)
    export = export.drop({"customer_id", "subscription_id"} - set(ids))
    day = {"as_of": business.today}
    trained = compare(export, economics=Economics(margin=0.5), offers=OFFER, **day, **QUICK)
    expected = plan(trained, export, **day)
    table = prepare(export, **day).table
    with in_parts() as readings:
        assert_same_plan(plan(trained, export, **day), expected)
        assert_frame_equal(prepare(export, **day).table, table)
    assert readings == [3, 3]
    if not ids:
        named = export.with_columns(full_name=pl.format("Customer {}", pl.int_range(pl.len())))
        with in_parts(), refused("no-id-column", "'full_name'"):
            plan(trained, named, **day)


def test_a_joined_table_gives_the_same_list_and_the_export_is_never_read_whole(business, tmp_path):
    export = business.export()
    ids = export["customers"]["customer_id"].unique().sort()[5:]
    seats = pl.format("{},5", pl.int_range(pl.len()) % 7).alias("seats")
    ids.to_frame().with_columns(seats).write_csv(tmp_path / "crm.csv", separator=";")
    export["customers"].write_parquet(tmp_path / "export.parquet")
    export |= {"customers": tmp_path / "export.parquet", "join": tmp_path / "crm.csv"}
    trained = compare(**export, economics=Economics(margin=0.5), offers=OFFER, **QUICK)
    expected = plan(trained, **export, carry="seats")
    with never_whole(export["customers"]) as readings:
        assert_same_plan(plan(trained, **export, carry="seats"), expected)
    assert readings == [3]


def test_a_prepared_table_gives_the_same_list_and_the_same_checks(study, tmp_path):
    later = ReactingBusiness(900, [VOUCHER], months=4, history=14)
    for _ in range(4):
        later.step()
    path = tmp_path / "prepared.parquet"
    prepare(**later.export(), out=path)
    expected = plan(study, path)
    months = monitor(study, path).to_dict()["outcomes"]
    assert months
    with never_whole(path):
        assert_same_plan(plan(study, path), expected)
        assert monitor(study, path).to_dict()["outcomes"] == [pytest.approx(m) for m in months]


@pytest.fixture(scope="module")
def campaign(study):
    """A list, and the business once its horizon is over."""
    later = ReactingBusiness(900, [VOUCHER], months=4, history=14)
    planned = plan(study, **later.export(), control=0.4)
    later.send(planned.contacts)
    for _ in range(3):
        later.step()
    return planned, later


def outcomes_as(kind, business):
    export = business.subscriptions().with_columns(
        reached=pl.col("customer_id").str.ends_with("7").cast(pl.Int8)
    )
    if kind == "the run's export":
        return export
    if kind == "another export":
        return export.rename({"start_date": "started_at", "end_date": "canceled_at"})
    latest = export.sort("start_date").unique("customer_id", keep="last", maintain_order=True)
    if kind == "dates":
        return latest.select("customer_id", "plan", "reached", cancelled_on="end_date")
    return latest.select("customer_id", "plan", "reached", churned=pl.col("end_date").is_not_null())


@pytest.mark.parametrize("kind", ["the run's export", "another export", "dates", "labels"])
def test_outcomes_in_parts_give_the_same_audit(campaign, kind):
    planned, later = campaign
    in_control = pl.col("customer_id").is_in(planned.control_group["customer_id"].implode())
    outcomes = outcomes_as(kind, later).with_columns(reached=pl.when(~in_control).then("reached"))
    options = {"as_of": later.today, "reached": "reached"}
    expected = audit(planned, outcomes, **options)
    outcomes = outcomes.lazy()
    with never_whole(outcomes):
        found = audit(planned, outcomes, **options)
    assert found.to_dict() == expected.to_dict()


def test_learn_reads_the_same_from_large_outcomes_and_features(business, campaign):
    planned, later = campaign
    spend = pl.when(~pl.col("churned")).then(pl.col("plan").str.len_chars()).otherwise(0)
    outcomes = outcomes_as("labels", later).with_columns(spend=spend).lazy()
    features = prepare(**business.export()).table.lazy()
    tables = {"experiment": planned, "outcomes": outcomes, "features": features}
    settings = LearnSettings(**tables, as_of=later.today, outcome="spend")
    expected = read_task(settings).sample
    with never_whole(outcomes, features), caching():
        found = read_task(settings).sample
    assert len(set(expected.y)) > 2
    assert list(found.y) == list(expected.y)
    assert_frame_equal(found.frame, expected.frame)


@pytest.mark.parametrize("customer", range(4))
def test_a_fault_is_found_in_whichever_part_it_is(business, customer):
    export = business.subscriptions()
    is_running = pl.col("end_date").is_null()
    odd_one = export.filter(is_running)["subscription_id"][customer]
    is_odd = pl.col("subscription_id") == odd_one
    status = pl.when(is_running).then(pl.lit("active")).otherwise(pl.lit("canceled"))
    with in_parts():
        undated = export.with_columns(start_date=pl.when(~is_odd).then("start_date"))
        found = overview(undated, as_of=business.today)
        assert found.active_customers == len(business.customers()) - 1
        assert sum(entry["rows"] for entry in found.to_dict()["left_out"]) >= 1
        unknown = export.with_columns(status=pl.when(is_odd).then(pl.lit("zz")).otherwise(status))
        with refused("unknown-statuses"):
            overview(unknown, as_of=business.today)


def test_ids_that_are_blank_or_written_in_two_ways_are_read_as_in_the_whole_table(business):
    number = pl.col("customer_id").str.slice(1).cast(pl.Int64).cast(pl.String)
    written = pl.when(pl.col("end_date").is_null()).then(number + ".0").otherwise(number)
    place = pl.int_range(pl.len())
    written = pl.when(place % 15 > 0).then(written).when(place % 2 == 0).then(pl.lit("N/A"))
    export = business.subscriptions().with_columns(customer_id=written)
    whole = overview(export, as_of=business.today)
    with in_parts() as readings:
        assert_frame_equal(overview(export, as_of=business.today).customers, whole.customers)
    assert readings == [3]


def test_events_that_go_on_after_the_exports_dates_need_its_day(business):
    export = business.export()
    firsts = export["customers"].with_columns(pl.col(pl.Date).dt.month_start())
    with in_parts(), refused("export-day-unclear"):
        prepare(firsts, events=export["events"])


def test_parts_that_disagree_on_whether_the_export_is_from_a_later_day_are_refused():
    rows = pl.DataFrame()
    rewound = Periods(rows=rows, as_of=20_000, left_later=[3])
    assert _parts._concat_periods([rewound, rewound], rows).left_later == [3, 3]
    with refused("export-day-unclear"):
        _parts._concat_periods([rewound, Periods(rows=rows, as_of=20_000)], rows)


def outcome(export, as_of):
    try:
        return overview(export, as_of=as_of).customers.rows()
    except InputError as error:
        return error.code


@pytest.mark.parametrize("first", range(3))
def test_columns_that_few_rows_fill_are_read_as_in_the_whole_table(business, first):
    export = business.subscriptions()
    running = export.filter(pl.col("end_date").is_null())["subscription_id"]
    is_one, is_other = (pl.col("subscription_id") == running[first + n] for n in (0, 10))
    rare_dates = export.with_columns(
        trial_end=pl.when(is_one).then(date(2030, 1, 1)),
        paused_at=pl.when(is_other).then(business.today),
    )
    rare_quantity = export.rename({"monthly_revenue": "unit_price"}).with_columns(
        interval=pl.lit("month"), quantity=pl.when(is_one).then(7).otherwise(1)
    )
    for table in (rare_dates, rare_quantity):
        whole = outcome(table, business.today)
        assert whole != outcome(export, business.today)
        with in_parts():
            assert outcome(table, business.today) == whole


def monthly_rows(customers=600):
    months = pl.DataFrame({"month": range(1, 13)})
    rows = months.join(pl.DataFrame({"number": range(customers)}), how="cross")
    rows = rows.filter(pl.col("month") <= pl.col("number") % 40 + 2)
    return rows.with_columns(
        customer_id=pl.format("C{}", "number"), snapshot_date=pl.date(2025, "month", 28), mrr=30.0
    )


def assert_same_overview(rows, **options):
    export = rows.drop("month", "number")
    whole = overview(export, **options)
    with in_parts() as readings:
        found = overview(export, **options)
    assert readings == [3]
    assert_frame_equal(found.customers, whole.customers)
    assert found.to_dict()["months"] == whole.to_dict()["months"]
    return found, whole


@pytest.mark.parametrize("number", [318, 319, 359])
def test_a_value_that_one_customer_has_counts_in_whichever_part_it_is(number):
    is_odd = (pl.col("number") == number) & (pl.col("month") == 12)
    rows = monthly_rows()
    found, _ = assert_same_overview(rows.with_columns(is_active=~is_odd))
    assert found.active_customers == len(rows.filter(month=12)) - 1
    status = pl.when(is_odd).then(pl.lit("Gone")).otherwise(pl.lit("No"))
    assert_same_overview(rows.with_columns(churned=status), churned="Gone")


@pytest.mark.parametrize("number", [318, 319, 359])
def test_one_late_renewal_shows_how_long_to_wait_in_every_part(number):
    """On the last day, the renewals of all who remain are five days overdue."""
    is_late = (pl.col("number") == number) & (pl.col("month") == 6)
    paid_at = pl.date(2025, "month", pl.when(is_late).then(17).otherwise(10))
    amount = 30 + pl.col("month") / 100 + pl.col("number") / 10_000
    rows = monthly_rows().select("month", "number", "customer_id", paid_at=paid_at, amount=amount)
    # With so many other dates, the late one is not among those that the first part must have.
    others = pl.col("number") % 40 < 9
    rows = rows.with_columns(
        paid_at=pl.when(others)
        .then(pl.date(2025, "month", 1 + pl.col("number") % 9))
        .otherwise("paid_at")
    )
    found, _ = assert_same_overview(rows, as_of="2026-01-15")
    assert found.active_customers == len(rows.filter(month=12))


def test_names_and_categories_in_two_spellings_are_merged_as_in_the_whole_table(monkeypatch):
    monkeypatch.setattr(_customer_parts, "_MANY_LEVELS", 50)
    name = pl.col("number").cast(pl.String).str.replace_many(list("0123456789"), list("abcdefghij"))
    rows = monthly_rows().with_columns(
        customer_id=pl.when(pl.col("month") > 9).then(name.str.to_uppercase()).otherwise(name),
        plan=pl.lit(pl.Series(["Pro", "pro", "Max", "max"])).gather(pl.col("number").hash() % 4),
    )
    found, _ = assert_same_overview(rows)
    assert len(found.customers) == 600
    with in_parts():
        assert prepare(rows.drop("month", "number")).table["plan"].n_unique() == 2


def write_export(business, folder):
    business.subscriptions().write_parquet(folder / "subscriptions.parquet")
    business.usage().write_parquet(folder / "usage.parquet")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project whose first campaign has just ended, with the day of its export."""
    folder = tmp_path_factory.mktemp("business")
    business = ReactingBusiness(900, [VOUCHER], months=4, history=14)
    write_export(business, folder)
    init(
        folder / "subscriptions.parquet",
        events=folder / "usage.parquet",
        as_of=business.today,
        margin=0.5,
        offers=OFFER,
        out=folder / "project",
        **QUICK,
    )
    business.send(pl.read_csv(update(folder / "project", as_of=business.today).list))
    for _ in range(3):
        business.step()
    write_export(business, folder)
    return folder, business.today


def next_month(project, folder, setting=""):
    shutil.copytree(project[0], folder)
    file = folder / "project/eprofits.toml"
    file.write_text(f"{setting}\n{file.read_text()}")
    updated = update(folder / "project", as_of=project[1])
    figures = updated.to_dict()
    return pl.read_csv(updated.list).drop("campaign_key"), figures["audit"], figures["monitor"]


def assert_same_month(found, expected):
    assert len(expected[0]) > 20
    assert_frame_equal(found[0], expected[0])
    assert found[1]["incremental_profit"] == pytest.approx(expected[1]["incremental_profit"])
    assert found[1]["follow_up"] == expected[1]["follow_up"]
    assert found[2]["outcomes"] == [pytest.approx(month) for month in expected[2]["outcomes"]]


def test_an_update_splits_its_export_once_and_counts_todays_features_once(
    project, tmp_path, monkeypatch
):
    expected = next_month(project, tmp_path / "whole")
    splits = []
    read = _keyed_parts._read
    monkeypatch.setattr(_keyed_parts, "_read", lambda *given: splits.append(1) or read(*given))
    with in_parts() as readings:
        assert_same_month(next_month(project, tmp_path / "parts"), expected)
    assert len(splits) == 1
    assert len(readings) == 3  # for the overview, the audit, and the monitor and the plan together


class DiesOnce(WorkerPlugin):
    """The first worker to begin a task of this name dies, after all have noted their tasks."""

    def __init__(self, folder, task):
        self.folder = folder
        self.task = task

    def transition(self, key, start, finish, **others):
        if finish != "executing":
            return
        (self.folder / f"began {key}").touch()
        if str(key).startswith(self.task):
            try:
                (self.folder / f"died in {self.task}").touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_two_worker_processes_give_the_same_although_one_is_killed(
    project, business, study, tmp_path
):
    export = business.export()
    expected = next_month(project, tmp_path / "here")
    quiet = {
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    notes = tmp_path / "notes"
    notes.mkdir()
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        address = cluster.scheduler_address
        with Client(address, set_as_default=False) as client:
            client.register_plugin(DiesOnce(notes, task="_read_part"))
        with in_parts():
            found = next_month(project, tmp_path / "there", setting=f'scheduler = "{address}"')
            planned = plan(study, **export, scheduler=address)
            table = prepare(**export, scheduler=address).table
            counted = overview(export["customers"], as_of=business.today, scheduler=address)
            unknown = export["customers"].with_columns(
                monthly_revenue=pl.when(pl.int_range(pl.len()) % 400 > 0)
                .then(pl.col("monthly_revenue").cast(pl.String))
                .otherwise(pl.lit("about ten"))
            )
            with refused("text-among-numbers"):
                plan(study, **export | {"customers": unknown}, scheduler=address)

    assert (notes / "died in _read_part").exists()
    tasks = {note.name.removeprefix("began ").split("-")[0] for note in notes.glob("began *")}
    assert tasks == {"_read_part", "probability", "risk_and_news", "lifetime"}
    assert_same_month(found, expected)
    assert_same_plan(planned, plan(study, **export))
    assert_frame_equal(table, prepare(**export).table)
    assert counted.active_customers == len(business.customers())
