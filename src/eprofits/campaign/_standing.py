"""What a plan makes of its customers' terms and states, which only a history has."""

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._records import Record
from eprofits._text import counted, months_text
from eprofits.campaign._forecast import Forecast
from eprofits.data._calendar import horizon_end
from eprofits.data.billing._periods import State
from eprofits.data.history._columns import DECISION, NEXT_RENEWAL, STATE
from eprofits.data.history._standing import MARKED_STATES
from eprofits.diagnostics import InputError
from eprofits.settings._campaigns import PlanSettings


class StateForecast(Record):
    state: str
    """The state."""
    customers: int
    """[customers] How many are in it."""
    expected_churners: float
    """[customers] How many of them are expected to leave."""
    listed: int
    """[customers] How many of them are on the list."""
    is_assumed: bool
    """Whether the history had no such case to learn from."""


def decides_too_soon(forecast: Forecast, settings: PlanSettings) -> Bools:
    """Whose term or notice runs out before an offer could work. A card can be mended any day."""
    rows = forecast.customers.rows
    if DECISION not in rows.columns:
        if settings.was_given("lead_days"):
            diagnostics.warn(
                "unused-option",
                "`lead_days=` has no effect, because only a dated history says when each "
                "customer's contract ends.",
            )
        return np.zeros(len(rows), np.bool_)
    _check_lead_days(forecast, settings.lead_days)
    days_left = (pl.col(DECISION) - forecast.day).dt.total_days().clip(0)
    is_too_soon = (days_left < settings.lead_days) & (pl.col(STATE) != State.PAST_DUE.value)
    facts = rows.frame([DECISION, STATE])
    return facts.select(is_too_soon.fill_null(False)).to_series().to_numpy()


def _check_lead_days(forecast: Forecast, lead_days: int) -> None:
    months = forecast.request.horizon.months
    if months is not None and lead_days > (horizon_end(forecast.day, months) - forecast.day).days:
        raise InputError(
            f"`lead_days=` is {counted(lead_days, 'day')}, which is longer than the run's horizon "
            f"of {months_text(months)}. Nobody whose contract ends in that time could be listed.",
            code="lead-longer-than-horizon",
            hint="Lower it, or compare again with a longer horizon.",
        )


def forecast_states(
    forecast: Forecast, probability: np.ndarray, listed: pl.DataFrame
) -> list[StateForecast]:
    """Those of the marked states that any customer is in."""
    rows = forecast.customers.rows
    if STATE not in rows.columns:
        return []
    states = rows.frame([STATE])[STATE]
    forecasts = []
    for state in MARKED_STATES:
        is_in = (states == state.value).fill_null(False).to_numpy()
        if is_in.any():
            forecasts.append(
                StateForecast(
                    state=state.value,
                    customers=int(is_in.sum()),
                    expected_churners=float(probability[is_in].sum()),
                    listed=int((listed[STATE] == state.value).sum()),
                    is_assumed=state in forecast.request.risk.assumed_states,
                )
            )
    return forecasts


def account_columns(forecast: Forecast, listed: pl.DataFrame) -> list[pl.Series]:
    """What the person who makes a contact needs to know of the account."""
    if STATE not in listed.columns:
        return []
    revenue = forecast.request.pricing.value.monthly_revenue(listed) if len(listed) else None
    if revenue is None:
        revenue = np.full(len(listed), np.nan)
    return [
        pl.Series("mrr", revenue, nan_to_null=True).round(2),
        listed[STATE].cast(pl.String).alias("state"),
        listed[NEXT_RENEWAL].alias("next_renewal"),
    ]
