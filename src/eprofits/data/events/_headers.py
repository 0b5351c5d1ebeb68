"""What an event table's columns are, by their headers and their first cells."""

import re

import polars as pl

from eprofits._text import listing
from eprofits.data._headers import looks_like_id, names_a_customer
from eprofits.diagnostics import InputError
from eprofits.economics._time_units import words
from eprofits.io._dates import holds_dates, holds_unix_times
from eprofits.io._distinct_values import distinct_values
from eprofits.io._header_row import is_saved_index

_EVENT = "(?:event|activity|log ?in|session|visit|usage|ticket|case|call|invoice|order|payment"
_EVENT += "|transaction|txn|charge|purchase|message|request)"
_WHEN = "(?:date|date ?time|time ?stamp|time|ts|dt|day|at|on)"
# Usual headers of the day on which an event happened. An earlier one hides the later ones.
_HAPPENED = [
    f"(?:{_EVENT} ?|occurred )?(?:time ?stamp|date ?time|ts)|occurred(?: {_WHEN})?",
    f"(?:{_EVENT} ?)?{_WHEN}",
    f"(?:{_EVENT} |date )?(?:created|creation|opened|open|submitted|issued?|logged)(?: ?{_WHEN})?",
    f"(?:{_EVENT} )?(?:start|started|sent|received)(?: ?{_WHEN})?",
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


def holds_days(cells: pl.Series) -> bool:
    if not cells.count():
        return False
    if cells.dtype.is_temporal():
        return True
    text = cells.drop_nulls().head(1000).cast(pl.String).str.strip_suffix(".0")
    # Only a header tells a date that is all digits from a number.
    if re.search(_DATED, words(cells.name)):
        return holds_unix_times(text) or holds_dates(text)
    return holds_dates(text) and not text.str.contains(r"^\d+$").all()


def date_column(frame: pl.DataFrame, id: str) -> str:
    dated = [cells.name for cells in frame if cells.name != id and holds_days(cells)]
    if not dated:
        raise InputError(
            f"None of the columns {listing(frame.columns)} holds dates. Give each event its day, "
            "written as 2024-12-31."
        )
    likely = [name for name in dated if not re.search(f"{_LATER}|{_OTHER_DAY}", words(name))]
    usual = ([name for name in likely if re.fullmatch(each, words(name))] for each in _HAPPENED)
    found = dated if len(dated) == 1 else next(filter(None, usual), likely)
    if len(found) != 1:
        raise InputError(
            f"Several columns could be the day of the event: {listing(found or dated)}. Rename "
            "the right one to 'timestamp', or remove the others."
        )
    return found[0]


def names_an_event(header: str, table: str) -> bool:
    """Whether this is the header of an event's own id."""
    own = re.escape(words(table).removesuffix("s"))
    return bool(re.fullmatch(f"(?:(?:{_EVENT}|{own}) ?)?(?:id|uuid|number|no)", words(header)))


def unfit_header(header: str, date: str, table: str) -> str | None:
    """The reason why a column is no feature, whatever it holds."""
    spelt = words(header)
    named = looks_like_id(header) or names_a_customer(header) or names_an_event(header, table)
    if named or is_saved_index(header) or re.search(r"\w (?:number|no|key|ref)$", spelt):
        return "it is an id"
    # A refund's amount is known on the day of the refund.
    if any(stem not in words(date) for stem in re.findall(_LATER, spelt)):
        return "it is filled in after the event, so its value was not known on the event's day"
    return "it is part of a date" if re.fullmatch(_CALENDAR, spelt) else None


def may_be_amount(cells: pl.Series) -> bool:
    if re.search(_CODE, words(cells.name)):
        return False
    if cells.dtype.is_numeric():
        return True
    levels = distinct_values(cells.drop_nulls().head(1000))
    return levels.cells(levels.number) > levels.cells(levels.word)
