"""Each kind of value, against sums by hand."""

import numpy as np
import polars as pl
import pytest

from eprofits import Economics
from eprofits.economics._economics import unit_economics, with_context
from eprofits.economics._fading_risk import survival_with_own_risk
from eprofits.economics._horizon import Horizon
from eprofits.economics._lifetime_value import OwnCurveValue, SharedCurveValue
from eprofits.economics._revenue_value import PerpetuityValue
from eprofits.economics._valuation import ValueScale
from eprofits.economics._value_model import ColumnValue, ScaledValue

# The curve is 0.8 after one month, and 0.6 from the second on.
TRAINING = pl.DataFrame({"tenure": [1, 2, 3, 3, 3], "fee": 10.0, "left": [1, 1, 0, 0, 0]})
CUSTOMERS = pl.DataFrame({"tenure": [0, 1, 3], "fee": [10.0, 20.0, -5.0]})


class HalvingSurvival:
    """Half of the customers leave in each month."""

    follow_up = 7
    kept = (1.0,)

    @property
    def kept_leave_sooner(self):
        return min(self.kept) < 1

    def kept_ratios(self, frame, months):
        return np.interp(months, range(len(self.kept)), self.kept)

    def __call__(self, frame, months):
        return np.tile(0.5 ** np.arange(months + 1), (len(frame), 1))


def value_from_revenue(context=None, **settings):
    economics = Economics(revenue="fee", tenure="tenure", **settings)
    economics = with_context(economics, **(context or {}))
    return unit_economics(economics.fit(TRAINING, TRAINING["left"])).value


def own_curve_value(kept=(1.0,), **settings):
    survival = HalvingSurvival()
    survival.kept = kept
    context = {"horizon": Horizon.of_label(1), "survival": survival}
    return value_from_revenue(context, **settings)


def test_a_column_is_taken_as_it_is_but_never_below_zero():
    value = unit_economics(Economics(clv="fee")).value
    assert type(value) is ColumnValue
    assert value.columns == {"fee": "clv"}
    assert value.predict(CUSTOMERS, margin=0.5)[1].tolist() == [10, 20, 0]
    assert value.lifetime(CUSTOMERS) is None
    assert value.share_earned(CUSTOMERS) is None
    assert not value.alternatives()
    assert {"margin", "discount_rate", "retention"} <= value.unused_settings.keys()


@pytest.mark.parametrize(
    ("scale", "columns", "expected"),
    [
        (ValueScale(3.0, "fee"), {"fee": "revenue"}, [30, 60, 0]),
        (ValueScale(8.0), {}, [4, 4, 4]),
    ],
)
def test_a_scale_multiplies_a_column_or_else_the_margin(scale, columns, expected):
    value = unit_economics(with_context(Economics(), scale=scale)).value
    assert type(value) is ScaledValue
    assert value.columns == columns
    assert value.predict(CUSTOMERS, margin=0.5)[1].tolist() == expected


def test_the_perpetuity_keeps_the_present_retention_up_to_the_cap():
    value = value_from_revenue(retention_cap=0.9)
    assert type(value) is PerpetuityValue
    assert value.lifetime(CUSTOMERS) == pytest.approx([5, 4, 10])
    assert value.predict(CUSTOMERS, margin=0.5)[1] == pytest.approx([25, 40, 0])
    assert value.share_at_cap(CUSTOMERS) == pytest.approx(1 / 3)
    assert value.share_earned(CUSTOMERS)(2) == pytest.approx([0.36, 0.4375, 0.19])


def test_revenue_is_made_monthly():
    value = value_from_revenue(retention_cap=0.9, revenue_unit="quarter")
    revenue, clv = value.predict(CUSTOMERS, margin=1.0)
    assert revenue == pytest.approx([10 / 3, 20 / 3, 0])
    assert clv == pytest.approx([50 / 3, 80 / 3, 0])


def test_a_shared_curve_is_summed_from_each_customers_tenure():
    value = value_from_revenue(lifetime_months=3)
    assert type(value) is SharedCurveValue
    assert value.lifetime(CUSTOMERS) == pytest.approx([1 + 0.8 + 0.6, 1 + 0.75 + 0.75, 3])
    assert value.share_earned(CUSTOMERS)(1) == pytest.approx([1 / 2.4, 1 / 2.5, 1 / 3])
    assert value.share_at_cap(CUSTOMERS) is None
    assert value.share_if_risk_lasts(CUSTOMERS) is None


def test_a_risk_is_half_way_to_the_curves_after_its_half_life():
    shared = np.exp(-0.01 * np.arange(30))[None]
    survival = survival_with_own_risk(shared, 1 - np.exp([-0.27]), horizon=3, half_life=12)
    hazards = -np.diff(np.log(survival[0]))
    assert hazards[[0, 2, 14, 26]] == pytest.approx([0.09, 0.09, 0.03, 0.01 * 3**0.5])


@pytest.mark.parametrize("horizon", [0.5, 3, 12])
def test_a_customer_at_the_curves_risk_keeps_the_curve(horizon):
    shared = 0.97 ** np.arange(30)[None]
    survival = survival_with_own_risk(shared, 1 - 0.97 ** np.array([horizon]), horizon, 12)
    assert survival == pytest.approx(shared)


def test_a_wave_of_renewals_is_no_lasting_risk():
    shared = np.array([[1, 0.7, 0.69, 0.68, 0.67]])
    assert survival_with_own_risk(shared, np.array([0.3]), 1, 12) == pytest.approx(shared)


def test_a_fading_risk_is_valued_between_a_lasting_one_and_the_curve():
    context = {"horizon": Horizon.of_label(1)}
    value = value_from_revenue(context | {"half_life": 12})
    customers = CUSTOMERS[1:]
    risky = customers.with_columns(value.risk_columns(np.full(2, 0.6)))
    assert (value.share_if_risk_lasts(risky) < 1).all()
    assert (value.lifetime(risky) < value_from_revenue(context).lifetime(customers)).all()
    assert value.error(risky, amounts=np.ones(2)) > 0


def test_own_curves_count_the_months_that_leaving_would_lose():
    value = own_curve_value(lifetime_months=3)
    assert type(value) is OwnCurveValue
    assert value.lifetime(CUSTOMERS) == pytest.approx([1 + 0.5] * 3)
    assert value.extrapolated_after() == 7
    assert not value.proportional_to_revenue


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"retention": "weibull"}, SharedCurveValue),
        ({"lifetime_months": "perpetuity"}, PerpetuityValue),
    ],
)
def test_the_users_choice_takes_precedence_over_own_curves(settings, kind):
    assert type(own_curve_value(**settings)) is kind


def test_a_kept_customer_who_leaves_sooner_is_worth_less_and_that_is_in_doubt():
    value = own_curve_value(kept=[1.0, 0.8, 0.6], lifetime_months=5)
    # Whoever is kept pays in month 1, and then with the curve's chances times those ratios.
    months = 1 + 0.5 * 0.8 + 0.25 * 0.6 + 0.125 * 0.6
    assert value.lifetime(CUSTOMERS) == pytest.approx([months] * 3)
    assert 1.96 * value.error(CUSTOMERS, np.ones(3)) == pytest.approx(np.log(1.875 / months))
    assert "less loyal" in " ".join(value.assumptions(None))
    assert own_curve_value(lifetime_months=5).error(CUSTOMERS, np.ones(3)) == 0
