"""A contact list's columns, after the id."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import listing
from eprofits._validation import as_amounts
from eprofits.data._headers import (
    same_header,
)
from eprofits.diagnostics import InputError
from eprofits.io._source import RawTable, Source
from eprofits.io._writers import as_text, escaped
from eprofits.settings._groups import File
from eprofits.settings._option import values

COLUMNS = ["offer", "churn_probability", "clv", "cost", "expected_gain", "control"]
COLUMNS += ["reason_1", "reason_2", "reason_3", "contact_cost", "accept_rate"]
# Lists of the first release lack these.
COLUMNS += ["assignment_probability", "stratum", "date", "horizon", "run"]
NUMBERS = ["churn_probability", "clv", "cost", "expected_gain", "contact_cost", "accept_rate"]
BEST, EXPLORE = "best", "explore"  # the strata
# What the outcomes may say of each contact.
DELIVERY = {"reached": pl.Boolean, "accepted": pl.Boolean, "actual_cost": pl.Float64}
ROUNDING = 0.0151  # by how much a sum of three amounts may be off on a written list


_MONEY = ("clv", "cost", "expected_gain", "contact_cost")
_CHANCES = ("churn_probability", "accept_rate", "assignment_probability")


def rounded(contacts: pl.DataFrame) -> pl.DataFrame:
    """Money to cents and probabilities to four places, or further where that leaves too little."""

    def places(values: pl.Series, least: int) -> int:
        sizes = np.abs(values.filter(values != 0).to_numpy())
        return max(least, 1 - math.floor(math.log10(np.median(sizes)))) if len(sizes) else least

    columns = [contacts[name].round(places(contacts[name], 2)) for name in _MONEY]
    columns += [contacts[name].round(places(contacts[name], 4)) for name in _CHANCES]
    # A chance of an assignment is a weight, so it must not become 0 or 1.
    exact, short = contacts[_CHANCES[-1]], columns.pop()
    columns.append(exact.zip_with(short.is_in([0.0, 1.0]), short))
    return contacts.with_columns(columns)


def escape_doubts(contacts: pl.DataFrame, carried: Sequence[str]) -> Iterator[str]:
    texts = [each for each in contacts[list(carried)] if each.dtype == pl.String]
    if changed := [each.name for each in texts if (escaped(each) != each).any()]:
        yield (
            f"Some values of {listing(changed)} start with a sign such as + or =, which a "
            "spreadsheet would run as a formula, so the CSV file has an apostrophe before them. "
            "If a program imports the list, write it as .xlsx, as .parquet or to a database."
        )


_CHANCE = "assignment_probability"


def is_list(cells: RawTable) -> bool:
    return all(same_header(name, cells.header) for name in ("control", "expected_gain", "offer"))


def _own_name(header: str) -> str:
    return next(iter(same_header(header, COLUMNS)), header)


def read_list(source: Any, settings: File) -> pl.DataFrame:
    """A list is as plan wrote it, or was saved again in the way that the settings describe."""
    try:
        return _list(Source(source).raw())
    except InputError:
        given = values(settings, File)
        given |= {} if Source(source).is_workbook else {"sheet": None}
        if given == values(File(), File):
            raise
    return _list(Source(source, **given).raw())


def _list(cells: RawTable) -> pl.DataFrame:
    """The id comes first, as in the file."""
    header = {_own_name(name): name.strip() for name in cells.header}
    if missing := [name for name in ("offer", "control", *NUMBERS) if name not in header]:
        raise InputError(
            f"The contact list has no column {listing(missing)}. Pass the list as plan wrote it, "
            "and then the outcomes."
        )
    if cells.frame.is_empty():
        raise InputError("The contact list holds nobody, so there is nothing to audit.")
    table = cells.table(
        text=[name for key, name in header.items() if key not in (*NUMBERS, _CHANCE, "horizon")]
    )
    diagnostics.emit(*(warning.prefixed("In the contact list: ") for warning in table.warnings))
    frame = table.frame.rename(_own_name)
    flags = frame["control"].cast(pl.String).str.to_lowercase()
    if not flags.is_in(["true", "false", "1", "0"]).fill_null(False).all():
        raise InputError("The contact list's 'control' column must be true or false in every row.")
    # A contact that explores may be expected to lose money.
    ranges: dict[str, tuple[float, ...]] = {
        n: () if n in ("expected_gain", "accept_rate") else (0,) for n in NUMBERS
    }
    ranges |= {_CHANCE: (1e-9, 1)} if _CHANCE in frame.columns else {}
    numbers = [pl.Series(n, as_amounts(f"The list's {n!r}", frame[n], *ranges[n])) for n in ranges]
    frame = frame.with_columns(
        *numbers, as_text(frame["offer"]), control=flags.is_in(["true", "1"])
    )
    if (frame["clv"] < frame["cost"] - frame["contact_cost"] - ROUNDING).any():
        raise InputError(
            "On the contact list, some offers cost more than the customer's lifetime value in "
            "'clv', so the list seems to have been edited. Pass the list as plan wrote it."
        )
    return frame


def reunited(lists: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Put each control group that has a file of its own back on its list."""

    def made(each: pl.DataFrame) -> tuple[Any, ...]:
        return tuple(str(each[name][0])[:16] for name in ("run", "date") if name in each.columns)

    whole = [each for each in lists if not each["control"].all()] or [*lists]
    for group in (each for each in lists if not any(each is one for one in whole)):
        places = [at for at, each in enumerate(whole) if made(each) == made(group)]
        if not (places := [at for at in places if not whole[at]["control"].any()]):
            raise InputError(
                "One file holds only a control group, but its 'run' and 'date' match no contact "
                "list that lacks a control group. Pass the list and the control group that the "
                "same plan wrote."
            )
        whole[places[0]] = pl.concat([whole[places[0]], group], how="diagonal_relaxed")
    for each in whole:
        if _CHANCE in each.columns and (each[_CHANCE] < 1).any() and not each["control"].any():
            diagnostics.uncoded(
                "The list was drawn with a control group, but those customers are not in this "
                "file. Without them, the campaign's effect cannot be measured. If plan wrote them "
                "to a file of their own, pass that file too. For an audit, name it in "
                "`control_in=`."
            )
    return whole
