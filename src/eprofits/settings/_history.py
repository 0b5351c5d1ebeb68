"""The options of a dated history."""

from pathlib import Path
from typing import Any

from eprofits.settings._checks import above, whole
from eprofits.settings._option import HelpSection, Reads, Settings, option


class TimelineOptions(Settings):
    """How a history's dates say who was a customer when."""

    snapshot: str | None = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="COL",
        help="The date of each row, where a customer has a row for every month.",
    )
    grace: int | None = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="DAYS",
        help="The longest break in days that does not count as leaving. If unset, subscriptions "
        "may have no break, and a monthly table may skip one month.",
        check=whole(0, 3660),
    )


class RecordOptions(TimelineOptions):
    """How a history's dated records are read."""

    events: Any = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="FILE",
        help="A table of dated events, such as logins or tickets, with the customer's id.",
        python_help="Also a frame, a list of tables, or a dict from a name to a table.",
        flag_type=list[Path],
        reads=Reads.TABLES,
        stored=False,
    )


class Histories(RecordOptions):
    """A history's records, and the period to learn from them."""

    horizon: float | None = option(
        default=None,
        section=HelpSection.HISTORY,
        metavar="MONTHS",
        help="Learn from the dates who leaves within so many months. If unset, 3 for a file with "
        "dates and no label.",
        check=above(0, at_most=1200, why="such as 3 for a quarter"),
    )
