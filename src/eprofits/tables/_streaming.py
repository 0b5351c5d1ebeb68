"""A table that stays in its engine: its roles settled, and its unusable rows counted out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import polars as pl

from eprofits._inputs import InputError, fold
from eprofits.io._cells import VOID
from eprofits.io._engines import count, grouped, lazy, numbers, text, totals
from eprofits.io._limits import within
from eprofits.io._sources import is_path, kind_of, reading, scan_parquet
from eprofits.tables._customers import (
    Reading,
    labels,
    left_out,
    money_signs,
    tenure_is_optional,
    unused,
    wiped_revenue,
)
from eprofits.tables._roles import Labels, resolve, without_gaps
from eprofits.tables._screening import FEW_LEVELS
from eprofits.tables._settling import describe, settle
from eprofits.tables._tenure import Dates
from eprofits.value._economics import Economics
from eprofits.value._in_engine import CHURNED, label_of

# A smaller file is read whole, which also cleans its text and finds its duplicates.
STREAMED_ROWS, STREAMED_CELLS = 1_000_000, 20_000_000
GLANCE = 10_000


@dataclass(frozen=True)
class Stream(Reading):
    frame: Any  # the usable rows, with CHURNED
    columns: list[str]  # the user's


def streamed(source: Any) -> Any:
    """The lazy frame of a source that is to stay in its engine, or else None."""
    frame = lazy(source)
    if is_path(source) and kind_of(source) == "parquet":
        with reading(source, "Parquet file"):
            scan = scan_parquet(source)
            rows = scan.select(pl.len()).collect().item()
        large = rows > STREAMED_ROWS or rows * len(scan.collect_schema()) > STREAMED_CELLS
        frame = lazy(scan) if large else None
    if frame is None:
        return None
    names = {name: " ".join(name.split()) for name in frame.collect_schema()}
    within("columns", len(names))
    if len(set(map(fold, names))) < len(names):
        raise InputError("Two columns differ only in case or spaces. Rename or remove one.")
    return frame.rename({old: new for old, new in names.items() if old != new})


def levels_at_a_glance(frame: Any, names: Sequence[str]) -> dict[str, int]:
    """Among the first rows, because counting an id's levels takes memory for every row."""
    counts = {name: nw.col(name).n_unique() for name in names}
    return totals(frame.select(*names).head(GLANCE), counts) if names else {}


def _labelled(frame: Any, name: str, churned: object) -> tuple[Any, nw.Expr, pl.Series, list[Any]]:
    """The frame with CHURNED, the rows that have a label, its values, and a churner's."""
    if not (levels := levels_at_a_glance(frame, [name])[name]):
        raise InputError("The table has no rows.")
    if levels > FEW_LEVELS:
        raise InputError(f"{name!r} has too many values for a label. Name another with `label=`.")
    label = label_of(frame, name)
    values = grouped(frame, {CHURNED: label})[CHURNED].alias(name).drop_nulls()
    spelt = values.cast(pl.String).str.strip_chars()
    values = values.filter((spelt != "") & ~spelt.str.contains(VOID))
    values = without_gaps(values, churned).drop_nulls()
    left_out(name, 0, len(values))
    _, left = labels(values, churned)
    marked = frame.with_columns(label.is_in(left).fill_null(False).alias(CHURNED))
    return marked, label.is_in(values.to_list()).fill_null(False), values, left


def _with_tenure(frame: Any, dates: Dates, name: str) -> tuple[Any, Dates, list[str]]:
    for each in (str(dates.start), str(dates.end)):
        if not frame.collect_schema()[each].is_temporal():
            raise InputError(
                f"A lazy or streamed table needs {each!r} as dates. Cast it at the source."
            )
    return dates.with_tenure(frame, nw.col(CHURNED), name)


def _complete(frame: Any, filled: dict[str, nw.Expr]) -> tuple[Any, list[str], int, int]:
    """The rows that have every value, what to say of the others, the customers and the churners."""
    usable, kept = next(iter(filled.values())), {}
    for name, rows in filled.items():
        usable = usable & rows
        kept[name] = count(usable)
    found = totals(frame, {0: nw.len(), 1: count(usable & nw.col(CHURNED))} | kept)
    size, said = int(found[0]), []
    for name in filled:
        said += left_out(name, size - int(found[name] or 0), size := int(found[name] or 0))
    return frame.filter(usable) if said else frame, said, size, int(found[1])


def stream(
    frame: Any,
    economics: Economics,
    dates: Dates,
    scores: Sequence[str],
    churned: object,
    **named: str | None,
) -> Stream:
    schema = frame.collect_schema()
    kinds = {name: pl.Float64 if kind.is_numeric() else pl.String for name, kind in schema.items()}
    economics, roles, dates = settle(pl.DataFrame(schema=kinds), economics, dates, scores, **named)
    churned = economics.pos_label if churned is None else churned
    frame, labelled, values, left = _labelled(frame, roles["label"], churned)
    read: list[str] = []
    if "start" in roles:
        frame, dates, read = _with_tenure(frame, dates, roles["tenure"])
    name, y = roles.get("revenue") or roles["clv"], nw.col(CHURNED)
    money = numbers(frame, name)
    wiped, sides = money.fill_null(0.0) <= 0, {"churners": y, "stayers": labelled & ~y}
    asked = {side: count(rows) for side, rows in sides.items()}
    asked |= {f"wiped {side}": count(rows & wiped) for side, rows in sides.items()}
    signs = {"negative": money < 0, "zero": money == 0, "positive": money > 0}
    asked |= {sign: count(labelled & rows) for sign, rows in signs.items()}
    found = {key: int(each) for key, each in totals(frame, asked).items()}
    shares = [found[f"wiped {side}"] / found[side] for side in sides]

    if tenure_is_optional(economics, roles):
        gaps = count(numbers(frame, roles["tenure"]).is_null())
        if totals(frame, {0: gaps})[0]:
            del roles["tenure"]
    needed = [roles[role] for role in ("tenure", "revenue", "clv") if role in roles]
    filled = {roles["label"]: labelled} | {n: ~numbers(frame, n).is_null() for n in needed}
    filled |= {roles["group"]: text(roles["group"]) != ""} if "group" in roles else {}
    frame, missing, size, churners = _complete(frame, filled)
    if churners in (0, size):
        raise InputError(f"The complete rows have only one class of {roles['label']!r}.")
    choices = describe(values, roles, left, economics, dates)
    warnings = [
        *read,
        *missing,
        *wiped_revenue(name, found["wiped churners"], *shares),
        *money_signs(name, *(found[sign] for sign in signs)),
        *unused(economics),
    ]
    known = Labels.of(values, values.is_in(left).to_numpy())
    how = size, churners, roles, known, churned, economics, dates, choices, warnings
    return Stream(*how, frame, list(dict.fromkeys([*schema, *needed])))


def stream_history(frame: Any, customers: Reading) -> tuple[Any, list[str]]:
    """The history's usable rows, under the names that the customers' columns have."""
    roles, columns = customers.roles, list(frame.collect_schema())
    dated = ("start", "end") if "start" in roles else ("tenure",)
    frame = frame.rename({resolve(roles[role], columns): roles[role] for role in ("label", *dated)})
    frame, labelled, _, _ = _labelled(frame, roles["label"], customers.named_churned)
    said: list[str] = []
    if "start" in roles:
        frame, _, said = _with_tenure(frame, Dates(roles["start"], roles["end"]), roles["tenure"])
    filled = {roles["label"]: labelled, roles["tenure"]: ~numbers(frame, roles["tenure"]).is_null()}
    frame, missing, _, _ = _complete(frame, filled)
    return frame, said + missing
