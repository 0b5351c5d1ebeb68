"""What pages say of harm, of no effect, of mixed effects and of too few customers."""

import re
from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, Offer, evaluate, plan
from eprofits._money import Money
from eprofits._records import Named
from eprofits.campaign._calibration import CalibrationAlarm, Observed, gross_miss
from eprofits.campaign._monitor import MonitorReport, MonthChecked, Shift
from eprofits.experiment._audit import AuditResult
from eprofits.experiment._campaign_effect import CampaignEffect
from eprofits.experiment._effect_groups import EffectGroup
from eprofits.experiment._intervals import Estimate
from eprofits.experiment._learning_task import Imbalance
from eprofits.experiment._policy_evaluation import (
    Effect,
    LearntOffer,
    Policy,
    PolicyEvaluation,
    _customers_needed,
)
from eprofits.report._audit_page import audit_brief
from eprofits.report._brief import ASSUMED, DO, EARN, PERIOD, SURE, how_sure
from eprofits.report._experiment_page import learning_brief
from eprofits.report._monitor_page import monitor_brief
from eprofits.report._sliders import sliders

MONEY = Money("$")


def record(kind, **stated):
    """A field that is not stated is an empty list if it holds one, and otherwise None."""
    empty = {
        field.name: [] if str(field.type).startswith("list") else None for field in fields(kind)
    }
    return kind(**empty | stated)


def answer(brief, question):
    return next(answer for answer in brief.answers if answer.question == question)


def first_screen(brief):
    answers = [text for answer in brief.answers for text in answer]
    return " ".join([brief.headline, *map(str, brief.cautions), *answers])


# monitor


def monitored(expected, left, forecast=2772, realised=2600, **stated):
    month = MonthChecked("2025-01-31", 9000, expected, left, forecast, realised)
    usual = {"decision": "keep", "as_of": "2025-02-28", "customers": 9000, "outcomes": [month]}
    report = record(MonitorReport, **usual | stated)
    return monitor_brief(report, has_ledger=True, guesses=[], warnings=[], money=MONEY)


@pytest.mark.parametrize(
    ("figures", "ending", "certainty"),
    [
        ((1187, 1200), ": 1,200 customers left where it expected 1,187.", "No sign of a change"),
        ((1187, 1600), "but 1,600 customers left where it expected 1,187.", "The gap may not last"),
        ((1187, 900), "but 900 customers left where it expected 1,187.", "The gap may not last"),
        ((1187, 1200, 2772, -907), "earn $2,772 would have lost $907.", "The profit fell short"),
        ((5, 9), "too few customers have left to check its forecasts.", "Too few leavers to tell"),
    ],
)
def test_a_kept_model_is_praised_only_as_far_as_its_figures_go(figures, ending, certainty):
    brief = monitored(*figures)
    assert brief.headline.endswith(ending)
    assert answer(brief, SURE).short == certainty
    assert ("for now" in answer(brief, DO).short) == ("for now" in brief.headline)


def test_forecasts_that_were_not_checked_are_not_said_to_hold():
    assert answer(monitored(0, 0, outcomes=[]), SURE).short == "Its forecasts are not checked"


@pytest.mark.parametrize(
    ("expected", "left", "is_alarm"), [(1187, 2080, True), (1187, 1500, False), (12, 21, False)]
)
def test_a_gross_miss_over_all_months_calls_for_retraining(expected, left, is_alarm):
    size = 10 * expected
    seen = Observed({}, np.full(size, 0.1), np.arange(size) < left, np.zeros(size))
    today = SimpleNamespace(customers=SimpleNamespace(as_of="2025-02-28"))
    assert [alarm.churners for alarm in gross_miss(today, [seen])] == ([left] if is_alarm else [])


def test_a_column_in_another_unit_is_blamed_before_the_misses_that_it_causes():
    brief = monitored(
        1187,
        1200,
        decision="retrain",
        inputs=[Shift("revenue", 9.0, True), Shift("plan", 0.0, False)],
        misses=[CalibrationAlarm("plan", "basic", 3, 100, 300)],
    )
    assert brief.headline.startswith("Check the export before you retrain")
    assert brief.headline.endswith("in 'revenue'.")
    assert brief.sentences[1].startswith("That may be why 300 customers whose 'plan' was basic")
    assert answer(brief, DO).note.startswith("First check the unit and the meaning of 'revenue'.")


# audit


def around(estimate, margin):
    return Estimate(estimate, estimate - margin, estimate + margin)


def measured(fall, profit, doubt=1):
    return record(
        CampaignEffect,
        contacted=1000,
        control=500,
        churn_contacted=0.18 - fall,
        churn_control=0.18,
        spend=2000,
        forecast_profit=3000,
        effect=around(fall, 0.04 * doubt),
        incremental_profit=around(profit, 4000 * doubt),
    )


HARMFUL = measured(-0.09, -11_000)
HELPFUL = measured(0.15, 13_000)
IDLE = measured(0.01, 500)


def audited(total, terms=(), **offers):
    named = [Named(name, effect) for name, effect in offers.items()]
    return audit_brief(record(AuditResult, **vars(total), offers=named), [], [], MONEY, terms)


def test_an_audit_says_which_offer_to_stop_and_which_to_keep():
    brief = audited(measured(0.03, 2000), call=HARMFUL, gift=IDLE, voucher=HELPFUL)
    advice = "Stop 'call', keep 'voucher', and go on testing 'gift'"
    assert (brief.headline, answer(brief, DO).short) == (f"{advice}.", advice)
    assert "'call' raised churn by 9.0 percentage points, and lost money" in first_screen(brief)


@pytest.mark.parametrize(
    ("total", "headline", "action"),
    [
        (HELPFUL, "earned about $13,000.", "Run it again"),
        (HARMFUL, "raised churn, and lost about $11,000.", "Do not repeat it as it was"),
        (measured(-0.05, -3000), "raised churn, although", "Do not repeat it as it was"),
        (IDLE, "too uncertain to tell.", "Measure more before deciding"),
        (measured(0.15, 13_000, doubt=5), "too uncertain to tell.", "Measure more before deciding"),
    ],
)
def test_an_audit_of_one_offer_advises_by_its_intervals(total, headline, action):
    brief = audited(total, call=total)
    assert headline in brief.headline
    assert answer(brief, DO).short == action
    assert ("%" in answer(brief, ASSUMED).note) == (total is HELPFUL)


@pytest.mark.parametrize(
    ("terms", "period"),
    [
        ({12}, "12 months"),
        ({36, 12}, "12 months or 36 months"),
        ({None}, "Customers' whole lifetimes"),
        (set(), "That of the plan"),
    ],
)
def test_an_audit_names_only_the_months_that_its_plans_counted(terms, period):
    assert answer(audited(HELPFUL, terms), PERIOD).short == period


# learn

TASK = SimpleNamespace(
    sample=SimpleNamespace(is_binary=True, horizon=3, outcome=None),
    basis=SimpleNamespace(customers=SimpleNamespace(economics=Economics())),
    imbalances=[],
    choices=[],
    values_are_listed=True,
)


def policy(name, profit=0, margin=0, contacted=0, offer=None):
    interval = around(profit, margin).interval
    return Policy(name, profit, interval, contacted, 5 * contacted, 0, (0, 0), offer)


def group(rule, fall, margin, stands_out):
    return EffectGroup(rule, 0.5, fall, around(fall, margin).interval, stands_out)


def learnt(fall, margin, groups=(), profit=0, customers=4000, by_risk=(), imbalances=()):
    """The learnt policy contacts half of the customers if it has a profit, and else nobody."""
    contacted = customers // 2 if profit else 0
    policies = [
        policy("nobody"),
        policy("everyone: gift", 1e5 * fall, 1e5 * margin, customers, offer="gift"),
        policy("risk", *by_risk),
        policy("learnt", profit, profit / 2, contacted),
    ]
    evaluation = record(
        PolicyEvaluation,
        customers=customers,
        control=customers // 2,
        control_outcome=0.2,
        excluded={},
        effects=[Effect("gift", customers // 2, fall, around(fall, margin).interval, list(groups))],
        policies=policies,
        learnt_offers=[LearntOffer("gift", contacted, "region is south")] if profit else [],
        worth_contacting=contacted,
        customers_needed=_customers_needed(policies, customers),
    )
    task = SimpleNamespace(**vars(TASK) | {"imbalances": imbalances})
    return learning_brief(evaluation, task, folds=5, warnings=[], money=MONEY)


def test_harm_to_everyone_is_the_headline_and_is_not_put_down_to_a_group():
    groups = [
        group("region is south", -0.09, 0.05, False),
        group("region is north", -0.11, 0.05, False),
    ]
    brief = learnt(-0.1, 0.02, groups)
    assert brief.headline == "Contact nobody. The offer 'gift' does harm."
    assert "churn is 10.0 percentage points higher (95% interval 8.0 to 12.0)" in first_screen(
        brief
    )
    assert "region" not in " ".join(brief.sentences)
    assert answer(brief, SURE).short == "-$12,000 to -$8,000"


def test_a_harmful_offer_is_not_to_be_tried_on_more_customers():
    brief = learnt(-0.1, 0.02, by_risk=(-100, 900, 300))
    assert answer(brief, DO).short == "Contact nobody"


def test_nothing_is_stated_as_fact_of_groups_that_were_not_alike():
    unlike = Imbalance(code="unlike", finding="It was not random", detail="age.", hint=("Look.",))
    brief = learnt(-0.1, 0.02, imbalances=[unlike])
    assert "harm" not in first_screen(brief)
    before_any_claim = " ".join(brief.sentences).partition("Contact nobody")[0]
    assert "true only if the groups were alike" in before_any_claim


def test_an_offer_with_no_effect_is_said_to_harm_no_group():
    groups = [
        group("region is south", 0.04, 0.05, True),
        group("region is north", -0.04, 0.05, True),
    ]
    brief = learnt(0.0, 0.02, groups)
    assert "harm" not in " ".join(brief.sentences)
    assert [row[-1] for row in brief.tables[-1].rows] == ["Not clear", "Not clear"]


def test_mixed_effects_name_the_offer_whom_it_is_for_and_whom_it_harms():
    groups = [group("region is south", 0.1, 0.05, True), group("region is north", -0.1, 0.05, True)]
    brief = learnt(0.0, 0.02, groups, profit=9000)
    assert answer(brief, DO).short == "Give 'gift' to 50% of customers"
    assert "Most who get 'gift' are those where region is south." in answer(brief, DO).note
    assert brief.cautions[0].startswith("The offer 'gift' does harm where region is north")
    assert answer(brief, EARN).short == "$9,000"


def test_too_few_customers_give_a_wide_interval_and_a_size_within_reach():
    brief = learnt(0.001, 0.08, customers=400)
    assert "too small" in brief.headline
    assert answer(brief, SURE).short == "-$7,900 to $8,100"
    assert answer(brief, DO).note == "It needs about 3,200 customers."


# plan


@pytest.mark.parametrize(
    ("limits", "capacity", "reason"),
    [
        ({"max_contacts": 50, "control": 0.2}, None, "the list is limited to 50 contacts"),
        ({"max_contacts": 50, "budget": 100}, None, "the list is limited to 50 contacts"),
        ({"max_contacts": 50}, 30, "an offer is at its capacity"),
        ({"max_contacts": 5000}, 5000, "no other contact would pay"),
    ],
)
def test_a_plan_names_the_limit_that_ends_its_list(study, customers, limits, capacity, reason):
    offer = Offer("gift", cost=5, contact_cost=1, accept_rate=0.5, capacity=capacity)
    chosen = plan(study, customers, offers=offer, **{"budget": 1e6} | limits)
    assert f"would earn no more, because {reason}." in chosen.verdict
    assert f"because {reason}." in chosen.to_html().split("<figcaption")[1]
    assert f"of all {chosen.to_dict()['customers']:,} active customers to leave" in chosen.verdict


# compare


def test_a_simple_rule_has_a_rounded_limit(scored):
    frame = scored.select("churned", "good", clv=pl.lit(500.0), trend=np.log(scored["good"]))
    rule = evaluate(frame, score="good", keep="trend").to_dict()["simple_rule"]
    assert re.fullmatch(r"trend is at least about -\d\.\d{1,3}", rule)


def test_an_empty_list_has_no_interval():
    assert how_sure(MONEY, 0, 0, "").short == "Nothing to measure"


@pytest.mark.parametrize(("score", "accept"), [("good", 10), ("good", 4), ("useless", 12)])
def test_the_sliders_claim_a_profit_only_where_a_new_run_shows_one(scored, score, accept):
    control = sliders(evaluate(scored, score=score)._results)
    _, case, values = control["cells"][5][accept]
    blanks = dict(zip(control["words"]["names"], values, strict=True))
    again = evaluate(scored, score=score, economics=Economics(accept_rate=accept / 20))._results
    row = again.winner_row
    headline = control["words"]["cases"][case][0]
    assert ("earns" in headline) == (row.e_profits_low > 0 and again.beats_chance)
    low, high = (float(end.replace(",", "")) for end in blanks["span"].split(" to "))
    assert high - low == pytest.approx(row.e_profits_high - row.e_profits_low, rel=0.15)
