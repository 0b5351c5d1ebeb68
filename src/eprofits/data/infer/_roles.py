"""Give each role of a labelled table its column, or say at once all that are missing."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
from sklearn.base import clone

from eprofits import diagnostics
from eprofits._text import fold, listing, words
from eprofits.data._headers import (
    AMOUNTS,
    ambiguous_role,
    header_words,
    looks_like_account,
    looks_like_id,
    resolve_column,
    role_candidates,
)
from eprofits.data._identifiers import LEAST_DISTINCT, id_columns_by_values
from eprofits.data._labels import LEFT_WORDS, NO, STAYED_WORDS, YES, Labels, value_counts
from eprofits.data._schema import Schema
from eprofits.data._tenure import LEFT, TENURE
from eprofits.diagnostics import InputError, UnnamedRoles
from eprofits.economics._economics import Economics, check_settings, with_context
from eprofits.economics._horizon import Horizon
from eprofits.io._dates import holds_dates, holds_unix_times
from eprofits.settings._economics import BOUNDS
from eprofits.settings._groups import Columns

_IN_SETTINGS = ("label", "id", "group", "time", "start", "end")
_ORDER = ("label", "tenure", "start", "end", "revenue", "clv", "id")
_MEANINGS = {
    "label": "label, which says who churned",
    "tenure": "tenure, which says how long each customer has stayed",
    "revenue": "revenue, which says what each customer pays in a period",
    "start": "date of joining",
    "end": "date of leaving",
}
_ALTERNATIVES = {
    "label": (
        "If the table has dates of joining and leaving instead, name them with `start=` and `end=`."
    ),
    "tenure": "If the table has dates to count it from, name them with `start=` and `end=`.",
    "revenue": "If the table has lifetime values instead, name their column with `clv=`.",
}
# Words that make a column likelier, in the example that a refusal gives.
_SUGGESTIVE = {
    "tenure": "month|day|year|week|dur|length|time|since",
    "revenue": "month|fee|premium|price|charge|pay|amount|bill|revenue|spend",
    "start": "start|join|sign|creat|issue|from|since",
    "end": "end|cancel|term|until",
}
# Words of a billing system's other fields, which only resemble a role.
_MISLEADING = (
    r"\b(?:percent\w*|pct|rate|count|quantity|tax|discount|application|trial|period|due|total"
    r"|renew\w*|livemode|enabled|last|next)\b|^cancels? at$"
)


def copy_economics(settings: Columns) -> Economics:
    """A checked copy, for the roles to be filled in."""
    given = settings.economics or Economics()
    if not isinstance(given, Economics):
        raise InputError(
            "`economics=` takes an Economics object, such as Economics(margin=0.4).",
            code="wrong-type",
        )
    economics = with_context(clone(given), horizon=Horizon.of_label(settings.window))
    check_settings(economics)
    return economics


def resolve_rate_columns(settings: dict[str, Any], columns: Sequence[str]) -> dict[str, str]:
    """The rates that name a column, with that column's own spelling."""
    return {
        rate: _rate_column(rate, settings[rate], columns)
        for rate in BOUNDS
        if isinstance(settings.get(rate), str)
    }


def _rate_column(rate: str, name: str, columns: Sequence[str]) -> str:
    context = f"`{rate}=` takes a number such as 0.3, or a column. "
    with diagnostics.revising_errors(lambda error: error.prefixed(context)):
        return resolve_column(name, columns)


def resolve_retention_column(retention: Any, columns: Sequence[str]) -> Any:
    """Spell the column in ``"by:contract"`` as the table does."""
    if not isinstance(retention, str) or ":" not in retention:
        return retention
    kind, name = retention.split(":", 1)
    return f"{kind}:{resolve_column(name, columns)}"


def resolve_cost_columns(economics: Economics, columns: Sequence[str]) -> None:
    """Spell, in place, the columns that the rates and the retention curve name."""
    economics.set_params(**resolve_rate_columns(economics.get_params(), columns))
    economics.retention = resolve_retention_column(economics.retention, columns)


def set_amount_columns(economics: Economics, roles: Mapping[str, str]) -> None:
    economics.set_params(**{role: roles.get(role) for role in AMOUNTS})


def named_columns(roles: Iterable[str], settings: object, economics: Economics) -> dict[str, str]:
    """What the settings name for these roles, and the economics for the amounts."""
    names = {role: getattr(settings, role, None) for role in roles}
    names |= {role: getattr(economics, role) for role in AMOUNTS}
    return {role: name for role, name in names.items() if name is not None}


def require_distinct_columns(roles: Mapping[str, str]) -> None:
    if len(set(roles.values())) < len(roles):
        given = ", ".join(f"`{role}=` {name!r}" for role, name in roles.items())
        raise InputError(
            f"One column cannot have two roles: {given}.",
            code="two-roles",
            hint="Name a column for each.",
        )


def table_roles(
    frame: pl.DataFrame,
    settings: Columns,
    economics: Economics,
    scores: Sequence[str],
    needs_tenure: bool = True,
) -> dict[str, str]:
    """The ``scores`` get no role. The frame may have no rows, but only its types."""
    names = named_columns(_IN_SETTINGS, settings, economics)
    named = {role: resolve_column(name, frame.columns) for role, name in names.items()}
    for name in scores:
        if name in named.values():
            raise InputError(
                f"{name!r} already has another role, so it cannot also be a score.",
                code="two-roles",
                hint="Name another column with `score=`.",
            )
    # These may share a column with another role: an account's id often groups its rows.
    splitting = {role: named.pop(role) for role in ("group", "time") if role in named}
    roles = _find_roles(
        frame,
        named,
        scores,
        has_as_of=settings.as_of is not None,
        has_revenue_unit=economics.revenue_unit is not None,
        has_window=bool(settings.window),
        needs_tenure=needs_tenure,
    )
    if roles["label"] == LEFT and settings.churned is not None:
        raise InputError(
            "`churned=` needs a label, but none was found.",
            code="churned-without-label",
            hint="Name it with `label=`.",
        )
    if "start" in roles and economics.tenure_unit not in (None, "days"):
        raise InputError(
            "Tenure from dates is in days, so leave out `tenure_unit=`.", code="tenure-from-dates"
        )
    return roles | splitting


def _find_roles(
    frame: pl.DataFrame,
    named: dict[str, str],
    scores: Sequence[str],
    has_as_of: bool,
    has_revenue_unit: bool,
    has_window: bool,
    needs_tenure: bool,
) -> dict[str, str]:
    """Add the roles that the user left unnamed. With a window, no date of leaving is needed."""
    require_distinct_columns(named)
    roles = dict(named)
    ambiguous: dict[str, list[str]] = {}
    free = [name for name in frame.columns if name not in (*roles.values(), *scores)]

    def find(role: str, headers_of: str = "") -> bool:
        if role in roles:
            return True
        names = role_candidates(headers_of or role, free)
        if not names:
            return False
        if len(names) > 1 and not (role == "label" and _labels_agree(frame, names)):
            ambiguous[role] = names
        roles[role] = names[0]
        return True

    has_value = "clv" in roles or find("revenue") or find("clv")
    if not has_value and (has_revenue_unit or role_candidates("period", frame.columns)):
        find("revenue", headers_of="amount")
    is_dated = has_as_of or "start" in roles or "end" in roles
    if is_dated and "tenure" in roles:
        raise InputError(
            "Tenure can come from a column or be counted from dates, but not both.",
            code="tenure-from-dates",
            hint="Give either `tenure=`, or `start=`, `end=` and `as_of=`.",
        )
    if not find("label") and "tenure" not in roles:
        is_dated = is_dated or all(role_candidates(role, free) for role in ("start", "end"))

    needed = ["label"] if "clv" in roles else ["label", "revenue"]
    if is_dated or not (find("tenure") or "clv" in roles or not needs_tenure):
        if find("start") or is_dated:
            needed += ["start"] if has_window else ["start", "end"]
        else:
            needed.append("tenure")
    if "start" in needed:
        find("end")
        if not has_window:
            roles.setdefault("label", LEFT)
        is_taken = TENURE in map(fold, frame.columns)
        roles["tenure"] = f"{TENURE}_from_dates" if is_taken else TENURE

    missing = [role for role in needed if role not in roles]
    if missing or ambiguous:
        alternatives = dict(_ALTERNATIVES)
        if has_window:
            alternatives["label"] = (
                "With `window=`, the label cannot be worked out from dates of leaving."
            )
        unused = frame[[name for name in free if name not in roles.values()]]
        raise unnamed_roles(unused, missing, ambiguous, alternatives)
    if "id" not in roles:
        id_column = _find_id(frame, [name for name in free if name not in roles.values()])
        if id_column:
            roles["id"] = id_column
    return {role: roles[role] for role in _ORDER if role in roles}


def _find_id(frame: pl.DataFrame, unused: list[str]) -> str | None:
    """Any of several ids would name the customers, so the choice need not stop the run."""
    ids = role_candidates("id", unused)
    if not any(map(looks_like_account, ids)):
        ids += id_columns_by_values(frame, [name for name in unused if name not in ids])
        ids = [name for name in ids if frame[name].n_unique() >= LEAST_DISTINCT * len(frame)]
    return max(ids, key=lambda name: frame[name].drop_nulls().n_unique(), default=None)


def _labels_agree(frame: pl.DataFrame, labels: list[str]) -> bool:
    """Whether several label columns, such as Yes/No beside 1/0, mark the same churners."""
    with suppress(InputError), diagnostics.capture(), diagnostics.gathering_questions():
        markings = {Labels().churners(frame[name]).tobytes() for name in labels}
        return len(markings) == 1 and len(frame) > 0
    return False


def unnamed_roles(
    unused: pl.DataFrame,
    missing: Sequence[str],
    ambiguous: Mapping[str, list[str]],
    alternatives: Mapping[str, str] = {},
    introduction: Sequence[str] = (),
) -> UnnamedRoles:
    """The error for all the roles that need naming, with settings that would do, if any would."""
    sentences = list(introduction)
    example: dict[str, str] = {}
    for role, names in ambiguous.items():
        ambiguity = ambiguous_role(role, names)
        sentences += [ambiguity.message, *ambiguity.hints]
    for role in missing:
        fitting = [values for values in unused if _could_be(role, values)]
        sentences.append(f"No column has a usual header for the {_MEANINGS[role]}.")
        sentences.append(f"Name it with `{role}=`.")
        if role in alternatives:
            sentences.append(alternatives[role])
        if fitting:
            sentences.append(f"Candidates: {listing((values.name for values in fitting), 40)}.")
        else:
            sentences.append("No column looks fit for it.")
        available = [values for values in fitting if values.name not in example.values()]
        if available:
            example |= _example_settings(role, available)
    # Between several usual headers, any choice would be a guess.
    is_whole = all(role in example for role in missing) and len(unused) > 0 and not ambiguous
    return UnnamedRoles(sentences[0], example if is_whole else {}, hint=tuple(sentences[1:]))


def _could_be(role: str, values: pl.Series) -> bool:
    if role == "label":
        return values.is_empty() or 2 <= values.drop_nulls().n_unique() <= 5
    if role in ("start", "end"):
        return values.is_empty() or holds_dates(values) or holds_unix_times(values)
    is_amount = values.dtype.is_numeric() and not looks_like_id(values.name)
    return is_amount and (role == "revenue" or not (values < 0).any())


def _example_settings(role: str, columns: list[pl.Series]) -> dict[str, str]:
    """Name one of these columns for the role, but only if no other is nearly as likely."""
    if role == "label":
        labels = [values for values in columns if _looks_like_label(values)]
        if len(labels) != 1:
            return {}
        counts = value_counts(labels[0])
        return {"label": labels[0].name, "churned": str(min(counts, key=counts.__getitem__))}

    likely = [values for values in columns if not re.search(_MISLEADING, header_words(values.name))]
    if role in AMOUNTS:
        likely = [values for values in likely if _looks_like_amount(values)]
    suggestive = [values for values in likely if re.search(_SUGGESTIVE[role], words(values.name))]
    if not suggestive and role in AMOUNTS:  # under foreign headers, only their types tell
        suggestive = [
            values for values in likely if values.dtype.is_integer() == (role == "tenure")
        ]
    return {role: suggestive[0].name} if len(suggestive) == 1 else {}


def _looks_like_label(values: pl.Series) -> bool:
    levels = set(map(fold, values.drop_nulls().unique()))
    is_yes_or_no = len(levels) == 2 and levels <= YES | NO | LEFT_WORDS | STAYED_WORDS
    return is_yes_or_no and not re.search(_MISLEADING, header_words(values.name))


def _looks_like_amount(values: pl.Series) -> bool:
    is_serial = values.dtype.is_integer() and values.n_unique() == len(values)
    return values.n_unique() > 2 and not is_serial and not holds_unix_times(values)


def describe_roles(schema: Schema, details: Mapping[str, str]) -> list[str]:
    """A sentence for each role. ``details`` has the words that follow a role's column."""
    details = {
        "start": f", with {schema.date_order} dates" if schema.date_order else "",
        "clv": ", taken as each customer's lifetime value, with no margin applied",
        **details,
    }
    return [
        f"{'CLV' if role == 'clv' else role.capitalize()}: {name!r}{details.get(role, '')}."
        for role, name in schema.roles.items()
    ]
