"""The stored record of campaigns. Rows are only ever added, each lot under the next "entry"."""

import datetime
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from eprofits._text import listing
from eprofits.diagnostics import InputError
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import COLUMNS, DELIVERY, NUMBERS

FORMAT_VERSION = 1
PREFIX = "eprofits_"
AUDITED, WITHDRAWN, ABANDONED = "audited", "withdrawn", "abandoned"
_KEYS: dict[str, Any] = {"entry": pl.Int64, "campaign": pl.Int64}
_TABLES: dict[str, dict[str, Any]] = {
    "ledger": {"format_version": pl.Int64},
    "campaigns": _KEYS
    | {"date": pl.Date, "ends": pl.Date, "horizon": pl.Float64}
    | dict.fromkeys(
        ["recorded_at", "run", "id_column", "settings", "forecast", "origin"], pl.String
    ),
    "assignments": {"campaign": pl.Int64, "place": pl.Int64}
    | dict.fromkeys(["customer", "offer", "stratum"], pl.String)
    | {"control": pl.Boolean}
    | dict.fromkeys([*NUMBERS, "assignment_probability"], pl.Float64),
    "inputs": {"campaign": pl.Int64, "parquet": pl.Binary},
    "events": _KEYS
    | {"kind": pl.String, "as_of": pl.Date, "missing": pl.String, "recorded_at": pl.String},
    "outcomes": _KEYS | {"place": pl.Int64, "churned": pl.Boolean} | DELIVERY,
}
_JSON = ("settings", "forecast", "origin")


@dataclass(frozen=True)
class Campaign:
    entry: int
    campaign: int
    date: datetime.date
    ends: datetime.date  # the last day of its horizon
    horizon: float
    recorded_at: str
    run: str
    id_column: str
    settings: dict[str, Any]
    forecast: dict[str, Any]
    # The run's "folder" and "recipe", and where the list "waited" before it was put in place.
    origin: dict[str, Any]

    @property
    def size(self) -> int:
        return int(self.forecast["contacted"] + self.forecast["control"])

    @property
    def undelivered(self) -> bool:
        """Moving a list into place is what completes a campaign, so no kill can part the two."""
        with suppress(OSError):
            return bool(self.origin.get("waited")) and Path(self.origin["waited"]).exists()
        return False


@dataclass(frozen=True)
class LedgerEvent:
    entry: int
    campaign: int
    kind: str
    as_of: datetime.date | None  # of an audit's outcomes
    missing: str | None  # what an audit assumed of the customers who have no outcome
    recorded_at: str


@dataclass(frozen=True)
class Ledger:
    """The ledger as it stood when it was opened."""

    database: Database
    entered: Sequence[Campaign] = ()
    events: Sequence[LedgerEvent] = ()

    @classmethod
    def read(cls, database: Database, required: bool = True) -> Self:
        if database.path is None or database.path.exists() or required:
            with database.reading() as session:
                if f"{PREFIX}ledger" in session.tables():
                    return cls._read(database)
        if required:
            raise InputError(
                f"{str(database)!r} holds no ledger. One is created by the first plan that is "
                "given `ledger=`."
            )
        return cls(database)

    @classmethod
    def _read(cls, database: Database) -> Self:
        empty = cls(database)
        if (version := max(empty._rows("ledger")["format_version"], default=0)) > FORMAT_VERSION:
            raise InputError(
                f"The ledger {str(database)!r} has format version {version}, and this eprofits "
                f"reads up to {FORMAT_VERSION}. Upgrade eprofits."
            )
        campaigns, events = (
            empty._rows(n).sort("entry").to_dicts() for n in ("campaigns", "events")
        )
        try:
            found = [Campaign(**row | {n: json.loads(row[n]) for n in _JSON}) for row in campaigns]
        except (TypeError, ValueError) as error:
            raise empty._damaged("a campaign's settings cannot be read") from error
        return cls(database, found, [LedgerEvent(**row) for row in events])

    @classmethod
    @contextmanager
    def held(cls, database: Database, required: bool = True) -> Iterator[Self]:
        """Open it with all other writers kept out, and strike what a killed one left half done."""
        if required:
            cls.read(database)  # before a lock is made for what may be a mistyped name
        with database.alone():
            ledger = cls.read(database, required)
            for each in ledger.entered:
                if each.undelivered and not ledger.latest(each, ABANDONED):
                    ledger = ledger.noted(each, ABANDONED)
            yield ledger

    @property
    def listed(self) -> list[Campaign]:
        """Every campaign that was completed, withdrawn or not."""
        return [e for e in self.entered if not self.latest(e, ABANDONED) and not e.undelivered]

    @property
    def campaigns(self) -> list[Campaign]:
        return [each for each in self.listed if not self.latest(each, WITHDRAWN)]

    def numbered(self, number: int) -> Campaign:
        known = {each.campaign: each for each in self.listed}
        if number not in known:
            held = f"Its campaigns are {listing(known, 40)}." if known else "It has none."
            raise InputError(f"The ledger has no campaign {number}. {held}")
        return known[number]

    def latest(self, campaign: Campaign, kind: str) -> LedgerEvent | None:
        own = (e for e in reversed(self.events) if e.campaign == campaign.campaign)
        return next((each for each in own if each.kind == kind), None)

    def before(self, campaign: Campaign) -> Self:
        """As it stood when that campaign was planned."""
        entered = [each for each in self.entered if each.entry < campaign.entry]
        events = [each for each in self.events if each.entry < campaign.entry]
        return replace(self, entered=entered, events=events)

    def assignments(self, campaigns: Sequence[Campaign]) -> pl.DataFrame:
        rows = self._rows("assignments", campaign=[each.campaign for each in campaigns])
        sizes = dict(rows["campaign"].value_counts().iter_rows())
        for each in campaigns:
            if sizes.get(each.campaign, 0) != each.size:
                raise self._damaged(f"campaign {each.campaign} has lost or gained customers")
        return rows.sort("campaign", "place")

    def contacts(self, campaign: Campaign) -> pl.DataFrame:
        """Its list, by place and without the reasons."""
        rows = self.assignments([campaign]).drop("campaign", "place")
        rows = rows.select(pl.col("customer").alias(campaign.id_column), pl.exclude("customer"))
        return rows.with_columns(
            date=campaign.date, horizon=campaign.horizon, run=pl.lit(campaign.run)
        )

    def observed(self, campaigns: Sequence[Campaign] | None = None) -> pl.DataFrame:
        """The assignments of audited campaigns, with the outcomes that their latest audit saw."""
        campaigns = self.campaigns if campaigns is None else campaigns
        audits = {e.entry: each for each in campaigns if (e := self.latest(each, AUDITED))}
        outcomes = self._rows("outcomes", entry=list(audits)).drop("entry")
        rows = self.assignments(list(audits.values()))
        return rows.join(outcomes, ["campaign", "place"], maintain_order="left")

    def audited(self, campaigns: Sequence[Campaign] | None = None) -> pl.DataFrame:
        """As ``observed``, with what was assumed of the customers who have no outcome."""

        def assumed(meaning: str) -> pl.Expr:
            own = [each.campaign for each in self.entered if self.missing(each) == meaning]
            return pl.col("churned").is_null() & pl.col("campaign").is_in(own)

        left = pl.when(assumed("churned")).then(True).when(assumed("stayed")).then(False)
        rows = self.observed(campaigns).filter(~assumed("random"))
        return rows.with_columns(churned=left.otherwise("churned"))

    def missing(self, campaign: Campaign) -> str | None:
        """What its latest audit assumed of the customers who have no outcome, if it has any."""
        return audit.missing if (audit := self.latest(campaign, AUDITED)) else None

    def inputs(self, campaign: Campaign) -> pl.DataFrame:
        """What the run knew of each listed customer, by place."""
        try:
            return pl.read_parquet(self._rows("inputs", campaign=[campaign.campaign])["parquet"][0])
        except (IndexError, pl.exceptions.PolarsError) as error:
            raise self._damaged(f"the inputs of campaign {campaign.campaign} are lost") from error

    def draft(self, **described: Any) -> Campaign:
        number = 1 + max((each.campaign for each in self._entries), default=0)
        return Campaign(self._next, number, recorded_at=_now(), **described)

    @contextmanager
    def recording(
        self, campaign: Campaign, contacts: pl.DataFrame, inputs: pl.DataFrame, waits: Path | None
    ) -> Iterator[None]:
        """The campaign is committed first, and counts once its list no longer ``waits``."""
        campaign = replace(campaign, origin=campaign.origin | {"waited": waits and str(waits)})
        row = vars(campaign) | {n: json.dumps(getattr(campaign, n), default=str) for n in _JSON}
        number, packed = {"campaign": campaign.campaign}, io.BytesIO()
        inputs.with_columns(contacts.to_series()).write_parquet(packed)
        listed = contacts.select(*COLUMNS, customer=contacts.to_series())
        listed = listed.with_columns(place=pl.int_range(pl.len()), **number)
        self._add(
            campaigns=pl.DataFrame([row]),
            assignments=listed,
            inputs=pl.DataFrame([number | {"parquet": packed.getvalue()}]),
        )
        try:
            yield
        except BaseException:
            with suppress(InputError):  # it then stands, which at worst rests its customers
                replace(self, entered=[*self.entered, campaign]).noted(campaign, ABANDONED)
            raise

    def noted(
        self,
        campaign: Campaign,
        kind: str,
        as_of: datetime.date | None = None,
        outcomes: pl.DataFrame | None = None,
        missing: str | None = None,
    ) -> Self:
        event, more = LedgerEvent(self._next, campaign.campaign, kind, as_of, missing, _now()), {}
        if outcomes is not None:
            more["outcomes"] = outcomes.with_columns(entry=event.entry, campaign=event.campaign)
        self._add(events=pl.DataFrame([vars(event)]), **more)
        return replace(self, events=[*self.events, event])

    @property
    def _entries(self) -> list[Campaign | LedgerEvent]:
        return [*self.entered, *self.events]

    @property
    def _next(self) -> int:
        return 1 + max((each.entry for each in self._entries), default=0)

    def _add(self, **rows: pl.DataFrame) -> None:
        with self.database.writing() as session:
            if f"{PREFIX}ledger" not in session.tables():
                blank = {name: pl.DataFrame(schema=kinds) for name, kinds in _TABLES.items()}
                rows = blank | rows | {"ledger": pl.DataFrame({"format_version": FORMAT_VERSION})}
            for name, frame in rows.items():
                session.append(PREFIX + name, _as_stored(frame, _TABLES[name]))

    def _rows(self, name: str, **where: list[int]) -> pl.DataFrame:
        if not all(where.values()):
            return pl.DataFrame(schema=_TABLES[name])
        with self.database.reading() as session:
            rows = session.read(PREFIX + name, where=where or None)
        try:
            return rows.select(pl.col(key).cast(kind) for key, kind in _TABLES[name].items())
        except pl.exceptions.PolarsError as error:
            raise self._damaged(f"its table {PREFIX + name!r} has other columns") from error

    def _damaged(self, cause: str) -> InputError:
        return InputError(
            f"The ledger {str(self.database)!r} is damaged or was edited: {cause}. Restore it from "
            "a backup."
        )


def _as_stored(frame: pl.DataFrame, kinds: Mapping[str, Any]) -> pl.DataFrame:
    lacking = {name: pl.lit(None) for name in kinds if name not in frame.columns}
    whole = frame.with_columns(**lacking)
    return whole.select(pl.col(name).cast(kind) for name, kind in kinds.items())


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
