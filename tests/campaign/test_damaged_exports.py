"""Each command stops at a damaged export, and leaves the run and the ledger as they were."""

import datetime
import shutil
from pathlib import Path

import polars as pl
import pytest

from eprofits import Offer, audit, compare, learn, monitor, plan, prepare
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.run._folder import EXPORT
from eprofits.run._storage import load_run
from exports import (
    DATE,
    END,
    EVERYONE,
    ID,
    REVENUE,
    START,
    Files,
    some_customers,
    times,
    without_ends,
)
from messages import codes, refused

CAMPAIGN = {
    "offers": Offer("voucher", cost=5, contact_cost=1, accept_rate=0.5),
    "control": 0.3,
    "max_contacts": 150,
}
QUICK = {"models": "logit", "folds": 2, "jobs": 1}


@pytest.fixture(scope="module")
def today():
    business = simulate_business(1500, World(months=18), seed=3)
    table = business.subscriptions.drop("total_paid", "cancel_reason", "city")
    return Files(table, business.as_of, logins=business.logins)


@pytest.fixture(scope="module")
def august(today, tmp_path_factory):
    """A run and its first campaign."""
    folder = tmp_path_factory.mktemp("august")
    export = today.on(today.before(4)).table
    study = compare(export, out=folder / "run", **QUICK)
    plan(study, export, ledger=folder / "ledger.db", out=folder / "list.csv", **CAMPAIGN)
    return folder


@pytest.fixture(autouse=True)
def workplace(august, tmp_path, monkeypatch):
    shutil.copytree(august, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def contents():
    files = [path for path in Path().rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in files if path.stat().st_size}


def test_every_command_refuses_and_writes_nothing(today):
    audit(today.on(today.before(1)).table, ledger="ledger.db", as_of=today.before(1))
    before = contents()
    export = without_ends(today, some_customers(0.8)).table
    commands = [
        lambda: plan("run", export, out="next.csv", **CAMPAIGN),
        lambda: plan("run", export, ledger="ledger.db", out="next.csv", **CAMPAIGN),
        lambda: monitor("run", export, out="monitor.html"),
        lambda: audit(export, ledger="ledger.db", out="audit.html"),
        lambda: audit("list.csv", export),
        lambda: learn(export, ledger="ledger.db", out="learnt"),
        lambda: compare(export, out="run", force=True, **QUICK),
    ]
    for command in commands:
        with refused("departures-lost", "accept_changes"):
            command()
    assert contents() == before


def test_an_audit_with_nothing_to_compare_still_does_not_believe_that_nobody_left(today):
    shutil.rmtree("run")
    with refused("departures-lost", "Nobody has ever left"):
        audit("list.csv", without_ends(today, EVERYONE).table)


def test_stored_outcomes_are_not_replaced_by_none_who_left(today, monkeypatch):
    """A ledger of an earlier release has outcomes, but no summary."""
    monkeypatch.setattr("eprofits.ledger._ledger.Ledger.latest_exports", lambda ledger: [])
    audit(today.table, ledger="ledger.db")
    listed = pl.concat(pl.read_csv(file)["customer_id"] for file in Path().glob("list*.csv"))
    with refused("departures-lost", "The ledger records"):
        audit(without_ends(today, ID.is_in(listed.implode())).table, ledger="ledger.db")


def test_a_history_of_the_listed_customers_alone_is_no_damage(today):
    listed = pl.concat(pl.read_csv(file)["customer_id"] for file in Path().glob("list*.csv"))
    extract = today.keep(ID.is_in(listed.implode())).table
    partial = audit(extract, ledger="ledger.db", as_of=today.day).to_dict()
    whole = audit(today.table, ledger="ledger.db").to_dict()
    assert partial["incremental_profit"] == whole["incremental_profit"]


def test_a_ledger_remembers_an_accepted_change(today):
    renumbered = today.change(ID.str.tail(6))
    november = renumbered.on(today.before(1)).table
    with refused("ids-changed", "'C0"):
        plan("run", november, ledger="ledger.db", **CAMPAIGN)
    accepted = plan("run", november, ledger="ledger.db", accept_changes=True, **CAMPAIGN)
    assert "accepted-changes" in codes(accepted)
    with refused("revenue-changed", "campaign 2"):
        plan("run", times(renumbered, 100).table, ledger="ledger.db", **CAMPAIGN)
    december = plan("run", renumbered.table, ledger="ledger.db", **CAMPAIGN)
    assert december.to_dict()["campaign"] == 3


def test_stored_outcomes_stand_after_an_accepted_loss_of_customers(today):
    stored = audit(today.on(today.before(1)).table, ledger="ledger.db", as_of=today.before(1))
    rest = today.keep(some_customers(0.3)).table
    with refused("customers-missing"):
        audit(rest, ledger="ledger.db")
    accepted = audit(rest, ledger="ledger.db", accept_changes=True)
    plan("run", rest, ledger="ledger.db", accept_changes=True, **CAMPAIGN)
    for later in (accepted, audit(rest, ledger="ledger.db")):
        assert "campaigns-passed-over" in codes(later)
        assert later.to_dict()["incremental_profit"] == stored.to_dict()["incremental_profit"]


def test_ends_after_the_last_sign_up_are_notices_only_where_earlier_exports_had_some(today):
    def signed_up_by(day):
        """Each customer's latest row, where nobody has joined since that day."""
        return today.change(START.min().over(ID)).keep(ID.is_last_distinct(), day >= START)

    export = signed_up_by(today.days_before(25)).table
    with refused("ends-after-export-day", "as_of"):
        plan("run", export, **CAMPAIGN)
    listed = plan("run", export, as_of=today.day, **CAMPAIGN).contacts["customer_id"]
    assert listed.is_in(export.filter(END.is_null())["customer_id"].implode()).all()

    with_notices = signed_up_by(today.before(2)).on(today.before(1)).table
    study = compare(with_notices, as_of=today.before(2), **QUICK)
    assert len(plan(study, export, **CAMPAIGN))


def test_a_tenure_in_another_unit_is_refused(study, customers):
    tenure = pl.col("tenure_months")
    for other_unit in (tenure * 30, tenure / 12):
        with refused("tenure-changed"):
            plan(study, customers.with_columns(other_unit))
    sound = [
        customers.with_columns(tenure + 24),
        customers.filter(tenure >= tenure.quantile(0.95)),
        customers.filter(tenure <= tenure.quantile(0.1)),
    ]
    for export in sound:
        assert plan(study, export).to_dict()["customers"]


def test_a_settings_file_cannot_switch_the_checks_off(today, command):
    times(today, 100).table.write_csv("cents.csv")
    Path("settings.toml").write_text("accept_changes = true\n")
    status, _, error = command("monitor", "run", "cents.csv", "--config", "settings.toml")
    assert status == 2
    assert "100 times" in error
    assert "--accept-changes" in error


def test_a_run_without_a_summary_is_compared_by_its_training_rows(today, monkeypatch):
    monkeypatch.setattr("eprofits.run._storage._stored_export", lambda files: None)
    assert Path("run", EXPORT).exists()
    assert load_run(Path("run")).export is None
    assert len(plan("run", today.table, **CAMPAIGN))
    with refused("customers-missing"):
        plan("run", today.keep(some_customers(0.5)).table, **CAMPAIGN)


def test_a_prepared_table_is_compared_too(today):
    table = prepare(today.table).table
    assert len(plan("run", table, **CAMPAIGN))
    with refused("revenue-changed"):
        plan("run", table.with_columns(REVENUE * 100), **CAMPAIGN)


def test_a_table_with_none_of_the_ledgers_ids_is_refused(study, customers):
    active = customers.filter(churned="No")
    plan(study, active, ledger="table.db", as_of="2025-01-31", **CAMPAIGN)
    with refused("ids-changed", "cooldown"):
        plan(study, active.with_columns(ID + "x"), ledger="table.db", as_of="2025-02-28")


def test_a_routine_that_loses_its_label_is_refused(study, customers):
    plan(study, customers, ledger="table.db", as_of="2025-01-31", **CAMPAIGN)
    with refused("departures-lost", "campaign 1"):
        plan(study, customers.drop("churned"), ledger="table.db", as_of="2025-02-28")


def test_a_column_that_a_join_left_empty_is_refused(today):
    export = today.table.with_columns(contract=None)
    for command in (plan, monitor):
        with refused("columns-emptied", "'contract'"):
            command("run", export, ledger="ledger.db")
    accepted = plan("run", export, ledger="ledger.db", accept_changes=True, **CAMPAIGN)
    assert "accepted-changes" in codes(accepted)


def test_the_day_of_the_week_is_no_drift(today):
    sunday = today.on(datetime.date(2025, 8, 31))
    weekdays = {"logins": today.logins.filter(DATE.dt.weekday() < 6)}
    compare(sunday.table, events=weekdays, as_of=sunday.day, out="weekdays", **QUICK)
    for days in (0, 3):
        day = sunday.day + datetime.timedelta(days)
        report = monitor("weekdays", today.on(day).table, events=weekdays, as_of=day)
        assert report.decision == "keep"
    doubled = pl.concat([weekdays["logins"]] * 2)
    with refused("events-repeated"):
        plan("weekdays", sunday.table, events={"logins": doubled}, as_of=sunday.day, **CAMPAIGN)
