"""Snapshots: a row for each customer and date. Leaving is absence from the later ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing
from eprofits.data._calendar import date_of, month_name, months, months_before
from eprofits.data.history._schema import REVENUE, TENURE
from eprofits.data.history._timeline import Timeline, of_customers
from eprofits.diagnostics import InputError

_MONTH, _DATE, _SPELL = pl.col("month"), pl.col("date"), pl.col("spell")
LOOKBACK = 3  # snapshots
_OLD = "in the first snapshot"


@dataclass(frozen=True)
class Snapshots(Timeline):
    present: pl.DataFrame
    changing: pl.DataFrame  # by the source's row

    @classmethod
    def of(cls, rows: pl.DataFrame, changing: pl.DataFrame, grace: int | None) -> Self:
        """``rows`` have "row", "customer", "date" and "revenue", and may have "start", "end",
        "tenure" and "flagged"."""
        rows = _complete(_monthly(rows.with_columns(month=months(_DATE))))
        cutoffs = rows.group_by("month").agg(day=_DATE.max() + 1).sort("month")
        grid = cutoffs["month"].to_numpy()
        missing = np.setdiff1d(np.arange(grid[0], grid[-1]), grid).tolist()
        if missing and (len(grid) < 3 or np.ptp(np.diff(grid))):  # quarterly ones lack nothing
            diagnostics.uncoded(
                f"There is no full snapshot of the customers for {counted(len(missing), 'month')}: "
                f"{listing(map(month_name, missing), 6)}. Nobody counts as having left just "
                "because of that gap, but periods that end in such a month have no known outcome. "
                "Add those months to the export if you have them."
            )
        rows = _still_there(rows).sort("customer", "month")
        rows = rows.with_columns(place=pl.Series(np.searchsorted(grid, rows["month"].to_numpy())))
        allowed = 1 if grace is None else grace // 28
        same = ~pl.col("customer").is_first_distinct()
        rows = rows.with_columns(missed=pl.when(same).then(pl.col("place").diff() - 1))
        if bridged := int(rows["missed"].is_between(1, allowed).sum()):
            diagnostics.uncoded(
                f"In {counted(bridged, 'case')}, a customer was missing from a monthly snapshot "
                "and came back later. That does not count as churn. To change this, set `grace=` "
                "to the most days that a customer may be away without having left."
            )
        rows = rows.with_columns(spell=(pl.col("missed") > allowed).fill_null(True).cum_sum())
        rows = rows.join(cutoffs, "month", maintain_order="left")
        # The last snapshot may be too soon after the one before to show a month's departures.
        soon = len(grid) > 1 and cutoffs["day"][-1] - cutoffs["day"][-2] < 24
        known = int(grid[-1]) - soon - (allowed if grace and bridged else 0)
        spells = _spells(rows, grid)
        records = spells.select("row", "start", "end", "revenue", "left")
        return cls(spells, cutoffs, known, records, rows, changing)

    @property
    def settled(self) -> int:
        return int(self.cutoffs.filter(self.known >= _MONTH)["day"].to_numpy().max(initial=0)) - 1

    @property
    def spans(self) -> pl.DataFrame:
        dates = self.cutoffs["day"] - 1
        lacking = dates.shift(-1).gather(self.spells["place"])
        first = dates.gather(self.cutoffs["month"].search_sorted(self.spells["first"]))
        return self.spells.select("customer", since=first, gone=lacking)

    def is_dated(self, month: pl.Expr) -> pl.Expr:
        return super().is_dated(month) & month.is_in(self.cutoffs["month"].implode())

    def at(self, cutoffs: pl.DataFrame, customers: range) -> pl.DataFrame:
        own = of_customers(self.present, customers)
        seen, tenure = _MONTH - _MONTH.first().over("spell"), []
        if "tenure" in own.columns:
            tenure += [pl.col("tenure").floor().cast(pl.Int32)]
        if "start" in own.columns:
            tenure += [months_before(pl.col("start"), pl.col("day")).clip(0)]
        features = [pl.coalesce(*tenure, seen).alias(TENURE), pl.col("revenue").alias(REVENUE)]
        if not tenure:
            features += [(pl.col("place").first().over("spell") == 0).cast(pl.Int8).alias(_OLD)]
        values = [self.changing[name].gather(own["row"]) for name in self.changing.columns]
        for each in (own["revenue"].alias("revenue"), *values):
            features += _course(each)
        kept = own.select("customer", "spell", "day", "month", "row", *features)
        return kept.filter(_MONTH.is_in(cutoffs["month"].implode()))


def changes(source: pl.DataFrame, id: str, name: str) -> bool:
    """Whether a column differs between the snapshots of more than a few customers."""
    customers = source[id].n_unique()
    return source.n_unique([id, name]) - customers > 0.005 * customers


def _course(values: pl.Series) -> Sequence[pl.Expr]:
    now = pl.lit(values).cast(pl.Float64)
    past = [pl.when(_SPELL.shift(n) == _SPELL).then(now.shift(n)) for n in range(LOOKBACK + 1)]
    return [
        pl.mean_horizontal(past[:-1]).alias(f"{values.name}, mean of {LOOKBACK} snapshots"),
        (now - pl.coalesce(past[::-1])).alias(f"{values.name}, change in {LOOKBACK} snapshots"),
    ]


def _monthly(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each customer and month."""
    dates = rows.group_by("customer", "month").agg(_DATE.n_unique())["date"]
    within = ["month"] if (dates > 1).sum() > 0.2 * len(dates) else ["customer", "month"]
    latest = rows.filter(_DATE.max().over(within) == _DATE)
    if len(latest) < len(rows):
        diagnostics.uncoded(
            "The file has several dates within a month, and only each month's last snapshot is "
            f"used. That keeps {len(latest):,} of {len(rows):,} rows."
        )
    summed = pl.col("revenue").sum().over("customer", "month")
    latest = latest.sort("revenue", "row").with_columns(summed)
    found = latest.unique(["customer", "month"], keep="last")
    if several := len(latest) - len(found):
        diagnostics.uncoded(
            f"In {counted(several, 'row')}, a customer appears again on the same date. Their "
            "revenue is added up, and their other columns come from the row with the highest "
            "revenue."
        )
    return found


def _lost(rows: pl.DataFrame) -> pl.DataFrame:
    """For each snapshot, how many of the previous one's customers it lacks, and how many return."""
    grid = rows["month"].unique().sort()
    rows = rows.select("customer", place=_MONTH.rank("dense").cast(pl.Int32)).sort(pl.all())
    place = pl.col("place")
    step = (
        pl.when(~pl.col("customer").is_last_distinct()).then(place.shift(-1) - place).otherwise(0)
    )
    counts = rows.with_columns(step=step).group_by("place")
    found = counts.agg(
        size=pl.len(), lost=(pl.col("step") != 1).sum(), back=(pl.col("step") == 2).sum()
    )
    return found.sort("place")[:-1].with_columns(grid[1:], share=pl.col("lost") / pl.col("size"))


def _complete(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the snapshots that lack many customers who had not left."""
    lost = _lost(rows)
    returned = (2 * pl.col("back") > pl.col("lost")) & (pl.col("back") >= 10)
    unusual = pl.col("share") > pl.col("share").quantile(0.5, "lower") + 0.05
    if len(thin := lost.filter(returned & unusual)["month"]):
        lost = _lost(rows := rows.filter(~_MONTH.is_in(thin.implode())))
    if len(lost) < 2:
        return rows
    last, usual = lost.row(-1, named=True), float(lost["share"][-13:-1].to_numpy().max())
    months_apart = last["month"] - lost["month"][-2]
    odd, incomplete = (
        last["lost"] > (expected := last["size"] * share * months_apart) + 3 * np.sqrt(expected)
        for share in (1.1 * usual, 1.5 * usual + 0.02)
    )
    said = (
        f"The snapshot of {month_name(last['month'])} lacks {last['lost']:,} customers who were in "
        f"the previous one ({last['share']:.0%} of them), although no recent month lost more than "
        f"{usual:.0%}."
    )
    if incomplete:
        rows = rows.filter(last["month"] > _MONTH)
        end = date_of(int(rows["date"].to_numpy().max()))
        diagnostics.uncoded(
            f"{said} It is taken to be incomplete and is left out, so the history ends on {end}."
        )
    elif odd:
        diagnostics.uncoded(
            f"{said} They count as churners. If that month's export is incomplete, set `as_of=` to "
            "a day before its date, to leave it out."
        )
    return rows


def _still_there(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the rows of customers whom an end date or a label shows to have left."""
    there = pl.lit(True)
    if "end" in rows.columns:
        over = (pl.col("end") <= _DATE).fill_null(False)
        after = rows.filter(over, pl.col("revenue") > 0).group_by("customer")
        later = after.agg(pl.len(), gone=_MONTH.max() < rows["month"].max()).filter(
            pl.col("len") > 2
        )
        # Those who go on paying for months and only then vanish had renewed.
        if later["gone"].sum() >= 10:
            diagnostics.uncoded(
                f"{counted(len(later), 'customer')} go on paying for months after their end date. "
                "That date is therefore taken to be the end of a contract's term, and is not used "
                "to tell who left."
            )
        elif count := rows.filter(over)["customer"].n_unique():
            diagnostics.uncoded(
                f"The file has rows for {counted(count, 'customer')} on or after their end date. "
                "They count as gone from their end date, and those rows are ignored."
            )
            there &= ~over
    paid = (pl.col("revenue") > 0).cum_max().over("customer", order_by="month")
    if count := rows.filter(lapsed := paid & (pl.col("revenue") == 0))["customer"].n_unique():
        diagnostics.uncoded(
            f"The revenue of {counted(count, 'customer')} falls to zero in some months. They count "
            "as absent in those months, and so as churners unless they soon pay again. If they "
            "were still customers, fill in their usual revenue."
        )
        there &= ~lapsed
    if "flagged" in rows.columns:
        flags = rows.group_by("customer").agg(
            pl.col("flagged").sum(), gone=_MONTH.max() < rows["month"].max()
        )
        gone = flags.filter("gone", pl.col("flagged") > 0)
        lately = rows.filter(_MONTH.max() == _MONTH)["flagged"].any()
        # A label that marks months of rows before a customer vanishes was written afterwards.
        ahead = (gone["flagged"] > 1).sum() > len(flags.filter(pl.col("flagged") > 0)) / 4
        if ahead or (len(gone) >= 30 and not lately):
            diagnostics.uncoded(
                "The label marks customers before they leave, so it seems to have been filled in "
                "afterwards, and is not used. Instead, a customer counts as having left when they "
                "no longer appear in later months."
            )
        else:
            there &= ~pl.col("flagged")
    if (rows := rows.filter(there)).is_empty():
        raise InputError(
            "Every row belongs to a customer who had already left, so the history has no active "
            "customers. Check `end=` and `label=`."
        )
    return rows


def _spells(rows: pl.DataFrame, grid: np.ndarray) -> pl.DataFrame:
    spells = rows.group_by("spell", maintain_order=True).agg(
        pl.col("customer", "row", "place", "revenue").last(),
        first=_MONTH.first(),
        start=pl.col("start" if "start" in rows.columns else "date")
        .first()
        .fill_null(_DATE.first()),
        end=_DATE.last(),
    )
    place = spells["place"].to_numpy()
    # Where snapshots are missing, departures are spread evenly over the months between.
    spread = np.arange(len(place)) % np.append(np.diff(grid), 1)[place]
    left = pl.Series(place < len(grid) - 1)
    return spells.with_columns(left=left, exit=pl.when(left).then(pl.Series(grid[place] + spread)))
