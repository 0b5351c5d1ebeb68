"""What a run expects of some customers, before anyone is chosen."""

import datetime
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits import _progress, diagnostics
from eprofits._arrays import Floats
from eprofits._money import Money
from eprofits._text import counted
from eprofits._validation import as_probabilities
from eprofits.campaign import _drift
from eprofits.campaign._offering import Offering
from eprofits.campaign._profit_forecast import curve_churners, horizon_doubts
from eprofits.campaign._responding import outcomes_of, over_its_period
from eprofits.data._active_customers import read_active
from eprofits.data._export import ActiveCustomers
from eprofits.data._ids import ID
from eprofits.data._schema import NeededColumns
from eprofits.data._tenure import ORDERS
from eprofits.diagnostics import InputError
from eprofits.economics._potential_outcomes import PotentialOutcomes
from eprofits.io._dates import as_date
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.ledger._contact_list import COLUMNS
from eprofits.models._calibration import shifted
from eprofits.models._encoding import Features
from eprofits.response._uplift import RISK, WORTH, with_risk
from eprofits.risk._scoring import Scoring
from eprofits.run._run import Run
from eprofits.settings._campaigns import PlanSettings


@dataclass(frozen=True)
class Forecast:
    run: Run
    settings: PlanSettings
    offering: Offering
    active: ActiveCustomers  # whose rows also have what was worked out for each customer
    probability: Floats  # of leaving within the horizon
    outcomes: PotentialOutcomes | None  # under each offer, by an experiment
    by_model: float
    by_curve: float | None
    horizon: float | None
    shifts: dict[str, float]

    @classmethod
    def today(cls, run: Run, settings: PlanSettings, looking_back: bool = False) -> Self:
        run = run if settings.score is None else replace(run, model=None)
        if run.currency and settings.currency not in (None, run.currency):
            diagnostics.uncoded(
                f"The run's amounts are in {run.currency}, and `currency=` only changes their "
                f"label to {settings.currency}. Nothing is converted, so leave it out unless the "
                "two mean the same currency."
            )
        settings = replace(
            over_its_period(run, settings), currency=settings.currency or run.currency
        )
        offering = Offering.of(run, settings)
        value = offering.pricing.valuation
        if settings.horizon is not None and not value.window and value.learnt is None:
            raise InputError(
                "`horizon=` needs a retention curve, and this run has no tenure column. If the "
                "label covers a known period, pass `window=` too."
            )
        features = run.model.features if run.model else Features([], {})
        curves = run.forecaster.curves.features if run.forecaster else []
        needs = NeededColumns(
            offering.numbers,
            [*features.names, *offering.others, *curves],
            run.text,
            run.economics._pricing.valuation.billing_columns,
            bool(run.model and run.model.library),
            COLUMNS,
        )
        active = read_active(run.schema, needs, settings, looking_back)
        if not run.forecaster and not active.past:
            diagnostics.uncoded(*_drift.learnt_from(active, run))
        shifts = _drift.shifts(active, run, features)
        if moved := [f"{name!r} ({shifts[name]:.2f})" for name in _drift.moved(shifts)]:
            diagnostics.warn(
                "drift",
                f"{_drift.HAVE_MOVED}, so the forecast may be less accurate: {', '.join(moved)}. "
                "Each number is a population stability index, where 0 is no change and over "
                f"{_drift.MOVED} is a large one. Check that the columns still have the same units "
                "and meaning. If they do, run compare again on newer data.",
            )
        diagnostics.uncoded(*_drift.new_to_the_curve(active, run, offering.others))
        _progress.say(f"Read {counted(len(active.rows), 'active customer')}.")
        if active.left:
            _progress.say(
                f"{counted(active.left, 'other customer')} in the file had left already, and "
                f"cannot be on the list. {active.label}"
            )
        return cls.of(run, settings, offering, active, shifts)

    @classmethod
    def of(
        cls,
        run: Run,
        settings: PlanSettings,
        offering: Offering,
        active: ActiveCustomers,
        shifts: dict[str, float],
    ) -> Self:
        value, responder, outcomes = offering.pricing.valuation, run.responder, None
        horizon = value.horizon.months
        rows = (
            PartitionedFrame.from_batches([offering.pricing.precompute(active.frame)])
            if run.forecaster
            else active.rows
        )
        if responder and responder.worth:
            narrow = rows.frame([ID, *offering.columns(rows)])
            rows = rows.with_columns(responder.worth.added(narrow, value.margin)[[WORTH]])
        active, by_curve = replace(active, rows=rows), curve_churners(value, rows, horizon or 12)
        if run.model or offering.score:
            scores = _scores(run, offering, rows, settings.customers)
            probability, by_model = _risk(run, scores, offering, active, horizon, by_curve, shifts)
            if responder:
                rows = rows.with_columns(with_risk(pl.DataFrame({RISK: probability}), probability))
        if responder:
            outcomes = outcomes_of(responder, rows, offering.offers)
            probability, by_model = outcomes.risk, float(outcomes.risk.sum())
        found = probability, outcomes, by_model, by_curve, horizon, shifts
        return cls(run, settings, offering, replace(active, rows=rows), *found)

    @property
    def money(self) -> Money:
        return Money(self.settings.currency)

    @property
    def day(self) -> datetime.date:
        """The as-of day, or else today."""
        order = ORDERS.get(self.settings.date_order or self.run.dates.date_order)
        day = self.active.as_of or self.settings.as_of or datetime.date.today()
        return as_date("as_of", day, order)


def _scores(run: Run, offering: Offering, rows: PartitionedFrame, source: Any) -> Floats:
    if (model := run.model) is None:
        return offering.scores(rows.frame([str(offering.score)])).to_numpy()
    scores = np.empty(len(rows))

    def score(frame: pl.DataFrame, span: slice) -> None:
        scores[span] = Scoring.of(run, model, frame, source).probability()

    scored = rows.map_batches(score)
    for _ in _progress.track(scored, len(rows.parts), "Scoring") if rows.files else scored:
        pass
    return scores


def _risk(
    run: Run,
    scores: Floats,
    offering: Offering,
    active: ActiveCustomers,
    horizon: float | None,
    by_curve: float | None,
    shifts: dict[str, float],
) -> tuple[Floats, float]:
    """Each customer's chance of leaving within the horizon, and the model's own sum of them."""
    value = offering.pricing.valuation
    probability = as_probabilities(f"Score {offering.score or run.winner!r}", scores)
    if forecaster := run.forecaster:
        probability = (
            forecaster.probability(probability, active.frame) if run.model else probability
        )
        diagnostics.uncoded(*forecaster.doubts(probability, active.recent))
    by_model = float(probability.sum())
    if value.window:
        return value.horizon.rescale(probability), by_model
    if horizon is not None:
        diagnostics.uncoded(*horizon_doubts(value, active, horizon, shifts))
        return shifted(probability, by_curve or 0.0), by_model
    return probability, by_model
