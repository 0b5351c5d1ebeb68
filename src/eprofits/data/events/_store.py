"""Events on disk, in parts by customer, so that only one part is in memory at a time."""

import glob
from collections import defaultdict
from pathlib import Path

import polars as pl

from eprofits.data.events._features import EventSchema, features_at, moment

BLOCK = 50_000
_SEARCHED = 5_000_000  # rows of a part, for duplicates


class EventStore:
    def __init__(self, folder: Path, customers: int) -> None:
        self.folder = folder
        # Few customers may have very many events, so their blocks are divided further.
        self.size = next((n for n in (BLOCK, BLOCK // 5) if customers > 16 * n), BLOCK // 25)
        self.files = defaultdict[int, list[Path]](list)
        self.schema = dict[str, pl.DataType]()

    def _parts(self, rows: pl.DataFrame) -> dict[int, pl.DataFrame]:
        rows = rows.with_columns(part=pl.col("customer") // self.size)
        parts = rows.partition_by("part", as_dict=True, include_key=False)
        return {part: each for (part,), each in parts.items()}

    def add(self, rows: pl.DataFrame) -> None:
        """Keep compact rows, which have a "customer" and the code of a "date"."""
        self.schema |= rows.schema
        for part, each in self._parts(rows).items():
            self.files[part].append(self.folder / f"{part}-{len(self.files[part])}")
            with self.files[part][-1].open("wb") as file:
                each.write_ipc(file, compression="lz4")

    def _rows(self, part: int) -> pl.LazyFrame:
        # A column may be missing from the batches in which it was empty.
        scans = (pl.scan_ipc(glob.escape(str(path))) for path in self.files[part])
        return pl.concat([pl.LazyFrame(schema=self.schema), *scans], how="diagonal")

    def duplicates(self) -> int:
        if "hash" not in self.schema:
            return 0
        parts = (self._rows(part).select("hash").head(_SEARCHED).collect() for part in self.files)
        return sum(len(each) - each["hash"].n_unique() for each in parts)

    def sum_up(self, days: pl.Series, totals: list[pl.Expr]) -> pl.DataFrame:
        """Leave one row for each customer and day, and return the count of events by day."""
        added = {str(at): each for at, each in enumerate([pl.col("one"), *totals])}
        counts = []
        for part in [-1, *self.files]:  # the first is empty, for customers without events
            summed = (
                self._rows(part)
                .with_columns(day=pl.col("date").replace_strict(range(len(days)), days))
                .drop_nulls("day")
                .with_columns(one=pl.lit(1, pl.UInt32))
                .select(moment=moment(), **added)
                .group_by("moment")
                .sum()
                .collect(engine="streaming")
                .sort("moment")
            )
            with (self.folder / str(part)).open("wb") as file:
                summed.write_ipc(file, compression="lz4")
            for path in self.files[part]:
                path.unlink()
            day = (pl.col("moment") % 2**31).cast(pl.Int32)
            counts.append(summed.group_by(day=day).agg(events=pl.col("0").cast(pl.Int64).sum()))
        return pl.concat(counts).group_by("day").sum().sort("day")

    def features(self, rows: pl.DataFrame, layout: EventSchema) -> pl.DataFrame:
        rows = rows.select("customer", "day").with_row_index("row")
        parts, found = self._parts(rows) or {-1: rows}, []
        for part, each in parts.items():
            with (self.folder / str(part if part in self.files else -1)).open("rb") as file:
                found.append(features_at(each, pl.read_ipc(file.read()), layout))
        order = pl.concat(each["row"] for each in parts.values())
        return pl.concat(found) if order.is_sorted() else pl.concat(found)[order.arg_sort()]
