"""The literature's metrics, each a cost matrix and a strategy."""

import warnings
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from eprofits._docstrings import documented
from eprofits.costs._expression import ZERO, parse
from eprofits.costs._laws import at_means
from eprofits.costs._matrix import CostMatrix
from eprofits.costs._random import RandomVariable
from eprofits.diagnostics import DataWarning
from eprofits.metrics._empirical import AUEPC, EmpiricalMaxProfit
from eprofits.metrics._expected import Cost, LogCost, Savings
from eprofits.metrics._glossary import FOUR_COST_TERMS, METRIC_TERMS
from eprofits.metrics._max_profit import MaxProfit
from eprofits.metrics._metric import BaseMetric, Metric
from eprofits.metrics._mixture import MixtureComponent, MixtureMetric
from eprofits.metrics._objective import Part

_Metric = TypeVar("_Metric", bound=BaseMetric)

_SHARES = ("accept_rate", "incentive_fraction", "direct_selling", "commission", "loan_lost_rate")
_COSTS = ("incentive_cost", "contact_cost", "sales_cost")


_CHURN_TERMS = """
clv
    A customer's lifetime value: the money that is kept if they stay.
accept_rate
    The share of contacted churners who accept the offer and stay, from 0 to 1.
alpha
    The first shape of the Beta distribution that describes the uncertain acceptance rate. The mean
    acceptance rate is ``alpha / (alpha + beta)``.
beta
    The second shape of that distribution.
incentive_cost
    The cost of the retention offer, for each customer who takes it.
incentive_fraction
    The cost of the retention offer, as a share of the customer's lifetime value.
contact_cost
    The cost of contacting one customer, whether or not they take the offer.
"""


_LEAD_TERMS = """
y_true
    1 or True for a lead who becomes a customer, and 0 or False for one who does not.
contribution
    The money that a new customer brings in.
alpha
    The shape of the Gamma distribution that describes the uncertain contribution of a new customer.
    The mean contribution is ``alpha / beta``.
beta
    The rate of that distribution, which is 1 divided by its scale.
contact_cost
    The cost of contacting one lead.
direct_selling
    The share of sales that are made directly and not through an intermediary, from 0 to 1.
sales_cost
    The cost of closing one direct sale.
commission
    The share of the contribution that an intermediary keeps, from 0 to 1.
"""


_CREDIT_TERMS = """
y_true
    1 or True for a borrower who defaults, and 0 or False for one who repays.
loan_lost_rate
    The share of a loan that is lost when the borrower defaults, from 0 to 1.
roi
    The return on a loan that is repaid, as a share of the amount lent.
success_rate
    The probability that a defaulted loan is recovered in full.
default_rate
    The probability that a defaulted loan is lost in full.
"""


_OWN_CLV = """
clv
    Each customer's lifetime value: the money that is kept if they stay. It is required.
"""


def _matrix(cells: tuple[str, str], *variables: RandomVariable, **defaults: float) -> CostMatrix:
    matrix = CostMatrix().add_tp_benefit(cells[0]).add_fp_cost(cells[1]).set_default(**defaults)
    for variable in variables:
        matrix._random(variable)
    for name in sorted(matrix._symbols().intersection(_SHARES + _COSTS)):
        matrix.constrain(name, 0, 1 if name in _SHARES else None)
    return matrix


def _keywords(metric: Any) -> dict[str, Any]:
    """The keywords of a named metric, each with its default or None, for its docstring."""
    defaults = getattr(metric, "_matrix", metric)._defaults
    found = {name: defaults.get(name) for name in sorted(metric.parameter_names)}
    return found | ({"baseline": "zero_one"} if "baseline" in metric._options else {})


def _named(name: str, metric: _Metric, terms: str, doc: str) -> _Metric:
    metric.__name__, metric.__doc__ = name, doc
    return documented(METRIC_TERMS, terms, keywords=_keywords(metric))(metric)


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
                "The mean contribution of a new customer, alpha / beta, is below the contact "
                "cost, so contacting a lead will hardly ever pay. Note that beta is a rate: if "
                "you passed the Gamma distribution's scale, pass its reciprocal (1 / scale) "
                "instead.",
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
    _CHURN_TERMS,
    """Return the maximum profit per customer of a churn campaign (MPC).

    The offer has a fixed cost, and the customers are contacted down to the best cut-off.

    Examples
    --------
    >>> from eprofits.metrics import mpc_score
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(mpc_score(churned, scores, clv=200, accept_rate=0.3), 2)
    25.25
    """,
)
empc_score = _named(
    "empc_score",
    Metric(_matrix(_FIXED_INCENTIVE, _ACCEPTANCE, alpha=6, beta=14, **_CHURN), MaxProfit()),
    _CHURN_TERMS,
    """Return the expected maximum profit per customer of a churn campaign (EMPC).

    It is :func:`mpc_score`, averaged over an acceptance rate that is uncertain.

    Examples
    --------
    >>> from eprofits.metrics import empc_score
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(empc_score(churned, scores, clv=200), 2)
    25.25
    """,
)
empb_score = _named(
    "empb_score",
    Metric(_B2B, EmpiricalMaxProfit()),
    _CHURN_TERMS + _OWN_CLV,
    """Return the maximum profit per customer, using each customer's own value (EMPB).

    The offer costs a share of the customer's lifetime value. The acceptance rate is taken at the
    mean of its distribution.

    Examples
    --------
    >>> from eprofits.metrics import empb_score
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(empb_score(churned, scores, clv=[1000, 400, 100, 600]), 2)
    67.5
    """,
)
auepc_score = _named(
    "auepc_score",
    Metric(_B2B, AUEPC()),
    _CHURN_TERMS + _OWN_CLV,
    """Return the area under the expected profit curve, where 1 is a perfect ranking.

    It has the costs of :func:`empb_score`, but judges contact lists of many lengths and not only
    the best one. See :class:`AUEPC`.

    Examples
    --------
    >>> from eprofits.metrics import auepc_score
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(auepc_score(churned, scores, clv=[1000, 400, 100, 600]), 2)
    0.94
    """,
)
expected_cost_loss_churn = _named(
    "expected_cost_loss_churn",
    Metric(_matrix(_PROPORTIONAL_INCENTIVE, **_B2B_MEANS, contact_cost=1), Cost()),
    _CHURN_TERMS,
    """Return the expected cost per customer of a churn campaign. A negative cost is a profit.

    The offer costs a share of the customer's lifetime value.

    Examples
    --------
    >>> from eprofits.metrics import expected_cost_loss_churn
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(expected_cost_loss_churn(churned, scores, clv=400, contact_cost=4), 2)
    -30.95
    """,
)
mpa_score = _named(
    "mpa_score",
    Metric(_matrix(_ACQUISITION, contribution=8000, **_LEADS), MaxProfit()),
    _LEAD_TERMS,
    """Return the maximum profit per lead of a campaign to acquire customers (MPA).

    Examples
    --------
    >>> from eprofits.metrics import mpa_score
    >>> converted, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(mpa_score(converted, scores, contribution=2000), 2)
    712.5
    """,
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
    _LEAD_TERMS,
    """Return the expected maximum profit per lead of an acquisition campaign (EMPA).

    It is :func:`mpa_score`, averaged over a contribution that is uncertain.

    Examples
    --------
    >>> from eprofits.metrics import empa_score
    >>> converted, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(empa_score(converted, scores, contact_cost=100), 2)
    3675.0
    """,
)
expected_cost_loss_acquisition = _named(
    "expected_cost_loss_acquisition",
    Metric(_matrix(_ACQUISITION, contribution=7000, **_LEADS), Cost()),
    _LEAD_TERMS,
    """Return the expected cost per lead of an acquisition campaign. A negative cost is a profit.

    Examples
    --------
    >>> from eprofits.metrics import expected_cost_loss_acquisition
    >>> converted, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(expected_cost_loss_acquisition(converted, scores, contribution=2000), 2)
    -461.25
    """,
)
mpcs_score = _named(
    "mpcs_score",
    Metric(_matrix(_CREDIT, loan_lost_rate=0.275, roi=0.2644), MaxProfit()),
    _CREDIT_TERMS,
    """Return the maximum profit of rejecting likely defaulters in credit scoring (MPCS).

    The profit is a share of the amount lent, and is measured against granting every loan.

    Examples
    --------
    >>> from eprofits.metrics import mpcs_score
    >>> defaulted, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(mpcs_score(defaulted, scores, loan_lost_rate=0.5), 2)
    0.18
    """,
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
    .constrain(
        _shares_fit,
        message=(
            "success_rate + default_rate must be at most 1. They are the probabilities that a loan "
            "in default is recovered in full and that it is lost in full. Lower one of them."
        ),
    ),
    _CREDIT_TERMS,
    """Return the expected maximum profit of rejecting likely defaulters (EMPCS).

    It is :func:`mpcs_score`, averaged over a loss that is uncertain. A defaulted loan is recovered
    in full, is lost in full, or loses a share that is equally likely to be anywhere in between.

    Examples
    --------
    >>> from eprofits.metrics import empcs_score
    >>> defaulted, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(empcs_score(defaulted, scores, roi=0.2), 2)
    0.12
    """,
)
max_profit_score = _named(
    "max_profit_score",
    Metric(FOUR_COSTS, MaxProfit()),
    FOUR_COST_TERMS,
    """Return the profit per customer at the best cut-off, given each outcome's cost.

    See :class:`MaxProfit`.

    Examples
    --------
    >>> from eprofits.metrics import max_profit_score
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(max_profit_score(churned, scores, tp_cost=-50, fp_cost=10), 2)
    22.5
    """,
)
expected_cost_loss = _named(
    "expected_cost_loss",
    Metric(FOUR_COSTS, Cost()),
    FOUR_COST_TERMS,
    """Return the expected cost per customer, given each outcome's cost.

    See :class:`Cost`.

    Examples
    --------
    >>> from eprofits.metrics import expected_cost_loss
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(expected_cost_loss(churned, scores, fn_cost=100, fp_cost=10), 2)
    19.5
    """,
)
expected_log_cost_loss = _named(
    "expected_log_cost_loss",
    Metric(FOUR_COSTS, LogCost()),
    FOUR_COST_TERMS,
    """Return the cost per customer, with each outcome weighted by the log of its probability.

    See :class:`LogCost`. With the costs of the example, it is the ordinary log loss.

    Examples
    --------
    >>> from eprofits.metrics import expected_log_cost_loss
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(expected_log_cost_loss(churned, scores, tp_cost=-1, tn_cost=-1), 2)
    0.58
    """,
)
expected_savings_score = _named(
    "expected_savings_score",
    Metric(FOUR_COSTS, Savings()),
    FOUR_COST_TERMS,
    """Return the share of a baseline policy's expected cost that the model saves.

    See :class:`Savings`.

    Examples
    --------
    >>> from eprofits.metrics import expected_savings_score
    >>> churned, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(expected_savings_score(churned, scores, fn_cost=100, fp_cost=80), 2)
    0.16
    """,
)


@documented(METRIC_TERMS, _LEAD_TERMS, keywords=_keywords(empa_score))
def empa(y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> tuple[float, float]:
    """Return :func:`empa_score`, the profit per lead, and the share of leads to target.

    Examples
    --------
    >>> from eprofits.metrics import empa
    >>> profit, share = empa([1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1])
    >>> round(profit, 1), round(share, 2)
    (3712.5, 0.75)
    """
    return empa_score._score_and_rate(y_true, y_score, parameters)


@documented(METRIC_TERMS, _CHURN_TERMS, _OWN_CLV, keywords=_keywords(empb_score))
def empb(y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> tuple[float, float]:
    """Return :func:`empb_score`, the profit per customer, and the share of customers to target.

    Examples
    --------
    >>> from eprofits.metrics import empb
    >>> profit, share = empb([1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1], clv=[1000, 400, 100, 600])
    >>> round(profit, 2), share
    (67.5, 0.25)
    """
    return empb_score._score_and_rate(y_true, y_score, parameters)


@documented(METRIC_TERMS, _CHURN_TERMS, keywords=_keywords(empc_score))
def empc(y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> tuple[float, float]:
    """Return :func:`empc_score`, the profit per customer, and the share of customers to target.

    Examples
    --------
    >>> from eprofits.metrics import empc
    >>> profit, share = empc([1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1], clv=200)
    >>> round(profit, 2), round(share, 2)
    (25.25, 0.75)
    """
    return empc_score._score_and_rate(y_true, y_score, parameters)


@documented(METRIC_TERMS, _CREDIT_TERMS, keywords=_keywords(empcs_score))
def empcs(y_true: ArrayLike, y_score: ArrayLike, **parameters: Any) -> tuple[float, float]:
    """Return :func:`empcs_score`, the profit as a share of lending, and the share to reject.

    Examples
    --------
    >>> from eprofits.metrics import empcs
    >>> profit, share = empcs([1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1])
    >>> round(profit, 2), round(share, 2)
    (0.11, 0.29)
    """
    return empcs_score._score_and_rate(y_true, y_score, parameters)
