"""Billing exports go through training, planning and measuring as they come."""

import json
import shutil
from datetime import date

import polars as pl
import pytest
from billing_exports import LAYOUTS
from subscribers import AS_OF, FACTS, NEXT_MONTH, RATES, paying_customers, simulate, true_months

from eprofits import Economics, Offer, audit, check, compare, monitor, overview, plan
from messages import refused

HORIZON_END = date(2026, 1, 31)
LATER = date(2026, 3, 31)
OFFER = Offer("voucher", cost=1, contact_cost=3)


def train(name, subscriptions, folder, **options):
    file, joins = LAYOUTS[name].save(subscriptions, folder / "first")
    compare(
        file,
        exchange_rates=RATES,
        as_of=AS_OF,
        economics=Economics(margin=0.8, accept_rate=0.5),
        models="logit",
        folds=2,
        jobs=1,
        out=folder / "run",
        **joins,
        **options,
    )
    return folder / "run"


def test_layouts_with_the_same_facts_give_the_same_list(tmp_path):
    """Each has other columns, so all go by what the paid periods show."""
    names = ["Stripe's Dashboard", "Chargebee"]
    facts = FACTS.intersection(*(LAYOUTS[name].facts for name in names))
    facts -= {"late payments", "failed payments", "dunning"}  # Chargebee's has no such status
    subscriptions = simulate(5, customers=300, facts=facts)
    lists = []
    for number, name in enumerate(names):
        folder = tmp_path / str(number)
        folder.mkdir()
        file, _ = LAYOUTS[name].save(subscriptions, folder / "first")
        others = check(file, exchange_rates=RATES, as_of=AS_OF).to_dict()["features"]
        columns = pl.read_csv(file, n_rows=0).columns
        run = train(name, subscriptions, folder, drop=[one for one in others if one in columns])
        chosen = plan(run, file, as_of=AS_OF, offers=[OFFER], max_contacts=40).contacts
        lists.append(dict(zip(chosen.to_series(), chosen["expected_gain"], strict=True)))
    assert len(lists[0]) > 20
    for other in lists[1:]:
        assert other == pytest.approx(lists[0], abs=0.02)


@pytest.fixture(
    scope="module",
    params=[
        name if name == "Stripe" else pytest.param(name, marks=pytest.mark.slow) for name in LAYOUTS
    ],
)
def trained(request, tmp_path_factory):
    layout = LAYOUTS[request.param]
    subscriptions = simulate(3, customers=350, facts=layout.facts | layout.forgets)
    return (
        layout,
        subscriptions,
        train(request.param, subscriptions, tmp_path_factory.mktemp("run")),
    )


def test_a_run_plans_from_next_months_export_and_is_measured_by_a_later_one(trained, tmp_path):
    layout, subscriptions, shared_run = trained
    run = shutil.copytree(shared_run, tmp_path / "run")  # which will note the ledger
    file, joins = layout.save(subscriptions, tmp_path / "next", NEXT_MONTH)
    contacts = tmp_path / "contacts.csv"
    ledger = tmp_path / "ledger.db"
    limits = {"max_contacts": 100, "control": 0.4, "explore": 0.5}
    plan(
        run, file, as_of=NEXT_MONTH, offers=[OFFER], ledger=ledger, out=contacts, **limits, **joins
    )

    contacted = set(pl.read_csv(contacts).to_series())
    control = set(pl.read_csv(tmp_path / "contacts-control.csv").to_series())
    may_be_listed = paying_customers(subscriptions, NEXT_MONTH)
    if "departures today" in layout.lacks:  # a charge may be on its way, or still be retried
        may_be_listed |= paying_customers(subscriptions, AS_OF)
    assert len(control) > 30
    assert contacted | control <= may_be_listed

    # A single explored customer has no control group, so the audit leaves them out.
    compared = set(pl.read_csv(contacts).filter(pl.col("assignment_probability") < 1).to_series())
    assert len(compared) >= len(contacted) - 1
    file, joins = layout.save(subscriptions, tmp_path / "later", LATER)
    leavers = {
        one.customer
        for one in subscriptions
        if one.bills and one.end and AS_OF < one.end <= HORIZON_END
    }
    for result in (
        audit(contacts, file, as_of=LATER, **joins),
        audit(outcomes=file, ledger=ledger, as_of=LATER, **joins),
    ):
        measured = result.to_dict()
        assert measured["churn_contacted"] == len(leavers & compared) / len(compared)
        assert measured["churn_control"] == len(leavers & control) / len(control)

    watched = monitor(run, file, ledger=ledger, as_of=LATER, **joins).to_dict()
    november = next(month for month in watched["outcomes"] if "2025-10" in month["as_of"])
    true_november = true_months(subscriptions, LATER)["2025-11"]
    assert november["churners"] == true_november["lost_customers"]


def test_a_new_status_or_currency_is_refused_until_it_is_explained(trained, tmp_path):
    layout, subscriptions, run = trained
    export, joins = layout.tables(subscriptions, NEXT_MONTH)
    if not {"status", "currency"} <= set(export.columns) or joins or "month" in export.columns:
        pytest.skip("It has no such columns, or is of snapshots, which may have any status.")
    options = {"as_of": NEXT_MONTH, "offers": [OFFER]}
    usual = plan(run, export, **options).contacts

    renamed = export.with_columns(
        pl.col("status").replace(
            {"active": "in good standing", "paid": "cleared", "succeeded": "cleared"}
        )
    )
    with refused("unknown-statuses"):
        plan(run, renamed, **options)
    meanings = {"statuses": {"in good standing": "paying", "cleared": "paying"}}
    assert (
        plan(run, renamed, billing=meanings, **options)
        .contacts.to_series()
        .equals(usual.to_series())
    )

    in_francs = export.with_columns(pl.col("currency").str.replace("(?i)eur", "chf"))
    with refused("several-currencies", "CHF"):
        plan(run, in_francs, **options)
    rates = {"CHF": RATES["EUR"]}
    answered = plan(run, in_francs, exchange_rates=rates, **options)
    assert answered.to_dict()["customers"] == plan(run, export, **options).to_dict()["customers"]


@pytest.mark.parametrize("name", ["Stripe in Fivetran", "payments"])
def test_the_settings_that_check_writes_repeat_its_reading(name, command, tmp_path):
    layout = LAYOUTS[name]
    file, joins = layout.save(simulate(4, customers=150, facts=layout.facts), tmp_path)
    options = {"exchange_rates": RATES, "as_of": AS_OF, **joins}
    check(file, out=tmp_path / "settings.toml", **options)
    status, out, err = command("overview", file, "--config", "settings.toml", "--json")
    assert status == 0, err
    assert json.loads(out)["months"] == overview(file, **options).to_dict()["months"]
