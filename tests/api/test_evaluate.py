import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eprofits import Economics, evaluate
from eprofits.evaluation._bootstrap import Bootstrap
from eprofits.evaluation._simple_rule import Stakes, best_rule
from messages import codes, refused


def test_the_better_score_wins_surely(scored):
    result = evaluate(scored, score=["useless", "noisy", "good"]).to_dict()
    assert (result["winner"], result["tied"]) == ("good", [])
    assert result["evaluated_customers"] == len(scored)
    assert result["verdict"].startswith("good earns the most.")


def test_a_copy_is_tied(scored):
    result = evaluate(scored.with_columns(copy="good"), score=["good", "copy"]).to_dict()
    assert result["lead_over_models"] == {"copy": {"difference": 0, "low": 0, "high": 0}}
    assert "good is tied with copy" in result["verdict"]


def test_says_when_no_model_is_needed(scored):
    verdict = evaluate(scored, score="useless").verdict
    assert verdict.startswith("No model clearly earns more than you could without one.")
    free = Economics(offer_rate=0, min_contact_cost=0)
    assert "to contact everyone" in evaluate(scored, score="good", economics=free).verdict
    dear = Economics(min_contact_cost=1e9)
    study = evaluate(scored, score="good", economics=dear)
    assert "to contact nobody" in study.verdict
    assert study.baselines["perfect"] == 0
    assert study.table["return_on_spend"][0] is None


def test_intervals_allow_for_the_number_of_models(scored):
    def width(scores):
        lead = evaluate(scored, score=scores).to_dict()["lead_over_baselines"]["everyone"]
        return lead["high"] - lead["low"]

    assert width(["good", "noisy", "useless"]) > 1.07 * width("good")


def test_interval_of_one_difference_agrees_with_scipy():
    rng = np.random.default_rng(0)
    profits = rng.normal(0, 30, (800, 1)) + rng.normal(0, 1, (800, 2))
    lead = Bootstrap.from_profits(profits, 0).lead(0, 1)
    peer = stats.ttest_rel(*profits.T).confidence_interval()
    assert (lead.low, lead.high) == pytest.approx((800 * peer.low, 800 * peer.high), abs=5)


def test_retention_can_come_from_history(scored):
    history = scored[:700].select("churned", "tenure_months")
    study = evaluate(scored, score="good", history=history)
    economics = Economics(revenue="monthly_revenue", tenure="tenure_months", pos_label="Yes")
    expected = economics.fit(scored[:700], history["churned"]).lifetime_value(scored)
    np.testing.assert_allclose(study.predictions["clv"], expected)
    with refused("unknown-name", match="In the history.*Unknown column 'tenure_months'"):
        evaluate(scored, score="good", history=history.select("churned", age=1))


def test_row_order_does_not_change_the_leaderboard(scored):
    coarse = scored.with_columns(pl.col("good").round(1), (pl.col("monthly_revenue") / 20).round())
    first, second = (
        evaluate(frame, score="good").table.drop("e_profits_low", "e_profits_high").to_dicts()[0]
        for frame in (coarse, coarse.reverse())
    )
    assert first == pytest.approx(second)


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (pl.col("good").sqrt(), "not-calibrated"),
        (1 - pl.col("good"), "reversed-scores"),
        ((pl.col("churned") == "Yes").cast(int), "near-perfect-model"),
    ],
)
def test_warns_of_suspect_scores(scored, edit, code):
    assert codes(evaluate(scored.with_columns(good=edit), score="good"))[-1] == code


@pytest.mark.parametrize(
    ("edit", "code", "named"),
    [
        (pl.col("good") * 100, "out-of-range", "divide percentages by 100"),
        (pl.when(pl.col("good") > 0.01).then("good"), "not-finite", "'good'"),
        (pl.col("plan"), "not-numbers", "'good'"),
    ],
)
def test_bad_scores(scored, edit, code, named):
    with refused(code, match=named):
        evaluate(scored.with_columns(good=edit), score="good")


@given(
    st.lists(
        st.tuples(st.none() | st.integers(0, 4), st.sampled_from("abc"), st.integers(-9, 9)),
        min_size=1,
    )
)
def test_simple_rule_is_the_best_there_is(rows):
    number, level, gain = zip(*rows, strict=True)
    frame = pl.DataFrame({"number": pl.Series(number, dtype=pl.Int64), "level": level})
    number, gain = np.array(number, dtype=float), np.array(gain, dtype=float)
    rules = [
        side(number, limit) for limit in range(5) for side in (np.less_equal, np.greater_equal)
    ]
    rules += [np.isin(level, some) for k in range(4) for some in itertools.combinations("abc", k)]
    stakes = Stakes.unlimited(gain)
    found = best_rule(((values, stakes) for values in frame), stakes).rule.contacted(frame)
    assert gain[found].sum() == max(gain[rule].sum() for rule in rules)


def test_the_verdict_never_recommends_a_worse_baseline(scored):
    assert (
        "it earns the most to follow the simple rule"
        in evaluate(scored, score="noisy", threshold=0.5).verdict
    )


def test_decisions_may_be_booleans(scored):
    flags = scored.with_columns(flag=pl.col("good") > 0.5)
    table = evaluate(flags, score=["good", "flag"], threshold=0.5).table
    assert table["e_profits"].n_unique() == 1
