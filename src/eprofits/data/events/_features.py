"""What an event table says of each customer, as of a cut-off."""

from dataclasses import dataclass

import polars as pl

# Amounts are summed as whole billionths. That is exact, so neither the order of the rows nor any
# event outside a window can change the last bit of the window's sum.
SCALE = 1e9
_COUNTED, _SUMMED = (7, 30, 90), (30, 90)


@dataclass(frozen=True)
class EventSchema:
    """How an event table was read. A run stores it, so that a later export is read alike."""

    name: str
    id: str
    date: str
    date_order: str | None
    amounts: list[str]  # numeric columns that are summed
    kinds: dict[str, list[str]]  # text columns, and their levels that are counted

    @property
    def totals(self) -> list[str]:
        """What is added up for each customer and day: events, amounts, then events by level."""
        sums = [f"{self.name}, sum of {amount}" for amount in self.amounts]
        levels = [f"{kind} {level}" for kind, levels in self.kinds.items() for level in levels]
        return [self.name, *sums, *(f"{self.name} with {level}" for level in levels)]

    @property
    def features(self) -> list[str]:
        return [
            *(f"{self.name}, last {days} days" for days in _COUNTED),
            f"{self.name}, days since the last",
            f"{self.name}, trend",
            *(f"{total}, last {days} days" for total in self.totals[1:] for days in _SUMMED),
        ]


def moment() -> pl.Expr:
    """One number that sorts by customer and then by day."""
    return pl.col("customer").cast(pl.Int64) * 2**31 + pl.col("day")


def features_at(rows: pl.DataFrame, totals: pl.DataFrame, layout: EventSchema) -> pl.DataFrame:
    """``totals`` has a sorted "moment", and then a column for each of the layout's totals."""
    cutoffs = rows.select(moment()).to_series()
    # The events of a window lie between two places in the sorted totals.
    search = totals["moment"].to_numpy().searchsorted
    places = {
        days: pl.Series(search(cutoffs.to_numpy() - days), dtype=pl.UInt32)
        for days in (0, *_COUNTED)
    }
    first = pl.DataFrame([pl.Series(each.name, [0], each.dtype) for each in totals])
    moments, *columns = pl.concat([first.with_columns(moment=pl.lit(-(2**62))), totals])
    events, *others = (each.rechunk().cum_sum() for each in columns)

    def within(running: pl.Series, days: int) -> pl.Expr:
        return pl.lit(running.gather(places[0]) - running.gather(places[days]))

    since = pl.lit(cutoffs - moments.rechunk().gather(places[0]))
    counts = {days: within(events, days).cast(pl.Int64) for days in _COUNTED}
    recent, before = counts[30], counts[90] - counts[30]
    amounts, levels = others[: len(layout.amounts)], others[len(layout.amounts) :]
    values = [
        *counts.values(),
        pl.when(since < 2**30).then(since),  # a longer gap reaches another customer's event
        # The log of the last 30 days' rate over that of the 60 before, each with one event added.
        ((recent + 1) / (before / 2 + 1)).log(),
        *(within(each, days).cast(pl.Float64) / SCALE for each in amounts for days in _SUMMED),
        *(within(each, days).cast(pl.Int64) for each in levels for days in _SUMMED),
    ]
    named = (each.alias(name) for each, name in zip(values, layout.features, strict=True))
    return pl.select(named)
