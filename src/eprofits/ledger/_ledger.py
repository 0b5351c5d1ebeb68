"""The record of campaigns, which alone says what became of each.

A campaign's state follows from its events::

    pending --> delivered --> audited
       |
       +------> abandoned          and any but an abandoned one can be withdrawn

A plan commits its campaign as pending, puts the list in place, and then marks it delivered. So a
campaign that stays pending is one whose plan was killed, and its list may or may not have gone
out. It counts in no audit, and its customers rest, until the same plan finishes it, it is
withdrawn, or an audit names it.
"""

import datetime
import io
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from eprofits import diagnostics
from eprofits._text import listing
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import COLUMNS, Period
from eprofits.ledger._format import LedgerTables, damaged, unreadable_settings

# The states. Each but the first is also the stored kind of the event that leads to it.
PENDING = "pending"
DELIVERED = "delivered"  # its list was put in place
ABANDONED = "abandoned"  # its list could not be written, so nobody has seen it
AUDITED = "audited"
WITHDRAWN = "withdrawn"  # the user says that its list was never sent
# Events that change no state.
FOLLOWED = "followed"  # an audit followed the campaigns so far past their horizons
ANNOUNCED = "announced"  # an update gave its list as new, and so no later one may

_EXPORTS_READ = 12  # of the latest campaigns
_PART_BYTES = 2**20  # as a MySQL server may take no more than a few megabytes in a statement


@dataclass(frozen=True)
class Campaign:
    """A plan as the ledger holds it."""

    entry: int
    campaign: int  # its number
    date: datetime.date
    ends: datetime.date  # the last day of its horizon
    horizon: float
    recorded_at: str
    run: str
    id_column: str
    settings: dict[str, Any]
    forecast: dict[str, Any]
    # The run's "folder" as seen from the ledger's, its history's schema as "recipe", the list's
    # "destination", and the "margin" of its values: a share of revenue, or a column's name.
    origin: dict[str, Any]

    @property
    def size(self) -> int:
        return int(self.forecast["contacted"] + self.forecast["control"])

    @property
    def period(self) -> Period:
        return Period(start=self.date, end=self.ends)

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        return cls(
            entry=row["entry"],
            campaign=row["campaign"],
            date=row["date"],
            ends=row["ends"],
            horizon=row["horizon"],
            recorded_at=row["recorded_at"],
            run=row["run"],
            id_column=row["id_column"],
            settings=json.loads(row["settings"]),
            forecast=json.loads(row["forecast"]),
            origin=json.loads(row["origin"]),
        )

    def to_row(self) -> dict[str, Any]:
        return {
            "entry": self.entry,
            "campaign": self.campaign,
            "date": self.date,
            "ends": self.ends,
            "horizon": self.horizon,
            "recorded_at": self.recorded_at,
            "run": self.run,
            "id_column": self.id_column,
            "settings": json.dumps(self.settings, default=str),
            "forecast": json.dumps(self.forecast, default=str),
            "origin": json.dumps(self.origin, default=str),
        }


@dataclass(frozen=True)
class LedgerEvent:
    """A change in a campaign's state."""

    entry: int
    campaign: int
    kind: str
    as_of: datetime.date | None  # of an audit's outcomes
    missing: str | None  # what an audit assumed of the customers who have no outcome
    recorded_at: str
    findings: str | None  # of a follow-up, as JSON

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        return cls(
            entry=row["entry"],
            campaign=row["campaign"],
            kind=row["kind"],
            as_of=row["as_of"],
            missing=row["missing"],
            recorded_at=row["recorded_at"],
            findings=row["findings"],
        )

    def to_row(self) -> dict[str, Any]:
        return {
            "entry": self.entry,
            "campaign": self.campaign,
            "kind": self.kind,
            "as_of": self.as_of,
            "missing": self.missing,
            "recorded_at": self.recorded_at,
            "findings": self.findings,
        }


@dataclass(frozen=True)
class Ledger:
    """The ledger as it stood when it was opened. Only one that is ``locked`` may be added to."""

    _tables: LedgerTables
    _campaigns: Sequence[Campaign]
    _events: Sequence[LedgerEvent]

    @classmethod
    def read(cls, database: Database, required: bool = True) -> Self:
        """Open it without writing. Unless it is ``required``, a missing one is empty."""
        tables = None
        if required or not database.is_missing_file:
            tables = LedgerTables.load(database)
        if tables is None and required:
            raise InputError(
                f"{str(database)!r} holds no ledger.",
                code="no-ledger",
                hint="One is created by the first plan that is given `ledger=`.",
            )
        tables = tables or LedgerTables.empty(database)
        try:
            campaigns = [Campaign.from_row(row) for row in tables.campaigns.to_dicts()]
        except (TypeError, ValueError) as error:
            raise unreadable_settings(str(database)) from error
        events = [LedgerEvent.from_row(row) for row in tables.events.to_dicts()]
        return cls(tables, campaigns, events)

    @classmethod
    @contextmanager
    def locked(cls, database: Database, required: bool = True) -> Iterator[Self]:
        """Open it with all other writers kept out, and bring its stored format up to date."""
        database.require_writable()
        if required:
            cls.read(database)  # before a lock is made for what may be a mistyped name
        with database.lock():
            ledger = cls.read(database, required)
            ledger._tables.upgrade()  # noqa: SLF001
            yield ledger

    @property
    def database(self) -> Database:
        return self._tables.database

    @property
    def name(self) -> str:
        """A file's whole path, or a URL without its password."""
        return str(self.database.path or self.database)

    @property
    def revision(self) -> tuple[Database, int, int]:
        """A ledger is only ever added to, so this changes whenever its content does."""
        return self.database, len(self._campaigns), len(self._events)

    def copy_to(self, database: Database) -> None:
        self._tables.copy_to(database)

    # The campaigns, by their states

    def state(self, campaign: Campaign) -> str:
        for kind in (ABANDONED, WITHDRAWN, AUDITED, DELIVERED):
            if self.latest(campaign, kind):
                return kind
        return PENDING

    @property
    def campaigns(self) -> list[Campaign]:
        """Those that count as sent."""
        return self._in_state(DELIVERED, AUDITED)

    @property
    def pending(self) -> list[Campaign]:
        return self._in_state(PENDING)

    @property
    def standing(self) -> list[Campaign]:
        """Those that were sent, or may have been."""
        return self._in_state(PENDING, DELIVERED, AUDITED)

    @property
    def listed(self) -> list[Campaign]:
        """Those that a user knows of, which are all but the abandoned."""
        return self._in_state(PENDING, DELIVERED, AUDITED, WITHDRAWN)

    def _in_state(self, *states: str) -> list[Campaign]:
        return [campaign for campaign in self._campaigns if self.state(campaign) in states]

    def numbered(self, number: int) -> Campaign:
        by_number = {campaign.campaign: campaign for campaign in self.listed}
        if number not in by_number:
            raise InputError(
                f"The ledger has no campaign {number}.",
                code="no-campaign",
                hint=f"Its campaigns are {listing(by_number, 40)}."
                if by_number
                else "It has none.",
            )
        return by_number[number]

    def latest(self, campaign: Campaign, kind: str) -> LedgerEvent | None:
        for event in reversed(self._events):
            if event.campaign == campaign.campaign and event.kind == kind:
                return event
        return None

    @property
    def latest_follow_up(self) -> LedgerEvent | None:
        return next((event for event in reversed(self._events) if event.kind == FOLLOWED), None)

    def missing(self, campaign: Campaign) -> str | None:
        """What its latest audit assumed of the customers who have no outcome, if it has any."""
        audit = self.latest(campaign, AUDITED)
        return audit.missing if audit else None

    def before(self, campaign: Campaign) -> Self:
        """The ledger as it stood when that campaign was planned."""
        campaigns = [earlier for earlier in self._campaigns if earlier.entry < campaign.entry]
        events = [event for event in self._events if event.entry < campaign.entry]
        return replace(self, _campaigns=campaigns, _events=events)

    # Their customers

    def assignments(self, campaigns: Sequence[Campaign]) -> pl.DataFrame:
        numbers = [campaign.campaign for campaign in campaigns]
        rows = self._tables.read_once("assignments", "campaign", sorted(numbers))
        sizes = dict(rows["campaign"].value_counts().iter_rows())
        for campaign in campaigns:
            if sizes.get(campaign.campaign, 0) != campaign.size:
                cause = f"campaign {campaign.campaign} has lost or gained customers"
                raise damaged(str(self.database), cause)
        return rows

    def contacts(self, campaign: Campaign) -> pl.DataFrame:
        """Its list, by place and without the reasons."""
        rows = self.assignments([campaign]).drop("campaign", "place")
        rows = rows.select(pl.col("customer").alias(campaign.id_column), pl.exclude("customer"))
        return rows.with_columns(
            date=campaign.date, horizon=campaign.horizon, run=pl.lit(campaign.run)
        )

    def inputs(self, campaign: Campaign) -> pl.DataFrame:
        """What the run knew of each listed customer, by place."""
        rows = self._tables.read("inputs", campaign=[campaign.campaign])
        try:
            return pl.read_parquet(b"".join(rows.sort("part")["parquet"]))
        except (TypeError, pl.exceptions.PolarsError) as error:
            cause = f"the inputs of campaign {campaign.campaign} are lost"
            raise damaged(str(self.database), cause) from error

    def observed(self, campaigns: Sequence[Campaign] | None = None) -> pl.DataFrame:
        """The assignments of audited campaigns, with the outcomes that their latest audit saw."""
        if campaigns is None:
            campaigns = self.campaigns
        by_audit = {}
        for campaign in campaigns:
            audit = self.latest(campaign, AUDITED)
            if audit:
                by_audit[audit.entry] = campaign
        outcomes = self._tables.read_once("outcomes", "entry", list(by_audit)).drop("entry")
        assignments = self.assignments(list(by_audit.values()))
        return assignments.join(outcomes, on=["campaign", "place"], maintain_order="left")

    # Their runs

    def locate(self, run_folder: Path) -> str:
        """A run's folder as it is recorded, so that the two can be moved together."""
        try:
            return Path(os.path.relpath(run_folder.resolve(), self.folder.resolve())).as_posix()
        except ValueError:  # they are on two drives
            return str(run_folder.resolve())

    def run_folder(self, campaign: Campaign) -> Path | None:
        """Where the run that planned it was, unless that run was not saved."""
        recorded = campaign.origin["folder"]
        return (self.folder / recorded).resolve() if recorded else None

    @property
    def folder(self) -> Path:
        """That of its file. For a ledger on a server, the working folder stands in."""
        return self.database.path.parent if self.database.path else Path()

    def latest_exports(self) -> list[tuple[Campaign, int, str]]:
        """From the latest back: a campaign, its entry or its audit's, and the export's summary."""
        by_entry = {}
        for campaign in self.standing[-_EXPORTS_READ:]:
            by_entry[campaign.entry] = campaign
            audit = self.latest(campaign, AUDITED)
            if audit:
                by_entry[audit.entry] = campaign
        rows = self._tables.read("exports", entry=list(by_entry)).sort("entry", descending=True)
        return [(by_entry[entry], entry, summary) for entry, summary in rows.iter_rows()]

    # Adding to it

    def new_campaign(self, **description: Any) -> Campaign:
        """Give a campaign the next number. It is stored only by ``recording``."""
        numbers = [row.campaign for row in self._rows()]
        return Campaign(
            entry=self._next_entry(),
            campaign=1 + max(numbers, default=0),
            recorded_at=_now(),
            **description,
        )

    @contextmanager
    def recording(
        self,
        campaign: Campaign,
        contacts: pl.DataFrame,
        inputs: pl.DataFrame,
        export: str | None = None,
    ) -> Iterator[None]:
        """Store a new campaign, whose list the caller puts in place within."""
        ledger = self._append_campaign(campaign, contacts, inputs, export)
        if self.database.is_being_written:  # the list's own transaction, which commits both
            ledger.append_event(campaign, DELIVERED)
            yield
            return
        with ledger.delivering(campaign):
            try:
                yield
            except OSError:
                # The files were all put back. After any other failure, the list is in doubt.
                with suppress(InputError):  # it then stays pending
                    ledger.append_event(campaign, ABANDONED)
                raise

    @contextmanager
    def delivering(self, campaign: Campaign) -> Iterator[None]:
        """Mark a pending campaign as delivered, once the caller has put its list in place."""

        def with_state(error: Diagnostic) -> Diagnostic:
            return error.with_hint(
                f"The list is in place, but campaign {campaign.campaign} is still pending. Run "
                "the same plan again to finish it."
            )

        yield
        with diagnostics.revising_errors(with_state):
            self.append_event(campaign, DELIVERED)

    def append_event(
        self,
        campaign: Campaign,
        kind: str,
        as_of: datetime.date | None = None,
        outcomes: pl.DataFrame | None = None,
        missing: str | None = None,
        export: str | None = None,
        findings: str | None = None,
    ) -> Self:
        """Store an event, with an audit's outcomes and export. Return the ledger that has it."""
        event = LedgerEvent(
            entry=self._next_entry(),
            campaign=campaign.campaign,
            kind=kind,
            as_of=as_of,
            missing=missing,
            recorded_at=_now(),
            findings=findings,
        )
        rows = {"events": pl.DataFrame([event.to_row()])}
        if outcomes is not None:
            rows["outcomes"] = outcomes.with_columns(entry=event.entry, campaign=event.campaign)
        if export is not None:
            rows["exports"] = _export_row(event.entry, export)
        self._tables.append(**rows)
        return replace(self, _events=[*self._events, event])

    def _append_campaign(
        self, campaign: Campaign, contacts: pl.DataFrame, inputs: pl.DataFrame, export: str | None
    ) -> Self:
        ids = contacts.to_series()
        assignments = contacts.select(*COLUMNS, customer=ids)
        parquet = io.BytesIO()
        inputs.with_columns(ids).write_parquet(parquet)
        self._tables.append(
            campaigns=pl.DataFrame([campaign.to_row()]),
            assignments=assignments.with_columns(
                campaign=campaign.campaign, place=pl.int_range(pl.len())
            ),
            inputs=_in_parts(parquet.getvalue()).with_columns(campaign=campaign.campaign),
            exports=_export_row(campaign.entry, export),
        )
        return replace(self, _campaigns=[*self._campaigns, campaign])

    def _next_entry(self) -> int:
        return 1 + max((row.entry for row in self._rows()), default=0)

    def _rows(self) -> list[Campaign | LedgerEvent]:
        return [*self._campaigns, *self._events]


def warn_of_pending(campaigns: Sequence[Campaign]) -> None:
    for campaign in campaigns:
        diagnostics.warn(
            "pending-campaign",
            f"Campaign {campaign.campaign}, as of {campaign.date}, is pending: its plan was "
            "interrupted, so its list may never have been written. It counts in no audit, and its "
            f"customers are kept off new lists until {campaign.ends}.",
            hint=(
                "To finish it, run the same plan again.",
                "If its list was never sent, withdraw it with the command campaigns.",
                "If it was sent, give its number to the command audit.",
            ),
        )


def _export_row(entry: int, summary: str | None) -> pl.DataFrame:
    return pl.DataFrame({"entry": [entry], "summary": [summary]}).drop_nulls()


def _in_parts(parquet: bytes) -> pl.DataFrame:
    starts = range(0, len(parquet), _PART_BYTES)
    parts = [parquet[start : start + _PART_BYTES] for start in starts]
    return pl.DataFrame({"parquet": parts}).with_row_index("part")


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
