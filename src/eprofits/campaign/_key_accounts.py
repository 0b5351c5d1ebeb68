"""The accounts that are too important to be held back in a control group."""

from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._text import counted, listing
from eprofits.campaign._suppression_files import (
    as_text,
    distinct_ids,
    place_of_ids,
    tables_and_ids,
    varies_as_a_flag,
)
from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._ids import CustomerIds
from eprofits.diagnostics import InputError
from eprofits.io._source import Source
from eprofits.io._tables import RawTable

_ONLY_IDS = "Keep only the key accounts in it, and only their ids."


def find_key_accounts(given: Any, customers: ActiveCustomers, encoding: str) -> Bools:
    """Mark the active customers whom ``never_control=`` names."""
    if given is None:
        return np.zeros(len(customers.rows), np.bool_)
    everyone = customers.everyone
    tables, ids = tables_and_ids(given, option="never_control")
    lists = [distinct_ids(pl.Series(ids, dtype=pl.String))] if ids or not tables else []
    for table in tables:
        sheets = Source(table, encoding=encoding).sheets().values()
        lists.append(pl.concat(_read_ids(cells, everyone) for cells in sheets))
    for entries in lists:
        _check_matches(entries, everyone)
    return customers.ids.among(pl.concat(lists))


def _read_ids(cells: RawTable, everyone: CustomerIds) -> pl.Series:
    place = place_of_ids(cells, everyone.name)
    if place is None:
        raise InputError(
            f"The table in `never_control=` needs a column {everyone.name!r}, or must consist of a "
            f"single column of ids. Its columns are {listing(cells.header)}.",
            code="missing-column",
        )
    for number, header in enumerate(cells.header):
        if number != place and varies_as_a_flag(as_text(cells.frame[:, number])):
            raise InputError(
                f"The table in `never_control=` has a column {header!r} that is true in some rows, "
                "so it is not clear whether every row is a key account.",
                code="key-accounts-unclear",
                hint=_ONLY_IDS,
            )
    ids = as_text(cells.frame[:, place])
    top_cell = pl.Series([cells.header[place].strip()])
    if cells.from_file and everyone.among(top_cell).any():  # the file has no header
        ids = pl.concat([top_cell, ids])
    return distinct_ids(ids)


def _check_matches(entries: pl.Series, everyone: CustomerIds) -> None:
    spelling = everyone.spelling
    named = pl.concat(ids.filter(spelling.among([ids], entries)) for ids in everyone)
    strangers = entries.filter(~spelling.among([entries], named))
    if len(strangers) == len(entries):
        holds = f"ids such as {listing(entries[:3])}" if len(entries) else "no ids"
        raise InputError(
            f"`never_control=` names no customer. It holds {holds}, while {everyone.name!r} holds "
            f"ids such as {listing(next(iter(everyone))[:3])}. Key accounts could be held back.",
            code="key-accounts-unmatched",
            hint="Give it a file of the key accounts, with the same ids as the customers.",
        )
    if len(strangers):
        diagnostics.warn(
            "key-accounts-unmatched",
            f"In `never_control=`, {counted(len(strangers), 'id')} matched no customer: "
            f"{listing(strangers, 5)}. If one is mistyped, that account may be held back.",
        )


def warn_of_keys_held_back(count: int) -> None:
    if count:
        diagnostics.warn(
            "key-account-in-control-group",
            f"The control groups of campaigns that are still running hold "
            f"{counted(count, 'key account')}, named only since. They stay off the list until "
            "those campaigns end, as a contact would spoil the comparison.",
        )
