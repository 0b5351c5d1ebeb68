"""How much sooner a customer who had to be kept leaves than a like one who stayed anyway.

Customers who look alike differ in ways that the records do not show, and those who would have left
are the weaker ones. A history shows that in two ways:

- The next months' records reveal some of it. So those who stayed are weighted by how far their risk
  was revised in that time, and their later survival is set beside the unweighted one.
- What is never revealed makes the hazard fall with tenure, as the weak leave first (Fader and
  Hardie, 2007). If that were the whole cause of the fall, a kept customer's survival would be lower
  by just the fall that is still ahead of them. Customers may also really settle in, which no
  history can tell from it. Where the records reveal nothing, the whole fall counts, as Fader and
  others (2018) found in several businesses. The more they reveal, the less of it does.

Where neither is found, a kept customer is like one who stayed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices, some_rows
from eprofits.data.history._columns import DURATION, EVENT, MONTH, TENURE
from eprofits.models import HazardClassifier

_REVEALING_MONTHS = 3
_THERE_ALREADY = 2 / 3  # of the log of a revision. The rest is change that came too late to matter.
_MOST_REVISION = 10  # times the risk, or as many times less
_LEAST_SORTING = 0.3  # the share of the fall in the log hazard that counts, where much is revealed
_MUCH_REVEALED = 0.93  # as the lowest of the revealed ratios
# In months. None is followed by an anniversary. Runs store a hazard for each, so they are fixed.
_TENURES = np.array([0, 1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 72, 120])
_ENOUGH_AT_RISK = 200  # rows, for a month's departures to count
_MOST_PAIRS = 30_000
_MOST_AGED = 2_000  # rows


@dataclass(frozen=True)
class KeptCustomers:
    """By default, a kept customer is like one who stayed."""

    revealed: Sequence[float] = (1.0,)  # the first ratio, after 0, 1, ... months
    log_hazards: Sequence[float] = (0.0,)  # of the same customers, at the first of ``_TENURES``

    @classmethod
    def fit(cls, rows: pl.DataFrame, model: HazardClassifier) -> Self:
        """``rows`` are those that the model learnt from, with the id first."""
        revealed = _revealed_ratios(rows, model).clip(None, 1)
        log_hazards = _log_hazards_by_tenure(rows, model)
        return cls(revealed.round(4).tolist(), log_hazards.round(4).tolist())

    @property
    def differ(self) -> bool:
        return min(self.revealed) < 1 or bool(np.diff(self.log_hazards).min(initial=0) < 0)

    def survival_ratios(self, tenure: Floats, months: Floats) -> Floats:
        """Customer by month: a kept one's chance of being there, over that of one who stayed.

        The ``months`` are counted from the end of the horizon.
        """
        tenures, places = np.unique(np.nan_to_num(tenure, nan=np.inf), return_inverse=True)
        knots = _TENURES[: len(self.log_hazards)]
        now = np.interp(tenures[:, None], knots, self.log_hazards)
        later = np.interp(tenures[:, None] + months.clip(0), knots, self.log_hazards)
        sorting = np.interp(min(self.revealed), [_MUCH_REVEALED, 1], [_LEAST_SORTING, 1])
        hidden = np.exp(sorting * (later - now).clip(None, 0))
        revealed = np.interp(months, np.arange(len(self.revealed)), self.revealed)
        return np.asarray((revealed * hidden)[places])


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
    revised_risk = risk * revision.clip(1 / _MOST_REVISION, _MOST_REVISION) ** _THERE_ALREADY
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


def _log_hazards_by_tenure(rows: pl.DataFrame, model: HazardClassifier) -> Floats:
    """The hazard that the same customers would have at each tenure that the history reaches."""
    sample = rows[some_rows(len(rows), _MOST_AGED)]
    longest = np.nan_to_num(rows[TENURE].cast(pl.Float64).to_numpy()).max()
    tenures = _TENURES[: _TENURES.searchsorted(longest, "right")]
    aged = pl.concat(sample.with_columns(pl.lit(int(months)).alias(TENURE)) for months in tenures)
    return np.asarray(np.log(model.predict_hazard(aged, 1).reshape(len(tenures), -1).mean(axis=1)))
