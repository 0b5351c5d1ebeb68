"""What a ledger's campaigns earned, one by one and together."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

from eprofits import diagnostics
from eprofits._records import Record, Spread
from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.experiment._audit import AuditResult, audit_experiment, warn_of_uncontrolled
from eprofits.experiment._campaign_effect import CampaignEffect, estimate_effect
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._ledger_outcomes import warn_of_assumed_outcomes
from eprofits.ledger._ledger import AUDITED, DELIVERED, WITHDRAWN, Campaign, Ledger

RUNNING, OVER = "running", "over"  # a delivered campaign, before and after its horizon ends


class CampaignSummary(Record):
    campaign: int
    date: str
    ends: str
    status: str
    run: str
    contacted: int
    control: int
    expected_profit: float
    expected_spend: float
    outcomes_as_of: str | None
    missing: str | None  # what is assumed of its customers who have no outcome
    measured: CampaignEffect | None
    settings: dict[str, Any]


class CampaignList(Record):
    campaigns: list[CampaignSummary]


class PooledAudit(Record):
    together: Spread[AuditResult]
    campaigns: list[CampaignSummary]  # that are audited
    waiting: list[CampaignSummary]


class LedgerAudit(NamedTuple):
    result: PooledAudit
    notes: list[str]  # whom it leaves out


def audit_ledger(ledger: Ledger, today: datetime.date, missing: str | None) -> LedgerAudit:
    """Pool the audited campaigns. Each control stands only for their own campaign."""
    observed = Experiment.from_ledger(ledger)
    assumed = observed.apply_assumptions()
    experiment = assumed.drop_uncontrolled_strata()
    notes = warn_of_uncontrolled(len(assumed) - len(experiment))
    warn_of_assumed_outcomes(ledger, ledger.campaigns, "these results")
    assumptions = {facts.missing for facts in observed.campaigns.values() if facts.missing}
    if missing is None and len(assumptions) == 1:
        missing = assumptions.pop()
    together = audit_experiment(
        experiment,
        missing=missing,
        unmatched=observed.drop_uncontrolled_strata().without_outcome["customer"].to_list(),
        unlisted_outcomes=0,
    )
    summaries = _summaries(ledger, assumed, today)
    summaries = [summary for summary in summaries if summary.contacted + summary.control]
    pooled = PooledAudit(
        together=together,
        campaigns=[summary for summary in summaries if summary.status == AUDITED],
        waiting=[summary for summary in summaries if summary.status in (RUNNING, OVER)],
    )
    return LedgerAudit(pooled, notes)


def list_campaigns(ledger: Ledger, today: datetime.date) -> CampaignList:
    experiment = Experiment.from_ledger(ledger).apply_assumptions()
    return CampaignList(_summaries(ledger, experiment, today))


def _summaries(
    ledger: Ledger, experiment: Experiment, today: datetime.date
) -> list[CampaignSummary]:
    summaries = []
    for campaign in ledger.listed:
        status = ledger.state(campaign)
        if status == DELIVERED:
            status = OVER if campaign.ends <= today else RUNNING
        audit = ledger.latest(campaign, AUDITED)
        audited = experiment.filter(campaign=campaign.campaign).drop_uncontrolled_strata()
        summary = CampaignSummary(
            campaign=campaign.campaign,
            date=str(campaign.date),
            ends=str(campaign.ends),
            status=status,
            run=campaign.run,
            contacted=campaign.forecast["contacted"],
            control=campaign.forecast["control"],
            expected_profit=campaign.forecast["expected_profit"],
            expected_spend=campaign.forecast["expected_spend"],
            outcomes_as_of=str(audit.as_of) if audit else None,
            missing=ledger.missing(campaign),
            measured=estimate_effect(audited) if len(audited) else None,
            settings=campaign.settings,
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
