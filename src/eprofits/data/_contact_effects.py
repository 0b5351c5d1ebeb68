"""What earlier campaigns did to the risk of the customers whom they contacted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits.data._ids import IdSpelling
from eprofits.data._spells import Spells

_COLUMNS = {
    "id": pl.String,
    "first_day": pl.Int32,
    "last_day": pl.Int32,
    "hazard": pl.Float64,  # the monthly chance of leaving if left alone, as it was forecast
    "ratio": pl.Float64,  # of the chance with the offer to that without
    "doubt": pl.Float64,  # the ratio's standard deviation
}


@dataclass(frozen=True)
class ContactEffects:
    """A row for each stretch of days in which an offer moved a customer's risk."""

    rows: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_COLUMNS))

    @classmethod
    def concat(cls, parts: list[pl.DataFrame]) -> "ContactEffects":
        typed = [part.select(list(_COLUMNS)).cast(pl.Schema(_COLUMNS)) for part in parts]
        return cls(pl.concat(typed)) if typed else cls()

    def on(self, ids: pl.Series) -> "MatchedEffects":
        """Those on these customers, of whom some may be named more than once."""
        rows = self.rows.with_columns(place=pl.lit(0, pl.UInt32))
        if len(rows):
            spelling = IdSpelling.of([ids.unique()], [rows["id"].unique()])
            places = spelling.keys(ids).to_frame("id").with_row_index("place")
            keyed = self.rows.with_columns(id=spelling.keys(rows["id"]))
            rows = keyed.join(places, "id", maintain_order="left_right")
        return MatchedEffects(rows, len(ids))

    def leavers_ratio(self, spells: Spells, last_day: int, days: int) -> float:
        """How many would have left in so many days if left alone, for each one who did."""
        leavers = spells.rows.filter(pl.col("gone").is_between(last_day - days + 1, last_day))
        if leavers.is_empty():
            return 1.0
        effects = self.on(leavers["id"])
        gone = pl.lit(leavers["gone"].gather(effects.rows["place"]))
        return float(np.mean(1 / effects.during(gone, gone).ratio))


@dataclass(frozen=True)
class PeriodEffects:
    """For each of some customers, as in ``ContactEffects``. The hazard is 0 if no offer acted."""

    hazard: Floats
    ratio: Floats
    doubt: Floats

    @property
    def is_affected(self) -> np.ndarray:
        return self.hazard > 0


@dataclass(frozen=True)
class MatchedEffects:
    rows: pl.DataFrame  # with each customer's "place"
    customers: int

    def during(self, first_day: int | pl.Expr, last_day: int | pl.Expr) -> PeriodEffects:
        """An offer that acted on only some of these days counts for that share of them."""
        overlap = pl.min_horizontal("last_day", last_day) - pl.max_horizontal(
            "first_day", first_day
        )
        share = (overlap + 1) / (last_day - first_day + 1)
        acting = self.rows.with_columns(share=share).filter(pl.col("share") > 0)
        places = acting["place"].to_numpy()
        hazard = np.zeros(self.customers)
        ratio = np.ones(self.customers)
        doubt = np.zeros(self.customers)
        np.maximum.at(hazard, places, acting["hazard"].to_numpy())
        np.multiply.at(ratio, places, (1 + (acting["ratio"] - 1) * acting["share"]).to_numpy())
        np.add.at(doubt, places, (acting["doubt"] * acting["share"]).to_numpy())
        return PeriodEffects(hazard=hazard, ratio=ratio, doubt=doubt)


# What offers did is learnt from who has left since, which the export that is being read shows.
EstimateEffects: TypeAlias = Callable[[Spells], ContactEffects]
