"""The rule of thumb is what plans follow, unless a model clearly beat it in training."""

import datetime

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import eprofits
from eprofits import Economics, Offer, compare, plan
from eprofits.datasets._firm_exports import contract_rows
from eprofits.datasets._simulated_firm import FirmWorld, simulate_firm
from eprofits.selection._rule_of_thumb import clearly_beats
from messages import codes, refused

AS_OF = "2025-12-31"
HORIZON_END = datetime.date(2026, 3, 31)
ECONOMICS = {"margin": 0.7, "accept_rate": 0.3}
QUICK = {"models": "logit,rule", "folds": 3, "jobs": 1}
BY_THE_RULE = "This list follows a rule of thumb"


def calls(capacity, **terms):
    return Offer("call", cost=0, contact_cost=150, capacity=capacity, **terms)


def compare_and_plan(firm, offer, **options):
    export = contract_rows(firm)
    study = compare(export, as_of=AS_OF, economics=Economics(**ECONOMICS), offers=offer, **options)
    return study, plan(study, export, as_of=AS_OF, lead_days=0)  # the spreadsheet has none


def over_the_spreadsheet(firm, ids):
    """The true value at risk on a list, over that of as many of the largest who are due."""
    truth = firm.truth(horizon=3)
    is_due = (pl.col("contract_end") <= HORIZON_END) & (pl.col("term_months") > 1)
    spreadsheet = truth.sort(is_due, "monthly_revenue", descending=True).head(len(ids))
    listed = truth.filter(pl.col("account_id").is_in(ids.implode()))
    return listed["value_at_risk"].sum() / spreadsheet["value_at_risk"].sum()


def test_only_a_better_order_within_the_rules_groups_beats_it():
    rng = np.random.default_rng(0)
    health = rng.normal(size=2000)
    usual_odds = rng.choice([-3.0, -1.0], 2000)
    y = rng.random(2000) < expit(usual_odds - health)
    rule = expit(usual_odds - 1)  # which is too low
    assert clearly_beats(expit(usual_odds - health), rule, y, groups=None)
    assert not clearly_beats(expit(usual_odds), rule, y, groups=None)
    assert not clearly_beats(expit(usual_odds + rng.normal(size=2000)), rule, y, groups=None)


def test_a_customers_many_rows_are_no_more_evidence_than_one():
    # The model is right about six leavers and stayers in ten, which may well be luck.
    y = np.repeat(np.arange(20) < 10, 100)
    is_right = np.repeat(np.arange(20) % 10 < 6, 100)
    model = np.where(y == is_right, 0.6, 0.4)
    rule = np.full(len(y), 0.5)
    assert clearly_beats(model, rule, y, groups=None)
    assert not clearly_beats(model, rule, y, groups=np.repeat(np.arange(20), 100))


def test_a_firm_without_further_signal_plans_by_the_rule_and_says_so():
    firm = simulate_firm(400, seed=1)
    study, chosen = compare_and_plan(firm, calls(20, capacity_per="owner"), **QUICK)
    assert study.winner == "rule"
    assert study.verdict.startswith("No model clearly beats a rule of thumb")
    assert BY_THE_RULE in chosen.verdict
    assert codes(study) == codes(chosen) == []
    assert chosen.contacts["owner"].value_counts()["count"].max() == 20
    assert over_the_spreadsheet(firm, chosen.contacts["account_id"]) > 0.97


def test_a_model_with_real_signal_wins_and_makes_a_better_list():
    firm = simulate_firm(400, FirmWorld(signal=1.5, notice=0), seed=1)
    study, chosen = compare_and_plan(firm, calls(20), **QUICK)
    assert study.winner == "logit"
    assert BY_THE_RULE not in chosen.verdict
    assert codes(study) == codes(chosen) == []
    assert over_the_spreadsheet(firm, chosen.contacts["account_id"]) > 1.1


def test_too_few_departures_for_a_model_are_enough_for_the_rule():
    firm = simulate_firm(40, FirmWorld(months=36), seed=1)
    study, chosen = compare_and_plan(firm, calls(5), jobs=1)
    assert study.table["name"].to_list() == ["rule"]
    assert "so these amounts are rough" in study.verdict
    assert len(chosen) == 5
    assert over_the_spreadsheet(firm, chosen.contacts["account_id"]) > 0.97
    with refused("class-too-small"):
        compare_and_plan(firm, calls(5), models="logit")


def test_the_held_out_customers_play_no_part_in_the_choice():
    rng = np.random.default_rng(0)
    health = rng.normal(size=600)
    table = pl.DataFrame(
        {
            "customer_id": [f"C{number}" for number in range(600)],
            "churned": rng.random(600) < expit(-1 - 1.5 * health),
            "value": rng.lognormal(7, 0.3, 600).round(),
            "health": health,
        }
    )
    options = {"economics": Economics(clv="value", accept_rate=1), "offers": calls(60), **QUICK}
    study = compare(table, **options)
    is_held_out = pl.col("customer_id").is_in(study.predictions["id"].implode())
    reversed_there = pl.when(is_held_out).then(-pl.col("health")).otherwise("health")
    misled = compare(table.with_columns(health=reversed_there), **options)

    assert study.table["name"].to_list() == misled.table["name"].to_list() == ["logit", "rule"]
    assert study.table["cv_score"].equals(misled.table["cv_score"])
    assert misled.table["e_profits"][0] < misled.table["e_profits"][1]


@pytest.mark.slow
def test_a_small_firms_project_gets_a_list_without_a_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    firm = simulate_firm(400, seed=2)
    contract_rows(firm).write_csv("contracts.csv")
    offer = calls(20, capacity_per="owner")
    started = eprofits.init("contracts.csv", out="crm", as_of=AS_OF, offers=offer, **ECONOMICS)
    updated = eprofits.update("crm", as_of=AS_OF)
    assert codes(started) == codes(updated) == []
    assert BY_THE_RULE in updated.verdict
    listed = pl.read_csv(updated.list)
    assert 45 <= len(listed) <= 60
    assert listed["owner"].value_counts()["count"].max() <= 20
