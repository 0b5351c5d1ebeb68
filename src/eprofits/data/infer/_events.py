"""Guess an event table's schema: its id, its date, its amounts and its kinds of event.

The headers and the first batch show the id and the date. Any batch may show what another column
holds, so the amounts and kinds are chosen after the last one.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import polars as pl

from eprofits._text import listing, words
from eprofits.data._headers import looks_like_id, names_a_customer, role_candidates, same_header
from eprofits.data.events._columns import CellCodes, EventColumns, has_values
from eprofits.data.events._events import (
    EVENT_BATCHES,
    CustomerKeys,
    Events,
    event_sources,
    read_event_tables,
)
from eprofits.data.events._features import EventSchema
from eprofits.data.events._matching import (
    EVENT_NOUN,
    CustomerLookup,
    is_customer_id,
    is_event_id,
    match_ids_by_cells,
    match_ids_by_header,
)
from eprofits.diagnostics import InputError
from eprofits.io._dates import holds_dates, holds_unix_times, refuse_excel_serials
from eprofits.io._distinct_values import distinct_values
from eprofits.io._header_row import is_saved_index
from eprofits.io._reader import BatchSizes
from eprofits.io._reading_warnings import ReadingWarning
from eprofits.io._tables import RawTable

_MOST_AMOUNTS = 6
_MOST_KINDS = 4
_MOST_LEVELS = 8  # of a kind, that are counted
_MOST_DISTINCT_CELLS = 100  # of a kind
_LONGEST_LEVEL = 80  # characters
_FREE_TEXT = "it is free text, or has too many different values"

_WHEN = "(?:date|date ?time|time ?stamp|time|ts|dt|day|at|on)"
_CREATED = "(?:created|creation|opened|open|submitted|issued?|logged)"
# Usual headers of the day on which an event happened. An earlier one hides the later ones.
_HAPPENED = [
    f"(?:{EVENT_NOUN} ?|occurred )?(?:time ?stamp|date ?time|ts)|occurred(?: {_WHEN})?",
    f"(?:{EVENT_NOUN} ?)?{_WHEN}",
    f"(?:{EVENT_NOUN} |date )?{_CREATED}(?: ?{_WHEN})?",
    f"(?:{EVENT_NOUN} )?(?:start|started|sent|received)(?: ?{_WHEN})?",
]
_DATED = rf"\b(?:{_WHEN}|epoch|unix|created|updated|start|end)\b|date$"
_OTHER_DAY = r"\b(?:due|end|ended|expir\w+|next|last|birth|sign ?up|joined|export\w*)\b"
# The stems of what is filled in, or changed, after the event.
_LATER = (
    r"\b(status|state\b|resol|solved|clos(?=e|ing|ure)|refund|satisf|csat|churn|cancel|reopen"
    r"|escalat|outcome|updat|modif|paid|unpaid|settle|overdue|late\b|outstanding|remaining|balance"
    r"|disput|chargeback|void|returned|delet|first (?:response|reply)|sla\b|current|lifetime)"
)
_CODE = r"\b(?:code|type|category|version|zip|postcode)$"
_CALENDAR = "year|quarter|month|week|weekday|day|hour|day of (?:the )?(?:week|month)"


def infer_events(
    given: Any,
    keys: CustomerKeys,
    *,
    encoding: str,
    decimal: str | None,
    date_order: str | None,
    sizes: BatchSizes = EVENT_BATCHES,
) -> AbstractContextManager[list[Events]]:
    """As ``read_events``, and propose each table's schema in the same pass."""
    sources = event_sources(given, keys, encoding=encoding, decimal=decimal, sizes=sizes)
    return read_event_tables(sources, dict.fromkeys(sources, _GuessedColumns), keys, date_order)


class _GuessedColumns(EventColumns):
    """Every column that may become a feature is encoded, until the last batch settles which do."""

    def __init__(self, table: str, first: RawTable, lookups: Sequence[CustomerLookup]) -> None:
        id, lookup = _guess_id(first.frame, lookups, table)
        date = _guess_date(first.frame, id)
        super().__init__(id, date, lookup)
        self._table = table
        self._others = [name for name in first.header if name not in (id, date)]
        for name in self._others:
            reason = _reason_to_exclude(name, date, table)
            if reason is not None:
                self.excluded[name] = reason

    def encode(self, batch: RawTable, warnings: list[ReadingWarning]) -> list[pl.Series]:
        # A column gets its role in the first batch in which it is not empty.
        decided = {*self.excluded, *self.amounts, *self.kinds}
        new = []
        for name in self._others:
            if name in decided or not has_values(batch.frame[name]):
                continue
            if _holds_days(batch.frame[name]):
                self.excluded[name] = "it is another date"
            else:
                new.append(name)
        possible_amounts = [name for name in new if _may_be_amount(batch.frame[name])]
        encoded = self.read_amounts(batch, possible_amounts, warnings)
        self.kinds |= {name: CellCodes() for name in new if name not in self.amounts}

        for name, codes in list(self.kinds.items()):
            cells = batch.frame[name].cast(pl.String)
            distinct = cells.drop_nulls().unique().head(_MOST_DISTINCT_CELLS + 1)
            if len({*codes.counts, *distinct}) > _MOST_DISTINCT_CELLS:
                self.excluded[name] = _FREE_TEXT
                del self.kinds[name]
            else:
                encoded.append(self.encode_kind(cells))
        return encoded

    def final_schema(self, rows: int, date_order: str | None, monthly: bool) -> EventSchema:
        """The columns that do not become features join ``excluded``."""
        amounts: list[str] = []
        kinds: dict[str, list[str]] = {}
        for name in [name for name in self._others if name not in self.excluded]:
            if name in self.amounts:
                if len(amounts) < _MOST_AMOUNTS:
                    amounts.append(name)
                else:
                    reason = f"only the first {_MOST_AMOUNTS} numeric columns are summed"
                    self.excluded[name] = reason
                continue
            counts = self._count_levels(name)
            if not counts:
                self.excluded[name] = "it is empty"
            elif rows in counts.values():
                self.excluded[name] = "it is the same for every event"
            elif _is_free_text(counts):
                self.excluded[name] = _FREE_TEXT
            elif len(kinds) == _MOST_KINDS:
                self.excluded[name] = f"only the first {_MOST_KINDS} text columns are counted"
            else:
                kinds[name] = self._choose_levels(name, counts)
        return EventSchema(
            name=self._table,
            id=self.id,
            date=self.date,
            date_order=date_order,
            amounts=amounts,
            kinds=kinds,
            monthly=monthly,
        )

    def _count_levels(self, name: str) -> Counter[str]:
        codes = self.kinds.get(name, CellCodes())
        counts = Counter[str]()
        for level, count in zip(codes.levels(), codes.counts.values(), strict=True):
            if level:
                counts[level] += count
        return counts

    def _choose_levels(self, name: str, counts: Counter[str]) -> list[str]:
        ranked = sorted(counts, key=lambda level: (-counts[level], level))
        rare = ranked[_MOST_LEVELS:]
        if rare:
            self.excluded[f"{name} {listing(rare, 3)}"] = (
                f"only a column's {_MOST_LEVELS} commonest values are counted on their own"
            )
        return sorted(ranked[:_MOST_LEVELS])


def _is_free_text(counts: Counter[str]) -> bool:
    seldom_repeated = len(counts) > max(_MOST_LEVELS, counts.total() / 2)
    return seldom_repeated or max(map(len, counts)) > _LONGEST_LEVEL


def _guess_id(
    frame: pl.DataFrame, lookups: Sequence[CustomerLookup], table: str
) -> tuple[str, CustomerLookup]:
    """The column that names each event's customer, and the customers' id column that it holds."""
    match = match_ids_by_header(frame.columns, lookups, table)
    if match is not None:
        return match
    customer_ids = [name for name in frame.columns if is_customer_id(name)]
    ids = [
        name for name in frame.columns if role_candidates("id", [name]) and not is_saved_index(name)
    ]
    # Events that are numbered from 1 would match customers that are.
    other_ids = [name for name in ids if not is_event_id(name, table)]
    possible = customer_ids or other_ids or same_header("id", frame.columns)
    if not possible:
        raise InputError(
            f"None of the columns {listing(frame.columns)} names the customer.",
            code="no-customer-column",
            hint=f"Give that column the header {lookups[0].header!r}, as in the customers' table.",
        )
    return match_ids_by_cells(frame, possible, lookups)


def _guess_date(frame: pl.DataFrame, id: str) -> str:
    dated = [cells.name for cells in frame if cells.name != id and _holds_days(cells)]
    if not dated:
        for cells in frame:
            if any(re.fullmatch(usual_header, words(cells.name)) for usual_header in _HAPPENED):
                refuse_excel_serials(cells)
        raise InputError(
            f"None of the columns {listing(frame.columns)} holds dates.",
            code="no-event-dates",
            hint="Give each event its day, written as 2024-12-31.",
        )
    if len(dated) == 1:
        return dated[0]
    likely = [name for name in dated if not re.search(f"{_LATER}|{_OTHER_DAY}", words(name))]
    for usual_header in _HAPPENED:
        usual = [name for name in likely if re.fullmatch(usual_header, words(name))]
        if usual:
            likely = usual
            break
    if len(likely) != 1:
        raise InputError(
            f"Several columns could be the day of the event: {listing(likely or dated)}.",
            code="ambiguous-event-date",
            hint="Rename the right one to 'timestamp', or remove the others.",
        )
    return likely[0]


def _holds_days(cells: pl.Series) -> bool:
    if not cells.count():
        return False
    if cells.dtype.is_temporal():
        return True
    text = cells.drop_nulls().head(1000).cast(pl.String).str.strip_suffix(".0")
    # Only a header tells a date that is all digits from a number.
    if re.search(_DATED, words(cells.name)):
        return holds_unix_times(text) or holds_dates(text)
    return holds_dates(text) and not text.str.contains(r"^\d+$").all()


def _reason_to_exclude(header: str, date: str, table: str) -> str | None:
    """Why a column is no feature, whatever it holds."""
    header_words = words(header)
    if (
        looks_like_id(header)
        or names_a_customer(header)
        or is_event_id(header, table)
        or is_saved_index(header)
        or re.search(r"\w (?:number|no|key|ref)$", header_words)
    ):
        return "it is an id"
    # A refund's amount is known on the day of the refund.
    if any(stem not in words(date) for stem in re.findall(_LATER, header_words)):
        return "it is filled in after the event, so its value was not known on the event's day"
    if re.fullmatch(_CALENDAR, header_words):
        return "it is part of a date"
    return None


def _may_be_amount(cells: pl.Series) -> bool:
    if re.search(_CODE, words(cells.name)):
        return False
    if cells.dtype.is_numeric():
        return True
    distinct = distinct_values(cells.drop_nulls().head(1000))
    return distinct.cells(distinct.number) > distinct.cells(distinct.word)
