"""Read do-not-contact files: which column holds the ids, and which rows bar their customer."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing, words
from eprofits.data._headers import role_candidates, same_header
from eprofits.data._ids import LOOSEST
from eprofits.data._labels import NO, YES
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import MISSING
from eprofits.io._lazy_frames import lazy
from eprofits.io._paths import is_path, local_path
from eprofits.io._source import Source
from eprofits.io._tables import RawTable
from eprofits.io._writers import unescape_ids
from eprofits.io.database._sql_source import SqlSource

_FILE = r"(?i).+\.(csv|tsv|txt|gz|xlsx|parquet)"
_CHANNEL = "(?:e ?mails?|mail|sms|text|phone|calls?|marketing|contact|global|all)"
# Under these headers, and no others, true bars a customer. A further word may turn that round.
_OPTED_OUT = (
    f"(?:is |has )?(?:{_CHANNEL} )*(?:opt(?:ed)? ?out|unsubscribed?|suppress(?:ed)?|dnc|barred"
    f"|blocked|(?:black|block) ?listed|excluded?|(?:do ?not|dont|no) ?{_CHANNEL})"
    f"(?: (?:of|from))?(?: {_CHANNEL})*(?: flag)?"
)
_OPTED_OUT_ON = f"{_OPTED_OUT} (?:date|at|on)"
_ON_CONSENT = (
    r"consent|opt(?:ed)? ?(?:in|out)|subscribe|contact|allow|permi|market|e ?mail|sms|call|news"
)
_CONSENTING = {"subscribed", "opted in", "opt in", "optin", "consented", "granted", "allowed"}
_MOST_FLAG_VALUES = 20
_KEEP_ONLY = "Keep only the customers to leave alone in that list, and only their ids."


@dataclass(frozen=True)
class SuppressionFile:
    name: str  # as a sentence begins with it
    ids: pl.Series  # of all its rows
    opted_out: pl.Series  # those that are to be barred


def read_suppression_files(
    given: Any, id_column: str, customers: Iterable[pl.Series], encoding: str
) -> Iterator[SuppressionFile]:
    """The ids that are given one by one count as one file."""
    tables, ids = tables_and_ids(given, option="do_not_contact")
    if ids or not tables:
        listed = distinct_ids(pl.Series(ids, dtype=pl.String))
        yield SuppressionFile("The list of ids in `do_not_contact=`", ids=listed, opted_out=listed)
    for number, table in enumerate(tables, 1):
        name = _name_table(table, number, len(tables))
        sheets = Source(table, encoding=encoding).sheets()
        rows = _read_sheets(name, sheets, id_column, customers)
        opted_out = rows.filter("opted_out")["id"]
        yield SuppressionFile(name, distinct_ids(rows["id"]), distinct_ids(opted_out))


def tables_and_ids(given: Any, option: str) -> tuple[list[Any], list[str]]:
    """Sort what an option was given into tables of ids, and ids that stand by themselves."""
    if is_path(given) or _is_table(given):
        return [given], []
    if not isinstance(given, Iterable):
        raise InputError(f"`{option}=` takes a file, a frame or a list of ids.", code="wrong-type")
    entries = list(given)
    tables = [entry for entry in entries if _is_table(entry)]
    return tables, [str(entry) for entry in entries if not _is_table(entry)]


def _is_table(entry: Any) -> bool:
    """In a list, text is an id unless it ends as a table's file does."""
    if isinstance(entry, str):
        return re.fullmatch(_FILE, entry) is not None
    if isinstance(entry, int):
        return False
    named = is_path(entry) or isinstance(entry, SqlSource)
    return named or lazy(entry) is not None or hasattr(entry, "columns")


def _name_table(table: Any, number: int, tables: int) -> str:
    """A database's address may hold a password, so only a file is called by its name."""
    if is_path(table) and re.fullmatch(_FILE, str(table)):
        return f"The do-not-contact list {local_path(table).name!r}"
    if tables > 1:
        return f"Do-not-contact list number {number}"
    return "The do-not-contact list"


def distinct_ids(cells: pl.Series) -> pl.Series:
    ids = unescape_ids(cells.str.strip_chars()).replace("", None)
    return ids.drop_nulls().unique(maintain_order=True)


def _read_sheets(
    name: str, sheets: dict[str | None, RawTable], id_column: str, customers: Iterable[pl.Series]
) -> pl.DataFrame:
    """Each row's "id", and whether they "opted_out"."""
    rows = []
    skipped = []
    for sheet, cells in sheets.items():
        place = place_of_ids(cells, id_column)
        if place is None:
            skipped.append(sheet)
        else:
            rows.append(_read_sheet(name, cells, place, id_column, customers))
    if not rows:
        headers = [header.strip() for cells in sheets.values() for header in cells.header]
        raise InputError(
            f"{name} needs a column {id_column!r}, or must consist of a single column of ids. Its "
            f"columns are {listing(headers)}.",
            code="missing-column",
        )
    for sheet in skipped:
        finding = f"{name} has a sheet {sheet!r} with no column {id_column!r}"
        if _names_people(sheets[sheet], customers):
            raise InputError(
                f"{finding}, so the people whom it lists would not be barred.",
                code="do-not-contact-sheet-skipped",
                hint="Give the column of their ids that header, or else remove the sheet.",
            )
        diagnostics.warn(
            "do-not-contact-sheet-skipped", f"{finding}. It names no customer, and is not read."
        )
    return pl.concat(rows)


def place_of_ids(cells: RawTable, id_column: str) -> int | None:
    names = [name.strip() for name in cells.header]
    filled = [name for name in names if name]
    matches = filled if len(filled) == 1 else same_header(id_column, names)
    return names.index(matches[0]) if len(matches) == 1 else None


def _names_people(cells: RawTable, customers: Iterable[pl.Series]) -> bool:
    """Whether a sheet has a column of ids, or any customer's id or any e-mail address."""
    header = pl.Series(cells.header, dtype=pl.String)
    texts = distinct_ids(pl.concat([header, *map(as_text, cells.frame)]))
    if role_candidates("id", cells.header) or texts.str.contains(r"^\S+@\S+$").any():
        return True
    return bool(LOOSEST.among(customers, texts).any())


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    return cells.cast(pl.String)


def _read_sheet(
    name: str, cells: RawTable, place: int, id_column: str, customers: Iterable[pl.Series]
) -> pl.DataFrame:
    """No row may be dropped as a title or a total, and a lone column may have no header."""
    ids = cells.frame[:, place].cast(pl.String)
    # A header comes again where files were appended.
    is_entry = ids.str.strip_chars().replace("", None).is_not_null() & (ids != cells.header[place])
    others = [
        as_text(column).filter(is_entry).alias(header.strip())
        for number, (header, column) in enumerate(zip(cells.header, cells.frame, strict=True))
        if number != place
    ]
    rows = pl.DataFrame({"id": ids.filter(is_entry)})
    rows = rows.with_columns(opted_out=_who_opted_out(name, others, len(rows)))
    if not cells.from_file:
        return rows
    top_cell = cells.header[place].strip()
    reads_as_header = same_header(id_column, [top_cell]) or role_candidates("id", [top_cell])
    if reads_as_header and not LOOSEST.among(customers, pl.Series([top_cell])).any():
        return rows
    return pl.concat([pl.DataFrame({"id": [top_cell], "opted_out": [True]}), rows])


def _who_opted_out(name: str, columns: list[pl.Series], rows: int) -> pl.Series:
    """Every row bars its customer, unless the other columns say who opted out."""
    flags = []
    unclear = []
    for column in columns:
        cells = column.str.strip_chars().replace("", None)
        cells = cells.set(cells.str.contains(MISSING).fill_null(False), None)
        header = words(cells.name)
        if re.fullmatch(_OPTED_OUT, header):
            flags.append(_read_flags(name, cells))
        elif _may_hold_consent(cells):
            raise _unclear_column(name, cells)
        elif varies_as_a_flag(cells):
            unclear.append(cells)
    if flags:
        return pl.select(pl.any_horizontal(pl.lit(flag) for flag in flags)).to_series()
    if unclear:
        raise _unclear_column(name, unclear[0])
    return pl.repeat(True, rows, eager=True)


def _levels(cells: pl.Series) -> set[str]:
    return set(map(fold, cells.drop_nulls().unique().head(_MOST_FLAG_VALUES)))


def _read_flags(name: str, cells: pl.Series) -> pl.Series:
    meanings = {
        level: fold(level) in YES
        for level in cells.drop_nulls().unique()
        if fold(level) in YES | NO
    }
    flags = cells.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
    if not flags.has_nulls():
        return flags
    if not meanings and not cells.has_nulls() and not _may_hold_consent(cells):
        return cells.is_not_null()  # every row has a date, a reason or a tick
    raise InputError(
        f"{name} has a column {cells.name!r} that is neither true nor false in "
        f"{counted(flags.null_count(), 'row')}, so it does not say whether those customers may be "
        "contacted.",
        code="do-not-contact-unclear",
        hint="Give every row true or false, or keep only the ids of the customers to leave alone.",
    )


def _may_hold_consent(cells: pl.Series) -> bool:
    """Whether the column suggests that some of the list's customers are happy to be contacted."""
    header = words(cells.name)
    levels = _levels(cells)
    if re.fullmatch(_OPTED_OUT_ON, header):
        return 2 * cells.null_count() > len(cells)
    if _CONSENTING.intersection(map(words, levels)):
        return True
    return bool(re.search(_ON_CONSENT, header) and levels & YES and levels <= YES | NO)


def varies_as_a_flag(cells: pl.Series) -> bool:
    levels = _levels(cells)
    has_other_rows = bool(levels & NO) or cells.has_nulls()
    return levels <= YES | NO and bool(levels & YES) and has_other_rows


def _unclear_column(name: str, cells: pl.Series) -> InputError:
    examples = cells.fill_null("").unique(maintain_order=True)
    return InputError(
        f"{name} has a column {cells.name!r}, which holds {listing(examples[:1000], 4)}. It is not "
        f"clear whether all its {counted(len(cells), 'row')} bar a customer, or which of them do.",
        code="do-not-contact-unclear",
        hint=(
            _KEEP_ONLY,
            "Or replace that column with one named 'opted_out', which is true for them and false "
            "for the others.",
        ),
    )
