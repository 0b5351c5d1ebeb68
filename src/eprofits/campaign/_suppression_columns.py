"""A true/false column of the export, or of a table joined to it, as a do-not-contact list."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing, words
from eprofits.campaign._suppression_files import SuppressionFile
from eprofits.data._export import Export
from eprofits.data._headers import do_not_contact_columns, same_header
from eprofits.data._ids import CustomerIds
from eprofits.data._labels import NO, YES
from eprofits.diagnostics import InputError
from eprofits.io._distinct_values import MISSING
from eprofits.io._paths import is_path, local_path
from eprofits.io._source import Source
from eprofits.io._writers import unescape_ids
from eprofits.io.database._sql_source import SqlSource

_CONSENT = r"consent|opt(?:ed)? ?in\b|\bsubscribe|allow|permi|contactable|accept|\b(?:can|may|ok)\b"
_NEGATION = r"\b(?:no|not|dont|never|un\w+able|withdr\w+|revoked|refused|denied|declined)\b"


@dataclass(frozen=True)
class OptOuts:
    """Where the customers to leave alone are named."""

    source: Source
    columns: list[str]  # of that export
    lists: Any  # the rest of ``do_not_contact=``, or None

    @property
    def are_given(self) -> bool:
        return bool(self.columns) or self.lists is not None


def find_opt_outs(given: Any, source: Source, id_column: str) -> OptOuts:
    """In ``do_not_contact=``, a name that is no file or table may be a column of the export."""
    entries = list(given) if type(given) in (list, tuple, set) else [given]
    names = [_as_name(entry) for entry in entries]
    header = Export(source).header if any(names) else []
    # A list of ids may begin with their header.
    by_name = {words(name): name for name in header if name != id_column and words(name)}
    columns = []
    others = []
    for entry, name in zip(entries, names, strict=True):
        if name and words(name) in by_name and not _is_a_table(entry):
            columns.append(by_name[words(name)])
        else:
            others.append(entry)
    lists = (others or None) if columns else given
    return OptOuts(
        source,
        list(dict.fromkeys([*columns, *do_not_contact_columns(source.joined_columns)])),
        lists,
    )


def _as_name(entry: Any) -> str | None:
    if isinstance(entry, SqlSource):  # as any bare name is, beside a database
        return entry.table
    return os.fspath(entry) if is_path(entry) else None


def _is_a_table(entry: Any) -> bool:
    if isinstance(entry, SqlSource):
        return entry.exists()
    return local_path(entry).is_file()


def read_suppression_columns(opt_outs: OptOuts, active: CustomerIds) -> Iterator[SuppressionFile]:
    """One true in any of a customer's rows bars them, and only a false frees them."""
    columns = opt_outs.columns
    if not columns:
        return
    rows = pl.concat(_read_rows(columns, opt_outs.source, active.name))
    for number, name in enumerate(columns):
        flags = _read_flags(rows[str(number)].alias(name))
        opted_out = rows["id"].filter(flags).unique()
        answered = rows["id"].filter(flags.is_not_null()).unique()
        unknown = _not_among(active, answered)
        if len(unknown):
            diagnostics.warn(
                "do-not-contact-unknown",
                f"{name!r} does not say whether {counted(len(unknown), 'active customer')} may be "
                f"contacted, such as {listing(unknown[:3])}, so they are left alone too.",
                hint="Give them a row in which it is false, if they may be contacted.",
            )
        barred = pl.concat([opted_out, unknown])
        yield SuppressionFile(f"The column {name!r}", ids=rows["id"], opted_out=barred)


def _read_rows(columns: Sequence[str], source: Source, id_column: str) -> Iterable[pl.DataFrame]:
    """The "id" and each column by its number, as text. Rows that a plan cannot use count too."""
    for batch in source.batches(list(dict.fromkeys([id_column, *columns]))):
        frame = batch.clean(unused=batch.header).frame.cast(pl.String)
        ids = unescape_ids(frame[same_header(id_column, frame.columns)[0]]).alias("id")
        flags = [frame[name].alias(str(number)) for number, name in enumerate(columns)]
        yield pl.DataFrame([ids, *flags]).drop_nulls("id")


def _not_among(active: CustomerIds, ids: pl.Series) -> pl.Series:
    return pl.concat(active).filter(~active.among(ids)).cast(pl.String)


def _read_flags(cells: pl.Series) -> pl.Series:
    """True, false, or null where a cell is empty."""
    header = words(cells.name)
    if re.search(_CONSENT, header) and not re.search(_NEGATION, header):
        raise _unclear(
            f"By its name, {cells.name!r} is true for the customers who may be contacted, but a "
            "do-not-contact column bars those for whom it is true.",
            hint="Add a column such as 'opted_out', which is true for those to leave alone.",
        )
    levels = cells.drop_nulls().unique(maintain_order=True)
    levels = levels.filter(~levels.str.contains(MISSING)).head(1000)
    unreadable = [level for level in levels if fold(level) not in YES | NO]
    if unreadable:
        raise _unclear(
            f"The do-not-contact column {cells.name!r} holds {listing(unreadable, 4)}, which is "
            "neither true nor false.",
            hint="Write true for the customers to leave alone, and false for the others.",
        )
    meanings = {level: fold(level) in YES for level in levels}
    if all(meanings.values()):
        raise _unclear(
            f"The do-not-contact column {cells.name!r} is false for nobody, so it does not say who "
            "may be contacted.",
            hint="Write false for those customers, or give `do_not_contact=` a file with only the "
            "ids of the others, in place of the column.",
        )
    return cells.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def _unclear(message: str, hint: str) -> InputError:
    return InputError(message, code="do-not-contact-unclear", hint=hint)
