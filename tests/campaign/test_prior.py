"""What a plan believes of an offer's acceptance rate, and which costs an offer has."""

import json
import re

import numpy as np
import polars as pl
import pytest

from eprofits import Economics, Offer, evaluate, plan
from eprofits.response._belief import RateBelief, RateSource
from eprofits.run._stored_offer import read_offer, write_offer
from eprofits.settings._economics import Assumptions
from messages import refused

VOUCHER = Offer("voucher", cost=20, contact_cost=3)
PRIOR = RateBelief(0.1, RateSource.PRIOR)


@pytest.fixture(scope="module")
def table():
    """Each customer's true risk and value are columns, so only the offer's effect is unknown."""
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 9, 2000)
    columns = {"risk": risk, "clv": rng.gamma(4, 250, 2000), "churned": rng.random(2000) < risk}
    return pl.DataFrame(columns).with_row_index("customer_id")


@pytest.fixture(scope="module")
def today(table):
    return table.drop("churned")


def evaluated(table, offers=(), **economics):
    economics = Economics(clv="clv", **economics)
    return evaluate(table, score="risk", window=3, offers=offers, economics=economics)


@pytest.fixture(scope="module")
def run(table):
    return evaluated(table)


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    run.save(path := tmp_path_factory.mktemp("run"))
    return path


def true_profit(chosen, rate):
    risk = pl.col("churn_probability")
    gain = risk * rate * (pl.col("clv") - 20) - (1 - risk) * 20 - 3
    return chosen.contacts.select(gain.sum()).item()


def test_without_a_rate_the_list_pays_where_the_offer_keeps_few(run, folder, today):
    chosen = plan(folder, today, offers=VOUCHER)
    figures = chosen.to_dict()
    assert figures == plan(run, today, offers=VOUCHER).to_dict()
    assert figures["expected_profit"] == pytest.approx(true_profit(chosen, 0.1))
    assert figures["accept_rates"][0]["source"] == "prior"
    step_back = plan(run, today, offers=VOUCHER, accept_rate=1)
    assert true_profit(step_back, 0.15) < 0 < true_profit(chosen, 0.15)
    assert step_back.to_dict()["expected_profit"] == pytest.approx(true_profit(step_back, 1))


@pytest.mark.parametrize("guess", [{}, {"accept_rate": 0.3}, {"accept_rate": "uplift"}])
def test_the_interval_holds_the_profit_of_an_offer_that_does_little(run, today, guess):
    chosen = plan(run, today.with_columns(uplift=0.7), offers=VOUCHER, **guess)
    low, high = chosen.to_dict()["expected_profit_interval"]
    assert true_profit(chosen, -0.5) < low < true_profit(chosen, 0)
    assert true_profit(chosen, 0.3) < high
    assert f"{low:,.0f} to {high:,.0f}" in chosen.verdict


def test_a_rate_that_the_run_was_given_is_kept_even_if_it_is_one(table, today, tmp_path):
    evaluated(table, accept_rate=1).save(tmp_path)
    assert set(plan(tmp_path, today, offers=VOUCHER).contacts["accept_rate"]) == {1}


def test_the_papers_terms_in_a_settings_file_are_not_the_users(command, folder, today, tmp_path):
    today.write_csv(tmp_path / "today.csv")
    (tmp_path / "old.toml").write_text("accept_rate = 1.0\noffer_rate = 0.1\n")

    def terms(*flags):
        output = command("plan", folder, "today.csv", "--offer", "call:contact_cost=9", *flags)[1]
        (offer,) = json.loads(output)["offer_terms"]
        return offer["accept_rate"], offer["offer_rate"]

    assert terms("--json", "--config", "old.toml") == (0.1, 0)
    assert terms("--json", "--accept-rate", "1", "--offer-rate", "0.1") == (1, 0.1)


def test_a_rate_of_one_in_a_settings_file_leaves_the_runs_rate_in_force(
    command, table, today, tmp_path
):
    evaluated(table, accept_rate=0.3).save(tmp_path / "run")
    today.write_csv(tmp_path / "today.csv")
    (tmp_path / "old.toml").write_text("accept_rate = 1.0\n")
    _, output, errors = command("plan", "run", "today.csv", "--json", "--config", "old.toml")
    assert json.loads(output)["offer_terms"][0]["accept_rate"] == 0.3
    assert "acceptance rate of 1 is not used" in " ".join(errors.split())


@pytest.mark.parametrize("offer", [Offer("call", contact_cost=900), Offer("gift", cost=900)])
def test_where_nothing_pays_only_the_costs_that_an_offer_has_must_fall(run, today, offer):
    verdict = plan(run, today, offers=offer).verdict
    changes = re.findall(r"cost no more than [\d.]+ (.*?)\.", verdict)
    assert changes == ["if it is taken" if offer.cost else "for each contact"] * 2


@pytest.mark.parametrize(
    "offer", [Offer("default"), Offer("gift", cost=200, contact_cost=30, accept_rate=0.1)]
)
def test_where_nothing_pays_the_terms_that_are_named_do(run, today, offer):
    today = today.with_columns(pl.col("risk").clip(0, 0.37))
    empty = plan(run, today, offers=offer)
    assert not len(empty)
    first, useful = empty.to_dict()["paying_terms"]
    assert (first["contacts"], useful["contacts"]) == (1, 100)

    def listed(rate=offer.accept_rate, **costs):
        changed = Offer(**vars(offer) | {"accept_rate": rate})
        if costs and offer.cost:
            changed = Offer(offer.name, **costs, accept_rate=rate)
            costs = {}
        elif costs:
            costs = {"offer_rate": costs["offer_rate"], "min_contact_cost": costs["contact_cost"]}
        return len(plan(run, today, offers=changed, **costs))

    for needed in (first, useful):
        rate = needed["accept_rate"]
        assert listed(rate - 0.01) < needed["contacts"] <= listed(rate)
        assert f"keep {rate:.0%} of the customers" in empty.verdict
        terms = needed["cheaper_terms"]
        costs = {key: terms[key] for key in ("cost", "offer_rate", "contact_cost") if terms[key]}
        dearer = {key: 1.11 * cost for key, cost in costs.items()}
        assert listed(**dearer) < needed["contacts"] <= listed(**costs)


@pytest.mark.parametrize(
    ("offer", "economics", "price", "contact"),
    [
        (Offer("a", contact_cost=15), {}, 0, 15),
        (Offer("a", cost=20), {}, 20, 0),
        (Offer("a", cost=20), {"min_contact_cost": 3}, 20, 3),
        (Offer("a", cost=20), {"contact_rate": 0.1}, 20, 2),
        (Offer("a", contact_cost=15), {"offer_rate": 0.1}, 100, 15),
        (Offer("a", capacity=5000), {}, 100, 30),
    ],
)
def test_an_offer_has_only_the_costs_that_were_stated(table, offer, economics, price, contact):
    table = table.with_columns(clv=1000.0)
    study = evaluated(table, offer, accept_rate=0.9, **economics)
    contacts = plan(study, table.drop("churned")).contacts
    assert set(contacts["contact_cost"]) == {contact}
    assert set(contacts["cost"]) == {price + contact}
    listed = table.filter(pl.col("customer_id").cast(str).is_in(contacts[:, 0].cast(str).implode()))
    gain = pl.when("churned").then(0.9 * (1000 - price)).otherwise(-price) - contact
    assert study.table["e_profits"][0] == pytest.approx(listed.select(gain.sum()).item())


def test_an_offer_that_an_earlier_release_stored_keeps_its_costs(run, today):
    stored = write_offer(Offer("voucher", cost=20, accept_rate=0.5))
    assert set(plan(run, today, offers=read_offer(stored)).contacts["contact_cost"]) == {0}
    del stored["only_stated_costs"]
    assert write_offer(read_offer(stored)) == stored
    contacts = plan(run, today, offers=read_offer(stored)).contacts
    assert set(contacts["contact_cost"]) == {20 * Assumptions.contact_rate}


def test_a_comparison_without_a_rate_calls_its_profit_a_ceiling(run, table):
    assert f"earns at most {run.table['e_profits'][0]:,.0f}" in run.verdict
    assert f"At most {run.table['e_profits'][0]:,.0f}" in run.to_html()
    assert run.to_dict()["profit_is_ceiling"]
    guessed = evaluated(table, Offer("call", contact_cost=15), accept_rate=0.3)
    assert "earns at most" not in guessed.verdict
    assert "'call' costs nothing if it is taken, and 15 for each contact" in guessed.verdict


@pytest.mark.parametrize("score", [1 - pl.col("risk"), pl.col("risk").sqrt()])
def test_scores_that_proved_to_be_no_probabilities_are_calibrated_first(table, tmp_path, score):
    scored = table.with_columns(risk=score)
    today = scored.drop("churned")
    evaluated(scored).save(tmp_path)
    with refused("scores-need-calibration"):
        plan(tmp_path, today, offers=VOUCHER)
    economics = Economics(clv="clv")
    calibrated = evaluate(scored, score="risk", window=3, economics=economics, calibrate=True)
    leavers = plan(calibrated, today, offers=VOUCHER).to_dict()["expected_churners"]
    assert leavers == pytest.approx(table["churned"].sum(), rel=0.05)
