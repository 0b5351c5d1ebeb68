"""The usual headers of a billing export's terms, and the columns whose values fit them."""

import re
from collections.abc import Iterable

import polars as pl

from eprofits.data._headers import header_words, role_candidates
from eprofits.data.billing._billing import Shape
from eprofits.io._dates import holds_dates, holds_unix_times

WRAPPER = "(?:(?:data|list|0) )*(?:subscriptions? )*"  # around the fields of one subscription
_WHEN = "(?: (?:date|dt|at|on|time))?"
_STARTS = f"(?:start(?:s|ed)?|begin(?:s)?|from){_WHEN}"
_ENDS = f"(?:end(?:s|ed)?|until|to){_WHEN}"
_CANCEL = "cancel(?:l?ation)?"
_OFF = "(?:discount|coupon)"
_CHARGE = "(?:payment|invoice|charge|transaction)"
_MINOR = "(?: (?:in )?cents)?"

# As lower-case words, without the wrapper in front. An earlier line hides the later ones.
_OF_ALL = {
    "subscription": ["subscription(?: (?:id|uuid|number|no|key|code))?|sub id|contract id"],
    "is_deleted": ["(?:fivetran |is )?deleted"],
    "plan": [
        "plan(?: (?:name|nickname|type|code))?|(?:new|to) plan|price (?:name|nickname)",
        "plan (?:id|tier)|product(?: name)?|tier|package|membership(?: type)?",
    ],
    "contract_months": [
        "(?:(?:contract|commitment|initial) )?(?:term|contract|commitment)"
        "(?: (?:length|duration|period))?(?: in)? months"
    ],
    "is_trial": ["(?:is |on |in )?trial(?: flag)?"],
    "reason": [f"(?:{_CANCEL}(?: details)?|churn|expiration|termination|end) (?:reason|type)"],
    "currency": ["(?:(?:plan|price|billing|invoice) )?(?:currency(?: iso)?(?: code)?|ccy)"],
    "quantity": ["(?:plan )?(?:quantity|qty)"],
    "discount_percent": [f"{_OFF} (?:percent(?:age)?|pct|perc|rate)|(?:{_OFF} )?percent off"],
    "discount_amount": [f"(?:{_OFF} amount|(?:{_OFF} )?amount off|discount cents){_MINOR}"],
}
_RENEWAL = f"(?:next )?renewal{_WHEN}|renews{_WHEN}"
_CONTRACT_END = f"(?:contract|term) {_ENDS}|(?:paid|prepaid) (?:through|until)"
_OF_SUBSCRIPTIONS = {
    "status": ["status|billing status", "(?:customer|account) status", "state"],
    "item": ["item id"],
    "version": [
        "fivetran start|(?:dbt )?valid from|version (?:date|at)",
        f"(?:last )?(?:updated|modified){_WHEN}|last update",
        "(?:resource )?version(?: (?:number|no))?",
    ],
    "is_latest": ["fivetran active|is (?:latest|current)(?: version)?|current flag"],
    "signed": [f"(?:(?:contract|renewal) )?(?:signed|signature|signing|booked){_WHEN}|date signed"],
    "trial_start": [f"trial {_STARTS}"],
    "trial_end": [f"trial {_ENDS}"],
    "cancel_request": [
        f"{_CANCEL} (?:request(?:ed)?|notice|schedule created){_WHEN}|notice(?: given)?{_WHEN}"
    ],
    "scheduled_end": [f"cancels? at|scheduled (?:{_CANCEL}|end){_WHEN}"],
    "cancels_at_period_end": ["cancels? at (?:period|term) end"],
    "period_start": [f"(?:current (?:billing )?(?:period|term)|(?:billing )?period) {_STARTS}"],
    "period_end": [
        f"(?:current (?:billing )?(?:period|term)|(?:billing )?period) {_ENDS}",
        f"{_RENEWAL}|next (?:bill(?:ing|ed)?|payment|charge){_WHEN}",
        _CONTRACT_END,
    ],
    "pause_start": [f"paused{_WHEN}|pause (?:date|{_STARTS})|paused from"],
    "pause_end": [f"(?:resum(?:e|es|ed)|unpaused){_WHEN}|paused? {_ENDS}"],
    "is_paused": ["(?:is )?paused"],
    "discount_start": [f"{_OFF} {_STARTS}"],
    "discount_end": [f"{_OFF} {_ENDS}"],
    "discount_duration": [f"{_OFF} duration"],
}
_OF_CHARGES = {
    "status": [f"{_CHARGE} (?:status|state|result|outcome)", "status", "state|result|outcome"],
    "kind": [f"(?:(?:line|item|{_CHARGE}|entity) )*(?:type|kind|category)", "description"],
    "tax": [f"(?:tax|vat|gst|sales tax)(?: amount)?{_MINOR}|total tax"],
    "refund": [f"(?:is )?refunded|amount refunded|refund(?:ed)? amount{_MINOR}"],
    "due": [f"due{_WHEN}"],
}
_BY_SHAPE = {
    Shape.SUBSCRIPTIONS: _OF_SUBSCRIPTIONS,
    Shape.PLAN_CHANGES: {"status": ["status|state|event(?: type)?"]},
    Shape.INVOICES: _OF_CHARGES
    | {
        "issued": [f"(?:invoice|issued?){_WHEN}", f"date|created{_WHEN}"],
        "paid": [f"(?:status transitions )?paid{_WHEN}|date paid"],
    },
    Shape.PAYMENTS: _OF_CHARGES | {"subscription_status": ["status"]},
    Shape.SNAPSHOTS: {
        "status": _OF_SUBSCRIPTIONS["status"],
        "period_end": [_RENEWAL, _CONTRACT_END],
    },
}

# Where no header is a usual one, a column of dates may still have a word that tells its role.
_LOOSE = {
    "start": r"\b(?:start|begin|join|enrol|sign|activat|since|opened|onboard)|^created$",
    "end": r"\b(?:end(?:s|ed)?\b|cancel|churn|terminat|expir|closed?\b|stop|deactivat|left$)",
}
_OF_SOMETHING_ELSE = (
    r"\b(?:trial|period|term|last|next|first|birth|paus\w*|discount|coupon|promo\w*|card|month"
    r"|week|quarter|year|request\w*|schedul\w*|offer|campaign|fivetran)\b|^cancels? at$"
)


def usual_terms(shape: Shape) -> list[str]:
    return [*_BY_SHAPE[shape], *_OF_ALL]


def term_candidates(term: str, columns: Iterable[str], shape: Shape) -> list[str]:
    """The columns that have a usual header for the term."""
    patterns = (_OF_ALL | _BY_SHAPE[shape]).get(term, [])
    headers = {name: header_words(name) for name in columns}
    for pattern in patterns:
        either = re.compile(f"{WRAPPER}(?:{pattern})")
        matches = [name for name, header in headers.items() if either.fullmatch(header)]
        if matches:
            return matches
    return []


def may_hold_dates(cells: pl.Series) -> bool:
    """A column in which nothing has happened yet is empty."""
    return cells.null_count() == len(cells) or holds_dates(cells) or holds_unix_times(cells)


def date_columns(role: str, frame: pl.DataFrame) -> list[str]:
    """The columns for a role of dates: by a usual header, or else by a word and by their values."""
    usual = role_candidates(role, frame.columns)
    if usual or role not in _LOOSE:
        return usual
    loose = []
    for cells in frame:
        header = header_words(cells.name)
        if cells.has_nulls():  # so it is not the date of a snapshot
            header = header.removeprefix("month ")
        is_named_so = re.search(_LOOSE[role], header) and not re.search(_OF_SOMETHING_ELSE, header)
        if is_named_so and cells.count() and may_hold_dates(cells):
            loose.append(cells.name)
    return loose
