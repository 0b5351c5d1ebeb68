"""A ledger stores only outcomes that cover a campaign's horizon, read as its run read them."""

import sqlite3
from contextlib import closing
from datetime import date

import polars as pl
import pytest
from experiments import learn_in_two_folds as learn

from eprofits import Offer, audit, campaigns, compare, evaluate, plan
from eprofits.datasets._simulated_business import World, simulate_business
from messages import codes, refused
from plans import assigned

LEDGER = "campaigns.db"
GIFT = Offer("gift", cost=0, contact_cost=0.1, accept_rate=0.3)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def run(scored):
    return evaluate(scored[:400], score="good")


def plan_on(day, run, scored, **options):
    today = scored[:400].drop("churned")
    terms = {"offers": GIFT, "max_contacts": 50, "control": 0.5, "horizon": 3}
    return plan(run, today, ledger=LEDGER, as_of=day, **terms, **options)


def statuses():
    return [campaign["status"] for campaign in campaigns(LEDGER).to_dict()["campaigns"]]


def test_a_label_is_stored_only_for_a_campaign_that_has_just_ended(run, scored):
    plan_on("2025-01-31", run, scored)
    outcomes = scored.select("customer_id", "churned")
    with refused("campaign-still-running"):
        audit(outcomes, ledger=LEDGER, as_of="2025-02-16", campaign=1)
    for named in (None, 1):
        with refused("late-outcomes", match="2025-04-30"):
            audit(outcomes, ledger=LEDGER, as_of="2025-09-30", campaign=named)
    with refused("late-outcomes"):
        learn(outcomes, ledger=LEDGER, as_of="2025-09-30", run=run)

    plan_on("2025-06-30", run, scored)
    assert "campaigns-passed-over" in codes(audit(outcomes, ledger=LEDGER, as_of="2025-09-30"))
    assert statuses() == ["over", "audited"]


def test_amounts_in_several_currencies_are_not_added_up(run, scored):
    plan_on("2025-01-31", run, scored, currency="$")
    plan_on("2025-06-30", run, scored, currency="USD")
    with refused("several-currencies", match="`currency=`"):
        audit(scored, ledger=LEDGER, as_of="2025-04-30")
    assert statuses() == ["over", "over"]
    assert "$" in audit(scored, ledger=LEDGER, as_of="2025-04-30", currency="$").verdict


def test_an_export_is_read_by_the_schema_of_the_run_with_no_flags():
    business = simulate_business(900, World(months=18, predating=0.6))
    rows = business.subscriptions
    export = rows.rename({"customer_id": "Kunde", "start_date": "Beginn", "end_date": "Ende"})
    start = date(business.as_of.year, 6, 30)
    end = date(business.as_of.year, 9, 30)
    named = {"id": "Kunde", "start": "Beginn", "end": "Ende", "as_of": start}
    compare(export, **named, models="logit", folds=2, jobs=1, out="run")
    terms = {"offers": GIFT, "max_contacts": 150, "control": 0.5, "as_of": start}
    listed = assigned(plan("run", export, ledger=LEDGER, out="contacts.csv", **terms))
    with closing(sqlite3.connect("crm.sqlite")) as database, database:
        database.execute("CREATE TABLE billing (Kunde, Beginn, Ende)")
        cells = export.select("Kunde", "Beginn", "Ende").cast(pl.String).rows()
        database.executemany("INSERT INTO billing VALUES (?, ?, ?)", cells)

    last_day = pl.col("end_date").fill_null(date.max).max()
    left = rows.group_by(Kunde="customer_id").agg(left=last_day <= end)
    truth = listed.join(left, "Kunde").filter("control")["left"].mean()
    assert rows["customer_id"].is_duplicated().any()
    assert truth > 0
    assert audit("contacts.csv", "crm.sqlite").to_dict()["churn_control"] == truth
    assert audit("crm.sqlite", ledger=LEDGER).to_dict()["churn_control"] == truth
