"""TEMPORARY."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from eprofits.io._reader import BatchSizes
from eprofits.io._source import Source
from eprofits.io._tables import RawTable
from eprofits.io._type_inference import infer_types, trim

ROWS, SMALL, CHARACTERS, FETCHED = 1_000_000, 2**21, 2**24, 1_000_000


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    raw: RawTable
    notes: list[str]
    zones: dict[str, str]

    def typed(self, names: Sequence[str]) -> pl.DataFrame:
        chosen = pl.DataFrame([self.frame[name] for name in names])
        warnings: list[Any] = []
        frame = infer_types(chosen, self.raw.places, self.raw.number_format, warnings)
        self.notes.extend(map(str, warnings))
        return frame


def batches(source: Any, encoding: str = "utf-8", decimal: str | None = None) -> Iterator[Batch]:
    sizes = BatchSizes(
        rows=ROWS,
        cells=5_000_000,
        slack=0,
        small_text_bytes=SMALL,
        text_characters=CHARACTERS,
        database_cells=FETCHED,
    )
    for raw in Source(source, encoding=encoding, decimal=decimal, sizes=sizes).batches():
        if not raw.from_engine:
            raw = raw.clean()
            frame = raw.frame
        elif raw.frame.is_empty():
            continue
        else:
            frame = raw.frame.rename(dict(zip(raw.frame.columns, raw.header, strict=True)))
            frame = frame.with_columns(trim(pl.col(pl.String)))
        yield Batch(frame, raw, list(map(str, raw.warnings)), dict(raw.zones))
