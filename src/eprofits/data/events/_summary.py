"""The summary of a table of events."""

import polars as pl

from eprofits.data._export_summary import KEY, LogSummary
from eprofits.data.events._events import Events

_DAYS_KEPT = 450  # so that exports a year apart have some in common


def summarise_log(events: Events, sampled: pl.DataFrame, as_of: int, last_day: int) -> LogSummary:
    """``sampled`` has the "customer" and the KEY of some active customers."""
    tomorrow = as_of + 1
    features = events.features(sampled.select("customer", day=pl.lit(tomorrow, pl.Int32)))
    last_event = tomorrow - features[events.schema.recency]
    return LogSummary(
        name=events.schema.name,
        daily=events.daily.filter(pl.col("day").is_between(as_of - _DAYS_KEPT, as_of)),
        first_day=int(events.daily["day"][0]),
        last_day=last_day,
        latest=sampled.select(KEY, day=last_event).sort(KEY),
    )
