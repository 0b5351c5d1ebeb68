"""Who was a customer when, by id, for whatever follows customers from an earlier day."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from eprofits.data._ids import LOOSEST, IdSpelling


@dataclass(frozen=True, eq=False)
class Spells:
    """Days are counted as in ``_calendar``."""

    # A row for each unbroken stretch as a customer: its "id", its first day "since", and the day on
    # which they had "gone", if they have.
    rows: pl.DataFrame
    known_until: int  # the last day up to which departures are known

    @classmethod
    def by_id(cls, ids: pl.Series, spans: pl.DataFrame, known_until: int) -> Self:
        """From a timeline's spans, and the id of each of its customers."""
        return cls(spans.select("since", "gone", id=ids.gather(spans["customer"])), known_until)

    @cached_property
    def checksum(self) -> tuple[int, int]:
        """It tells these from others, without keeping their rows in memory."""
        return self.known_until, int(self.rows.hash_rows().sum())

    def follow(self, ids: pl.Series, days: pl.Series) -> pl.DataFrame:
        """For each id and day: whether the export "has" that customer, and when they had "gone"."""
        spelling = self._spelling | IdSpelling.of([ids.unique()])
        rows = self.rows.filter(self._loosest_hashes.is_in(LOOSEST.key_hashes(ids).implode()))
        spells = rows.select("since", "gone", key=spelling.keys(rows["id"]))
        asked = pl.DataFrame({"key": spelling.keys(ids), "day": days}).with_row_index("place")
        followed = asked.sort("day").join_asof(
            spells.sort("since"), left_on="day", right_on="since", by="key", check_sortedness=False
        )
        return followed.sort("place").select("gone", has=pl.col("since").is_not_null())

    @cached_property
    def _spelling(self) -> IdSpelling:
        return IdSpelling.of([self.rows["id"]])

    @cached_property
    def _loosest_hashes(self) -> pl.Series:
        """They rule out most rows at once, for each of many campaigns."""
        return LOOSEST.key_hashes(self.rows["id"])
