"""The JSON of an export's summary, as a run folder and a ledger store it."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypedDict

import polars as pl

from eprofits.data._export_summary import ExportSummary, LogSummary, PastSummary

Columns: TypeAlias = dict[str, list[Any]]

_CUSTOMERS = pl.Schema({"key": pl.Int64, "active": pl.Boolean, "revenue": pl.Float64})
_SPELLS = pl.Schema({"key": pl.Int64, "since": pl.Int64, "gone": pl.Int64})
_DAILY = pl.Schema({"day": pl.Int64, "events": pl.Int64, "customers": pl.Int64, "odd": pl.Int64})
_LATEST = pl.Schema({"key": pl.Int64, "day": pl.Int64})


class StoredPast(TypedDict):
    spells: Columns
    day: int
    first_day: int
    known_until: int
    last_record: int
    last_departures: int
    later_ends: int | None


class StoredLog(TypedDict):
    name: str
    daily: Columns
    first_day: int
    last_day: int
    latest: Columns


class StoredExport(TypedDict):
    """export.json"""

    customers: Columns
    limit: int
    examples: Sequence[str]
    money: str | None
    past: StoredPast | None
    logs: list[StoredLog]
    accepted: Sequence[str]


def write_export(summary: ExportSummary) -> StoredExport:
    return {
        "customers": _columns(summary.customers, _CUSTOMERS),
        "limit": summary.limit,
        "examples": summary.examples,
        "money": summary.money,
        "past": None if summary.past is None else _write_past(summary.past),
        "logs": [_write_log(log) for log in summary.logs],
        "accepted": summary.accepted,
    }


def read_export(stored: StoredExport) -> ExportSummary:
    return ExportSummary(
        customers=pl.DataFrame(stored["customers"], _CUSTOMERS),
        limit=stored["limit"],
        examples=stored["examples"],
        money=stored["money"],
        past=None if stored["past"] is None else _read_past(stored["past"]),
        logs=[_read_log(log) for log in stored["logs"]],
        accepted=stored["accepted"],
    )


def _write_past(past: PastSummary) -> StoredPast:
    return {
        "spells": _columns(past.spells, _SPELLS),
        "day": past.day,
        "first_day": past.first_day,
        "known_until": past.known_until,
        "last_record": past.last_record,
        "last_departures": past.last_departures,
        "later_ends": past.later_ends,
    }


def _read_past(stored: StoredPast) -> PastSummary:
    return PastSummary(
        spells=pl.DataFrame(stored["spells"], _SPELLS),
        day=stored["day"],
        first_day=stored["first_day"],
        known_until=stored["known_until"],
        last_record=stored["last_record"],
        last_departures=stored["last_departures"],
        later_ends=stored["later_ends"],
    )


def _write_log(log: LogSummary) -> StoredLog:
    return {
        "name": log.name,
        "daily": _columns(log.daily, _DAILY),
        "first_day": log.first_day,
        "last_day": log.last_day,
        "latest": _columns(log.latest, _LATEST),
    }


def _read_log(stored: StoredLog) -> LogSummary:
    return LogSummary(
        name=stored["name"],
        daily=pl.DataFrame(stored["daily"], _DAILY),
        first_day=stored["first_day"],
        last_day=stored["last_day"],
        latest=pl.DataFrame(stored["latest"], _LATEST),
    )


def _columns(frame: pl.DataFrame, schema: pl.Schema) -> Columns:
    return frame.select(schema.names()).to_dict(as_series=False)
