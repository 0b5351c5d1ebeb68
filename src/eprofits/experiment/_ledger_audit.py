"""What a ledger's campaigns earned, one by one and together."""

import datetime
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Floats
from eprofits._records import Record, Spread, plain
from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.experiment._audit import AuditResult, LeftOut, audit_result, follow_up
from eprofits.experiment._campaign_effect import CampaignEffect, Measurement, estimate_effect
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._follow_up import FollowedCampaign
from eprofits.experiment._ledger_outcomes import warn_of_assumed_outcomes
from eprofits.experiment._outcomes import OutcomeTable
from eprofits.experiment._postponement import (
    Postponement,
    estimate_postponement,
    lasting_shares,
    stored_postponements,
)
from eprofits.ledger._ledger import AUDITED, DELIVERED, FOLLOWED, WITHDRAWN, Campaign, Ledger

RUNNING, OVER = "running", "over"  # a delivered campaign, before and after its horizon ends


class CampaignSummary(Record):
    campaign: int
    """[number] Its number in the ledger."""
    date: str
    """[date] The day of its export."""
    ends: str
    """[date] The end of its horizon."""
    status: str
    """One of running, over, audited, withdrawn and pending."""
    run: str
    """The key of the run that it was planned from."""
    contacted: int
    """[customers] How many its plan contacted."""
    control: int
    """[customers] How many its plan held back."""
    expected_profit: float
    """[money] What its plan expected to earn."""
    expected_spend: float
    """[money] What its plan expected to spend."""
    outcomes_as_of: str | None
    """[date] The day of the outcomes that audited it."""
    missing: str | None
    """What is assumed of its customers who have no outcome."""
    measured: CampaignEffect | None
    """What an audit measured of this campaign alone."""
    settings: dict[str, Any]
    """The options that decided its list."""

    @classmethod
    def as_planned(cls, campaign: Campaign) -> Self:
        """On the day when it began."""
        return cls(
            campaign=campaign.campaign,
            date=str(campaign.date),
            ends=str(campaign.ends),
            status=RUNNING,
            run=campaign.run,
            contacted=campaign.forecast["contacted"],
            control=campaign.forecast["control"],
            expected_profit=campaign.forecast["expected_profit"],
            expected_spend=campaign.forecast["expected_spend"],
            outcomes_as_of=None,
            missing=None,
            measured=None,
            settings=campaign.settings,
        )


class CampaignList(Record):
    campaigns: list[CampaignSummary]
    """The ledger's campaigns."""


class PooledAudit(Record):
    together: Spread[AuditResult]
    campaigns: list[CampaignSummary]
    """With a ledger, the campaigns that are audited and pooled here."""
    waiting: list[CampaignSummary]
    """With a ledger, those that still await their outcomes."""


class LedgerAudit(NamedTuple):
    result: PooledAudit
    notes: list[str]  # whom it leaves out


def follow_past_horizons(
    ledger: Ledger, outcomes: OutcomeTable
) -> tuple[Ledger, list[Postponement]]:
    """Find which offers postpone leaving, and store that for commands that read no export.

    What is stored stands for an offer that these outcomes cannot follow, or if they are older.
    """
    stored = stored_postponements(ledger)
    last = ledger.latest_follow_up
    if outcomes.departures is None or (last and last.as_of and outcomes.day < last.as_of):
        return ledger, stored
    rows = Experiment.from_ledger(ledger).apply_assumptions().drop_uncontrolled_strata().rows
    periods = {campaign.campaign: campaign.period for campaign in ledger.campaigns}
    postponements = estimate_postponement(rows, periods, outcomes.departures.spells)
    followed = {entry.offer for entry in postponements}
    postponements += [entry for entry in stored if entry.offer not in followed]
    postponing = [entry for entry in postponements if entry.postpones]
    if postponing != stored and ledger.campaigns:
        findings = json.dumps(plain(postponing))
        ledger = ledger.append_event(
            ledger.campaigns[-1], FOLLOWED, as_of=outcomes.day, findings=findings
        )
    return ledger, postponements


def audit_ledger(
    ledger: Ledger,
    today: datetime.date,
    missing: str | None,
    postponement: list[Postponement],
    outcomes: OutcomeTable | None,
    margin: float | None,
) -> LedgerAudit:
    """Add up the audited campaigns. ``margin`` is in place of those that they were planned with."""
    observed = Experiment.from_ledger(ledger)
    assumed = observed.apply_assumptions()
    experiment = assumed.drop_uncontrolled_strata()
    left_out = LeftOut.between(assumed, experiment)
    notes = left_out.explain()
    warn_of_assumed_outcomes(ledger, ledger.campaigns, "these results")
    assumptions = {facts.missing for facts in observed.campaigns.values() if facts.missing}
    if missing is None and len(assumptions) == 1:
        missing = assumptions.pop()
    measurement = Measurement(experiment, lasting_shares(postponement))
    summaries = _summaries(ledger, assumed, measurement, today)
    followed = {}
    for campaign, summary in zip(ledger.listed, summaries, strict=True):
        if summary.measured is not None:
            rate = _planned_margin(ledger, campaign) if margin is None else margin
            followed[campaign.campaign] = FollowedCampaign(campaign.period, summary.measured, rate)
    together = audit_result(
        measurement,
        postponement=postponement,
        follow_up=follow_up(measurement, followed, outcomes),
        missing=missing,
        unmatched=observed.drop_uncontrolled_strata().without_outcome["customer"].to_list(),
        unlisted_outcomes=0,
        key_accounts=left_out.key_accounts,
    )
    summaries = [summary for summary in summaries if summary.contacted + summary.control]
    pooled = PooledAudit(
        together=together,
        campaigns=[summary for summary in summaries if summary.status == AUDITED],
        waiting=[summary for summary in summaries if summary.status in (RUNNING, OVER)],
    )
    return LedgerAudit(pooled, notes)


def _planned_margin(ledger: Ledger, campaign: Campaign) -> float | Floats | None:
    """Earlier releases recorded it only if the plan changed that of its run."""
    margin = campaign.origin.get("margin", campaign.settings["economics"].get("margin"))
    if not isinstance(margin, str):
        return None if margin is None else float(margin)
    inputs = ledger.inputs(campaign)
    return inputs[margin].cast(pl.Float64, strict=False).to_numpy() if margin in inputs else None


def list_campaigns(ledger: Ledger, today: datetime.date) -> CampaignList:
    experiment = Experiment.from_ledger(ledger).apply_assumptions()
    shares = lasting_shares(stored_postponements(ledger))
    measurement = Measurement(experiment.drop_uncontrolled_strata(), shares)
    return CampaignList(_summaries(ledger, experiment, measurement, today))


def _summaries(
    ledger: Ledger, experiment: Experiment, measurement: Measurement, today: datetime.date
) -> list[CampaignSummary]:
    """``experiment`` also has the campaigns without a control group, which are only described."""
    summaries = []
    for campaign in ledger.listed:
        status = ledger.state(campaign)
        if status == DELIVERED:
            status = OVER if campaign.ends <= today else RUNNING
        audit = ledger.latest(campaign, AUDITED)
        audited = experiment.filter(campaign=campaign.campaign)
        measured = None
        if audited.rows["control"].any():
            measured = measurement.effect(pl.col("campaign") == campaign.campaign)
        elif len(audited):
            measured = estimate_effect(audited)
        summary = replace(
            CampaignSummary.as_planned(campaign),
            status=status,
            outcomes_as_of=str(audit.as_of) if audit else None,
            missing=ledger.missing(campaign),
            measured=measured,
        )
        summaries.append(summary)
    return summaries


def withdraw_campaign(ledger: Ledger, number: int) -> Ledger:
    campaign = ledger.numbered(number)
    if ledger.latest(campaign, WITHDRAWN):
        diagnostics.warn("already-withdrawn", f"Campaign {number} was withdrawn already.")
        return ledger
    if ledger.latest(campaign, AUDITED):
        diagnostics.warn(
            "audited-campaign-withdrawn",
            f"Campaign {number} had been audited. Its outcomes no longer count in any result.",
        )
    return ledger.append_event(campaign, WITHDRAWN)


def ledger_currency(ledger: Ledger) -> str | None:
    """The one that its campaigns name. Where they name several, no symbol fits every amount."""
    currencies = set(_currencies(ledger.campaigns))
    return currencies.pop() if len(currencies) == 1 else None


def require_one_currency(campaigns: Sequence[Campaign]) -> None:
    """Before their amounts are added up."""
    currencies = dict.fromkeys(_currencies(campaigns))
    if len(currencies) > 1:
        raise InputError(
            f"The ledger's campaigns name different currencies, {listing(currencies)}, so their "
            "amounts cannot be added up.",
            code="several-currencies",
            hint=(
                "If these are names for one currency, give it in `currency=`.",
                "Otherwise, keep a ledger for each currency, and audit these lists one by one.",
            ),
        )


def _currencies(campaigns: Sequence[Campaign]) -> list[str]:
    currencies = [campaign.forecast.get("currency") for campaign in campaigns]
    return [currency for currency in currencies if currency]
