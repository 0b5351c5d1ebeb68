"""Scores on any scale, against the probabilities that they were made from."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import rankdata

from eprofits import Economics, evaluate, plan
from messages import refused, warning

GIVEN = {"economics": Economics(clv="value", accept_rate=0.4), "calibrate": True}
SCALES = {
    "cubed": lambda p: p**3,
    "points": lambda p: 100 * p,
    "log_odds": logit,
    "odds": lambda p: p / (1 - p),
    "band": lambda p: np.ceil(10 * p),
    "place": rankdata,
    "health": lambda p: 850 - 500 * p,
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    p = expit(rng.normal(-1.2, 1.3, 3000))
    columns = {"customer_id": np.arange(3000), "value": rng.uniform(200, 900, 3000), "true": p}
    columns |= {"churned": rng.random(3000) < p, "noise": rng.random(3000)}
    return pl.DataFrame(columns | {name: scale(p) for name, scale in SCALES.items()})


@pytest.fixture(scope="module")
def calibrated(table):
    return evaluate(table, score=[*SCALES, "noise"], **GIVEN)


def test_every_scale_recovers_the_profit_of_the_true_probabilities(table, calibrated):
    plain = evaluate(table, score=["true", "cubed"], economics=GIVEN["economics"])
    true, cubed = plain.table["e_profits"]
    assert cubed < 0.5 * true
    assert "`calibrate=`" in warning(plain, "not-calibrated")
    profits = dict(calibrated.table.select("name", "e_profits").rows())
    for name in SCALES:
        assert profits[name] == pytest.approx(true, rel=0.05), name
        assert (calibrated.predictions[f"probability_{name}"] - table["true"]).abs().mean() < 0.03
    assert profits["noise"] < 0.05 * true


def test_a_reversed_and_a_useless_score_are_named(calibrated):
    assert "'health'" in warning(calibrated, "score-turned-round")
    assert "'noise'" in warning(calibrated, "score-without-skill")
    assert len(calibrated.warnings) == 2


def test_no_row_is_judged_by_a_calibration_that_saw_its_account(table):
    """Trading outcomes within one account changes what is learnt, but not the folds."""
    rows = table[:400].with_columns(account=pl.col("customer_id") // 20)
    own = pl.col("account") == 0
    traded = pl.when(own).then(pl.col("churned").reverse().over("account")).otherwise("churned")
    before, after = (
        evaluate(each, score="points", group="account", **GIVEN).predictions["probability_points"]
        for each in (rows, rows.with_columns(churned=traded))
    )
    assert before[:20].equals(after[:20])
    assert (before != after).sum() == 320


def test_a_plan_applies_the_calibration_of_whichever_column_it_uses(table, calibrated, tmp_path):
    calibrated.save(tmp_path / "run")
    active = table.drop("churned")
    for run, score in ((calibrated, None), (tmp_path / "run", "Health"), (calibrated, "cubed")):
        chosen = plan(run, active, score=score, window=3, accept_rate=1)
        listed = chosen.contacts.with_columns(pl.col("customer_id").cast(pl.Int64))
        listed = listed.join(table, "customer_id")
        assert (listed["churn_probability"] - listed["true"]).abs().mean() < 0.05
        assert f"calibration turns {(score or calibrated.winner).lower()!r}" in chosen.verdict
    rescaled = active.with_columns(points="true")
    with refused("scores-moved", match="'points'"):
        plan(calibrated, rescaled, score="points", window=3)
    plan(calibrated, rescaled, score="points", window=3, accept_changes=True)
    with refused("out-of-range", match="a run of evaluate that calibrated this column"):
        plan(calibrated, active.with_columns(other="points"), score="other", window=3)


def test_refusals_name_the_remedy(table):
    for rows, code in ((table, "out-of-range"), (table.lazy(), "score-not-probability")):
        with refused(code, match="Pass `calibrate=`"):
            evaluate(rows, score="points", economics=GIVEN["economics"])
    with refused("class-too-small", match="each of 5 folds"):
        evaluate(table[:50].with_columns(churned=pl.col("customer_id") < 3), score="true", **GIVEN)
