"""Which column is the label, the tenure, the revenue and the id."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from eprofits._inputs import Bools, InputError, fold, listing, unknown
from eprofits.io._cells import MISSING, VOID
from eprofits.value._units import words

AMOUNTS = ("tenure", "revenue", "clv")  # the roles that an Economics names
_WHO = "(?:(?:customer|cust|client|account|subscriber|subscription|member|user|contract) ?)"
_SPAN = "(?:days?|weeks?|months?|years?)"
_IN = f"(?: (?:in )?{_SPAN})?"
_PERIOD = "(?:weekly|monthly|quarterly|annual|yearly)"
_MONEY = "(?:charges?|revenue|fees?|bill|spend|price|payment|amount)"
_WHEN = " ?(?:date|dt|at|on)"
_CURRENCY = "(?: (?:in )?(?:usd|eur|gbp))?"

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
        f"|arr(?: amount)?|revenue){_CURRENCY}",
    ],
    "clv": [f"(?:clv|cltv|ltv|(?:customer )?life ?time value|customer value){_CURRENCY}"],
    "start": [
        f"{_WHO}?(?:start(?:ed)?|sign(?:ed)? ?up|join(?:ed)?|activation|subscribed){_WHEN}"
        f"|{_WHO}since|date (?:joined|started|of (?:joining|sign ?up))|joined|start",
        f"{_WHO}?(?:created|registration|registered){_WHEN}",
    ],
    "end": [
        f"(?:churn(?:ed)?|cancel(?:l?ed|l?ation)?|termination|leaving|left){_WHEN}"
        "|date (?:left|churned|cancell?ed)",
        f"{_WHO}?end(?:ed)?{_WHEN}|end",
    ],
    "id": [f"{_WHO}(?:id|number|no|key)|id", ".* (?:id|uuid|guid)"],
}

_YES, _NO = {"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"}
_LEFT = {"churned", "churn", "churner", "left", "lost", "exited", "cancelled", "canceled"}
_LEFT |= {"attrited", "attrited customer"}
_STAYED = {"stayed", "stay", "joined", "active", "retained", "current", "existing", "new"}
_STAYED |= {"existing customer", "not churned", "no churn"}
# Under such a header, "yes" may well mean that the customer stayed.
_UNCLEAR = (
    "status|(?:in)?active|retained|retention|renew\\w*|stay\\w*|surviv\\w*|censor\\w*|not?|non"
    "|saved?|kept|keep|still|subscribed|alive|accept\\w*|remain\\w*|continu\\w*|loyal|current|paying"
)


def resolve(name: str, columns: Iterable[str]) -> str:
    """Return the column that a user means, whatever the case and spacing."""
    columns = list(columns)
    if name in columns:
        return name
    same = [each for each in columns if fold(each) == fold(name)]
    if len(same) != 1:
        raise unknown("column", name, columns)
    return same[0]


def candidates(role: str, columns: Iterable[str]) -> list[str]:
    spelt = {name: words(name) for name in columns}
    for pattern in _HEADERS[role]:
        if found := [name for name in spelt if re.fullmatch(pattern, spelt[name])]:
            return found
    return []


def find(role: str, columns: Iterable[str]) -> str | None:
    """Return the one column with a usual header for the role. More than one is the user's call."""
    found = candidates(role, columns)
    if len(found) > 1:
        raise InputError(
            f"Several columns could be the {role}: {listing(found)}. Name one with `{role}=`."
        )
    return found[0] if found else None


def not_found(role: str, frame: pl.DataFrame) -> InputError:
    possible = [
        each.name
        for each in frame
        if (each.n_unique() <= 5 if role == "label" else each.dtype.is_numeric())
    ]
    other = ", or a column of ready lifetime values with `clv=`" if role != "label" else ""
    other = ", its dates with `start=` and `end=`" * (role == "tenure") + other
    return InputError(
        f"No column has a usual header for the {role}. Name it with `{role}=`{other}. "
        f"Candidates: {listing(possible or frame.columns, 40)}."
    )


def looks_like_id(header: str) -> bool:
    saved_index = re.fullmatch(r"unnamed 0|index|row ?(?:number|num|no)?", words(header))
    return bool(saved_index or candidates("id", [header]))


def looks_like_label(header: str) -> bool:
    return any(re.fullmatch(pattern, words(header)) for pattern in _HEADERS["label"][:2])


def looks_like_account(header: str) -> bool:
    return bool(re.fullmatch(_HEADERS["id"][0], words(header)))


def _listed(churned: object) -> list[object]:
    if isinstance(churned, list | tuple | set):
        return list(churned)
    return [] if churned is None else [churned]


def without_gaps(label: pl.Series, churned: object) -> pl.Series:
    """Empty the cells such as N/A, unless they are all that marks a stayer, or mark a churner."""
    if label.dtype != pl.String:
        return label
    label = label.set(label.str.contains(VOID).fill_null(False), None)
    named = {*map(fold, _listed(churned))}
    others = [each for each in label.drop_nulls().unique() if fold(each) not in named]
    values = pl.Series(others, dtype=pl.String)
    gaps = values.filter(values.str.contains(MISSING))
    return label.set(label.is_in(gaps.implode()), None) if 0 < len(gaps) < len(values) else label


def churn_values(label: pl.Series, churned: object) -> list[object]:
    """Return the values of the label column that mean that the customer left."""
    values = label.drop_nulls().unique().sort().to_list()
    spelt = {value: fold(value) for value in values}
    if churned is not None:
        named = _listed(churned)
        for each in named:
            if fold(each) not in spelt.values():
                raise unknown(f"`churned=` value of {label.name!r}:", each, values)
        return [value for value in values if spelt[value] in map(fold, named)]
    header = words(label.name)
    about_churn = re.fullmatch(_HEADERS["label"][0], header)
    yes_is_churn = about_churn or not re.search(rf"\b(?:{_UNCLEAR})\b", header)
    left, stayed = (_LEFT | _YES, _STAYED | _NO) if yes_is_churn else (_LEFT, _STAYED)
    if not set(spelt.values()) <= left | stayed:
        raise InputError(
            f"The label {label.name!r} holds {listing(values)}. Say which value marks a churner "
            "with `churned=`, or name another column with `label=`."
        )
    return [value for value in values if spelt[value] in left]


def marked(label: pl.Series, y: Bools) -> str:
    values = listing(label.filter(y).unique().sort()) if y.any() else "no value"
    return f"In {label.name!r}, {values} marks a churner."


@dataclass(frozen=True)
class Labels:
    """The values that a label column is known to have, in folded spelling."""

    churned: Sequence[str] = ()
    stayed: Sequence[str] = ()

    @classmethod
    def of(cls, label: pl.Series, y: Bools) -> Self:
        return cls(*(sorted({*map(fold, label.filter(rows).unique())}) for rows in (y, ~y)))

    def left(self, label: pl.Series, churned: object = None) -> Bools:
        """Mark the churners in a table that need not have any. An empty cell is not one."""
        values = without_gaps(label, churned).drop_nulls().unique().to_list()
        if churned is None:
            new = [each for each in values if fold(each) not in (*self.churned, *self.stayed)]
            found = [each for each in values if fold(each) in self.churned]
            found += churn_values(pl.Series(label.name, new), None)
        else:
            found = churn_values(label, churned)
        left = label.is_in(found) if found else label.is_null() & False
        return left.fill_null(False).to_numpy()
