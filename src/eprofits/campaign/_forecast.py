"""What a run expects of today's customers if they are left alone, before anyone is chosen."""

import datetime
from dataclasses import dataclass, replace

import polars as pl

from eprofits import _progress, diagnostics
from eprofits._arrays import some_rows
from eprofits._text import counted
from eprofits.campaign._request import ForecastRequest
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._headers import AMOUNTS
from eprofits.data._schema import ExportOptions
from eprofits.data._tenure import DAY_FIRST
from eprofits.economics._valuation import Valuation
from eprofits.io._dates import as_date
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.io._source import Source
from eprofits.risk import _drift
from eprofits.risk._drift import Reference
from eprofits.risk._risk_model import RiskForecast
from eprofits.settings._groups import File
from eprofits.settings._option import field_values


@dataclass(frozen=True)
class Forecast:
    request: ForecastRequest
    customers: ActiveCustomers
    risk: RiskForecast
    shifts: dict[str, float]  # of each input since training

    @property
    def day(self) -> datetime.date:
        """The as-of day, or else today."""
        settings = self.request.settings
        order = DAY_FIRST.get(settings.date_order or self.request.run.schema.dates.date_order)
        day = self.customers.as_of or settings.as_of or datetime.date.today()
        return as_date("as_of", day, order)


def forecast_today(request: ForecastRequest, with_outcomes: bool = False) -> Forecast:
    """Read the customers and forecast their risk.

    ``with_outcomes`` also reads the past customers whose outcomes have come in since the run.
    """
    settings = request.settings
    customers = request.run.schema.apply(
        Source(settings.customers, **field_values(settings, File)),
        request.needs,
        ExportOptions.from_settings(settings),
        looking_back=with_outcomes,
    )
    shifts = _compare_with_training(request, customers)
    _progress.say(f"Read {counted(len(customers.rows), 'active customer')}.")
    if customers.left:
        _progress.say(
            f"{counted(customers.left, 'other customer')} in the file had left already, and cannot "
            f"be on the list. {customers.label}"
        )
    forecast = forecast_risk(request, customers, shifts)
    if forecast.risk.shifted_to_curve:
        _check_horizon_by_curve(request.pricing.valuation, customers.rows, shifts)
    return forecast


def forecast_risk(
    request: ForecastRequest, customers: ActiveCustomers, shifts: dict[str, float]
) -> Forecast:
    batches = customers.rows.map_batches(lambda frame, _: frame)
    precomputed = request.pricing.value.precompute(batches)
    if precomputed:
        customers = replace(customers, rows=customers.rows.with_columns(pl.DataFrame(precomputed)))
    risk = request.risk.predict(customers, request.pricing.valuation, request.settings.customers)
    risk = replace(risk, doubt=request.run.provenance.doubt(risk.model, request.money))
    return Forecast(request=request, customers=customers, risk=risk, shifts=shifts)


def training_reference(request: ForecastRequest) -> Reference:
    """A sample of the training rows that today's customers should resemble."""
    rows = request.risk.reference_rows(request.run.training)
    rows = rows[some_rows(len(rows))]
    return Reference(rows, stayed=~request.run.churned(rows))


def _compare_with_training(
    request: ForecastRequest, customers: ActiveCustomers
) -> dict[str, float]:
    """Warn of what has changed, and return the shift of each column that bears on the forecast."""
    risk = request.risk
    roles = request.run.schema.table_roles
    training = request.run.training
    if not customers.past and roles.get("id") in training.columns:
        risk.warn_if_trained_on(customers, training[roles["id"]])
    money = [roles[role] for role in AMOUNTS if role in roles]
    names = [name for name in (*risk.features.names, *money) if name not in risk.clocks]
    shifts = _drift.measure_shifts(customers, training_reference(request), names, risk.features)
    _drift.warn_of_drift(shifts)
    _drift.warn_of_levels_new_to_the_curve(customers, training, request.other_columns)
    return shifts


def _check_horizon_by_curve(
    valuation: Valuation, rows: PartitionedFrame, shifts: dict[str, float]
) -> None:
    """Warn where the retention curve, which gave the number of leavers, does not apply."""
    if _drift.moved_columns(shifts):
        diagnostics.warn(
            "horizon-on-other-customers",
            "These customers differ from those that the model learnt from, but `horizon=` assumes "
            "that they leave as often as those did at the same tenure. If you passed only a "
            "selection of your customers, the forecast is wrong.",
            hint="In that case pass them all, and list those to leave alone in `do_not_contact=`.",
        )
    retention = valuation.fitted
    if not retention.is_flat_at_end:
        return
    months = valuation.horizon.months or 0
    longest_tenure = retention.observed.tenures_[-1]

    def count_beyond(frame: pl.DataFrame, _: slice) -> int:
        return int((valuation.months(frame) + months > longest_tenure).sum())

    beyond = sum(rows.map_batches(count_beyond, [str(valuation.tenure)]))
    if beyond:
        diagnostics.warn(
            "horizon-past-curve",
            f"For {counted(beyond, 'customer')}, the forecast reaches past a tenure of "
            f"{longest_tenure:.3g} months, the longest in the data. The retention curve expects no "
            "churn after that, so the forecast counts too few leavers.",
            hint="Set `retention=` to weibull, a curve that lets long-standing customers leave "
            "too.",
        )
    if months < retention.step:
        diagnostics.warn(
            "horizon-within-step",
            f"Tenure is recorded in steps of {retention.step:.3g} months, and `horizon=` is "
            "shorter than that, so the forecast counts too few leavers.",
            hint="Use a longer horizon.",
        )
