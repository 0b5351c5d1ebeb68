"""The range that a list's real profit will very probably lie in."""

import numpy as np
from scipy.special import ndtri

from eprofits._arrays import Bools
from eprofits.campaign._allocation import ListAmounts
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.experiment._intervals import Z

# Equally likely values of a standard normal variable. All their combinations stand for the futures.
_DRAWS = ndtri((np.arange(61) + 0.5) / 61)
_DRAWS /= _DRAWS.std()


def profit_interval(
    profit: float,
    amounts: ListAmounts,
    contacted: Bools,
    model_error: float,
    response_shift: tuple[float, float],
) -> tuple[float, float]:
    """Combine three independent doubts: the response, the model, and chance.

    ``model_error`` is the standard error of the logarithm of what the would-be leavers are worth.
    ``response_shift`` is the change in profit at each end of the response's own interval.
    """
    response, model, luck = np.meshgrid(_DRAWS, _DRAWS, _DRAWS, sparse=True)
    at_low, at_high = response_shift
    shift = np.where(response < 0, at_low, at_high) * np.abs(response) / Z
    from_churners = float(amounts.risk @ (amounts.stake * contacted))
    from_model = (from_churners + shift) * np.expm1(model_error * model)
    futures = profit + shift + from_model + _spread_by_chance(amounts, contacted) * luck
    tail = (1 - CONFIDENCE) / 2
    low, high = np.quantile(futures, [tail, 1 - tail])
    return float(low), float(high)


def _spread_by_chance(amounts: ListAmounts, contacted: Bools) -> float:
    """The standard deviation of the profit from who would leave, and which of them accept."""
    risk = amounts.risk
    accept_rate = amounts.accept_rate.clip(0, 1)
    gain_if_kept = amounts.clv - (amounts.cost - amounts.contact_cost)
    who_leaves = risk * (1 - risk) * amounts.stake**2
    who_accepts = risk * accept_rate * (1 - accept_rate) * gain_if_kept**2
    return float(np.sqrt((who_leaves + who_accepts) @ contacted))
