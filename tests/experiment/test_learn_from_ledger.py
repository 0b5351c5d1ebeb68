"""The ledger is the truth about a campaign's offers and its run."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from experiments import learn_in_two_folds as learn

from eprofits import Economics, Offer, audit, compare, evaluate, plan, simulate_customers
from eprofits.risk._risk_model import UnknownRisk
from messages import codes, refused
from plans import assigned

ROW = pl.int_range(pl.len())
FREE = {"cost": 0, "contact_cost": 0}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def past():
    return simulate_customers(600, seed=1)


@pytest.fixture(scope="module")
def first_study(past):
    return compare(past, models="logit", folds=2, jobs=1)


@pytest.fixture(scope="module")
def active():
    customers = simulate_customers(500, seed=2).drop("churned")
    return customers.with_columns(postage=0.1 * (1 + ROW % 4), share=0.001 * (1 + ROW % 3))


def run_campaign(run, active, year=2025, **options):
    """Plan it, and audit outcomes in which any offer keeps most of those who would have left."""
    day = f"{year}-01-31"
    chosen = plan(run, active, ledger="campaigns.db", as_of=day, horizon=3, control=0.5, **options)
    listed = assigned(chosen)
    draws = np.random.default_rng(year).random(len(listed))
    left = draws < np.where(listed["control"], 0.7, 0.1)
    audit(listed.select("customer_id", churned=left), ledger="campaigns.db", as_of=f"{year}-04-30")
    return listed


def assert_same_costs(earlier, later):
    both = earlier.join(later, on=["customer_id", "offer"])
    assert len(both) > 20
    for name in ("cost", "contact_cost"):
        assert both[f"{name}_right"].to_numpy() == pytest.approx(both[name].to_numpy())


def test_the_offers_come_back_as_they_were_planned(first_study, active):
    offers = [
        Offer("call", cost=0, contact_cost=3, accept_rate=0.6, capacity=50),
        Offer("letter", offer_rate="share", contact_cost="postage", accept_rate=0.5),
    ]
    listed = run_campaign(first_study, active, offers=offers)
    learnt = learn(ledger="campaigns.db", run=first_study, out="learnt")
    assert learnt._run.response.offers == [replace(offer, accept_rate=None) for offer in offers]
    assert_same_costs(listed, plan("learnt", active, offers=Offer("letter")).contacts)
    assert len(plan("learnt", active, offers=Offer("call"))) == 50


@pytest.mark.parametrize("offer_rate", [0.02, "share"])
def test_terms_that_an_offer_leaves_to_the_plan_come_back_too(first_study, active, offer_rate):
    terms = {"offer_rate": offer_rate, "contact_rate": 0.5, "min_contact_cost": 4}
    listed = run_campaign(first_study, active, offers=Offer("gift", accept_rate=1), **terms)
    learnt = learn(ledger="campaigns.db", run=first_study, out="learnt")
    assert learnt._run.response.offers == [Offer("gift")]
    assert_same_costs(listed, plan("learnt", active).contacts)


def test_terms_of_a_run_that_is_not_at_hand_are_worked_back(past, active):
    economics = Economics(offer_rate=0.03, min_contact_cost=2, contact_rate=0)
    study = compare(past, models="logit", folds=2, jobs=1, economics=economics)
    run_campaign(study, active, offers=Offer("gift", accept_rate=1, capacity=200))
    learnt = learn(ledger="campaigns.db")
    assert "run-not-found" in codes(learnt)
    assert learnt._run.response.offers == [
        Offer("gift", offer_rate=0.03, contact_cost=2, capacity=200)
    ]


def test_an_offer_whose_costs_changed_is_taken_as_it_was_last_made(first_study, active):
    latest = Offer("gift", cost=8, contact_cost=1)
    run_campaign(first_study, active, year=2024, offers=replace(latest, cost=5))
    listed = run_campaign(first_study, active, year=2025, offers=latest)
    learnt = learn(ledger="campaigns.db", run=first_study)
    assert learnt._run.response.offers == [latest]
    assert "offer-terms-changed" in codes(learnt)
    assert learnt.to_dict()["customers"] == len(listed)


def test_a_run_that_replaced_the_campaigns_own_must_be_named(first_study, past, active):
    first_study.save("run")
    run_campaign("run", active, offers=Offer("gift", **FREE))
    as_planned = learn(ledger="campaigns.db").to_dict()["policies"]
    compare(past[100:], models="logit", folds=2, jobs=1, out="run", force=True, accept_changes=True)
    with refused("run-replaced", match="`run=`"):
        learn(ledger="campaigns.db")
    assert learn(ledger="campaigns.db", run=first_study).to_dict()["policies"] == as_planned
    with refused("list-of-another-run"):
        learn(ledger="campaigns.db", run="run")
    learning = learn(ledger="campaigns.db", run="run", accept_changes=True)
    assert not isinstance(learning._run.risk, UnknownRisk)
    with refused("output-is-input"):
        learn(ledger="campaigns.db", run="run", out="run", force=True)


def test_the_run_is_found_when_it_was_moved_with_the_ledger(first_study, active):
    first_study.save("runs/january")
    run_campaign("runs/january", active, offers=Offer("gift", accept_rate=0.5, **FREE))
    Path("project").mkdir()
    for name in ("runs", "campaigns.db"):
        shutil.move(name, "project")
    assert "run-not-found" not in codes(learn(ledger="project/campaigns.db"))
    shutil.rmtree("project/runs")
    with refused("run-replaced"):
        learn(ledger="project/campaigns.db")


def test_costs_that_a_list_does_not_explain_must_be_given(first_study, active):
    letter = Offer("letter", cost=0, contact_cost="postage")
    chosen = plan(first_study, active, offers=replace(letter, accept_rate=0.5), control=0.5)
    outcomes = assigned(chosen).select("customer_id", churned=ROW % 3 == 0)
    with refused("offer-costs-unknown", match="'letter'"):
        learn(chosen, outcomes, features=active)
    assert learn(chosen, outcomes, features=active, offers=letter)._run.response.offers == [letter]


def test_runs_on_other_customers_have_other_keys_although_no_contact_pays(scored):
    economics = Economics(min_contact_cost=1e6)
    first, again, other = (
        evaluate(part, score="good", economics=economics).to_dict()
        for part in (scored[:300], scored[:300], scored[300:600])
    )
    assert first["models"][0]["e_profits"] == other["models"][0]["e_profits"] == 0
    assert first["run"] == again["run"] != other["run"]
