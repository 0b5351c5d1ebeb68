"""Turn columns of text cells into numbers or tidy levels."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field

import polars as pl

from eprofits._inputs import InputError, counted, fold, listing
from eprofits.io._currencies import unit_pattern
from eprofits.io._limits import within

# Only a program writes these, so they are missing in any column.
_ERRORS = "div/0|value|ref|num|null|spill|calc|field|blocked|connect|busy|unknown|python|timeout"
VOID = rf"(?i)^(nan|nat|null|<na>|\\N|#(n/a|name\?|getting_data|({_ERRORS}|external)!))$"
# These can be real levels (NA is North America), so they are missing only among numbers.
_NO_NUMBER = r"(?i)^(n/?a|n\.a\.|none|missing|[-\u2013\u2014]+|[.?])$"
MISSING = f"{VOID}|{_NO_NUMBER}"
# The digits before each decimal mark: plain, or grouped in thousands (or in India's lakhs).
_GROUPED = r"[0-9]+|[1-9][0-9]{0,2}([ '\u2019][0-9]{3})+"
_WHOLE = {
    ".": _GROUPED + r"|[1-9][0-9]{0,2}(,[0-9]{2})*(,[0-9]{3})+",
    ",": _GROUPED + r"|[1-9][0-9]{0,2}(\.[0-9]{3})+",
}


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


def readings(cells: pl.Series) -> pl.DataFrame:
    """Read each distinct cell as a number twice: in columns "." and ",", by decimal mark."""
    text, bare, unit = pl.col("text"), pl.col("bare"), pl.col("unit")
    # Normalising turns full-width digits into plain ones, but must not do so to a footnote mark.
    normal = text.str.replace_all(r"\p{No}", "*").str.normalize("NFKC")
    levels = cells.drop_nulls().alias("text").value_counts()
    levels = levels.with_columns(bare=normal.str.replace("\u2212", "-", literal=True))
    signs = unit_pattern(levels["bare"])
    undressed = (
        bare.str.replace(r"^\p{Sc} *-$|^- *\p{Sc}$", "0")  # as accountants write it
        .str.replace(rf"^([-+(]?) *{signs} *| *{signs}(\)?)$", "${1}${2}")
        .str.replace(r"^\((.+)\)$|^([0-9.,]+)-$", "-${1}${2}")
    )

    def read(mark: str) -> pl.Expr:
        shape = rf"(?i)^[-+]?(({_WHOLE[mark]})?([{mark}][0-9]*)?(e[-+]?[0-9]+)?|inf|infinity)$"
        plain = bare.str.replace_all(rf"[^-+0-9a-zA-Z{mark}]", "").str.replace(",", ".")
        # An exponent rounds once, where dividing by 100 would round twice.
        plain = pl.when(unit == "%").then(plain + "e-2").otherwise(plain)
        return pl.when(bare.str.contains(shape)).then(plain.cast(pl.Float64, strict=False))

    return (
        levels.lazy()
        .with_columns(bare=undressed, unit=bare.str.extract(signs, 0))
        .with_columns(read(".").alias("."), read(",").alias(","))
        .with_columns(number=pl.coalesce(".", ",").is_not_null())
        .with_columns(word=~(pl.col("number") | text.str.contains(MISSING)))
        .collect()
    )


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
        return suppress(InputError) if fold(name) in map(fold, unused) else nullcontext()

    columns = {column.name: column for column in frame}
    numeric, elsewhere = {}, set()
    for name, cells in columns.items():
        if cells.dtype != pl.String:
            continue
        within("characters in a cell", cells.str.len_chars().fill_null(0).to_numpy().max())
        if name in text:
            columns[name] = cells.set(cells.str.contains(VOID).fill_null(False), None)
            continue
        if decimal != "," and (decimals := _plain_decimals(cells)) is not None:
            columns[name] = decimals
            elsewhere.add(".")
            continue
        levels = readings(cells)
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


def _plain_decimals(cells: pl.Series) -> pl.Series | None:
    """Cast a column of clean decimals at once: it has too many distinct cells to parse fast."""
    if not cells.head(100).str.contains(r"\.([0-9]{1,2}|[0-9]{4,})$").any():
        return None
    values = cells.cast(pl.Float64, strict=False).fill_nan(None)
    return values if values.null_count() == cells.null_count() else None


def _cite(cells: pl.Series, levels: pl.DataFrame, places: Places) -> str:
    """Quote the first cell that holds one of these levels."""
    rows = cells.is_in(levels["text"].implode())
    return f"{listing(cells.filter(rows)[:1])} ({places.first(rows)})"


def _count(levels: pl.DataFrame) -> int:
    return int(levels["count"].sum())


def _holds_numbers(
    cells: pl.Series, levels: pl.DataFrame, places: Places, notes: list[str]
) -> bool:
    numbers, words = levels.filter("number"), levels.filter("word")
    good, bad = _count(numbers), _count(words)
    text = pl.col("text")
    if numbers["text"].str.contains(r"^(\p{L}+ ?)?[0-9]+$").all():  # CAD007 is no sum of money
        bare = pl.col("bare")
        ids = numbers.filter(bare.str.contains("^0.") | bare.cast(pl.Int64, strict=False).is_null())
        if len(ids):
            notes.append(
                f"Read {cells.name!r} as codes, not numbers, because of leading zeros or too many "
                f"digits in {counted(_count(ids), 'cell')}, such as {_cite(cells, ids, places)}."
            )
            return False
    if not bad:
        return good > 0
    if good > bad and bad <= max(1, (good + bad) // 20):
        raise InputError(
            f"Column {cells.name!r} holds numbers, except in {counted(bad, 'cell')}, such as "
            f"{_cite(cells, words, places)}. Write a number there or leave the cell empty. To "
            "leave the column out, name it with `drop=`."
        )
    measures = words.filter(text.str.contains(r"^-?[0-9][0-9.,]* \D+$|^\p{Lu}\p{L}? [0-9]{2,}$"))
    if 2 * (good + _count(measures)) > good + bad:
        notes.append(
            f"Read {cells.name!r} as categories, not numbers, because of the text in "
            f"{counted(bad, 'cell')}, such as {_cite(cells, words, places)}."
        )
    return False


def _marks(levels: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return, for each decimal mark, the numbers that can be read only with it."""
    only = {a: levels.filter("number", pl.col(b).is_null()) for a, b in (".,", ",.")}
    return {mark: found for mark, found in only.items() if len(found)}


def _decimal_mark(
    cells: pl.Series, levels: pl.DataFrame, elsewhere: set[str], points: bool, places: Places
) -> str:
    own = _marks(levels)
    if len(own) == 2:
        raise InputError(
            f"Column {cells.name!r} mixes decimal marks: {_cite(cells, own['.'], places)} and "
            f"{_cite(cells, own[','], places)}. Write all its numbers one way."
        )
    unsure = levels.filter(pl.col(".") != pl.col(","))
    if unsure.is_empty():
        return next(iter(own), ".")
    marks = set(own) or elsewhere
    if points and unsure["text"].str.contains(".", literal=True).any():
        marks = marks | {"."}
    # Three decimals are no way to write money, nor to write some numbers among whole ones.
    whole = levels.filter(pl.col(".") == pl.col(","), pl.col(".") != 0)["."].abs()
    priced = (unsure["unit"] != "%").any()
    if marks and not own and (priced or (len(whole) and (whole < 1000).all())):
        marks = marks | {
            a for a, b in (".,", ",.") if unsure["text"].str.contains(b, literal=True).any()
        }
    if len(marks) != 1:
        raise InputError(
            f"Column {cells.name!r} holds {_cite(cells, unsure, places)}, where the mark could "
            "start the decimals or separate thousands. Set `decimal=` to '.' or ','."
        )
    return next(iter(marks))


def _numbers(
    cells: pl.Series, levels: pl.DataFrame, mark: str, places: Places, notes: list[str]
) -> pl.Series:
    name, numbers = cells.name, levels.filter("number")
    if len(unread := numbers.filter(pl.col(mark).is_null())):
        raise InputError(
            f"Column {name!r} holds {_cite(cells, unread, places)}, which is not a number when "
            f"`decimal=` is {mark!r}. Correct the cell or the setting."
        )
    # A bare 15 beside 12% could be 15% or 1500%; a bare 15 beside $12 is plainly dollars.
    unit = pl.col("unit")
    units = numbers.filter(pl.col(mark) != 0, unit.is_not_null() | (unit == "%").any())
    if units["unit"].n_unique() > 1:
        kinds = sorted(_cite(cells, kind, places) for kind in units.partition_by("unit"))
        raise InputError(
            f"Column {name!r} mixes units: {' and '.join(kinds)}. Convert all its numbers to one "
            "unit."
        )
    _note_missing(name, levels.filter(~pl.col("number")), notes)
    dressed = numbers.filter(pl.col("text").cast(pl.Float64, strict=False).ne_missing(pl.col(mark)))
    if len(dressed):
        example = dressed.filter(pl.col("text") == pl.col("text").max())
        notes.append(
            f"Read {counted(_count(dressed), 'formatted number')} in {name!r}, such as "
            f"{example['text'][0]!r} as {example[mark][0]:.15g}."
        )
    elif numbers["text"].cast(pl.Int64, strict=False).is_not_null().all():
        return cells.cast(pl.Int64, strict=False)  # a float would round a long id
    return cells.replace_strict(levels["text"], levels[mark], return_dtype=pl.Float64)


def _note_missing(name: str, levels: pl.DataFrame, notes: list[str]) -> None:
    if len(levels):
        notes.append(
            f"Read {counted(_count(levels), 'cell')} in {name!r} as missing: "
            f"{listing(levels['text'].sort())}."
        )


def _text(cells: pl.Series, levels: pl.DataFrame, notes: list[str]) -> pl.Series:
    void = levels.filter(pl.col("text").str.contains(VOID))
    _note_missing(cells.name, void, notes)
    changes: dict[str, str | None] = dict.fromkeys(void["text"])
    levels = levels.filter(~pl.col("text").str.contains(VOID))
    coded = 2 * levels["text"].str.contains(r"\d").sum() > len(levels)
    # Two of these three signs mark ids, in which case may be all that tells two customers apart.
    if coded + (len(levels) > 20) + (2 * len(levels) > _count(levels)) < 2:
        usual: dict[str, str] = {}
        merged = {}
        ranked = levels.sort("count", "text", descending=True)
        for text, count in ranked.select("text", "count").iter_rows():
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
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
