"""A ledger's campaigns with their outcomes, one by one and together."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import polars as pl

from eprofits._inputs import InputError, counted, listing
from eprofits._records import Record, Spread
from eprofits.campaign._audit import Findings, findings, outcomes_of, settled, unmatched
from eprofits.campaign._columns import DELIVERY
from eprofits.campaign._joining import Unmatched
from eprofits.campaign._later import Later
from eprofits.campaign._ledger import AUDITED, WITHDRAWN, Campaign, Ledger
from eprofits.campaign._measuring import Measured, bounded, comparable, pooled, with_delivery
from eprofits.history._recipe import Recipe
from eprofits.io._sources import Cells
from eprofits.settings._campaigns import AuditSettings, LearnSettings

RUNNING, OVER = "running", "over"
_OUTCOME = ["place", "churned", *DELIVERY]


class Entry(Record):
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
    measured: Measured | None
    settings: dict[str, Any]


class Entries(Record):
    campaigns: list[Entry]


class Pooled(Record):
    together: Spread[Findings]
    campaigns: list[Entry]  # that are audited
    waiting: list[Entry]


def entries(ledger: Ledger, today: datetime.date) -> list[Entry]:
    audited, found = ledger.audited().partition_by("campaign", as_dict=True), []
    for each in ledger.listed:
        rows, audit = audited.get((each.campaign,)), ledger.latest(each, AUDITED)
        status = AUDITED if audit else OVER if each.ends <= today else RUNNING
        totals = "contacted", "control", "expected_profit", "expected_spend"
        entry = Entry(
            campaign=each.campaign,
            date=str(each.date),
            ends=str(each.ends),
            status=WITHDRAWN if ledger.latest(each, WITHDRAWN) else status,
            run=each.run,
            **{name: each.forecast[name] for name in totals},
            outcomes_as_of=str(audit.as_of) if audit else None,
            measured=None if rows is None else bounded(comparable(rows)[0]),
            settings=each.settings,
        )
        found.append(entry)
    return found


def withdrawn(ledger: Ledger, number: int, warn: Callable[..., None]) -> Ledger:
    campaign = ledger.numbered(number)
    if ledger.latest(campaign, WITHDRAWN):
        warn(f"Campaign {number} was withdrawn already.")
        return ledger
    if ledger.latest(campaign, AUDITED):
        warn(f"Campaign {number} had been audited. Its outcomes no longer count in any result.")
    return ledger.noted(campaign, WITHDRAWN)


def later_of(
    ledger: Ledger, cells: Cells, settings: AuditSettings | LearnSettings, warn: Callable[..., None]
) -> Later:
    """The table is read as the run of the latest campaign read its own."""
    latest = next(reversed(ledger.campaigns), None)
    recipe = latest and latest.origin["recipe"] and Recipe.from_json(latest.origin["recipe"])
    return Later.of(cells, settings, latest.id_column if latest else "", recipe or None, warn)


def due(ledger: Ledger, later: Later) -> list[Campaign]:
    """The campaigns that listed anyone, and whose horizon the table reaches."""
    return [each for each in ledger.campaigns if each.size and later.reaches(each.ends)]


def new_outcomes(
    ledger: Ledger, later: Later, settings: AuditSettings, warn: Callable[..., None]
) -> Iterator[tuple[Campaign, pl.DataFrame]]:
    """The outcomes by place of each campaign for which the table says something new."""
    chosen, failures = _asked(ledger, later, settings.campaign), list[InputError]()
    for each in chosen:
        name, said = f"campaign {each.campaign}", list[str]()
        try:
            rows, read = outcomes_of(
                ledger.contacts(each), later, settings, lambda *texts, to=said: to.extend(texts)
            )
        except Unmatched as error:
            failures.append(error)
            continue
        rows = with_delivery(rows).with_columns(place=pl.int_range(pl.len(), dtype=pl.Int64))
        known, before = rows["churned"].count(), ledger.audited([each])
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
        warn(*said, *later.doubts(name, each.date, each.ends))
        rows = settled(rows, read.outcome.name, settings.missing, _of(name, warn))[_OUTCOME]
        if not rows.equals(before[_OUTCOME]):
            yield each, rows
    if failures and len(failures) == len(chosen):
        raise failures[-1]
    if failures:
        warn(f"Passed over {counted(len(failures), 'campaign')} that the outcomes do not cover.")


def _of(name: str, warn: Callable[..., None]) -> Callable[..., None]:
    return lambda *texts: warn(*(f"In {name}: {each}" for each in texts))


def _asked(ledger: Ledger, later: Later, number: int | None) -> Sequence[Campaign]:
    if number is not None:
        campaign = ledger.numbered(number)
        if campaign not in ledger.campaigns:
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
    ledger: Ledger, today: datetime.date, missing: str | None, warn: Callable[..., None]
) -> tuple[Pooled, list[str]]:
    rows, scope = comparable(pooled(ledger.audited()))
    warn(*scope)
    found = findings(rows, warn, missing=missing, unmatched=unmatched(rows), unlisted_outcomes=0)
    every = [each for each in entries(ledger, today) if each.contacted + each.control]
    waiting = [each for each in every if each.status in (RUNNING, OVER)]
    return Pooled(found, [each for each in every if each.status == AUDITED], waiting), scope


def currency_of(ledger: Ledger, warn: Callable[..., None]) -> str | None:
    """That of the latest campaign which names one."""
    named = [sign for each in ledger.campaigns if (sign := each.forecast.get("currency"))]
    if len(set(named)) > 1:
        warn(
            f"The ledger's campaigns name different currencies: {listing(dict.fromkeys(named))}. "
            "Their amounts are added up as they are, so the totals are wrong unless these mean "
            "the same currency. Keep a ledger for each currency."
        )
    return next(reversed(named), None)
