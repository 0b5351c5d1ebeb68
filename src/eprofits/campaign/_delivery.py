"""A list as people and a CRM get it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from eprofits._text import listing
from eprofits.io._sinks import escaped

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
