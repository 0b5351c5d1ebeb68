"""Which campaigns of a ledger a table of outcomes is for, and storing what it says of them."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.experiment._audit import check_missing_outcomes
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._outcomes import UNMATCHED, OutcomeTable, warn_of_late_absence
from eprofits.io._tables import RawTable
from eprofits.ledger._contact_list import Period
from eprofits.ledger._ledger import AUDITED, WITHDRAWN, Campaign, Ledger
from eprofits.run._format import read_history_schema
from eprofits.settings._campaigns import AuditSettings, LearnSettings

# How a sentence says each assumption about the customers who have no outcome.
ASSUMED = {"churned": "left", "stayed": "stayed", "random": "are missing purely by chance"}
_STORED = ["place", "churned", "reached", "accepted", "actual_cost"]


@dataclass(frozen=True)
class _NewAudit:
    campaign: Campaign
    as_of: datetime.date | None
    outcomes: pl.DataFrame
    missing: str | None


def read_outcomes(
    ledger: Ledger, cells: RawTable, settings: AuditSettings | LearnSettings
) -> OutcomeTable:
    """The table is read as the run of the latest campaign read its own."""
    if not ledger.campaigns:
        return OutcomeTable.read(cells, settings, list_id="", schema=None)
    latest = ledger.campaigns[-1]
    stored_schema = latest.origin["recipe"]
    schema = read_history_schema(stored_schema) if stored_schema else None
    return OutcomeTable.read(cells, settings, list_id=latest.id_column, schema=schema)


def ended_campaigns(ledger: Ledger, outcomes: OutcomeTable) -> list[Campaign]:
    """The campaigns that listed anyone, and whose horizon the table reaches."""
    return [
        campaign
        for campaign in ledger.campaigns
        if campaign.size and outcomes.reaches(campaign.ends)
    ]


def warn_of_late_label(campaign: Campaign, outcomes: OutcomeTable) -> None:
    outcomes.warn_of_late_label(_name(campaign), _period(campaign))


def record_audits(
    ledger: Ledger, outcomes: OutcomeTable | None, named: int | None, missing: str | None
) -> Ledger:
    """Store any new outcomes, and apart from them what is assumed of customers who have none.

    ``named`` is the number of the one campaign that both are for, if the user gave it.
    """
    matched = {} if outcomes is None else _match_campaigns(ledger, outcomes, named, missing)
    audits = []
    for campaign in ledger.standing:  # a pending one has outcomes only if it was named
        assumed = missing if named in (None, campaign.campaign) else None
        audit = None
        if outcomes is not None and campaign.campaign in matched:
            audit = _new_audit(ledger, campaign, assumed, matched[campaign.campaign], outcomes.day)
        elif assumed and ledger.latest(campaign, AUDITED):
            audit = _new_audit(ledger, campaign, assumed)
        if audit is not None:
            audits.append(audit)
    if audits:
        with ledger.database.writing():
            for audit in audits:
                ledger = ledger.append_event(
                    audit.campaign,
                    AUDITED,
                    as_of=audit.as_of,
                    outcomes=audit.outcomes,
                    missing=audit.missing,
                )
    return ledger


def _new_audit(
    ledger: Ledger,
    campaign: Campaign,
    assumed: str | None,
    new: Experiment | None = None,
    day: datetime.date | None = None,
) -> _NewAudit | None:
    """None if it would say what is stored. ``new`` has any outcomes that came, as of ``day``."""
    stored = Experiment.from_ledger(ledger, [campaign])
    experiment = stored if new is None else new
    missing = assumed or ledger.missing(campaign)
    context = f"In {_name(campaign)}: "

    def in_campaign(error: Diagnostic) -> Diagnostic:
        if new is None:
            error = error.with_hint(
                "To assume it of another campaign alone, name that one in `campaign=`."
            )
        return error.prefixed(context)

    with diagnostics.revising_errors(in_campaign), diagnostics.capture() as warnings:
        check_missing_outcomes(experiment.assume(missing))
    if not missing:  # what is assumed is said later, for all campaigns together
        diagnostics.emit(*(warning.prefixed(context) for warning in warnings))
    if experiment.without_outcome.is_empty():
        missing = None

    last_audit = ledger.latest(campaign, AUDITED)
    stored_day = last_audit.as_of if last_audit else None
    day = day or stored_day
    if experiment.rows[_STORED].equals(stored.rows[_STORED]):
        if day and stored_day:  # the same outcomes were known by the earlier day
            day = min(day, stored_day)
        if day == stored_day and missing == ledger.missing(campaign):
            return None
    return _NewAudit(campaign, as_of=day, outcomes=experiment.rows[_STORED], missing=missing)


def _match_campaigns(
    ledger: Ledger, outcomes: OutcomeTable, named: int | None, missing: str | None
) -> dict[int, Experiment]:
    """By number, each campaign that the table is used for."""
    if named is None:
        campaigns = _open_campaigns(ledger, outcomes)
    else:
        campaigns = _named_campaign(ledger, outcomes, named)
    if not campaigns and any(ledger.latest(campaign, AUDITED) for campaign in ledger.campaigns):
        diagnostics.warn(
            "outcomes-unused",
            "These outcomes were used for no campaign, because each one that had ended by "
            f"{outcomes.day} has {'later' if outcomes.departures else 'its'} outcomes already. The "
            "result comes from those stored outcomes.",
            hint="To correct a campaign with this file, name it in `campaign=`.",
        )
    may_cover_few = named is not None or missing in ("churned", "stayed")
    matched = {}
    failures = []
    for campaign in campaigns:
        try:
            matched[campaign.campaign] = _match_campaign(ledger, campaign, outcomes, may_cover_few)
        except InputError as error:
            if error.code not in (UNMATCHED, "outcomes-cover-few"):
                raise
            failures.append(error)
    if failures and not matched:
        raise failures[-1]
    if failures:
        diagnostics.warn(
            "campaigns-passed-over",
            f"Passed over {counted(len(failures), 'campaign')} that the outcomes do not cover.",
        )
    return matched


def _match_campaign(
    ledger: Ledger, campaign: Campaign, outcomes: OutcomeTable, may_cover_few: bool
) -> Experiment:
    with diagnostics.capture() as warnings:  # until it is known that the table is used
        experiment = Experiment.from_new_outcomes(ledger, campaign, outcomes)
    rows = experiment.rows
    covered = rows["churned"].count()
    if covered < len(rows) / 2 and not may_cover_few:
        raise InputError(
            f"The outcomes cover only {covered:,} of the {len(rows):,} customers of "
            f"{_name(campaign)}.",
            code="outcomes-cover-few",
            hint="If they are its outcomes all the same, name it with `campaign=`.",
        )
    if outcomes.departures is not None:  # an export may have dropped those who left long ago
        stored = Experiment.from_ledger(ledger, [campaign]).rows
        rows = rows.update(stored[_STORED], on="place").update(rows["place", "churned"], on="place")
    diagnostics.emit(*warnings)
    warn_of_late_label(campaign, outcomes)
    return replace(experiment, rows=rows)


def _named_campaign(ledger: Ledger, outcomes: OutcomeTable, number: int) -> list[Campaign]:
    """That one alone, unless it listed nobody."""
    campaign = ledger.numbered(number)
    if ledger.state(campaign) == WITHDRAWN:
        raise InputError(
            f"Campaign {number} was withdrawn, so it has no outcomes.", code="withdrawn-campaign"
        )
    if not outcomes.reaches(campaign.ends):
        raise InputError(
            f"The horizon of campaign {number} ends on {campaign.ends}, but these outcomes are as "
            f"of {outcomes.day}.",
            code="campaign-still-running",
            hint="If they are later, set `as_of=` to their day.",
        )
    return [campaign] if campaign.size else []


def _open_campaigns(ledger: Ledger, outcomes: OutcomeTable) -> list[Campaign]:
    """Those that have ended, and for which the table may say something new."""
    open_campaigns = []
    audited_that_day = []
    for campaign in ended_campaigns(ledger, outcomes):
        audit = ledger.latest(campaign, AUDITED)
        if audit is None:
            open_campaigns.append(campaign)
        elif outcomes.departures is not None:
            if audit.as_of is not None and audit.as_of <= outcomes.day:
                open_campaigns.append(campaign)
        elif audit.as_of == outcomes.day:
            audited_that_day.append(campaign)
    # Next month's label would count later departures too. The same day's is a correction.
    return open_campaigns or audited_that_day[-1:]


def warn_of_assumed_outcomes(ledger: Ledger, campaigns: Sequence[Campaign], results: str) -> None:
    """What audits assumed in place of outcomes, which whoever uses their ``results`` must know."""
    for missing, meaning in ASSUMED.items():
        affected = [campaign for campaign in campaigns if ledger.missing(campaign) == missing]
        if not affected:
            continue
        lost = Experiment.from_ledger(ledger, affected).without_outcome
        noun = "campaigns" if len(affected) > 1 else "campaign"
        numbers = listing(campaign.campaign for campaign in affected)
        diagnostics.warn(
            "assumed-outcomes",
            f"No outcome was found for {counted(len(lost), 'listed customer')} of {noun} {numbers} "
            f"({lost['control'].sum():,} of them in a control group). It is assumed that they "
            f"{meaning}, and if that is wrong, so are {results}.",
            hint=(
                "An audit of the ledger with their real outcomes replaces the assumption.",
                "To assume something else, set `missing=`.",
            ),
        )
    for campaign in campaigns:
        audit = ledger.latest(campaign, AUDITED)
        if audit and audit.as_of and audit.missing == "churned":
            warn_of_late_absence(_name(campaign), _period(campaign), audit.as_of)


def _name(campaign: Campaign) -> str:
    return f"campaign {campaign.campaign}"


def _period(campaign: Campaign) -> Period:
    return Period(start=campaign.date, end=campaign.ends)
