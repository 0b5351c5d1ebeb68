"""A plan follows from the customers, and not from the order or the batches of their rows."""

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from batch_sizes import use_batch_sizes
from choosing import choose
from eprofits import Offer, compare, plan, simulate_customers
from eprofits._hashing import hash_ids, reseed
from eprofits.data import _active_customers
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.economics._limits import Limits
from eprofits.metrics._payoffs import Payoffs
from plans import assigned

OFFERS = [
    Offer("voucher", cost=5, contact_cost=0.1, accept_rate=0.3),
    Offer("call", cost=0, contact_cost=6, accept_rate=0.4, capacity=15),
]
QUICK = {"models": "logit", "folds": 2, "jobs": 1}
HOW = {"offers": OFFERS, "budget": 333, "control": 0.3, "explore": 0.2}
SEEDS = st.integers(0, 2**32)
UNSHRUNK = [Phase.generate]  # as each example is a whole plan, and a smaller seed says no more


def shuffled(frame, seed):
    return frame[np.random.default_rng(seed).permutation(len(frame))]


def assert_same_plan(chosen, expected):
    assert len(expected.control_group) > 10
    assert expected.contacts["reason_1"].count() > 10
    assert_frame_equal(assigned(chosen), assigned(expected), rel_tol=1e-9)


def hash_slowly(text):
    def mix(number):
        number = (number ^ number >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        number = (number ^ number >> 27) * 0x94D049BB133111EB % 2**64
        return number ^ number >> 31

    encoded = text.encode()
    state = mix(len(encoded))
    for start in range(0, len(encoded), 8):
        state = mix(state ^ int.from_bytes(encoded[start : start + 8], "little"))
    return state


@given(st.lists(st.text(max_size=20), min_size=1))
def test_the_hash_of_an_id_depends_on_its_text_alone(ids):
    assert hash_ids([pl.Series(ids)]).tolist() == [hash_slowly(text) for text in ids]


def test_the_draws_are_the_same_in_every_release():
    assert hash_ids([pl.Series([7])]).tolist() == [hash_slowly("7")]
    # The first numbers that SplitMix64 gives from a state of 0.
    first_two = [int(reseed(np.zeros(1, np.uint64), seed)[0]) for seed in (0, 1)]
    assert first_two == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def choose_among_equals(risk, seed):
    clv = np.full(len(risk), 500.0)
    limits = Limits(max_contacts=20, control=0.5)
    payoffs = Payoffs.of(
        clv, clv, accept_rate=0.5, offer_rate=0.01, contact_rate=0, min_contact_cost=1
    )
    return choose(risk, [payoffs], np.ones(len(risk), bool), limits, seed, with_curve=False)


def test_among_equals_everyone_is_as_likely_to_be_listed_or_held_back():
    contacted = np.zeros(80)
    held_back = np.zeros(80)
    for seed in range(100):
        chosen = choose_among_equals(np.full(80, 0.3), seed)
        contacted[chosen.rows[~chosen.holdout]] += 1
        held_back[chosen.rows[chosen.holdout]] += 1
    for times in (contacted, held_back):  # each is binomial, with a mean of 25
        assert times.std() == pytest.approx(np.sqrt(100 * 0.25 * 0.75), rel=0.25)


def test_the_last_bits_of_a_score_break_no_tie():
    noise = np.random.default_rng(0).integers(-3, 4, 80) * 1e-16
    exact = choose_among_equals(np.full(80, 0.3), seed=0)
    assert choose_among_equals(0.3 + noise, seed=0).rows.tolist() == exact.rows.tolist()


@pytest.fixture(scope="module")
def table():
    """A run, and customers of whom each has nine twins."""
    study = compare(simulate_customers(400, seed=1), window=3, **QUICK)
    twins = pl.concat([simulate_customers(31, seed=2).drop("churned")] * 10)
    return study, twins.with_columns(customer_id=pl.format("N{}", pl.int_range(pl.len())))


@settings(max_examples=3, phases=UNSHRUNK)
@given(order=SEEDS, batch=st.integers(60, 310), seed=SEEDS)
def test_a_table_in_any_order_and_batches(table, order, batch, seed):
    study, today = table
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_active_customers, "SAMPLE", 50)  # which the reasons call usual
        expected = plan(study, today, seed=seed, **HOW)
        use_batch_sizes(patch, rows=batch)
        chosen = plan(study, shuffled(today, order).lazy(), seed=seed, **HOW)
    assert_same_plan(chosen, expected)


def test_a_retry_in_another_order_is_the_same_campaign(table, tmp_path):
    study, today = table
    how = HOW | {"ledger": tmp_path / "campaigns.db", "as_of": "2025-01-31"}
    plan(study, today, out=tmp_path / "first.csv", **how)
    again = plan(study, shuffled(today, 0), out=tmp_path / "again.csv", **how).to_dict()
    assert (again["campaign"], again["recorded"]) == (1, False)
    for name in ("{}.csv", "{}-control.csv"):
        first, second = (tmp_path / name.format(stem) for stem in ("first", "again"))
        assert first.read_bytes() == second.read_bytes()


@pytest.fixture(scope="module", params=["subscriptions", "snapshots"])
def history(request):
    """A run, an export and its log. Many customers have two rows that differ only in the plan."""
    business = simulate_business(700, World(months=14, predating=0.5), seed=1)
    rows = getattr(business, request.param)
    if request.param == "snapshots":
        rows = rows.with_columns(subscription_id="S" + pl.col("customer_id"))
    log = business.logins.with_columns(minutes=pl.int_range(pl.len()) % 7 / 10)
    study = compare(rows, events={"logins": log}, **QUICK)
    seconds = rows.filter(pl.col("customer_id").str.contains("[0-4]$"))
    seconds = seconds.with_columns(
        pl.col("contract", "channel").reverse(), pl.col("subscription_id") + "b"
    )
    rows = pl.concat([rows, seconds])
    how = HOW | {"accept_changes": True}
    return study, rows, log, how, plan(study, rows, events={"logins": log}, **how)


@settings(max_examples=2, phases=UNSHRUNK)
@given(order=SEEDS, batch=st.integers(2000, 9000))
def test_a_history_and_its_events_in_any_order_and_batches(history, order, batch):
    study, rows, log, how, expected = history
    with pytest.MonkeyPatch.context() as patch:
        use_batch_sizes(patch, rows=batch)
        events = {"logins": shuffled(log, order).lazy()}
        chosen = plan(study, shuffled(rows, order), events=events, **how)
    assert_same_plan(chosen, expected)
