"""Find the roles that the user left unnamed, or say at once all that are missing."""

import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from eprofits._text import fold, listing
from eprofits.data._headers import candidates, looks_like_id
from eprofits.data._labels import Labels, counts_of
from eprofits.data._tenure import LEFT, TENURE
from eprofits.diagnostics import InputError, UnnamedRoles
from eprofits.economics._time_units import words
from eprofits.io._dates import holds_dates

_ORDER = ("label", "tenure", "start", "end", "revenue", "clv", "id")
_INSTEAD = {
    "label": (
        " If the table has dates of joining and leaving instead, name them with `start=` and "
        "`end=`."
    ),
    "tenure": " If the table has dates to count it from, name them with `start=` and `end=`.",
    "revenue": " If the table has lifetime values instead, name their column with `clv=`.",
}
_MEANINGS = {
    "label": "label, which says who churned",
    "tenure": "tenure, which says how long each customer has stayed",
    "revenue": "revenue, which says what each customer pays in a period",
    "start": "date of joining",
    "end": "date of leaving",
}
_HINTS = {
    "tenure": "month|day|year|week|dur|length|time|since",
    "revenue": "month|fee|premium|price|charge|pay|amount|bill|revenue|spend",
    "start": "start|join|sign|creat|issue|from|since",
}


def found_roles(
    frame: pl.DataFrame,
    named: dict[str, str],
    not_roles: Sequence[str],
    dated: bool,
    billed: bool,
    windowed: bool,
) -> dict[str, str]:
    """``dated`` says that the user gave the export's date, ``billed`` the revenue's unit, and
    ``windowed`` the label's window, with which no date of leaving is needed."""
    if len(set(named.values())) < len(named):
        said = ", ".join(f"`{role}=` {name!r}" for role, name in named.items())
        raise InputError(f"One column cannot have two roles: {said}. Name a column for each.")
    roles, unsure = dict(named), dict[str, list[str]]()
    free = [name for name in frame.columns if name not in (*roles.values(), *not_roles)]

    def find(role: str, header: str = "") -> bool:
        if role not in roles and (names := candidates(header or role, free)):
            if len(names) > 1 and not (role == "label" and _agree(frame, names)):
                unsure[role] = names
            roles[role] = names[0]
        return role in roles

    valued = "clv" in roles or find("revenue") or find("clv")
    if not valued and (billed or candidates("period", frame.columns)):
        find("revenue", "amount")
    dated = dated or bool(roles.keys() & {"start", "end"})
    if dated and "tenure" in roles:
        raise InputError(
            "Tenure can come from a column or be counted from dates, but not both. Give either "
            "`tenure=`, or `start=`, `end=` and `as_of=`."
        )
    if not find("label") and "tenure" not in roles:
        dated = dated or all(candidates(role, free) for role in ("start", "end"))
    needed = ["label", *["revenue"] * ("clv" not in roles)]
    if dated or not (find("tenure") or "clv" in roles):
        dates = ["start"] if windowed else ["start", "end"]
        needed += dates if any([find("start"), dated]) else ["tenure"]
    if "start" in needed:
        find("end")
        if not windowed:
            roles.setdefault("label", LEFT)
        roles["tenure"] = TENURE + "_from_dates" * (TENURE in map(fold, frame.columns))
    if (missing := [role for role in needed if role not in roles]) or unsure:
        instead = _INSTEAD | (
            {"label": " With `window=`, the label cannot be worked out from dates of leaving."}
            if windowed
            else {}
        )
        raise refusal(frame[[n for n in free if n not in roles.values()]], missing, unsure, instead)
    # No figure depends on the id, so several candidates need not stop the run.
    if "id" not in roles and (ids := candidates("id", free)):
        roles["id"] = max(ids, key=lambda name: frame[name].n_unique())
    return {role: roles[role] for role in _ORDER if role in roles}


def _agree(frame: pl.DataFrame, labels: list[str]) -> bool:
    """Whether several label columns, such as Yes/No beside 1/0, mark the same churners."""
    with suppress(InputError):
        return len({Labels().left(frame[n])[0].tobytes() for n in labels}) == 1 and len(frame) > 0
    return False


def _could_be(role: str, values: pl.Series) -> bool:
    if role == "label":
        return values.is_empty() or 2 <= values.drop_nulls().n_unique() <= 5
    if role in ("start", "end"):
        return values.is_empty() or holds_dates(values)
    numbers = values.dtype.is_numeric() and not looks_like_id(values.name)
    return numbers and (role == "revenue" or not (values < 0).any())


def _likeliest(role: str, columns: list[pl.Series]) -> pl.Series:
    if role == "label":  # exports put it last
        return min(reversed(columns), key=lambda values: values.drop_nulls().n_unique())

    def merit(values: pl.Series) -> tuple[bool, ...]:
        hinted = bool(re.search(_HINTS.get(role, "end|cancel|term|until"), words(values.name)))
        fits = values.dtype.is_integer() == (role == "tenure")
        serial = values.dtype.is_integer() and values.n_unique() == len(values)
        return values.n_unique() > 2, not serial, fits, hinted, values.n_unique() > 12

    return max(columns, key=merit)


def refusal(
    free: pl.DataFrame, missing: list[str], unsure: dict[str, list[str]], instead: dict[str, str]
) -> InputError:
    said, example = [], {role: names[0] for role, names in unsure.items()}
    for role, names in unsure.items():
        said += [f"Several columns could be the {role}: {listing(names)}. Name one with `{role}=`."]
    for role in missing:
        columns = [values for values in free if _could_be(role, values)]
        those = f"Candidates: {listing((each.name for each in columns), 40)}."
        what = _MEANINGS.get(role, role)
        said += [
            f"No column has a usual header for the {what}. Name it with `{role}=`."
            f"{instead.get(role, '')} {those if columns else 'No column looks fit for it.'}"
        ]
        if columns := [each for each in columns if each.name not in example.values()]:
            example[role] = (chosen := _likeliest(role, columns)).name
            if role == "label" and (counts := counts_of(chosen)):
                example["churned"] = str(min(counts, key=counts.__getitem__))
    whole = example.keys() >= {*missing} and (len(free) > 0 or not missing)
    return UnnamedRoles(" ".join(said), example if whole else {})
