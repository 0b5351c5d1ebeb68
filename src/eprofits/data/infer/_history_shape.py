"""Whether a table is a history, and which of its columns say who was a customer when."""

import re
from contextlib import suppress

import polars as pl

from eprofits._text import listing
from eprofits.data._headers import (
    AMOUNTS,
    candidates,
    looks_like_account,
    names_a_customer,
    resolve,
)
from eprofits.data.infer._roles import refusal
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics
from eprofits.economics._time_units import words
from eprofits.io._dates import as_months_or_dates
from eprofits.settings._commands import HistorySettings

_NAMED = ("id", "group", "snapshot", "start", "end", "label")


def is_history(frame: pl.DataFrame, settings: HistorySettings) -> bool:
    """Whether to read the table as a history. One with a label is read so only on request."""
    asked = [name for name in ("events", "snapshot", "grace") if _given(settings, name)]
    dated = bool(settings.snapshot or settings.end or _snapshot(frame, settings)) or (
        bool(settings.start or candidates("start", frame.columns))
        and bool(candidates("end", frame.columns))
    )
    # A horizon from a settings file may be meant for a plan on a table without dates.
    if settings.horizon is not None and (dated or not settings.came_from_file("horizon")):
        asked.append("horizon")
    if settings.window is not None:
        if set(asked) - {"horizon"} or (asked and not settings.came_from_file("horizon")):
            raise InputError(
                f"`window=` is for a table with a label that says who churned, and `{asked[0]}=` "
                "is for a dated history, in which the dates show who churned. Give only one of the "
                "two options."
            )
        return False
    labelled = settings.label or settings.churned or candidates("label", frame.columns)
    return bool(asked) or (dated and not labelled)


def _given(settings: HistorySettings, name: str) -> bool:
    value = getattr(settings, name)
    return value is not None and not (isinstance(value, list | tuple | dict) and not value)


def better_way(frame: pl.DataFrame, settings: HistorySettings) -> list[str]:
    """What to tell someone whose labelled table could be read as a history."""
    if settings.window is not None:
        return []
    if name := _snapshot(frame, settings):
        return [
            f"The same ids come back with other dates in {name!r}, so these rows look like "
            "snapshots of the same customers at different times. Each row is read as a customer of "
            "its own, which makes the results look better and more certain than they are. Set "
            "`horizon=` to 3, or another number of months to forecast, to read the rows as a "
            "history."
        ]
    dates = (
        getattr(settings, role) or candidates(role, frame.columns) for role in ("start", "end")
    )
    return [
        "This table has start and end dates, but churn is taken from its label. That says who left "
        "at any time in the past, and not who will leave next. Set `horizon=` to 3, or another "
        "number of months, to learn from the dates and get a forecast for that period."
    ] * all(dates)


def _customers(frame: pl.DataFrame) -> list[str]:
    """The id columns, with those of customers before those of their subscriptions."""
    ids = candidates("id", frame.columns)
    ids += [name for name in frame.columns if name not in ids and _names_an_account(name)]

    def rank(name: str) -> tuple[bool, bool, int]:
        owner = _names_an_account(name) and not re.match("subscription|contract|id$", words(name))
        return not owner, "user" in words(name), -frame[name].n_unique()

    return sorted(ids, key=rank)


def _names_an_account(header: str) -> bool:
    firm = re.fullmatch(r"(?:org|organi[sz]ation|company|tenant|workspace) ?id", words(header))
    return bool(firm or looks_like_account(header) or names_a_customer(header))


def _snapshot(frame: pl.DataFrame, settings: HistorySettings) -> str | None:
    """The column of dates under a usual header, if customers come back with other dates in it."""
    names = candidates("snapshot", frame.columns)
    named = settings.group or settings.id
    if not names or not (ids := [resolve(named, frame.columns)] if named else _customers(frame)):
        return None
    customers = frame[ids[0]].n_unique()
    # Where the start changes as often, the rows are a customer's subscriptions.
    starts = [frame.n_unique([ids[0], name]) for name in candidates("start", frame.columns)]
    for name in names:
        pairs = frame.n_unique([ids[0], name])
        if pairs > 1.2 * customers and all(pairs > 1.2 * each for each in starts):
            with suppress(InputError):
                as_months_or_dates([frame[name].head(1000)], None, usual=True)
                return name
    return None


def history_roles(
    frame: pl.DataFrame, settings: HistorySettings, economics: Economics, valued: bool
) -> dict[str, str]:
    """``valued`` says that revenue or a lifetime value is needed."""
    named = {role: getattr(settings, role) for role in _NAMED}
    named |= {role: getattr(economics, role) for role in AMOUNTS}
    roles = {role: resolve(name, frame.columns) for role, name in named.items() if name}
    if "group" in roles:  # an account is one customer
        roles["id"] = roles.pop("group")
    if "snapshot" not in roles and (name := _snapshot(frame, settings)):
        roles["snapshot"] = name
    unsure: dict[str, list[str]] = {}

    def find(role: str, header: str = "", needed: bool = True) -> bool:
        free = [name for name in frame.columns if name not in roles.values()]
        if role not in roles and (names := candidates(header or role, free)):
            roles[role] = names[0]
            unsure.update({role: names} if len(names) > 1 and needed else {})
        return role in roles

    find("start"), find("end"), find("label", needed=False)
    if "clv" not in roles and not find("revenue"):
        billed = economics.revenue_unit or candidates("period", frame.columns)
        _ = (billed and find("revenue", "amount")) or find("clv")
    if "snapshot" in roles:
        find("tenure"), find("label", "active", needed=False)
    elif "tenure" in roles:
        raise InputError("A history counts tenure from its dates, so leave out `tenure=`.")
    if "id" not in roles and (ids := [n for n in _customers(frame) if n not in roles.values()]):
        roles["id"] = ids[0]
    if "snapshot" in roles and "id" not in roles:
        raise InputError(
            "Snapshots need the customer's id, to follow each customer from one date to the next. "
            f"Name one of {listing(frame.columns, 40)} with `id=`."
        )
    if len(set(roles.values())) < len(roles):
        said = ", ".join(f"`{role}=` {name!r}" for role, name in roles.items())
        raise InputError(f"One column cannot have two roles: {said}. Name a column for each.")
    dates = [] if "snapshot" in roles else [each for each in ("start", "end") if each not in roles]
    money = ["revenue"] * (valued and not roles.keys() & {"revenue", "clv"})
    if dates or money or unsure:
        free = frame[[name for name in frame.columns if name not in roles.values()]]
        error = refusal(free, dates + money, unsure, {})
        if dates:
            error._revise(error.diagnostic.prefixed(_NO_DATES))
        raise error
    order = ("id", "snapshot", "start", "end", "label", *AMOUNTS)
    return {role: roles[role] for role in order if role in roles}


_NO_DATES = (
    "A history needs start and end dates, or a row for each customer and month, with its date "
    "column named in `snapshot=`. For a table whose label covers a known number of months, give "
    "those as `window=` instead. "
)


def other_ids(frame: pl.DataFrame, id: str) -> list[str]:
    return [name for name in _customers(frame) if name != id]
