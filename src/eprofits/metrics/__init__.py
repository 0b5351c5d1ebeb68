"""Cost matrices, strategies and profit metrics on arrays."""

from eprofits.costs._costs import Costs
from eprofits.costs._matrix import CostMatrix, Parameter
from eprofits.metrics._decision_scores import (
    classification_threshold,
    cost_loss,
    lift_score,
    savings_score,
)
from eprofits.metrics._e_profits import break_even_threshold, e_profits_breakdown, e_profits_score
from eprofits.metrics._empirical_profit import AUEPC, EmpiricalMaxProfit, EmpiricalMinCost
from eprofits.metrics._expected_cost import Cost, LogCost, Profit, Savings
from eprofits.metrics._max_profit import MaxProfit, MinCost
from eprofits.metrics._metric import Metric
from eprofits.metrics._mixture import MixtureComponent, MixtureMetric
from eprofits.metrics._named import (
    auepc_score,
    empa,
    empa_score,
    empb,
    empb_score,
    empc,
    empc_score,
    empcs,
    empcs_score,
    expected_cost_loss,
    expected_cost_loss_acquisition,
    expected_cost_loss_churn,
    expected_log_cost_loss,
    expected_savings_score,
    max_profit_score,
    mpa_score,
    mpc_score,
    mpcs_score,
)
from eprofits.metrics._objective import Objective, SmoothObjective
from eprofits.metrics._sample import Sample
from eprofits.metrics._strategy import Direction, Strategy

__all__ = [
    "AUEPC",
    "Cost",
    "CostMatrix",
    "Costs",
    "Direction",
    "EmpiricalMaxProfit",
    "EmpiricalMinCost",
    "LogCost",
    "MaxProfit",
    "Metric",
    "MinCost",
    "MixtureComponent",
    "MixtureMetric",
    "Objective",
    "Parameter",
    "Profit",
    "Sample",
    "Savings",
    "SmoothObjective",
    "Strategy",
    "auepc_score",
    "break_even_threshold",
    "classification_threshold",
    "cost_loss",
    "e_profits_breakdown",
    "e_profits_score",
    "empa",
    "empa_score",
    "empb",
    "empb_score",
    "empc",
    "empc_score",
    "empcs",
    "empcs_score",
    "expected_cost_loss",
    "expected_cost_loss_acquisition",
    "expected_cost_loss_churn",
    "expected_log_cost_loss",
    "expected_savings_score",
    "lift_score",
    "max_profit_score",
    "mpa_score",
    "mpc_score",
    "mpcs_score",
    "savings_score",
]
