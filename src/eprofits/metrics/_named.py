"""The literature's metrics by name, each a cost matrix and a strategy."""

from typing import Any

from numpy.typing import ArrayLike

from eprofits._docstrings import documented
from eprofits.metrics import _standard_matrices as matrices
from eprofits.metrics._empirical_profit import AUEPC, EmpiricalMaxProfit
from eprofits.metrics._expected_cost import Cost, LogCost, Savings
from eprofits.metrics._max_profit import MaxProfit
from eprofits.metrics._metric import Metric
from eprofits.metrics._parameter_docs import (
    CHURN_TERMS,
    CREDIT_TERMS,
    FOUR_COST_TERMS,
    LEAD_TERMS,
    METRIC_TERMS,
    OWN_CLV_TERMS,
    keyword_defaults,
    name_metric,
)

mpc_score = name_metric(
    "mpc_score",
    Metric(matrices.MPC, MaxProfit()),
    CHURN_TERMS,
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
empc_score = name_metric(
    "empc_score",
    Metric(matrices.EMPC, MaxProfit()),
    CHURN_TERMS,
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
empb_score = name_metric(
    "empb_score",
    Metric(matrices.EMPB, EmpiricalMaxProfit()),
    CHURN_TERMS + OWN_CLV_TERMS,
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
auepc_score = name_metric(
    "auepc_score",
    Metric(matrices.EMPB, AUEPC()),
    CHURN_TERMS + OWN_CLV_TERMS,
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
expected_cost_loss_churn = name_metric(
    "expected_cost_loss_churn",
    Metric(matrices.CHURN_COST, Cost()),
    CHURN_TERMS,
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
mpa_score = name_metric(
    "mpa_score",
    Metric(matrices.MPA, MaxProfit()),
    LEAD_TERMS,
    """Return the maximum profit per lead of a campaign to acquire customers (MPA).

    Examples
    --------
    >>> from eprofits.metrics import mpa_score
    >>> converted, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(mpa_score(converted, scores, contribution=2000), 2)
    712.5
    """,
)
empa_score = name_metric(
    "empa_score",
    matrices.uncertain_contribution_metric(),
    LEAD_TERMS,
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
expected_cost_loss_acquisition = name_metric(
    "expected_cost_loss_acquisition",
    Metric(matrices.ACQUISITION_COST, Cost()),
    LEAD_TERMS,
    """Return the expected cost per lead of an acquisition campaign. A negative cost is a profit.

    Examples
    --------
    >>> from eprofits.metrics import expected_cost_loss_acquisition
    >>> converted, scores = [1, 0, 1, 0], [0.9, 0.7, 0.4, 0.1]
    >>> round(expected_cost_loss_acquisition(converted, scores, contribution=2000), 2)
    -461.25
    """,
)
mpcs_score = name_metric(
    "mpcs_score",
    Metric(matrices.MPCS, MaxProfit()),
    CREDIT_TERMS,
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
empcs_score = name_metric(
    "empcs_score",
    matrices.uncertain_loss_mixture(mpcs_score),
    CREDIT_TERMS,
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
max_profit_score = name_metric(
    "max_profit_score",
    Metric(matrices.FOUR_COSTS, MaxProfit()),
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
expected_cost_loss = name_metric(
    "expected_cost_loss",
    Metric(matrices.FOUR_COSTS, Cost()),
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
expected_log_cost_loss = name_metric(
    "expected_log_cost_loss",
    Metric(matrices.FOUR_COSTS, LogCost()),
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
expected_savings_score = name_metric(
    "expected_savings_score",
    Metric(matrices.FOUR_COSTS, Savings()),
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


@documented(METRIC_TERMS, LEAD_TERMS, keywords=keyword_defaults(empa_score))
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


@documented(METRIC_TERMS, CHURN_TERMS, OWN_CLV_TERMS, keywords=keyword_defaults(empb_score))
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


@documented(METRIC_TERMS, CHURN_TERMS, keywords=keyword_defaults(empc_score))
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


@documented(METRIC_TERMS, CREDIT_TERMS, keywords=keyword_defaults(empcs_score))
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
