"""The options of a dated history."""

from functools import partial
from pathlib import Path
from typing import Any

from eprofits.settings._checks import between, whole
from eprofits.settings._option import Settings, option

_history = partial(option, "History")


class Standing(float):
    """A horizon from a settings file, which may be meant for a plan on a table without dates."""


class Records(Settings):
    events: Any = _history(
        None,
        "FILE",
        "A table of dated events, such as logins or tickets, with the customer's id.",
        more="Also a frame, a list of tables, or a dict from a name to a table.",
        kind=list[Path],
        stored=False,
    )
    snapshot: str | None = _history(
        None, "COL", "The date of each row, where a customer has a row for every month."
    )
    grace: int | None = _history(
        None,
        "DAYS",
        "The longest break in days that does not count as leaving. If unset, subscriptions may "
        "have no break, and a monthly table may skip one month.",
        whole(0, 3660),
    )


class Histories(Records):
    horizon: float | None = _history(
        None,
        "MONTHS",
        "Learn from the dates who leaves within so many months. If unset, 3 for a file with dates "
        "and no label.",
        between(0, 1200, 0, ", such as 3 for a quarter."),
    )
