"""How long a customer stays riskier, or safer, than others of the same tenure.

A labelled table shows each customer's risk over one period, and not how long it lasts. Some of it
passes, as after a bad month, and some stays. ``benchmarks/histories.py`` tests this middle course.
"""

import numpy as np

from eprofits._arrays import Floats

# From so many months to a risk that never fades is taken as the 95% range of the half-life.
SHORTEST_HALF_LIFE = 3.0
_TINY = 1e-12


def rounded_risk(probability: Floats) -> Floats:
    """Round the hazard to about 1%, so that millions of customers share a few thousand values."""
    return np.asarray(-np.expm1(-np.exp(np.log(_hazard(probability)).round(2))))


def survival_with_own_risk(
    shared: Floats, risk: Floats, horizon: float, half_life: float
) -> Floats:
    """Bend each row of ``shared`` to that customer's chance of leaving within the horizon.

    ``shared`` has a column of survival for each month from 0. After the horizon, the customer's
    hazard is the shared one times a ratio, whose logarithm halves every ``half_life`` months.
    """
    shared_hazards = -np.diff(np.log(shared.clip(1e-300)), axis=1)
    months = np.arange(shared_hazards.shape[1])
    within = (horizon - months).clip(0, 1)  # the part of each month that is in the horizon
    hazard = _hazard(risk)
    # A wave of renewals is in the shared curve too, so it does not count as lasting risk.
    ratio = hazard / (shared_hazards @ within).clip(_TINY)
    lasting = 0.5 ** ((months + 1 - horizon).clip(0) / half_life)
    later = shared_hazards * np.exp(np.outer(np.log(ratio), lasting))
    hazards = np.outer(hazard / horizon, within) + later * (1 - within)
    return np.asarray(np.exp(-np.pad(hazards.cumsum(axis=1), [(0, 0), (1, 0)])))


def _hazard(probability: Floats) -> Floats:
    return np.asarray(-np.log1p(-probability.clip(_TINY, 1 - _TINY)))
