"""An event table's amounts and kinds, found batch by batch and chosen at the end."""

import re
from collections import Counter
from typing import Any

import polars as pl

from eprofits._text import counted, fold, listing
from eprofits.data.events._features import SCALE, EventSchema
from eprofits.data.events._headers import holds_days, may_be_amount, unfit_header
from eprofits.diagnostics import InputError
from eprofits.io._batches import Batch
from eprofits.io._distinct_values import MISSING, VOID

MOST_AMOUNTS, MOST_KINDS, MOST_LEVELS = 6, 4, 8
_FEW = 100  # distinct cells, of which a kind has no more
_LARGEST = 1e18
_TEXT = "it is free text, or has too many different values"


class Codes:
    """Numbers a column's distinct cells as they come, so that each is read once, at the end."""

    def __init__(self) -> None:
        self.counts = Counter[Any]()

    def of(self, cells: pl.Series) -> pl.Series:
        found = cells.drop_nulls().alias("cell").value_counts().sort("cell")
        self.counts.update(dict(found.iter_rows()))
        code = {cell: at for at, cell in enumerate(self.counts)}
        if found.is_empty():
            return pl.repeat(None, len(cells), dtype=pl.UInt32, eager=True)
        codes = [code[cell] for cell in found["cell"]]
        return cells.replace_strict(found["cell"], codes, default=None, return_dtype=pl.UInt32)

    def levels(self) -> list[str | None]:
        """By code. They have no case, so that next month's export spells them alike."""
        return [None if re.match(VOID, cell) else fold(cell) for cell in self.counts]


class EventColumns:
    """The columns other than the id and the date. A stored layout leaves nothing to choose."""

    def __init__(self, names: list[str], date: str, table: str, stored: EventSchema | None) -> None:
        self.stored, self.names = stored, names
        reasons = {name: unfit_header(name, date, table) for name in names if not stored}
        self.excluded = {name: reason for name, reason in reasons.items() if reason}
        self.amounts = list(stored.amounts) if stored else []
        self.kinds = {name: Codes() for name in (stored.kinds if stored else ())}
        self.too_large = Counter[str]()

    def compact(self, batch: Batch) -> dict[str, pl.Series]:
        """The amounts as floats and the kinds as codes, under the names that ``totals`` reads."""
        known = {*self.excluded, *self.amounts, *self.kinds}
        new = [name for name in self.names if name not in known and _filled(batch.frame[name])]
        self.excluded |= {n: "it is another date" for n in new if holds_days(batch.frame[n])}
        new = [name for name in new if name not in self.excluded]
        maybe = [name for name in new if may_be_amount(batch.frame[name])]
        found = {}
        for cells in batch.typed([*self.amounts, *maybe]):
            if cells.dtype.is_numeric():
                values = cells.cast(pl.Float64)
                self.too_large[cells.name] += int((large := values.abs() > _LARGEST).sum())
                found[f"amount {cells.name}"] = values.set(large, None)
            elif cells.name in self.amounts and _filled(cells):
                text = cells.filter(cells.cast(pl.String).str.contains(r"[^-\d.,]|^0\d"))
                raise InputError(
                    f"Column {cells.name!r} holds amounts that are summed, but also text such as "
                    f"{listing(text.head(1))}. Write numbers there, or leave the cells empty."
                )
        self.amounts += [name for name in new if f"amount {name}" in found]
        self.kinds |= {name: Codes() for name in new if name not in self.amounts}
        for name, codes in list(self.kinds.items()):
            cells = batch.frame[name].cast(pl.String)
            distinct = cells.drop_nulls().unique()
            if self.stored:
                wanted = [each for each in distinct if fold(each) in self.stored.kinds[name]]
                cells = cells.set(~cells.is_in(wanted), None)
            elif len({*codes.counts, *distinct.head(_FEW + 1)}) > _FEW:
                self.excluded[name] = _TEXT
                del self.kinds[name]
                continue
            found[f"kind {name}"] = codes.of(cells)
        return found

    def chosen(self, rows: int, notes: list[str]) -> tuple[list[str], dict[str, list[str]]]:
        """The amounts and the levels that become features. The rest join ``excluded``."""
        notes += [
            f"Left out {counted(count, 'value')} of {name!r} for being infinite or too large."
            for name, count in (+self.too_large).items()
        ]
        if self.stored:
            return self.stored.amounts, self.stored.kinds
        amounts, kinds = list[str](), dict[str, list[str]]()
        for name in [name for name in self.names if name not in self.excluded]:
            counts = Counter[str]()
            if codes := self.kinds.get(name):
                for level, count in zip(codes.levels(), codes.counts.values(), strict=True):
                    counts.update({level: count} if level else {})
            if name in self.amounts and len(amounts) < MOST_AMOUNTS:
                amounts.append(name)
            elif name in self.amounts:
                self.excluded[name] = f"only the first {MOST_AMOUNTS} numeric columns are summed"
            elif not counts:
                self.excluded[name] = "it is empty"
            elif rows in counts.values():
                self.excluded[name] = "it is the same for every event"
            elif len(counts) > max(MOST_LEVELS, counts.total() / 2) or max(map(len, counts)) > 80:
                self.excluded[name] = _TEXT
            elif len(kinds) == MOST_KINDS:
                self.excluded[name] = f"only the first {MOST_KINDS} text columns are counted"
            else:
                ranked = sorted(sorted(counts), key=counts.__getitem__, reverse=True)
                kinds[name] = sorted(ranked[:MOST_LEVELS])
                if rare := ranked[MOST_LEVELS:]:
                    self.excluded[f"{name} {listing(rare, 3)}"] = (
                        f"only a column's {MOST_LEVELS} commonest values are counted on their own"
                    )
        return amounts, kinds

    def totals(self, layout: EventSchema) -> list[pl.Expr]:
        """What each compact row adds to the layout's totals, after the count of events."""
        sums = [(pl.col(f"amount {n}") * SCALE).round().cast(pl.Int128) for n in layout.amounts]
        return sums + [
            pl.col(f"kind {name}")
            .is_in([at for at, each in enumerate(self.kinds[name].levels()) if each == level])
            .cast(pl.UInt32)
            for name, levels in layout.kinds.items()
            for level in levels
        ]


def _filled(cells: pl.Series) -> bool:
    parts = cells.head(100), cells.drop_nulls()  # the first cells mostly settle it
    return not all(each.cast(pl.String).str.contains(MISSING).all() for each in parts)
