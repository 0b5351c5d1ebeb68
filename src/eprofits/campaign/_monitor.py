"""Whether a run still holds: its inputs, its scores, and its forecasts beside what happened."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits._text import rounded
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._forecast import Forecast, Today, forecast_risk, training_reference
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._calendar import day_of, horizon_end
from eprofits.data.history._columns import EVENT, HORIZON
from eprofits.economics._knapsack import NOBODY, allocate
from eprofits.economics._potential_outcomes import expected_gains
from eprofits.response._offer_response import OfferEffects
from eprofits.risk._drift import LARGE_SHIFT

KEEP = "keep"
RETRAIN = "retrain"
FEW = 20  # expected leavers, below which nothing can be told

# A gap is an alarm if it is too large for chance and for a sound model's own error, and large
# enough to change a list. benchmarks/routine.py counts the false alarms and the delays.
_FALSE_ALARMS = 0.002  # for each test of the total, and for each set of groups
_MODEL_ERROR = 0.06  # a standard error, as a share of the forecast
_GROUP_ERROR = 0.08  # the same for a group
_TOTAL_GAP = 1.2  # the least ratio between leavers and their forecast that matters
_GROUP_GAP = 1.3
_GROSS_GAP = 1.5  # over all the months, which calls for retraining whatever its cause
_SCORE_CHANGE = 0.1  # the mean change that drift must cause, as a share of the mean score
_BANDS = 4
_LATEST_MONTHS = 3
_TRAINING_ROWS = 100_000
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


class CalibrationAlarm(Record):
    column: str | None
    """The input that defines the group, or null for a band of risk and for all customers."""
    group: str | None
    """The group, or null for all customers."""
    months: int | None
    """[months] The latest so many, which were tested."""
    forecast_churners: float
    """[customers] How many were forecast to leave."""
    churners: int
    """[customers] How many left."""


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
        return _is_near(self.churners, self.forecast_churners, _TOTAL_GAP)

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


@dataclass(frozen=True)
class _Observed:
    """Customers' inputs, their chance of leaving and whether they did."""

    inputs: pl.DataFrame
    risk: Floats
    left: Bools
    doubt: Floats  # by how much an offer may have moved each risk, beyond what is allowed for

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        return cls(
            inputs=pl.concat([part.inputs for part in parts]),
            risk=np.concatenate([part.risk for part in parts]),
            left=np.concatenate([part.left for part in parts]),
            doubt=np.concatenate([part.doubt for part in parts]),
        )

    def filter(self, rows: Bools) -> Self:
        inputs = self.inputs.filter(rows) if self.inputs.width else self.inputs
        return type(self)(inputs, self.risk[rows], self.left[rows], self.doubt[rows])

    def variance_of_offers(self, rows: Bools | slice) -> float:
        """What the doubt about offers adds to that of these leavers, relative to their number."""
        return float(self.doubt[rows].sum() / max(self.risk[rows].sum(), 1e-9)) ** 2


def monitor_run(today: Today, history: ContactHistory) -> MonitorReport:
    inputs = [_shift(name, index) for name, index in today.shifts.items()]
    scores = _score_shift(today)
    moved = [shift.name for shift in inputs if shift.moved]
    harmless = [] if _moves_scores(today, moved) else moved
    months: list[MonthChecked] = []
    observed: list[_Observed] = []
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
    alarms = _find_alarms(today, observed)
    if contacted and not alarms:  # among those left alone, no change can pass for an offer's effect
        left_alone = [outcomes.filter(outcomes.doubt == 0) for outcomes in observed]
        alarms = _find_alarms(today, left_alone)
    alarms = alarms or _gross_miss(today, observed)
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
) -> tuple[MonthChecked, _Observed]:
    """Forecast some past customers again, with any offer that they had, beside what they did."""
    request = today.request
    with diagnostics.capture():  # these rows are not today's
        then = forecast_risk(request, past, today.shifts)
        effects = request.run.response.predict(
            then.customers.rows, then.risk, request.offers, request.pricing.terms
        )
    frame = then.customers.frame
    ids = past.ids.within(frame)
    spelling = past.everyone.spelling
    months = request.horizon.months or HORIZON
    follow_up = request.risk.follow_up(frame, effects.risk.probability, today.day, months)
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
        customers=len(frame),
        forecast_churners=float(risk.sum()),
        churners=int(follow_up.left.sum()),
        forecast_profit=forecast_profit,
        realised_profit=realised_profit,
    )
    inputs = frame[list(today.shifts)] if today.shifts else pl.DataFrame()
    return month, _Observed(inputs, risk, follow_up.left, doubt=follow_up.risk * offers.doubt)


def _profits(
    then: Forecast, effects: OfferEffects, left: Bools, among: Bools
) -> tuple[float | None, float | None]:
    """Of contacting whoever is worth it: by the forecast, and by who really left."""
    frame = then.customers.frame
    payoffs = effects.payoffs(then.request.pricing.payoffs(frame), frame, slice(None))
    realised = effects.realised_gains(payoffs, left)
    if realised is None:
        return None, None
    expected = expected_gains(effects.risk.probability, payoffs)
    choice = allocate(expected * among).choice
    rows = np.flatnonzero(choice != NOBODY)
    return float(expected[choice[rows], rows].sum()), float(realised[choice[rows], rows].sum())


def _find_alarms(today: Today, observed: list[_Observed]) -> list[CalibrationAlarm]:
    """Try the latest few months together, and then fewer, in which a new change shows sooner."""
    if not observed:
        return []
    run = today.request.run
    in_training = _observed_in_training(today)
    departures = run.churned(run.training).sum() / today.request.horizon.overlap
    for months in range(min(_LATEST_MONTHS, len(observed)), 0, -1):
        alarms = _test_calibration(
            _Observed.concat(observed[-months:]),
            in_training,
            departures_learnt=max(float(departures), 1),
            months=months if today.customers.as_of else None,
        )
        if alarms:
            return alarms
    return []


def _gross_miss(today: Today, observed: list[_Observed]) -> list[CalibrationAlarm]:
    """A model that learnt from few leavers may be far off although nothing has changed."""
    if not observed:
        return []
    seen = _Observed.concat(observed)
    expected = float(seen.risk.sum())
    left = int(seen.left.sum())
    variance = _MODEL_ERROR**2 + seen.variance_of_offers(slice(None))
    z_score = _z_score(seen.risk, left, variance, _GROSS_GAP)
    if expected + left < FEW or z_score <= _critical_z(tests=1):
        return []
    months = len(observed) if today.customers.as_of else None
    return [
        CalibrationAlarm(
            column=None, group=None, months=months, forecast_churners=expected, churners=left
        )
    ]


def _observed_in_training(today: Today) -> _Observed | None:
    run = today.request.run
    rows = run.training.gather_every(1 + len(run.training) // _TRAINING_ROWS)
    risk = today.request.risk.score_rows(rows)
    if risk is None:
        return None
    return _Observed(rows[list(today.shifts)], risk, run.churned(rows), doubt=np.zeros(len(rows)))


def _test_calibration(
    seen: _Observed, in_training: _Observed | None, departures_learnt: float, months: int | None
) -> list[CalibrationAlarm]:
    """Test the total, and then the groups, of which the furthest off come first."""
    expected = float(seen.risk.sum())
    left = int(seen.left.sum())
    if expected + left < FEW:
        return []
    alarms = []
    variance = _MODEL_ERROR**2 + 1 / departures_learnt + seen.variance_of_offers(slice(None))
    if _z_score(seen.risk, left, variance, _TOTAL_GAP) > _critical_z(tests=1):
        alarms.append(
            CalibrationAlarm(
                column=None, group=None, months=months, forecast_churners=expected, churners=left
            )
        )
    groups = list(_groups(seen, in_training))
    level = left / max(expected, 1e-9)
    off = []
    for group in groups:
        risk = seen.risk[group.rows]
        group_left = int(seen.left[group.rows].sum())
        variance = _GROUP_ERROR**2 + expected / departures_learnt / max(risk.sum(), 1e-9)
        variance += seen.variance_of_offers(group.rows)
        # A group that the model had wrong from the start is no sign of change.
        z = min(
            _z_score((risk * (bias * level)).clip(0, 1), group_left, variance, _GROUP_GAP)
            for bias in (1, group.bias_in_training)
        )
        if risk.sum() + group_left >= FEW and z > _critical_z(tests=len(groups)):
            alarm = CalibrationAlarm(
                column=group.column,
                group=group.name,
                months=months,
                forecast_churners=float(risk.sum()),
                churners=group_left,
            )
            off.append((z, alarm))
    return alarms + [alarm for _, alarm in sorted(off, key=lambda pair: -pair[0])]


def _critical_z(tests: int) -> float:
    return float(ndtri(1 - _FALSE_ALARMS / 2 / tests))


def _is_near(left: int, expected: float, gap: float) -> bool:
    return expected / gap < left < expected * gap


def _z_score(risk: Floats, left: int, variance: float, gap: float) -> float:
    """In standard errors, or 0 if the gap is small. ``variance`` is relative to the count."""
    expected = max(float(risk.sum()), 1e-9)
    if _is_near(left, expected, gap):
        return 0.0
    # Square roots make a small count's errors nearly normal.
    spread = np.sqrt(risk @ (1 - risk) / expected + variance * expected) / 2
    return float(abs(np.sqrt(left + 0.375) - np.sqrt(expected + 0.375)) / max(spread, 1e-9))


class _Group(NamedTuple):
    column: str | None  # None for a band of risk
    name: str
    rows: Bools
    bias_in_training: float  # its share of the departures there, over its share of the forecast


def _groups(seen: _Observed, in_training: _Observed | None) -> Iterator[_Group]:
    for column in [pl.Series("", seen.risk), *seen.inputs]:
        for name, within in _bands(column, seen.risk):
            bias = 1.0
            if in_training and column.name:
                rows = _select(in_training.inputs[column.name], within)
                level = in_training.left.sum() / max(in_training.risk.sum(), 1e-9)
                expected = in_training.risk[rows].sum() * level
                bias = (in_training.left[rows].sum() + 1) / (expected + 1)
            yield _Group(column.name or None, name, _select(column, within), bias)


def _select(column: pl.Series, within: pl.Expr) -> Bools:
    return column.to_frame("value").select(within.fill_null(False)).to_series().to_numpy()


def _bands(column: pl.Series, risk: Floats) -> Iterator[tuple[str, pl.Expr]]:
    """Common levels, or bands that are each expected to lose about as many customers."""
    if not column.dtype.is_numeric():
        text = pl.col("value").cast(pl.String).fill_null("(empty)")
        counts = column.to_frame("value").group_by(text).len()
        for level in counts.sort("len", "value", descending=True)["value"][: 2 * _BANDS]:
            yield level, text == level
        return
    values = column.cast(pl.Float64).to_numpy()
    known = ~np.isnan(values)
    if not risk[known].any():
        return
    shares = np.arange(1, _BANDS) / _BANDS
    edges = np.quantile(values[known], shares, weights=risk[known], method="inverted_cdf")
    form = rounded if column.name else "{:.1%}".format
    for low, high in pairwise([-np.inf, *np.unique(edges), np.inf]):
        inside = values[(low < values) & (values <= high)]
        if len(inside):
            ends = dict.fromkeys([form(inside.min()), form(inside.max())])
            yield " to ".join(ends), pl.col("value").cast(pl.Float64).is_between(low, high, "right")
