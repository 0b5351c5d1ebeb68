"""Who left when, by the dates of a later export, for an audit."""

import datetime
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from eprofits._arrays import Indices
from eprofits.data._calendar import date_of, day_of
from eprofits.data._export_summary import ExportSummary
from eprofits.data._ids import IdSpelling
from eprofits.data._spells import Spells
from eprofits.data.history._columns import LABEL
from eprofits.data.history._timeline import Timeline, rows_of_customers


@dataclass(frozen=True)
class Departures:
    ids: pl.Series  # by customer
    timeline: Timeline
    export: ExportSummary
    has_revenue: bool
    followed: Indices | None = None  # the customers whom it tells of, if not all

    def only_of(self, listed: pl.Series) -> Self:
        """Leave out those whom these ids do not name, unless that is everyone."""
        listed = listed.unique()
        is_listed = IdSpelling.of([self.ids], [listed]).among([self.ids], listed)
        return replace(self, followed=np.flatnonzero(is_listed)) if is_listed.any() else self

    @cached_property
    def spells(self) -> Spells:
        return Spells.by_id(self.ids, self._spans, self.timeline.departures_known_until)

    @property
    def payments(self) -> pl.DataFrame | None:
        """The timeline's paid periods, with each one's "id", "start", "until" and "revenue"."""
        if not self.has_revenue:
            return None
        periods = self._of_followed(self.timeline.paid_periods)
        return periods.select("start", "until", "revenue", id=self.ids.gather(periods["customer"]))

    @property
    def known_until(self) -> datetime.date:
        return date_of(self.timeline.departures_known_until)

    def day_that_shows(self, end: datetime.date) -> datetime.date | None:
        """The day up to which to count for a horizon with this end, if one is near enough."""
        day = self.timeline.day_that_shows(day_of(end))
        return None if day is None else date_of(day)

    def between(self, start: datetime.date, end: datetime.date) -> pl.DataFrame:
        """The ids of all who had joined by the start, with ``LABEL`` if they left by the end."""
        spans = self._spans.filter(pl.col("since") <= day_of(start)).sort("customer", "since")
        latest = spans.unique("customer", keep="last", maintain_order=True)
        has_left = (pl.col("gone") <= day_of(end)).fill_null(False)
        return latest.select(self.ids.gather(latest["customer"]), has_left.alias(LABEL))

    @cached_property
    def _spans(self) -> pl.DataFrame:
        return self._of_followed(self.timeline.spans)

    def _of_followed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows if self.followed is None else rows_of_customers(rows, self.followed)
