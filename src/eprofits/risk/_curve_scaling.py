"""Turn the scores of a label with no period into the chance of leaving within a horizon.

Among customers of one tenure, the odds of being one who left are in proportion to the hazard at
that tenure. So the model says who is likeliest to leave, and the retention curve how many will.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import expit, logit

from eprofits._arrays import Bools, Floats, some_rows
from eprofits._text import counted, listing
from eprofits.data._active_customers import ActiveCustomers
from eprofits.diagnostics import InputError
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.economics._valuation import Valuation
from eprofits.models._calibration import log_odds, shift_for_total
from eprofits.risk._drift import moved_columns
from eprofits.risk._risk_model import RiskModel

_BAND = 200  # customers of neighbouring tenures, who share a scaling
_MOST_BANDS = 100
_MOST_TENURES_AHEAD = 12
# A file is a selection if it has under this share of the run's active customers, and its mean odds
# are this many times above or below the run's.
_LEAST_SHARE = 0.8
_OTHER_ODDS = 1.5


@dataclass(frozen=True)
class Outcomes:
    """A run's training rows, and which of them stayed."""

    rows: pl.DataFrame
    stayed: Bools

    def count(self, among: Bools) -> int:
        """The customers in these rows. Where an engine counted them, a row stands for many."""
        if COUNT in self.rows.columns:
            return int(self.rows[COUNT].to_numpy() @ among)
        return int(among.sum())


@dataclass(frozen=True)
class CurveScaling:
    """What to add to the log odds at each tenure."""

    tenures: Floats  # in months, ascending
    shifts: Floats

    @classmethod
    def fit(cls, scores: Floats, frame: pl.DataFrame, valuation: Valuation) -> Self:
        """Make these customers' chances add up to the curve's, in each band of tenure.

        ``scores`` are their log odds.
        """
        assert valuation.horizon.months is not None
        by_curve = valuation.chance_of_leaving(frame, valuation.horizon.months)
        tenure = valuation.months(frame)
        bands = min(len(tenure) // _BAND, _MOST_BANDS)
        edges = np.quantile(tenure, np.linspace(0, 1, bands + 1)[1:-1])
        band_of = np.searchsorted(edges, tenure, side="right")
        tenures = []
        shifts = []
        for band in np.unique(band_of):
            members = band_of == band
            tenures.append(tenure[members].mean())
            shifts.append(shift_for_total(scores[members], by_curve[members].sum()))
        return cls(np.array(tenures), np.array(shifts))

    def probability(self, scores: Floats, tenure: Floats) -> Floats:
        return np.asarray(expit(scores + np.interp(tenure, self.tenures, self.shifts)))


def scale_to_curve(
    model: RiskModel,
    probability: Floats,
    customers: ActiveCustomers,
    training: Outcomes,
    valuation: Valuation,
    shifts: Mapping[str, float],
) -> Floats:
    """Each customer's chance of leaving within the horizon, from the label's ``probability``.

    The scaling is fixed on the run's own active customers, so that a customer's chance does not
    depend on who else is in today's file. ``shifts`` say how that file differs.
    """
    if np.isnan(probability).any():  # there is no risk to scale
        return probability
    rows = customers.rows
    scores = log_odds(probability)
    stayers = np.flatnonzero(training.stayed)
    reference = training.rows[stayers[some_rows(len(stayers))]]
    if _can_score(model, reference):
        scaling = CurveScaling.fit(_scores_ahead(model, reference, valuation), reference, valuation)
        if valuation.tenure in model.features.names:
            ahead = rows.map_batches(lambda frame, _: _scores_ahead(model, frame, valuation))
            scores = np.concatenate(list(ahead))
    else:
        _refuse_selection(model, scores, training, shifts)
        sample = some_rows(len(rows))
        scaling = CurveScaling.fit(scores[sample], rows.take(sample), valuation)

    def scale(frame: pl.DataFrame, span: slice) -> Floats:
        return scaling.probability(scores[span], valuation.months(frame))

    return np.concatenate(list(rows.map_batches(scale, [str(valuation.tenure)])))


def _can_score(model: RiskModel, stayers: pl.DataFrame) -> bool:
    if COUNT in stayers.columns:  # an engine counted them, so no row is a customer
        return False
    try:
        return model.score_rows(stayers) is not None
    except InputError:  # the run's rows have other things under the name of today's scores
        return False


def _scores_ahead(model: RiskModel, frame: pl.DataFrame, valuation: Valuation) -> Floats:
    """The log of each customer's mean odds at the tenures that they reach within the horizon.

    A churner's tenure is that at which they left. Asked about today's tenure, a model would pick
    those who have just renewed their contract, and not those who are about to decide.
    """
    step = valuation.fitted.step
    steps = 1
    if valuation.tenure in model.features.names:
        steps = math.ceil((valuation.horizon.months or step) / step)
    tenure = pl.col(str(valuation.tenure))
    odds = []
    for ahead in np.linspace(1, steps, min(steps, _MOST_TENURES_AHEAD)).round():
        later = frame.with_columns(tenure + float(ahead * step / valuation.in_months(1)))
        probability = model.score_rows(later)
        assert probability is not None
        odds.append(np.exp(log_odds(probability)))
    return np.asarray(np.log(np.mean(odds, axis=0)))


def _refuse_selection(
    model: RiskModel, scores: Floats, training: Outcomes, shifts: Mapping[str, float]
) -> None:
    """Scaled on themselves, the riskiest part of a business would look as safe as all of it."""
    active = training.count(training.stayed)
    # Where scores are right for the label, the stayers' mean odds are the run's odds of churn. A
    # few scores near 1 can raise that mean without limit, so the mean score judges the high side.
    expected = np.log(training.count(~training.stayed) / active)
    too_low = expected - np.log(np.exp(scores).mean())
    too_high = logit(expit(scores).mean()) - expected
    is_atypical = max(too_low, too_high) > np.log(_OTHER_ODDS) + len(scores) ** -0.5
    moved = moved_columns(shifts)
    if moved:
        sign = f"they differ from the run's in {listing(moved, 4)}"
    elif is_atypical and len(scores) < _LEAST_SHARE * active and not model.features.names:
        sign = (
            f"the file has {counted(len(scores), 'customer')} where the run had {active:,}, and "
            "their scores are not typical"
        )
    else:
        return
    raise InputError(
        f"The run's label has no period, and the run cannot tell what {model.source} gives its own "
        f"customers. So these customers must stand for the whole business, but {sign}.",
        code="horizon-on-other-customers",
        hint=(
            "Pass all your active customers, and list those to leave alone in `do_not_contact=`.",
            "If these are all of them, make the run again on newer data.",
            "If the label and the scores cover a known period, pass `window=`.",
        ),
    )
