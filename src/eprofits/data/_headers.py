"""Column headers: when two are the same, and which are usual for each role.

A role is what a column is for, such as the label, the tenure, the revenue or the id.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from eprofits._text import fold, listing, words
from eprofits.diagnostics import Diagnostic, InputError, unknown

AMOUNTS = ("tenure", "revenue", "clv")  # the roles that an Economics names
_WHO = "(?:(?:customer|cust|client|account|subscriber|subscription|member|user|contract) ?)"
_SPAN = "(?:days?|weeks?|months?|years?)"
_IN = f"(?: (?:in )?{_SPAN})?"
_PERIOD = "(?:weekly|monthly|quarterly|annual|yearly)"
_MONEY = (
    "(?:charges?|revenue|fees?|bill|spend|price|payment|amount|(?:contract|subscription) value)"
)
_BILLED = "(?:billing|plan|payment|subscriptions?|price|recurring)"
_WHEN = " ?(?:date|dt|at|on)"
_ZONE = " (?:utc|gmt|[ecmp][sd]?t|ces?t|local(?: time)?)$"  # after a date's header
_CURRENCY = "(?: (?:in )?(?:usd|eur|gbp|cents))?"
_CHARGE = "(?:payment|invoice|charge|transaction|billing|bill|order|purchase)"
_CANCELLED = (
    f"{_WHO}?(?:churn(?:ed)?|cancel(?:l?ed|l?ation)|termination|leaving|left){_WHEN}"
    f"|{_WHO}?cancel ?(?:date|dt|on)|date (?:left|churned|cancell?ed)"
)
_PERIOD_OF_SERVICE = "(?:(?:billing|service|line|invoice) )?period|service|coverage"

# Usual headers, as lower-case words. A match on an earlier line hides those on later lines.
_HEADERS = {
    "label": [
        f"(?:is |has |did |{_WHO})?churn(?:ed|er)?(?: (?:flag|label|status|value|ind|indicator))?",
        "(?:is |has )?(?:exited|attrition|attrited|cancell?ed)(?: flag)?",
        f"{_WHO}status",
        "label|target|status",
    ],
    "tenure": [
        f"{_WHO}?tenure{_IN}",
        f"{_WHO}(?:length|duration){_IN}|(?:account|subscription) age{_IN}"
        f"|{_SPAN} (?:active|subscribed|in service|as (?:a )?customer|with (?:us|company))",
    ],
    "revenue": [
        f"(?:(?:avg |average )?monthly ?(?:recurring )?{_MONEY}|{_MONEY} (?:per month|monthly)"
        f"|(?:mrr|arpu|arpa)(?: amount)?){_CURRENCY}",
        f"(?:{_PERIOD} ?(?:recurring )?{_MONEY}|{_MONEY} (?:per (?:quarter|year)|{_PERIOD})"
        f"|arr(?: amount)?|acv|revenue){_CURRENCY}",
    ],
    "clv": [f"(?:clv|cltv|ltv|(?:customer )?life ?time value|customer value){_CURRENCY}"],
    "start": [
        f"{_WHO}?(?:start(?:ed)?|sign(?:ed)? ?up|join(?:ed)?|activation|subscribed){_WHEN}"
        f"|{_WHO}since|date (?:joined|started|of (?:joining|sign ?up))|joined|start",
        f"(?:enroll?(?:ment|ed)|activated|effective(?: start)?){_WHEN}|{_WHO}start",
        f"{_WHO}?(?:created|registration|registered){_WHEN}",
        f"(?:issue|inception){_WHEN}",
        f"(?:billing )?period start(?:{_WHEN})?|valid from",
    ],
    "end": [
        _CANCELLED,
        f"{_WHO}?(?:effective )?end(?:ed)?{_WHEN}|{_WHO}?end",
        f"(?:billing )?period end(?:{_WHEN})?|valid (?:to|until)",
    ],
    "cancellation": [_CANCELLED],
    # The days that an invoice is for, and the day of a payment or of a change of plan.
    "service_start": [f"(?:{_PERIOD_OF_SERVICE}) (?:start|from)(?:{_WHEN})?|date from"],
    "service_end": [f"(?:{_PERIOD_OF_SERVICE}) (?:end|to)(?:{_WHEN})?|date to"],
    "invoice": ["invoice(?: line)? ?(?:id|number|no)?"],
    "charge_date": [
        f"{_CHARGE}(?:{_WHEN}| time(?:stamp)?)|(?:paid|charged|billed|invoiced|ordered){_WHEN}"
        "|date paid"
    ],
    "change_date": [f"(?:(?:plan )?changed?|event){_WHEN}", "created|timestamp|date"],
    # What is charged each period, which needs that period beside it.
    "amount": [
        f"(?:(?:{_BILLED}|membership) )*(?:amount|price|fee){_CURRENCY}",
        f"(?:{_BILLED} )*(?:unit (?:amount|price)|price per (?:seat|user|unit)){_CURRENCY}",
        f"(?:(?:{_BILLED}|membership) )+cost{_CURRENCY}",
    ],
    "charge": [
        f"(?:net amount|amount net|total excluding tax){_CURRENCY}",
        f"(?:(?:{_CHARGE}|line) )?amount{_CURRENCY}",
        f"(?:(?:{_CHARGE}|line) )?(?:total(?: amount)?|amount (?:due|billed|charged)){_CURRENCY}",
        f"(?:subtotal|amount paid|paid amount|gross amount){_CURRENCY}",
    ],
    "period": [
        f"(?:(?:.* )?{_BILLED} (?:cycle )?(?:interval|frequency|period|cycle|term)|interval)"
        f"(?: (?:unit|count|length))?{_IN}"
    ],
    "active": ["(?:is |still )?active(?: flag)?"],
    "snapshot": [
        "snapshot(?: (?:date|month|dt|at|day|period))?|as of(?: (?:date|month))?",
        "(?:(?:report|reporting|billing|calendar|observation|activity|year) ?)?month"
        "(?: (?:end|start))?(?: date)?|yyyymm|(?:report|reporting|observation) (?:date|period)",
        "period(?: date)?|date|week|quarter|cutoff",
    ],
    "email": [f"{_WHO}?e ?mail(?: address)?"],
    # These name no channel, so they hold for any campaign.
    "do_not_contact": [
        "(?:is |has )?(?:(?:do ?not|dont) ?contact|dnc|opt(?:ed)? ?out)(?: flag| c)?"
    ],
    "arm": [
        "(?:(?:treatment|test|experiment|campaign|offer) )?(?:arm|variant)|assignment"
        "|treatment(?: group)?|treated|(?:test|experiment) group",
        "offer(?: name| type)?",
        "group",
    ],
    "id": [f"{_WHO}(?:id|number|no|key)|id", ".* (?:id|uuid|guid)"],
}


def same_header(name: str | None, columns: Iterable[str]) -> list[str]:
    """The columns that are this name, however its words are cased and separated."""
    if not name:
        return []
    columns = list(columns)
    for normalise in (str, fold, _without_separators):
        wanted = normalise(str(name))
        matches = [column for column in columns if normalise(column) == wanted]
        if matches:
            return matches
    return []


def _without_separators(header: str) -> str:
    return re.sub(r"[\s_.\-]", "", fold(header)) or header


def resolve_column(name: str, columns: Iterable[str]) -> str:
    """Return the column that a user means."""
    columns = list(columns)
    matches = same_header(name, columns)
    if len(matches) != 1:
        raise unknown("column", name, columns)
    return matches[0]


@lru_cache(2**13)
def header_words(header: str) -> str:
    """A header as lower-case words, without any time zone after them."""
    return re.sub(_ZONE, "", words(header))


def role_candidates(role: str, columns: Iterable[str]) -> list[str]:
    """The columns that have a usual header for the role."""
    headers = {name: header_words(name) for name in columns}
    for pattern in map(re.compile, _HEADERS[role]):
        matches = [name for name, header in headers.items() if pattern.fullmatch(header)]
        if matches:
            return matches
    return []


def do_not_contact_columns(joined: Mapping[str, Sequence[str]]) -> list[str]:
    """Of each joined table's columns, those that bar all contact without being named."""
    return [
        name
        for table, columns in joined.items()
        for name in columns
        if role_candidates("do_not_contact", [name.removeprefix(f"{table}.")])
    ]


def find_role_column(role: str, columns: Iterable[str]) -> str | None:
    """Return the one column with a usual header for the role. More than one is the user's call."""
    return only_candidate(role, role_candidates(role, columns))


def only_candidate(role: str, columns: list[str]) -> str | None:
    """Return the column that could have a role, if there is one, and refuse several."""
    if len(columns) > 1:
        ambiguity = ambiguous_role(role, columns)
        raise InputError(ambiguity.message, code=ambiguity.code, hint=ambiguity.hint)
    return columns[0] if columns else None


def ambiguous_role(role: str, columns: list[str]) -> Diagnostic:
    return Diagnostic(
        "ambiguous-role",
        f"Several columns could be the {role}: {listing(columns)}.",
        f"Name one with `{role}=`.",
    )


def is_row_number(header: str) -> bool:
    return bool(re.fullmatch(r"unnamed 0|index|row ?(?:number|num|no)?", words(header)))


def looks_like_id(header: str) -> bool:
    return is_row_number(header) or bool(role_candidates("id", [header]))


def looks_like_label(header: str) -> bool:
    return any(re.fullmatch(pattern, words(header)) for pattern in _HEADERS["label"][:2])


def looks_like_account(header: str) -> bool:
    return bool(re.fullmatch(_HEADERS["id"][0], words(header)))


def looks_like_money(header: str) -> bool:
    if any(role_candidates(role, [header]) for role in ("revenue", "clv", "amount", "charge")):
        return True
    total = f"total (?:.* )?(?:charges|revenue|fees|spend|paid){_CURRENCY}"
    return bool(re.fullmatch(total, words(header)))


def names_a_term(header: str) -> bool:
    """Whether a period in this column would be that of a contract, or of its billing."""
    return bool(re.search(rf"\b(?:contract|term|commitment|interval|{_BILLED})\b", words(header)))


def names_a_customer(header: str) -> bool:
    return bool(re.fullmatch(f"{_WHO}|kunde|cliente|klant|phone|msisdn", words(header)))


def records_leaving(header: str) -> bool:
    """Whether an end date's header speaks of what happened, and not of a contract's term."""
    return bool(re.fullmatch(f"{_CANCELLED}|{_WHO}?ended{_WHEN}", header_words(header)))
