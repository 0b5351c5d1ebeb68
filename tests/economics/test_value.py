"""Economics: its curve, its units, its values and its scorers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eprofits import Economics, KaplanMeier, Offer
from eprofits.economics._economics import unit_economics
from eprofits.economics._offer import offer_payoffs
from eprofits.metrics import Savings, e_profits_score
from messages import refused, warned

COLUMNS = {"revenue": "monthly_revenue", "tenure": "tenure_months"}
NUMBERS = ["monthly_revenue", "tenure_months", "usage_hours", "support_tickets"]


@pytest.fixture(scope="module")
def data(customers):
    return customers.select(NUMBERS), (customers["churned"] == "Yes").to_numpy()


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 24), st.booleans()), min_size=1, max_size=80))
def test_kaplan_meier_agrees_with_lifelines(rows):
    lifelines = pytest.importorskip("lifelines")
    tenure, churned = np.array(rows).T
    ours = KaplanMeier().fit(tenure / 2, churned)
    theirs = lifelines.KaplanMeierFitter().fit(tenure / 2, churned)
    times = np.arange(0, 14, 0.25)
    np.testing.assert_allclose(ours.survival(times), theirs.predict(times), rtol=0, atol=1e-12)
    band = theirs.confidence_interval_
    np.testing.assert_allclose(np.transpose(ours.band(band.index)), band, rtol=0, atol=1e-12)


def test_retention_is_conditional_and_a_step():
    curve = KaplanMeier().fit([1, 2, 3, 3, 3], [1, 1, 0, 0, 0])
    assert curve.survival([0, 1, 1.5, 2, 99]) == pytest.approx([1, 0.8, 0.8, 0.6, 0.6])
    assert curve.retention([0, 1, 3, 99]) == pytest.approx([0.8, 0.75, 1, 1])


def test_retention_is_zero_once_the_curve_is():
    assert KaplanMeier().fit([1, 2], [0, 1]).retention([1, 2, 5]).tolist() == [0, 0, 0]


def test_a_step_reaches_the_tenure_that_it_names():
    assert KaplanMeier().fit([0.8, 2], [1, 0]).retention([0.7], 0.1) == pytest.approx([0.5])


def small(**more):
    return pl.DataFrame({"t": [1, 2, 3, 3, 3], "r": [10.0] * 5} | more), [1, 1, 0, 0, 0]


def test_lifetime_value_by_hand():
    X, y = small()
    economics = Economics(revenue="r", tenure="t").fit(X, y)
    assert economics.lifetime_value(X) == pytest.approx([12, 600, 600, 600, 600])
    average = clone(economics).set_params(retention_rate="arr").fit(X, y)
    assert average.average_retention_ == pytest.approx(0.95)
    assert average.lifetime_value(X[:1]) == pytest.approx([60])


@pytest.mark.parametrize(
    ("unit", "write"),
    [
        ("days", lambda months: months * 30.4375),
        ("days", lambda months: (months * 30.4375).round()),
        ("days", lambda months: months * 30),
        ("weeks", lambda months: months * 30.4375 / 7),
        ("weeks", lambda months: (months * 30.4375 / 7).round()),
        ("years", lambda months: months / 12),
        ("years", lambda months: (months / 12).round(2)),
    ],
)
def test_tenure_units_do_not_change_value(data, unit, write):
    X, y = data
    other = X.with_columns(write(pl.col("tenure_months")), pl.col("monthly_revenue") * 12)
    economics = Economics(**COLUMNS, tenure_unit=unit, revenue_unit="year").fit(other, y)
    expected = Economics(**COLUMNS).fit(X, y).lifetime_value(X)
    np.testing.assert_allclose(economics.lifetime_value(other), expected)


def test_whole_years_get_a_step_of_a_year():
    X, y = small()
    economics = Economics(revenue="r", tenure="t", tenure_unit="years").fit(X, y)
    assert economics.retention_step_ == 12
    assert economics.lifetime_value(X)[0] == pytest.approx(3 / (1 - 0.75 ** (1 / 12)))


@pytest.mark.parametrize(
    ("unit", "tenures", "step"),
    [
        ("years", np.arange(60) / 10, 1.2),
        ("days", np.arange(72) * 31, 31 / 30.4375),
        ("days", np.floor(np.arange(12) * 365.25), 12),
        ("years", np.append(np.arange(60) % 7, 0.5), 12),
        ("months", np.array([6, 18, 30, 42, 54]), 12),
        ("months", np.array([1, 5, 12, 30]), 1),
        ("days", np.arange(900), 1),
    ],
)
def test_the_step_is_the_tenure_resolution(unit, tenures, step):
    X = pl.DataFrame({"t": np.tile(tenures, 2), "r": 1.0})
    y = np.repeat([1, 0], len(tenures))
    economics = Economics(revenue="r", tenure="t", tenure_unit=unit).fit(X, y)
    assert economics.retention_step_ == pytest.approx(step)
    if step > 1:
        assert (economics.predict_retention(X) == 1).sum() == 2 * (tenures == tenures.max()).sum()


@pytest.mark.parametrize("header", ["ANNUALREVENUE", "yearlyfee", "arr_amount", "Fee per year"])
def test_units_are_read_from_names(header):
    X, y = small()
    X = X.select((pl.col("r") * 12).alias(header), tenureYears=pl.col("t") / 12)
    economics = Economics(revenue=header, tenure="tenureYears").fit(X, y)
    assert economics.lifetime_value(X) == pytest.approx([12, 600, 600, 600, 600])


def test_a_misspelt_column_fails_before_a_search():
    with refused("unknown-name", match="column 'rev'"):
        Economics(revenue="rev", tenure="t").fit(*small())


def test_negative_revenue_is_valued_at_zero():
    X, y = small(r=[-4.0, 10, 10, 10, -1])
    economics = Economics(revenue="r", tenure="t").fit(X, y)
    with warned("negative-values") as texts:
        assert economics.lifetime_value(X) == pytest.approx([0, 600, 600, 600, 0])
    assert "2 customers" in texts[0]


def test_ready_values_and_a_rate_for_each_customer():
    X = pd.DataFrame({"value": [1000, 1000], "takes": [1, 0.5]}, index=[7, 3])
    economics = Economics(clv="value", accept_rate="takes")
    assert economics.break_even(X) == pytest.approx([0.13, 130 / 550])
    assert economics.breakdown(X, [1, 1], [0.9, 0.9])["profit"].to_dict() == {7: 870, 3: 420}


def pipeline():
    return make_pipeline(make_column_transformer((StandardScaler(), NUMBERS)), LogisticRegression())


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("kind", ["polars", "shuffled", "duplicated"])
def test_values_follow_their_rows_into_folds(data, kind, routing):
    frame, y = data
    X = frame
    if kind != "polars":
        index = np.random.default_rng(0).permutation(len(y)) // (1 if kind == "shuffled" else 7)
        X = pd.DataFrame(frame.to_dict(as_series=False), index=index)
    scorer = pickle.loads(pickle.dumps(Economics(**COLUMNS).fit(X, y).scorer()))
    retention = KaplanMeier().fit(frame["tenure_months"], y).retention(frame["tenure_months"])
    folds = KFold(3, shuffle=True, random_state=0)
    expected = []
    for fit, score in folds.split(y):
        probability = pipeline().fit(frame[fit], y[fit]).predict_proba(frame[score])[:, 1]
        values = {"revenue": frame["monthly_revenue"][score], "retention": retention[score]}
        total = e_profits_score(y[score], probability, **values, threshold="break-even")
        expected.append(total / len(score))

    with sklearn.config_context(enable_metadata_routing=routing):
        search = GridSearchCV(pipeline(), {}, scoring=scorer, cv=folds)
        searched = search.fit(X, y).cv_results_
        nested = cross_val_score(search, X, y, scoring=scorer, cv=folds)
        several = cross_validate(pipeline(), X, y, scoring={"profit": scorer}, cv=folds)
    assert [searched[f"split{fold}_test_score"][0] for fold in range(3)] == pytest.approx(expected)
    assert nested == pytest.approx(expected)
    assert several["test_profit"] == pytest.approx(expected)


def test_scorer_finds_a_churn_label_that_sorts_first(data):
    X, y = data
    names = np.where(y, "Churned", "Stayed")
    named = Economics(**COLUMNS, pos_label="Churned").fit(X, names).scorer(per_customer=False)
    plain = Economics(**COLUMNS).fit(X, y).scorer()
    expected = len(y) * plain(pipeline().fit(X, y), X, y)
    assert named(pipeline().fit(X, names), X, names) == pytest.approx(expected)
    assert (named.__name__, plain.__name__) == ("e_profits_total", "e_profits_per_customer")


def test_savings_need_a_baseline_that_costs_something():
    with refused("free-baseline"):
        Economics(clv="value").scorer(Savings())


def test_scorer_needs_a_fitted_curve():
    with pytest.raises(NotFittedError, match="call fit"):
        Economics(**COLUMNS).scorer()


@pytest.mark.parametrize(
    ("settings", "columns", "code", "names"),
    [
        ({}, {"t": [1, -2, 3, 3, 3]}, "out-of-range", "Tenure 't' .* negative in 1 row"),
        ({}, {"t": [1, None, 3, 3, 3]}, "not-finite", "'t'"),
        ({}, {"r": [1, np.inf, 3, 3, 3.0]}, "not-finite", "'r'"),
        ({"tenure": "T"}, {}, "unknown-name", "column 'T'. Did you mean 't'"),
        ({"tenure": None}, {}, "no-value-columns", None),
        ({"clv": "r"}, {}, "conflicting-options", "`clv=`"),
        ({"offer_rate": 10}, {}, "out-of-range", "between 0 and 1"),
        ({"accept_rate": "r"}, {}, "out-of-range", "between 0 and 1"),
        ({"tenure_unit": "day"}, {}, "unknown-name", "Did you mean 'days'"),
    ],
)
def test_bad_input(settings, columns, code, names):
    columns = {name: pl.Series(values, strict=False) for name, values in columns.items()}
    X, y = small(**columns)
    economics = Economics(**{"revenue": "r", "tenure": "t"} | settings)
    with refused(code, match=names):
        economics.fit(X, y).lifetime_value(X)


def test_bad_rows():
    economics = Economics(revenue="r", tenure="t")
    X = pd.DataFrame({"t": [1, 2], "r": [1, 1]})
    with refused("one-class"):
        economics.fit(X, [0, 0])
    with refused("misaligned-index"):
        economics.fit(X, pd.Series([0, 1], index=[1, 0]))
    with refused("not-a-data-frame"):
        economics.fit(X.to_numpy(), [0, 1])


def test_an_offers_payoffs_can_be_taken_at_other_rates():
    frame = pl.DataFrame({"clv": [100.0, 1000.0]})
    usual = unit_economics(Economics(clv="clv")).payoffs(frame)
    payoffs = offer_payoffs(Offer("gift", cost=20, contact_cost=3, accept_rate=0.5), usual, frame)
    assert payoffs.at(accept_rate=0.25).churner.tolist() == [17, 242]
    assert payoffs.at(offer_rate=0.1).stayer.tolist() == [-13, -103]
