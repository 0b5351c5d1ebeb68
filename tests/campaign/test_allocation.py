"""Choosing a list: its limits, its distance from the optimum, and its control group."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import eye, hstack, vstack

from choosing import choose, random_customers, tickets
from eprofits import Offer, _progress
from eprofits.campaign._allocation import budget_curve, tabulate_gains
from eprofits.economics._limits import Limits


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
        budget=draw(st.none() | st.floats(0, 30 * most)),
        budget_on=draw(st.sampled_from(["worst-case", "expected"])),
        max_contacts=draw(st.none() | st.integers(0, most)),
        control=draw(st.sampled_from(controls)),
    )


def tables(given, probability, clv):
    gain, worst, expected = np.stack([by_hand(o, probability, clv) for o in given.offers], axis=1)
    return gain, worst if given.budget_on == "worst-case" else expected


def fits(given, offers, cost):
    return (
        (given.budget is None or cost.sum() <= given.budget * (1 + 1e-12))
        and (given.max_contacts is None or len(offers) <= given.max_contacts)
        and all(
            offer.capacity is None or (offers == place).sum() <= offer.capacity
            for place, offer in enumerate(given.offers)
        )
    )


@given(limits(120, (0.0, 0.1, 0.5)), st.integers(0, 99), st.integers(1, 200))
def test_no_limit_is_exceeded(given, seed, size):
    probability, payoffs, clv = random_customers(seed, size, given.offers)
    allowed = np.arange(size) % 7 != 3
    choice = choose(probability, payoffs, allowed, given, seed, with_curve=False)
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
    probability, payoffs, clv = random_customers(seed, size, given.offers)
    gain, cost = tables(given, probability, clv)
    best = 0.0
    for picks in map(np.array, product(range(-1, len(given.offers)), repeat=size)):
        rows = np.flatnonzero(picks >= 0)
        offers = picks[rows]
        if fits(given, offers, cost[offers, rows]):
            best = max(best, gain[offers, rows].sum())
    everyone = np.ones(size, bool)
    summary = choose(probability, payoffs, everyone, given, seed=0, with_curve=False).summary
    assert summary.expected_profit <= best + 1e-6
    assert best <= summary.expected_profit + summary.optimality_gap + 1e-6


OFFERS = [
    Offer("mail", cost=10, contact_cost=1, accept_rate=0.15),
    Offer("call", cost=0, contact_cost=20, accept_rate=0.25, capacity=40),
    Offer("discount", offer_rate=0.1, contact_cost=5, accept_rate=0.6),
]


def best_list(budget, size=500, control=0.0, seed=0):
    probability, payoffs, _ = random_customers(2, size, OFFERS)
    given = Limits(OFFERS, budget=budget, control=control)
    return choose(probability, payoffs, np.ones(size, bool), given, seed)


def test_a_plan_is_within_a_thousandth_of_the_optimum():
    probability, _, clv = random_customers(2, 500, OFFERS)
    gain, cost = tables(Limits(OFFERS), probability, clv)
    rows = vstack(
        [hstack([eye(500)] * 3), cost.reshape(1, -1), np.repeat([[0, 1, 0]], 500, axis=1)]
    )
    limit = LinearConstraint(rows, ub=[*[1] * 500, 4000, 40])
    best = -milp(-gain.ravel(), constraints=limit, integrality=1, bounds=(0, 1)).fun
    assert best_list(4000).summary.expected_profit >= 0.999 * best


def test_the_marginal_profit_is_what_more_budget_buys():
    less, middle, more = (best_list(budget, 5000).summary for budget in (19_000, 20_000, 21_000))
    slope = (more.expected_profit - less.expected_profit) / 2000
    assert middle.marginal_profit == pytest.approx(slope, rel=0.03)
    assert best_list(middle.useful_budget + 1, 5000).summary.marginal_profit == 0


@pytest.mark.parametrize(("progress_from", "shown"), [(10, True), (51, False)])
def test_the_budget_curve_shows_progress_only_for_many_customers(capsys, progress_from, shown):
    probability, payoffs, _ = random_customers(2, 50, OFFERS)
    given = Limits(OFFERS)
    batches = [(slice(None), payoffs)]
    gains = tabulate_gains(probability, batches, np.ones(50, bool), given, tickets(50, 0))
    with _progress.shown(True):
        budget_curve(gains, given, progress_from)
    assert ("other budgets" in capsys.readouterr().err) == shown


def hopeful_list(size, **others):
    """Of an offer that is expected to keep nobody, and is hoped to keep half."""
    offers = [Offer("call", cost=0, contact_cost=1, accept_rate=0.0)]
    probability, payoffs, _ = random_customers(2, size, offers)

    def hoped(payoffs, rows):
        return [offer.at(accept_rate=0.5) for offer in payoffs]

    given = Limits(offers, control=0.25)
    eligible = np.ones(size, bool)
    return choose(probability, payoffs, eligible, given, seed=0, hoped_payoffs=hoped, **others)


def test_a_list_too_short_for_a_control_group_spends_nothing_on_learning():
    assert len(hopeful_list(1).rows) == 0
    longer = hopeful_list(8)
    assert (longer.chosen_to_learn, longer.holdout.sum()) == (6, 2)


def test_no_key_account_is_contacted_in_order_to_learn():
    """They are never held back, so they teach nothing."""
    is_key = np.arange(40) < 10
    chosen = hopeful_list(40, is_key=is_key)
    assert chosen.chosen_to_learn > 20
    assert not is_key[chosen.rows].any()


def test_the_control_group_is_seeded_and_uses_no_budget():
    first, again, other = (best_list(20_000, 5000, 0.25, seed) for seed in (0, 0, 1))
    assert first.summary.worst_case_spend > 19_600
    assert first.holdout.mean() == pytest.approx(0.25, abs=0.01)
    assert np.array_equal(first.rows, again.rows)
    assert not np.array_equal(first.rows, other.rows)


def test_the_detectable_effect_is_detected_four_times_in_five():
    choice = best_list(20_000, 5000, 0.25)
    rng = np.random.default_rng(0)
    risk, fall = choice.amounts.risk.mean(), choice.summary.detectable_effect
    sizes = np.array([choice.summary.control, choice.summary.contacted])
    rates = rng.binomial(sizes, [risk, risk - fall], (5000, 2)) / sizes
    z = (rates[:, 0] - rates[:, 1]) / np.sqrt((rates * (1 - rates) / sizes).sum(axis=1))
    assert (z > 1.96).mean() == pytest.approx(0.8, abs=0.025)
