"""Which event table is which of a run's, and which customer each event belongs to."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from eprofits._text import fold, listing, words
from eprofits.data._headers import looks_like_account, names_a_customer, same_header
from eprofits.data._ids import IdSpelling
from eprofits.data.events._features import EventSchema
from eprofits.diagnostics import InputError

EVENT_NOUN = (
    "(?:event|activity|log ?in|session|visit|usage|ticket|case|call|invoice|order|payment"
    "|transaction|txn|charge|purchase|message|request)"
)
_IDS_TRIED = 10_000
_MOST_BITS = 23  # of a hash, that are looked up in a table


def pair_with_schemas(
    names: Sequence[str], schemas: Sequence[EventSchema], header_of: Callable[[str], list[str]]
) -> dict[str, EventSchema]:
    """Each table's schema, in the schemas' order. A surer sign of a pair is tried first."""
    spare_names = list(names)
    spare_schemas = list(schemas)

    def same_name(name: str, schema: EventSchema) -> bool:
        return fold(name) == fold(schema.name)

    def same_name_but_for_a_date(name: str, schema: EventSchema) -> bool:
        return _without_numbers(name) == _without_numbers(schema.name)

    def has_columns(name: str, schema: EventSchema) -> bool:
        return all(same_header(column, header_of(name)) for column in schema.columns)

    def is_last_pair(name: str, schema: EventSchema) -> bool:
        return len(spare_names) == len(spare_schemas) == 1  # reading it names what it lacks

    name_for_schema = {}
    for fits in (same_name, same_name_but_for_a_date, has_columns, is_last_pair):
        while pair := _find_forced_pair(spare_names, spare_schemas, fits):
            name, schema = pair
            name_for_schema[schema.name] = name
            spare_names.remove(name)
            spare_schemas.remove(schema)

    wanted = listing(schema.name for schema in spare_schemas)
    if spare_names and spare_schemas:
        raise InputError(
            f"Cannot tell which of {listing(spare_names)} in `events=` stands for which of the "
            f"run's {wanted}.",
            code="ambiguous-event-tables",
            hint="Give one table for each, under the same name.",
        )
    if spare_schemas:
        raise InputError(
            f"The run learnt from the events {wanted}.",
            code="missing-event-table",
            hint="Give them with `events=`.",
        )
    if spare_names:
        raise InputError(
            f"The run did not learn from {listing(spare_names)}.",
            code="unknown-event-table",
            hint="Leave it out of `events=`.",
        )
    return {name_for_schema[schema.name]: schema for schema in schemas}


def _without_numbers(name: str) -> list[str]:
    return [word for word in words(name).split() if not word.isdigit()]


def _find_forced_pair(
    names: list[str], schemas: list[EventSchema], fits: Callable[[str, EventSchema], bool]
) -> tuple[str, EventSchema] | None:
    """A pair that is the only one for its table or for its schema, and has no such rival."""
    pairs = [(name, schema) for name in names for schema in schemas if fits(name, schema)]
    paired_names = [name for name, _ in pairs]
    paired_schemas = [schema for _, schema in pairs]
    forced = [
        (name, schema)
        for name, schema in pairs
        if paired_names.count(name) == 1 or paired_schemas.count(schema) == 1
    ]
    for name, schema in forced:
        overlapping = sum(name == other or schema is its_schema for other, its_schema in forced)
        if overlapping == 1:
            return name, schema
    return None


class CustomerLookup:
    """One of the customers' id columns, for looking up the number of an event's customer."""

    def __init__(self, header: str, customers: pl.DataFrame) -> None:
        """``customers`` has an "id" and its "customer" in each row."""
        self.header = header
        pairs = customers.select(pl.col("id").cast(pl.String), pl.col("customer").cast(pl.UInt32))
        self._examples = _examples(pairs["id"])
        self.customer_count = int(pairs["customer"].to_numpy().max(initial=0)) + 1
        self._exact = _HashIndex(pairs.drop_nulls())

    def look_up(self, cells: pl.Series) -> tuple[pl.Series, int]:
        """Each id's customer, or null; and how many matched only loosely."""
        ids = cells.cast(pl.String)
        if cells.dtype.is_float():
            ids = ids.str.strip_suffix(".0")
        customers = self._exact.search(ids)
        unmatched = customers.is_null().arg_true()
        if unmatched.is_empty():
            return customers, 0
        loosely = self._by_key.search(self._spelling.keys(ids.gather(unmatched)))
        return customers.scatter(unmatched, loosely), loosely.count()

    def mismatch_error(self, cells: pl.Series) -> InputError:
        return InputError(
            f"Hardly any ids in {cells.name!r} are those of customers. It holds "
            f"{_examples(cells) or 'nothing'}, while the customers' {self.header!r} holds "
            f"{self._examples}.",
            code="unmatched-event-ids",
            hint="Export both tables with the same ids.",
        )

    @cached_property
    def _spelling(self) -> IdSpelling:
        return IdSpelling.of([self._exact.pairs["id"]])

    @cached_property
    def _by_key(self) -> "_HashIndex":
        keys = self._spelling.keys(self._exact.pairs["id"])
        return _HashIndex(self._exact.pairs.select(keys, "customer"))


def _examples(ids: pl.Series) -> str:
    return listing(ids.drop_nulls().head(1000).unique(maintain_order=True).head(3))


class _HashIndex:
    """The customers by their ids. A join would index them all again for each batch."""

    def __init__(self, pairs: pl.DataFrame) -> None:
        """``pairs`` has an "id" and its "customer" in each row. Of equal ids, the first counts."""
        hashes = pairs["id"].hash()
        order = hashes.arg_sort()
        self.pairs = pairs[order]
        self._hashes = hashes.gather(order).to_numpy()
        # The first bits of a hash lead to within a step or two of its place among the sorted ones.
        bits = min(len(pairs).bit_length() + 1, _MOST_BITS)
        self._shift = np.uint64(64 - bits)
        firsts = np.arange(2**bits, dtype=np.uint64) << self._shift
        self._starts = self._hashes[:-1].searchsorted(firsts).astype(np.uint32)

    def search(self, ids: pl.Series) -> pl.Series:
        """Each id's customer, or null."""
        if self.pairs.is_empty():
            return self.pairs["customer"].clear(len(ids))
        hashes = ids.hash().to_numpy()
        places = self._starts[hashes >> self._shift]
        behind = np.flatnonzero(self._hashes[places] < hashes)
        while len(behind):
            behind = behind[places[behind] < len(self._hashes) - 1]
            places[behind] += 1
            behind = behind[self._hashes[places[behind]] < hashes[behind]]
        nearest: pl.DataFrame = self.pairs[places]
        return nearest["customer"].set(nearest["id"].ne_missing(ids), None)


def is_event_id(header: str, table: str) -> bool:
    """Whether this is the header of an event's own id."""
    singular = re.escape(words(table).removesuffix("s"))
    pattern = f"(?:(?:{EVENT_NOUN}|{singular}) ?)?(?:id|uuid|number|no)"
    return re.fullmatch(pattern, words(header)) is not None


def is_customer_id(header: str) -> bool:
    return looks_like_account(header) or names_a_customer(header)


def match_ids_by_header(
    columns: Sequence[str], lookups: Sequence[CustomerLookup], table: str
) -> tuple[str, CustomerLookup] | None:
    """The column that has the header of one of the customers' id columns, and that one."""
    for lookup in lookups:
        same = same_header(lookup.header, columns)
        if not same:
            continue
        # Beside a customer_id, a plain id is the event's own.
        if not (is_event_id(same[0], table) and any(map(is_customer_id, columns))):
            return same[0], lookup
    return None


def match_ids_by_cells(
    frame: pl.DataFrame, columns: Sequence[str], lookups: Sequence[CustomerLookup]
) -> tuple[str, CustomerLookup]:
    """The column, and the customers' id column, that have the most ids in common."""

    def count_matches(pair: tuple[str, CustomerLookup]) -> int:
        column, lookup = pair
        ids = frame[column].drop_nulls()
        customers, _ = lookup.look_up(ids.gather_every(len(ids) // _IDS_TRIED + 1))
        return customers.count()

    pairs = [(column, lookup) for lookup in lookups for column in columns]
    return max(pairs, key=count_matches) if len(pairs) > 1 else pairs[0]
