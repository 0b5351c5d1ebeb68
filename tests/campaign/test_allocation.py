"""Choosing a list: its limits, its distance from the optimum, and its control group."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import eye, hstack, vstack

from choosing import choose
from eprofits import Economics, Offer
from eprofits.economics._economics import unit_economics
from eprofits.economics._limits import Limits
from eprofits.economics._offer import offer_payoffs


def instance(seed, size, offers):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame({"clv": rng.lognormal(6, 1, size).round(seed % 3 - 2)})
    usual = unit_economics(Economics(clv="clv")).payoffs(frame)
    return (
        rng.beta(1, 2, size),
        [offer_payoffs(each, usual, frame) for each in offers],
        frame["clv"].to_numpy(),
    )


def by_hand(offer, probability, clv):
    """Gain, worst-case cost and expected cost, from the offer's terms alone."""
    price = offer.cost + 0 * clv if offer.cost is not None else offer.offer_rate * clv
    saved = probability * offer.accept_rate
    expected = offer.contact_cost + price * (saved + 1 - probability)
    return saved * clv - expected, offer.contact_cost + price, expected


@st.composite
def limits(draw, most, controls=(0.0,)):
    offers = [
        Offer(
            f"offer {number}",
            **draw(st.sampled_from([{"cost": 0}, {"cost": 30}, {"offer_rate": 0.1}])),
            contact_cost=draw(st.sampled_from([0, 1, 12.5])),
            accept_rate=draw(st.sampled_from([0.1, 0.4, 1.0])),
            capacity=draw(st.none() | st.integers(0, most)),
        )
        for number in range(draw(st.integers(1, 3)))
    ]
    return Limits(
        offers,
        draw(st.none() | st.floats(0, 30 * most)),
        draw(st.sampled_from(["worst-case", "expected"])),
        draw(st.none() | st.integers(0, most)),
        draw(st.sampled_from(controls)),
    )


def tables(given, probability, clv):
    gain, worst, expected = np.stack([by_hand(o, probability, clv) for o in given.offers], axis=1)
    return gain, worst if given.budget_on == "worst-case" else expected


def fits(given, offers, cost):
    return (
        (given.budget is None or cost.sum() <= given.budget * (1 + 1e-12))
        and (given.max_contacts is None or len(offers) <= given.max_contacts)
        and all(
            each.capacity is None or (offers == at).sum() <= each.capacity
            for at, each in enumerate(given.offers)
        )
    )


@given(limits(120, (0.0, 0.1, 0.5)), st.integers(0, 99), st.integers(1, 200))
def test_no_limit_is_exceeded(given, seed, size):
    probability, payoffs, clv = instance(seed, size, given.offers)
    allowed = np.arange(size) % 7 != 3
    choice = choose(probability, payoffs, allowed, given, seed)
    gain, cost = tables(given, probability, clv)
    sent = ~choice.holdout
    rows, offers = choice.rows[sent], choice.offer[sent]
    assert fits(given, offers, cost[offers, rows])
    assert len(set(choice.rows)) == len(choice.rows)
    assert allowed[choice.rows].all()
    assert (gain[choice.offer, choice.rows] > 0).all()
    assert choice.summary.expected_profit == pytest.approx(gain[offers, rows].sum())


@given(limits(5), st.integers(0, 99), st.integers(1, 5))
def test_small_cases_are_within_the_reported_bound_of_exhaustive_search(given, seed, size):
    probability, payoffs, clv = instance(seed, size, given.offers)
    gain, cost = tables(given, probability, clv)
    best = 0.0
    for picks in map(np.array, product(range(-1, len(given.offers)), repeat=size)):
        own = picks[picks >= 0], np.flatnonzero(picks >= 0)
        if fits(given, own[0], cost[own]):
            best = max(best, gain[own].sum())
    found = choose(probability, payoffs, np.ones(size, bool), given, 0).summary.to_dict()
    assert found["expected_profit"] <= best + 1e-6
    assert best <= found["expected_profit"] + found["optimality_gap"] + 1e-6


OFFERS = [
    Offer("mail", cost=10, contact_cost=1, accept_rate=0.15),
    Offer("call", cost=0, contact_cost=20, accept_rate=0.25, capacity=40),
    Offer("discount", offer_rate=0.1, contact_cost=5, accept_rate=0.6),
]


def summary(budget, size=500, control=0.0, seed=0):
    probability, payoffs, _ = instance(2, size, OFFERS)
    given = Limits(OFFERS, budget, "worst-case", None, control)
    return choose(probability, payoffs, np.ones(size, bool), given, seed)


def test_a_plan_is_within_a_thousandth_of_the_optimum():
    probability, _, clv = instance(2, 500, OFFERS)
    gain, cost = tables(Limits(OFFERS, 0, "worst-case", None, 0), probability, clv)
    rows = vstack(
        [hstack([eye(500)] * 3), cost.reshape(1, -1), np.repeat([[0, 1, 0]], 500, axis=1)]
    )
    limit = LinearConstraint(rows, ub=[*[1] * 500, 4000, 40])
    best = -milp(-gain.ravel(), constraints=limit, integrality=1, bounds=(0, 1)).fun
    assert summary(4000).summary.expected_profit >= 0.999 * best


def test_the_marginal_profit_is_what_more_budget_buys():
    less, own, more = (summary(each, 5000).summary.to_dict() for each in (19_000, 20_000, 21_000))
    slope = (more["expected_profit"] - less["expected_profit"]) / 2000
    assert own["marginal_profit"] == pytest.approx(slope, rel=0.03)
    assert summary(own["useful_budget"] + 1, 5000).summary.marginal_profit == 0


def test_the_control_group_is_seeded_and_uses_no_budget():
    first, again, other = (summary(20_000, 5000, 0.25, seed) for seed in (0, 0, 1))
    assert first.summary.worst_case_spend > 19_600
    assert first.holdout.mean() == pytest.approx(0.25, abs=0.01)
    assert np.array_equal(first.rows, again.rows)
    assert not np.array_equal(first.rows, other.rows)


def test_the_detectable_effect_is_detected_four_times_in_five():
    choice, rng = summary(20_000, 5000, 0.25), np.random.default_rng(0)
    risk, fall = choice.amounts.risk.mean(), choice.summary.detectable_effect
    sizes = np.array([choice.summary.control, choice.summary.contacted])
    rates = rng.binomial(sizes, [risk, risk - fall], (5000, 2)) / sizes
    z = (rates[:, 0] - rates[:, 1]) / np.sqrt((rates * (1 - rates) / sizes).sum(axis=1))
    assert (z > 1.96).mean() == pytest.approx(0.8, abs=0.025)
