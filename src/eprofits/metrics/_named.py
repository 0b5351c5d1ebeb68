"""The literature's metrics, each a cost matrix and a strategy."""

import warnings
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from eprofits._inputs import DataWarning
from eprofits.costs._expression import ZERO, parse
from eprofits.costs._laws import at_means
from eprofits.costs._matrix import CostMatrix
from eprofits.costs._random import RandomVariable
from eprofits.metrics._empirical import AUEPC, EmpiricalMaxProfit
from eprofits.metrics._expected import Cost, LogCost, Savings
from eprofits.metrics._max_profit import MaxProfit
from eprofits.metrics._metric import BaseMetric, Metric
from eprofits.metrics._mixture import MixtureComponent, MixtureMetric
from eprofits.metrics._objective import Part

_Metric = TypeVar("_Metric", bound=BaseMetric)

_SHARES = ("accept_rate", "incentive_fraction", "direct_selling", "commission", "loan_lost_rate")
_COSTS = ("incentive_cost", "contact_cost", "sales_cost")


def _matrix(cells: tuple[str, str], *variables: RandomVariable, **defaults: float) -> CostMatrix:
    matrix = CostMatrix().add_tp_benefit(cells[0]).add_fp_cost(cells[1]).set_default(**defaults)
    for variable in variables:
        matrix._random(variable)
    for name in sorted(matrix._symbols().intersection(_SHARES + _COSTS)):
        matrix.constrain(name, 0, 1 if name in _SHARES else None)
    return matrix


def _named(name: str, metric: _Metric, doc: str) -> _Metric:
    metric.__name__, metric.__doc__ = name, doc
    return metric


# The benefit of a true positive, and the cost of a false one.
_FIXED_INCENTIVE = (
    "accept_rate * (clv - incentive_cost) - contact_cost",
    "incentive_cost + contact_cost",
)
_PROPORTIONAL_INCENTIVE = (
    "accept_rate * (1 - incentive_fraction) * clv - contact_cost",
    "incentive_fraction * clv + contact_cost",
)
_ACQUISITION = (
    "(1 - (1 - direct_selling) * commission) * contribution"
    " - (direct_selling * sales_cost + contact_cost)",
    "contact_cost",
)
_CREDIT = ("loan_lost_rate", "roi")

_ACCEPTANCE = RandomVariable("accept_rate", "Beta", ("alpha", "beta"))
_CHURN = {"clv": 200, "incentive_cost": 10, "contact_cost": 1}
_LEADS = {"contact_cost": 50, "sales_cost": 500, "direct_selling": 1, "commission": 0.1}
_B2B = _matrix(
    _PROPORTIONAL_INCENTIVE, _ACCEPTANCE, alpha=6, beta=14, incentive_fraction=0.05, contact_cost=15
)
_B2B_MEANS = {"accept_rate": 0.3, "clv": 200, "incentive_fraction": 0.05}
B2BOOST = _matrix(_PROPORTIONAL_INCENTIVE, **_B2B_MEANS, contact_cost=15)
FOUR_COSTS = CostMatrix().add_tp_cost("tp_cost").add_fp_cost("fp_cost")
FOUR_COSTS.add_fn_cost("fn_cost").add_tn_cost("tn_cost")
FOUR_COSTS.set_default(tp_cost=0.0, fp_cost=0.0, fn_cost=0.0, tn_cost=0.0)


def on_four_costs(metric: BaseMetric) -> bool:
    """Whether each outcome's cost is the parameter of that name, 0 by default, with no alias."""
    return (
        isinstance(metric, Metric)
        and (metric._matrix._cells, metric._ready) == (FOUR_COSTS._cells, FOUR_COSTS._defaults)
        and not metric._matrix._aliases
    )


class _Acquisition(Metric):
    def _parts(self, rows: int, parameters: dict[str, Any], validate: bool) -> list[Part]:
        parts = super()._parts(rows, parameters, validate)
        if parameters.keys().isdisjoint(("alpha", "beta", "contact_cost")):
            return parts
        means = at_means(parts[0].costs._values)
        alpha, beta, cost = means["alpha"], means["beta"], means["contact_cost"]
        if np.count_nonzero((alpha > 0) & (alpha < cost * beta)):
            warnings.warn(
                "The mean contribution, alpha / beta, is below the contact cost. beta is a rate: "
                "if you passed a scale, pass its reciprocal.",
                DataWarning,
                stacklevel=5,
            )
        return parts


def _partial_loss(parameters: Mapping[str, Any]) -> Any:
    return 1 - parameters["success_rate"] - parameters["default_rate"]


def _shares_fit(parameters: Mapping[str, Any]) -> Any:
    return _partial_loss(parameters) >= -1e-12


mpc_score = _named(
    "mpc_score",
    Metric(_matrix(_FIXED_INCENTIVE, accept_rate=0.3, **_CHURN), MaxProfit()),
    "Maximum profit per customer of a churn campaign with a fixed incentive.",
)
empc_score = _named(
    "empc_score",
    Metric(_matrix(_FIXED_INCENTIVE, _ACCEPTANCE, alpha=6, beta=14, **_CHURN), MaxProfit()),
    "Expected maximum profit per customer, for an acceptance rate of law Beta(alpha, beta).",
)
empb_score = _named(
    "empb_score",
    Metric(_B2B, EmpiricalMaxProfit()),
    "Maximum profit per customer, with each one's own clv and a proportional incentive.",
)
auepc_score = _named(
    "auepc_score",
    Metric(_B2B, AUEPC()),
    "The area under empb_score's profit curve, relative to a perfect ranking's.",
)
expected_cost_loss_churn = _named(
    "expected_cost_loss_churn",
    Metric(_matrix(_PROPORTIONAL_INCENTIVE, **_B2B_MEANS, contact_cost=1), Cost()),
    "Expected cost per customer of a churn campaign with a proportional incentive.",
)
mpa_score = _named(
    "mpa_score",
    Metric(_matrix(_ACQUISITION, contribution=8000, **_LEADS), MaxProfit()),
    "Maximum profit per lead of an acquisition campaign.",
)
empa_score: Metric = _named(
    "empa_score",
    _Acquisition(
        _matrix(
            _ACQUISITION,
            RandomVariable("contribution", "Gamma", ("alpha", parse("1 / beta"))),
            alpha=12,
            beta=0.0015,
            **_LEADS,
        ),
        MaxProfit(),
    ),
    "Expected maximum profit per lead, for a contribution of law Gamma(shape alpha, rate beta).",
)
expected_cost_loss_acquisition = _named(
    "expected_cost_loss_acquisition",
    Metric(_matrix(_ACQUISITION, contribution=7000, **_LEADS), Cost()),
    "Expected cost per lead of an acquisition campaign.",
)
mpcs_score = _named(
    "mpcs_score",
    Metric(_matrix(_CREDIT, loan_lost_rate=0.275, roi=0.2644), MaxProfit()),
    "Maximum profit of rejecting likely defaulters, as a share of the amount lent.",
)
_UNIFORM_LOSS = RandomVariable("loan_lost_rate", "Uniform", (ZERO, ZERO + 1))
empcs_score = _named(
    "empcs_score",
    MixtureMetric(
        [
            MixtureComponent("success_rate", Metric(_matrix(("0", "roi")), MaxProfit())),
            MixtureComponent("default_rate", mpcs_score, {"loan_lost_rate": 1}),
            MixtureComponent(_partial_loss, Metric(_matrix(_CREDIT, _UNIFORM_LOSS), MaxProfit())),
        ],
        {"success_rate": 0.55, "default_rate": 0.1, "roi": 0.2644},
    )
    .constrain("success_rate", 0, 1)
    .constrain("default_rate", 0, 1)
    .constrain(_shares_fit, message="success_rate + default_rate must be at most 1."),
    "Expected maximum profit in credit, where a default loses nothing, all, or a uniform share.",
)
max_profit_score = _named(
    "max_profit_score", Metric(FOUR_COSTS, MaxProfit()), "MaxProfit of the four costs."
)
expected_cost_loss = _named(
    "expected_cost_loss", Metric(FOUR_COSTS, Cost()), "Cost of the four costs."
)
expected_log_cost_loss = _named(
    "expected_log_cost_loss", Metric(FOUR_COSTS, LogCost()), "LogCost of the four costs."
)
expected_savings_score = _named(
    "expected_savings_score", Metric(FOUR_COSTS, Savings()), "Savings of the four costs."
)


def empa(y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> tuple[float, float]:
    """Return ``empa_score`` and the share of leads to target."""
    return empa_score._score_and_rate(y_true, y_score, parameters)


def empb(y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> tuple[float, float]:
    """Return ``empb_score`` and the share of customers to target."""
    return empb_score._score_and_rate(y_true, y_score, parameters)


def empc(y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> tuple[float, float]:
    """Return ``empc_score`` and the share of customers to target."""
    return empc_score._score_and_rate(y_true, y_score, parameters)


def empcs(y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> tuple[float, float]:
    """Return ``empcs_score`` and the share of applicants to reject."""
    return empcs_score._score_and_rate(y_true, y_score, parameters)
