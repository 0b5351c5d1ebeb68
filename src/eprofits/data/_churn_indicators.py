"""Who in today's table has churned already, and how that is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits.data._headers import candidates, resolve, same_header
from eprofits.data._labels import marked
from eprofits.data._schema import Schema
from eprofits.data._tenure import LEFT, Dates
from eprofits.io._lazy_frames import OWN, collected
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.settings._campaigns import PlanSettings


@dataclass(frozen=True)
class ChurnIndicators:
    columns: Sequence[str]  # a label, or a start and an end, or none

    @classmethod
    def of(cls, header: Sequence[str], schema: Schema, settings: PlanSettings) -> Self:
        new = [name for name in header if not same_header(name, list(schema.columns))]
        named = [resolve(settings.label, header)] if settings.label is not None else []
        if (
            found := named
            or same_header(schema.roles.get("label"), header)
            or candidates("label", new)
        ):
            return cls(found[:1])
        if schema.dates.end and (
            ends := same_header(schema.dates.end, header) or candidates("end", new)
        ):
            return cls([resolve(str(schema.dates.start), header), ends[0]])
        return cls([])

    def within(self, frame: pl.DataFrame) -> list[pl.Series]:
        """Under names that no input has."""
        return [frame[name].alias(own) for own, name in self._stored.items()]

    def left(
        self, rows: PartitionedFrame, schema: Schema, settings: PlanSettings
    ) -> tuple[Bools, str]:
        if len(self.columns) == 1:
            return self._by_label(rows, schema, settings)
        if self.columns:
            start, end = self.columns
            frame = nw.from_native(rows.frame(self._stored).rename(self._stored))
            dates = Dates(start, end, settings.as_of, settings.date_order)
            dated, dates = dates.parsed(frame, self.columns, schema.dates.date_order)
            dated, dates, _ = dates.with_label(dated.lazy(), schema.dates.as_of)
            left = collected(dated.select(LEFT)).to_series().to_numpy()
            return left, f"Their {end!r} had passed on {dates.as_of}."
        if schema.roles.get("label") == LEFT:
            diagnostics.uncoded(
                f"The run used {schema.dates.end!r} to tell who had left. This file has no such "
                "column, so all its customers count as active and may be contacted. Add the column "
                "if the file holds any who have left."
            )
        return np.zeros(len(rows), np.bool_), ""

    @property
    def _stored(self) -> dict[str, str]:
        return {f"{OWN}sign_{at}": name for at, name in enumerate(self.columns)}

    def _by_label(
        self, rows: PartitionedFrame, schema: Schema, settings: PlanSettings
    ) -> tuple[Bools, str]:
        ((own, name),) = self._stored.items()
        counts = rows.scan([own]).group_by(own).len().collect(engine="streaming")
        # What the run knows of its own label's values says nothing of another column's.
        usual = same_header(schema.roles.get("label"), [name])
        labels, values = schema.labels if usual else schema.labels.of_another_column(), counts[own]
        left, doubts = labels.left(values.alias(name), settings.churned, dict(counts.iter_rows()))
        diagnostics.uncoded(*doubts)
        gone = values.filter(left).implode()
        found = rows.each(lambda frame, _: frame[own].is_in(gone).fill_null(False), [own])
        return pl.concat(found).to_numpy(), marked(values.alias(name), left)
