"""Whether a run still holds: its inputs, its scores, and its forecasts beside what happened."""

import datetime
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits.campaign._calibration import (
    FEW,
    TOTAL_GAP,
    CalibrationAlarm,
    Observed,
    find_alarms,
    gross_miss,
    is_near,
)
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._forecast import Forecast, Today, forecast_risk, training_reference
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._calendar import day_of, horizon_end
from eprofits.data.history._columns import EVENT, HORIZON
from eprofits.economics._knapsack import NOBODY, allocate
from eprofits.economics._potential_outcomes import expected_gains
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.response._offer_response import OfferEffects
from eprofits.risk._drift import LARGE_SHIFT
from eprofits.risk._risk_model import FollowUp

KEEP = "keep"
RETRAIN = "retrain"

_SCORE_CHANGE = 0.1  # the mean change that drift must cause, as a share of the mean score
_ALARMS_SHOWN = 3


class Shift(Record):
    name: str
    """The input, or "churn_probability"."""
    index: float
    """[index] Its population stability index against the training data."""
    moved: bool
    """Whether the index is above 0.2."""


class MonthChecked(Record):
    as_of: str | None
    """[date] The day of the forecast."""
    customers: int
    """[customers] How many it covers."""
    forecast_churners: float
    """[customers] How many were forecast to leave."""
    churners: int
    """[customers] How many left."""
    forecast_profit: float | None
    """[money] The forecast for contacting whoever was worth it."""
    realised_profit: float | None
    """[money] What that would have earned, going by who left."""


class CampaignProfits(NamedTuple):
    forecast: float
    realised: float


class MonitorReport(Record):
    decision: str
    """"keep" or "retrain"."""
    as_of: str | None
    """[date] The day of the export."""
    customers: int
    """[customers] The active customers."""
    inputs: list[Shift]
    """How far each input has moved."""
    harmless_inputs: list[str]
    """Those that have moved, if together they change the scores too little to retrain."""
    scores: Shift | None
    """How far the churn probabilities have moved."""
    outcomes: list[MonthChecked]
    """Each past forecast that can be checked."""
    misses: list[CalibrationAlarm]
    """Up to three places where the forecast was clearly off."""
    contacted: int
    """[customers] How many of the forecasts allow for an offer that the ledger records."""

    @property
    def forecast_churners(self) -> float:
        return sum(month.forecast_churners for month in self.outcomes)

    @property
    def churners(self) -> int:
        return sum(month.churners for month in self.outcomes)

    @property
    def has_enough_leavers(self) -> bool:
        return self.forecast_churners + self.churners >= FEW

    @property
    def leavers_as_forecast(self) -> bool:
        """Whether the gap over all the months is too small to change a list."""
        return is_near(self.churners, self.forecast_churners, TOTAL_GAP)

    @property
    def mean_profits(self) -> CampaignProfits | None:
        """Those of an average campaign, over the months for which they are known."""
        months = [month for month in self.outcomes if month.forecast_profit]
        if not months:
            return None
        return CampaignProfits(
            forecast=sum(month.forecast_profit or 0 for month in months) / len(months),
            realised=sum(month.realised_profit or 0 for month in months) / len(months),
        )


def monitor_run(today: Today, history: ContactHistory) -> MonitorReport:
    inputs = [_shift(name, index) for name, index in today.shifts.items()]
    scores = _score_shift(today)
    moved = [shift.name for shift in inputs if shift.moved]
    harmless = [] if _moves_scores(today, moved) else moved
    months: list[MonthChecked] = []
    observed: list[Observed] = []
    contacted = 0
    for past in today.customers.past:
        month, outcomes = _check_month(today, past, history)
        months.append(month)
        observed.append(outcomes)
        contacted += int(np.count_nonzero(outcomes.doubt))
    if _omits_leavers(today.customers, sum(month.forecast_churners for month in months)):
        diagnostics.warn(
            "export-omits-leavers",
            "This export shows nobody who has left since the run, so it seems to omit those who "
            "left. The forecasts cannot be checked without them, and the run is judged by drift "
            "alone.",
            hint="Export the former customers too.",
        )
        months = []
        observed = []
        contacted = 0
    alarms = find_alarms(today, observed)
    if contacted and not alarms:  # among those left alone, no change can pass for an offer's effect
        left_alone = [outcomes.filter(outcomes.doubt == 0) for outcomes in observed]
        alarms = find_alarms(today, left_alone)
    alarms = alarms or gross_miss(today, observed)
    has_drifted = moved != harmless or (scores is not None and scores.moved)
    return MonitorReport(
        decision=RETRAIN if has_drifted or alarms else KEEP,
        as_of=today.customers.as_of,
        customers=len(today.customers.rows),
        inputs=sorted(inputs, key=lambda shift: -shift.index),
        harmless_inputs=harmless,
        scores=scores,
        outcomes=months,
        misses=alarms[:_ALARMS_SHOWN],
        contacted=contacted,
    )


def _shift(name: str, index: float) -> Shift:
    return Shift(name=name, index=index, moved=index > LARGE_SHIFT)


def _score_shift(today: Today) -> Shift | None:
    reference = training_reference(today.request)
    then = today.request.risk.score_rows(reference.rows)
    if then is None:
        return None
    now = today.request.risk.score_rows(today.customers.sample)
    assert now is not None
    return _shift("churn_probability", reference.shift(then, now))


def _moves_scores(today: Today, moved: list[str]) -> bool:
    """Whether the scores would differ had these inputs not moved. If that cannot be told, yes."""
    if not moved:
        return False
    risk = today.request.risk
    reference = training_reference(today.request)
    rows = today.customers.sample
    scores = risk.score_rows(rows)
    undone = risk.score_rows(rows.with_columns(reference.undo_shift(rows[name]) for name in moved))
    if scores is None or undone is None:
        return True
    return bool(np.abs(scores - undone).mean() > _SCORE_CHANGE * undone.mean())


def _omits_leavers(customers: ActiveCustomers, expected: float) -> bool:
    """A file that says who has left names nobody, or nobody lately where many were due."""
    if not customers.left:
        return bool(customers.label)
    if not customers.as_of or not customers.past or expected < FEW:
        return False
    return not any(past.frame[EVENT].any() for past in customers.past)


def _check_month(
    today: Today, past: ActiveCustomers, history: ContactHistory
) -> tuple[MonthChecked, Observed]:
    """Forecast some past customers again, with any offer that they had, beside what they did."""
    request = today.request
    with diagnostics.capture():  # these rows are not today's
        then = forecast_risk(request, past, today.shifts)
        effects = request.run.response.predict(
            then.customers.rows, then.risk, request.offers, request.pricing.terms
        )
    rows = then.customers.rows
    ids = pl.concat(then.customers.ids)
    spelling = past.everyone.spelling
    months = request.horizon.months or HORIZON
    follow_up = _follow_up(today, rows, effects.risk.probability, months)
    offers = today.contacts.on(ids).during(day_of(follow_up.first_day), day_of(follow_up.last_day))
    risk = (follow_up.risk * offers.ratio).clip(0, 1)

    forecast_profit = realised_profit = None
    if not follow_up.label.has_nulls():
        first_day = follow_up.start + datetime.timedelta(1)
        untouched = ~history.contacted(
            ids, spelling, first_day, horizon_end(follow_up.start, months)
        )
        forecast_profit, realised_profit = _profits(
            then, effects, follow_up.label.to_numpy(), untouched
        )
    month = MonthChecked(
        as_of=None if follow_up.as_of is None else str(follow_up.as_of),
        customers=len(rows),
        forecast_churners=float(risk.sum()),
        churners=int(follow_up.left.sum()),
        forecast_profit=forecast_profit,
        realised_profit=realised_profit,
    )

    def column(name: str) -> pl.Series:
        return rows.frame([name]).to_series()

    inputs = {name: partial(column, name) for name in today.shifts}
    return month, Observed(inputs, risk, follow_up.left, doubt=follow_up.risk * offers.doubt)


def _follow_up(
    today: Today, rows: PartitionedFrame, probability: Floats, months: float
) -> FollowUp:
    def follow(frame: pl.DataFrame, span: slice) -> FollowUp:
        return today.request.risk.follow_up(frame, probability[span], today.day, months)

    batches = list(rows.map_batches(follow))
    return replace(
        batches[0],
        risk=np.concatenate([batch.risk for batch in batches]),
        left=np.concatenate([batch.left for batch in batches]),
        label=pl.concat(batch.label for batch in batches),
    )


def _profits(
    then: Forecast, effects: OfferEffects, left: Bools, among: Bools
) -> tuple[float | None, float | None]:
    """Of contacting whoever is worth it: by the forecast, and by who really left."""

    def gains_of_contacts(frame: pl.DataFrame, span: slice) -> Floats | None:
        payoffs = effects.payoffs(then.request.pricing.payoffs(frame), frame, span)
        realised = effects.realised_gains(payoffs, left[span])
        if realised is None:
            return None
        expected = expected_gains(effects.risk.probability[span], payoffs)
        choice = allocate(expected * among[span]).choice
        rows = np.flatnonzero(choice != NOBODY)
        return np.array([expected[choice[rows], rows], realised[choice[rows], rows]])

    batches = then.customers.rows.map_batches(gains_of_contacts)
    known = [gains for gains in batches if gains is not None]
    if not known:
        return None, None
    forecast, realised = np.hstack(known)
    return float(forecast.sum()), float(realised.sum())
