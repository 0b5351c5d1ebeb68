"""A run as a plan or a monitor asks for it: the horizon, the economics, the offers and the risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from eprofits import diagnostics
from eprofits._money import Money, may_be_same_currency
from eprofits._text import months_text
from eprofits.data._active_customers import NeededColumns
from eprofits.data._headers import same_header
from eprofits.data.history._columns import HORIZON
from eprofits.data.infer._roles import resolve_retention_column
from eprofits.data.joins._joined_source import open_source
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._audience import audience_columns, rename_audience
from eprofits.economics._economics import (
    Economics,
    unit_economics,
    unused_settings,
    with_context,
    with_finite_term,
)
from eprofits.economics._horizon import Horizon
from eprofits.economics._offer import Offer, given_offers, offer_columns, rename_columns
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.io._source import Source
from eprofits.ledger._contact_list import COLUMNS
from eprofits.response._offer_response import OfferRequest
from eprofits.risk._risk_model import RiskModel
from eprofits.run._run import Run
from eprofits.settings._campaigns import RISK_HALF_LIFE, PlanSettings, ScoringSettings
from eprofits.settings._economics import BOUNDS, Assumptions


@dataclass(frozen=True)
class PlanChoices:
    """The settings of a plan that bear on its forecast. A monitor leaves them all unset."""

    horizon: float | None = None
    # For a label with no period. A monitor has none, as it judges the model by that same label.
    default_horizon: float | None = None
    risk_half_life: float = RISK_HALF_LIFE
    offers: Any = ()
    economics: Mapping[str, Any] = field(default_factory=dict)
    budget: float | None = None
    budget_on: str | None = None
    carry: Sequence[str] = ()

    @classmethod
    def from_settings(cls, settings: PlanSettings) -> Self:
        return cls(
            horizon=settings.horizon,
            default_horizon=HORIZON,
            risk_half_life=settings.risk_half_life,
            offers=settings.offers,
            economics=settings.economics,
            budget=settings.budget,
            budget_on=settings.budget_on if settings.was_given("budget_on") else None,
            carry=settings.carry,
        )


@dataclass(frozen=True)
class ForecastRequest:
    run: Run
    settings: ScoringSettings  # which say where the customers are, and how to read them
    currency: str | None
    horizon: Horizon  # a plan's has months, unless nobody has said how long its experiment ran
    carry: Sequence[str]
    risk: RiskModel
    pricing: UnitEconomics
    offers: list[Offer]
    budget: float | None
    budget_on: str
    notes: list[str]  # what the plan takes from its run, for the verdict

    @property
    def money(self) -> Money:
        return Money(self.currency)

    @cached_property
    def source(self) -> Source:
        """Today's customers, with any joined tables."""
        return open_source(self.settings.customers, self.settings, self.run.joined)

    @property
    def needs(self) -> NeededColumns:
        """What must be read of each customer."""
        numbers = self.pricing.numbers | self.risk.numbers
        for offer in self.offers:
            numbers |= dict.fromkeys(offer_columns(offer).values(), "offer")
        trained_on = self.run.training.schema
        audiences = audience_columns(self.offers)
        names_of_groups = [name for name in audiences if trained_on.get(name) in (None, pl.String)]
        return NeededColumns(
            numbers=numbers,
            others=[*self.risk.features.names, *self.other_columns, *audiences],
            levels={*self.risk.features.levels, *self.run.response.levels, *names_of_groups},
            trained_on=trained_on,
            positions=self.risk.reads_users_frame,
            carry=self.carry,
            reserved=COLUMNS,
        )

    @property
    def other_columns(self) -> list[str]:
        """Those that are read besides the risk model's features."""
        return [*self.pricing.columns, *self.risk.columns, *self.run.response.features]


class _Spellings:
    """Names each column as the run does, and a column that it lacks as the user first did."""

    def __init__(self, known: list[str]) -> None:
        self._known = list(known)

    def __call__(self, name: str) -> str:
        if not same_header(name, self._known):
            self._known.append(name)
        return same_header(name, self._known)[0]


def resolve_request(run: Run, settings: ScoringSettings, choices: PlanChoices) -> ForecastRequest:
    currency = _resolve_currency(run, settings.currency)
    horizon = resolve_horizon(run, choices.horizon, settings.window, choices.default_horizon)
    offer_request = OfferRequest(
        offers=given_offers(choices.offers),
        overrides=choices.economics,
        budget=choices.budget,
        budget_on=choices.budget_on,
    )
    chosen = run.response.choose_offers(offer_request)

    spell = _Spellings(run.training.columns)
    overrides = _check_overrides(run, choices.economics, spell)
    offers = [rename_audience(rename_columns(offer, spell), spell) for offer in chosen.offers]
    risk = run.risk
    if settings.score is not None:
        run.response.check_score()
        risk = risk.with_score(spell(settings.score))
    economics = _plan_economics(run, overrides, horizon)
    half_life = risk.half_life(choices.risk_half_life)
    if half_life and horizon.months is not None:
        economics = with_context(economics, half_life=half_life)
    return ForecastRequest(
        run=run,
        settings=settings,
        currency=currency,
        # Naming an experiment's period dates the campaign, and changes no forecast.
        horizon=replace(horizon, months=horizon.months or choices.horizon),
        carry=choices.carry,
        risk=risk,
        pricing=unit_economics(economics),
        offers=offers,
        budget=chosen.budget,
        budget_on=chosen.budget_on or PlanSettings.budget_on,
        notes=[*chosen.notes, *risk.notes],
    )


def resolve_horizon(
    run: Run, months: float | None, window: float | None, default: float | None = None
) -> Horizon:
    """Settle the months to forecast and those that the label covers, by the run and the request.

    ``default`` is the months to forecast where neither says.
    """
    valuation = unit_economics(run.economics).valuation
    trained = valuation.horizon
    months = run.response.horizon(months, window, valuation)
    run.risk.check_horizon(months, window)
    if trained.window is not None:
        if window not in (None, trained.window):
            raise InputError(
                f"`window=` is {window:g}, but the run's label covers "
                f"{months_text(trained.window)}.",
                code="window-differs-from-run",
                hint="Leave it out, and set `horizon=` to plan for another number of months.",
            )
        return replace(trained, months=months or trained.window)
    if window and run.schema.dates.start:
        raise InputError(
            "This run counted each churner's tenure up to the day that they left, and a window "
            "needs it on the window's first day.",
            code="window-differs-from-run",
            hint="Make the run again with `window=`.",
        )
    asked = Horizon(months=months, window=window)
    return run.response.complete_horizon(asked, default, valuation)


def _resolve_currency(run: Run, currency: str | None) -> str | None:
    if run.currency and currency and not may_be_same_currency(currency, run.currency):
        raise InputError(
            f"The run's amounts are in {run.currency}, but `currency=` is {currency}. Nothing is "
            "converted, so every amount would have the wrong label.",
            code="currency-differs-from-run",
            hint="Leave it out, or make the run again in the other currency.",
        )
    return currency or run.currency


def _check_overrides(run: Run, given: Mapping[str, Any], spell: _Spellings) -> dict[str, Any]:
    """Return the settings of the economics that the plan changes, with columns spelt as the run."""
    changeable = [option.name for option in fields(Assumptions)]
    overrides = {}
    for name, setting in given.items():
        if name not in changeable and name in run.economics.get_params():
            raise InputError(
                f"`{name}=` is fixed by the run, whose model learnt from it.", code="fixed-by-run"
            )
        if name not in changeable:
            raise unknown("argument", name, changeable)
        if name == "retention":
            setting = resolve_retention_column(setting, run.training.columns)
        elif name in BOUNDS and isinstance(setting, str):
            setting = spell(setting)
        overrides[name] = setting
    return overrides


def _plan_economics(run: Run, overrides: Mapping[str, Any], horizon: Horizon) -> Economics:
    if overrides or horizon.needs_curve or horizon.window != run.schema.label_horizon.window:
        economics = run.refit_economics(overrides, horizon)
    else:
        economics = with_context(run.economics, horizon=horizon)
    economics = with_finite_term(economics)
    known = {warning.text for warning in run.provenance.warnings}
    for warning in unused_settings(economics):
        if warning.text not in known:
            diagnostics.emit(warning)
    return economics
