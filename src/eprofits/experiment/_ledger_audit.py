"""A ledger's campaigns with their outcomes, one by one and together."""

import datetime
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._records import Record, Spread
from eprofits._text import counted, listing
from eprofits.diagnostics import InputError
from eprofits.experiment._audit import (
    AuditResult,
    findings,
    impute_outcomes,
    outcomes_of,
    unmatched,
)
from eprofits.experiment._campaign_effect import (
    CampaignEffect,
    comparable,
    estimate_with_bounds,
    pooled,
    with_delivery,
)
from eprofits.experiment._matching import Unmatched
from eprofits.experiment._outcomes import OutcomeTable, absence_doubts
from eprofits.io._source import RawTable
from eprofits.ledger._contact_list import DELIVERY
from eprofits.ledger._ledger import AUDITED, DELIVERED, WITHDRAWN, Campaign, Ledger
from eprofits.run._format import read_history_schema
from eprofits.settings._campaigns import AuditSettings, LearnSettings

RUNNING, OVER = "running", "over"
ASSUMED = {"churned": "left", "stayed": "stayed", "random": "are missing purely by chance"}
_OUTCOME = ["place", "churned", *DELIVERY]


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


def entries(ledger: Ledger, today: datetime.date) -> list[CampaignSummary]:
    audited, found = ledger.audited().partition_by("campaign", as_dict=True), []
    for each in ledger.listed:
        rows, audit = audited.get((each.campaign,)), ledger.latest(each, AUDITED)
        status = ledger.state(each)
        if status == DELIVERED:
            status = OVER if each.ends <= today else RUNNING
        totals = "contacted", "control", "expected_profit", "expected_spend"
        entry = CampaignSummary(
            campaign=each.campaign,
            date=str(each.date),
            ends=str(each.ends),
            status=status,
            run=each.run,
            **{name: each.forecast[name] for name in totals},
            outcomes_as_of=str(audit.as_of) if audit else None,
            missing=ledger.missing(each),
            measured=None if rows is None else estimate_with_bounds(comparable(rows)[0]),
            settings=each.settings,
        )
        found.append(entry)
    return found


def withdrawn(ledger: Ledger, number: int) -> Ledger:
    campaign = ledger.numbered(number)
    if ledger.latest(campaign, WITHDRAWN):
        diagnostics.uncoded(f"Campaign {number} was withdrawn already.")
        return ledger
    if ledger.latest(campaign, AUDITED):
        diagnostics.uncoded(
            f"Campaign {number} had been audited. Its outcomes no longer count in any result."
        )
    return ledger.append_event(campaign, WITHDRAWN)


def later_of(
    ledger: Ledger, cells: RawTable, settings: AuditSettings | LearnSettings
) -> OutcomeTable:
    """The table is read as the run of the latest campaign read its own."""
    latest = next(reversed(ledger.campaigns), None)
    recipe = latest and latest.origin["recipe"] and read_history_schema(latest.origin["recipe"])
    return OutcomeTable.of(cells, settings, latest.id_column if latest else "", recipe or None)


def due(ledger: Ledger, later: OutcomeTable) -> list[Campaign]:
    """The campaigns that listed anyone, and whose horizon the table reaches."""
    return [each for each in ledger.campaigns if each.size and later.reaches(each.ends)]


def with_audits(ledger: Ledger, later: OutcomeTable | None, settings: AuditSettings) -> Ledger:
    """Store any new outcomes, and apart from them what is assumed of customers who have none."""
    told = dict(_outcomes(ledger, later, settings)) if later else {}
    news: list[tuple[Campaign, datetime.date | None, pl.DataFrame, str | None]] = []
    for each in ledger.standing:  # a pending one has outcomes only if it was named
        audit, name = ledger.latest(each, AUDITED), f"campaign {each.campaign}"
        asked = settings.missing if settings.campaign in (None, each.campaign) else None
        if each.campaign not in told and not (audit and asked):
            continue
        before, missing = ledger.observed([each]), asked or ledger.missing(each)
        rows, label = told.get(each.campaign, (before, "churned"))
        try:
            # What is assumed is said later, for all campaigns together.
            with diagnostics.capture() as notes:
                impute_outcomes(rows, label, missing)
        except InputError as error:
            other = " To assume it of another campaign alone, name that one in `campaign=`."
            raise InputError(f"In {name}: {error}{other * (rows is before)}") from None
        if not missing:
            diagnostics.emit(*(note.prefixed(f"In {name}: ") for note in notes))
        missing = missing if rows["churned"].has_nulls() else None
        changed = not rows[_OUTCOME].equals(before[_OUTCOME])
        stored = audit.as_of if audit else None
        day = later.day if later and each.campaign in told else stored
        if not changed and day and stored:  # the same outcomes were known by the earlier day
            day = min(day, stored)
        if changed or (day, missing) != (stored, ledger.missing(each)):
            news.append((each, day, rows[_OUTCOME], missing))
    if news:
        with ledger.database.writing():
            for each, day, rows, missing in news:
                ledger = ledger.append_event(each, AUDITED, day, rows, missing)
    return ledger


def _outcomes(
    ledger: Ledger, later: OutcomeTable, settings: AuditSettings
) -> Iterator[tuple[int, tuple[pl.DataFrame, str]]]:
    """For each campaign that the table is used for, its outcomes by place and their label."""
    chosen, failures = _asked(ledger, later, settings.campaign), list[InputError]()
    if not chosen and any(ledger.latest(each, AUDITED) for each in ledger.campaigns):
        diagnostics.uncoded(
            f"These outcomes were used for no campaign, because each one that had ended by "
            f"{later.day} has {'later' if later.history else 'its'} outcomes already. The result "
            "comes from those stored outcomes. To correct a campaign with this file, name it in "
            "`campaign=`."
        )
    for each in chosen:
        name = f"campaign {each.campaign}"
        try:
            with diagnostics.capture() as notes:
                rows, read = outcomes_of(ledger.contacts(each), later, settings)
        except Unmatched as error:
            failures.append(error)
            continue
        rows = with_delivery(rows).with_columns(place=pl.int_range(pl.len(), dtype=pl.Int64))
        known, before = rows["churned"].count(), ledger.observed([each])
        implied = settings.campaign or settings.missing in ("churned", "stayed")
        if known < len(rows) / 2 and not implied:
            failures.append(
                InputError(
                    f"The outcomes cover only {known:,} of the {len(rows):,} customers of {name}. "
                    "If they are its outcomes all the same, name it with `campaign=`."
                )
            )
            continue
        if later.history and len(before):  # an export may have dropped those who left long ago
            rows = rows.update(before[_OUTCOME], "place").update(rows["place", "churned"], "place")
        diagnostics.emit(*notes)
        diagnostics.uncoded(*later.doubts(name, each.date, each.ends))
        yield each.campaign, (rows, read.outcome.name)
    if failures and len(failures) == len(chosen):
        raise failures[-1]
    if failures:
        diagnostics.uncoded(
            f"Passed over {counted(len(failures), 'campaign')} that the outcomes do not cover."
        )


def assumptions(ledger: Ledger, campaigns: Sequence[Campaign], results: str) -> Iterator[str]:
    """What audits assumed in place of outcomes, which whoever uses their ``results`` must know."""
    for missing, meaning in ASSUMED.items():
        if own := [each for each in campaigns if ledger.missing(each) == missing]:
            lost = ledger.observed(own).filter(pl.col("churned").is_null())
            which = f"campaign{'s' * (len(own) > 1)} {listing(each.campaign for each in own)}"
            yield (
                f"No outcome was found for {counted(len(lost), 'listed customer')} of {which} "
                f"({lost['control'].sum():,} of them in a control group). It is assumed that they "
                f"{meaning}, and if that is wrong, so are {results}. An audit of the ledger with "
                "their real outcomes replaces the assumption. To assume something else, set "
                "`missing=`."
            )
    for each in campaigns:
        if (audit := ledger.latest(each, AUDITED)) and audit.as_of and audit.missing == "churned":
            yield from absence_doubts(
                f"campaign {each.campaign}", each.date, each.ends, audit.as_of
            )


def _asked(ledger: Ledger, later: OutcomeTable, number: int | None) -> Sequence[Campaign]:
    if number is not None:
        campaign = ledger.numbered(number)
        if ledger.state(campaign) == WITHDRAWN:
            raise InputError(f"Campaign {number} was withdrawn, so it has no outcomes.")
        if not later.reaches(campaign.ends):
            raise InputError(
                f"The horizon of campaign {number} ends on {campaign.ends}, but these outcomes are "
                f"as of {later.day}. If they are later, set `as_of=` to their day."
            )
        return [campaign] * bool(campaign.size)

    def is_open(each: Campaign) -> bool:
        # Next month's label would count later departures too. The same day's is a correction.
        audit = ledger.latest(each, AUDITED)
        return audit is None or (bool(later.history) and str(audit.as_of) <= str(later.day))

    found = [*filter(is_open, due(ledger, later))]
    if not found and not later.history:
        found = [
            e
            for e in due(ledger, later)
            if (a := ledger.latest(e, AUDITED)) and a.as_of == later.day
        ][-1:]
    return found


def together(
    ledger: Ledger, today: datetime.date, missing: str | None
) -> tuple[PooledAudit, list[str]]:
    rows, scope = comparable(pooled(ledger.audited()))
    diagnostics.uncoded(*scope, *assumptions(ledger, ledger.campaigns, "these results"))
    lost = unmatched(comparable(pooled(ledger.observed()))[0])
    if len(stored := {*filter(None, map(ledger.missing, ledger.campaigns))}) == 1:
        missing = missing or stored.pop()
    found = findings(rows, missing=missing, unmatched=lost, unlisted_outcomes=0)
    every = [each for each in entries(ledger, today) if each.contacted + each.control]
    waiting = [each for each in every if each.status in (RUNNING, OVER)]
    return PooledAudit(found, [each for each in every if each.status == AUDITED], waiting), scope


def currency_of(ledger: Ledger) -> str | None:
    """That of the latest campaign which names one."""
    named = [sign for each in ledger.campaigns if (sign := each.forecast.get("currency"))]
    if len(set(named)) > 1:
        diagnostics.uncoded(
            f"The ledger's campaigns name different currencies: {listing(dict.fromkeys(named))}. "
            "Their amounts are added up as they are, so the totals are wrong unless these mean "
            "the same currency. Keep a ledger for each currency."
        )
    return next(reversed(named), None)
