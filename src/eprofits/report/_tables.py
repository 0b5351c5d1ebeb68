"""Tables of formatted text, shared by the page, the notebook and the terminal."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

from eprofits._records import Record, plain

Form = Callable[[Any], str]
Column = tuple[str, str, Form]  # a JSON key, its heading and its format
TWO, THREE, COUNT = "{:z.2f}".format, "{:z.3f}".format, "{:,}".format
WHOLE, SHARE = "{:z,.0f}".format, "{:z,.0%}".format


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    prose: Collection[str] = ()  # the headings of columns that hold words, which may wrap anywhere


def tabulated(
    title: str,
    first: str,
    rows: Iterable[tuple[str, Record | dict[str, Any]]],
    columns: list[Column],
    note: str = "",
    prose: Collection[str] = (),
) -> TextTable:
    """``rows`` are names with their values. A key that ends in low stands for its interval."""

    def cell(row: dict[str, Any], key: str, form: Form) -> str:
        if key.endswith("low"):
            return f"{form(row[key])} to {form(row[key.removesuffix('low') + 'high'])}"
        return "-" if row[key] is None else form(row[key])

    cells = [
        [name, *(cell(plain(row), key, form) for key, _, form in columns)] for name, row in rows
    ]
    return TextTable(title, [first, *(heading for _, heading, _ in columns)], cells, note, prose)
