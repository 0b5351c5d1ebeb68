"""Capacities for each group, against an integer program that knows nothing of pools."""

import itertools
import math

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from eprofits import Offer
from eprofits.economics._knapsack import NOBODY, allocate
from eprofits.economics._limits import Limits
from eprofits.economics._pools import Pools, fill_pools

CALL = Offer("call", capacity=3, capacity_per="owner")
MAIL = Offer("mail", capacity=25)
CASES = {
    "one offer": Limits([CALL]),
    "and a budget": Limits([CALL, MAIL], budget=150),
    "and a head count": Limits([MAIL, CALL], max_contacts=30),
    "two offers of each owner": Limits([CALL, Offer("visit", capacity=1, capacity_per="owner")]),
    "owners and regions": Limits(
        [CALL, Offer("visit", capacity=4, capacity_per="region"), MAIL], budget=200
    ),
}


def best_by_integer_program(gain, rules):
    """Each rule is a table like the gains, and the most that its chosen entries may add up to."""
    once = sparse.hstack([sparse.eye(gain.shape[1])] * len(gain))
    tables = np.array([table.ravel() for table, _ in rules])
    constraints = [LinearConstraint(once, ub=1), LinearConstraint(tables, ub=[n for _, n in rules])]
    options = {"mip_rel_gap": 1e-6}
    return -milp(
        -gain.ravel(), constraints=constraints, integrality=1, bounds=(0, 1), options=options
    ).fun


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("decimals", [3, -1], ids=["distinct", "tied"])
def test_it_comes_within_a_thousandth_of_the_best_list(name, decimals):
    limits = CASES[name]
    for seed in range(2):
        rng = np.random.default_rng(seed)
        shape = (len(limits.offers), 80)
        gain = (rng.lognormal(3, 0.7, 80) * rng.uniform(0.5, 1, shape) - 8).round(decimals)
        cost = rng.integers(1, 10, shape).astype(float)
        columns = {"owner": rng.integers(0, 8, 80), "region": rng.integers(0, 3, 80), None: None}
        groups = [columns[offer.capacity_per] for offer in limits.offers]
        rules = [(cost, limits.budget or math.inf), (cost > 0, limits.max_contacts or math.inf)]
        for place, (offer, group) in enumerate(zip(limits.offers, groups, strict=True)):
            is_offer = np.arange(shape[0])[:, None] == place
            group = np.zeros(80) if group is None else group
            rules += [(is_offer & (group == code), offer.capacity) for code in np.unique(group)]

        pools = Pools.from_groups(groups)
        choice, bound = allocate(gain, cost, limits.vector(pools), pools)
        chosen = np.arange(shape[0])[:, None] == choice
        assert all(table[chosen].sum() <= most for table, most in rules)
        best = best_by_integer_program(gain, rules)
        assert gain[chosen].sum() == pytest.approx(best, rel=1e-3)
        assert bound >= best * (1 - 1e-6)


@pytest.mark.parametrize("budget", [None, 14])
def test_no_list_of_a_few_customers_is_better(budget):
    call = Offer("call", capacity=2, capacity_per="owner")
    limits = Limits([call, Offer("visit", capacity=1, capacity_per="region")], budget)
    every_list = np.array(list(itertools.product([NOBODY, 0, 1], repeat=8)))
    gets = every_list[:, None, :] == np.arange(2)[:, None]  # by list, offer and customer
    for seed in range(10):
        rng = np.random.default_rng(seed)
        gain = rng.normal(10, 8, (2, 8))
        cost = rng.integers(1, 8, (2, 8)).astype(float)
        owner, region = rng.integers(0, 2, (2, 8))
        fits = (gets * cost).sum(axis=(1, 2)) <= (budget or math.inf)
        for code in range(2):
            fits &= gets[:, 0, owner == code].sum(axis=1) <= 2
            fits &= gets[:, 1, region == code].sum(axis=1) <= 1
        best = every_list[fits][(gets[fits] * gain).sum(axis=(1, 2)).argmax()]

        pools = Pools.from_groups([owner, region])
        assert allocate(gain, cost, limits.vector(pools), pools).choice.tolist() == best.tolist()


def test_a_customer_goes_to_the_pool_that_has_no_good_second_choice():
    gain = np.array([[10.0, 9, 0], [10, 1, 0]])
    pools = Pools.from_groups([np.array([0, 0, 1])] * 2)
    limits = np.array([math.inf, math.inf, 1, 1, 1, 1])
    assert allocate(gain, np.ones((2, 3)), limits, pools).choice.tolist() == [1, 0, NOBODY]


def test_among_many_options_each_pool_takes_its_best():
    rng = np.random.default_rng(0)
    value = rng.lognormal(size=20_000)
    pool = rng.zipf(1.5, 20_000).clip(1, 40) - 1
    taken, prices = fill_pools(value, pool, np.arange(20_000), room=np.full(40, 5.0))
    for code in range(40):
        best = np.sort(value[pool == code])[::-1]
        assert sorted(value[taken][pool[taken] == code], reverse=True) == best[:5].tolist()
        assert best[5] <= prices[code] <= best[4]


def test_a_share_of_small_capacities_adds_up_to_that_share():
    limits = Limits([Offer("call", capacity=1, capacity_per="owner"), MAIL])
    scaled = limits.scaled(0.25, Pools.from_groups([np.arange(40), None]))
    assert (scaled[2:-1].sum(), scaled[2:-1].max(), scaled[-1]) == (10, 1, 6)
