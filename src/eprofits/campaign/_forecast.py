"""What a run expects of today's customers if they are left alone, before anyone is chosen."""

import datetime
import math
from dataclasses import dataclass, field, replace

import polars as pl

from eprofits import _progress
from eprofits._arrays import some_rows
from eprofits._text import counted
from eprofits.campaign._left_alone import estimate_contact_effects, refuse_biased_run
from eprofits.campaign._request import ForecastRequest
from eprofits.campaign._tenure_changes import has_time_passed
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._contact_effects import ContactEffects
from eprofits.data._headers import AMOUNTS
from eprofits.data._schema import ExportOptions
from eprofits.data._tenure import DAY_FIRST
from eprofits.data.history._columns import HORIZON
from eprofits.data.joins._joined_source import suggesting_joins
from eprofits.economics._audience import blaming_offers
from eprofits.economics._time_units import DAYS_PER_MONTH
from eprofits.io._dates import as_date
from eprofits.ledger._ledger import Ledger
from eprofits.risk import _drift
from eprofits.risk._curve_scaling import Outcomes, scale_to_curve
from eprofits.risk._drift import Reference
from eprofits.risk._risk_model import RiskForecast


@dataclass(frozen=True, kw_only=True)
class Today:
    """The customers of a later export, as a run reads them."""

    request: ForecastRequest
    customers: ActiveCustomers
    shifts: dict[str, float]  # of each input since training
    contacts: ContactEffects = field(default_factory=ContactEffects)  # of earlier campaigns

    @property
    def day(self) -> datetime.date:
        """The as-of day, or else today."""
        settings = self.request.settings
        order = DAY_FIRST.get(settings.date_order or self.request.run.schema.dates.date_order)
        day = self.customers.as_of or settings.as_of or datetime.date.today()
        return as_date("as_of", day, order)


@dataclass(frozen=True, kw_only=True)
class Forecast(Today):
    risk: RiskForecast


def forecast_today(request: ForecastRequest, ledger: Ledger | None) -> Forecast:
    today = read_today(request, ledger)
    return replace(forecast_risk(request, today.customers, today.shifts), contacts=today.contacts)


def read_today(
    request: ForecastRequest, ledger: Ledger | None, with_outcomes: bool = False
) -> Today:
    """``with_outcomes`` also reads the past customers whose outcomes have come in since the run."""
    settings = request.settings
    with suggesting_joins(request.run.joined), blaming_offers(request.offers):
        customers = request.run.schema.apply(
            request.source,
            request.needs,
            ExportOptions.from_settings(settings),
            looking_back=with_outcomes,
        )
    shifts = _compare_with_training(request, customers)
    _progress.say(f"Read {counted(len(customers.rows), 'active customer')}.")
    if customers.left:
        _progress.say(
            f"{counted(customers.left, 'other customer')} in the file had left or did not pay, and "
            f"cannot be on the list. {customers.label}"
        )
    if not with_outcomes and not settings.accept_changes:  # a monitor reports it instead
        request.risk.check_scores(customers)
    contacts = ContactEffects()
    if customers.spells is not None or with_outcomes:  # or else nothing would use them
        contacts = estimate_contact_effects(ledger, customers.spells)
    customers = _allow_for_contacts(request, customers, contacts, is_plan=not with_outcomes)
    return Today(request=request, customers=customers, shifts=shifts, contacts=contacts)


def _allow_for_contacts(
    request: ForecastRequest, customers: ActiveCustomers, contacts: ContactEffects, is_plan: bool
) -> ActiveCustomers:
    """Make the recent rate of churn that if left alone, to which the forecast is compared."""
    spells = customers.spells
    if spells is None or customers.recent is None:
        return customers
    days = round((request.horizon.months or HORIZON) * DAYS_PER_MONTH)
    trained_on = request.run.schema.as_of
    # A monitor reports a biased run instead, once the outcomes show it.
    may_be_biased = is_plan and request.risk.ignores_contacts
    if may_be_biased and trained_on and not request.settings.accept_changes:
        refuse_biased_run(contacts, spells, datetime.date.fromisoformat(trained_on), days)
    ratio = contacts.leavers_ratio(spells, spells.known_until, days)
    return replace(customers, recent=customers.recent * ratio)


def forecast_risk(
    request: ForecastRequest, customers: ActiveCustomers, shifts: dict[str, float]
) -> Forecast:
    run = request.run
    value = request.pricing.value
    valuation = request.pricing.valuation
    customers = _with_columns(customers, value.precompute(customers.rows.batches()))
    risk = request.risk.predict(customers, valuation, request.settings.customers)
    probability = risk.probability
    training = Outcomes(run.training, stayed=~run.churned(run.training))
    if valuation.horizon.needs_curve and valuation.learnt:
        probability = scale_to_curve(
            request.risk, probability, customers, training, valuation, shifts
        )
    # The fewer departures the run has seen, the less sure is its rate of churn.
    sampling_error = max(training.count(~training.stayed), 1) ** -0.5
    risk = replace(
        risk,
        probability=probability,
        error=math.hypot(risk.error or 0, sampling_error),
        doubt=run.provenance.doubt(risk.model, request.money),
    )
    customers = _with_columns(customers, value.risk_columns(probability))
    return Forecast(request=request, customers=customers, risk=risk, shifts=shifts)


def _with_columns(customers: ActiveCustomers, columns: list[pl.Series]) -> ActiveCustomers:
    if not columns:
        return customers
    return replace(customers, rows=customers.rows.with_columns(pl.DataFrame(columns)))


def training_reference(request: ForecastRequest) -> Reference:
    """A sample of the training rows that today's customers should resemble."""
    rows = request.risk.reference_rows(request.run.training)
    rows = rows[some_rows(len(rows))]
    return Reference.of(rows, stayed=~request.run.churned(rows))


def _compare_with_training(
    request: ForecastRequest, customers: ActiveCustomers
) -> dict[str, float]:
    """Warn of what has changed, and return the shift of each column that bears on the forecast."""
    risk = request.risk
    roles = request.run.schema.table_roles
    training = request.run.training
    is_scaled_on_them = request.pricing.valuation.horizon.needs_curve
    may_recur = not customers.past and not is_scaled_on_them and roles.get("id") in training.columns
    if may_recur and not has_time_passed(request.run, customers):
        risk.warn_if_trained_on(customers, training[roles["id"]])
    money = [roles[role] for role in AMOUNTS if role in roles]
    names = [name for name in (*risk.features.names, *money) if name not in risk.clocks]
    shifts = _drift.measure_shifts(customers, training_reference(request), names, risk.features)
    _drift.warn_of_drift(shifts)
    _drift.warn_of_levels_new_to_the_curve(customers, training, request.other_columns)
    return shifts
