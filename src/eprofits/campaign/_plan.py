"""From a run and today's customers to a list, and what to expect of it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._money import Money
from eprofits._records import Record, Spread
from eprofits.campaign._allocation import Choice, Listing, ListSummary, cautions
from eprofits.campaign._contact_history import ContactHistory, MeasuredRate, with_rates
from eprofits.campaign._forecast import Forecast
from eprofits.campaign._offering import Offering
from eprofits.campaign._payback import break_even_accept_rate, payback_month
from eprofits.campaign._profit_forecast import (
    if_risk_lasts,
    mean_values,
    profit_interval,
    share_beyond,
    value_doubts,
)
from eprofits.campaign._responding import untried
from eprofits.campaign._suppression_list import SuppressionList, barred
from eprofits.data._headers import same_header
from eprofits.data.history._schema import OUTCOMES
from eprofits.economics._limits import Limits
from eprofits.evaluation._sensitivity import Lifetime
from eprofits.experiment._cross_fitting import LEARNT
from eprofits.ledger._contact_list import COLUMNS
from eprofits.response._uplift import UpliftModel
from eprofits.risk._scoring import REASONS, Scoring
from eprofits.run._run import ValidationSummary

FROM_THE_RUN = "This was found when the model was made: "


class PlanSummary(Record):
    model: str
    currency: str | None
    customers: int
    already_churned: int
    do_not_contact: int
    do_not_contact_unmatched: int
    in_cooldown: int
    in_control_group: int
    budget: float | None
    budget_on: str
    max_contacts: int | None
    as_of: str | None
    window: float | None
    horizon: float | None
    expected_churners: float
    model_churners: float
    curve_churners: float | None
    summary: Spread[ListSummary]
    expected_profit_interval: tuple[float, float] | None
    profit_if_risk_lasts: float | None
    return_on_spend: float | None
    payback_month: int | None
    break_even_accept_rate: float | None
    mean_clv_by_retention: list[Lifetime]
    measured_rates: list[MeasuredRate]


@dataclass(frozen=True)
class CampaignPlan:
    contacts: pl.DataFrame
    inputs: pl.DataFrame  # what the run knew of each listed customer
    outlook: PlanSummary
    offering: Offering
    share_at_cap: float | None
    barring: SuppressionList
    doubt: str | None
    extrapolated: float | None  # the share of the listed value past a history's follow-up
    responder: UpliftModel | None


def make_plan(today: Forecast, past: ContactHistory) -> CampaignPlan:
    run, settings, active = today.run, today.settings, today.active
    rows, ids, responder, forecaster = active.rows, active.ids, run.responder, run.forecaster
    barring = barred(active.everyone, settings.do_not_contact, settings.encoding)
    allowed = ~pl.concat(each.is_in(barring.ids.implode()) for each in ids).to_numpy()
    cooling, controlled = past.resting(ids, today.day, settings.cooldown)
    rates = [] if responder else past.rates(today.offering)
    offering = with_rates(today.offering, rates) if settings.measured_rates else today.offering
    value, score = offering.pricing.valuation, offering.score

    caps = settings.budget, settings.budget_on, settings.max_contacts
    limits = Limits(offering.offers, *caps, settings.control, settings.explore)
    batches, free = offering.priced(rows, today.outcomes), allowed & ~cooling & ~controlled
    listing = Listing.of(today.probability, batches, free, limits, past.seed(settings.seed))
    # Payoffs need a customer, so for an empty list the first stands in.
    some = listing.rows if len(listing.rows) else np.zeros(1, np.intp)
    payoffs = offering.payoffs(listed := rows.take(some), today.outcomes, some)
    listed, risk = listed[: len(listing.rows)], today.probability[listing.rows]
    choice = replace(listing.described(risk, payoffs, limits), rows=np.arange(len(listed)))
    diagnostics.uncoded(
        *cautions(choice.summary, limits, bool(responder and responder.outcome)),
        *value_doubts(value, listed, choice.columns["clv"]),
        *past.overlaps(ids.within(listed), today.day),
    )
    diagnostics.uncoded(*untried(responder, listed, offering.offers, choice) if responder else ())
    doubt = responder.doubt if responder else _doubt(run.judged, score or run.winner, today.money)
    diagnostics.uncoded(*filter(None, [doubt]))
    for text in run.judged.warnings:
        earlier = diagnostics.Diagnostic("from-run", text)
        if not diagnostics.was_emitted(earlier):
            diagnostics.emit(earlier.prefixed(FROM_THE_RUN))

    interval = extrapolated = None
    if forecaster and run.model and not responder:
        interval = profit_interval(choice, payoffs, forecaster.error(active.sample))
    if (followed := offering.pricing.value.extrapolated_after()) is not None and len(listed):
        extrapolated = share_beyond(followed, offering.pricing, listed)
    needed = None if responder else break_even_accept_rate(choice, risk, payoffs)
    spend, lasting = choice.summary.expected_spend, not (responder and responder.outcome)
    values, capped = mean_values(offering.pricing, rows, offering.columns(rows))
    outlook = PlanSummary(
        model=LEARNT if responder else score or run.winner,
        currency=today.money.currency,
        customers=len(rows),
        already_churned=active.left,
        do_not_contact=int((~allowed).sum()),
        do_not_contact_unmatched=barring.unmatched,
        in_cooldown=int(cooling.sum()),
        in_control_group=int(controlled.sum()),
        budget=limits.budget,
        budget_on=limits.budget_on,
        max_contacts=limits.max_contacts,
        as_of=active.as_of,
        window=value.window,
        horizon=today.horizon,
        expected_churners=float(today.probability.sum()),
        model_churners=today.by_model,
        curve_churners=today.by_curve,
        summary=choice.summary,
        expected_profit_interval=interval,
        profit_if_risk_lasts=if_risk_lasts(choice, value, listed),
        return_on_spend=choice.summary.expected_profit / spend if spend else None,
        payback_month=payback_month(choice, offering.pricing, listed) if lasting else None,
        break_even_accept_rate=needed,
        mean_clv_by_retention=values,
        measured_rates=rates,
    )
    known = [*(run.model.features.names if run.model else ()), *offering.numbers, *offering.others]
    inputs = listed[[n for n in rows.columns if n in known and n not in (ids.name, *OUTCOMES)]]
    contacts = _contacts(today, choice, listed)
    return CampaignPlan(
        contacts, inputs, outlook, offering, capped, barring, doubt, extrapolated, responder
    )


def _contacts(today: Forecast, choice: Choice, listed: pl.DataFrame) -> pl.DataFrame:
    run, active, source = today.run, today.active, today.settings.customers
    columns = choice.columns | {f"reason_{n + 1}": pl.lit(None, pl.String) for n in range(REASONS)}
    if run.model and len(listed):
        scoring = Scoring.of(run, run.model, listed, source)
        columns |= scoring.reasons(active.sample, run.learnt, source)
    columns |= {
        "offer": pl.Series([each.name for each in today.offering.offers]).gather(choice.offers),
        "date": pl.lit(today.day),
        "horizon": pl.lit(today.horizon, pl.Float64),
        "run": pl.lit(run.key),
    }
    ids, carried = active.ids.within(listed), (listed[name] for name in active.carried)
    return ids.to_frame().with_columns(**{n: columns[n] for n in COLUMNS}).with_columns(*carried)


def _doubt(judged: ValidationSummary, name: str, money: Money) -> str | None:
    """What the run found against the probabilities that the forecast takes at face value."""
    if not (known := same_header(name, judged.profits)):
        return (
            f"The run never judged {name!r}, so nothing shows that its probabilities are right, "
            "and this forecast depends on them. Run evaluate on them first."
        )
    if known[0] in judged.sure:
        return None
    said = (
        f"When {name!r} was tested, it did not clearly earn more than you could without a model, "
        "by contacting everyone, nobody, or those whom a simple rule picks."
    )
    if not judged.sure:
        said += " Nor did any other model."
    if (profit := judged.profits[known[0]]) < 0:
        said += f" Contacting the customers that it chose lost {money(-profit)}."
    return f"{said} Do not count on this forecast."
