"""Every limit holds for every owner, whatever else a list has to allow for."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from choosing import choose, random_customers, tickets
from eprofits import Offer
from eprofits.campaign._randomisation import Candidates, draw_best_list
from eprofits.economics._audience import find_pools, for_audiences
from eprofits.economics._knapsack import NOBODY
from eprofits.economics._limits import Limits
from eprofits.economics._pools import Pools


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10_000),
    owners=st.sampled_from([1, 3, 40]),
    calls=st.integers(0, 7),
    visits_per=st.sampled_from([None, "owner", "region"]),
    budget=st.sampled_from([None, 600]),
    max_contacts=st.sampled_from([None, 25]),
    control=st.sampled_from([0, 0.1, 0.33, 0.8]),
    explore=st.sampled_from([0, 0.3]),
    key_share=st.sampled_from([0, 0.2, 1]),
    is_tied=st.booleans(),
)
def test_every_limit_holds_for_every_owner(
    seed, owners, calls, visits_per, budget, max_contacts, control, explore, key_share, is_tied
):
    size = 120
    offers = [
        Offer(
            "call", cost=0, contact_cost=9, accept_rate=0.3, capacity=calls, capacity_per="owner"
        ),
        Offer(
            "visit", cost=0, contact_cost=30, accept_rate=0.5, capacity=2, capacity_per=visits_per
        ),
        Offer("gift", cost=15, contact_cost=1, accept_rate=0.2, only="region:north"),
    ]
    rng = np.random.default_rng(seed)
    names = [None, " ", "M0 ", *(f"m{number}" for number in range(owners))]
    customers = pl.DataFrame(
        {
            "owner": [names[place] for place in rng.integers(0, len(names), size)],
            "region": rng.choice(["north", "south"], size),
        }
    )
    risk, payoffs, _ = random_customers(3 * seed if is_tied else seed, size, offers)
    risk = np.full(size, 0.3) if is_tied else risk
    resting = rng.random(size) < 0.2
    is_key = rng.random(size) < key_share
    limits = Limits(offers, budget, max_contacts=max_contacts, control=control, explore=explore)
    chosen = choose(
        risk,
        for_audiences(offers, payoffs, customers),
        ~resting,
        limits,
        seed,
        with_curve=False,
        pools=find_pools(offers, customers),
        is_key=is_key,
    )

    listed = customers[chosen.rows].with_columns(
        pl.col("owner").str.strip_chars().str.to_lowercase().fill_null(""),
        offer=chosen.offer,
        cost=np.array([9, 30, 16])[chosen.offer],
    )
    sent = listed.filter(~chosen.holdout)
    assert len(set(chosen.rows)) == len(chosen.rows)
    assert not resting[chosen.rows].any()
    assert not (is_key[chosen.rows] & (chosen.holdout | chosen.explorer)).any()
    assert len(sent) <= (max_contacts or size)
    assert sent["cost"].sum() <= (budget or np.inf)
    assert max(Counter(sent.filter(offer=0)["owner"]).values(), default=0) <= calls
    assert "" not in listed.filter(offer=0)["owner"]
    visits = sent.filter(offer=1)
    by_group = Counter(visits[visits_per]).values() if visits_per else [len(visits)]
    assert max(by_group, default=0) <= 2
    assert set(listed.filter(offer=2)["region"]) <= {"north"}
    if not (budget or max_contacts):  # an empty list would keep every limit too
        assert len(listed) >= 10


def test_everyone_listed_has_the_same_chance_to_be_held_back_however_few_an_owner_has():
    owner = np.repeat(np.arange(4), [2, 10, 10, 5])
    gain = np.arange(27.0, 0, -1)[None]
    pools = Pools.from_groups([owner])
    limits = np.array([np.inf, np.inf, 3, 3, 3, 3])
    draws = []
    for seed in range(300):
        candidates = Candidates(gain, pools, tickets(27, seed), np.zeros(27, bool))
        draws.append(draw_best_list(gain, candidates, limits, control=0.3))
    best = [0, 1, 2, 3, 4, 5, 12, 13, 14, 15, 22, 23, 24, 25]
    # No contact was dropped to keep a capacity, which would make the two groups unlike.
    assert all(np.flatnonzero(draw.choice != NOBODY).tolist() == best for draw in draws)
    held_back = np.mean([draw.holdout[best] for draw in draws], axis=0)
    assert held_back == pytest.approx(np.full(14, 0.3), abs=0.08)


def test_key_accounts_use_the_limits_in_full_and_are_chosen_by_the_same_measure():
    gain = np.arange(100.0, 0, -1)[None]
    is_key = np.arange(100) % 2 == 0
    candidates = Candidates(np.ones_like(gain), Pools.unsplit(1), tickets(100, 0), is_key)
    draw = draw_best_list(gain, candidates, Limits(max_contacts=35).vector(), control=0.25)
    # Twenty key accounts and three quarters of twenty others make 35 contacts.
    assert np.flatnonzero(draw.choice != NOBODY).tolist() == list(range(40))
    assert (draw.contacted.sum(), draw.holdout.sum(), draw.holdout[is_key].sum()) == (35, 5, 0)
