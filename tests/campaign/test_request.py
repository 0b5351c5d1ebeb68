"""What a plan may ask of its run: the horizon, the currency and other economics."""

import pytest

from eprofits import evaluate
from eprofits.api._result import run_of
from eprofits.campaign._request import PlanChoices, resolve_horizon, resolve_request
from eprofits.economics._horizon import Horizon
from eprofits.settings._campaigns import ScoringSettings
from messages import refused


@pytest.fixture(scope="module")
def undated(scored):
    return run_of(evaluate(scored, score="good", currency="$"))


@pytest.fixture(scope="module")
def quarterly(scored):
    return run_of(evaluate(scored, score="good", window=3))


def request(run, choices=None, **settings):
    return resolve_request(
        run, ScoringSettings(run, "today.csv", **settings), choices or PlanChoices()
    )


@pytest.mark.parametrize(
    ("months", "window", "expected"),
    [
        (None, None, Horizon(months=None, window=None)),
        (6, None, Horizon(months=6, window=None)),
        (None, 3, Horizon(months=3, window=3)),
        (6, 3, Horizon(months=6, window=3)),
    ],
)
def test_an_undated_run_takes_the_horizon_and_window_of_the_plan(undated, months, window, expected):
    assert resolve_horizon(undated, months, window) == expected


@pytest.mark.parametrize("window", [None, 3])
def test_a_runs_window_is_the_horizon_unless_another_is_named(quarterly, window):
    assert resolve_horizon(quarterly, None, window) == Horizon(months=3, window=3)
    assert resolve_horizon(quarterly, 12, window) == Horizon(months=12, window=3)


def test_a_window_that_contradicts_the_run_is_refused(quarterly):
    with refused("window-differs-from-run", match="is 6, but the run's label covers 3 months"):
        resolve_horizon(quarterly, None, 6)


def test_a_horizon_needs_a_retention_curve_or_a_window(scored):
    run = run_of(evaluate(scored.select("churned", "good", clv="monthly_revenue"), score="good"))
    with refused("horizon-needs-tenure"):
        request(run, PlanChoices(default_horizon=3))
    assert request(run, PlanChoices(horizon=6), window=3).horizon == Horizon(months=6, window=3)


def test_a_monitor_judges_the_label_as_it_is(undated):
    assert request(undated).horizon == Horizon(months=None, window=None)


def test_another_currency_is_refused(undated):
    assert request(undated).currency == "$"
    with refused("currency-differs-from-run", match="EUR"):
        request(undated, currency="EUR")


@pytest.mark.parametrize(
    ("name", "code"), [("tenure_unit", "fixed-by-run"), ("budgit", "unknown-name")]
)
def test_only_assumptions_may_differ_from_the_runs(undated, name, code):
    with refused(code, match=name):
        request(undated, PlanChoices(economics={name: "days"}))


def test_columns_are_read_by_the_runs_spelling(undated):
    assert request(undated, score="GOOD").needs.numbers["good"] == "score"
