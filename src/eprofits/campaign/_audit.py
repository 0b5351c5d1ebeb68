"""Join a contact list to its outcomes, and find what the campaign did."""

from collections.abc import Callable
from typing import Any

import polars as pl

from eprofits._inputs import InputError, as_amounts, counted, listing
from eprofits._records import Named
from eprofits.campaign._ids import COLUMNS, id_column, matched, require_unique
from eprofits.campaign._measuring import NUMBERS, Measured, bounded, rate
from eprofits.io._layout import is_saved_index
from eprofits.io._sinks import as_text
from eprofits.io._sources import Cells, is_path, kind_of, read_cells
from eprofits.settings._commands import AuditSettings
from eprofits.settings._groups import File
from eprofits.settings._option import values
from eprofits.tables._labels import Labels, marked, without_gaps
from eprofits.tables._roles import (
    candidates,
    find,
    looks_like_account,
    records_leaving,
    resolve,
    same_header,
)
from eprofits.tables._tenure import has_passed

_TAKEN = {
    "churned": "They are counted as churners.",
    "stayed": "They are counted as stayers.",
    "random": "They are left out, as lost by chance.",
}


class Findings(Measured):
    missing: str | None
    unmatched: list[str]
    unlisted_outcomes: int
    offers: list[Named[Measured]]


def _own_name(header: str) -> str:
    return next(iter(same_header(header, COLUMNS)), header)


def read_list(source: Any, settings: File, warn: Callable[..., None]) -> pl.DataFrame:
    """A list is as plan wrote it, or was saved again in the way that the settings describe."""
    try:
        return _list(read_cells(source), warn)
    except InputError:
        given = values(settings, File)
        given |= {} if is_path(source) and kind_of(source) == "workbook" else {"sheet": None}
        if given == values(File(), File):
            raise
    return _list(read_cells(source, **given), warn)


def _list(cells: Cells, warn: Callable[..., None]) -> pl.DataFrame:
    """The id comes first, as in the file."""
    header = {_own_name(name): name.strip() for name in cells.header}
    if missing := [name for name in ("offer", "control", *NUMBERS) if name not in header]:
        raise InputError(
            f"The contact list has no column {listing(missing)}. Pass the list as plan wrote it, "
            "and then the outcomes."
        )
    if cells.frame.is_empty():
        raise InputError("The contact list holds nobody, so there is nothing to audit.")
    table = cells.table(text=[name for key, name in header.items() if key not in NUMBERS])
    warn(*(f"In the contact list: {note}" for note in table.notes))
    frame = table.frame.rename(_own_name)
    flags = frame["control"].cast(pl.String).str.to_lowercase()
    if not flags.is_in(["true", "false", "1", "0"]).fill_null(False).all():
        raise InputError("The contact list's 'control' column must be true or false in every row.")
    numbers = [pl.Series(n, as_amounts(f"The list's {n!r}", frame[n], 0)) for n in NUMBERS]
    frame = frame.with_columns(
        *numbers, as_text(frame["offer"]), control=flags.is_in(["true", "1"])
    )
    if (frame["clv"] <= frame["cost"] - frame["contact_cost"]).any():
        raise InputError("The list has offers that cost all of a customer's 'clv'. Was it edited?")
    return frame


def _listed_ids(contacts: pl.DataFrame, theirs: list[str], named: str | None) -> pl.Series:
    """The list may have gained columns on its way through a spreadsheet or a CRM."""
    own = [name for name in contacts.columns if name not in COLUMNS and not is_saved_index(name)]
    shared = [name for name in own if same_header(name, theirs)]
    accounts = list(filter(looks_like_account, own))
    for found in (own, same_header(named, own), candidates("id", shared), shared, accounts):
        if len(found) == 1:
            return contacts[found[0]]
    raise InputError(
        f"The contact list has no sure id column{f' among {listing(own)}' * bool(own)}. Pass the "
        "list as plan wrote it."
    )


def audit(
    contacts: pl.DataFrame, cells: Cells, settings: AuditSettings, warn: Callable[..., None]
) -> tuple[Findings, str]:
    """The findings, and how the outcomes were read."""
    table = cells.table(text=cells.header)
    warn(*table.notes)
    frame = table.frame
    ids = _listed_ids(contacts, frame.columns, settings.id)
    id = id_column(settings.id, frame.columns, as_text(pl.Series([ids.name]))[0])
    label = settings.label or find("label", frame.columns)
    ends = list(filter(records_leaving, frame.columns))
    if label is None and len(ends) == 1:
        frame = frame.with_columns(has_passed(frame[ends[0]]).alias(label := "churned"))
        warn(f"The outcomes have no label, so those whose {ends[0]!r} has passed are churners.")
    if id is None or label is None:
        role = "id" if id is None else "label"
        raise InputError(
            f"The outcomes have no usual {role} column. Name one of {listing(frame.columns, 40)} "
            f"with `{role}=`."
        )
    require_unique(as_text(ids), "the contact list")
    require_unique(as_text(frame[id]), "the outcomes")
    outcome = without_gaps(frame[resolve(label, frame.columns)], settings.churned)
    left, doubts = Labels().left(outcome, settings.churned)
    warn(*doubts)
    churned = pl.Series(left).set(outcome.is_null(), None)
    places, loosely = matched(ids, frame[id])
    joined = contacts.with_columns(churned=churned.gather(places))
    lost, known = joined.filter(joined["churned"].is_null()), joined.drop_nulls("churned")
    if known.is_empty():
        raise InputError(
            f"No listed id, such as {listing(ids[:3])}, has an outcome. The outcomes' {id!r} has "
            f"{listing(frame[id][:3])}. Name the matching column with `id=`."
        )
    assumed = {"churned": True, "stayed": False}.get(settings.missing or "")
    if len(lost) and known["churned"].n_unique() == 1 and assumed in (None, known["churned"][0]):
        raise InputError(
            f"Every listed customer with an outcome {'left' if known['churned'][0] else 'stayed'}, "
            f"and {len(lost):,} have none. Give {outcome.name!r} for churners and stayers alike, "
            "or say what became of the others with `missing=`."
        )
    if settings.id is None and not same_header(ids.name, [id]):
        warn(f"The list's {ids.name!r} was matched with {id!r}. If that is another id, set `id=`.")
    if loosely:
        warn(f"{counted(loosely, 'id')} matched only without their case or leading zeros.")
    if len(lost):
        meaning = (
            "Unless they were lost by chance, leaving them out misjudges the effect. Say what "
            "became of them with `missing=`: churned, stayed or random."
        )
        meaning = _TAKEN.get(settings.missing or "", meaning)
        warn(
            f"No outcome was found for {counted(len(lost), 'listed customer')} "
            f"({lost['control'].sum():,} of them in the control group): "
            f"{listing(lost[ids.name], 5)}. {meaning}"
        )
    if assumed is not None:
        known = joined.with_columns(pl.col("churned").fill_null(assumed))
    rows = joined if settings.missing is None else known
    found = Findings(
        **vars(bounded(rows)),
        missing=settings.missing,
        unmatched=as_text(lost[ids.name]).to_list(),
        unlisted_outcomes=len(frame) - places.count(),
        offers=[Named(e["offer"][0], bounded(e)) for e in rows.sort("offer").partition_by("offer")],
    )
    if found.control and found.forecast_churn is not None:
        seen = rate(known.filter("control")["churned"].to_numpy())
        if abs(seen.estimate - found.forecast_churn) > 0.8 * (seen.high - seen.low):
            warn(
                f"The control group churned at {seen.estimate:.1%}, where the plan expected "
                f"{found.forecast_churn:.1%}. If the outcomes cover another period than the "
                "forecast did, give the next plan that period as its horizon."
            )
    return found, f"Outcomes were matched on {id!r}. {marked(outcome, left)}"
