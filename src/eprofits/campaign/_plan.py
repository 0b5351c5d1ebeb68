"""From a forecast of today's customers to a list, and what to expect of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._hashing import hash_ids, reseed
from eprofits._records import Record, Spread
from eprofits.campaign import _list_summary
from eprofits.campaign._allocation import (
    ChosenList,
    ListAmounts,
    budget_curve,
    choose_list,
    list_amounts,
    tabulate_gains,
)
from eprofits.campaign._contact_history import ContactHistory
from eprofits.campaign._evidence import LedgerEvidence
from eprofits.campaign._forecast import Forecast
from eprofits.campaign._key_accounts import find_key_accounts, warn_of_keys_held_back
from eprofits.campaign._list_summary import ListSummary, OfferForecast
from eprofits.campaign._paying_terms import PayingTerms, paying_terms
from eprofits.campaign._profit_interval import profit_interval
from eprofits.campaign._randomisation import propensities
from eprofits.campaign._reasons import reason_columns
from eprofits.campaign._request import ForecastRequest
from eprofits.campaign._standing import (
    StateForecast,
    account_columns,
    decides_too_soon,
    forecast_states,
)
from eprofits.campaign._suppression_columns import find_opt_outs, read_suppression_columns
from eprofits.campaign._suppression_list import SuppressionList, read_suppression_list
from eprofits.data._headers import same_header
from eprofits.data._ids import ID, ROW
from eprofits.data.history._columns import DECISION, OUTCOMES, STATE
from eprofits.data.history._standing import MARKED_STATES
from eprofits.economics._audience import audience_columns, check_audiences, find_pools
from eprofits.economics._lifetime_value import PRECOMPUTED
from eprofits.economics._limits import Limits
from eprofits.economics._offer import OfferTerms
from eprofits.economics._unit_economics import negative_values
from eprofits.evaluation._sensitivity import Lifetime
from eprofits.ledger._contact_list import BEST, COLUMNS, EXPLORE, KEY, STRATA, with_campaign_key
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._belief import BelievedRate, Z
from eprofits.response._offer_response import MeasuredRate, OfferEffects
from eprofits.settings._campaigns import AUTO, PlanSettings

# The shares of a list that are held back, where the user leaves that open.
_LEAST_CONTROL = 0.05
_USUAL_CONTROL = 0.1
_MOST_CONTROL = 0.25
_CONTROL_PER_DOUBT = 0.25


class PlanSummary(Record):
    """A plan's figures, as its JSON has them."""

    model: str
    """The model or column that gave the probabilities, or "learnt" for a run of `learn`."""
    currency: str | None
    """The symbol or code that labels amounts."""
    customers: int
    """[customers] The active customers, including those who may not be contacted."""
    already_churned: int
    """[customers] Those in the file who have already left, and were set aside."""
    do_not_contact: int
    """[customers] The active customers whom the do-not-contact list bars."""
    do_not_contact_unmatched: int
    """[ids] Those on that list which match no customer."""
    in_cooldown: int
    """[customers] Those left alone because a campaign in the ledger contacted them within the
    cooldown, which is that campaign's horizon unless it is set."""
    in_control_group: int
    """[customers] Those left alone because they are the controls of a running campaign."""
    under_contract: int
    """[customers] Those left off because a term that the history shows to be binding outlasts the
    horizon."""
    lead_days: int
    """[days] The least time that an offer needs."""
    deciding_too_soon: int
    """[customers] Those left off because their term or notice runs out sooner."""
    barred_worth_contacting: int
    """[customers] Those whose contact would pay, but whom the do-not-contact list, the ledger or
    the dates of their contracts keep off the list."""
    budget: float | None
    """[money] The most to spend. One that was not given is that of the run."""
    budget_on: str
    """The kind of spend that the budget limits."""
    max_contacts: int | None
    """[customers] The most to contact."""
    as_of: str | None
    """[date] The day of the export."""
    window: float | None
    """[months] The period that the run's label covers."""
    horizon: float | None
    """[months] The period of the forecast, or null after an experiment of unstated length."""
    expected_churners: float
    """[customers] All the active ones who are expected to leave, contacted or not."""
    model_churners: float
    """[customers] The same by the model alone, before it is adjusted to the horizon."""
    curve_churners: float | None
    """[customers] The same by any retention curve, within the horizon or else 12 months."""
    mrr_at_risk: float | None
    """[money] The monthly recurring revenue that is expected to leave, if values come from one."""
    states: list[StateForecast]
    """For notice and for past due, if anyone is in that state."""
    list_summary: Spread[ListSummary]
    expected_profit_interval: tuple[float, float]
    """[money] The two ends of the expected profit's interval."""
    value_error: float
    """[share] The standard error of the listed lifetime values, from what is assumed of customers
    once they are kept. An audit of several campaigns allows for it too."""
    profit_if_risk_lasts: float | None
    """[money] For a labelled table valued by its revenue, the list's profit if each customer keeps
    their present risk."""
    return_on_spend: float | None
    """[ratio] The expected profit divided by the expected spend."""
    payback_month: int | None
    """[months] The month by whose end the margin of the kept customers has covered the expected
    spend. It is null if you supplied lifetime values, or if the outcome is not churn."""
    break_even_accept_rate: float | None
    """[share] The one acceptance rate, for all offers, at which this list would earn nothing. It is
    null if an experiment measured the response."""
    mean_clv_by_retention: list[Lifetime]
    """Today's customers' value under each retention curve."""
    measured_rates: list[MeasuredRate]
    """For each offer that the ledger's audits measured."""
    offer_terms: list[OfferTerms]
    """The full terms of each offer."""
    accept_rates: list[BelievedRate]
    """What the plan believes of each offer. It is empty if an experiment measured that."""
    offer_forecasts: list[OfferForecast]
    """For each offer that anyone gets."""
    paying_terms: list[PayingTerms]
    """If nobody is worth contacting, what would make each offer pay."""


@dataclass(frozen=True)
class CampaignPlan:
    contacts: pl.DataFrame
    inputs: pl.DataFrame  # what the run knew of each listed customer
    summary: PlanSummary
    request: ForecastRequest
    effects: OfferEffects
    suppression: SuppressionList
    share_at_cap: float | None  # of all customers
    extrapolated: float | None  # the share of the listed value past a history's follow-up

    @property
    def best_list_has_holdout(self) -> bool:
        """Whether anyone but an explorer is in the control group."""
        return bool((self.contacts["control"] & (self.contacts["stratum"] == BEST)).any())


@dataclass(frozen=True)
class _Eligibility:
    suppression: SuppressionList
    suppressed: Bools
    in_cooldown: Bools
    in_control_group: Bools
    under_contract: Bools  # for the whole horizon
    lead_days: int
    deciding_too_soon: Bools
    is_key: Bools  # who must never be held back

    @property
    def eligible(self) -> Bools:
        is_barred = self.suppressed | self.in_cooldown | self.in_control_group
        return np.asarray(~(is_barred | self.under_contract | self.deciding_too_soon))


@dataclass(frozen=True)
class _Listed:
    """The chosen customers, with their rows and their figures."""

    chosen: ChosenList
    frame: pl.DataFrame
    payoffs: list[Payoffs]  # under every offer
    amounts: ListAmounts
    summary: ListSummary
    barred_worth_contacting: int
    paying_terms: list[PayingTerms]  # if nobody is worth contacting


def make_plan(forecast: Forecast, settings: PlanSettings, history: ContactHistory) -> CampaignPlan:
    request = forecast.request
    request.run.provenance.refuse_faulty_scores(forecast.risk.model, request.horizon)
    check_audiences(request.offers, _audience_frame(forecast), past=request.run.training)
    eligibility = _find_eligible(forecast, settings, history)
    response = request.run.response
    if history.ledger is not None:
        evidence = LedgerEvidence(history.ledger, forecast.customers.spells, forecast.day)
        response = response.updated(evidence, settings.measured_rates)
    effects = response.predict(
        forecast.customers.rows, forecast.risk, request.offers, request.pricing.terms
    )
    limits = Limits(
        offers=effects.offers,
        budget=request.budget,
        budget_on=request.budget_on,
        max_contacts=settings.max_contacts,
        control=_USUAL_CONTROL if settings.control == AUTO else float(settings.control),
        explore=settings.explore,
    )
    choose = partial(_choose, forecast, effects, eligibility, history.seed(settings.seed))
    if settings.control == AUTO:
        with diagnostics.capture():  # the second choice gives the warnings
            limits = replace(limits, control=_control_share(choose(limits), effects))
    listed = choose(limits)
    _warn_of_list(forecast, effects, listed, limits, history)

    rows = forecast.customers.rows
    values, share_at_cap = _list_summary.mean_values(
        request.pricing, rows, _priced_columns(forecast)
    )
    return CampaignPlan(
        contacts=_contact_list(forecast, effects, listed),
        inputs=_known_inputs(forecast, listed.frame),
        summary=_summarise(forecast, effects, eligibility, listed, limits, values),
        request=request,
        effects=effects,
        suppression=eligibility.suppression,
        share_at_cap=share_at_cap,
        extrapolated=_list_summary.extrapolated_share(request.pricing, listed.frame),
    )


def _find_eligible(
    forecast: Forecast, settings: PlanSettings, history: ContactHistory
) -> _Eligibility:
    customers = forecast.customers
    opt_outs = find_opt_outs(settings.do_not_contact, forecast.request.source, customers.ids.name)
    if customers.ids.name == ROW and settings.id is None:
        customers.check_row_numbers(has_opt_outs=opt_outs.are_given)
    suppression = read_suppression_list(
        customers.everyone,
        opt_outs.lists,
        settings.encoding,
        allow_unmatched=settings.allow_unmatched_opt_outs,
        from_columns=list(read_suppression_columns(opt_outs, customers.ids)),
    )
    barred_ids = suppression.ids.implode()
    suppressed = pl.concat(ids.is_in(barred_ids) for ids in customers.ids).to_numpy()
    in_cooldown, in_control_group = history.recently_assigned(
        customers.ids, forecast.day, settings.cooldown
    )
    is_key = find_key_accounts(settings.never_control, customers, settings.encoding)
    warn_of_keys_held_back(int((is_key & in_control_group).sum()))
    return _Eligibility(
        suppression=suppression,
        suppressed=suppressed,
        in_cooldown=in_cooldown,
        in_control_group=in_control_group,
        under_contract=forecast.request.risk.cannot_leave(customers),
        lead_days=settings.lead_days,
        deciding_too_soon=decides_too_soon(forecast, settings),
        is_key=is_key,
    )


def _audience_frame(forecast: Forecast) -> pl.DataFrame:
    names = audience_columns(forecast.request.offers)
    return forecast.customers.rows.frame(names) if names else pl.DataFrame()


def _control_share(listed: _Listed, effects: OfferEffects) -> float:
    """Hold back more of a list, the larger the doubt about its profit is beside that profit."""
    chosen = listed.chosen
    given = chosen.given(len(effects.offers), among=~chosen.holdout)
    if not given.any():
        return _USUAL_CONTROL
    low, high = effects.profit_shift(listed.frame, chosen.rows, listed.payoffs, given)
    doubt = (high - low) / (2 * Z)
    share = _CONTROL_PER_DOUBT * doubt / max(listed.summary.expected_profit, 1e-9)
    return round(min(max(share, _LEAST_CONTROL), _MOST_CONTROL), 2)


def _choose(
    forecast: Forecast, effects: OfferEffects, eligibility: _Eligibility, seed: int, limits: Limits
) -> _Listed:
    eligible = eligibility.eligible
    # This is the forecast's own risk, unless an experiment has measured who leaves.
    probability = effects.risk.probability
    tickets = reseed(hash_ids(forecast.customers.ids), seed)
    # Only a list with a control group teaches anything.
    hoped_payoffs = effects.hoped_payoffs if limits.control else None
    gains = tabulate_gains(
        probability,
        _batch_payoffs(forecast, effects),
        eligible,
        limits,
        tickets,
        hoped_payoffs,
        find_pools(limits.offers, _audience_frame(forecast)),
        eligibility.is_key,
    )
    chosen = choose_list(gains, limits)
    curve = budget_curve(gains, limits)
    barred_worth_contacting = gains.barred_worth_contacting
    del gains  # which may be gigabytes
    terms_needed = []
    if not chosen.worth_contacting and not barred_worth_contacting:
        with diagnostics.capture():  # the first pass gave the warnings
            batches = _batch_payoffs(forecast, effects)
            terms_needed = paying_terms(effects.offer_terms, probability, batches, eligible)

    # Payoffs need a customer, so for an empty list the first stands in.
    rows = chosen.rows if len(chosen.rows) else np.zeros(1, np.intp)
    frame = forecast.customers.rows.take(rows)
    payoffs = effects.payoffs(forecast.request.pricing.payoffs(frame), frame, rows)
    amounts = list_amounts(chosen, probability[chosen.rows], payoffs)
    return _Listed(
        chosen=chosen,
        frame=frame[: len(chosen.rows)],
        payoffs=payoffs,
        amounts=amounts,
        summary=_list_summary.summarise_list(chosen, amounts, curve, limits),
        barred_worth_contacting=barred_worth_contacting,
        paying_terms=terms_needed,
    )


def _priced_columns(forecast: Forecast) -> list[str]:
    """The columns that payoffs come from. The id keeps a frame's length where there are none."""
    request = forecast.request
    read = {*request.needs.numbers, *request.pricing.columns, *audience_columns(request.offers)}
    names = [
        name
        for name in forecast.customers.rows.columns
        if name in read or name.startswith(PRECOMPUTED)
    ]
    return names or [ID]


def _batch_payoffs(
    forecast: Forecast, effects: OfferEffects
) -> Iterator[tuple[slice, list[Payoffs]]]:
    """Each batch's payoffs. The warnings count all the batches, so they come last."""
    pricing = forecast.request.pricing
    negative = dict.fromkeys(pricing.value.columns, 0)
    harmed = np.zeros(len(effects.offers), int)

    def price(frame: pl.DataFrame, span: slice) -> tuple[slice, list[Payoffs]]:
        for name in negative:
            negative[name] += int((frame[name] < 0).sum())
        return span, effects.payoffs(pricing.payoffs(frame), frame, span)

    for span, payoffs in forecast.customers.rows.map_batches(price, _priced_columns(forecast)):
        harmed += [np.broadcast_to(offer.harms, len(offer.clv)).sum() for offer in payoffs]
        yield span, payoffs
    for name, count in negative.items():
        if count:
            diagnostics.emit(negative_values(name, count))
    effects.warn_of_harm(harmed.tolist())


def _warn_of_list(
    forecast: Forecast,
    effects: OfferEffects,
    listed: _Listed,
    limits: Limits,
    history: ContactHistory,
) -> None:
    chosen = listed.chosen
    _list_summary.warn_of_few_explorers(listed.summary, limits)
    if _list_summary.is_holdout_too_small(listed.summary, limits):
        effects.warn_of_small_holdout()
    ids = forecast.customers.ids
    contacted = ids.within(listed.frame).filter(~chosen.holdout)
    history.warn_of_overlaps(contacted, ids.spelling, forecast.day)
    best_contacts = chosen.given(len(effects.offers), among=~chosen.explorer & ~chosen.holdout)
    effects.warn_of_extrapolation(listed.frame, chosen.rows, best_contacts)
    doubt = effects.risk.doubt
    if doubt:  # whose advice the verdict gives, straight after its headline
        diagnostics.warn(doubt.code, doubt.message)
    for warning in forecast.request.run.provenance.warnings:
        if not diagnostics.was_emitted(warning):
            diagnostics.emit(warning.prefixed("This was found when the model was made: "))


def _summarise(
    forecast: Forecast,
    effects: OfferEffects,
    eligibility: _Eligibility,
    listed: _Listed,
    limits: Limits,
    values: list[Lifetime],
) -> PlanSummary:
    request = forecast.request
    risk = effects.risk
    amounts = listed.amounts
    profit = listed.summary.expected_profit
    spend = listed.summary.expected_spend
    contacted = ~listed.chosen.holdout
    saved = amounts.risk * amounts.accept_rate * amounts.clv * contacted
    given = listed.chosen.given(len(effects.offers), among=contacted)
    interval = (0.0, 0.0)
    value_error = 0.0
    if given.any():
        value_error = request.pricing.value.error(listed.frame, saved)
        interval = profit_interval(
            profit,
            amounts,
            contacted,
            model_error=math.hypot(risk.error or 0, value_error),
            response_shift=effects.profit_shift(
                listed.frame, listed.chosen.rows, listed.payoffs, given
            ),
        )
    return PlanSummary(
        model=risk.model,
        currency=request.currency,
        customers=len(forecast.customers.rows),
        already_churned=forecast.customers.left,
        do_not_contact=int(eligibility.suppressed.sum()),
        do_not_contact_unmatched=eligibility.suppression.unmatched,
        in_cooldown=int(eligibility.in_cooldown.sum()),
        in_control_group=int(eligibility.in_control_group.sum()),
        under_contract=int(eligibility.under_contract.sum()),
        lead_days=eligibility.lead_days,
        deciding_too_soon=int(eligibility.deciding_too_soon.sum()),
        barred_worth_contacting=listed.barred_worth_contacting,
        budget=limits.budget,
        budget_on=limits.budget_on,
        max_contacts=limits.max_contacts,
        as_of=forecast.customers.as_of,
        window=request.horizon.window,
        horizon=request.horizon.months,
        expected_churners=float(risk.probability.sum()),
        model_churners=risk.model_churners,
        curve_churners=risk.curve_churners,
        mrr_at_risk=_list_summary.mrr_at_risk(
            request.pricing, forecast.customers.rows, _priced_columns(forecast), risk.probability
        ),
        states=forecast_states(forecast, risk.probability, listed.frame.filter(contacted)),
        list_summary=listed.summary,
        expected_profit_interval=interval,
        value_error=value_error,
        profit_if_risk_lasts=_list_summary.profit_if_risk_lasts(
            profit, saved, request.pricing, listed.frame
        ),
        return_on_spend=profit / spend if spend else None,
        payback_month=_list_summary.payback_month(
            listed.summary, saved, request.pricing, listed.frame
        ),
        break_even_accept_rate=effects.break_even_accept_rate(amounts.risk, listed.payoffs, given),
        mean_clv_by_retention=values,
        measured_rates=effects.measured_rates,
        offer_terms=effects.offer_terms,
        accept_rates=effects.believed_rates,
        offer_forecasts=_list_summary.forecast_offers(
            effects, listed.frame, listed.chosen, amounts, listed.payoffs
        ),
        paying_terms=listed.paying_terms,
    )


def _contact_list(forecast: Forecast, effects: OfferEffects, listed: _Listed) -> pl.DataFrame:
    request = forecast.request
    customers = forecast.customers
    chosen = listed.chosen
    amounts = listed.amounts
    stratum = np.select(
        [chosen.explorer, chosen.is_key],
        [STRATA.index(EXPLORE), STRATA.index(KEY)],
        STRATA.index(BEST),
    )
    columns: dict[str, Any] = {
        "offer": pl.Series([offer.name for offer in effects.offers]).gather(chosen.offer),
        "churn_probability": amounts.risk,
        "clv": amounts.clv,
        "cost": amounts.cost,
        "expected_gain": chosen.gain,
        "control": chosen.holdout,
        "contact_cost": amounts.contact_cost,
        "accept_rate": amounts.accept_rate,
        "assignment_probability": propensities(stratum, chosen.holdout),
        "stratum": pl.Series(STRATA).gather(stratum),
        "date": pl.lit(forecast.day),
        "horizon": pl.lit(request.horizon.months, pl.Float64),
        "run": pl.lit(request.run.key),
        "campaign_key": pl.lit(None, pl.String),
    }
    columns |= reason_columns(forecast, listed.frame, chosen.gain, chosen.explorer)
    contacts = customers.ids.within(listed.frame).to_frame()
    contacts = contacts.with_columns(**{name: columns[name] for name in COLUMNS})
    contacts = with_campaign_key(contacts)
    # Whoever has a capacity of their own sorts the list by that column.
    groups = [offer.capacity_per for offer in effects.offers if offer.capacity_per]
    carried = dict.fromkeys([*groups, *customers.carried])
    # A column of the user's, such as the state of an address, keeps its name in place of ours.
    theirs = [customers.ids.name, *carried]
    ours = account_columns(forecast, listed.frame)
    contacts = contacts.with_columns(cells for cells in ours if not same_header(cells.name, theirs))
    return contacts.with_columns(listed.frame[name] for name in carried if name not in contacts)


def _known_inputs(forecast: Forecast, listed: pl.DataFrame) -> pl.DataFrame:
    """The columns that the run read of the listed customers, for a later ``learn``."""
    needs = forecast.request.needs
    read = {*needs.numbers, *needs.others} - {forecast.customers.ids.name, *OUTCOMES}
    if STATE in listed and listed[STATE].is_in([state.value for state in MARKED_STATES]).any():
        read |= {STATE, DECISION}
    return listed[[name for name in listed.columns if name in read]]
