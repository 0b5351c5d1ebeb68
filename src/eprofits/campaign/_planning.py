"""From a run and today's customers to a list, and what to expect of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eprofits._inputs import Bools, InputError, as_probabilities, counted
from eprofits._records import Record, Spread
from eprofits.campaign._active import read_active
from eprofits.campaign._choice import Limits, Summary, cautions, choose
from eprofits.campaign._forecast import REASONS, Scoring, curve_churners, horizon_doubts, shifted
from eprofits.campaign._ids import COLUMNS, barred
from eprofits.campaign._offering import Offering
from eprofits.settings._commands import PlanSettings
from eprofits.study.judging._what_if import Lifetime, lifetimes
from eprofits.study.storage._saved_run import Run


class Outlook(Record):
    model: str
    customers: int
    already_churned: int
    do_not_contact: int
    budget: float | None
    budget_on: str
    max_contacts: int | None
    horizon: float | None
    model_churners: float
    curve_churners: float | None
    summary: Spread[Summary]
    mean_clv_by_retention: list[Lifetime]


@dataclass(frozen=True)
class Planned:
    contacts: pl.DataFrame
    outlook: Outlook
    offering: Offering
    share_at_cap: float | None


def planned(
    run: Run, settings: PlanSettings, say: Callable[..., None], warn: Callable[..., None]
) -> Planned:
    run = run if settings.score is None else replace(run, model=None)
    offering, horizon = Offering.of(run, settings, warn), settings.horizon
    value = offering.pricing.valuation
    if horizon is not None and value.learnt is None:
        raise InputError("`horizon=` needs a retention curve, and this run has no tenure column.")
    active = read_active(run, offering.numbers, offering.others, settings, warn)
    frame, ids = active.frame, active.ids
    say(f"Read {counted(len(frame), 'active customer')}.")
    if active.left:
        say(f"Left out {active.left:,} who have churned already. {active.label}")
    allowed = _allowed(ids, settings, say, warn)

    scoring = run.model and Scoring.of(run, run.model, active, settings.customers)
    score = offering.score
    given = scoring.probability() if scoring else frame[str(score)]
    probability = as_probabilities(f"Score {score or run.winner!r}", given)
    by_model, by_curve = float(probability.sum()), curve_churners(value, frame, horizon or 12)
    if horizon is not None:
        warn(*horizon_doubts(value, active, horizon))
        probability = shifted(probability, by_curve or 0.0)
    caps = settings.budget, settings.budget_on, settings.max_contacts
    limits = Limits(offering.offers, *caps, settings.control)
    choice = choose(probability, offering.payoffs(frame, warn), allowed, limits, settings.seed)
    warn(*cautions(choice.summary))
    if not run.sure and score in (None, run.winner):
        warn(f"In its run, {run.winner!r} did not surely beat the simple baselines.")

    columns = choice.columns | {f"reason_{n + 1}": pl.lit(None, pl.String) for n in range(REASONS)}
    columns |= scoring.reasons(choice.rows, run.learnt) if scoring else {}
    columns["offer"] = pl.Series([each.name for each in limits.offers]).gather(choice.offers)
    contacts = ids.gather(choice.rows).to_frame().with_columns(**{n: columns[n] for n in COLUMNS})
    read = score or run.winner, len(frame), active.left, int((~allowed).sum())
    values = lifetimes(offering.pricing, frame)
    outlook = Outlook(*read, *caps, horizon, by_model, by_curve, choice.summary, values)
    return Planned(contacts, outlook, offering, value.share_at_cap(frame))


def _allowed(
    ids: pl.Series, settings: PlanSettings, say: Callable[..., None], warn: Callable[..., None]
) -> Bools:
    if settings.do_not_contact is None:
        return np.ones(len(ids), np.bool_)
    marks, entries = barred(ids, settings.do_not_contact, settings.encoding)
    say(f"Left out {marks.sum():,} of the {entries:,} on the do-not-contact list.")
    if entries and not marks.any():
        warn(f"No id on the do-not-contact list is in {ids.name!r}. Check that they match.")
    return ~marks.to_numpy()
