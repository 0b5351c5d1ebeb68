"""The holdout and the explorers, and what a list records of their draw."""

import numpy as np
import polars as pl
import pytest

from choosing import choose, random_customers, tickets
from eprofits import Offer, audit, evaluate, plan
from eprofits.campaign._randomisation import Candidates, draw_best_list, propensities
from eprofits.economics._knapsack import NOBODY
from eprofits.economics._limits import Limits
from eprofits.economics._pools import Pools
from plans import assigned

OFFERS = [
    Offer("voucher", cost=30, contact_cost=2, accept_rate=0.3),
    Offer("call", cost=0, contact_cost=25, accept_rate=0.35, capacity=60),
]
SENT = ~pl.col("control")


@pytest.fixture(scope="module")
def run(scored):
    return evaluate(scored, score="good")


@pytest.fixture(scope="module")
def active(scored):
    return scored.drop("churned")


def test_a_propensity_is_the_share_of_the_stratum_that_was_treated_alike():
    explorer = np.array([0, 0, 0, 0, 1, 1])
    holdout = np.array([False, False, False, True, False, True])
    assert propensities(explorer, holdout).tolist() == [0.75, 0.75, 0.75, 0.25, 0.5, 0.5]
    assert propensities(explorer[:3], holdout[:3]).tolist() == [1, 1, 1]
    assert propensities(explorer[:0], holdout[:0]).tolist() == []


def test_the_holdout_comes_on_top_of_the_limits_and_anyone_listed_may_be_in_it():
    gain = np.arange(100.0, 0, -1)[None]
    limits = Limits(max_contacts=30, control=0.25)
    cost = np.ones_like(gain)
    draws = []
    for seed in range(200):
        candidates = Candidates(cost, Pools.unsplit(1), tickets(100, seed), np.zeros(100, bool))
        draws.append(draw_best_list(gain, candidates, limits.vector(), limits.control))
    for draw in draws:
        assert np.flatnonzero(draw.choice != NOBODY).tolist() == list(range(40))
        assert (draw.contacted.sum(), draw.holdout.sum()) == (30, 10)
    share_held_out = np.mean([draw.holdout[:40] for draw in draws], axis=0)
    assert share_held_out == pytest.approx(np.full(40, 0.25), abs=0.12)


@pytest.mark.parametrize("control", [0, 0.25])
@pytest.mark.parametrize("caps", [{}, {"budget": 6000}, {"max_contacts": 150}], ids=str)
def test_explorers_take_their_share_within_the_limits(caps, control):
    risk, payoffs, _ = random_customers(seed=2, size=1500, offers=OFFERS)

    def chosen_with(explore):
        limits = Limits(OFFERS, control=control, explore=explore, **caps)
        return choose(risk, payoffs, np.ones(1500, bool), limits, seed=0, with_curve=False)

    best = chosen_with(explore=0)
    chosen = chosen_with(explore=0.2)
    sent = ~chosen.holdout
    explorer = chosen.explorer
    assert len(set(chosen.rows)) == len(chosen.rows)
    assert chosen.summary.explored == (explorer & sent).sum()
    assert chosen.summary.explored == pytest.approx(0.2 * sent.sum(), abs=2)
    assert chosen.amounts.cost[sent].sum() <= caps.get("budget", 1e9)
    assert sent.sum() <= caps.get("max_contacts", 1e9)
    assert (chosen.offer[sent] == 1).sum() <= 60
    explored = set(zip(chosen.rows[explorer], chosen.offer[explorer], strict=True))
    assert explored.isdisjoint(zip(best.rows, best.offer, strict=True))
    assert chosen.holdout[explorer].mean() == pytest.approx(control or 0.5, abs=0.06)
    lost = best.summary.expected_profit - chosen.summary.expected_profit
    assert chosen.summary.forgone_by_exploring == pytest.approx(lost)


def test_a_list_records_each_customers_stratum_and_propensity(run, active):
    chosen = plan(run, active, offers=OFFERS, control=0.25, explore=0.2, max_contacts=150)
    rows = assigned(chosen)
    assert chosen.to_dict()["explored"] == len(rows.filter(SENT, stratum="explore")) > 0
    assert "lowers the expected profit" in chosen.verdict
    # Weighted by one over its chance, each arm stands for its whole stratum.
    weight = 1 / pl.col("assignment_probability")
    arms = rows.group_by("stratum", "control").agg(whole=weight.sum())
    sizes = arms.join(rows["stratum"].value_counts(), "stratum")
    assert sizes["whole"].to_list() == pytest.approx(sizes["count"].to_list())


def test_a_list_records_its_day_horizon_and_run(run, active, tmp_path):
    rows = plan(run, active, max_contacts=5, horizon=6, as_of="2025-03-31").contacts
    run.save(tmp_path)
    assert str(rows["date"][0]) == "2025-03-31"
    assert rows["horizon"].to_list() == [6] * 5
    assert f'"run": "{rows["run"][0]}"' in (tmp_path / "results.json").read_text()


def test_an_audit_compares_like_with_like(run, active):
    """Explorers never leave and the best list always does, so the offers do nothing."""
    design = {"control": 0.1, "explore": 0.3, "as_of": "2025-01-31"}
    rows = assigned(plan(run, active, offers=OFFERS, **design))
    rows = pl.concat(
        [
            rows.filter(SENT | (pl.col("stratum") == "explore")),
            rows.filter("control", stratum="best")[::3],
        ]
    )
    rows = rows.with_columns(churn_probability=0.5)
    outcomes = rows.select("customer_id", churned=pl.col("stratum") == "best")
    whole = audit(rows, outcomes, as_of="2025-04-30")
    assert whole.to_dict()["effect"]["estimate"] == pytest.approx(0, abs=1e-9)
    unheld = audit(
        rows.filter(SENT | (pl.col("stratum") == "explore")), outcomes, as_of="2025-04-30"
    )
    assert unheld.to_dict()["contacted"] == len(rows.filter(SENT, stratum="explore"))
    assert "no control group" in " ".join(unheld.warnings)


def test_an_audit_takes_who_was_reached_and_what_it_cost(run, active):
    rows = assigned(plan(run, active, offers=OFFERS, control=0.3))
    place = pl.int_range(pl.len())
    outcomes = rows.select(
        "customer_id",
        "cost",
        "contact_cost",
        churned=place % 4 == 0,
        got=SENT & (place % 2 == 0),
        took=SENT & (place % 6 == 2),
        paid=SENT * 7.5,
    )
    plain = audit(rows, outcomes).to_dict()
    sent = outcomes.filter(~rows["control"])
    for given, spend in (
        (
            {"reached": "got"},
            pl.when(pl.col("got") & ~pl.col("churned")).then("cost").otherwise("contact_cost"),
        ),
        (
            {"reached": "got", "accepted": "took"},
            pl.when("took").then("cost").otherwise("contact_cost"),
        ),
        ({"reached": "got", "actual_cost": "paid"}, pl.col("paid")),
    ):
        audited = audit(rows, outcomes, **given).to_dict()
        assert audited["spend"] == pytest.approx(sent.select(spend.sum()).item())
        assert (audited["reached"], audited["effect"]) == (sent["got"].sum(), plain["effect"])
        saved = audited["incremental_profit"]["estimate"] - plain["incremental_profit"]["estimate"]
        assert saved == pytest.approx(plain["spend"] - audited["spend"])
    assert all(f"The offer {offer.name!r}" in audited["verdict"] for offer in OFFERS)
