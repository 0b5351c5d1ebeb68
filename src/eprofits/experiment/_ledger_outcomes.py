"""Which campaigns of a ledger a table of outcomes is for, and storing what it says of them."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.experiment._audit import check_missing_outcomes, require_timely_absence
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._outcome_checks import protect_stored_outcomes
from eprofits.experiment._outcome_period import (
    LATE,
    LATE_ABSENCE,
    absent_too_late,
    is_late,
    too_late,
)
from eprofits.experiment._outcome_rows import UNMATCHED
from eprofits.experiment._outcomes import NO_SNAPSHOT, OutcomeTable
from eprofits.ledger._exports import export_as_text
from eprofits.ledger._ledger import AUDITED, WITHDRAWN, Campaign, Ledger

# How a sentence says each assumption about the customers who have no outcome.
ASSUMED = {"churned": "left", "stayed": "stayed", "random": "are missing purely by chance"}
_STORED = ["place", "churned", "reached", "accepted", "actual_cost"]
# The codes that say that a table is not for one campaign, although it may be for another.
_OF_OTHER_CUSTOMERS = (UNMATCHED, "outcomes-cover-few")
_OF_ANOTHER_TIME = (LATE, LATE_ABSENCE, NO_SNAPSHOT)


@dataclass(frozen=True)
class _NewAudit:
    campaign: Campaign
    as_of: datetime.date | None
    outcomes: pl.DataFrame
    missing: str | None


def ended_campaigns(ledger: Ledger, outcomes: OutcomeTable) -> list[Campaign]:
    """The campaigns that listed anyone, and whose horizon the table reaches."""
    return [
        campaign
        for campaign in ledger.campaigns
        if campaign.size and outcomes.reaches(campaign.ends)
    ]


def match_campaigns(
    ledger: Ledger,
    campaigns: Sequence[Campaign],
    match: Callable[[Campaign], Experiment],
    may_lack_customers: bool = False,
) -> dict[int, Experiment]:
    """By number, those of the campaigns for which ``match`` finds outcomes.

    A table that is for none is refused, unless the ledger has outcomes already and the table is
    only too late, or ``may_lack_customers``.
    """
    matched = {}
    failures = {}
    for campaign in campaigns:
        try:
            with diagnostics.capture() as warnings:  # until it is known that the table is used
                matched[campaign.campaign] = match(campaign)
        except InputError as error:
            if error.code not in (*_OF_OTHER_CUSTOMERS, *_OF_ANOTHER_TIME):
                raise
            failures[campaign.campaign] = error
        else:
            diagnostics.emit(*warnings)
    if failures and not matched:
        latest = failures[max(failures)]
        is_wrong_table = latest.code in _OF_OTHER_CUSTOMERS and not may_lack_customers
        if is_wrong_table or not _has_audits(ledger):
            raise latest
    for number, failure in failures.items():
        diagnostics.warn(
            "campaigns-passed-over",
            f"These outcomes were not used for campaign {number}. {failure.diagnostic.message}",
            hint=failure.diagnostic.hints,
        )
    return matched


def timely_experiment(ledger: Ledger, outcomes: OutcomeTable, campaign: Campaign) -> Experiment:
    """The outcomes of a campaign that nothing but the table's day ties to it."""
    if outcomes.overshoots(campaign.period):
        raise too_late(_name(campaign), campaign.period, outcomes.day)
    experiment = Experiment.from_new_outcomes(ledger, campaign, outcomes)
    if ledger.latest(campaign, AUDITED) is None:  # else the stored outcomes fill the gaps
        require_timely_absence(
            experiment, outcomes.missing, _name(campaign), campaign.period, outcomes.day
        )
    return experiment


def stored_experiment(ledger: Ledger, campaign: Campaign, missing: str | None) -> Experiment:
    """As it was audited, but with any other assumption about those who have no outcome."""
    experiment = Experiment.from_ledger(ledger, [campaign])
    audit = ledger.latest(campaign, AUDITED)
    if missing is None or audit is None or audit.as_of is None:
        return experiment
    require_timely_absence(experiment, missing, _name(campaign), campaign.period, audit.as_of)
    return experiment.assume(missing)


def _has_audits(ledger: Ledger) -> bool:
    return any(ledger.latest(campaign, AUDITED) for campaign in ledger.campaigns)


def record_audits(
    ledger: Ledger, outcomes: OutcomeTable | None, named: int | None, missing: str | None
) -> Ledger:
    """Store any new outcomes, and apart from them what is assumed of customers who have none.

    ``named`` is the number of the one campaign that both are for, if the user gave it.
    """
    matched = {} if outcomes is None else _new_outcomes(ledger, outcomes, named)
    audits = []
    for campaign in ledger.standing:  # a pending one has outcomes only if it was named
        assumed = missing if named in (None, campaign.campaign) else None
        audit = None
        if outcomes is not None and campaign.campaign in matched:
            new = matched[campaign.campaign]
            stored = Experiment.from_ledger(ledger, [campaign])
            protect_stored_outcomes(_name(campaign), stored.rows, new.rows, outcomes)
            audit = _new_audit(ledger, campaign, assumed, new, outcomes.day)
        elif assumed and ledger.latest(campaign, AUDITED):
            audit = _new_audit(ledger, campaign, assumed)
        if audit is not None:
            audits.append(audit)
    if audits:
        export = None if outcomes is None else export_as_text(outcomes.export)
        with ledger.database.writing():
            for audit in audits:
                ledger = ledger.append_event(
                    audit.campaign,
                    AUDITED,
                    as_of=audit.as_of,
                    outcomes=audit.outcomes,
                    missing=audit.missing,
                    export=export if audit is audits[-1] else None,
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
    is_unchanged = experiment.rows[_STORED].equals(stored.rows[_STORED])
    if day is None:
        day = stored_day
    elif stored_day and (is_unchanged or _was_absent_before(experiment, stored, missing)):
        day = min(day, stored_day)  # these outcomes were known by the earlier day
    if is_unchanged and day == stored_day and missing == ledger.missing(campaign):
        return None
    if day is not None:
        require_timely_absence(experiment, missing, _name(campaign), campaign.period, day)
    return _NewAudit(campaign, as_of=day, outcomes=experiment.rows[_STORED], missing=missing)


def _was_absent_before(experiment: Experiment, stored: Experiment, missing: str | None) -> bool:
    """Whether all who count as churners for their absence were absent from the stored audit too."""
    absent = experiment.without_outcome["place"]
    return missing == "churned" and absent.is_in(stored.without_outcome["place"].implode()).all()


def _new_outcomes(
    ledger: Ledger, outcomes: OutcomeTable, named: int | None
) -> dict[int, Experiment]:
    """By number, each campaign that the table is used for."""
    if named is not None:
        matched = {}
        for campaign in _named_campaign(ledger, outcomes, named):
            new = Experiment.from_new_outcomes(ledger, campaign, outcomes)
            matched[named] = _with_stored(ledger, campaign, outcomes, new)
        return matched
    campaigns = _open_campaigns(ledger, outcomes)
    if not campaigns and _has_audits(ledger):
        diagnostics.warn(
            "outcomes-unused",
            "These outcomes were used for no campaign, because each one that had ended by "
            f"{outcomes.day} has {'later' if outcomes.departures else 'its'} outcomes already. The "
            "result comes from those stored outcomes.",
            hint="To correct a campaign with this file, name it in `campaign=`.",
        )
    # A whole export has been checked for lost customers, and any such loss was accepted.
    was_checked = outcomes.export is not None
    only_repeats = outcomes.departures is not None and all(
        ledger.latest(campaign, AUDITED) for campaign in campaigns
    )
    return match_campaigns(
        ledger,
        campaigns,
        partial(_unnamed_experiment, ledger, outcomes),
        may_lack_customers=was_checked or only_repeats,
    )


def _unnamed_experiment(ledger: Ledger, outcomes: OutcomeTable, campaign: Campaign) -> Experiment:
    experiment = timely_experiment(ledger, outcomes, campaign)
    covered = experiment.rows["churned"].count()
    if covered < len(experiment) / 2 and outcomes.missing not in ("churned", "stayed"):
        raise InputError(
            f"The outcomes cover only {covered:,} of the {len(experiment):,} customers of "
            f"{_name(campaign)}.",
            code="outcomes-cover-few",
            hint="If they are its outcomes all the same, name it with `campaign=`.",
        )
    return _with_stored(ledger, campaign, outcomes, experiment)


def _with_stored(
    ledger: Ledger, campaign: Campaign, outcomes: OutcomeTable, new: Experiment
) -> Experiment:
    """An export with dates may have dropped those who left long ago, whom the ledger remembers."""
    if outcomes.departures is None:
        return new
    stored = Experiment.from_ledger(ledger, [campaign]).rows
    told = new.rows[_STORED]
    return replace(new, rows=new.rows.update(stored[_STORED], on="place").update(told, on="place"))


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
    for campaign in campaigns:  # a ledger of an earlier release may hold what is now refused
        audit = ledger.latest(campaign, AUDITED)
        day = audit.as_of if audit and audit.missing == "churned" else None
        if day and is_late(campaign.period, day):
            lateness = absent_too_late(_name(campaign), campaign.period, day)
            diagnostics.emit(lateness.diagnostic)


def _name(campaign: Campaign) -> str:
    return f"campaign {campaign.campaign}"
