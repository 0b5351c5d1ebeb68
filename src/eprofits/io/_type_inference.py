"""Turn columns of text cells into numbers or tidy levels."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from eprofits._arrays import Bools
from eprofits._text import counted, fold, listing
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import SHORT, VOID, Levels, all_readings
from eprofits.io._size_limits import most, within

_DECIMALS = re.compile(r"\.([0-9]{1,2}|[0-9]{4,})\Z")


@dataclass(frozen=True)
class Places:
    """Where each row stands in the source, for messages."""

    noun: str
    numbers: pl.Series = field(default_factory=pl.Series)  # an engine's rows have none

    def first(self, rows: pl.Series) -> str:
        return f"{self.noun} {self.numbers.filter(rows)[0]}" if len(self.numbers) else self.noun


def trimmed(cells: pl.Expr) -> pl.Expr:
    cells = cells.str.strip_chars().str.strip_chars("\ufeff\u200b")
    return pl.when(cells != "").then(cells)


def typed(
    frame: pl.DataFrame,
    places: Places,
    decimal: str | None,
    points: bool,
    notes: list[str],
    unused: Collection[str],
    text: Collection[str],
) -> pl.DataFrame:
    """Type every text column. ``points`` says that the source reads 1.234 as a decimal."""

    def refusal(name: str) -> AbstractContextManager[None]:
        """A column that no model will use stays text, where another would be refused."""
        return suppress(InputError) if fold(name) in spared else nullcontext()

    spared = set(map(fold, unused))
    columns = {column.name: column for column in frame}
    unread, numeric, elsewhere = [], {}, set()
    for name, cells in columns.items():
        if cells.dtype != pl.String:
            continue
        if cells.estimated_size() > most("characters in a cell"):
            within("characters in a cell", cells.str.len_chars().fill_null(0).to_numpy().max())
        if name in text:
            columns[name] = cells.set(cells.str.contains(VOID).fill_null(False), None)
        elif (integers := _plain_integers(cells)) is not None:
            columns[name] = integers
        elif decimal != "," and (decimals := _plain_decimals(cells)) is not None:
            columns[name] = decimals
            elsewhere.add(".")
        else:
            unread.append(cells)
    for cells, levels in zip(unread, all_readings(unread), strict=True):
        name = cells.name
        with refusal(name):
            if _holds_numbers(cells, levels, places, notes):
                numeric[name] = levels
                elsewhere.update(_marks(levels))
            else:
                columns[name] = _text(cells, levels, notes)
    for name, levels in numeric.items():
        with refusal(name):
            mark = decimal or _decimal_mark(columns[name], levels, elsewhere, points, places)
            columns[name] = _numbers(columns[name], levels, mark, places, notes)
    return pl.DataFrame([_settled(column) for column in columns.values()])


def _plain_integers(cells: pl.Series) -> pl.Series | None:
    """Cast a column of integers at once, if each is written just as a program would write it."""
    values = cells.cast(pl.Int64, strict=False)
    whole = values.null_count() == cells.null_count()
    return values if whole and values.cast(pl.String).equals(cells) else None


def _plain_decimals(cells: pl.Series) -> pl.Series | None:
    """Cast a column of clean decimals at once: it has too many distinct cells to parse fast."""
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        return None
    # Three decimals could be thousands.
    if not any(map(_DECIMALS.search, filter(None, cells.head(100).to_list()))):
        return None
    return values if np.count_nonzero(np.isnan(values.to_numpy())) == cells.null_count() else None


def _cite(cells: pl.Series, levels: Levels, chosen: Bools, places: Places) -> str:
    """Quote the first cell that holds one of the chosen levels."""
    rows = cells.is_in(levels.texts(chosen))
    return f"{listing(cells.filter(rows)[:1])} ({places.first(rows)})"


def _holds_numbers(cells: pl.Series, levels: Levels, places: Places, notes: list[str]) -> bool:
    numbers, words = levels.number, levels.word
    good, bad = levels.cells(numbers), levels.cells(words)
    ids = numbers & levels.unsummable
    if ids.any() and levels.serial[numbers].all():  # CAD007 is no sum of money
        notes.append(
            f"Read {cells.name!r} as codes, not numbers, because of leading zeros or too many "
            f"digits in {counted(levels.cells(ids), 'cell')}, such as "
            f"{_cite(cells, levels, ids, places)}."
        )
        return False
    if not bad:
        return good > 0
    if good > bad and bad <= max(1, (good + bad) // 20):
        raise InputError(
            f"Column {cells.name!r} holds numbers, except in {counted(bad, 'cell')}, such as "
            f"{_cite(cells, levels, words, places)}. Write a number there or leave the cell empty. "
            "To leave the column out, name it with `drop=`."
        )
    if 2 * (good + levels.cells(words & levels.measure)) > good + bad:
        notes.append(
            f"Read {cells.name!r} as categories, not numbers, because of the text in "
            f"{counted(bad, 'cell')}, such as {_cite(cells, levels, words, places)}."
        )
    return False


def _marks(levels: Levels) -> dict[str, Bools]:
    """Return, for each decimal mark, the numbers that can be read only with it."""
    only = {a: levels.number & np.isnan(levels.values[b]) for a, b in (".,", ",.")}
    return {mark: found for mark, found in only.items() if found.any()}


def _decimal_mark(
    cells: pl.Series, levels: Levels, elsewhere: set[str], points: bool, places: Places
) -> str:
    own = _marks(levels)
    if len(own) == 2:
        first, second = (_cite(cells, levels, own[mark], places) for mark in ".,")
        raise InputError(
            f"Column {cells.name!r} mixes decimal marks: {first} and {second}. Write all its "
            "numbers one way."
        )
    point, comma = levels.values["."], levels.values[","]
    unsure = (point < comma) | (point > comma)  # and so neither is NaN
    if not unsure.any():
        return next(iter(own), ".")
    marks, written = set(own) or elsewhere, "".join(levels.texts(unsure))
    if points and "." in written:
        marks = marks | {"."}
    # Three decimals are no way to write money, nor to write some numbers among whole ones.
    whole = np.abs(point[(point == comma) & (point != 0)])
    priced = levels.unit[unsure & ~levels.percent].any()
    if marks and not own and (priced or (len(whole) and (whole < 1000).all())):
        marks = marks | {a for a, b in (".,", ",.") if b in written}
    if len(marks) != 1:
        raise InputError(
            f"Column {cells.name!r} holds {_cite(cells, levels, unsure, places)}, where the mark "
            "could start the decimals or separate thousands. Set `decimal=` to '.' or ','."
        )
    return next(iter(marks))


def _numbers(
    cells: pl.Series, levels: Levels, mark: str, places: Places, notes: list[str]
) -> pl.Series:
    name, numbers, values = cells.name, levels.number, levels.values[mark]
    if (unread := numbers & np.isnan(values)).any():
        raise InputError(
            f"Column {name!r} holds {_cite(cells, levels, unread, places)}, which is not a number "
            f"when `decimal=` is {mark!r}. Correct the cell or the setting."
        )
    # A bare 15 beside 12% could be 15% or 1500%; a bare 15 beside $12 is plainly dollars.
    telling = numbers & (values != 0) & ((levels.unit > 0) | levels.percent[numbers].any())
    if len(units := set(levels.unit[telling].tolist())) > 1:
        kinds = (_cite(cells, levels, telling & (levels.unit == each), places) for each in units)
        raise InputError(
            f"Column {name!r} mixes units: {' and '.join(sorted(kinds))}. Convert all its numbers "
            "to one unit."
        )
    _note_missing(name, levels, ~numbers, notes)
    if (dressed := numbers & (levels.literal != values)).any():
        texts = levels.texts(dressed)
        example = max(texts)
        notes.append(
            f"Read {counted(levels.cells(dressed), 'formatted number')} in {name!r}, such as "
            f"{example!r} as {values[dressed][texts.index(example)]:.15g}."
        )
    elif levels.integer[numbers].all():
        return cells.cast(pl.Int64, strict=False)  # a float would round a long id
    if len(cells) <= SHORT:
        known = dict(zip(levels.texts(numbers), values[numbers].tolist(), strict=True))
        return pl.Series(name, list(map(known.get, cells.to_list())), pl.Float64)
    read = pl.Series(values, nan_to_null=True)
    return cells.replace_strict(levels.text, read, return_dtype=pl.Float64)


def _note_missing(name: str, levels: Levels, missing: Bools, notes: list[str]) -> None:
    if missing.any():
        notes.append(
            f"Read {counted(levels.cells(missing), 'cell')} in {name!r} as missing: "
            f"{listing(sorted(levels.texts(missing)))}."
        )


def _text(cells: pl.Series, levels: Levels, notes: list[str]) -> pl.Series:
    _note_missing(cells.name, levels, levels.void, notes)
    changes: dict[str, str | None] = dict.fromkeys(levels.texts(levels.void))
    real = ~levels.void
    counts = levels.count[real]
    coded = 2 * int(levels.digit[real].sum()) > len(counts)
    # Two of these three signs mark ids, in which case may be all that tells two customers apart.
    if coded + (len(counts) > 20) + (2 * len(counts) > levels.cells(real)) < 2:
        usual: dict[str, str] = {}
        merged = {}
        ranked = sorted(zip(counts.tolist(), levels.texts(real), strict=True), reverse=True)
        for count, text in ranked:
            changes[text] = usual.setdefault(fold(text), text)
            if changes[text] != text:
                merged[text] = count
        if merged:
            example = next(iter(merged))
            notes.append(
                f"Gave {counted(sum(merged.values()), 'cell')} in {cells.name!r} the commonest "
                f"spelling of the same value, such as {changes[example]!r} for {example!r}, so "
                "that they count as one category."
            )
        if usual.keys() <= {"true", "false"}:
            changes = {old: new and fold(new).title() for old, new in changes.items()}
    changes = {old: new for old, new in changes.items() if old != new}
    return cells.replace(changes) if changes else cells


def _settled(column: pl.Series) -> pl.Series:
    """Choose the type from the values alone, so that it does not depend on the source."""
    if not column.dtype.is_temporal() and column.null_count() == len(column):
        return column.cast(pl.Float64)
    if column.dtype == pl.Float64:
        values = column.to_numpy()
        whole = (values == np.floor(values)) & (np.abs(values) < 2**53)
        if np.count_nonzero(whole) == len(column) - column.null_count():
            return column.cast(pl.Int64)
    return column
