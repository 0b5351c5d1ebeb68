"""A label with a known window, and the value that leaving within it puts at stake."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

from eprofits import Economics
from eprofits._money import Money
from eprofits.economics._economics import unit_economics, unused_settings, with_context
from eprofits.economics._horizon import Horizon
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.economics._lifetime_value import months_at_stake
from eprofits.evaluation._evaluator import valuations
from eprofits.evaluation._sensitivity import lifetimes
from eprofits.report._tables import lifetime_tables

MONTHS = np.arange(37)
TENURES = {
    "spread": np.arange(60.0),
    "alike": np.array([24.0]),
    "new": np.array([0.0]),
    "years": 12.0 * np.arange(6),
    "uneven": np.random.default_rng(0).exponential(20, 200),
}


def stake(survival, horizon, discount=1.0):
    return months_at_stake(np.atleast_2d(survival), horizon, discount ** MONTHS[:-1])


def economics(period, **settings):
    return with_context(
        Economics(revenue="fee", tenure="tenure", margin=1, **settings), horizon=period
    )


def exact(tenures, window, hazard=0.03):
    """Counts in which just the expected share leaves at every tenure."""
    left = np.tile([True, False], len(tenures))
    stay = (1 - hazard) ** window
    counts = 1000 * np.where(left, 1 - stay, stay)
    return pl.DataFrame({"tenure": tenures.repeat(2), "left": left, COUNT: counts, "fee": 1.0})


def test_the_stake_is_what_stayers_outlive_leavers_by():
    rng = np.random.default_rng(0)
    last = np.floor(20 * rng.weibull(0.8, 400_000))  # the last month that each is there
    worth = np.cumsum(0.99 ** MONTHS[:-1])[last.clip(0, 35).astype(int)]
    survival = np.exp(-((MONTHS / 20) ** 0.8))
    truth = worth[last >= 3].mean() - worth[last < 3].mean()
    assert stake(survival, 3, 0.99) == pytest.approx(truth, rel=0.005)


@pytest.mark.parametrize("horizon", [0.5, 1, 2.5, 3, 36])
def test_a_certain_outcome_has_the_stake_of_a_nearly_certain_one(horizon):
    for sure, nearly in ((1.0, 1 - 1e-8), (0.0, 1e-8)):
        limit = stake(nearly**MONTHS, horizon)
        assert stake(sure**MONTHS, horizon) == pytest.approx(limit, abs=1e-3)


def test_a_fractional_horizon_is_read_between_the_months():
    outlast = 0.9**2.5
    alive = 0.9 ** MONTHS[:-1]
    by_hand = np.minimum(alive / outlast, 1) - np.maximum(alive - outlast, 0) / (1 - outlast)
    assert stake(0.9**MONTHS, 2.5) == pytest.approx(by_hand.sum())


@pytest.mark.parametrize("window", [0.5, 1, 2.5, 3, 12])
@pytest.mark.parametrize("tenures", TENURES)
def test_a_constant_hazard_is_recovered_exactly(tenures, window):
    rows = exact(TENURES[tenures], window)
    fitted = economics(Horizon.of_label(window)).fit(rows, rows["left"])
    assert fitted.curve_.retention([0, 7.3, 30, 500]) == pytest.approx(0.97)
    assert fitted.lifetime_value(rows) == pytest.approx(stake(0.97**MONTHS, window)[0])


@pytest.mark.parametrize("retention", ["weibull", "beta-geometric"])
@pytest.mark.parametrize("tenures", TENURES)
def test_other_curves_come_close(tenures, retention):
    rows = exact(TENURES[tenures], 3)
    fitted = economics(Horizon.of_label(3), retention=retention).fit(rows, rows["left"])
    assert fitted.lifetime_value(rows).mean() == pytest.approx(stake(0.97**MONTHS, 3)[0], rel=0.15)


def test_each_level_is_steadied_at_its_own_rate():
    parts = [exact(TENURES["years"], 12, h).with_columns(plan=h) for h in (0.01, 0.08)]
    rows = pl.concat(parts)
    fitted = economics(Horizon.of_label(12), retention="by:plan").fit(rows, rows["left"])
    assert fitted.predict_retention(rows) == pytest.approx((1 - rows["plan"].to_numpy()) ** 12)


def test_past_the_longest_tenure_the_older_customers_set_the_rate():
    rows = pl.concat([exact(np.arange(20.0), 1, 0.1), exact(np.arange(20.0, 40), 1, 0.01)])
    fitted = economics(Horizon.of_label(1)).fit(rows, rows["left"])
    assert fitted.curve_.retention([100]) == pytest.approx(0.99, abs=2e-4)
    assert fitted._learnt.observed.retention([100]) == 1


def test_a_clone_keeps_the_period_but_has_no_such_setting():
    period = Horizon.of_label(3)
    twin = clone(economics(period))
    assert unit_economics(twin).valuation.horizon is period
    assert twin.get_params().keys() == Economics().get_params().keys()


def test_own_curves_give_the_stake_and_are_remembered():
    rows = exact(TENURES["years"], 3).with_columns(kept=np.linspace(0.8, 0.99, 12))
    calls = []

    def own(frame, months):
        calls.append(months)
        return frame["kept"].to_numpy()[:, None] ** np.arange(months + 1)

    own.kept_ratios = lambda frame, months: 1.0
    own.kept_leave_sooner = False
    fitted = with_context(economics(Horizon(3, 3), retention_rate="arr"), survival=own)
    pricing = unit_economics(fitted.fit(rows, rows["left"]))
    value = pricing.value
    truth = stake(rows["kept"].to_numpy()[:, None] ** MONTHS, 3)
    known = pricing.precompute(rows)
    assert value.lifetime(known[::-1]) == pytest.approx(truth[::-1])
    table = lifetimes(pricing, known)
    assert len(calls) == 1
    assert ["own survival curve" in row.retention for row in table[:2]] == [True, False]
    assert table[0].mean_clv == pytest.approx(truth.mean())
    assert lifetime_tables(table, Money())[0].rows[0].count("-") == 5
    assert "own survival curve" in value.assumptions(None)[-1]
    assert list(valuations(pricing)) == [""]
    unused = unused_settings(fitted)[0]
    assert unused.code == "unused-option"
    assert "`retention_rate=`" in unused.text
    longer = replace(pricing.valuation.context, horizon=Horizon(months=6, window=3))
    others = {"lifetime_months": 12}, {"discount_rate": 0.1}, {"context": longer}
    for other in (pricing.at(**change).value for change in others):
        assert other.lifetime(known) == pytest.approx(other.lifetime(rows))
