"""What a ledger's campaigns did to each contacted customer's risk.

Training, the monitor and the plan's checks all allow for it, so that risk stays the risk if left
alone. It comes from the same posterior as a plan's rates.
"""

import datetime
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Floats, blocks
from eprofits._cached import command_cache
from eprofits._text import counted, listing
from eprofits.campaign._evidence import LedgerEvidence
from eprofits.data._calendar import date_of, day_of
from eprofits.data._contact_effects import ContactEffects
from eprofits.data._customers import LabelledCustomers
from eprofits.data._spells import Spells
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._time_units import DAYS_PER_MONTH
from eprofits.experiment._postponement import Postponement
from eprofits.ledger._ledger import Ledger
from eprofits.response._belief import PRIOR_RATE, RateBelief, Z
from eprofits.response._learnt import LearntOffers
from eprofits.response._offer_response import Followed

_RATES = (-2.0, 0.9)  # beyond which those who left would say too little of those who did not
_RISKS = (1e-6, 0.9)
_MOST_POSTPONED = 0.75  # of those who leave soon after a horizon
_ENOUGH_TO_MATCH = 10  # contacted customers, of whom an export should have some
_NEGLIGIBLE = 0.05  # the share of all leavers that offers may have kept or driven away


class _Estimate(NamedTuple):
    effects: ContactEffects
    warnings: list[Diagnostic]


def estimate_contact_effects(ledger: Ledger | None, spells: Spells | None) -> ContactEffects:
    """``spells`` show who has left. Without them, only the ledger's audits do."""
    if ledger is None or not any(past.forecast["contacted"] for past in ledger.campaigns):
        return ContactEffects()
    # An update's monitor, training and plan all ask, of the same ledger and the same export.
    known = command_cache(_Estimate)
    key = ledger.revision, None if spells is None else spells.checksum
    if key not in known:
        with diagnostics.capture() as warnings:
            known[key] = _Estimate(_estimate_effects(ledger, spells), warnings)
    estimate: _Estimate = known[key]
    diagnostics.emit(*estimate.warnings)
    return estimate.effects


def _estimate_effects(ledger: Ledger, spells: Spells | None) -> ContactEffects:
    evidence = LedgerEvidence(ledger, spells)
    offers = evidence.offers
    listed = evidence.listed(offers)
    fits = _learn_rates(evidence.followed(offers), listed, len(offers), ledger)

    periods = pl.DataFrame(
        [
            (past.campaign, day_of(past.date) + 1, day_of(past.ends), float(past.horizon))
            for past in ledger.campaigns
        ],
        schema=["campaign", "first_day", "last_day", "horizon"],
        orient="row",
    )
    rows = listed.rows.join(periods, "campaign", maintain_order="left")

    parts = []
    for arm, offer in enumerate(offers):
        is_given = (rows["arm"] == arm) & ~rows["control"]
        if not is_given.any():
            continue
        contacts = _with_effects(rows.filter(is_given), listed.inputs.filter(is_given), fits, arm)
        parts.append(contacts)
        postponement = evidence.postponement(offer)
        if spells is not None and postponement is not None and postponement.postpones:
            parts.append(_after_the_horizon(contacts, postponement, spells))
    return ContactEffects.concat(parts)


def _learn_rates(
    followed: Followed, listed: Followed, offers: int, ledger: Ledger
) -> list[LearntOffers]:
    """Each offer starts from what its first campaign believed. Of the fits, the lower rate counts.

    A campaign without a control group counts at the believed rate, unless too many left for that.
    Its forecast may thus refute a wild guess, which would multiply the risk, but never add to one.
    """
    beliefs = []
    for arm in range(offers):
        first = listed.rows.filter(arm=arm).filter(pl.col("campaign") == pl.col("campaign").min())
        rate = first.select(pl.col("accept_rate").mean().fill_null(PRIOR_RATE)).item()
        beliefs.append(RateBelief(rate))
    if followed.rows.is_empty():  # the beliefs then stand
        followed = Followed(
            listed.rows.clear().with_columns(left=False, share=0.0, is_controlled=True),
            listed.inputs.clear(),
        )
    usable = set(followed.inputs.columns) - {campaign.id_column for campaign in ledger.campaigns}
    fits = [LearntOffers.fit(followed, beliefs, usable)]
    if not followed.rows["is_controlled"].all():
        against_forecast = replace(followed, rows=followed.rows.with_columns(is_controlled=True))
        fits.append(LearntOffers.fit(against_forecast, beliefs, usable))
    return fits


def _with_effects(
    contacts: pl.DataFrame, inputs: pl.DataFrame, fits: list[LearntOffers], arm: int
) -> pl.DataFrame:
    """Add each customer's "rate" within the horizon, and the columns of ``ContactEffects``."""
    risk = contacts["churn_probability"].to_numpy().clip(*_RISKS)
    months_ago = contacts["months_ago"].to_numpy()
    rate = np.ones(len(risk))
    doubt = np.zeros(len(risk))
    for learnt, block in product(fits, blocks(len(risk))):
        traits = learnt.read_traits(inputs[block], risk[block])
        draws = learnt.posterior.rates(arm, traits, months_ago[block]).clip(*_RATES)
        rate[block] = np.minimum(rate[block], draws.mean(axis=1))
        doubt[block] = np.maximum(doubt[block], draws.std(axis=1))
    horizon = contacts["horizon"].to_numpy()
    hazard = _monthly(risk, horizon)
    with_offer = _monthly((risk * (1 - rate)).clip(None, 0.99), horizon)
    return contacts.with_columns(
        id="customer", rate=rate, hazard=hazard, ratio=with_offer / hazard, doubt=doubt
    )


def _monthly(risk: Floats, months: Floats) -> Floats:
    return np.asarray(1 - (1 - risk) ** (1 / months))


def _after_the_horizon(
    contacts: pl.DataFrame, postponement: Postponement, spells: Spells
) -> pl.DataFrame:
    """Those who only put off leaving count within the horizon, and must not count again later."""
    days = round(postponement.delay_months * DAYS_PER_MONTH)
    gone = pl.lit(spells.follow(contacts["id"], contacts["first_day"] - 1)["gone"])
    horizon_end = pl.col("last_day")
    saved = (gone <= horizon_end) * pl.col("rate") / (1 - pl.col("rate"))
    share_over = ((spells.known_until - horizon_end) / days).clip(0, 1)
    saved_so_far, leavers = contacts.select(
        saved=(saved * share_over).sum(),
        leavers=gone.is_between(horizon_end + 1, horizon_end + days).sum(),
    ).row(0)
    postponed = postponement.postponed_share.estimate * max(saved_so_far, 0) / max(leavers, 1)
    ratio = 1 / (1 - min(postponed, _MOST_POSTPONED))
    return contacts.with_columns(
        first_day=horizon_end + 1, last_day=horizon_end + days, ratio=ratio, doubt=(ratio - 1) / 2
    )


def effects_for_training(ledger: Ledger, spells: Spells) -> ContactEffects:
    """Refuse a ledger of other customers, and warn where the effects are mostly guesses."""
    begun = [past for past in ledger.campaigns if day_of(past.date) < spells.known_until]
    contacted = ledger.assignments(begun).filter(~pl.col("control"))["customer"]
    last_day = pl.repeat(spells.known_until, len(contacted), dtype=pl.Int32, eager=True)
    if len(contacted) >= _ENOUGH_TO_MATCH and not spells.follow(contacted, last_day)["has"].any():
        raise InputError(
            f"None of the customers whom the ledger's campaigns contacted, such as "
            f"{listing(contacted[-2:])}, is in this export, whose ids are like "
            f"{listing(spells.rows['id'][:2])}. Those whom offers kept would look safe.",
            code="ids-changed",
            hint="Export the ids as they were written before, or name their column with `id=`.",
        )
    if len(contacted) and not any(past.forecast["control"] for past in begun):
        diagnostics.warn(
            "contacts-without-control",
            f"The ledger's campaigns made {counted(len(contacted), 'contact')} and had no control "
            "group, so how many customers they kept is mostly what the plans assumed. The churn "
            "probabilities are too high if the offers keep fewer, and too low if they keep more.",
            hint="Let the next plans hold back a control group.",
        )
    return estimate_contact_effects(ledger, spells)


def refuse_contacted_table(customers: LabelledCustomers, ledger: Ledger) -> None:
    """A label does not say when a customer left, and so not whether an offer was acting then."""
    if "id" not in customers.roles:
        raise InputError(
            "A ledger knows customers by their ids, and these have none.",
            code="ledger-needs-id",
            hint="Add one to the export, and name it with `id=`.",
        )
    effects = estimate_contact_effects(ledger, spells=None)
    contacts = effects.on(customers.frame[customers.roles["id"]]).rows
    if not customers.y[contacts["place"].to_numpy()].any():  # it is older than the campaigns
        return
    months = (pl.col("last_day") - pl.col("first_day") + 1) / DAYS_PER_MONTH
    most_changed = (pl.col("ratio") - 1).abs() + Z * pl.col("doubt")
    changed = contacts.select((pl.col("hazard") * months * most_changed).sum()).item()
    if changed > _NEGLIGIBLE * customers.churners:
        raise InputError(
            f"The ledger's campaigns contacted {contacts['place'].n_unique():,} of this table's "
            f"customers, and may have changed the label of up to {changed:,.0f} of them, beside "
            f"{counted(customers.churners, 'churner')}. A model would not learn who leaves if left "
            "alone. That can be put right only with the dates on which customers left.",
            code="labels-changed-by-offers",
            hint=(
                "Train on a dated history, such as subscriptions with their start and end.",
                "Or keep the run that learnt from the time before the campaigns.",
            ),
        )


def refuse_biased_run(
    effects: ContactEffects, spells: Spells, trained_on: datetime.date, days: int
) -> None:
    """For a run that learnt without the ledger, whose level is that of its last so many days."""
    last_day = day_of(trained_on)
    ratio = effects.leavers_ratio(spells, last_day, days)
    if abs(ratio - 1) > 2 * _NEGLIGIBLE:
        raise InputError(
            f"This run learnt from data up to {date_of(last_day)} without the ledger, although its "
            f"campaigns had changed who left by then. So it expects about {1 / ratio:.0%} of the "
            "leavers that there would be if customers were left alone.",
            code="run-ignores-contacts",
            hint=(
                "Run compare again, with the same `ledger=`.",
                "To go on with this run all the same, pass `accept_changes=`.",
            ),
        )
