"""The groups that sum up an offer's effects: their rules, and what is claimed of them."""

import numpy as np
import polars as pl
import pytest

from eprofits._text import rounded
from eprofits.experiment._effect_groups import MeasuredEffects, describe_chosen, find_effect_groups

AGE = np.arange(1000) // 10


def measured(scores):
    got_offer = np.arange(len(scores)) % 2 == 0
    return MeasuredEffects(scores, np.arange(len(scores)), got_offer, ~got_offer)


def rules(column, effect):
    groups = find_effect_groups(pl.DataFrame({"x": column}), effect, measured(effect), offers=1)
    return [group.rule for group in groups]


def experiment(rng, effect):
    """Each customer's unbiased estimate of the fall in a churn of 20%."""
    got_offer = np.arange(len(effect)) % 2 == 0
    left = rng.random(len(effect)) < 0.2 - effect * got_offer
    return measured(np.where(got_offer, -2, 2) * (left - 0.2))


def test_two_limits_on_a_column_are_said_as_one():
    effect = np.select([AGE > 79, AGE > 50], [3.0, 1.5], 0)
    assert rules(AGE, effect) == ["x is over 79", "x is over 50 and at most 79", "x is at most 50"]


def test_two_levels_of_a_column_are_said_as_one():
    plan = np.array(list("abcd"))[AGE % 4]
    effect = np.select([plan == "a", plan == "b"], [3.0, 1.5], 0)
    assert rules(plan, effect) == ["x is a", "x is b", "x is neither a nor b"]


def test_empty_cells_are_named_only_in_the_group_that_has_them():
    age = pl.Series(AGE).scatter(range(10), None)
    highest, middle, lowest = rules(age, np.select([AGE > 81, AGE > 54], [3.0, 1.5], 0))
    assert "empty" not in highest + middle
    assert lowest.endswith("or empty")


@pytest.mark.parametrize(
    ("number", "text"),
    [(-1.252762968, "-1.25"), (0.00123456, "0.00123"), (2019, "2,019"), (12e5, "1,200,000")],
)
def test_a_bound_is_rounded(number, text):
    assert rounded(number) == text


def test_a_search_among_many_groups_seldom_finds_an_effect_that_is_not_there():
    """The model here has learnt the noise itself, and so picks the group that looks worst."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(600, 12)))
    false_claims = 0
    for _ in range(40):
        seen = experiment(rng, np.zeros(600))
        halves = [(column > 0).to_numpy() for column in frame]
        luckiest = max(halves, key=lambda rows: abs(seen.scores[rows].mean()))
        groups = find_effect_groups(frame, luckiest * 1.0, seen, offers=1)
        assert groups
        false_claims += any(group.sign for group in groups)
    assert false_claims <= 2


def test_a_real_difference_stands_out_and_an_even_harm_does_not():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"region": rng.choice(["north", "south"], 8000)})
    north = (frame["region"] == "north").to_numpy()
    truth = np.where(north, -0.1, 0.1)
    best, worst = find_effect_groups(frame, truth, experiment(rng, truth), offers=2)
    assert (best.sign, worst.sign) == (1, -1)
    assert worst.stands_out
    assert worst.interval[0] < -0.1 < worst.interval[1]
    even = find_effect_groups(frame, truth, experiment(rng, np.full(8000, -0.1)), offers=2)
    assert [(group.sign, group.stands_out) for group in even] == [(-1, False)] * 2


def test_nothing_is_claimed_of_a_handful_of_customers():
    effect = np.repeat([1.0, -1.0], 12)
    groups = find_effect_groups(pl.DataFrame({"x": effect}), effect, measured(effect), offers=1)
    assert [(group.interval, group.sign) for group in groups] == [(None, 0)] * 2


def test_the_chosen_are_described_only_by_a_rule_that_most_of_them_meet():
    frame = pl.DataFrame({"age": AGE})
    assert describe_chosen(frame, AGE > 69) == "age is over 69"
    assert describe_chosen(frame, np.arange(1000) % 3 == 0) is None
    assert describe_chosen(frame.drop("age"), AGE > 69) is None
