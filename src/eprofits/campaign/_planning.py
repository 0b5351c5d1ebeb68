"""From a run and today's customers to a list, and what to expect of it."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from eprofits._inputs import Floats, InputError, as_probabilities, counted
from eprofits._records import Record, Spread
from eprofits.campaign._active import read_active
from eprofits.campaign._barring import Barring, barred
from eprofits.campaign._choice import Summary, cautions, choose
from eprofits.campaign._columns import COLUMNS
from eprofits.campaign._forecast import (
    REASONS,
    Scoring,
    curve_churners,
    horizon_doubts,
    if_risk_lasts,
    profit_interval,
    share_beyond,
    value_doubts,
)
from eprofits.campaign._offering import Offering
from eprofits.campaign._responding import outcomes_of, over_its_period, untried
from eprofits.campaign._spelling import Active
from eprofits.experiment._scoring import LEARNT
from eprofits.io._dates import as_date
from eprofits.models._calibration import shifted
from eprofits.settings._campaigns import PlanSettings
from eprofits.study.judging._what_if import Lifetime, lifetimes
from eprofits.study.storage._saved_run import Judged, Run
from eprofits.study.training._responder import Responder, with_risk
from eprofits.tables._roles import same_header
from eprofits.tables._tenure import ORDERS
from eprofits.value._limits import Limits


class Outlook(Record):
    model: str
    customers: int
    already_churned: int
    do_not_contact: int
    do_not_contact_unmatched: int
    budget: float | None
    budget_on: str
    max_contacts: int | None
    as_of: str | None
    window: float | None
    horizon: float | None
    expected_churners: float
    model_churners: float
    curve_churners: float | None
    summary: Spread[Summary]
    expected_profit_interval: tuple[float, float] | None
    profit_if_risk_lasts: float | None
    mean_clv_by_retention: list[Lifetime]


@dataclass(frozen=True)
class Planned:
    contacts: pl.DataFrame
    outlook: Outlook
    offering: Offering
    share_at_cap: float | None
    barring: Barring
    doubt: str | None
    extrapolated: float | None  # the share of the listed value past a history's follow-up
    responder: Responder | None


def planned(
    run: Run, settings: PlanSettings, say: Callable[..., None], warn: Callable[..., None]
) -> Planned:
    run = run if settings.score is None else replace(run, model=None)
    settings, responder = over_its_period(run, settings), run.responder
    offering = Offering.of(run, settings, warn)
    value = offering.pricing.valuation
    period = value.period
    window, horizon = (period.window, period.horizon) if period else (None, settings.horizon)
    if horizon is not None and not period and value.learnt is None:
        raise InputError(
            "`horizon=` needs a retention curve, and this run has no tenure column. If the label "
            "covers a known period, pass `window=` too."
        )
    active = read_active(run, offering.numbers, offering.others, settings, warn)
    frame, ids = value.remembering(active.frame), active.ids
    if responder and responder.worth:
        frame = responder.worth.added(frame, value.margin)
    active = replace(active, frame=frame)
    say(f"Read {counted(len(frame), 'active customer')}.")
    if active.left:
        say(f"Left out {active.left:,} who have churned already. {active.label}")
    barring = barred(active.everyone, settings.do_not_contact, settings.encoding, warn)
    allowed = ~ids.is_in(barring.ids.implode()).to_numpy()

    scoring = Scoring.of(run, run.model, active, settings.customers) if run.model else None
    score, forecaster, outcomes = offering.score, run.forecaster, None
    by_curve = curve_churners(value, frame, horizon or 12)
    if scoring or score:
        probability, by_model = _risk(run, scoring, offering, active, horizon, by_curve, warn)
        frame = with_risk(frame, probability) if responder else frame
    if responder:
        outcomes = outcomes_of(responder, frame, offering.offers)
        probability, by_model = outcomes.risk, float(outcomes.risk.sum())
    caps = settings.budget, settings.budget_on, settings.max_contacts
    limits = Limits(offering.offers, *caps, settings.control, settings.explore)
    payoffs = offering.payoffs(frame, outcomes, warn)
    choice = choose(probability, payoffs, allowed, limits, settings.seed)
    warn(
        *cautions(choice.summary, limits, bool(responder and responder.outcome)),
        *value_doubts(value, frame[choice.rows], choice.columns["clv"]),
    )
    warn(*untried(responder, frame, offering.offers, choice) if responder else ())
    doubt = responder.doubt if responder else _doubt(run.judged, score or run.winner)
    warn(*filter(None, [doubt]), *(f"From the run: {each}" for each in run.judged.warnings))

    columns = choice.columns | {f"reason_{n + 1}": pl.lit(None, pl.String) for n in range(REASONS)}
    columns |= scoring.reasons(choice.rows, run.learnt) if scoring else {}
    columns["offer"] = pl.Series([each.name for each in limits.offers]).gather(choice.offers)
    day = active.as_of or settings.as_of or datetime.date.today()
    columns["date"] = pl.lit(
        as_date("as_of", day, ORDERS.get(settings.date_order or run.dates.date_order))
    )
    columns |= {"horizon": pl.lit(horizon, pl.Float64), "run": pl.lit(run.key)}
    contacts = ids.gather(choice.rows).to_frame().with_columns(**{n: columns[n] for n in COLUMNS})
    read = (
        LEARNT if responder else score or run.winner,
        len(frame),
        active.left,
        int((~allowed).sum()),
        barring.unmatched,
    )
    values = lifetimes(offering.pricing, frame)
    churners = float(probability.sum()), by_model, by_curve
    interval = extrapolated = None
    if forecaster and scoring and not responder:
        interval = profit_interval(choice, payoffs, forecaster.error(frame))
    if forecaster and value.own and len(choice.rows):
        followed = forecaster.curves.model.follow_up_
        extrapolated = share_beyond(followed, offering.pricing, frame[choice.rows])
    lasting = if_risk_lasts(choice, value, frame[choice.rows])
    when = active.as_of, window, horizon
    outlook = Outlook(*read, *caps, *when, *churners, choice.summary, interval, lasting, values)
    capped = value.share_at_cap(frame)
    return Planned(contacts, outlook, offering, capped, barring, doubt, extrapolated, responder)


def _risk(
    run: Run,
    scoring: Scoring | None,
    offering: Offering,
    active: Active,
    horizon: float | None,
    by_curve: float | None,
    warn: Callable[..., None],
) -> tuple[Floats, float]:
    """Each customer's chance of leaving within the horizon, and the model's own sum of them."""
    value, frame, score = offering.pricing.valuation, active.frame, offering.score
    given = scoring.probability() if scoring else offering.scores(frame)
    probability = as_probabilities(f"Score {score or run.winner!r}", given)
    if forecaster := run.forecaster:
        probability = forecaster.probability(probability, frame) if scoring else probability
        warn(*forecaster.doubts(probability, active.recent))
    by_model = float(probability.sum())
    if value.period:
        return value.period.over_horizon(probability), by_model
    if horizon is not None:
        warn(*horizon_doubts(value, active, horizon))
        return shifted(probability, by_curve or 0.0), by_model
    return probability, by_model


def _doubt(judged: Judged, name: str) -> str | None:
    """What the run found against the probabilities that the forecast takes at face value."""
    if not (known := same_header(name, judged.profits)):
        return (
            f"The run never judged {name!r}, and this forecast takes its probabilities at face "
            "value. Run evaluate on them first."
        )
    if known[0] in judged.sure:
        return None
    said = f"In its run, {name!r} did not surely beat the simple baselines."
    if not judged.sure:
        said += " No model beats the simple baselines there."
    if (profit := judged.profits[known[0]]) < 0:
        said += f" Contacting the customers that it chose lost {-profit:,.0f}."
    return f"{said} Do not count on this forecast."
