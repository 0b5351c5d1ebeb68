"""The one allocator, against a search of every possible list."""

import math
from itertools import product

import numpy as np
import pytest

from eprofits import Offer
from eprofits.economics._knapsack import NOBODY, allocate
from eprofits.economics._limits import Limits, with_room_for_holdout

CUSTOMERS = 6
INF = math.inf
# The budget, the most contacts, and the capacities of two offers.
LIMITS = {
    "budget": [12, INF, INF, INF],
    "contacts": [INF, 2, INF, INF],
    "capacities": [INF, INF, 1, 2],
    "all": [15, 3, 1, 2],
    "closed offer": [20, INF, 0, INF],
    "no money": [0, INF, INF, INF],
    "slack": [1000, 100, 100, 100],
}
EVERY_CHOICE = np.array(list(product([NOBODY, 0, 1], repeat=CUSTOMERS)))


def gains_and_costs(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(3, 5, (2, CUSTOMERS)), rng.uniform(1, 10, (2, CUSTOMERS))


def total(table, choice):
    return (table[choice, np.arange(CUSTOMERS)] * (choice != NOBODY)).sum(axis=-1)


def fits(choice, cost, limits):
    by_offer = [(choice == offer).sum(axis=-1) for offer in (0, 1)]
    usage = np.stack([total(cost, choice), sum(by_offer), *by_offer], axis=-1)
    return (usage <= limits).all(axis=-1)


@pytest.mark.parametrize("seed", range(5))
def test_without_limits_it_finds_the_best_list(seed):
    gain, cost = gains_and_costs(seed)
    totals = total(gain, EVERY_CHOICE)
    for allocation in (allocate(gain), allocate(gain, cost, np.full(4, INF))):
        assert allocation.choice.tolist() == EVERY_CHOICE[totals.argmax()].tolist()
        assert allocation.bound == pytest.approx(totals.max())


@pytest.mark.parametrize("name", LIMITS)
def test_within_limits_it_comes_within_a_thousandth_of_the_best_list(name):
    limits = np.array(LIMITS[name], np.float64)
    for seed in range(8):
        gain, cost = gains_and_costs(seed)
        best = total(gain, EVERY_CHOICE[fits(EVERY_CHOICE, cost, limits)]).max()
        choice, bound = allocate(gain, cost, limits)
        assert fits(choice, cost, limits)
        assert total(gain, choice) == pytest.approx(best, rel=1e-3)
        assert bound >= best - 1e-9


@pytest.mark.parametrize("limits", [None, np.array([10.0, INF, INF])])
def test_a_customer_who_gains_nothing_is_left_alone(limits):
    gain = np.array([[0.0, -1.0, 2.0]])
    assert allocate(gain, np.ones((1, 3)), limits).choice.tolist() == [NOBODY, NOBODY, 0]


def test_limits_are_raised_for_the_holdout_and_counts_stay_whole():
    limits = Limits([Offer("call", capacity=5), Offer("mail")], budget=90, max_contacts=9)
    assert limits.vector().tolist() == [90, 9, 5, INF]
    assert with_room_for_holdout(limits.vector(), 0.1).tolist() == pytest.approx([100, 10, 5, INF])
    assert limits.scaled(0.5).tolist() == [45, 5, 3, INF]
