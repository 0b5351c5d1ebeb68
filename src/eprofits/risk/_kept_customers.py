"""How much sooner a customer who had to be kept leaves than a like one who stayed anyway.

Customers who look alike differ in ways that the records do not show, and those who would have left
are the weaker ones. A history shows that in two ways:

- The next months' records reveal some of it. So those who stayed are weighted by how far their risk
  was revised in that time, and their later survival is set beside the unweighted one.
- What is never revealed makes the hazard fall with tenure, as the weak leave first (Fader and
  Hardie, 2007). If that were the whole cause of the fall, a kept customer's survival would be lower
  by just its ratio. Customers may also really settle in, which no history can tell from it, so half
  of the fall counts.

Where neither is found, a kept customer is like one who stayed.
"""

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices, some_rows
from eprofits.data.history._columns import DURATION, EVENT, MONTH, TENURE
from eprofits.models import HazardClassifier

_REVEALING_MONTHS = 3
_MOST_REVISION = 10  # times the risk, or as many times less
_SORTING_SHARE = 0.5  # of the fall in the log hazard with tenure
_LATER_TENURES = np.array([0, 12, 24, 36])  # months more, which leave the anniversary as it is
_ENOUGH_AT_RISK = 200  # rows, for a month's departures to count
_MOST_PAIRS = 30_000
_MOST_AGED = 5_000  # rows


def kept_survival_ratios(rows: pl.DataFrame, model: HazardClassifier) -> list[float]:
    """After 0, 1, ... months, a kept customer's chance of being there over that of one who stayed.

    ``rows`` are those that the model learnt from, with the id first.
    """
    months = np.arange(_LATER_TENURES[-1] + 1)
    revealed = _revealed_ratios(rows, model)
    revealed = revealed[months.clip(None, len(revealed) - 1)]
    hidden = np.interp(months, _LATER_TENURES, _fall_with_tenure(rows, model)) ** _SORTING_SHARE
    return [float(ratio) for ratio in (revealed.clip(None, 1) * hidden.clip(None, 1)).round(4)]


def _revealed_ratios(rows: pl.DataFrame, model: HazardClassifier) -> Floats:
    places = rows.select(id=pl.nth(0), month=MONTH, place=pl.int_range(pl.len()))
    stayed = places.filter(rows[DURATION] > _REVEALING_MONTHS)
    stayed = stayed.with_columns(pl.col("month") + _REVEALING_MONTHS)
    pairs = stayed.join(places, ["id", "month"], suffix="_later", maintain_order="left")
    if len(pairs) < _ENOUGH_AT_RISK:
        return np.ones(1)
    pairs = pairs[some_rows(len(pairs), _MOST_PAIRS)]
    later = rows[pairs["place_later"]]
    first_forecast = model.predict_hazard(rows[pairs["place"]], _REVEALING_MONTHS + 1)
    revision = model.predict_hazard(later, 1)[:, 0] / first_forecast[:, -1]
    risk = first_forecast[:, :-1].sum(axis=1)
    revised_risk = risk * revision.clip(1 / _MOST_REVISION, _MOST_REVISION)
    duration = later[DURATION].to_numpy()
    left = later[EVENT].to_numpy()
    of_kept = _kaplan_meier(duration, left, revised_risk)
    return np.asarray(of_kept / _kaplan_meier(duration, left, risk).clip(1e-9))


def _kaplan_meier(duration: Indices, left: Bools, weights: Floats) -> Floats:
    """The weighted share who are there after 0, 1, ... months, while enough are followed."""
    followed = np.bincount(duration)[::-1].cumsum()[::-1]
    months = np.count_nonzero(followed >= _ENOUGH_AT_RISK)
    at_risk = np.bincount(duration, weights)[::-1].cumsum()[::-1]
    leavers = np.bincount(duration, weights * left)
    return np.cumprod(1 - leavers[:months] / at_risk[:months])


def _fall_with_tenure(rows: pl.DataFrame, model: HazardClassifier) -> Floats:
    """The hazard of the same customers at each of the later tenures, over that at their own."""
    sample = rows[some_rows(len(rows), _MOST_AGED)]
    aged = pl.concat(sample.with_columns(pl.col(TENURE) + int(more)) for more in _LATER_TENURES)
    totals = model.predict_hazard(aged, 1).reshape(len(_LATER_TENURES), -1).sum(axis=1)
    return np.asarray(totals / totals[0])
